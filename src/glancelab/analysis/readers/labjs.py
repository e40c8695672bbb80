"""The CSV and JSON data of lab.js, which has a row for each component that ran."""

from collections.abc import Mapping
from itertools import accumulate

import numpy as np

from glancelab.analysis.readers.practice import is_practice_label
from glancelab.analysis.readers.protocol import ParsedFile, TrialFile
from glancelab.analysis.readers.roles import assign_roles
from glancelab.analysis.readers.screen_logs import (
    assign_observers,
    assign_practice,
    count_in_group,
    is_filled,
    match_cells,
    number_groups,
    number_runs,
    score_timeouts,
)
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import map_cells

_ROLES = {"response": "response", "rt": "duration"}
_TEXT_SENDER = r"instruct|welcome|consent|debrief|\b(break|pause)\b|^feedback"


def _is_header(names: list[str]) -> bool:
    return {"sender", "ended_on", "duration"} <= set(names)


def _number_runs(table: Table) -> np.ndarray:
    # `time_commit` counts from the loading of the page.
    if "time_commit" in table:
        return number_runs(table["time_commit"])
    return np.zeros(len(table), int)


def _find_parents(table: Table) -> np.ndarray:
    is_parent = match_cells(table["ended_on"], "^completion$")
    if "sender_type" in table:
        is_parent |= match_cells(table["sender_type"], r"^flow\.|\.frame$")
    return is_parent


def _find_practice(table: Table, runs: np.ndarray) -> np.ndarray:
    """Return a mask of the components that are named as practice, or lie within one that is."""
    is_named = map_cells(table["sender"], is_practice_label, bool)
    if "sender_id" not in table or not is_named.any():
        return is_named
    # An id such as 2_0_1 is the path from the root to the component.
    paths = runs.astype(str) + ("_" + table["sender_id"])
    practice_paths = set(paths[is_named])

    def has_practice_ancestor(path: str) -> bool:
        return not practice_paths.isdisjoint(accumulate(path.split("_"), "{}_{}".format))

    return map_cells(paths, has_practice_ancestor, bool)


def _find_trial_senders(
    table: Table, roles: Mapping[str, str], runs: np.ndarray, is_answered: np.ndarray
) -> np.ndarray:
    """Return a mask of the components that score responses or, if none does, collect several."""
    senders = number_groups(table["sender"])
    is_text = match_cells(table["sender"], _TEXT_SENDER)
    is_repeated = count_in_group(number_groups(senders, runs), is_answered) > 1
    has_score = is_filled(table, roles.get("correct")) | is_filled(table, roles.get("truth"))
    for is_evidence in (has_score & ~is_text, is_repeated & ~is_text):
        if (is_evidence & is_answered).any():
            return count_in_group(senders, is_evidence & is_answered) > 0
    return count_in_group(senders, is_answered & ~is_text) > 0


class LabJsReader:
    """Reads the components that took responses. Their `duration` is the response time."""

    name = "lab.js"

    def recognize(self, file: TrialFile) -> bool:
        """Return whether the header has `sender`, `ended_on` and `duration`."""
        return file.has_header(_is_header)

    def read(self, file: TrialFile) -> ParsedFile:
        """Return the trials, with a task for each name of component if there are several."""
        table = file.read_table(_is_header, "lab.js's columns")
        roles = assign_roles(table, _ROLES, file.user_columns)
        runs = _number_runs(table)
        screens = assign_observers(file, table, roles.get("observer"), runs, ["url"])
        is_parent = _find_parents(table)
        is_interrupted = match_cells(table["ended_on"], "skip|abort")
        is_answered = match_cells(table["ended_on"], "^response$")
        is_answered |= is_filled(table, roles.get("response"))
        is_answered &= ~is_parent & ~is_interrupted
        is_trial = _find_trial_senders(table, roles, runs, is_answered)
        is_practice = _find_practice(table, runs)[is_trial & ~is_parent & ~is_interrupted]
        screens = screens.drop_rows(
            {
                "sequence, loop or frame": is_parent,
                "skipped or aborted component": is_interrupted,
                "screen that is not a trial": ~is_trial,
            }
        )
        screens = assign_practice(screens, is_practice, "(from sender)")
        table = screens.table
        if "task" not in roles and table["sender"].nunique() > 1:
            screens = screens.assign_column("task", table["sender"], table.get_header("sender"))
        # A time-out's duration is the deadline, and lab.js does not score it.
        is_timeout = match_cells(table["ended_on"], "^timeout$")
        screens = screens.assign_column("duration", table["duration"].mask(is_timeout, ""))
        is_unscored = is_timeout & ~is_filled(table, roles.get("correct"))
        return score_timeouts(file, screens, roles, is_unscored).to_parsed_file(_ROLES)
