"""Rows that put an observer in a condition which they did not receive.

Means over observers weigh each observer equally. One mislabelled row would count as a whole
observer, and would make a between-observer design look paired.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from glancelab.analysis.selection import get_group_keys
from glancelab.errors import format_count, format_list

STRAY_FRACTION = 0.2
MAX_STRAY_ROW_COUNT = 4


def drop_stray_rows(trials: pd.DataFrame, names: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """Drop each observer's rows at a level of which they have very few.

    A cell is stray if it has at most `MAX_STRAY_ROW_COUNT` rows, and under `STRAY_FRACTION` of the
    rows of both the observer's largest cell and the level's upper quartile. If more than half of a
    level's cells are that small, they are part of the design and are kept.

    Parameters
    ----------
    trials : DataFrame
        The result of `select_valid_trials`.
    names : sequence of str
        The columns whose levels are checked.

    Returns
    -------
    trials : DataFrame
    notes : list of str
        One for each column that had stray rows.
    """
    notes = []
    for name in dict.fromkeys(names):
        if name == "observer" or trials.empty:
            continue
        keys = [key for key in get_group_keys(trials) if key != name]
        row_counts = _aggregate_by(trials, [*keys, "observer", name], np.ones(len(trials)), "sum")
        observer_maxima = _aggregate_by(trials, [*keys, "observer"], row_counts, "max")
        # The quartile is over observers, so only each cell's first row contributes.
        is_first = ~trials.duplicated([*keys, "observer", name]).to_numpy()
        cell_counts = np.where(is_first, row_counts, np.nan)
        level_quartiles = _aggregate_by(trials, [*keys, name], cell_counts, "quantile", 0.75)
        is_stray = row_counts < STRAY_FRACTION * np.minimum(observer_maxima, level_quartiles)
        is_stray &= row_counts <= MAX_STRAY_ROW_COUNT
        stray_cells = np.where(is_first, is_stray, np.nan)
        is_stray &= _aggregate_by(trials, [*keys, name], stray_cells, "mean") <= 0.5
        if is_stray.any():
            observers = sorted(trials["observer"][is_stray].unique())
            omitted = format_count(int(is_stray.sum()), "stray row")
            notes.append(
                f"Means and contrasts by {name} omit {omitted} of {format_list(observers, 5)}, who "
                f"had under {STRAY_FRACTION:.0%} of the usual number of trials at that level."
            )
            trials = trials[~is_stray]
    return trials, notes


def _aggregate_by(
    trials: pd.DataFrame, keys: list[str], values: np.ndarray, function: str, *arguments: float
) -> np.ndarray:
    """Return, for each row, the aggregate of `values` over the rows with the same `keys`."""
    group_ids = trials.groupby(keys, dropna=False).ngroup().to_numpy()
    return pd.Series(values).groupby(group_ids).transform(function, *arguments).to_numpy()
