"""Pools of simulated observers, scored on the measure that `analyze` tests for a design."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from glancelab.analysis.selection import resolve_column_names, select_varying_columns
from glancelab.analysis.threshold_tables import estimate_reversal_threshold
from glancelab.compute.progress import track_progress
from glancelab.compute.seeds import derive_seed
from glancelab.errors import GlancelabError
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.staircase_rules import StaircaseRule
from glancelab.experiments.staircases import StaircaseSpec, list_staircases
from glancelab.experiments.trials import Row, Trial
from glancelab.observers.power import ObserverPool
from glancelab.observers.simulated import (
    SimulatedObserver,
    Simulation,
    check_cost_names,
    simulate_steps,
    split_condition,
)
from glancelab.validation.options import format_option

LENGTH_FACTORS = (0.5, 1, 2, 4)
_DEFAULT_COLUMNS = ("attention", "test", "condition", "level", "duration_ms")
# Approximate work per plan, and the pool sizes that override it.
_TRIAL_BUDGET = 40_000
_STAIRCASE_BUDGET = 4000
_MIN_OBSERVERS_PER_SLOT = 16
_MAX_SESSION_OBSERVERS = 400
_MIN_STAIRCASE_OBSERVERS = 400


@dataclass(frozen=True)
class PlannedContrast:
    """Two `levels` of `column`, the `means` of `measure` at them, and one pool per length."""

    column: str
    levels: Sequence[Hashable]
    measure: Literal["accuracy", "threshold"]
    means: Sequence[float]
    pools: Sequence[ObserverPool]


def simulate_contrast(
    paradigm: Paradigm, simulation: Simulation, by: str | None, seed: int
) -> PlannedContrast:
    """Simulate observers at the two most different levels of the column `by`."""
    specs_by_slot = [list_staircases(paradigm, slot) for slot in range(paradigm.slots)]
    if any(specs_by_slot):
        return _simulate_staircases(paradigm, specs_by_slot, simulation, by, seed)
    trials = _simulate_sessions(paradigm, simulation, seed)
    if {"staircase", "level"} <= set(trials):
        return score_thresholds(trials, simulation, by)
    return score_accuracy(trials, simulation, by)


def _generate_observers(
    paradigm: Paradigm,
    simulation: Simulation,
    per_slot_count: int,
    seed: int,
    *,
    redraw_difficulties: bool = False,
) -> Iterator[tuple[int, SimulatedObserver]]:
    """Yield (number, observer). Observer `number` takes slot `number % paradigm.slots`.

    Every slot gets the same normal quantiles as thresholds, so that sampling error in the pool
    adds no difference between groups. With `redraw_difficulties`, each round of slots gets new
    image difficulties: where levels show different images, a single draw would act as an effect.
    """
    z_scores = special.ndtri((np.arange(per_slot_count) + 0.5) / per_slot_count)
    z_scores = np.repeat(z_scores / z_scores.std(), paradigm.slots)
    with track_progress("Simulating", len(z_scores)) as advance:
        for number, z_score in enumerate(z_scores):
            round_seed = seed
            if redraw_difficulties:
                round_seed = derive_seed(seed, "round", number // paradigm.slots)
            yield number, SimulatedObserver(paradigm, simulation, number, round_seed, z_score)
            advance(1)


def _select_column(table: pd.DataFrame, simulation: Simulation, by: str | None) -> str:
    """Return `by`, or else the first varying default column, preferring one that has a cost."""
    if by:
        requested = resolve_column_names(table, by)
        if len(requested) != 1:
            raise GlancelabError(f"{format_option('by')} must name one column; got {by!r}.")
        if not select_varying_columns(table, requested):
            raise GlancelabError(
                f"{format_option('by', by)} has one level in this design; two are required."
            )
        return requested[0]
    candidates = select_varying_columns(table, _DEFAULT_COLUMNS)
    if not candidates:
        raise GlancelabError(
            "This design has no two levels to compare. Add a condition, or name a column with "
            f"{format_option('by')}."
        )
    for column in candidates:
        levels = table[column].dropna().astype(str).unique()
        names = {name for level in levels for name in split_condition(level)}
        if not names.isdisjoint(simulation.costs):
            return column
    return candidates[0]


def _select_extremes(means: pd.Series) -> pd.Series:
    return means.sort_values(kind="stable").iloc[[0, -1]]


def _to_pool_array(
    cells: pd.Series, levels: Sequence[Hashable], observers: pd.DataFrame
) -> np.ndarray:
    """Arrange `cells`, indexed by (observer, level), as (level, slot, observer within slot)."""
    numbers = observers.drop_duplicates("observer").sort_values(["slot", "observer"])["observer"]
    table = cells.unstack().reindex(index=numbers, columns=levels)
    return table.to_numpy(float).T.reshape(len(levels), observers["slot"].nunique(), -1)


def _simulate_session(observer: SimulatedObserver, number: int) -> list[Row]:
    """Return a row per test question that has a `truth`, with its probability `p_correct`."""
    identity = {"observer": number, "slot": number % observer.paradigm.slots}
    rows = []
    for run, _ in simulate_steps(observer.paradigm, observer, number):
        trial = run.step
        if isinstance(trial, Trial) and trial.values["phase"] == "test":
            rows += [
                {"task": question.task, **trial.values, **question.values, **identity}
                | {"p_correct": observer.compute_correct_probability(trial, question)}
                for question in trial.questions
                if question.truth is not None
            ]
    return rows


def _simulate_sessions(paradigm: Paradigm, simulation: Simulation, seed: int) -> pd.DataFrame:
    """Run whole sessions. Of the dual task, only the peripheral questions are kept."""
    pilot_rows = _simulate_session(SimulatedObserver(paradigm, simulation, 0, seed), 0)
    if not pilot_rows:
        raise GlancelabError("Planning needs test trials that have right answers.")
    observer_count = min(_TRIAL_BUDGET // len(pilot_rows), _MAX_SESSION_OBSERVERS)
    per_slot_count = max(observer_count // paradigm.slots, _MIN_OBSERVERS_PER_SLOT)
    rows = []
    observers = _generate_observers(
        paradigm, simulation, per_slot_count, seed, redraw_difficulties=True
    )
    for number, observer in observers:
        rows += _simulate_session(observer, number)
    check_cost_names(simulation, rows, paradigm)
    trials = pd.DataFrame(rows)
    return trials[trials["task"] != "central"]


def score_accuracy(trials: pd.DataFrame, simulation: Simulation, by: str | None) -> PlannedContrast:
    """Score test trials that have `observer`, `slot` and `p_correct`, at every length."""
    column = _select_column(trials, simulation, by)
    means = _select_extremes(trials.groupby(column)["p_correct"].mean())
    levels = means.index.tolist()
    cells = trials.groupby(["observer", column])["p_correct"]
    scores = _to_pool_array(cells.mean(), levels, trials)
    cell_sizes = np.nan_to_num(_to_pool_array(cells.size(), levels, trials))
    trial_count = len(trials) / trials["observer"].nunique()
    pools = [
        ObserverPool(
            {"trials": round(trial_count * factor)},
            scores,
            np.ceil(cell_sizes * factor).astype(int),
        )
        for factor in LENGTH_FACTORS
    ]
    return PlannedContrast(column, levels, "accuracy", means.tolist(), pools)


def _estimate_threshold(levels: Sequence[float]) -> float:
    return float(estimate_reversal_threshold(np.asarray(levels, float))["threshold"])


def _average_thresholds(staircases: pd.DataFrame, column: str) -> pd.Series:
    """Return the geometric mean threshold by observer and `column`, as `contrasts` tests it."""
    log_thresholds = staircases["threshold"].apply(np.log)
    return log_thresholds.groupby([staircases["observer"], staircases[column]]).mean().apply(np.exp)


def score_thresholds(
    trials: pd.DataFrame, simulation: Simulation, by: str | None
) -> PlannedContrast:
    """Score a paradigm that declares no `StaircaseSpec`, at its own length only."""
    trials = trials.dropna(subset=["staircase", "level"])
    staircases = trials.groupby(["observer", "staircase"])
    is_constant = staircases.nunique().max() <= 1
    table = staircases[is_constant.index[is_constant].tolist()].first().reset_index()
    column = _select_column(table, simulation, by)
    table["threshold"] = staircases["level"].agg(_estimate_threshold).to_numpy()
    all_means = table.groupby(column)["threshold"].mean()
    if all_means.isna().any():
        raise GlancelabError(
            f"No simulated staircase gave a threshold where {column} is "
            f"{all_means.index[all_means.isna()][0]}, for lack of reversals. Raise "
            "design.staircase.max_trials, or change the condition's difficulty."
        )
    means = _select_extremes(all_means)
    levels = means.index.tolist()
    scores = _to_pool_array(_average_thresholds(table, column), levels, table)
    pool = ObserverPool({"trials": round(len(trials) / trials["observer"].nunique())}, scores)
    return PlannedContrast(column, levels, "threshold", means.tolist(), [pool])


def _scale_rule(rule: StaircaseRule, factor: float) -> StaircaseRule:
    limits = {"reversals": rule.reversals, "max_trials": rule.max_trials}
    return rule.model_copy(update={key: math.ceil(limit * factor) for key, limit in limits.items()})


@lru_cache(maxsize=64)
def _list_scaled_rules(rule: StaircaseRule) -> tuple[StaircaseRule, ...]:
    return tuple(_scale_rule(rule, factor) for factor in LENGTH_FACTORS)


def _simulate_staircases(
    paradigm: Paradigm,
    specs_by_slot: Sequence[Sequence[StaircaseSpec]],
    simulation: Simulation,
    by: str | None,
    seed: int,
) -> PlannedContrast:
    """Run each staircase once at the greatest length; its prefixes are the shorter staircases."""
    specs = [spec for slot_specs in specs_by_slot for spec in slot_specs]
    check_cost_names(simulation, (spec.columns for spec in specs), paradigm)
    design = pd.DataFrame([dict(spec.columns) for spec in specs])
    column = _select_column(design, simulation, by)
    if select_varying_columns(design, ["varies"]):
        raise paradigm.make_error(
            "conditions",
            f"the staircases adapt {' and '.join(design['varies'].unique())}, whose thresholds "
            "cannot be compared. Plan a file that has the conditions of one variable",
        )
    median_observer = SimulatedObserver(paradigm, simulation, 0, seed, z_score=0)
    target_levels = pd.Series([median_observer.find_target_level(spec) for spec in specs])
    rule = specs[0].initial.rule
    if target_levels.isna().any():
        raise paradigm.make_error(
            "design.staircase.down",
            f"{rule.down} targets {rule.target_accuracy:.0%} correct, which must lie between the "
            f"guess rate ({1 / specs[0].choice_count:.0%}) and 1 - lapse "
            f"({1 - simulation.lapse:.0%})",
        )
    means = _select_extremes(target_levels.groupby(design[column]).mean())
    levels = means.index.tolist()

    rules = _list_scaled_rules(rule)
    per_slot_count = max(
        _STAIRCASE_BUDGET // int(design[column].isin(levels).sum()),
        _MIN_STAIRCASE_OBSERVERS // paradigm.slots,
        _MIN_OBSERVERS_PER_SLOT,
    )
    observer_rows = []
    rows = []
    for number, observer in _generate_observers(paradigm, simulation, per_slot_count, seed):
        slot = number % paradigm.slots
        observer_rows.append((number, slot))
        for spec in specs_by_slot[slot]:
            if spec.columns[column] not in levels:
                continue
            results = observer.run_staircase(spec, _list_scaled_rules(spec.initial.rule))
            for index, (trial_count, threshold) in enumerate(results):
                rows.append((index, number, spec.columns[column], trial_count, threshold))

    observers = pd.DataFrame(observer_rows, columns=["observer", "slot"])
    table = pd.DataFrame(rows, columns=["rule", "observer", "level", "trials", "threshold"])
    pools = []
    for scaled_rule, (_, staircases) in zip(rules, table.groupby("rule"), strict=True):
        columns = {
            "trials": round(staircases["trials"].mean() * len(specs) / paradigm.slots),
            "reversals": scaled_rule.reversals,
            "max_trials": scaled_rule.max_trials,
        }
        cells = _average_thresholds(staircases, "level")
        pools.append(ObserverPool(columns, _to_pool_array(cells, levels, observers)))
    return PlannedContrast(column, levels, "threshold", means.tolist(), pools)
