"""Representational similarity: the rank correlation between dissimilarity matrices."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from glancelab.analysis.results import annotate_table
from glancelab.compute.kernels import compile_kernel
from glancelab.compute.seeds import make_rng
from glancelab.compute.workers import map_chunks
from glancelab.errors import GlancelabError, format_list
from glancelab.stats.inference import (
    average_defined,
    divide_or_nan,
    draw_bootstrap_counts,
    summarize_bootstrap,
)

_MIN_PAIR_COUNT = 6
_DRAWS_PER_TASK = 64


def dissimilarities(features: ArrayLike, names: Sequence[Hashable]) -> pd.DataFrame:
    """Compute 1 − Pearson's r between the feature vectors of every two items.

    Parameters
    ----------
    features : array-like of shape (n_items, n_features)
        One feature vector per item.
    names : sequence of length n_items
        The items' labels.

    Returns
    -------
    pandas.DataFrame of shape (n_items, n_items)
        Labelled by `names`. An item whose vector is constant has NaN.
    """
    vectors = np.asarray(features, float)
    vectors = vectors - vectors.mean(axis=1, keepdims=True)
    vectors = divide_or_nan(vectors, np.linalg.norm(vectors, axis=1, keepdims=True))
    return pd.DataFrame(1 - vectors @ vectors.T, list(names), list(names))


def compute_confusion_dissimilarities(confusion: pd.DataFrame) -> pd.DataFrame:
    """Return 1 − the symmetrised confusion matrix."""
    square = confusion[confusion.index]
    return 1 - (square + square.T) / 2


@compile_kernel
def _fill_unit_ranks(
    values: np.ndarray, order: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """Write centred mid-ranks to `out`, scaled so that their dot products are correlations.

    Each value occurs `weights` times. `order` sorts `values`.
    """
    total_weight = weights.sum()
    weight_below = 0.0
    sum_of_squares = 0.0
    start = 0
    while start < len(order):
        end = start
        tied_weight = 0.0
        while end < len(order) and values[order[end]] == values[order[start]]:
            tied_weight += weights[order[end]]
            end += 1
        rank = weight_below + (tied_weight - total_weight) / 2
        for index in range(start, end):
            out[order[index]] = rank
        weight_below += tied_weight
        sum_of_squares += tied_weight * rank * rank
        start = end
    for index in range(len(out)):
        out[index] *= np.sqrt(weights[index] / sum_of_squares) if sum_of_squares > 0 else np.nan


@compile_kernel
def compute_weighted_spearman(
    values: np.ndarray, orders: np.ndarray, model_count: int, weights: np.ndarray
) -> np.ndarray:
    """Return Spearman's ρ for each draw's pair `weights`, of shape (n_draws, n_models, n_people).

    The rows of `values` are the models' dissimilarities, followed by the people's.
    """
    correlations = np.empty((len(weights), model_count, len(values) - model_count))
    ranks = np.empty(values.shape)
    for draw in range(len(weights)):
        for row in range(len(values)):
            _fill_unit_ranks(values[row], orders[row], weights[draw], ranks[row])
        # An assignment to the slice would take Numba seconds longer to compile.
        np.dot(ranks[:model_count], ranks[model_count:].T, correlations[draw])
    return correlations


def compute_unit_ranks(values: np.ndarray) -> np.ndarray:
    """Return `_fill_unit_ranks` of each row of `values`, unweighted."""
    ranks = np.empty(values.shape)
    weights = np.ones(values.shape[1])
    for row, row_ranks in zip(np.ascontiguousarray(values), ranks, strict=True):
        _fill_unit_ranks(row, np.argsort(row), weights, row_ranks)
    return ranks


def compute_noise_ceiling(people_ranks: np.ndarray) -> tuple[float, float]:
    """Return people's mean correlation with the mean ranks, without and with their own."""
    if len(people_ranks) < 2:
        return np.nan, np.nan

    def correlate_with(references: np.ndarray) -> float:
        reference_ranks = compute_unit_ranks(np.round(references, 9))
        return np.mean(np.sum(people_ranks * reference_ranks, axis=1))

    rank_sums = np.broadcast_to(people_ranks.sum(axis=0), people_ranks.shape)
    return correlate_with(rank_sums - people_ranks), correlate_with(rank_sums)


def compute_rank_ceiling(values: np.ndarray) -> tuple[float, float]:
    """Return the lower and upper noise ceiling of `values`, of shape (n_people, n_values)."""
    return compute_noise_ceiling(compute_unit_ranks(np.array(values, float)))


def compute_resampled_spearman(
    values: np.ndarray, model_count: int, members: tuple[np.ndarray, ...], item_weights: np.ndarray
) -> np.ndarray:
    """Return each model's correlation with each person, of shape (n_draws, n_models, n_people).

    `values` has shape (n_models + n_people, n_values), and `item_weights` (n_draws, n_items).
    `members` holds the index of each value's item, or of both items of each pair.
    """
    orders = np.argsort(values, axis=1)

    def correlate_draws(draws: slice) -> np.ndarray:
        # An item and its own copy form no pair.
        pair_weights = np.prod([item_weights[draws][:, items] for items in members], axis=0)
        return compute_weighted_spearman(
            values, orders, model_count, np.ascontiguousarray(pair_weights, float)
        )

    return np.concatenate(list(map_chunks(correlate_draws, len(item_weights), _DRAWS_PER_TASK)))


def _tabulate_correlations(
    model_names: list[str],
    values: np.ndarray,
    members: tuple[np.ndarray, ...],
    item_count: int,
    draw_count: int,
    seed: int,
) -> pd.DataFrame:
    """Bootstrap and permute `values`, of shape (n_models + n_people, n_values).

    `members` holds the index of each value's item, or of both items of each pair.
    """
    model_count = len(model_names)
    rng = make_rng(seed, "similarity")
    item_weights = draw_bootstrap_counts(item_count, draw_count, rng)
    people_weights = draw_bootstrap_counts(len(values) - model_count, draw_count, rng)
    correlations = compute_resampled_spearman(values, model_count, members, item_weights)
    means = average_defined(correlations, people_weights[:, None]).clip(-1, 1)

    model_ranks, people_ranks = np.split(compute_unit_ranks(values), [model_count])
    ceiling_low, ceiling_high = compute_noise_ceiling(people_ranks)
    mean_ranks = np.zeros((item_count,) * len(members))
    mean_ranks[members] = mean_ranks[members[::-1]] = people_ranks.mean(axis=0)
    permutations = (rng.permutation(item_count) for _ in range(draw_count))
    null_correlations = np.array(
        [model_ranks @ mean_ranks[*(order[items] for items in members)] for order in permutations]
    )
    rows = []
    for index, name in enumerate(model_names):
        observed = means[0, index]
        extreme_count = np.sum(null_correlations[:, index] >= observed - 1e-12)
        row = {
            "model": name,
            **summarize_bootstrap(means[:, index], "rho", "the model's values are all equal"),
            "p": np.nan if np.isnan(observed) else (1 + extreme_count) / (1 + draw_count),
            "ceiling_low": ceiling_low,
            "ceiling_high": ceiling_high,
            "items": item_count,
        }
        if not row["undefined"] and np.isnan(ceiling_low):
            row["undefined"] = "a ceiling needs two people"
        rows.append(row)
    return pd.DataFrame(rows)


def compare_dissimilarities(
    models: Mapping[str, pd.DataFrame],
    people: Mapping[str, pd.DataFrame],
    *,
    draws: int = 2000,
    seed: int = 0,
) -> pd.DataFrame:
    """Compute each model's mean Spearman correlation with people's dissimilarity matrices.

    Parameters
    ----------
    models, people : mapping of str to pandas.DataFrame
        Square dissimilarity matrices by observer name. Items are matched by their labels.
    draws : int, default 2000
        The number of bootstrap draws of people and items, and of permutations of the items.
    seed : int, default 0
        The seed of the draws and permutations.

    Returns
    -------
    pandas.DataFrame
        One row per `model`: `rho`, with its 95% interval from `low` to `high`; the one-sided
        permutation `p`; the noise ceiling from `ceiling_low` to `ceiling_high`; the number of
        `items`; and `undefined`. `.attrs["notes"]` names the items and people that were omitted.
    """
    if not models:
        raise GlancelabError("models must hold at least one matrix; got none.")
    if not people:
        raise GlancelabError("people must hold at least one matrix; got none.")
    for name, matrix in (*models.items(), *people.items()):
        if matrix.index.has_duplicates:
            duplicate = matrix.index[matrix.index.duplicated()][0]
            raise GlancelabError(
                f"The matrix of {name} has the item {duplicate!r} twice; name each item once."
            )
    # Sorted, so that the order of `people` does not change the bootstrap draws.
    matrices = [*models.values(), *(people[name] for name in sorted(people, key=str))]
    notes = []

    item_sets = [{*matrix.dropna(how="all").index} & {*matrix.columns} for matrix in matrices]
    items = sorted(set.intersection(*item_sets), key=str)
    if omitted_items := sorted(set.union(*item_sets) - set(items), key=str):
        notes.append(f"Left out items that not everyone has: {format_list(omitted_items)}.")

    stacked = np.array([matrix.loc[items, items].to_numpy(float) for matrix in matrices])
    first, second = np.triu_indices(len(items), 1)
    is_complete = ~np.isnan(stacked[:, first, second]).any(axis=0)
    if not is_complete.all():
        notes.append(f"Left out {np.sum(~is_complete):,} pairs of items that not everyone has.")
    first, second = first[is_complete], second[is_complete]
    values = np.ascontiguousarray(stacked[:, first, second])

    def tabulate_undefined(reason: str) -> pd.DataFrame:
        table = pd.DataFrame({"model": list(models), "rho": np.nan, "undefined": reason})
        return annotate_table(table, notes=notes)

    if len(first) < _MIN_PAIR_COUNT:
        return tabulate_undefined("fewer than six pairs are shared")
    is_usable = np.ptp(values, axis=1) > 0
    is_usable[: len(models)] = True
    if not is_usable.all():
        notes.append(f"Left out {np.sum(~is_usable)} people whose matrices are flat.")
    if is_usable.sum() == len(models):
        return tabulate_undefined("people's matrices are flat")
    table = _tabulate_correlations(
        list(models), values[is_usable], (first, second), len(items), draws, seed
    )
    method = (
        "Representational similarity is the mean Spearman correlation with people's "
        f"dissimilarities, with percentile intervals from {draws:,} bootstrap draws of observers "
        "and items, and p-values from as many permutations of the items."
    )
    return annotate_table(table, methods=[method], notes=notes)


def compare_ratings(
    models: pd.DataFrame, people: pd.DataFrame, *, draws: int, seed: int
) -> pd.DataFrame:
    """Return the columns of `compare_dissimilarities` for ratings of single images.

    Both tables have a row per image and a column per observer.
    """
    ratings = pd.concat([models, people], axis=1).dropna()
    notes = []
    if omitted_images := people.index.difference(ratings.index).tolist():
        notes.append(f"Left out images that not everyone rated: {format_list(omitted_images, 5)}.")
    model_count = models.shape[1]
    is_usable = ratings.nunique().to_numpy() > 1
    is_usable[:model_count] = True
    if not is_usable.all():
        notes.append(f"Left out {np.sum(~is_usable)} people whose ratings are all equal.")
    if len(ratings) < _MIN_PAIR_COUNT or is_usable.sum() == model_count:
        reason = "people's ratings must vary over six shared images"
        table = pd.DataFrame({"model": models.columns, "rho": np.nan, "undefined": reason})
        return annotate_table(table, notes=notes)
    values = np.ascontiguousarray(ratings.to_numpy(float).T[is_usable])
    members = (np.arange(len(ratings)),)
    table = _tabulate_correlations(list(models), values, members, len(ratings), draws, seed)
    method = (
        "A model's ratings were compared with each observer's by Spearman's correlation, with "
        f"percentile intervals from {draws:,} bootstrap draws of observers and images, and "
        "p-values from as many permutations of the images."
    )
    return annotate_table(table, methods=[method], notes=notes)
