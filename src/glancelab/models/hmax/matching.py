"""S2 and C2 on the CPU: squared distances between prototypes and C1, and their minima.

There are three kernels. Their SIMD lanes hold neighbouring positions, images of one shape, or,
for dense prototypes that are matched globally, prototypes. A corner is the flat index in C1 of a
patch's top-left cell.
"""

from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np

from glancelab.compute.kernels import compile_inner_kernel, compile_ordered_kernel
from glancelab.compute.lanes import (
    HAS_AVX512,
    LANE_COUNT,
    load_lanes,
    min_lanes,
    multiply_add,
    store_lanes,
    zero_lanes,
)
from glancelab.models.hmax.architecture import Layout
from glancelab.models.hmax.prototypes import Prototypes

# A SIMD vector of `compute.lanes`, which exists only inside compiled code.
type Lanes = Any
# `Layout.tops` and `Layout.stride`. Kernels take plain tuples.
type Grid = tuple[np.ndarray, int]
# The grid; the prototypes' starts, values and codes; their windows.
type Task = tuple[Grid, np.ndarray, np.ndarray, np.ndarray, np.ndarray]
# Buffers for run corners, run lengths, cell offsets and one vector of distances.
type Scratch = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

_NARROW = 4
_BLOCK_SIZE = 4 * LANE_COUNT
_PROTOTYPES_PER_PASS = _BLOCK_SIZE if HAS_AVX512 else LANE_COUNT


@compile_inner_kernel
def _sum_squared_differences(
    c1: np.ndarray, cells: np.ndarray, values: np.ndarray, corners: np.ndarray, zero: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Return one prototype's distances at four corners. `cells` are offsets from a corner."""
    a, b, c, d = corners[0], corners[1], corners[2], corners[3]
    sum_a = sum_b = sum_c = sum_d = zero
    for cell in range(len(values)):
        offset = cells[cell]
        value = values[cell]
        error_a, error_b = (
            load_lanes(c1, offset + a, zero) - value,
            load_lanes(c1, offset + b, zero) - value,
        )
        error_c, error_d = (
            load_lanes(c1, offset + c, zero) - value,
            load_lanes(c1, offset + d, zero) - value,
        )
        sum_a, sum_b = multiply_add(error_a, error_a, sum_a), multiply_add(error_b, error_b, sum_b)
        sum_c, sum_d = multiply_add(error_c, error_c, sum_c), multiply_add(error_d, error_d, sum_d)
    return sum_a, sum_b, sum_c, sum_d


@compile_inner_kernel
def _compute_cell_offsets(
    codes: np.ndarray, plane: int, stride: int, element_stride: int, cells: np.ndarray
) -> None:
    """Write to `cells` the offset in C1, in floats, of each cell of a prototype."""
    plane_step = np.uint32(plane * element_stride)
    row_step = np.uint32(stride * element_stride)
    column_step = np.uint32(element_stride)
    for i in range(len(codes)):
        code = codes[i]
        cells[i] = (
            (code >> 16) * plane_step + (code >> 8 & 255) * row_step + (code & 255) * column_step
        )


@compile_inner_kernel
def _list_runs(
    window: np.ndarray,
    grid: Grid,
    element_stride: int,
    max_length: int,
    corners: np.ndarray,
    lengths: np.ndarray,
) -> int:
    """Split a window into runs of positions. Return their count, padded to a multiple of 4."""
    tops, stride = grid
    count = 0
    for band in range(len(tops)):
        for y in range(window[band, 0, 0], window[band, 0, 1]):
            for x in range(window[band, 1, 0], window[band, 1, 1], max_length):
                corners[count] = ((tops[band] + y) * stride + x) * element_stride
                lengths[count] = min(max_length, window[band, 1, 1] - x)
                count += 1
    while count % 4:
        corners[count] = corners[count - 1]
        lengths[count] = lengths[count - 1]
        count += 1
    return count


@compile_ordered_kernel
def _allocate_scratch(plane: int, starts: np.ndarray) -> Scratch:
    corners = np.empty(plane + 4, np.int64)
    lengths = np.empty(plane + 4, np.int64)
    cells = np.empty(np.diff(starts).max(), np.uint32)
    return corners, lengths, cells, np.empty(LANE_COUNT, np.float32)


@compile_inner_kernel
def _match_across_positions(
    c1: np.ndarray,
    task: Task,
    scratch: Scratch,
    zero: Lanes,
    max_length: int,
    min_distances: np.ndarray,
    maps: np.ndarray,
) -> None:
    """Fill `min_distances`, and `maps` unless it is empty, with positions in the lanes."""
    grid, starts, values, codes, windows = task
    corners, lengths, cells, distances = scratch
    for prototype in range(len(windows)):
        span = slice(starts[prototype], starts[prototype + 1])
        minimum = np.float32(np.inf)
        _compute_cell_offsets(codes[span], c1.shape[1], grid[1], 1, cells)
        run_count = _list_runs(windows[prototype], grid, 1, max_length, corners, lengths)
        for first in range(0, run_count, 4):
            run_sums = _sum_squared_differences(c1, cells, values[span], corners[first:], zero)
            for i, sums in enumerate(run_sums):
                store_lanes(distances, 0, sums)
                for lane in range(lengths[first + i]):
                    minimum = min(minimum, distances[lane])
                    if maps.size:
                        maps[prototype, corners[first + i] + lane] = distances[lane]
        min_distances[prototype] = minimum


@compile_ordered_kernel
def _match_one_image(c1: np.ndarray, task: Task, is_wide: bool, maps: np.ndarray) -> np.ndarray:
    """Return the (P,) minimum distances, with the vector width that suits the windows."""
    _, starts, _, _, windows = task
    min_distances = np.empty(len(windows), np.float32)
    scratch = _allocate_scratch(c1.shape[1], starts)
    if is_wide:
        _match_across_positions(
            c1, task, scratch, zero_lanes(LANE_COUNT), LANE_COUNT, min_distances, maps
        )
    else:
        _match_across_positions(
            c1, task, scratch, zero_lanes(_NARROW), _NARROW, min_distances, maps
        )
    return min_distances


@compile_ordered_kernel
def _match_across_images(c1: np.ndarray, task: Task) -> np.ndarray:
    """Return the (P, lanes) minimum distances for the interleaved C1 of several images."""
    grid, starts, values, codes, windows = task
    corners, lengths, cells, _ = _allocate_scratch(c1.shape[1], starts)
    zero = zero_lanes(LANE_COUNT)
    min_distances = np.empty((len(windows), LANE_COUNT), np.float32)
    for prototype in range(len(windows)):
        span = slice(starts[prototype], starts[prototype + 1])
        minimum = zero + np.inf
        _compute_cell_offsets(codes[span], c1.shape[1], grid[1], LANE_COUNT, cells)
        run_count = _list_runs(windows[prototype], grid, LANE_COUNT, 1, corners, lengths)
        for first in range(0, run_count, 4):
            a, b, c, d = _sum_squared_differences(c1, cells, values[span], corners[first:], zero)
            minimum = min_lanes(minimum, min_lanes(min_lanes(a, b), min_lanes(c, d)))
        store_lanes(min_distances, prototype * LANE_COUNT, minimum)
    return min_distances


def _allocate_aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Return float32 zeros that start on a cache line, so that no vector spans two lines."""
    count = int(np.prod(shape))
    buffer = np.zeros(count + LANE_COUNT, np.float32)
    first = -buffer.ctypes.data // 4 % LANE_COUNT
    return buffer[first : first + count].reshape(shape)


def _pack_task(layout: Layout, prototypes: Prototypes, windows: np.ndarray) -> Task:
    grid = layout.tops, layout.stride
    return grid, prototypes.starts, prototypes.values, prototypes.codes, windows


def compute_min_distances(
    c1_arrays: list[np.ndarray], layout: Layout, prototypes: Prototypes, windows: np.ndarray
) -> np.ndarray:
    """Return (images, P) minimum distances for images of one shape; inf for an empty window."""
    task = _pack_task(layout, prototypes, windows)
    rows = []
    is_wide = bool((windows[:64, :, 1, 1] - windows[:64, :, 1, 0]).max() > 2 * _NARROW)
    # A smaller batch leaves too many lanes empty to be faster than matching images singly.
    min_batch_size = 12 if is_wide else 5
    for batch in batched(c1_arrays, LANE_COUNT, strict=False):
        if len(batch) < min_batch_size:
            rows += [_match_one_image(c1, task, is_wide, c1[:0]) for c1 in batch]
            continue
        interleaved = _allocate_aligned((*batch[0].shape, LANE_COUNT))
        interleaved[..., : len(batch)] = np.moveaxis(np.array(batch), 0, -1)
        rows += list(_match_across_images(interleaved, task).T[: len(batch)])
    return np.array(rows)


def compute_distance_maps(
    c1: np.ndarray, layout: Layout, prototypes: Prototypes, windows: np.ndarray
) -> np.ndarray:
    """Return (P, plane) distances by corner, infinite outside each prototype's window."""
    maps = np.full((len(prototypes), layout.plane), np.inf, np.float32)
    if len(prototypes):
        _match_one_image(c1, _pack_task(layout, prototypes, windows), True, maps)
    return maps


@compile_ordered_kernel
def _match_across_prototypes(
    c1: np.ndarray, cells: np.ndarray, corners: np.ndarray, energies: np.ndarray, blocks: np.ndarray
) -> np.ndarray:
    """Return the minimum of ‖X‖² − 2 X·P over corners. `blocks` (blocks, cells, 64) is −2P."""
    zero = zero_lanes(_PROTOTYPES_PER_PASS)
    min_distances = np.empty(len(blocks) * _BLOCK_SIZE, np.float32)
    for first in range(0, len(min_distances), _PROTOTYPES_PER_PASS):
        minimum = zero + np.inf
        start = first // _BLOCK_SIZE * len(cells) * _BLOCK_SIZE + first % _BLOCK_SIZE
        for i in range(0, len(corners), 4):
            a, b, c, d = corners[i : i + 4]
            sum_a, sum_b, sum_c, sum_d = zero, zero, zero, zero
            for cell, offset in enumerate(cells):
                weights = load_lanes(blocks, start + cell * _BLOCK_SIZE, zero)
                sum_a = multiply_add(weights, c1[a + offset], sum_a)
                sum_b = multiply_add(weights, c1[b + offset], sum_b)
                sum_c = multiply_add(weights, c1[c + offset], sum_c)
                sum_d = multiply_add(weights, c1[d + offset], sum_d)
            minimum = min_lanes(minimum, min_lanes(sum_a + energies[i], sum_b + energies[i + 1]))
            minimum = min_lanes(
                minimum, min_lanes(sum_c + energies[i + 2], sum_d + energies[i + 3])
            )
        store_lanes(min_distances, first, minimum)
    return min_distances


@dataclass(frozen=True, eq=False)
class DenseGroup:
    """The dense prototypes of one size, arranged for matching at every position and band."""

    size: int
    members: np.ndarray
    blocks: np.ndarray
    energies: np.ndarray

    @classmethod
    def from_prototypes(cls, prototypes: Prototypes, size: int) -> DenseGroup:
        """Collect the prototypes of `size` cells into aligned blocks."""
        members = np.flatnonzero(prototypes.sizes == size)
        values = prototypes.build_filters(size, prototypes.depth)[0].reshape(len(members), -1)
        padded = np.pad(values, ((0, -len(members) % _BLOCK_SIZE), (0, 0)))
        blocks = _allocate_aligned((len(padded) // _BLOCK_SIZE, values.shape[1], _BLOCK_SIZE))
        blocks[:] = -2 * padded.reshape(len(blocks), _BLOCK_SIZE, -1).swapaxes(1, 2)
        return cls(size, members, blocks, np.einsum("pd,pd->p", values, values))

    def compute_min_distances(self, c1: np.ndarray, layout: Layout) -> np.ndarray:
        """Return each member's minimum squared distance to any patch of `c1`."""
        size = self.size
        stride = layout.stride
        indices = layout.split_bands(np.arange(layout.plane))
        band_corners = [
            band[: len(band) - size + 1, : band.shape[1] - size + 1].ravel()
            for band in indices
            if min(band.shape) >= size
        ]
        if not band_corners:
            return np.full(len(self.members), np.inf, np.float32)
        corners = np.concatenate(band_corners)
        corners = np.pad(corners, (0, -len(corners) % 4), "edge")
        squares = np.square(c1[:, : layout.plane], dtype=float).sum(axis=0).reshape(-1, stride)
        integral = np.pad(squares.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
        y, x = np.divmod(corners, stride)
        bottom = y + size
        right = x + size
        energies = (
            integral[bottom, right] - integral[y, right] - integral[bottom, x] + integral[y, x]
        )
        orientation, y, x = np.indices((len(c1), size, size)).reshape(3, -1)
        cells = (orientation * c1.shape[1] + y * stride + x).astype(np.uint64)
        partial_distances = _match_across_prototypes(
            c1.ravel(), cells, corners.astype(np.uint64), energies.astype(np.float32), self.blocks
        )
        return np.maximum(partial_distances[: len(self.members)] + self.energies, 0)
