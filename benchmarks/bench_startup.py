"""The CPU time of a new process that does almost no work."""

import tempfile
from pathlib import Path

from benchmarks.harness import BASELINE_SOURCE, measure_process, print_against_baseline

ROUNDS = 5
WRITE_MODEL = """
import sys, numpy as np, glancelab as gl
from PIL import Image
images = list(np.random.default_rng(0).integers(0, 256, (4, 64, 64), np.uint8))
gl.make_model("fisher", components=4, patches=100).fit(images, list("aabb")).save(sys.argv[1])
Image.fromarray(images[0].T).save(sys.argv[2])
"""


def main(rounds=ROUNDS):
    print_against_baseline("`import glancelab`", "-c", "import glancelab", rounds=rounds)
    print_against_baseline("`--help`", "-m", "glancelab", "--help", rounds=rounds)
    with tempfile.TemporaryDirectory() as directory:
        paths = Path(directory) / "model.glance", Path(directory) / "image.png"
        # The earlier version writes the model, so that both can read it.
        environment = {"PYTHONPATH": BASELINE_SOURCE} if BASELINE_SOURCE else {}
        measure_process("-c", WRITE_MODEL, *paths, **environment)
        command = ["-m", "glancelab", "recognize", *paths]
        print_against_baseline("`recognize`, one small image", *command, rounds=rounds)
