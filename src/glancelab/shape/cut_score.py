"""The learned score of a chord: the fraction of people who would cut near it.

Five forests of boosted trees ship, each fitted without a fifth of the classes of Carlier et al.
(2016). A new shape gets their mean score; a shape of those classes gets the held-out forest's.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from glancelab.compute.kernels import compile_kernel
from glancelab.data.model_file import read_model_file, storable
from glancelab.shape.chords import Chords, Cuts

FORESTS_PATH = Path(__file__).with_name("cut-score.forests")
# Tuned on the first half of the classes, in alphabetical order.
MIN_SCORE = 0.33


@compile_kernel
def _sum_leaves(
    rows: np.ndarray, features: np.ndarray, thresholds: np.ndarray, leaves: np.ndarray
) -> np.ndarray:
    scores = np.zeros(len(rows))
    nodes = np.empty(len(rows), np.uint32)
    inner_count = features.shape[1]
    for tree in range(len(leaves)):
        nodes[:] = 0
        while len(rows) and nodes[0] < inner_count:
            for row in range(len(rows)):
                node = nodes[row]
                is_right = rows[row, features[tree, node]] > thresholds[tree, node]
                nodes[row] = 2 * node + 1 + is_right
        for row in range(len(rows)):
            scores[row] += leaves[tree, nodes[row] - inner_count]
    return scores


@storable("cut forest", keys={"held_out_classes": "unseen"})
@dataclass(frozen=True, eq=False)
class Forest:
    """Complete binary trees in heap order, one per row, whose leaves sum to the score."""

    features: np.ndarray
    thresholds: np.ndarray
    leaves: np.ndarray
    held_out_classes: tuple[str, ...]

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Return the score of each row of `Chords.compute_features`."""
        return _sum_leaves(rows, self.features, self.thresholds, self.leaves)


@cache
def load_forests() -> tuple[Forest, ...]:
    """Read the shipped forests."""
    contents: dict[str, tuple[Forest, ...]] = read_model_file(FORESTS_PATH, lambda name: dict)
    return contents["forests"]


def find_learned_cuts(chords: Chords, category: str | None = None) -> Cuts:
    """Select cuts by their learned score, from a forest that was not fitted to `category`."""
    features = chords.compute_features()
    held_out = [forest for forest in load_forests() if category in forest.held_out_classes]
    scores = np.mean([forest.predict(features) for forest in held_out or load_forests()], axis=0)
    return chords.select_cuts(scores, MIN_SCORE)
