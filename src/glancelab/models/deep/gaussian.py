"""A Bayesian class model for feature vectors, with a prior from other categories.

A unit-length vector is N(μ, W) about its class's mean, and μ is N(m, B). The categories of the
prior and those being learned give m, W and B; each covariance is shrunk towards a multiple of the
identity. A class's score is its log predictive density minus that of an unseen class.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from glancelab.compute.limits import check_array_size
from glancelab.data.model_file import storable
from glancelab.models.classifiers.linear import sum_by_class

# The weight of the shrinkage target, in examples per dimension.
_SHRINKAGE = 4


def normalise_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to unit Euclidean length."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


@storable("class totals")
@dataclass(frozen=True, eq=False)
class ClassStatistics:
    """Sufficient statistics: each class's count and sum, and Σxxᵀ over all but the background."""

    counts: np.ndarray
    sums: np.ndarray
    products: np.ndarray

    @classmethod
    def from_vectors(
        cls,
        vectors: np.ndarray,
        labels: np.ndarray,
        class_count: int,
        background: int | None = None,
    ) -> Self:
        """Accumulate normalised `vectors`. `labels` and `background` are class indices."""
        feature_count = vectors.shape[1]
        check_array_size(
            64 * feature_count**2, "The class model", "pool the layer, or choose a smaller one"
        )
        points = normalise_rows(vectors.astype(float))
        sums = np.zeros((class_count, feature_count))
        if len(points):
            sums[np.unique(labels)] = sum_by_class(points, labels)
        foreground = points[labels != background]
        return cls(np.bincount(labels, minlength=class_count), sums, foreground.T @ foreground)

    def merge_previous(self, previous: ClassStatistics, indices: np.ndarray) -> ClassStatistics:
        """Return the sum with `previous`, whose classes have the given `indices` here."""
        counts = self.counts.copy()
        sums = self.sums.copy()
        counts[indices] += previous.counts
        sums[indices] += previous.sums
        return ClassStatistics(counts, sums, self.products + previous.products)


@storable("gaussian classes", keys={"statistics": "own"})
@dataclass(frozen=True, eq=False)
class GaussianClasses:
    """The fitted classifier. In the space z = (x − `centre`) `axes`, W = I and B is diagonal."""

    statistics: ClassStatistics
    prior: ClassStatistics
    centre: np.ndarray
    axes: np.ndarray
    # For each class: the weights of z, the weights of z², and a constant.
    linear: np.ndarray
    square: np.ndarray
    constant: np.ndarray

    def compute_scores(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (images, classes) log density ratios against an unseen class."""
        z = (normalise_rows(vectors) - self.centre) @ self.axes
        return z @ self.linear.T + z**2 @ self.square.T + self.constant


def _shrink_covariance(scatter: np.ndarray, degrees: float, variance: float) -> np.ndarray:
    """Return the covariance of `scatter` with `degrees` of freedom, shrunk to `variance` × I."""
    weight = _SHRINKAGE * len(scatter)
    return (scatter + weight * variance * np.eye(len(scatter))) / (degrees + weight)


def learn_classes(
    statistics: ClassStatistics, prior: ClassStatistics, background: int | None
) -> GaussianClasses:
    """Estimate m, W and B from all categories, and each class's predictive distribution."""
    is_category = np.arange(len(statistics.counts)) != background
    feature_count = statistics.sums.shape[1]
    counts = np.concatenate([statistics.counts[is_category], prior.counts])
    means = np.concatenate([statistics.sums[is_category], prior.sums]) / counts[:, None]
    within_scatter = statistics.products + prior.products - (means.T * counts) @ means
    within_degrees = np.sum(counts - 1)

    background_mean = statistics.sums[~is_category] / statistics.counts[~is_category, None]
    means = np.concatenate([means, background_mean])
    centre = means.mean(axis=0)
    between_scatter = (means - centre).T @ (means - centre)
    between_degrees = len(means) - 1
    between_variance = max(np.trace(between_scatter) / between_degrees / feature_count, 1e-12)
    # One pseudo-observation defines the within-class variance when every class has one example.
    within_total = np.trace(within_scatter) / feature_count + between_variance / 2
    within_variance = max(within_total, 1e-12) / (within_degrees + 1)
    # The rest of the variance between sample means is sampling error.
    signal_fraction = max(1 - within_variance * np.mean(1 / counts) / between_variance, 0.1)
    prior_variance, axes = linalg.eigh(
        signal_fraction * _shrink_covariance(between_scatter, between_degrees, between_variance),
        _shrink_covariance(within_scatter, within_degrees, within_variance),
    )

    class_counts = statistics.counts[:, None]
    posterior_variance = prior_variance / (1 + class_counts * prior_variance)
    mean = posterior_variance * ((statistics.sums - class_counts * centre) @ axes)
    unseen_variance = 1 + prior_variance
    variance = 1 + posterior_variance
    variance[~is_category] = unseen_variance
    return GaussianClasses(
        statistics,
        prior,
        centre,
        axes,
        linear=mean / variance,
        square=(1 / unseen_variance - 1 / variance) / 2,
        constant=-np.sum(mean**2 / variance + np.log(variance / unseen_variance), axis=1) / 2,
    )
