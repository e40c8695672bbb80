"""A curve as points with local features, and the modes in which those points can be warped.

A point set has shape (`ROW_COUNT`, `POINT_COUNT`). Its rows are, in order:

- x and y, centred and scaled to unit RMS radius;
- the unit tangent;
- the orientation, which is the tangent's doubled angle, scaled by its coherence;
- the context features: the neighbours' mean offset at the middle scale, their orientation at that
  scale, their mean offset at the wide scale, and their log density at the wide scale.

The point set of a blank image is all zeros.
"""

from functools import cache

import numpy as np
from scipy import linalg

from glancelab.models.deformable.kernels import POINT_COUNT, TANGENT_ROW, sample_farthest_points

ROW_COUNT = 13
MODE_COUNT = 24
ROTATION_COUNT = 16
# A rotation by θ turns each pair of rows by this multiple of θ. The last row is invariant.
_ROTATION_ORDERS = (1, 1, 2, 1, 2, 1)
# The standard deviations of the three neighbourhoods, in RMS radii.
_NEIGHBOURHOOD_SCALES = (0.06, 0.2, 0.5)
# The warp prior's covariance is the sum of a smooth, an affine and a translation term.
_SMOOTH_VARIANCE = 0.5
_SMOOTH_WIDTH = 0.8
_AFFINE_VARIANCE = 0.15
_TRANSLATION_VARIANCE = 0.3
_MIN_EIGENVALUE = 1e-4


def make_row_weights(
    position: float,
    orientation: float,
    middle_offset: float,
    middle_orientation: float,
    wide_offset: float,
    density: float,
) -> np.ndarray:
    """Return one weight for each row of a point set. The tangent's is 0."""
    pair_weights = [position, 0, orientation, middle_offset, middle_orientation, wide_offset]
    return np.array([*np.repeat(pair_weights, 2), density], np.float32)


def normalize_curve(pixels: np.ndarray) -> np.ndarray:
    """Centre the complex `pixels`, of which two or more differ, and scale them to unit radius."""
    centred = pixels - pixels.mean()
    return (centred / centred.std()).astype(np.complex64)


def make_point_set(pixels: np.ndarray) -> np.ndarray:
    """Return the point set of a curve's complex `pixels`."""
    if len(pixels) < 2:
        return np.zeros((ROW_COUNT, POINT_COUNT), np.float32)
    curve = normalize_curve(pixels)
    points = curve[sample_farthest_points(curve.real.copy(), curve.imag.copy())]
    offsets = curve - points[:, None]
    squared_distances = offsets.real**2 + offsets.imag**2
    scales = np.array(_NEIGHBOURHOOD_SCALES, np.float32)[:, None]
    weights = np.exp(np.maximum(squared_distances / (-2 * scales[..., None] ** 2), -40))
    masses = weights.sum(axis=2)
    mean_offsets = np.vecdot(weights, offsets) / (masses * scales)
    orientations = np.vecdot(weights, offsets**2) / (np.vecdot(weights, squared_distances) + 1e-9)
    vectors = [
        points,
        np.exp(0.5j * np.angle(orientations[0])),
        orientations[0],
        mean_offsets[1],
        orientations[1],
        mean_offsets[2],
    ]
    rows = [row for vector in vectors for row in (vector.real, vector.imag)]
    density = np.log(masses[2] / masses[2].mean())
    return np.array([*rows, density], np.float32)


def compute_prior_covariance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the covariance of the displacements at (2, m) and (2, n) positions, as (m, n)."""
    products = first.T @ second
    squared_distances = (first**2).sum(axis=0)[:, None] + (second**2).sum(axis=0) - 2 * products
    smooth = _SMOOTH_VARIANCE * np.exp(-squared_distances / (2 * _SMOOTH_WIDTH**2))
    return smooth + _AFFINE_VARIANCE * products + _TRANSLATION_VARIANCE


def interpolate_modes(
    point_set: np.ndarray, modes: np.ndarray, positions: np.ndarray
) -> np.ndarray:
    """Extend the (modes, points) `modes` of `point_set` to (2, n) `positions`, as (modes, n)."""
    eigenvalues = np.maximum((modes**2).sum(axis=1, keepdims=True), _MIN_EIGENVALUE)
    return (modes / eigenvalues) @ compute_prior_covariance(point_set[:2], positions)


def compute_warp_bases(point_set: np.ndarray) -> np.ndarray:
    """Return the prior's leading modes and their tangential derivatives, as (2, modes, points).

    Neither changes when the point set is rotated or mirrored.
    """
    positions = point_set[:2].astype(float)
    eigenvalues, eigenvectors = np.linalg.eigh(compute_prior_covariance(positions, positions))
    modes = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))).T[-MODE_COUNT:]
    step = 1e-4
    moved_positions = positions + step * point_set[TANGENT_ROW : TANGENT_ROW + 2]
    before, after = (interpolate_modes(positions, modes, at) for at in (positions, moved_positions))
    return np.array([modes, (after - before) / step], np.float32)


@cache
def get_pose_matrices() -> np.ndarray:
    """Return the (2 × `ROTATION_COUNT`, rows, rows) matrices that rotate a point set.

    The first is the identity. The second half also mirrors the point set.
    """

    def make_block(angle: float, sign: int) -> np.ndarray:
        cosine, sine = np.cos(angle), np.sin(angle)
        return np.array([[cosine, -sign * sine], [sine, sign * cosine]])

    matrices = [
        linalg.block_diag(*(make_block(order * angle, sign) for order in _ROTATION_ORDERS), 1)
        for sign in (1, -1)
        for angle in np.linspace(0, 2 * np.pi, ROTATION_COUNT, endpoint=False)
    ]
    return np.array(matrices, np.float32)
