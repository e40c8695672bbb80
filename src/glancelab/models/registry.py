"""The registry of models by name. A model's module is imported on first use."""

import importlib
import os
import pkgutil
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError, ModelFileError, make_unknown_name_error
from glancelab.models.protocols import Estimator, has_parameters, is_estimator
lazy from glancelab.data.model_file import read_model_file
lazy from glancelab.data.output_kinds import OBSERVER_FILE
lazy from glancelab.models.base import ImageModel

# Each name's `module:class`, relative to this package.
MODELS = {
    "fisher": "fisher:FisherModel",
    "words": "words:WordsModel",
    "themes": "themes:ThemesModel",
    "textons": "textons:TextonsModel",
    "spectrum": "spectrum:SpectrumModel",
    "hmax": "hmax.model:HmaxModel",
    "hmax-serre": "hmax.model:SerreModel",
    "configural": "configural:ConfiguralModel",
    "constellation": "constellation.model:ConstellationModel",
    "deformable": "deformable.model:DeformableModel",
    "fragments": "fragments.model:FragmentsModel",
    "deep": "deep.model:DeepModel",
    "detector": "detector.model:DetectorModel",
}
DEFAULT_MODEL = "fisher"
NETWORK_MODEL = "deep"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def get_model_class(name: str) -> type[ImageModel]:
    """Import and return the class that is registered under `name`."""
    if name not in MODELS:
        raise make_unknown_name_error("model", name, MODELS)
    module_name, class_name = MODELS[name].split(":")
    return getattr(importlib.import_module(f"glancelab.models.{module_name}"), class_name)


def make_model(name: str = DEFAULT_MODEL, **parameters: object) -> Any:
    """Create an unfitted model.

    Parameters
    ----------
    name : str
        A registered model such as `fisher`; a Hugging Face name such as `microsoft/resnet-50`, or
        a checkpoint directory, which gives `deep` with that network; or your own estimator as
        `package.module:factory`.
    **parameters
        The model's parameters. They are validated immediately.

    Returns
    -------
    ImageModel or estimator
        The registered model, or the object that the factory returned.
    """
    if is_model_file(name):
        raise GlancelabError(f"{name} is already learned. Give a model's name, or use `recognize`.")
    if is_network_name(name):
        return configure_model(make_model(NETWORK_MODEL, network=str(name)), name, parameters)
    model = _call_factory(name) if ":" in name else get_model_class(name)()
    return configure_model(model, name, parameters)


def configure_model[Model](model: Model, name: str, parameters: Mapping[str, object]) -> Model:
    """Set `parameters` on `model`, and raise `GlancelabError` if one is unknown or invalid."""
    valid_keys = get_parameters(model) if parameters else {}
    for key in parameters:
        if key not in valid_keys:
            raise make_unknown_name_error(f"parameter of {name}", key, valid_keys)
    if parameters and has_parameters(model):
        model.set_params(**parameters)
    if isinstance(model, ImageModel):
        model.validate_parameters()
    return model


def get_parameters(model: object) -> dict[str, object]:
    """Return the parameters of `model`; none if it lacks `get_params`."""
    return model.get_params() if has_parameters(model) else {}


def _call_factory(name: str) -> Estimator:
    try:
        factory = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise GlancelabError(
            f"Cannot load the model {name!r}: {error}. Give it as package.module:factory."
        ) from error
    model = factory() if callable(factory) else factory
    if not is_estimator(model):
        raise GlancelabError(f"{name} gave a {type(model).__name__}, not an estimator with `fit`.")
    return model


def is_model_file(model: object) -> bool:
    """Return whether `model` is the path of a model file rather than a name or an estimator."""
    if not isinstance(model, str | os.PathLike) or model in MODELS:
        return False
    return str(model).lower().endswith(".glance") or Path(model).is_file()


def is_network_name(model: object) -> bool:
    """Return whether `model` is a Hugging Face name, `owner/name`, or a checkpoint directory."""
    if not isinstance(model, str | os.PathLike) or model in MODELS or is_model_file(model):
        return False
    return (Path(model) / "config.json").is_file() or bool(_HUB_NAME.fullmatch(str(model)))


def load(path: PathLike) -> ImageModel:
    """Open a model file. It holds only JSON and plain arrays, so loading runs no code.

    Parameters
    ----------
    path : str or path
        A `.glance` file written by `ImageModel.save` or `learn`.

    Returns
    -------
    ImageModel
        The fitted model.

    Raises
    ------
    ModelFileError
        If the file is damaged, or has a newer format.
    """
    if OBSERVER_FILE.matches_file(Path(path)):
        raise ModelFileError(f"{path}: a dynamic observer, not a model. Give it to `run`.")
    return read_model_file(path, lambda name: get_model_class(name).from_stored_parts)
