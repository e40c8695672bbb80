"""Entries that compare models with people on time, and image by image."""

import numpy as np
import pandas as pd

from glancelab.analysis.contexts import ComparisonContext
from glancelab.analysis.design import find_adaptive_rows
from glancelab.analysis.entry import AnalysisEntry
from glancelab.analysis.image_effects import add_effects
from glancelab.analysis.measures import accuracy
from glancelab.analysis.results import annotate_level_variable
from glancelab.analysis.selection import get_column, has_values, select_varying_columns
from glancelab.analysis.time_distributions import tabulate_speed_accuracy, tabulate_time_quantiles
lazy from glancelab.analysis.held_out_likelihood import tabulate_held_out_likelihoods
lazy from glancelab.analysis.image_correlations import tabulate_image_correlations

_LEVEL_BIN_COUNT = 6


def _compute_effects(context: ComparisonContext) -> pd.DataFrame:
    return add_effects(context.responses, context.cell_columns)


def _has_models(context: ComparisonContext) -> bool:
    return bool(context.bootstrap.model_indices)


def _has_times(context: ComparisonContext) -> bool:
    return has_values(context.responses, "rt")


def _has_one_staircase_variable(context: ComparisonContext) -> bool:
    trials = context.responses
    has_levels = has_values(trials, "staircase") and has_values(trials, "level")
    return has_levels and not select_varying_columns(trials, ["varies"])


def _tabulate_staircase_accuracy(context: ComparisonContext) -> pd.DataFrame:
    """Return accuracy in bins of `level` that hold about equal numbers of staircase trials."""
    trials = context.responses.reset_index(drop=True)
    levels = pd.to_numeric(trials["level"], errors="coerce")
    is_adaptive = get_column(trials, "staircase").notna()
    edges = levels[is_adaptive].quantile(np.arange(1, _LEVEL_BIN_COUNT) / _LEVEL_BIN_COUNT)
    adaptive_levels = levels.where(find_adaptive_rows(trials))
    medians = adaptive_levels.groupby(np.searchsorted(edges, levels)).transform("median")
    binned = trials.assign(level=medians.where(adaptive_levels.notna(), levels))
    table = accuracy(binned, [*context.cell_columns, "level"])
    return annotate_level_variable(table, trials[levels.notna()])


STAIRCASE_ACCURACY = AnalysisEntry[ComparisonContext](
    key="accuracy by level",
    condition=_has_one_staircase_variable,
    compute=_tabulate_staircase_accuracy,
    caption="The staircases' trials in bins, each at its median level, with 95% intervals.",
    figure="plot_accuracy",
)
HELD_OUT_LIKELIHOOD = AnalysisEntry[ComparisonContext](
    key="held-out log likelihood",
    condition=_has_models,
    compute=lambda context: tabulate_held_out_likelihoods(
        context.bootstrap, context.get_or_compute(_compute_effects)
    ),
    caption=lambda context, _: (
        f"How well each model predicts the trials of {context.bootstrap.people_name} on held-out "
        "images, in nats per trial; the best is first. The gain is over a baseline that knows "
        "the condition and duration but not the image."
    ),
    figure="plot_likelihood_gains",
    is_main=True,
)
IMAGE_CORRELATIONS = AnalysisEntry[ComparisonContext](
    key="per-image correlation",
    condition=_has_models,
    compute=lambda context: tabulate_image_correlations(
        context.bootstrap, context.get_or_compute(_compute_effects)
    ),
    caption=lambda context, _: (
        f"Pearson's r with {context.bootstrap.people_name} over images, within condition and "
        "duration. The ceiling is the r to expect of a perfect model. For a static model, a large "
        "margin counts as accurate and fast."
    ),
    figure="plot_image_correlations",
    is_main=True,
)
TIME_DISTRIBUTIONS = AnalysisEntry[ComparisonContext](
    key="response time distribution",
    condition=_has_times,
    compute=lambda context: tabulate_time_quantiles(context.responses),
    caption="The deciles of response time, in seconds.",
    figure="plot_time_distributions",
)
SPEED_ACCURACY = AnalysisEntry[ComparisonContext](
    key="speed against accuracy",
    condition=_has_times,
    compute=lambda context: tabulate_speed_accuracy(context.responses),
    caption=(
        "Accuracy in each fifth of an observer's responses, from the fastest. A static model's "
        "responses are ordered from its largest margin. Withheld responses are omitted."
    ),
    figure="plot_speed_accuracy",
)
