"""The classifier of models whose features are each category's score against the background."""

from dataclasses import dataclass

import numpy as np

from glancelab.data.boxes import is_background
from glancelab.data.model_file import storable

# A finite substitute for −∞, for an image without features.
EMPTY_IMAGE_SCORE = -1000.0


@storable("own scores")
@dataclass(frozen=True)
class PassthroughClassifier:
    """Features are used as scores. The class at index `background`, if any, scores 0."""

    background: int | None

    @classmethod
    def from_classes(cls, classes: np.ndarray) -> PassthroughClassifier:
        """Create the classifier for `classes`, which may include a background label."""
        indices = np.flatnonzero(is_background(classes))
        return cls(int(indices[0]) if len(indices) else None)

    def list_categories(self, classes: np.ndarray) -> list[int]:
        """Return the indices of the classes other than the background."""
        return [index for index in range(len(classes)) if index != self.background]

    def compute_scores(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (images, classes) scores for (images, categories) vectors."""
        scores = np.where(
            vectors.any(axis=1, keepdims=True), vectors, np.float32(EMPTY_IMAGE_SCORE)
        )
        return scores if self.background is None else np.insert(scores, self.background, 0, axis=1)
