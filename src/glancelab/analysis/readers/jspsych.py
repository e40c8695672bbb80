"""The CSV and JSON data of jsPsych 6 to 8."""

import string
from collections.abc import Mapping

import numpy as np
import pandas as pd

from glancelab.analysis.readers.jspsych_screens import find_other_screens
from glancelab.analysis.readers.protocol import ParsedFile, TrialFile
from glancelab.analysis.readers.roles import assign_roles
from glancelab.analysis.readers.scoring import check_score_column
from glancelab.analysis.readers.screen_logs import (
    Screens,
    assign_observers,
    is_filled,
    is_true,
    match_cells,
    number_runs,
    score_timeouts,
)
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import is_missing

# The class of no-go trials, whose right response is `null`.
NO_GO_CLASS = "withheld"
_RESPONSE_COLUMNS = ("response", "key_press", "button_pressed")
# JavaScript's key codes, with the names that jsPsych 6 gives them.
_KEY_NAMES = {
    **{str(ord(key.upper())): key for key in string.ascii_lowercase + string.digits},
    **{str(96 + digit): f"{digit}numpad" for digit in range(10)},
    "8": "backspace",
    "9": "tab",
    "13": "enter",
    "16": "shift",
    "17": "ctrl",
    "27": "esc",
    "32": "space",
    "37": "leftarrow",
    "38": "uparrow",
    "39": "rightarrow",
    "40": "downarrow",
    "186": ";",
    "187": "=",
    "188": ",",
    "189": "-",
    "190": ".",
    "191": "/",
}


def _is_header(names: list[str]) -> bool:
    return "trial_type" in names and ("trial_index" in names or "internal_node_id" in names)


def _get_codes(cells: pd.Series) -> pd.Series:
    """Return key codes without the decimals that pandas adds to a column with gaps."""
    return cells.str.replace(r"^(-?\d+)[.,]0$", r"\1", regex=True)


def _name_keys(table: Table, truth_name: str | None) -> Table:
    """Replace the key codes in `key_press`, and in the right responses that use them."""
    codes = _get_codes(table["key_press"]).replace("-1", "")
    used_codes = set(codes[~is_missing(codes)].unique())
    # Later versions log the key itself, which may be a digit.
    if all(len(code) == 1 for code in used_codes):
        return table.assign_column("key_press", codes)
    table = table.assign_column("key_press", codes.map(_KEY_NAMES).fillna(codes))
    if truth_name and (truth := _get_codes(table[truth_name])).isin(used_codes).any():
        table = table.assign_column(truth_name, truth.map(_KEY_NAMES).fillna(truth))
    return table


def _merge_responses(table: Table, names: list[str]) -> Table:
    """Fill the first of the columns `names` from the others, which other plugins write."""
    responses = table[names[0]]
    for name in names[1:]:
        responses = responses.mask(is_missing(responses), table[name])
    return table.assign_column(names[0], responses, " or ".join(map(table.get_header, names)))


def _normalize_responses(table: Table, roles: Mapping[str, str], names: list[str]) -> Table:
    if "key_press" in table:
        table = _name_keys(table, roles.get("truth"))
    if len(names) > 1:
        table = _merge_responses(table, names)
    for role in {"response", "truth", "correct"} & set(roles):
        table = table.assign_column(roles[role], table[roles[role]].replace(" ", "space"))
    if "rt" in roles:
        table = table.assign_column(roles["rt"], table[roles["rt"]].replace("-1", ""))
    return table


def _label_no_go_trials(table: Table, roles: Mapping[str, str]) -> Table:
    """Give a class, and a score if there is none, to trials whose right response is no key."""
    if "truth" not in roles or "response" not in roles:
        return table
    truth = table[roles["truth"]]
    is_no_go = match_cells(truth, "^(null|no_keys)$")
    go_classes = truth[~is_missing(truth) & ~is_no_go].unique()
    is_withheld = ~is_filled(table, roles["response"])
    if "correct" in roles:
        # jsPsych 8 writes `null` to CSV as an empty cell.
        is_no_go = (is_no_go | is_missing(truth)) & is_filled(table, roles["correct"])
        is_consistent = (is_true(table, roles["correct"]) == is_withheld)[is_no_go].all()
        is_no_go &= is_consistent and is_withheld[is_no_go].any()
    else:
        is_go_stimulus = table["trial_type"].isin(table["trial_type"][truth.isin(go_classes)])
        is_no_go &= is_go_stimulus.to_numpy() & (len(go_classes) == 1)
    if not is_no_go.any() or not len(go_classes):
        return table
    if "correct" not in roles:
        is_hit = (truth.str.lower() == table[roles["response"]].str.lower()).to_numpy()
        scores = pd.Series(np.where(is_no_go, is_withheld, is_hit).astype(int).astype(str))
        scores = scores.where(is_no_go | truth.isin(go_classes).to_numpy(), "")
        table = table.assign_column("correct", scores, "(response and right response)")
    return table.assign_column(roles["truth"], truth.mask(is_no_go, NO_GO_CLASS))


def _number_runs(table: Table) -> np.ndarray:
    # Without a repeated index, a decrease means only that the rows were sorted.
    if "trial_index" not in table or table["trial_index"].is_unique:
        return np.zeros(len(table), int)
    return number_runs(table["trial_index"])


def _name_tasks(screens: Screens) -> Screens:
    """Keep the unscored responses to different plugins apart."""
    if "task" in screens.table or screens.table["trial_type"].nunique() < 2:
        return screens
    return screens.assign_column("task", screens.table["trial_type"], "trial_type")


class JsPsychReader:
    """Reads the result of `jsPsych.data.get()`, for one participant or several."""

    name = "jsPsych"

    def recognize(self, file: TrialFile) -> bool:
        """Return whether the header has `trial_type` and jsPsych's index of screens."""
        return file.has_header(_is_header)

    def read(self, file: TrialFile) -> ParsedFile:
        """Return the screens that are trials, with keys by name."""
        table = file.read_table(_is_header, "jsPsych's columns", keep_spaces=True)
        response_names = [name for name in _RESPONSE_COLUMNS if name in table]
        format_roles = {"rt": "rt", "response": next(iter(response_names), "response")}
        roles = assign_roles(table, format_roles, file.user_columns)
        if "response" in file.user_columns:
            response_names = []
        table = _normalize_responses(table, roles, response_names)
        if "correct" not in file.user_columns:
            roles = check_score_column(table, roles)
        if roles.get("truth") != "correct":
            table = _label_no_go_trials(table, roles)
            if "correct" in table and "correct" not in file.user_columns:
                roles.setdefault("correct", "correct")
        screens = assign_observers(
            file, table, roles.get("observer"), _number_runs(table), ("response", "responses")
        )
        screens = screens.drop_rows(find_other_screens(table, roles))
        is_scored = is_filled(screens.table, roles.get("correct"))
        if is_scored.any():
            screens = score_timeouts(file, screens, roles, ~is_scored)
        elif "truth" not in roles:
            screens = _name_tasks(screens)
        if "truth" in roles:
            format_roles["truth"] = roles["truth"]
        return screens.to_parsed_file(format_roles)
