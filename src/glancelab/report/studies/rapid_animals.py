"""The report sections of the rapid-animals study."""

from functools import partial

import pandas as pd

from glancelab.analysis.results import Analysis
from glancelab.plots import plot_go_times
from glancelab.report.analysis import make_analysis_sections
from glancelab.report.page import EmbeddedFigure, Section


def make_animal_sections(people_trials: pd.DataFrame, comparison: Analysis) -> list[Section]:
    """Return people's response times, followed by the `comparison` without its pairs."""
    plot = partial(plot_go_times, people_trials)
    caption = "Targets and distractors are equally frequent, so guesses add equally to both."
    sections = [
        section for section in make_analysis_sections(comparison) if section.title != "Pairs"
    ]
    return [
        Section("Response times", [EmbeddedFigure("go response times", plot, caption)]),
        *sections,
    ]
