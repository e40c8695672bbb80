"""Landmark tables, with one row per landmark (long) or per specimen (wide)."""

import re

import numpy as np
lazy import pandas as pd

from glancelab.data.directories import get_natural_sort_key
from glancelab.data.paths import PathLike
from glancelab.data.tables.files import read_table
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import parse_numbers
from glancelab.errors import GlancelabError, format_count, format_list
from glancelab.shape.landmark_files.specimens import LandmarkSet, Specimen

_SPECIMEN_COLUMNS = (
    "specimen",
    "id",
    "shape",
    "name",
    "individual",
    "specimen_id",
    "individual_id",
)
_LANDMARK_COLUMNS = ("landmark", "point", "lm", "landmark_id", "point_id", "coord_id")
_EXPECTED_HEADER = "the columns specimen, landmark, x and y; or x1, y1, x2, y2 and so on"
_SUMMARY_PATTERN = (
    r"((grand |sub-?)?totals?|sum|summe|gesamt(ergebnis)?|somme|totaal|totale|mean|average|avg"
    r"|mittelwert|moyenne|median|sd|std|stdev)[:.]?"
)


def read_landmark_table(path: PathLike) -> LandmarkSet:
    """Return a table's specimens, without its rows of totals or means."""
    table = read_table(path, {}, _is_header, _EXPECTED_HEADER)
    if {"z", "z1"} & set(table.names):
        raise GlancelabError(f"{path}: these landmarks have a z. Only plane shapes are read.")
    if not len(table):
        return LandmarkSet([])
    is_long = {"x", "y"} <= set(table.names)
    is_summary = _find_summary_rows(table, is_long=is_long)
    notes = []
    if is_summary.any():
        lines = table.lines[is_summary].tolist()
        row_count = format_count(len(lines), "summary row")
        notes.append(f"Excluded {row_count}: {table.row_noun} {format_list(lines)}.")
        table = table.select_rows(~is_summary)
    specimens = _parse_long(table) if is_long else _parse_wide(table)
    return LandmarkSet(specimens, tuple(notes))


def _is_header(names: list[str]) -> bool:
    return {"x", "y"} <= set(names) or {"x1", "y1"} <= set(names)


def _find_column(table: Table, names: tuple[str, ...]) -> str | None:
    return next((name for name in names if name in table), None)


def _find_summary_rows(table: Table, *, is_long: bool) -> np.ndarray:
    """Return a mask of the rows that are labelled as a total or a mean, or that hold the sums."""
    is_summary = np.zeros(len(table), bool)
    id_columns = {_find_column(table, names) for names in (_SPECIMEN_COLUMNS, _LANDMARK_COLUMNS)}
    for name in {table.names[0], *filter(None, id_columns)}:
        cells = table.cells[name]
        has_label = cells.str.fullmatch(_SUMMARY_PATTERN, case=False).to_numpy(bool)
        # A repeated label names a group or, in a long table, a specimen with its landmarks.
        is_summary |= has_label & ~cells.duplicated(keep=False).to_numpy()
    # Only a trailing label can be a summary: `SD` or `Sum` elsewhere is a specimen's code.
    is_total = table.cells[table.names[0]].str.contains("total", case=False).to_numpy(bool)
    is_summary &= np.logical_and.accumulate(is_summary[::-1])[::-1] | is_total
    if len(table) > 3 and not is_summary.any():
        names = ["x", "y"] if is_long else _list_coordinate_columns(table)
        values = np.column_stack([parse_numbers(table, name, allow_missing=True) for name in names])
        sums = np.nansum(values[:-1], axis=0)
        id_column = _find_column(table, _SPECIMEN_COLUMNS)
        has_id = id_column is not None and table[id_column].iloc[-1] != ""
        is_summary[-1] = not has_id and np.allclose(values[-1], sums, rtol=1e-4)
    return is_summary


def _parse_ids(table: Table, name: str) -> pd.Series:
    """Return a column of ids in which `1.0` is `1`, unless other ids have fractions (`1.1`)."""
    table.get_required(name)
    ids = table[name].str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    return table[name] if ids.str.fullmatch(r"\d+[.,]\d+").any() else ids


def _list_other_cells(table: Table, names: list[str]) -> list[dict[str, str]]:
    columns = {name: table[name].tolist() for name in names}
    return [{name: columns[name][row] for name in names} for row in range(len(table))]


def _parse_long(table: Table) -> list[Specimen]:
    id_column = _find_column(table, _SPECIMEN_COLUMNS)
    landmark_column = _find_column(table, _LANDMARK_COLUMNS)
    if id_column is None:
        raise GlancelabError(
            f"{table.path}: no column identifies the specimens. Name that column specimen."
        )
    points = np.column_stack([parse_numbers(table, axis, allow_missing=True) for axis in "xy"])
    other_columns = [
        name for name in table.names if name not in (id_column, landmark_column, "x", "y")
    ]
    ids = _parse_ids(table, id_column)
    landmark_ids = _parse_ids(table, landmark_column) if landmark_column else None
    names = _qualify_ids(table, ids, landmark_ids, other_columns)
    specimen_codes, specimen_names = names.factorize()
    if landmark_ids is None:
        landmark_ids = names.groupby(specimen_codes).cumcount().astype("str")
    landmark_codes, landmark_names = landmark_ids.factorize()
    is_repeated = pd.Index(specimen_codes * len(landmark_names) + landmark_codes).duplicated()
    if is_repeated.any():
        row = int(is_repeated.argmax())
        problem = f"specimen {names.iloc[row]} has landmark {landmark_ids.iloc[row]} twice."
        raise table.make_error(is_repeated, problem)

    # Landmarks that half of the specimens have define the configuration; others are appended.
    is_common = 2 * np.bincount(landmark_codes) >= len(specimen_names)
    landmark_keys = [get_natural_sort_key(name) for name in landmark_names.tolist()]
    common_codes = sorted(np.flatnonzero(is_common).tolist(), key=landmark_keys.__getitem__)
    positions = np.full(len(landmark_names), -1)
    positions[common_codes] = np.arange(len(common_codes))
    is_common_row = is_common[landmark_codes]
    grid = np.full((len(specimen_names), len(common_codes), 2), np.nan)
    common_positions = positions[landmark_codes[is_common_row]]
    grid[specimen_codes[is_common_row], common_positions] = points[is_common_row]
    configurations = list(grid)
    extra_rows = np.flatnonzero(~is_common_row)
    extra_groups = pd.Series(extra_rows).groupby(specimen_codes[extra_rows]).indices
    for code, indices in extra_groups.items():
        configurations[code] = np.vstack([grid[code], points[extra_rows[indices]]])

    first_rows = np.unique(specimen_codes, return_index=True)[1]
    other_cells = _list_other_cells(table.select_rows(first_rows), other_columns)
    return [
        Specimen(name, landmarks, columns=cells)
        for name, landmarks, cells in zip(
            specimen_names.tolist(), configurations, other_cells, strict=True
        )
    ]


def _qualify_ids(
    table: Table, ids: pd.Series, landmark_ids: pd.Series | None, other_columns: list[str]
) -> pd.Series:
    """Prefix ids that restart in each group, such as each sex, with the group's cells."""
    is_run_start = (ids != ids.shift()).to_numpy(bool)
    if landmark_ids is None:
        is_unique = is_run_start.sum() == ids.nunique()
    else:
        is_unique = not pd.DataFrame({"id": ids, "landmark": landmark_ids}).duplicated().any()
    if is_unique:
        return ids
    for name in reversed(other_columns):
        has_changed = (table[name] != table[name].shift()).to_numpy(bool)
        if not (has_changed & ~is_run_start).any():
            ids = table[name] + " " + ids
    return ids


def _list_coordinate_columns(table: Table) -> list[str]:
    present = {name for name in table.names if re.fullmatch(r"[xy]\d+", name)}
    first_number = 0 if "x0" in present else 1
    numbers = range(first_number, first_number + (len(present) + 1) // 2)
    expected = [f"{axis}{number}" for number in numbers for axis in "xy"]
    if missing := [name for name in expected if name not in present]:
        raise GlancelabError(f"{table.path}: the column {missing[0]} is missing.")
    return expected


def _parse_wide(table: Table) -> list[Specimen]:
    coordinate_columns = _list_coordinate_columns(table)
    points = np.column_stack(
        [parse_numbers(table, name, allow_missing=True) for name in coordinate_columns]
    )
    id_column = _find_column(table, _SPECIMEN_COLUMNS)
    if id_column is None:
        names = [f"line {line}" for line in table.lines]
    else:
        names = _parse_ids(table, id_column).tolist()
    used_columns = {id_column, *coordinate_columns}
    other_cells = _list_other_cells(
        table, [name for name in table.names if name not in used_columns]
    )
    return [
        Specimen(name, row.reshape(-1, 2), columns=cells)
        for name, row, cells in zip(names, points, other_cells, strict=True)
    ]
