"""Finding the tables among the variables of a MATLAB file."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
lazy import pandas as pd
lazy from scipy.io import matlab

from glancelab.data.paths import PathLike
from glancelab.data.tables.grid import Grid, NoHeaderError, Row, check_cell_count
from glancelab.data.tables.records import NamedColumns
from glancelab.data.tables.workbooks import Worksheet
from glancelab.errors import GlancelabError

type Columns = dict[str, list[str]]

# Other scalars are settings and totals, such as a mean `accuracy`, and not a value of each row.
_ROW_CONSTANT = re.compile(r"(?i)^(sub|particip|observer|session|condition$|group$|id$|[ps]id$)")
_LABEL_NAME = re.compile(r"(?i)^(sub|particip|observer|id$|resp|cond|corr|truth|phase|task)")
_HEADER_NAME = re.compile(r"(?i)head|col|names|labels|fields")


def _format_value(value: object) -> str:
    if isinstance(value, float | np.floating):
        return "NaN" if np.isnan(value) else str(value).removesuffix(".0")
    return str(value) if isinstance(value, str | int | np.integer | np.bool_) else ""


def _get_fields(value: object) -> Mapping[str, object] | None:
    """Return the fields of a struct. SciPy converts only some structs to dictionaries."""
    if isinstance(value, matlab.mat_struct):
        return {name: getattr(value, name) for name in value._fieldnames}
    return value if isinstance(value, dict) else None


def _get_structs(value: object) -> list[Mapping[str, object]]:
    """Return the elements of a struct array, or of a cell array of structs."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.flat)
    return list(filter(None, map(_get_fields, value))) if isinstance(value, list) else []


def _flatten_scalars(fields: Mapping[str, object]) -> dict[str, str]:
    """Return the cells of one record. A nested field keeps its own name where that is free."""
    cells = {name: _format_value(value) for name, value in fields.items() if not _get_fields(value)}
    for name, value in fields.items():
        for key, cell in _flatten_scalars(_get_fields(value) or {}).items():
            cells[f"{name}.{key}" if key in cells else key] = cell
    return cells


def _count_rows(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def _concatenate_columns(tables: Sequence[Columns]) -> Columns:
    names = dict.fromkeys(name for table in tables for name in table)
    return {
        name: [cell for table in tables for cell in table.get(name, [""] * _count_rows(table))]
        for name in names
    }


def _tabulate_struct_array(name: str, structs: Sequence[Mapping[str, object]]) -> Iterator[Columns]:
    """Yield the table with one row per element, and the joined tables that the elements hold."""
    records = filter(None, map(_flatten_scalars, structs))
    columns = _concatenate_columns(
        [{key: [cell] for key, cell in record.items()} for record in records]
    )
    yield {key: cells for key, cells in columns.items() if any(cells)}
    groups: list[list[Columns]] = []
    for number, fields in enumerate(structs, 1):
        previous_groups = list(groups)
        for table in _tabulate_struct(fields):
            # The number tells elements apart where no field does.
            table[f"{name} id"] = [str(number)] * _count_rows(table)
            matches = (group for group in previous_groups if group[0].keys() == table.keys())
            group = next(matches, None)
            if group is None:
                groups.append([table])
            else:
                previous_groups.remove(group)
                group.append(table)
    yield from map(_concatenate_columns, groups)


def _tabulate_matrix(matrix: np.ndarray, fields: Mapping[str, object]) -> Columns:
    """Return a numeric matrix under the column names that a field beside it lists."""
    for name, value in fields.items():
        if _HEADER_NAME.search(name) and isinstance(value, np.ndarray):
            headers = value.tolist() if value.shape == matrix.shape[1:] else []
            if headers and all(isinstance(header, str) for header in headers):
                columns = (list(map(_format_value, column)) for column in matrix.T)
                return dict(zip(headers, columns, strict=True))
    return {}


def _tabulate_struct(fields: Mapping[str, object]) -> list[Columns]:
    """Return the tables in a struct. Vectors of one length are the columns of one table."""
    vectors: dict[int, Columns] = defaultdict(dict)
    nested_tables: list[Columns] = []
    for name, value in fields.items():
        if struct := _get_fields(value):
            nested_tables += _tabulate_struct(struct)
        elif structs := _get_structs(value):
            nested_tables += _tabulate_struct_array(name, structs)
        elif not isinstance(value, np.ndarray) or not value.size:
            continue
        elif value.ndim == 1:
            vectors[len(value)][name] = list(map(_format_value, value))
        elif value.ndim == 2 and value.dtype.kind in "fiu":
            nested_tables.append(_tabulate_matrix(value, fields))
    tables = list(vectors.values())
    for nested in filter(None, nested_tables):
        for table in tables:
            if _count_rows(table) == _count_rows(nested) and table.keys().isdisjoint(nested):
                table.update(nested)
                break
        else:
            tables.append(nested)
    constants = {
        name: cell
        for name, cell in _flatten_scalars(fields).items()
        if cell and _ROW_CONSTANT.match(name)
    }
    return [
        {name: [cell] * _count_rows(table) for name, cell in constants.items()} | table
        for table in tables
    ]


def _iterate_values(fields: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    for name, value in fields.items():
        yield name, value
        struct = _get_fields(value)
        for nested_fields in [struct] if struct else _get_structs(value):
            yield from _iterate_values(nested_fields)


def _check_object(path: PathLike, name: str, value: np.ndarray) -> None:
    """Refuse an object that may hold trials. MATLAB stores objects in an undocumented form."""
    if "table'" in repr(value.tolist()):
        raise NoHeaderError(
            f"{path}: the variable {name} is a MATLAB table object, which has no documented "
            f"format. In MATLAB, run parquetwrite('trials.parquet', {name}), and give that file."
        )
    if _LABEL_NAME.match(name):
        raise GlancelabError(
            f"{path}: {name} is a MATLAB string or categorical object, which has no documented "
            "format. In MATLAB, convert it with cellstr, and save the file again."
        )


def _load_variables(path: PathLike) -> dict[str, object]:
    try:
        with warnings.catch_warnings(action="ignore"):
            variables = matlab.loadmat(path, appendmat=False, simplify_cells=True)
    except NotImplementedError as error:
        raise NoHeaderError(
            f"{path}: MAT-file version 7.3 is not supported. In MATLAB, run "
            "s = load(FILE); save(NEW_FILE, '-struct', 's', '-v7'), and give the new file."
        ) from error
    except Exception as error:  # SciPy raises many types for a damaged file.
        raise NoHeaderError(f"{path}: not a readable MAT-file ({error}).") from error
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def read_matlab_grids(path: PathLike) -> list[Grid]:
    """Return the tables that a MAT-file's structs, vectors and cell arrays form."""
    variables = _load_variables(path)
    grids: list[Grid] = []
    for name, value in _iterate_values(variables):
        if isinstance(value, matlab.MatlabOpaque):
            _check_object(path, name, value)
        elif isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype == object:
            rows = [Row(line, list(map(_format_value, row))) for line, row in enumerate(value, 1)]
            grids.append(Worksheet(path, rows))
    for table in _tabulate_struct(variables):
        check_cell_count(path, _count_rows(table), len(table))
        columns = {name: pd.Series(cells, dtype="str") for name, cells in table.items()}
        grids.append(NamedColumns(columns))
    if not grids:
        raise NoHeaderError(
            f"{path}: no variable has named columns. In MATLAB, save one vector per column, as in "
            "correct = data(:, 3); rt = data(:, 4); save('trials.mat', 'correct', 'rt')."
        )
    return grids
