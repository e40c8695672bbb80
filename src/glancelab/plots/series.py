"""General plots of named series of accuracies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from glancelab.plots.canvas import compute_rows_height, compute_rows_width, get_axes
from glancelab.plots.labels import (
    add_legend,
    draw_reference_line,
    escape_text,
    format_percent_axis,
    set_log_ticks,
    set_row_labels,
)
from glancelab.plots.marks import Curve, draw_curves, draw_estimates
from glancelab.plots.styles import Style, get_condition_style, make_observer_styles


@dataclass(frozen=True)
class Series:
    """Accuracies from 0 to 1, one per position or category.

    Attributes
    ----------
    values : sequence of float
        NaN leaves a gap.
    intervals : sequence of (low, high), optional
        The confidence interval of each value.
    """

    values: Sequence[float] | np.ndarray
    intervals: Sequence[tuple[float, float]] | None = None

    def get_error_bars(self) -> np.ndarray | None:
        """Return the (2, positions) distances from each value to the ends of its interval."""
        if self.intervals is None:
            return None
        return np.abs(np.array(self.intervals).T - np.array(self.values))


class AccuracyEstimate(Protocol):
    """Any result that has an accuracy with a confidence interval."""

    @property
    def accuracy(self) -> float:
        """The accuracy, from 0 to 1."""

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of `accuracy`."""


def make_series(results: Sequence[AccuracyEstimate | None]) -> Series:
    """Return the accuracies and intervals of `results` as one series, with a gap for each None."""
    return Series(
        [np.nan if result is None else result.accuracy for result in results],
        [(np.nan, np.nan) if result is None else result.interval for result in results],
    )


def _make_styles(names: Sequence[str], are_observers: bool) -> dict[str, Style]:
    if are_observers:
        return make_observer_styles(names)
    return {name: get_condition_style(index) for index, name in enumerate(names)}


def plot_accuracy_curves(
    positions: Sequence[float],
    series: Mapping[str, Series],
    x_label: str,
    *,
    chance: float | None = None,
    log: bool = False,
    are_observers: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot series of accuracies against a numeric variable.

    Parameters
    ----------
    positions : sequence of float
        The values of the variable.
    series : mapping of str to Series
        Each has one accuracy per position.
    x_label : str
        The variable's name and unit.
    chance : float, optional
        The accuracy at which to draw a dotted line.
    log : bool, default False
        Use a logarithmic x axis.
    are_observers : bool, default True
        Whether the keys of `series` name models or people, which have fixed colours.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    ax = get_axes(ax, 5.6, 4)
    styles = _make_styles(list(series), are_observers)
    curves = [
        Curve(name, styles[name], positions, line.values, line.get_error_bars())
        for name, line in series.items()
    ]
    add_legend(ax, draw_curves(ax, curves))
    ax.set_xlabel(escape_text(x_label))
    if log:
        set_log_ticks(ax, positions)
    else:
        tick_positions = list(positions)[:: len(positions) // 16 + 1]
        ax.set_xticks(tick_positions, [f"{position:g}" for position in tick_positions])
    format_percent_axis(ax, chance=chance)
    return ax


def get_row_offset(index: int, count: int) -> float:
    """Return the offset of series `index` of `count` within a row of height 1."""
    return 0.7 * ((index + 0.5) / count - 0.5)


def plot_accuracy_categories(
    categories: Sequence[str],
    series: Mapping[str, Series],
    *,
    chance: float | None = None,
    are_observers: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot series of accuracies, with one row per category.

    Parameters
    ----------
    categories : sequence of str
        The labels of the rows, such as test conditions.
    series : mapping of str to Series
        Each has one accuracy per category.
    chance : float, optional
        The accuracy at which to draw a dotted line.
    are_observers : bool, default True
        Whether the keys of `series` name models or people, which have fixed colours.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    row_count = round(len(categories) * max(1, 0.45 * len(series))) + 2
    ax = get_axes(ax, compute_rows_width(categories), compute_rows_height(row_count))
    styles = _make_styles(list(series), are_observers)
    for index, (name, points) in enumerate(series.items()):
        positions = np.arange(len(categories)) + get_row_offset(index, len(series))
        draw_estimates(ax, points.values, points.get_error_bars(), positions, styles[name])
    set_row_labels(ax, categories, are_separated=len(series) > 1)
    format_percent_axis(ax, axis="x", chance=chance)
    add_legend(ax, {name: style.make_handle(linestyle="none") for name, style in styles.items()})
    return ax


def plot_accuracy_changes(names: Sequence[str], changes: Series, *, ax: Axes | None = None) -> Axes:
    """Plot the change in accuracy that each modification of a model causes.

    Parameters
    ----------
    names : sequence of str
        The modifications.
    changes : Series
        Each one's change as a fraction, from −1 to 1.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    ax = get_axes(ax, compute_rows_width(names), compute_rows_height(len(names) + 1))
    errors = changes.get_error_bars()
    draw_estimates(ax, changes.values, errors, range(len(names)), get_condition_style(0))
    set_row_labels(ax, names)
    draw_reference_line(ax, 0, "x")
    ax.xaxis.set_major_formatter(PercentFormatter(1, symbol=None))
    ax.set_xlabel("Change in accuracy (percentage points)")
    return ax
