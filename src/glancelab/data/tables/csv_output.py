"""Writing CSV that a spreadsheet shows correctly and never runs."""

import re

lazy import pandas as pd

from glancelab.data.output_kinds import OutputKind
from glancelab.data.outputs import write_text
from glancelab.data.paths import PathLike
from glancelab.data.tables.values import NUMBER_PATTERN

FORMULA_START_PATTERN = r"[=+\-@\t\r]"
_FORMULA = re.compile(f"(?!{NUMBER_PATTERN}\\Z){FORMULA_START_PATTERN}")


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def format_csv(table: pd.DataFrame) -> str:
    """Return `table` as CSV. Text that a spreadsheet would run gets a leading apostrophe.

    Text beyond ASCII gets a byte order mark, without which Excel assumes a legacy code page.
    """
    escaped = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        escaped[name] = table[name].map(_escape_formula)
    text = escaped.rename(columns=_escape_formula).to_csv(index=False, lineterminator="\r\n")
    return text if text.isascii() else f"\ufeff{text}"


def write_table(path: PathLike, table: pd.DataFrame, kind: OutputKind | None = None) -> None:
    """Write `table` as CSV, replacing only an earlier output of `kind`."""
    write_text(path, format_csv(table), kind)
