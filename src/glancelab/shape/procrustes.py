"""Distances between configurations of landmarks (Dryden and Mardia). Reflections differ.

As centred complex vectors of norm 1 (preshapes), z and w lie ρ = arccos |zᴴw| apart: Kendall's
Riemannian distance. The full Procrustes distance is sin ρ, and the partial one is 2 sin(ρ/2).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from glancelab.compute.limits import check_array_size
from glancelab.errors import GlancelabError, make_unknown_name_error
from glancelab.shape.outlines import as_complex, as_pairs

METRICS = ("riemannian", "full", "partial")
_CHANGES = ("jitter", "affine")
_MAX_STRETCH = 0.999


def compute_preshapes(shapes: Iterable[ArrayLike]) -> np.ndarray:
    """Convert arrays of shape (k, 2) to centred complex vectors of norm 1, shape (n, k)."""
    arrays = [np.asarray(shape, float) for shape in shapes]
    for number, array in enumerate(arrays, 1):
        if array.shape[1:] != (2,) or len(array) < 3 or array.shape != arrays[0].shape:
            raise GlancelabError(
                f"Shape {number} is an array of {array.shape}. Each must be (k, 2), with the "
                "same k of 3 or more landmarks."
            )
    points = as_complex(np.array(arrays))
    points -= points.mean(axis=1, keepdims=True)
    sizes = np.linalg.norm(points, axis=1)
    is_degenerate = ~(np.isfinite(sizes) & (sizes > 0))
    if is_degenerate.any():
        raise GlancelabError(
            f"Shape {is_degenerate.argmax() + 1} lacks a landmark, or all of them coincide."
        )
    return points / sizes[:, None]


def convert_distance(rho: ArrayLike, metric: str) -> Any:
    """Convert Riemannian distances to `metric`. The result has the type of `rho`."""
    name = metric.lower().replace("procrustes", "").strip("-_ ") or "full"
    if name in ("riemannian", "kendall"):
        return rho
    if name not in METRICS:
        raise make_unknown_name_error("metric", metric, METRICS)
    return np.sin(rho) if name == "full" else 2 * np.sin(np.divide(rho, 2))


def _rotate_to_target(points: np.ndarray, target: np.ndarray) -> np.ndarray:
    return points * np.exp(1j * np.angle(points.conj() @ target))[..., None]


def _compute_mean(points: np.ndarray) -> np.ndarray:
    return _rotate_to_target(np.linalg.svd(points, full_matrices=False)[2][0], points[0])


def shape_distance(a: ArrayLike, b: ArrayLike, metric: str = "riemannian") -> float:
    """Compute the distance between two shapes, ignoring translation, scale and rotation.

    Parameters
    ----------
    a, b : array-like of shape (k, 2)
        Corresponding landmarks; k is at least 3.
    metric : {"riemannian", "full", "partial"}, default "riemannian"
        Kendall's distance ρ in radians, or the Procrustes distance sin ρ or 2 sin(ρ/2).

    Returns
    -------
    float
    """
    z, w = compute_preshapes([a, b])
    # The chord keeps its precision near 0, where the arccosine loses half of the digits.
    chord = np.linalg.norm(z - _rotate_to_target(w, z))
    return float(convert_distance(2 * np.arcsin(chord / 2), metric))


def distance_matrix(shapes: Iterable[ArrayLike], metric: str = "riemannian") -> np.ndarray:
    """Compute the distance between every pair of shapes.

    Parameters
    ----------
    shapes : array-like of shape (n, k, 2)
        The k landmarks of each shape.
    metric : {"riemannian", "full", "partial"}, default "riemannian"
        As for `shape_distance`.

    Returns
    -------
    ndarray of shape (n, n)
    """
    points = compute_preshapes(shapes)
    check_array_size(32 * len(points) ** 2, f"The distances of {len(points):,} shapes", "use fewer")
    rho = np.arccos(np.minimum(np.abs(points @ points.conj().T), 1))
    np.fill_diagonal(rho, 0)
    return convert_distance(rho, metric)


def mean_shape(shapes: Iterable[ArrayLike]) -> np.ndarray:
    """Compute the full Procrustes mean.

    Parameters
    ----------
    shapes : array-like of shape (n, k, 2)
        The k landmarks of each shape.

    Returns
    -------
    ndarray of shape (k, 2)
        Centred, of centroid size 1, and rotated to the first shape.
    """
    return as_pairs(_compute_mean(compute_preshapes(shapes)))


def align_shapes(shapes: Iterable[ArrayLike]) -> np.ndarray:
    """Align shapes to their Procrustes mean.

    Parameters
    ----------
    shapes : array-like of shape (n, k, 2)
        The k landmarks of each shape.

    Returns
    -------
    ndarray of shape (n, k, 2)
        Each centred, of centroid size 1, and rotated to the mean.
    """
    points = compute_preshapes(shapes)
    return as_pairs(_rotate_to_target(points, _compute_mean(points)))


@dataclass(frozen=True, eq=False)
class TangentPca:
    """The m principal components of n shapes with k landmarks.

    Attributes
    ----------
    mean : ndarray of shape (k, 2)
        The full Procrustes mean.
    components : ndarray of shape (m, k, 2)
        Displacements of the mean, of norm 1, by decreasing variance.
    scores : ndarray of shape (n, m)
        Each shape's coordinates on the components.
    variance_fractions : ndarray of shape (m,)
        The fraction of the variance that each component explains.
    """

    mean: np.ndarray
    components: np.ndarray
    scores: np.ndarray
    variance_fractions: np.ndarray


def tangent_pca(shapes: Iterable[ArrayLike]) -> TangentPca:
    """Compute principal components in the tangent space at the Procrustes mean.

    Parameters
    ----------
    shapes : array-like of shape (n, k, 2)
        The k landmarks of each shape.

    Returns
    -------
    TangentPca
        With every component of nonzero variance.
    """
    points = compute_preshapes(shapes)
    mean = _compute_mean(points)
    aligned = _rotate_to_target(points, mean)
    tangent = as_pairs(aligned - np.outer(aligned @ mean.conj(), mean)).reshape(len(points), -1)
    left_vectors, singular_values, axes = np.linalg.svd(
        tangent - tangent.mean(axis=0), full_matrices=False
    )
    rank = int(np.sum(singular_values > 1e-10))
    return TangentPca(
        mean=as_pairs(mean),
        components=axes[:rank].reshape(rank, len(mean), 2),
        scores=(left_vectors * singular_values)[:, :rank],
        variance_fractions=singular_values[:rank] ** 2 / np.sum(singular_values**2),
    )


def _jitter_preshape(z: np.ndarray, distance: float, rng: np.random.Generator) -> np.ndarray:
    """Move `z` along a geodesic in a random direction."""
    direction = as_complex(rng.normal(size=(len(z), 2)))
    direction -= direction.mean()
    direction -= z * (z.conj() @ direction)
    return z * np.cos(distance) + direction / np.linalg.norm(direction) * np.sin(distance)


def _stretch_preshape(z: np.ndarray, distance: float, rng: np.random.Generator) -> np.ndarray:
    """Return z + t z̄, which stretches along a random axis and is collinear at t = 1."""
    direction = z.conj() * np.exp(2j * np.pi * rng.random())

    def compute_residual(t: float) -> float:
        return shape_distance(as_pairs(z), as_pairs(z + t * direction)) - distance

    if compute_residual(_MAX_STRETCH) < 0:
        raise GlancelabError(
            f"An affine change cannot move this shape by a distance of {distance}. Lower it."
        )
    if compute_residual(0) >= 0:
        return z
    return z + optimize.brentq(compute_residual, 0, _MAX_STRETCH, xtol=1e-14) * direction


def perturb(
    shape: ArrayLike,
    distance: float,
    change: Literal["jitter", "affine"] | str = "jitter",
    seed: int | Sequence[int] | np.random.Generator = 0,
) -> np.ndarray:
    """Sample a shape at an exact Riemannian distance from `shape`.

    Parameters
    ----------
    shape : array-like of shape (k, 2)
        The landmarks.
    distance : float
        In radians, from 0 to π/2.
    change : {"jitter", "affine"}, default "jitter"
        Move the landmarks independently, or stretch the shape along a random axis.
    seed : int, sequence of int or numpy.random.Generator, default 0
        Determines the direction of the change.

    Returns
    -------
    ndarray of shape (k, 2)
        With the centroid, centroid size and rotation of `shape`.
    """
    (z,) = compute_preshapes([shape])
    if change not in _CHANGES:
        raise make_unknown_name_error("change", change, _CHANGES)
    if not 0 <= distance <= np.pi / 2:
        raise GlancelabError(f"distance must be between 0 and π/2; got {distance}.")
    apply_change = _jitter_preshape if change == "jitter" else _stretch_preshape
    changed = apply_change(z, distance, np.random.default_rng(seed))
    landmarks = np.asarray(shape, float)
    centroid = landmarks.mean(axis=0)
    size = np.linalg.norm(landmarks - centroid)
    return centroid + size * as_pairs(_rotate_to_target(changed, z) / np.linalg.norm(changed))
