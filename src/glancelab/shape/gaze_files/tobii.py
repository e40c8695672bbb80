"""Data exports of Tobii Pro Lab and Tobii Studio."""

import re
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from glancelab.data.tables.files import TableFile
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import is_missing
from glancelab.shape.gaze_files.geometry import Geometry, make_pair
from glancelab.shape.gaze_files.layout import EyeColumns, Layout, find_column, find_groups
from glancelab.shape.gaze_files.table_reader import TableReader, parse_measurements

_EYES = ("left", "right")
_TIME_PATTERNS = (r"recording_?timestamp.*", r"(computer|eyetracker)_?timestamp.*", "timestamp")
# Studio's codes run from 0 (certain) to 4 (not found); from 2 on, it cannot tell which eye it saw.
_VALID_CODES = ("valid", "0", "1", "0.0", "1.0")


def _find_position(names: list[str], eye: str, axis: str, unit: str = "px") -> str:
    """Return the key of a position on the display (DACS, ADCS), not on the stimulus (MCS)."""
    suffix = rf"(_[(\[](dacs|adcs)?_?{unit}[)\]])" + ("?" if unit == "px" else "")
    return find_column(names, rf"gaze_?point_?({eye}_?{axis}|{axis}_?{eye}){suffix}")


def _has_position(names: list[str], eye: str) -> bool:
    return all(_find_position(names, eye, axis) for axis in "xy")


def _is_header(names: list[str], *, is_studio: bool) -> bool:
    return bool(
        find_column(names, *_TIME_PATTERNS)
        and find_column(names, "gazepoint.*" if is_studio else "gaze_point.*")
        and any(_has_position(names, eye) for eye in ("", *_EYES))
    )


def _find_samples(table: Table) -> np.ndarray:
    """Return a mask that excludes the rows of events and of other sensors."""
    if "sensor" in table:
        return table["sensor"].str.fullmatch("eye ?tracker", case=False).to_numpy()
    flags = [name for name in table.names if re.fullmatch("validity_?(left|right)", name)]
    if flags:
        return ~np.all([is_missing(table[name]) for name in flags], axis=0)
    event_pattern = "(studio|mouse|keypress|external)?event"
    events = [name for name in table.names if re.fullmatch(event_pattern, name)]
    return np.all([np.ones(len(table), bool), *(is_missing(table[name]) for name in events)], 0)


def _find_eyes(table: Table) -> dict[str, EyeColumns]:
    validity = {eye: dict[str, np.ndarray]() for eye in ("", *_EYES)}
    for eye in _EYES:
        if key := find_column(table.names, f"validity_?{eye}"):
            validity[eye] = {key: table[key].str.lower().isin(_VALID_CODES).to_numpy()}
    if validity["left"] and validity["right"]:
        flags = validity["left"] | validity["right"]
        validity[""] = dict.fromkeys(flags, np.any(list(flags.values()), axis=0))
    eyes = [eye for eye in _EYES if _has_position(table.names, eye)] or [""]
    return {
        eye: EyeColumns(
            _find_position(table.names, eye, "x"),
            _find_position(table.names, eye, "y"),
            validity[eye],
        )
        for eye in eyes
    }


@dataclass(frozen=True, eq=False)
class _GeometryFinder:
    """Derives a recording's geometry from the columns in pixels and in millimetres."""

    table: Table
    cache: dict[str, np.ndarray] = field(default_factory=dict)

    def _get_values(self, key: str, rows: np.ndarray) -> np.ndarray:
        if not key:
            return np.full(len(rows), np.nan)
        if key not in self.cache:
            self.cache[key] = parse_measurements(self.table, key)
        return self.cache[key][rows]

    def _find_resolution(self, row: int) -> list[str]:
        patterns = [f"recording_?resolution{side}" for side in ("_width.*", "_height.*", "")]
        keys = filter(None, (find_column(self.table.names, pattern) for pattern in patterns))
        return re.findall(r"\d+(?:\.\d+)?", " ".join(self.table[key].iloc[row] for key in keys))

    def _find_pixel_size_mm(self, rows: np.ndarray) -> float:
        """Pixels are square, so the horizontal axis, which has the wider range, suffices."""
        for eye in _EYES:
            pixels = self._get_values(_find_position(self.table.names, eye, "x"), rows)
            millimetres = self._get_values(_find_position(self.table.names, eye, "x", "mm"), rows)
            is_usable = (pixels > 100) & (millimetres > 0)
            if is_usable.any():
                return float(np.median(millimetres[is_usable] / pixels[is_usable]))
        return np.nan

    def _find_distance_cm(self, rows: np.ndarray) -> float | None:
        patterns = (r"eye_?pos(ition)?_?{}_?z_[(\[](dacs|adcs)_?mm[)\]]", "distance{}")
        keys = [
            find_column(self.table.names, *(pattern.format(eye) for pattern in patterns))
            for eye in _EYES
        ]
        distances = np.concatenate([self._get_values(key, rows) for key in keys])
        distances = distances[distances > 0]
        return float(np.median(distances)) / 10 if len(distances) else None

    def __call__(self, rows: np.ndarray) -> Geometry:
        screen_px = make_pair(self._find_resolution(rows[0]))
        pixel_size_cm = self._find_pixel_size_mm(rows) / 10
        screen_cm = make_pair(np.multiply(screen_px, pixel_size_cm)) if screen_px else None
        return Geometry(screen_px, screen_cm, self._find_distance_cm(rows))


def _describe_table(_: TableFile, table: Table) -> Layout:
    samples = table.select_rows(_find_samples(table))
    return Layout(
        samples,
        find_column(table.names, *_TIME_PATTERNS),
        _find_eyes(samples),
        groups=find_groups(table, observer="participant_?name", recording="recording_?name"),
        find_geometry=_GeometryFinder(samples),
        dropped_rows={"event or other sensor": len(table) - len(samples)},
    )


PRO_LAB = TableReader("Tobii Pro Lab", partial(_is_header, is_studio=False), _describe_table)
STUDIO = TableReader("Tobii Studio", partial(_is_header, is_studio=True), _describe_table)
