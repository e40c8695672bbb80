"""Plots of parts, scan paths, gaze and landmarks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from glancelab.plots.canvas import PanelAxes, get_axes, get_panels
from glancelab.plots.images import plot_images
from glancelab.plots.labels import (
    add_legend,
    format_percent_axis,
    note_truncation,
    set_integer_ticks,
    set_title,
)
from glancelab.plots.marks import Curve, draw_curves, draw_points
from glancelab.plots.pixels import colour_parts
from glancelab.plots.styles import (
    BAND_COLOUR,
    PEOPLE,
    REFERENCE_COLOUR,
    get_colour,
    get_condition_style,
    get_line_width,
    get_marker_size,
    get_palette_colour,
)
from glancelab.shape.fixations import STRATEGIES, Viewer, compute_entropies
from glancelab.shape.gaze_files import Recording
from glancelab.shape.part_annotations import AnnotatedShape
from glancelab.shape.procrustes import TangentPca

_MAX_PATHS = 8
_MAP_COUNT = 4
_MAX_EXAMPLE_SHAPES = 8
_MAX_RECORDINGS = 6
_MAX_TRACE_SAMPLES = 20_000
_MAX_NUMBERED_LANDMARKS = 40


def plot_annotated_shapes(
    shapes: Sequence[AnnotatedShape], methods: Sequence[str], *, ax: PanelAxes = None
) -> list[Axes]:
    """Plot one person's parts beside each method's, for up to eight shapes.

    Parameters
    ----------
    shapes : sequence of AnnotatedShape
        Shapes with people's annotations. Evenly spaced ones are shown.
    methods : sequence of str
        Methods of `shape.segment_parts`.
    ax : Axes or sequence of Axes, optional
        The plot has one panel per shape for the person, and one for each method. One axes is
        divided among the panels. By default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    methods = [method for method in dict.fromkeys(methods) if method != "none"]
    images = []
    for shape in shapes[:: math.ceil(len(shapes) / _MAX_EXAMPLE_SHAPES)]:
        human_labels = np.zeros(shape.mask.shape, np.int32)
        human_labels[shape.mask] = shape.annotations[0] + 1
        images.append(("a person", colour_parts(human_labels)))
        images += [(method, colour_parts(shape.segment_with(method))) for method in methods]
    return plot_images(images, 8 if len(methods) == 1 else len(methods) + 1, ax=ax)


def _get_extent(viewer: Viewer) -> tuple[float, float, float, float]:
    """Return the left, right, bottom and top of the candidate grid, with y down."""
    corner = viewer.candidates[-1, -1]
    return -corner.real, corner.real, corner.imag, -corner.imag


def _get_path_colour(name: str) -> str:
    """Return the colour of a strategy. Any other path was recorded from a person."""
    strategies = list(STRATEGIES)
    return get_palette_colour(strategies.index(name)) if name in strategies else get_colour(PEOPLE)


def _draw_path(ax: Axes, viewer: Viewer, path: np.ndarray, colour: str) -> None:
    ax.plot(path.real, path.imag, color=colour, linewidth=get_line_width(0.7))
    circle = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "edgecolor": colour}
    numbers_by_position: dict[complex, list[str]] = {}
    for number, position in enumerate(path.tolist(), 1):
        numbers_by_position.setdefault(position, []).append(str(number))
    for position, numbers in numbers_by_position.items():
        text = ",".join(numbers[:2]) + ("…" if len(numbers) > 2 else "")
        options = {"color": "black", "size": "x-small", "ha": "center", "va": "center"}
        ax.text(position.real, position.imag, text, bbox=circle, **options)
    left, right, bottom, top = _get_extent(viewer)
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect=1)
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True))
    ax.set(xlabel="x (degrees)", ylabel="y (degrees)")


def plot_scan_paths(
    viewer: Viewer, paths: Mapping[str, np.ndarray], strategy: str, *, ax: PanelAxes = None
) -> list[Axes]:
    """Plot scan paths on a shape, and one strategy's priority map and entropy before fixations.

    Parameters
    ----------
    viewer : Viewer
        The shape, from `shape.Viewer.of`.
    paths : mapping of str to complex ndarray
        Each path's positions in degrees, as from `Viewer.plan_fixations`.
    strategy : str
        The key of `paths` whose maps are shown.
    ax : Axes or sequence of Axes, optional
        The plot has one panel per path, up to eight, and then up to four maps. One axes is divided
        among the panels. By default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    shown_paths = list(paths.items())[:_MAX_PATHS]
    path = paths[strategy]
    steps = np.unique(np.linspace(0, len(path) - 1, _MAP_COUNT).astype(int))
    panels = get_panels(ax, len(shown_paths) + len(steps), 4, 2.9, 2.8)
    for panel, (name, positions) in zip(panels, shown_paths, strict=False):
        panel.fill(viewer.outline.real, viewer.outline.imag, color=BAND_COLOUR, linewidth=0)
        _draw_path(panel, viewer, positions, _get_path_colour(name))
        set_title(panel, name)

    posteriors = list(viewer.iterate_posteriors(path))
    edgelets = viewer.edgelets
    for panel, step in zip(panels[len(shown_paths) :], steps, strict=True):
        priorities = viewer.compute_priority(strategy, posteriors[step], path[:step])
        panel.imshow(priorities, "Greys", alpha=0.6, extent=_get_extent(viewer))
        bits = compute_entropies(posteriors[step])
        area = (0.4 * get_marker_size()) ** 2
        points = panel.scatter(edgelets.real, edgelets.imag, area, bits, vmin=0, vmax=3)
        _draw_path(panel, viewer, path[: step + 1], _get_path_colour(strategy))
        set_title(panel, f"{strategy}: priority for fixation {step + 1}")
    panels[-1].figure.colorbar(points, ax=panels[-1], label="Entropy (bits)", shrink=0.7)
    note_truncation(panels[0], len(shown_paths), len(paths), "paths")
    return panels


def plot_information(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot the information about a shape that each scan path has gained after each fixation.

    Parameters
    ----------
    table : pandas.DataFrame
        The table "information" of `fixations`.
    ax : Axes, optional
        The axes to draw in. By default, those of a new figure.

    Returns
    -------
    Axes
    """
    ax = get_axes(ax, 6.4, 4)
    curves = []
    for index, name in enumerate(table.columns[1:]):
        style = replace(get_condition_style(index), colour=_get_path_colour(name))
        curves.append(Curve(str(name), style, table["fixation"], table[name]))
    add_legend(ax, draw_curves(ax, curves))
    ax.set_xlabel("Fixations (count)")
    set_integer_ticks(ax)
    format_percent_axis(ax, "Initial entropy removed")
    return ax


def plot_gaze(
    recordings: Sequence[Recording], fixations: pd.DataFrame, *, ax: PanelAxes = None
) -> list[Axes]:
    """Plot each recording in the plane and over time. A circle's area is a fixation's duration.

    Parameters
    ----------
    recordings : sequence of Recording
        The result of `shape.read_gaze`.
    fixations : pandas.DataFrame
        The table "fixations" of `gaze`.
    ax : Axes or sequence of Axes, optional
        The plot has two panels per recording, and up to six recordings. One axes is divided among
        the panels. By default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    shown = recordings[:_MAX_RECORDINGS]
    panels = get_panels(ax, 2 * len(shown), 2, 5.5, 3 + 0.4 / max(len(shown), 1))
    fixation_colour = get_palette_colour(1)
    for plane, trace, recording in zip(panels[::2], panels[1::2], shown, strict=True):
        events = fixations[fixations["recording"] == recording.name]
        step = len(recording.seconds) // _MAX_TRACE_SAMPLES + 1
        degrees = recording.degrees[::step]
        plane.plot(*degrees.T, color=REFERENCE_COLOUR, linewidth=get_line_width(0.35))
        areas = 20 * get_marker_size() ** 2 * events["duration"].clip(upper=3)
        plane.scatter(events["x"], events["y"], areas, color=fixation_colour, alpha=0.5, zorder=3)
        plane.set(xlabel="x (degrees)", ylabel="y (degrees)")
        set_title(plane, recording.name)
        plane.set_aspect(1, "datalim")
        plane.yaxis.set_inverted(True)

        onset = recording.seconds[0]
        seconds = recording.seconds[::step] - onset
        handles = {}
        for index, name in enumerate("xy"):
            style = replace(get_condition_style(index), colour=get_palette_colour(2 * index))
            options = style.to_kwargs(marker="none", linewidth=get_line_width(0.6))
            (handles[name],) = trace.plot(seconds, degrees[:, index], **options)
        handles["fixation"] = trace.broken_barh(
            np.column_stack([events["start"] - onset, events["duration"]]),
            (0, 1),
            transform=trace.get_xaxis_transform(),
            color=fixation_colour,
            alpha=0.13,
            linewidth=0,
        )
        trace.set(xlabel="Time (s)", ylabel="Position (degrees)")
    add_legend(panels[1], handles)
    note_truncation(panels[0], len(shown), len(recordings), "recordings")
    return panels


def _draw_component(ax: Axes, pca: TangentPca, index: int) -> None:
    deviation = pca.scores[:, index].std()
    extremes = pca.mean + np.multiply.outer([-3, 3], pca.components[index]) * deviation
    ax.plot(*extremes.transpose(2, 0, 1), color=REFERENCE_COLOUR, linewidth=get_line_width(0.7))
    points = {"linestyle": "none", "markersize": 0.7 * get_marker_size()}
    ax.plot(*pca.mean.T, marker="o", color=REFERENCE_COLOUR, **points)
    ax.plot(*extremes[1].T, marker="^", color=get_palette_colour(8), **points)
    set_title(ax, f"Component {index + 1} ({pca.variance_fractions[index]:.1%}), ±3 SD")


def plot_landmarks(
    aligned: np.ndarray, pca: TangentPca, groups: np.ndarray, *, ax: PanelAxes = None
) -> list[Axes]:
    """Plot aligned landmarks, the specimens' scores, and the first two principal components.

    In a component's panel, circles are the mean shape and triangles are 3 SD above it.

    Parameters
    ----------
    aligned : ndarray of shape (specimens, landmarks, 2)
        Landmarks after Procrustes alignment.
    pca : TangentPca
        Their principal components in the tangent space.
    groups : ndarray of shape (specimens,)
        Each specimen's group.
    ax : Axes or sequence of Axes, optional
        The plot has two panels, and one for each of up to two components. One axes is divided among
        the panels. By default, a new figure is made.

    Returns
    -------
    list of Axes
    """
    panels = get_panels(ax, 2 + min(len(pca.components), 2), 2, 5, 4)
    landmark_panel, score_panel, *component_panels = panels
    groups = np.asarray(groups)
    scores = np.pad(pca.scores, ((0, 0), (0, 2)))
    series = []
    for index, name in enumerate(np.unique(groups)):
        style = get_condition_style(index)
        options = style.to_kwargs(linestyle="none", markersize=0.4 * get_marker_size(), alpha=0.5)
        landmark_panel.plot(*aligned[groups == name].reshape(-1, 2).T, **options)
        series.append(Curve(str(name), style, *scores[groups == name, :2].T))
    for number, position in enumerate(pca.mean[:_MAX_NUMBERED_LANDMARKS], 1):
        right_edge = (aligned[:, number - 1, 0].max(), position[1])
        landmark_panel.annotate(
            str(number), right_edge, (0.3, 0), textcoords="offset fontsize", va="center"
        )
    set_title(landmark_panel, "Aligned landmarks")
    add_legend(score_panel, draw_points(score_panel, series))
    score_panel.set(xlabel="Component 1 (shape distance)", ylabel="Component 2 (shape distance)")
    score_panel.xaxis.set_major_locator(MaxNLocator(6))
    set_title(score_panel, "Specimens in the tangent space")
    for index, panel in enumerate(component_panels):
        _draw_component(panel, pca, index)
    for panel in (landmark_panel, *component_panels):
        panel.set(xlabel="x (centroid sizes)", ylabel="y (centroid sizes)")
        panel.set_aspect(1, "datalim")
    return panels
