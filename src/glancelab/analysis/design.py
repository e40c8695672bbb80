"""The design of an experiment, as far as its trial table records it."""

import pandas as pd

from glancelab.analysis.level_variables import DEGRADATION_VARIABLES
from glancelab.analysis.selection import get_column, has_values, select_varying_columns
from glancelab.errors import format_count, format_list
from glancelab.version import __version__

MAX_LEVEL_COUNT = 30
_OBSERVER_NOUNS = {"person": "participant", "model": "model", "simulated": "simulated observer"}
_SENTENCE_TEMPLATES = {
    "paradigm": "The paradigm was {}.",
    "condition": "The conditions were: {}.",
    "duration_ms": "Requested durations were {} ms.",
    "glancelab": "Trials were run with glancelab {}.",
    "seed": "The design's seed was {}.",
}


def find_degradation_levels(trials: pd.DataFrame) -> pd.Series:
    """Return the mask of the rows whose `level` is that of a degradation."""
    if "varies" not in trials:
        return pd.Series(False, trials.index)
    return trials["varies"].isin(DEGRADATION_VARIABLES.keys())


def find_curve_columns(trials: pd.DataFrame, cell_columns: list[str]) -> list[str]:
    """Return the columns that separate psychometric curves, given those that define a cell."""
    names = [name for name in cell_columns if name not in ("level", "duration_ms")]
    degraded_trials = trials[find_degradation_levels(trials)]
    if degraded_trials.empty:
        return names
    # A main effect's column, such as `noise`, may be the level of some curves.
    names = [name for name in names if name not in set(degraded_trials["varies"])]
    if has_values(trials, "condition"):
        names.append("condition")
    # In the dual task, the duration is each participant's trained SOA, and not a factor.
    if not get_column(trials, "paradigm").eq("dual-task").any():
        names += select_varying_columns(degraded_trials, ["duration_ms"])
    return list(dict.fromkeys(names))


def find_level_columns(trials: pd.DataFrame) -> list[str]:
    """Return "varies" and "level" if some row has the level of a degradation."""
    return ["varies", "level"] if find_degradation_levels(trials).any() else []


def find_adaptive_rows(trials: pd.DataFrame) -> pd.Series:
    """Return the mask of the conditions that have a staircase, static models' rows included.

    Those rows name no staircase, so over `MAX_LEVEL_COUNT` levels of a degradation count as one.
    """
    has_staircase = get_column(trials, "staircase").notna()
    is_degraded = find_degradation_levels(trials)
    if not (has_staircase | is_degraded).any():
        return has_staircase
    conditions, _ = pd.factorize(get_column(trials, "condition"))
    levels = get_column(trials, "level").where(is_degraded)
    has_many_levels = levels.groupby(conditions).transform("nunique") > MAX_LEVEL_COUNT
    return has_staircase.groupby(conditions).transform("any") | has_many_levels


def clear_adaptive_levels(trials: pd.DataFrame) -> pd.DataFrame:
    """Remove the levels and durations that staircases set, so that a staircase is one cell."""
    is_adaptive = find_adaptive_rows(trials)
    if not is_adaptive.any():
        return trials
    has_adaptive_duration = is_adaptive & ~find_degradation_levels(trials)
    return trials.assign(
        level=get_column(trials, "level").mask(is_adaptive),
        duration_ms=get_column(trials, "duration_ms").mask(has_adaptive_duration),
    )


def _select_factors(trials: pd.DataFrame, names: list[str]) -> list[str]:
    varying_names = select_varying_columns(trials, names)
    return [name for name in varying_names if trials[name].nunique() <= MAX_LEVEL_COUNT]


def find_condition_columns(trials: pd.DataFrame) -> list[str]:
    """Return the design's columns that vary, with at most `MAX_LEVEL_COUNT` levels.

    A level or duration counts only where it is fixed; see `clear_adaptive_levels`.
    """
    names = _select_factors(trials, ["test", "condition", "attention", "train", "test_on"])
    is_adaptive = find_adaptive_rows(trials)
    fixed_trials = trials[~is_adaptive] if is_adaptive.any() else trials
    if not find_degradation_levels(fixed_trials).any():
        level_name = "level" if has_values(fixed_trials, "level") else "duration_ms"
        return names + _select_factors(fixed_trials, [level_name])
    # The cells of a factorial design are never pooled, however many there are.
    names = list(dict.fromkeys(names + select_varying_columns(trials, ["condition"])))
    if select_varying_columns(fixed_trials, ["level"]):
        # `varies` gives the level's unit, so it is included even if it is constant.
        names += ["varies", "level"]
    return names + _select_factors(fixed_trials, ["duration_ms"])


def _format_distinct_values(column: pd.Series) -> str:
    values = sorted(column.dropna().unique(), key=lambda value: (isinstance(value, str), value))
    texts = [f"{value:.10g}" if isinstance(value, float) else value for value in values]
    return format_list(texts, 12)


def describe_sample(trials: pd.DataFrame) -> str:
    """Return the methods sentences on the observers, the design, the versions and the seeds."""
    observer_counts = trials.groupby("observer_kind")["observer"].nunique()
    observers = " and ".join(
        format_count(count, _OBSERVER_NOUNS[kind]) for kind, count in observer_counts.items()
    )
    sentences = [f"The analysis covers {format_count(len(trials), 'response')} from {observers}."]
    for name, template in _SENTENCE_TEMPLATES.items():
        if text := _format_distinct_values(get_column(trials, name)):
            sentences.append(template.format(text))
    if rates := sorted(set(get_column(trials, "refresh_hz").dropna().round())):
        sentences.append(f"Screens ran at {format_list([f'{rate:.0f}' for rate in rates])} Hz.")
    sentences.append(f"They were analysed with glancelab {__version__}.")
    return " ".join(sentences)
