"""Telling practice trials from those that count."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from glancelab.analysis.readers.roles import NO_COLUMN, format_column_option, strip_separators
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import (
    MISSING,
    MISSING_LABELS,
    map_cells,
    parse_boolean,
)
from glancelab.errors import GlancelabError

_PRACTICE_WORD = re.compile(r"pra[ck]\w*|warmup|(ü|ue)bung\w*|familiari[sz]\w*|tutorial")
_TEST_WORDS = frozenset({"test", "testing", "main", "exp", "experiment", "experimental"})
_STRUCTURE_WORDS = frozenset(
    {"trial", "trials", "loop", "block", "blocks", "phase", "list", "proc", "part", "task", "run"}
)
_FLAG_NAME = re.compile(r"(is)?(prac|practi[cs]e|training|warmup)(trial|block|phase)?")
_STRUCTURE_NAME = re.compile(
    r"prac|block|phase|part$|stage|section|task|procedure|(trial|run)type|loop"
)
_CONTENT_ROLES = ("observer", "stimulus", "source_image", "truth", "response", "choices")
_MAX_MARKER_VALUES = 30


def _split_words(label: str) -> list[str]:
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).casefold()
    text = re.sub(r"warm[-_ ]up", "warmup", text)
    return re.findall(r"[^\W\d_]+", text)


def is_practice_label(label: str) -> bool:
    """Return whether the name of a task, block or loop marks practice.

    `train` counts only beside words such as `block`, because it is also a class of object.
    """
    words = _split_words(label)
    if {"no", "non", "not", "post", "after"} & set(words):
        return False
    if "training" in words or any(map(_PRACTICE_WORD.fullmatch, words)):
        return True
    return "train" in words and set(words) - {"train"} <= _STRUCTURE_WORDS


def _normalize_phase(label: str) -> str | None:
    if label in MISSING_LABELS:
        return None
    if label.casefold() in ("practice", "training", "catch", "test"):
        return label.casefold()
    return "practice" if is_practice_label(label) else label


def _get_flags(table: Table, name: str) -> np.ndarray | None:
    """Return a column as a mask, or None if it holds anything but truth values."""
    cells = [cell for cell in table[name].unique() if cell.casefold() not in MISSING]
    if any(parse_boolean(cell) is None for cell in cells):
        return None
    return map_cells(table[name], lambda cell: bool(parse_boolean(cell)), bool)


def _make_error(table: Table, name: str, example: str) -> GlancelabError:
    header = table.get_header(name)
    return GlancelabError(
        f"{table.path}: {example!r} in the column {header} may mark practice trials. Give "
        f"{format_column_option('phase', header)} to leave them out, or "
        f"{format_column_option('phase', NO_COLUMN)} to keep them."
    )


def find_phases(table: Table, roles: Mapping[str, str]) -> tuple[np.ndarray, str] | None:
    """Return each row's phase and the column that gives it, or None if no column does.

    Raises
    ------
    GlancelabError
        If a value may mark practice, but may also be a condition.
    """
    if name := roles.get("phase"):
        if _FLAG_NAME.fullmatch(strip_separators(name)):
            flags = _get_flags(table, name)
            if flags is not None:
                return _label_phases(flags), name
        phases = map_cells(table[name], _normalize_phase)
        if "practice" in phases:
            return phases, name
    markers = _find_markers(table, roles)
    if markers and "observer" in roles:
        # Practice varies within observers. A marker that only divides them may name a group.
        markers_by_observer = pd.Series(markers[0]).groupby(table[roles["observer"]].array)
        if markers_by_observer.nunique().max() == 1:
            raise _make_error(table, markers[1], table[markers[1]][markers[0]].iloc[0])
    if markers and "phase" in roles:
        return np.where(markers[0], "practice", phases), markers[1]
    if markers:
        return _label_phases(markers[0]), markers[1]
    return (phases, roles["phase"]) if "phase" in roles else None


def _label_phases(is_practice: np.ndarray) -> np.ndarray:
    return np.array(["test", "practice"], object)[is_practice.astype(int)]


def _find_markers(table: Table, roles: Mapping[str, str]) -> tuple[np.ndarray, str] | None:
    """Return the practice rows according to a column that is not assigned to `phase`."""
    skipped_names = {roles.get(role) for role in (*_CONTENT_ROLES, "phase", "rt", "correct")}
    uncertain = None
    for name in table.names:
        if name in skipped_names or name in table.ambiguous_names:
            continue
        if _FLAG_NAME.fullmatch(strip_separators(name)) and name != roles.get("condition"):
            flags = _get_flags(table, name)
            if flags is not None and flags.any() and not flags.all():
                return flags, name
        labels = _get_few_labels(table[name])
        marked_labels = [label for label in labels if is_practice_label(label)]
        if not 0 < len(marked_labels) < len(labels):
            continue
        other_words = {word for label in labels for word in _split_words(label)}
        is_structural = name == roles.get("task") or _STRUCTURE_NAME.search(strip_separators(name))
        is_only_train = all(_split_words(label) == ["train"] for label in marked_labels)
        if other_words & _TEST_WORDS or (is_structural and not is_only_train):
            return table[name].isin(marked_labels).to_numpy(), name
        if is_structural or not is_only_train:
            uncertain = uncertain or _make_error(table, name, marked_labels[0])
    if uncertain:
        raise uncertain
    return None


def _get_few_labels(cells: pd.Series) -> list[str]:
    """Return the distinct cells, or nothing if there are too many for a marker of phases."""
    if cells.head(1000).nunique() > _MAX_MARKER_VALUES:
        return []
    labels = cells.unique().tolist()
    return labels if len(labels) <= 10 * _MAX_MARKER_VALUES else []
