"""What a model has learned from, and whether it can answer without learning."""

from collections.abc import Sequence

import numpy as np

from glancelab.compute.progress import log_status
from glancelab.data.image_records import ImageRecord, compute_signatures
from glancelab.data.trial_table import TrainingRegime
from glancelab.models.base import ImageModel
from glancelab.models.protocols import Estimator, FittedClassifier, is_zero_shot
from glancelab.models.registry import get_parameters
lazy from glancelab.models.deep.networks import OUTPUT
lazy from glancelab.models.deep.zero_shot import (
    explain_zero_shot_refusal,
    make_zero_shot_classifier,
)


def get_regime(model: object, default: TrainingRegime) -> TrainingRegime:
    """Return `default`, unless `model` learns nothing from the images that it is fitted on."""
    return TrainingRegime.ZERO_SHOT if is_zero_shot(model) else default


def get_training_signatures(model: object, training_images: Sequence[ImageRecord]) -> np.ndarray:
    """Return the signatures of the images that `model` has learned, as far as they are known."""
    if is_zero_shot(model):
        return compute_signatures(())
    if isinstance(model, ImageModel):
        return model.training_signatures_
    return compute_signatures(training_images)


def find_zero_shot_classifier(
    model: Estimator, classes: Sequence[str] | None
) -> FittedClassifier | None:
    """Return a classifier of `classes` that needs no `fit`, or None if `model` must learn them.

    A network whose `layer` is set is a feature extractor, and must learn them. Without `classes`,
    a zero-shot network keeps its own.
    """
    if not hasattr(model, "is_zero_shot"):
        return None
    if is_zero_shot(model):
        return make_zero_shot_classifier(model, classes)
    if get_parameters(model).get("layer") != OUTPUT:
        return None
    if refusal := explain_zero_shot_refusal(model, classes or ()):
        log_status(f"Not zero-shot: {refusal}")
        return None
    return make_zero_shot_classifier(model, classes)
