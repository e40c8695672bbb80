"""The text that tells how the inputs of an analysis were read."""

from glancelab.analysis.readers.summary import LayoutSummary, ReadingSummary
from glancelab.errors import format_count
from glancelab.report.gaze_reading import format_dropped_rows, format_gaze_reading
lazy from glancelab.shape.gaze_files.protocol import GazeReading

_UNIT_NAMES = {"s": "seconds", "ms": "milliseconds"}


def _format_layout(layout: LayoutSummary) -> str:
    files = layout.files[0] if len(layout.files) == 1 else format_count(len(layout.files), "file")
    # A trial table of ours names every column by its role.
    if layout.format == "glancelab" and list(layout.columns) == list(layout.columns.values()):
        return f"Read {files} (format: {layout.format})."
    roles = [
        f"{role}={column}"
        + (f" (in {_UNIT_NAMES[layout.time_unit]})" if role == "rt" and layout.time_unit else "")
        for role, column in layout.columns.items()
    ]
    columns = f" Columns: {'; '.join(roles)}." if roles else ""
    return f"Read {files} (format: {layout.format}).{columns}"


def format_reading(reading: ReadingSummary | GazeReading) -> list[str]:
    """Return a line for each layout, one for the totals, and one for the dropped rows."""
    if not isinstance(reading, ReadingSummary):
        return format_gaze_reading(reading)
    lines = [_format_layout(layout) for layout in reading.layouts]
    observers = format_count(reading.observer_count, "observer")
    lines.append(f"Found {observers} and {format_count(reading.trial_count, 'trial')}.")
    return lines + format_dropped_rows(reading.dropped_rows)
