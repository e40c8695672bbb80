"""The interface that every study implements."""

from dataclasses import Field
from pathlib import Path
from typing import Any, ClassVar, Protocol

from glancelab.data.paths import PathLike
lazy from glancelab.studies.findings import Findings

type Settings = dict[str, object]
# Model names or estimators. The settings validator accepts anything; `resolve_models` checks it.
ModelSetting = Any


class Study(Protocol):
    """A dataclass whose fields are the study's settings.

    If it has the field `model_settings`, that receives every setting of the form `MODEL.KEY`.
    """

    __dataclass_fields__: ClassVar[dict[str, Field]]
    # The settings of a small trial run.
    QUICK: ClassVar[Settings]

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Run the study on the files in `data`."""


def find_data_directory(data: PathLike, name: str) -> Path:
    """Return the subdirectory `name` of `data` if it exists, and otherwise `data`."""
    subdirectory = Path(data, name)
    return subdirectory if subdirectory.is_dir() else Path(data)
