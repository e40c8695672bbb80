"""Plots of accuracy, response time, confusions and detection rates in an analysis table."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from glancelab.plots.canvas import PanelAxes, get_axes, get_panels
from glancelab.plots.estimates import draw_estimate_rows
from glancelab.plots.labels import (
    add_legend,
    escape_text,
    format_percent_axis,
    get_dense_tick_size,
    get_level_label,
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
from glancelab.plots.styles import (
    REFERENCE_COLOUR,
    get_line_width,
    get_row_groups,
    make_observer_styles,
)

# The columns of the accuracy and response time tables that do not identify a row.
_MEASURE_COLUMNS = (
    *("observers", "trials", "n_correct", "accuracy"),
    *("low", "high", "median", "mean", "undefined"),
)
_X_AXIS_LABELS = frozendict(block="Block (number)", duration_ms="Duration (ms)", level="")
_MAX_LABELLED_CLASSES = 120
_MAX_ANNOTATED_CLASSES = 20


def get_key_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns that identify a row of an accuracy or response time table."""
    return [name for name in table if name not in _MEASURE_COLUMNS]


def plot_accuracy(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot accuracy against block, duration or level if the table has one, or else by row.

    An observer without a value on that axis, such as a static model, is a horizontal line.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "accuracy", "accuracy by observer" or "learning" of `analyze` or `compare`, or
        the result of `analysis.accuracy` or `analysis.learning_curves`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    key_columns = get_key_columns(table)
    x_column = next((name for name in _X_AXIS_LABELS if name in key_columns), None)
    if x_column is None:
        key_columns = [name for name in key_columns if name != "observer_kind"]
        ax = draw_estimate_rows(ax, table, key_columns, "accuracy", "")
        format_percent_axis(ax, axis="x")
        return ax
    ax = get_axes(ax)
    key_columns.remove(x_column)
    curves = [
        Curve(label, style, rows[x_column], rows["accuracy"], compute_error_bars(rows, "accuracy"))
        for label, style, rows in split_series(table, key_columns)
    ]
    add_legend(ax, draw_curves(ax, curves))
    ax.set_xlabel(_X_AXIS_LABELS[x_column] or get_level_label(table))
    if x_column == "duration_ms" and table[x_column].min() > 0:
        set_log_ticks(ax, table[x_column].dropna())
    elif x_column == "block":
        set_integer_ticks(ax)
    format_percent_axis(ax)
    return ax


def plot_response_times(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot each row's mean response time.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "response time" of `analyze`, or the result of `analysis.response_times`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    return draw_estimate_rows(ax, table, get_key_columns(table), "mean", "Mean response time (s)")


def plot_confusion(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot a confusion matrix in percent.

    Parameters
    ----------
    table : pandas.DataFrame
        The fraction of each response (columns) to each true class (index), as in the tables
        "confusion" of `analyze` and `compare`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    fractions = table.reindex(columns=table.index).fillna(0).to_numpy(float)
    class_count = len(table)
    side = float(np.clip(2.6 + 0.25 * class_count, 4, 11))
    ax = get_axes(ax, side + 0.8, side)
    image = ax.imshow(100 * fractions, cmap="Blues", vmin=0, vmax=100, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, shrink=0.6, label="Responses (% of row)")
    ax.grid(False)
    matrix_inches = 0.7 * ax.bbox.height / ax.figure.dpi
    if class_count <= _MAX_LABELLED_CLASSES:
        names = [escape_text(shorten_text(name, 25)) for name in table.index]
        font_size = get_dense_tick_size(class_count, 1.4 * matrix_inches)
        ax.set_xticks(range(class_count), names, rotation=90, fontsize=font_size)
        ax.set_yticks(range(class_count), names, fontsize=font_size)
    if class_count <= _MAX_ANNOTATED_CLASSES:
        font_size = 0.8 * get_dense_tick_size(class_count, matrix_inches)
        for row, column in np.argwhere(fractions >= 0.015):
            fraction = fractions[row, column]
            colour = "white" if fraction > 0.5 else "black"
            text = f"{100 * fraction:.0f}"
            ax.text(column, row, text, ha="center", va="center", color=colour, size=font_size)
    ax.set(xlabel="Response", ylabel="True class")
    return ax


def format_roc_axes(ax: Axes, diagonal: tuple[int, int] = (0, 1)) -> None:
    """Label the axes of a ROC plot, and draw a dotted line between the hit rates `diagonal`."""
    ax.plot([0, 1], diagonal, ":", color=REFERENCE_COLOUR, linewidth=get_line_width(0.7), zorder=1)
    format_percent_axis(ax, "False-alarm rate", "x")
    format_percent_axis(ax, "Hit rate")


def plot_roc_curves(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot each observer's receiver operating characteristic.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "roc" of `analyze`, or the result of `analysis.rating_roc`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    ax = get_axes(ax, 5.2, 5.2)
    key_columns = [name for name in ("observer", "experiment", "task") if name in table]
    curves = [
        Curve(label, style, rows["false_alarms"].iloc[0], rows["hits"].iloc[0])
        for label, style, rows in split_series(table, key_columns)
    ]
    add_legend(ax, draw_curves(ax, curves, is_x_measured=True))
    format_roc_axes(ax)
    return ax


def plot_detection_rates(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot each observer's hit rate against their false-alarm rate.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "sensitivity" of `analyze` for a yes/no task, or that of `analysis.detection`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    ax = get_axes(ax, 4.8, 4.8)
    groups = get_row_groups(table).astype(str)
    series = [
        Curve(
            name, style, *table.loc[groups == name, ["false_alarm_rate", "hit_rate"]].T.to_numpy()
        )
        for name, style in make_observer_styles(groups).items()
    ]
    add_legend(ax, draw_points(ax, series))
    format_roc_axes(ax)
    return ax


def plot_search_functions(table: pd.DataFrame, *, ax: PanelAxes = None) -> list[Axes]:
    """Plot correct response time, if there is any, and accuracy against set size.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "search by set size" of `analyze` or `compare`.
    ax : Axes or sequence of Axes, optional
        The plot has two panels, or one without response times. One axes is divided among the
        panels. By default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    has_times = table["rt_ms"].notna().any()
    panels = get_panels(ax, 2 if has_times else 1, 2, 4.5 if has_times else 6.4, 4)
    series = split_series(table, list_columns_before(table, "set_size"))
    if has_times:
        time_curves = []
        for label, style, rows in series:
            errors = compute_error_bars(rows, "rt_ms", "rt_low", "rt_high")
            time_curves.append(Curve(label, style, rows["set_size"], rows["rt_ms"], errors))
        draw_curves(panels[0], time_curves)
        panels[0].set_ylabel("Correct response time (ms)")
    curves = [
        Curve(
            label, style, rows["set_size"], rows["accuracy"], compute_error_bars(rows, "accuracy")
        )
        for label, style, rows in series
    ]
    add_legend(panels[-1], draw_curves(panels[-1], curves))
    format_percent_axis(panels[-1])
    for panel in panels:
        panel.set(xlabel="Set size (items)", xticks=sorted(table["set_size"].unique()))
    return panels
