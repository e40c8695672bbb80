"""PsyToolkit's data: a file per participant, without a header, with spaces between values."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from glancelab.analysis.readers.protocol import ParsedFile, TrialFile, TrialRows
from glancelab.analysis.readers.psytoolkit_script import find_save_lines, name_columns
from glancelab.analysis.readers.roles import (
    NO_COLUMN,
    TIME_ROLES,
    find_columns_by_alias,
    format_column_option,
)
from glancelab.analysis.readers.screen_logs import MAX_LAPSE_FRACTION
from glancelab.data.tables.files import TableFile
from glancelab.data.tables.grid import NoHeaderError
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import parse_numbers
from glancelab.errors import GlancelabError, format_count

_DATA_FILE_NAME = re.compile(r"(?P<experiment>.+)\.[\d-]+\.data\.(?P<participant>[\w-]+)\.txt")
_CORRECT, _WRONG, _TIMEOUT = _STATUS_CODES = ("1", "2", "3")
_HEAD_CHARACTERS = 4096
_MIN_DEADLINE_COUNT = 3


def _is_survey_header(names: list[str]) -> bool:
    return {"participant", "time_start", "time_end", "time_total"} <= set(names)


def _has_numbered_roles(file: TrialFile) -> bool:
    names = filter(None, file.user_columns.values())
    return any(re.fullmatch(r"(column_)?\d+", name) for name in names)


def _resembles_data(file: TrialFile) -> bool:
    """Return whether a file that was renamed has integers in every row, and so no header."""
    if file.path.suffix.lower() != ".txt" or "n_correct" in file.user_columns:
        return False
    lines = file.text[:_HEAD_CHARACTERS].splitlines()
    rows = list(filter(None, map(str.split, lines[:-1] or lines)))
    integer_count = min((sum(map(str.isdecimal, row)) for row in rows), default=0)
    if integer_count < 2 or next(file.path.parent.glob("*.data.*.txt"), None):
        return False
    if _has_numbered_roles(file) or find_save_lines(file.path, ""):
        return True
    if len(set(map(len, rows))) != 1:
        return False
    columns = [set(column) for column in zip(*rows, strict=True)]
    # Three numbers could be psignifit's counts.
    has_status = any(column <= set(_STATUS_CODES) for column in columns)
    return has_status and (len(columns) > 3 or rows[0][0][0].isalpha())


def _split_tables(file: TrialFile, experiment: str) -> list[Table]:
    """Return a table for each width of row, because each task has its own `save` command."""
    rows_by_width: dict[int, dict[int, list[str]]] = defaultdict(dict)
    for line, text in enumerate(file.text.splitlines(), 1):
        if cells := text.split():
            rows_by_width[len(cells)][line] = cells
    save_lines = find_save_lines(file.path, experiment)
    tables = []
    for width, rows in rows_by_width.items():
        names = name_columns(save_lines, width)
        for name in filter(None, file.user_columns.values()):
            number = name.removeprefix("column_")
            if number.isdecimal() and 1 <= int(number) <= width:
                names[int(number) - 1] = name
        columns = zip(names, zip(*rows.values(), strict=True), strict=True)
        tables.append(Table.from_columns(file.path, columns, list(rows)))
    return tables


def _read_survey_row(data_path: Path) -> Mapping[str, str]:
    """Return the row of the survey's `data.csv` that names `data_path`, if there is one."""
    for directory in data_path.absolute().parents[:2]:
        survey = TableFile(directory / "data.csv")
        if survey.path.is_file() and survey.has_header(_is_survey_header):
            cells = survey.read_table(_is_survey_header, "a survey's columns").cells
            for _, row in cells[cells.eq(data_path.name).any(axis="columns")].iterrows():
                return {str(name): cell for name, cell in row.items()}
    return {}


def _describe_session(file: TrialFile, name_parts: Mapping[str, str]) -> dict[str, str]:
    """Return the columns that are constant in a file: observer, task and requested answers."""
    requested_names = set(filter(None, file.user_columns.values()))
    needs_survey = not name_parts or any(":" in name for name in requested_names)
    survey_row = _read_survey_row(file.path) if needs_survey else {}
    # A survey also holds names and addresses, so only the requested answers are copied.
    columns = {name: survey_row[name] for name in requested_names & set(survey_row)}
    participant = name_parts.get("participant") or survey_row.get("participant")
    if participant:
        columns["participant"] = participant.removeprefix("s.").removesuffix(".txt")
    if name_parts:
        columns["experiment"] = name_parts["experiment"]
    return columns


def _holds_status(table: Table, name: str | None) -> bool:
    return name is not None and name in table and bool(table[name].isin(_STATUS_CODES).all())


def _check_timeouts_are_misses(table: Table) -> None:
    """Refuse STATUS as the score of a task with one key, where a time-out can be correct."""
    is_timeout = table["status"] == _TIMEOUT
    if is_timeout.mean() > MAX_LAPSE_FRACTION and not (table["status"] == _WRONG).any():
        raise GlancelabError(
            f"{table.path}: STATUS has {format_count(is_timeout.sum(), 'time-out')} and no wrong "
            "key, so time-outs may be correct no-go trials. Give "
            f"{format_column_option('correct', 'status')} to count them as misses, or "
            f"{format_column_option('correct', NO_COLUMN)} to analyse response times only."
        )


def _assign_scores(file: TrialFile, table: Table) -> tuple[Table, str | None]:
    """Return the table and its column of scores, which is 1 or 0. The script's own score wins."""
    if "correct" in file.user_columns:
        name = file.user_columns["correct"]
    else:
        for error_name in {"error", "errorstatus", "error_status"} & set(table.names):
            if table[error_name].isin(["0", "1"]).all():
                scores = np.where(table[error_name] == "0", "1", "0")
                return table.assign_column("correct", scores, f"(not {error_name})"), "correct"
        script_names = find_columns_by_alias("correct", table.names)
        name = next((name for name in script_names if table[name].isin(["0", "1"]).all()), None)
        if name is None and _holds_status(table, "status"):
            _check_timeouts_are_misses(table)
            name = "status"
    if name and _holds_status(table, name):
        table = table.assign_column(name, np.where(table[name] == _CORRECT, "1", "0"))
    return table, name


def _find_timeouts(file: TrialFile, table: Table, rt_name: str) -> tuple[np.ndarray, list[str]]:
    """Return a mask of the rows whose time is the deadline, and a note if it was inferred."""
    for name in ("status", file.user_columns.get("correct")):
        if name and _holds_status(table, name):
            return (table[name] == _TIMEOUT).to_numpy(), []
    if rt_name in table:
        times = parse_numbers(table, rt_name, allow_missing=True)
        is_longest = times == times.max()
        if is_longest.sum() >= _MIN_DEADLINE_COUNT:
            return is_longest, [
                f"Read the repeated longest time, {times.max():g} ms, as time-outs."
            ]
    return np.zeros(len(table), bool), []


def _make_unnamed_error(file: TrialFile) -> GlancelabError:
    cells = file.text.lstrip().partition("\n")[0].split()[:30]
    first_row = " ".join(f"{number}={cell[:40]}" for number, cell in enumerate(cells, 1))
    # In a directory, a file that only resembles data is passed over.
    error_type = GlancelabError if _DATA_FILE_NAME.fullmatch(file.path.name) else NoHeaderError
    return error_type(
        f"{file.path}: PsyToolkit data have no header, and no .psy script beside them names a "
        f"STATUS column. Give columns by number, as {format_column_option('correct', 'NUMBER')} "
        f"and {format_column_option('rt', 'NUMBER')}. The first row is: {first_row}."
    )


class PsyToolkitReader:
    """Reads one participant's file. STATUS is 1 if correct, 2 if wrong and 3 for a time-out."""

    name = "PsyToolkit"

    def recognize(self, file: TrialFile) -> bool:
        """Return whether the file has PsyToolkit's name or layout, or is a survey's table."""
        return (
            bool(_DATA_FILE_NAME.fullmatch(file.path.name))
            or file.has_header(_is_survey_header)
            or _resembles_data(file)
        )

    def read(self, file: TrialFile) -> ParsedFile:
        """Return the trials, with columns named by the script or numbered by the user."""
        if file.has_header(_is_survey_header):
            raise NoHeaderError(
                f"{file.path}: a PsyToolkit survey's table only names the files of trials. Give "
                "the directory that holds the survey and those files."
            )
        if not file.text.strip():
            raise NoHeaderError(f"{file.path}: the file is empty.")
        match = _DATA_FILE_NAME.fullmatch(file.path.name)
        name_parts = match.groupdict() if match else {}
        session_columns = _describe_session(file, name_parts)
        user_times = (file.user_columns.get(role) for role in ("rt", *TIME_ROLES))
        rt_name = next(filter(None, user_times), "rt")
        parts = []
        notes = []
        unscored_count = 0
        for table in _split_tables(file, name_parts.get("experiment", "")):
            is_timeout, timeout_notes = _find_timeouts(file, table, rt_name)
            table, score_name = _assign_scores(file, table)
            is_time_only = rt_name in table and bool({*file.user_columns} & {"correct", "rt"})
            if score_name not in table and (score_name or not is_time_only):
                unscored_count += len(table)
                continue
            # After a time-out, RT is the deadline and KEY is left from an earlier trial.
            for name in {rt_name, file.user_columns.get("response") or "response"} & {*table.names}:
                table = table.assign_column(name, table[name].mask(is_timeout, ""))
            for name, value in session_columns.items():
                table = table.assign_column(name, value)
            parts.append(TrialRows(table, {"correct": score_name, "rt": rt_name}))
            notes += timeout_notes
        if not parts:
            raise _make_unnamed_error(file)
        return ParsedFile(parts, "ms", True, {"row without a status": unscored_count}, notes)
