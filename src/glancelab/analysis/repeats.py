"""A model's repeated answers to one stimulus, which are not independent trials."""

import numpy as np
import pandas as pd

from glancelab.analysis.grouping import TrialGroups
from glancelab.analysis.selection import get_column

REPEATS_METHOD = "A model's repeated answers to one stimulus counted as one trial."


def get_item_ids(trials: pd.DataFrame) -> pd.Series:
    """Return the id that a model's dependent rows share. An independent row has a missing id."""
    groups = get_column(trials, "duplicate_group").astype(object)
    item_ids = groups.where(groups.notna(), trials["stimulus"].astype(object))
    return item_ids.where(trials["observer_kind"] == "model")


def compute_trial_weights(trials: pd.DataFrame, *keys: str) -> np.ndarray:
    """Return each row's weight, as a fraction of an independent trial.

    Parameters
    ----------
    trials : DataFrame
        One cell of an analysis, from `select_valid_trials`.
    *keys : str
        Further columns whose values make answers to one stimulus separate trials.

    Returns
    -------
    ndarray of shape (n_rows,)
        1/m for each of a model's m answers to one stimulus, and 1 for every other row.
    """
    weights = np.ones(len(trials))
    if not trials["observer_kind"].eq("model").any():
        return weights
    items = trials[["observer", "truth", *keys]].assign(item_id=get_item_ids(trials))
    counts = items.groupby(list(items), dropna=False)["observer"].transform("size")
    return np.where(items["item_id"].notna(), 1 / counts, weights)


def compute_grouped_weights(trials: pd.DataFrame, groups: TrialGroups, *keys: str) -> np.ndarray:
    """Return `compute_trial_weights` within each of `groups`, for all rows of `trials`."""
    return compute_trial_weights(trials.assign(_group_index=groups.indices), "_group_index", *keys)


def estimate_accuracy(trials: pd.DataFrame) -> tuple[float, float]:
    """Return one observer's accuracy and number of independent trials."""
    weights = compute_trial_weights(trials)
    return float(np.average(trials["correct"], weights=weights)), float(weights.sum())


def average_repeats(trials: pd.DataFrame, name: str) -> np.ndarray:
    """Return one value of the column `name` for each of one observer's independent trials."""
    item_ids = get_item_ids(trials).to_numpy()
    values = trials[name]
    return np.concatenate([values[pd.isna(item_ids)], values.groupby(item_ids).mean()])
