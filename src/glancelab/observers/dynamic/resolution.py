"""Building a group of dynamic observers from the arguments of `run` or `fit_observer`."""

from collections.abc import Mapping
from dataclasses import replace

from glancelab.data.image_sets import ImageSet
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError, format_list, make_unknown_name_error
from glancelab.models.protocols import ModelSpec
from glancelab.models.registry import get_parameters
from glancelab.observers.dynamic.observer import (
    DynamicObserver,
    GroupSettings,
    ObserverGroup,
    TableViewing,
    load_observer,
)
from glancelab.observers.dynamic.parameters import Dynamics, load_shipped_dynamics, update_dynamics
from glancelab.observers.dynamic.staged_model import StagedModel
from glancelab.observers.resolution import get_default_name, is_dynamic_observer, resolve_classifier
from glancelab.validation.options import format_entry, format_option
from glancelab.validation.settings import Settings, validate_settings

SETTINGS_TYPES = (Dynamics, TableViewing, GroupSettings)
_SOURCE = "dynamic observer"


def select_settings(settings: Mapping[str, object], schema: type[Settings]) -> dict[str, object]:
    """Return the entries of `settings` that are fields of `schema`."""
    return {key: value for key, value in settings.items() if key in schema.model_fields}


def _select_model_settings(settings: Mapping[str, object], model: object) -> dict[str, object]:
    """Return the entries that no dynamic setting takes; `model` must have their keys."""
    dynamic_keys = [key for schema in SETTINGS_TYPES for key in schema.model_fields]
    model_settings = {key: value for key, value in settings.items() if key not in dynamic_keys}
    model_keys = get_parameters(model)
    for key in model_settings:
        if key.rpartition(".")[2] not in model_keys:
            raise make_unknown_name_error("setting", key, [*dynamic_keys, *model_keys])
    return model_settings


def _open_fitted_observer(
    observer: ModelSpec | DynamicObserver, settings: Mapping[str, object]
) -> DynamicObserver:
    fitted = observer if isinstance(observer, DynamicObserver) else load_observer(str(observer))
    if fitted.model is None:
        raise GlancelabError(
            f"{observer} holds parameters but not their model, {fitted.name}. Give that model as "
            f"the observer, with {format_option('dynamic', True)} and "
            f"{format_entry('settings', 'parameters', str(observer))}."
        )
    if model_settings := _select_model_settings(settings, fitted.model):
        raise GlancelabError(
            f"{format_list(list(model_settings))} cannot change in a fitted observer's model. Give "
            f"the model itself, with {format_entry('settings', 'parameters', 'FILE')}."
        )
    return fitted


def resolve_group(
    observer: ModelSpec | DynamicObserver,
    *,
    train: PathLike | ImageSet | None = None,
    name: str | None = None,
    settings: Mapping[str, object] | None = None,
    cross_fit: bool = False,
    seed: int = 0,
) -> ObserverGroup:
    """Return the observers that a model, a `DynamicObserver` or its file stands for.

    The parameters are those of `run`. A model gets the shipped parameters.
    """
    settings = settings or {}
    if observer == "simulated":
        raise GlancelabError(
            "A dynamic observer sees through a model, and 'simulated' is none. Name a model, such "
            "as spectrum."
        )
    options = validate_settings(GroupSettings, select_settings(settings, GroupSettings), _SOURCE)
    if isinstance(observer, DynamicObserver):
        resolved = _open_fitted_observer(observer, settings)
    elif is_dynamic_observer(observer):
        resolved = replace(
            _open_fitted_observer(observer, settings), name=get_default_name(observer)
        )
    else:
        model_name = get_default_name(observer)
        model = resolve_classifier(observer, model_name, train, {}, cross_fit, seed)
        if model_settings := _select_model_settings(settings, model):
            model = resolve_classifier(observer, model_name, train, model_settings, cross_fit, seed)
        resolved = DynamicObserver(f"dynamic {model_name}", model, load_shipped_dynamics())
    if options.parameters is not None:
        fitted = load_observer(options.parameters)
        resolved = replace(
            resolved, dynamics=fitted.dynamics, viewing=fitted.viewing, is_fitted=True
        )
    viewing = resolved.viewing.model_dump() | select_settings(settings, TableViewing)
    resolved = replace(
        resolved,
        name=name or resolved.name,
        dynamics=update_dynamics(resolved.dynamics, select_settings(settings, Dynamics)),
        viewing=validate_settings(TableViewing, viewing, _SOURCE),
        uses_readouts=options.readouts if "readouts" in settings else resolved.uses_readouts,
    )
    assert resolved.model is not None
    stored = resolved.readouts if resolved.uses_readouts else ()
    staged_model = StagedModel(
        resolved.model, train, cross_fit, resolved.uses_readouts, stored, seed
    )
    return ObserverGroup(resolved, staged_model, options.people, seed)
