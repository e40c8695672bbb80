"""Finding the header of a table in a file, whatever its separator and title rows."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
lazy import pandas as pd

from glancelab.data.paths import PathLike
from glancelab.data.tables.csv_output import FORMULA_START_PATTERN
from glancelab.data.tables.delimited import SEPARATORS, DelimitedText
from glancelab.data.tables.frames import read_parquet
from glancelab.data.tables.grid import EXTRA_CELLS_PROBLEM, Body, Grid, NoHeaderError, Row
from glancelab.data.tables.matlab import read_matlab_grids
from glancelab.data.tables.records import JSON_SUFFIXES, read_json_records
from glancelab.data.tables.table import Table, normalize_column_name
from glancelab.data.tables.values import NUMBER_PATTERN
from glancelab.data.tables.workbooks import is_workbook, read_worksheets
from glancelab.data.text_files import check_file_size, read_text
from glancelab.errors import GlancelabError, format_list

# Receives a row's cells as column keys, and returns whether they are the expected header.
type HeaderTest = Callable[[list[str]], bool]
_NUMBER = re.compile(NUMBER_PATTERN)


@dataclass(frozen=True, eq=False)
class _Candidate:
    grid: Grid
    row: Row
    names: list[str]


@dataclass(frozen=True, eq=False)
class TableFile:
    """A file that may hold a table. It is read once, however many headers are searched for."""

    path: Path

    @cached_property
    def is_text(self) -> bool:
        """Whether the file is to be decoded as text."""
        check_file_size(self.path)
        is_typed = self.path.suffix.lower() in (".mat", ".parquet")
        return self.path.is_dir() or not (is_typed or is_workbook(self.path))

    @cached_property
    def text(self) -> str:
        """The decoded contents, or "" if the format is not text."""
        return read_text(self.path) if self.is_text else ""

    @cached_property
    def grids(self) -> Sequence[Grid]:
        """The ways to see the file as rows: one per separator, worksheet or variable."""
        suffix = self.path.suffix.lower()
        if not self.is_text:
            if suffix == ".mat":
                return read_matlab_grids(self.path)
            return [read_parquet(self.path)] if suffix == ".parquet" else read_worksheets(self.path)
        if suffix in JSON_SUFFIXES:
            return read_json_records(self.path, self.text)
        # The first separator also stands for a table of one column.
        separators = [SEPARATORS[0], *(other for other in SEPARATORS[1:] if other in self.text)]
        return [DelimitedText(self.path, self.text, separator) for separator in separators]

    @cached_property
    def _candidates(self) -> list[list[_Candidate]]:
        return [
            [
                _Candidate(grid, row, list(map(normalize_column_name, row.cells)))
                for row in _remove_data_rows(grid.head)
            ]
            for grid in self.grids
        ]

    def _find_headers(self, is_header: HeaderTest) -> list[_Candidate]:
        first_matches = (
            next((row for row in rows if any(row.names) and is_header(row.names)), None)
            for rows in self._candidates
        )
        matches = list(filter(None, first_matches))
        # Separators are alternatives, of which the first that reveals a header is right.
        return matches[:1] if matches and isinstance(matches[0].grid, DelimitedText) else matches

    def has_header(self, is_header: HeaderTest) -> bool:
        """Return whether one of the first rows passes `is_header`."""
        return bool(self._find_headers(is_header))

    def guess_columns(self) -> list[str]:
        """Return the cells of the first widest row, which is the header if there is one."""
        rows = [
            [cell.strip() for cell in candidate.row.cells if cell.strip()]
            for candidates in self._candidates
            for candidate in candidates
            if getattr(candidate.grid, "separator", None) != " "
        ]
        widest = max(map(len, rows), default=0)
        # Decimal commas split a data row into more cells than the header has.
        return next((row for row in rows if len(row) > max(widest / 2, 1)), rows[0] if rows else [])

    def read_table(
        self, is_header: HeaderTest, expected: str, *, keep_spaces: bool = False
    ) -> Table:
        """Return the table below the first row that passes `is_header`.

        Parameters
        ----------
        is_header : callable
            Receives a row's cells as column keys.
        expected : str
            That header in words, for the error if there is none.
        keep_spaces : bool
            Keep a cell that holds one space and nothing else, such as a press of the space bar.

        Returns
        -------
        Table
            Without empty rows and repeats of the header.
        """
        headers = self._find_headers(is_header)
        if not headers:
            columns = format_list([name[:40] for name in self.guess_columns()], 20) or "none"
            raise NoHeaderError(
                f"{self.path}: found no header row with {expected}. Its columns are: {columns}."
            )
        if len(headers) > 1:
            noun = "variables" if self.path.suffix.lower() == ".mat" else "sheets"
            raise GlancelabError(
                f"{self.path}: several {noun} hold data. Save each as a file of its own."
            )
        grid = headers[0].grid
        header = headers[0].row
        body = _clean_body(grid.read_body(header), header, keep_spaces=keep_spaces)
        columns_by_header = zip(header.cells, body.columns, strict=True)
        table = Table.from_columns(self.path, columns_by_header, body.lines, grid.row_noun)
        named_width = max(index + 1 for index, name in enumerate(headers[0].names) if name)
        for column in body.columns[named_width:]:
            if isinstance(grid, DelimitedText) and (column != "").any():
                raise table.make_error(column != "", EXTRA_CELLS_PROBLEM)
        return table


def _remove_data_rows(rows: Sequence[Row]) -> list[Row]:
    """Omit rows that hold a number and follow an equally full row: no title precedes them."""
    cell_counts = [0, *(sum(map(bool, row.cells)) for row in rows)]
    return [
        row
        for row, (previous_count, count) in zip(rows, pairwise(cell_counts), strict=True)
        if previous_count < count or not any(_NUMBER.fullmatch(cell) for cell in row.cells)
    ]


def _clean_cells(cells: pd.Series, *, keep_spaces: bool) -> pd.Series:
    cleaned = cells.str.strip()
    if keep_spaces:
        cleaned = cleaned.mask(cells == " ", " ")
    if cleaned.str.startswith("'").any():
        cleaned = cleaned.str.replace(f"^'({FORMULA_START_PATTERN})", r"\1", regex=True)
    return cleaned


def _find_equal_rows(columns: Sequence[pd.Series], cells: Sequence[str]) -> np.ndarray:
    """Return the positions of the rows that equal `cells`."""
    positions = np.arange(len(columns[0]))
    for column, cell in zip(columns, cells, strict=True):
        if not len(positions):
            break
        candidates = column if len(positions) == len(column) else column.iloc[positions]
        positions = positions[(candidates == cell).to_numpy()]
    return positions


def _clean_body(body: Body, header: Row, *, keep_spaces: bool) -> Body:
    columns = body.columns
    if body.needs_cleaning:
        columns = [_clean_cells(column, keep_spaces=keep_spaces) for column in columns]
    is_data = np.ones(len(body.lines), bool)
    is_data[_find_equal_rows(columns, [""] * len(columns))] = False
    is_data[_find_equal_rows(columns, [cell.strip() for cell in header.cells])] = False
    if is_data.all():
        return Body(columns, body.lines)
    return Body([column[is_data] for column in columns], body.lines[is_data])


def read_table(
    path: PathLike,
    required: Mapping[str, Sequence[str]],
    is_header: HeaderTest | None = None,
    expected: str | None = None,
) -> Table:
    """Read delimited text, or a workbook's one sheet, whose header has a column for each role.

    Parameters
    ----------
    path : path
    required : mapping of str to sequence of str
        Each role, with the other names that its column may have. The role's own name wins, and
        the column is returned under it.
    is_header : callable, optional
        A further test of the header's column keys.
    expected : str, optional
        The header in words, for the error if there is none.
    """

    def has_roles(names: list[str]) -> bool:
        has_required = all({role, *aliases} & set(names) for role, aliases in required.items())
        return has_required and (is_header is None or is_header(names))

    roles = " and ".join(
        f"{role!r}" + (f" (or {', '.join(aliases)})" if aliases else "")
        for role, aliases in required.items()
    )
    table = TableFile(Path(path)).read_table(has_roles, expected or f"the columns {roles}")
    for role, aliases in required.items():
        names = [role] if role in table else [name for name in table.names if name in aliases]
        if len(names) > 1:
            raise GlancelabError(
                f"{path}: the columns {' and '.join(map(repr, names))} could each be the {role}. "
                f"Name exactly one of them {role!r}."
            )
        headers = {**table.headers, role: table.get_header(names[0])}
        table[names[0]]  # Raises if two columns have this name.
        table = replace(table, cells=table.cells.rename(columns={names[0]: role}), headers=headers)
    return table
