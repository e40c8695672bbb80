"""Entries for go/no-go, same-different and visual search, which `analyze` and `compare` share."""

import pandas as pd

from glancelab.analysis.contexts import AnalysisContext, ExperimentContext
from glancelab.analysis.entry import AnalysisEntry
from glancelab.analysis.signal_detection import average_sensitivity, detection
from glancelab.analysis.visual_search import search_slopes, select_search_trials, tabulate_set_sizes

_DETECTION_TASKS = ("go-no-go", "same-different", "search")


def _compute_group_sensitivity(context: AnalysisContext) -> pd.DataFrame:
    trials = context.cell_responses
    trials = trials[trials["task"].isin(_DETECTION_TASKS)]
    if not isinstance(context, ExperimentContext):
        return average_sensitivity(detection(trials, context.cell_columns))
    settings = context.settings
    return average_sensitivity(
        detection(trials, context.cell_columns, settings.rule, settings.same_different)
    )


def _is_search(context: AnalysisContext) -> bool:
    """Return whether set size varies in a task with two answers, such as present and absent."""
    if "set_size" not in context.responses:
        return False
    trials = select_search_trials(context.responses)
    return trials["set_size"].nunique() > 1 and trials["truth"].nunique() <= 2


GROUP_SENSITIVITY = AnalysisEntry[AnalysisContext](
    key="mean sensitivity",
    condition=lambda context: bool(context.responses["task"].isin(_DETECTION_TASKS).any()),
    compute=_compute_group_sensitivity,
    caption="The mean d′ over observers, with a 95% interval.",
    figure="plot_sensitivity",
    is_main=True,
)
SEARCH_SLOPES = AnalysisEntry[AnalysisContext](
    key="search slopes",
    condition=_is_search,
    compute=lambda context: search_slopes(context.design_responses, context.cell_columns),
    caption="The increase in correct response time per item, with a 95% interval.",
    is_main=True,
)
SET_SIZES = AnalysisEntry[AnalysisContext](
    key="search by set size",
    condition=_is_search,
    compute=lambda context: tabulate_set_sizes(context.design_responses, context.cell_columns),
    caption="Accuracy and the mean time of correct responses, with 95% intervals.",
    figure="plot_search_functions",
)
