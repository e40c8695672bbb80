"""The text that tells how a gaze file was read."""

from collections.abc import Mapping

from glancelab.errors import format_count, format_list
lazy from glancelab.shape.gaze_files.protocol import GazeReading


def format_dropped_rows(row_counts: Mapping[str, int]) -> list[str]:
    """Return a line with the number of dropped rows for each reason, or none if there are none."""
    counts = [f"{count:,} ({reason})" for reason, count in row_counts.items()]
    return [f"Dropped rows: {format_list(counts, len(counts))}."] if counts else []


def format_gaze_reading(reading: GazeReading) -> list[str]:
    """Return lines for the format and columns, the units, the totals and the dropped rows."""
    roles = "; ".join(f"{role}={column}" for role, column in reading.columns.items())
    time_unit = reading.time_unit + (" (inferred)" if reading.is_time_unit_inferred else "")
    rates = format_list([f"{rate:,}" for rate in reading.rates_hz])
    lines = [
        f"Read {reading.file} (format: {reading.format}). Columns: {roles}.",
        f"Time unit: {time_unit}. Position unit: {reading.position_unit}, "
        f"y {reading.y_direction}." + (f" Eye: {reading.eye}." if reading.eye else ""),
    ]
    if reading.geometry:
        label = "Geometry" if len(reading.geometry) == 1 else "Geometry (varies; the first)"
        lines.append(f"{label}: {reading.geometry[0]}.")
    lines.append(
        f"Found {format_count(reading.recording_count, 'recording')} and "
        f"{format_count(reading.sample_count, 'sample')}"
        + (f" at {rates} Hz" if rates else "")
        + f", of which {reading.lost_count:,} are lost."
    )
    return lines + format_dropped_rows(reading.dropped_rows)
