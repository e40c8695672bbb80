"""d′ in same-different tasks (Macmillan and Creelman 2005, chapter 9).

A hit is the response "different" to a different pair. z(hits) − z(false alarms) measures the
separation of the two kinds of pair; these models give the separation of the two stimuli.
"""

from typing import Literal

import numpy as np
import pandas as pd
from scipy import special
lazy from scipy import optimize

from glancelab.analysis.selection import get_column, has_values

SameDifferentModel = Literal["auto", "differencing", "independent", "yes-no"]
MODEL_METHODS = {
    "differencing": "Same-different d′ followed the differencing model, for roving stimuli.",
    "independent": (
        "Same-different d′ followed the independent-observation model, for one fixed pair of "
        "stimuli."
    ),
}
_MAX_D_PRIME = 100.0


def select_model(trials: pd.DataFrame, requested: SameDifferentModel) -> str:
    """Return the model for the `trials` of one task: "yes-no" unless they compare two stimuli."""
    truths = {str(label).lower() for label in trials["truth"].dropna().unique()}
    # The dual task's central question is whether a display of five letters has an odd one.
    if truths != {"same", "different"} or trials["task"].eq("central").any():
        return "yes-no"
    if requested != "auto":
        return requested
    column = "category" if has_values(trials, "category") else "source_image"
    pairs = [str(text).split("|") for text in get_column(trials, column).dropna().unique()]
    stimuli = {name for pair in pairs for name in pair}
    is_fixed = len(stimuli) == 2 and all(len(pair) == 2 for pair in pairs)
    return "independent" if is_fixed else "differencing"


def convert_d_prime(yes_no_d_prime: float, criterion: float, model: str) -> float:
    """Return the d′ at which `model` predicts the observed rates.

    Parameters
    ----------
    yes_no_d_prime, criterion
        z(H) − z(F) and −(z(H) + z(F)) / 2, for the hit rate H and the false alarm rate F.
    model
        "independent": Φ(`yes_no_d_prime` / 2) = Φ(d′/2)² + Φ(−d′/2)². "differencing":
        H = Φ((d′ − k)/√2) + Φ((−d′ − k)/√2) and F = 2Φ(−k/√2).

    Returns
    -------
    float
        Neither model predicts H < F. There, it is minus the result for the exchanged rates.
    """
    half_distance = abs(yes_no_d_prime) / 2
    if model == "independent":
        accuracy = special.ndtr(half_distance)
        d_prime = 2 * special.ndtri((1 + np.sqrt(2 * accuracy - 1)) / 2)
        return float(np.copysign(d_prime, yes_no_d_prime))
    hit_rate = special.ndtr(half_distance - criterion)
    scaled_bound = -special.ndtri(special.ndtr(-half_distance - criterion) / 2)

    def compute_excess(d_prime: float) -> float:
        shifts = np.array([d_prime, -d_prime]) / 2**0.5
        return float(special.ndtr(shifts - scaled_bound).sum() - hit_rate)

    if compute_excess(0) >= 0:
        return 0.0
    return float(np.copysign(optimize.brentq(compute_excess, 0, _MAX_D_PRIME), yes_no_d_prime))
