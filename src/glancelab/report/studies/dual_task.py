"""The report sections of the dual-task study on published trials."""

from functools import partial

import pandas as pd

from glancelab.plots import plot_attention_cost
from glancelab.report.page import EmbeddedFigure, Section, Table, Text
from glancelab.report.table_text import format_table_cells


def make_attention_sections(table: pd.DataFrame) -> list[Section]:
    """Return the figure and the table of a row per `variant`, `task` and `observer`."""
    plot = partial(plot_attention_cost, table)
    caption = "Each grey line is one person, and the dotted line is chance."
    explanation = (
        "Normalised accuracy is 50% at chance and 100% at the single-task accuracy. The p of the "
        "drop is from Fisher's exact test of single-task against dual-task trials."
    )
    return [
        Section("The cost of divided attention", [EmbeddedFigure("attention cost", plot, caption)]),
        Section("Each person", [Text(explanation), Table(*format_table_cells(table))]),
    ]
