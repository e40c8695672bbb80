"""The logger files of OpenSesame and OSWeb."""

import numpy as np

from glancelab.analysis.readers.practice import is_practice_label
from glancelab.analysis.readers.protocol import ParsedFile, TrialFile
from glancelab.analysis.readers.response_sources import (
    ResponseSource,
    SourceSelection,
    add_roles,
    find_changes,
    find_score_column,
    find_true_cells,
    is_block_prompt,
    name_tasks_by_source,
    select_sources,
    split_by_source,
)
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import is_missing

_TIME_PREFIX = "response_time_"
_PROGRAM_KEYS = {"opensesame_version", "opensesame_codename", "count_logger", "live_row"}
_SESSION_KEYS = ("subject_nr", "logfile", "datetime", "jatosstudyresultid")


def _is_header(names: list[str]) -> bool:
    keys = set(names)
    has_item = any(f"response_{item}" in keys for item in _get_item_names(names))
    has_defaults = {"subject_nr", "response_time"} <= keys or {"avg_rt", "acc", "correct"} <= keys
    return bool(keys & _PROGRAM_KEYS) or has_item or has_defaults


def _get_item_names(keys: list[str]) -> list[str]:
    return [key.removeprefix(_TIME_PREFIX) for key in keys if key.startswith(_TIME_PREFIX)]


class OpenSesameReader:
    """Reads the response items that run on each trial, or else the most recent response."""

    name = "OpenSesame"

    def recognize(self, file: TrialFile) -> bool:
        """Return whether the header has OpenSesame's built-in variables."""
        return file.has_header(_is_header)

    def read(self, file: TrialFile) -> ParsedFile:
        """Return the trials. The running means `acc` and `avg_rt` are never read as outcomes."""
        table = file.read_table(_is_header, "OpenSesame's columns")
        item_names = _get_item_names(table.names)
        for key in ("response", *(f"response_{name}" for name in item_names)):
            if key in table:
                is_timeout = table[key].isin(["None", "none", "NONE"])
                table = table.assign_column(key, table[key].mask(is_timeout, ""))
        is_session_start = find_changes(table, _SESSION_KEYS)
        items = [
            _read_item(table, name, is_session_start)
            for name in item_names
            if f"response_{name}" in table
        ]
        selection = add_roles(_select_items(file, table, items), _find_shared_roles(table))
        return split_by_source(
            file,
            table,
            selection,
            is_practice=_find_practice_rows(table, is_session_start),
            get_tasks=name_tasks_by_source(selection),
            time_unit="ms",
        )


def _select_items(file: TrialFile, table: Table, items: list[ResponseSource]) -> SourceSelection:
    """Select the items that run on trials, or else the variables that a script or item last set."""
    score_key = find_score_column(table, ["correct"] if _repeats_item_scores(table, items) else [])
    user_keys = set(file.user_columns.values())
    trial_items = [
        item for item in items if not is_block_prompt(item) or user_keys & set(item.column_keys)
    ]
    selection = select_sources(file, table, trial_items, score_key)
    if selection.sources:
        return selection
    roles: dict[str, str | None] = {"correct": None}
    if "response_time" in table and "rt" not in table:
        # If a script collects the responses, this variable keeps an instruction screen's time.
        is_stale = _equals_item_variable(table, "response_time", items).all() and len(table) > 1
        roles["rt"] = None if is_stale else "response_time"
    has_outcome = selection.score_key or file.user_columns or "response" in table
    latest_response = ResponseSource("", np.full(len(table), bool(has_outcome)), roles)
    return SourceSelection([latest_response], selection.score_key)


def _find_practice_rows(table: Table, is_session_start: np.ndarray) -> np.ndarray:
    """Return the rows marked by `practice`, or else those in which a practice sequence ran."""
    if "practice" in table:
        return find_true_cells(table["practice"])
    is_practice = np.zeros(len(table), bool)
    for key in table.names:
        if key.startswith("count_") and is_practice_label(table.get_header(key)):
            has_run = (is_session_start | find_changes(table, [key])) & ~is_missing(table[key])
            # A screen such as `end_of_practice` runs once, just before a trial that counts.
            if (has_run[1:] & has_run[:-1] & ~is_session_start[:-1]).any() and not has_run.all():
                is_practice |= has_run
    return is_practice


def _find_shared_roles(table: Table) -> dict[str, str | None]:
    roles: dict[str, str | None] = {}
    # Online sessions often share one subject number.
    if "jatosstudyresultid" in table and (
        "subject_nr" not in table
        or table["jatosstudyresultid"].nunique() > table["subject_nr"].nunique()
    ):
        roles["observer"] = "jatosstudyresultid"
    # An item named `response` writes its scores to `correct_response`.
    if f"{_TIME_PREFIX}response" in table:
        roles["truth"] = None
    return roles


def _read_item(table: Table, name: str, is_session_start: np.ndarray) -> ResponseSource:
    """Return an item's source. Its variables keep their values in rows in which it did not run."""
    response_key = f"response_{name}"
    time_key = f"{_TIME_PREFIX}{name}"
    score_key = f"correct_{name}"
    counter_keys = [key for key in (f"count_{name}", f"time_{name}") if key in table]
    is_logged = is_session_start | find_changes(table, [*counter_keys, response_key, time_key])
    if not counter_keys:
        # Two trials in succession can have equal outcomes, as time-outs do.
        if "response_time" in table:
            is_logged |= (table[time_key] == table["response_time"]).to_numpy()
        if is_logged.mean() > 0.5:
            is_logged[:] = True
    is_logged &= ~is_missing(table[time_key])
    # An instruction screen runs once, and is logged in the first row that follows it.
    if is_logged.sum() <= is_session_start.sum() < len(table):
        is_logged[:] = False
    # A defined `correct_response` makes every item score, so a prompt's scores are all 0.
    is_scored = score_key in table and find_true_cells(table[score_key])[is_logged].any()
    roles = {
        "response": response_key,
        "rt": time_key,
        "correct": score_key if is_scored else None,
    }
    return ResponseSource(name, is_logged, roles, (response_key, time_key, score_key))


def _repeats_item_scores(table: Table, items: list[ResponseSource]) -> bool:
    """Return whether `correct` always equals some item's score, so that no script has set it."""
    if "correct" not in table:
        return False
    return bool(
        (is_missing(table["correct"]) | _equals_item_variable(table, "correct", items)).all()
    )


def _equals_item_variable(table: Table, key: str, items: list[ResponseSource]) -> np.ndarray:
    """Return a mask of the rows in which the variable `key` equals some item's copy of it."""
    is_equal = np.zeros(len(table), bool)
    for item in items:
        if f"{key}_{item.name}" in table:
            is_equal |= (table[key] == table[f"{key}_{item.name}"]).to_numpy()
    return is_equal
