"""Gorilla's task data in long form: a row per zone (Task Builder 1) or event (Task Builder 2)."""

from dataclasses import replace

import numpy as np
import pandas as pd

from glancelab.analysis.readers.practice import is_practice_label
from glancelab.analysis.readers.protocol import ParsedFile, TrialFile
from glancelab.analysis.readers.roles import assign_roles, find_columns_by_alias, strip_separators
from glancelab.analysis.readers.screen_logs import (
    Screens,
    assign_practice,
    count_in_group,
    is_filled,
    is_true,
    match_cells,
    number_groups,
    score_timeouts,
)
from glancelab.data.tables.grid import NoHeaderError
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import map_cells, parse_boolean

_ID_KEYS = ("participantprivateid", "participantpublicid")
_TYPE_KEYS = ("zonetype", "responsetype")
_SCREEN_KEYS = ("treenodekey", "taskname", "display", "screennumber", "screenname", "screen")
_PRESENTATION_KEYS = (*_ID_KEYS, "repeatkey", "trialnumber", "spreadsheetrow", "screencounter")
_SPREADSHEET_ROLES = ("stimulus", "condition", "level", "block", "phase")
_MIN_TRUTH_AGREEMENT = 0.95


def _is_header(names: list[str]) -> bool:
    keys = set(map(strip_separators, names))
    return not keys.isdisjoint(_ID_KEYS) and not keys.isdisjoint(("eventindex", *_TYPE_KEYS))


def _find_column(table: Table, *keys: str) -> str | None:
    """Return the first of `keys` that has values. R replaces the spaces in names with dots."""
    names = (name for key in keys for name in table.names if strip_separators(name) == key)
    return next((name for name in names if (table[name] != "").any()), None)


def _get_cells(table: Table, *keys: str) -> pd.Series:
    name = _find_column(table, *keys)
    return table[name] if name else pd.Series("", table.cells.index, dtype="str")


def _number_screens(table: Table) -> np.ndarray:
    """Return an integer for each screen of the task's design."""
    return number_groups(*(_get_cells(table, key) for key in _SCREEN_KEYS))


def _number_presentations(table: Table, screens: np.ndarray) -> np.ndarray:
    """Return an integer for each time that a participant saw a screen."""
    codes = number_groups(screens, *(_get_cells(table, key) for key in _PRESENTATION_KEYS))
    return np.cumsum(np.diff(codes, prepend=0) != 0)


def _find_first_rows(groups: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return `mask` with only the first of its rows in each group."""
    is_first = mask.copy()
    is_first[mask] = ~pd.Series(groups[mask]).duplicated().to_numpy()
    return is_first


def _find_responses(table: Table, presentations: np.ndarray) -> np.ndarray:
    # Audio and video zones also fill Response and Attempt, so only the type identifies a response.
    types = _get_cells(table, *_TYPE_KEYS)
    is_response = match_cells(types, "^response") & (_get_cells(table, "response") != "").to_numpy()
    # A slider logs each movement, and then its final value.
    is_final = match_cells(types, "_endvalue$")
    return is_response & (is_final | (count_in_group(presentations, is_final) == 0))


def _is_nonzero(table: Table, name: str) -> np.ndarray:
    """Return a mask of the cells that are not false, so that a faulty score is reported later."""
    if name not in table:
        return np.zeros(len(table), bool)
    is_false = map_cells(table[name], lambda cell: parse_boolean(cell) is False, bool)
    return is_filled(table, name) & ~is_false


def _find_timeouts(table: Table) -> np.ndarray:
    return (
        is_true(table, _find_column(table, "timedout"))
        | match_cells(_get_cells(table, *_TYPE_KEYS), "^timedout$|^timelimit")
        | match_cells(_get_cells(table, "componentname"), "^time limit$")
    )


def _get_spreadsheet_columns(table: Table, role: str) -> list[str]:
    """Return the usual columns for `role`, which Task Builder 2 prefixes with `Spreadsheet:`."""
    names = {strip_separators(name).removeprefix("spreadsheet"): name for name in table.names}
    keys = find_columns_by_alias(role, names) + (["answer"] if role == "truth" else [])
    return [names[key] for key in keys if key in names and is_filled(table, names[key]).any()]


def _find_truth_column(responses: Table) -> str | None:
    """Return the spreadsheet's column that Gorilla scored `responses` against."""
    is_correct = is_true(responses, "correct")
    for name in _get_spreadsheet_columns(responses, "truth"):
        is_equal = responses[name].str.lower() == _get_cells(responses, "response").str.lower()
        if (is_equal == is_correct).mean() >= _MIN_TRUTH_AGREEMENT:
            return name
    return None


def _name_tasks(table: Table) -> pd.Series:
    """Return the task's name, with the screen's where one display asks several questions."""
    tasks = _get_cells(table, "taskname")
    screen_names = _get_cells(table, "screenname", "screen", "screennumber")
    displays = number_groups(tasks, _get_cells(table, "display"))
    is_new_screen = _find_first_rows(_number_screens(table), np.ones(len(table), bool))
    nodes = number_groups(displays, _get_cells(table, "treenodekey"))
    has_several = count_in_group(nodes, is_new_screen) > 1
    return tasks.mask(has_several, (tasks + " " + screen_names).str.strip())


def _select_trials(table: Table, score_name: str) -> tuple[Screens, np.ndarray, bool]:
    """Return one row per trial, a mask of those without a response, and whether they are scored."""
    screens = _number_screens(table)
    presentations = _number_presentations(table, screens)
    is_response = _find_responses(table, presentations)
    is_first_response = _find_first_rows(presentations, is_response)
    is_unanswered = count_in_group(presentations, is_response) == 0
    is_miss = _find_first_rows(presentations, _find_timeouts(table) & is_unanswered)
    # Correct is 0 both for a wrong response and where there is no right one.
    is_question = count_in_group(screens, is_response & _is_nonzero(table, score_name)) > 0
    is_scored = bool(is_question.any())
    if not is_scored:
        observer_screens = number_groups(screens, _get_cells(table, *_ID_KEYS))
        is_repeated = count_in_group(observer_screens, is_first_response) > 1
        is_question = count_in_group(screens, is_repeated if is_repeated.any() else is_response) > 0
    trials = Screens(table).drop_rows(
        {
            "zone or event without a response": ~is_response & ~(is_miss & is_question),
            "response to an unscored screen": ~is_question,
            "later attempt on the same screen": is_response & ~is_first_response,
        }
    )
    return trials, is_miss[is_question & (is_first_response | is_miss)], is_scored


class GorillaReader:
    """Reads the first response, or the time-out, of each screen that asks a question."""

    name = "Gorilla"

    def recognize(self, file: TrialFile) -> bool:
        """Return whether the header has Gorilla's participant ids and its index of events."""
        return file.has_header(_is_header)

    def read(self, file: TrialFile) -> ParsedFile:
        """Return the trials of a task. A questionnaire raises `NoHeaderError`."""
        table = file.read_table(_is_header, "Gorilla's columns")
        # Gorilla's own columns precede any of the spreadsheet that have the same name.
        table = replace(table, ambiguous_names=frozenset())
        rt_name = _find_column(table, "reactiontime")
        if not rt_name or not _find_column(table, *_TYPE_KEYS):
            raise NoHeaderError(
                f"{file.path}: this Gorilla file has no Reaction Time by Zone Type or Response "
                "Type. Give a task's data in long form, not a questionnaire."
            )
        score_name = file.user_columns.get("correct") or "correct"
        screens, is_miss, is_scored = _select_trials(table, score_name)
        table = screens.table
        if not len(table):
            raise NoHeaderError(f"{file.path}: no zone of this Gorilla task has a response.")
        roles = {
            "observer": _find_column(table, *_ID_KEYS),
            "response": "response",
            "rt": rt_name,
            "correct": "correct" if is_scored else None,
            "truth": _find_truth_column(table.select_rows(~is_miss)) if is_scored else None,
            "task": "gorilla_task",
        }
        for role in _SPREADSHEET_ROLES:
            if names := _get_spreadsheet_columns(table, role):
                roles[role] = names[0]
        screens = screens.assign_column("gorilla_task", _name_tasks(table), "Task Name")
        if "phase" not in roles:
            is_practice = map_cells(_get_cells(table, "display"), is_practice_label, bool)
            screens = assign_practice(screens, is_practice, "(from Display)")
        is_timeout = is_miss | is_true(table, _find_column(table, "timedout"))
        screens = screens.assign_column(rt_name, table[rt_name].mask(is_timeout, ""))
        screens = screens.assign_column("response", table["response"].mask(is_miss, ""))
        final_roles = assign_roles(screens.table, roles, file.user_columns)
        return score_timeouts(file, screens, final_roles, is_miss).to_parsed_file(roles)
