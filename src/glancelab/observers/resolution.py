"""Selecting the kind of observer that the arguments of `run` describe."""

from collections.abc import Mapping
from pathlib import Path
from typing import cast

from glancelab.data.image_sets import ImageSet
from glancelab.data.output_kinds import OBSERVER_FILE
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.experiments.paradigm import Paradigm
from glancelab.models.adapters import resolve_model
from glancelab.models.protocols import Estimator, ModelSpec, get_model_name, is_fitted_classifier
from glancelab.models.registry import is_model_file, load
from glancelab.observers.built_in import BuiltInObserver
from glancelab.observers.cross_fitted import CrossFittedObserver
from glancelab.observers.feedback import FeedbackObserver
from glancelab.observers.fitted import FittedObserver
from glancelab.observers.pairwise import prefer_pairwise
from glancelab.observers.pretrained import PretrainedObserver
from glancelab.observers.protocol import Observer
from glancelab.observers.simulated import SimulatedGroup, parse_simulation
from glancelab.observers.trained import TrainedObserver
from glancelab.validation.options import format_option
lazy from glancelab.observers.dynamic.observer import DynamicObserver
lazy from glancelab.observers.dynamic.resolution import resolve_group
lazy from glancelab.observers.dynamic.sessions import DynamicSessions


def resolve_observer(
    observer: ModelSpec | DynamicObserver,
    paradigm: Paradigm,
    *,
    train: PathLike | ImageSet | None,
    name: str | None,
    settings: Mapping[str, object],
    seed: int,
    cross_fit: bool = False,
    dynamic: bool = False,
) -> Observer:
    """Return the first kind of observer that applies. The parameters are those of `run`."""
    if dynamic or is_dynamic_observer(observer):
        group = resolve_group(
            observer, train=train, name=name, settings=settings, cross_fit=cross_fit, seed=seed
        )
        return DynamicSessions(group)
    observer = cast(ModelSpec, observer)
    if observer == "simulated":
        return SimulatedGroup(parse_simulation(settings), seed)
    name = name or get_default_name(observer)
    if isinstance(observer, str) and (responder := paradigm.make_responder(observer, settings)):
        return BuiltInObserver(name, responder)
    model = resolve_classifier(observer, name, train, settings, cross_fit, seed)
    if is_fitted_classifier(model):
        return prefer_pairwise(FittedObserver(name, model), model)
    if train is not None:
        return prefer_pairwise(TrainedObserver(name, model, train), model)
    if paradigm.is_learned:
        return FeedbackObserver(name, model, seed)
    if cross_fit:
        return CrossFittedObserver(name, model, seed)
    return prefer_pairwise(PretrainedObserver(name, model, seed), model)


def is_dynamic_observer(observer: object) -> bool:
    """Return whether `observer` is a `DynamicObserver`, or its file."""
    if is_model_file(observer):
        return OBSERVER_FILE.matches_file(Path(str(observer)))
    return hasattr(observer, "dynamics")


def resolve_classifier(
    observer: ModelSpec,
    name: str,
    train: PathLike | ImageSet | None,
    settings: Mapping[str, object],
    cross_fit: bool,
    seed: int,
) -> Estimator:
    """Return the fitted model that `observer` is, or an unfitted one with `settings` applied."""
    if is_model_file(observer):
        _check_no_training_options(name, train, settings, cross_fit)
        return load(str(observer))
    if is_fitted_classifier(observer):
        _check_no_training_options(name, train, settings, cross_fit)
        return cast(Estimator, observer)
    if cross_fit and train is not None:
        raise GlancelabError(
            f"Give {format_option('train')} or {format_option('cross_fit')}, not both."
        )
    return resolve_model(observer, settings, seed)


def get_default_name(observer: ModelSpec) -> str:
    """Return the name of the model, or the stem of its file."""
    if is_model_file(observer):
        return Path(str(observer)).stem
    return observer if isinstance(observer, str) else get_model_name(observer)


def _check_no_training_options(
    name: str, train: PathLike | ImageSet | None, settings: Mapping[str, object], cross_fit: bool
) -> None:
    options = {"settings": bool(settings), "train": train is not None, "cross_fit": cross_fit}
    for parameter, is_set in options.items():
        if is_set:
            raise GlancelabError(
                f"The model {name!r} is already fitted, and {format_option(parameter)} requires "
                "an unfitted model or a model's name."
            )
