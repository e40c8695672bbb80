"""Error consistency (Geirhos et al. 2020): whether two observers err on the same trials.

With o the fraction of trials on which both are correct or both wrong, and e the fraction that their
accuracies alone would give, κ = (o − e) / (1 − e). Both are computed within each stratum (condition
and duration) and then pooled over trials, because mixing easy and hard conditions inflates κ.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from glancelab.analysis.alignment import VIEWING_COLUMNS, AlignedResponses, align_responses
from glancelab.analysis.selection import select_scored_trials
from glancelab.stats.inference import divide_or_nan

_PAIRS_PER_BLOCK = 256
_MIN_DENOMINATOR = 1e-4


def _iterate_stratum_counts(
    aligned: AlignedResponses, pairs: np.ndarray, source_weights: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield for each stratum an array of shape (4, n_draws, n_pairs) of weighted trial counts.

    The counts are: shared trials, first observer correct, second correct, and both correct.
    """
    sources = aligned.items["source"].to_numpy()
    for item_indices in aligned.items.groupby("stratum").indices.values():
        correct = aligned.correct[:, item_indices]
        first, second = np.nan_to_num(correct)[pairs.T]
        is_shared = (~np.isnan(correct))[pairs.T].all(axis=0)
        # One shared trial carries no information about agreement beyond chance.
        is_shared &= is_shared.sum(axis=1, keepdims=True) > 1
        if is_shared.any():
            terms = np.concatenate(
                [is_shared, first * is_shared, second * is_shared, first * second * is_shared],
                dtype=np.float32,
            )
            counts = source_weights[:, sources[item_indices]] @ terms.T
            yield counts.reshape(len(source_weights), 4, -1).swapaxes(0, 1).astype(float)


def iterate_kappas(
    aligned: AlignedResponses, pairs: np.ndarray, source_weights: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield each block of `pairs` with its κ, of shape (n_draws, block_size).

    `pairs` has shape (n_pairs, 2), and `source_weights` has shape (n_draws, n_source_images).
    """
    for start in range(0, len(pairs), _PAIRS_PER_BLOCK):
        block = slice(start, start + _PAIRS_PER_BLOCK)
        # The numerator n (o − e) and the denominator n (1 − e), summed over strata.
        numerator, denominator = np.zeros((2, len(source_weights), len(pairs[block])))
        for counts in _iterate_stratum_counts(aligned, pairs[block], source_weights):
            shared_count, first_count, second_count, both_count = counts
            expected_both = first_count * second_count / np.maximum(shared_count, 1)
            numerator += 2 * (both_count - expected_both)
            denominator += first_count + second_count - 2 * expected_both
        denominator[denominator <= _MIN_DENOMINATOR] = 0
        yield block, divide_or_nan(numerator, denominator).clip(-1, 1)


def compute_min_kappa_variance(aligned: AlignedResponses, pairs: np.ndarray) -> float:
    """Return a lower limit for the variance of the mean κ of `pairs`, of shape (n_pairs, 2).

    Observers who make few errors often share none. Then no bootstrap draw has a shared error
    either, and the draws understate the variance. The limit is the exact variance when responses
    are permuted within strata, held constant on Fisher's z scale. It is NaN if no κ is defined.
    """
    is_answered = (~np.isnan(aligned.correct)).astype(float)
    correct = np.nan_to_num(aligned.correct).astype(float)
    first, second = pairs.T
    numerator, denominator, numerator_variance = np.zeros((3, len(pairs)))
    for item_indices in aligned.items.groupby("stratum").indices.values():
        answered, values = is_answered[:, item_indices], correct[:, item_indices]
        # Each matrix sums the row's observer over the items shared with the column's observer.
        shared_counts = (answered @ answered.T).clip(1)
        sums = values @ answered.T
        squared_deviations = values**2 @ answered.T - sums**2 / shared_counts
        shared_count = shared_counts[first, second]
        is_informative = shared_count > 1
        first_count, second_count = sums[first, second], sums[second, first]
        expected_both = first_count * second_count / shared_count
        numerator += 2 * ((values @ values.T)[first, second] - expected_both)
        denominator += is_informative * (first_count + second_count - 2 * expected_both)
        deviation_product = squared_deviations[first, second] * squared_deviations[second, first]
        numerator_variance += 4 * deviation_product / (shared_count - 1).clip(1)
    is_defined = denominator > _MIN_DENOMINATOR
    if not is_defined.any():
        return np.nan
    kappa = np.mean(numerator[is_defined] / denominator[is_defined])
    # The κ of two pairs of independent observers are uncorrelated, even with a common observer.
    variances = numerator_variance[is_defined] / denominator[is_defined] ** 2
    return float(variances.mean() / len(variances) * (1 - kappa**2) ** 2)


def _tabulate_block(
    aligned: AlignedResponses, pairs: np.ndarray, kappas: np.ndarray, unit_weights: np.ndarray
) -> pd.DataFrame:
    totals = np.zeros((7, len(pairs)))
    for counts in _iterate_stratum_counts(aligned, pairs, unit_weights):
        shared_count, first_count, second_count, _ = counts[:, 0]
        expected_both = first_count * second_count / np.maximum(shared_count, 1)
        min_both = np.maximum(first_count + second_count - shared_count, 0)
        max_both = np.minimum(first_count, second_count)
        totals += (*counts[:, 0], expected_both, min_both, max_both)
    shared_count, first_count, second_count, both_count, expected_both, min_both, max_both = totals
    correct_count = first_count + second_count
    denominator = correct_count - 2 * expected_both
    conditions = {
        "they share no two trials in one condition": shared_count == 0,
        "": ~np.isnan(kappas),
        "both were always right": correct_count == 2 * shared_count,
        "both were always wrong": correct_count == 0,
    }
    default_reason = "in each condition, both were always right or always wrong"
    first_names, second_names = aligned.observers["observer"].to_numpy()[pairs.T]
    return pd.DataFrame(
        {
            "first": first_names,
            "second": second_names,
            "kappa": kappas,
            "kappa_min": divide_or_nan(2 * (min_both - expected_both), denominator),
            "kappa_max": divide_or_nan(2 * (max_both - expected_both), denominator),
            "n_shared": shared_count.astype(int),
            "both_correct": both_count,
            "only_first": first_count - both_count,
            "only_second": second_count - both_count,
            "both_wrong": shared_count - first_count - second_count + both_count,
            "undefined": np.select(list(conditions.values()), list(conditions), default_reason),
        }
    )


def tabulate_pairs(aligned: AlignedResponses, pairs: np.ndarray) -> pd.DataFrame:
    """Return the columns of `consistency_pairs` for the observer indices in `pairs`."""
    unit_weights = np.ones((1, aligned.items["source"].max() + 1), np.float32)
    tables = [
        _tabulate_block(aligned, pairs[block], kappas[0], unit_weights)
        for block, kappas in iterate_kappas(aligned, pairs, unit_weights)
    ]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def tabulate_all_pairs(
    trials: pd.DataFrame, aligned: AlignedResponses, offset: int = 1
) -> pd.DataFrame:
    """Return `tabulate_pairs` for the upper triangle of observers, from the diagonal at `offset`.

    `aligned` is `align_responses(trials)`. It repeats a static model's response for every viewing
    condition, so pairs of static models are aligned again without the other observers.
    """
    pairs = np.column_stack(np.triu_indices(len(aligned.observers), offset))
    table = tabulate_pairs(aligned, pairs)
    trials = select_scored_trials(trials)
    has_viewing = trials.reindex(columns=list(VIEWING_COLUMNS)).notna().any(axis=1)
    is_static = ~trials["observer"].isin(trials["observer"][has_viewing])
    if is_static.all() or trials["observer"][is_static].nunique() <= offset:
        return table
    static_trials = trials[is_static]
    static_pairs = tabulate_all_pairs(static_trials, align_responses(static_trials), offset)
    table = pd.concat([static_pairs, table]).drop_duplicates(["first", "second"])
    return table.sort_values(["first", "second"], ignore_index=True)


def consistency_pairs(trials: pd.DataFrame) -> pd.DataFrame:
    """Compute the error consistency κ of every pair of observers, with its bounds and counts.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table with `observer`, `stimulus` and `correct`.

    Returns
    -------
    pandas.DataFrame
        One row per pair: the observers `first` and `second`; `kappa`; `kappa_min` and `kappa_max`,
        the range that their accuracies allow; `n_shared`, the number of items that both answered,
        divided into `both_correct`, `only_first`, `only_second` and `both_wrong`; and `undefined`,
        the reason why κ is NaN.
    """
    return tabulate_all_pairs(trials, align_responses(trials))


def error_consistency(trials: pd.DataFrame) -> pd.DataFrame:
    """Compute the matrix of error consistencies κ between observers (Geirhos et al. 2020).

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table with `observer`, `stimulus` and `correct`.

    Returns
    -------
    pandas.DataFrame of shape (n_observers, n_observers)
        Symmetric, and labelled by observer. `.attrs["undefined"]` maps each pair of names whose
        κ is NaN to the reason.
    """
    aligned = align_responses(trials)
    names = aligned.observers["observer"].tolist()
    pairs = tabulate_all_pairs(trials, aligned, offset=0)
    first = pd.Index(names).get_indexer(pairs["first"])
    second = pd.Index(names).get_indexer(pairs["second"])
    matrix = np.empty((len(names), len(names)))
    matrix[first, second] = matrix[second, first] = pairs["kappa"]
    table = pd.DataFrame(matrix, names, names)
    table.attrs["undefined"] = {
        (pair.first, pair.second): pair.undefined for pair in pairs.itertuples() if pair.undefined
    }
    return table
