"""Ranking models by their error consistency with people."""

from collections.abc import Mapping
from itertools import combinations, product

import numpy as np
import pandas as pd

from glancelab.analysis.alignment import align_responses
from glancelab.analysis.consistency import tabulate_pairs
from glancelab.analysis.dynamic_models import pool_dynamic_observers
from glancelab.analysis.regimes import add_regime_column, find_regimes, separate_regimes
from glancelab.analysis.resampling import DEFAULT_DRAW_COUNT, Bootstrap
from glancelab.analysis.results import annotate_table
from glancelab.analysis.selection import Row, get_column, select_scored_trials
from glancelab.data.trial_table import make_trial_table
from glancelab.stats.intervals import CORRELATION

_MAX_LISTED_PAIRS = 10


def _summarize_pairs(bootstrap: Bootstrap, pairs: np.ndarray, draws: np.ndarray) -> Row:
    """Return the mean κ of `pairs` with its interval, its bounds and the counts of pairs."""
    table = tabulate_pairs(bootstrap.aligned, pairs)
    defined = table[table["undefined"] == ""] if len(table) else table
    kappa = draws[0, 0]
    low, high = bootstrap.compute_interval(draws, CORRELATION)
    if not np.isnan(kappa):
        reason = "too little varies for an interval" if np.isnan(low) else ""
    elif len(table):
        reason = table["undefined"].mode()[0]
    else:
        reason = "there is only one person"
    return {
        "kappa": kappa,
        "low": low,
        "high": high,
        "undefined": reason,
        "kappa_min": get_column(defined, "kappa_min").mean(),
        "kappa_max": get_column(defined, "kappa_max").mean(),
        "n_shared": get_column(defined, "n_shared").mean(),
        "pairs": len(defined),
        "pairs_omitted": len(table) - len(defined),
        "draws_undefined": int(np.isnan(draws[0, 1:]).sum()),
    }


def find_indistinguishable(
    bootstrap: Bootstrap, name: str, draws: Mapping[str, np.ndarray]
) -> list[str]:
    """Return the others whose difference in κ from `name` has 0 in its 95% interval."""
    names = []
    for other_name, other_draws in draws.items():
        differences = draws[name] - other_draws
        if other_name == name or np.isnan(differences[0, 0]):
            continue
        low, high = bootstrap.compute_interval(differences)
        if not (low > 0 or high < 0):
            names.append(other_name)
    return names


def _describe_ranking(bootstrap: Bootstrap, table: pd.DataFrame) -> list[str]:
    methods = ["Error consistency is Cohen's κ on right and wrong answers (Geirhos et al. 2020)."]
    if bootstrap.aligned.items["stratum"].nunique() > 1:
        methods.append("Chance agreement was taken within each condition and duration.")
    if table["low"].notna().any():
        has_several_people = len(bootstrap.people_indices) > 1
        factors = "observers and source images" if has_several_people else "source images"
        methods.append(
            "The 95% intervals of κ are Student's t intervals on Fisher's z scale, with the "
            f"variance from {bootstrap.draw_count:,} bootstrap draws of {factors} "
            f"(seed {bootstrap.seed}), the same draws for every model."
        )
        if has_several_people:
            methods.append(
                "That variance was corrected for resampling two crossed factors, and has "
                "Satterthwaite's degrees of freedom."
            )
        methods.append("The variance of independent observers' κ on that scale was a lower limit.")
    return methods


def _describe_unresolved(indistinguishable: Mapping[str, list[str]]) -> list[str]:
    """Return a note that lists the pairs of rows whose order the data do not establish."""
    pairs = [
        f"{first} against {second}"
        for first, second in combinations(indistinguishable, 2)
        if second in indistinguishable[first]
    ]
    if not pairs:
        return []
    omitted_count = len(pairs) - _MAX_LISTED_PAIRS
    ending = f"; and {omitted_count:,} more in the table" if omitted_count > 0 else ""
    return [
        "These data cannot resolve the following differences in κ, whose 95% intervals include 0: "
        f"{'; '.join(pairs[:_MAX_LISTED_PAIRS])}{ending}."
    ]


def tabulate_ranking(bootstrap: Bootstrap) -> pd.DataFrame:
    """Return the table of `rank_models` for existing draws."""
    pair_lists = {bootstrap.people_name: list(combinations(bootstrap.people_indices, 2))}
    for name, model_index in bootstrap.model_indices.items():
        pair_lists[name] = list(product([model_index], bootstrap.people_indices))
    pairs = {name: np.reshape(items, (-1, 2)).astype(int) for name, items in pair_lists.items()}
    draws = {name: bootstrap.compute_mean_kappa(pairs[name]) for name in pairs}
    indistinguishable = {name: find_indistinguishable(bootstrap, name, draws) for name in pairs}
    table = pd.DataFrame(
        {
            "observer": name,
            **_summarize_pairs(bootstrap, pairs[name], draws[name]),
            "not_told_from": ", ".join(indistinguishable[name]),
        }
        for name in pairs
    )
    model_rows = table[1:].sort_values("kappa", ascending=False, kind="stable")
    table = pd.concat([table[:1], model_rows], ignore_index=True)
    notes = _describe_unresolved({name: indistinguishable[name] for name in table["observer"]})
    return annotate_table(table, methods=_describe_ranking(bootstrap, table), notes=notes)


def rank_models(
    trials: pd.DataFrame, *, draws: int = DEFAULT_DRAW_COUNT, seed: int = 0
) -> pd.DataFrame:
    """Rank models by their mean error consistency κ with people.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table of people and models, with `stimulus` and `correct`.
    draws : int, default 2000
        The number of bootstrap draws of people and source images.
    seed : int, default 0
        The seed of the draws.

    Returns
    -------
    pandas.DataFrame
        The first row holds people's κ with each other; the models follow, the highest first. The
        columns are `observer`; `regime`, what a model learned from; `kappa`, with its 95%
        interval from `low` to `high`; `kappa_min`, `kappa_max` and `n_shared`, which are means
        over the pairs (see `consistency_pairs`); the counts `pairs`, `pairs_omitted` and
        `draws_undefined`; `not_told_from`, the rows whose difference from this one has 0 in its
        95% interval; and `undefined`.
    """
    trials = separate_regimes(pool_dynamic_observers(make_trial_table(trials)))
    table = tabulate_ranking(Bootstrap(align_responses(trials), draws, seed))
    return add_regime_column(table, find_regimes(select_scored_trials(trials)))
