"""Plots of the tables of single paradigms: dual task, gist, fixations and judgements."""

from pathlib import PurePosixPath

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from glancelab.plots.canvas import PanelAxes, get_axes, get_panel_grid, get_panels
from glancelab.plots.labels import (
    add_legend,
    escape_text,
    get_dense_tick_size,
    note_truncation,
    set_integer_ticks,
    set_log_ticks,
    shorten_text,
)
from glancelab.plots.marks import (
    Curve,
    compute_error_bars,
    draw_curves,
    draw_points,
    list_columns_before,
    split_series,
)
from glancelab.plots.styles import REFERENCE_COLOUR, Style, get_condition_style, get_line_width

_MAX_PANEL_COUNT = 12
_MAX_LABELLED_IMAGES = 60


def plot_dual_task(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the attention operating characteristic. At (1, 1), the tasks do not interfere.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "dual task" of `analyze`, or the result of `analysis.dual_task_performance`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    ax = get_axes(ax, 5.6, 5.6)
    is_central = table["task"] == "central"
    central = table[is_central].groupby(["variant", "observer"])["normalised"].mean()
    key_columns = [name for name in ("group", "variant", "condition", "level") if name in table]
    series = []
    for label, style, rows in split_series(table[~is_central], key_columns):
        x = central.reindex(pd.MultiIndex.from_frame(rows[["variant", "observer"]]))
        series.append(Curve(label, style, x, rows["normalised"]))
    add_legend(ax, draw_points(ax, series))
    reference = {"color": REFERENCE_COLOUR, "linewidth": get_line_width(0.7), "zorder": 1}
    ax.plot([0.5, 1, 1], [1, 1, 0.5], "-", **reference)
    ax.plot([0.5, 1], [1, 0.5], ":", **reference)
    ax.set_xlabel("Central accuracy (normalised; 1 = single task)")
    ax.set_ylabel("Peripheral accuracy (normalised; 1 = single task)")
    return ax


def plot_attributes(table: pd.DataFrame, *, ax: PanelAxes = None) -> list[Axes]:
    """Plot the score of each attribute of a scene against duration, with its standard error.

    The grey line is the root attribute's raw score for descriptions of other images.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "attributes" of `analyze`, or the result of `analysis.attribute_curves`.
    ax : Axes or sequence of Axes, optional
        The plot has one panel per root attribute, up to 12. One axes is divided among the panels.
        By default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    table = table.groupby(["attribute", "duration_ms"]).mean(numeric_only=True).reset_index()
    names = table["attribute"]
    table = table[names.str.count("/").le(1) & ~names.str.startswith("any ")]
    roots = list(table.groupby(table["attribute"].str.split("/").str[0]))
    panels = get_panel_grid(ax, min(len(roots), _MAX_PANEL_COUNT), 4, 3.4)
    for panel, (root, rows) in zip(panels, roots, strict=False):
        curves = []
        for index, (name, means) in enumerate(rows.groupby("attribute")):
            errors = np.tile(means["sem"].fillna(0), (2, 1))
            label = str(name).split("/")[-1]
            style = get_condition_style(index)
            curves.append(Curve(label, style, means["duration_ms"], means["score"], errors))
        baseline = rows[rows["attribute"] == root]
        style = Style(REFERENCE_COLOUR, "none", ":")
        curves.append(
            Curve("mismatched (raw)", style, baseline["duration_ms"], baseline["mismatched"])
        )
        handles = draw_curves(panel, curves)
        panel.set(ylim=(-0.03, 1.05), xlabel="Duration (ms)", ylabel="Score (0 to 1)")
        set_log_ticks(panel, rows["duration_ms"])
        panel.legend(list(handles.values()), map(escape_text, handles), fontsize="x-small")
    note_truncation(panels[0], len(panels), len(roots), "root attributes")
    return panels


def plot_dwell_and_gain(table: pd.DataFrame, *, ax: PanelAxes = None) -> list[Axes]:
    """Plot dwell time and information gain against the number of the fixation.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "dwell and gain" of `analyze`.
    ax : Axes or sequence of Axes, optional
        The plot has two panels. One axes is divided among the panels. By default, a new figure is
        made.

    Returns
    -------
    list of Axes
    """
    y_labels = {"dwell_fraction": "Dwell time (fraction)", "gain": "Information gained (fraction)"}
    panels = get_panels(ax, len(y_labels), 2, 4, 3.4)
    series = split_series(table, ["group", "task"])
    for panel, (column, y_label) in zip(panels, y_labels.items(), strict=True):
        curves = [
            Curve(label, style, rows["fixation"], rows[column]) for label, style, rows in series
        ]
        handles = draw_curves(panel, curves)
        panel.set(xlabel="Fixation (number)", ylabel=y_label, ylim=(0, None))
        set_integer_ticks(panel)
    add_legend(panels[0], handles)
    return panels


def _format_image_names(names: pd.Index) -> list[str]:
    """Return each image's parent directory and stem."""
    paths = (PurePosixPath(str(name)) for name in names)
    return [
        escape_text(shorten_text(PurePosixPath(path.parent.name, path.stem), 30)) for path in paths
    ]


def plot_dissimilarity_matrix(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot a matrix of dissimilarities between images. Pairs without a value are blank.

    Parameters
    ----------
    table : pandas.DataFrame
        A square table of values from 0 to 1, such as "dissimilarity" of `analyze`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    side = float(np.clip(3 + 0.16 * len(table), 4.5, 10))
    ax = get_axes(ax, side + 1, side)
    image = ax.imshow(table.to_numpy(float), vmin=0, vmax=1, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="Dissimilarity (0 to 1)")
    ax.grid(False)
    if len(table) <= _MAX_LABELLED_IMAGES:
        names = _format_image_names(table.index)
        font_size = get_dense_tick_size(len(names), 0.9 * ax.bbox.height / ax.figure.dpi)
        ax.set_xticks(range(len(names)), names, rotation=90, fontsize=font_size)
        ax.set_yticks(range(len(names)), names, fontsize=font_size)
    ax.set(xlabel="Image", ylabel="Image")
    return ax


def plot_ratings(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot each image's mean rating in each group and condition, in order of people's mean.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "ratings" of `analyze` or `compare`, or the result of `analysis.mean_ratings`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    is_pooled = table["observers"] == table["observers"].max()
    means = table[is_pooled].groupby("image")["rating"].mean()
    images = means.reindex(table["image"].unique()).sort_values().index
    is_labelled = len(images) <= _MAX_LABELLED_IMAGES
    ax = get_axes(ax, 8, 5 if is_labelled else 4)
    curves = []
    for label, style, rows in split_series(table, list_columns_before(table, "image")):
        positions = images.get_indexer(rows["image"]) + 1
        errors = compute_error_bars(rows, "rating")
        curves.append(Curve(label, style, positions, rows["rating"], errors))
    add_legend(ax, draw_curves(ax, curves, linestyle="none"))
    if is_labelled:
        font_size = get_dense_tick_size(len(images), ax.bbox.width / ax.figure.dpi)
        names = _format_image_names(images)
        ax.set_xticks(np.arange(len(images)) + 1, names, rotation=90, fontsize=font_size)
    ax.set(xlabel="Image (in order of mean rating)", ylabel="Rating (scale points)")
    return ax
