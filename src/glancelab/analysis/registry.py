"""The analyses that `analyze` and `compare` run, in the order of their reports.

To add one, define an `AnalysisEntry` in a module of `entries/`, and list it here.
"""

from glancelab.analysis.contexts import ComparisonContext, ExperimentContext
from glancelab.analysis.entries import (
    agreement,
    confusions,
    detection_tasks,
    dynamics,
    fixations,
    gist,
    judgements,
    parts,
    performance,
    plan,
    quality,
    similarity,
    thresholds,
)
from glancelab.analysis.entry import AnalysisEntry

EXPERIMENT_ANALYSES: tuple[AnalysisEntry[ExperimentContext], ...] = (
    detection_tasks.SEARCH_SLOPES,
    detection_tasks.SET_SIZES,
    detection_tasks.GROUP_SENSITIVITY,
    judgements.NOISE_CEILING,
    judgements.DISSIMILARITY,
    judgements.RATINGS,
    plan.PLANNED_CONTRASTS,
    plan.PLAN,
    performance.ACCURACY,
    performance.ACCURACY_BY_CONDITION,
    performance.ACCURACY_BY_OBSERVER,
    performance.RESPONSE_TIME,
    performance.CONTRASTS,
    performance.SENSITIVITY,
    performance.ROC,
    performance.DUAL_TASK,
    thresholds.STAIRCASES,
    thresholds.THRESHOLDS,
    thresholds.POOLED_THRESHOLDS,
    performance.LEARNING,
    confusions.CONFUSION,
    gist.ATTRIBUTES,
    gist.ATTRIBUTES_BY_LEVEL,
    gist.LONGEST_DURATIONS,
    gist.INDOOR_OR_OUTDOOR,
    gist.SHAPE_AGAINST_MEANING,
    gist.HIERARCHY_LEVELS,
    gist.OBJECTS_AND_SCENES,
    quality.TIMING,
    quality.EXCLUSIONS,
    performance.CELL_COUNTS,
    parts.PART_AGREEMENT,
    thresholds.THRESHOLDS_BY_METRIC,
    fixations.DWELL_AND_GAIN,
    fixations.STRATEGY_SCORES,
    gist.LOW_LEVEL_CONTROLS,
)

COMPARISON_ANALYSES: tuple[AnalysisEntry[ComparisonContext], ...] = (
    agreement.ERROR_CONSISTENCY,
    agreement.ACCURACY,
    agreement.ACCURACY_BY_CONDITION,
    detection_tasks.GROUP_SENSITIVITY,
    detection_tasks.SEARCH_SLOPES,
    detection_tasks.SET_SIZES,
    thresholds.COMPARED_THRESHOLDS,
    agreement.EQUIVALENT_EXPOSURE,
    agreement.SHAPE_BIAS,
    dynamics.STAIRCASE_ACCURACY,
    dynamics.HELD_OUT_LIKELIHOOD,
    dynamics.IMAGE_CORRELATIONS,
    dynamics.TIME_DISTRIBUTIONS,
    dynamics.SPEED_ACCURACY,
    similarity.CONFUSION_SIMILARITY,
    similarity.REPRESENTATIONAL_SIMILARITY,
    confusions.CONFUSION,
    agreement.DISAGREEMENTS,
    agreement.PAIRS,
    plan.COMPARISON_PLAN,
)

# For ratings and odd-one-out choices, which cannot be scored.
JUDGEMENT_COMPARISONS: tuple[AnalysisEntry[judgements.JudgementContext], ...] = (
    judgements.JUDGEMENT_SIMILARITY,
    judgements.CHOICE_AGREEMENT,
    judgements.DISSIMILARITY,
    judgements.RATINGS,
)
