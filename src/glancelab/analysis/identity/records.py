"""Observer records, and hashes of their rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glancelab.analysis.identity.sources import NamedSource

# The columns that locate a trial in an observer's sequence, and those that say what was shown.
POSITION_COLUMNS = ("session", "block", "run", "trial")
DESIGN_COLUMNS = (
    "task",
    "phase",
    "condition",
    "variant",
    "test",
    "train",
    "attention",
    "level",
    "duration_ms",
    "stimulus",
)
_DECIMALS = 6


@dataclass(eq=False)
class ObserverRecord:
    """The rows that one source has under one observer id.

    `rows` indexes the concatenated table, and `columns` names the columns with any value there.
    `has_stated_id` is False where the id comes from the file name.
    """

    source: NamedSource
    observer: str
    kind: str
    rows: np.ndarray
    columns: frozenset[str]
    has_stated_id: bool


@dataclass(frozen=True, eq=False)
class RowGroups:
    """Rows grouped by integer keys. Group `i` starts at `order[starts[i]]`; groups are sorted."""

    order: np.ndarray
    starts: np.ndarray

    @classmethod
    def from_codes(cls, *codes: np.ndarray) -> RowGroups:
        """Group the rows that are equal in every array of `codes`, whose values are -1 or more."""
        keys = np.zeros(len(codes[0]), np.int64)
        for column_codes in codes:
            if column_codes.min() < (max_code := int(column_codes.max())):
                keys = keys * (max_code + 2) + column_codes
        order = np.argsort(keys, kind="stable")
        return cls(order, np.append(0, np.flatnonzero(np.diff(keys[order])) + 1))

    @property
    def first_rows(self) -> np.ndarray:
        """The first row of each group."""
        return self.order[self.starts]

    def has_any(self, mask: np.ndarray) -> np.ndarray:
        """Return for each group whether `mask` is true in any of its rows."""
        if mask.all() or not mask.any():
            return np.full(len(self.starts), mask[0])
        return np.logical_or.reduceat(mask[self.order], self.starts)

    def get_group_index(self) -> np.ndarray:
        """Return each row's group."""
        sizes = np.diff(self.starts, append=len(self.order))
        group_index = np.empty(len(self.order), np.int32)
        group_index[self.order] = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        return group_index


def split_records(
    trials: pd.DataFrame,
    source_index: np.ndarray,
    sources: Sequence[NamedSource],
    has_stated_id: np.ndarray,
) -> list[ObserverRecord]:
    """Return the records of the concatenated sources, sorted by source and observer."""
    # The lab numbers the participants of each experiment from 1.
    has_lab_id = trials["paradigm"].notna() & (trials["observer_kind"] == "person")
    groups = RowGroups.from_codes(
        source_index,
        trials["observer"].array.codes,
        trials["observer_kind"].array.codes,
        np.where(has_lab_id, trials["experiment"].array.codes, -1),
    )
    is_filled = np.column_stack(
        [groups.has_any(trials[name].notna().to_numpy()) for name in trials]
    )
    column_names = trials.columns.to_numpy()
    return [
        ObserverRecord(
            sources[source], str(observer), kind, rows, frozenset(column_names[filled]), has_id
        )
        for source, observer, kind, rows, filled, has_id in zip(
            source_index[groups.first_rows],
            trials["observer"].array[groups.first_rows],
            trials["observer_kind"].array[groups.first_rows],
            np.split(groups.order, groups.starts[1:]),
            is_filled,
            groups.has_any(has_stated_id).tolist(),
            strict=True,
        )
    ]


def find_shared_columns(records: Iterable[ObserverRecord], names: Iterable[str]) -> tuple[str, ...]:
    """Return those of `names` that every record fills in."""
    shared = frozenset.intersection(*(record.columns for record in records))
    return tuple(name for name in names if name in shared)


class RowHasher:
    """Hashes rows of `trials` on any subset of columns. Each column is encoded at most once."""

    def __init__(self, trials: pd.DataFrame) -> None:
        self.trials = trials
        self._codes: dict[str, np.ndarray] = {}

    def get_codes(self, name: str) -> np.ndarray:
        """Return an integer for each row's value, or -1 where it is missing."""
        if name not in self._codes:
            values = self.trials[name]
            if pd.api.types.is_float_dtype(values):
                values = values.round(_DECIMALS)
            self._codes[name] = pd.factorize(values)[0]
        return self._codes[name]

    def hash_rows(self, rows: np.ndarray, columns: Iterable[str]) -> np.ndarray:
        """Return a 64-bit hash of each row's values in `columns`."""
        hashes = np.zeros(len(rows), np.uint64)
        for name in columns:
            codes = (self.get_codes(name)[rows] + 2).astype(np.uint64)
            hashes = pd.util.hash_array(hashes + codes)
        return hashes

    def hash_occurrences(self, rows: np.ndarray, columns: Iterable[str]) -> np.ndarray:
        """Hash rows with their occurrence number, so that a repeated row matches only a repeat."""
        hashes = self.hash_rows(rows, columns)
        order = np.argsort(hashes, kind="stable")
        occurrence = np.arange(len(rows)) - np.searchsorted(hashes[order], hashes[order])
        hashes[order] += occurrence.astype(np.uint64)
        return hashes

    def count_values(self, rows: np.ndarray, name: str) -> int:
        """Return the number of distinct non-missing values that `rows` have in a column."""
        codes = self.get_codes(name)[rows]
        return len(np.unique(codes[codes >= 0]))
