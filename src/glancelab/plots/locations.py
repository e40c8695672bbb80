"""Plots of what was located in images: detections, matches of a search, and parses."""

from collections.abc import Mapping
from pathlib import PurePath

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon, Rectangle
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from glancelab.data.boxes import Boxes
from glancelab.data.image_records import ImageRecord, open_images
from glancelab.data.images import read_upright_size
from glancelab.errors import ImageError
from glancelab.plots.canvas import PanelAxes, get_axes, get_panels
from glancelab.plots.images import NEGATIVE_COLOUR, POSITIVE_COLOUR, show_image
from glancelab.plots.labels import (
    add_legend,
    escape_text,
    format_percent_axis,
    note_truncation,
    shorten_text,
)
from glancelab.plots.marks import Curve, draw_curves
from glancelab.plots.pixels import colour_parts
from glancelab.plots.styles import get_condition_style, get_line_width
lazy from glancelab.models.detector.scoring import Ranking
lazy from glancelab.parsing.search import Parse
lazy from glancelab.retrieval.queries import QueryResult

# With more boxes than this, their labels would hide the image.
_MAX_LABEL_COUNT = 25
_MAX_HIT_COUNT = 9
_MAX_IMAGE_SIDE = 1200
_MATCH_SIDE = 400


def _draw_box(ax: Axes, bounds: ArrayLike, label: str, is_accepted: bool = True) -> None:
    """Draw (x, y, width, height) in pixels: solid and orange if accepted, else dashed and blue."""
    x, y, width, height = np.asarray(bounds, float)
    options: dict[str, object] = {
        "color": POSITIVE_COLOUR if is_accepted else NEGATIVE_COLOUR,
        "linestyle": "-" if is_accepted else "--",
        "linewidth": get_line_width(1 if is_accepted else 0.5),
    }
    if is_accepted:
        options["path_effects"] = [withStroke(linewidth=get_line_width(2), foreground="black")]
    ax.add_artist(Rectangle((x - 0.5, y - 0.5), width, height, fill=False, **options))
    if label:
        backdrop = {"facecolor": "black", "alpha": 0.7, "pad": 1, "linewidth": 0}
        is_at_top = y < 0.05 * max(ax.get_ylim())
        text_options = {"color": "white", "size": "x-small", "va": "top" if is_at_top else "bottom"}
        position = (max(x, 0), max(y - 1, 0))
        ax.text(*position, escape_text(label), bbox=backdrop, clip_on=True, **text_options)


def plot_boxes(image: ImageRecord, boxes: Boxes, *, ax: Axes | None = None) -> Axes:
    """Plot an image with its detections. The best 25 show their label and score.

    Parameters
    ----------
    image : ImageRecord
        One of the `images` of `detect`.
    boxes : Boxes
        Its entry in `boxes`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    width, height = read_upright_size(image.source)
    side = min(max(width, height), _MAX_IMAGE_SIDE)
    pixels = image.pixels(sides=(side, side))
    ax = get_axes(ax, 6.4, float(np.clip(6.4 * height / width, 1.5, 6.4)) + 0.4)
    show_image(ax, pixels, PurePath(image.name).name)
    scale = pixels.shape[1] / width
    # The best box is drawn last, on top of the others.
    for row in reversed(range(len(boxes))):
        label = f"{boxes.labels[row]} {boxes.scores[row]:.2f}" if row < _MAX_LABEL_COUNT else ""
        _draw_box(ax, scale * boxes.bounds[row], label)
    return ax


def plot_precision_recall(curves: Mapping[str, Ranking], *, ax: Axes | None = None) -> Axes:
    """Plot precision against recall.

    Parameters
    ----------
    curves : mapping of str to Ranking
        The `curves` of `detect` with `truth`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    ax = get_axes(ax, 5.2, 4.8)
    lines = [
        Curve(str(name), get_condition_style(index), ranking.recall, ranking.precision)
        for index, (name, ranking) in enumerate(curves.items())
    ]
    add_legend(ax, draw_curves(ax, lines, is_x_measured=True))
    format_percent_axis(ax, "Recall", "x")
    format_percent_axis(ax, "Precision")
    return ax


def _show_outline(ax: Axes, image: ImageRecord, corners: ArrayLike | None, title: str) -> None:
    """Show `image` with a polygon through `corners`, which are fractions of its size."""
    pixels = image.pixels(sides=(_MATCH_SIDE, _MATCH_SIDE))
    show_image(ax, pixels)
    ax.set_title(escape_text(title), fontsize="small")
    if corners is not None:
        points = np.clip(corners, -20, 20) * pixels.shape[1::-1] - 0.5
        options = {"color": POSITIVE_COLOUR, "linewidth": get_line_width(1.4)}
        ax.add_artist(Polygon(points, fill=False, **options))


def plot_matches(query: QueryResult, *, ax: PanelAxes = None) -> list[Axes]:
    """Plot a query and its best matches, with the query's outline in each verified match.

    Parameters
    ----------
    query : QueryResult
        One of the `queries` of `search`.
    ax : Axes or sequence of Axes, optional
        The plot has one panel for the query, and one for each of up to nine matches. One axes is
        divided among the panels. By default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    hits = query.hits[:_MAX_HIT_COUNT]
    panels = get_panels(ax, 1 + len(hits), 5, 2.2, 2.3)
    name = shorten_text(PurePath(query.query.name).name, 25)
    _show_outline(panels[0], query.query, query.corners, f"{name}\nquery")
    for rank, (panel, hit) in enumerate(zip(panels[1:], hits, strict=True), 1):
        name = f"{rank}. {shorten_text(PurePath(hit.image).name, 25)}"
        status = f"verified, {len(hit.inliers)} points" if hit.is_verified else "not verified"
        try:
            (image,) = open_images([hit.image])
        except ImageError:
            panel.set_axis_off()
            panel.set_title(escape_text(f"{name}\ncannot be opened"), fontsize="small")
        else:
            _show_outline(panel, image, hit.outline, f"{name}\n{status}")
    note_truncation(panels[0], len(hits), len(query.hits), "matches")
    return panels


def plot_parse(parse: Parse, *, ax: PanelAxes = None) -> list[Axes]:
    """Plot the proposals, the regions, the synthesised image and the residual of a parse.

    Parameters
    ----------
    parse : Parse
        The final state of the parser. For a result of `parse`, use `figures.plot("regions")`.
    ax : Axes or sequence of Axes, optional
        The plot has four panels. One axes is divided among the panels. By default, a new figure is
        made.

    Returns
    -------
    list of Axes
    """
    image_height, image_width = parse.labels.shape
    panel_height = float(np.clip(5.4 * image_height / image_width, 1.5, 5))
    panels = get_panels(ax, 4, 2, 5.5, panel_height + 0.3)
    colours = colour_parts(np.maximum(parse.labels + 1, 0).astype(np.int32)) / 255
    images = {
        "Objects; rejected proposals are dashed": parse.image,
        "Regions; a darker boundary is more probable": colours
        * (1 - parse.boundary_probability[..., None]),
        "Synthesised image": parse.synthesis,
        "Residual; mid-grey is zero": 0.5 + parse.image - parse.expected,
    }
    for panel, (title, pixels) in zip(panels, images.items(), strict=True):
        show_image(panel, pixels.clip(0, 1), title)
    has_labels = len(parse.objects) <= _MAX_LABEL_COUNT
    for verdict in sorted(parse.verdicts, key=lambda verdict: verdict.is_accepted):
        label = ""
        if verdict.is_accepted and has_labels:
            label = f"{verdict.proposal.label} {verdict.probability:.2f}"
        _draw_box(panels[0], verdict.proposal.bounds, label, verdict.is_accepted)
    return panels
