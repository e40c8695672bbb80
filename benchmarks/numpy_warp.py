"""The equations of docs/deformable.md in vectorised NumPy: the kernel's oracle and timing peer.

It uses the full prior covariance, an exact solver and the true exponential. Its input is a point
set, so it shares only the features with the kernel.
"""

import numpy as np
from scipy.spatial.distance import cdist

from glancelab.models.deformable.point_sets import compute_prior_covariance


def compute_distances(first, second, weights):
    scales = np.sqrt(weights)
    return cdist(first.T * scales, second.T * scales, "sqeuclidean")


def fit_warp(source, target, config):
    """Return G and W, such that the warped positions are Y + GW."""
    source_positions = source[:2].T.astype(float)
    target_positions = target[:2].T.astype(float)
    covariance = compute_prior_covariance(source_positions.T, source_positions.T)
    feature_distances = compute_distances(source, target, config.matching_weights)
    identity = np.eye(len(covariance))
    weights = np.zeros_like(source_positions)
    for sigma in config.sigmas.astype(float):
        distances = cdist(source_positions + covariance @ weights, target_positions, "sqeuclidean")
        affinities = np.exp(-distances / (2 * sigma**2) - feature_distances)
        matches = affinities / (affinities.sum(axis=1, keepdims=True) + config.outlier_mass)
        matches += affinities / (affinities.sum(axis=0) + config.outlier_mass)
        masses = matches.sum(axis=1, keepdims=True)
        weights = np.linalg.solve(
            masses * covariance + config.stiffness * sigma * identity,
            matches @ target_positions - masses * source_positions,
        )
    return covariance, weights


def compute_warp_cost(source, target, config):
    covariance, weights = fit_warp(source, target, config)
    warped = source.astype(float)
    positions = warped[:2].copy()
    step = 1e-5
    shifted_covariance = compute_prior_covariance(positions + step * warped[2:4], positions)
    tangents = (warped[2:4].T + (shifted_covariance - covariance) @ weights / step) @ [1, 1j]
    orientations = np.hypot(*warped[4:6]) * (tangents / np.abs(tangents)) ** 2
    warped[:2] += (covariance @ weights).T
    warped[4:6] = orientations.real, orientations.imag
    costs = compute_distances(warped, target, config.cost_weights).clip(max=config.max_point_cost)
    mismatch = costs.min(axis=0).mean() + config.source_weight * costs.min(axis=1).mean()
    return mismatch + config.energy_weight * np.trace(weights.T @ covariance @ weights)
