"""A classifier of features that are z-scored with the training images' statistics."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glancelab.data.model_file import storable
from glancelab.models.classifiers.protocol import Classifier

# A smaller standard deviation is rounding error, and the feature is treated as constant.
_MIN_DEVIATION = 1e-5


@storable("standardised")
@dataclass(frozen=True, eq=False)
class Standardised[Inner: Classifier]:
    """`classifier` reads (vector − `mean`) × `gain`."""

    mean: np.ndarray
    gain: np.ndarray
    classifier: Inner

    def scale_vectors(self, vectors: np.ndarray) -> np.ndarray:
        """Return the z-scored vectors."""
        return (vectors - self.mean) * self.gain

    def compute_scores(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (images, classes) scores."""
        return self.classifier.compute_scores(self.scale_vectors(vectors))


def learn_standardised[Inner: Classifier](
    vectors: np.ndarray, learn_classifier: Callable[[np.ndarray], Inner]
) -> Standardised[Inner]:
    """Z-score `vectors`, and fit a classifier to them with `learn_classifier`."""
    mean = vectors.mean(axis=0, dtype=float).astype(np.float32)
    deviation = vectors.std(axis=0, dtype=float)
    gain = np.where(deviation > _MIN_DEVIATION, 1 / np.maximum(deviation, _MIN_DEVIATION), 0)
    gain = gain.astype(np.float32)
    return Standardised(mean, gain, learn_classifier((vectors - mean) * gain))
