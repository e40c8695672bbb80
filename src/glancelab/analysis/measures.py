"""Accuracy, learning curves and response times."""

import numpy as np
import pandas as pd

from glancelab.analysis.grouping import TrialGroups, find_groups
from glancelab.analysis.repeats import (
    REPEATS_METHOD,
    average_repeats,
    compute_grouped_weights,
    get_item_ids,
)
from glancelab.analysis.results import annotate_table
from glancelab.analysis.selection import (
    By,
    get_group_keys,
    iterate_groups,
    select_scored_trials,
    select_valid_trials,
)
from glancelab.stats.accuracy import compute_accuracy_interval, compute_group_accuracy_interval
from glancelab.stats.inference import estimate_mean
from glancelab.stats.intervals import POSITIVE, UNBOUNDED

_ONE_OBSERVER_METHOD = "One observer's accuracy has Wilson's interval."
_GROUP_METHOD = (
    "A group's accuracy is the mean over observers; its interval is the union of Wilson's "
    "interval and Student's t interval across observers on the logit scale."
)
_SPLITS_METHOD = (
    "A model's accuracy over repeated splits is the mean over classes and splits; its interval is "
    "the union of Wilson's interval on the distinct test images and Student's t interval across "
    "splits."
)


def _find_evaluations(trials: pd.DataFrame, groups: TrialGroups) -> np.ndarray:
    """Return whether each group is one model's from `evaluate`, where each session is a split."""
    is_evaluation = groups.has_all(trials["observer_kind"].eq("model"))
    if is_evaluation.any():
        is_complete = trials[["session", "truth", "stimulus"]].notna().all(axis=1)
        is_evaluation &= groups.has_all(trials["paradigm"].eq("evaluate") & is_complete)
    return is_evaluation


def _estimate_split_accuracy(cell: pd.DataFrame) -> tuple[float, float, float]:
    """Return the accuracy and the interval that `evaluate` reports for these rows."""
    class_accuracies = cell.groupby(["session", "truth"])["correct"].mean()
    split_accuracies = class_accuracies.groupby(level="session").mean().to_numpy()
    item_counts = get_item_ids(cell).groupby(cell["truth"].to_numpy()).nunique().to_numpy()
    return float(split_accuracies.mean()), *compute_accuracy_interval(split_accuracies, item_counts)


def _tabulate_accuracy(trials: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    groups = find_groups(trials, keys)
    weights = compute_grouped_weights(trials, groups)
    correct = trials["correct"].to_numpy()
    observer_codes = pd.factorize(trials["observer"], sort=True)[0]
    is_evaluation = _find_evaluations(trials, groups)
    table_rows = []
    methods = []
    for index, (key, rows) in enumerate(zip(groups.keys, groups.rows, strict=True)):
        observer_indices, observers = pd.factorize(observer_codes[rows], sort=True)
        if is_evaluation[index]:
            estimate, low, high = _estimate_split_accuracy(trials.iloc[rows])
            methods.append(_SPLITS_METHOD)
        else:
            trial_counts = np.bincount(observer_indices, weights[rows])
            accuracies = np.bincount(observer_indices, weights[rows] * correct[rows]) / trial_counts
            estimate = float(accuracies.mean())
            low, high = compute_group_accuracy_interval(accuracies, trial_counts)
            methods.append(_GROUP_METHOD if len(observers) > 1 else _ONE_OBSERVER_METHOD)
            if weights[rows].min() < 1:
                methods.append(REPEATS_METHOD)
        counts = {
            "observers": len(observers),
            "trials": len(rows),
            "n_correct": int(correct[rows].sum()),
        }
        table_rows.append(key | counts | {"accuracy": estimate, "low": low, "high": high})
    return annotate_table(pd.DataFrame(table_rows), methods=methods)


def accuracy(trials: pd.DataFrame, by: By = ()) -> pd.DataFrame:
    """Compute each group's mean accuracy over observers, with a 95% interval.

    The interval is Wilson's; for several observers, its union with Student's t interval across
    them. A model's repeated responses to one stimulus count as one trial. Rows from `evaluate` get
    the estimate and interval that `evaluate` reports.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table with `correct`.
    by : str or sequence of str, optional
        Further columns to group by. Groups, experiments and tasks are never pooled.

    Returns
    -------
    pandas.DataFrame
        One row per cell: the grouping columns; the counts `observers`, `trials` and `n_correct`;
        and the `accuracy`, from 0 to 1, with its interval from `low` to `high`.
    """
    trials = select_scored_trials(trials)
    return _tabulate_accuracy(trials, get_group_keys(trials, by))


def learning_curves(trials: pd.DataFrame, by: By = ()) -> pd.DataFrame:
    """Compute accuracy by block, including training blocks.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table with `correct` and `block`. Blocks are numbered across sessions.
    by : str or sequence of str, optional
        Further columns to group by.

    Returns
    -------
    pandas.DataFrame
        The columns of `accuracy`, with one row per cell and `block`.
    """
    trials = select_scored_trials(trials, phases=("test", "training")).dropna(subset="block")
    has_repeated_numbers = trials.groupby(["observer", "block"])["session"].nunique().max() > 1
    if has_repeated_numbers:
        order = trials.groupby(["observer", "session", "block"]).ngroup()
        trials["block"] = order.groupby(trials["observer"]).rank(method="dense")
    return _tabulate_accuracy(trials, [*get_group_keys(trials, by), "block"])


def response_times(trials: pd.DataFrame, by: By = ()) -> pd.DataFrame:
    """Summarise the response times of correct and wrong responses together.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table with `rt` in seconds.
    by : str or sequence of str, optional
        Further columns to group by.

    Returns
    -------
    pandas.DataFrame
        One row per cell: the grouping columns; the counts `observers` and `trials`; `median`, the
        mean of observers' medians; `mean`, the mean of their means, with its 95% interval from
        `low` to `high`; and `undefined`. Times are in seconds.
    """
    trials = select_valid_trials(trials).dropna(subset="rt")
    rows = []
    methods = []
    for key, cell in iterate_groups(trials, get_group_keys(trials, by)):
        by_observer = cell.groupby("observer")["rt"].agg(["mean", "median"])
        is_group = len(by_observer) > 1
        times = by_observer["mean"] if is_group else average_repeats(cell, "rt")
        summary = {
            "observers": len(by_observer),
            "trials": len(cell),
            "median": by_observer["median"].mean(),
        }
        # A table may hold times relative to a deadline, which can be negative.
        bounds = POSITIVE if times.min() >= 0 else UNBOUNDED
        rows.append(key | summary | estimate_mean(times, bounds=bounds))
        methods.append(
            "Mean response times include errors, and have Student's t intervals across "
            f"{'observers' if is_group else 'trials'}"
            f"{' on the log scale' if bounds == POSITIVE else ''}."
        )
    return annotate_table(pd.DataFrame(rows), methods=methods)
