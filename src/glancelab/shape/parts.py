"""Segmentation of a silhouette into parts."""

import cv2
import numpy as np
lazy from scipy.spatial import KDTree

from glancelab.errors import GlancelabError, make_unknown_name_error
from glancelab.shape.chords import OUTLINE_POINT_COUNT, Chords, Cuts, split_indices
from glancelab.shape.cut_rules import RULES
from glancelab.shape.cut_score import find_learned_cuts
from glancelab.shape.outlines import (
    MaskSource,
    compute_signed_area,
    find_contours,
    paint_polygon,
    read_mask,
    smooth_outline,
)

METHODS = ("learned", *RULES)
# A region below this fraction of the largest region's area joins the nearest part.
_MIN_REGION_FRACTION = 0.01
_MAX_REGIONS = 50


def find_cuts(outline: np.ndarray, method: str = "learned", category: str | None = None) -> Cuts:
    """Return the cuts of `outline`. The learned method is never fitted to `category`."""
    if method not in METHODS:
        raise make_unknown_name_error("method", method, METHODS)
    chords = Chords.from_outline(outline)
    return find_learned_cuts(chords, category) if method == "learned" else RULES[method](chords)


def _fill_from_nearest(labels: np.ndarray, mask: np.ndarray) -> None:
    """Give each unlabelled pixel of `mask` the label of the nearest labelled pixel."""
    unlabelled = np.argwhere(mask & (labels == 0))
    if not len(unlabelled):
        return
    is_labelled = labels > 0
    is_edge = cv2.morphologyEx(is_labelled.view(np.uint8), cv2.MORPH_GRADIENT, None)
    boundary = np.argwhere(is_edge & is_labelled)
    if len(boundary):
        nearest = boundary[KDTree(boundary).query(unlabelled)[1]]
        labels[tuple(unlabelled.T)] = labels[tuple(nearest.T)]
    else:
        labels[tuple(unlabelled.T)] = 1


def label_parts(mask: np.ndarray, polygons: list[np.ndarray]) -> np.ndarray:
    """Label the pixels of `mask` from 1 by their nearest polygon, the largest polygon first."""
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    window = np.s_[y : y + height, x : x + width]
    canvas = np.zeros((height, width), np.int32)
    for label, polygon in enumerate(sorted(polygons, key=compute_signed_area, reverse=True), 1):
        paint_polygon(canvas, polygon - complex(x, y), label)
    _fill_from_nearest(canvas, mask[window])
    is_used = np.bincount(canvas[mask[window]], minlength=len(polygons) + 1) > 0
    labels = np.zeros(mask.shape, np.int32)
    labels[window] = np.cumsum(is_used, dtype=np.int32)[canvas] * mask[window]
    return labels


def split_outline(outline: np.ndarray, cuts: Cuts) -> list[np.ndarray]:
    """Return the polygon of each part that `cuts` produce."""
    return [outline[indices] for indices in split_indices(len(outline), cuts)]


def segment_parts(mask: MaskSource, method: str = "learned") -> np.ndarray:
    """Segment a silhouette into parts.

    Each connected region is cut separately, as if it had no holes.

    Parameters
    ----------
    mask : path, array-like or PIL.Image.Image
        A silhouette or an outline, as for `read_mask`, with at most 50 regions.
    method : str, default "learned"
        One of "learned", "convexity", "minima", "limbs", "necks", "short-cuts" and "none".

    Returns
    -------
    ndarray of int32, shape (height, width)
        0 outside the shape. Parts are numbered from 1, the largest first.
    """
    foreground = read_mask(mask)
    contours = find_contours(foreground)
    areas = np.array([abs(compute_signed_area(contour)) + len(contour) / 2 for contour in contours])
    region_count = int(np.sum(areas >= _MIN_REGION_FRACTION * areas[0]))
    if region_count > _MAX_REGIONS:
        raise GlancelabError(
            f"The mask has {region_count:,} separate regions; a silhouette may have at most "
            f"{_MAX_REGIONS}."
        )
    polygons = []
    for contour in contours[:region_count]:
        outline = smooth_outline(contour, OUTLINE_POINT_COUNT)
        polygons += split_outline(outline, find_cuts(outline, method))
    return label_parts(foreground, polygons)
