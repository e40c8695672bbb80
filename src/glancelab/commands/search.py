"""The commands that index images, and search an index for other views of an object."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, ClassVar, cast

import pandas as pd

from glancelab import defaults
from glancelab.compute.clusters import ClusterTarget, use_cluster
from glancelab.compute.devices import use_device
from glancelab.compute.memo import memoization_scope
from glancelab.compute.workers import use_workers
from glancelab.data import output_kinds
from glancelab.data.directories import gather_images
from glancelab.data.figures import LazyFigures, bind_plot
from glancelab.data.image_records import Images
from glancelab.data.outputs import check_outputs
from glancelab.data.paths import PathLike, make_distinct_names
from glancelab.errors import GlancelabError
from glancelab.retrieval import indexing
from glancelab.retrieval.index_file import open_index
from glancelab.retrieval.queries import QueryResult, run_queries
from glancelab.retrieval.search import IndexSettings
from glancelab.validation.options import format_option
from glancelab.validation.parameters import check_parameters
lazy from glancelab.report.search import make_search_page


class SearchResults(pd.DataFrame):
    """The table that `search` returns. A table derived from it is a plain DataFrame.

    Attributes
    ----------
    queries : tuple of QueryResult
        Each row's query image and matches, for `plots.plot_matches`.
    """

    _metadata: ClassVar[list[str]] = ["queries"]
    queries: tuple[QueryResult, ...] = ()

    @cached_property
    def figures(self) -> LazyFigures:
        """The Matplotlib figure "matches: IMAGE" of each query."""
        names = make_distinct_names(PurePath(result.query.name).name for result in self.queries)
        plots = [bind_plot("plot_matches", result) for result in self.queries]
        return LazyFigures(
            {f"matches: {name}": plot for name, plot in zip(names, plots, strict=True)}
        )

    def _repr_html_(self) -> str:
        return (pd.DataFrame(self)._repr_html_() or "") + self.figures._repr_html_()


def index(
    images: Images | PathLike,
    output: PathLike,
    *,
    remove: bool = False,
    settings: Mapping[str, Any] | None = None,
    skip_bad: bool = False,
    seed: int = defaults.SEED,
    jobs: int | None = None,
    device: str | None = None,
    cluster: ClusterTarget = None,
) -> dict[str, str | int]:
    """Create a search index of image files, or update an existing one.

    A file whose pixels have changed is indexed again. An interrupted update leaves the index
    unchanged.

    Parameters
    ----------
    images : path or sequence of paths
        Image files, or directories of them. Paths are stored relative to the index.
    output : path
        The index file.
    remove : bool
        Remove `images` from the index. The files need not exist.
    settings : mapping, optional
        `keypoints`, the maximum number per image (1000); `network` and `revision`, a pretrained
        network whose features replace the colour histogram. An existing index must have the same.
    skip_bad : bool
        Skip unreadable images with a warning, in place of an error.
    seed : int
        The random seed for the vocabulary of a new index.
    jobs : int, optional
        The number of worker threads. By default, all cores are used.
    device : str, optional
        The PyTorch device for `network`, such as "cuda".
    cluster : str or Dask client, optional
        A Dask cluster on which to describe the images.

    Returns
    -------
    dict
        `file`, the path of the index; `images`, the number of images in it; and the numbers
        `added` and `removed` by this call.

    Examples
    --------
    >>> gl.index("photos/level", "level.index")
    {'file': 'level.index', 'images': 8, 'added': 8, 'removed': 0}
    """
    path = Path(output)
    requested = dict(settings or {})
    check_parameters(IndexSettings, "index", requested)
    is_new = not (path.exists() or remove)
    with (
        use_workers(jobs),
        use_device(device),
        use_cluster(cluster),
        memoization_scope(),
        indexing.open_for_update(path, create=is_new) as index_file,
    ):
        if not is_new:
            indexing.check_stored_settings(index_file, requested)
        records = [] if remove else gather_images(images, skip_bad=skip_bad)
        if not all(isinstance(record.source, str | os.PathLike) for record in records):
            raise GlancelabError("An index holds files. Save these images first.")
        counts = {"added": 0, "removed": 0}
        with indexing.update_transaction(index_file):
            if is_new:
                indexing.initialise_index(index_file, IndexSettings(**requested), records, seed)
            if remove:
                targets = cast(PathLike | Iterable[PathLike], images)
                counts["removed"] = indexing.remove_files(index_file, targets, path)
            else:
                counts["added"] = indexing.add_files(index_file, records, path)
        return {"file": str(path), "images": len(index_file), **counts}


def search(
    index: PathLike,
    images: Images | PathLike,
    *,
    top: int = defaults.MATCH_COUNT,
    region: Sequence[float] | None = None,
    report: PathLike | None = None,
    skip_bad: bool = False,
    jobs: int | None = None,
    device: str | None = None,
) -> SearchResults:
    """Find the indexed images that show the same object as each query image.

    Parameters
    ----------
    index : path
        An index file.
    images : path, or sequence of paths, arrays or PIL images
        The queries. A directory stands for the images in it.
    top : int
        The number of matches per query.
    region : (x, y, width, height), optional
        The part of each query to search for, in its pixels.
    report : path, optional
        An HTML file for the report.
    skip_bad : bool
        Skip unreadable images with a warning, in place of an error.
    jobs : int, optional
        The number of worker threads. By default, all cores are used.
    device : str, optional
        The PyTorch device for the index's network, such as "cuda".

    Returns
    -------
    SearchResults
        A DataFrame with `figures`.
        One row per query: `image`; `found`, whether any match is verified; and `matches`, a list
        of dicts, best first. Each has `image`, the path; `score`, which exceeds 1 if the match is
        `verified`; `inliers`, the number of keypoints that fit one homography; `similarity`, that
        of the visual words, from 0 to 1; and `outline`, the query's four corners (x, y) as
        fractions of the matched image's size, or None if the match is not verified.

    Examples
    --------
    >>> _ = gl.index("photos", "photos.index")
    >>> table = gl.search("photos.index", ["photos/level/0.png"], top=3)
    >>> table["matches"][0][0]["image"].endswith("0.png")
    True
    """
    if top < 1:
        raise GlancelabError(f"{format_option('top')} must be 1 or more; got {top}.")
    check_outputs((report, output_kinds.REPORT), inputs=[index])
    with use_workers(jobs), use_device(device), open_index(Path(index)) as index_file:
        records = gather_images(images, skip_bad=skip_bad)
        results = run_queries(index_file, records, top, region)
    if report is not None:
        make_search_page(results).write(report)
    table = SearchResults(
        {
            "image": [result.query.name for result in results],
            "found": [result.has_verified_hit for result in results],
            "matches": [[hit.to_dict() for hit in result.hits] for result in results],
        }
    )
    table.queries = tuple(results)
    return table
