"""Accuracy against a stimulus level: means, psychometric functions and staircases."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter

from glancelab.analysis.level_variables import DURATION
from glancelab.analysis.psychometric import PsychometricFit
from glancelab.analysis.selection import iterate_groups, select_varying_columns
from glancelab.plots.canvas import PanelAxes, get_panel_grid
from glancelab.plots.labels import (
    add_legend,
    draw_reference_line,
    format_key,
    format_percent_axis,
    get_level_label,
    note_truncation,
    set_log_ticks,
    set_title,
)
from glancelab.plots.marks import (
    Curve,
    compute_error_bars,
    dodge_artists,
    draw_curves,
    list_columns_before,
    make_dodge_transform,
    split_series,
)
from glancelab.plots.performance import get_key_columns, plot_accuracy
from glancelab.plots.styles import (
    PEOPLE,
    Style,
    get_colour,
    get_condition_style,
    get_line_width,
    get_marker_size,
    get_row_groups,
)

_MAX_PANEL_COUNT = 24
_MAX_OBSERVER_PANELS = 12
_INTERVAL_OFFSET = 0.015
_PANEL_COLUMNS = ("experiment", "task", "test", "condition", "varies")

type _LabelledRows = Sequence[tuple[str, Style, pd.DataFrame]]
# Draws the series of one panel, and returns their legend handles.
type _DrawPanel = Callable[[Axes, _LabelledRows], dict[str, Artist]]


def _draw_condition_panels(
    ax: PanelAxes, table: pd.DataFrame, key_columns: list[str], draw_panel: _DrawPanel
) -> list[Axes]:
    """Draw one panel per condition, in which each series has the same style as in the others."""
    table = table.reset_index(drop=True)
    panel_columns = [name for name in _PANEL_COLUMNS if name in key_columns]
    panel_tables = list(iterate_groups(table, panel_columns))
    variant_columns = [
        name
        for name in key_columns
        if name != "group" and any(select_varying_columns(rows, [name]) for _, rows in panel_tables)
    ]
    series = split_series(table, ["group", *variant_columns])
    panels = get_panel_grid(ax, min(len(panel_tables), _MAX_PANEL_COUNT))
    handles: dict[str, Artist] = {}
    for panel, (key, panel_rows) in zip(panels, panel_tables, strict=False):
        panel_series = [
            (label, style, selected)
            for label, style, rows in series
            if len(selected := rows[rows.index.isin(panel_rows.index)])
        ]
        key.pop("varies", None)
        panel.set_xlabel(get_level_label(panel_rows))
        handles |= draw_panel(panel, panel_series)
        format_percent_axis(panel)
        set_title(panel, format_key(key))
    add_legend(panels[0], handles)
    note_truncation(panels[0], len(panels), len(panel_tables), "conditions")
    return panels


def _draw_fit(ax: Axes, fit: PsychometricFit, style: Style, index: int, count: int) -> list[Artist]:
    """Draw the data, with areas that grow with the trial count, the curve and the threshold.

    Return the lines of the curve and the threshold, which are not dodged.
    """
    levels, correct_counts, trial_counts = fit.data.T
    areas = get_marker_size() ** 2 * (0.3 + trial_counts / trial_counts.max())
    accuracies = correct_counts / trial_counts
    points = ax.scatter(
        levels, accuracies, areas, color=style.colour, marker=style.marker, alpha=0.7
    )
    points.set_offset_transform(make_dodge_transform(ax, index, count))
    if fit.undefined:
        return []
    grid = (np.geomspace if fit.log else np.linspace)(levels[0], levels[-1], 100)
    lines = ax.plot(grid, fit(grid), **style.to_kwargs(marker="none"))
    draw_reference_line(ax, fit.guess)
    if levels[0] <= fit.threshold <= levels[-1]:
        interval = np.clip(fit.interval, levels[0], levels[-1])
        # Groups share their threshold's accuracy, so the intervals are offset vertically.
        heights = [fit(fit.threshold) + _INTERVAL_OFFSET * (index - (count - 1) / 2)] * 2
        lines += ax.plot(interval, heights, "|-", color=style.colour, linewidth=get_line_width(0.7))
    return lines


def _draw_fits(ax: Axes, series: _LabelledRows) -> dict[str, Artist]:
    fits = [rows["fit"].iloc[0] for _, _, rows in series]
    if all(fit.log for fit in fits):
        set_log_ticks(ax, np.concatenate([fit.data[:, 0] for fit in fits]))
    thresholds = pd.Series([fit.threshold for fit in fits], dtype=float).dropna()
    for index, (fit, (_, style, _)) in enumerate(zip(fits, series, strict=True)):
        lines = _draw_fit(ax, fit, style, index, len(fits))
        # A shift could be misread as a difference in threshold, so only equal ones cause one.
        if not thresholds.is_unique:
            dodge_artists(ax, lines, index, len(fits))
    ax.set_xmargin(0.08)
    return {label: style.make_handle() for label, style, _ in series}


def plot_psychometric_fits(table: pd.DataFrame, *, ax: PanelAxes = None) -> list[Axes]:
    """Plot each psychometric function in a panel, with its data and its threshold's interval.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "thresholds" of `analyze`, or the result of `analysis.thresholds`.
    ax : Axes or sequence of Axes, optional
        The plot has one panel per row, up to 12. One axes is divided among the panels. By default,
        a new figure is made.

    Returns
    -------
    list of Axes
    """
    key_columns = [name for name in list_columns_before(table, "trials") if name != "varies"]
    title_columns = select_varying_columns(table, key_columns) or key_columns[-1:]
    panels = get_panel_grid(ax, min(len(table), _MAX_OBSERVER_PANELS))
    groups = get_row_groups(table).fillna(PEOPLE)
    for index, panel in enumerate(panels):
        rows = table.iloc[[index]]
        _draw_fits(panel, [("", Style(get_colour(str(groups.iloc[index]))), rows)])
        panel.set_xlabel(get_level_label(rows))
        format_percent_axis(panel)
        title = format_key(rows[title_columns].iloc[0].to_dict())
        set_title(panel, f"{title} (no fit)" if rows["fit"].iloc[0].undefined else title)
    note_truncation(panels[0], len(panels), len(table), "fits")
    return panels


def plot_level_curves(table: pd.DataFrame, *, ax: PanelAxes = None) -> list[Axes]:
    """Overlay the groups' psychometric functions, with their data and thresholds' intervals.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "pooled thresholds" of `compare`, or the result of `analysis.thresholds`.
    ax : Axes or sequence of Axes, optional
        The plot has one panel per condition, up to 24. One axes is divided among the panels. By
        default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    return _draw_condition_panels(ax, table, list_columns_before(table, "trials"), _draw_fits)


def plot_thresholds(table: pd.DataFrame, *, ax: PanelAxes = None) -> list[Axes]:
    """Plot psychometric functions: overlaid if a degradation varies, or else one per panel.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "thresholds" or "pooled thresholds" of `analyze`.
    ax : Axes or sequence of Axes, optional
        The plot has the panels of `plot_level_curves` or of `plot_psychometric_fits`. One axes is
        divided among the panels. By default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    has_individuals = "observer" in table and table["observer"].nunique() > table["group"].nunique()
    if "varies" not in table or has_individuals:
        return plot_psychometric_fits(table, ax=ax)
    return plot_level_curves(table.drop(columns="observer", errors="ignore"), ax=ax)


def _draw_means(ax: Axes, series: _LabelledRows) -> dict[str, Artist]:
    curves = [
        Curve(label, style, rows["level"], rows["accuracy"], compute_error_bars(rows, "accuracy"))
        for label, style, rows in series
    ]
    levels = pd.concat([rows["level"] for _, _, rows in series]).dropna()
    if levels.empty:
        ax.set(xlabel="Condition without levels", xticks=[])
        curves = [replace(curve, x=np.zeros(np.shape(curve.y))) for curve in curves]
    elif levels.min() > 0:
        set_log_ticks(ax, levels)
    return draw_curves(ax, curves)


def plot_accuracy_by_condition(table: pd.DataFrame, *, ax: PanelAxes = None) -> list[Axes]:
    """Plot accuracy by condition, against its level if the condition is a degradation.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "accuracy by condition" of `analyze` or `compare`.
    ax : Axes or sequence of Axes, optional
        The plot has one panel per degradation, up to 24, or one panel if there are no levels. One
        axes is divided among the panels. By default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    if not {"varies", "level"} <= set(table):
        return [plot_accuracy(table, ax=None if ax is None else get_panel_grid(ax, 1)[0])]
    has_level = table["level"].notna()
    if DURATION in table:
        table = table.assign(
            varies=table["varies"].astype(object).where(has_level, DURATION),
            level=table["level"].fillna(table[DURATION]),
            duration_ms=table[DURATION].where(has_level),
        )
    key_columns = [name for name in get_key_columns(table) if name != "level"]
    return _draw_condition_panels(ax, table, key_columns, _draw_means)


def plot_staircases(table: pd.DataFrame, *, ax: PanelAxes = None) -> list[Axes]:
    """Plot the level on each trial of each staircase, with a thin line at its threshold.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "staircases" of `analyze`, or the result of `analysis.staircase_thresholds`.
    ax : Axes or sequence of Axes, optional
        The plot has one panel per observer, up to 12. One axes is divided among the panels. By
        default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    observers = list(table.groupby("observer"))
    panels = get_panel_grid(ax, min(len(observers), _MAX_OBSERVER_PANELS))
    names = table["staircase"].astype(str).unique()
    styles = {name: get_condition_style(index) for index, name in enumerate(names)}
    for panel, (observer, rows) in zip(panels, observers, strict=False):
        for index, row in enumerate(rows.itertuples()):
            options = styles[str(row.staircase)].to_kwargs(marker="none")
            trials = np.arange(len(row.levels)) + 1
            lines = panel.plot(trials, row.levels, drawstyle="steps-mid", **options)
            dodge_artists(panel, lines, index, len(rows))
            if np.isfinite(row.threshold):
                panel.axhline(row.threshold, **options | {"linewidth": get_line_width(0.4)})
        panel.set(xlabel="Trial (number)", ylabel=get_level_label(rows))
        if min(map(min, rows["levels"])) > 0:
            panel.set_yscale("log")
            panel.yaxis.set_major_formatter("{x:g}")
            panel.yaxis.set_minor_formatter(_PlainLogFormatter(minor_thresholds=(1, 0.4)))
        set_title(panel, observer)
    add_legend(
        panels[0], {name: style.make_handle(marker="none") for name, style in styles.items()}
    )
    note_truncation(panels[0], len(panels), len(observers), "observers")
    return panels


class _PlainLogFormatter(LogFormatter):
    """Labels the ticks that `LogFormatter` selects as decimals, such as 0.02."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""
