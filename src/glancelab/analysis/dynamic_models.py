"""Pooling the observers of a dynamic model, which differ only by chance."""

import pandas as pd

from glancelab.analysis.caveats import Caveat
from glancelab.analysis.regimes import separate_regimes
from glancelab.analysis.selection import get_column, get_dynamic_model_names
from glancelab.errors import format_list


def pool_dynamic_observers(trials: pd.DataFrame) -> pd.DataFrame:
    """Rename each dynamic observer to its `model`, and keep its own name in `individual`."""
    names = get_dynamic_model_names(trials)
    if names.isna().all():
        return trials
    observers = trials["observer"].astype(object)
    pooled = trials.drop(columns="model").assign(
        observer=names.fillna(observers), individual=observers.where(names.notna())
    )
    return separate_regimes(pooled)


def get_individuals(trials: pd.DataFrame) -> pd.Series:
    """Return each row's observer as it was named before `pool_dynamic_observers`."""
    individuals = get_column(trials, "individual").astype(object)
    return individuals.where(individuals.notna() & is_model_row(trials), trials["observer"])


def is_model_row(trials: pd.DataFrame) -> pd.Series:
    """Return the mask of models' rows."""
    return trials["observer_kind"] == "model"


def describe_pooling(trials: pd.DataFrame) -> list[str]:
    """Return a note that counts the observers of each dynamic model in pooled `trials`."""
    model_trials = trials[is_model_row(trials)]
    counts = get_column(model_trials, "individual").groupby(model_trials["observer"]).nunique()
    models = [f"{name} ({count:,})" for name, count in counts.items() if count > 1]
    return (
        [f"The observers of each dynamic model are pooled: {format_list(models)}."]
        if models
        else []
    )


def describe_dynamic_simulation(trials: pd.DataFrame) -> str | None:
    """Return the note for simulated observers that are dynamic, or None if there are none."""
    names = get_column(trials[trials["observer_kind"] == "simulated"], "model").dropna().unique()
    if not len(names):
        return None
    return Caveat(
        f"These observers are simulated by {format_list(list(names))}, and say nothing of people."
    )
