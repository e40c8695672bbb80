"""Linear classifiers that are fitted in closed form."""

from dataclasses import dataclass

import numpy as np

from glancelab.data.model_file import storable
from glancelab.features.descriptors import standardise_rows


@storable("linear")
@dataclass(frozen=True, eq=False)
class Linear:
    """An affine map with `weights` (features, classes) and `bias` (classes,).

    With `standardise`, each vector is first centred and scaled, so that products are correlations.
    """

    weights: np.ndarray
    bias: np.ndarray
    standardise: bool = False

    def compute_scores(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (images, classes) scores."""
        rows = standardise_rows(vectors) if self.standardise else vectors
        return rows @ self.weights + self.bias


def sum_by_class(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the (classes, features) float64 sum of the vectors of each label that occurs."""
    return np.array(
        [vectors[labels == label].sum(axis=0, dtype=float) for label in np.unique(labels)]
    )


def learn_naive_bayes(counts: np.ndarray, labels: np.ndarray) -> Linear:
    """Fit a multinomial per class, add-one smoothed. A score is ln p(class, words)."""
    totals = 1 + sum_by_class(counts, labels)
    log_likelihoods = np.log(totals / totals.sum(axis=1, keepdims=True))
    return Linear(log_likelihoods.T, np.log(np.bincount(labels) / len(labels)))


def learn_templates(vectors: np.ndarray, labels: np.ndarray) -> Linear:
    """Fit a classifier whose score is the correlation with each class's mean."""
    templates = standardise_rows(sum_by_class(vectors, labels))
    return Linear(templates.T, np.zeros(len(templates)), standardise=True)


def learn_nearest_mean(vectors: np.ndarray, labels: np.ndarray) -> Linear:
    """Fit a classifier that selects the class mean at the least Euclidean distance."""
    means = sum_by_class(vectors, labels) / np.bincount(labels)[:, None]
    return Linear(means.T, -0.5 * np.sum(means**2, axis=1))
