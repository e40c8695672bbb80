"""Reading and writing experiment files."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from glancelab.data.paths import PathLike
from glancelab.data.text_files import read_text
from glancelab.errors import GlancelabError
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.registry import get_paradigm_class
from glancelab.experiments.settings import FORMAT_VERSION, Experiment
from glancelab.validation.settings import validate_settings
from glancelab.validation.toml_template import format_toml_template

MAX_FILE_BYTES = 2**20


def validate_experiment(values: Mapping[str, object], source: object) -> Experiment:
    """Validate `values`, including the paradigm's design. Error messages start with `source`."""
    version = values.get("format")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise GlancelabError(f"{source}: written in a newer format ({version}). Upgrade glancelab.")
    experiment = validate_settings(Experiment, values, source)
    design_class = get_paradigm_class(experiment.paradigm).Design
    design = validate_settings(design_class, experiment.design, source, "design")
    return experiment.model_copy(update={"design": design})


def read_settings(path: PathLike) -> Experiment:
    """Read and validate the experiment file at `path`, without reading its images."""
    try:
        values = tomllib.loads(read_text(path, MAX_FILE_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise GlancelabError(f"{path}: not valid TOML: {error}.") from None
    return validate_experiment(values, path)


def open_experiment(experiment: Experiment, path: PathLike) -> Paradigm:
    """Construct the paradigm. It reads every image, so that none can fail during a trial."""
    return get_paradigm_class(experiment.paradigm)(experiment, Path(path))


def read_experiment(path: PathLike) -> Paradigm:
    """Read an experiment file and the images that it names.

    Parameters
    ----------
    path
        A TOML file, as `new_experiment` writes it.

    Returns
    -------
    Paradigm
        The validated design, which `run` accepts in place of the path.

    Raises
    ------
    GlancelabError
        If a key is unknown, a value is invalid, or an image cannot be read.
    """
    return open_experiment(read_settings(path), path)


def merge_settings(values: Mapping[str, Any], settings: Mapping[str, object]) -> dict[str, Any]:
    """Return a copy of the nested `values` with `settings`, by dotted key, applied.

    A key whose first part is not a field of `Experiment` belongs to `design`.
    """
    merged = dict(values)
    for dotted_key, value in settings.items():
        keys = dotted_key.split(".")
        if keys[0] not in Experiment.model_fields:
            keys.insert(0, "design")
        table = merged
        for key in keys[:-1]:
            subtable = table.get(key) or {}
            if not isinstance(subtable, dict):
                raise GlancelabError(
                    f"Cannot set {dotted_key}: {key} is a list. Edit the file instead."
                )
            table[key] = dict(subtable)
            table = table[key]
        table[keys[-1]] = value
    return merged


def format_experiment(experiment: Experiment, file_name: str) -> str:
    """Return `experiment` as commented TOML, whose header refers to `file_name`."""
    escaped_name = ascii(file_name)[1:-1]
    header = [
        f"# To serve this experiment:  glancelab serve {escaped_name}",
        f"# To run a model on it:      glancelab run {escaped_name} --observer fisher -o model.csv",
        "# Paths are relative to this file. To set a commented key, remove its #.",
    ]
    return "\n".join([*header, "", *format_toml_template(experiment), ""])
