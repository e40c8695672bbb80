"""Reading a DataFrame as a file with the same cells would be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from glancelab.analysis.readers.conversion import FileReading
from glancelab.analysis.readers.own_table import has_standard_columns
from glancelab.analysis.readers.protocol import TrialFile
from glancelab.analysis.readers.registry import read_with_registry
from glancelab.analysis.readers.response_times import MIN_MEDIAN_MILLISECONDS
from glancelab.analysis.readers.roles import assign_roles, parse_user_columns
from glancelab.data.tables.frames import tabulate_frame
from glancelab.data.tables.grid import Grid

_MAIN_ROLES = ("observer", "truth", "response", "correct", "rt")


@dataclass(frozen=True, eq=False)
class _FrameFile(TrialFile):
    frame: pd.DataFrame = field(kw_only=True)

    @cached_property
    def is_text(self) -> bool:
        return False

    @cached_property
    def grids(self) -> Sequence[Grid]:
        return [tabulate_frame(self.path, self.frame)]


def _follows_trial_table(file: _FrameFile) -> bool:
    """Return whether the main columns already have the trial table's names, types and units."""
    frame = file.frame
    table = file.read_table(any, "named columns")
    if "correct" in frame:
        if not frame["correct"].dropna().astype(object).isin([0, 1]).all():
            return False
    elif "observer" not in frame or {"truth", "response"} <= set(frame.columns):
        return False
    if "rt" in frame:
        times = frame["rt"].dropna().infer_objects()
        if len(times) and (
            times.dtype.kind not in "fiu" or times.median() >= MIN_MEDIAN_MILLISECONDS
        ):
            return False
    roles = assign_roles(table, {}, {})
    return all(role in frame for role in _MAIN_ROLES if role in roles)


def read_dataframe(frame: pd.DataFrame, columns: Mapping[str, str | None]) -> FileReading:
    """Return the trials of `frame`. A trial table is returned unchanged.

    Parameters
    ----------
    frame : DataFrame
    columns : mapping of str to str
        The column for each role that the user gave.
    """
    file = _FrameFile(Path("DataFrame"), parse_user_columns(columns), frame=frame)
    names = set(filter(None, file.user_columns.values()))
    # Columns that are meant for the files beside a trial table do not apply to it.
    is_remapped = bool(columns) and file.has_header(names.issubset)
    is_standard = has_standard_columns(frame.columns.tolist())
    if frame.empty or (not is_remapped and (is_standard or _follows_trial_table(file))):
        return FileReading(None, "trial table", frame, {}, None, {}, ())
    return replace(read_with_registry(file), path=None)
