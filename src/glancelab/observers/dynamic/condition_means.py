"""Fitting a dynamic observer to published accuracies, where there are no trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from glancelab.errors import GlancelabError
from glancelab.observers.dynamic.displays import Displays
from glancelab.observers.dynamic.parameters import Dynamics, update_dynamics
from glancelab.observers.dynamic.process import predict_responses
from glancelab.observers.dynamic.scales import PRIOR_SD, decode_parameters, encode_parameters


@dataclass(frozen=True, eq=False)
class ConditionMeans:
    """People's accuracy in each condition, and the displays that make up the conditions.

    Attributes
    ----------
    displays : Displays
    truth_indices, conditions : ndarray of shape (n_displays,)
        Each display's correct option, and its index into `accuracies`.
    accuracies, trial_counts : ndarray of shape (n_conditions,)
        A condition with no trials does not affect a fit.
    """

    displays: Displays
    truth_indices: np.ndarray
    conditions: np.ndarray
    accuracies: np.ndarray
    trial_counts: np.ndarray

    def predict_accuracies(self, dynamics: Dynamics) -> np.ndarray:
        """Return the (n_conditions,) expected accuracies of the population."""
        # Without a deadline, choices do not depend on the non-decision time, and the gain and the
        # bound act through their product. One spread then stands for the three.
        spread = float(np.hypot(dynamics.gain_spread, dynamics.bound_spread))
        if np.isinf(self.displays.viewing["timeout_ms"]).all():
            spreads = {"gain_spread": spread, "bound_spread": 0.0, "non_decision_spread": 0.0}
            dynamics = dynamics.model_copy(update=spreads)
        probabilities = predict_responses(dynamics, self.displays).probabilities
        correct = probabilities[np.arange(len(probabilities)), self.truth_indices]
        return np.bincount(self.conditions, correct) / np.bincount(self.conditions)


def fit_condition_means(means: ConditionMeans, start: Dynamics, names: Sequence[str]) -> Dynamics:
    """Fit the parameters `names` by least squares on the variance-stabilized accuracies.

    Parameters
    ----------
    means : ConditionMeans
    start : Dynamics
        The other parameters, and the centre of a wide prior on the fitted ones.
    names : sequence of str

    Returns
    -------
    Dynamics

    Raises
    ------
    GlancelabError
        If the fit does not converge.
    """
    prior_mean = encode_parameters(start, names)

    def standardize(accuracies: np.ndarray) -> np.ndarray:
        return 2 * np.sqrt(means.trial_counts) * np.arcsin(np.sqrt(np.clip(accuracies, 0, 1)))

    def compute_residuals(vector: np.ndarray) -> np.ndarray:
        predicted = means.predict_accuracies(decode_parameters(start, names, vector))
        errors = standardize(predicted) - standardize(means.accuracies)
        return np.concatenate([errors, (vector - prior_mean) / PRIOR_SD])

    result = optimize.least_squares(compute_residuals, prior_mean, ftol=1e-5)
    if not result.success:
        raise GlancelabError(f"The fit of {', '.join(names)} did not converge: {result.message}")
    fitted = decode_parameters(start, names, result.x)
    return update_dynamics(start, {name: getattr(fitted, name) for name in names})


def predict_left_out_conditions(
    means: ConditionMeans, start: Dynamics, names: Sequence[str], groups: np.ndarray
) -> np.ndarray:
    """Predict each group of conditions from a fit of `names` to the other groups.

    `groups` and the result have shape (n_conditions,). See `fit_condition_means` for the rest.
    """
    predicted = np.empty(len(groups))
    for group in np.unique(groups):
        is_left_out = groups == group
        training_means = replace(means, trial_counts=np.where(is_left_out, 0, means.trial_counts))
        dynamics = fit_condition_means(training_means, start, names)
        predicted[is_left_out] = means.predict_accuracies(dynamics)[is_left_out]
    return predicted
