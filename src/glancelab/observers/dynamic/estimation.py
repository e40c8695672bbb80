"""Fitting `Dynamics` to trials, with a random effect per observer, and the estimates' intervals.

The objective is the log likelihood plus Gaussian log priors: a wide one on each parameter, and the
population's on each observer's effects. It is maximised by scoring, with the outer product of the
trials' gradients as the information. An observer's effects touch only that observer's trials, so
they are eliminated block by block, and the cost is linear in the number of observers. Between
steps, the spreads take their restricted maximum-likelihood update.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from glancelab.errors import GlancelabError
from glancelab.observers.dynamic.displays import Displays
from glancelab.observers.dynamic.identification import explain_fixed_parameters
from glancelab.observers.dynamic.parameters import Dynamics, update_dynamics
from glancelab.observers.dynamic.process import (
    SPREAD_NAMES,
    Responses,
    compute_log_likelihoods,
    get_spreads,
)
from glancelab.observers.dynamic.scales import (
    PRIOR_SD,
    decode_parameters,
    decode_value,
    encode_parameters,
)
from glancelab.validation.options import format_option

MAX_ITERATIONS = 300
# The fit has converged when a full step would raise the objective by less than half of this.
_TOLERANCE = 2e-3
# The same, where no shorter step raises the objective either.
_STALL_TOLERANCE = 0.2
_SPREAD_TOLERANCE = 1e-3
_SPREAD_RANGE = (0.005, 2.0)
_DIFFERENCE_STEP = 1e-6
_MAX_STEP = 1.0
_MAX_HALVINGS = 12
_TAIL_PROBABILITY = 0.025


@dataclass(frozen=True, eq=False)
class Estimate:
    """The result of `estimate_dynamics`.

    Attributes
    ----------
    dynamics : Dynamics
        The population's parameters.
    intervals : mapping of str to (float, float)
        The 95% interval of each free parameter.
    fixed : mapping of str to str
        The reason for each other parameter.
    effects : ndarray of shape (n_observers, 3)
        Each observer's log factors on the gain, the bound and the non-decision time.
    """

    dynamics: Dynamics
    intervals: Mapping[str, tuple[float, float]]
    fixed: Mapping[str, str]
    effects: np.ndarray


class _Step(NamedTuple):
    """A scoring step, and the posterior at its start."""

    parameters: np.ndarray
    effects: np.ndarray
    # The gradient times the step.
    decrement: float
    covariance: np.ndarray
    # (n_observers, n_effects): marginal, and conditional on the parameters.
    effect_variances: np.ndarray
    conditional_variances: np.ndarray
    # (n_trials, n_parameters): each trial's first-order contribution to the estimates.
    influences: np.ndarray


def _sum_by_group(groups: np.ndarray, group_count: int, values: np.ndarray) -> np.ndarray:
    """Sum the rows of `values` within `groups`."""
    rows = np.arange(len(groups))
    membership = sparse.csr_array((np.ones(len(rows)), (groups, rows)), (group_count, len(rows)))
    return (membership @ values.reshape(len(rows), -1)).reshape(group_count, *values.shape[1:])


class _Optimizer:
    """The state of one fit. `effects` holds only the columns whose spread is not fixed at 0."""

    def __init__(
        self, start: Dynamics, fixed: Mapping[str, str], displays: Displays, responses: Responses
    ) -> None:
        self._start = start
        self._displays = displays
        self._responses = responses
        self.names = [name for name in Dynamics.model_fields if name not in (*fixed, *SPREAD_NAMES)]
        # Without response times, only the product of the gain and the bound matters.
        has_times = np.isfinite(responses.times).any()
        self.observer_count = int(responses.observers.max()) + 1
        self.columns = [
            column
            for column, name in enumerate(SPREAD_NAMES)
            if (name not in fixed or getattr(start, name) > 0)
            and (has_times or column == 0)
            and self.observer_count > 1
        ]
        self._is_spread_free = np.array([SPREAD_NAMES[i] not in fixed for i in self.columns], bool)
        self._prior_mean = encode_parameters(start, self.names)
        self.parameters = self._prior_mean.copy()
        self.effects = np.zeros((self.observer_count, len(self.columns)))
        self.spreads = np.clip(get_spreads(start)[self.columns], *_SPREAD_RANGE)

    def expand_effects(self, effects: np.ndarray) -> np.ndarray:
        """Return `effects` with zeros in the omitted columns."""
        expanded = np.zeros((self.observer_count, len(SPREAD_NAMES)))
        expanded[:, self.columns] = effects
        return expanded

    def _compute_terms(self, parameters: np.ndarray, effects: np.ndarray) -> np.ndarray:
        dynamics = decode_parameters(self._start, self.names, parameters)
        return compute_log_likelihoods(
            dynamics, self._displays, self.expand_effects(effects), self._responses
        )

    def _compute_log_prior(self, parameters: np.ndarray, effects: np.ndarray) -> float:
        deviations = (parameters - self._prior_mean) / PRIOR_SD
        return -(np.sum(deviations**2) + np.sum((effects / self.spreads) ** 2)) / 2

    def _compute_scores(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradients of `terms` by the parameters and by the trial's own effects."""
        parameter_count = len(self.names)
        scores = np.empty((len(terms), parameter_count + len(self.columns)))
        for index, shift in enumerate(_DIFFERENCE_STEP * np.eye(scores.shape[1])):
            shifted_terms = self._compute_terms(
                self.parameters + shift[:parameter_count], self.effects + shift[parameter_count:]
            )
            scores[:, index] = (shifted_terms - terms) / _DIFFERENCE_STEP
        return scores[:, :parameter_count], scores[:, parameter_count:]

    def _compute_step(self, terms: np.ndarray) -> _Step:
        scores, effect_scores = self._compute_scores(terms)
        observers = self._responses.observers

        def sum_by_observer(values: np.ndarray) -> np.ndarray:
            return _sum_by_group(observers, self.observer_count, values)

        gradient = scores.sum(axis=0) - (self.parameters - self._prior_mean) / PRIOR_SD**2
        effect_gradient = sum_by_observer(effect_scores) - self.effects / self.spreads**2
        effect_information = sum_by_observer(effect_scores[:, :, None] * effect_scores[:, None])
        effect_covariance = np.linalg.inv(effect_information + np.diag(self.spreads**-2.0))
        cross_information = sum_by_observer(effect_scores[:, :, None] * scores[:, None])
        # (n_observers, n_effects, n_parameters): how the effects offset a change of parameters.
        slopes = effect_covariance @ cross_information
        information = scores.T @ scores + np.eye(len(gradient)) / PRIOR_SD**2
        covariance = np.linalg.inv(
            information - np.einsum("oep,oeq->pq", cross_information, slopes)
        )
        step = covariance @ (gradient - np.einsum("oep,oe->p", slopes, effect_gradient))
        effect_step = np.einsum("oef,of->oe", effect_covariance, effect_gradient) - slopes @ step
        conditional_variances = np.einsum("oee->oe", effect_covariance)
        residual_scores = scores - np.einsum("tep,te->tp", slopes[observers], effect_scores)
        return _Step(
            parameters=step,
            effects=effect_step,
            decrement=float(gradient @ step + np.sum(effect_gradient * effect_step)),
            covariance=covariance,
            effect_variances=conditional_variances + np.sum(slopes @ covariance * slopes, axis=2),
            conditional_variances=conditional_variances,
            influences=residual_scores @ covariance,
        )

    def _search_line(self, terms: np.ndarray, step: _Step) -> np.ndarray | None:
        """Move along `step`, and return the new terms; None if the objective cannot be raised."""
        objective = terms.sum() + self._compute_log_prior(self.parameters, self.effects)
        largest = max(np.abs(step.parameters).max(initial=0), np.abs(step.effects).max(initial=0))
        length = _MAX_STEP / max(largest, _MAX_STEP)
        for _ in range(_MAX_HALVINGS):
            parameters = self.parameters + length * step.parameters
            effects = self.effects + length * step.effects
            new_terms = self._compute_terms(parameters, effects)
            increase = new_terms.sum() + self._compute_log_prior(parameters, effects) - objective
            # A quadratic objective rises by half of the decrement. Much less means an overshoot.
            if increase >= length * step.decrement / 4:
                self.parameters = parameters
                self.effects = effects
                return new_terms
            length /= 2
        return None

    def _update_spreads(self, step: _Step) -> float:
        """Re-estimate the free spreads, and return the largest change."""
        degrees_of_freedom = np.sum(1 - step.effect_variances / self.spreads**2, axis=0)
        variances = np.sum(self.effects**2, axis=0) / np.maximum(degrees_of_freedom, 1e-9)
        # A bounded change keeps early, distant iterates from collapsing a spread.
        spreads = np.clip(np.sqrt(variances), self.spreads / 2, self.spreads * 2)
        spreads = np.where(self._is_spread_free, np.clip(spreads, *_SPREAD_RANGE), self.spreads)
        change = np.abs(spreads - self.spreads).max(initial=0)
        self.spreads = spreads
        return float(change)

    def find_maximum(self, max_iterations: int) -> _Step | None:
        """Iterate to convergence, and return the last step; None if there is no convergence."""
        terms = self._compute_terms(self.parameters, self.effects)
        for _ in range(max_iterations):
            step = self._compute_step(terms)
            # Even a negligible step is taken: with stale effects, a small spread oscillates.
            new_terms = self._search_line(terms, step)
            if new_terms is None and not step.decrement < _STALL_TOLERANCE:
                return None
            is_maximum = new_terms is None or step.decrement < _TOLERANCE
            if self._update_spreads(step) < _SPREAD_TOLERANCE and is_maximum:
                return step
            terms = terms if new_terms is None else new_terms
        return None


def _compute_parameter_intervals(
    optimizer: _Optimizer, step: _Step, trial_groups: np.ndarray
) -> dict[str, tuple[float, float]]:
    """Return Wald intervals, widened by any positive covariance of the trials within a group."""
    group_influences = _sum_by_group(trial_groups, trial_groups.max() + 1, step.influences)
    group_covariances = np.sum(group_influences**2, axis=0) - np.sum(step.influences**2, axis=0)
    errors = np.sqrt(np.diag(step.covariance) + np.maximum(group_covariances, 0))
    varying_names = [("gain", "bound", "non_decision_ms")[index] for index in optimizer.columns]
    intervals = {}
    for name, value, error in zip(optimizer.names, optimizer.parameters, errors, strict=True):
        degrees_of_freedom = optimizer.observer_count - 1 if name in varying_names else np.inf
        radius = error * special.stdtrit(degrees_of_freedom, 1 - _TAIL_PROBABILITY)
        intervals[name] = (decode_value(name, value - radius), decode_value(name, value + radius))
    return intervals


def _compute_spread_intervals(optimizer: _Optimizer, step: _Step) -> dict[str, tuple[float, float]]:
    """Return χ² intervals of the observed variance between observers, less its sampling part."""
    degrees_of_freedom = optimizer.observer_count - 1
    tails = np.array([_TAIL_PROBABILITY, 1 - _TAIL_PROBABILITY])
    intervals = {}
    for index, column in enumerate(optimizer.columns):
        variance = optimizer.spreads[index] ** 2
        reliability = max(1 - step.conditional_variances[:, index].mean() / variance, 1e-9)
        observed_variance = variance / reliability
        limits = observed_variance * degrees_of_freedom / special.chdtri(degrees_of_freedom, tails)
        lower, upper = np.sqrt(np.maximum(limits - (observed_variance - variance), 0)).tolist()
        intervals[SPREAD_NAMES[column]] = (lower, upper)
    return intervals


def _guess_time_parameters(times: np.ndarray) -> dict[str, float]:
    """Return starting values on the scale of the observed response `times`."""
    fast, median, slow = np.maximum(np.nanquantile(times, [0.1, 0.5, 0.9]), 0.01)
    bound = float(np.sqrt(max(slow - fast, 0.01)))
    return {
        "gain": 1 / bound,
        "bound": bound,
        "non_decision_ms": 750 * fast,
        "non_decision_sd_ms": 100 * fast,
        "lapse_time_ms": 2000 * median,
    }


def estimate_dynamics(
    displays: Displays,
    responses: Responses,
    defaults: Dynamics,
    *,
    overrides: Mapping[str, object] | None = None,
    display_groups: np.ndarray | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> Estimate:
    """Fit the parameters that the trials identify.

    Parameters
    ----------
    displays : Displays
    responses : Responses
        Every trial is used: anticipations and outliers are explained as lapses.
    defaults : Dynamics
        The values of the parameters that the trials do not identify.
    overrides : mapping of str to float, optional
        Parameters to hold at these values.
    display_groups : ndarray of shape (n_displays,), optional
        The number of each display's photograph. Intervals allow for the dependence of the trials
        that show one photograph. By default, each display is its own.
    max_iterations : int

    Returns
    -------
    Estimate

    Raises
    ------
    GlancelabError
        If the fit does not converge.
    """
    overrides = overrides or {}
    fixed = explain_fixed_parameters(displays, responses)
    guesses = {name: value for name, value in Dynamics() if name not in fixed}
    if "bound" not in fixed:
        guesses |= _guess_time_parameters(responses.times)
    fixed |= dict.fromkeys(overrides, "it was set")
    start = update_dynamics(defaults, guesses | dict(overrides))
    optimizer = _Optimizer(start, fixed, displays, responses)
    step = optimizer.find_maximum(max_iterations)
    if step is None:
        raise GlancelabError(
            f"The fit to {len(responses):,} trials did not converge within {max_iterations} "
            "iterations. Check the response times and their unit, add trials, or hold "
            f"parameters fixed with {format_option('settings')}."
        )
    groups = responses.displays if display_groups is None else display_groups[responses.displays]
    intervals = _compute_parameter_intervals(optimizer, step, groups)
    intervals |= _compute_spread_intervals(optimizer, step)
    intervals = {name: interval for name, interval in intervals.items() if name not in fixed}
    spreads = dict(
        zip([SPREAD_NAMES[i] for i in optimizer.columns], optimizer.spreads, strict=True)
    )
    values = dict(decode_parameters(start, optimizer.names, optimizer.parameters)) | spreads
    dynamics = update_dynamics(start, {name: float(values[name]) for name in intervals})
    return Estimate(dynamics, intervals, fixed, optimizer.expand_effects(optimizer.effects))
