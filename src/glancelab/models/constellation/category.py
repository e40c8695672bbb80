"""One category: its prior, the statistics of its examples, and the resulting densities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from glancelab.data.model_file import storable
from glancelab.models.constellation.distributions import (
    Density,
    NormalWishart,
    SufficientStatistics,
)

Method = Literal["bayes", "map", "ml"]
Cues = Literal["both", "shape", "appearance"]
# Added to maximum-likelihood variances, which would otherwise collapse.
SHAPE_VARIANCE_FLOOR = 0.01
APPEARANCE_VARIANCE_FLOOR = 0.02


@storable("constellation sums", keys={"image_counts": "images"})
@dataclass(frozen=True, eq=False)
class CategoryStatistics:
    """Sufficient statistics; the first axis of every array is the mixture component."""

    # The expected number of images in each component.
    image_counts: np.ndarray
    shape: SufficientStatistics
    appearance: SufficientStatistics

    def add_scaled(self, other: CategoryStatistics, factor: float = 1) -> CategoryStatistics:
        """Return these statistics plus `factor` times those of `other`."""
        return CategoryStatistics(
            self.image_counts + factor * other.image_counts,
            self.shape.add_scaled(other.shape, factor),
            self.appearance.add_scaled(other.appearance, factor),
        )


@dataclass(frozen=True, eq=False)
class Mixture:
    """Mixture densities. `appearance` has a 1-D block per component, part and dimension."""

    log_weights: np.ndarray
    shape: Density
    appearance: Density

    @classmethod
    def from_mixtures(cls, mixtures: Sequence[Mixture]) -> Mixture:
        """Concatenate the components of `mixtures`, without renormalising their weights."""
        if len(mixtures) == 1:
            return mixtures[0]
        return cls(
            np.concatenate([mixture.log_weights for mixture in mixtures]),
            _concatenate_densities([mixture.shape for mixture in mixtures]),
            _concatenate_densities([mixture.appearance for mixture in mixtures]),
        )

    @classmethod
    def from_statistics(
        cls,
        statistics: CategoryStatistics,
        shape_floor: float = SHAPE_VARIANCE_FLOOR,
        appearance_floor: float = APPEARANCE_VARIANCE_FLOOR,
    ) -> Mixture:
        """Return the maximum-likelihood mixture, with the floors added to its variances."""
        return cls(
            _compute_log_fractions(statistics.image_counts),
            Density.from_gaussian(*statistics.shape.estimate_moments(shape_floor)),
            Density.from_gaussian(*statistics.appearance.estimate_moments(appearance_floor)),
        )


def _concatenate_densities(densities: Sequence[Density]) -> Density:
    return Density(
        np.concatenate([density.mean for density in densities]),
        np.concatenate([density.whitener for density in densities]),
        np.concatenate([density.constant for density in densities]),
        np.concatenate([density.power for density in densities]),
    )


def _compute_log_fractions(counts: np.ndarray) -> np.ndarray:
    return np.log((counts + 1e-30) / (counts + 1e-30).sum())


@storable("constellation category", keys={"statistics": "evidence"})
@dataclass(frozen=True, eq=False)
class Category:
    """Priors and statistics. The prior of the mixture weights is Dirichlet with every λ₀ = 1."""

    shape_prior: NormalWishart
    appearance_prior: NormalWishart
    statistics: CategoryStatistics

    def with_statistics(self, statistics: CategoryStatistics) -> Category:
        """Return a category with the same priors and these `statistics`."""
        return Category(self.shape_prior, self.appearance_prior, statistics)

    def compute_posteriors(self) -> tuple[NormalWishart, NormalWishart]:
        """Return the posteriors of shape and appearance."""
        return (
            self.shape_prior.compute_posterior(self.statistics.shape),
            self.appearance_prior.compute_posterior(self.statistics.appearance),
        )

    def make_mixture(self, method: Method, *, for_e_step: bool = False) -> Mixture:
        """Return the densities of `method`, for prediction or for the E-step of training."""
        if method == "ml":
            return Mixture.from_statistics(self.statistics)
        shape, appearance = self.compute_posteriors()
        counts = self.statistics.image_counts
        if method == "map":
            log_weights = _compute_log_fractions(counts)
            return Mixture(log_weights, shape.make_mode_density(), appearance.make_mode_density())
        if for_e_step:
            concentrations = 1 + counts
            log_weights = special.digamma(concentrations) - special.digamma(concentrations.sum())
            return Mixture(
                log_weights, shape.make_expected_density(), appearance.make_expected_density()
            )
        log_weights = _compute_log_fractions(1 + counts)
        return Mixture(
            log_weights, shape.make_predictive_density(), appearance.make_predictive_density()
        )

    def compute_divergence(self, cues: Cues = "both") -> float:
        """Return KL(posterior ‖ prior). The variational bound is Σ ln R minus this value."""
        shape, appearance = self.compute_posteriors()
        counts = self.statistics.image_counts
        total = np.sum(1 + counts)
        divergence = special.gammaln(total) - special.gammaln(len(counts))
        divergence += counts @ (special.digamma(1 + counts) - special.digamma(total))
        divergence -= special.gammaln(1 + counts).sum()
        if cues != "appearance":
            divergence += shape.compute_divergence(self.shape_prior)
        if cues != "shape":
            divergence += appearance.compute_divergence(self.appearance_prior)
        return float(divergence)
