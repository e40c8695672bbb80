"""End-to-end timings of the commands: start-up, the first run, cores, and large inputs."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import glancelab as gl
from benchmarks.harness import format_duration, measure_best_times, split_scenes, time_call


def make_command_job(*arguments, **environment):
    command = [sys.executable, "-m", "glancelab", *map(str, arguments)]
    return lambda: subprocess.run(
        command, check=True, capture_output=True, env=os.environ | environment
    )


def print_timing(job, seconds, note=""):
    print(f"| {job} | {format_duration(seconds)} | {note} |", flush=True)


def measure_two_cores(name, train, test):
    def make_job(jobs):
        paths = [[record.name for record in image_set.images] for image_set in (train, test)]
        return lambda: (
            gl.make_model(name, n_jobs=jobs).fit(paths[0], train.labels).predict(paths[1])
        )

    (one_core_seconds, two_core_seconds), _ = measure_best_times(make_job(1), make_job(2), rounds=2)
    print_timing(
        f"`{name}`, {len(train)} + {len(test)} files, two cores",
        two_core_seconds,
        f"{one_core_seconds / two_core_seconds:.2f}× one core",
    )


def main():
    train, test = split_scenes(50, 50)
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        print_timing("`--help`", measure_best_times(make_command_job("--help"))[0][0])
        demo = make_command_job(
            "demo", "-o", directory / "demo", NUMBA_CACHE_DIR=str(directory / "numba")
        )
        print_timing("`demo`, first run", time_call(demo)[0], "compiles the kernels")
        print_timing("`demo`, later runs", time_call(demo)[0])

        model_path = directory / "scenes.glance"
        large_image = directory / "large.jpg"
        model = gl.learn(train, model_path)
        image_path = test.images[0].name
        print_timing(
            "`recognize`, one scene",
            measure_best_times(make_command_job("recognize", model_path, image_path))[0][0],
        )
        print_timing(
            "`predict`, one scene", measure_best_times(lambda: model.predict([image_path]))[0][0]
        )
        tile = np.asarray(Image.open(directory / "demo/images/cat/cat-9.png").convert("RGB"))
        Image.fromarray(np.tile(tile, (56, 84, 1))[:4000, :6000]).save(large_image, quality=92)
        (our_seconds, decode_seconds), _ = measure_best_times(
            lambda: model.predict([large_image]), lambda: Image.open(large_image).load()
        )
        print_timing(
            "`predict`, 24 megapixels",
            our_seconds,
            f"decoding alone: {format_duration(decode_seconds)}",
        )
    for name in ("fisher", "words", "themes", "textons"):
        measure_two_cores(name, train, test)
