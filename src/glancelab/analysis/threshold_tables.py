"""Thresholds from a trial table: by a fitted curve, and from a staircase's levels."""

from typing import TypedDict

import numpy as np
import pandas as pd

from glancelab.analysis.design import find_degradation_levels
from glancelab.analysis.grouping import TrialGroups, find_groups
from glancelab.analysis.level_variables import DURATION, LEVEL_VARIABLES
from glancelab.analysis.psychometric import PsychometricFit, Sigmoid, fit_curves, prepare_curve
from glancelab.analysis.psychometric_likelihood import DEFAULT_MAX_LAPSE
from glancelab.analysis.repeats import REPEATS_METHOD, compute_grouped_weights
from glancelab.analysis.results import annotate_level_variable, annotate_table
from glancelab.analysis.selection import (
    GUESS_RATE_COLUMNS,
    By,
    Row,
    compute_exposure_ms,
    get_column,
    get_group_keys,
    infer_guess_rate,
    iterate_groups,
    select_guess_rate,
    select_scored_trials,
)
from glancelab.errors import format_count
from glancelab.stats.quest_plus import QuestPlusGrid

AVERAGED_REVERSALS = 8
# The first reversals occur while the steps are still large.
_SKIPPED_REVERSALS = 2
# A fitted ceiling leaves at least this fraction of the range from guessing to perfect accuracy.
_MIN_RISE_FRACTION = 0.1
_QUEST_METHOD = (
    "QUEST+ thresholds (Watson 2017) are posterior means of the log threshold of a Weibull "
    "function, from a uniform prior."
)


class FitOptions(TypedDict, total=False):
    """The keyword arguments of `thresholds` that configure the fit."""

    guess: float | None
    sigmoid: Sigmoid
    log: bool | None
    signed: bool


class ReversalEstimate(TypedDict):
    """The columns of `staircase_thresholds` that one sequence of levels determines."""

    trials: int
    reversals: int
    threshold: float
    warnings: str
    undefined: str


def compute_achieved_levels(trials: pd.DataFrame) -> pd.Series:
    """Return each trial's `level`, or its achieved duration in ms if the duration is varied."""
    levels = get_column(trials, "level")
    is_duration = levels.isna() | (get_column(trials, "varies", "") == "duration_ms")
    return compute_exposure_ms(trials).where(is_duration, levels).astype(float)


def name_varied_variables(trials: pd.DataFrame) -> pd.DataFrame:
    """Fill `varies` with "duration_ms" where a row has no level, if other rows have one."""
    return trials.assign(varies=trials["varies"].astype(object).fillna(DURATION))


def _get_level_range(
    variable_name: str, levels: np.ndarray, signed: bool
) -> tuple[float, float] | None:
    """Return the possible levels of one curve; None leaves them to the fit."""
    variable = LEVEL_VARIABLES.get(variable_name)
    if variable and levels.min() >= 0 and levels.max() <= variable.max_level:
        return 0, variable.max_level
    return (-np.inf, np.inf) if signed else None


def _find_free_ceilings(trials: pd.DataFrame, groups: TrialGroups, pooled: bool) -> np.ndarray:
    """Return whether each curve's ceiling is fitted: undegraded images may be difficult too.

    One person's trials, or a staircase's, rarely determine it.
    """
    is_model = groups.has_all(trials["observer_kind"].eq("model"))
    is_pooled_design = pooled & ~groups.has_any(get_column(trials, "staircase").notna())
    return groups.has_all(find_degradation_levels(trials)) & (is_model | is_pooled_design)


def _find_log_scales(trials: pd.DataFrame, groups: TrialGroups) -> np.ndarray:
    """Return whether each curve's levels are positive, and durations or from our own designs."""
    is_ratio_scale = ~groups.has_any(get_column(trials, "level").notna())
    is_ratio_scale |= groups.has_all(get_column(trials, "varies").notna())
    return is_ratio_scale & groups.has_all(trials["achieved_level"] > 0)


def _infer_guess_rates(trials: pd.DataFrame, groups: TrialGroups) -> list[float | None]:
    columns = [groups.list_distinct_values(get_column(trials, name)) for name in GUESS_RATE_COLUMNS]
    return [select_guess_rate(*values) for values in zip(*columns, strict=True)]


def _tabulate_fit(fit: PsychometricFit) -> Row:
    return {
        "scale": "log" if fit.log else "linear",
        "threshold": fit.threshold,
        "low": fit.interval[0],
        "high": fit.interval[1],
        "width": fit.width,
        "lapse": fit.lapse,
        "guess": fit.guess,
        "warnings": "; ".join(fit.warnings),
        "undefined": fit.undefined,
        "fit": fit,
    }


def thresholds(
    trials: pd.DataFrame,
    by: By = (),
    *,
    pooled: bool = False,
    guess: float | None = None,
    sigmoid: Sigmoid = "normal",
    log: bool | None = None,
    signed: bool = False,
) -> pd.DataFrame:
    """Fit a psychometric function for each observer.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table with `correct`, and with `level` or `duration_ms`.
    by : str or sequence of str, optional
        Columns whose levels are fitted separately. Each degradation in `varies` always is.
    pooled : bool, default False
        Whether to fit each group's trials together, instead of each observer's.
    guess : float, optional
        The guess rate. By default it follows from the choices, and is fitted if those are unknown.
    sigmoid : {"normal", "logistic", "weibull"}, default "normal"
        The shape of the curve.
    log : bool, optional
        Whether to fit against log levels. By default, durations and the levels of glancelab's
        designs are on a log scale, unless one of them is 0.
    signed : bool, default False
        Whether the threshold may be negative although no level is, as for levels in decibels.

    Returns
    -------
    pandas.DataFrame
        One row per fit: the grouping columns; the number of `trials`; the `scale`; the `threshold`
        in the levels' units (milliseconds for durations), with its 95% interval from `low` to
        `high`; `width`, `lapse`, `guess`, `warnings` and `undefined`; and the `PsychometricFit`
        itself in `fit`.
    """
    trials = select_scored_trials(trials)
    trials = trials.assign(achieved_level=compute_achieved_levels).dropna(subset="achieved_level")
    keys = get_group_keys(trials, by)
    is_degraded = find_degradation_levels(trials)
    if is_degraded.any():
        trials = name_varied_variables(trials)
        trials["duration_ms"] = get_column(trials, "duration_ms").where(is_degraded)
        keys = list(dict.fromkeys([*keys, "varies"]))
    groups = find_groups(trials, keys if pooled else [*keys, "observer"])
    levels = trials["achieved_level"].to_numpy()
    correct = trials["correct"].to_numpy()
    weights = compute_grouped_weights(trials, groups, "achieved_level")
    variable_names = get_column(trials, "varies").array
    has_free_ceiling = _find_free_ceilings(trials, groups, pooled)
    is_log = _find_log_scales(trials, groups) if log is None else np.full(len(groups.keys), log)
    is_log |= sigmoid == "weibull"
    is_fitted = ~is_log[groups.indices] | (levels != 0)
    fitted_groups = TrialGroups(groups.keys, groups.indices[is_fitted])
    guess_rates = _infer_guess_rates(trials[is_fitted], fitted_groups)
    labels = []
    curves = []
    methods = []
    zero_level_count = 0
    for index, (key, all_rows) in enumerate(zip(groups.keys, groups.rows, strict=True)):
        if key.get("varies") == DURATION and np.ptp(levels[all_rows]) == 0:
            continue  # A control condition at a single duration has no curve.
        rows = all_rows[is_fitted[all_rows]]
        zero_level_count += len(all_rows) - len(rows)
        guess_rate = guess_rates[index] if guess is None else guess
        max_lapse = DEFAULT_MAX_LAPSE
        lapse_text = f"a lapse rate of at most {DEFAULT_MAX_LAPSE}"
        if has_free_ceiling[index] and guess_rate is not None:
            max_lapse = (1 - guess_rate) * (1 - _MIN_RISE_FRACTION)
            lapse_text = "a free upper asymptote for models and pooled degradation curves"
        curve = prepare_curve(
            levels[rows],
            correct[rows] * weights[rows],
            weights[rows],
            guess=guess_rate,
            sigmoid=sigmoid,
            log=bool(is_log[index]),
            level_range=_get_level_range(variable_names[all_rows[0]], levels[all_rows], signed),
            max_lapse=max_lapse,
        )
        curves.append(curve)
        labels.append(key | {"trials": len(rows)})
        methods.append(
            f"Psychometric functions ({sigmoid}, with {lapse_text}) were "
            f"fitted by maximum likelihood to the achieved levels on a "
            f"{'log' if is_log[index] else 'linear'} scale, with profile-likelihood intervals."
        )
        if (weights[rows] < 1).any():
            methods.append(REPEATS_METHOD)
    fits = fit_curves(curves)
    table = pd.DataFrame(
        [label | _tabulate_fit(fit) for label, fit in zip(labels, fits, strict=True)]
    )
    notes = []
    if zero_level_count:
        omitted = format_count(zero_level_count, "trial")
        notes.append(f"Fits on a log scale leave out the {omitted} at level 0.")
    table = annotate_level_variable(table, trials)
    return annotate_table(table, methods=methods, notes=notes)


def average_levels(levels: np.ndarray | pd.Series) -> float:
    """Return the geometric mean, or the arithmetic mean unless all levels are positive."""
    return float(np.exp(np.log(levels).mean()) if levels.min() > 0 else levels.mean())


def estimate_reversal_threshold(levels: np.ndarray) -> ReversalEstimate:
    """Average the last eight reversals of a staircase's `levels`, or a smaller even number."""
    changed_levels = levels[np.flatnonzero(np.diff(levels, prepend=np.nan))]
    directions = np.sign(np.diff(changed_levels))
    reversals = changed_levels[1:-1][np.diff(directions) != 0]
    latest_first = reversals[_SKIPPED_REVERSALS:][::-1]
    averaged = latest_first[: min(AVERAGED_REVERSALS, len(latest_first) // 2 * 2)]
    estimate = ReversalEstimate(
        trials=len(levels), reversals=len(reversals), threshold=np.nan, warnings="", undefined=""
    )
    if len(averaged) < 2:
        estimate["undefined"] = "fewer than four reversals"
        return estimate
    estimate["threshold"] = average_levels(averaged)
    second_half = levels[len(levels) // 2 :]
    if max(np.mean(second_half == levels.min()), np.mean(second_half == levels.max())) > 0.6:
        estimate["warnings"] = "it stayed at a limit"
    return estimate


def _estimate_quest_threshold(trials: pd.DataFrame) -> ReversalEstimate:
    """Recompute the posterior of one QUEST+ staircase from its trials."""
    levels = trials["level"].to_numpy(float)
    easiest, hardest = trials[["quest_easiest", "quest_hardest"]].iloc[0]
    grid = QuestPlusGrid(easiest, hardest, infer_guess_rate(trials) or 0.5)
    posterior = grid.make_prior()
    for level, correct in zip(levels, trials["correct"], strict=True):
        posterior = grid.update_posterior(posterior, level, bool(correct))
    threshold = grid.estimate_threshold(posterior)
    inner_limits = grid.levels[[2, -3]]
    is_inside = inner_limits.min() < threshold < inner_limits.max()
    return ReversalEstimate(
        trials=len(levels),
        reversals=estimate_reversal_threshold(levels)["reversals"],
        threshold=threshold,
        warnings="" if is_inside else "it is at a limit",
        undefined="",
    )


def staircase_thresholds(trials: pd.DataFrame, level: str = "level") -> pd.DataFrame:
    """Estimate each staircase's threshold as the geometric mean of its last eight reversals.

    The threshold of a QUEST+ staircase is its posterior mean instead.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table whose column `staircase` names each trial's staircase.
    level : str, default "level"
        The column that the staircases adjusted.

    Returns
    -------
    pandas.DataFrame
        One row per `observer` and `staircase`: the counts of `trials` and `reversals`; the
        `threshold`, in the units of `level`; `warnings`; `undefined`; and the list of `levels` in
        trial order. `varies` names any degradation, and `estimator` distinguishes "quest+" from
        "reversals" if there is QUEST+. It is empty without staircases.
    """
    is_staircase = get_column(trials, "staircase").notna() & get_column(trials, level).notna()
    trials = select_scored_trials(trials[is_staircase])
    if trials.empty:
        return pd.DataFrame()
    trials = trials.sort_values(["session", "block", "trial"], kind="stable")
    keys = [*get_group_keys(trials), "observer", "staircase"]
    if find_degradation_levels(trials).any():
        keys.append("varies")
    quest_limits = trials.reindex(columns=["quest_easiest", "quest_hardest"])
    is_quest = quest_limits.notna().all(axis=1) & (level == "level")
    has_quest = is_quest.any()
    rows = []
    for key, cell in iterate_groups(trials.assign(is_quest=is_quest), keys):
        levels = cell[level].to_numpy(float)
        uses_quest = cell["is_quest"].all()
        if has_quest:
            key["estimator"] = "quest+" if uses_quest else "reversals"
        estimate = (
            _estimate_quest_threshold(cell) if uses_quest else estimate_reversal_threshold(levels)
        )
        rows.append({**key, **estimate, "levels": levels.tolist()})
    is_positive = trials[level].min() > 0
    mean_name = "geometric means" if is_positive else "means (geometric, if all are positive)"
    method = (
        f"Staircase thresholds are {mean_name} of the last {AVERAGED_REVERSALS} reversals, or of "
        "the largest even number available, excluding the first two."
    )
    methods = [] if is_quest.all() else [method]
    if has_quest:
        methods.append(_QUEST_METHOD)
    table = annotate_table(pd.DataFrame(rows), methods=methods)
    return annotate_level_variable(table, trials) if level == "level" else table
