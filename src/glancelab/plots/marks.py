"""The marks that plots share: curves, rows of estimates, and points. Equal values stay visible."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation, Transform
from numpy.typing import ArrayLike

from glancelab.analysis.selection import iterate_groups, select_varying_columns
from glancelab.plots.labels import escape_text, format_key, note_truncation
from glancelab.plots.styles import (
    Style,
    get_line_width,
    get_marker_size,
    get_row_groups,
    make_series_styles,
)

MAX_SERIES_COUNT = 24
_MAX_DODGE_POINTS = 26
_MAX_CURVE_MARKERS = 25
_OBSERVER_COLUMNS = ("group", "model", "observer_kind")


@dataclass(frozen=True, eq=False)
class Curve:
    """One series. `errors` has shape (2, n). If every `x` is NaN, it is a horizontal line."""

    label: str
    style: Style
    x: ArrayLike
    y: ArrayLike
    errors: np.ndarray | None = None


def compute_error_bars(
    table: pd.DataFrame, column: str, low: str = "low", high: str = "high"
) -> np.ndarray:
    """Return the distances from `column` to `low` and `high`, shape (2, n); 0 if not finite."""
    bounds = table.reindex(columns=[low, high]).to_numpy(float).T
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(np.abs(bounds - table[column].to_numpy(float)), posinf=0)


def list_columns_before(table: pd.DataFrame, name: str) -> list[str]:
    """Return the columns to the left of `name`, which identify the rows of an analysis table."""
    return list(table.columns[: table.columns.get_loc(name)])


def split_series(
    table: pd.DataFrame, key_columns: Sequence[str]
) -> list[tuple[str, Style, pd.DataFrame]]:
    """Return the label, style and rows of each combination of `key_columns`."""
    label_columns = select_varying_columns(table, key_columns) or list(key_columns[:1])
    series = list(iterate_groups(table, key_columns))
    groups = [get_row_groups(rows).iloc[0] for _, rows in series]
    variants = [
        [value for name, value in key.items() if name not in _OBSERVER_COLUMNS] for key, _ in series
    ]
    return [
        (format_key({name: key[name] for name in label_columns}), style, rows)
        for (key, rows), style in zip(series, make_series_styles(groups, variants), strict=True)
    ]


def make_dodge_transform(ax: Axes, index: int, count: int) -> Transform:
    """Return the data transform, shifted sideways for series `index` of `count`.

    The shift is in points, so the artists keep their exact data, on any scale.
    """
    step = min(get_marker_size(), _MAX_DODGE_POINTS / max(count, 1))
    inches = step * (index - (count - 1) / 2) / 72
    return ax.transData + ScaledTranslation(inches, 0, ax.figure.dpi_scale_trans)


def dodge_artists(ax: Axes, artists: Iterable[Artist], index: int, count: int) -> None:
    """Shift `artists` sideways. They must be in `ax` already, so that its limits include them."""
    for artist in artists:
        artist.set_transform(make_dodge_transform(ax, index, count))


def _have_duplicates(curves: Sequence[Curve]) -> bool:
    points = {
        np.column_stack([curve.x, curve.y]).astype(float).round(6).tobytes() for curve in curves
    }
    return len(points) < len(curves)


def draw_curves(
    ax: Axes, curves: Sequence[Curve], *, is_x_measured: bool = False, **overrides: object
) -> dict[str, Artist]:
    """Draw dodged `curves`, and return legend handles. `overrides` are `Line2D` properties.

    If `is_x_measured`, a shift could be misread as a difference, so only duplicates cause one.
    """
    note_truncation(ax, MAX_SERIES_COUNT, len(curves), "series")
    curves = curves[:MAX_SERIES_COUNT]
    is_dodged = not is_x_measured or _have_duplicates(curves)
    for index, curve in enumerate(curves):
        x = np.asarray(curve.x, float)
        y = np.asarray(curve.y, float)
        options = curve.style.to_kwargs(label=escape_text(curve.label), **overrides)
        if not len(x):
            continue
        if np.isnan(x).all():
            fractions = [0, (index + 1) / (len(curves) + 1), 1]
            transform = ax.get_yaxis_transform()
            ax.plot(fractions, [y[0]] * 3, markevery=[1], transform=transform, **options)
            continue
        if len(x) > _MAX_CURVE_MARKERS and curve.errors is None and "linestyle" not in overrides:
            # Staggered markers tell coinciding lines apart.
            ax.plot(x, y, markevery=(0.15 * index / len(curves), 0.15), **options)
            continue
        container = ax.errorbar(x, y, curve.errors, elinewidth=get_line_width(0.7), **options)
        if is_dodged:
            dodge_artists(ax, container.get_children(), index, len(curves))
    ax.set_xmargin(0.08)
    return {curve.label: curve.style.make_handle(**overrides) for curve in curves}


def draw_points(ax: Axes, series: Sequence[Curve]) -> dict[str, Artist]:
    """Draw a scatter plot, and return legend handles.

    A point that repeats within a series shows its count. Series that share a point are dodged.
    """
    counters = []
    for curve in series:
        points = np.column_stack([curve.x, curve.y]).astype(float)
        counters.append(Counter(map(tuple, points[np.isfinite(points).all(axis=1)].round(6))))
    has_shared_point = sum(map(len, counters)) > len(set().union(*counters))
    for index, (curve, counts) in enumerate(zip(series, counters, strict=True)):
        options = curve.style.to_kwargs(linestyle="none", alpha=0.75)
        lines = ax.plot(curve.x, curve.y, label=escape_text(curve.label), **options)
        transform = ax.transData
        if has_shared_point:
            dodge_artists(ax, lines, index, len(series))
            transform = lines[0].get_transform()
        for point, count in counts.items():
            if count > 1:
                ax.annotate(
                    f"×{count}",
                    point,
                    (0.3, -1.2),
                    xycoords=transform,
                    textcoords="offset fontsize",
                    fontsize="small",
                    color=curve.style.colour,
                )
    return {curve.label: curve.style.make_handle(linestyle="none") for curve in series}


def draw_estimates(
    ax: Axes, values: ArrayLike, errors: np.ndarray | None, positions: ArrayLike, style: Style
) -> None:
    """Draw `values` with horizontal error bars, at the y `positions`."""
    ax.errorbar(values, positions, xerr=errors, **style.to_kwargs(linestyle="none", linewidth=None))
