"""HMAX's S1 units: |P · G| / ‖P‖ for each image patch P and Gabor filter G.

A filter is symmetric under a 180° rotation, and its mirror image is also in the bank. So it is
the sum of a part that is even in both axes and a part that is odd in both, which it shares with its
mirror image, and each is needed on one quadrant only: a quarter of the multiplications.
"""

from functools import cache

import numpy as np

from glancelab.compute.kernels import compile_inner_kernel, compile_ordered_kernel
from glancelab.compute.lanes import (
    HAS_AVX512,
    LANE_COUNT,
    load_lanes,
    max_lanes,
    min_lanes,
    multiply_add,
    select_if_less,
    sqrt_lanes,
    store_lanes,
    zero_lanes,
)

ASPECT = 0.3
MAX_ORIENTATIONS = 12
_EVEN_PART_COUNT = MAX_ORIENTATIONS // 2 + 1
_CONVOLUTION_LANES = LANE_COUNT if HAS_AVX512 else LANE_COUNT // 2
# A patch whose norm is under half a grey level is black: normalising it would amplify noise.
MIN_PATCH_NORM = 0.002


@cache
def gabor_filters(size: int, sigma: float, wavelength: float, orientations: int) -> np.ndarray:
    """Return the Gabor filters of one scale of HMAX's S1 layer, with an aspect ratio of 0.3.

    Parameters
    ----------
    size : int
        The side of a filter in pixels, which should be odd.
    sigma : float
        The standard deviation of the envelope across the bars, in pixels.
    wavelength : float
        The wavelength of the carrier, in pixels.
    orientations : int
        The number of filters. Filter k is rotated by kπ / `orientations`; filter 0 is vertical.

    Returns
    -------
    ndarray of shape (orientations, size, size) and dtype float32
        Each filter is zero outside the inscribed circle, and has zero mean and unit L2 norm.

    References
    ----------
    Serre, Wolf, Bileschi, Riesenhuber and Poggio (2007). Robust object recognition with
    cortex-like mechanisms. IEEE TPAMI 29.
    """
    y, x = np.indices((size, size)) - size // 2
    angles = np.arange(orientations)[:, None, None] * np.pi / orientations
    carrier_axis = x * np.cos(angles) - y * np.sin(angles)
    bar_axis = x * np.sin(angles) + y * np.cos(angles)
    envelope = np.exp(-(carrier_axis**2 + (ASPECT * bar_axis) ** 2) / (2 * sigma**2))
    filters = envelope * np.cos(2 * np.pi * carrier_axis / wavelength)
    is_inside = np.hypot(x, y) <= size / 2
    filters = (filters - filters[:, is_inside].mean(axis=1)[:, None, None]) * is_inside
    filters /= np.linalg.norm(filters, axis=(1, 2), keepdims=True)
    return filters.astype(np.float32)


@cache
def _fold_filters(
    size: int, sigma: float, wavelength: float, orientation_count: int
) -> tuple[np.ndarray, ...]:
    """Return the (y, x) of one quadrant's taps, and their weights in 7 even and 5 odd parts."""
    filters = gabor_filters(size, sigma, wavelength, orientation_count)
    half = size // 2
    y, x = np.nonzero(np.hypot(*np.indices((half + 1, half + 1))) <= size / 2)
    right, left = filters[:, half + y, half + x].T, filters[:, half + y, half - x].T
    # A tap on an axis is read twice.
    tap_weights = 0.5 * np.where(y == 0, 0.5, 1)[:, None] * np.where(x == 0, 0.5, 1)[:, None]
    weights = np.zeros((len(y), MAX_ORIENTATIONS), np.float32)
    even_count = orientation_count // 2 + 1
    odd_count = (orientation_count - 1) // 2
    weights[:, :even_count] = (tap_weights * (right + left))[:, :even_count]
    weights[:, _EVEN_PART_COUNT : _EVEN_PART_COUNT + odd_count] = (tap_weights * (right - left))[
        :, 1 : 1 + odd_count
    ]
    return np.column_stack([y, x]), weights


@compile_inner_kernel
def _convolve_parts(
    pixels: np.ndarray,
    centre: int,
    offsets: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
    has_few_orientations: bool,
) -> None:
    """Write the responses of the even and odd parts, at one vector of positions, to `out`.

    The accumulators e0 to e6 and o1 to o5 are separate variables so that they stay in registers.
    """
    zero = zero_lanes(_CONVOLUTION_LANES)
    e0 = e1 = e2 = e3 = e4 = e5 = e6 = o1 = o2 = o3 = o4 = o5 = zero
    for t in range(len(weights)):
        diagonal = load_lanes(pixels, centre + offsets[t, 0], zero) + load_lanes(
            pixels, centre - offsets[t, 0], zero
        )
        antidiagonal = load_lanes(pixels, centre + offsets[t, 1], zero) + load_lanes(
            pixels, centre - offsets[t, 1], zero
        )
        even, odd = diagonal + antidiagonal, diagonal - antidiagonal
        e0 = multiply_add(even, weights[t, 0], e0)
        e1 = multiply_add(even, weights[t, 1], e1)
        e2 = multiply_add(even, weights[t, 2], e2)
        o1 = multiply_add(odd, weights[t, 7], o1)
        if has_few_orientations:
            continue
        e3 = multiply_add(even, weights[t, 3], e3)
        e4 = multiply_add(even, weights[t, 4], e4)
        e5 = multiply_add(even, weights[t, 5], e5)
        e6 = multiply_add(even, weights[t, 6], e6)
        o2 = multiply_add(odd, weights[t, 8], o2)
        o3 = multiply_add(odd, weights[t, 9], o3)
        o4 = multiply_add(odd, weights[t, 10], o4)
        o5 = multiply_add(odd, weights[t, 11], o5)
    for k, part in enumerate((e0, e1, e2, e3, e4, e5, e6, zero, o1, o2, o3, o4, o5, zero)):
        store_lanes(out, k * LANE_COUNT, part)


@compile_inner_kernel
def inhibit_weak_units(units: np.ndarray, level: float, start: int, stop: int) -> None:
    """In (orientations, positions) `units`, zero values under `level` of a position's range."""
    zero = zero_lanes(LANE_COUNT)
    orientation_count, position_count = units.shape
    for index in range(start, stop, LANE_COUNT):
        low = high = load_lanes(units, index, zero)
        for k in range(1, orientation_count):
            value = load_lanes(units, k * position_count + index, zero)
            low, high = min_lanes(low, value), max_lanes(high, value)
        # Rounding must not raise the threshold above the maximum.
        threshold = min_lanes(low + (high - low) * level, high)
        for k in range(orientation_count):
            value = load_lanes(units, k * position_count + index, zero)
            store_lanes(
                units, k * position_count + index, select_if_less(value, threshold, zero, value)
            )


@compile_inner_kernel
def _are_patches_constant(
    pixels: np.ndarray, corner: int, width: int, size: int, scratch: np.ndarray
) -> bool:
    """Return whether a vector of patches has one grey level, as most of a stimulus does."""
    tolerance = pixels[corner] * np.float32(1e-6)
    if abs(pixels[corner] - pixels[corner + size]) > tolerance:
        return False
    zero = deviations = zero_lanes(LANE_COUNT)
    for row in range(corner, corner + size * width, width):
        for index in range(row, row + size - 1 + LANE_COUNT, LANE_COUNT):
            deviations = max_lanes(
                deviations, abs(load_lanes(pixels, index, zero) - pixels[corner])
            )
    store_lanes(scratch, 0, deviations)
    max_deviation = scratch[0]
    for lane in range(LANE_COUNT):
        max_deviation = max(max_deviation, scratch[lane])
    return max_deviation <= tolerance


@compile_ordered_kernel
def _compute_responses(
    grey: np.ndarray,
    size: int,
    taps: np.ndarray,
    weights: np.ndarray,
    orientation_count: int,
    inhibition: float,
) -> np.ndarray:
    zero = zero_lanes(LANE_COUNT)
    height, width = grey.shape
    pixels = np.zeros(grey.size + 3 * LANE_COUNT, np.float32)
    pixels[: grey.size] = grey.ravel()
    offsets = np.stack((taps[:, 0] * width + taps[:, 1], taps[:, 0] * width - taps[:, 1]), axis=1)
    rows = height - size + 1
    stride = -(-(width - size + 1) // LANE_COUNT) * LANE_COUNT
    responses = np.empty((orientation_count, rows * stride), np.float32)
    energy = np.zeros(width + 2 * LANE_COUNT, np.float32)
    parts = np.empty(2 * _EVEN_PART_COUNT * LANE_COUNT, np.float32)
    for y in range(rows):
        for x in range(0, width, LANE_COUNT):
            total = zero
            for dy in range(size):
                value = load_lanes(pixels, (y + dy) * width + x, zero)
                total = multiply_add(value, value, total)
            store_lanes(energy, x, total)
        for x in range(0, stride, LANE_COUNT):
            total = zero
            for dx in range(size):
                total = total + load_lanes(energy, x + dx, zero)
            norm = sqrt_lanes(total)
            gain = select_if_less(norm, MIN_PATCH_NORM, zero, 1 / norm)
            if _are_patches_constant(pixels, y * width + x, width, size, parts):
                parts[:] = 0
            else:
                centre = (y + size // 2) * width + x + size // 2
                for lane in range(0, LANE_COUNT, _CONVOLUTION_LANES):
                    _convolve_parts(
                        pixels,
                        centre + lane,
                        offsets,
                        weights,
                        parts[lane:],
                        orientation_count <= 4,
                    )
            for k in range(orientation_count):
                pair = min(k, orientation_count - k)
                even = load_lanes(parts, pair * LANE_COUNT, zero)
                odd = load_lanes(parts, (_EVEN_PART_COUNT + pair) * LANE_COUNT, zero)
                response = even + odd if k == pair else even - odd
                store_lanes(responses, (k * rows + y) * stride + x, abs(response) * gain)
        if inhibition > 0:
            inhibit_weak_units(responses, inhibition, y * stride, (y + 1) * stride)
    return responses.reshape(orientation_count, rows, stride)


def compute_padded_responses(
    grey: np.ndarray,
    size: int,
    sigma: float,
    wavelength: float,
    orientation_count: int,
    inhibition: float,
) -> np.ndarray:
    """Return the S1 responses, of shape (orientation_count, H − size + 1, stride).

    Columns from W − size + 1 on are padding.
    """
    taps, weights = _fold_filters(size, sigma, wavelength, orientation_count)
    return _compute_responses(grey, size, taps, weights, orientation_count, float(inhibition))
