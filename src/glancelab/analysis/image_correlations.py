"""Correlations of models with people's accuracy and response time on each image."""

import numpy as np
import pandas as pd

from glancelab.analysis.image_effects import MEASURES
from glancelab.analysis.resampling import Bootstrap
from glancelab.analysis.results import annotate_table
from glancelab.analysis.selection import Row, iterate_groups, select_varying_columns
from glancelab.compute.limits import check_array_size
from glancelab.stats.correlations import compute_split_half_ceiling, correlate_with_people
from glancelab.stats.intervals import CORRELATION

MIN_IMAGE_COUNT = 10
_METHODS = (
    "Per-image correlations are Pearson's, after subtracting the mean of each condition and "
    "duration; response times are the log times of correct responses, without each observer's "
    "mean. A static model was scored by its margin, negated for an error. A ceiling is the square "
    "root of the Spearman-Brown corrected correlation between random halves of the observers."
)


def _correlate_measure(bootstrap: Bootstrap, trials: pd.DataFrame, column: str) -> list[Row]:
    """Return one row per model that shares enough images with people in the one task."""
    trials = trials.dropna(subset=column)
    people = trials[trials["observer_kind"] == bootstrap.people_kind]
    if people["image"].nunique() < MIN_IMAGE_COUNT:
        return []
    means = people.groupby(["observer", "image"])[column].mean().unstack()
    byte_count = 64 * means.shape[1] * bootstrap.draw_count
    check_array_size(byte_count, "Resampling these images", "ask for fewer draws")
    stimuli = people.groupby("image")["stimulus"].first()[means.columns]
    people_weights = bootstrap.get_observer_weights(means.index)
    image_weights = bootstrap.source_weights[:, bootstrap.get_sources(stimuli)]
    values = means.to_numpy(float)
    model_trials = trials[trials["observer_kind"] == "model"]
    if model_trials.empty:
        return []
    predictors = model_trials.groupby(["observer", "image"])[column].mean().unstack()
    predictors = predictors.reindex(columns=means.columns)
    predictors = predictors[predictors.count(axis=1) >= MIN_IMAGE_COUNT]
    if predictors.empty:
        return []
    all_draws = correlate_with_people(
        predictors.to_numpy(float), values, people_weights, image_weights
    )
    kinds = model_trials.groupby("observer")["predictor"].first()
    # Models that answered the same images share a ceiling.
    ceilings: dict[bytes, float] = {}
    rows: list[Row] = []
    for (name, predictor), draws in zip(predictors.iterrows(), all_draws, strict=True):
        is_shared = predictor.notna().to_numpy()
        if (key := is_shared.tobytes()) not in ceilings:
            ceilings[key] = compute_split_half_ceiling(values[:, is_shared])
        low, high = bootstrap.compute_interval(draws, CORRELATION)
        rows.append(
            {
                "model": name,
                "predictor": kinds[name],
                "images": int(is_shared.sum()),
                "r": draws[0, 0],
                "low": low,
                "high": high,
                "ceiling": ceilings[key],
                "undefined": _explain_undefined(draws[0, 0], low, ceilings[key]),
            }
        )
    return sorted(rows, key=lambda row: -np.nan_to_num(row["r"], nan=-2))  # type: ignore[call-overload]


def _explain_undefined(correlation: float, low: float, ceiling: float) -> str:
    if np.isnan(correlation):
        return "the model's or the observers' values do not vary"
    if np.isnan(ceiling):
        return "a ceiling needs several observers of the same images"
    return "too little varies for an interval" if np.isnan(low) else ""


def tabulate_image_correlations(bootstrap: Bootstrap, effects: pd.DataFrame) -> pd.DataFrame:
    """Correlate each model with people over the images of each task.

    Parameters
    ----------
    bootstrap : Bootstrap
    effects : pandas.DataFrame
        The result of `add_effects`.

    Returns
    -------
    pandas.DataFrame
        One row per `measure` and `model`, the highest first: its `predictor`; the number of
        `images`; `r`, with its 95% interval from `low` to `high`; and people's `ceiling`.
    """
    rows = [
        {**key, "measure": measure, **row}
        for key, trials in iterate_groups(effects, select_varying_columns(effects, ["task"]))
        for measure, column in MEASURES.items()
        for row in _correlate_measure(bootstrap, trials, column)
    ]
    return annotate_table(pd.DataFrame(rows), methods=[_METHODS])
