"""Converting a table's text cells to numbers, Booleans and labels."""

import re
from collections.abc import Callable, Collection

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa

from glancelab.data.tables.table import Table
from glancelab.errors import GlancelabError
lazy from glancelab.data.categoricals import make_categorical

# How spreadsheets, R, Python and JavaScript write that there is no value, in lower case.
MISSING = frozenset(
    {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "undefined", ".", "[]"}
)
# `none`, `na` and `nan` can also be a condition, a syllable or a name.
MISSING_LABELS = frozenset(
    {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "undefined"}
)
NUMBER_PATTERN = r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?"
_THOUSANDS_PATTERN = r"[+-]?[1-9]\d{0,2}(,\d{3})+"
_TRUE_WORDS = ("true", "wahr", "vrai", "verdadero", "vero", "waar")
_FALSE_WORDS = ("false", "falsch", "faux", "falso", "onwaar")
BOOLEAN_WORDS = dict.fromkeys(_TRUE_WORDS, True) | dict.fromkeys(_FALSE_WORDS, False)
_BOOLEANS = (
    BOOLEAN_WORDS
    | dict.fromkeys(("1", "yes", "y", "t", "correct", "right"), True)
    | dict.fromkeys(("0", "no", "n", "f", "incorrect", "wrong", "error"), False)
)


def map_cells[Value](
    cells: pd.Series, convert: Callable[[str], Value], dtype: type = object
) -> np.ndarray:
    """Return `convert(cell)` for every cell, calling it once per distinct value."""
    codes, distinct_cells = _factorize_cells(cells)
    return np.array([convert(cell) for cell in distinct_cells], dtype)[codes]


def _factorize_cells(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.array.codes, cells.cat.categories.tolist()
    codes, distinct_cells = cells.factorize()
    return codes, distinct_cells.tolist()


def list_distinct_cells(table: Table, name: str) -> list[str]:
    """Return the distinct cells of a column, in order of first occurrence."""
    return table.encode_column(name).cat.categories.tolist()


def map_labels(cells: pd.Series, convert: Callable[[str], str | None]) -> pd.Categorical:
    """Return `convert(cell)` for every cell as a categorical, in which None is missing."""
    codes, distinct_cells = _factorize_cells(cells)
    return make_categorical([convert(cell) for cell in distinct_cells], codes)


def is_missing(cells: pd.Series) -> np.ndarray:
    """Return a mask of the cells that hold one of the spellings in `MISSING`."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return map_cells(cells, lambda cell: cell.lower() in MISSING, bool)
    return cells.str.lower().isin(MISSING).to_numpy()


def parse_labels(cells: pd.Series, missing: Collection[str] = MISSING_LABELS) -> np.ndarray:
    """Return the cells as an object array, with None for the spellings in `missing`."""
    return map_cells(cells, lambda cell: None if cell in missing else cell)


def parse_boolean(cell: str) -> bool | None:
    """Return the truth value that `cell` spells, or None if it spells none."""
    return _BOOLEANS.get(re.sub(r"^([01])[.,]0+$", r"\1", cell.casefold()))


def parse_booleans(table: Table, name: str) -> pd.arrays.BooleanArray:
    """Return a column of truth values, with NA for missing cells. Other text is an error."""
    codes, distinct_cells = _factorize_cells(table.encode_column(name))
    values = [parse_boolean(cell) for cell in distinct_cells]
    for code, cell in enumerate(distinct_cells):
        if values[code] is None and cell.casefold() not in MISSING:
            header = table.get_header(name)
            problem = f"{cell!r} in the column {header} is neither true nor false. Use 1 and 0."
            raise table.make_error(codes == code, problem)
    return pd.array(values, dtype="boolean")[codes]


def _cast_numbers(cells: pd.Series) -> np.ndarray | None:
    """Return the cells as floats, or None if one is not a number."""
    try:
        return pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False).copy()
    except pa.ArrowInvalid:
        return None


def parse_numbers(table: Table, name: str, *, allow_missing: bool = False) -> np.ndarray:
    """Return a column of finite numbers that are written with decimal points or decimal commas.

    With `allow_missing`, a missing cell becomes NaN. Otherwise it is an error.
    """
    cells = table[name]
    header = table.get_header(name)
    numbers = _cast_numbers(cells)
    if numbers is not None and len(numbers) and np.isfinite(numbers).all():
        return numbers
    if allow_missing:
        cells = cells.mask(is_missing(cells))
    else:
        table.get_required(name)
    with_comma = cells[cells.str.contains(",", regex=False, na=False)]
    # 1,234 alone could be either; 0,5 or 12,34 beside it settles the matter.
    if len(with_comma) and (
        with_comma.str.fullmatch(_THOUSANDS_PATTERN).all()
        or cells.str.contains(".", regex=False, na=False).any()
    ):
        raise GlancelabError(
            f"{table.path}: in the column {header}, the comma of {with_comma.iloc[0]!r} could mark "
            "decimals or thousands. Save the numbers with a decimal point, and no other mark."
        )
    texts = cells.str.replace(",", ".", regex=False).str.replace("−", "-", regex=False)
    numbers = _cast_numbers(texts)
    if numbers is None:
        numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float)
    is_faulty = ~np.isfinite(numbers) & cells.notna().to_numpy()
    if is_faulty.any():
        problem = f"the {header} {cells[is_faulty].iloc[0]!r} is not a number."
        raise table.make_error(is_faulty, problem)
    return numbers
