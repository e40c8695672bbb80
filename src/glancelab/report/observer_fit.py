"""The report of `fit-observer`."""

from glancelab.observers.dynamic.cross_validation import ObserverFit
from glancelab.report.observer_fit_text import (
    describe_fixed_parameters,
    summarize_fit,
    tabulate_estimates,
    tabulate_scores,
)
from glancelab.report.page import Block, Page, Section, Text, embed_figure, make_notes_sections


def make_fit_page(fit: ObserverFit) -> Page:
    """Return the page with the held-out scores, their plots and the parameters."""
    caption = "Each point is an image, predicted by the fit that left it out."
    if fit.displays["rt"].notna().any():
        caption += " The last panel shows the deciles of correct response times."
    figure = embed_figure(fit.figures, "held-out predictions", caption)
    parameter_blocks: list[Block] = [tabulate_estimates(fit)]
    parameter_blocks += map(Text, describe_fixed_parameters(fit))
    sections = [
        Section("Held-out images", [tabulate_scores(fit)]),
        Section("Parameters", parameter_blocks),
    ]
    sections += make_notes_sections(fit.notes)
    return Page("The fit of a dynamic observer", summarize_fit(fit), sections, lead=[figure])
