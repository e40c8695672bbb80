"""Salient regions (Kadir and Brady 2001), written from the equations.

With p_s the 16-bin grey histogram of the disc of radius s, a region is a strict peak over s of

    H(s) = −Σ p_s ln p_s,    scored by    H(s) · s² / (2s − 1) · D(s),

where D(s) is Σ |p_r − p_(r−1)| averaged over r = s − 1, s and s + 1.

`saliency_bounds` gives an upper bound on every pixel's score. A pixel is scored exactly only when
its bound is the highest that remains, so the result is that of scoring every pixel exactly.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from glancelab.compute.kernels import compile_kernel, find_max
from glancelab.data.images import as_grey
from glancelab.errors import GlancelabError
from glancelab.features.saliency_bounds import BINS, compute_score_bounds

# One step down changes a count by at most the disc's width, which has to fit in a signed byte.
MAX_RADIUS = 62
# Entropy terms are tabulated as integers, whose sum does not depend on the order of the bins.
_ENTROPY_UNIT = 2.0**-28


class _DiscTables(NamedTuple):
    """Concentric discs. Disc k consists of the first `areas[k]` rows (dy, dx) of `offsets`."""

    radii: np.ndarray
    areas: np.ndarray
    offsets: np.ndarray
    # −p ln p in `_ENTROPY_UNIT`, by disc and pixel count.
    entropy_terms: np.ndarray


@lru_cache(maxsize=16)
def _tabulate_discs(min_radius: int, max_radius: int) -> _DiscTables:
    radii = np.arange(min_radius, max_radius + 1)
    offsets = np.indices((2 * max_radius + 1,) * 2).reshape(2, -1).T - max_radius
    squared_distances = np.sum(offsets**2, axis=1)
    order = np.argsort(squared_distances)
    areas = np.searchsorted(squared_distances[order], radii**2, side="right")
    probabilities = np.clip(np.arange(areas[-1] + 1) / areas[:, None], 1e-300, 1)
    entropy_terms = np.rint(-probabilities * np.log(probabilities) / _ENTROPY_UNIT)
    return _DiscTables(radii, areas, offsets[order], entropy_terms.astype(np.int32))


@compile_kernel
def _compute_scale_change(counts: np.ndarray, areas: np.ndarray, k: int) -> float:
    """Return D(s): Σ |p_r − p_(r−1)|, averaged over the three radii around index `k`."""
    total = 0.0
    for r in range(k - 1, k + 2):
        for b in range(BINS):
            total += abs(counts[r, b] / areas[r] - counts[r - 1, b] / areas[r - 1])
    return total / 3


@compile_kernel
def _score_pixel(levels: np.ndarray, y: int, x: int, discs: _DiscTables) -> tuple[float, int]:
    """Return a pixel's highest score and its radius, or zeros if its entropy has no peak."""
    radii, areas, offsets, entropy_terms = discs
    height, width = levels.shape
    max_radius = min(x, y, width - 1 - x, height - 1 - y)
    disc_count = min(max_radius - radii[0] + 1, radii.size)
    counts = np.zeros((disc_count, BINS), np.int64)
    entropies = np.zeros(disc_count, np.int64)
    for k in range(disc_count):
        for i in range(areas[k - 1] if k else 0, areas[k]):
            counts[k, levels[np.uint64(y + offsets[i, 0]), np.uint64(x + offsets[i, 1])]] += 1
        for b in range(BINS):
            if k:
                counts[k, b] += counts[k - 1, b]
            entropies[k] += entropy_terms[k, counts[k, b]]
    best_score = 0.0
    best_radius = 0
    for k in range(2, disc_count - 1):
        if entropies[k] > max(entropies[k - 1], entropies[k + 1]):
            weight = radii[k] ** 2 / (2 * radii[k] - 1) * _compute_scale_change(counts, areas, k)
            score = entropies[k] * _ENTROPY_UNIT * weight
            if score > best_score:
                best_score = score
                best_radius = radii[k]
    return best_score, best_radius


@compile_kernel
def _find_argmax(values: np.ndarray) -> int:
    maximum = find_max(values)
    index = 0
    while values[index] != maximum:
        index += 1
    return index


@compile_kernel
def _select_discs(
    levels: np.ndarray, scores: np.ndarray, discs: _DiscTables, count: int, spacing: float
) -> np.ndarray:
    """Repeatedly select the best disc, and zero the scores within `spacing` times its radius.

    `scores` starts as upper bounds. An entry is exact once the pixel has a radius.
    """
    height = len(scores)
    radii = np.zeros(scores.shape, np.uint8)
    row_maxima = np.empty(height, np.float32)
    for row in range(height):
        row_maxima[row] = find_max(scores[row])
    selected = np.empty((count, 4), np.float32)
    selected_count = 0
    while selected_count < count:
        y = _find_argmax(row_maxima)
        if row_maxima[y] <= 0:
            break
        x = _find_argmax(scores[y])
        if radii[y, x] == 0:
            scores[y, x], radii[y, x] = _score_pixel(levels, y, x, discs)
            row_maxima[y] = find_max(scores[y])
            continue
        disc = selected[selected_count]
        disc[0], disc[1], disc[2], disc[3] = x, y, radii[y, x], scores[y, x]
        selected_count += 1
        exclusion_radius = radii[y, x] * spacing
        for row in range(
            max(y - int(exclusion_radius), 0), min(y + int(exclusion_radius) + 1, height)
        ):
            half_width = int(np.sqrt(exclusion_radius * exclusion_radius - (row - y) ** 2))
            scores[row, max(x - half_width, 0) : x + half_width + 1] = 0
            row_maxima[row] = find_max(scores[row])
    return selected[:selected_count]


def kadir_brady(
    grey: np.ndarray, count: int = 200, radii: tuple[int, int] = (5, 15), spacing: float = 1
) -> np.ndarray:
    """Detect salient discs: those whose grey-level entropy peaks over scale.

    Parameters
    ----------
    grey : ndarray of shape (height, width)
        Pixels from 0 to 1. Colour is converted to luma.
    count : int, default=200
        The maximum number of discs. A constant image has none.
    radii : (int, int), default=(5, 15)
        The minimum and maximum radius in pixels, both inclusive, from 3 to 62.
    spacing : float, default=1
        No centre lies within `spacing` times the radius of a more salient disc.

    Returns
    -------
    ndarray of shape (n_discs, 4) and dtype float32
        Rows (x, y, radius, saliency), most salient first. Every disc lies inside the image.

    References
    ----------
    Kadir and Brady (2001). Saliency, scale and image description. IJCV 45.
    """
    if not 3 <= radii[0] <= radii[1] <= MAX_RADIUS:
        raise GlancelabError(f"radii must be an ordered pair from 3 to {MAX_RADIUS}; got {radii}.")
    levels = np.clip(as_grey(np.asarray(grey)) * BINS, 0, BINS - 1).astype(np.uint8)
    padded = np.pad(levels, 1, mode="edge")
    discs = _tabulate_discs(int(radii[0]) - 2, int(radii[1]) + 1)
    bounds = compute_score_bounds(padded, discs.radii, discs.areas)
    regions = _select_discs(padded, bounds, discs, count, float(spacing))
    regions[:, :2] -= 1
    return regions
