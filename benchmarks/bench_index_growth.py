"""An index at 1,000 to 100,000 images.

All but 240 are synthetic word lists, with real word frequencies.
"""

import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

import glancelab as gl
from benchmarks.harness import DATA_DIRECTORY, format_duration, measure_best_times, time_call
from glancelab.retrieval.descriptions import ImageDescription
from glancelab.retrieval.index_file import IndexFile
from glancelab.retrieval.search import rank_images


def open_and_load(path):
    """Open an index, and load the parts that it reads on first use."""
    index_file = IndexFile(path)
    _ = index_file.vocabulary
    len(index_file)
    return index_file


def main():
    files = sorted((DATA_DIRECTORY / "ukbench").iterdir())
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as temporary_directory:
        path = Path(temporary_directory) / "index"
        gl.index(files, path)
        with closing(IndexFile(path)) as file:
            real_views = [
                ImageDescription(file.read_keypoints(n), np.full(512, 512**-0.5), (640, 480))
                for n in range(1, 241)
            ]
            point_pool = np.concatenate([view.keypoints for view in real_views])
            for size in (1000, 10_000, 100_000):
                with file.db:
                    file.add_images(
                        (
                            f"synthetic/{n}",
                            "",
                            ImageDescription(
                                point_pool.take(rng.integers(len(point_pool), size=1000)),
                                real_views[0].summary,
                                (640, 480),
                            ),
                        )
                        for n in range(len(file), size)
                    )
                    file.update_norms()
                open_seconds, reopened = time_call(lambda: open_and_load(path))
                (rank_seconds,), _ = measure_best_times(
                    lambda index_file=reopened: [
                        rank_images(index_file, view, 10) for view in real_views[::12]
                    ],
                    rounds=2,
                )
                reopened.close()
                print(
                    f"| {size:,} | {path.stat().st_size / 1e6:,.0f} MB | opens in "
                    f"{format_duration(open_seconds)} | "
                    f"ranks in {format_duration(rank_seconds / 20)} |",
                    flush=True,
                )
