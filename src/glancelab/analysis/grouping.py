"""Groups of trials as arrays, for tables with one row per observer.

A pandas operation costs about 0.1 ms however few rows it has, so a loop over thousands of
observers reads NumPy arrays that are computed once for the whole table.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from glancelab.analysis.selection import Row, group_trials_by


@dataclass(frozen=True, eq=False)
class TrialGroups:
    """The groups of a table, in the order of `iterate_groups`.

    Attributes
    ----------
    keys : list of dict
        The key values of each group.
    indices : ndarray of shape (n_rows,)
        The index of each row's group.
    """

    keys: list[Row]
    indices: np.ndarray

    @cached_property
    def row_counts(self) -> np.ndarray:
        """The number of rows of each group."""
        return np.bincount(self.indices, minlength=len(self.keys))

    @cached_property
    def rows(self) -> list[np.ndarray]:
        """The ascending positions of each group's rows."""
        return np.split(np.argsort(self.indices, kind="stable"), self.row_counts.cumsum())[:-1]

    def sum_values(self, values: ArrayLike) -> np.ndarray:
        """Return each group's sum of the (n_rows,) `values`."""
        return np.bincount(self.indices, np.asarray(values, float), len(self.keys))

    def has_any(self, mask: ArrayLike) -> np.ndarray:
        """Return whether the (n_rows,) `mask` holds for some row of each group."""
        return np.bincount(self.indices[np.asarray(mask, bool)], minlength=len(self.keys)) > 0

    def has_all(self, mask: ArrayLike) -> np.ndarray:
        """Return whether the (n_rows,) `mask` holds for every row of each group."""
        return ~self.has_any(~np.asarray(mask, bool))

    def list_distinct_values(self, column: pd.Series) -> list[np.ndarray]:
        """Return each group's distinct values of `column`, without missing ones."""
        codes, values = pd.factorize(column)
        pairs = np.sort(pd.unique((self.indices * len(values) + codes)[codes >= 0]))
        groups, value_codes = np.divmod(pairs, max(len(values), 1))
        stops = np.bincount(groups, minlength=len(self.keys)).cumsum()
        return np.split(np.asarray(values)[value_codes], stops)[:-1]


def find_groups(trials: pd.DataFrame, keys: Sequence[str]) -> TrialGroups:
    """Return the groups of `trials` by the one or more columns `keys`."""
    grouped = group_trials_by(trials, keys)
    index = grouped.size().index
    key_values = zip(*(index.get_level_values(level) for level in range(len(keys))), strict=True)
    return TrialGroups(
        [dict(zip(keys, values, strict=True)) for values in key_values],
        grouped.ngroup().to_numpy(np.int64),
    )
