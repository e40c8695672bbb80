"""The figures of the parsing study."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from glancelab.parsing.search import Parse
from glancelab.plots import plot_parse
from glancelab.report.page import EmbeddedFigure, Section


def make_parse_sections(parses: Sequence[Parse], accuracies: Sequence[float]) -> list[Section]:
    """Show the parses with the median and the lowest pixel accuracy."""
    order = np.argsort(accuracies)
    examples = {"The median parse": order[len(order) // 2], "The worst parse": order[0]}
    sections = []
    for heading, index in examples.items():
        plot = partial(plot_parse, parses[index])
        caption = f"{accuracies[index]:.1%} of pixels are correct."
        sections.append(
            Section(heading, [EmbeddedFigure(heading.lower().removeprefix("the "), plot, caption)])
        )
    return sections
