"""The power of a t-test, by resampling studies from a pool of simulated observers."""

from dataclasses import dataclass

import numpy as np
from scipy import special

STUDY_COUNT = 2000


@dataclass(frozen=True, eq=False)
class ObserverPool:
    """Simulated observers' scores at two levels of a column, for one length of a design.

    Attributes
    ----------
    columns
        The values that describe this length in a power table.
    scores
        Shape (2 levels, slots, observers per slot). NaN where an observer has no score.
    trial_counts
        Of the same shape if `scores` are probabilities of a correct answer, and otherwise None.
    """

    columns: dict[str, int]
    scores: np.ndarray
    trial_counts: np.ndarray | None = None

    @property
    def is_within(self) -> bool:
        """Whether most observers who have a score have one at both levels."""
        has_score = ~np.isnan(self.scores)
        return bool(2 * has_score.all(axis=0).sum() >= has_score.any(axis=0).sum())


def estimate_power(
    pool: ObserverPool, sample_size: int, rng: np.random.Generator
) -> dict[str, float]:
    """Return `people`, `power` and the 95% interval's median `half_width` for `sample_size`.

    Observers take the slots in turn, as in the lab, so those at other levels of a between-observer
    column count towards `sample_size`. A study whose test is undefined does not reject.
    """
    _, slot_count, observer_count = pool.scores.shape
    slots = np.arange(sample_size) % slot_count
    observers = rng.integers(observer_count, size=(STUDY_COUNT, sample_size))
    scores = pool.scores[:, slots, observers]
    if pool.trial_counts is not None:
        trial_counts = pool.trial_counts[:, slots, observers]
        correct_counts = rng.binomial(trial_counts, np.nan_to_num(scores))
        scores = np.where(trial_counts > 0, correct_counts / np.maximum(trial_counts, 1), np.nan)
    samples = scores[:1] - scores[1:] if pool.is_within else np.stack([scores[0], -scores[1]])
    difference, half_width = _compute_t_intervals(samples)
    is_defined = half_width > 1e-12
    return {
        "people": sample_size,
        "power": float(np.mean(is_defined & (np.abs(difference) > half_width))),
        "half_width": float(np.median(half_width[is_defined])) if is_defined.any() else np.nan,
    }


def _compute_t_intervals(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each study's sum of sample means and its Welch 95% half-width, ignoring NaN.

    `samples` has shape (1 or 2 samples, studies, observers).
    """
    counts = np.sum(~np.isnan(samples), axis=2)
    with np.errstate(divide="ignore", invalid="ignore"):
        means = np.nansum(samples, axis=2) / counts
        squares = np.nansum((samples - means[..., None]) ** 2, axis=2)
        mean_variances = squares / (counts - 1) / counts
        variance = mean_variances.sum(axis=0)
        degrees_of_freedom = variance**2 / np.sum(mean_variances**2 / (counts - 1), axis=0)
        return means.sum(axis=0), special.stdtrit(degrees_of_freedom, 0.975) * np.sqrt(variance)
