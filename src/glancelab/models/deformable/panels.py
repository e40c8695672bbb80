"""The panels of an explanation: an example's warp, and the image that it synthesises."""

import cv2
import numpy as np

from glancelab.models.deformable.examples import ExampleClassifier
from glancelab.models.deformable.kernels import fit_warp
from glancelab.models.deformable.matching import WARP_CONFIG, Matches
from glancelab.models.deformable.point_sets import (
    get_pose_matrices,
    interpolate_modes,
    make_point_set,
    normalize_curve,
)
from glancelab.models.explanation import Panel

_SIDE = 400
_GRID_LINE_COUNT = 11
_SAMPLES_PER_GRID_LINE = 40
_GRID_COLOUR = (205, 205, 205)
_IMAGE_COLOUR = (40, 40, 40)
_EXAMPLE_COLOUR = (120, 170, 225)
_SYNTHESIS_COLOUR = (225, 70, 40)


def _as_positions(pixels: np.ndarray) -> np.ndarray:
    curve = normalize_curve(pixels)
    return np.array([curve.real, curve.imag])


def _make_grid(positions: np.ndarray) -> np.ndarray:
    """Return the (2, n) samples of grid lines that cover the (2, m) `positions`."""
    lower = positions.min(axis=1, keepdims=True) - 0.1
    upper = positions.max(axis=1, keepdims=True) + 0.1
    lines = np.meshgrid(
        np.linspace(0, 1, _SAMPLES_PER_GRID_LINE), np.linspace(0, 1, _GRID_LINE_COUNT)
    )
    fractions = np.reshape(lines, (2, -1))
    return lower + (upper - lower) * np.hstack([fractions, fractions[::-1]])


def _render_curves(
    layers: list[tuple[np.ndarray, tuple[int, int, int]]],
    radius: float,
    grid: np.ndarray | None = None,
) -> np.ndarray:
    """Draw `grid`, then each (positions, colour) layer, on a square from −`radius` to `radius`."""

    def convert_to_pixels(positions: np.ndarray) -> np.ndarray:
        return np.rint((positions.T / radius + 1) * _SIDE / 2).astype(np.int32, order="C")

    canvas = np.full((_SIDE, _SIDE, 3), 255, np.uint8)
    if grid is not None:
        lines = convert_to_pixels(grid).reshape(-1, _SAMPLES_PER_GRID_LINE, 2)
        cv2.polylines(canvas, list(lines), False, _GRID_COLOUR, 1, cv2.LINE_AA)
    for positions, colour in layers:
        for x, y in convert_to_pixels(positions).tolist():
            cv2.circle(canvas, (x, y), 2, colour, cv2.FILLED, cv2.LINE_AA)
    return canvas / 255


def render_warp(
    classifier: ExampleClassifier,
    pixels: np.ndarray,
    matches: Matches,
    class_index: int,
    label: object,
) -> list[Panel]:
    """Return the warp of a class's best example onto the curve `pixels`, and its synthesis.

    There are no panels if the image or that example is blank.
    """
    indices = np.flatnonzero(classifier.labels == class_index)
    index = int(indices[matches.costs[indices].argmin()])
    point_set = make_point_set(pixels)
    if not point_set.any() or classifier.shapes.is_blank[index]:
        return []
    pose_matrix = get_pose_matrices()[matches.pose_indices[index]]
    source = classifier.point_sets[index]
    modes = classifier.shapes.bases[index, 0]
    coefficients = fit_warp(source, modes, pose_matrix @ point_set, WARP_CONFIG)
    # The search rotates the image, and the panels show it upright.
    inverse_pose = pose_matrix[:2, :2].T

    def warp_positions(positions: np.ndarray) -> np.ndarray:
        displacements = coefficients @ interpolate_modes(source, modes, positions)
        return inverse_pose @ (positions + displacements)

    image = _as_positions(pixels)
    example = _as_positions(classifier.get_curve(index))
    synthesis = warp_positions(example)
    grid = warp_positions(_make_grid(example))
    radius = 1.05 * np.abs(np.hstack([image, example, grid])).max()
    synthesis_layer = (synthesis, _SYNTHESIS_COLOUR)
    return [
        Panel(
            f"Example of {label} (blue) and its warp (red)",
            _render_curves([(example, _EXAMPLE_COLOUR), synthesis_layer], radius, grid),
        ),
        Panel(
            f"Image (black), synthesised from {label} (red): cost {matches.costs[index]:.2f}",
            _render_curves([(image, _IMAGE_COLOUR), synthesis_layer], radius),
        ),
    ]
