"""The figures of the fragments study."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from glancelab.plots import Series, plot_accuracy_categories, plot_contact_sheet
from glancelab.report.page import Block, EmbeddedFigure, Section


def make_fragment_sections(
    model_name: str,
    accuracies: Mapping[str, float],
    intervals: Mapping[str, tuple[float, float]],
    examples: dict[str, list[np.ndarray]],
) -> list[Section]:
    """Plot the accuracy and interval of each test, and show one family's `examples`."""
    series = {model_name: Series(list(accuracies.values()), list(intervals.values()))}
    plot = partial(plot_accuracy_categories, list(accuracies), series, chance=0.5)
    sheet = partial(plot_contact_sheet, examples, 0.9)
    blocks: list[Block] = [
        EmbeddedFigure("accuracy", plot, "ABX accuracy."),
        EmbeddedFigure("stimuli", sheet, "The first family's stimuli."),
    ]
    return [Section("The tests", blocks)]
