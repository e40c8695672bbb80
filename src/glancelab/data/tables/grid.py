"""The interface between file formats and the search for a header."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
lazy import pandas as pd

from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError

# An alias is lazy, whereas a dataclass evaluates its annotations and would import pandas.
type Column = pd.Series

HEADER_SEARCH_ROWS = 100
MAX_CELLS = 2**28
EXTRA_CELLS_PROBLEM = (
    "more cells than the header has. Put quotes around a cell that holds the separator."
)


class NoHeaderError(GlancelabError):
    """The file is not the expected kind of table."""


class Row(NamedTuple):
    """The cells of one row, and its line number."""

    line: int
    cells: list[str]


@dataclass(frozen=True, eq=False)
class Body:
    """The rows below a header: one Series of dtype `str` per column, and their line numbers."""

    columns: list[Column]
    lines: np.ndarray
    # False if no cell can have spaces to trim or an apostrophe that escapes a formula.
    needs_cleaning: bool = True


class Grid(Protocol):
    """One way to see a file as rows: a separator, a worksheet or a variable."""

    @property
    def row_noun(self) -> str:
        """What line numbers count: "line", "row" or "record"."""

    @property
    def head(self) -> list[Row]:
        """The rows that could be the header."""

    def read_body(self, header: Row) -> Body:
        """Return the rows below `header`, with one column for each of its cells."""


def check_cell_count(path: PathLike, row_count: int, column_count: int) -> None:
    """Refuse a table whose empty cells would take far more memory than its file."""
    if row_count * column_count > MAX_CELLS:
        raise GlancelabError(
            f"{path}: {row_count:,} rows of {column_count:,} columns are over the limit of "
            f"{MAX_CELLS:,} cells."
        )


def transpose_rows(path: PathLike, rows: Sequence[Row], width: int) -> Body:
    """Return `rows` as `width` columns. Short rows are padded, and a longer row is an error."""
    check_cell_count(path, len(rows), width)
    cells: list[str] = []
    for row in rows:
        if any(map(str.strip, row.cells[width:])):
            raise GlancelabError(f"{path}, line {row.line}: {EXTRA_CELLS_PROBLEM}")
        cells += row.cells[:width] + [""] * (width - len(row.cells))
    columns = [pd.Series(cells[index::width], dtype="str") for index in range(width)]
    return Body(columns, np.array([row.line for row in rows], int))
