"""Diagonal Gaussian mixtures, with the sufficient statistics for EM and Fisher vectors."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from glancelab.compute.kernels import compile_kernel, exp_negative, find_max
from glancelab.compute.workers import map_chunks
from glancelab.data.model_file import storable
from glancelab.features.kmeans import (
    POINTS_PER_TASK,
    as_points,
    find_nearest_centres,
    fit_kmeans,
    sum_by_label,
)

# A point contributes nothing to components whose posterior is under 1e-4 of its largest.
_MIN_LOG_RATIO = np.float32(np.log(1e-4))
_POINTS_PER_BLOCK = 1024


@compile_kernel
def _expand_powers(points: np.ndarray) -> np.ndarray:
    """Return rows (x, x², 1), in which a Gaussian's log density is linear."""
    dimension_count = points.shape[1]
    powers = np.empty((len(points), 2 * dimension_count + 1), np.float32)
    for n in range(len(points)):
        linear = powers[n]
        squared = powers[n, dimension_count:]
        for d in range(dimension_count):
            linear[d] = points[n, d]
        for d in range(dimension_count):
            squared[d] = points[n, d] * points[n, d]
        squared[dimension_count] = 1
    return powers


@compile_kernel
def _accumulate_statistics(
    log_joint: np.ndarray, powers: np.ndarray, cells: np.ndarray, statistics: np.ndarray
) -> None:
    """Add each point's `powers`, weighted by its posteriors, to its cell's `statistics`."""
    selected = np.empty(log_joint.shape[1] + 1, np.uint32)
    weights = np.empty(log_joint.shape[1], np.float32)
    for n in range(len(log_joint)):
        row = log_joint[n]
        peak = find_max(row)
        threshold = peak + _MIN_LOG_RATIO
        count = np.uint64(0)
        for k in range(row.size):
            selected[count] = k
            count += np.uint64(row[k] >= threshold)
        total = np.float32(0)
        for i in range(count):
            weights[i] = exp_negative(row[selected[i]] - peak)
            total += weights[i]
        cell = np.uint64(cells[n])
        for i in range(count):
            component = selected[i]
            weight = weights[i] / total
            for d in range(powers.shape[1]):
                statistics[cell, component, d] += weight * powers[n, d]


@storable("mixture")
@dataclass(frozen=True, eq=False)
class Mixture:
    """A Gaussian mixture with diagonal covariances, as `learn_mixture` returns it.

    Parameters
    ----------
    weights : ndarray of shape (n_components,)
        The prior probability of each component.
    means : ndarray of shape (n_components, n_dimensions)
        The mean of each component.
    variances : ndarray of shape (n_components, n_dimensions)
        The diagonal of each component's covariance.
    """

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @cached_property
    def _coefficients(self) -> np.ndarray:
        """The (2D + 1, K) map from rows (x, x², 1) to log joint densities, up to a constant."""
        means = self.means.astype(float)
        variances = self.variances.astype(float)
        constant = np.log(self.weights) - np.sum(means**2 / variances + np.log(variances), 1) / 2
        columns = np.column_stack([means / variances, -0.5 / variances, constant])
        return np.ascontiguousarray(columns.T, dtype=np.float32)

    def assign_components(self, points: np.ndarray) -> np.ndarray:
        """Return the index of each point's most probable component.

        Parameters
        ----------
        points : ndarray of shape (n_points, n_dimensions)

        Returns
        -------
        ndarray of shape (n_points,)
        """
        return np.argmax(_expand_powers(as_points(points)) @ self._coefficients, axis=1)

    def compute_statistics(
        self, points: np.ndarray, cells: np.ndarray | None = None, cell_count: int = 1
    ) -> np.ndarray:
        """Return the sufficient statistics of each component, in each spatial cell.

        Parameters
        ----------
        points : ndarray of shape (n_points, n_dimensions)
        cells : ndarray of shape (n_points,), optional
            Each point's cell index, from 0 to `cell_count` − 1. The default is cell 0.
        cell_count : int, default=1
            The number of cells.

        Returns
        -------
        ndarray of shape (cell_count, n_components, 2 * n_dimensions + 1)
            Σ q·(x, x², 1) over the points x of a cell, where q is the component's posterior.
        """
        points = as_points(points)
        cells = np.zeros(len(points), np.int64) if cells is None else cells
        statistics = np.zeros((cell_count, *self._coefficients.shape[::-1]), np.float32)
        for start in range(0, len(points), _POINTS_PER_BLOCK):
            rows = slice(start, start + _POINTS_PER_BLOCK)
            powers = _expand_powers(points[rows])
            _accumulate_statistics(powers @ self._coefficients, powers, cells[rows], statistics)
        return statistics


def _estimate_mixture(statistics: np.ndarray, min_variances: np.ndarray) -> Mixture:
    """Run EM's maximisation step, dropping the components that have no points."""
    statistics = statistics[statistics[:, -1] > 1e-3].astype(float)
    mass = statistics[:, -1:]
    means, mean_squares = np.split(statistics[:, :-1] / mass, 2, axis=1)
    weights = mass[:, 0] / mass.sum()
    variances = np.maximum(mean_squares - means**2, min_variances)
    return Mixture(
        weights.astype(np.float32), means.astype(np.float32), variances.astype(np.float32)
    )


def _compute_chunk_statistics(mixture: Mixture, points: np.ndarray, rows: slice) -> np.ndarray:
    return mixture.compute_statistics(points[rows])[0].astype(float)


def learn_mixture(
    descriptors: np.ndarray, components: int, *, seed: int = 0, rounds: int = 15
) -> Mixture:
    """Fit a diagonal Gaussian mixture by expectation-maximisation (EM), from a k-means start.

    No variance falls below 1% of the descriptors' variance in that dimension.

    Parameters
    ----------
    descriptors : ndarray of shape (n_descriptors, n_dimensions)
        Float descriptors, of which at least `components` are distinct.
    components : int
        The maximum number of components. Those that lose all their descriptors are dropped.
    seed : int, default=0
        The seed of the k-means initialisation.
    rounds : int, default=15
        The number of EM iterations.

    Returns
    -------
    Mixture
    """
    points = as_points(descriptors)
    min_variances = np.maximum(0.01 * points.var(axis=0), 1e-6)
    centres = fit_kmeans(points, components, seed=seed, max_iterations=5, min_size_fraction=0)
    hard_statistics = sum_by_label(
        _expand_powers(points), find_nearest_centres(points, centres), len(centres)
    )
    mixture = _estimate_mixture(hard_statistics[:, :-1], min_variances)
    for _ in range(rounds):
        chunk_statistics = map_chunks(
            partial(_compute_chunk_statistics, mixture, points), len(points), POINTS_PER_TASK
        )
        mixture = _estimate_mixture(np.asarray(sum(chunk_statistics)), min_variances)
    return mixture
