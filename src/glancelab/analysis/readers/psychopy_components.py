"""The keyboards, mice, sliders and buttons of a PsychoPy or PsychoJS file."""

import numpy as np
import pandas as pd

from glancelab.analysis.readers.psychopy_loops import Loops, get_stems
from glancelab.analysis.readers.response_sources import ResponseSource
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import is_missing, parse_numbers

_ROLE_FIELDS = {
    "response": ("keys", "response", "buttons", "clicked_name"),
    "correct": ("corr",),
    "rt": ("rt", "time"),
}
_IDENTIFYING_FIELDS = (*_ROLE_FIELDS["response"], "corr", "leftbutton")
# Matches Python's and JavaScript's lists, such as [u'a', u'b'], ["a"] and [np.float64(0.5)].
_FIRST_ELEMENT = r"""^\[\s*(?:np\.\w+\()?(?:u?['"])?([^'",\])]*).*"""


def _get_first_elements(cells: pd.Series) -> pd.Series:
    """Return the first element of each list, and "" for `None`, which is no response."""
    if cells.str.startswith("[").any():
        cells = cells.str.replace(_FIRST_ELEMENT, r"\1", regex=True)
    return cells.mask(cells.isin(["None", "none", "NONE"]), "")


def find_components(table: Table, loops: Loops) -> tuple[Table, list[ResponseSource]]:
    """Return the components, and the table with each list of presses reduced to the first."""
    names = [name for field in _IDENTIFYING_FIELDS for name in get_stems(table, field)]
    sources = []
    for name in dict.fromkeys(names):
        # A prefixed column remains only if the user named it.
        is_prefixed = name.partition(".")[2] in names
        if name not in loops.rows and not is_prefixed:
            table, source = _read_component(table, name)
            sources.append(source)
    if button_names := get_stems(table, "timeson"):
        table, source = _read_buttons(table, button_names)
        sources.append(source)
    return table, sources


def _read_component(table: Table, name: str) -> tuple[Table, ResponseSource]:
    keys = {
        role: next((f"{name}.{field}" for field in fields if f"{name}.{field}" in table), None)
        for role, fields in _ROLE_FIELDS.items()
    }
    if _is_sampled_mouse(table, name):
        keys["rt"] = None
    is_logged = np.zeros(len(table), bool)
    for role, key in keys.items():
        if key is None:
            continue
        cells = _get_first_elements(table[key])
        if role == "correct":
            # A mouse that was not clicked logs an empty list of scores.
            cells = cells.mask(table[key] == "[]", "0")
        is_logged |= ~table[key].isin(["", "NA"]).to_numpy()
        table = table.assign_column(key, cells)
    if score_key := keys["correct"]:
        has_score = ~is_missing(table[score_key])
        is_logged = has_score if has_score.any() else is_logged
        keys["correct"] = score_key if has_score.any() else None
    column_keys = [key for key in table.names if key.startswith(f"{name}.")]
    roles = {role: key for role, key in keys.items() if key}
    return table, ResponseSource(name, is_logged, roles, column_keys)


def _is_sampled_mouse(table: Table, name: str) -> bool:
    """Return whether a mouse was saved on every frame, so that its first time is no click's."""
    keys = [f"{name}.{side}button" for side in ("left", "mid", "right")]
    is_released = [table[key].str.match(r"\[\s*0\s*,") for key in keys if key in table]
    return bool(is_released) and bool(np.all(is_released, axis=0).any())


def _read_buttons(table: Table, names: list[str]) -> tuple[Table, ResponseSource]:
    """Join all buttons into one source whose response is the button that was clicked first."""
    times = np.full(len(table), np.inf)
    responses = np.full(len(table), "", object)
    is_logged = np.zeros(len(table), bool)
    for name in names:
        key = f"{name}.timeson"
        table = table.assign_column(key, _get_first_elements(table[key]))
        click_times = parse_numbers(table, key, allow_missing=True)
        responses[click_times < times] = table.get_header(key).rpartition(".")[0]
        times = np.fmin(times, click_times)
        count_key = f"{name}.numclicks"
        is_logged |= ~is_missing(table[count_key if count_key in table else key])
    roles = {"response": "derived button", "rt": "derived click time"}
    table = table.assign_column(roles["response"], responses, "(the first button clicked)")
    time_cells = np.where(np.isfinite(times), times.astype(str), "")
    table = table.assign_column(roles["rt"], time_cells, "(the first timesOn)")
    column_keys = [f"{name}.timeson" for name in names]
    return table, ResponseSource("buttons", is_logged, roles, column_keys)
