"""Simulating, scoring and predicting the responses of dynamic observers to `Displays`."""

from dataclasses import dataclass, fields
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from glancelab.observers.dynamic import diffusion
from glancelab.observers.dynamic.displays import Displays, compute_drifts
from glancelab.observers.dynamic.parameters import Dynamics

# The standard deviations of the columns of `effects`, which are observers' log factors on the
# gain, the bound and the non-decision time.
SPREAD_NAMES = ("gain_spread", "bound_spread", "non_decision_spread")
# The three-point Gauss-Hermite rule for a standard normal variable: node and weight.
_NORMAL_RULE = ((-(3**0.5), 1 / 6), (0.0, 2 / 3), (3**0.5, 1 / 6))


@dataclass(frozen=True, eq=False)
class Responses:
    """Trials, as arrays of shape (n_trials,).

    Attributes
    ----------
    displays, observers : ndarray of int
        Indices into `Displays` and into the rows of `effects`.
    choices : ndarray of int
        The option's index, `diffusion.NO_RESPONSE` or `diffusion.ANY_EXCEPT` minus an index.
    times : ndarray of float
        Response times in seconds; NaN where there is none.
    """

    displays: np.ndarray
    observers: np.ndarray
    choices: np.ndarray
    times: np.ndarray

    def __len__(self) -> int:
        return len(self.displays)

    def select_rows(self, rows: np.ndarray) -> Responses:
        """Return the trials that the indices or the boolean mask `rows` select."""
        return Responses(*(getattr(self, field.name)[rows] for field in fields(self)))


class Predictions(NamedTuple):
    """A population's expected responses.

    Attributes
    ----------
    probabilities : ndarray of shape (n_displays, n_options)
        The probability of each response. What a row lacks to 1 is the probability of a timeout.
    times : ndarray of shape (n_displays,)
        The mean response time in seconds, without lapses and whatever the deadline.
    """

    probabilities: np.ndarray
    times: np.ndarray


def get_spreads(dynamics: Dynamics) -> np.ndarray:
    """Return the values of `SPREAD_NAMES`."""
    return np.array([getattr(dynamics, name) for name in SPREAD_NAMES])


def sample_effects(dynamics: Dynamics, observer_count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw the (observer_count, 3) `effects` of observers from the population."""
    return get_spreads(dynamics) * rng.standard_normal((observer_count, len(SPREAD_NAMES)))


def make_decision_inputs(
    dynamics: Dynamics, displays: Displays, effects: np.ndarray
) -> diffusion.DecisionInputs:
    """Return the kernels' inputs for observers with the (n_observers, 3) `effects`."""
    gains, bound_factors, time_factors = np.exp(effects).T.copy()
    return diffusion.DecisionInputs(
        drifts=compute_drifts(dynamics, displays),
        deadlines=displays.viewing["timeout_ms"] / 1000,
        is_go_no_go=displays.viewing["is_go_no_go"].copy(),
        gains=gains,
        bounds=dynamics.bound * bound_factors,
        non_decision_times=dynamics.non_decision_ms / 1000 * time_factors,
        non_decision_sd=dynamics.non_decision_sd_ms / 1000,
        precision=float(dynamics.precision),
        lapse=float(dynamics.lapse),
        lapse_time=dynamics.lapse_time_ms / 1000,
    )


def simulate_responses(
    dynamics: Dynamics,
    displays: Displays,
    effects: np.ndarray,
    display_indices: np.ndarray,
    observer_indices: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Responses, np.ndarray]:
    """Simulate one trial for each pair of indices into `displays` and `effects`.

    Returns
    -------
    responses : Responses
    confidences : ndarray of shape (n_trials,)
        The probability that the observer's evidence gives to its response.
    """
    inputs = make_decision_inputs(dynamics, displays, effects)
    choices, times, confidences = diffusion.sample_decisions(
        inputs, display_indices, observer_indices, rng
    )
    return Responses(display_indices, observer_indices, choices, times), confidences


def compute_log_likelihoods(
    dynamics: Dynamics, displays: Displays, effects: np.ndarray, responses: Responses
) -> np.ndarray:
    """Return each trial's log probability, or its log density per second if it has a time."""
    likelihoods = diffusion.compute_likelihoods(
        make_decision_inputs(dynamics, displays, effects),
        responses.displays,
        responses.observers,
        responses.choices,
        responses.times,
    )
    return np.log(likelihoods)


def _list_population_nodes(dynamics: Dynamics) -> tuple[np.ndarray, np.ndarray]:
    """Return the `effects` and weights of a quadrature over the population."""
    spreads = get_spreads(dynamics)
    rules = [_NORMAL_RULE if spread else ((0.0, 1.0),) for spread in spreads]
    nodes = np.array(list(product(*rules)))
    return nodes[..., 0] * spreads, nodes[..., 1].prod(axis=1)


def predict_responses(dynamics: Dynamics, displays: Displays) -> Predictions:
    """Return the expected responses to `displays`, averaged over the population of observers."""
    effects, weights = _list_population_nodes(dynamics)
    inputs = make_decision_inputs(dynamics, displays, effects)
    option_counts = displays.option_counts[:, None]
    is_option = np.isfinite(inputs.drifts)
    runner_up, best = np.sort(inputs.drifts, axis=1)[:, -2:].T
    timed_rows = np.flatnonzero(np.isfinite(inputs.deadlines))
    rows, options = np.nonzero(is_option[timed_rows])
    rows = timed_rows[rows]
    probabilities = np.zeros(inputs.drifts.shape)
    times = np.zeros(len(displays))
    for observer, weight in enumerate(weights):
        bound = inputs.bounds[observer]
        scale = inputs.gains[observer] * bound
        choice_probabilities = special.softmax(2 * scale * inputs.precision * inputs.drifts, axis=1)
        expected = (1 - inputs.lapse) * choice_probabilities
        expected += inputs.lapse * is_option / option_counts
        expected[rows, options] = diffusion.compute_likelihoods(
            inputs, rows, np.full(len(rows), observer), options.copy(), np.full(len(rows), np.nan)
        )
        probabilities += weight * expected
        z = np.maximum(scale * (best - runner_up), 1e-9)
        times += weight * (inputs.non_decision_times[observer] + bound**2 * np.tanh(z) / z)
    return Predictions(probabilities, times)
