"""Describing the columns of a table of gaze samples, and overriding them with the user's."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from glancelab.data.tables.table import Table, normalize_column_name
from glancelab.data.tables.values import parse_booleans
from glancelab.errors import GlancelabError, format_list
from glancelab.shape.gaze_files.geometry import Geometry
from glancelab.shape.gaze_files.protocol import Coordinates
from glancelab.shape.gaze_files.settings import PositionUnit, TimeUnit
from glancelab.validation.options import format_entry, format_option

# The roles of each eye's x and y columns.
POSITION_ROLES = {"": ("x", "y"), "left": ("left_x", "left_y"), "right": ("right_x", "right_y")}
ROLES = ("time", "x", "y", "left_x", "left_y", "right_x", "right_y", "valid", "observer", "trial")
TIME_UNIT_PATTERNS: dict[TimeUnit, str] = {
    "s": "s|secs?|seconds",
    "ms": "ms|msec|milliseconds",
    "us": "us|μs|usec|microseconds",
    "ns": "ns|nanoseconds",
}
POSITION_UNIT_PATTERNS: dict[PositionUnit, str] = {
    "pixels": "(?:[a-z]+cs)?px|pix|pixels?",
    "degrees": "deg|degrees?|dva",
    "normalized": "(?:[a-z]+cs)?norm|normali[sz]ed",
}


@dataclass(frozen=True, eq=False)
class EyeColumns:
    """The keys of one eye's position, and masks of valid rows by the key of their source."""

    x: str
    y: str
    validity: Mapping[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Layout:
    """What a format knows about a table.

    Attributes
    ----------
    table : Table
        The rows that are samples.
    time : str
        The key of the timestamps.
    eyes : mapping of str to EyeColumns
        Keyed as `RawRecording.positions`.
    coordinates : Coordinates
    time_unit : str, optional
        If None, it is taken from the header, or else inferred from the steps.
    groups : mapping of str to str
        The role and key of each column in which a change starts a new recording.
    find_geometry : callable
        Receives the row positions of one recording, and returns the geometry that the file states.
    dropped_rows : dict of str to int
        The count of rows removed from `table`, by reason.
    max_jitter_seconds : float
        Samples that are out of order by up to this interval are sorted.
    restarts_clock : bool
        Whether a larger step back starts a new recording. Otherwise it is an error.
    is_unit_assumed : bool
        Whether nothing states that the positions are pixels.
    """

    table: Table
    time: str
    eyes: Mapping[str, EyeColumns]
    coordinates: Coordinates = field(default_factory=Coordinates)
    time_unit: TimeUnit | None = None
    groups: Mapping[str, str] = field(default_factory=dict)
    find_geometry: Callable[[np.ndarray], Geometry] = lambda _: Geometry()
    dropped_rows: dict[str, int] = field(default_factory=dict)
    max_jitter_seconds: float = 0.1
    restarts_clock: bool = False
    is_unit_assumed: bool = False


def find_column(names: Iterable[str], *patterns: str) -> str:
    """Return the first column key that matches the earliest of `patterns`, or ""."""
    matches = (name for pattern in patterns for name in names if re.fullmatch(pattern, name))
    return next(matches, "")


def find_groups(table: Table, **patterns: str) -> dict[str, str]:
    """Return the key of the column that matches each role's pattern, where there is one."""
    keys = {role: find_column(table.names, pattern) for role, pattern in patterns.items()}
    return {role: key for role, key in keys.items() if key}


def find_unit[Unit](key: str, patterns: Mapping[Unit, str]) -> Unit | None:
    """Return the unit that is a word of the column key, as in `x_px` or `time_[ms]`."""
    words = re.findall(r"[^\W_]+", key)
    return next((unit for unit, pattern in patterns.items() if find_column(words, pattern)), None)


def resolve_columns(table: Table, columns: Mapping[str, str]) -> dict[str, str]:
    """Return the key of each header in `columns`."""
    for role, header in columns.items():
        if normalize_column_name(header) not in table:
            raise GlancelabError(
                f"{table.path}: {format_entry('columns', role, header)} names no column. "
                f"Its columns are: {format_list(list(map(table.get_header, table.names)), 40)}."
            )
    return {role: normalize_column_name(header) for role, header in columns.items()}


def _override_positions(layout: Layout, keys: Mapping[str, str]) -> Layout:
    eyes = {}
    for eye, (x_role, y_role) in POSITION_ROLES.items():
        default = layout.eyes.get(eye, EyeColumns("", ""))
        if x_role not in keys and y_role not in keys:
            continue
        x = keys.get(x_role, default.x)
        y = keys.get(y_role, default.y)
        if not (x and y):
            raise GlancelabError(
                f"{layout.table.path}: give both {format_entry('columns', x_role, 'NAME')} and "
                f"{format_entry('columns', y_role, 'NAME')}."
            )
        eyes[eye] = EyeColumns(x, y, default.validity)
    if not eyes:
        return layout
    if "" in eyes and len(eyes) > 1:
        raise GlancelabError(
            f"{format_option('columns')} takes either x and y, or each eye's columns; got both."
        )
    unit = find_unit(next(iter(eyes.values())).x, POSITION_UNIT_PATTERNS)
    if unit and unit != layout.coordinates.unit:
        return replace(layout, eyes=eyes, coordinates=Coordinates(unit), is_unit_assumed=False)
    return replace(
        layout, eyes=eyes, is_unit_assumed=not unit and layout.coordinates.unit == "pixels"
    )


def override_layout(layout: Layout, columns: Mapping[str, str]) -> Layout:
    """Return `layout` with the headers that the user chose for some of `ROLES`."""
    keys = resolve_columns(layout.table, columns)
    layout = _override_positions(layout, keys)
    if keys.get("time", layout.time) != layout.time:
        layout = replace(layout, time=keys["time"], time_unit=None)
    if "valid" in keys:
        is_valid = parse_booleans(layout.table, keys["valid"]).to_numpy(bool, na_value=False)
        eyes = {
            eye: replace(eye_columns, validity={keys["valid"]: is_valid})
            for eye, eye_columns in layout.eyes.items()
        }
        layout = replace(layout, eyes=eyes)
    groups = {role: keys[role] for role in ("observer", "trial") if role in keys}
    defaults = {role: key for role, key in layout.groups.items() if key not in groups.values()}
    return replace(layout, groups=defaults | groups)
