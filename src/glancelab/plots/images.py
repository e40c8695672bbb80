"""Plots of images: grids, contact sheets, and the evidence for a prediction."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import PurePath

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from glancelab.data.images import as_bytes
from glancelab.plots.canvas import PanelAxes, get_panels, is_own_figure, remove_layout_engine
from glancelab.plots.labels import escape_text, set_title, shorten_text
from glancelab.plots.styles import PALETTE, get_line_width
lazy from glancelab.models.explanation import Explanation, Panel

# Orange and sky blue, which show on dark and light pixels and suit colour-blind readers.
POSITIVE_COLOUR = PALETTE[4]
NEGATIVE_COLOUR = PALETTE[5]
# Red, like the heat map's evidence for the label.
_EVIDENCE_COLOUR = "#F03B2E"


def show_image(ax: Axes, pixels: np.ndarray, title: str = "") -> None:
    """Show grey or RGB `pixels`, as bytes or from 0 to 1, without axis lines."""
    ax.imshow(as_bytes(pixels), cmap="gray", vmin=0, vmax=255)
    ax.set_axis_off()
    set_title(ax, title)


def plot_images(
    images: Sequence[tuple[str, np.ndarray]], column_count: int = 8, *, ax: PanelAxes = None
) -> list[Axes]:
    """Plot a grid of images with titles, such as shapes with coloured parts.

    Parameters
    ----------
    images : sequence of (str, ndarray)
        Each title, and its grey or RGB pixels as bytes or from 0 to 1.
    column_count : int, default 8
        The maximum number of images in a row.
    ax : Axes or sequence of Axes, optional
        The plot has one panel per image. One axes is divided among the panels. By default, a new
        figure is made.

    Returns
    -------
    list of Axes
    """
    inches = 1.4 if len(images) > 3 else 3
    panels = get_panels(ax, len(images), column_count, inches, inches)
    for panel, (title, pixels) in zip(panels, images, strict=True):
        show_image(panel, pixels)
        panel.set_title(escape_text(shorten_text(title, 21)), fontsize="small")
    return panels


def plot_contact_sheet(
    rows: Mapping[str, Sequence[np.ndarray]], inches: float = 1.2, *, ax: PanelAxes = None
) -> list[Axes]:
    """Plot labelled rows of images, such as example stimuli.

    Parameters
    ----------
    rows : mapping of str to sequence of ndarray
        Each row's label, and its grey or RGB images.
    inches : float, default 1.2
        The side of an image in a new figure.
    ax : Axes or sequence of Axes, optional
        The plot has one panel per image, with each row as long as the longest. One axes is divided
        among the panels. By default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    column_count = max(map(len, rows.values()), default=1)
    label_inches = 1.2
    width = inches + label_inches / column_count
    panels = get_panels(ax, len(rows) * column_count, column_count, width, inches)
    if ax is None:
        # A fixed layout is several times faster to render for so many panels.
        remove_layout_engine(panels[0].figure)
        left = label_inches / (width * column_count)
        panels[0].figure.subplots_adjust(left, 0.01, 0.995, 0.99, wspace=0.05, hspace=0.05)
    for row, (label, images) in enumerate(rows.items()):
        row_panels = panels[row * column_count : (row + 1) * column_count]
        for panel, image in zip(row_panels, images, strict=False):
            panel.imshow(as_bytes(image), cmap="gray", vmin=0, vmax=255)
            panel.set(xticks=[], yticks=[])
            panel.spines[:].set_visible(True)
        for panel in row_panels[len(images) :]:
            panel.set_axis_off()
        text = escape_text(textwrap.fill(str(label), 14, max_lines=4))
        row_panels[0].set_ylabel(text, rotation=0, ha="right", va="center", fontsize="small")
    return panels


def _draw_evidence(ax: Axes, panel: Panel, explanation: Explanation) -> None:
    show_image(ax, np.clip(panel.image, 0, 1), panel.title)
    height, width = panel.image.shape[:2]
    extent = (-0.5, width - 0.5, height - 0.5, -0.5)
    if panel.evidence is not None:
        limit = max(float(np.abs(panel.evidence).max()), 1e-12)
        heatmap = ax.imshow(
            panel.evidence,
            cmap="RdBu_r",
            vmin=-limit,
            vmax=limit,
            alpha=0.55,
            extent=extent,
            interpolation="bicubic",
        )
        colorbar = ax.figure.colorbar(
            heatmap, ax=ax, location="bottom", shrink=0.6, ticks=[-limit, limit]
        )
        labels = (explanation.runner_up, explanation.label)
        colorbar.set_ticklabels([escape_text(f"for {label}") for label in labels])
    for x, y, size, weight in () if panel.boxes is None else panel.boxes:
        options = {
            "color": _EVIDENCE_COLOUR if weight > 0 else NEGATIVE_COLOUR,
            "linestyle": "-" if weight > 0 else "--",
            "linewidth": get_line_width(0.9),
        }
        ax.add_patch(Rectangle((x - size / 2, y - size / 2), size, size, fill=False, **options))
    for x0, y0, x1, y1 in () if panel.links is None else panel.links:
        ax.plot([x0, x1], [y0, y1], color=POSITIVE_COLOUR, linewidth=get_line_width(0.7))
    ax.set(xlim=extent[:2], ylim=extent[2:])


def plot_explanation(explanation: Explanation, *, ax: PanelAxes = None) -> list[Axes]:
    """Plot the evidence for a prediction. Red is for the label, and blue for the runner-up.

    Parameters
    ----------
    explanation : Explanation
        The result of a model's `explain_prediction`.
    ax : Axes or sequence of Axes, optional
        The plot has one panel for each of `explanation.panels`. One axes is divided among the
        panels. By default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    panel_count = len(explanation.panels)
    axes = get_panels(ax, panel_count, panel_count, 4.4, 4.4)
    for panel_axes, panel in zip(axes, explanation.panels, strict=True):
        _draw_evidence(panel_axes, panel, explanation)
    if is_own_figure(axes[0]):
        name = shorten_text(PurePath(explanation.image).name, 31)
        axes[0].figure.suptitle(escape_text(f"{name}: {explanation.label}"))
    return axes
