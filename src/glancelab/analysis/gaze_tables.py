"""Tables of the events in gaze recordings, and of the fixation model's scan paths."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from glancelab.analysis.caveats import Caveat
from glancelab.shape.events import detect_events
from glancelab.shape.fixations import STRATEGIES, Viewer
from glancelab.shape.gaze_files.protocol import GazeReading, Recording

# Below this rate, the detector misses over a tenth of the fixations that coders mark.
_MIN_PRECISE_RATE_HZ = 48


class GazeTables(NamedTuple):
    """One row per recording, per fixation and per saccade."""

    recordings: pd.DataFrame
    fixations: pd.DataFrame
    saccades: pd.DataFrame


def _summarize_recording(
    recording: Recording, fixations: pd.DataFrame, saccades: pd.DataFrame
) -> dict[str, object]:
    return {
        "recording": recording.name,
        "samples": len(recording.seconds),
        "seconds": np.ptp(recording.seconds),
        "lost": np.isnan(recording.degrees).any(axis=1).mean(),
        "fixations": len(fixations),
        "saccades": len(saccades),
        "dwell_seconds": fixations["duration"].sum(),
        **{f"tracker_{name}": count for name, count in recording.events.items()},
    }


def _stack_events(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate tables by recording name, which becomes the first column."""
    return pd.concat(tables, names=["recording"]).reset_index(0).reset_index(drop=True)


def tabulate_gaze_events(recordings: Sequence[Recording]) -> GazeTables:
    """Detect the fixations and saccades of `recordings`, none of which is empty."""
    rows = []
    fixation_tables = {}
    saccade_tables = {}
    for recording in recordings:
        fixations, saccades = detect_events(recording.seconds, *recording.degrees.T)
        fixation_tables[recording.name] = fixations
        saccade_tables[recording.name] = saccades
        rows.append(_summarize_recording(recording, fixations, saccades))
    return GazeTables(
        pd.DataFrame(rows), _stack_events(fixation_tables), _stack_events(saccade_tables)
    )


def describe_gaze_quality(reading: GazeReading) -> list[str]:
    """Return notes on lost samples and on a low sampling rate."""
    notes: list[str] = []
    if reading.lost_count == reading.sample_count:
        notes.append(Caveat("Every sample is lost. Check the position and validity columns."))
    if any(rate < _MIN_PRECISE_RATE_HZ for rate in reading.rates_hz):
        notes.append(
            Caveat(
                f"At {reading.rates_hz[0]} Hz, short fixations and small saccades are missed, "
                "and peak speeds are underestimated."
            )
        )
    return notes


def tabulate_scan_path(viewer: Viewer, path: np.ndarray) -> pd.DataFrame:
    """Return each fixation's position in the image's pixels, and the information after it."""
    pixels = viewer.centre + viewer.scale * path
    return pd.DataFrame(
        {
            "fixation": range(1, len(path) + 1),
            "x": pixels.real,
            "y": pixels.imag,
            "information": viewer.compute_information(path)[1:],
        }
    )


def tabulate_information(viewer: Viewer, paths: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Return the information after each number of fixations, with one column per path."""
    curves = {name: pd.Series(viewer.compute_information(path)) for name, path in paths.items()}
    return pd.DataFrame(curves).rename_axis("fixation").reset_index()


def tabulate_strategy_scores(viewer: Viewer, paths: Sequence[np.ndarray]) -> pd.DataFrame:
    """Return each strategy's mean ROC area and error on the recorded `paths`."""
    rows = []
    for strategy in STRATEGIES:
        scores = np.hstack([viewer.score_fixations(strategy, path) for path in paths])
        roc_area, error = scores.mean(axis=1)
        rows.append({"strategy": strategy, "area": roc_area, "error_degrees": error})
    return pd.DataFrame(rows)
