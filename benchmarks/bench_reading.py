"""Reading a trial table, against `pandas.read_csv`, with the peak memory of the command."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

import glancelab as gl
from benchmarks.bench_identity import make_trials
from benchmarks.harness import measure_best_times, print_comparison

READ_PROGRAM = "import sys, glancelab; glancelab.read_trials(sys.argv[1])"


def measure_peak_megabytes(path: Path) -> float:
    """Return the peak memory of a new process that reads `path`, as GNU time reports it."""
    command = ["time", "-f", "%M", sys.executable, "-c", READ_PROGRAM, str(path)]
    return int(subprocess.run(command, capture_output=True, text=True, check=True).stderr) / 1024


def compare_with_pandas(trials: pd.DataFrame, path: Path) -> None:
    """Write `trials` to `path`, and print one row of timings."""
    trials.to_csv(path, index=False)
    (our_seconds, pandas_seconds), _ = measure_best_times(
        lambda: gl.read_trials(path), lambda: pd.read_csv(path)
    )
    memory = f"peak {measure_peak_megabytes(path):,.0f} MB"
    print_comparison(
        f"Reading {len(trials):,} rows", our_seconds, "pandas.read_csv", pandas_seconds, memory
    )


def main() -> None:
    """Time a quarter of a million, half a million and a million rows."""
    trials = make_trials()
    with tempfile.TemporaryDirectory() as directory:
        for divisor in (4, 2, 1):
            compare_with_pandas(trials[: len(trials) // divisor], Path(directory) / "trials.csv")
