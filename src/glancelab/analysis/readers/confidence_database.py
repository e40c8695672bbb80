"""The data sets of the Confidence Database (Rahnev et al. 2020)."""

import re

import numpy as np
import pandas as pd

from glancelab.analysis.readers.protocol import ParsedFile, TrialFile, TrialRows
from glancelab.analysis.readers.response_times import verify_time_unit
from glancelab.analysis.readers.roles import holds_scores
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import is_missing

_RESPONSE_NAME = re.compile(r"response(_?\d+)?")
_TIME_NAMES = ("rt_dec", "rt_decconf", "rt_decision", "rt")
_SCORE_NAMES = ("accuracy", "correct")
# More distinct numbers than this are points on a scale, not classes.
_MAX_CLASS_COUNT = 20


def _get_task_suffixes(names: list[str]) -> list[str]:
    """Return the suffix of each task's columns, such as `_1`, or "" if they have none."""
    suffixes = [match[1] or "" for match in map(_RESPONSE_NAME.fullmatch, names) if match]
    return [suffix for suffix in suffixes if _find_column(names, ("stimulus",), suffix)]


def _find_column(names: list[str], stems: tuple[str, ...], suffix: str) -> str | None:
    """Return the task's own column, or else one that the tasks share."""
    candidates = (stem + ending for ending in (suffix, "") for stem in stems)
    return next((name for name in candidates if name in names), None)


def _is_header(names: list[str]) -> bool:
    has_confidence = any(name.startswith(("confidence", "rt_dec")) for name in names)
    return "subj_idx" in names and has_confidence and bool(_get_task_suffixes(names))


def _is_continuous(cells: pd.Series) -> bool:
    values = pd.Series(cells[~is_missing(cells)].unique()).str.replace(",", ".")
    return len(values) > _MAX_CLASS_COUNT and pd.to_numeric(values, errors="coerce").notna().all()


def _assign_task_roles(table: Table, suffix: str) -> TrialRows:
    names = [name for name in table.names if not is_missing(table.cells[name]).all()]
    stimulus = _find_column(table.names, ("stimulus",), suffix) or ""
    response = f"response{suffix}"
    score = _find_column(names, _SCORE_NAMES, suffix)
    roles = {
        "observer": "subj_idx",
        "stimulus": None,
        "truth": stimulus,
        "response": response,
        "correct": score,
        "confidence": _find_column(names, ("confidence",), suffix),
        "rt": _find_column(names, _TIME_NAMES, suffix),
    }
    if _is_continuous(table[stimulus]) or _is_continuous(table[response]):
        # An estimate is never exactly right, and `Accuracy` may hold the size of its error.
        roles["truth"] = None
        roles["correct"] = score if score and holds_scores(table[score]) else None
    elif score and not holds_scores(table[score]):
        roles["correct"] = None
    return TrialRows(table, roles)


def _join_cells(table: Table, names: list[str]) -> pd.Series:
    cells = pd.Series("", table.cells.index, dtype="str")
    for name in names:
        cells = cells + ", " + table[name]
    return cells.str.removeprefix(", ")


def _assign_condition(table: Table, names: list[str]) -> Table:
    if not names:
        return table
    headers = " and ".join(map(table.get_header, names))
    return table.assign_column("condition", _join_cells(table, names), headers)


def _split_tasks(table: Table, suffixes: list[str]) -> list[TrialRows]:
    """Return, for each task, the rows on which it was asked."""
    stimuli = [_find_column(table.names, ("stimulus",), suffix) or "" for suffix in suffixes]
    is_shown = np.array([~is_missing(table[name]) for name in stimuli])
    is_answered = np.array([~is_missing(table[f"response{suffix}"]) for suffix in suffixes])
    is_dual = is_shown.sum(axis=0) > 1
    factors = [name for name in table.names if name.startswith("condition") or name == "task"]
    # Under partial report several stimuli are shown, but only one is asked about.
    has_several_answers = pd.Series(is_answered.sum(axis=0) > 1)
    groups = _join_cells(table, factors).to_numpy()
    asks_all = has_several_answers.groupby(groups).transform("any").to_numpy() | ~is_dual
    is_asked = is_answered | (is_shown & asks_all)
    if is_dual.any() and not is_dual.all():
        attention = np.where(is_dual, "dual", "single")
        table = table.assign_column("attention", attention, "(from the stimuli shown)")
    # A factor that only restates which stimuli are shown would keep single and dual tasks apart.
    factors = [name for name in factors if table[name].groupby(list(is_shown)).nunique().max() > 1]
    table = _assign_condition(table, factors)
    parts = []
    for suffix, rows in zip(suffixes, is_asked, strict=True):
        name = f"task {suffix.lstrip('_')}".strip()
        task_table = table.select_rows(rows).assign_column("numbered_task", name, "(column suffix)")
        part = _assign_task_roles(task_table, suffix)
        parts.append(TrialRows(task_table, {**part.roles, "task": "numbered_task"}))
    return parts


class ConfidenceDatabaseReader:
    """Reads one data set. `Stimulus` is the right response, unless it is continuous."""

    name = "Confidence Database"

    def recognize(self, file: TrialFile) -> bool:
        """Return whether the header has `Subj_idx`, `Stimulus`, `Response` and `Confidence`."""
        return file.has_header(_is_header)

    def read(self, file: TrialFile) -> ParsedFile:
        """Return one part per task."""
        table = file.read_table(_is_header, "the Confidence Database's columns")
        if file.path.stem.startswith("data_") and "experiment" not in table:
            experiment = file.path.stem.removeprefix("data_")
            table = table.assign_column("experiment", experiment, "(from the file name)")
        suffixes = _get_task_suffixes(table.names)
        if len(suffixes) > 1:
            parts = _split_tasks(table, suffixes)
        else:
            factors = [name for name in table.names if name.startswith("condition")]
            if "condition" not in table:
                table = _assign_condition(table, factors)
            parts = [_assign_task_roles(table, suffixes[0])]
        notes = []
        if any(part.roles["truth"] is None for part in parts):
            notes.append("Stimulus or Response is continuous, so the two are not compared.")
        time_name = next(filter(None, (part.roles["rt"] for part in parts)), None)
        unused_count = len(np.setdiff1d(table.lines, np.concat([p.table.lines for p in parts])))
        return ParsedFile(
            parts,
            time_unit=verify_time_unit(table, time_name, "s") if time_name else None,
            dropped_rows={"no task was asked": unused_count},
            notes=notes,
        )
