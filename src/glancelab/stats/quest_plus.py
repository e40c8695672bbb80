"""QUEST+ (Watson 2017) for one stimulus dimension and two outcomes.

Accuracy at log10 strength x is 1 − δ − (1 − γ − δ) exp(−10^(β (x − t))), with guess rate γ. The
posterior is over a grid of thresholds t, slopes β and lapse rates δ, and the prior is uniform.

The next level minimises the expected entropy of the posterior. That equals maximising the mutual
information between the outcome and the parameters, H(E[p]) − E[H(p)], which takes two products of
the posterior with tables that all participants share.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

LEVEL_COUNT = 41
SLOPES = (1.0, 1.5, 2.25, 3.5, 5.0)
LAPSE_RATES = (0.01, 0.03, 0.06)


def _compute_binary_entropy(p: np.ndarray) -> np.ndarray:
    return special.entr(p) + special.entr(1 - p)


@dataclass(frozen=True)
class QuestPlusGrid:
    """The parameter grid for thresholds between the positive levels `easiest` and `hardest`.

    A posterior is an array of shape (thresholds × slopes × lapse rates,) that sums to 1.
    """

    easiest: float
    hardest: float
    guess_rate: float

    @property
    def levels(self) -> np.ndarray:
        """The candidate thresholds from `hardest` to `easiest`, in equal ratios."""
        return np.geomspace(self.hardest, self.easiest, LEVEL_COUNT)

    @property
    def threshold_accuracy(self) -> float:
        """The accuracy at the threshold, for the median lapse rate."""
        ceiling = 1 - float(np.median(LAPSE_RATES))
        return ceiling - (ceiling - self.guess_rate) / np.e

    def to_log_strength(self, levels: ArrayLike) -> np.ndarray:
        """Return log10 of `levels`, negated if higher levels are harder."""
        return np.log10(levels) * np.sign(self.easiest - self.hardest)

    def make_prior(self) -> np.ndarray:
        """Return the uniform prior."""
        size = LEVEL_COUNT * len(SLOPES) * len(LAPSE_RATES)
        return np.full(size, 1 / size)

    def compute_accuracies(self, levels: ArrayLike) -> np.ndarray:
        """Return the accuracy for each level and parameter set, shape (n_levels, grid size)."""
        strengths, thresholds, slopes, lapse_rates = np.ix_(
            self.to_log_strength(levels), self.to_log_strength(self.levels), SLOPES, LAPSE_RATES
        )
        miss_rates = np.exp(-(10 ** (slopes * (strengths - thresholds))))
        accuracies = 1 - lapse_rates - (1 - self.guess_rate - lapse_rates) * miss_rates
        return accuracies.reshape(len(accuracies), -1)

    def update_posterior(self, posterior: np.ndarray, level: float, correct: bool) -> np.ndarray:
        """Return the posterior after one response at `level`."""
        accuracies = _get_level_accuracies(self, level)
        updated = posterior * (accuracies if correct else 1 - accuracies)
        return updated / updated.sum()

    def select_level(self, posterior: np.ndarray, candidates: tuple[float, ...]) -> float:
        """Return the level in `candidates` that minimises the expected entropy."""
        accuracies, entropies = _get_candidate_tables(self, candidates)
        information = _compute_binary_entropy(accuracies @ posterior) - entropies @ posterior
        return candidates[int(information.argmax())]

    def estimate_threshold(self, posterior: np.ndarray) -> float:
        """Return the level at the posterior mean of the log threshold."""
        marginal = posterior.reshape(LEVEL_COUNT, -1).sum(axis=1)
        return float(np.exp(marginal @ np.log(self.levels)))


@lru_cache(maxsize=2048)
def _get_level_accuracies(grid: QuestPlusGrid, level: float) -> np.ndarray:
    return grid.compute_accuracies([level])[0]


@lru_cache(maxsize=64)
def _get_candidate_tables(
    grid: QuestPlusGrid, candidates: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    accuracies = grid.compute_accuracies(candidates)
    return accuracies, _compute_binary_entropy(accuracies)
