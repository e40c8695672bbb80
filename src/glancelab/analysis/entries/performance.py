"""Entries for accuracy, response time, sensitivity and their contrasts."""

import pandas as pd

from glancelab.analysis.contexts import ExperimentContext
from glancelab.analysis.dual_task import dual_task_performance
from glancelab.analysis.entry import AnalysisEntry, has_several_rows
from glancelab.analysis.level_contrasts import contrasts
from glancelab.analysis.measures import accuracy, learning_curves, response_times
from glancelab.analysis.plan_tables import mark_unplanned_contrasts
from glancelab.analysis.selection import (
    get_group_keys,
    has_values,
    select_scored_trials,
    select_varying_columns,
)
from glancelab.analysis.signal_detection import detection, rating_roc

_MEAN_CAPTION = "The mean over observers, with a 95% interval."


def _compute_response_times(context: ExperimentContext) -> pd.DataFrame:
    return response_times(context.cell_responses if context.by else context.responses, context.by)


def _compute_contrasts(context: ExperimentContext) -> pd.DataFrame:
    table = contrasts(context.responses, context.by, **context.fit_options)
    return mark_unplanned_contrasts(table, context.responses)


def _compute_learning_curves(context: ExperimentContext) -> pd.DataFrame:
    trials = context.all_trials
    by = select_varying_columns(trials, ["phase", "condition"])
    curves = learning_curves(trials[trials["task"] != "score"], by)
    return curves if select_varying_columns(curves, ["block"]) else pd.DataFrame()


def _count_by_cell(context: ExperimentContext) -> pd.DataFrame:
    trials = select_scored_trials(context.design_responses)
    if trials.empty:
        return pd.DataFrame()
    keys = ["observer_kind", *get_group_keys(trials, context.cell_columns, "observer")]
    counts = trials.groupby(keys, dropna=False).agg(
        n_correct=("correct", "sum"), n_trials=("correct", "size"), mean_rt=("rt", "mean")
    )
    return counts.reset_index().dropna(axis="columns", how="all")


ACCURACY = AnalysisEntry[ExperimentContext](
    key="accuracy",
    compute=lambda context: accuracy(context.responses),
    caption=_MEAN_CAPTION,
    figure="plot_accuracy",
    has_figure=has_several_rows,
    is_main=True,
)
ACCURACY_BY_CONDITION = AnalysisEntry[ExperimentContext](
    key="accuracy by condition",
    condition=lambda context: bool(context.cell_columns),
    compute=lambda context: accuracy(context.cell_responses, context.cell_columns),
    caption=_MEAN_CAPTION,
    figure="plot_accuracy_by_condition",
    is_main=True,
)
ACCURACY_BY_OBSERVER = AnalysisEntry[ExperimentContext](
    key="accuracy by observer",
    condition=lambda context: context.has_pooled_group,
    compute=lambda context: accuracy(context.responses, "observer"),
    caption="Each observer's accuracy, with Wilson's 95% interval.",
    figure="plot_accuracy",
)
RESPONSE_TIME = AnalysisEntry[ExperimentContext](
    key="response time",
    compute=_compute_response_times,
    caption=_MEAN_CAPTION,
    figure="plot_response_times",
    has_figure=has_several_rows,
    is_main=True,
)
CONTRASTS = AnalysisEntry[ExperimentContext](
    key="contrasts",
    condition=lambda context: bool(context.by),
    compute=_compute_contrasts,
    caption=(
        "The first level minus the second; differences in accuracy are in percentage points. "
        "Holm's correction is for the pairs of levels."
    ),
    is_main=True,
)
SENSITIVITY = AnalysisEntry[ExperimentContext](
    key="sensitivity",
    compute=lambda context: detection(
        context.responses,
        context.split_columns,
        context.settings.rule,
        context.settings.same_different,
    ),
    caption="The criterion is positive where the signal is reported less than it is shown.",
    figure="plot_detection_rates",
    has_figure=lambda table: has_values(table, "hit_rate"),
)
ROC = AnalysisEntry[ExperimentContext](
    key="roc",
    compute=lambda context: rating_roc(context.responses),
    caption="The curves are from the confidence rating of each response.",
    figure="plot_roc_curves",
)
DUAL_TASK = AnalysisEntry[ExperimentContext](
    key="dual task",
    condition=lambda context: has_values(context.test_trials, "attention"),
    compute=lambda context: dual_task_performance(context.test_trials),
    caption="Normalised accuracy is 100% where the dual task costs nothing, and 50% at chance.",
    figure="plot_dual_task",
    is_main=True,
)
LEARNING = AnalysisEntry[ExperimentContext](
    key="learning",
    condition=lambda context: has_values(context.all_trials, "block"),
    compute=_compute_learning_curves,
    caption="Accuracy by block, training included.",
    figure="plot_accuracy",
)
CELL_COUNTS = AnalysisEntry[ExperimentContext](
    key="for R",
    compute=_count_by_cell,
    caption=(
        "One row for each observer and cell. The CSV file suits "
        "`glmer(cbind(n_correct, n_trials - n_correct) ~ ...)`."
    ),
    is_appendix=True,
)
