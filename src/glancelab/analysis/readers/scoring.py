"""Deciding which rows are trials, and whether each response is correct."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from glancelab.analysis.identity.labels import fold_label, match_labels, normalize_label
from glancelab.analysis.readers.roles import NO_COLUMN, format_column_option
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import (
    MISSING,
    MISSING_LABELS,
    is_missing,
    list_distinct_cells,
    map_cells,
    map_labels,
    parse_boolean,
    parse_booleans,
    parse_numbers,
)
from glancelab.errors import GlancelabError, listed

_TIMEOUT_WORDS = frozenset(
    {"timeout", "time_out", "time out", "timed out", "no_response", "no response"}
    | {"time-out", "noresponse", "too slow", "too_slow", "tooslow"}
)
_OUTCOME_SCORES = dict.fromkeys(("hit", "cr", "correct rejection", "correct_rejection"), "1") | (
    dict.fromkeys(("miss", "fa", "false alarm", "false_alarm", *_TIMEOUT_WORDS), "0")
)
# These words are scores only if they are not also the responses.
_RESPONSE_WORDS = frozenset({"y", "n", "yes", "no", "t", "f", "right", "wrong"})
_OUTCOME_ROLES = ("correct", "response", "rt", "confidence")
_TIMEOUT_MARKER = re.compile(
    r"miss|time.?d?.?out|slow|late$|respon(ded|se$)|answer|^feedback|valid|key|omi[st]|^none$|exclu"
)
_TIMEOUT_CODE = re.compile(r"-\d+|99+")
_MAX_TRIAL_KIND_COUNT = 3
_MAX_FOREIGN_RESPONSE_FRACTION = 0.2


type Columns = dict[str, pd.api.extensions.ExtensionArray]


def _get_values(table: Table, name: str | None) -> set[str]:
    cells = list_distinct_cells(table, name) if name else []
    return set(map(fold_label, cells)) - MISSING


def _find_answers(table: Table, roles: Mapping[str, str]) -> np.ndarray:
    """Return a mask of the rows that have a response or, without that column, a response time."""
    if "response" in roles:
        cells = table[roles["response"]]
        return ~cells.str.lower().isin(MISSING | _TIMEOUT_WORDS).to_numpy()
    if "rt" in roles:
        return parse_numbers(table, roles["rt"], allow_missing=True) > 0
    return np.ones(len(table), bool)


def clear_timeout_codes(table: Table, roles: Mapping[str, str]) -> Table:
    """Return `table` without response codes such as -10 or 999 that never have a response time."""
    if not {"response", "rt"} <= set(roles):
        return table
    classes = _get_values(table, roles.get("truth"))
    cells = table[roles["response"]]
    codes = [
        cell
        for cell in list_distinct_cells(table, roles["response"])
        if fold_label(cell) not in classes
        and (_TIMEOUT_CODE.fullmatch(fold_label(cell)) or (classes and fold_label(cell) == "0"))
    ]
    if not codes:
        return table
    has_time = parse_numbers(table, roles["rt"], allow_missing=True) > 0
    is_timeout = cells.isin(set(codes) - set(cells[has_time].unique())) & has_time.any()
    for role in {"response", "confidence"} & set(roles):
        table = table.assign_column(roles[role], table[roles[role]].mask(is_timeout, ""))
    return table


def decode_scores(table: Table, roles: Mapping[str, str]) -> Table:
    """Return `table` with 1 and 0 for scores such as `hit`, and for the code of a time-out."""
    values = _get_values(table, roles.get("correct"))
    codes = {value for value in values if parse_boolean(value) is None}
    if not codes or codes & _get_values(table, roles.get("response")) - _TIMEOUT_WORDS:
        return table
    cells = table[roles["correct"]]
    scores = dict(_OUTCOME_SCORES)
    # In a column named `correct`, 1 and -1 could also be the right direction.
    if values == {"1", "-1"} and roles["correct"] != "correct":
        scores["-1"] = "0"
    if len(unknown_codes := codes - scores.keys()) == 1:
        answered_codes = set(map(fold_label, cells[_find_answers(table, roles)].unique()))
        scores |= dict.fromkeys(unknown_codes - answered_codes, "0")
    decoded = map_cells(cells, lambda cell: scores.get(fold_label(cell), cell))
    return table.assign_column(roles["correct"], decoded)


def check_score_column(table: Table, roles: Mapping[str, str]) -> dict[str, str]:
    """Return `roles`, with a `correct` column that holds the right response moved to `truth`.

    Raises
    ------
    GlancelabError
        If `correct` is neither a score nor a response, or could be both.
    """
    values = _get_values(table, roles.get("correct"))
    responses = _get_values(table, roles.get("response"))
    shares_values = bool(values & responses) and "truth" not in roles
    is_response = shares_values and values <= responses
    other_values = {value for value in values if parse_boolean(value) is None}
    if not other_values and not (shares_values and values <= _RESPONSE_WORDS):
        return dict(roles)
    header = table.get_header(roles["correct"])
    truth_option = format_column_option("truth", header)
    if not other_values:
        raise GlancelabError(
            f"{table.path}: the column {header} holds {listed(sorted(values))}, as responses do. "
            f"Give {truth_option} if it is the right response, or "
            f"{format_column_option('correct', header)} if it is a score."
        )
    if is_response:
        return {"truth" if role == "correct" else role: name for role, name in roles.items()}
    cells = table[roles["correct"]]
    is_faulty = map_cells(cells, lambda cell: fold_label(cell) in other_values, bool)
    options = ["--column correct=NAME for the column of scores"]
    if "response" in roles:
        options.append(f"{truth_option} if this is the right response")
    if all(value.isdecimal() for value in other_values):
        count_option = format_column_option("n_correct", header)
        options.append(f"{count_option} and a column n_trials of totals if this is a count")
    if {"response", "rt"} & set(roles):
        options.append(f"--column correct={NO_COLUMN}")
    raise table.make_error(
        is_faulty,
        f"{cells[is_faulty].iloc[0]!r} in the column {header} is neither true nor false. Give "
        f"{', or '.join(options)}.",
    )


def _may_name_row_kinds(name: str, trial_cells: pd.Series, other_cells: pd.Series) -> bool:
    """Return whether a column may tell trials from other screens, and does not report time-outs."""
    if trial_cells.nunique() > min(_MAX_TRIAL_KIND_COUNT, len(trial_cells) // 2):
        return False
    other_labels = set(other_cells.unique()) - set(trial_cells.unique())
    return not any(_TIMEOUT_MARKER.search(text.casefold()) for text in (name, *other_labels))


def find_trial_rows(table: Table, roles: Mapping[str, str]) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the rows that are trials, and of those that are unscored time-outs.

    A time-out has no outcome at all, but describes a trial as fully as the scored rows do.
    """
    is_filled = {
        role: ~is_missing(table.encode_column(roles[role]))
        for role in ("correct", "truth")
        if role in roles
    }
    no_rows = np.zeros(len(table), bool)
    is_trial = no_rows | is_filled.get("correct", no_rows) | is_filled.get("truth", no_rows)
    if is_trial.all():
        return is_trial, no_rows
    has_answer = no_rows
    for role in {"response", "rt"} & set(roles):
        has_answer = has_answer | ~is_missing(table[roles[role]])
    is_trial = is_trial if is_trial.any() else has_answer
    if not {"response", "rt"} & set(roles) or not is_trial.any():
        return is_trial, no_rows
    is_timeout = ~is_trial & ~_find_answers(table, roles)
    outcome_names = {roles.get(role) for role in _OUTCOME_ROLES}
    group_names = {roles.get(role) for role in ("task", "phase", "condition", "experiment")}
    for name in set(table.names) - outcome_names:
        if not is_timeout.any():
            break
        cells = table.cells[name]
        is_empty = cells.isin(MISSING_LABELS).to_numpy()
        # A column that other trials fill may be a further outcome, unless it has a role.
        if name in roles.values() and not is_empty[is_trial].any():
            is_timeout &= ~is_empty
        if name in group_names or _may_name_row_kinds(name, cells[is_trial], cells[is_timeout]):
            is_timeout &= cells.isin(cells[is_trial].unique()).to_numpy() | is_empty
    return is_trial | is_timeout, is_timeout


def score_responses(table: Table, roles: Mapping[str, str], is_timeout: np.ndarray) -> Columns:
    """Return `truth`, `response` and `correct`. A miss has no response, and is not correct."""
    columns: Columns = {}
    classes: list[str] = []
    if "truth" in roles:
        columns["truth"] = map_labels(table.encode_column(roles["truth"]), _parse_truth)
        classes = columns["truth"].categories.tolist()
    if "response" in roles:
        columns["response"] = _parse_responses(table.encode_column(roles["response"]), classes)
    if "correct" in roles:
        correct = parse_booleans(table, roles["correct"])
    else:
        correct = pd.arrays.BooleanArray(np.zeros(len(table), bool), np.ones(len(table), bool))
    is_scored = ~correct.isna()
    if classes and "response" in columns and not is_scored.all():
        truth = columns["truth"]
        response = columns["response"]
        is_match = (response.set_categories(classes).codes == truth.codes) & pd.notna(truth)
        needs_score = ~is_scored & pd.notna(truth)
        if not is_scored.any():
            _check_shared_coding(table, roles, truth[needs_score], response[needs_score])
        elif not (correct[is_scored] == is_match[is_scored]).all():
            # The file scores by another rule, so only its misses can be scored here.
            needs_score &= pd.isna(response)
        correct[needs_score] = is_match[needs_score]
        # A right response of `None`, as on a no-go trial, is given by not responding.
        is_no_go = truth.isin(["none", "None"])
        is_withheld = (table.encode_column(roles["response"]) == "").to_numpy()
        correct[needs_score & is_no_go & is_withheld] = True
    elif classes and "rt" in roles:
        is_timeout = is_timeout | (~is_scored & is_missing(table[roles["rt"]]))
    if not correct.isna().all():
        correct[is_timeout] = False
        columns["correct"] = correct
    return columns


def _parse_truth(cell: str) -> str | None:
    return None if cell in MISSING_LABELS else normalize_label(cell)


def _parse_responses(cells: pd.Series, classes: list[str]) -> pd.Categorical:
    misses = _TIMEOUT_WORDS | (MISSING if classes else MISSING - {"none", "."})
    spellings = match_labels(cells.cat.categories, classes)
    return map_labels(
        cells, lambda cell: spellings.get(cell, None if cell.casefold() in misses else cell)
    )


def _check_shared_coding(
    table: Table, roles: Mapping[str, str], truth: pd.Categorical, response: pd.Categorical
) -> None:
    """Refuse to score by equality if responses are coded differently, such as 0/1 for 1/2."""
    response_counts = response.value_counts().loc[lambda counts: counts > 0]
    classes = set(truth.unique())
    foreign_counts = response_counts[~response_counts.index.isin(classes)]
    unused_classes = classes - set(response_counts.index) - {"none", "None"}
    if (
        unused_classes
        and foreign_counts.sum() > _MAX_FOREIGN_RESPONSE_FRACTION * response_counts.sum()
    ):
        response_header, truth_header = (
            table.get_header(roles[role]) for role in ("response", "truth")
        )
        raise GlancelabError(
            f"{table.path}: {response_header} holds {listed(sorted(response_counts.index), 4)} but "
            f"{truth_header} holds {listed(sorted(classes), 4)}, and no column links them. Code "
            "the two alike, or give --column correct=NAME."
        )
