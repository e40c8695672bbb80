"""Eye-tracking recordings in BIDS: `_physio.tsv.gz` with its JSON sidecars."""

import gzip
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from glancelab.data.tables.delimited import DelimitedText
from glancelab.data.tables.files import TableFile
from glancelab.data.tables.grid import Row
from glancelab.data.tables.table import Table, normalize_column_name
from glancelab.data.text_files import MAX_FILE_BYTES, read_text
from glancelab.errors import GlancelabError, format_list
from glancelab.shape.gaze_files.geometry import Geometry, make_pair
from glancelab.shape.gaze_files.layout import (
    POSITION_UNIT_PATTERNS,
    TIME_UNIT_PATTERNS,
    EyeColumns,
    Layout,
    find_unit,
    override_layout,
)
from glancelab.shape.gaze_files.protocol import Coordinates, RawGaze
from glancelab.shape.gaze_files.settings import GazeSettings
from glancelab.shape.gaze_files.table_reader import read_layout
from glancelab.validation.options import format_entry

type Metadata = dict[str, Any]

# The data type's directory, the session's, the subject's and the root.
_MAX_DIRECTORY_DEPTH = 4


def _read_metadata(path: Path, suffix: str) -> Metadata:
    """Merge the sidecars that apply to `path` by the inheritance principle: the nearest wins."""
    entities = set(path.name.split("_")[:-1])
    directories = path.absolute().parents[:_MAX_DIRECTORY_DEPTH]
    is_root = [(directory / "dataset_description.json").exists() for directory in directories]
    depth = is_root.index(True) if any(is_root) else 0
    metadata: Metadata = {}
    for directory in reversed(directories[: depth + 1]):
        for sidecar in sorted(directory.glob(f"*{suffix}.json"), key=lambda file: len(file.name)):
            *sidecar_entities, sidecar_suffix = sidecar.stem.split("_")
            if sidecar_suffix != suffix or not entities.issuperset(sidecar_entities):
                continue
            text = read_text(sidecar)
            try:
                metadata |= json.loads(text)
            except (ValueError, TypeError, RecursionError) as error:
                raise GlancelabError(f"{sidecar}: not a JSON object ({error}).") from error
    return metadata


def _get_section(metadata: Metadata, key: str) -> Metadata:
    section = metadata.get(key)
    return section if isinstance(section, dict) else {}


def _get_positive(metadata: Metadata, key: str) -> float | None:
    value = metadata.get(key)
    return float(value) if isinstance(value, int | float) and value > 0 else None


def _decompress_text(path: Path) -> str:
    try:
        with gzip.open(path, "rt", encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error, UnicodeDecodeError) as error:
        raise GlancelabError(f"{path}: not gzip-compressed UTF-8 text ({error}).") from error
    if len(text) > MAX_FILE_BYTES:
        raise GlancelabError(f"{path}: over the limit of {MAX_FILE_BYTES >> 20} MB.")
    return text


def _read_samples(file: TableFile, metadata: Metadata) -> Table:
    if not isinstance(metadata.get("Columns"), list):
        sidecar = file.path.name.partition(".tsv")[0] + ".json"
        raise GlancelabError(
            f"{file.path}: found no sidecar that lists its Columns. Put {sidecar} beside it, or "
            "read it within its BIDS data set."
        )
    headers = list(map(str, metadata["Columns"]))
    text = _decompress_text(file.path) if file.path.suffix.lower() == ".gz" else file.text
    if not text.strip():
        raise GlancelabError(f"{file.path}: it holds no samples of gaze.")
    # The specification has no header row, but some converters write one.
    header_line = int(text.startswith("\t".join(headers)))
    body = DelimitedText(file.path, text, "\t").read_body(Row(header_line, headers))
    return Table.from_columns(file.path, zip(headers, body.columns, strict=True), body.lines)


def _find_coordinates(
    path: Path, unit_name: str, screen: Metadata, settings: GazeSettings
) -> Coordinates:
    unit = settings.units or find_unit(unit_name.lower() or "pixel", POSITION_UNIT_PATTERNS)
    if unit is None:
        raise GlancelabError(
            f"{path}: the sidecar's unit of position is {unit_name!r}, but only pixels, degrees "
            "and fractions of the screen are read. If it is one of them, give "
            f"{format_entry('settings', 'units', 'UNIT')}."
        )
    origin = screen.get("ScreenOrigin", ["top", "left"])
    if origin in (["top", "left"], ["bottom", "left"]):
        return Coordinates(unit, is_y_up=origin[0] == "bottom")
    if origin != ["center", "center"]:
        raise GlancelabError(
            f"{path}: ScreenOrigin is {origin}; top left, bottom left and center are supported."
        )
    if not settings.y_direction:
        raise GlancelabError(
            f"{path}: ScreenOrigin is the centre, which leaves the direction of y open. Give "
            f"{format_entry('settings', 'y_direction', 'up')} or "
            f"{format_entry('settings', 'y_direction', 'down')}."
        )
    return Coordinates(unit, is_origin_centred=True)


def _find_geometry(screen: Metadata) -> Geometry:
    size_m = make_pair(screen.get("ScreenSize"))
    distance_m = _get_positive(screen, "ScreenDistance")
    return Geometry(
        make_pair(screen.get("ScreenResolution")),
        (100 * size_m[0], 100 * size_m[1]) if size_m else None,
        100 * distance_m if distance_m else None,
    )


class BidsReader:
    """The `GazeReader` for one eye's file in a BIDS data set."""

    name = "BIDS"

    def can_read(self, file: TableFile) -> bool:
        """Return whether the name is that of a physiological recording."""
        return file.path.name.lower().endswith(("_physio.tsv.gz", "_physio.tsv"))

    def read(self, file: TableFile, columns: Mapping[str, str], settings: GazeSettings) -> RawGaze:
        """Return the samples."""
        metadata = _read_metadata(file.path, "physio")
        table = _read_samples(file, metadata)
        x = columns.get("x", "x_coordinate")
        y = columns.get("y", "y_coordinate")
        has_position = {normalize_column_name(x), normalize_column_name(y)} <= set(table.names)
        if not has_position and columns.keys().isdisjoint({"left_x", "right_x"}):
            raise GlancelabError(
                f"{file.path}: its Columns are {format_list(table.names)}, without {x} and {y}. "
                f"If it holds gaze, give {format_entry('columns', 'x', 'NAME')} and "
                f"{format_entry('columns', 'y', 'NAME')}."
            )
        time_unit_name = str(_get_section(metadata, "timestamp").get("Units", ""))
        if "timestamp" not in table:
            rate = _get_positive(metadata, "SamplingFrequency")
            if rate is None:
                raise GlancelabError(f"{file.path}: its sidecar has no SamplingFrequency.")
            seconds = (np.arange(len(table)) / rate).astype(str)
            table = table.assign_column("timestamp", seconds, "row / SamplingFrequency")
            time_unit_name = "s"
        screen = _get_section(metadata, "StimulusPresentation") | _get_section(
            _read_metadata(file.path, "events"), "StimulusPresentation"
        )
        unit_name = _get_section(metadata, x).get(
            "Units", metadata.get("SampleCoordinateUnits", "")
        )
        eye = metadata.get("RecordedEye")
        geometry = _find_geometry(screen)
        layout = Layout(
            table,
            "timestamp",
            {
                eye if eye in ("left", "right", "cyclopean") else "": EyeColumns(
                    normalize_column_name(x), normalize_column_name(y)
                )
            },
            _find_coordinates(file.path, str(unit_name), screen, settings),
            time_unit=find_unit(time_unit_name.casefold(), TIME_UNIT_PATTERNS),
            find_geometry=lambda _: geometry,
            is_unit_assumed=not unit_name,
        )
        return read_layout(override_layout(layout, columns), settings)
