"""Explanation panels: a category's parts in an image, and their learned shape and appearance."""

from itertools import batched

import cv2
import numpy as np

from glancelab.data.image_records import ImageRecord
from glancelab.models.constellation.category import SHAPE_VARIANCE_FLOOR
from glancelab.models.constellation.encoder import ConstellationEncoder, RegionExtractor
from glancelab.models.constellation.regions import PATCH_SIDE
from glancelab.models.constellation.star import StarStructure
from glancelab.models.explanation import Panel, render_edge_strokes

# Light enough to be visible on a photograph. A part has the same colour in every panel.
_PART_COLOURS = np.array(
    [(230, 60, 50), (40, 160, 240), (60, 190, 90), (250, 180, 30), (200, 90, 220), (30, 200, 200)]
)
_PANEL_SIDE = 360
_TILE_SIDE = 88


def _get_part_colour(part: int) -> list[int]:
    return _PART_COLOURS[part % len(_PART_COLOURS)].tolist()


def _draw_part(
    canvas: np.ndarray, part: int, centre: np.ndarray, radii: np.ndarray, degrees: float = 0
) -> None:
    """Draw an ellipse with the part's number at its centre."""
    x, y = np.rint(centre).astype(int).tolist()
    axes = np.rint(radii).astype(int).tolist()
    colour = _get_part_colour(part)
    cv2.ellipse(canvas, (x, y), axes, degrees, 0, 360, colour, 2, cv2.LINE_AA)
    cv2.putText(canvas, str(part + 1), (x - 6, y + 5), 0, 0.5, colour, 2, cv2.LINE_AA)


def draw_best_hypothesis(
    encoder: ConstellationEncoder, category_index: int, record: ImageRecord
) -> Panel:
    """Return the image with a circle around each visible part of the best hypothesis."""
    regions = encoder.region_extractor(record)
    structure = encoder.region_extractor.structure
    grey = record.pixels(grey=True, sides=(_PANEL_SIDE, _PANEL_SIDE))
    canvas = np.dstack([(255 * grey).astype(np.uint8)] * 3)
    scale = _PANEL_SIDE / max(regions.size)
    if structure.has_enough_regions(regions):
        # A star's regions overlap, so only their centres are circled.
        radius_scale = scale / (5 if isinstance(structure, StarStructure) else 2)
        parameters = structure.pack_parameters(encoder.make_category_mixture(category_index))
        _, rows = structure.find_best_hypothesis(regions, parameters)  # type: ignore[arg-type]
        for part, row in enumerate(rows):
            if row >= 0:
                radii = regions.geometry[row, [2, 2]] * radius_scale
                _draw_part(canvas, part, regions.geometry[row, :2] * scale, radii)
    return Panel("The best hypothesis of the likeliest category", canvas / 255)


def _compute_part_moments(
    encoder: ConstellationEncoder, category_index: int, component: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (parts, 2) mean positions and their (parts, 2, 2) covariances."""
    category = encoder.categories[category_index]
    if encoder.method == "ml":
        means, covariances = category.statistics.shape.estimate_moments(SHAPE_VARIANCE_FLOOR)
    else:
        posterior, _ = category.compute_posteriors()
        means = posterior.m
        covariances = posterior.B / posterior.a[..., None, None]
    mean = means[component]
    covariance = covariances[component]
    if isinstance(encoder.region_extractor.structure, StarStructure):
        return mean[:, :2, 0], covariance[:, :2, 0] * np.eye(2)
    # The first part is the origin of the others.
    blocks = [covariance[i : i + 2, i : i + 2] for i in range(0, len(mean), 2)]
    return np.vstack([(0, 0), mean.reshape(-1, 2)]), np.array([0 * blocks[0], *blocks])


def _draw_shape(means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    variances, eigenvectors = np.linalg.eigh(covariances)
    radii = np.sqrt(np.abs(variances))
    lower = (means - radii[:, 1:]).min(axis=0)
    upper = (means + radii[:, 1:]).max(axis=0)
    scale = 0.85 * _PANEL_SIDE / max((upper - lower).max(), 1e-3)
    canvas = np.full((_PANEL_SIDE, _PANEL_SIDE, 3), 255, np.uint8)
    for part, (mean, part_radii, axes) in enumerate(zip(means, radii, eigenvectors, strict=True)):
        centre = (mean - (lower + upper) / 2) * scale + _PANEL_SIDE / 2
        degrees = np.degrees(np.arctan2(axes[1, 0], axes[0, 0]))
        _draw_part(canvas, part, centre, part_radii * scale, degrees)
    return canvas


def _draw_appearance(extractor: RegionExtractor, appearance: np.ndarray) -> np.ndarray:
    """Draw a patch; for SIFT, a stroke along each edge that is stronger than in the background."""
    values = (appearance * extractor.deviation) @ np.linalg.pinv(extractor.basis.axes)
    if len(values) == PATCH_SIDE**2:
        tile = 0.5 + values.reshape(PATCH_SIDE, PATCH_SIDE) / max(2 * np.abs(values).max(), 1e-9)
    else:
        tile = render_edge_strokes(values.reshape(4, 4, 8), 2 * np.pi, 21)
    return np.dstack([255 * cv2.resize(tile, (_TILE_SIDE, _TILE_SIDE))] * 3)


def draw_learned_parts(encoder: ConstellationEncoder, category_index: int) -> list[Panel]:
    """Return the shape and appearance panels of the component with the most examples."""
    component = int(encoder.categories[category_index].statistics.image_counts.argmax())
    appearances = encoder.make_category_mixture(category_index).appearance.mean[component, ..., 0]
    blank_tile = np.full((_TILE_SIDE + 12, _TILE_SIDE + 12, 3), 255.0)
    tiles = []
    for part, appearance in enumerate(appearances):
        tile = blank_tile.copy()
        tile[2:-2, 2:-2] = _get_part_colour(part)
        tile[6:-6, 6:-6] = _draw_appearance(encoder.region_extractor, appearance)
        tiles.append(tile)
    column_count = int(np.ceil(len(tiles) ** 0.5))
    tiles += [blank_tile] * (-len(tiles) % column_count)
    grid = np.vstack([np.hstack(row) for row in batched(tiles, column_count, strict=True)])
    shape = _draw_shape(*_compute_part_moments(encoder, category_index, component))
    return [
        Panel("Shape: each part's mean position, and one standard deviation", shape / 255),
        Panel("Appearance: each part's mean", grid / 255),
    ]
