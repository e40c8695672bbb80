"""Histograms of gradient orientation in square cells, from which SIFT and HOG are built.

A pixel votes with its gradient's magnitude, split linearly between the two nearest orientations
and the nearest cells. Orientation 0 is a gradient along +x, and angles increase towards +y (down).
"""

from typing import NamedTuple

import numpy as np

from glancelab.compute.kernels import compile_inner_kernel, compile_kernel
from glancelab.compute.lanes import (
    load_lanes,
    max_lanes,
    min_lanes,
    multiply_add,
    select_if_less,
    sqrt_lanes,
    store_lanes,
    zero_lanes,
)

_PATCHES_PER_STRIP = 12
ROW_LANES = 32
_BIN_LANES = 8


@compile_inner_kernel
def convert_to_polar(gradients: np.ndarray, bin_count: int, signed: bool) -> None:
    """Replace the rows gx and gy of `gradients` by the orientation and the magnitude.

    The orientation is in bins, from 0 to `bin_count` inclusive. The length of a row must be a
    multiple of `ROW_LANES`.
    """
    zero = zero_lanes(ROW_LANES)
    length = gradients.shape[1]
    bins_per_radian = bin_count / (2 * np.pi) if signed else bin_count / np.pi
    for x in range(0, length, ROW_LANES):
        gx = load_lanes(gradients, x, zero)
        gy = load_lanes(gradients, length + x, zero)
        ax, ay = abs(gx), abs(gy)
        t = min_lanes(ax, ay) / (max_lanes(ax, ay) + 1e-30)
        s = t * t
        # arctan on [0, 1] to 1e-5 (Abramowitz and Stegun 4.4.47); unlike atan2, it vectorises.
        tail = multiply_add(s, multiply_add(s, 0.0208351, -0.0851330), 0.1801410)
        angle = t * multiply_add(s, multiply_add(s, tail, -0.3302995), 0.9998660)
        angle = select_if_less(ax, ay, np.pi / 2 - angle, angle)
        position = select_if_less(gx, zero, np.pi - angle, angle) * bins_per_radian
        position = select_if_less(gy, zero, bin_count - position, position)
        store_lanes(gradients, x, position)
        store_lanes(gradients, length + x, sqrt_lanes(multiply_add(gx, gx, gy * gy)))


@compile_kernel
def _make_bin_tents(bin_count: int) -> np.ndarray:
    """Return rows (c, s, o): a bin's weight at orientation p is max(s |p − c| + o, 0)."""
    tents = np.zeros((3, -(-bin_count // _BIN_LANES) * _BIN_LANES), np.float32)
    # Bin 0 wraps around, so its weight rises with the distance from the opposite orientation.
    tents[0, 0] = bin_count / 2
    tents[1, 0] = 1
    tents[2, 0] = 1 - bin_count / 2
    for b in range(1, bin_count):
        tents[0, b] = b
        tents[1, b] = -1
        tents[2, b] = 1
    return tents


@compile_inner_kernel
def _write_votes(
    polar: np.ndarray,
    width: int,
    tents: np.ndarray,
    bin_count: int,
    out: np.ndarray,
    out_offset: int,
) -> None:
    """Write `width` × `bin_count` votes, followed by up to `_BIN_LANES` zeros."""
    zero = zero_lanes(_BIN_LANES)
    tent_length = tents.shape[1]
    # The last vector overruns into the next pixel, so it is written before the others.
    for b in range(tent_length - _BIN_LANES, -1, -_BIN_LANES):
        centres = load_lanes(tents, b, zero)
        slopes = load_lanes(tents, tent_length + b, zero)
        offsets = load_lanes(tents, 2 * tent_length + b, zero)
        for x in range(width):
            weights = multiply_add(abs(centres - polar[0, x]), slopes, offsets)
            store_lanes(out, out_offset + x * bin_count + b, max_lanes(weights, zero) * polar[1, x])


@compile_inner_kernel
def _compute_row_gradient(grey: np.ndarray, y: int, gradients: np.ndarray) -> None:
    """Write the central differences gx and gy of row `y`, which are one-sided at the border."""
    height, width = grey.shape
    gx, gy = gradients[0], gradients[1]
    up = grey[max(y - 1, 0)]
    down = grey[min(y + 1, height - 1)]
    row = grey[y]
    scale = np.float32(0.5 if 0 < y < height - 1 else 1)
    for x in range(width):
        gy[x] = scale * (down[x] - up[x])
    for x in range(width - 2):
        gx[x + 1] = np.float32(0.5) * (row[x + 2] - row[x])
    gx[0] = row[min(1, width - 1)] - row[0]
    gx[width - 1] = row[width - 1] - row[max(width - 2, 0)]
    for x in range(width, gx.size):
        gx[x] = gy[x] = 0


@compile_inner_kernel
def _pool_rows(
    votes: np.ndarray,
    row_offsets: np.ndarray,
    weights: np.ndarray,
    length: int,
    out: np.ndarray,
    out_offset: int,
) -> None:
    """Write the weighted sum of the rows at `row_offsets`, in whole vectors of `ROW_LANES`."""
    zero = zero_lanes(ROW_LANES)
    last_tap = row_offsets.size - 1
    for x in range(0, length, ROW_LANES):
        total = zero
        for tap in range(weights.size):
            above = load_lanes(votes, row_offsets[tap] + x, zero)
            below = load_lanes(votes, row_offsets[np.uint64(last_tap - tap)] + x, zero)
            total = multiply_add(above + below, weights[tap], total)
        store_lanes(out, out_offset + x, total)


@compile_inner_kernel
def _pool_columns(
    votes: np.ndarray,
    lefts: np.ndarray,
    weights: np.ndarray,
    tap_count: int,
    bin_count: int,
    out: np.ndarray,
    out_offset: int,
) -> None:
    """Pool one row of votes along x at `lefts`. The write overruns by up to `_BIN_LANES` values."""
    zero = zero_lanes(_BIN_LANES)
    last_column = lefts.size - 1
    # The last vector overruns into the next cell, so it is written before the others.
    for b in range((bin_count - 1) // _BIN_LANES * _BIN_LANES, -1, -_BIN_LANES):
        # Two cells at a time share the loop over the taps. A final odd cell is computed twice.
        for first in range(0, lefts.size, 2):
            second = min(first + 1, last_column)
            first_start = lefts[np.uint64(first)] * bin_count + b
            second_start = lefts[np.uint64(second)] * bin_count + b
            first_total = second_total = zero
            for tap in range(weights.size):
                left = tap * bin_count
                right = (tap_count - 1 - tap) * bin_count
                first_pair = load_lanes(votes, first_start + left, zero) + load_lanes(
                    votes, first_start + right, zero
                )
                second_pair = load_lanes(votes, second_start + left, zero) + load_lanes(
                    votes, second_start + right, zero
                )
                first_total = multiply_add(first_pair, weights[tap], first_total)
                second_total = multiply_add(second_pair, weights[tap], second_total)
            store_lanes(out, out_offset + first * bin_count + b, first_total)
            store_lanes(out, out_offset + second * bin_count + b, second_total)


class PoolingBuffers(NamedTuple):
    """The tables and the working memory of `pool_cell_row`, for one image."""

    bin_count: int
    signed: bool
    margin: int
    weights: np.ndarray
    tents: np.ndarray
    gradients: np.ndarray
    # One pixel row's votes, between margins of zeros.
    votes: np.ndarray
    # A ring buffer of the most recent rows of votes, pooled along x: one row per filter tap.
    recent_rows: np.ndarray
    # One value: the first pixel row that has not voted.
    next_y: np.ndarray
    row_offsets: np.ndarray


@compile_kernel
def make_pooling_buffers(
    width: int, column_count: int, cell_size: int, bin_count: int, signed: bool | np.bool_
) -> PoolingBuffers:
    """Return the initial state of `pool_cell_row` for `width` pixels and `column_count` cells."""
    margin = cell_size // 2
    tap_count = cell_size + 2 * margin
    # The triangular filter is symmetric, so taps are added in pairs. A central tap is added twice.
    weights = np.empty((tap_count + 1) // 2, np.float32)
    for tap in range(weights.size):
        distance = (tap_count - 1) / 2 - tap
        is_central = 2 * tap == tap_count - 1
        weights[tap] = (1 - distance / cell_size) * (0.5 if is_central else 1)
    # The padding absorbs a row's last vector, and spreads rows of 2ⁿ pixels over the cache's sets.
    row_stride = ((column_count * bin_count + _BIN_LANES) // ROW_LANES + 1) * ROW_LANES
    return PoolingBuffers(
        bin_count,
        bool(signed),
        margin,
        weights,
        _make_bin_tents(bin_count),
        np.zeros((2, -(-width // ROW_LANES) * ROW_LANES), np.float32),
        np.zeros((width + tap_count) * bin_count + _BIN_LANES, np.float32),
        np.zeros((tap_count, row_stride), np.float32),
        np.zeros(1, np.int64),
        np.empty(tap_count, np.int64),
    )


@compile_inner_kernel
def pool_cell_row(
    grey: np.ndarray,
    top: int,
    lefts: np.ndarray,
    buffers: PoolingBuffers,
    out: np.ndarray,
    out_offset: int,
) -> None:
    """Write the cells at `top` and `lefts` to the flat `out`.

    `top` must not decrease between calls. The write overruns to a multiple of `ROW_LANES` values.
    """
    height, width = grey.shape
    bin_count = buffers.bin_count
    votes = buffers.votes
    rows = buffers.recent_rows
    tap_count, row_stride = rows.shape
    start = top - buffers.margin
    for y in range(max(buffers.next_y[0], start), start + tap_count):
        slot = y % tap_count
        if y < height:
            _compute_row_gradient(grey, y, buffers.gradients)
            convert_to_polar(buffers.gradients, bin_count, buffers.signed)
            _write_votes(
                buffers.gradients,
                width,
                buffers.tents,
                bin_count,
                votes,
                buffers.margin * bin_count,
            )
            _pool_columns(
                votes, lefts, buffers.weights, tap_count, bin_count, rows, slot * row_stride
            )
        else:
            for i in range(row_stride):
                rows[slot, i] = 0
    buffers.next_y[0] = start + tap_count
    for tap in range(tap_count):
        buffers.row_offsets[tap] = (start + tap) % tap_count * row_stride
    _pool_rows(rows, buffers.row_offsets, buffers.weights, lefts.size * bin_count, out, out_offset)


@compile_kernel
def pool_orientations(
    grey: np.ndarray,
    tops: np.ndarray,
    lefts: np.ndarray,
    cell_size: int,
    bin_count: int,
    signed: bool,
) -> np.ndarray:
    """Return the (len(tops), len(lefts), bin_count) histograms of cells at these top left corners.

    `tops` must not decrease, and corners must lie inside the image. Pixels outside it do not vote.
    """
    buffers = make_pooling_buffers(grey.shape[1], lefts.size, cell_size, bin_count, signed)
    row_length = lefts.size * bin_count
    cells = np.empty(tops.size * row_length + ROW_LANES, np.float32)
    for row in range(tops.size):
        pool_cell_row(grey, tops[row], lefts, buffers, cells, row * row_length)
    return cells[:-ROW_LANES].reshape(tops.size, lefts.size, bin_count)


@compile_kernel
def pool_patches(
    patches: np.ndarray, grid_side: int, cell_size: int, bin_count: int, signed: bool
) -> np.ndarray:
    """Return (n, grid_side, grid_side, bin_count) histograms of the central cells of each patch.

    The square patches need a margin of `get_patch_margin(cell_size)`. They are tiled horizontally,
    since pooling is fastest on long rows.
    """
    patch_count, side = patches.shape[:2]
    tops = (side - grid_side * cell_size) // 2 + cell_size * np.arange(grid_side)
    lefts = np.empty(_PATCHES_PER_STRIP * grid_side, np.int64)
    for i in range(lefts.size):
        lefts[i] = i // grid_side * side + tops[i % grid_side]
    strip = np.zeros((side, _PATCHES_PER_STRIP * side), np.float32)
    histograms = np.empty((patch_count, grid_side, grid_side, bin_count), np.float32)
    for start in range(0, patch_count, _PATCHES_PER_STRIP):
        batch_size = min(_PATCHES_PER_STRIP, patch_count - start)
        for p in range(batch_size):
            for y in range(side):
                row = strip[y, p * side :]
                for x in range(side):
                    row[x] = patches[start + p, y, x]
        cells = pool_orientations(strip, tops, lefts, cell_size, bin_count, signed)
        for p in range(batch_size):
            for r in range(grid_side):
                for c in range(grid_side):
                    for b in range(bin_count):
                        histograms[start + p, r, c, b] = cells[r, p * grid_side + c, b]
    return histograms


def get_patch_margin(cell_size: int) -> int:
    """Return the pixels needed around the cells: half a cell for votes, and one for gradients."""
    return cell_size // 2 + 1


@compile_kernel
def normalise_clipped(vector: np.ndarray, min_norm: float, root: bool) -> None:
    """Apply Lowe's normalisation in place: L2, clip at 0.2, L2. Under `min_norm`, give zeros.

    With `root`, the last step is L1 and a square root (Arandjelović and Zisserman 2012).
    """
    energy = np.float32(0)
    for i in range(vector.size):
        energy += vector[i] * vector[i]
    norm = np.sqrt(energy)
    if not norm > min_norm:
        vector[:] = 0
        return
    clip_value = np.float32(0.2) * norm
    total = np.float32(0)
    for i in range(vector.size):
        value = min(vector[i], clip_value)
        value = np.sqrt(value) if root else value
        vector[i] = value
        total += value * value
    scale = np.float32(1) / np.sqrt(total)
    for i in range(vector.size):
        vector[i] *= scale
