"""Statistics on trial tables, and comparisons of models with people.

Every table is a DataFrame. Where a value cannot be computed it is NaN, and the column
`undefined` (for a matrix, `.attrs["undefined"]`) says why.
"""

lazy from glancelab.analysis.confusions import confusion
lazy from glancelab.analysis.consistency import consistency_pairs, error_consistency
lazy from glancelab.analysis.cue_conflict import shape_bias
lazy from glancelab.analysis.data_quality import timing_quality
lazy from glancelab.analysis.dual_task import dual_task_performance
lazy from glancelab.analysis.exposure_matching import equivalent_exposure
lazy from glancelab.analysis.gist import attribute_curves
lazy from glancelab.analysis.judgements import judged_dissimilarities, mean_ratings, noise_ceilings
lazy from glancelab.analysis.level_contrasts import contrasts
lazy from glancelab.analysis.measures import accuracy, learning_curves, response_times
lazy from glancelab.analysis.model_ranking import rank_models
lazy from glancelab.analysis.psychometric import fit_psychometric
lazy from glancelab.analysis.readers.protocol import ParsedFile, TrialFile, TrialReader, TrialRows
lazy from glancelab.analysis.readers.registry import register_reader
lazy from glancelab.analysis.signal_detection import detection, rating_roc
lazy from glancelab.analysis.similarity import compare_dissimilarities, dissimilarities
lazy from glancelab.analysis.threshold_tables import staircase_thresholds, thresholds
lazy from glancelab.analysis.visual_search import search_slopes

__all__ = [
    "ParsedFile",
    "TrialFile",
    "TrialReader",
    "TrialRows",
    "accuracy",
    "attribute_curves",
    "compare_dissimilarities",
    "confusion",
    "consistency_pairs",
    "contrasts",
    "detection",
    "dissimilarities",
    "dual_task_performance",
    "equivalent_exposure",
    "error_consistency",
    "fit_psychometric",
    "judged_dissimilarities",
    "learning_curves",
    "mean_ratings",
    "noise_ceilings",
    "rank_models",
    "rating_roc",
    "register_reader",
    "response_times",
    "search_slopes",
    "shape_bias",
    "staircase_thresholds",
    "thresholds",
    "timing_quality",
]
