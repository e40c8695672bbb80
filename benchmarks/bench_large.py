"""100,000 small files in 200 classes, and a tenth of them, through `features` and `evaluate`."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import format_duration, load_scenes, measure_command, sample_grey_images


def main():
    rng = np.random.default_rng(0)
    photographs = sample_grey_images(load_scenes(), 200)
    with tempfile.TemporaryDirectory() as temporary_directory:
        for images_per_class in (50, 500):
            directory = Path(temporary_directory) / str(images_per_class)
            for label, pixels in enumerate(photographs):
                (directory / str(label)).mkdir(parents=True)
                corners = rng.integers(np.array(pixels.shape) - 48, size=(images_per_class, 2))
                for index, (y, x) in enumerate(corners):
                    crop = np.uint8(255 * pixels[y : y + 48, x : x + 48])
                    cv2.imwrite(str(directory / str(label) / f"{index}.png"), crop)
            for arguments in (
                ("features", directory, "-o", Path(temporary_directory) / "a.npz"),
                ("evaluate", directory, "--train", 20, "--repeats", 1),
            ):
                seconds, peak_megabytes = measure_command(*arguments, "--model", "spectrum")
                print(
                    f"| `{arguments[0]}`, {200 * images_per_class:,} | "
                    f"{format_duration(seconds)} | {peak_megabytes:,.0f} MB |"
                )
