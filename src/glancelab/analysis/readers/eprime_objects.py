"""Trials from E-Prime's table of attributes, as both the text log and E-DataAid give it."""

import re
from collections.abc import Mapping

import numpy as np

from glancelab.analysis.readers.practice import is_practice_label
from glancelab.analysis.readers.protocol import ParsedFile, TrialFile
from glancelab.analysis.readers.response_sources import (
    ResponseSource,
    SourceSelection,
    add_roles,
    find_changes,
    find_practice_responses,
    find_score_column,
    find_true_cells,
    name_tasks_by_source,
    select_sources,
    split_by_source,
)
from glancelab.analysis.readers.roles import find_columns_by_alias
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import is_missing, map_cells, parse_numbers

# An attribute that is logged at several levels has the level as a suffix: `Target.RT[Trial]`.
OBJECT_ATTRIBUTE = re.compile(r"(?P<object>\w+)\.(?P<field>acc|cresp|resp|rt)(?P<level>\[\w+\])?")
LEVEL_NAMES = ("Session", "Block", "Trial", "SubTrial", *(f"LogLevel{n}" for n in range(5, 11)))
_FIELD_ROLES = {"acc": "correct", "cresp": "truth", "resp": "response", "rt": "rt"}
_SESSION_KEYS = ("experimentname", "subject", "session")
_STRUCTURE_KEY = re.compile(r"(procedure|running)(\[\w+\])?")
_PRACTICE_FLAG_KEY = re.compile(r"practice_?(mode)?(\[\w+\])?")


def read_eprime_table(file: TrialFile, table: Table) -> ParsedFile:
    """Return one task for each input object that scores responses."""
    object_keys: dict[str, dict[str, str]] = {}
    for match in filter(None, map(OBJECT_ATTRIBUTE.fullmatch, table.names)):
        name = match["object"] + (match["level"] or "")
        object_keys.setdefault(name, {})[_FIELD_ROLES[match["field"]]] = match[0]
    level_starts = [find_changes(table, _SESSION_KEYS)]
    for key in map(str.lower, LEVEL_NAMES[1:]):
        if key in table:
            level_starts.append(level_starts[-1] | find_changes(table, [key]))
    sources = []
    for name, keys in object_keys.items():
        table, source = _read_object(table, name, keys, level_starts)
        sources.append(source)
    # An object that runs once in a session is an instruction screen.
    session_count = level_starts[0].sum()
    if any(source.is_logged.sum() > session_count for source in sources):
        user_keys = set(file.user_columns.values())
        sources = [
            source
            for source in sources
            if source.is_logged.sum() > session_count or user_keys & set(source.column_keys)
        ]
    has_scores = any(source.roles["correct"] for source in sources)
    score_key = None if has_scores else find_score_column(table)
    selection = select_sources(file, table, sources, score_key)
    if not selection.sources and (selection.score_key or file.user_columns):
        selected_source = ResponseSource("", np.ones(len(table), bool), {})
        selection = SourceSelection([selected_source], selection.score_key)
    if "subtrial" in table:
        # `Trial` then numbers groups of rows.
        selection = add_roles(selection, {"trial": None})
    is_practice = _find_practice_rows(table)
    is_practice |= find_practice_responses(table, selection, "rt")
    return split_by_source(
        file,
        table,
        selection,
        is_practice=is_practice,
        get_tasks=name_tasks_by_source(selection),
        time_unit="ms",
    )


def _read_object(
    table: Table, name: str, keys: Mapping[str, str], level_starts: list[np.ndarray]
) -> tuple[Table, ResponseSource]:
    has_value = {role: ~is_missing(table[key]) for role, key in keys.items()}
    no_rows = np.zeros(len(table), bool)
    is_logged = np.any(list(has_value.values()), axis=0)
    is_answered = has_value.get("response", no_rows)
    if "rt" in keys:
        is_answered = is_answered | (parse_numbers(table, keys["rt"], allow_missing=True) > 0)
    if not keys.keys() & {"response", "rt"}:
        is_answered = is_logged
    has_truth = has_value.get("truth", no_rows)
    is_correct = find_true_cells(table[keys["correct"]]) if "correct" in keys else no_rows
    # Without a CRESP, E-Prime still logs ACC: 0 for any response, and 1 or 0 for none.
    is_scored = has_truth.any() or (is_correct & is_answered).any()
    if not is_scored and not is_answered.any():
        is_logged = no_rows
    roles: dict[str, str | None] = {**keys, "correct": keys.get("correct") if is_scored else None}
    if not has_truth.any():
        roles.pop("truth", None)
        if not find_columns_by_alias("truth", table.names):
            roles["truth"] = None
    elif (is_no_go := is_logged & ~has_truth).any() and (is_correct != is_answered)[is_no_go].all():
        table = table.assign_column(keys["truth"], table[keys["truth"]].mask(is_no_go, "none"))
    if "rt" in keys:
        is_changed = find_changes(table, keys.values())
        for is_start in level_starts:
            # An object of an outer level is repeated in all the rows that its procedure spans.
            is_repeat = is_logged & ~is_start
            if (is_repeat & is_answered).any() and not (is_repeat & is_changed).any():
                is_logged = is_logged & is_start
                break
    return table, ResponseSource(name, is_logged, roles, tuple(keys.values()))


def _find_practice_rows(table: Table) -> np.ndarray:
    """Return the rows below a list or procedure whose name marks practice."""
    is_practice = np.zeros(len(table), bool)
    for key in table.names:
        if _STRUCTURE_KEY.fullmatch(key):
            is_marked = map_cells(table[key], is_practice_label, bool)
            # The main block can reuse a procedure that is named after the practice.
            if not is_marked.all():
                is_practice |= is_marked
        elif _PRACTICE_FLAG_KEY.fullmatch(key):
            is_practice |= find_true_cells(table[key])
    return is_practice
