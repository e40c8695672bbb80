"""Visual search: response time and accuracy as functions of set size."""

import numpy as np
import pandas as pd
from scipy import special

from glancelab.analysis.measures import accuracy
from glancelab.analysis.results import annotate_table
from glancelab.analysis.selection import (
    By,
    Row,
    get_column,
    get_group_keys,
    iterate_groups,
    resolve_column_names,
    select_scored_trials,
)
from glancelab.stats.inference import estimate_mean
from glancelab.stats.intervals import POSITIVE

_GROUP_METHOD = (
    "Search slopes are least-squares fits of each observer's correct response times to set size, "
    "with Student's t intervals across observers."
)
_ONE_OBSERVER_METHOD = (
    "One observer's search slope has a t interval with a heteroscedasticity-consistent (HC3) "
    "standard error."
)


def select_search_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the scored trials that have a numeric `set_size`."""
    trials = select_scored_trials(trials)
    set_sizes = pd.to_numeric(get_column(trials, "set_size").astype(object), errors="coerce")
    return trials.assign(set_size=set_sizes).dropna(subset="set_size")


def _get_search_keys(trials: pd.DataFrame, by: By) -> list[str]:
    keys = get_group_keys(trials, [*resolve_column_names(trials, by), "truth"])
    return [name for name in keys if name != "set_size"]


def _select_timed_trials(trials: pd.DataFrame) -> pd.DataFrame:
    return trials[trials["correct"].eq(1) & trials["rt"].notna()]


def _fit_line(trials: pd.DataFrame) -> Row:
    """Regress one observer's times in ms on set size. Their variance may depend on set size."""
    set_sizes = trials["set_size"].to_numpy(float)
    times_ms = 1000 * trials["rt"].to_numpy(float)
    deviations = set_sizes - set_sizes.mean()
    weights = deviations / np.sum(deviations**2)
    slope = weights @ times_ms
    intercept = times_ms.mean() - slope * set_sizes.mean()
    leverages = 1 / len(trials) + weights * deviations
    margin = np.nan
    if leverages.max() < 1 - 1e-9:
        residuals = (times_ms - intercept - slope * set_sizes) / (1 - leverages)
        margin = special.stdtrit(len(trials) - 2, 0.975) * np.linalg.norm(weights * residuals)
    return {
        "ms_per_item": slope,
        "low": slope - margin,
        "high": slope + margin,
        "intercept_ms": intercept,
        "undefined": "too few trials for an interval" if np.isnan(margin) else "",
    }


def search_slopes(trials: pd.DataFrame, by: By = ()) -> pd.DataFrame:
    """Compute the increase in response time per item, for present and for absent targets.

    Each observer's correct response times are regressed on set size by least squares.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table with `set_size`, `correct`, `truth`, and `rt` in seconds.
    by : str or sequence of str, optional
        Further columns to group by. "observer" gives each observer's slopes.

    Returns
    -------
    pandas.DataFrame
        One row per cell and `truth`: the number of `observers` with a slope; their mean slope
        `ms_per_item`, with its 95% interval from `low` to `high`; `intercept_ms`; and `undefined`.
        A group without response times, such as a static model, has no row.
    """
    trials = select_search_trials(trials)
    rows = []
    methods = []
    for key, cell in iterate_groups(trials, _get_search_keys(trials, by)):
        if cell["rt"].isna().all():
            continue
        fits = pd.DataFrame(
            _fit_line(observer_trials)
            for _, observer_trials in _select_timed_trials(cell).groupby("observer")
            if observer_trials["set_size"].nunique() > 1
        )
        if fits.empty:
            reason = "a slope needs correct responses at two set sizes"
            result = dict.fromkeys(("ms_per_item", "low", "high"), np.nan) | {"undefined": reason}
        elif len(fits) == 1:
            result = fits.iloc[0].to_dict()
            methods.append(_ONE_OBSERVER_METHOD)
        else:
            result = estimate_mean(fits["ms_per_item"], "ms_per_item")
            result["intercept_ms"] = fits["intercept_ms"].mean()
            methods.append(_GROUP_METHOD)
        rows.append(key | {"observers": len(fits)} | result)
    return annotate_table(pd.DataFrame(rows), methods=methods)


def tabulate_set_sizes(trials: pd.DataFrame, by: By = ()) -> pd.DataFrame:
    """Return `accuracy` and the mean correct `rt_ms`, with intervals, by `truth` and `set_size`."""
    trials = select_search_trials(trials)
    keys = [*_get_search_keys(trials, by), "set_size"]
    rows = []
    for key, cell in iterate_groups(trials, keys):
        timed_trials = _select_timed_trials(cell)
        means = timed_trials.groupby("observer")["rt"].mean()
        times = estimate_mean(
            1000 * (means if len(means) > 1 else timed_trials["rt"]), bounds=POSITIVE
        )
        rows.append(
            key
            | accuracy(cell).loc[0, ["accuracy", "low", "high"]].to_dict()
            | {"rt_ms": times["mean"], "rt_low": times["low"], "rt_high": times["high"]}
        )
    return pd.DataFrame(rows)
