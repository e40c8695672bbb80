"""Files in which each keyboard, item or input object logs responses to columns of its own."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from glancelab.analysis.readers.practice import is_practice_label
from glancelab.analysis.readers.protocol import ParsedFile, TimeUnit, TrialFile, TrialRows
from glancelab.analysis.readers.roles import TIME_ROLES, find_columns_by_alias, format_column_option
from glancelab.data.tables.grid import NoHeaderError
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import MISSING, is_missing, map_cells, parse_boolean
from glancelab.errors import format_list

_OUTCOME_ROLES = ("correct", "response", "rt", *TIME_ROLES)
# The keys of derived columns contain a space, which no key of a file's column does.
_TASK_KEY = "derived task"
_MAX_PROMPT_FRACTION = 0.25
_MIN_SCORE_FRACTION = 0.9


@dataclass(frozen=True, eq=False)
class ResponseSource:
    """One component of an experiment that collects responses.

    Attributes
    ----------
    name : str
    is_logged : ndarray of bool, shape (n_rows,)
        The rows in which it ran, whether or not a response was given.
    roles : mapping of str to (str or None)
        The keys of its columns. `correct` is None if it does not score responses.
    column_keys : collection of str
        Every column that it writes. Naming one with `--column` selects this source.
    """

    name: str
    is_logged: np.ndarray
    roles: Mapping[str, str | None]
    column_keys: Collection[str] = ()


@dataclass(frozen=True, eq=False)
class SourceSelection:
    """The sources that hold trials. `score_key` is a column of scores that none of them writes."""

    sources: Sequence[ResponseSource]
    score_key: str | None = None
    notes: Sequence[str] = ()


def find_true_cells(cells: pd.Series) -> np.ndarray:
    """Return a mask of the cells that spell a true value, such as `1` or `yes`."""
    return map_cells(cells, lambda cell: bool(parse_boolean(cell)), bool)


def find_changes(table: Table, keys: Collection[str]) -> np.ndarray:
    """Return a mask of the first row and each row that differs from the previous one in `keys`."""
    is_changed = np.arange(len(table)) == 0
    for key in keys:
        if key in table:
            is_changed[1:] |= np.diff(table[key].factorize()[0]) != 0
    return is_changed


def find_score_column(table: Table, excluded_keys: Collection[str] = ()) -> str | None:
    """Return the first column with a score's usual name that holds truth values, some true.

    A few other cells do not disqualify a column, so that the conversion names their lines.
    """
    for key in find_columns_by_alias("correct", table.names):
        counts = table[key].value_counts()
        counts = counts[[cell.casefold() not in MISSING for cell in counts.index]]
        # `y` and `n` are more often the right key than a score.
        values = [None if cell in ("y", "n") else parse_boolean(cell) for cell in counts.index]
        score_count = counts[[value is not None for value in values]].sum()
        is_score = True in values and score_count >= _MIN_SCORE_FRACTION * counts.sum()
        if is_score and key not in excluded_keys:
            return key
    return None


def _get_distinct_values(cells: pd.Series) -> set[str]:
    return {cell.casefold() for cell in cells.unique().tolist()} - MISSING


def _get_responses(table: Table, source: ResponseSource) -> set[str]:
    key = source.roles.get("response")
    return _get_distinct_values(table[key][source.is_logged]) if key else set()


def is_block_prompt(source: ResponseSource) -> bool:
    """Return whether `source` is unscored and runs in few, isolated rows, like a pause screen."""
    is_isolated = not (source.is_logged[1:] & source.is_logged[:-1]).any()
    is_rare = source.is_logged.sum() <= _MAX_PROMPT_FRACTION * len(source.is_logged)
    return bool(not source.roles.get("correct") and is_isolated and is_rare)


def _count_sources(table: Table, sources: Sequence[ResponseSource]) -> np.ndarray:
    """Return the number of `sources` that ran in each row."""
    return sum((source.is_logged for source in sources), np.zeros(len(table), int))


def select_sources(
    file: TrialFile, table: Table, sources: Sequence[ResponseSource], score_key: str | None
) -> SourceSelection:
    """Select the sources that the user named, else scored ones, else those with varied responses.

    Parameters
    ----------
    file : TrialFile
    table : Table
    sources : sequence of ResponseSource
    score_key : str or None
        A column in which the experiment's own code scored responses.
    """
    user_keys = {file.user_columns.get(role) for role in _OUTCOME_ROLES}
    if named_sources := [source for source in sources if user_keys & set(source.column_keys)]:
        score_key = file.user_columns.get("correct", score_key)
        if owners := [source for source in named_sources if score_key in source.column_keys]:
            return SourceSelection(owners)
        return SourceSelection(named_sources[:1], score_key)
    score_key = file.user_columns.get("correct", score_key)
    candidates = [source for source in sources if source.is_logged.any()]
    if score_key and score_key in table:
        has_score = ~is_missing(table[score_key])
        candidates = [
            source
            for source in candidates
            if (source.is_logged & has_score).any() and not is_block_prompt(source)
        ]
    selected = (
        [source for source in candidates if source.roles.get("correct")]
        or [source for source in candidates if len(_get_responses(table, source)) > 1]
        or candidates
    )
    notes = []
    if omitted := [source.name for source in candidates if source not in selected]:
        notes.append(
            f"Left out the unscored responses of {format_list(omitted, 6)}. To analyse one "
            f"instead, name its column with {format_column_option('response', 'NAME')}."
        )
    if score_key and score_key in table:
        source_counts = _count_sources(table, selected)[has_score]
        if (source_counts > 1).any():
            notes.append(
                f"{table.get_header(score_key)} could score the responses of "
                f"{format_list([source.name for source in selected], 6)}, so none of them was "
                f"read. Choose with {format_column_option('response', 'NAME')}."
            )
            unknown_roles = {"response": None, "rt": None}
            selected = [ResponseSource("", np.ones(len(table), bool), unknown_roles)]
        elif selected and (source_counts == 0).any():
            is_uncovered = has_score & (_count_sources(table, selected) == 0)
            selected = [*selected, ResponseSource("", is_uncovered, {})]
    return SourceSelection(selected, score_key, notes)


def name_tasks_by_source(selection: SourceSelection) -> Callable[[ResponseSource], str | None]:
    """Return a function that names a task after its source, if there are several sources."""
    return lambda source: source.name if len(selection.sources) > 1 else None


def split_by_source(
    file: TrialFile,
    table: Table,
    selection: SourceSelection,
    *,
    is_practice: np.ndarray,
    get_tasks: Callable[[ResponseSource], np.ndarray | str | None],
    time_unit: TimeUnit,
) -> ParsedFile:
    """Return one part per selected source.

    Parameters
    ----------
    file : TrialFile
    table : Table
    selection : SourceSelection
    is_practice : ndarray of bool, shape (n_rows,)
        It is ignored if it covers every trial.
    get_tasks : callable
        Returns the task of each of a source's rows, or None to keep the file's own.
    time_unit : {"s", "ms"}
    """
    source_counts = _count_sources(table, selection.sources)
    if not source_counts.any():
        # In a directory, a session that was aborted before its first trial is only listed.
        raise NoHeaderError(
            f"{table.path}: found no responses. Name their columns with "
            f"{format_column_option('correct', 'NAME')}, or the role response or rt_{time_unit}. "
            f"Its columns are: {format_list(list(map(table.get_header, table.names)), 20)}."
        )
    if is_practice[source_counts > 0].all():
        is_practice = np.zeros(len(table), bool)
    if is_practice.any():
        phases = table["phase"].to_numpy() if "phase" in table else "test"
        header = table.headers.get("phase", "(from the experiment's structure)")
        table = table.assign_column("phase", np.where(is_practice, "practice", phases), header)
    parts = []
    for source in selection.sources:
        roles = dict(source.roles)
        if selection.score_key:
            roles["correct"] = selection.score_key
        rows = table if source.is_logged.all() else table.select_rows(source.is_logged)
        rows = _drop_empty_columns(rows, {*roles.values(), *file.user_columns.values()})
        if (tasks := get_tasks(source)) is not None:
            rows = rows.assign_column(_TASK_KEY, tasks, "(from the experiment's structure)")
            roles["task"] = _TASK_KEY
        is_shared = (source_counts[source.is_logged] > 1).any()
        is_unscored = source.name and not roles.get("correct")
        if (is_shared or is_unscored) and not _matches_truth(rows, roles):
            roles["truth"] = None
        parts.append(TrialRows(rows, roles))
    return ParsedFile(
        parts,
        time_unit,
        all_rows_are_trials=not selection.score_key
        and all(source.name for source in selection.sources),
        dropped_rows={"instruction, pause or unscored screen": int((source_counts == 0).sum())},
        notes=selection.notes,
    )


def add_roles(selection: SourceSelection, roles: Mapping[str, str | None]) -> SourceSelection:
    """Return `selection` with `roles` set in every source."""
    sources = [replace(source, roles={**source.roles, **roles}) for source in selection.sources]
    return replace(selection, sources=sources)


def _drop_empty_columns(table: Table, required_keys: Collection[str | None]) -> Table:
    keys = [key for key in table.names if key in required_keys or (table.cells[key] != "").any()]
    return replace(table, cells=table.cells[keys])


def _matches_truth(table: Table, roles: Mapping[str, str | None]) -> bool:
    """Return whether the right response on a row belongs to this source, and not to another."""
    if "truth" in roles:
        return roles["truth"] is not None
    truth_keys = find_columns_by_alias("truth", table.names)
    response_key = roles.get("response")
    if not truth_keys or not response_key:
        return False
    is_equal = (table[truth_keys[0]].str.lower() == table[response_key].str.lower()).to_numpy()
    if score_key := roles.get("correct"):
        is_answered = ~is_missing(table[response_key])
        return bool((is_equal == find_true_cells(table[score_key]))[is_answered].all())
    return bool(is_equal.any())


def find_practice_responses(table: Table, selection: SourceSelection, role: str) -> np.ndarray:
    """Return a mask of the rows logged by a source whose column for `role` is named as practice."""
    is_practice = np.zeros(len(table), bool)
    for source in selection.sources:
        if is_practice_label(table.get_header(source.roles.get(role) or source.name)):
            is_practice |= source.is_logged
    return is_practice
