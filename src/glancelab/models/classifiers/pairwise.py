"""A linear SVM for every pair of classes, and a majority vote. libsvm fits them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
lazy from sklearn.svm import SVC

from glancelab.data.model_file import storable
from glancelab.models.classifiers.distances import compute_linear_gram


@storable("pairwise svm")
@dataclass(frozen=True, eq=False)
class PairwiseSvm:
    """One-versus-one SVMs. Rows `starts[i]` to `starts[i + 1]` of `basis` belong to class i.

    With A[i, j] = Σ over its rows r of (x · basis[r]) weights[r, j], class i beats class j by
    A[i, j] − A[j, i] + bias[i, j].
    """

    basis: np.ndarray
    weights: np.ndarray
    starts: np.ndarray
    bias: np.ndarray

    def _list_class_rows(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.starts)]

    def compute_margins(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (images, classes, classes) margin of each class over each other."""
        products = vectors @ self.basis.T
        sums = np.stack(
            [products[:, rows] @ self.weights[rows] for rows in self._list_class_rows()], axis=1
        )
        return sums - sums.swapaxes(1, 2) + self.bias

    def compute_scores(self, vectors: np.ndarray) -> np.ndarray:
        """Return vote counts. The mean margin, scaled to under a third of a vote, breaks ties."""
        margins = self.compute_margins(vectors)
        mean_margin = margins.mean(axis=2, dtype=float)
        return (margins > 0).sum(axis=2) + mean_margin / (3 * (1 + np.abs(mean_margin)))

    def compute_normals(self, class_index: int) -> np.ndarray:
        """Return the (later classes, features) weights of one class against each later one."""
        class_rows = self._list_class_rows()
        normals = (
            self.weights[class_rows[class_index], class_index + 1 :].T
            @ self.basis[class_rows[class_index]]
        )
        for index, rows in enumerate(class_rows[class_index + 1 :]):
            normals[index] -= self.weights[rows, class_index] @ self.basis[rows]
        return normals

    def compute_importance(self) -> np.ndarray:
        """Return each feature's squared weight, summed over the pairs' unit normals."""
        total = np.zeros(self.basis.shape[1])
        for class_index in range(len(self.bias) - 1):
            squares = self.compute_normals(class_index) ** 2
            total += (squares / np.maximum(squares.sum(axis=1, keepdims=True), 1e-30)).sum(axis=0)
        return total


def learn_pairwise_svm(vectors: np.ndarray, labels: np.ndarray, cost: float) -> PairwiseSvm:
    """Fit the SVMs, and return the smaller of their dual and primal forms."""
    svc = SVC(C=cost, kernel="precomputed").fit(compute_linear_gram(vectors), labels)
    class_count = len(svc.classes_)
    support_classes = np.repeat(np.arange(class_count), svc.n_support_)
    weights = np.zeros((len(support_classes), class_count), np.float32)
    bias = np.zeros((class_count, class_count))
    weights[support_classes[:, None] != np.arange(class_count)] = np.abs(svc.dual_coef_).T.ravel()
    # scikit-learn negates the intercept for two classes.
    bias[np.triu_indices(class_count, 1)] = svc.intercept_ * (-1 if class_count == 2 else 1)
    starts = np.concatenate([[0], np.cumsum(svc.n_support_)])
    dual = PairwiseSvm(vectors[svc.support_], weights, starts, bias - bias.T)
    first_classes, second_classes = np.triu_indices(class_count, 1)
    if len(first_classes) >= len(support_classes):
        return dual
    normals = np.concatenate(
        [dual.compute_normals(class_index) for class_index in range(class_count - 1)]
    )
    starts = np.searchsorted(first_classes, np.arange(class_count + 1))
    return PairwiseSvm(
        normals, np.eye(class_count, dtype=np.float32)[second_classes], starts, dual.bias
    )
