"""`dense_sift` against OpenCV at every step from 2 to 12 and size from 12 to 48, in CPU time."""

from functools import partial
from itertools import product

import cv2
import numpy as np

from benchmarks.bench_kernels import make_opencv_keypoints
from benchmarks.harness import load_scenes, measure_cpu_seconds
from glancelab import features
from glancelab.compute.workers import use_workers
from glancelab.data.images import as_bytes

STEPS = range(2, 13)
SIZES = range(12, 49)
SHAPES = ((199, 301), (257, 255), (131, 173), (331, 223))
# A cell is measured up to this many times, while OpenCV's total stays under `MAX_REPEATED_SECONDS`.
MAX_ROUNDS = 4
MAX_REPEATED_SECONDS = 0.02


def measure_speedup(grey, step, size):
    sift = cv2.SIFT_create()
    keypoints = make_opencv_keypoints(features.dense_sift(grey, step, size)[0], size)
    run_opencv = partial(sift.compute, as_bytes(grey), keypoints)
    run_ours = partial(features.dense_sift, grey, step, size)
    peer_seconds = []
    our_seconds = []
    while len(peer_seconds) < MAX_ROUNDS and sum(peer_seconds) < MAX_REPEATED_SECONDS:
        peer_seconds.append(measure_cpu_seconds(run_opencv, rounds=1))
        our_seconds.append(measure_cpu_seconds(run_ours))
    return min(peer_seconds) / min(our_seconds)


def main(steps=STEPS, sizes=SIZES):
    scene = load_scenes().images[0].pixels(grey=True)
    images = [cv2.resize(scene, shape[::-1]) for shape in SHAPES]
    speedups = np.empty((len(steps), len(sizes)))
    with use_workers(1):
        for (row, step), (column, size) in product(enumerate(steps), enumerate(sizes)):
            # Small sizes have the lowest speed-ups, so they are measured on every image.
            selected = images if size <= 16 else [images[(step + size) % len(images)]]
            speedups[row, column] = min(measure_speedup(grey, step, size) for grey in selected)
    print("| Step | Minimum speed-up | At size | Median speed-up |")
    for step, values in zip(steps, speedups, strict=True):
        worst_size = sizes[values.argmin()]
        print(f"| {step} | {values.min():.1f}× | {worst_size} | {np.median(values):.1f}× |")
    print(f"Minimum over {speedups.size} cells: {speedups.min():.1f}× OpenCV")
