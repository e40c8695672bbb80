"""Removing the rows of totals and means that people add below a table."""

import re

import numpy as np

from glancelab.analysis.readers.roles import find_columns_by_alias
from glancelab.data.tables.table import Table

_TOTAL_LABEL = re.compile(
    r"(?i)((grand|overall) )?(totals?|sum|summe|gesamt|mean|mittelwert|average|avg|median|sd|std"
    r"|overall)\W*"
)
_MAX_TOTAL_ROWS = 8


def remove_total_rows(table: Table) -> Table:
    """Return `table` without its last rows that start with a label such as `Total` or `Mean`."""
    for _ in range(_MAX_TOTAL_ROWS):
        if len(table) < 2 or not _ends_with_total(table):
            break
        table = table.select_rows(np.arange(len(table) - 1))
    return table


def _ends_with_total(table: Table) -> bool:
    last_row = table.cells.iloc[-1]
    name = next((name for name in table.names if last_row[name]), None)
    if name is None or not _TOTAL_LABEL.fullmatch(last_row[name]):
        return False
    if (table.cells[name] == last_row[name]).sum() > 1:
        return False
    # The label may also be a stimulus word, but then its row is as complete as the first.
    first_row = table.cells.iloc[0]
    is_id_column = first_row[name].isdigit() or bool(find_columns_by_alias("observer", [name]))
    return is_id_column or bool(((last_row == "") & (first_row != "")).any())
