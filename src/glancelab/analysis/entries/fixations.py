"""Entries for fixations on shapes, from an eye tracker or from the pointer's window."""

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from glancelab.analysis.contexts import ExperimentContext
from glancelab.analysis.entry import AnalysisEntry
from glancelab.analysis.results import annotate_table
from glancelab.analysis.selection import get_column, has_values, iterate_groups, select_valid_trials
from glancelab.analysis.shape_responses import describe_unreadable, parse_coordinates
from glancelab.errors import GlancelabError
from glancelab.shape.responses import decode_points
from glancelab.stats.inference import estimate_mean
from glancelab.stats.intervals import PROPORTION
from glancelab.validation.options import format_entry
lazy from glancelab.shape.events import detect_fixations
lazy from glancelab.shape.fixations import STRATEGIES, Viewer
lazy from glancelab.shape.gaze_files import read_gaze

_MAX_FIXATION_COUNT = 12
_POINTER_RATE_HZ = 60
_MAX_POINTER_SECONDS = 60


@dataclass(frozen=True, eq=False)
class _FixationScores:
    """One row per fixation, and one per trial and strategy."""

    by_fixation: pd.DataFrame
    by_strategy: pd.DataFrame
    notes: list[str]


def _read_tracker_fixations(trials: pd.DataFrame, directory: str) -> dict[Hashable, pd.DataFrame]:
    """Return people's fixations by row label, in degrees from the screen's centre."""
    fixations = {}
    people_trials = trials[trials["observer_kind"] == "person"]
    for observer, observer_trials in people_trials.groupby("observer", sort=False):
        paths = [path for path in Path(directory).iterdir() if path.stem == observer]
        recordings = read_gaze(paths[0]) if len(paths) == 1 else []
        is_centred = all(recording.is_centred for recording in recordings)
        if len(recordings) != len(observer_trials) or not is_centred:
            raise GlancelabError(
                f"{directory} needs one file named {observer}, with a recording for each of "
                f"their {len(observer_trials)} looks (practice and voided ones too), about the "
                f"screen's centre. It has {len(recordings)}."
            )
        for label, recording in zip(observer_trials.index, recordings, strict=True):
            fixations[label] = detect_fixations(recording.seconds, *recording.degrees.T)
    return fixations


def _detect_pointer_fixations(samples: np.ndarray, field_degrees: float) -> pd.DataFrame:
    """Detect fixations in rows of (seconds, x, y), with x and y as fractions of the field."""
    seconds = samples[:, 0]
    # The pointer is logged only at each frame, so it is resampled at a fixed rate.
    times = np.arange(0, min(seconds.max(initial=0), _MAX_POINTER_SECONDS), 1 / _POINTER_RATE_HZ)
    if len(times) == 0:
        return detect_fixations(times, times, times)
    x, y = (np.interp(times, seconds, (values - 0.5) * field_degrees) for values in samples.T[1:])
    return detect_fixations(times, x, y)


def _score_fixations(context: ExperimentContext) -> _FixationScores:
    trials = context.all_trials[get_column(context.all_trials, "viewing").notna()]
    gaze_directory = context.settings.gaze
    fixations = _read_tracker_fixations(trials, gaze_directory) if gaze_directory else {}
    trials = select_valid_trials(trials)
    notes = []
    needs_tracker = trials["viewing"].eq("tracker") & trials["observer_kind"].eq("person")
    if needs_tracker.any() and not gaze_directory:
        option = format_entry("settings", "gaze", "DIRECTORY")
        notes.append(f"For where people looked, give their tracker files: {option}.")
    pointer_trials = trials[~needs_tracker & ~trials.index.isin(fixations)]
    pointer_paths = parse_coordinates(pointer_trials, 3)
    notes += describe_unreadable(len(pointer_trials) - len(pointer_paths))
    for label, samples in pointer_paths.items():
        fixations[label] = _detect_pointer_fixations(samples, trials.at[label, "field_degrees"])

    fixation_rows = []
    strategy_rows = []
    for trial in trials.itertuples():
        table = fixations.get(trial.Index)
        if table is None or table.empty:
            continue
        viewer = Viewer((decode_points(trial.outline) - 0.5 - 0.5j) * trial.field_degrees)
        path = (table["x"] + 1j * table["y"]).to_numpy()[:_MAX_FIXATION_COUNT]
        key = {"group": trial.group, "observer": trial.observer, "task": trial.task}
        dwell_fractions = table["duration"] / table["duration"].sum()
        for index, gain in enumerate(np.diff(viewer.compute_information(path))):
            scores = {"dwell_fraction": dwell_fractions[index], "gain": gain}
            fixation_rows.append({**key, "fixation": index + 1, **scores})
        for strategy in STRATEGIES:
            area = viewer.score_fixations(strategy, path)[0].mean()
            strategy_rows.append({**key, "strategy": strategy, "area": area})
    return _FixationScores(pd.DataFrame(fixation_rows), pd.DataFrame(strategy_rows), notes)


def _average_by_fixation(context: ExperimentContext) -> pd.DataFrame:
    scores = context.get_or_compute(_score_fixations)
    table = scores.by_fixation
    if not table.empty:
        cells = table.groupby(["group", "task", "fixation"])
        table = cells[["dwell_fraction", "gain"]].mean().reset_index()
    return annotate_table(table, notes=scores.notes)


def _average_by_strategy(context: ExperimentContext) -> pd.DataFrame:
    scores = context.get_or_compute(_score_fixations)
    if scores.by_fixation.empty:
        return pd.DataFrame()
    means = scores.by_strategy.groupby(["group", "strategy", "observer"])["area"].mean()
    return pd.DataFrame(
        {**key, **estimate_mean(cell["area"], "area", PROPORTION)}
        for key, cell in iterate_groups(means.reset_index(), ["group", "strategy"])
    )


def _has_viewing_trials(context: ExperimentContext) -> bool:
    return has_values(context.test_trials, "viewing")


def _add_pointer_caveat(caption: str, context: ExperimentContext) -> str:
    if context.settings.gaze:
        return caption
    return f"{caption} A fixation here is a rest of the pointer's window, not of the eye."


DWELL_AND_GAIN = AnalysisEntry[ExperimentContext](
    key="dwell and gain",
    condition=_has_viewing_trials,
    compute=_average_by_fixation,
    caption=lambda context, _: _add_pointer_caveat(
        "The gain is a fraction of the shape's uncertainty.", context
    ),
    figure="plot_dwell_and_gain",
    is_main=True,
)
STRATEGY_SCORES = AnalysisEntry[ExperimentContext](
    key="strategies",
    condition=_has_viewing_trials,
    compute=_average_by_strategy,
    caption=lambda context, _: _add_pointer_caveat(
        "How well each strategy predicts the next fixation; 0.5 is chance.", context
    ),
    is_main=True,
)
