"""Gaze exports of Pupil Labs' Core, Neon and Invisible."""

import numpy as np

from glancelab.data.tables.files import TableFile
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import is_missing, parse_booleans
from glancelab.errors import GlancelabError
from glancelab.shape.gaze_files.layout import EyeColumns, Layout, find_column, find_groups
from glancelab.shape.gaze_files.protocol import Coordinates
from glancelab.shape.gaze_files.table_reader import TableReader, parse_measurements

# The default of Pupil Player's "minimum data confidence".
_MIN_CONFIDENCE = 0.6
_CORE_TIMES = ("gaze_timestamp", "pupil_timestamp", "timestamp")
# In the scene camera's image, or on a tracked surface.
_CORE_POSITIONS = (("norm_pos_x", "norm_pos_y"), ("x_norm", "y_norm"))
_NEON_TIME = "timestamp_[ns]"
_NEON_POSITIONS = {
    ("azimuth_[deg]", "elevation_[deg]"): Coordinates("degrees", is_y_up=True),
    ("gaze_x_[px]", "gaze_y_[px]"): Coordinates("pixels"),
    (
        "gaze_position_on_surface_x_[normalized]",
        "gaze_position_on_surface_y_[normalized]",
    ): Coordinates("normalized"),
}


def _is_core_header(names: list[str]) -> bool:
    has_time = bool(find_column(names, *_CORE_TIMES))
    has_position = any(set(pair) <= set(names) for pair in _CORE_POSITIONS)
    return has_time and has_position and bool({"confidence", "gaze_timestamp"} & set(names))


def _find_redundant_rows(table: Table) -> np.ndarray:
    """Return a mask of the monocular samples of the less confident eye.

    Where Core cannot pair the eyes, it alternates between their positions, which differ by degrees.
    `base_data` lists a sample's sources as TIMESTAMP-EYE.
    """
    if "base_data" not in table or "confidence" not in table:
        return np.zeros(len(table), bool)
    confidence = parse_measurements(table, "confidence")
    masks = [table["base_data"].str.fullmatch(rf"\S+-{eye}").to_numpy() for eye in (0, 1)]
    if not all(mask.any() for mask in masks):
        return np.zeros(len(table), bool)
    return min(masks, key=lambda mask: np.nansum(confidence[mask]))


def _describe_core(file: TableFile, table: Table) -> Layout:
    if "diameter" in table and "gaze_timestamp" not in table:
        raise GlancelabError(
            f"{file.path}: it holds pupil positions in the eye cameras, not gaze. Give "
            "gaze_positions.csv of the same export."
        )
    is_redundant = _find_redundant_rows(table)
    table = table.select_rows(~is_redundant)
    validity = {}
    if "confidence" in table:
        validity["confidence"] = parse_measurements(table, "confidence") >= _MIN_CONFIDENCE
    x, y = next(pair for pair in _CORE_POSITIONS if set(pair) <= set(table.names))
    return Layout(
        table,
        find_column(table.names, *_CORE_TIMES),
        {"": EyeColumns(x, y, validity)},
        Coordinates("normalized", is_y_up=True),
        time_unit="s",
        dropped_rows={"monocular sample of the less confident eye": int(is_redundant.sum())},
    )


def _is_neon_header(names: list[str]) -> bool:
    return _NEON_TIME in names and any(set(pair) <= set(names) for pair in _NEON_POSITIONS)


def _describe_neon(_: TableFile, table: Table) -> Layout:
    validity = {}
    if "worn" in table:
        validity["worn"] = parse_booleans(table, "worn").to_numpy(bool, na_value=True)
    if "blink_id" in table:
        validity["blink_id"] = is_missing(table["blink_id"])
    x, y = next(pair for pair in _NEON_POSITIONS if set(pair) <= set(table.names))
    return Layout(
        table,
        _NEON_TIME,
        {"": EyeColumns(x, y, validity)},
        _NEON_POSITIONS[x, y],
        groups=find_groups(table, recording="recording_id", section="section_id"),
    )


CORE = TableReader("Pupil Labs Core", _is_core_header, _describe_core)
NEON = TableReader("Pupil Labs Neon", _is_neon_header, _describe_neon)
