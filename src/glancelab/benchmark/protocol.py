"""What a data set declares, and what its loader returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from glancelab.data.downloads import DownloadError, fetch_directory
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.validation.options import format_option

type Task = Literal["categorization", "similarity"]


class Split(NamedTuple):
    """Row indices of `HumanData.stimuli`: those that an observer learns from, and then answers."""

    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Viewing:
    """How people saw the stimuli. None means unlimited, unknown, or different between trials."""

    duration_ms: float | None = None
    is_masked: bool | None = None


@dataclass(frozen=True, eq=False)
class HumanData:
    """The stimuli of one data set, and what people made of them.

    Attributes
    ----------
    stimuli : pandas.DataFrame
        One row per available stimulus: its name `stimulus`; its `image`, a path or an array; its
        class `truth`; its `condition`; and `source_image`, which versions of one photograph share.
        Optionally, `texture` is a second class, `choices` joins the offered classes with "|",
        and `is_training` marks the stimuli that a classifier may learn from.
    trials : pandas.DataFrame or None
        People's trial table, including the trials whose stimulus is missing.
    conditions : pandas.DataFrame or None
        People's means, indexed by condition, with at least `accuracy` and `accuracy_sem`.
    dissimilarities : ndarray of shape (people, stimuli, stimuli) or None
    accuracy : float or None
        People's published accuracy, where nothing more detailed exists.
    splits : tuple of Split
        The training and test stimuli, where the task fixes them.
    class_names : mapping of str to str
        The everyday name of each class whose label would mislead a text prompt.
    excluded_conditions : tuple of str
        The conditions that the source's own leaderboard omits.
    viewing : Viewing
    missing_stimulus_count : int
        The number of stimuli that people saw and whose image is not available.
    dropped_rows : mapping of str to int
        The number of trials that were read and do not count, by reason.
    notes : tuple of str
    """

    stimuli: pd.DataFrame
    trials: pd.DataFrame | None = None
    conditions: pd.DataFrame | None = None
    dissimilarities: np.ndarray | None = None
    accuracy: float | None = None
    splits: tuple[Split, ...] = ()
    class_names: Mapping[str, str] = field(default_factory=dict)
    excluded_conditions: tuple[str, ...] = ()
    viewing: Viewing = Viewing()
    missing_stimulus_count: int = 0
    dropped_rows: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def task(self) -> Task:
        """What an observer must do with the stimuli."""
        return "categorization" if self.dissimilarities is None else "similarity"

    @property
    def classes(self) -> np.ndarray:
        """The sorted labels of all responses, including the classes whose images are missing."""
        labels = set(self.stimuli["truth"])
        if "choices" in self.stimuli:
            labels.update(self.stimuli["choices"].str.split("|").explode())
        elif self.trials is not None:
            labels.update(self.trials["truth"].dropna())
        return np.array(sorted(labels), str)


@dataclass(frozen=True)
class Source:
    """A publication's files.

    Attributes
    ----------
    directory_name : str
        The subdirectory of `data` that holds them.
    citation, licence : str
    download : callable or None
        Writes the pinned files into an empty directory. None if only a local copy can be used.
    """

    directory_name: str
    citation: str
    licence: str
    download: Callable[[Path], None] | None = None

    def find_local_copy(self, data: PathLike) -> Path | None:
        """Return the source's subdirectory of `data`, or `data` itself if it has that name."""
        for directory in (Path(data) / self.directory_name, Path(data)):
            if directory.absolute().name == self.directory_name and directory.is_dir():
                return directory
        return None

    def find_directory(self, data: PathLike | None) -> Path:
        """Return the source's directory under `data`, or else its download."""
        option = format_option("data")
        remedy = f"Give {option} a directory that holds {self.directory_name}/."
        if data is not None:
            if directory := self.find_local_copy(data):
                return directory
            raise GlancelabError(f"{Path(data) / self.directory_name} is not a directory. {remedy}")
        if self.download is None:
            raise GlancelabError(f"{self.directory_name} is read from a local copy. {remedy}")
        try:
            return fetch_directory(self.directory_name, self.download)
        except DownloadError as error:
            raise GlancelabError(
                f"{error} Try again, or give {option} a directory that holds "
                f"{self.directory_name}/."
            ) from error


@dataclass(frozen=True)
class DataSet:
    """A benchmark data set.

    Attributes
    ----------
    name : str
    description : str
        One sentence on the stimuli and the task.
    source : Source or None
        None if `read` finds its own files.
    read : callable
        Returns the `HumanData` in the source's directory.
    metrics : tuple of str
        The names of its metrics. The first ranks models, and selects their best layers.
    """

    name: str
    description: str
    source: Source | None
    read: Callable[[Path], HumanData]
    metrics: tuple[str, ...]

    def load(self, data: PathLike | None = None) -> HumanData:
        """Read the data set from the directory `data`, or from its download if that is None."""
        if self.source is None:
            return self.read(Path(data or "."))
        return self.read(self.source.find_directory(data))
