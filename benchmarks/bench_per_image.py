"""The CPU time per image of `constellation` and `configural`, from files to scores, on one core.

Each round is a new process with an empty cache directory, so the time includes storing features.
"""

import json
import os
import subprocess
import sys
import tempfile

import numpy as np

from benchmarks.harness import BASELINE_SOURCE, format_duration, locate_image_set, print_comparison
from glancelab.data.named_sets import fetch_named_set

ROUNDS = 3
IMAGE_COUNT = 24
# The script also runs under the baseline, whose `use_workers` is named `workers`.
TIME_MODELS = """
import json, sys, time, glancelab as gl
from glancelab.compute import workers
from glancelab.stimuli.dots import ThreeDots
training_paths, image_sets = json.load(sys.stdin)
dots = ThreeDots().image_set(30)
test_dots = ThreeDots(disc=True, jaggedness=0.3).image_set(15, seed=9).images
dot_pixels = [(record.pixels() * 255).round().astype("u1") for record in test_dots]
seconds = {}
with (getattr(workers, "use_workers", None) or workers.workers)(1):
    constellation = gl.make_model("constellation").fit(training_paths, list("aaabbb"))
    configural = gl.make_model("configural").fit(dots.images, dots.labels)
    jobs = [(constellation, name, paths) for name, paths in image_sets.items()]
    jobs += [(configural, "scenes", image_sets["scenes"]), (configural, "dots", dot_pixels)]
    for model, name, images in jobs:
        model.decision_function(images[:2])
        start = time.process_time()
        model.decision_function(images[2:])
        seconds[f"`{model.name}`, {name}"] = (time.process_time() - start) / len(images[2:])
print(json.dumps(seconds))
"""


def sample_paths(directory, count):
    paths = sorted(directory.rglob("*.jpg"))
    return [str(paths[index]) for index in np.linspace(0, len(paths) - 1, count).astype(int)]


def time_models(paths, environment):
    """Return the CPU seconds per image, by job name."""
    with tempfile.TemporaryDirectory() as directory:
        cache_environment = {"GLANCELAB_CACHE": directory, "GLANCELAB_CACHE_GB": "5"}
        output = subprocess.check_output(
            [sys.executable, "-c", TIME_MODELS],
            input=json.dumps(paths),
            text=True,
            env=os.environ | cache_environment | environment,
        )
    return json.loads(output)


def main(rounds=ROUNDS):
    caltech = locate_image_set("caltech101", None) or fetch_named_set("caltech101")
    scenes = locate_image_set("scenes13", None) or fetch_named_set("scenes15")
    training_paths = sample_paths(caltech / "Faces", 3) + sample_paths(caltech / "ketch", 3)
    image_sets = {
        "Caltech-101": sample_paths(caltech, IMAGE_COUNT),
        "scenes": sample_paths(scenes, IMAGE_COUNT),
    }
    environments = [{}, {"PYTHONPATH": BASELINE_SOURCE}] if BASELINE_SOURCE else [{}]
    results = [
        [time_models((training_paths, image_sets), environment) for environment in environments]
        for _ in range(rounds)
    ]
    for job_name in results[0][0]:
        our_seconds, *baseline_seconds = np.min(
            [[seconds[job_name] for seconds in result] for result in results], axis=0
        )
        if baseline_seconds:
            print_comparison(job_name, our_seconds, "the baseline", baseline_seconds[0], "CPU time")
        else:
            print(f"| {job_name} | {format_duration(our_seconds)} | CPU time |", flush=True)
