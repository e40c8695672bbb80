"""Dot plots of the estimates and intervals in an analysis table, one row each."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from glancelab.analysis.selection import get_column
from glancelab.plots.canvas import compute_rows_height, compute_rows_width, get_axes
from glancelab.plots.labels import (
    add_legend,
    draw_reference_line,
    format_key,
    format_percent_axis,
    note_truncation,
    set_row_labels,
)
from glancelab.plots.marks import compute_error_bars, draw_estimates, list_columns_before
from glancelab.plots.styles import BAND_COLOUR, PEOPLE, get_row_groups, make_observer_styles

MAX_ROW_COUNT = 60
# The columns that may identify a row, in the order of its label.
_LABEL_COLUMNS = (
    *("model", "group", "regime", "task", "condition"),
    *("measure", "first", "second", "metric", "change"),
)


def draw_estimate_rows(
    ax: Axes | None, table: pd.DataFrame, key_columns: list[str], column: str, axis_label: str
) -> Axes:
    """Draw each row's `column` and interval in its group's colour; a new figure without `ax`."""
    shown = table[:MAX_ROW_COUNT]
    varying_columns = [name for name in key_columns if table[name].nunique(dropna=False) > 1]
    keys = shown[varying_columns or key_columns[:1]].to_dict("records")
    labels = [format_key(key) for key in keys] or [""] * len(shown)
    ax = get_axes(ax, compute_rows_width(labels), compute_rows_height(len(shown) + 1))
    values = shown[column].to_numpy(float)
    errors = compute_error_bars(shown, column)
    groups = get_row_groups(shown).fillna(PEOPLE).to_numpy(str)
    for group, style in make_observer_styles(groups).items():
        rows = np.flatnonzero(groups == group)
        draw_estimates(ax, values[rows], errors[:, rows], rows, style)
    set_row_labels(ax, labels)
    ax.set_xlabel(axis_label)
    note_truncation(ax, len(shown), len(table), "rows")
    return ax


def _draw_defined_rows(ax: Axes | None, table: pd.DataFrame, column: str, axis_label: str) -> Axes:
    key_columns = [name for name in _LABEL_COLUMNS if name in table]
    return draw_estimate_rows(ax, table.dropna(subset=column), key_columns, column, axis_label)


def _draw_bands(ax: Axes, table: pd.DataFrame, low: str, high: str, label: str) -> None:
    lows, highs = (get_column(table, name)[:MAX_ROW_COUNT].to_numpy(float) for name in (low, high))
    ax.use_sticky_edges = False
    ax.barh(range(len(lows)), highs - lows, 0.6, lows, color=BAND_COLOUR, zorder=0)
    draw_reference_line(ax, 0, "x", "-")
    add_legend(ax, {label: Patch(color=BAND_COLOUR, linewidth=0)})


def plot_error_consistency(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot each observer's error consistency with people, and the range that accuracy allows.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "error consistency" of `compare`, or the result of `analysis.rank_models`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    key_columns = [name for name in ("observer", "regime") if name in table]
    ax = draw_estimate_rows(ax, table, key_columns, "kappa", "Error consistency (Cohen's κ)")
    _draw_bands(ax, table, "kappa_min", "kappa_max", "range that the accuracies allow")
    return ax


def plot_equivalent_exposure(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the exposure at which people are as accurate as each model.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "equivalent exposure" of `compare`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    return _draw_defined_rows(ax, table, "ms", "Equivalent exposure (ms)")


def plot_shape_bias(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot each group's shape bias.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "shape bias" of `compare`, or the result of `analysis.shape_bias`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    ax = _draw_defined_rows(ax, table, "shape_bias", "")
    format_percent_axis(ax, "Shape bias", "x", chance=0.5)
    return ax


def plot_representational_similarity(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot each model's correlation with people's dissimilarities between classes.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "representational similarity" of `compare`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    ax = _draw_defined_rows(ax, table, "rho", "Correlation with people (Spearman's ρ)")
    draw_reference_line(ax, 0, "x", "-")
    return ax


def plot_judgement_similarity(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot each model's correlation with people's judgements, and the noise ceiling.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "judgement similarity" of `compare`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    table = table.dropna(subset="rho")
    key_columns = ["model", *list_columns_before(table, "model")]
    ax = draw_estimate_rows(ax, table, key_columns, "rho", "Correlation with people (Spearman's ρ)")
    _draw_bands(ax, table, "ceiling_low", "ceiling_high", "noise ceiling")
    return ax


def plot_sensitivity(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot each group's mean d′ in each condition.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "mean sensitivity" of `analyze` or `compare`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    key_columns = list_columns_before(table, "signal")
    axis_label = "Sensitivity d′ (standard deviations)"
    ax = draw_estimate_rows(ax, table, key_columns, "d_prime", axis_label)
    draw_reference_line(ax, 0, "x", "-")
    return ax


def plot_thresholds_by_metric(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the threshold of each kind of shape change, in each shape metric.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "thresholds by metric" of `analyze`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    return _draw_defined_rows(ax, table, "threshold", "Threshold (shape distance)")


def plot_part_agreement(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot each group's agreement with people's parts.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "agreement on parts" of `analyze` or `compare`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    return _draw_defined_rows(ax, table, "F", "Agreement with people (median F, 0 to 1)")
