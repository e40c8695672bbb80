"""The fit of a dynamic observer as text, for pages and terminals."""

import math

from glancelab.errors import format_count
from glancelab.observers.dynamic.cross_validation import ObserverFit
from glancelab.report.number_text import (
    choose_format,
    format_coefficient,
    format_estimate,
    format_percent,
    label_estimate,
)
from glancelab.report.page import Table

_CORRELATION_MEASURES = {
    "image_accuracy_correlation": "accuracy",
    "rt_correlation": "response time",
}
# The label and the format of each score.
_SCORE_FORMATS = {
    "image_accuracy_correlation": ("Correlation with each image's accuracy", ".3f"),
    "rt_correlation": ("Correlation with each image's response time", ".3f"),
    "error_consistency": ("Error consistency of sampled responses (κ)", ".3f"),
    "accuracy": ("People's accuracy", ".1%"),
    "predicted_accuracy": ("The observer's accuracy", ".1%"),
    "max_decile_error_ms": ("Largest error in a decile of correct response times (ms)", ".0f"),
    "log_likelihood": ("Log likelihood per trial", ".3f"),
    "choice_log_likelihood": ("Log likelihood per choice", ".3f"),
}


def summarize_fit(fit: ObserverFit) -> str:
    """Return one paragraph on what was fitted, and how well it predicts held-out images."""
    trial_count = format_count(len(fit.trials), "trial")
    observer_count = format_count(fit.trials["observer"].nunique(dropna=False), "observer")
    image_count = format_count(fit.displays["stimulus_file"].nunique(), "image")
    correlations = [
        f"{format_coefficient(fit.scores[name])} for {measure}"
        for name, measure in _CORRELATION_MEASURES.items()
        if not math.isnan(fit.scores[name])
    ]
    correlation_sentence = ""
    if correlations:
        correlation_sentence = (
            f"Over images, prediction and data correlate at {' and '.join(correlations)}. "
        )
    return (
        f"On held-out images, {fit.observer.name} is correct on "
        f"{format_percent(fit.scores['predicted_accuracy'])} of the trials, against "
        f"{format_percent(fit.scores['accuracy'])} observed. {correlation_sentence}"
        f"It was fitted to {trial_count} of {observer_count} on {image_count}."
    )


def tabulate_scores(fit: ObserverFit) -> Table:
    """Return the held-out scores that are defined."""
    rows = [
        [label, format(fit.scores[name], specification)]
        for name, (label, specification) in _SCORE_FORMATS.items()
        if not math.isnan(fit.scores[name])
    ]
    return Table(["On held-out images", "Value"], rows)


def tabulate_estimates(fit: ObserverFit) -> Table:
    """Return the fitted parameters and their intervals."""
    free = fit.parameters.loc[fit.parameters["fixed"].isna(), ["estimate", "lower", "upper"]]
    rows = [
        [name, format_estimate(estimate, (lower, upper), choose_format([estimate, lower, upper]))]
        for name, estimate, lower, upper in free.itertuples()
    ]
    return Table(["Parameter", label_estimate("Estimate")], rows)


def describe_fixed_parameters(fit: ObserverFit) -> list[str]:
    """Return one sentence for each reason why parameters were not fitted."""
    sentences = []
    for reason, parameters in fit.parameters.groupby("fixed", sort=False):
        values = ", ".join(f"{name}={value:.4g}" for name, value in parameters["estimate"].items())
        sentences.append(f"Fixed because {reason}: {values}.")
    return sentences
