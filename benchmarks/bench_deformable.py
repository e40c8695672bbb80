"""The warp kernel against NumPy on one core, and the growth of its cost with the examples."""

from functools import partial

import numpy as np

import glancelab as gl
from benchmarks import numpy_warp
from benchmarks.deformable_errors import read_alphabet
from benchmarks.harness import format_duration, measure_best_times, print_comparison
from glancelab.compute.workers import use_workers
from glancelab.data.image_records import open_images
from glancelab.models.deformable.encoder import extract_point_sets
from glancelab.models.deformable.kernels import compute_warp_cost
from glancelab.models.deformable.matching import WARP_CONFIG, WarpableShapes


def benchmark_warps(characters):
    """Time one run of 20 examples and 20 images. Our time includes the examples' warp modes."""
    examples, images = (
        extract_point_sets(open_images([drawings[drawer] for drawings in characters]), "drawings")
        for drawer in (0, 1)
    )

    def warp_with_kernel():
        return [
            [compute_warp_cost(example, bases, image, WARP_CONFIG) for image in images]
            for example, bases in zip(examples, WarpableShapes(examples).bases, strict=True)
        ]

    def warp_with_numpy():
        return [
            [numpy_warp.compute_warp_cost(example, image, WARP_CONFIG) for image in images]
            for example in examples
        ]

    (our_seconds, peer_seconds), (actual, expected) = measure_best_times(
        warp_with_kernel, warp_with_numpy
    )
    count = np.size(actual)
    difference = np.median(np.abs(np.divide(actual, expected) - 1))
    note = f"{count / our_seconds:,.0f} warps per second; median cost difference {difference:.1%}"
    print_comparison(f"{count} warps", our_seconds, "NumPy", peer_seconds, note)


def benchmark_recognition(characters):
    test_images = open_images([drawings[-1] for drawings in characters])
    for shots in (1, 5, 19):
        examples = [image for drawings in characters for image in drawings[:shots]]
        labels = np.repeat(np.arange(len(characters)), shots)
        model = gl.make_model("deformable").fit(examples, labels)
        (seconds,), _ = measure_best_times(partial(model.predict, test_images), rounds=3)
        duration = format_duration(seconds / len(test_images))
        print(f"| One image against {len(examples)} examples | {duration} |", flush=True)


def main():
    characters = read_alphabet("Korean")[:20]
    with use_workers(1):
        benchmark_warps(characters)
        benchmark_recognition(characters)
