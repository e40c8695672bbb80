"""Silhouettes as masks, and their outlines as complex points x + iy, with y down."""

import os
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

from glancelab.data.images import ImageSource, as_grey, decode_image, read_alpha_channel
from glancelab.data.tables.files import read_table
from glancelab.data.tables.values import parse_numbers
from glancelab.data.tables.workbooks import WORKBOOK_SUFFIXES
from glancelab.errors import GlancelabError

type MaskSource = ImageSource | Sequence[Sequence[float]]

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES})
_RASTER_SIDE = 512


def read_mask(source: MaskSource) -> np.ndarray:
    """Read a silhouette as a Boolean mask.

    Parameters
    ----------
    source : path, array-like or PIL.Image.Image
        An image of either polarity or with transparency. Or an outline, as points of shape (n, 2)
        or a table with the columns `x` and `y`, which is rasterized at 512 × 512 pixels.

    Returns
    -------
    ndarray of bool, shape (height, width)
        True inside the shape.
    """
    prefix = ""
    if isinstance(source, str | os.PathLike):
        prefix = f"{source}: "
        if Path(source).suffix.lower() in TABLE_SUFFIXES:
            table = read_table(source, {"x": (), "y": ()})
            source = np.column_stack([parse_numbers(table, axis) for axis in "xy"])
    elif isinstance(source, Sequence):
        source = np.asarray(source)
    if isinstance(source, np.ndarray) and source.ndim == 2 and source.shape[1] == 2:
        if len(source) < 3 or not np.isfinite(source).all():
            raise GlancelabError(
                f"{prefix}An outline needs three or more points, all of them numbers."
            )
        mask = fill_polygon(fit_to_square(as_complex(source), _RASTER_SIDE), (_RASTER_SIDE,) * 2)
    else:
        mask = _threshold_foreground(source)
    if np.count_nonzero(mask) < 4:
        raise GlancelabError(
            f"{prefix}The mask is empty. A silhouette must differ from its background."
        )
    return mask


def _read_levels(source: ImageSource) -> np.ndarray:
    """Return the alpha channel if there is one, and otherwise the grey levels."""
    if isinstance(source, np.ndarray) and source.ndim == 2:
        return source
    alpha = read_alpha_channel(source)
    if alpha is not None:
        return alpha
    pixels = decode_image(source)
    return pixels if pixels.ndim == 2 else as_grey(pixels)


def _threshold_foreground(source: ImageSource) -> np.ndarray:
    """Threshold at the mid-range. The foreground is dark if the image's border is mostly light."""
    levels = _read_levels(source)
    threshold = (float(levels.min()) + float(levels.max())) / 2 if levels.size else np.nan
    if not np.isfinite(threshold):
        raise GlancelabError("The mask is empty, or holds NaN.")
    is_light = levels > threshold
    border = np.concatenate([is_light[0], is_light[-1], is_light[:, 0], is_light[:, -1]])
    return ~is_light if border.mean() > 0.75 else is_light


def as_pairs(points: np.ndarray) -> np.ndarray:
    """Convert complex points to an array whose last axis is (x, y)."""
    return np.stack([points.real, points.imag], axis=-1)


def as_complex(pairs: np.ndarray) -> np.ndarray:
    """Convert an array whose last axis is (x, y) to complex points."""
    return pairs @ np.array([1, 1j])


def measure_bounds(points: np.ndarray) -> tuple[complex, float]:
    """Return the centre and the longer side of the bounding box of `points`."""
    low = complex(points.real.min(), points.imag.min())
    high = complex(points.real.max(), points.imag.max())
    return (low + high) / 2, max((high - low).real, (high - low).imag)


def fit_to_square(points: np.ndarray, side: int, fraction: float = 0.92) -> np.ndarray:
    """Centre `points` in a square of `side` pixels; their longer extent is `fraction` of it."""
    centre, extent = measure_bounds(points)
    return (points - centre) * fraction * side / max(extent, 1e-300) + (side - 1) / 2 * (1 + 1j)


def paint_polygon(canvas: np.ndarray, points: np.ndarray, value: int) -> None:
    """Set the pixels of `canvas` inside the polygon to `value`, with 1/16 pixel precision."""
    cv2.fillPoly(canvas, [np.rint(16 * as_pairs(points)).astype(np.int32)], value, shift=4)


def fill_polygon(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return a Boolean mask of `shape` that is True inside the polygon."""
    canvas = np.zeros(shape, np.uint8)
    paint_polygon(canvas, points, 1)
    return canvas.astype(bool)


def compute_signed_area(points: np.ndarray) -> float:
    """Return the polygon's signed area, by the shoelace formula."""
    return float(np.sum((points.conj() * np.roll(points, -1)).imag) / 2)


def resample_outline(points: np.ndarray, count: int) -> np.ndarray:
    """Return `count` evenly spaced points on a closed outline, ordered for a positive area."""
    if compute_signed_area(points) < 0:
        points = points[::-1]
    closed = np.append(points, points[0])
    arc_lengths = np.append(0, np.cumsum(np.abs(np.diff(closed))))
    return np.interp(np.linspace(0, arc_lengths[-1], count, endpoint=False), arc_lengths, closed)


def find_contours(mask: np.ndarray) -> list[np.ndarray]:
    """Return the outer boundary pixels of each connected region, the largest region first."""
    pixels = np.ascontiguousarray(mask).view(np.uint8)
    contours, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    by_size = sorted(contours, key=lambda contour: -cv2.contourArea(contour) - len(contour) / 2)
    return [as_complex(contour[:, 0]) for contour in by_size]


def smooth_outline(contour: np.ndarray, count: int) -> np.ndarray:
    """Return `count` points on `contour`, smoothed and offset outwards by half a pixel."""
    dense = resample_outline(contour, max(2 * len(contour), 4 * count))
    spacing = max(np.abs(np.diff(dense)).mean(), 1e-9)
    # The area sets the scale, because noise inflates the length of a ragged edge.
    sigma = max(abs(compute_signed_area(dense)) ** 0.5 / 150, 1) / spacing
    max_sigma = len(dense) / 30
    smoothed = ndimage.gaussian_filter1d(dense, min(sigma, max_sigma), mode="wrap")
    # Pixel steps add under a tenth to the length of a clean edge.
    is_ragged = spacing > 1.25 * np.abs(np.diff(smoothed)).mean()
    if is_ragged:
        smoothed = ndimage.gaussian_filter1d(dense, min(4 * sigma, max_sigma), mode="wrap")
    normals = -1j * np.exp(1j * np.angle(np.roll(smoothed, -1) - np.roll(smoothed, 1)))
    return resample_outline(smoothed + 0.5 * normals, count)


def extract_outline(mask: np.ndarray, count: int) -> np.ndarray:
    """Return `count` points on the smoothed outline of the largest region of `mask`."""
    return smooth_outline(find_contours(mask)[0], count)
