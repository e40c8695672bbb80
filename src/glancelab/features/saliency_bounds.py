"""Upper bounds on the Kadir-Brady score of every pixel, in SIMD arithmetic.

The disc histograms are exact, and slide down one row at a time, in vertical strips whose working
set fits in the L2 cache. Entropies use an approximate logarithm, so a radius counts as a peak if it
is one within that approximation's error. In the kernels, k indexes radii.
"""

import math
from fractions import Fraction
from functools import lru_cache
from itertools import groupby, pairwise

import numpy as np

from glancelab.compute.byte_lanes import (
    BYTE_LANE_COUNT,
    accumulate_signed_bytes,
    add_absolute_difference,
    broadcast_byte,
    broadcast_short,
    convert_to_floats,
    get_bit_patterns,
    get_high_nibbles,
    get_mantissa_bits,
    load_bytes,
    load_shorts,
    multiply_shorts,
    shift_to_high_nibbles,
    store_bytes,
)
from glancelab.compute.kernels import compile_inner_kernel, find_max
from glancelab.compute.lanes import (
    LANE_COUNT,
    load_lanes,
    max_lanes,
    min_lanes,
    multiply_add,
    select_if_less,
    store_lanes,
    zero_lanes,
)

BINS = 16
# A byte holds the counts of two bins, one in each nibble.
_PLANE_COUNT = BINS // 2
# A column changes a count by −1 to 1. With a bias of 7, seven columns sum to 0 to 14, which fits
# in a nibble. A group loads them as five single columns or pairs of adjacent columns.
_COLUMNS_PER_GROUP = 7
_GROUP_SIZE = 5
_CACHE_LINE_BYTES = 64
_REGISTER_BYTES = 32
_MAX_SIGNED_BYTE = 127
_COUNTS_PER_WORD = 4
# Smaller discs occupy fewer bins, so the bins are listed again after this many radii.
_RADII_PER_BIN_LIST = 7
# The counts of one radius, in a strip of `BYTE_LANE_COUNT` columns.
_RADIUS_STRIDE = BINS * BYTE_LANE_COUNT

# For a float x with bit pattern b and mantissa bits m, 2²³ (log₂ x + 127) is b plus a polynomial
# in m. These are its minimax coefficients, from the highest power, and its constant over 2²³.
_LOG_COEFFICIENTS = (0.1582510 / 2**46, -0.5771345 / 2**23, 0.4188837)
_LOG_CONSTANT = 0.0006366
_NATS_PER_LOG_UNIT = math.log(2) / 2**23
# Bounds on the error of an entropy, in nats, and on the rounding error of D(s).
_ENTROPY_ERROR = 6.2e-4
_CHANGE_ERROR = 2e-6


def _allocate_aligned(shape: tuple[int, ...], dtype: type[np.generic]) -> np.ndarray:
    """Return an array of zeros that starts on a cache line, and is followed by a spare vector."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + _CACHE_LINE_BYTES + BYTE_LANE_COUNT, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return buffer[start : start + byte_count].view(dtype).reshape(shape)


@lru_cache(maxsize=256)
def _group_boundary_columns(
    min_radius: int, max_radius: int, row_stride: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the groups of offsets into the differences of `_fill_row_differences`, by radius.

    The groups of radius k are the rows from `starts[k]` to `starts[k + 1]`. An unused entry points
    at the last row of the differences, which is zero.
    """
    pair_offset = (max_radius + 2) * row_stride
    zero_offset = 2 * pair_offset
    groups = []
    starts = [0]
    for radius in range(min_radius, max_radius + 1):
        pairs = []
        singles = []
        columns = range(-radius, radius + 1)
        half_heights = {dx: math.isqrt(radius**2 - dx**2) for dx in columns}
        for dy, run in groupby(columns, half_heights.__getitem__):
            offsets = [dy * row_stride + max_radius + dx for dx in run]
            pairs += [offset + pair_offset for offset in offsets[:-1:2]]
            if len(offsets) % 2:
                singles.append(offsets[-1])
        while pairs or singles:
            pair_count = min(len(pairs), 2 if len(singles) > 1 else 3)
            single_count = min(
                len(singles), _GROUP_SIZE - pair_count, _COLUMNS_PER_GROUP - 2 * pair_count
            )
            group = [pairs.pop() for _ in range(pair_count)]
            group += [singles.pop() for _ in range(single_count)]
            groups.append(group + [zero_offset] * (_GROUP_SIZE - len(group)))
        starts.append(len(groups))
    return np.array(groups, np.int64), np.array(starts)


@compile_inner_kernel
def _fill_planes(levels: np.ndarray, left: int, planes: np.ndarray, row_masks: np.ndarray) -> None:
    """Write the one-hot code of the columns of `levels` from `left`, which may be negative.

    Each row's mask has a bit for every plane that the row occupies.
    """
    stop = min(left + planes.shape[2], levels.shape[1])
    for y in range(len(levels)):
        mask = 0
        for x in range(max(left, 0), stop):
            level = levels[y, np.uint64(x)]
            planes[level >> 1, y, np.uint64(x - left)] = 1 + 15 * (level & 1)
            mask |= 1 << (level >> 1)
        row_masks[y] = mask


@compile_inner_kernel
def _combine_masks(row_masks: np.ndarray) -> int:
    combined = 0
    for mask in row_masks:
        combined |= mask
    return combined


@compile_inner_kernel
def _count_top_discs(
    planes: np.ndarray,
    row_masks: np.ndarray,
    radii: np.ndarray,
    prefix_sums: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add to `counts` the histograms of the discs that touch the first row."""
    stride = planes.shape[2]
    row_count = min(planes.shape[1], 2 * radii[-1] + 1)
    occupied_planes = _combine_masks(row_masks[:row_count])
    for bin_index in range(BINS):
        if not occupied_planes >> (bin_index // 2) & 1:
            continue
        plane = planes[bin_index // 2]
        for index in range(0, row_count * stride, BYTE_LANE_COUNT):
            codes = load_bytes(plane, index)
            high = get_high_nibbles(codes)
            one_hot = high if bin_index % 2 else codes - shift_to_high_nibbles(high)
            store_bytes(prefix_sums, index + stride, load_bytes(prefix_sums, index) + one_hot)
        for k, radius in enumerate(radii):
            index = k * _RADIUS_STRIDE + bin_index * BYTE_LANE_COUNT
            # Columns are summed as bytes for as long as their pixel count fits in one.
            total = broadcast_byte(0)
            pixel_count = 0
            for dx in range(-radius, radius + 1):
                dy = int(np.sqrt(np.float32(radius * radius - dx * dx)))
                if pixel_count + 2 * dy + 1 > _MAX_SIGNED_BYTE:
                    accumulate_signed_bytes(counts, index, total)
                    total = broadcast_byte(0)
                    pixel_count = 0
                x = radii[-1] + dx
                lower = load_bytes(prefix_sums, (radius + dy + 1) * stride + x)
                upper = load_bytes(prefix_sums, (radius - dy) * stride + x)
                total = total + lower - upper
                pixel_count += 2 * dy + 1
            accumulate_signed_bytes(counts, index, total)


@compile_inner_kernel
def _fill_row_differences(
    plane: np.ndarray, y: int, min_pair_height: int, max_radius: int, out: np.ndarray
) -> None:
    """Write the change of each column of half-height dy, as it moves from y − 1 to y.

    Row dy of the first half of `out` is for single columns, and that of the second half for pairs
    of adjacent columns. A row's last vector may extend into the next row, so each half has a spare.
    """
    stride = plane.shape[1]
    pair_offset = len(out) // 2 * stride
    for dy in range(max_radius + 1):
        for x in range(0, stride, BYTE_LANE_COUNT):
            entering = load_bytes(plane, (y + dy) * stride + x)
            leaving = load_bytes(plane, (y - dy - 1) * stride + x)
            store_bytes(out, dy * stride + x, entering - leaving)
    for index in range(min_pair_height * stride, (max_radius + 1) * stride, BYTE_LANE_COUNT):
        store_bytes(out, index + pair_offset, load_bytes(out, index) + load_bytes(out, index + 1))


@compile_inner_kernel
def _slide_discs(
    differences: np.ndarray,
    groups: np.ndarray,
    starts: np.ndarray,
    radius_count: int,
    plane: int,
    counts: np.ndarray,
) -> None:
    """Add the change of the first `radius_count` discs to the two bins of `plane` in `counts`."""
    for k in range(radius_count):
        # The sums start at minus the bias of all groups.
        bias = _COLUMNS_PER_GROUP * (starts[k + 1] - starts[k])
        total = broadcast_byte(-0x11 * bias)
        high = broadcast_byte(-bias)
        for group in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
            group_sum = broadcast_byte(0x11 * _COLUMNS_PER_GROUP)
            for member in range(_GROUP_SIZE):
                group_sum = group_sum + load_bytes(differences, groups[group, member])
            total = total + group_sum
            high = high + get_high_nibbles(group_sum)
        low = total - shift_to_high_nibbles(high)
        index = k * _RADIUS_STRIDE + 2 * plane * BYTE_LANE_COUNT
        accumulate_signed_bytes(counts, index, low)
        accumulate_signed_bytes(counts, index + BYTE_LANE_COUNT, high)


@compile_inner_kernel
def _list_occupied_bins(counts: np.ndarray, start: int, out: np.ndarray) -> int:
    """Write the offset of each bin with a count in the lanes from flat index `start`."""
    words = counts.view(np.uint64)
    bin_count = 0
    for offset in range(0, _RADIUS_STRIDE, BYTE_LANE_COUNT):
        bits = np.uint64(0)
        for word in range(LANE_COUNT // _COUNTS_PER_WORD):
            bits |= words[np.uint64((start + offset) // _COUNTS_PER_WORD + word)]
        out[np.uint64(bin_count)] = offset
        bin_count += bits != 0
    return bin_count


@compile_inner_kernel
def _bound_scores(
    counts: np.ndarray,
    start: int,
    bin_offsets: np.ndarray,
    constants: np.ndarray,
    radius_limits: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the bounds of `LANE_COUNT` pixels, whose histograms begin at flat index `start`.

    `constants` has the rows of `_tabulate_constants`. A peak's radius is below the pixel's limit.
    `bin_offsets` is scratch.
    """
    zero = zero_lanes(LANE_COUNT)
    limits = load_lanes(radius_limits, 0, zero)
    best = inner_entropy = entropy = inner_change = change = zero
    bin_count = 0
    for k in range(1, len(constants)):
        if (k - 1) % _RADII_PER_BIN_LIST == 0:
            largest_disc = min(k + _RADII_PER_BIN_LIST, len(constants)) - 1
            bin_count = _list_occupied_bins(
                counts, start + largest_disc * _RADIUS_STRIDE, bin_offsets
            )
        outer_factor = broadcast_short(int(constants[k, 0]))
        inner_factor = broadcast_short(int(constants[k, 5]))
        distance = broadcast_short(0)
        log_sum = zero
        for offset in bin_offsets[:bin_count]:
            index = start + k * _RADIUS_STRIDE + offset
            outer_count = load_shorts(counts, index)
            outer_term = multiply_shorts(outer_count, outer_factor)
            inner_term = multiply_shorts(load_shorts(counts, index - _RADIUS_STRIDE), inner_factor)
            distance = add_absolute_difference(outer_term, inner_term, distance)
            count = convert_to_floats(outer_count)
            mantissa = get_mantissa_bits(count)
            series = multiply_add(mantissa, _LOG_COEFFICIENTS[0], _LOG_COEFFICIENTS[1])
            series = multiply_add(mantissa, series, _LOG_COEFFICIENTS[2])
            logarithm = multiply_add(mantissa, series, get_bit_patterns(count))
            log_sum = multiply_add(count, logarithm, log_sum)
        outer_change = multiply_add(convert_to_floats(distance), constants[k, 6], constants[k, 7])
        outer_entropy = constants[k, 2] - log_sum * constants[k, 1]
        if k >= 3:
            # The candidate peak is at radius k − 1.
            mean_change = inner_change + change + outer_change
            score = (entropy + _ENTROPY_ERROR) * mean_change * constants[k - 1, 3]
            neighbour = max_lanes(inner_entropy, outer_entropy) - 2 * _ENTROPY_ERROR
            margin = min_lanes(
                entropy - max_lanes(neighbour, constants[k - 1, 8]), limits - constants[k - 1, 4]
            )
            best = max_lanes(best, select_if_less(zero, margin, score, zero))
        inner_entropy = entropy
        entropy = outer_entropy
        inner_change = change
        change = outer_change
    store_lanes(out, 0, best)


@compile_inner_kernel
def _bound_row(
    counts: np.ndarray,
    constants: np.ndarray,
    radius_limits: np.ndarray,
    bin_offsets: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the bounds of one row of pixels. `constants` has the radii that fit vertically."""
    for x in range(0, BYTE_LANE_COUNT, LANE_COUNT):
        limit = int(find_max(radius_limits[x : x + LANE_COUNT]))
        radius_count = min(limit - int(constants[0, 4]) + 1, len(constants))
        if radius_count < 4:
            continue
        largest_disc = x + (radius_count - 1) * _RADIUS_STRIDE
        if _list_occupied_bins(counts, largest_disc, bin_offsets) > 1:
            _bound_scores(
                counts,
                x,
                bin_offsets,
                constants[:radius_count],
                radius_limits[x:],
                out[x:],
            )


@compile_inner_kernel
def _bound_rows(
    planes: np.ndarray,
    row_masks: np.ndarray,
    counts: np.ndarray,
    radii: np.ndarray,
    groups: np.ndarray,
    starts: np.ndarray,
    constants: np.ndarray,
    radius_limits: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """Write the bounds of one strip. `counts` starts with the result of `_count_top_discs`."""
    differences, bin_offsets = scratch
    height = len(out)
    # Adjacent columns of a disc are equally high only within about 45° of its vertical axis.
    min_pair_height = radii[0] // 2
    for y in range(radii[0] + 1, height - radii[2] - 1):
        # A disc slides from the first row of the image until it reaches the last.
        sliding_radii = radii[: min(y - 1, height - 1 - y) - radii[0] + 1]
        max_radius = sliding_radii[-1]
        occupied_planes = _combine_masks(row_masks[y - max_radius - 1 : y + max_radius + 1])
        for plane in range(_PLANE_COUNT):
            if occupied_planes >> plane & 1:
                _fill_row_differences(planes[plane], y, min_pair_height, max_radius, differences)
                _slide_discs(differences, groups, starts, sliding_radii.size, plane, counts)
        fitting_constants = constants[: min(y, height - 1 - y) - radii[0] + 1]
        _bound_row(counts, fitting_constants, radius_limits, bin_offsets, out[y])


def _approximate_area_ratio(inner_area: int, outer_area: int) -> tuple[int, int]:
    """Return integers P and Q with Q / P near `outer_area` / `inner_area`.

    Σ |P · outer count − Q · inner count| is at most P (outer_area − inner_area) +
    (Q − P) inner_area, which has to fit in an int16.
    """
    max_denominator = (2**15 - 1) // (2 * (outer_area - inner_area)) * 3 // 4
    ratio = Fraction(outer_area, inner_area).limit_denominator(max_denominator)
    return ratio.denominator, ratio.numerator


@lru_cache(maxsize=16)
def _tabulate_constants(min_radius: int, areas: tuple[int, ...]) -> np.ndarray:
    """Return a row for each radius s with area A. The first row holds only s.

    Its entries are P, nats per logarithm unit over A, ln A plus the logarithm's bias,
    s² / (2s − 1), s, Q, the slope and intercept that turn the sum of `_approximate_area_ratio` into
    a bound on a third of Σ |p_s − p_(s−1)|, and a lower bound on the approximate entropy of a disc
    with two grey levels.
    """
    constants = np.zeros((len(areas), 9), np.float32)
    constants[0, 4] = min_radius
    for k, (inner_area, area) in enumerate(pairwise(areas), 1):
        radius = min_radius + k
        denominator, numerator = _approximate_area_ratio(inner_area, area)
        ratio_error = abs(numerator * inner_area / (denominator * area) - 1)
        constants[k] = (
            denominator,
            _NATS_PER_LOG_UNIT / area,
            math.log(area) + (127 - _LOG_CONSTANT) * math.log(2),
            radius**2 / (2 * radius - 1),
            radius,
            numerator,
            1 / (3 * denominator * area),
            (ratio_error + _CHANGE_ERROR) / 3,
            math.log(area) / area - _ENTROPY_ERROR,
        )
    return constants


def _count_strip_rows(height: int, width: int) -> int:
    return height * math.ceil(width / BYTE_LANE_COUNT)


def compute_score_bounds(levels: np.ndarray, radii: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Return an upper bound on each pixel's best score; it is 0 where no radius can be a peak.

    Parameters
    ----------
    levels : ndarray of shape (height, width) and dtype uint8
        Each pixel's histogram bin.
    radii : ndarray of shape (n_radii,)
        Consecutive radii. All but the first two and the last are candidates for a peak.
    areas : ndarray of shape (n_radii,)
        The number of pixels in each disc.

    Returns
    -------
    ndarray of shape (height, width) and dtype float32
    """
    height, width = levels.shape
    max_radius = int(radii[-1])
    # The first column in which a disc larger than the smallest candidate fits.
    margin = int(radii[2]) + 1
    bounds = np.zeros(levels.shape, np.float32)
    if min(height, width) <= 2 * margin:
        return bounds
    inner_height = height - 2 * margin
    inner_width = width - 2 * margin
    if _count_strip_rows(inner_width, inner_height) < _count_strip_rows(inner_height, inner_width):
        return compute_score_bounds(levels.T.copy(), radii, areas).T.copy()
    row_stride = BYTE_LANE_COUNT + math.ceil(2 * max_radius / _REGISTER_BYTES) * _REGISTER_BYTES
    groups, starts = _group_boundary_columns(int(radii[0]), max_radius, row_stride)
    constants = _tabulate_constants(int(radii[0]), tuple(areas.tolist()))
    planes = _allocate_aligned((_PLANE_COUNT, height, row_stride), np.uint8)
    row_masks = np.empty(height, np.uint8)
    counts = _allocate_aligned((radii.size * _RADIUS_STRIDE,), np.int16)
    prefix_sums = _allocate_aligned((2 * max_radius + 2, row_stride), np.uint8)
    scratch = (
        _allocate_aligned((2 * (max_radius + 2) + 1, row_stride), np.uint8),
        np.empty(BINS, np.int64),
    )
    for left in range(margin, width - margin, BYTE_LANE_COUNT):
        planes.fill(0)
        counts.fill(0)
        _fill_planes(levels, left - max_radius, planes, row_masks)
        _count_top_discs(planes, row_masks, radii, prefix_sums, counts)
        columns = np.arange(left, left + BYTE_LANE_COUNT, dtype=np.float32)
        limits = np.minimum(columns, width - 1 - columns)
        strip = np.zeros((height, BYTE_LANE_COUNT), np.float32)
        _bound_rows(
            planes, row_masks, counts, radii, groups, starts, constants, limits, scratch, strip
        )
        bounds[:, left : left + BYTE_LANE_COUNT] = strip[:, : width - left]
    return bounds
