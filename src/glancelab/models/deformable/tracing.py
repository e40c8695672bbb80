"""Reducing an image to curves: the skeleton of its ink, its outline, or its edges."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
lazy from skimage.morphology import skeletonize

type ShapeKind = Literal["drawings", "silhouettes"]

# Ink is cropped and resized to this longer side, so position and scale have no effect.
_INK_SIDE = 112
_MARGIN = 6
_MIN_CONTRAST = 0.02
# An image is a photograph if a larger fraction of its pixels is neither ink nor background.
_MAX_MIDTONE_FRACTION = 0.2
_MIDTONE_LEVELS = slice(39, 179)
_EDGE_SIDE = 160
_EDGE_BLUR_PIXELS = 2.0
# Canny's upper threshold is this quantile of the gradient magnitude.
_EDGE_QUANTILE = 0.8
# Components under this fraction of the ink's area are noise.
_MIN_COMPONENT_FRACTION = 0.002
# Among drawings, ink of a larger `thickness` is a solid figure, which has no strokes.
_SOLID_THICKNESS = 0.65
# Closing removes the cracks and interior lines of a silhouette.
_CLOSING_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (11, 11))


@dataclass(frozen=True, eq=False)
class Ink:
    """The figure of an image, cropped and resized.

    Attributes
    ----------
    mask : ndarray of shape (height, width), uint8
        1 for ink. It is all zeros if the image is blank.
    is_edge_map : bool
        Whether the image is a photograph, whose edges are the ink.
    """

    mask: np.ndarray
    is_edge_map: bool = False

    @property
    def thickness(self) -> float:
        """The radius of the largest disc inside the ink, divided by the ink's RMS radius."""
        moments = cv2.moments(self.mask, binaryImage=True)
        if self.is_edge_map or moments["m00"] < 2:
            return 0.0
        rms_radius = np.sqrt((moments["mu20"] + moments["mu02"]) / moments["m00"])
        return float(cv2.distanceTransform(self.mask, cv2.DIST_L2, 5).max() / rms_radius)

    def trace_curves(self, kind: ShapeKind) -> np.ndarray:
        """Return the pixels of the skeleton or the outline as complex x + iy, of shape (n,)."""
        if self.is_edge_map:
            curves = self.mask
        elif kind == "silhouettes" or self.thickness > _SOLID_THICKNESS:
            closed = cv2.morphologyEx(self.mask, cv2.MORPH_CLOSE, _CLOSING_KERNEL)
            contours, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
            curves = cv2.drawContours(np.zeros_like(closed), contours, -1, 1)
        else:
            curves = skeletonize(self.mask > 0)
        rows, columns = np.nonzero(curves)
        return columns + 1j * rows


def _resize_to_side(image: np.ndarray, side: int) -> np.ndarray:
    factor = side / max(image.shape)
    size = [max(round(extent * factor), 1) for extent in image.shape[::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR)


def _detect_edges(contrast: np.ndarray) -> np.ndarray:
    """Return Canny's edges, with thresholds relative to the image's own gradients."""
    blurred = cv2.GaussianBlur(_resize_to_side(contrast, _EDGE_SIDE), (0, 0), _EDGE_BLUR_PIXELS)
    dx, dy = (cv2.Sobel(blurred * 2000, cv2.CV_32F, order, 1 - order) for order in (1, 0))
    threshold = max(float(np.quantile(np.hypot(dx, dy), _EDGE_QUANTILE)), 1)
    edges = cv2.Canny(
        dx.astype(np.int16), dy.astype(np.int16), threshold / 2, threshold, L2gradient=True
    )
    return np.pad(np.minimum(edges, 1), _MARGIN)


def _remove_specks(mask: np.ndarray) -> np.ndarray:
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask)
    areas = statistics[1:, cv2.CC_STAT_AREA]
    min_area = min(_MIN_COMPONENT_FRACTION * areas.sum(), areas.max())
    return np.r_[False, areas >= min_area].astype(np.uint8)[labels]


def _crop_and_resize(mask: np.ndarray) -> np.ndarray:
    left, top, width, height = cv2.boundingRect(mask)
    cropped = mask[top : top + height, left : left + width].astype(np.float32)
    coverage = _resize_to_side(cropped, _INK_SIDE)
    # A line that is one pixel wide must survive a reduction.
    min_coverage = 0.45 * min(_INK_SIDE / max(width, height), 1)
    return np.pad((coverage > min_coverage).astype(np.uint8), _MARGIN)


def _is_photograph(levels: np.ndarray) -> bool:
    """Return whether many of the uint8 contrast `levels` are midtones, other than one flat tone."""
    counts = np.bincount(levels.ravel(), minlength=256)[_MIDTONE_LEVELS]
    return bool(counts.sum() - counts.max() > _MAX_MIDTONE_FRACTION * levels.size)


def extract_ink(grey: np.ndarray) -> Ink:
    """Separate the figure of a (height, width) float32 image from its background.

    The background's level is the median of the border, so polarity has no effect.
    """
    border = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    difference = grey - np.sort(border)[len(border) // 2]
    contrast = np.abs(difference)
    max_contrast = float(contrast.max())
    if max_contrast < _MIN_CONTRAST:
        return Ink(np.zeros((_INK_SIDE, _INK_SIDE), np.uint8))
    levels = np.rint(contrast * (255 / max_contrast)).astype(np.uint8)
    if _is_photograph(levels):
        return Ink(_detect_edges(difference / max_contrast), is_edge_map=True)
    # Ink lies on one side of the background's level, and an occluder may lie on the other.
    levels[difference * difference.flat[contrast.argmax()] < 0] = 0
    _, mask = cv2.threshold(levels, 0, 1, cv2.THRESH_BINARY + cv2.THRESH_OTSU)
    return Ink(_crop_and_resize(_remove_specks(mask)))
