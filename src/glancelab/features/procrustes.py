"""Procrustes distances between point sets whose correspondences are unknown.

Points are complex numbers with mean 0 and root mean square 1. Each candidate rotation aligns an
outer point of one set with an outer point of the other. The best one is refined once, from its
nearest-neighbour matches. The kernels process one stored configuration per SIMD lane.
"""

import math
from typing import NamedTuple

import numpy as np

from glancelab.compute.kernels import compile_inner_kernel, compile_kernel
from glancelab.compute.lanes import (
    LANE_COUNT,
    Lanes,
    load_lanes,
    min_lanes,
    multiply_add,
    select_if_less,
    sqrt_lanes,
    store_lanes,
    zero_lanes,
)

# The root mean square is 1, so each set has a point this far out, or only one point.
_MIN_OUTER_SQUARED_RADIUS = 0.7
# The coordinate of a padding point, which is never a nearest neighbour.
_PADDING = 1e6
# The fields of a packed point. Its weight is 1 / (2 × the number of points), and 0 for padding.
_X, _Y, _WEIGHT, _IS_OUTER = range(4)
_POINT_STRIDE = 4 * LANE_COUNT

type _ComplexLanes = tuple[Lanes, Lanes]


class PackedConfigurations(NamedTuple):
    """`configuration_count` point sets, as `blocks` of shape (blocks, points, fields, lanes)."""

    blocks: np.ndarray
    configuration_count: int


def pack_configurations(points: np.ndarray, point_counts: np.ndarray) -> PackedConfigurations:
    """Pack complex (configurations, max points) `points`, of which `point_counts` are used."""
    points = points[:, : point_counts.max()]
    is_used = np.arange(points.shape[1]) < point_counts[:, None]
    fields = [
        np.where(is_used, points.real, _PADDING),
        np.where(is_used, points.imag, _PADDING),
        is_used / (2 * point_counts[:, None]),
        is_used & (np.abs(points) ** 2 > _MIN_OUTER_SQUARED_RADIUS),
    ]
    rows = np.resize(np.arange(len(points)), (math.ceil(len(points) / LANE_COUNT), LANE_COUNT))
    blocks = np.stack(fields, axis=-1)[rows].transpose(0, 2, 3, 1)
    return PackedConfigurations(np.ascontiguousarray(blocks, np.float32), len(points))


@compile_inner_kernel
def _load_field(block: np.ndarray, point_index: int, field: int) -> Lanes:
    index = point_index * _POINT_STRIDE + field * LANE_COUNT
    return load_lanes(block, index, zero_lanes(LANE_COUNT))


@compile_inner_kernel
def _multiply_complex(x: Lanes, y: Lanes, factor: complex) -> _ComplexLanes:
    real = x * factor.real - y * factor.imag
    imaginary = x * factor.imag + y * factor.real
    return real, imaginary  # type: ignore[return-value]


@compile_inner_kernel
def _normalise_rotation(x: Lanes, y: Lanes) -> _ComplexLanes:
    length = sqrt_lanes(x * x + y * y)
    return (
        select_if_less(1e-12, length, x / length, 1),
        select_if_less(1e-12, length, y / length, 0),
    )


@compile_inner_kernel
def _compute_squared_distance(block: np.ndarray, point_index: int, x: Lanes, y: Lanes) -> Lanes:
    dx = _load_field(block, point_index, _X) - x
    dy = _load_field(block, point_index, _Y) - y
    return multiply_add(dx, dx, dy * dy)


@compile_inner_kernel
def _compute_mismatch(
    points: np.ndarray, block: np.ndarray, cosine: Lanes, sine: Lanes, scratch: np.ndarray
) -> Lanes:
    """Return the symmetric mean squared nearest-neighbour distance after rotating `points`."""
    zero = zero_lanes(LANE_COUNT)
    for j in range(len(block)):
        store_lanes(scratch, j * LANE_COUNT, zero + np.inf)
    total = zero
    for point in points:
        x, y = _multiply_complex(cosine, sine, point)
        nearest = zero + np.inf
        for j in range(len(block)):
            distance = _compute_squared_distance(block, j, x, y)
            nearest = min_lanes(nearest, distance)
            reverse_nearest = min_lanes(load_lanes(scratch, j * LANE_COUNT, zero), distance)
            store_lanes(scratch, j * LANE_COUNT, reverse_nearest)
        total = total + nearest
    total = total * (0.5 / len(points))
    for j in range(len(block)):
        total = total + load_lanes(scratch, j * LANE_COUNT, zero) * _load_field(block, j, _WEIGHT)
    return total


@compile_inner_kernel
def _refine_rotation(
    points: np.ndarray, block: np.ndarray, cosine: Lanes, sine: Lanes
) -> _ComplexLanes:
    """Return the best rotation for the nearest-neighbour matches in both directions."""
    zero = zero_lanes(LANE_COUNT)
    moment_x = moment_y = zero
    for is_forward in (True, False):
        for source in range(len(points) if is_forward else len(block)):
            nearest = zero + np.inf
            match_x = match_y = zero
            for target in range(len(block) if is_forward else len(points)):
                point = points[source if is_forward else target]
                j = target if is_forward else source
                x, y = _multiply_complex(cosine, sine, point)
                distance = _compute_squared_distance(block, j, x, y)
                x, y = _multiply_complex(
                    _load_field(block, j, _X), _load_field(block, j, _Y), point.conjugate()
                )
                match_x = select_if_less(distance, nearest, x, match_x)
                match_y = select_if_less(distance, nearest, y, match_y)
                nearest = min_lanes(nearest, distance)
            # Only a padding point has its nearest neighbour this far away.
            moment_x = moment_x + select_if_less(nearest, _PADDING, match_x, 0)
            moment_y = moment_y + select_if_less(nearest, _PADDING, match_y, 0)
    return _normalise_rotation(moment_x, moment_y)


@compile_kernel
def _compute_distances(points: np.ndarray, is_outer: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    zero = zero_lanes(LANE_COUNT)
    distances = np.empty(len(blocks) * LANE_COUNT, np.float32)
    scratch = np.empty((blocks.shape[1], LANE_COUNT), np.float32)
    for block_index in range(len(blocks)):
        block = blocks[block_index]
        best_error = zero + np.inf
        best_cosine = best_sine = zero
        for i, point in enumerate(points):
            # The first pair is always a candidate, for sets of one point.
            for j in range(len(block) if is_outer[i] else int(i == 0)):
                x, y = _multiply_complex(
                    _load_field(block, j, _X), _load_field(block, j, _Y), point.conjugate()
                )
                cosine, sine = _normalise_rotation(x, y)
                error = _compute_mismatch(points, block, cosine, sine, scratch)
                if i + j > 0:
                    error = select_if_less(0, _load_field(block, j, _IS_OUTER), error, np.inf)
                best_cosine = select_if_less(error, best_error, cosine, best_cosine)
                best_sine = select_if_less(error, best_error, sine, best_sine)
                best_error = min_lanes(best_error, error)
        cosine, sine = _refine_rotation(points, block, best_cosine, best_sine)
        error = min_lanes(best_error, _compute_mismatch(points, block, cosine, sine, scratch))
        store_lanes(distances, block_index * LANE_COUNT, sqrt_lanes(error))
    return distances


def compute_procrustes_distances(
    points: np.ndarray, configurations: PackedConfigurations
) -> np.ndarray:
    """Return the float32 distance from the complex vector `points` to each configuration."""
    is_outer = np.abs(points) ** 2 > _MIN_OUTER_SQUARED_RADIUS
    distances = _compute_distances(points.astype(np.complex64), is_outer, configurations.blocks)
    return distances[: configurations.configuration_count]
