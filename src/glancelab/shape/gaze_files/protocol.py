"""The interface between gaze file formats and the conversion to degrees."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from glancelab.data.tables.files import TableFile
from glancelab.shape.gaze_files.geometry import Geometry
from glancelab.shape.gaze_files.settings import GazeSettings, PositionUnit, TimeUnit


@dataclass(frozen=True)
class Coordinates:
    """A file's coordinate system. `normalized` positions are fractions of the screen's size."""

    unit: PositionUnit = "pixels"
    is_y_up: bool = False
    is_origin_centred: bool = False


@dataclass(frozen=True, eq=False)
class RawRecording:
    """One recording in the file's coordinates.

    Attributes
    ----------
    name : str
    seconds : ndarray of shape (n,)
    positions : mapping of str to ndarray of shape (n, 2)
        By eye: "left", "right", "cyclopean", or "" if the file does not say. NaN where lost.
    geometry : Geometry
        As the file states it.
    events : dict of str to int
        The counts of the tracker's own "fixations" and "saccades", if the file has them.
    """

    name: str
    seconds: np.ndarray
    positions: Mapping[str, np.ndarray]
    geometry: Geometry = field(default_factory=Geometry)
    events: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class RawGaze:
    """A reader's result. `columns` maps each role to its header, `dropped_rows` each reason."""

    recordings: list[RawRecording]
    columns: dict[str, str]
    coordinates: Coordinates
    time_unit: TimeUnit
    is_time_unit_inferred: bool = False
    dropped_rows: dict[str, int] = field(default_factory=dict)


class GazeReader(Protocol):
    """One file format."""

    @property
    def name(self) -> str:
        """The format's name, as reports show it."""

    def can_read(self, file: TableFile) -> bool:
        """Return whether `file` has this format."""

    def read(self, file: TableFile, columns: Mapping[str, str], settings: GazeSettings) -> RawGaze:
        """Return the samples. `columns` maps roles to the headers that the user chose."""


@dataclass(frozen=True, eq=False)
class Recording:
    """One continuous series of gaze samples.

    Attributes
    ----------
    name : str
        Unique within its file.
    seconds : ndarray of shape (n,)
        On the file's clock.
    degrees : ndarray of shape (n, 2)
        x to the right and y down; NaN where a sample is lost.
    events : dict of str to int
        The counts of the tracker's own "fixations" and "saccades", if the file has them.
    is_centred : bool
        Whether (0, 0) is known to be the screen's centre.
    """

    name: str
    seconds: np.ndarray
    degrees: np.ndarray
    events: dict[str, int] = field(default_factory=dict)
    is_centred: bool = True


@dataclass(frozen=True)
class GazeReading:
    """How a gaze file was read. `geometry` and `rates_hz` hold the recordings' distinct values."""

    file: str
    format: str
    columns: dict[str, str]
    time_unit: str
    is_time_unit_inferred: bool
    position_unit: str
    y_direction: str
    eye: str
    geometry: list[str]
    rates_hz: list[int]
    recording_count: int
    sample_count: int
    lost_count: int
    dropped_rows: dict[str, int]
