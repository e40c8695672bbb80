"""The reading that all tabular formats share: from a `Layout` to recordings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from glancelab.data.tables.files import HeaderTest, TableFile
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import parse_numbers
from glancelab.errors import GlancelabError
from glancelab.shape.gaze_files.layout import (
    POSITION_ROLES,
    TIME_UNIT_PATTERNS,
    EyeColumns,
    Layout,
    find_unit,
    override_layout,
)
from glancelab.shape.gaze_files.protocol import RawGaze, RawRecording
from glancelab.shape.gaze_files.settings import GazeSettings
from glancelab.shape.gaze_files.timing import (
    TICKS_PER_SECOND,
    infer_time_unit,
    separate_half_milliseconds,
)
from glancelab.validation.options import format_entry

# EyeLink's programming interface writes -32768 or 1e8 for a lost sample.
_MIN_SENTINEL = 32768


@dataclass(frozen=True)
class TableReader:
    """A `GazeReader` for a format that a header identifies."""

    name: str
    is_header: HeaderTest
    describe: Callable[[TableFile, Table], Layout]

    def can_read(self, file: TableFile) -> bool:
        """Return whether one of the first rows is this format's header."""
        return file.has_header(self.is_header)

    def read(self, file: TableFile, columns: Mapping[str, str], settings: GazeSettings) -> RawGaze:
        """Return the samples."""
        table = file.read_table(self.is_header, f"the columns of {self.name}")
        return read_layout(override_layout(self.describe(file, table), columns), settings)


def parse_measurements(table: Table, key: str) -> np.ndarray:
    """Return a column of numbers, with NaN for missing cells and for SMI's `-`."""
    cells = table[key]
    is_dash = cells == "-"
    if is_dash.any():
        table = table.assign_column(key, cells.mask(is_dash, ""))
    return parse_numbers(table, key, allow_missing=True)


def _parse_positions(table: Table, eye: EyeColumns, *, is_zero_lost: bool) -> np.ndarray:
    positions = np.column_stack([parse_measurements(table, key) for key in (eye.x, eye.y)])
    is_valid = (np.abs(positions) < _MIN_SENTINEL).all(axis=1)
    if is_zero_lost:
        is_valid &= positions.any(axis=1)
    for mask in eye.validity.values():
        is_valid &= mask
    return np.where(is_valid[:, None], positions, np.nan)


def _group_rows(layout: Layout, rows: np.ndarray) -> list[np.ndarray]:
    """Split the row positions `rows` wherever a column of `layout.groups` changes."""
    if not layout.groups:
        return [rows]
    codes = np.array([layout.table[key].factorize()[0][rows] for key in layout.groups.values()])
    is_change = np.diff(codes).any(axis=0)
    if 2 * is_change.sum() > len(rows):  # The recordings are interleaved, as after sorting by time.
        order = np.lexsort(codes[::-1])
        rows = rows[order]
        is_change = np.diff(codes[:, order]).any(axis=0)
    return np.split(rows, np.flatnonzero(is_change) + 1)


def _order_rows(layout: Layout, rows: np.ndarray, seconds: np.ndarray) -> list[np.ndarray]:
    """Return the recordings within one group of rows, each in order of time."""
    restarts = np.flatnonzero(np.diff(seconds[rows]) < -layout.max_jitter_seconds) + 1
    if len(restarts) and not layout.restarts_clock:
        raise layout.table.make_error(
            np.arange(len(seconds)) == rows[restarts[0]],
            f"time goes back in the column {layout.table.get_header(layout.time)}. Name the "
            f"column that separates recordings with {format_entry('columns', 'trial', 'NAME')} or "
            f"{format_entry('columns', 'observer', 'NAME')}.",
        )
    return [part[np.argsort(seconds[part], kind="stable")] for part in np.split(rows, restarts)]


def _get_headers(layout: Layout) -> dict[str, str]:
    get_header = layout.table.get_header
    headers = {"time": get_header(layout.time)}
    for eye, columns in layout.eyes.items():
        x_role, y_role = POSITION_ROLES.get(eye, POSITION_ROLES[""])
        headers |= {x_role: get_header(columns.x), y_role: get_header(columns.y)}
    flags = dict.fromkeys(key for columns in layout.eyes.values() for key in columns.validity)
    if flags:
        headers["valid"] = ", ".join(map(get_header, flags))
    return headers | {role: get_header(key) for role, key in layout.groups.items()}


def _check_pixel_range(layout: Layout, positions: np.ndarray) -> None:
    """Refuse positions of an unstated unit that are too small to be pixels."""
    values = positions[np.isfinite(positions)]
    if len(values) and np.quantile(np.abs(values), 0.95) < 2:
        raise GlancelabError(
            f"{layout.table.path}: most positions are below 2, which is too small for pixels. Give "
            f"{format_entry('settings', 'units', 'normalized')} for fractions of the screen, "
            "or the units degrees or pixels."
        )


def read_layout(layout: Layout, settings: GazeSettings) -> RawGaze:
    """Return the recordings of a table whose columns are known."""
    table = layout.table
    times = parse_measurements(table, layout.time)
    timed_rows = np.flatnonzero(np.isfinite(times))
    if not len(timed_rows):
        raise GlancelabError(f"{table.path}: it holds no samples of gaze.")
    stated_unit = settings.time_unit or layout.time_unit
    stated_unit = stated_unit or find_unit(layout.time, TIME_UNIT_PATTERNS)
    time_unit = stated_unit or infer_time_unit(times[timed_rows])
    if time_unit == "ms":
        times = separate_half_milliseconds(times)
    seconds = times / TICKS_PER_SECOND[time_unit]

    # Trackers write a lost sample as 0, 0, unless that is the centre of the screen.
    is_zero_lost = not (
        (settings.units or layout.coordinates.unit) == "degrees"
        or settings.origin == "center"
        or layout.coordinates.is_origin_centred
    )
    positions = {
        eye: _parse_positions(table, columns, is_zero_lost=is_zero_lost)
        for eye, columns in layout.eyes.items()
    }
    if layout.is_unit_assumed and not settings.units:
        _check_pixel_range(layout, np.vstack(list(positions.values())))

    all_groups = _group_rows(layout, timed_rows)
    # A row that is alone in its group, such as a row of totals, is not a recording.
    groups = [group for group in all_groups if len(group) > 1] or all_groups
    dropped_rows = {
        "no timestamp": len(table) - len(timed_rows),
        "only row of its recording": len(all_groups) - len(groups),
    }
    recordings = []
    for group in groups:
        labels = [f"{role} {table[key].iloc[group[0]]}" for role, key in layout.groups.items()]
        recordings += [
            RawRecording(
                ", ".join(labels) or "all",
                seconds[rows],
                {eye: values[rows] for eye, values in positions.items()},
                layout.find_geometry(rows),
            )
            for rows in _order_rows(layout, group, seconds)
        ]
    return RawGaze(
        recordings,
        _get_headers(layout),
        layout.coordinates,
        time_unit,
        is_time_unit_inferred=not stated_unit,
        dropped_rows=layout.dropped_rows | dropped_rows,
    )
