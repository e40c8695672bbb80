"""Splitting delimited text into cells."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa
lazy from pyarrow import csv as arrow_csv

from glancelab.data.paths import PathLike
from glancelab.data.tables.grid import HEADER_SEARCH_ROWS, Body, Row, transpose_rows
from glancelab.errors import GlancelabError

SEPARATORS = ",;\t| "
_HEAD_CHARACTERS = 2**21
_MAX_CELL_CHARACTERS = 2**26


@dataclass(frozen=True, eq=False)
class DelimitedText:
    """A text under the assumption that `separator` divides its cells."""

    path: PathLike
    text: str
    separator: str
    row_noun = "line"

    @cached_property
    def _head_lines(self) -> list[str]:
        lines = io.StringIO(self.text[:_HEAD_CHARACTERS], newline="")
        return list(islice(lines, HEADER_SEARCH_ROWS))

    @cached_property
    def head(self) -> list[Row]:
        """The first lines, each split alone, so that a quote in a title cannot hide the header."""
        # A cell can hold a whole web page or a drawing, as in jsPsych's files.
        csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
        split_lines = partial(csv.reader, delimiter=self.separator, skipinitialspace=True)
        rows = [
            Row(line, next(split_lines([text]), []))
            for line, text in enumerate(self._head_lines, 1)
        ]
        if self.separator != " ":
            return rows
        # Prose also splits at spaces. Only rows from which on the width is constant are a table.
        rows = [row for row in rows if any(row.cells)]
        widths = [len(row.cells) - (not row.cells[-1]) for row in rows]
        return [
            row
            for index, row in enumerate(rows)
            if set(widths[index + 1 :]) in ({widths[index]}, {widths[index] + 1})
        ]

    def read_body(self, header: Row) -> Body:
        """Return the rows below `header`."""
        start = sum(map(len, self._head_lines[: header.line]))
        text = self.text[start:]
        return self._read_regular(text, header) or self._read_irregular(text, header)

    def _read_regular(self, text: str, header: Row) -> Body | None:
        """Read with Arrow, which is 10 times as fast, if each line is one row of full width."""
        if self.separator == " " or ('"' in text and f'{self.separator} "' in text):
            return None
        names = [str(index) for index in range(len(header.cells))]
        contents = text.encode()
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(contents),
                arrow_csv.ReadOptions(column_names=names, use_threads=False),
                arrow_csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != contents.count(b"\n") + (not text.endswith("\n")):
            return None
        columns = [pd.Series(column, dtype="str") for column in table.columns]
        needs_cleaning = not text.isascii() or any(
            character in text for character in " \t'" if character != self.separator
        )
        return Body(columns, header.line + 1 + np.arange(len(table)), needs_cleaning)

    def _read_irregular(self, text: str, header: Row) -> Body:
        # Strictly, or one stray quote would swallow all the rows after it.
        lines = io.StringIO(text, newline="")
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        rows = []
        line = header.line + 1
        try:
            for cells in reader:
                if cells:
                    rows.append(Row(line, cells))
                line = header.line + reader.line_num + 1
        except csv.Error as error:
            raise GlancelabError(
                f"{self.path}, line {line}: a quoted cell is malformed ({error}). Close its quote, "
                "and double each quote inside it."
            ) from error
        # An unquoted decimal comma also adds a cell to each row, but R quotes its row names.
        if (self.separator in " \t" or text.startswith('"')) and _has_row_names(rows, header):
            rows = [Row(row.line, row.cells[1:]) for row in rows]
        return transpose_rows(self.path, rows, len(header.cells))


def _has_row_names(rows: Sequence[Row], header: Row) -> bool:
    """Return whether rows start with a name that has no header, as R's `write.table` writes."""
    return (
        all(len(row.cells) == len(header.cells) + 1 for row in rows)
        and any(row.cells[-1] for row in rows)
        and len({row.cells[0] for row in rows}) == len(rows)
    )
