"""The figures of the fixations study."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from glancelab.plots import plot_information, plot_scan_paths
from glancelab.report.page import Block, EmbeddedFigure, Section
from glancelab.shape.fixations import Viewer


def make_strategy_sections(
    viewer: Viewer, paths: Mapping[str, np.ndarray], information: Mapping[str, np.ndarray]
) -> list[Section]:
    """Plot each strategy's path on one shape, and its `information` averaged over shapes."""
    means = pd.DataFrame({name: curves.mean(axis=0) for name, curves in information.items()})
    means = means.rename_axis("fixation").reset_index()
    blocks: list[Block] = [
        EmbeddedFigure(
            "scan paths", partial(plot_scan_paths, viewer, paths, "global"), "The first shape."
        ),
        EmbeddedFigure("information", partial(plot_information, means), "The mean over shapes."),
    ]
    return [Section("The strategies", blocks)]
