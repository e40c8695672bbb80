"""The tables of an `Analysis` as text, for a terminal, a notebook or a page."""

from collections.abc import Mapping
from numbers import Real

import pandas as pd

from glancelab.analysis.level_variables import DURATION
from glancelab.analysis.results import Analysis, select_output_columns
from glancelab.analysis.selection import get_column, has_values
from glancelab.report.display_names import get_column_display, spell_out_name
from glancelab.report.number_text import (
    NumberFormat,
    choose_format,
    format_estimate,
    format_number,
    label_estimate,
)

# These estimates are shown even if every value is missing.
_ESTIMATE_COLUMNS = ("kappa", "threshold", "rho", "ms")
# The columns of an interval, which follow the column of their estimate.
_INTERVAL_COLUMNS = (("low", "high"), ("rt_low", "rt_high"))
# The lower and upper bounds that are displayed as one range.
_RANGE_COLUMNS = frozendict(kappa_min="kappa_max", ceiling_low="ceiling_high")
_STANDARD_ERROR_COLUMN = "sem"
# The values of these columns are themselves names of columns.
_NAME_COLUMNS = ("column", "measure", "varies")


def get_display_table(analysis: Analysis, name: str) -> pd.DataFrame:
    """Return the table `name`. If its thresholds are durations, `.attrs["unit"]` is "ms"."""
    table = analysis.tables[name]
    if "threshold" not in table or not has_values(analysis.trials, DURATION):
        return table
    variables = set(get_column(analysis.trials, "varies").dropna())
    if variables == {DURATION} or not has_values(analysis.trials, "level"):
        table = table.copy(deep=False)
        table.attrs["unit"] = "ms"
    return table


def format_key(name: str, value: object) -> str:
    """Return the `value` of the column `name`, which identifies a row or holds a remark."""
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:z.0f}" if value.is_integer() else f"{value:.4g}"
    return spell_out_name(value) if name in _NAME_COLUMNS else str(value)


def list_key_columns(table: pd.DataFrame, table_name: str = "") -> list[str]:
    """Return the columns before the first measure, or the first column if none is known."""
    names = list(table)
    is_measure = [get_column_display(name, table_name).is_measure for name in names]
    return names[: is_measure.index(True) if any(is_measure) else 1]


def list_number_formats(table: pd.DataFrame, name: str, table_name: str = "") -> list[NumberFormat]:
    """Return the format of each row's value in the numeric column `name`."""
    if name == "difference" and "measure" in table:
        # A contrast has the unit of its row's measure.
        formats = {
            measure: get_column_display(measure).number_format or choose_format(values)
            for measure, values in table.groupby("measure")[name]
        }
        return [formats.get(measure, str) for measure in table["measure"]]
    number_format = get_column_display(name, table_name).number_format
    return [number_format or choose_format(table[name].dropna())] * len(table)


def _is_blank(column: pd.Series) -> bool:
    return bool((column.isna() | column.astype(object).eq("")).all())


def _is_numeric(column: pd.Series) -> bool:
    return all(isinstance(value, Real) and not isinstance(value, bool) for value in column.dropna())


def _find_companions(table: pd.DataFrame) -> dict[str, tuple[str, ...]]:
    """Return, for each estimate, the columns that are displayed in its cell."""
    names = list(table)
    companions: dict[str, tuple[str, ...]] = {
        low: (high,) for low, high in _RANGE_COLUMNS.items() if low in table and high in table
    }
    for group in (*_INTERVAL_COLUMNS, (_STANDARD_ERROR_COLUMN,)):
        if set(group) <= set(names[1:]):
            estimate_name = names[names.index(group[0]) - 1]
            if all(_is_numeric(table[name]) for name in (estimate_name, *group)):
                companions[estimate_name] = group
    return companions


def _format_measure(
    table: pd.DataFrame, name: str, table_name: str, companions: Mapping[str, tuple[str, ...]]
) -> tuple[str, list[str]]:
    """Return the header and the cells of a numeric column, with its interval or error."""
    label = get_column_display(name, table_name).label
    if name == "threshold" and "unit" in table.attrs:
        label += f" ({table.attrs['unit']})"
    other_names = companions.get(name, ())
    if all(_is_blank(table[other_name]) for other_name in other_names):
        other_names = ()
    numbers = table[[name, *other_names]].astype(float)
    formats = list_number_formats(table, name, table_name)
    reasons = table.get("undefined", [table.attrs.get("undefined")] * len(table))
    cells = []
    for (value, *others), number_format, reason in zip(
        numbers.to_numpy().tolist(), formats, reasons, strict=True
    ):
        if pd.isna(value):
            cells.append("undefined" if reason else "")
        elif len(others) == 1 and pd.notna(others[0]):
            separator = " to " if name in _RANGE_COLUMNS else " ± "
            cells.append(separator.join(format_number(x, number_format) for x in (value, *others)))
        else:
            cells.append(format_estimate(value, others or None, number_format))
    if other_names in _INTERVAL_COLUMNS:
        label = label_estimate(label)
    elif other_names == (_STANDARD_ERROR_COLUMN,):
        label += " ± SEM"
    return label, cells


def format_table_cells(
    table: pd.DataFrame, table_name: str = ""
) -> tuple[list[str], list[list[str]], int]:
    """Return the header, the rows of text, and the number of columns that identify a row.

    An estimate shares its cell with its interval. NaN reads "undefined" if the row gives the
    reason. `table_name` selects the labels of columns whose meaning depends on the table.
    """
    table = select_output_columns(table).rename(columns=str)
    key_names = list_key_columns(table, table_name)
    companions = _find_companions(table)
    merged_names = {name for group in companions.values() for name in group}
    names = [
        name
        for name in table
        if name not in merged_names and (name in _ESTIMATE_COLUMNS or not _is_blank(table[name]))
    ]
    header = []
    columns = []
    for name in names:
        if name not in key_names and _is_numeric(table[name]):
            label, cells = _format_measure(table, name, table_name, companions)
        else:
            label = get_column_display(name, table_name).label
            cells = [format_key(name, value) for value in table[name]]
        header.append(label)
        columns.append(cells)
    rows = [list(row) for row in zip(*columns, strict=True)]
    return header, rows, sum(name in key_names for name in names)
