"""Fitting a table of text into a width, for pages and terminals. No value is ever dropped."""

import re
import shutil
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

lazy from rich.cells import cell_len, chop_cells

# The space between two columns, in characters.
COLUMN_GAP = 2
# A longer word, such as a path, may be broken across lines.
MAX_WORD_WIDTH = 20
# Narrower than this, a column of phrases has one word per line.
_MIN_PHRASE_WIDTH = 16
_NUMBER = r"(?:[-+]?\d[\d,.]*%?(?: ms)?|unbounded|undefined|not given|no score)"
_NUMERIC_CELL = re.compile(rf"(?:< )?{_NUMBER}(?: \[{_NUMBER}, {_NUMBER}\]| (?:to|±) {_NUMBER})?|")


@dataclass(frozen=True)
class ColumnLayout:
    """One column's text and its widths in characters. Numeric cells are never wrapped."""

    header: str
    cells: Sequence[str]
    is_numeric: bool
    min_width: int
    max_width: int

    @property
    def has_long_words(self) -> bool:
        """Whether a word must be broken to fit `min_width`."""
        texts = [self.header] if self.is_numeric else [self.header, *self.cells]
        return _measure_longest_word(texts) > self.min_width


@dataclass(frozen=True)
class FittedTable:
    """The parts of a table, and a sentence with the columns that have one value in every row."""

    parts: list[list[ColumnLayout]]
    shared_values: str = ""


def _measure_longest_word(texts: Sequence[str]) -> int:
    return max((cell_len(word) for text in set(texts) for word in text.split()), default=0)


def _measure_column(header: str, cells: Sequence[str]) -> ColumnLayout:
    cell_width = max(map(cell_len, cells), default=0)
    is_numeric = cell_width > 0 and all(map(_NUMERIC_CELL.fullmatch, cells))
    word_width = min(_measure_longest_word([header, *cells]), MAX_WORD_WIDTH)
    min_width = max(word_width, cell_width if is_numeric else min(cell_width, _MIN_PHRASE_WIDTH), 1)
    max_width = max(cell_width, cell_len(header), 1)
    return ColumnLayout(header, cells, is_numeric, min_width, max_width)


def _sum_min_widths(columns: Sequence[ColumnLayout]) -> int:
    return sum(column.min_width + COLUMN_GAP for column in columns) - COLUMN_GAP


def _split_columns(
    keys: list[ColumnLayout], values: list[ColumnLayout], width: int
) -> list[list[ColumnLayout]]:
    """Return parts that each fit `width` and repeat `keys`, or a row number if those do not fit."""
    if _sum_min_widths([*keys, *values]) <= width:
        return [[*keys, *values]]
    if not values or any(_sum_min_widths([*keys, column]) > width for column in values):
        values = [*keys, *values]
        row_numbers = [str(index + 1) for index in range(len(values[0].cells))]
        keys = [_measure_column("Row", row_numbers)]
    parts = [[*keys, values[0]]]
    for column in values[1:]:
        if _sum_min_widths([*parts[-1], column]) <= width:
            parts[-1].append(column)
        else:
            parts.append([*keys, column])
    return parts


def fit_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], key_count: int, width: int
) -> FittedTable:
    """Arrange a table so that it fits `width` characters once its text is wrapped.

    If it is too wide, the columns that have one value in every row become a sentence. If it is
    still too wide, it is split into parts, which each repeat the first `key_count` columns.
    """
    columns = [
        _measure_column(name, [row[index] for row in rows]) for index, name in enumerate(header)
    ]
    if _sum_min_widths(columns) <= width:
        return FittedTable([columns])
    is_shared = [len(set(column.cells)) == 1 for column in columns]
    if all(is_shared):
        is_shared = [False] * len(columns)
    phrases = [
        f"{column.header}: {column.cells[0]}"
        for column in compress(columns, is_shared)
        if column.cells[0]
    ]
    is_varying = [not flag for flag in is_shared]
    keys = list(compress(columns[:key_count], is_varying))
    values = list(compress(columns[key_count:], is_varying[key_count:]))
    shared_values = f"The same in every row. {'; '.join(phrases)}." if phrases else ""
    return FittedTable(_split_columns(keys, values, width), shared_values)


def _allocate_widths(columns: Sequence[ColumnLayout], width: int) -> list[int]:
    """Return the column widths that fit `width`. Headers are wrapped before cells are."""
    widths = [column.max_width for column in columns]
    min_widths = [column.min_width for column in columns]
    cell_widths = [max([column.min_width, *map(cell_len, column.cells)]) for column in columns]
    available_width = width - COLUMN_GAP * (len(columns) - 1)
    for lower_bounds in (cell_widths, min_widths, [1] * len(columns)):
        while sum(widths) > available_width:
            indices = [index for index, bound in enumerate(lower_bounds) if widths[index] > bound]
            if not indices:
                break
            widths[max(indices, key=widths.__getitem__)] -= 1
    return widths


def _wrap_cell(text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    # textwrap counts characters, and an East Asian character is two cells wide.
    return [part for line in textwrap.wrap(text, width) for part in chop_cells(line, width)]


def _format_row(cells: Sequence[str], widths: Sequence[int]) -> list[str]:
    wrapped_cells = list(map(_wrap_cell, cells, widths, strict=True))
    lines = []
    for index in range(max(map(len, wrapped_cells))):
        texts = [cell[index] if index < len(cell) else "" for cell in wrapped_cells]
        padded_texts = (
            text + " " * (width + COLUMN_GAP - cell_len(text))
            for text, width in zip(texts, widths, strict=True)
        )
        lines.append("".join(padded_texts).rstrip())
    return lines


def format_text_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], key_count: int, width: int
) -> str:
    """Return left-aligned columns in lines of at most `width` characters; see `fit_table`.

    Examples
    --------
    >>> print(format_text_table(["Model", "Hit rate", "Trials"], [["hmax", "0.91", "80"]], 1, 16))
    Model  Hit rate
    hmax   0.91
    <BLANKLINE>
    Model  Trials
    hmax   80
    """
    table = fit_table(header, rows, key_count, width)
    parts = []
    for columns in table.parts:
        widths = _allocate_widths(columns, width)
        part_rows = zip(*((column.header, *column.cells) for column in columns), strict=True)
        parts.append("\n".join(line for row in part_rows for line in _format_row(row, widths)))
    return "\n".join(["\n\n".join(parts), *textwrap.wrap(table.shared_values, width)])


def format_terminal_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], key_count: int
) -> str:
    """Return the table within the terminal's width. A pipe or a file gets each row on one line."""
    width = shutil.get_terminal_size(fallback=(sys.maxsize, 0)).columns
    return format_text_table(header, rows, key_count, width)
