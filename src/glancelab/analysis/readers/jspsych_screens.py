"""Telling jsPsych's trials from its other screens, all of which it calls trials."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from glancelab.analysis.readers.screen_logs import (
    count_in_group,
    get_present_columns,
    is_filled,
    is_true,
    match_cells,
    number_groups,
)
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import map_cells

# The columns in which authors usually name a screen's purpose.
_LABEL_COLUMNS = (
    *("task", "test_part", "trial_part", "part", "trial_id", "trial_name", "trial_tag", "screen"),
    *("screen_id", "label", "tag", "event", "phase", "exp_stage"),
)
_SETUP_PLUGINS = (
    r"^(instructions|preload|fullscreen|call-function|browser-check|external-html|resize"
    r"|virtual-chinrest|pavlovia|pipe|initialize-\w+|webgazer-.*)$"
)
_DISPLAY_LABEL = r"fixation|feedback|blank|^(fix|iti|isi|mask|cue)$"
_TEXT_LABEL = r"^(instructions?|welcome|consent|debrief\w*|break|goodbye)$"
_FEEDBACK_TEXT = r"\b(feedback|(in)?correct|wrong|error|too slow|richtig|falsch)\b"
_PROMPT_TEXT = r"\b(welcome|thank you|any key|to (begin|continue|start|proceed))\b"
_MIN_REPEAT_COUNT = 3
# Answered screens that say "wrong" more rarely than this are stimuli, as in a list of words.
_MIN_FEEDBACK_FRACTION = 0.25
# A kind of screen that is more frequent than this among trials is part of the design.
_MAX_EXCEPTION_FRACTION = 0.5


def _get_positions(table: Table) -> list[np.ndarray]:
    """Return an integer for each screen's position in the timeline, if positions are logged."""
    if "internal_node_id" not in table:
        return []
    codes, node_ids = table["internal_node_id"].factorize()
    return [node_ids.str.replace(r"\.\d+", "", regex=True).factorize()[0][codes]]


def _get_texts(table: Table) -> pd.Series:
    """Return each screen's stimulus without HTML tags."""
    if "stimulus" not in table:
        return pd.Series("", table.cells.index, dtype="str")
    texts = map_cells(table["stimulus"], lambda cell: re.sub(r"<[^<>]*>", "", cell).strip())
    return pd.Series(texts, table.cells.index, dtype="str")


def _find_displays(table: Table, texts: pd.Series, is_answered: np.ndarray) -> np.ndarray:
    """Return a mask of the screens that ask for nothing, such as fixation crosses."""
    is_display = match_cells(table["trial_type"], _SETUP_PLUGINS)
    if not is_answered.any():
        return is_display
    is_display |= count_in_group(number_groups(table["trial_type"]), is_answered) == 0
    is_cross = (texts == "+").to_numpy()
    is_display |= is_cross & ~is_answered[is_cross].any()
    for labels in get_present_columns(table, _LABEL_COLUMNS):
        is_never_answered = count_in_group(number_groups(labels), is_answered) == 0
        is_display |= match_cells(labels, _DISPLAY_LABEL) & is_never_answered
        is_display |= match_cells(labels, _TEXT_LABEL)
    return is_display


def _find_periodic_repeats(is_repeat: np.ndarray, is_answered: np.ndarray) -> np.ndarray:
    """Return the repeats of a score, if each response is followed by a fixed number of them."""
    streaks = np.cumsum(~is_repeat)
    # The last streak may be cut short by the end of the session.
    repeat_counts = count_in_group(streaks, is_repeat)[is_answered][:-1]
    if len(repeat_counts) < _MIN_REPEAT_COUNT:
        return np.zeros(len(is_repeat), bool)
    offsets = np.arange(len(streaks)) - np.flatnonzero(~is_repeat)[streaks - 1]
    return offsets % (repeat_counts.min() + 1) != 0


def _find_feedback(table: Table, score_name: str, is_answered: np.ndarray) -> np.ndarray:
    """Return a mask of the rows of `table`, all scored, that copy the preceding trial's score."""
    is_correct = is_true(table, score_name)
    is_copy = np.append(False, is_correct[1:] == is_correct[:-1])
    is_feedback = np.zeros(len(table), bool)
    for cells in (*get_present_columns(table, _LABEL_COLUMNS), _get_texts(table)):
        is_named = match_cells(cells, _FEEDBACK_TEXT)
        if is_named.mean() < _MIN_FEEDBACK_FRACTION:
            is_named &= ~is_answered
        follows_trial = is_copy & ~np.roll(is_named, 1)
        is_feedback |= is_named & follows_trial[is_named].all()
    is_repeat = is_copy & ~is_answered
    for positions in _get_positions(table):
        # Unlike no-go trials and misses, feedback copies both scores.
        is_feedback |= (
            (count_in_group(positions, ~is_repeat) == 0)
            & (count_in_group(positions, is_correct) > 0)
            & (count_in_group(positions, ~is_correct) > 0)
        )
    return is_feedback if is_feedback.any() else _find_periodic_repeats(is_repeat, is_answered)


def _find_exceptions(mask: np.ndarray, is_trial: np.ndarray) -> np.ndarray:
    """Return `mask` if it holds a minority of the trials, and otherwise no rows."""
    return mask & ((mask & is_trial).sum() < _MAX_EXCEPTION_FRACTION * is_trial.sum())


def _find_misses(
    table: Table, is_trial: np.ndarray, is_candidate: np.ndarray, has_truth: np.ndarray
) -> np.ndarray:
    """Return the unanswered screens in `is_candidate` that are of the same kind as trials."""
    positions = _get_positions(table)
    labels = get_present_columns(table, _LABEL_COLUMNS)
    kinds = number_groups(table["trial_type"], *positions, *labels)
    if not positions:
        has_trial_stimulus = np.zeros(len(table), bool)
        for stimuli in get_present_columns(table, ["stimulus"]):
            has_trial_stimulus = count_in_group(number_groups(stimuli), is_trial) > 0
        is_candidate = is_candidate & (has_truth | has_trial_stimulus)
    # A screen that precedes or follows every trial is as frequent as trials are.
    is_rare = count_in_group(kinds, is_candidate) < count_in_group(kinds, is_trial)
    has_own_position = bool(positions) & has_truth & (count_in_group(kinds, is_trial) > 0)
    return is_candidate & (is_rare | has_own_position)


def find_other_screens(table: Table, roles: Mapping[str, str]) -> dict[str, np.ndarray]:
    """Return masks of the rows that are not trials, by reason.

    Trials are the screens with a score, else those with a right response, else those with a
    response; and the screens of the same kind that timed out.
    """
    is_answered = is_filled(table, roles.get("response")) | is_filled(table, roles.get("rt"))
    is_scored = is_filled(table, roles.get("correct"))
    has_truth = is_filled(table, roles.get("truth"))
    texts = _get_texts(table)
    is_display = _find_displays(table, texts, is_answered)
    is_feedback = np.zeros(len(table), bool)
    if is_scored.any():
        is_trial = is_scored & ~is_display
        if is_trial.any():
            scored_rows = table.select_rows(is_trial)
            is_feedback[is_trial] = _find_feedback(
                scored_rows, roles["correct"], is_answered[is_trial]
            )
    elif has_truth.any():
        is_trial = has_truth & is_answered & ~is_display
    else:
        is_trial = is_answered & ~is_display
        # A form or a consent page has a time but no response, where most trials have both.
        is_display |= (
            _find_exceptions(~is_filled(table, roles.get("response")), is_trial) & is_answered
        )
        is_display |= _find_exceptions(match_cells(texts, _PROMPT_TEXT), is_trial)
    is_trial &= ~is_feedback & ~is_display
    is_survey = _find_exceptions(match_cells(table["trial_type"], "^survey"), is_trial)
    is_trial &= ~is_survey
    is_candidate = ~is_answered & ~is_scored & ~is_display
    is_miss = _find_misses(table, is_trial, is_candidate, has_truth)
    return {
        "instruction, fixation or other display": is_display,
        "feedback that repeats a score": is_feedback,
        "questionnaire": is_survey,
        "screen that is not a trial": ~is_trial & ~is_miss,
    }
