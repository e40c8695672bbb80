"""Text in figures: users' names, titles, legends and axis formats."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import MaxNLocator, PercentFormatter

from glancelab.analysis.level_variables import LEVEL_VARIABLES
from glancelab.analysis.regimes import UNSTATED_REGIME
from glancelab.plots.canvas import MAX_ROW_LABEL_LENGTH, is_own_figure
from glancelab.plots.styles import BAND_COLOUR, REFERENCE_COLOUR, get_line_width

_MAX_LABEL_LENGTH = 80
_MAX_LEGEND_COLUMNS = 5
_POINTS_PER_INCH = 72
# The mean width of a character, as a fraction of the font size.
_CHARACTER_WIDTH = 0.6
_KEY_FORMATS = frozendict(duration_ms="{} ms", level="level {}")
_UNIT_LIMITS = (-0.03, 1.03)


def escape_text(text: object) -> str:
    """Escape dollar signs, so that Matplotlib does not parse `text` as mathtext."""
    return str(text).replace("$", r"\$") if mpl.rcParams["text.parse_math"] else str(text)


def shorten_text(text: object, max_length: int = _MAX_LABEL_LENGTH) -> str:
    """Replace the middle of a long `text` with an ellipsis, since names differ at either end."""
    text = str(text)
    half_length = (max_length - 1) // 2
    return text if len(text) <= max_length else f"{text[:half_length]}…{text[-half_length:]}"


def format_key(key: Mapping[str, object]) -> str:
    """Join the non-missing values of a row's `key` columns, with words for bare numbers."""
    texts = []
    for column, value in key.items():
        if not pd.isna(value) and value not in ("", UNSTATED_REGIME):
            text = f"{value:g}" if isinstance(value, float) else str(value)
            texts.append(_KEY_FORMATS.get(column, "{}").format(text))
    return shorten_text(", ".join(texts))


def get_level_label(table: pd.DataFrame) -> str:
    """Return the axis label of the variable whose levels the rows of `table` have."""
    names = table["varies"].dropna().unique() if "varies" in table else []
    name = names[0] if len(names) == 1 else table.attrs.get("varies")
    if name == "riemannian":
        return "Shape change (Riemannian distance)"
    variable = LEVEL_VARIABLES.get(name)
    return variable.label if variable else "Level (units of the trial table)"


def _get_font_points(setting: str) -> float:
    return FontProperties(size=mpl.rcParams[setting]).get_size_in_points()


def _count_fitting_characters(inches: float, setting: str) -> int:
    return max(int(_POINTS_PER_INCH * inches / (_CHARACTER_WIDTH * _get_font_points(setting))), 8)


def _get_width_inches(ax: Axes) -> float:
    return ax.get_position(original=True).width * ax.figure.bbox.width / ax.figure.dpi


def set_title(ax: Axes, text: object) -> None:
    """Set the title to `text`, wrapped to the width of `ax`."""
    line_length = _count_fitting_characters(1.2 * _get_width_inches(ax), "axes.titlesize")
    ax.set_title(escape_text(textwrap.fill(str(text), line_length)))


def set_row_labels(ax: Axes, labels: Sequence[object], are_separated: bool = False) -> None:
    """Label the y positions 0, 1, ... from the top, with lines between them if `are_separated`."""
    for index in range(1, len(labels)) if are_separated else ():
        ax.axhline(index - 0.5, color=BAND_COLOUR, linewidth=get_line_width(0.4), zorder=0)
    ax.set_yticks(
        range(len(labels)),
        [escape_text(shorten_text(label, MAX_ROW_LABEL_LENGTH)) for label in labels],
    )
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)


def get_dense_tick_size(label_count: int, inches: float) -> float:
    """Return the tick font size, reduced if `label_count` labels do not fit along `inches`."""
    return min(_get_font_points("ytick.labelsize"), 0.8 * _POINTS_PER_INCH * inches / label_count)


def add_legend(ax: Axes, handles: Mapping[str, Artist]) -> None:
    """Add a legend of `handles` by label: above the plot's own figure, or else inside `ax`.

    The labels are passed explicitly, because Matplotlib omits automatic ones that start with "_".
    """
    handles = {label: handle for label, handle in handles.items() if label}
    if not handles:
        return
    labels = [escape_text(shorten_text(label)) for label in handles]
    figure = ax.figure
    if not is_own_figure(ax) or figure.legends:
        ax.legend(list(handles.values()), labels, handlelength=3)
        return
    line_length = _count_fitting_characters(figure.get_figwidth(), "legend.fontsize")
    max_column_count = int(
        np.clip(line_length / (max(map(len, labels)) + 8), 1, _MAX_LEGEND_COLUMNS)
    )
    row_count = math.ceil(len(labels) / max_column_count)
    figure.legend(
        list(handles.values()),
        labels,
        loc="outside upper center",
        ncols=math.ceil(len(labels) / row_count),
        frameon=False,
        handlelength=3,
    )
    # Further rows enlarge the figure, so that a long legend cannot displace the axes.
    row_inches = 1.5 * _get_font_points("legend.fontsize") / _POINTS_PER_INCH
    figure.set_figheight(figure.get_figheight() + row_inches * max(row_count - 2, 0))


def note_truncation(ax: Axes, shown_count: int, total_count: int, plural_noun: str) -> None:
    """State how many items the plot shows, if it omits some."""
    if shown_count >= total_count:
        return
    text = f"The first {shown_count:,} of {total_count:,} {plural_noun}"
    if is_own_figure(ax):
        earlier_text = ax.figure.get_supxlabel()
        if text not in earlier_text:
            ax.figure.supxlabel(f"{earlier_text}\n{text}".strip(), fontsize="small")
    else:
        ax.set_title(text, loc="right", fontsize="small")


def draw_reference_line(ax: Axes, value: float, axis: str = "y", line_style: str = ":") -> None:
    """Draw a grey line at `value` of the "x" or "y" `axis`, such as chance."""
    draw_line = ax.axhline if axis == "y" else ax.axvline
    draw_line(
        value, color=REFERENCE_COLOUR, linestyle=line_style, linewidth=get_line_width(0.7), zorder=1
    )


def format_percent_axis(
    ax: Axes, label: str = "Accuracy", axis: str = "y", chance: float | None = None
) -> None:
    """Show the fractions on the "x" or "y" `axis` in percent, with a dotted line at `chance`."""
    ax.set(**{f"{axis}lim": _UNIT_LIMITS, f"{axis}label": f"{label} (%)"})
    getattr(ax, f"{axis}axis").set_major_formatter(PercentFormatter(1, symbol=None))
    if chance is not None:
        draw_reference_line(ax, chance, axis)


def set_integer_ticks(ax: Axes) -> None:
    """Put the ticks of the x axis at integers."""
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def set_log_ticks(ax: Axes, values: Iterable[float]) -> None:
    """Make the x axis logarithmic, with ticks at those `values` that are far enough apart."""
    ax.set_xscale("log")
    positions = np.unique(list(values))
    positions = positions[positions > 0]
    if not len(positions):
        return
    labels = [f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in positions]
    line_length = _count_fitting_characters(0.85 * _get_width_inches(ax), "xtick.labelsize")
    min_ratio = (positions[-1] / positions[0]) ** ((max(map(len, labels)) + 1) / line_length)
    indices = [0]
    for index in range(1, len(positions)):
        if positions[index] / positions[indices[-1]] >= min_ratio:
            indices.append(index)
    ax.set_xticks(positions[indices], [labels[index] for index in indices])
    ax.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
