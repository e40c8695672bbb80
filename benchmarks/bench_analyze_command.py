"""`glancelab analyze` of up to a million trials, with its report, on one core."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import print_against_baseline

TRIALS_PER_OBSERVER = 1000


def make_trials(count):
    """Return two-choice trials at four durations."""
    rng = np.random.default_rng(0)
    rows = np.arange(count)
    is_correct = rng.random(count) < 0.6 + 0.1 * (rows % 4)
    truth = rows // 4 % 2
    return pd.DataFrame(
        {
            "observer": rows // TRIALS_PER_OBSERVER,
            "stimulus": rows % TRIALS_PER_OBSERVER,
            "duration_ms": 17 * 2 ** (rows % 4),
            "truth": truth,
            "response": np.where(is_correct, truth, 1 - truth),
            "correct": is_correct,
            "rt_s": rng.gamma(9, 0.06, count).round(3),
        }
    )


def main():
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "trials.csv"
        command = ["analyze", path, "--jobs", 1, "--report", path.with_suffix(".html")]
        for count in (100_000, 1_000_000):
            make_trials(count).to_csv(path, index=False)
            print_against_baseline(f"`analyze`, {count:,} trials", "-m", "glancelab", *command)
