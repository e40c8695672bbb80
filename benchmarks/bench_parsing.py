"""The CPU time of `parse` on one core, by content and area. `parsing_rates` gives its accuracy."""

import time

import cv2
import numpy as np
from skimage import data

import glancelab as gl
from benchmarks.harness import format_duration
from glancelab.compute.workers import use_workers


def main():
    images = {
        "portrait": data.astronaut()[:384],
        "print": data.page()[:, :255],
        "texture": data.gravel()[:384],
    }
    with use_workers(1):
        gl.parse(data.astronaut())
        for name, image in images.items():
            tile = cv2.resize(image, (320, 240), interpolation=cv2.INTER_AREA)
            # Tiling keeps the density of detail, which enlarging would lower.
            for count in (1, 3):
                pixels = np.tile(tile, (count, count, 1)[: tile.ndim])
                start = time.process_time()
                gl.parse(pixels, side=pixels.shape[1])
                duration = format_duration(time.process_time() - start)
                print(f"| Parsing {name}, {320 * count}×{240 * count} | {duration} |", flush=True)
