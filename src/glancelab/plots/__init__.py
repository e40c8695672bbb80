"""Every plot of the reports, as a function that draws in the axes `ax` or in a new figure.

The functions follow Matplotlib's `rcParams`, and neither change them nor use pyplot.
"""

lazy from glancelab.plots.benchmark import (
    plot_benchmark_conditions,
    plot_benchmark_depth,
    plot_benchmark_scores,
)
lazy from glancelab.plots.canvas import PlotFigure
lazy from glancelab.plots.estimates import (
    plot_equivalent_exposure,
    plot_error_consistency,
    plot_judgement_similarity,
    plot_part_agreement,
    plot_representational_similarity,
    plot_sensitivity,
    plot_shape_bias,
    plot_thresholds_by_metric,
)
lazy from glancelab.plots.evaluation import (
    plot_detection_roc,
    plot_fragment_information,
    plot_learning_curves,
    plot_model_accuracies,
    plot_model_confusion,
    plot_validation_curve,
)
lazy from glancelab.plots.images import plot_contact_sheet, plot_explanation, plot_images
lazy from glancelab.plots.levels import (
    plot_accuracy_by_condition,
    plot_level_curves,
    plot_psychometric_fits,
    plot_staircases,
    plot_thresholds,
)
lazy from glancelab.plots.locations import (
    plot_boxes,
    plot_matches,
    plot_parse,
    plot_precision_recall,
)
lazy from glancelab.plots.observer_fit import plot_observer_fit
lazy from glancelab.plots.paradigms import (
    plot_attributes,
    plot_dissimilarity_matrix,
    plot_dual_task,
    plot_dwell_and_gain,
    plot_ratings,
)
lazy from glancelab.plots.performance import (
    plot_accuracy,
    plot_confusion,
    plot_detection_rates,
    plot_response_times,
    plot_roc_curves,
    plot_search_functions,
)
lazy from glancelab.plots.planning import plot_identification, plot_power
lazy from glancelab.plots.series import (
    Series,
    plot_accuracy_categories,
    plot_accuracy_changes,
    plot_accuracy_curves,
)
lazy from glancelab.plots.shapes import (
    plot_annotated_shapes,
    plot_gaze,
    plot_information,
    plot_landmarks,
    plot_scan_paths,
)
lazy from glancelab.plots.studies import (
    plot_attention_cost,
    plot_class_dendrogram,
    plot_class_profiles,
    plot_go_times,
    plot_theme_words,
    plot_word_sharing,
)
lazy from glancelab.plots.styles import get_colour, use_colours
lazy from glancelab.plots.times import (
    plot_image_correlations,
    plot_likelihood_gains,
    plot_speed_accuracy,
    plot_time_distributions,
)

__all__ = [
    "PlotFigure",
    "Series",
    "get_colour",
    "plot_accuracy",
    "plot_accuracy_by_condition",
    "plot_accuracy_categories",
    "plot_accuracy_changes",
    "plot_accuracy_curves",
    "plot_annotated_shapes",
    "plot_attention_cost",
    "plot_attributes",
    "plot_benchmark_conditions",
    "plot_benchmark_depth",
    "plot_benchmark_scores",
    "plot_boxes",
    "plot_class_dendrogram",
    "plot_class_profiles",
    "plot_confusion",
    "plot_contact_sheet",
    "plot_detection_rates",
    "plot_detection_roc",
    "plot_dissimilarity_matrix",
    "plot_dual_task",
    "plot_dwell_and_gain",
    "plot_equivalent_exposure",
    "plot_error_consistency",
    "plot_explanation",
    "plot_fragment_information",
    "plot_gaze",
    "plot_go_times",
    "plot_identification",
    "plot_image_correlations",
    "plot_images",
    "plot_information",
    "plot_judgement_similarity",
    "plot_landmarks",
    "plot_learning_curves",
    "plot_level_curves",
    "plot_likelihood_gains",
    "plot_matches",
    "plot_model_accuracies",
    "plot_model_confusion",
    "plot_observer_fit",
    "plot_parse",
    "plot_part_agreement",
    "plot_power",
    "plot_precision_recall",
    "plot_psychometric_fits",
    "plot_ratings",
    "plot_representational_similarity",
    "plot_response_times",
    "plot_roc_curves",
    "plot_scan_paths",
    "plot_search_functions",
    "plot_sensitivity",
    "plot_shape_bias",
    "plot_speed_accuracy",
    "plot_staircases",
    "plot_theme_words",
    "plot_thresholds",
    "plot_thresholds_by_metric",
    "plot_time_distributions",
    "plot_validation_curve",
    "plot_word_sharing",
    "use_colours",
]
