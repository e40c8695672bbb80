"""Choosing the reader of a gaze file, and summarising how it was read."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glancelab.data.paths import PathLike
from glancelab.data.tables.files import TableFile
from glancelab.data.text_files import check_file_size
from glancelab.errors import GlancelabError, make_unknown_name_error
from glancelab.shape.events import MAX_RATE_HZ, MIN_RATE_HZ
from glancelab.shape.gaze_files import data_viewer, gazepoint, pupil_labs, smi, tobii
from glancelab.shape.gaze_files.bids import BidsReader
from glancelab.shape.gaze_files.conversion import (
    average_eyes,
    convert_positions,
    override_coordinates,
    select_eyes,
)
from glancelab.shape.gaze_files.eyelink_asc import AscReader
from glancelab.shape.gaze_files.layout import ROLES
from glancelab.shape.gaze_files.plain import PlainReader
from glancelab.shape.gaze_files.protocol import GazeReader, GazeReading, RawGaze, Recording
from glancelab.shape.gaze_files.settings import GazeSettings
from glancelab.shape.gaze_files.timing import estimate_rate
from glancelab.validation.options import format_entry
from glancelab.validation.settings import validate_settings

# The first that recognises a file reads it. BIDS is first because its files are not text.
READERS: tuple[GazeReader, ...] = (
    BidsReader(),
    AscReader(),
    tobii.PRO_LAB,
    tobii.STUDIO,
    pupil_labs.CORE,
    pupil_labs.NEON,
    gazepoint.READER,
    smi.READER,
    data_viewer.READER,
    PlainReader(),
)
_BINARY_FORMATS = {
    ".edf": "Convert it to ASC with SR Research's EDF2ASC",
    ".idf": "Convert it to text with SMI's IDF Converter",
    ".pldata": "Export gaze_positions.csv with Pupil Player",
}
# One sample every 0.25 s is 4,000 Hz in the next smaller unit, so an inferred unit has a low limit.
_MAX_INFERRED_RATE_HZ = 2500


@dataclass(frozen=True, eq=False)
class GazeData:
    """The recordings of a file, and how it was read."""

    recordings: list[Recording]
    reading: GazeReading


def _find_rates(path: Path, raw: RawGaze) -> list[int]:
    """Return the distinct sampling rates in Hz. Rates within 3% of a lower one are omitted."""
    max_rate = _MAX_INFERRED_RATE_HZ if raw.is_time_unit_inferred else MAX_RATE_HZ
    estimates = [estimate_rate(recording.seconds) for recording in raw.recordings]
    rates: list[int] = []
    for rate in sorted(filter(None, estimates)):
        if not MIN_RATE_HZ <= round(rate) <= max_rate:
            raise GlancelabError(
                f"{path}: with times in {raw.time_unit}, the sampling rate is {rate:.4g} Hz, where "
                "30 to 2,000 Hz is expected. If the rows are fixations, give the file of samples; "
                f"if the unit is wrong, give {format_entry('settings', 'time_unit', 's')}, "
                "or ms, us or ns."
            )
        if not rates or rate > 1.03 * rates[-1]:
            rates.append(round(rate))
    return rates


def load_gaze(
    path: PathLike,
    columns: Mapping[str, str] | None = None,
    settings: Mapping[str, object] | None = None,
) -> GazeData:
    """Return the recordings of a gaze file, with a summary of the reading. See `read_gaze`."""
    path = Path(path)
    config = validate_settings(GazeSettings, dict(settings or {}), "gaze")
    for role in columns or {}:
        if role not in ROLES:
            raise make_unknown_name_error("role of a gaze column", role, ROLES)
    check_file_size(path)
    if remedy := _BINARY_FORMATS.get(path.suffix.lower()):
        raise GlancelabError(f"{path}: a tracker's binary format, which is not read. {remedy}.")
    file = TableFile(path)
    reader = next(reader for reader in READERS if reader.can_read(file))
    raw = reader.read(file, columns or {}, config)
    rates = _find_rates(path, raw)
    coordinates = override_coordinates(raw.coordinates, config)

    recordings = []
    name_counts = Counter[str]()
    eye_names = []
    geometries = []
    for recording in raw.recordings:
        eyes = select_eyes(path, recording, config)
        positions = average_eyes([recording.positions[eye] for eye in eyes])
        geometry = recording.geometry.apply_settings(config)
        degrees = positions
        if np.isfinite(positions).any():
            degrees = convert_positions(path, positions, coordinates, geometry)
            eye_names.append("mean of left and right" if len(eyes) > 1 else eyes[0])
            if coordinates.unit != "degrees":
                geometries.append(geometry.format_values(config))
        name_counts[recording.name] += 1
        occurrence = name_counts[recording.name]
        name = recording.name if occurrence == 1 else f"{recording.name} ({occurrence})"
        is_centred = (
            coordinates.unit == "degrees"
            or coordinates.is_origin_centred
            or geometry.screen_px is not None
        )
        recordings.append(Recording(name, recording.seconds, degrees, recording.events, is_centred))

    is_lost = np.concatenate([np.isnan(recording.degrees[:, 0]) for recording in recordings])
    reading = GazeReading(
        file=path.name,
        format=reader.name,
        columns=raw.columns,
        time_unit=raw.time_unit,
        is_time_unit_inferred=raw.is_time_unit_inferred,
        position_unit=coordinates.unit,
        y_direction="up" if coordinates.is_y_up else "down",
        eye=", ".join(dict.fromkeys(eye_names)),
        geometry=list(dict.fromkeys(geometries)),
        rates_hz=rates,
        recording_count=sum(len(recording.seconds) > 0 for recording in recordings),
        sample_count=len(is_lost),
        lost_count=int(is_lost.sum()),
        dropped_rows={reason: count for reason, count in raw.dropped_rows.items() if count},
    )
    return GazeData(recordings, reading)


def read_gaze(
    path: PathLike, *, columns: Mapping[str, str] | None = None, **settings: object
) -> list[Recording]:
    """Read an eye tracker's export, or any table of gaze samples.

    Parameters
    ----------
    path : path
    columns : mapping of str to str, optional
        The header of the column for a role: `time`, `x`, `y`, `left_x`, `left_y`, `right_x`,
        `right_y`, `valid`, `observer` or `trial`.
    **settings
        The fields of `GazeSettings`, such as `pixels_per_degree`.

    Returns
    -------
    list of Recording
        In file order, with times in seconds and positions in degrees.
    """
    return load_gaze(path, columns, settings).recordings
