"""Matching fragments against OpenCV on one core; the scaling of embryos and parsing."""

import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from skimage import data

import glancelab as gl
from benchmarks.harness import (
    format_duration,
    load_scenes,
    measure_best_times,
    print_comparison,
    sample_grey_images,
    time_call,
)
from glancelab.compute.workers import use_workers
from glancelab.features.correlation import FragmentMatcher


def benchmark_matching():
    rng = np.random.default_rng(0)
    sample_size = 40
    images = [
        cv2.resize(i, (64, 64), interpolation=cv2.INTER_AREA)
        for i in sample_grey_images(load_scenes(), 200)
    ]
    fragments = []
    for size in rng.choice(gl.make_model("fragments").sizes, 1000):
        y, x = rng.integers(65 - size, size=2)
        fragments.append(images[rng.integers(200)][y : y + size, x : x + size].copy())

    def match_with_glancelab():
        matcher = FragmentMatcher(fragments)
        return np.array([matcher.find_best_matches(image)[0] for image in images])

    def match_with_opencv():
        return [
            [
                cv2.matchTemplate(image, fragment, cv2.TM_CCOEFF_NORMED).max()
                for fragment in fragments
            ]
            for image in images[:sample_size]
        ]

    (our_seconds, peer_seconds), (actual, expected) = measure_best_times(
        match_with_glancelab, match_with_opencv, rounds=2
    )
    error = np.quantile(np.abs(actual[:sample_size] - expected), 0.99)
    note = f"99% within {error:.0e}; the loop's time is scaled up from {sample_size} images"
    print_comparison(
        "1,000 fragments in 200 images",
        our_seconds,
        "OpenCV",
        peer_seconds * 200 / sample_size,
        note,
    )


def main():
    with use_workers(1):
        benchmark_matching()
    with tempfile.TemporaryDirectory() as temporary_directory:
        for count in (2, 1000, 10_000):
            directory = Path(temporary_directory) / str(count)
            options = {"count": count // 2, "settings": {"classes": 2}}
            seconds, _ = time_call(partial(gl.make_stimuli, "embryos", directory, **options))
            print(f"| {count:,} embryos | {format_duration(seconds)} |", flush=True)
    for size in ((320, 240), (1012, 759)):
        image = cv2.resize(data.astronaut()[:384], size)
        (seconds,), _ = measure_best_times(lambda i=image: gl.parse(i, side=i.shape[1]), rounds=2)
        print(f"| Parsing {size[0]}×{size[1]} | {format_duration(seconds)} |", flush=True)
