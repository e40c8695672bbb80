"""Reading the worksheets of Excel and OpenDocument workbooks."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

lazy from python_calamine import CalamineError, CalamineWorkbook

from glancelab.data.paths import PathLike
from glancelab.data.tables.grid import HEADER_SEARCH_ROWS, Body, Row, transpose_rows
from glancelab.data.text_files import MAX_FILE_BYTES
from glancelab.errors import GlancelabError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_COMPOUND_FILE_SIGNATURE = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True, eq=False)
class Worksheet:
    """The rows of one sheet."""

    path: PathLike
    rows: list[Row]
    row_noun = "row"

    @property
    def head(self) -> list[Row]:
        """The rows that could be the header."""
        return self.rows[:HEADER_SEARCH_ROWS]

    def read_body(self, header: Row) -> Body:
        """Return the rows below `header`."""
        return transpose_rows(self.path, self.rows[header.line :], len(header.cells))


def is_workbook(path: PathLike) -> bool:
    """Return whether `path` is a workbook. Some programs save plain text as .xls."""
    if Path(path).suffix.lower() != ".xls":
        return Path(path).suffix.lower() in WORKBOOK_SUFFIXES
    with Path(path).open("rb") as file:
        return file.read(4).startswith((_COMPOUND_FILE_SIGNATURE, b"PK"))


def _format_cell(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def read_worksheets(path: PathLike) -> list[Worksheet]:
    """Return every sheet of a workbook."""
    worksheets = []
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
                    raise GlancelabError(f"{path}: over the limit of {MAX_FILE_BYTES >> 20} MB.")
        with CalamineWorkbook.from_path(str(path)) as workbook:
            for name in workbook.sheet_names:
                values = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
                rows = [
                    Row(line, list(map(_format_cell, cells)))
                    for line, cells in enumerate(values, 1)
                ]
                worksheets.append(Worksheet(path, rows))
    except (CalamineError, OSError, zipfile.BadZipFile) as error:
        raise GlancelabError(f"{path}: not a readable workbook ({error}).") from error
    return worksheets
