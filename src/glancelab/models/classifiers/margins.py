"""The score difference of two classes as a function of the features, for explanations."""

from dataclasses import dataclass

import numpy as np

from glancelab.models.classifiers.pairwise import PairwiseSvm
from glancelab.models.classifiers.protocol import Classifier
from glancelab.models.classifiers.standardised import Standardised


@dataclass(frozen=True)
class Margin:
    """The margin of the class at index `winner` over the class at index `runner_up`."""

    classifier: Classifier
    winner: int
    runner_up: int

    @property
    def training_mean(self) -> np.ndarray | None:
        """The mean training vector, if the classifier stores it."""
        return self.classifier.mean if isinstance(self.classifier, Standardised) else None

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (images,) margins of (images, features) vectors."""
        classifier = self.classifier
        if isinstance(classifier, Standardised):
            vectors = classifier.scale_vectors(vectors)
            classifier = classifier.classifier
        if isinstance(classifier, PairwiseSvm):  # Its scores are vote counts, which are discrete.
            return classifier.compute_margins(vectors)[:, self.winner, self.runner_up]
        scores = classifier.compute_scores(vectors)
        return scores[:, self.winner] - scores[:, self.runner_up]
