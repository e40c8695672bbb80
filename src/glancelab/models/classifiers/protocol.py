"""The interface of a fitted classifier of feature vectors."""

from typing import Protocol

import numpy as np


class Classifier(Protocol):
    """A fitted classifier. It holds only plain arrays, so that a model file can store it."""

    def compute_scores(self, vectors: np.ndarray, /) -> np.ndarray:
        """Return (images, classes) scores for (images, features) vectors; the largest wins."""
