"""Response-time distributions, and accuracy as a function of speed."""

import numpy as np
import pandas as pd

from glancelab.analysis.dynamic_models import get_individuals
from glancelab.analysis.image_effects import get_margins
from glancelab.analysis.results import annotate_table
from glancelab.analysis.selection import get_group_keys

QUANTILES = frozendict({f"q{percent}": percent / 100 for percent in range(10, 100, 10)})
_BIN_COUNT = 5


def tabulate_time_quantiles(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the deciles of `rt` in seconds, by `group`, task and `outcome`.

    `trials` are scored trials. The columns of `QUANTILES` are of the group's pooled trials, since
    most observers have too few errors for deciles of their own.
    """
    keys = [*get_group_keys(trials), "outcome"]
    timed = trials[np.isfinite(trials["rt"])]
    timed = timed.assign(outcome=np.where(timed["correct"] == 1, "correct", "error"))
    times = timed.groupby(keys)["rt"]
    deciles = {name: times.quantile(fraction) for name, fraction in QUANTILES.items()}
    table = pd.DataFrame({"trials": times.size(), **deciles}).reset_index()
    method = "Response-time deciles are of each group's pooled trials."
    return annotate_table(table[table["trials"] > len(QUANTILES)], methods=[method])


def _find_withheld_responses(trials: pd.DataFrame) -> pd.Series:
    """Return the mask of the responses that never have a time in their task, such as no-go."""
    is_timed = trials["rt"].notna()
    is_timed_response = is_timed.groupby([trials["task"], trials["response"]]).transform("any")
    has_timed_responses = (is_timed & trials["response"].notna()).groupby(trials["task"])
    return is_timed_response.eq(False) & has_timed_responses.transform("any")


def tabulate_speed_accuracy(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the conditional accuracy function of each `group` in the scored `trials`.

    Each observer's responses are divided into quintiles of `rt`, from `bin` 1, the fastest. A
    static model's are divided by margin, from the largest, and have no `rt`.
    """
    trials = trials.reset_index(drop=True)
    keys = get_group_keys(trials)
    slowness = trials["rt"].where(np.isfinite(trials["rt"])).fillna(-get_margins(trials))
    slowness = slowness.mask(_find_withheld_responses(trials))
    groups = slowness.groupby([get_individuals(trials), trials["task"]])
    counts = groups.transform("count")
    bins = np.floor(_BIN_COUNT * (groups.rank() - 0.5) / counts) + 1
    binned = trials.assign(bin=bins.where(counts >= _BIN_COUNT)).dropna(subset="bin")
    table = (
        binned.astype({"bin": int})
        .groupby([*keys, "bin"])
        .agg(trials=("correct", "size"), rt=("rt", "median"), accuracy=("correct", "mean"))
    )
    method = (
        "For speed against accuracy, each observer's responses were divided into quintiles of "
        "response time, and a static model's into quintiles of its margin."
    )
    return annotate_table(table.reset_index(), methods=[method])
