"""The k-nearest-neighbour classifier."""

from dataclasses import dataclass

import numpy as np

from glancelab.data.model_file import storable
from glancelab.models.classifiers.distances import Distance, compute_distances, transpose_contiguous


@storable("neighbours")
@dataclass(frozen=True, eq=False)
class Neighbours:
    """`examples` (D, N) with their `labels` (N,), sorted by label.

    With one neighbour, a class scores minus the distance to its nearest example. With more, it
    scores its votes, and that distance only breaks ties.
    """

    examples: np.ndarray
    labels: np.ndarray
    count: int
    distance: Distance

    def compute_scores(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (images, classes) scores."""
        distances = compute_distances(vectors, self.examples, self.distance).astype(float)
        classes, class_starts = np.unique(self.labels, return_index=True)
        min_distances = np.minimum.reduceat(distances, class_starts, axis=1)
        if self.count == 1:
            return -min_distances
        neighbour_labels = self.labels[
            np.argsort(distances, axis=1, kind="stable")[:, : self.count]
        ]
        votes = (neighbour_labels[..., None] == classes).sum(axis=1)
        return votes - min_distances / (1 + np.abs(min_distances))


def learn_neighbours(
    vectors: np.ndarray, labels: np.ndarray, count: int, distance: Distance
) -> Neighbours:
    """Store the training vectors, for voting by `count` neighbours."""
    order = np.argsort(labels, kind="stable")
    return Neighbours(transpose_contiguous(vectors[order]), labels[order], count, distance)
