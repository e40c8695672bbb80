"""HMAX on one core against PyTorch and against the core's own matrix product."""

import cv2
import numpy as np
import torch

import glancelab as gl
from benchmarks.harness import (
    format_duration,
    locate_image_set,
    measure_best_times,
    print_comparison,
)
from benchmarks.torch_hmax import Baseline
from glancelab.compute.workers import use_workers
from glancelab.data.image_records import open_images

SHAPE = (140, 186)
BATCH_SIZE = 16


def main():
    objects = gl.read_image_set(locate_image_set("caltech101", "caltech101")).images
    mixed_size_images = open_images(
        [record.pixels() for record in objects[:: len(objects) // 64][:64]]
    )
    arrays = np.array(
        [cv2.resize(record.pixels(grey=True), SHAPE[::-1]) for record in mixed_size_images]
    ).clip(0, 1)
    for name in ("hmax", "hmax-serre"):
        benchmark_one_core(
            name, gl.make_model(name).fit_features(objects[::40]), mixed_size_images, arrays
        )


def benchmark_one_core(name, model, mixed_size_images, arrays):
    torch.set_num_threads(1)
    square = np.ones((2000, 2000), np.float32)
    same_size_images = open_images(arrays)
    baseline = Baseline(model.encoder_, SHAPE)
    device = model.encoder_.make_device_encoder(torch.device("cpu"))
    with use_workers(1):
        seconds, (_, _, our_features, peer_features, gpu_route_features) = measure_best_times(
            lambda: square @ square,
            lambda: model.transform(mixed_size_images),
            lambda: model.transform(same_size_images),
            lambda: np.concatenate(
                [baseline(b) for b in np.split(arrays, len(arrays) // BATCH_SIZE)]
            ),
            lambda: device(same_size_images),
            rounds=4,
        )
    gflops = 16 / seconds[0]
    mixed_size_seconds, our_seconds, peer_seconds, gpu_route_seconds = np.divide(
        seconds[1:], len(arrays)
    )
    print(
        f"| `{name}`, an unresized Caltech image | {format_duration(mixed_size_seconds)} | "
        f"the time of {mixed_size_seconds * gflops:.2f} GFLOP, at {gflops:.0f} GFLOP/s |"
    )
    job = f"`{name}`, {SHAPE[1]}×{SHAPE[0]}, an image in a batch"
    print_comparison(
        job,
        our_seconds,
        "PyTorch",
        peer_seconds,
        f"median error {np.median(np.abs(our_features - peer_features)):.0e}",
    )
    error = np.quantile(np.abs(our_features - gpu_route_features), 0.99)
    print_comparison(
        job,
        our_seconds,
        "our GPU route, on the CPU",
        gpu_route_seconds,
        f"99% of values within {error:.0e}",
    )
