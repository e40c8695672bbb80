"""What the readers of browser experiments share: their files log every screen, not only trials."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from glancelab.analysis.readers.protocol import ParsedFile, TrialFile, TrialRows
from glancelab.analysis.readers.roles import NO_COLUMN, find_columns_by_alias, format_column_option
from glancelab.data.tables.table import Table, normalize_column_name
from glancelab.data.tables.values import (
    MISSING_LABELS,
    is_missing,
    map_cells,
    parse_boolean,
)
from glancelab.errors import GlancelabError, format_count

# With one response key, more time-outs than this suggest that some were the right answer.
MAX_LAPSE_FRACTION = 0.1
_MAX_FORM_CHARACTERS = 10_000


@dataclass(frozen=True, eq=False)
class Screens:
    """The rows that are still candidates for trials, with the account of the others."""

    table: Table
    dropped_rows: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def drop_rows(self, masks: Mapping[str, np.ndarray]) -> Screens:
        """Remove the rows in any of `masks`, and count each under its first reason."""
        is_selected = np.ones(len(self.table), bool)
        counts = dict(self.dropped_rows)
        for reason, mask in masks.items():
            counts[reason] = counts.get(reason, 0) + int((is_selected & mask).sum())
            is_selected &= ~mask
        return replace(self, table=self.table.select_rows(is_selected), dropped_rows=counts)

    def assign_column(
        self, name: str, values: str | np.ndarray | pd.Series, header: str = ""
    ) -> Screens:
        """Return the screens with `values` in the column `name`."""
        return replace(self, table=self.table.assign_column(name, values, header))

    def add_note(self, note: str) -> Screens:
        """Return the screens with one more note."""
        return replace(self, notes=(*self.notes, note))

    def to_parsed_file(self, roles: Mapping[str, str | None]) -> ParsedFile:
        """Return the remaining rows as trials, with times in milliseconds."""
        rows = TrialRows(self.table, roles)
        return ParsedFile([rows], "ms", True, self.dropped_rows, self.notes)


def is_filled(table: Table, name: str | None) -> np.ndarray:
    """Return a mask of the rows with a value in `name`, which is all false without that column."""
    return ~is_missing(table[name]) if name and name in table else np.zeros(len(table), bool)


def is_true(table: Table, name: str | None) -> np.ndarray:
    """Return a mask of the rows that spell true in `name`, which may be absent."""
    if not name or name not in table:
        return np.zeros(len(table), bool)
    return map_cells(table[name], lambda cell: bool(parse_boolean(cell)), bool)


def match_cells(cells: pd.Series, pattern: str) -> np.ndarray:
    """Return a mask of the cells that contain `pattern`, in any letter case."""
    expression = re.compile(pattern, re.IGNORECASE)
    return map_cells(cells, lambda cell: bool(expression.search(cell)), bool)


def number_groups(*keys: pd.Series | np.ndarray) -> np.ndarray:
    """Return an integer for each row, equal for the rows that agree in all `keys`."""
    codes = np.zeros(len(keys[0]), int)
    for key in keys:
        key_codes, distinct_values = pd.factorize(key)
        codes = pd.factorize(codes * len(distinct_values) + key_codes)[0]
    return codes


def count_in_group(groups: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return for each row the number of rows of its group that are in `mask`."""
    return np.bincount(groups, mask).astype(int)[groups]


def number_runs(counter: pd.Series) -> np.ndarray:
    """Return each row's run of the experiment, from 0. `counter` decreases where one starts."""
    codes, distinct_cells = counter.str.replace(",", ".", regex=False).factorize()
    values = pd.Series(pd.to_numeric(distinct_cells, errors="coerce").to_numpy(float)[codes])
    return (values.ffill().diff() < 0).cumsum().to_numpy()


def _parse_form_id(cell: str) -> str:
    """Return the observer's id in a JSON object of answers or URL parameters, or ""."""
    if not cell.startswith("{") or len(cell) > _MAX_FORM_CHARACTERS:
        return ""
    try:
        answers = {normalize_column_name(key): value for key, value in json.loads(cell).items()}
    except ValueError, RecursionError:
        return ""
    ids = (answers[name] for name in find_columns_by_alias("observer", answers))
    return next((str(value).strip() for value in ids if isinstance(value, str | int)), "")


def assign_observers(
    file: TrialFile, table: Table, name: str | None, runs: np.ndarray, form_names: Iterable[str]
) -> Screens:
    """Give every row of a run the id that one of its rows holds.

    Parameters
    ----------
    file : TrialFile
    table : Table
        All screens, because an id is often on one that is not a trial.
    name : str or None
        The column of ids. Without one, the result has `observer` if there is anything to put in it.
    runs : ndarray of int
        The result of `number_runs`.
    form_names : iterable of str
        The columns whose JSON objects may hold an id.
    """
    if file.user_columns.get("observer", "") is None:
        return Screens(table)
    header = ""
    ids = table[name] if name else pd.Series("", table.cells.index, dtype="str")
    for form_name in form_names:
        if form_name in table and ids.isin(MISSING_LABELS).all():
            ids = pd.Series(map_cells(table[form_name], _parse_form_id), ids.index, dtype="str")
            header = f"(an id in {table.get_header(form_name)})"
    ids = ids.mask(ids.isin(MISSING_LABELS))
    if ids.isna().any():
        ids = ids.groupby(runs).ffill().groupby(runs).bfill()
    has_no_id = ids.isna().to_numpy()
    if has_no_id.all() and not runs.any():
        return Screens(table.assign_column(name, file.path.stem) if name else table)
    screens = Screens(table)
    if has_no_id.any():
        ids = ids.mask(has_no_id, np.char.add(f"{file.path.stem} run ", (runs + 1).astype(str)))
        header = "(from the file name and the run)" if has_no_id.all() else header
        run_count = format_count(len(np.unique(runs[has_no_id])), "run")
        screens = screens.add_note(
            f"Read {run_count} of the experiment without an id as one observer each. Give "
            f"{format_column_option('observer', 'NAME')} for a column of ids, or "
            f"{format_column_option('observer', NO_COLUMN)} to pool all runs."
        )
    return screens.assign_column(name or "observer", ids, header)


def assign_practice(screens: Screens, is_practice: np.ndarray, header: str) -> Screens:
    """Add the column `phase`, unless the file has one or `is_practice` is constant."""
    if "phase" in screens.table or is_practice.all() or not is_practice.any():
        return screens
    return screens.assign_column("phase", np.where(is_practice, "practice", "test"), header)


def score_timeouts(
    file: TrialFile, screens: Screens, roles: Mapping[str, str], is_timeout: np.ndarray
) -> Screens:
    """Score the rows in `is_timeout` as misses, or as correct on the no-go trials of a task.

    Raises
    ------
    GlancelabError
        If the task seems to be go/no-go, and no column says which trials were no-go.
    """
    if "correct" not in roles or not is_timeout.any():
        return screens
    table = screens.table
    is_correct = is_true(table, roles["correct"])
    is_answered = is_filled(table, roles.get("response"))
    is_no_go = np.zeros(len(table), bool)
    has_one_key = is_answered.any() and table[roles["response"]][is_answered].nunique() == 1
    if has_one_key and "correct" not in file.user_columns and not is_correct[is_timeout].any():
        if is_filled(table, roles.get("truth"))[is_timeout].any():
            truth = table[roles["truth"]]
            go_classes = truth[is_correct].unique()
            is_no_go = is_timeout & ~truth.isin(go_classes).to_numpy() & bool(len(go_classes))
        elif is_timeout.mean() > MAX_LAPSE_FRACTION or not is_correct[is_answered].all():
            header = table.get_header(roles["correct"])
            timeouts = format_count(is_timeout.sum(), "time-out")
            raise GlancelabError(
                f"{table.path}: the task has one response and {timeouts}, which may be correct "
                f"no-go trials. Give {format_column_option('truth', 'NAME')} for the column that "
                f"tells go from no-go, or {format_column_option('correct', header)} to count them "
                "as misses."
            )
    if is_no_go.any():
        screens = screens.add_note(
            f"Scored {format_count(is_no_go.sum(), 'no-go trial')} without a response as correct."
        )
    scores = table[roles["correct"]].mask(is_timeout, "0").mask(is_correct | is_no_go, "1")
    return screens.assign_column(roles["correct"], scores)


def get_present_columns(table: Table, names: Sequence[str]) -> list[pd.Series]:
    """Return those of the columns `names` that `table` has."""
    return [table[name] for name in names if name in table]
