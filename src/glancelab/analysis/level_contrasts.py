"""Differences between the levels of a column, within each observer where the design allows."""

from collections.abc import Collection
from itertools import combinations
from typing import Unpack

import numpy as np
import pandas as pd

from glancelab.analysis.design import find_degradation_levels
from glancelab.analysis.level_variables import DURATION
from glancelab.analysis.repeats import average_repeats, estimate_accuracy
from glancelab.analysis.results import annotate_table
from glancelab.analysis.selection import (
    By,
    Row,
    get_column,
    get_group_keys,
    iterate_groups,
    resolve_column_names,
    select_scored_trials,
)
from glancelab.analysis.stray_rows import drop_stray_rows
from glancelab.analysis.threshold_tables import (
    FitOptions,
    average_levels,
    compute_achieved_levels,
    name_varied_variables,
    staircase_thresholds,
    thresholds,
)
from glancelab.errors import GlancelabError
from glancelab.stats.accuracy import compute_wilson_interval
from glancelab.stats.inference import (
    Columns,
    apply_holm_correction,
    compare_overlapping_samples,
    estimate_difference,
    run_t_test,
)

_MAX_LEVEL_COUNT = 30
_ONE_OBSERVER = "one observer's trials"
_TEST_NAMES = {
    "within": "paired t-tests",
    "between": "Welch's t-tests",
    "mixed": "t-tests for partially overlapping samples (Derrick et al. 2017)",
}


def _classify_design(has_level: pd.DataFrame) -> str:
    """Classify by which observers (rows) received each of two levels (columns)."""
    level_counts = has_level.sum(axis=1)
    paired_count = int((level_counts == 2).sum())
    unpaired_count = int((level_counts == 1).sum())
    if paired_count == 0:
        return "between"
    return "within" if paired_count > unpaired_count else "mixed"


def _compare_observers(values: pd.DataFrame, design: str) -> Columns:
    """Test `values`, which has one row for each observer and one column for each of two levels."""
    first, second = values.to_numpy(float).T
    if design == "within":
        used_count = len(values.dropna())
        result = run_t_test(first - second)
    else:
        used_count = len(values.dropna(how="all"))
        result = compare_overlapping_samples(first, second)
    return {"design": design, "observers": used_count, "omitted": len(values) - used_count} | result


def _compare_trials(measure: str, cells: list[pd.DataFrame]) -> Columns:
    """Compare one observer's accuracy or response time between two levels."""
    if measure == "accuracy":
        first, second = (
            (accuracy, *compute_wilson_interval(accuracy, count))
            for accuracy, count in map(estimate_accuracy, cells)
        )
        return estimate_difference(first, second)
    return run_t_test(*(average_repeats(cell, "rt") for cell in cells))


def _estimate_thresholds(trials: pd.DataFrame, name: str, fit_options: FitOptions) -> pd.DataFrame:
    """Return a `threshold` and its `estimator` for each observer and level of `name`.

    The design chooses the estimator. A staircase's trials cluster at one level, where a fit is
    often undefined, and dropping those observers would bias the contrast.
    """
    if compute_achieved_levels(trials).nunique() < 3:
        return pd.DataFrame()
    has_staircases = get_column(trials, "staircase").notna().all() and "level" in trials
    if (
        has_staircases
        and trials["observer"].nunique() > 1  # Only a fit gives one observer an interval.
        and trials.groupby(["observer", "staircase"])[name].nunique().max() == 1
    ):
        tables = [
            staircase_thresholds(cell).assign(**{name: level})
            for level, cell in trials.groupby(name)
        ]
        staircases = pd.concat(tables)
        estimators = get_column(staircases, "estimator", "reversals").fillna("reversals")
        estimator = " and ".join(sorted(set(estimators)))
        means = staircases.groupby(["observer", name])["threshold"].agg(average_levels)
        return means.reset_index().assign(estimator=estimator)
    return thresholds(trials, [name], **fit_options).assign(estimator="fit")


def _compare_pairs(
    trials: pd.DataFrame, name: str, measure: str, estimates: pd.DataFrame | None = None
) -> list[Row]:
    """Return a row for each two levels of `name`. Thresholds are given as `estimates`."""
    levels = sorted(trials[name].unique(), key=lambda level: (isinstance(level, str), level))
    cells = trials.groupby(["observer", name])
    has_level = cells.size().unstack().notna()
    if estimates is None:
        table = cells["correct" if measure == "accuracy" else measure].mean().unstack()
    else:
        table = estimates.pivot(index="observer", columns=name, values="threshold")
    rows = []
    for first, second in combinations(levels, 2):
        # An index keeps a pair of Booleans from acting as a mask.
        pair = pd.Index([first, second], dtype=object)
        row: Row = {"column": name, "measure": measure, "first": first, "second": second}
        if len(has_level) > 1:
            has_pair = has_level.reindex(columns=pair)
            values = table.reindex(index=has_pair.index[has_pair.any(axis=1)], columns=pair)
            row |= _compare_observers(values, _classify_design(has_pair))
        else:
            row |= {"design": _ONE_OBSERVER, "observers": 1, "omitted": 0}
            if estimates is None:
                row |= _compare_trials(measure, [trials[trials[name] == level] for level in pair])
            else:
                fits = estimates.set_index(name)[["threshold", "low", "high"]].reindex(pair)
                row |= estimate_difference(*map(tuple, fits.to_numpy()))
        if measure == "accuracy":
            # Truncation keeps the coverage, and the agreement with p that a transform loses.
            row["low"], row["high"] = np.clip([row["low"], row["high"]], -1, 1)
        if estimates is not None:
            row["estimator"] = estimates["estimator"].iloc[0]
        rows.append(row)
    return rows


def _compare_thresholds(trials: pd.DataFrame, name: str, fit_options: FitOptions) -> list[Row]:
    """Compare thresholds only between levels of `name` that vary the same variable."""
    keys = []
    if find_degradation_levels(trials).any():
        trials = name_varied_variables(trials)
        keys.append("varies")
    rows = []
    for key, variable_trials in iterate_groups(trials, keys):
        is_curve_axis = name in ("level", key.get("varies", DURATION))
        if is_curve_axis or variable_trials[name].nunique() < 2:
            continue
        estimates = _estimate_thresholds(variable_trials, name, fit_options)
        if len(estimates):
            pair_rows = _compare_pairs(variable_trials, name, "threshold", estimates)
            rows += [row | key for row in pair_rows]
    return rows


def _compare_levels(
    trials: pd.DataFrame, name: str, fit_options: FitOptions, measures: Collection[str]
) -> pd.DataFrame:
    level_count = trials[name].nunique()
    if level_count > _MAX_LEVEL_COUNT:
        raise GlancelabError(
            f"{name} has {level_count} levels; contrasts take {_MAX_LEVEL_COUNT} at most."
        )
    rows = []
    if "accuracy" in measures:
        rows += _compare_pairs(trials, name, "accuracy")
    if "rt" in measures and trials["rt"].notna().any():
        rows += _compare_pairs(trials, name, "rt")
    if "threshold" in measures:
        rows += _compare_thresholds(trials, name, fit_options)
    table = pd.DataFrame(rows)
    return table.fillna({name: "" for name in ("estimator", "varies") if name in table})


def describe_contrasts(table: pd.DataFrame) -> list[str]:
    """Return the methods sentences for a table of contrasts."""
    designs = set(get_column(table, "design"))
    methods = []
    if tests := [test for design, test in _TEST_NAMES.items() if design in designs]:
        methods.append(f"Contrasts across observers were two-sided {' and '.join(tests)}.")
    if _ONE_OBSERVER in designs:
        measures = set(table.loc[table["design"] == _ONE_OBSERVER, "measure"])
        methods.append(
            "Within one observer, the interval of a difference combined those of its two "
            "estimates (Newcombe's method)."
        )
        if "rt" in measures:
            methods.append("One observer's response times were compared by Welch's t-test.")
    if (get_column(table, "p_holm") > get_column(table, "p")).any():
        methods.append("Each measure's p-values were corrected for its pairs by Holm's method.")
    estimators = {
        "reversals": "staircase reversals",
        "quest+": "QUEST+ estimates",
        "quest+ and reversals": "QUEST+ estimates and staircase reversals",
        "fit": "fitted psychometric functions",
    }
    for estimator in sorted(set(get_column(table, "estimator")) & set(estimators)):
        methods.append(f"Threshold contrasts used each observer's {estimators[estimator]}.")
    return methods


def contrasts(trials: pd.DataFrame, by: By, **fitting: Unpack[FitOptions]) -> pd.DataFrame:
    """Test the difference in accuracy, response time and threshold between each two levels.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table.
    by : str or sequence of str
        The columns whose levels are compared. Each is classified on its own, so one may vary
        between observers and another within them.
    **fitting
        `guess`, `sigmoid`, `log` and `signed`, as for `thresholds`.

    Returns
    -------
    pandas.DataFrame
        One row per `column`, `measure` and pair of levels `first` and `second`. `difference` is
        first minus second (in seconds for "rt"), with its 95% interval from `low` to `high`, and
        the test's `t`, `df` and `p`; `p_holm` corrects for the pairs. `design` is "within" (a
        paired t-test) if most observers had both levels, "between" (Welch's test) if none had,
        and otherwise "mixed" (the test for partially overlapping samples). `observers` and
        `omitted` count the observers, and `estimator` names the source of the thresholds.
        Levels and thresholds are compared only within one degradation, which `varies` names.
        `.attrs["notes"]` counts the stray rows that were omitted.
    """
    return compute_contrasts(trials, by, fitting, ("accuracy", "rt", "threshold"))


def compute_contrasts(
    trials: pd.DataFrame, by: By, fit_options: FitOptions, measures: Collection[str]
) -> pd.DataFrame:
    """Return the table of `contrasts` for `measures` only."""
    trials = select_scored_trials(trials)
    names = resolve_column_names(trials, by)
    trials, notes = drop_stray_rows(trials, names)
    tables: list[pd.DataFrame] = []
    for name in names:
        if name == "observer":
            notes.append("Contrasts are omitted for `observer`: see accuracy by observer.")
            continue
        table_count = len(tables)
        keys = [key for key in get_group_keys(trials) if key != name]
        if name == "level" and find_degradation_levels(trials).any():
            keys.append("varies")
        for key, group_trials in iterate_groups(trials.dropna(subset=name), keys):
            if group_trials[name].nunique() < 2:
                continue
            table = _compare_levels(group_trials, name, fit_options, measures)
            if table.empty:
                continue
            table["p_holm"] = (
                get_column(table, "p").groupby(table["measure"]).transform(apply_holm_correction)
            )
            tables.append(pd.concat([pd.DataFrame(key, table.index), table], axis=1))
        if len(tables) == table_count:
            notes.append(
                f"Contrasts are omitted for {name}: no group has scored trials at two of its "
                "levels within one task."
            )
    result = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    return annotate_table(result, methods=describe_contrasts(result), notes=notes)
