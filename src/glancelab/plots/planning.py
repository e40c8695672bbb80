"""Plots of the tables of `plan`."""

import pandas as pd
from matplotlib.axes import Axes

from glancelab.plots.canvas import get_axes
from glancelab.plots.labels import add_legend, format_percent_axis, set_log_ticks
from glancelab.plots.marks import Curve, draw_curves
from glancelab.plots.styles import Style, apply_variant, get_colour, get_condition_style

_SAMPLE_SIZE_LABEL = "Sample size (people)"


def plot_power(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot power against the number of people, for each number of trials.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "power" of `plan`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    ax = get_axes(ax)
    curves = [
        Curve(f"{count:g} trials", get_condition_style(index), rows["people"], rows["power"])
        for index, (count, rows) in enumerate(table.groupby("trials"))
    ]
    add_legend(ax, draw_curves(ax, curves))
    ax.set_xlabel(_SAMPLE_SIZE_LABEL)
    set_log_ticks(ax, table["people"])
    format_percent_axis(ax, "Power")
    return ax


def plot_identification(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot how often a study favours the true model, against the number of people.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "model identification" of `plan`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    ax = get_axes(ax)
    measures = {"with_times": "with times", "from_accuracy": "accuracy alone"}
    curves: list[Curve] = []
    for name, rows in table.groupby("true_model", sort=False):
        for column, label in measures.items():
            style = Style(get_colour(str(name)), is_open=column == "from_accuracy")
            style = apply_variant(style, len(curves))
            curves.append(Curve(f"{name}: {label}", style, rows["people"], rows[column]))
    add_legend(ax, draw_curves(ax, curves))
    ax.set_xlabel(_SAMPLE_SIZE_LABEL)
    set_log_ticks(ax, table["people"])
    format_percent_axis(ax, "Studies that favour the true model", chance=0.5)
    return ax
