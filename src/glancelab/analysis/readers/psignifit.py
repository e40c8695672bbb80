"""Counts as psignifit takes them: a level, the number correct and the number of trials."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from glancelab.analysis.readers.protocol import ParsedFile, TrialFile, TrialRows
from glancelab.analysis.readers.roles import ROLES, find_columns_by_alias, strip_separators
from glancelab.data.tables.grid import Grid, Row
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import NUMBER_PATTERN, parse_numbers
from glancelab.errors import GlancelabError
from glancelab.validation.options import format_option

MAX_TRIALS = 20_000_000
_COUNT_ALIASES = {
    "n_correct": ("ncorrect", "numcorrect", "numbercorrect", "ncorr"),
    "n_trials": ("ntrials", "ntotal", "numtrials", "numtotal", "total", "trials", "n"),
}
_DEFAULT_HEADER = ("level", "n_correct", "n_trials")
_ALTERNATIVE_COUNT = re.compile(r"(?<!\d)([2-9]|[1-9]\d)[-_ ]?afc")


def _find_count_keys(file: TrialFile, names: list[str]) -> dict[str, str]:
    keys = {}
    for role, aliases in _COUNT_ALIASES.items():
        matches = [name for alias in aliases for name in names if strip_separators(name) == alias]
        key = file.user_columns.get(role, matches[0] if matches else None)
        if key in names:
            keys[role] = key
    return keys


def _is_header(file: TrialFile, names: list[str]) -> bool:
    keys = _find_count_keys(file, names)
    # A table of single trials can have running totals under the same names.
    has_scores = find_columns_by_alias("correct", names) or file.user_columns.get("correct")
    return len(keys) == 2 and (not has_scores or "n_correct" in file.user_columns)


def _parse_row(row: Row) -> list[float]:
    """Return the numbers among the row's cells."""
    cells = [cell.strip().replace(",", ".") for cell in row.cells]
    return [float(cell) for cell in cells if re.fullmatch(NUMBER_PATTERN, cell)]


def _count_filled_cells(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def _find_headerless_counts(file: TrialFile) -> tuple[Grid, Row] | None:
    """Return the grid of three unnamed columns that can only be counts, and a header for them."""
    for grid in file.grids:
        rows = [row for row in grid.head if _count_filled_cells(row)]
        start = next(
            (index for index, row in enumerate(rows) if len(_parse_row(row)) > 1), len(rows)
        )
        has_header = any(_count_filled_cells(row) == 3 for row in rows[:start])
        count_rows = [
            row for row in rows[start:] if len(_parse_row(row)) == _count_filled_cells(row) == 3
        ]
        # A few faulty rows are tolerated here, so that the error can name their lines.
        if has_header or len(count_rows) <= len(rows[start:]) / 2:
            continue
        _, correct_counts, trial_counts = np.array(list(map(_parse_row, count_rows))).T
        # A response code beside a time in milliseconds would give a very low proportion.
        reaches_half = (correct_counts >= trial_counts / 2).any()
        is_bounded = np.mean(correct_counts <= trial_counts) > 0.5
        if reaches_half and is_bounded and (trial_counts % 1 == 0).all():
            names = iter(_DEFAULT_HEADER)
            header = [next(names) if cell.strip() else "" for cell in count_rows[0].cells]
            return grid, Row(rows[start].line - 1, header)
    return None


def _read_headerless_counts(file: TrialFile, grid: Grid, header: Row) -> Table:
    body = grid.read_body(header)
    columns = zip(header.cells, (column.str.strip() for column in body.columns), strict=True)
    table = Table.from_columns(file.path, columns, body.lines, grid.row_noun)
    return table.select_rows((table.cells != "").any(axis=1))


class PsignifitReader:
    """Expands each row of counts into single trials, whose order is unknown."""

    name = "psignifit counts"

    def recognize(self, file: TrialFile) -> bool:
        """Return whether the file has columns of counts, or three unnamed columns that fit."""
        return file.has_header(partial(_is_header, file)) or bool(_find_headerless_counts(file))

    def read(self, file: TrialFile) -> ParsedFile:
        """Return the trials. A file name with `2afc`, `4afc` or the like sets the guess rate."""
        is_header = partial(_is_header, file)
        notes = []
        if not file.has_header(is_header) and (location := _find_headerless_counts(file)):
            table = _read_headerless_counts(file, *location)
            notes.append(
                "Read three unnamed columns as level, number correct and number of trials."
            )
        else:
            table = file.read_table(is_header, "the columns n_correct and n_trials")
        count_keys = _find_count_keys(file, table.names)
        if len(count_keys) < len(_COUNT_ALIASES):
            raise GlancelabError(
                f"{file.path}: the file has no header for {format_option('columns')} to refer to. "
                f"Its columns are read as {', '.join(_DEFAULT_HEADER)}."
            )
        level_key = _find_level_key(table, count_keys.values())
        roles: dict[str, str | None] = {"correct": "derived score", "trial": None}
        if level_key and "level" not in file.user_columns:
            table.get_required(level_key)
            roles["level"] = level_key
        table = _expand_counts(table, count_keys["n_correct"], count_keys["n_trials"])
        unused_keys = set(count_keys.values()) - set(file.user_columns.values())
        table = replace(table, cells=table.cells.drop(columns=list(unused_keys)))
        if match := _ALTERNATIVE_COUNT.search(file.path.name.lower()):
            table = table.assign_column("guess_rate", str(1 / int(match[1])))
            notes.append(f"Took the guess rate to be 1 in {match[1]}, from the file's name.")
        return ParsedFile([TrialRows(table, roles)], all_rows_are_trials=True, notes=notes)


def _find_level_key(table: Table, count_keys: Collection[str]) -> str | None:
    """Return the column with a level's usual name, or else the only other one if it is numeric."""
    other_keys = [key for key in table.names if key not in count_keys]
    if level_keys := find_columns_by_alias("level", other_keys):
        return level_keys[0]
    if len(other_keys) != 1 or any(find_columns_by_alias(role, other_keys) for role in ROLES):
        return None
    is_number = table[other_keys[0]].str.replace(",", ".").str.fullmatch(NUMBER_PATTERN)
    return other_keys[0] if is_number.all() else None


def _expand_counts(table: Table, correct_key: str, total_key: str) -> Table:
    correct_counts = parse_numbers(table, correct_key)
    trial_counts = parse_numbers(table, total_key)
    is_faulty = (correct_counts % 1 != 0) | (trial_counts % 1 != 0)
    is_faulty |= (correct_counts < 0) | (correct_counts > trial_counts)
    if is_faulty.any():
        index = is_faulty.argmax()
        raise table.make_error(
            is_faulty,
            f"{correct_key} should be a whole number from 0 to {total_key}; got "
            f"{correct_counts[index]:g} of {trial_counts[index]:g}.",
        )
    if (trial_counts > MAX_TRIALS).any() or trial_counts.sum() > MAX_TRIALS:
        raise GlancelabError(f"{table.path}: over the limit of {MAX_TRIALS:,} trials.")
    rows = np.repeat(np.arange(len(table)), trial_counts.astype(int))
    index_in_row = np.arange(len(rows)) - (np.cumsum(trial_counts) - trial_counts)[rows]
    scores = np.array(["0", "1"], object)[(index_in_row < correct_counts[rows]).astype(int)]
    header = f"({table.get_header(correct_key)} of {table.get_header(total_key)})"
    return table.select_rows(rows).assign_column("derived score", scores, header)
