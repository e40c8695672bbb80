"""Entries for thresholds, from staircases and from fitted curves."""

import numpy as np
import pandas as pd

from glancelab.analysis.contexts import ComparisonContext, ExperimentContext
from glancelab.analysis.design import find_curve_columns, find_degradation_levels
from glancelab.analysis.entry import AnalysisEntry
from glancelab.analysis.results import make_omitted_table
from glancelab.analysis.selection import get_column, has_values, iterate_groups
from glancelab.analysis.threshold_tables import (
    compute_achieved_levels,
    staircase_thresholds,
    thresholds,
)
from glancelab.stats.inference import estimate_mean
from glancelab.stats.intervals import POSITIVE
lazy from glancelab.shape.procrustes import METRICS, convert_distance


def _is_single_task(context: ExperimentContext) -> bool:
    return not has_values(context.test_trials, "attention")


def _select_curve_trials(context: ExperimentContext) -> pd.DataFrame:
    """Return the responses; of a dual task, whose durations form no curve, the degraded ones."""
    trials = context.responses
    return trials if _is_single_task(context) else trials[find_degradation_levels(trials)]


def _count_levels(context: ExperimentContext) -> int:
    return compute_achieved_levels(_select_curve_trials(context)).nunique()


def _compute_staircases(context: ExperimentContext) -> pd.DataFrame:
    return staircase_thresholds(context.responses)


def _fit_observers(context: ExperimentContext) -> pd.DataFrame:
    if _count_levels(context) == 2:
        return make_omitted_table("Thresholds are omitted: a fit needs 3 levels, and there are 2.")
    return _fit_curves(context, pooled=False)


def _fit_curves(context: ExperimentContext, pooled: bool) -> pd.DataFrame:
    trials = _select_curve_trials(context)
    by = find_curve_columns(trials, context.cell_columns)
    return thresholds(trials, by, pooled=pooled, **context.fit_options)


def _has_model_levels(context: ComparisonContext) -> bool:
    """Return whether a model answered at three or more levels, as a curve needs."""
    trials = context.responses
    return get_column(trials, "level")[trials["observer_kind"] == "model"].nunique() >= 3


def _fit_groups(context: ComparisonContext) -> pd.DataFrame:
    trials = context.responses
    by = find_curve_columns(trials, context.cell_columns)
    return thresholds(trials[trials["level"].notna()], by, pooled=True)


def _describe_staircases(_: ExperimentContext, table: pd.DataFrame) -> str:
    if "estimator" in table:
        return "The posterior mean for QUEST+; otherwise the geometric mean of the last reversals."
    return "The geometric mean of the last reversals."


def _has_shape_staircases(context: ExperimentContext) -> bool:
    return (
        _is_single_task(context)
        and get_column(context.test_trials, "varies").eq("riemannian").any()
        and not context.get_or_compute(_compute_staircases).empty
    )


def _convert_to_metrics(context: ExperimentContext) -> pd.DataFrame:
    """Return the mean threshold of each condition and kind of change, in each shape metric."""
    staircases = context.get_or_compute(_compute_staircases)
    name_parts = staircases["staircase"].str.split(", ", expand=True)
    staircases = staircases.assign(change=name_parts[1], condition=name_parts[2])
    rows = []
    for key, cell in iterate_groups(staircases, ["group", "condition", "change"]):
        for metric in METRICS:
            log_thresholds = np.log(convert_distance(cell["threshold"], metric))
            observer_means = np.exp(log_thresholds.groupby(cell["observer"]).mean())
            summary = estimate_mean(observer_means, "threshold", POSITIVE)
            rows.append({**key, "metric": metric, **summary})
    return pd.DataFrame(rows)


STAIRCASES = AnalysisEntry[ExperimentContext](
    key="staircases",
    condition=_is_single_task,
    compute=lambda context: context.get_or_compute(_compute_staircases),
    caption=_describe_staircases,
    figure="plot_staircases",
    is_main=True,
)
THRESHOLDS = AnalysisEntry[ExperimentContext](
    key="thresholds",
    condition=lambda context: _count_levels(context) >= 2,
    compute=_fit_observers,
    caption="The level halfway from guessing to the ceiling, with a 95% interval.",
    figure="plot_thresholds",
    is_main=lambda context: not context.has_pooled_group,
)
POOLED_THRESHOLDS = AnalysisEntry[ExperimentContext](
    key="pooled thresholds",
    condition=lambda context: context.has_pooled_group and _count_levels(context) >= 3,
    compute=lambda context: _fit_curves(context, pooled=True),
    caption="All of a group's trials as one observer's; the interval ignores their differences.",
    figure="plot_thresholds",
    is_main=True,
)
COMPARED_THRESHOLDS = AnalysisEntry[ComparisonContext](
    key="pooled thresholds",
    condition=_has_model_levels,
    compute=_fit_groups,
    caption=(
        "One curve per group and condition. The threshold is halfway from guessing to that "
        "curve's ceiling; its 95% interval ignores the differences between people."
    ),
    figure="plot_level_curves",
    is_main=True,
)
THRESHOLDS_BY_METRIC = AnalysisEntry[ExperimentContext](
    key="thresholds by metric",
    condition=_has_shape_staircases,
    compute=_convert_to_metrics,
    caption="The mean of observers' thresholds. The metrics differ only for large changes.",
    figure="plot_thresholds_by_metric",
    has_figure=lambda table: has_values(table, "threshold"),
    is_main=True,
)
