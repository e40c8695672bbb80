"""The sample report of EyeLink Data Viewer."""

import numpy as np

from glancelab.data.tables.files import TableFile
from glancelab.data.tables.table import Table
from glancelab.shape.gaze_files.geometry import Geometry, make_pair
from glancelab.shape.gaze_files.layout import EyeColumns, Layout, find_column, find_groups
from glancelab.shape.gaze_files.table_reader import TableReader, parse_measurements

_RESOLUTION = ("resolution_x", "resolution_y")
_REPORT_COLUMN = r"recording_session_label|trial_(index|label)|sample_(index|message)|\w+_in_blink"


def _find_prefixes(names: list[str]) -> dict[str, str]:
    prefixes = [
        prefix
        for prefix in ("left", "right", "average")
        if {f"{prefix}_gaze_x", f"{prefix}_gaze_y"} <= set(names)
    ]
    eyes = {prefix: prefix for prefix in prefixes if prefix != "average"}
    return eyes or dict.fromkeys([""] if prefixes else [], "average")


def _is_header(names: list[str]) -> bool:
    is_report = find_column(names, _REPORT_COLUMN, *_RESOLUTION)
    return bool("timestamp" in names and is_report and _find_prefixes(names))


def _describe_table(_: TableFile, table: Table) -> Layout:
    eyes = {}
    for eye, prefix in _find_prefixes(table.names).items():
        flag = f"{prefix}_in_blink"
        validity = {flag: parse_measurements(table, flag) != 1} if flag in table else {}
        eyes[eye] = EyeColumns(f"{prefix}_gaze_x", f"{prefix}_gaze_y", validity)
    resolution = np.full((len(table), 2), np.nan)
    if all(key in table for key in _RESOLUTION):
        resolution = np.column_stack([parse_measurements(table, key) for key in _RESOLUTION])

    def find_geometry(rows: np.ndarray) -> Geometry:
        values = resolution[rows]
        values = values[(values > 0).all(axis=1)]
        return Geometry(pixels_per_degree=make_pair(np.median(values, 0)) if len(values) else None)

    return Layout(
        table,
        "timestamp",
        eyes,
        groups=find_groups(table, observer="recording_session_label", trial="trial_(index|label)"),
        find_geometry=find_geometry,
    )


READER = TableReader("EyeLink Data Viewer", _is_header, _describe_table)
