"""Entries for the gist paradigm."""

import numpy as np
import pandas as pd

from glancelab.analysis import gist
from glancelab.analysis.caveats import Caveat
from glancelab.analysis.contexts import ExperimentContext
from glancelab.analysis.design import find_level_columns
from glancelab.analysis.entry import AnalysisEntry
from glancelab.analysis.results import make_omitted_table
from glancelab.analysis.selection import GROUP_NAMES, get_column, has_values
from glancelab.errors import ImageError
lazy from glancelab.data.image_records import open_images
lazy from glancelab.evaluation.indoor_outdoor import score_low_level_controls

_ANOVA_CAPTION = "The ANOVA is over scorers, so it does not generalise to new observers or images."
_ANOVA_METHODS = "Attribute scores were compared by one-way ANOVA over scorers."


def _is_gist(context: ExperimentContext) -> bool:
    return bool(context.all_trials["paradigm"].eq("gist").any())


def _select_scores(context: ExperimentContext) -> pd.DataFrame:
    """Return people's scores, or else those of simulated observers."""
    scores = gist.select_scores(context.test_trials)
    for kind in GROUP_NAMES:
        if (scores["observer_kind"] == kind).any():
            return scores[scores["observer_kind"] == kind]
    return scores[:0]


def _get_scores(context: ExperimentContext) -> pd.DataFrame:
    return context.get_or_compute(_select_scores)


def _has_scores(context: ExperimentContext) -> bool:
    return _is_gist(context) and has_values(_get_scores(context), "described")


def _compute_image_scores(context: ExperimentContext) -> pd.DataFrame:
    return gist.compute_image_scores(_get_scores(context), context.settings.zeros)


def _get_image_scores(context: ExperimentContext) -> pd.DataFrame:
    return context.get_or_compute(_compute_image_scores)


def _compute_attribute_curves(context: ExperimentContext) -> pd.DataFrame:
    if not _has_scores(context):
        return make_omitted_table(
            Caveat("No descriptions are scored yet: open the scoring page from `serve`.")
        )
    return gist.attribute_curves(_get_scores(context), context.settings.zeros)


def _compute_scene_reports(context: ExperimentContext) -> pd.DataFrame:
    return gist.tabulate_scene_reports(_get_scores(context))


def _compute_controls(context: ExperimentContext) -> pd.DataFrame:
    """Score how well low-level cues separate the indoor images from the outdoor ones."""
    trials = context.all_trials
    scene_classes = gist.classify_scenes(gist.select_scores(trials))
    paths = get_column(trials, "stimulus_file").astype(object)
    paths = paths.fillna(get_column(trials, "source_file"))
    paths = paths.groupby(trials["source_image"]).first().reindex(scene_classes.index).dropna()
    is_outdoor = (scene_classes[paths.index] == "outdoor").to_numpy()
    note = "The spectrum and sky controls are left out: {}."
    if np.bincount(is_outdoor, minlength=2).min() < 2:
        return make_omitted_table(note.format("they need two indoor and two outdoor images"))
    try:
        rows = score_low_level_controls(open_images(paths.tolist()), is_outdoor, context.seed)
    except ImageError as error:
        return make_omitted_table(note.format(error))
    return pd.DataFrame(rows)


ATTRIBUTES = AnalysisEntry[ExperimentContext](
    key="attributes",
    condition=_is_gist,
    compute=_compute_attribute_curves,
    caption=(
        "Scores are normalised within image, and their standard error (SEM) is over scorers. The "
        "mismatched baseline is the percentage described accurately when a description is scored "
        "against the wrong image."
    ),
    figure="plot_attributes",
)
ATTRIBUTES_BY_LEVEL = AnalysisEntry[ExperimentContext](
    key="attributes by level",
    condition=lambda context: (
        _has_scores(context) and bool(find_level_columns(_get_scores(context)))
    ),
    compute=lambda context: gist.tabulate_level_accuracies(_get_scores(context)),
    caption="The fraction of descriptions that most scorers marked accurate, over all durations.",
    figure="plot_accuracy_by_condition",
)
LONGEST_DURATIONS = AnalysisEntry[ExperimentContext](
    key="a glance against a look",
    condition=_has_scores,
    compute=lambda context: gist.compare_longest_durations(_get_image_scores(context)),
    caption=_ANOVA_CAPTION,
    methods=_ANOVA_METHODS,
)
INDOOR_OR_OUTDOOR = AnalysisEntry[ExperimentContext](
    key="indoor or outdoor",
    condition=_has_scores,
    compute=lambda context: context.get_or_compute(_compute_scene_reports),
    caption="The percentage of descriptions that report an indoor or an outdoor scene.",
    is_main=True,
)
SHAPE_AGAINST_MEANING = AnalysisEntry[ExperimentContext](
    key="shape against meaning",
    condition=_has_scores,
    compute=lambda context: gist.compare_shape_with_meaning(_get_image_scores(context)),
    caption=_ANOVA_CAPTION,
    methods=_ANOVA_METHODS,
)
HIERARCHY_LEVELS = AnalysisEntry[ExperimentContext](
    key="general against specific",
    condition=_has_scores,
    compute=lambda context: gist.compare_hierarchy_levels(_get_image_scores(context)),
    caption=_ANOVA_CAPTION,
    methods=_ANOVA_METHODS,
)
OBJECTS_AND_SCENES = AnalysisEntry[ExperimentContext](
    key="objects and scenes",
    condition=_has_scores,
    compute=lambda context: gist.correlate_objects_with_scenes(_get_image_scores(context)),
    caption="Correlation with the scene score, over images.",
    is_main=True,
)
LOW_LEVEL_CONTROLS = AnalysisEntry[ExperimentContext](
    key="low-level controls",
    condition=lambda context: (
        _has_scores(context) and not context.get_or_compute(_compute_scene_reports).empty
    ),
    compute=_compute_controls,
    caption="How well the power spectrum, or a bright top, tells indoors from outdoors.",
)
