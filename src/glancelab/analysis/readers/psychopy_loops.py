"""The loops and staircases of a PsychoPy or PsychoJS file."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from glancelab.analysis.readers.practice import is_practice_label
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import is_missing

# A simple staircase has no `thisN`, and a hand-written one may have only `intensity`.
_LOOP_FIELDS = ("thisn", "thistrialn", "intensity")
STAIRCASE_ROLES = {"level": "derived level", "staircase": "derived staircase"}
STAIRCASE_SCORE_KEY = "derived score"


@dataclass(frozen=True, eq=False)
class Loops:
    """The loops of a file. Each array has one element per row.

    Attributes
    ----------
    rows : mapping of str to ndarray of bool
        The rows inside each loop.
    innermost : ndarray of str
        The name of each row's innermost loop, or "" outside all loops.
    is_first : ndarray of bool
        Whether the row starts a run of its innermost loop.
    is_practice : ndarray of bool
        Whether the name of an enclosing loop marks practice.
    """

    rows: Mapping[str, np.ndarray]
    innermost: np.ndarray
    is_first: np.ndarray
    is_practice: np.ndarray


def get_stems(table: Table, field: str) -> list[str]:
    """Return each NAME for which the table has a column `NAME.field`."""
    return [key.removesuffix(f".{field}") for key in table.names if key.endswith(f".{field}")]


def find_loops(table: Table) -> Loops:
    """Return the loops whose counters the table holds."""
    counter_keys: dict[str, str] = {}
    for field in _LOOP_FIELDS:
        for name in get_stems(table, field):
            counter_keys.setdefault(name, f"{name}.{field}")
    rows = {name: ~is_missing(table[key]) for name, key in counter_keys.items()}
    innermost = np.full(len(table), "", object)
    is_first = np.zeros(len(table), bool)
    is_practice = np.zeros(len(table), bool)
    for name in sorted(rows, key=lambda name: -rows[name].sum()):
        innermost[rows[name]] = name
        is_zero = table[counter_keys[name]].isin(["0", "0.0", "0,0"]).to_numpy()
        is_first[rows[name]] = is_zero[rows[name]]
        if is_practice_label(table.get_header(counter_keys[name]).rpartition(".")[0]):
            is_practice |= rows[name]
    return Loops(rows, innermost, is_first, is_practice)


def remove_loop_prefixes(
    table: Table, loops: Loops, user_keys: Collection[str | None]
) -> tuple[Table, dict[str, str]]:
    """Merge each column `LOOP.COMPONENT.FIELD` into `COMPONENT.FIELD`.

    Returns the table and each prefixed column's new key. Columns in `user_keys` are also kept.
    """
    # A loop's counters may have been deleted from the file.
    loop_names = {
        *loops.rows,
        *(
            key.partition(".")[0]
            for key in table.names
            if key.count(".") > 1 and key.partition(".")[2] in table
        ),
    }
    prefix = re.compile(rf"^(({'|'.join(map(re.escape, loop_names))})\.)+(?=.+\..)")
    new_keys = {key: prefix.sub("", key) for key in table.names if prefix.match(key)}
    for key, new_key in new_keys.items():
        if new_key in table:
            cells = table[new_key].mask(table[new_key] == "", table[key])
            table = table.assign_column(new_key, cells)
        else:
            table = table.assign_column(new_key, table[key], table.get_header(key))
    redundant_keys = [key for key in new_keys if key not in user_keys]
    return replace(table, cells=table.cells.drop(columns=redundant_keys)), new_keys


def add_staircase_columns(table: Table, loops: Loops) -> tuple[Table, np.ndarray]:
    """Return the table with each staircase row's level, name and score, and a mask of the rows."""
    is_staircase = np.zeros(len(table), bool)
    names = get_stems(table, "intensity")
    if not names:
        return table, is_staircase
    levels, labels, scores = np.full((3, len(table)), "", object)
    for name in names:
        rows = ~is_missing(table[f"{name}.intensity"])
        is_staircase |= rows
        levels[rows] = table[f"{name}.intensity"][rows]
        labels[rows] = _label_staircases(table.select_rows(rows), name)
        if f"{name}.response" in table:
            # PsychoPy treats -1, which scripts often log for an error, as it treats 0.
            scores[rows] = table[f"{name}.response"][rows].replace("-1", "0")
    for key, cells, field in (
        (STAIRCASE_ROLES["level"], levels, "intensity"),
        (STAIRCASE_ROLES["staircase"], labels, "label"),
        (STAIRCASE_SCORE_KEY, scores, "response"),
    ):
        headers = [table.get_header(f"{n}.{field}") for n in names if f"{n}.{field}" in table]
        table = table.assign_column(key, cells, ", ".join(headers) or "(the loop's name)")
    return table, is_staircase


def _label_staircases(table: Table, loop: str) -> pd.Series:
    """Name interleaved staircases by their labels, and number those that an outer loop repeats."""
    labels = pd.Series(loop, table.cells.index, dtype="str")
    label_keys = [key for key in (f"{loop}.label", f"{loop}.thisindex") if key in table]
    if label_keys:
        labels = labels + " " + table[label_keys[0]]
    counter_keys = [key for key in (f"{loop}.thisn", f"{loop}.thistrialn") if key in table]
    if counter_keys:
        is_restart = pd.to_numeric(table[counter_keys[0]], errors="coerce").diff() < 0
        if is_restart.any():
            labels = labels + " run " + (is_restart.cumsum() + 1).astype("str")
    return labels
