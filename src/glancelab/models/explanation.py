"""The evidence for a model's prediction, as plain data that `report` draws."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

_WINDOWS_PER_SIDE = 9


@dataclass(frozen=True)
class Panel:
    """One image of an explanation, with its overlays.

    Attributes
    ----------
    title : str
        The caption.
    image : ndarray of shape (height, width) or (height, width, 3)
        Intensities from 0 to 1.
    evidence : ndarray of shape (rows, columns) or None
        A map that covers the image. Positive values support the predicted label.
    boxes : ndarray of shape (boxes, 4) or None
        Rows of (x, y, size, weight): each box's centre and side in pixels, and its importance.
    links : ndarray of shape (links, 4) or None
        Rows of (x, y, x, y): the ends of line segments, in pixels.
    """

    title: str
    image: np.ndarray
    evidence: np.ndarray | None = None
    boxes: np.ndarray | None = None
    links: np.ndarray | None = None


@dataclass(frozen=True)
class Explanation:
    """The evidence for one image's predicted label.

    Attributes
    ----------
    image : str
        The image's name.
    label : object
        The predicted label.
    runner_up : object
        The label with the second-highest score.
    score : float
        The score of `label`.
    panels : list of Panel
        The images that show the evidence.
    """

    image: str
    label: object
    runner_up: object
    score: float
    panels: list[Panel] = field(repr=False)


def render_edge_strokes(weights: np.ndarray, angle_range: float, cell_side: int) -> np.ndarray:
    """Render (rows, columns, bins) gradient weights as strokes along the corresponding edges.

    The bins cover 0 to `angle_range` radians, and each cell gets `cell_side` pixels.
    """
    y, x = np.indices((cell_side, cell_side)) - cell_side // 2
    angles = np.linspace(0, angle_range, weights.shape[2], endpoint=False)
    normal_offsets = np.multiply.outer(np.cos(angles), x) + np.multiply.outer(np.sin(angles), y)
    strokes = np.exp(-(normal_offsets**2)) * (np.hypot(x, y) < cell_side // 2)
    cells = np.tensordot(np.maximum(weights, 0) ** 2, strokes, 1)
    image = cells.swapaxes(1, 2).reshape(cell_side * len(cells), -1)
    return np.minimum(image / max(np.quantile(image, 0.995), 1e-12), 1)


def compute_occlusion_evidence(
    margin: Callable[[np.ndarray], np.ndarray],
    intact_vector: np.ndarray,
    encode_without_window: Callable[[float, float, float], np.ndarray],
) -> np.ndarray:
    """Return the decrease in `margin` when each window of a square grid is removed.

    `encode_without_window(x, y, radius)` takes fractions of the image's width and height.
    """
    centres = (np.arange(_WINDOWS_PER_SIDE) + 0.5) / _WINDOWS_PER_SIDE
    radius = 1 / _WINDOWS_PER_SIDE
    occluded_margins = [
        margin(np.array([encode_without_window(x, y, radius) for x in centres])) for y in centres
    ]
    return margin(intact_vector[None]) - np.array(occluded_margins)
