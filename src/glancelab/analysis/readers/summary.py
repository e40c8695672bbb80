"""The account of how the inputs of an analysis were read."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from glancelab.analysis.readers.conversion import FileReading
from glancelab.analysis.selection import find_unusable_rows


@dataclass(frozen=True)
class LayoutSummary:
    """Inputs that were read alike.

    Attributes
    ----------
    format : str
    files : tuple of str
    columns : mapping of str to str
        The column that was used for each role.
    time_unit : str or None
        The unit of response times in the files: "s" or "ms".
    """

    format: str
    files: tuple[str, ...]
    columns: Mapping[str, str]
    time_unit: str | None


@dataclass(frozen=True)
class ReadingSummary:
    """How the inputs were read, and what was found.

    Attributes
    ----------
    layouts : tuple of LayoutSummary
    observer_count, trial_count : int
        Those that remain after rows are dropped.
    dropped_rows : mapping of str to int
        The number of rows that do not count, by reason.
    """

    layouts: tuple[LayoutSummary, ...]
    observer_count: int
    trial_count: int
    dropped_rows: Mapping[str, int]

    @classmethod
    def from_trials(cls, trials: pd.DataFrame) -> ReadingSummary:
        """Return the summary that `read_trials` stored in `trials.attrs`."""
        fields = trials.attrs["reading"]
        layouts = tuple(LayoutSummary(**layout) for layout in fields["layouts"])
        return cls(**fields | {"layouts": layouts})


def summarize_readings(readings: Sequence[FileReading], trials: pd.DataFrame) -> ReadingSummary:
    """Describe `readings`, which were merged into `trials`."""
    files_by_layout = defaultdict(list)
    dropped_rows = Counter[str]()
    for reading in readings:
        columns = tuple((role, ", ".join(headers)) for role, headers in reading.columns.items())
        files_by_layout[reading.format_name, columns, reading.time_unit].append(
            str(reading.path or "a DataFrame")
        )
        dropped_rows.update(reading.dropped_rows)
    layouts = tuple(
        LayoutSummary(format_name, tuple(files), dict(columns), time_unit)
        for (format_name, columns, time_unit), files in files_by_layout.items()
    )
    row_count = sum(len(reading.trials) for reading in readings)
    dropped_rows["copy of a row in another input"] = row_count - len(trials)
    is_usable = pd.Series(True, trials.index)
    for reason, is_unusable in find_unusable_rows(trials).items():
        dropped_rows[reason] += int(is_unusable.sum())
        is_usable &= ~is_unusable
    observer_count = len(set(trials["observer"].to_numpy()[is_usable]))
    return ReadingSummary(layouts, observer_count, int(is_usable.sum()), dict(+dropped_rows))
