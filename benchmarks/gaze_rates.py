"""Agreement of the fixation detector with the coders of the Lund recordings, by sampling rate.

Each recording is decimated without filtering: the sample nearest to each tick is kept.

    GLANCELAB_DATA=DIRECTORY python benchmarks/gaze_rates.py
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score

from glancelab.shape import detect_fixations, read_gaze

SCREEN = {"screen_px": (1024, 768), "screen_cm": (38, 30), "distance_cm": 67}
CODERS = ["label_MN", "label_RA"]
RATES = (None, 120, 60, 50, 30, 25)


def measure_agreement(files: list[Path], rate: float | None) -> dict[str, float | str]:
    """Return Cohen's kappa on the retained samples, and the detected and coded fixation counts."""
    marks = []
    detected_count = 0
    coded_count = 0
    for file in files:
        (recording,) = read_gaze(file, **SCREEN)
        seconds = recording.seconds
        is_coded = pd.read_csv(file)[CODERS].to_numpy() == 1
        coded_count += (np.diff(is_coded.astype(int), axis=0, prepend=0) == 1).sum() / len(CODERS)
        indices = np.arange(len(seconds))
        if rate:
            ticks = np.arange(seconds[0], seconds[-1], 1 / rate)
            indices = np.interp(ticks, seconds, indices).round().astype(int)
        fixations = detect_fixations(seconds[indices], *recording.degrees[indices].T)
        intervals = pd.IntervalIndex.from_arrays(fixations["start"], fixations["end"], "both")
        is_detected = intervals.get_indexer(seconds[indices]) >= 0
        marks.append(np.column_stack([is_detected, is_coded[indices]]))
        detected_count += len(fixations)
    detected, first, second = np.vstack(marks).T
    return {
        "rate": rate or "original",
        "kappa_MN": cohen_kappa_score(detected, first),
        "kappa_RA": cohen_kappa_score(detected, second),
        "detected_fixations": detected_count,
        "coded_fixations": coded_count,
    }


if __name__ == "__main__":
    paths = sorted(Path(os.environ["GLANCELAB_DATA"], "gaze", "lund2013").glob("*.csv"))
    print(pd.DataFrame([measure_agreement(paths, rate) for rate in RATES]).round(2).to_string())
