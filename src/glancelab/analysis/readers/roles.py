"""Assigning a table's columns to the roles of the trial table."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache, lru_cache

import numpy as np
import pandas as pd

from glancelab.analysis.readers.protocol import TimeUnit
from glancelab.data.tables.table import Table, normalize_column_name
from glancelab.data.tables.values import MISSING, is_missing, parse_boolean
from glancelab.errors import GlancelabError, make_unknown_name_error
from glancelab.validation.options import format_entry

_PERSON_NOUNS = (
    *("subject", "participant", "observer", "subj", "sub", "sbj", "subjid", "pp", "ppt", "ppn"),
    *("vp", "vpn", "person", "worker", "proband"),
)
_ID_SUFFIXES = ("", "id", "idx", "nr", "no", "num", "number", "code", "name")
# Each role's usual column names, without separators, in order of preference.
ROLES: dict[str, tuple[str, ...]] = {
    "observer": (
        *(noun + suffix for noun in _PERSON_NOUNS for suffix in _ID_SUFFIXES),
        *("pid", "pno", "pnr", "pnum", "sid", "prolificpid", "prolificid"),
    ),
    "truth": (
        *("correctresponse", "correctresp", "correctanswer", "correctans", "correctkey"),
        *("corrans", "corrresp", "cresp", "targetcategory", "trueclass"),
    ),
    "response": ("resp", "answer", "choice"),
    "correct": ("corr", "acc", "accuracy", "iscorrect", "correctness"),
    "rt": (
        *("reactiontime", "responsetime", "resptime", "latency", "rtms", "rts", "rtsec"),
        *("rtsecs", "rtseconds", "rtinms", "rtmilliseconds"),
        *("rtmsec", "reactiontimems", "responsetimems", "reactiontimes", "responsetimes"),
    ),
    "stimulus": ("image", "stim", "item"),
    "level": ("intensity", "stimuluslevel"),
    "n_correct": (),
    "n_trials": (),
    **dict.fromkeys(
        (
            *("observer_kind", "paradigm", "experiment", "session", "block", "trial", "task"),
            *("phase", "source_image", "condition", "duration_ms", "confidence", "choices"),
            *("attention", "staircase"),
        ),
        (),
    ),
}
# `--column` also takes these, which give the column of `rt` together with its unit.
TIME_ROLES: dict[str, TimeUnit] = {"rt_s": "s", "rt_ms": "ms"}
NUMERIC_ROLES = ("level", "duration_ms", "confidence")
NO_COLUMN = "none"
_OBSERVER_NAME = re.compile(
    r"subj(?!ective)|sujet|sogget|teilnehm|proefpers|particip|observer|worker|prolific|respondent|initials|monkey|patient|student|versuchsp"
    r"|^(id|uid|uuid|name|who|code|user\w*|mouse|rat|animal(id|no)|(run|anon|child)id|ss)$"
    r"|^(rater|annotator|listener|viewer|volunteer|individual|obs|sj|sn|snum|part(id|no|num))$"
)
# Any other column of ids, or a one-letter name, counts only if its values come in runs.
_POSSIBLE_ID_NAME = re.compile(r".*([_. ](?i:id)|[a-z]I[Dd])|(?i:[sp]|animal|case|file_?(name)?)")
_NOT_OBSERVER_WORD = re.compile(
    r"(?<![a-z])(resp(?!ondent)|key|rt|time|age|sex|gender|hand|answer|choice|rating|conf|acc|corr)"
)
_DESIGN_NAME = re.compile(r"block|trial|stim|item|im(g|age)|cond|task|run|sess|level|target|list")
_COUNTER_NAME = re.compile(r"trial(n|nr|no|num|number|index|count)?")
_OBSERVER_VALUE = r"(?i)(p|pp|s|ss|vp|sub|subj|subject|participant|obs)[-_ ]?\d+"


@lru_cache(maxsize=2**14)
def strip_separators(name: str) -> str:
    """Return a column's key without punctuation, so `Subject.ID` and `subjectID` are equal."""
    return re.sub(r"[\W_]", "", name)


def format_column_option(role: str, header: str) -> str:
    """Return the option that assigns the column `header` to `role`, as the caller writes it."""
    return format_entry("columns", role, header)


def find_columns_by_alias(role: str, names: Iterable[str]) -> list[str]:
    """Return the keys among `names` that usually hold `role`, in order of preference."""
    ranks = _rank_aliases(role)
    matches = [name for name in names if strip_separators(name) in ranks]
    return sorted(matches, key=lambda name: ranks[strip_separators(name)])


@cache
def _rank_aliases(role: str) -> dict[str, int]:
    aliases = dict.fromkeys((strip_separators(role), *ROLES[role]))
    return {alias: rank for rank, alias in enumerate(aliases)}


def parse_user_columns(columns: Mapping[str, str | None]) -> dict[str, str | None]:
    """Check the roles of `--column ROLE=NAME`, and return each one's column key, or None."""
    for role in columns:
        if role not in ROLES and role not in TIME_ROLES:
            raise make_unknown_name_error("role of a column", role, [*ROLES, *TIME_ROLES])
    keys = {role: normalize_column_name(name or NO_COLUMN) for role, name in columns.items()}
    return {role: None if key == NO_COLUMN else key for role, key in keys.items()}


def assign_roles(
    table: Table, format_roles: Mapping[str, str | None], user_roles: Mapping[str, str | None]
) -> dict[str, str]:
    """Return each role's column: the user's choice, else the format's, else one by a usual name."""
    user_roles = {"rt" if role in TIME_ROLES else role: name for role, name in user_roles.items()}
    for name in filter(None, user_roles.values()):
        if name not in table:
            raise make_unknown_name_error(f"column of {table.path}", name, table.names)
    fixed_roles = {
        role: name
        for role, name in format_roles.items()
        if name is None or (name in table and name not in user_roles.values())
    } | user_roles
    roles = {role: name for role, name in fixed_roles.items() if name is not None}
    for role in ROLES:
        if role not in fixed_roles:
            free_names = [name for name in table.names if name not in roles.values()]
            if column := _choose_column(table, role, find_columns_by_alias(role, free_names)):
                roles[role] = column
    if "observer" not in fixed_roles and "observer" not in roles:
        roles |= _find_unusual_observer_column(table, roles.values())
    return roles


def _choose_column(table: Table, role: str, candidates: list[str]) -> str | None:
    if role in NUMERIC_ROLES:
        # A `level` of easy or hard is a condition, to which no curve can be fitted.
        candidates = [name for name in candidates if not _holds_words(table[name])]
    if len(candidates) > 1:
        candidates = [name for name in candidates if not is_missing(table[name]).all()]
    if len(candidates) > 1 and role == "correct":
        # A running mean is often called `acc` or `accuracy` too.
        candidates = [name for name in candidates if holds_scores(table[name])] or candidates
    if len(candidates) > 1 and role == "observer":
        # A column that is constant, such as a default subject number, tells nobody apart.
        candidates = [name for name in candidates if table[name].nunique() > 1] or candidates
    if not candidates:
        return None
    first = candidates[0]
    if first != role and not all(
        _is_equivalent(table, role, first, name) for name in candidates[1:]
    ):
        headers = [table.get_header(name) for name in candidates]
        raise GlancelabError(
            f"{table.path}: the columns {' and '.join(headers)} could each be the {role}. "
            f"Choose with {format_column_option(role, headers[0])}."
        )
    return first


def holds_scores(cells: pd.Series) -> bool:
    """Return whether every cell is a truth value or missing."""
    return all(
        cell.casefold() in MISSING or parse_boolean(cell) is not None for cell in cells.unique()
    )


def _holds_words(cells: pd.Series) -> bool:
    values = pd.Series(cells.unique())
    values = values[~is_missing(values)]
    return bool(len(values) and values.str.match(r"[^\d.,+\-−]").all())


def _is_equivalent(table: Table, role: str, name: str, other_name: str) -> bool:
    if role == "observer":
        return bool((table[name].factorize()[0] == table[other_name].factorize()[0]).all())
    return table[name].equals(table[other_name])


def _find_counter_restarts(table: Table) -> np.ndarray:
    """Return the positions of the rows at which the trial number decreases."""
    counters = [name for name in table.names if _COUNTER_NAME.fullmatch(strip_separators(name))]
    if not counters:
        return np.empty(0, int)
    numbers = pd.to_numeric(table.cells[counters[0]], errors="coerce").to_numpy(float)
    return np.flatnonzero(np.diff(numbers) < 0) + 1


def _changes_only_at(cells: pd.Series, rows: np.ndarray) -> bool:
    """Return whether `cells` changes at least twice, and only at the positions `rows`."""
    if len(rows) < 2:
        return False
    changes = np.flatnonzero(np.diff(cells.factorize()[0])) + 1
    return len(changes) >= 2 and bool(np.isin(changes, rows).all())


def _find_unusual_observer_column(table: Table, used_names: Collection[str]) -> dict[str, str]:
    """Refuse to pool rows that an unassigned column seems to divide among observers."""
    restart_rows = _find_counter_restarts(table)
    for name in table.names:
        has_id_name = bool(_OBSERVER_NAME.search(strip_separators(name)))
        cells = table.cells[name]
        header = table.get_header(name)
        may_be_id = _POSSIBLE_ID_NAME.fullmatch(header) and not _DESIGN_NAME.search(name)
        if name not in used_names and not _DESIGN_NAME.search(name):
            may_be_id = may_be_id or _changes_only_at(cells, restart_rows)
        if name in used_names or not (
            has_id_name or may_be_id or cells.head(1000).str.fullmatch(_OBSERVER_VALUE).all()
        ):
            continue
        codes, ids = cells[~is_missing(cells)].factorize()
        if not 1 < len(ids) <= len(codes) / 2:
            continue
        is_contiguous = bool((codes[1:] >= codes[:-1]).all())
        if name == "id" and is_contiguous:
            return {"observer": name}
        has_id_values = ids.str.fullmatch(_OBSERVER_VALUE).all() and not _DESIGN_NAME.search(name)
        is_measure = _NOT_OBSERVER_WORD.search(name)
        if is_contiguous or ((has_id_name or has_id_values) and not is_measure):
            raise GlancelabError(
                f"{table.path}: the column {header} has {len(ids):,} values and may identify "
                f"observers. Give {format_column_option('observer', header)}, or "
                f"{format_column_option('observer', NO_COLUMN)} if the file holds one observer."
            )
    return {}
