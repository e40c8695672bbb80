"""The `fixations` command: the fixation model's scan paths on a silhouette."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from glancelab import defaults
from glancelab.analysis.gaze_tables import (
    tabulate_information,
    tabulate_scan_path,
    tabulate_strategy_scores,
)
from glancelab.analysis.results import Analysis, AnalysisBuilder
from glancelab.commands.outputs import prepare_outputs, write_report
from glancelab.compute.seeds import make_rng
from glancelab.data.figures import bind_plot
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError, make_unknown_name_error
from glancelab.shape.fixations import MAX_FIXATIONS, STRATEGIES, Viewer
from glancelab.shape.outlines import MaskSource
from glancelab.shape.scan_paths import read_scan_paths
from glancelab.validation.options import format_option

_SETTING_NAMES = ("size_degrees", "slope", "offset", "grid")


def fixations(
    mask: MaskSource,
    strategy: str = defaults.FIXATION_STRATEGY,
    *,
    count: int = defaults.FIXATION_COUNT,
    recorded: PathLike | None = None,
    settings: Mapping[str, float] | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    seed: int = defaults.SEED,
) -> Analysis:
    """Predict the fixations that learn a silhouette, and compare the strategies.

    Parameters
    ----------
    mask : path or array-like
        A silhouette or an outline, as for `glancelab.shape.read_mask`.
    strategy : {"global", "local", "saliency", "random"}, default "global"
        The strategy whose scan path is tabulated.
    count : int, default 8
        The number of fixations, at most 200.
    recorded : path, optional
        A table of people's fixations: `x` and `y` in the mask's pixels, or `x_deg` and `y_deg`
        from the shape's centre. Each strategy is scored on it, and the slope is fitted to it.
    settings : mapping, optional
        `size_degrees`, `slope`, `offset` and `grid`, as for `glancelab.shape.Viewer.of`.
    output, report : path, optional
        A directory for the tables and figures, and an HTML page.
    seed : int, default 0
        Breaks ties between candidate positions.

    Returns
    -------
    Analysis
        Information is the fraction of the prior's entropy that has been removed.

        - `scan path`: `fixation`, `x` and `y` in the mask's pixels, `information`.
        - `information`: `fixation`, and one column per strategy and recorded path.
        - `strategies`, with `recorded`: `strategy`, the ROC `area`, `error_degrees`.
        - `fit`, with `recorded`: `slope`, `rms_error`.

    Examples
    --------
    >>> triangle = [(0, 0), (4, 0), (0, 3)]
    >>> gl.fixations(triangle, count=3)["scan path"]["fixation"].tolist()
    [1, 2, 3]
    """
    settings = settings or {}
    if strategy not in STRATEGIES:
        raise make_unknown_name_error("strategy", strategy, STRATEGIES)
    if not 1 <= count <= MAX_FIXATIONS:
        raise GlancelabError(
            f"{format_option('count')} must be between 1 and {MAX_FIXATIONS}; got {count}."
        )
    for name in settings:
        if name not in _SETTING_NAMES:
            raise make_unknown_name_error("setting of fixations", name, _SETTING_NAMES)
    with prepare_outputs([mask, recorded], report, output) as output_directory:
        viewer = Viewer.of(mask, **settings)
        recorded_paths = {} if recorded is None else read_scan_paths(recorded, viewer)
        paths = {
            name: viewer.plan_fixations(name, count, make_rng(seed, name)) for name in STRATEGIES
        }
        builder = AnalysisBuilder("Fixations")
        _add_path_tables(builder, viewer, paths | recorded_paths, strategy)
        if recorded_paths:
            _add_score_tables(builder, viewer, list(recorded_paths.values()))
        methods = (
            f"{len(viewer.edgelets):,} edgelets, pooled within {viewer.slope:g} × "
            f"(eccentricity + {viewer.offset:g}°). The seed was {seed}."
        )
        result = builder.build(methods=methods)
        write_report(result, report, output_directory)
    return result


def _add_path_tables(
    builder: AnalysisBuilder, viewer: Viewer, paths: Mapping[str, np.ndarray], strategy: str
) -> None:
    builder.add_table(
        "scan path",
        tabulate_scan_path(viewer, paths[strategy]),
        f"By the {strategy} strategy, in the image's pixels.",
        is_main=True,
        draw=bind_plot("plot_scan_paths", viewer, paths, strategy),
    )
    information = tabulate_information(viewer, paths)
    builder.add_table(
        "information",
        information,
        "The fraction of the initial entropy that has been removed.",
        draw=bind_plot("plot_information", information),
    )


def _add_score_tables(builder: AnalysisBuilder, viewer: Viewer, paths: list[np.ndarray]) -> None:
    builder.add_table(
        "strategies",
        tabulate_strategy_scores(viewer, paths),
        "ROC area for the next fixation (0.5 is chance), and distance from the predicted one.",
        is_main=True,
    )
    builder.add_table(
        "fit",
        pd.DataFrame([viewer.fit_slope(paths)], columns=["slope", "rms_error"]),
        "With this slope, the global strategy gains information as fast as the recorded "
        "fixations do.",
        is_main=True,
    )
