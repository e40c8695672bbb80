"""`textons` on one scene, in the GFLOP of float32 matrix product that take the same CPU time."""

from functools import partial

import numpy as np

import glancelab as gl
from benchmarks.harness import format_duration, measure_cpu_seconds, split_scenes
from glancelab.compute.workers import use_workers

MATRIX_SIDE = 1000


def main():
    train, test = split_scenes(2, 2)
    matrix = np.random.default_rng(0).random((MATRIX_SIDE, MATRIX_SIDE), np.float32)
    product = np.empty_like(matrix)
    with use_workers(1):
        model = gl.make_model("textons").fit(train.images, train.labels)
        scene_seconds = []
        product_seconds = []
        for record in test.images:
            scene_seconds.append(measure_cpu_seconds(partial(model.predict, [record])))
            product_seconds.append(measure_cpu_seconds(partial(np.dot, matrix, matrix, product), 1))
    seconds_per_gigaflop = min(product_seconds) / (2 * MATRIX_SIDE**3 / 1e9)
    gigaflops = np.array(scene_seconds) / seconds_per_gigaflop
    print(
        f"| `textons`, one scene | {format_duration(np.mean(scene_seconds))} "
        f"| {gigaflops.mean():.2f} GFLOP at {1 / seconds_per_gigaflop:.0f} GFLOP/s "
        f"| from {gigaflops.min():.2f} to {gigaflops.max():.2f} over {len(test)} scenes |"
    )
