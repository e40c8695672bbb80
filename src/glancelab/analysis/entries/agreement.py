"""Entries that compare models' accuracy and errors with people's."""

from glancelab.analysis.consistency import tabulate_all_pairs
from glancelab.analysis.contexts import ComparisonContext
from glancelab.analysis.cue_conflict import shape_bias
from glancelab.analysis.disagreements import find_disagreements
from glancelab.analysis.entry import AnalysisEntry, has_several_rows
from glancelab.analysis.exposure_matching import tabulate_exposures
from glancelab.analysis.measures import accuracy
from glancelab.analysis.model_ranking import tabulate_ranking
from glancelab.analysis.selection import has_values

ERROR_CONSISTENCY = AnalysisEntry[ComparisonContext](
    key="error consistency",
    compute=lambda context: tabulate_ranking(context.bootstrap),
    caption=lambda context, _: (
        f"Mean κ with each of the {context.bootstrap.people_name}, within condition. The first row "
        "is their κ with each other, which is a ceiling. Possible κ is the range that the two "
        "accuracies allow. Two rows are not distinguishable if the 95% CI of their difference "
        "contains 0."
    ),
    figure="plot_error_consistency",
    is_main=True,
)
ACCURACY = AnalysisEntry[ComparisonContext](
    key="accuracy",
    compute=lambda context: accuracy(context.responses),
    caption="The percentage of correct responses, with 95% confidence intervals.",
    figure="plot_accuracy",
    has_figure=has_several_rows,
    is_main=True,
)
ACCURACY_BY_CONDITION = AnalysisEntry[ComparisonContext](
    key="accuracy by condition",
    condition=lambda context: bool(context.cell_columns),
    compute=lambda context: accuracy(context.cell_responses, context.cell_columns),
    caption="The percentage of correct responses, with 95% confidence intervals.",
    figure="plot_accuracy_by_condition",
)
EQUIVALENT_EXPOSURE = AnalysisEntry[ComparisonContext](
    key="equivalent exposure",
    compute=lambda context: tabulate_exposures(context.bootstrap),
    caption=lambda context, _: (
        f"The duration at which {context.bootstrap.people_name} are as accurate as the model."
    ),
    figure="plot_equivalent_exposure",
    has_figure=lambda table: has_values(table, "ms"),
    is_main=True,
)
SHAPE_BIAS = AnalysisEntry[ComparisonContext](
    key="shape bias",
    compute=lambda context: shape_bias(
        context.responses, draws=context.bootstrap.draw_count, seed=context.bootstrap.seed
    ),
    caption=(
        "Shape responses as a percentage of shape and texture responses, on images whose cues "
        "conflict."
    ),
    figure="plot_shape_bias",
    has_figure=lambda table: has_values(table, "shape_bias"),
    is_main=True,
)
DISAGREEMENTS = AnalysisEntry[ComparisonContext](
    key="disagreements",
    compute=lambda context: find_disagreements(context.bootstrap),
    caption=lambda context, _: (
        f"The stimuli on which each model differs most from {context.bootstrap.people_name}, "
        "with the fraction of their responses that were correct."
    ),
    renderer="glancelab.report.disagreements:render_gallery",
)
PAIRS = AnalysisEntry[ComparisonContext](
    key="pairs",
    compute=lambda context: tabulate_all_pairs(context.responses, context.bootstrap.aligned),
    caption=(
        "The error consistency of each pair of observers, the range that their accuracies allow, "
        "and the counts of shared trials by outcome."
    ),
    is_appendix=True,
)
