"""Entries for the experiment file's `[analysis]` section."""

import pandas as pd

from glancelab.analysis.contexts import ComparisonContext, ExperimentContext
from glancelab.analysis.entry import AnalysisEntry
from glancelab.analysis.plan_tables import tabulate_plan, tabulate_planned_contrasts

_PLAN_CAPTION = (
    "Each contrast and exclusion rule, and whether it was stated before data collection began. "
    "Contrasts that are not listed here are exploratory."
)


def _tabulate_experiment_plan(context: ExperimentContext) -> pd.DataFrame:
    options = context.settings.model_dump(exclude_defaults=True, exclude={"gaze"})
    if context.by:
        options["by"] = context.by
    return tabulate_plan(context.responses, options)


PLANNED_CONTRASTS = AnalysisEntry[ExperimentContext](
    key="planned contrasts",
    compute=lambda context: tabulate_planned_contrasts(context.responses, context.fit_options),
    caption=(
        "The first level minus the second; differences in accuracy are in percentage points. "
        "Holm's correction is for the planned contrasts."
    ),
    is_main=True,
)
PLAN = AnalysisEntry[ExperimentContext](
    key="analysis plan", compute=_tabulate_experiment_plan, caption=_PLAN_CAPTION, is_main=True
)
COMPARISON_PLAN = AnalysisEntry[ComparisonContext](
    key="analysis plan",
    compute=lambda context: tabulate_plan(context.responses, {}),
    caption=_PLAN_CAPTION,
)
