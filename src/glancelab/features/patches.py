"""Extraction of image regions, resampled to a common resolution."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from glancelab.compute.kernels import compile_kernel


@compile_kernel
def _compute_weights(
    centre: float, span: float, first_taps: np.ndarray, weights: np.ndarray
) -> int:
    """Write the triangular resampling filter of one axis, and return its number of taps.

    When downsampling, the filter widens to prevent aliasing.
    """
    side = first_taps.size
    pitch = span / side
    radius = max(pitch, 1.0)
    tap_count = int(np.ceil(2 * radius))
    for i in range(side):
        position = centre + (i - (side - 1) / 2) * pitch
        first_taps[i] = int(np.floor(position - radius)) + 1
        total = 0.0
        for t in range(tap_count):
            weights[i, t] = max(0.0, 1 - abs(first_taps[i] + t - position) / radius)
            total += weights[i, t]
        for t in range(tap_count):
            weights[i, t] /= total
    return tap_count


@compile_kernel
def _resample_rows(
    source: np.ndarray,
    offset: int,
    first_taps: np.ndarray,
    weights: np.ndarray,
    tap_count: int,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    """Resample columns `start:stop` of `source` vertically, and write them transposed to `out`."""
    line = np.empty(stop - start, np.float32)
    for i in range(first_taps.size):
        line[:] = 0
        for t in range(tap_count):
            row = np.uint64(min(max(first_taps[i] + t - offset, 0), len(source) - 1))
            weight = weights[i, t]
            for x in range(line.size):
                line[x] += weight * source[row, np.uint64(start + x)]
        for x in range(line.size):
            out[x, i] = line[x]


@compile_kernel
def _resample_regions(grey: np.ndarray, regions: np.ndarray, side: int) -> np.ndarray:
    width = grey.shape[1]
    patches = np.empty((len(regions), side, side), np.float32)
    max_taps = 2
    for n in range(len(regions)):
        max_taps = max(max_taps, int(np.ceil(2 * regions[n, 2] / side)) + 1)
    row_weights = np.empty((side, max_taps), np.float32)
    column_weights = np.empty((side, max_taps), np.float32)
    tops, lefts = np.empty(side, np.int64), np.empty(side, np.int64)
    transposed = np.empty((width, side), np.float32)
    for n in range(len(regions)):
        _compute_weights(regions[n, 1], regions[n, 2], tops, row_weights)
        tap_count = _compute_weights(regions[n, 0], regions[n, 2], lefts, column_weights)
        start = min(max(lefts[0], 0), width - 1)
        stop = min(max(lefts[side - 1] + tap_count, start + 1), width)
        _resample_rows(grey, 0, tops, row_weights, tap_count, start, stop, transposed)
        _resample_rows(
            transposed[: stop - start], start, lefts, column_weights, tap_count, 0, side, patches[n]
        )
    return patches


def resample_window(
    image: np.ndarray, bounds: ArrayLike, size: ArrayLike, margin: int = 0
) -> np.ndarray:
    """Return the box `bounds` (x, y, width, height), resampled to `size` (width, height).

    The result includes `margin` output pixels of context on each side.
    """
    corner, extent = np.asarray(bounds).reshape(2, 2).astype(float)
    window_size = np.asarray(size)
    # A large box is supersampled and then averaged, to prevent aliasing.
    supersampling = int(np.clip(np.max(np.abs(extent) / window_size), 1, 8))
    pitch = extent / window_size / supersampling
    output_size = window_size + 2 * margin
    origin = corner + (0.5 - margin * supersampling) * pitch - 0.5
    pixels = cv2.warpAffine(
        image,
        np.column_stack([np.diag(pitch), origin]),
        output_size * supersampling,
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    if supersampling == 1:
        return pixels
    return cv2.resize(pixels, output_size, interpolation=cv2.INTER_AREA)


def resample_patches(
    grey: np.ndarray, regions: np.ndarray, side: int, scale: float = 1
) -> np.ndarray:
    """Return anti-aliased (n, side, side) patches of regions (x, y, size), enlarged by `scale`.

    Beyond the border, the image's edge pixels repeat.
    """
    squares = np.asarray(regions, dtype=np.float64).reshape(-1, 3) * (1, 1, scale)
    return _resample_regions(np.ascontiguousarray(grey, dtype=np.float32), squares, side)
