"""The stimuli on which a model's accuracy differs most from people's."""

import numpy as np
import pandas as pd

from glancelab.analysis.resampling import Bootstrap
from glancelab.stats.inference import divide_or_nan

_STIMULI_PER_DIRECTION = 6
_MIN_DIFFERENCE = 0.25
_COLUMNS = ["model", "stimulus", "truth", "people_accuracy", "n_responses", "model_correct"]


def find_disagreements(bootstrap: Bootstrap) -> pd.DataFrame:
    """Return, for each model, the stimuli on which it is furthest below and above people."""
    items = bootstrap.aligned.items
    correct = bootstrap.aligned.correct
    people_correct = correct[bootstrap.people_indices]
    item_counts = items.assign(
        n_correct=np.nansum(people_correct, axis=0),
        n_responses=(~np.isnan(people_correct)).sum(axis=0),
    )
    counts = item_counts.groupby("stimulus_code")[["n_correct", "n_responses"]].sum()
    stimuli = items.drop_duplicates("stimulus_code").set_index("stimulus_code")
    stimuli = stimuli.assign(
        people_accuracy=divide_or_nan(counts["n_correct"], counts["n_responses"]),
        n_responses=counts["n_responses"],
    )
    tables = []
    for name, model_index in bootstrap.model_indices.items():
        # A dynamic model's accuracy differs between the viewing conditions of a stimulus.
        model_correct = pd.Series(correct[model_index]).groupby(items["stimulus_code"]).mean()
        table = stimuli.assign(model=name, model_correct=model_correct)
        differences = table["model_correct"] - table["people_accuracy"]
        # Shrinkage keeps a difference from few responses from outranking one from many.
        table["difference"] = differences * table["n_responses"] / (table["n_responses"] + 1)
        below = table[table["difference"] < -_MIN_DIFFERENCE]
        above = table[table["difference"] > _MIN_DIFFERENCE]
        tables.append(below.nsmallest(_STIMULI_PER_DIRECTION, "difference"))
        tables.append(above.nlargest(_STIMULI_PER_DIRECTION, "difference"))
    return pd.concat(tables, ignore_index=True)[_COLUMNS] if tables else pd.DataFrame()
