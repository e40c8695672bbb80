"""One interface for configuring, training and scoring our models and users' estimators."""

import copy
import os
from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.base import clone

from glancelab.data.image_records import ImageRecord
from glancelab.data.images import read_image
from glancelab.errors import GlancelabError, make_unknown_name_error
from glancelab.models.base import ImageModel
from glancelab.models.protocols import (
    Estimator,
    EstimatorInputs,
    Models,
    can_predict,
    get_model_name,
    has_decision_function,
    has_parameters,
    has_probabilities,
    is_fitted_classifier,
)
from glancelab.models.registry import configure_model, get_parameters, make_model

type ModelSettings = Mapping[str, object]


def resolve_models(models: Models, settings: ModelSettings | None = None) -> dict[str, Estimator]:
    """Return unfitted models by name.

    A setting `KEY` applies to every model with that parameter, and `MODEL.KEY` to one.
    """
    estimators: dict[str, Estimator] = {}
    for name, model in list_named_models(models):
        if name in estimators:
            raise GlancelabError(
                f"Two models are named {name!r}. Give a dict with a name for each."
            )
        estimators[name] = make_model(model) if isinstance(model, str) else _clone_unfitted(model)
    if not estimators:
        raise GlancelabError("No model was given.")
    overrides = _assign_settings(estimators, settings or {})
    return {
        name: configure_model(estimator, name, overrides[name])
        for name, estimator in estimators.items()
    }


def resolve_model(model: Models, settings: ModelSettings | None, seed: int) -> Estimator:
    """Return one unfitted model, with `settings` applied and `seed` added to its seeds."""
    estimators = resolve_models(model, settings)
    if len(estimators) > 1:
        raise GlancelabError(f"Give one model, not {len(estimators)}.")
    (estimator,) = estimators.values()
    return clone_with_seed(estimator, seed)


def add_prior_setting(settings: ModelSettings | None, prior: object) -> dict[str, object]:
    """Return a copy of `settings` that includes `prior`, unless that is None."""
    merged = dict(settings or {})
    if prior is not None:
        merged["prior"] = str(prior)
    return merged


def list_named_models(models: Models) -> list[tuple[str, str | Estimator]]:
    """Return the display name and the name or estimator of each of `models`."""
    if isinstance(models, Mapping):
        return list(models.items())
    if isinstance(models, str | os.PathLike):
        names = (name.strip() for name in str(models).split(","))
        return [(name, name) for name in names if name]
    if isinstance(models, Sequence):
        return [pair for model in models for pair in list_named_models(model)]
    return [(get_model_name(models), models)]


def _assign_settings(
    estimators: Mapping[str, Estimator], settings: ModelSettings
) -> dict[str, dict[str, object]]:
    """Return each model's parameter overrides."""
    overrides: dict[str, dict[str, object]] = {name: {} for name in estimators}
    # `MODEL.KEY` takes precedence over `KEY`, whatever their order.
    for path, value in sorted(settings.items(), key=lambda item: "." in item[0]):
        model_name, _, key = path.rpartition(".")
        if model_name and model_name not in estimators:
            raise make_unknown_name_error("model in a setting", model_name, estimators)
        candidates = [model_name] if model_name else list(estimators)
        parameters = {name: get_parameters(estimators[name]) for name in candidates}
        targets = [name for name in candidates if key in parameters[name]]
        if not targets:
            valid_keys = sorted(set().union(*parameters.values()))
            raise make_unknown_name_error(f"parameter of {', '.join(candidates)}", key, valid_keys)
        for name in targets:
            overrides[name][key] = value
    return overrides


def _clone_unfitted[Model](model: Model) -> Model:
    return clone(model) if has_parameters(model) else copy.deepcopy(model)


def clone_with_seed[Model](model: Model, seed: int) -> Model:
    """Return an unfitted copy with `seed` added to each `random_state`, nested ones included."""
    unfitted = _clone_unfitted(model)
    seeds = {
        key: (seed + (int(value) if isinstance(value, int | np.integer) else 0)) % 2**32
        for key, value in get_parameters(unfitted).items()
        if key.rpartition("__")[2] == "random_state"
    }
    if seeds and has_parameters(unfitted):
        unfitted.set_params(**seeds)
    return unfitted


def prepare_inputs(model: object, records: Sequence[ImageRecord]) -> EstimatorInputs:
    """Return records for our models; for other estimators paths, or arrays if there are none."""
    if isinstance(model, ImageModel):
        return list(records)
    sources = (record.source for record in records)
    return [
        str(source) if isinstance(source, str | os.PathLike) else read_image(source)
        for source in sources
    ]


def compute_class_scores(
    model: object, records: Sequence[ImageRecord], classes: np.ndarray
) -> np.ndarray:
    """Return (images, classes) scores from a fitted model.

    The first usable method is called: `decision_function`, `predict_proba`, then `predict`.
    """
    inputs = prepare_inputs(model, records)
    if isinstance(model, ImageModel):
        return model.class_scores(inputs)
    column_order = np.argsort(model.classes_ if is_fitted_classifier(model) else classes)
    score_functions = []
    if has_decision_function(model):
        score_functions.append(model.decision_function)
    if has_probabilities(model):
        score_functions.append(model.predict_proba)
    for score_function in score_functions:
        scores = np.asarray(score_function(inputs), float)
        if scores.ndim == 1:
            scores = np.column_stack([-scores, scores])
        if scores.shape[1] == len(classes):
            return scores[:, column_order]
    if not can_predict(model):
        raise GlancelabError(f"{type(model).__name__} has no `predict`, so it cannot be evaluated.")
    return (np.asarray(model.predict(inputs))[:, None] == classes).astype(float)
