"""The conversion that every format shares: from text cells to a checked trial table."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from glancelab.analysis.caveats import Caveat
from glancelab.analysis.readers.practice import find_phases
from glancelab.analysis.readers.protocol import ParsedFile, TimeUnit, TrialFile, TrialRows
from glancelab.analysis.readers.response_times import parse_response_times
from glancelab.analysis.readers.roles import (
    NUMERIC_ROLES,
    ROLES,
    TIME_ROLES,
    assign_roles,
    format_column_option,
)
from glancelab.analysis.readers.scoring import (
    check_score_column,
    clear_timeout_codes,
    decode_scores,
    find_trial_rows,
    score_responses,
)
from glancelab.analysis.readers.totals import remove_total_rows
from glancelab.data.tables.grid import NoHeaderError
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import (
    BOOLEAN_WORDS,
    MISSING,
    MISSING_LABELS,
    map_cells,
    map_labels,
    parse_boolean,
    parse_booleans,
    parse_labels,
    parse_numbers,
)
from glancelab.data.trial_table import TEXT_COLUMNS
from glancelab.errors import GlancelabError, format_count, format_list

_PATH_COLUMNS = ("source_file", "stimulus_file")
# Unlike a number, an id such as 007 has leading zeros.
_PLAIN_NUMBER = re.compile(r"[+\-−]?((0|[1-9]\d*)([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_TYPE_SAMPLE_SIZE = 1000


@dataclass(frozen=True, eq=False)
class FileReading:
    """The trials of one file, and how they were read.

    Attributes
    ----------
    path : Path or None
        None for a table in memory.
    format_name : str
    trials : DataFrame
        With the trial table's column names, before observers and labels are matched across files.
    columns : mapping of str to tuple of str
        For each role, the file's column. There are several if tasks have their own.
    time_unit : {"s", "ms"} or None
        The unit of response times in the file.
    dropped_rows : mapping of str to int
        The number of rows that were left out, by reason.
    notes : tuple of str
    """

    path: Path | None
    format_name: str
    trials: pd.DataFrame
    columns: Mapping[str, tuple[str, ...]]
    time_unit: TimeUnit | None
    dropped_rows: Mapping[str, int]
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _ConvertedRows:
    trials: pd.DataFrame
    headers: dict[str, str]
    time_unit: TimeUnit | None
    dropped_count: int
    notes: list[str]


def convert_file(file: TrialFile, format_name: str, parsed: ParsedFile) -> FileReading:
    """Assign roles, check them against the data, and give each column its type."""
    dropped_rows = Counter(parsed.dropped_rows)
    parts = []
    for rows in parsed.parts:
        table = remove_total_rows(rows.table)
        dropped_rows["total or mean"] += len(rows.table) - len(table)
        if len(table):
            parts.append(_convert_rows(file, parsed, TrialRows(table, rows.roles)))
    if parts and not any({"correct", "response", "rt"} & set(p.headers) for p in parts):
        raise NoHeaderError(
            f"{file.path}: it holds no trials with a score, a response or a time. Its columns are: "
            f"{format_list(file.guess_columns(), 20)}. Name one with "
            f"{format_column_option('correct', 'NAME')}; other roles are truth, response, rt_s "
            "and rt_ms."
        )
    if not any(len(part.trials) for part in parts):
        raise NoHeaderError(f"{file.path}: it holds no trials.")
    trials = parts[0].trials
    if len(parts) > 1:
        trials = pd.concat([part.trials for part in parts]).sort_index(kind="stable")
    for name in trials.columns.intersection(_PATH_COLUMNS):
        paths = {text: str(file.path.parent / str(text)) for text in trials[name].dropna().unique()}
        trials[name] = trials[name].map(paths)
    dropped_rows["no trial or no score"] += sum(part.dropped_count for part in parts)
    columns = {
        role: tuple(dict.fromkeys(part.headers[role] for part in parts if role in part.headers))
        for role in ROLES
    }
    return FileReading(
        file.path,
        format_name,
        trials.reset_index(drop=True),
        {role: headers for role, headers in columns.items() if headers},
        next((part.time_unit for part in parts if part.time_unit), None),
        {reason: int(count) for reason, count in dropped_rows.items() if count},
        tuple(dict.fromkeys([*parsed.notes, *(note for part in parts for note in part.notes)])),
    )


def _convert_rows(file: TrialFile, parsed: ParsedFile, rows: TrialRows) -> _ConvertedRows:
    table = rows.table
    roles = assign_roles(table, rows.roles, file.user_columns)
    table = decode_scores(clear_timeout_codes(table, roles), roles)
    if "correct" not in file.user_columns and not rows.roles.get("correct"):
        roles = check_score_column(table, roles)
    notes = []
    is_timeout = np.zeros(len(table), bool)
    if not parsed.all_rows_are_trials:
        is_trial, is_timeout = find_trial_rows(table, roles)
        if not is_trial.all():
            table = table.select_rows(is_trial)
            is_timeout = is_timeout[is_trial]
        if timeout_count := int(is_timeout.sum()):
            notes.append(
                f"Read {format_count(timeout_count, 'row')} without any outcome as missed trials."
            )
    headers = {role: table.get_header(name) for role, name in roles.items()}
    columns = score_responses(table, roles, is_timeout)
    if (
        "correct" not in columns
        and "correct" not in file.user_columns
        and not parsed.all_rows_are_trials
    ):
        notes.append(
            Caveat(
                "No column scores the responses, so there is no accuracy. Name one with "
                f"{format_column_option('correct', 'NAME')} or "
                f"{format_column_option('truth', 'NAME')}."
            )
        )
    time_unit = None
    if "rt" in roles:
        times = parse_response_times(table, roles["rt"], _get_time_unit(file, parsed, rows, roles))
        if "response" in columns and not (is_miss := pd.isna(columns["response"])).all():
            # Some programs log the deadline as the time of a miss.
            times.seconds[is_miss] = np.nan
        columns["rt"] = times.seconds
        time_unit = times.unit
        notes += times.notes
    # None for `phase` says that no column marks practice, or that the format's own values do.
    searches_phases = {**rows.roles, **file.user_columns}.get("phase", "") is not None
    if searches_phases and (phases := find_phases(table, roles)):
        columns["phase"] = phases[0]
        headers["phase"] = table.get_header(phases[1])
    sources = _get_source_columns(table, roles, {**rows.roles, **file.user_columns})
    columns |= {
        name: _convert_column(table, name, source)
        for name, source in sources.items()
        if name not in columns and name != "correct"
    }
    series = {
        name: pd.Series(values, dtype=values.dtype, copy=False) for name, values in columns.items()
    }
    trials = pd.DataFrame(series, index=range(len(table)), copy=False).set_axis(table.lines)
    return _ConvertedRows(trials, headers, time_unit, len(rows.table) - len(table), notes)


def _get_time_unit(
    file: TrialFile, parsed: ParsedFile, rows: TrialRows, roles: Mapping[str, str]
) -> TimeUnit | None:
    for role, unit in TIME_ROLES.items():
        if file.user_columns.get(role):
            return unit
    return parsed.time_unit if roles["rt"] == rows.roles.get("rt") else None


def _get_source_columns(
    table: Table, roles: Mapping[str, str], fixed_roles: Mapping[str, str | None]
) -> dict[str, str]:
    """Return the table's column for each column of the result.

    A column that has a role's name but not that role is kept with the prefix `original_`.
    """
    sources = dict(roles)
    for name in table.names:
        is_row_index = re.fullmatch(r"unnamed:_0(\.\d+)?|\.\.\.1", name)
        if not (name in roles.values() or name in table.ambiguous_names or is_row_index):
            is_reserved = (
                name in roles or name in fixed_roles or name in ("correct", "rt", *NUMERIC_ROLES)
            )
            sources[f"original_{name}" if is_reserved else name] = name
    return sources


def _convert_column(
    table: Table, name: str, source: str
) -> np.ndarray | pd.api.extensions.ExtensionArray:
    if name == "observer":
        ids = _encode_labels(table, source)
        if (has_no_id := ids.isna()).any():
            header = table.get_header(source)
            raise table.make_error(has_no_id, f"no {header}. Fill it in or remove the row.")
        return ids
    if name == "voided":
        return parse_booleans(table, source)
    if name == "excluded":
        return map_cells(table[source], _parse_exclusion)
    if name in NUMERIC_ROLES:
        return parse_numbers(table, source, allow_missing=True)
    return _encode_labels(table, source) if name in TEXT_COLUMNS else _infer_column(table, source)


def _encode_labels(table: Table, name: str) -> pd.Categorical:
    return map_labels(
        table.encode_column(name), lambda cell: None if cell in MISSING_LABELS else cell
    )


def _parse_exclusion(cell: str) -> str | None:
    """Return the reason for an exclusion. R and pandas turn an empty column into NA or FALSE."""
    return None if cell.casefold() in MISSING or parse_boolean(cell) is False else cell


def _has_text_that_parses(cells: pd.Series) -> bool:
    """Return whether a cell is an id with leading zeros, or the label `none`."""
    candidates = cells[cells.str.startswith("0") & ~cells.str.startswith("0.")]
    return bool(candidates.str.match(r"0\d").any() or cells.isin(["none", "None"]).any())


def _infer_column(table: Table, name: str) -> np.ndarray | pd.arrays.BooleanArray:
    """Return numbers or truth values if every cell is one, and otherwise text."""
    cells = table[name]
    sample = cells[:: max(len(cells) // _TYPE_SAMPLE_SIZE, 1)].unique().tolist()
    values = {cell.casefold() for cell in sample if cell not in MISSING_LABELS}
    try:
        if all(_PLAIN_NUMBER.fullmatch(value) or value in MISSING for value in values):
            if not _has_text_that_parses(cells):
                return parse_numbers(table, name, allow_missing=True)
        elif values <= BOOLEAN_WORDS.keys():
            return parse_booleans(table, name)
    except GlancelabError:
        pass  # As text it cannot be misread.
    return parse_labels(cells)
