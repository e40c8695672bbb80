"""Classifying with a network's own head or text tower, without training images."""

from collections.abc import Iterable

import numpy as np
from sklearn.base import clone

from glancelab.compute.context import record_warnings
from glancelab.errors import GlancelabError
from glancelab.models.deep.mapping import LABEL_MAPPING
from glancelab.models.deep.model import DeepModel
from glancelab.models.protocols import get_model_name


def make_zero_shot_classifier(model: object, classes: Iterable[object] | None = None) -> DeepModel:
    """Return a copy of a network that classifies without `fit`.

    It uses the model's `mapping` or, without one, the default that `DeepModel.classes` describes.

    Parameters
    ----------
    model : DeepModel
        A network, fitted or not. It is not modified.
    classes : iterable, optional
        The class names. The default is the model's `classes`, every category of its `mapping`, or
        else the network's own labels.

    Returns
    -------
    DeepModel
        It has `classes_`, `predict` and `class_scores`, and can be saved.

    Raises
    ------
    GlancelabError
        If the model cannot answer these classes without training.
    """
    if not isinstance(model, DeepModel):
        raise GlancelabError(
            f"{get_model_name(model)} is not a pretrained network, so it needs training images."
        )
    classifier = clone(model)
    if classes is not None:
        classifier.set_params(classes=tuple(np.unique(list(classes)).tolist()))
    elif not model.is_zero_shot and model.make_pipeline().get_metadata().has_classifier:
        classifier.set_params(mapping=LABEL_MAPPING)
    classifier.prepare_zero_shot()
    return classifier


def explain_zero_shot_refusal(model: object, classes: Iterable[object]) -> str | None:
    """Return why `model` cannot answer `classes` without training, or None if it can.

    Parameters
    ----------
    model : estimator
        Any model.
    classes : iterable
        The class names.

    Raises
    ------
    GlancelabError
        If the network cannot be loaded.
    """
    if isinstance(model, DeepModel):
        model.make_pipeline().get_metadata()
    try:
        with record_warnings(emit=False):
            make_zero_shot_classifier(model, classes)
    except GlancelabError as error:
        return str(error)
    return None


def can_answer_zero_shot(model: object, classes: Iterable[object]) -> bool:
    """Return whether `model`, which may be any estimator, can answer `classes` without training.

    Parameters
    ----------
    model : estimator
        Any model.
    classes : iterable
        The class names.
    """
    return explain_zero_shot_refusal(model, classes) is None
