"""Time `merge_sources` on a million rows: `python -m benchmarks identity`."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from glancelab.analysis.identity import TrialSource, merge_sources

OBSERVER_COUNT = 1000
TRIAL_COUNT = 1000


def make_trials() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    row_count = OBSERVER_COUNT * TRIAL_COUNT
    images = rng.integers(10_000, size=row_count)
    classes = np.array([f"class{index}" for index in range(16)], object)
    observers = np.array([f"p{index}" for index in range(OBSERVER_COUNT)], object)
    return pd.DataFrame(
        {
            "observer": observers.repeat(TRIAL_COUNT),
            "trial": np.tile(np.arange(TRIAL_COUNT), OBSERVER_COUNT),
            "stimulus": np.array([f"{index}.png" for index in range(10_000)], object)[images],
            "truth": classes[images % 16],
            "response": rng.choice(classes, row_count),
            "correct": rng.random(row_count) < 0.7,
            "rt": rng.uniform(0.3, 0.9, row_count).round(3),
        }
    )


def make_layouts(trials: pd.DataFrame) -> Iterator[tuple[str, list[TrialSource]]]:
    half = len(trials) // 2
    first = TrialSource(trials[:half], Path("a.csv"))
    yield "one table", [TrialSource(trials, Path("a.csv"))]
    per_observer = trials.groupby("observer")
    yield "1,000 files", [TrialSource(rows, Path(f"{name}.csv")) for name, rows in per_observer]
    yield "a table and its copy", [first, TrialSource(trials[:half], Path("b.csv"))]
    full_paths = trials[half:].assign(stimulus="/data/images/" + trials["stimulus"][half:])
    yield "file names and full paths", [first, TrialSource(full_paths, Path("b.csv"))]


def main() -> None:
    for name, sources in make_layouts(make_trials()):
        start = time.process_time()
        row_count = len(merge_sources(sources).trials)
        print(f"{name}: {time.process_time() - start:.1f} s of CPU time, {row_count:,} rows kept")
