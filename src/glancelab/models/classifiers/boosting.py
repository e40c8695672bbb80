"""Boosted decision stumps (SAMME; Zhu et al. 2009), fitted by scikit-learn."""

from dataclasses import dataclass

import numpy as np
lazy from sklearn.ensemble import AdaBoostClassifier
lazy from sklearn.tree import DecisionTreeClassifier

from glancelab.data.model_file import storable
from glancelab.errors import GlancelabError

ROUND_COUNT = 400


@storable("stumps")
@dataclass(frozen=True, eq=False)
class Stumps:
    """Stump i adds `votes[i, 1]` to the scores above its threshold, otherwise `votes[i, 0]`."""

    features: np.ndarray
    thresholds: np.ndarray
    votes: np.ndarray

    def compute_scores(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (images, classes) sums of weighted votes."""
        is_above = vectors[:, self.features] > self.thresholds
        return ~is_above @ self.votes[:, 0] + is_above @ self.votes[:, 1]


def learn_stumps(vectors: np.ndarray, labels: np.ndarray, seed: int) -> Stumps:
    """Fit `ROUND_COUNT` stumps, each the best among 64 random features."""
    stump = DecisionTreeClassifier(max_depth=1, max_features=min(64, vectors.shape[1]))
    try:
        ensemble = AdaBoostClassifier(stump, n_estimators=ROUND_COUNT, random_state=seed)
        ensemble.fit(vectors, labels)
    except ValueError as error:
        raise GlancelabError(
            "Boosting found no feature that tells these classes apart. Try another classifier."
        ) from error
    trees = [estimator.tree_ for estimator in ensemble.estimators_]
    votes = np.zeros((len(trees), 2, ensemble.n_classes_))
    for vote, tree, weight in zip(votes, trees, ensemble.estimator_weights_, strict=False):
        leaf_values = tree.value[[1, 2] if tree.node_count == 3 else [0, 0], 0]
        vote[[0, 1], leaf_values.argmax(axis=1)] = weight / ensemble.estimator_weights_.sum()
    features = np.array([max(tree.feature[0], 0) for tree in trees])
    return Stumps(features, np.array([tree.threshold[0] for tree in trees]), votes)
