"""Tuning a fitted observer's choices for error consistency with people.

Where the model misjudges some images, maximum likelihood explains the misfit as noise within
trials, and that noise lowers the κ of sampled responses. This step trades likelihood for κ.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy import optimize

from glancelab.errors import GlancelabError
from glancelab.observers.dynamic.displays import Displays
from glancelab.observers.dynamic.estimation import Estimate
from glancelab.observers.dynamic.parameters import WEIGHT_NAMES, update_dynamics
from glancelab.observers.dynamic.process import SPREAD_NAMES, Responses, predict_responses
from glancelab.observers.dynamic.scales import PRIOR_SD, decode_parameters, encode_parameters
from glancelab.validation.options import format_option

_FIXED_REASON = "it was tuned for error consistency"


def compute_mean_kappa(
    probabilities: np.ndarray, is_correct: np.ndarray, observers: np.ndarray
) -> float:
    """Return the mean κ between each observer and responses sampled with `probabilities`.

    Each array has shape (n_trials,). `probabilities` are those of a correct response, and
    `observers` are indices.
    """
    counts = np.bincount(observers)

    def average_by_observer(values: np.ndarray) -> np.ndarray:
        return np.bincount(observers, values)[counts > 0] / counts[counts > 0]

    model_accuracies = average_by_observer(probabilities)
    accuracies = average_by_observer(is_correct)
    agreement = average_by_observer(np.where(is_correct, probabilities, 1 - probabilities))
    chance = model_accuracies * accuracies + (1 - model_accuracies) * (1 - accuracies)
    return float(np.mean((agreement - chance) / np.maximum(1 - chance, 1e-12)))


def tune_consistency(
    estimate: Estimate,
    displays: Displays,
    truth_indices: np.ndarray,
    responses: Responses,
    held_names: Collection[str] = (),
) -> Estimate:
    """Return `estimate` with the `precision` and stage weights that maximize the mean κ.

    Parameters
    ----------
    estimate : Estimate
        The maximum-likelihood fit, which is the centre of a wide prior.
    displays : Displays
    truth_indices : ndarray of shape (n_displays,)
        Each display's correct option.
    responses : Responses
    held_names : collection of str
        Parameters that keep their values.

    Raises
    ------
    GlancelabError
        If the search does not converge.
    """
    weight_names = [name for name in WEIGHT_NAMES if name not in estimate.fixed]
    names = [name for name in ("precision", *weight_names) if name not in held_names]
    if not names:
        return estimate
    median_observer = estimate.dynamics.model_copy(update=dict.fromkeys(SPREAD_NAMES, 0.0))
    prior_mean = encode_parameters(median_observer, names)
    trial_truths = truth_indices[responses.displays]
    is_correct = responses.choices == trial_truths
    # The standard error of κ falls with the number of displays, and the prior's weight with it.
    display_count = len(np.unique(responses.displays))

    def compute_loss(vector: np.ndarray) -> float:
        dynamics = decode_parameters(median_observer, names, vector)
        probabilities = predict_responses(dynamics, displays).probabilities
        kappa = compute_mean_kappa(
            probabilities[responses.displays, trial_truths], is_correct, responses.observers
        )
        return np.sum(((vector - prior_mean) / PRIOR_SD) ** 2) / 2 - display_count * kappa

    result = optimize.minimize(compute_loss, prior_mean, method="SLSQP", tol=1e-3)
    if not result.success:
        raise GlancelabError(
            f"The tuning of {', '.join(names)} for error consistency did not converge: "
            f"{result.message}. Use {format_option('objective', 'likelihood')}."
        )
    tuned = decode_parameters(median_observer, names, result.x)
    return replace(
        estimate,
        dynamics=update_dynamics(estimate.dynamics, {name: getattr(tuned, name) for name in names}),
        intervals={key: value for key, value in estimate.intervals.items() if key not in names},
        fixed={**estimate.fixed, **dict.fromkeys(names, _FIXED_REASON)},
    )
