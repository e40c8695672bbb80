"""Compiled kernels that sample, align and warp point sets.

A point set is a float32 array of shape (rows, points); `point_sets` describes its rows. The kernels
that call each other are in one file, because Numba's cache misses edits to another file.
"""

from typing import NamedTuple

import numpy as np

from glancelab.compute.kernels import Scalar, compile_kernel

POINT_COUNT = 64
# The first row of these pairs of rows.
TANGENT_ROW = 2
ORIENTATION_ROW = 4
# The first pass reads this many points, which cover the shape evenly.
_RIGID_POINT_COUNT = 32
_RIGID_ORIENTATION_WEIGHT = np.float32(0.05)
# Steps of preconditioned gradient descent per value of σ, from the previous solution.
_DESCENT_STEP_COUNT = 2
_ZERO = np.float32(0)
_ONE = np.float32(1)


class WarpConfig(NamedTuple):
    """The constants of the annealed matching and of the cost. Scalars are float32.

    Attributes
    ----------
    sigmas : ndarray of shape (steps,)
        The decreasing widths of the matching kernel, in RMS radii.
    stiffness
        The prior's weight, divided by σ.
    outlier_mass
        Added to each row sum and column sum of the affinities.
    matching_weights, cost_weights : ndarray of shape (rows,)
        The weight of each row's squared difference, in an affinity's exponent and in the cost.
    max_point_cost
        The limit of one point's cost.
    source_weight, energy_weight
        The weights of the warped points' mean cost and of the warp's squared coefficients. The
        mean cost of the target's points has weight 1.
    reverse_weight
        The weight of the image's warp onto the example. The opposite warp has weight 1.
    """

    sigmas: np.ndarray
    stiffness: np.float32
    outlier_mass: np.float32
    matching_weights: np.ndarray
    cost_weights: np.ndarray
    max_point_cost: np.float32
    source_weight: np.float32
    energy_weight: np.float32
    reverse_weight: np.float32


@compile_kernel
def sample_farthest_points(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return `POINT_COUNT` indices, each farthest from the earlier ones; the first, from 0."""
    distances = x * x + y * y
    indices = np.empty(POINT_COUNT, np.int64)
    for step in range(POINT_COUNT):
        index = 0
        for j in range(x.size):
            if distances[j] > distances[index]:
                index = j
        indices[step] = index
        for j in range(x.size):
            distance = (x[j] - x[index]) ** 2 + (y[j] - y[index]) ** 2
            distances[j] = distance if step == 0 else min(distances[j], distance)
    return indices


@compile_kernel
def _find_min(values: np.ndarray) -> np.float32:
    """Return the minimum of non-negative values. LLVM vectorises only integer minima."""
    min_bits = np.int32(2**31 - 1)
    for index in range(values.size):
        min_bits = min(min_bits, np.float32(values[index]).view(np.int32))
    return np.int32(min_bits).view(np.float32)


@compile_kernel
def _decay(x: Scalar) -> np.float32:
    """Return (1 − x/32)³², which is within 0.01 of exp(−x) for x ≥ 0, and at least 2e-10."""
    value = max(_ONE - x * np.float32(1 / 32), np.float32(0.5))
    for _ in range(5):
        value *= value
    return np.float32(value)


@compile_kernel
def compute_rigid_costs(poses: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """Return the (examples, poses) symmetric chamfer distances, without any warp."""
    costs = np.empty((len(examples), len(poses)), np.float32)
    row = np.empty(_RIGID_POINT_COUNT, np.float32)
    column_minima = np.empty(_RIGID_POINT_COUNT, np.float32)
    for example in range(len(examples)):
        for pose in range(len(poses)):
            for j in range(_RIGID_POINT_COUNT):
                column_minima[j] = np.inf
            total = _ZERO
            for i in range(_RIGID_POINT_COUNT):
                for j in range(_RIGID_POINT_COUNT):
                    dx = poses[pose, 0, i] - examples[example, 0, j]
                    dy = poses[pose, 1, i] - examples[example, 1, j]
                    du = poses[pose, ORIENTATION_ROW, i] - examples[example, ORIENTATION_ROW, j]
                    dv = (
                        poses[pose, ORIENTATION_ROW + 1, i]
                        - examples[example, ORIENTATION_ROW + 1, j]
                    )
                    row[j] = dx * dx + dy * dy + _RIGID_ORIENTATION_WEIGHT * (du * du + dv * dv)
                    column_minima[j] = min(column_minima[j], row[j])
                total += _find_min(row)
            for j in range(_RIGID_POINT_COUNT):
                total += column_minima[j]
            costs[example, pose] = total
    return costs


@compile_kernel
def _expand_coefficients(basis: np.ndarray, coefficients: np.ndarray, output: np.ndarray) -> None:
    """Set the (2, points) `output` to `coefficients @ basis`."""
    for i in range(POINT_COUNT):
        output[0, i] = 0
        output[1, i] = 0
    for mode in range(len(basis)):
        weight_x = coefficients[0, mode]
        weight_y = coefficients[1, mode]
        for i in range(POINT_COUNT):
            output[0, i] += weight_x * basis[mode, i]
            output[1, i] += weight_y * basis[mode, i]


@compile_kernel
def _compute_distances(source: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the (points, points) squared distances, with one of `weights` for each row."""
    distances = np.zeros((POINT_COUNT, POINT_COUNT), np.float32)
    for i in range(POINT_COUNT):
        for row in range(len(weights)):
            weight = weights[row]
            value = source[row, i]
            if weight > 0:
                for j in range(POINT_COUNT):
                    difference = value - target[row, j]
                    distances[i, j] += weight * difference * difference
    return distances


@compile_kernel
def fit_warp(
    source: np.ndarray, basis: np.ndarray, target: np.ndarray, config: WarpConfig
) -> np.ndarray:
    """Return the (2, modes) coefficients that warp `source` onto `target`.

    The displacements are `coefficients @ basis`, whose (modes, points) rows are orthogonal. The
    prior is standard normal in the coefficients.
    """
    mode_count = len(basis)
    exponents = _compute_distances(source, target, config.matching_weights)
    affinities = np.empty((POINT_COUNT, POINT_COUNT), np.float32)
    row_scales = np.empty(POINT_COUNT, np.float32)
    column_scales = np.empty(POINT_COUNT, np.float32)
    masses = np.empty(POINT_COUNT, np.float32)
    residuals = np.empty((2, POINT_COUNT), np.float32)
    displacements = np.zeros((2, POINT_COUNT), np.float32)
    step_displacements = np.empty((2, POINT_COUNT), np.float32)
    coefficients = np.zeros((2, mode_count), np.float32)
    direction = np.empty((2, mode_count), np.float32)
    eigenvalues = np.zeros(mode_count, np.float32)
    for mode in range(mode_count):
        for i in range(POINT_COUNT):
            eigenvalues[mode] += basis[mode, i] * basis[mode, i]

    for sigma in config.sigmas:
        # Expectation: normalise the affinities by rows and by columns, and add the two.
        precision = np.float32(0.5) / (sigma * sigma)
        for j in range(POINT_COUNT):
            column_scales[j] = config.outlier_mass
        for i in range(POINT_COUNT):
            x = source[0, i] + displacements[0, i]
            y = source[1, i] + displacements[1, i]
            row_sum = config.outlier_mass
            for j in range(POINT_COUNT):
                dx = target[0, j] - x
                dy = target[1, j] - y
                affinity = _decay(exponents[i, j] + precision * (dx * dx + dy * dy))
                affinities[i, j] = affinity
                column_scales[j] += affinity
                row_sum += affinity
            row_scales[i] = _ONE / row_sum
        for j in range(POINT_COUNT):
            column_scales[j] = _ONE / column_scales[j]
        mean_mass = _ZERO
        for i in range(POINT_COUNT):
            mass = sum_x = sum_y = _ZERO
            for j in range(POINT_COUNT):
                match = affinities[i, j] * (row_scales[i] + column_scales[j])
                mass += match
                sum_x += match * target[0, j]
                sum_y += match * target[1, j]
            masses[i] = mass
            mean_mass += mass * np.float32(1 / POINT_COUNT)
            residuals[0, i] = sum_x - mass * (source[0, i] + displacements[0, i])
            residuals[1, i] = sum_y - mass * (source[1, i] + displacements[1, i])

        # Maximisation. With equal masses the system is diagonal, which gives the preconditioner.
        penalty = config.stiffness * sigma
        for _ in range(_DESCENT_STEP_COUNT):
            slope = _ZERO
            curvature = np.float32(1e-20)
            for mode in range(mode_count):
                gradient_x = -penalty * coefficients[0, mode]
                gradient_y = -penalty * coefficients[1, mode]
                for i in range(POINT_COUNT):
                    gradient_x += residuals[0, i] * basis[mode, i]
                    gradient_y += residuals[1, i] * basis[mode, i]
                scale = _ONE / (mean_mass * eigenvalues[mode] + penalty)
                direction[0, mode] = scale * gradient_x
                direction[1, mode] = scale * gradient_y
                decrease = scale * (gradient_x * gradient_x + gradient_y * gradient_y)
                slope += decrease
                curvature += penalty * scale * decrease
            _expand_coefficients(basis, direction, step_displacements)
            for axis in range(2):
                for i in range(POINT_COUNT):
                    step = step_displacements[axis, i]
                    curvature += masses[i] * step * step
            step_size = slope / curvature
            for axis in range(2):
                for mode in range(mode_count):
                    coefficients[axis, mode] += step_size * direction[axis, mode]
                for i in range(POINT_COUNT):
                    step = step_size * step_displacements[axis, i]
                    displacements[axis, i] += step
                    residuals[axis, i] -= masses[i] * step
    return coefficients


@compile_kernel
def apply_warp(source: np.ndarray, bases: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return `source` with its points moved, and its orientations turned with the tangents.

    `bases` has shape (2, modes, points): the modes, and their derivatives along the tangents.
    """
    warped = source.copy()
    changes = np.empty((2, POINT_COUNT), np.float32)
    for order in range(2):
        _expand_coefficients(bases[order], coefficients, changes)
        for axis in range(2):
            for i in range(POINT_COUNT):
                warped[order * TANGENT_ROW + axis, i] += changes[axis, i]
    for i in range(POINT_COUNT):
        x = warped[TANGENT_ROW, i]
        y = warped[TANGENT_ROW + 1, i]
        u = source[ORIENTATION_ROW, i]
        v = source[ORIENTATION_ROW + 1, i]
        scale = np.sqrt(u * u + v * v) / (x * x + y * y + np.float32(1e-6))
        warped[ORIENTATION_ROW, i] = scale * (x * x - y * y)
        warped[ORIENTATION_ROW + 1, i] = scale * (x + x) * y
    return warped


@compile_kernel
def compute_warp_cost(
    source: np.ndarray, bases: np.ndarray, target: np.ndarray, config: WarpConfig
) -> float:
    """Return the mismatch that remains after `source` is warped onto `target`, plus its energy."""
    coefficients = fit_warp(source, bases[0], target, config)
    warped = apply_warp(source, bases, coefficients)
    distances = _compute_distances(warped, target, config.cost_weights)
    target_costs = np.empty(POINT_COUNT, np.float32)
    for j in range(POINT_COUNT):
        target_costs[j] = config.max_point_cost
    total = _ZERO
    for i in range(POINT_COUNT):
        total += config.source_weight * min(_find_min(distances[i]), config.max_point_cost)
        for j in range(POINT_COUNT):
            target_costs[j] = min(target_costs[j], distances[i, j])
    for j in range(POINT_COUNT):
        total += target_costs[j]
    energy = _ZERO
    for mode in range(coefficients.shape[1]):
        energy += coefficients[0, mode] ** 2 + coefficients[1, mode] ** 2
    return float(total / POINT_COUNT + config.energy_weight * energy)


@compile_kernel
def compute_pair_costs(
    poses: np.ndarray,
    bases: np.ndarray,
    examples: np.ndarray,
    example_bases: np.ndarray,
    indices: np.ndarray,
    starts: np.ndarray,
    config: WarpConfig,
) -> np.ndarray:
    """Return the costs of warping in both directions, with the shape of `starts`.

    `starts[k]` indexes the `poses` of one image that are compared with `examples[indices[k]]`.
    """
    costs = np.empty(starts.shape)
    for k in range(len(indices)):
        example = examples[indices[k]]
        for start in range(starts.shape[1]):
            image = poses[starts[k, start]]
            forward = compute_warp_cost(example, example_bases[indices[k]], image, config)
            reverse = compute_warp_cost(image, bases, example, config)
            costs[k, start] = forward + config.reverse_weight * reverse
    return costs
