"""`evaluate --model deep` with an empty cache, and again with another seed."""

import shutil
import tempfile
from pathlib import Path

from benchmarks.harness import measure_process, print_comparison, split_scenes

IMAGES_PER_CLASS = 30
# The command, in a process that fails if it imported PyTorch.
PROGRAM_WITHOUT_TORCH = """
import sys
from glancelab.cli import main
try:
    main()
finally:
    assert "torch" not in sys.modules
"""


def main():
    images, _ = split_scenes(IMAGES_PER_CLASS, 1)
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        for record, label in zip(images.images, images.labels, strict=True):
            (directory / "images" / label).mkdir(parents=True, exist_ok=True)
            shutil.copy(record.source, directory / "images" / label)
        command = ["evaluate", directory / "images", "--model", "deep", "--seed"]
        cache = {"GLANCELAB_CACHE": str(directory / "cache"), "GLANCELAB_CACHE_GB": "5"}
        first = measure_process("-m", "glancelab", *command, 0, **cache)
        second = measure_process("-c", PROGRAM_WITHOUT_TORCH, *command, 1, **cache)
    job_name = f"`evaluate --model deep`, {len(images)} images, another seed"
    for index, clock in enumerate(("wall-clock time", "CPU time")):
        print_comparison(job_name, second[index], "its first run", first[index], clock)
