"""Plots of response-time distributions, speed against accuracy, and scores over images."""

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from glancelab.analysis.selection import has_values, iterate_groups, select_varying_columns
from glancelab.analysis.time_distributions import QUANTILES
from glancelab.plots.canvas import PanelAxes, compute_rows_height, compute_rows_width, get_panels
from glancelab.plots.estimates import MAX_ROW_COUNT, draw_estimate_rows
from glancelab.plots.labels import (
    add_legend,
    draw_reference_line,
    format_key,
    format_percent_axis,
    note_truncation,
    set_title,
)
from glancelab.plots.marks import Curve, draw_curves
from glancelab.plots.styles import PEOPLE, Style, get_colour, get_marker_size, make_observer_styles

_MAX_TASK_COUNT = 4
_MAX_SCORE_PANELS = 8
_OUTCOME_TITLES = frozendict(correct="Correct responses", error="Errors")


def _split_tasks(
    table: pd.DataFrame, ax: PanelAxes
) -> tuple[list[Axes], list[tuple[str, pd.DataFrame]]]:
    """Return two panels for each of the first tasks, and those tasks' names and rows."""
    tasks = list(iterate_groups(table, select_varying_columns(table, ["experiment", "task"])))
    shown = [(format_key(key), rows) for key, rows in tasks[:_MAX_TASK_COUNT]]
    panels = get_panels(ax, 2 * len(shown), 2, 4.5, 3 + 0.6 / len(shown))
    note_truncation(panels[0], len(shown), len(tasks), "tasks")
    return panels, shown


def plot_time_distributions(table: pd.DataFrame, *, ax: PanelAxes = None) -> list[Axes]:
    """Plot each group's cumulative distribution of response times.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "response time distribution" of `compare`.
    ax : Axes or sequence of Axes, optional
        The plot has two panels per task, for correct responses and errors, and up to four tasks.
        One axes is divided among the panels. By default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    panels, tasks = _split_tasks(table, ax)
    styles = make_observer_styles(table["group"])
    handles: dict[str, Artist] = {}
    for index, (task, rows) in enumerate(tasks):
        pair = panels[2 * index : 2 * index + 2]
        for panel, (outcome, title) in zip(pair, _OUTCOME_TITLES.items(), strict=True):
            outcome_rows = rows[rows["outcome"] == outcome]
            names = outcome_rows["group"].astype(str)
            curves = [
                Curve(name, styles[name], times, list(QUANTILES.values()))
                for name, times in zip(
                    names, outcome_rows[list(QUANTILES)].to_numpy(float), strict=True
                )
            ]
            handles |= draw_curves(panel, curves, is_x_measured=True)
            panel.set_xlabel("Response time (s)")
            format_percent_axis(panel, "Faster responses")
            set_title(panel, format_key({"task": task, "outcome": title}))
        times = rows[list(QUANTILES)].stack().dropna()
        if times.nunique() > 1:
            margin = 0.08 * (times.max() - times.min())
            for panel in pair:
                panel.set_xlim(times.min() - margin, times.max() + margin)
    add_legend(panels[0], handles)
    return panels


def plot_speed_accuracy(table: pd.DataFrame, *, ax: PanelAxes = None) -> list[Axes]:
    """Plot accuracy against response time, and against its quintile, which static models have too.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "speed against accuracy" of `compare`.
    ax : Axes or sequence of Axes, optional
        The plot has two panels per task, and up to four tasks. One axes is divided among the
        panels. By default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    x_labels = {"rt": "Response time (s)", "bin": "Quintile (1 = fastest, or largest margin)"}
    panels, tasks = _split_tasks(table, ax)
    styles = make_observer_styles(table["group"])
    handles: dict[str, Artist] = {}
    for index, (task, rows) in enumerate(tasks):
        pair = panels[2 * index : 2 * index + 2]
        for panel, (column, x_label) in zip(pair, x_labels.items(), strict=True):
            curves = [
                Curve(str(name), styles[str(name)], bins[column], bins["accuracy"])
                for name, bins in rows.dropna(subset=column).groupby("group", sort=False)
            ]
            handles |= draw_curves(panel, curves, is_x_measured=column == "rt")
            panel.set_xlabel(x_label)
            format_percent_axis(panel)
            set_title(panel, task)
        pair[1].set_xticks(sorted(rows["bin"].unique()))
    add_legend(panels[0], handles)
    return panels


def _draw_score_panels(
    ax: PanelAxes, table: pd.DataFrame, column: str, axis_label: str
) -> list[Axes]:
    """Draw each model's `column`, and any `ceiling`, in a panel per task and measure."""
    groups = list(iterate_groups(table, [name for name in ("task", "measure") if name in table]))
    row_count = min(max((len(rows) for _, rows in groups), default=0), MAX_ROW_COUNT)
    height = compute_rows_height(row_count + 2)
    width = compute_rows_width(table["model"])
    panels = get_panels(ax, min(len(groups), _MAX_SCORE_PANELS), 1, width, height)
    ceiling_style = Style(get_colour(PEOPLE), "|")
    ceiling_options = {"linestyle": "none", "markersize": 3 * get_marker_size()}
    for panel, (key, rows) in zip(panels, groups, strict=False):
        draw_estimate_rows(panel, rows, ["model"], column, axis_label)
        draw_reference_line(panel, 0, "x", "-")
        if "ceiling" in rows:
            ceilings = rows["ceiling"][:MAX_ROW_COUNT]
            panel.plot(ceilings, range(len(ceilings)), **ceiling_style.to_kwargs(**ceiling_options))
        set_title(panel, format_key(key))
    if has_values(table, "ceiling"):
        add_legend(panels[0], {"ceiling": ceiling_style.make_handle(**ceiling_options)})
    note_truncation(panels[0], len(panels), len(groups), "tasks and measures")
    return panels


def plot_image_correlations(table: pd.DataFrame, *, ax: PanelAxes = None) -> list[Axes]:
    """Plot each model's correlation with people over images, and the ceiling.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "per-image correlation" of `compare`.
    ax : Axes or sequence of Axes, optional
        The plot has one panel per task and measure, up to eight. One axes is divided among the
        panels. By default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    return _draw_score_panels(ax, table, "r", "Correlation over images (r)")


def plot_likelihood_gains(table: pd.DataFrame, *, ax: PanelAxes = None) -> list[Axes]:
    """Plot each model's gain in the held-out log likelihood of people's responses.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "held-out log likelihood" of `compare`.
    ax : Axes or sequence of Axes, optional
        The plot has one panel per task and measure, up to eight. One axes is divided among the
        panels. By default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    return _draw_score_panels(ax, table, "gain", "Gain in held-out log likelihood (nats per trial)")
