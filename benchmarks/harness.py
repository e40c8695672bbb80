"""Shared data sets and timing. Competing jobs alternate, so that both see the same system load."""

import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import glancelab as gl
from glancelab.evaluation.splits import make_splits

DATA_DIRECTORY = Path(
    os.environ.get("GLANCELAB_DATA", Path(__file__).parents[2] / "shared" / "data")
)

# The `src` directory of another version of glancelab, for the benchmarks that compare with one.
BASELINE_SOURCE = os.environ.get("GLANCELAB_BASELINE")


def locate_image_set(name, download_name):
    """Return the directory of the local set `name` if it exists, or else `download_name`."""
    directory = DATA_DIRECTORY / name
    return directory if directory.is_dir() else download_name


@cache
def load_scenes():
    return gl.read_image_set(locate_image_set("scenes13", "scenes15"))


def split_scenes(train_count, test_count):
    """Return a training and a test set with these numbers of images per class."""
    scenes = load_scenes()
    split = make_splits(scenes, train_count, test=test_count, repeats=1, seed=11)[0]
    return scenes.select_rows(split.get_training_rows(train_count)), scenes.select_rows(split.test)


def sample_grey_images(image_set, count):
    """Return the grey pixels of `count` evenly spaced images of `image_set`."""
    records = image_set.images[:: len(image_set) // count][:count]
    return [record.pixels(grey=True) for record in records]


def time_call(job):
    """Return the seconds that `job()` takes, and its result."""
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def measure_cpu_seconds(job, rounds=3):
    """Return the minimum CPU time of `job()` on this thread, which other processes affect least."""
    durations = []
    for _ in range(rounds):
        start = time.thread_time()
        job()
        durations.append(time.thread_time() - start)
    return min(durations)


def measure_command(*arguments):
    """Return a command's seconds and peak megabytes. GNU time excludes this process' memory."""
    command = ["time", "-f", "%M", sys.executable, "-m", "glancelab", *map(str, arguments)]
    seconds, process = time_call(lambda: subprocess.run(command, capture_output=True, text=True))
    if process.returncode:
        raise RuntimeError(process.stderr)
    return seconds, int(process.stderr.split()[-1]) / 1024


def measure_process(*arguments, **environment):
    """Run Python with `arguments`, and return its wall-clock and CPU seconds."""
    command = [sys.executable, *map(str, arguments)]
    start = os.times()
    seconds, process = time_call(
        lambda: subprocess.run(
            command, capture_output=True, text=True, env=os.environ | environment
        )
    )
    if process.returncode:
        raise RuntimeError(process.stderr)
    end = os.times()
    return (
        seconds,
        end.children_user - start.children_user + end.children_system - start.children_system,
    )


def print_against_baseline(job_name, *arguments, rounds=1):
    """Print the CPU time of Python with `arguments`, and that of `BASELINE_SOURCE` if it is set."""
    environments = [{}, {"PYTHONPATH": BASELINE_SOURCE}] if BASELINE_SOURCE else [{}]
    cpu_seconds = [
        [measure_process(*arguments, **environment)[1] for environment in environments]
        for _ in range(rounds)
    ]
    our_seconds, *baseline_seconds = map(min, zip(*cpu_seconds, strict=True))
    if baseline_seconds:
        print_comparison(job_name, our_seconds, "the baseline", baseline_seconds[0], "CPU time")
    else:
        print(f"| {job_name} | {format_duration(our_seconds)} | CPU time |", flush=True)


def measure_best_times(*jobs, rounds=5):
    """Return each job's minimum time in seconds, and each job's last result."""
    best_seconds = [float("inf")] * len(jobs)
    results = [None] * len(jobs)
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            seconds, results[index] = time_call(job)
            best_seconds[index] = min(best_seconds[index], seconds)
    return best_seconds, results


def format_duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def print_comparison(job_name, our_seconds, peer_name, peer_seconds, note=""):
    """Print one row of a Markdown table."""
    speedup = f"{peer_seconds / our_seconds:.1f}×"
    cells = [job_name, format_duration(our_seconds), peer_name, format_duration(peer_seconds)]
    print("|", " | ".join([*cells, speedup, note]), "|", flush=True)
