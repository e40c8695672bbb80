"""A dynamic observer, its settings and its `.glance` file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from glancelab.data.model_file import read_model_file, write_model_file
from glancelab.data.output_kinds import OBSERVER_FILE, OBSERVER_MODEL_NAME
from glancelab.data.paths import PathLike
from glancelab.data.trial_table import TrainingRegime
from glancelab.errors import ModelFileError
from glancelab.experiments.settings import PositiveCount
from glancelab.models.base import MACHINE_PARAMETERS, ImageModel
from glancelab.models.deep.model import DeepModel
from glancelab.models.deep.networks import Network
from glancelab.models.protocols import Estimator, is_fitted_classifier
from glancelab.models.registry import MODELS, get_model_class, get_parameters
from glancelab.observers.dynamic.parameters import Dynamics
from glancelab.observers.dynamic.staged_model import StagedModel, StoredReadouts
from glancelab.validation.parameters import Positive
from glancelab.validation.settings import Settings, setting

DEFAULT_OBSERVER_COUNT = 8


class TableViewing(Settings):
    """The viewing conditions of the trials whose table lacks the column of the same name."""

    duration_ms: Positive | None = setting(None, "The exposure. By default, it is unlimited.")
    masked: bool | None = setting(None, "Whether a mask follows the image at once.")
    eccentricity: float = setting(0.0, "The image's distance from fixation.", ge=0, le=90)
    size_degrees: Positive = setting(8.0, "The image's width.")
    timeout_ms: Positive | None = setting(None, "The time allowed for a response.")


class GroupSettings(Settings):
    """The settings of a dynamic observer that are neither its parameters nor its model's."""

    people: PositiveCount | None = setting(
        None, "The number of observers. By default, at least 8, in whole counterbalancing rounds."
    )
    readouts: bool = setting(
        True, "If false, a network that has a class for every choice stays zero-shot."
    )
    parameters: str | None = setting(None, "A file of `fit-observer` to take the parameters from.")


@dataclass(frozen=True, eq=False)
class DynamicObserver:
    """A population of observers that see through `model` and decide according to `dynamics`.

    Attributes
    ----------
    name : str
    model : estimator or None
        None if it was read from a file that could not hold the model.
    dynamics : Dynamics
    viewing : TableViewing
    readouts : tuple of StoredReadouts
        A network's readouts, for the tasks that it was fitted to.
    is_fitted : bool
        Whether `dynamics` comes from `fit_observer`, and is not the shipped set.
    uses_readouts : bool
        The setting `readouts`.
    """

    name: str
    model: Estimator | None
    dynamics: Dynamics
    viewing: TableViewing = field(default_factory=TableViewing)
    readouts: tuple[StoredReadouts, ...] = field(default=(), repr=False)
    is_fitted: bool = False
    uses_readouts: bool = True

    def save(self, path: PathLike) -> None:
        """Write a `.glance` file. It holds no code, so it omits a model of your own.

        Parameters
        ----------
        path : str or path
            The output file, which `run` accepts as its observer.
        """
        description = _describe_model(self.model)
        contents = {
            "name": self.name,
            "evidence_model": description,
            "dynamics": self.dynamics.model_dump(),
            "viewing": self.viewing.model_dump(),
            "readouts": self.readouts if description else (),
            "uses_readouts": self.uses_readouts,
        }
        write_model_file(path, OBSERVER_MODEL_NAME, contents, OBSERVER_FILE)


@dataclass(frozen=True, eq=False)
class ObserverGroup:
    """A `DynamicObserver` with the options of one run. `size` is None for the default."""

    observer: DynamicObserver
    staged_model: StagedModel
    size: int | None
    seed: int

    def get_identity(self, number: int) -> dict[str, str]:
        """Return the trial-table columns that identify observer `number`, from 0."""
        name = self.observer.name
        label = name if self.size == 1 else f"{name} {number + 1}"
        return {"observer": label, "observer_kind": "model", "model": name}

    def get_regime(self, evidence_regime: str) -> str:
        """Return the value of the column `regime`."""
        is_fitted = self.observer.is_fitted
        return str(TrainingRegime.FITTED_TO_PEOPLE if is_fitted else evidence_regime)


def can_store_model(model: object) -> bool:
    """Return whether `model` is an unfitted built-in model, which its parameters describe."""
    return (
        isinstance(model, ImageModel)
        and model.name in MODELS
        and type(model) is get_model_class(model.name)
        and not is_fitted_classifier(model)
        and not isinstance(getattr(model, "network", None), Network)
    )


def _describe_model(model: Estimator | None) -> dict[str, object] | None:
    if not (isinstance(model, ImageModel) and can_store_model(model)):
        return None
    parameters = get_parameters(model)
    for name in MACHINE_PARAMETERS:
        parameters.pop(name, None)
    if not isinstance(parameters["random_state"], int):
        parameters["random_state"] = None
    if isinstance(model, DeepModel) and not Path(str(model.network)).is_dir():
        parameters["revision"] = model.make_pipeline().source.revision
    return {"name": model.name, "parameters": parameters}


def _build_observer(
    name: str,
    evidence_model: Mapping[str, Any] | None,
    dynamics: Mapping[str, object],
    viewing: Mapping[str, object],
    readouts: tuple[StoredReadouts, ...],
    uses_readouts: bool,
) -> DynamicObserver:
    model = None
    if evidence_model is not None:
        model = get_model_class(evidence_model["name"])(**evidence_model["parameters"])
        model.validate_parameters()
    return DynamicObserver(
        name,
        model,
        Dynamics.model_validate(dynamics),
        TableViewing.model_validate(viewing),
        readouts,
        is_fitted=True,
        uses_readouts=uses_readouts,
    )


def load_observer(path: PathLike) -> DynamicObserver:
    """Open a file of `fit_observer`. It holds only JSON and plain arrays, so loading runs no code.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    DynamicObserver
    """

    def get_builder(kind: str) -> Callable[..., DynamicObserver]:
        if kind != OBSERVER_MODEL_NAME:
            raise ModelFileError(f"{path}: a model, not an observer. `fit-observer` makes one.")
        return _build_observer

    return read_model_file(path, get_builder)
