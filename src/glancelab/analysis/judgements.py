"""Ratings and odd-one-out choices, which have no correct answer."""

from itertools import combinations

import numpy as np
import pandas as pd

from glancelab.analysis.results import annotate_table
from glancelab.analysis.selection import (
    By,
    Row,
    get_column,
    get_group_keys,
    iterate_groups,
    select_valid_trials,
)
from glancelab.data.trial_table import ODD_ONE_OUT_TASK, RATING_TASK, SIMILARITY_TASK, TARGET_NAMES
from glancelab.errors import GlancelabError, format_list
from glancelab.stats.inference import estimate_mean
lazy from glancelab.analysis.similarity import compute_rank_ceiling

PAIR_TASKS = (ODD_ONE_OUT_TASK, SIMILARITY_TASK)
_TARGET_COUNTS = {RATING_TASK: 1, SIMILARITY_TASK: 2, ODD_ONE_OUT_TASK: 3}
# An observer who judged a smaller fraction of the stimuli would remove the rest for everyone.
_MIN_JUDGED_FRACTION = 0.9
_MATRIX_METHODS = {
    ODD_ONE_OUT_TASK: (
        "The dissimilarity of two images is the fraction of their triplets in which one of them "
        "was chosen as the odd one."
    ),
    SIMILARITY_TASK: (
        "The dissimilarity of two images is their similarity rating, reversed and scaled to 0–1."
    ),
}


def select_judgements(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the valid, answered trials of the rating and odd-one-out tasks."""
    trials = select_valid_trials(trials)
    trials = trials[trials["task"].isin(_TARGET_COUNTS) & get_column(trials, "choices").notna()]
    trials = trials.dropna(subset=["source_image", "response"])
    sources = trials["source_image"].astype(str)
    responses = trials["response"].astype(str)
    has_targets = sources.str.count(r"\|") + 1 == trials["task"].map(_TARGET_COUNTS)
    is_readable = np.where(
        trials["task"] == ODD_ONE_OUT_TASK,
        responses.isin(TARGET_NAMES),
        pd.to_numeric(responses, errors="coerce").notna(),
    )
    return trials.assign(source_image=sources, response=responses)[has_targets & is_readable]


def _list_pair_values(trials: pd.DataFrame) -> pd.DataFrame:
    """Return each trial's pairs as `observer`, `first`, `second` and a dissimilarity `value`."""
    sources = np.array([text.split("|") for text in trials["source_image"]])
    if trials["task"].iloc[0] == SIMILARITY_TASK:
        scale = [float(text) for text in "|".join(trials["choices"].unique()).split("|")]
        values = {(0, 1): (max(scale) - trials["response"].astype(float)) / np.ptp(scale)}
    else:
        odd_indices = trials["response"].map(TARGET_NAMES.index)
        values = {pair: odd_indices.isin(pair) for pair in combinations(range(3), 2)}
    tables = []
    for pair, pair_values in values.items():
        first, second = np.sort(sources[:, pair], axis=1).T
        tables.append(
            trials[["observer"]].assign(first=first, second=second, value=pair_values.astype(float))
        )
    pairs = pd.concat(tables)
    return pairs[pairs["first"] != pairs["second"]]


def tabulate_judgements(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the mean judgements in one task of `select_judgements`, with a column per observer.

    The rows are images, for ratings; or (first, second) pairs, for dissimilarities.
    """
    if trials["task"].iloc[0] == RATING_TASK:
        ratings = trials.assign(value=trials["response"].astype(float))
        return ratings.groupby(["source_image", "observer"])["value"].mean().unstack()
    pairs = _list_pair_values(trials)
    return pairs.groupby(["first", "second", "observer"])["value"].mean().unstack()


def make_square_matrix(values: pd.Series) -> pd.DataFrame:
    """Return the symmetric matrix of `values` by (first, second), with a diagonal of zeros."""
    upper = values.unstack()
    names = upper.index.union(upper.columns)
    upper = upper.reindex(index=names, columns=names).rename_axis(index=None, columns=None)
    return upper.fillna(upper.T).mask(np.eye(len(names), dtype=bool), 0.0)


def select_complete_observers(judgements: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of `judgements` that have at least 90% of the rows, with a note."""
    is_complete = judgements.notna().mean() >= _MIN_JUDGED_FRACTION
    notes = []
    if not is_complete.all():
        names = format_list(judgements.columns[~is_complete].tolist(), 5)
        notes.append(
            f"Noise ceilings and correlations omit {names}, who judged under "
            f"{_MIN_JUDGED_FRACTION:.0%} of the stimuli."
        )
    return annotate_table(judgements.loc[:, is_complete], notes=notes)


def judged_dissimilarities(trials: pd.DataFrame) -> pd.DataFrame:
    """Compute the dissimilarity matrix of odd-one-out choices or of similarity ratings.

    For odd-one-out, a pair's dissimilarity is the fraction of its triplets in which one of the two
    was chosen. A similarity rating is reversed, and scaled to the range 0 to 1.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table of one task, "odd-one-out" or "similarity". All its observers and conditions
        are pooled, and each observer has the same weight.

    Returns
    -------
    pandas.DataFrame of shape (n_images, n_images)
        Labelled by source image, as `compare_dissimilarities` takes it. A pair that was never
        judged has NaN.
    """
    trials = select_judgements(trials)
    tasks = sorted(set(trials["task"]) & set(PAIR_TASKS))
    if len(tasks) != 1:
        raise GlancelabError(
            f"trials must hold responses to exactly one of the tasks {format_list(PAIR_TASKS)}; "
            f"got {format_list(tasks) or 'neither'}."
        )
    judgements = tabulate_judgements(trials[trials["task"] == tasks[0]])
    matrix = make_square_matrix(judgements.mean(axis=1)).rename_axis(index="image")
    return annotate_table(matrix, methods=[_MATRIX_METHODS[tasks[0]]])


def mean_ratings(trials: pd.DataFrame, by: By = ()) -> pd.DataFrame:
    """Compute each image's mean rating over observers.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table with the task "rating".
    by : str or sequence of str, optional
        Further columns to group by.

    Returns
    -------
    pandas.DataFrame
        One row per cell and `image`: the number of `observers`; the mean `rating`, with its 95% t
        interval from `low` to `high`; and `undefined`.
    """
    trials = select_judgements(trials)
    trials = trials[trials["task"] == RATING_TASK]
    rows = []
    for key, cell in iterate_groups(trials, get_group_keys(trials, by)):
        scale = [float(text) for text in "|".join(cell["choices"].unique()).split("|")]
        for image, ratings in tabulate_judgements(cell).iterrows():
            estimate = estimate_mean(ratings, "rating", (min(scale), max(scale)))
            rows.append(key | {"image": image, "observers": int(ratings.count())} | estimate)
    return pd.DataFrame(rows)


def noise_ceilings(trials: pd.DataFrame, by: By = ()) -> pd.DataFrame:
    """Compute the mean Spearman correlation with observers' judgements that a model could reach.

    Each observer's dissimilarities or ratings are correlated with the group's mean ranks: without
    their own for the lower bound, and with them for the upper bound (Nili et al. 2014).

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table with the task "odd-one-out", "similarity" or "rating".
    by : str or sequence of str, optional
        Further columns to group by.

    Returns
    -------
    pandas.DataFrame
        One row per cell of people or simulated observers: the number of `observers` who judged at
        least 90% of the stimuli, and whose judgements vary; the number of `values` (images or
        pairs) that all of them have; `ceiling_low`; `ceiling_high`; and `undefined`.
    """
    trials = select_judgements(trials)
    trials = trials[trials["observer_kind"] != "model"]
    rows: list[Row] = []
    notes = []
    for key, cell in iterate_groups(trials, get_group_keys(trials, by)):
        judgements = select_complete_observers(tabulate_judgements(cell))
        notes += judgements.attrs["notes"]
        judgements = judgements.dropna()
        judgements = judgements.loc[:, judgements.nunique() > 1]
        low, high = compute_rank_ceiling(judgements.to_numpy().T)
        counts = {"observers": judgements.shape[1], "values": len(judgements)}
        reason = "a ceiling needs two observers whose judgements vary" if np.isnan(low) else ""
        rows.append(key | counts | {"ceiling_low": low, "ceiling_high": high, "undefined": reason})
    method = (
        "The noise ceiling is the mean Spearman correlation of each observer with the group's mean "
        "ranks, without and with that observer."
    )
    return annotate_table(pd.DataFrame(rows), methods=[method], notes=notes)
