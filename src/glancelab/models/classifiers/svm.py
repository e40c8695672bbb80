"""One-versus-rest support vector machines with the squared hinge loss.

The kernel is centred and scaled to a mean self-similarity of 1, so one C suits any features. The
dual is solved by coordinate descent (Hsieh et al. 2008) on the Gram matrix, which all classes
share: with tens of thousands of features, that is much faster than the primal updates.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
lazy from sklearn.model_selection import StratifiedKFold

from glancelab.compute.kernels import compile_kernel
from glancelab.compute.workers import parallel_map
from glancelab.data.model_file import storable
from glancelab.models.classifiers import distances
from glancelab.models.classifiers.linear import Linear

Cost = float | Literal["auto"]
_CANDIDATE_COSTS = (10.0, 1.0, 0.1, 0.01)
_TOLERANCE = 1e-3
_MAX_EPOCHS = 1000


@compile_kernel
def _solve_dual(gram: np.ndarray, signs: np.ndarray, cost: float, orders: np.ndarray) -> np.ndarray:
    """Return the signed dual coefficients of one class. `orders` are sample permutations."""
    alphas = np.zeros(signs.size)
    outputs = np.zeros(signs.size, np.float32)
    ridge = 1 / (2 * cost)
    for epoch in range(_MAX_EPOCHS):
        max_violation = 0.0
        for i in orders[epoch % len(orders)]:
            gradient = signs[i] * outputs[i] - 1 + ridge * alphas[i]
            if alphas[i] == 0 and gradient >= 0:
                continue
            max_violation = max(max_violation, abs(gradient))
            change = max(-gradient / (gram[i, i] + ridge), -alphas[i])
            alphas[i] += change
            step = np.float32(change * signs[i])
            for j in range(outputs.size):
                outputs[j] += step * gram[i, j]
        if max_violation < _TOLERANCE:
            break
    return alphas * signs


def _fit_dual(gram: np.ndarray, labels: np.ndarray, cost: float) -> Linear:
    """Fit a linear function of the raw kernel values against the training examples."""
    means = gram.mean(axis=0, dtype=float)
    variance = max(gram.diagonal().mean(dtype=float) - means.mean(), 1e-12)
    centred = gram - means.astype(np.float32)
    centred -= (means - means.mean()).astype(np.float32)[:, None]
    centred /= np.float32(variance)
    centred += 1  # A constant feature supplies the bias.
    rng = np.random.default_rng(0)
    orders = np.array([rng.permutation(len(labels)) for _ in range(16)])
    solutions = parallel_map(
        lambda label: _solve_dual(centred, np.where(labels == label, 1.0, -1.0), cost, orders),
        range(labels.max() + 1),
    )
    signed_alphas = np.array(solutions).T
    coefficients = (signed_alphas - signed_alphas.mean(axis=0)) / variance
    return Linear(coefficients, signed_alphas.sum(axis=0) - means @ coefficients)


def _select_cost(gram: np.ndarray, labels: np.ndarray) -> float:
    """Return the candidate cost with the best 3-fold cross-validated accuracy."""
    fold_count = min(3, int(np.bincount(labels).min()))
    if fold_count < 2:
        return _CANDIDATE_COSTS[0]
    correct_counts = np.zeros(len(_CANDIDATE_COSTS))
    for train, validation in StratifiedKFold(fold_count).split(labels, labels):
        for index, cost in enumerate(_CANDIDATE_COSTS):
            classifier = _fit_dual(gram[np.ix_(train, train)], labels[train], cost)
            scores = classifier.compute_scores(gram[np.ix_(validation, train)])
            correct_counts[index] += np.sum(scores.argmax(axis=1) == labels[validation])
    return _CANDIDATE_COSTS[correct_counts.argmax()]


def _fit_gram(gram: np.ndarray, labels: np.ndarray, cost: Cost) -> Linear:
    return _fit_dual(gram, labels, _select_cost(gram, labels) if cost == "auto" else float(cost))


def learn_linear_svm(vectors: np.ndarray, labels: np.ndarray, cost: Cost) -> Linear:
    """Fit linear SVMs, and return their primal weights."""
    dual = _fit_gram(distances.compute_linear_gram(vectors), labels, cost)
    return Linear(distances.combine_vectors(vectors, dual.weights.astype(np.float32)), dual.bias)


@storable("kernel svm")
@dataclass(frozen=True, eq=False)
class KernelSvm:
    """`examples` (D, N). The kernel is exp(−χ² / `chi2_scale`) if set, else intersection."""

    examples: np.ndarray
    dual: Linear
    chi2_scale: float | None = None

    def compute_scores(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (images, classes) decision values."""
        if self.chi2_scale is None:
            return self.dual.compute_scores(distances.compute_intersections(vectors, self.examples))
        chi2_distances = distances.compute_distances(vectors, self.examples, "chi2")
        return self.dual.compute_scores(np.exp(-chi2_distances / self.chi2_scale))


def learn_kernel_svm(
    vectors: np.ndarray, labels: np.ndarray, cost: Cost, use_chi2: bool
) -> KernelSvm:
    """Fit SVMs with the intersection kernel, or the exponential χ² kernel."""
    examples = distances.transpose_contiguous(vectors)
    gram = distances.compute_histogram_gram(vectors, examples, use_chi2)
    if not use_chi2:
        return KernelSvm(examples, _fit_gram(gram, labels, cost))
    scale = max(float(gram.sum(dtype=float)) / (len(gram) * (len(gram) - 1)), 1e-12)
    return KernelSvm(examples, _fit_gram(np.exp(-gram / scale), labels, cost), scale)
