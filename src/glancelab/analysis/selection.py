"""Selecting the trials that an analysis uses, and grouping them."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from glancelab.analysis.caveats import Caveat
from glancelab.data.tables.table import normalize_column_name
from glancelab.data.trial_table import make_trial_table
from glancelab.errors import GlancelabError, format_count, make_unknown_name_error

# One column name, several separated by commas, or a sequence of names.
By = str | Sequence[str]
# One row of a result table, by column name.
type Row = dict[str, object]

# The `group` of each `observer_kind` that is pooled. Each model is a group of its own.
GROUP_NAMES = {"person": "people", "simulated": "simulated observers"}
SIMULATION_NOTE = Caveat(
    "These observers are simulated. They never see pixels, and say nothing of people."
)
GUESS_RATE_COLUMNS = ("guess_rate", "choices", "truth")
_NON_TEST_PHASES = ("practice", "catch", "training")
# The values of the column `excluded_response`.
RESPONSE_EXCLUSIONS = ("too fast", "too slow")
# The value of a crossed factor in a condition's name, as in "noisy, low_pass=16".
_FACTOR_VALUE = re.compile(r"(?<==)(\d+(?:\.\d+)?(?:e[-+]\d+)?)")
_REASON_CLAUSES = {
    "voided": "from voided trials",
    "excluded observer": "by excluded people",
    "excluded response": "outside the analysis plan's response-time limits",
} | {phase: f"from {phase} trials" for phase in _NON_TEST_PHASES}


def _fill_text(column: pd.Series, default: str) -> pd.Series:
    """Fill the missing values. Text gets the dtype `str`, which compares ten times as fast."""
    if column.dtype == "str":
        return column.fillna(default)
    return column.astype(object).fillna(default).infer_objects()


def _map_distinct_values(column: pd.Series, mapping: dict[str, str]) -> pd.Series:
    """Return `column.map(mapping)`, without a Python object per row. No value may be missing."""
    values = pd.Index(column.unique())
    codes = pd.factorize(column)[0] if len(values) > 1 else np.zeros(len(column), int)
    return pd.Series(values.map(mapping).astype("str").take(codes), column.index)


def get_column(trials: pd.DataFrame, name: str, default: object = np.nan) -> pd.Series:
    """Return the column `name`, or a column of `default` if `trials` lacks it."""
    return trials[name] if name in trials else pd.Series(default, trials.index)


def has_values(trials: pd.DataFrame, name: str) -> bool:
    """Return whether the column `name` exists and holds at least one value."""
    if name not in trials:
        return False
    column = trials[name]
    # The first row usually decides, which saves testing a million objects.
    return bool(column.iloc[:1].notna().any() or column.notna().any())


def find_unusable_rows(
    trials: pd.DataFrame, phases: Sequence[str] = ("test",)
) -> dict[str, pd.Series]:
    """Return, by reason, a mask of the rows that analyses exclude. The masks are disjoint."""
    masks = {"voided": trials["voided"]}
    if "excluded" in trials:
        reasons = trials["excluded"].dropna().unique()
        exclusions = [reason for reason in reasons if str(reason) not in ("", "False", "0", "0.0")]
        masks["excluded observer"] = trials["excluded"].isin(exclusions)
    if "phase" in trials:
        labels = trials["phase"].dropna().unique()
        for phase in _NON_TEST_PHASES:
            spellings = [label for label in labels if str(label).lower() == phase]
            if spellings and phase not in phases:
                masks[phase] = trials["phase"].isin(spellings)
    if "excluded_response" in trials:
        masks["excluded response"] = trials["excluded_response"].isin(RESPONSE_EXCLUSIONS)
    is_dropped = pd.Series(False, trials.index)
    for reason, mask in masks.items():
        masks[reason] = mask & ~is_dropped
        is_dropped |= mask
    return masks


def describe_unusable_rows(trials: pd.DataFrame) -> list[str]:
    """Return one note for each reason for which `select_valid_trials` drops rows."""
    return [
        f"Left out {format_count(int(mask.sum()), 'row')} {_REASON_CLAUSES[reason]}."
        for reason, mask in find_unusable_rows(make_trial_table(trials)).items()
        if mask.any()
    ]


def get_dynamic_model_names(trials: pd.DataFrame) -> pd.Series:
    """Return the `model` of each row by a model that has response times; NaN for other rows."""
    names = get_column(trials, "model").astype(object).where(trials["observer_kind"] == "model")
    return names.where(names.isin(names[trials["rt"].notna()].unique()))


def select_valid_trials(trials: pd.DataFrame, phases: Sequence[str] = ("test",)) -> pd.DataFrame:
    """Return the usable rows, with a `group`: people, simulated observers, or a model's name."""
    trials = make_trial_table(trials)
    is_valid = pd.Series(True, trials.index)
    for is_unusable in find_unusable_rows(trials, phases).values():
        is_valid &= ~is_unusable
    trials = trials[is_valid]
    kinds = _fill_text(trials["observer_kind"], "person")
    groups = _map_distinct_values(kinds, GROUP_NAMES)
    if "model" in trials:
        groups = groups.astype(object).fillna(get_dynamic_model_names(trials))
    return trials.assign(
        observer=trials["observer"].fillna("observer").astype(str),
        observer_kind=kinds,
        group=groups.fillna(trials["observer"]),
        task=_fill_text(trials["task"], ""),
    )


def select_scored_trials(trials: pd.DataFrame, phases: Sequence[str] = ("test",)) -> pd.DataFrame:
    """Return the valid trials that have a value in `correct`, as 0.0 or 1.0."""
    trials = select_valid_trials(trials, phases)
    trials = trials[trials["correct"].notna()]
    return trials.assign(correct=trials["correct"].astype(float))


def resolve_column_names(trials: pd.DataFrame, by: By) -> list[str]:
    """Return the column names in `by` as `trials` spells them, without duplicates."""
    spellings = {normalize_column_name(str(name)): name for name in trials}
    requested = by.split(",") if isinstance(by, str) else by
    names = [name for name in requested if name.strip()]
    for name in names:
        if normalize_column_name(name) not in spellings:
            choices = [column for column in trials if has_values(trials, column)]
            raise make_unknown_name_error("column", name, choices)
    return list(dict.fromkeys(spellings[normalize_column_name(name)] for name in names))


def select_varying_columns(trials: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """Return the columns in `names` that have more than one value."""
    return [name for name in names if has_values(trials, name) and trials[name].nunique() > 1]


def get_group_keys(trials: pd.DataFrame, by: By = (), first: str = "group") -> list[str]:
    """Return the columns to group by. Groups, experiments and tasks are never pooled."""
    keys = [
        first,
        *select_varying_columns(trials, ("experiment", "task")),
        *resolve_column_names(trials, by),
    ]
    return list(dict.fromkeys(keys))


def _make_condition_sort_key(name: str) -> list[str | float]:
    parts = _FACTOR_VALUE.split(name)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def _make_grouper(column: pd.Series) -> pd.Series:
    """Return `column`, ordered by the numeric values of the factors in conditions' names."""
    names = column.dropna().unique() if column.name == "condition" else ()
    if all(isinstance(name, str) for name in names) and any(map(_FACTOR_VALUE.search, names)):
        ordered_names = sorted(names, key=_make_condition_sort_key)
        return column.astype(object).astype(pd.CategoricalDtype(ordered_names))
    return column


def group_trials_by(trials: pd.DataFrame, keys: Sequence[str]) -> DataFrameGroupBy:
    """Group by the one or more columns `keys`. A missing value forms a group."""
    return trials.groupby([_make_grouper(trials[key]) for key in keys], dropna=False)


def iterate_groups(trials: pd.DataFrame, keys: Sequence[str]) -> Iterator[tuple[Row, pd.DataFrame]]:
    """Yield the key values and the rows of each group. Without `keys` there is one group."""
    if not keys:
        yield {}, trials
        return
    for values, group_trials in group_trials_by(trials, keys):
        yield dict(zip(keys, values, strict=True)), group_trials


def compute_exposure_ms(trials: pd.DataFrame) -> pd.Series:
    """Return each duration from its logged frame count, or else the requested `duration_ms`."""
    frame_counts = get_column(trials, "achieved_frames")
    achieved_ms = frame_counts * 1000 / get_column(trials, "refresh_hz").round()
    return achieved_ms.round(1).fillna(get_column(trials, "duration_ms")).astype(float)


def _count_options(choices: Iterable[object]) -> set[int]:
    return {str(text).count("|") + 1 for text in choices}


def count_choices(trials: pd.DataFrame) -> set[int]:
    """Return the distinct numbers of options in the column `choices`."""
    return _count_options(get_column(trials, "choices").dropna().unique())


def select_guess_rate(
    rates: Sequence[float] | np.ndarray, choices: Iterable[object], truths: Collection[object]
) -> float | None:
    """Return `infer_guess_rate`, given the distinct values of each of `GUESS_RATE_COLUMNS`."""
    if len(rates) == 1:
        return float(rates[0])
    counts = _count_options(choices) or {len(truths)}
    return 1 / min(counts) if len(counts) == 1 and min(counts) > 1 else None


def infer_guess_rate(trials: pd.DataFrame) -> float | None:
    """Return the recorded `guess_rate`, or one over the number of choices, or None if unknown."""
    return select_guess_rate(
        *(get_column(trials, name).dropna().unique() for name in GUESS_RATE_COLUMNS)
    )


def get_reference_kind(trials: pd.DataFrame) -> str:
    """Return the `observer_kind` that models are compared with: "person", or else "simulated"."""
    for kind in GROUP_NAMES:
        if (trials["observer_kind"] == kind).any():
            return kind
    raise GlancelabError("There are no people's trials here to compare the models with.")
