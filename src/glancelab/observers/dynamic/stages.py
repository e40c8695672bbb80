"""The stages of any model: one classifier per resolution."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from glancelab.data.image_records import ImageRecord
from glancelab.errors import GlancelabError
from glancelab.models.adapters import clone_with_seed, compute_class_scores, prepare_inputs
from glancelab.models.protocols import Estimator, FittedClassifier, can_transform, get_model_name
from glancelab.observers.classification import fit_classifier
from glancelab.observers.dynamic.displays import RESOLUTION_SIDES, Stage
from glancelab.observers.dynamic.resolutions import filter_images

RESOLUTION_STAGES = tuple(Stage(resolution) for resolution in range(len(RESOLUTION_SIDES)))


class StageClassifier(Protocol):
    """A fitted classifier with an output at each of its stages."""

    @property
    def stages(self) -> tuple[Stage, ...]:
        """The stages, in the order of the outputs."""

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels, in the order of the scores."""

    def compute_scores(self, images: Sequence[ImageRecord]) -> np.ndarray:
        """Return scores of shape (n_images, n_stages, n_classes), on any scale."""

    def compute_features(self, images: Sequence[ImageRecord]) -> list[np.ndarray]:
        """Return each stage's (n_images, n_features) vectors."""


class StageLearner(Protocol):
    """Fits a model's stages."""

    def fit_stages(self, images: Sequence[ImageRecord], labels: np.ndarray) -> StageClassifier:
        """Return a new classifier of the (n_images,) text `labels`."""


@dataclass(frozen=True, eq=False)
class ResolutionClassifier:
    """Applies `models[k]` to the images at resolution k."""

    models: tuple[FittedClassifier, ...]
    stages = RESOLUTION_STAGES

    @property
    def classes(self) -> tuple[str, ...]:
        """The models' sorted labels."""
        return tuple(map(str, np.sort(np.asarray(self.models[0].classes_))))

    def compute_scores(self, images: Sequence[ImageRecord]) -> np.ndarray:
        """Return scores of shape (n_images, n_stages, n_classes)."""
        labels = np.sort(np.asarray(self.models[0].classes_))
        scores = [
            compute_class_scores(model, filter_images(images, resolution), labels)
            for resolution, model in enumerate(self.models)
        ]
        return np.stack(scores, axis=1)

    def compute_features(self, images: Sequence[ImageRecord]) -> list[np.ndarray]:
        """Return each model's `transform` of the images at its resolution."""
        features = []
        for resolution, model in enumerate(self.models):
            if not can_transform(model):
                raise GlancelabError(
                    f"{get_model_name(model)} has no `transform`, which is needed to compare "
                    "images. Use an estimator that has it."
                )
            inputs = prepare_inputs(model, filter_images(images, resolution))
            features.append(np.asarray(model.transform(inputs)))
        return features


@dataclass(frozen=True, eq=False)
class ResolutionLearner:
    """Fits a copy of `model` at each resolution."""

    model: Estimator
    seed: int

    def fit_stages(self, images: Sequence[ImageRecord], labels: np.ndarray) -> ResolutionClassifier:
        """Return a new classifier of `labels`."""
        models = [
            fit_classifier(
                clone_with_seed(self.model, self.seed),
                filter_images(images, stage.resolution),
                labels,
            )
            for stage in RESOLUTION_STAGES
        ]
        return ResolutionClassifier(tuple(models))
