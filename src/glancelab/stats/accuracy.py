"""Accuracy, confusion and their uncertainty."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from glancelab.stats.intervals import PROPORTION, UNBOUNDED, Bounds, compute_bounded_interval


def count_confusions(truth: np.ndarray, response: np.ndarray, class_count: int) -> np.ndarray:
    """Return the (class_count, class_count) counts of true class (rows) by response (columns).

    `truth` and `response` hold class indices. scikit-learn's equivalent is slow to import.
    """
    counts = np.bincount(truth * class_count + response, minlength=class_count**2)
    return counts.reshape(class_count, class_count)


def compute_class_mean(correct: np.ndarray, truth: np.ndarray) -> float:
    """Return the mean of `correct` within each class of `truth`, averaged over the classes."""
    class_indices = np.unique(truth, return_inverse=True)[1]
    return float(np.mean(np.bincount(class_indices, weights=correct) / np.bincount(class_indices)))


def compute_wilson_interval(
    proportion: float, trial_count: float, level: float = 0.95
) -> tuple[float, float]:
    """Return Wilson's (1927) score interval. `trial_count` may be a fractional effective count."""
    z = special.ndtri((1 + level) / 2)
    centre = proportion + z**2 / (2 * trial_count)
    half_width = z * np.sqrt(
        proportion * (1 - proportion) / trial_count + z**2 / (4 * trial_count**2)
    )
    scale = 1 + z**2 / trial_count
    # At 0 and 1, rounding can move an end just past the estimate or the range.
    low = np.clip((centre - half_width) / scale, 0, proportion)
    high = np.clip((centre + half_width) / scale, proportion, 1)
    return float(low), float(high)


def compute_mean_interval(
    values: Sequence[float] | np.ndarray, level: float = 0.95, bounds: Bounds = UNBOUNDED
) -> tuple[float, float]:
    """Return Student's t interval for the mean of two or more values, within `bounds`."""
    count = len(values)
    standard_error = np.std(values, ddof=1) / np.sqrt(count)
    margin = special.stdtrit(count - 1, (1 + level) / 2) * standard_error
    return compute_bounded_interval(float(np.mean(values)), float(margin), bounds)


def compute_group_accuracy_interval(
    accuracies: np.ndarray, trial_counts: np.ndarray
) -> tuple[float, float]:
    """Return the 95% interval of the mean of observers' accuracies.

    It is the union of Wilson's interval on all trials and the t interval across observers on the
    logit scale. The first covers observers who happen to agree, the second those who differ.

    Parameters
    ----------
    accuracies : ndarray of shape (n_observers,)
    trial_counts : ndarray of shape (n_observers,)
        Each observer's number of independent trials.
    """
    effective_count = len(trial_counts) ** 2 / np.sum(1 / trial_counts)
    low, high = compute_wilson_interval(float(np.mean(accuracies)), effective_count)
    if len(accuracies) == 1:
        return low, high
    t_low, t_high = compute_mean_interval(accuracies, bounds=PROPORTION)
    return min(low, t_low), max(high, t_high)


def compute_accuracy_interval(
    accuracies: Sequence[float] | np.ndarray,
    test_counts: Sequence[int] | np.ndarray,
    level: float = 0.95,
) -> tuple[float, float]:
    """Return an interval for the mean class accuracy of repeated splits of one image set.

    Splits share images, so their variance alone understates the error. The result is the union of
    their t interval and Wilson's interval on the distinct test items. The effective number of
    trials of a mean over C classes is C² / Σ 1/nᶜ.

    Parameters
    ----------
    accuracies : array-like of shape (n_splits,)
    test_counts : array-like of shape (n_classes,)
        The number of distinct test items of each class, nᶜ.
    level : float
        The confidence level.
    """
    effective_count = len(test_counts) ** 2 / np.sum(1 / np.asarray(test_counts))
    low, high = compute_wilson_interval(float(np.mean(accuracies)), effective_count, level)
    if len(accuracies) > 1:
        t_low, t_high = compute_mean_interval(accuracies, level)
        low = min(low, t_low)
        high = max(high, t_high)
    return max(0.0, low), min(1.0, high)
