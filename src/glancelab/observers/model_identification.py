"""How often a design's data favour the one of two models that generated them.

`compare` ranks models by the log likelihood that one slope on their predictions gains. To second
order that gain is z²/2, where z is the score statistic of the slope. Its terms add over observers,
so thousands of studies can be resampled from one pool.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from glancelab.analysis.held_out_likelihood import compute_normal_scores
from glancelab.analysis.image_effects import compute_log_times, subtract_means
from glancelab.observers.power import STUDY_COUNT

SAMPLE_SIZES = (1, 2, 4, 8, 16, 32)


def _sum_score_terms(
    trials: pd.DataFrame, outcomes: pd.Series, predictions: Sequence[np.ndarray]
) -> np.ndarray:
    """Return each observer's score and its variance under each model: (2, models, observers)."""
    cells = trials["cell"]
    observers = trials["observer"].to_numpy()
    residuals = subtract_means(outcomes, cells)
    variances = (residuals**2).groupby(cells).transform("mean")
    terms = []
    for prediction in predictions:
        values = pd.Series(prediction[trials["question"]], trials.index).where(outcomes.notna())
        # Rounding keeps a constant prediction from being ranked by its floating-point error.
        predictor = subtract_means(
            compute_normal_scores(subtract_means(values, cells).round(9)), cells
        )
        products = predictor * residuals, predictor**2 * variances
        terms.append([np.bincount(observers, product.fillna(0)) for product in products])
    return np.array(terms).swapaxes(0, 1)


def _compute_gains(terms: np.ndarray, observers: np.ndarray) -> np.ndarray:
    """Return the (models, studies) gains for the (studies, people) indices `observers`."""
    scores, variances = terms[..., observers].sum(axis=-1)
    return np.maximum(scores, 0) ** 2 / (2 * np.maximum(variances, 1e-12))


def _compute_win_rate(gains: np.ndarray) -> float:
    """Return the fraction of studies in which the first model gains more; a tie counts half."""
    return float(np.mean(np.sign(gains[0] - gains[1]) + 1) / 2)


def estimate_identification(
    trials: pd.DataFrame,
    accuracies: Sequence[np.ndarray],
    log_times: Sequence[np.ndarray],
    slot_count: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Estimate how often a study favours the true model, for each of `SAMPLE_SIZES`.

    Parameters
    ----------
    trials : pandas.DataFrame
        A pool's trials, with the integers `observer`, `cell` and `question`; `correct`; and `rt`.
        Observer k has slot k modulo `slot_count`.
    accuracies, log_times : two arrays of shape (n_questions,)
        The predictions of the true model and of the other one.
    slot_count : int
    rng : numpy.random.Generator

    Returns
    -------
    pandas.DataFrame
        `people`, and the fractions of studies `from_accuracy` alone and `with_times`.
    """
    accuracy_terms = _sum_score_terms(trials, trials["correct"].astype(float), accuracies)
    times = subtract_means(compute_log_times(trials), trials["observer"])
    time_terms = _sum_score_terms(trials, times, log_times)
    round_count = accuracy_terms.shape[-1] // slot_count
    rows = []
    for size in SAMPLE_SIZES:
        rounds = rng.integers(round_count, size=(STUDY_COUNT, size))
        observers = rounds * slot_count + np.arange(size) % slot_count
        gains = _compute_gains(accuracy_terms, observers)
        rows.append(
            {
                "people": size,
                "from_accuracy": _compute_win_rate(gains),
                "with_times": _compute_win_rate(gains + _compute_gains(time_terms, observers)),
            }
        )
    return pd.DataFrame(rows)
