"""Equivalent exposure: the duration at which people are as accurate as a model."""

import numpy as np
import pandas as pd

from glancelab.analysis.alignment import align_responses
from glancelab.analysis.dynamic_models import pool_dynamic_observers
from glancelab.analysis.resampling import DEFAULT_DRAW_COUNT, Bootstrap
from glancelab.analysis.results import annotate_table
from glancelab.analysis.selection import (
    Row,
    compute_exposure_ms,
    get_column,
    iterate_groups,
    select_varying_columns,
)
from glancelab.data.trial_table import make_trial_table
from glancelab.stats.inference import divide_or_nan, summarize_bootstrap


def _interpolate_durations(
    durations: np.ndarray, curves: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Return where each curve reaches its target, in log time; 0 or infinity beyond its ends.

    `curves` has shape (n_draws, n_durations), and `targets` has shape (n_draws,).
    """
    # The mean of the running maximum and the reversed running minimum is monotonic.
    upper_envelope = np.fmax.accumulate(curves, 1)
    lower_envelope = np.fmin.accumulate(curves[:, ::-1], 1)[:, ::-1]
    monotonic = (upper_envelope + lower_envelope) / 2
    rows = np.arange(len(curves))
    below_counts = np.sum(monotonic < targets[:, None], axis=1)
    upper = below_counts.clip(1, len(durations) - 1)
    lower = upper - 1
    start = monotonic[rows, lower]
    fractions = divide_or_nan(targets - start, monotonic[rows, upper] - start).clip(0, 1)
    result = durations[lower] * (durations[upper] / durations[lower]) ** fractions
    is_outside = [targets <= monotonic[:, 0], below_counts == len(durations)]
    result = np.select(is_outside, [0, np.inf], result)
    return np.where(np.isnan(targets + monotonic.sum(axis=1)), np.nan, result)


def _estimate_exposure(bootstrap: Bootstrap, model_index: int, items: pd.DataFrame) -> Row:
    """Return one model's accuracy on `items`, and its equivalent exposure with an interval."""
    items = items[~np.isnan(bootstrap.aligned.correct[model_index, items.index])]
    answers = pd.Series(bootstrap.aligned.correct[model_index, items.index], items.index)
    if answers.groupby(items["stimulus_code"]).nunique().max() > 1:
        return {"undefined": "its own accuracy depends on the viewing conditions"}
    levels = [level_items for _, level_items in items.groupby("duration_ms")]
    if len(levels) < 2:
        return {"undefined": "it shares too few trials with people"}
    durations = np.maximum.accumulate([level["exposure_ms"].median() for level in levels])
    curves = np.column_stack(
        [
            bootstrap.compute_accuracy(bootstrap.people_indices, level.index.to_numpy())
            for level in levels
        ]
    )
    distinct_indices = items.drop_duplicates("stimulus_code").index.to_numpy()
    targets = bootstrap.compute_accuracy([model_index], distinct_indices)
    draws = _interpolate_durations(durations, curves, targets)
    row: Row = {"accuracy": targets[0], **summarize_bootstrap(draws, "ms", "too few trials")}
    range_errors: dict[object, str] = {
        0: f"people do as well at the shortest duration, {durations[0]:.0f} ms",
        np.inf: f"people do worse even at the longest duration, {durations[-1]:.0f} ms",
    }
    if row["ms"] in range_errors:
        row["undefined"] = range_errors[row["ms"]]
        row.update(ms=np.nan, low=np.nan, high=np.nan)
    elif row["low"] == 0 or row["high"] == np.inf:
        row.update({end: np.nan for end in ("low", "high") if row[end] in range_errors})
        row["undefined"] = "the interval reaches past the durations tested"
    return row


def tabulate_exposures(bootstrap: Bootstrap) -> pd.DataFrame:
    """Return the table of `equivalent_exposure` for existing draws."""
    items = bootstrap.aligned.items
    items = items[get_column(items, "duration_ms").notna()].assign(exposure_ms=compute_exposure_ms)
    rows = []
    for key, cell in iterate_groups(items, select_varying_columns(items, ("task", "condition"))):
        if not select_varying_columns(cell, ["duration_ms"]):
            continue
        for name, model_index in bootstrap.model_indices.items():
            rows.append({**key, "model": name, **_estimate_exposure(bootstrap, model_index, cell)})
    method = (
        "Equivalent exposures were interpolated in log duration, with percentile intervals from "
        f"{bootstrap.draw_count:,} bootstrap draws of observers and source images."
    )
    return annotate_table(pd.DataFrame(rows), methods=[method])


def equivalent_exposure(
    trials: pd.DataFrame, *, draws: int = DEFAULT_DRAW_COUNT, seed: int = 0
) -> pd.DataFrame:
    """Estimate the duration at which people are as accurate as each model on the same stimuli.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table of models, and of people at two or more values of `duration_ms`.
    draws : int, default 2000
        The number of bootstrap draws of people and source images.
    seed : int, default 0
        The seed of the draws.

    Returns
    -------
    pandas.DataFrame
        One row per model, and per `task` and `condition` where those vary: `model`; its
        `accuracy`; the duration `ms` in milliseconds, with its 95% interval from `low` to `high`;
        and `undefined`, the reason for a NaN, such as a duration outside the tested range.
    """
    trials = pool_dynamic_observers(make_trial_table(trials))
    return tabulate_exposures(Bootstrap(align_responses(trials), draws, seed))
