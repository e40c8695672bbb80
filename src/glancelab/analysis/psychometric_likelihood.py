"""The binomial likelihood of many psychometric curves, maximised and profiled together.

Each step is one array operation on all unfinished curves. No curve's result depends on the others.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

# The columns of a parameter array, for levels scaled to [0, 1].
THRESHOLD, LOG_WIDTH, LAPSE, GUESS = range(4)
DEFAULT_MAX_LAPSE = 0.1
# Half of χ² at 95%, with one degree of freedom.
_HALF_CHI2 = 1.9207
_MIN_PROBABILITY = 1e-9
_START_THRESHOLDS = np.linspace(-0.2, 1.2, 15)
_START_LOG_WIDTHS = np.log([0.05, 0.15, 0.4, 1, 3])
_MAX_ITERATIONS = 200
# In units of log-likelihood.
_COST_TOLERANCE = 1e-8
_PROFILE_COST_TOLERANCE = 1e-6
_INITIAL_DAMPING = 1e-3
_DAMPING_RANGE = (1e-9, 1e9)
# Bounds the step of a parameter on which the likelihood barely depends.
_MIN_CURVATURE = 1e-3
_FIRST_PROFILE_STEPS = np.array([0.04, 0.3])
_MAX_ROOT_STEPS = 20
_EXCESS_TOLERANCE = 0.003
_IDENTITY = np.eye(4)


def evaluate_sigmoid(name: str, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return S and its derivative, at `offsets` widths from the threshold."""
    if name == "normal":
        z = 3.289707 * offsets
        return special.ndtr(z), 3.289707 * np.exp(-z * z / 2) / 2.506628
    if name == "logistic":
        values = special.expit(5.888878 * offsets)
        return values, 5.888878 * values * (1 - values)
    hazard = np.log(2) * np.exp(np.minimum(4.067384 * offsets, 6))
    return -np.expm1(-hazard), 4.067384 * hazard * np.exp(-hazard)


@dataclass(frozen=True)
class Likelihoods:
    """Curves with the same number of levels, which are scaled to [0, 1].

    Attributes
    ----------
    sigmoid : str
    counts : ndarray of shape (n_curves, 3, n_levels)
        The levels, the numbers of correct responses and the numbers of errors.
    bounds : ndarray of shape (n_curves, 2, 4)
        The lower and the upper bound of each parameter.
    """

    sigmoid: str
    counts: np.ndarray
    bounds: np.ndarray

    def select_curves(self, rows: np.ndarray) -> Likelihoods:
        """Return a copy of the curves at `rows`."""
        return Likelihoods(self.sigmoid, self.counts[rows], self.bounds[rows])

    def _predict_accuracy(self, parameters: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the accuracies, the offsets in widths, S and S′; each (..., curves, levels)."""
        threshold, log_width, lapse, guess = (parameters[..., index, None] for index in range(4))
        offsets = (self.counts[:, 0] - threshold) / np.exp(log_width)
        values, slopes = evaluate_sigmoid(self.sigmoid, offsets)
        accuracy = guess + (1 - guess - lapse) * values
        accuracy = np.minimum(np.maximum(accuracy, _MIN_PROBABILITY), 1 - _MIN_PROBABILITY)
        return accuracy, offsets, values, slopes

    def _compute_costs(self, accuracy: np.ndarray) -> np.ndarray:
        terms = self.counts[:, 1] * np.log(accuracy) + self.counts[:, 2] * np.log1p(-accuracy)
        return -terms.sum(axis=-1)

    def _compute_derivatives(self, parameters: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return each negative log-likelihood, its gradient, and the Fisher information."""
        accuracy, offsets, values, slopes = self._predict_accuracy(parameters)
        correct_counts, error_counts = self.counts[:, 1], self.counts[:, 2]
        shifts = slopes * (parameters[:, GUESS] + parameters[:, LAPSE] - 1)[:, None]
        jacobians = np.empty((len(parameters), 4, accuracy.shape[1]))
        jacobians[:, THRESHOLD] = shifts / np.exp(parameters[:, LOG_WIDTH, None])
        jacobians[:, LOG_WIDTH] = shifts * offsets
        jacobians[:, LAPSE] = -values
        jacobians[:, GUESS] = 1 - values
        residuals = error_counts / (1 - accuracy) - correct_counts / accuracy
        weights = (correct_counts + error_counts) / (accuracy * (1 - accuracy))
        information = (jacobians * weights[:, None]) @ jacobians.mT
        return self._compute_costs(accuracy), np.matvec(jacobians, residuals), information

    def find_starts(self, thresholds: np.ndarray = _START_THRESHOLDS) -> np.ndarray:
        """Return the (n_curves, 4) parameters with the lowest cost on a coarse grid."""
        _, correct_counts, error_counts = self.counts.swapaxes(0, 1)
        trial_counts = correct_counts + error_counts
        has_free_ceiling = self.bounds[:, 1, LAPSE] > DEFAULT_MAX_LAPSE
        final_error_rates = error_counts[:, -1] / trial_counts[:, -1]
        grid = np.empty((len(thresholds), len(_START_LOG_WIDTHS), len(self.counts), 4))
        grid[..., THRESHOLD] = thresholds[:, None, None]
        grid[..., LOG_WIDTH] = _START_LOG_WIDTHS[:, None]
        grid[..., LAPSE] = np.maximum(final_error_rates * has_free_ceiling, 0.02)
        grid[..., GUESS] = (correct_counts[:, 0] + 0.5) / (trial_counts[:, 0] + 1)
        grid = grid.clip(self.bounds[:, 0], self.bounds[:, 1])
        costs = np.concatenate(
            [self._compute_costs(self._predict_accuracy(row)[0]) for row in grid]
        )
        return grid.reshape(len(costs), -1, 4)[costs.argmin(axis=0), np.arange(len(self.counts))]

    def minimize_costs(
        self, starts: np.ndarray, tolerance: float = _COST_TOLERANCE
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the minimum costs and their parameters, by damped Fisher scoring in the bounds."""
        parameters = starts.clip(self.bounds[:, 0], self.bounds[:, 1])
        costs, gradients, information = self._compute_derivatives(parameters)
        damping = np.full(len(costs), _INITIAL_DAMPING)
        rows = np.arange(len(costs))
        for _ in range(_MAX_ITERATIONS):
            curves = self.select_curves(rows)
            proposals, expected_gains = _propose_parameters(
                parameters[rows], gradients[rows], information[rows], damping[rows], curves.bounds
            )
            new_costs, new_gradients, new_information = curves._compute_derivatives(proposals)
            gains = costs[rows] - new_costs
            is_better = gains > 0
            improved_rows = rows[is_better]
            parameters[improved_rows] = proposals[is_better]
            costs[improved_rows] = new_costs[is_better]
            gradients[improved_rows] = new_gradients[is_better]
            information[improved_rows] = new_information[is_better]
            # Levenberg and Marquardt's rule: trust the quadratic model where it predicted well.
            factors = np.where(is_better & (gains > 0.25 * expected_gains), 0.3, 10)
            damping[rows] = np.maximum(damping[rows] * factors, _DAMPING_RANGE[0])
            has_converged = np.maximum(np.abs(gains), np.abs(expected_gains)) < tolerance
            rows = rows[~has_converged & (damping[rows] < _DAMPING_RANGE[1])]
            if not len(rows):
                break
        return costs, parameters

    def find_profile_limits(self, optima: np.ndarray, min_costs: np.ndarray) -> np.ndarray:
        """Return the 95% limits as (n_curves, 2, 2): threshold and log width, lower and upper.

        A limit that lies beyond the parameter's bound is infinite.
        """
        curves, indices, sides = np.indices((len(optima), 2, 2)).reshape(3, -1)
        searches = self.select_curves(curves)
        warm_starts = optima[curves]
        centres = optima[curves, indices]
        directions = 2 * sides - 1
        max_distances = np.abs(self.bounds[curves, sides, indices] - centres)

        def compute_excesses(rows: np.ndarray, distances: np.ndarray) -> np.ndarray:
            profiles = searches.select_curves(rows)
            values = centres[rows] + directions[rows] * distances
            profiles.bounds[np.arange(len(rows)), :, indices[rows]] = values[:, None]
            starts = warm_starts[rows]
            starts[:, LAPSE] = np.maximum(starts[:, LAPSE], 0.01)
            costs, parameters = profiles.minimize_costs(starts, _PROFILE_COST_TOLERANCE)
            # Between two levels, a steep curve has no gradient, so a warm start can stall and give
            # too narrow an interval. A threshold that seems excluded is tried again from the grid.
            is_excluded = costs - min_costs[curves[rows]] > _HALF_CHI2
            retried = np.flatnonzero(is_excluded & (indices[rows] == THRESHOLD))
            if len(retried):
                retries = profiles.select_curves(retried)
                new_costs, new_parameters = retries.minimize_costs(
                    retries.find_starts(_START_THRESHOLDS[:1]), _PROFILE_COST_TOLERANCE
                )
                is_better = new_costs < costs[retried]
                costs[retried[is_better]] = new_costs[is_better]
                parameters[retried[is_better]] = new_parameters[is_better]
            increases = costs - min_costs[curves[rows]]
            is_inside = increases < _HALF_CHI2
            warm_starts[rows[is_inside]] = parameters[is_inside]
            # The square root is nearly linear in the parameter, so the root takes few steps.
            return np.sqrt(np.maximum(increases, 0)) - _HALF_CHI2**0.5

        distances = _find_roots(compute_excesses, _FIRST_PROFILE_STEPS[indices], max_distances)
        return (centres + directions * distances).reshape(-1, 2, 2)


def _solve_steps(
    curvatures: np.ndarray, gradients: np.ndarray, is_fixed: np.ndarray, fixed_steps: np.ndarray
) -> np.ndarray:
    """Return the Newton steps, given the steps of the parameters where `is_fixed`."""
    matrices = np.where(is_fixed[..., None], _IDENTITY, curvatures)
    targets = np.where(is_fixed, fixed_steps, -gradients)
    steps = np.linalg.solve(matrices, targets[..., None])[..., 0]
    return np.where(is_fixed, fixed_steps, steps)


def _propose_parameters(
    parameters: np.ndarray,
    gradients: np.ndarray,
    information: np.ndarray,
    damping: np.ndarray,
    bounds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the parameters after a damped step within `bounds`, and the expected fall in cost."""
    lower, upper = bounds[:, 0], bounds[:, 1]
    curvatures = information + damping[:, None, None] * _IDENTITY * (information + _MIN_CURVATURE)
    is_fixed = np.where(gradients > 0, parameters <= lower, parameters >= upper)
    unbounded = parameters + _solve_steps(curvatures, gradients, is_fixed, np.zeros(4))
    proposals = np.minimum(np.maximum(unbounded, lower), upper)
    is_clipped = proposals != unbounded
    if is_clipped.any():
        # A parameter that reaches a bound stays there, and the others are solved again.
        steps = _solve_steps(curvatures, gradients, is_fixed | is_clipped, proposals - parameters)
        resolved = np.minimum(np.maximum(parameters + steps, lower), upper)
        proposals = np.where(is_clipped, proposals, resolved)
    steps = proposals - parameters
    return proposals, -np.vecdot(steps, gradients + np.matvec(information, steps) / 2)


def _find_roots(
    compute_excesses: Callable[[np.ndarray, np.ndarray], np.ndarray],
    first_distances: np.ndarray,
    max_distances: np.ndarray,
) -> np.ndarray:
    """Return the distance at which each excess is 0, or infinity if it stays negative.

    The distance doubles until it brackets the root, and regula falsi then narrows the bracket.
    Each evaluation is a fit, so the search stops on the excess, not on the bracket's width.
    """
    distances = np.minimum(first_distances, max_distances)
    # The (distance, excess) of the inner and of the outer end of each bracket.
    brackets = np.full((len(distances), 2, 2), np.nan)
    brackets[:, 0] = 0, -(_HALF_CHI2**0.5)
    root_step_counts = np.zeros(len(distances), int)
    rows = np.arange(len(distances))
    while len(rows):
        excesses = compute_excesses(rows, distances[rows])
        brackets[rows, (excesses > 0).astype(int)] = np.column_stack([distances[rows], excesses])
        (inner, outer), (inner_excesses, outer_excesses) = brackets[rows].T
        is_bracketed = ~np.isnan(outer)
        root_step_counts[rows] += is_bracketed
        is_unbounded = ~is_bracketed & (distances[rows] >= max_distances[rows])
        distances[rows[is_unbounded]] = np.inf
        is_root = is_bracketed & (np.abs(excesses) < _EXCESS_TOLERANCE)
        is_active = ~is_unbounded & ~is_root & (root_step_counts[rows] <= _MAX_ROOT_STEPS)
        interpolated = inner + (outer - inner) * inner_excesses / (inner_excesses - outer_excesses)
        doubled = np.minimum(2 * inner, max_distances[rows])
        rows = rows[is_active]
        distances[rows] = np.where(is_bracketed, interpolated, doubled)[is_active]
    return distances
