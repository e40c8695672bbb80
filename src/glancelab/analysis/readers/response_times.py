"""Converting a column of response times to seconds."""

import re
from dataclasses import dataclass

import numpy as np

from glancelab.analysis.readers.protocol import TimeUnit
from glancelab.analysis.readers.roles import format_column_option
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import parse_numbers
from glancelab.errors import GlancelabError, format_count

_UNIT_PATTERNS: dict[TimeUnit, str] = {
    "ms": r"(^|[^a-z]|^rt|time)(ms|msec|millis|milliseconds)\W*$",
    "s": r"(^|[^a-z])(s|secs?|seconds)\W*$",
}
# A median between these could be a slow response in seconds or a fast one in milliseconds.
_OUTLIER_FACTOR = 10
_MAX_MEDIAN_SECONDS = 10
MIN_MEDIAN_MILLISECONDS = 150


@dataclass(frozen=True, eq=False)
class ResponseTimes:
    """Times in seconds, with NaN where there is none, and the unit that the file uses."""

    seconds: np.ndarray
    unit: TimeUnit | None
    notes: tuple[str, ...]


def parse_response_times(table: Table, name: str, unit: TimeUnit | None) -> ResponseTimes:
    """Read the column `name`. Without `unit`, only one that cannot be mistaken is assumed."""
    values = parse_numbers(table, name, allow_missing=True)
    header = table.get_header(name)
    notes = []
    # Programs write 0 or a negative number where no response was made.
    is_placeholder = values <= 0
    if placeholder_count := int(is_placeholder.sum()):
        notes.append(
            f"In {header}, read {format_count(placeholder_count, 'time')} of 0 or less as missing."
        )
        values[is_placeholder] = np.nan
    if unit is None:
        named_units = (key for key, pattern in _UNIT_PATTERNS.items() if re.search(pattern, name))
        unit = next(named_units, None)
    median = np.nan if np.isnan(values).all() else np.nanmedian(values)
    if unit is None and not np.isnan(median):
        if _MAX_MEDIAN_SECONDS < median < MIN_MEDIAN_MILLISECONDS:
            raise GlancelabError(
                f"{table.path}: the times in {header} (median {median:g}) could be seconds or "
                f"milliseconds. Give {format_column_option('rt_s', header)} or "
                f"{format_column_option('rt_ms', header)}."
            )
        unit = "s" if median <= _MAX_MEDIAN_SECONDS else "ms"
    if slow_count := int(np.sum(values > _OUTLIER_FACTOR * median)):
        notes.append(
            f"Kept {format_count(slow_count, 'time')} in {header} of over {_OUTLIER_FACTOR} times "
            "the median. Check that those rows are trials."
        )
    return ResponseTimes(values / 1000 if unit == "ms" else values, unit, tuple(notes))


def verify_time_unit(table: Table, name: str, unit: TimeUnit) -> TimeUnit:
    """Return the `unit` that a standard states, unless the column `name` contradicts it."""
    values = parse_numbers(table, name, allow_missing=True)
    times = values[values > 0]
    if len(times) and np.median(times) >= MIN_MEDIAN_MILLISECONDS:
        return "ms"
    return "s" if len(times) and np.median(times) <= _MAX_MEDIAN_SECONDS else unit
