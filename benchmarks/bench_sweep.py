"""A sweep of 420 runs, the size of Van Horn's, in this process and on Dask's workers."""

import tempfile
from pathlib import Path

import numpy as np
from distributed import LocalCluster

import glancelab as gl
from benchmarks.harness import format_duration, time_call

GRID = {"filter_size": list(range(7, 35, 2)), "inhibition": np.linspace(0, 0.9, 10).tolist()}


def main():
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory) / "dots"
        gl.make_stimuli("dots", directory, count=12)

        def run_sweep(**execution_options):
            options = {
                "train": 9,
                "repeats": 3,
                "settings": {"prototypes": 500},
                **execution_options,
            }
            # A first, untimed run loads the kernels.
            gl.evaluate(directory, "hmax", grid={"inhibition": [0.15, 0.25]}, **options)
            seconds, evaluation = time_call(
                lambda: gl.evaluate(directory, "hmax", grid=GRID, **options)
            )
            return seconds, [sweep_result.to_dict() for sweep_result in evaluation.sweeps]

        serial_seconds, expected = run_sweep(jobs=1)
        print(f"| This process, one core | {format_duration(serial_seconds)} | |", flush=True)
        for count in (1, 2):
            with LocalCluster(
                n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            ) as cluster:
                seconds, actual = run_sweep(cluster=cluster.scheduler_address)
            note = (
                f"{serial_seconds / seconds:.2f}× as fast; the same results: {actual == expected}"
            )
            print(f"| {count} Dask workers | {format_duration(seconds)} | {note} |", flush=True)
