"""How often two observers choose the same odd one out."""

import numpy as np
import pandas as pd

from glancelab.analysis.selection import Row
from glancelab.compute.limits import check_array_size
from glancelab.compute.seeds import make_rng
from glancelab.data.trial_table import TARGET_NAMES
from glancelab.stats.inference import divide_or_nan, draw_bootstrap_counts, summarize_bootstrap


def _compute_choice_fractions(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the fraction of each choice (columns), by observer and triplet."""
    choices = pd.get_dummies(trials["response"], dtype=float)
    choices = choices.reindex(columns=list(TARGET_NAMES), fill_value=0.0)
    return choices.groupby([trials["observer"], trials["source_image"]]).mean()


def _bootstrap_agreement(agreement: pd.DataFrame, draw_count: int, seed: int) -> Row:
    """Resample the people (rows) and the images of the triplets (columns) of `agreement`."""
    byte_count = 12 * agreement.shape[1] * draw_count
    check_array_size(byte_count, "Resampling these triplets", "ask for fewer draws")
    names = [triplet.split("|") for triplet in agreement.columns]
    images, members = np.unique(names, return_inverse=True)
    rng = make_rng(seed, "similarity")
    triplet_weights = draw_bootstrap_counts(len(images), draw_count, rng)[:, members].prod(axis=2)
    means = divide_or_nan(
        triplet_weights @ agreement.fillna(0).to_numpy().T,
        triplet_weights @ agreement.notna().to_numpy(float).T,
    )
    weights = draw_bootstrap_counts(len(agreement), draw_count, rng) * ~np.isnan(means)
    draws = divide_or_nan(np.sum(weights * np.nan_to_num(means), axis=1), weights.sum(axis=1))
    return summarize_bootstrap(draws, "agreement", "no two observers share a triplet")


def compute_choice_agreement(
    people_trials: pd.DataFrame, model_trials: pd.DataFrame, draw_count: int, seed: int
) -> list[Row]:
    """Return the mean `agreement` of a person with the other people, and with each model."""
    people = _compute_choice_fractions(people_trials)
    by_triplet = people.groupby(level="source_image")
    others = (by_triplet.transform("sum") - people) / (by_triplet.transform("count") - 1)
    references = [(people_trials["group"].iloc[0], others)]
    triplets = people.index.get_level_values("source_image")
    for name, trials in model_trials.groupby("observer"):
        model = _compute_choice_fractions(trials).droplevel("observer")
        references.append((name, model.reindex(triplets).set_axis(people.index)))
    return [
        {"observer": name}
        | _bootstrap_agreement(
            (people * reference).sum(axis=1, min_count=1).unstack(), draw_count, seed
        )
        for name, reference in references
    ]
