"""SMI's text files: samples from IDF Converter, and raw data from BeGaze."""

import re

import numpy as np

from glancelab.data.tables.files import TableFile
from glancelab.data.tables.table import Table
from glancelab.shape.gaze_files.geometry import Geometry, make_pair
from glancelab.shape.gaze_files.layout import EyeColumns, Layout, find_column, find_groups
from glancelab.shape.gaze_files.table_reader import TableReader, parse_measurements

_TIME_PATTERNS = ("time", r"recording_?time_\[ms\]")
_PREAMBLE_CHARACTERS = 20_000
# IDF Converter's and BeGaze's name for each eye. Glasses give a binocular point.
_EYE_NAMES = {"left": ("l", "left"), "right": ("r", "right"), "": ("b", "binocular")}


def _find_positions(names: list[str]) -> dict[str, tuple[str, str]]:
    positions = {}
    for eye, (letter, word) in _EYE_NAMES.items():
        x, y = (
            find_column(names, rf"({letter}_por|point_of_regard_{word})_{axis}_\[px\]")
            for axis in "xy"
        )
        if x and y:
            positions[eye] = x, y
    return {"": positions[""]} if "" in positions else positions


def _is_header(names: list[str]) -> bool:
    return bool(find_column(names, *_TIME_PATTERNS) and _find_positions(names))


def _read_geometry(text: str) -> Geometry:
    def find_numbers(label: str) -> np.ndarray:
        line = re.search(rf"## {re.escape(label)}:(.*)", text[:_PREAMBLE_CHARACTERS], re.IGNORECASE)
        return np.array(re.findall(r"\d+(?:\.\d+)?", line[1]) if line else [], float)

    distances_mm = find_numbers("Head Distance [mm]")
    return Geometry(
        make_pair(find_numbers("Calibration Area")),
        make_pair(find_numbers("Stimulus Dimension [mm]") / 10),
        float(distances_mm[0]) / 10 if len(distances_mm) else None,
    )


def _find_validity(table: Table, eye: str, x: str) -> dict[str, np.ndarray]:
    letter, word = _EYE_NAMES[eye]
    validity = {}
    if key := find_column(table.names, f"{letter}_event_info", f"category_{word}"):
        validity[key] = (table[key].str.lower() != "blink").to_numpy()
    if key := find_column(table.names, f"{letter}_validity"):
        is_valid = parse_measurements(table, key) != 0
        has_position = parse_measurements(table, x) > 0
        # A column that is 0 for most tracked samples is not a flag of this polarity.
        if 2 * (is_valid & has_position).sum() > has_position.sum():
            validity[key] = is_valid
    return validity


def _describe_table(file: TableFile, table: Table) -> Layout:
    samples = table
    if kind := find_column(table.names, "type", "category_group"):
        samples = table.select_rows(table[kind].str.lower().isin(["smp", "eye"]))
    eyes = {
        eye: EyeColumns(x, y, _find_validity(samples, eye, x))
        for eye, (x, y) in _find_positions(table.names).items()
    }
    geometry = _read_geometry(file.text)
    time = find_column(table.names, *_TIME_PATTERNS)
    return Layout(
        samples,
        time,
        eyes,
        time_unit="us" if time == "time" else "ms",
        groups=find_groups(table, observer="participant", trial="trial"),
        find_geometry=lambda _: geometry,
        dropped_rows={"message": len(table) - len(samples)},
    )


READER = TableReader("SMI", _is_header, _describe_table)
