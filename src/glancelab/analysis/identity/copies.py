"""When rows of two sources are copies of one trial, and when they are repetitions.

Equal rows occur by chance, so records are compared as wholes. Response times identify a record
under any id. Without them, the ids must be equal and the errors must coincide.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations

import numpy as np
import pandas as pd
lazy from scipy.special import bdtrc

from glancelab.analysis.identity.records import (
    DESIGN_COLUMNS,
    POSITION_COLUMNS,
    ObserverRecord,
    RowHasher,
    find_shared_columns,
)
from glancelab.errors import GlancelabError, format_count, format_list

# Session, block and id are left out because readers take them from the name of a file or its copy.
_SLOT_COLUMNS = ("trial", "stimulus", "truth")
_TIMED_COLUMNS = (*_SLOT_COLUMNS, "response", "correct", "rt")
_UNTIMED_COLUMNS = (*POSITION_COLUMNS, *DESIGN_COLUMNS, "truth", "response", "correct")
_METADATA_COLUMNS = frozenset(
    {"observer", "source_file", "stimulus_file", "excluded", "complete", "glancelab"}
    | {"pilot", "replaced"}
)
# How many distinct response times, or errors, must coincide to rule out chance.
_MIN_TIME_COUNT = 5
_MIN_ERROR_COUNT = 4
# Agreement in response times counts where its probability by chance is below this.
_MAX_CHANCE_PROBABILITY = 1e-6
_PROBE_COUNT = 8


@dataclass(frozen=True, eq=False)
class _Overlap:
    """The rows of `copy` that `original` also has, and the evidence that they are copies."""

    original: ObserverRecord
    copy: ObserverRecord
    rows: np.ndarray
    is_consistent: bool
    is_conclusive: bool
    error_count: int = 0


def remove_copies(
    records: Sequence[ObserverRecord], hasher: RowHasher
) -> tuple[list[ObserverRecord], list[str]]:
    """Keep each trial once.

    Returns
    -------
    records : list of ObserverRecord
        Without copied rows. Records that overlap are joined, since they have one observer.
    notes : list of str
    """
    ranked = sorted(
        records,
        key=lambda record: (
            -len(record.rows),
            not record.source.source.is_primary,
            -len(record.columns),
            len(record.source.name),
        ),
    )
    ranks = {record: rank for rank, record in enumerate(ranked)}
    comparer = _RecordComparer(hasher)
    by_sources = defaultdict(list)
    pairs = dict.fromkeys([*_pair_by_id(ranked), *_pair_by_content(ranked, hasher)])
    for original, copy in sorted(pairs, key=lambda pair: (ranks[pair[0]], ranks[pair[1]])):
        if original.source is not copy.source and ranks[original] < ranks[copy]:
            sources = frozenset((original.source, copy.source))
            by_sources[sources].append(comparer.compare_records(original, copy))
    overlaps = [overlap for group in by_sources.values() for overlap in _select_copies(group)]
    overlaps.sort(key=lambda overlap: (ranks[overlap.copy], ranks[overlap.original]))
    return _apply_overlaps(records, overlaps, len(hasher.trials))


type _Pairs = Iterator[tuple[ObserverRecord, ObserverRecord]]


def _pair_by_id(records: Sequence[ObserverRecord]) -> _Pairs:
    groups = defaultdict(list)
    for record in records:
        groups[record.observer, record.kind].append(record)
    for group in groups.values():
        yield from combinations(group, 2)


def _pair_by_content(records: Sequence[ObserverRecord], hasher: RowHasher) -> _Pairs:
    """Yield (original, copy) where `original` has a sample of the rows of `copy`, under any id."""
    people = [record for record in records if record.kind != "model"]
    timed = [record for record in people if "rt" in record.columns]
    untimed = [record for record in people if not ("rt" in record.columns or record.has_stated_id)]
    for group in (timed, untimed):
        if len({record.source for record in group}) < 2:
            continue
        columns = find_shared_columns(group, _TIMED_COLUMNS)
        record_hashes = [np.unique(hasher.hash_rows(record.rows, columns)) for record in group]
        hashes = np.concatenate(record_hashes)
        order = np.argsort(hashes, kind="stable")
        owners = np.repeat(np.arange(len(group)), list(map(len, record_hashes)))[order]
        _, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        ends = np.cumsum(counts)
        boundaries = np.cumsum(list(map(len, record_hashes)))[:-1]
        for index, row_ids in enumerate(np.split(inverse, boundaries)):
            if len(row_ids) < _MIN_TIME_COUNT or counts[row_ids].min() == 1:
                continue
            probes = row_ids[np.argsort(counts[row_ids])[:_PROBE_COUNT]]
            holders = [owners[ends[probe] - counts[probe] : ends[probe]] for probe in probes]
            candidates, hit_counts = np.unique(np.concatenate(holders), return_counts=True)
            for other in candidates[(hit_counts == len(probes)) & (candidates < index)]:
                yield group[other], group[index]


class _RecordComparer:
    def __init__(self, hasher: RowHasher) -> None:
        self._hasher = hasher
        self._hash_record = cache(self._compute_hashes)

    def _compute_hashes(self, record: ObserverRecord, columns: tuple[str, ...]) -> np.ndarray:
        return self._hasher.hash_occurrences(record.rows, columns)

    @cached_property
    def _untimed_columns(self) -> list[str]:
        """Any column may tell a repetition from a copy, unless its type varies by source."""
        trials = self._hasher.trials
        other_columns = [
            name
            for name in trials
            if name not in _METADATA_COLUMNS
            and name not in _UNTIMED_COLUMNS
            and not pd.api.types.infer_dtype(trials[name]).startswith("mixed")
        ]
        return [*_UNTIMED_COLUMNS, *other_columns]

    def _match_rows(
        self, original: ObserverRecord, copy: ObserverRecord, names: Sequence[str]
    ) -> np.ndarray:
        columns = find_shared_columns((original, copy), names)
        hashes = self._hash_record(copy, columns)
        return copy.rows[np.isin(hashes, self._hash_record(original, columns), assume_unique=True)]

    def compare_records(self, original: ObserverRecord, copy: ObserverRecord) -> _Overlap:
        if copy.kind == "model":
            # Two models may agree on the few stimuli that they share, so all rows must agree.
            rows = self._match_rows(original, copy, self._untimed_columns)
            return _Overlap(original, copy, rows, len(rows) == len(copy.rows), is_conclusive=True)
        if "rt" in original.columns and "rt" in copy.columns:
            rows = self._match_rows(original, copy, _TIMED_COLUMNS)
            if self._have_same_times(original, copy, rows):
                return _Overlap(original, copy, rows, is_consistent=True, is_conclusive=True)
        return self._compare_answers(original, copy)

    def _have_same_times(
        self, original: ObserverRecord, copy: ObserverRecord, rows: np.ndarray
    ) -> bool:
        """Return whether the matching `rows` of `copy` are too many for chance."""
        if self._hasher.count_values(rows, "rt") < _MIN_TIME_COUNT:
            return False
        if len(rows) == len(original.rows):
            return True
        if original.observer != copy.observer and len(rows) < len(copy.rows):
            return False
        slots = self._match_rows(original, copy, _SLOT_COLUMNS)
        # Trials without a response agree whoever gave them, so they are no evidence.
        time_codes = self._hasher.get_codes("rt")
        match_count = np.count_nonzero(time_codes[rows] >= 0)
        slot_count = max(match_count, np.count_nonzero(time_codes[slots] >= 0))
        chance = self._estimate_chance(original, copy)
        probability = bdtrc(match_count - 1, slot_count, chance)
        if match_count / slot_count < (1 + chance) / 2 or probability > _MAX_CHANCE_PROBABILITY:
            return False
        if len(rows) < len(slots):
            self._check_edits(original, copy, len(slots) - len(rows))
        return True

    def _estimate_chance(self, original: ObserverRecord, copy: ObserverRecord) -> float:
        """Return the probability that a new trial of this observer equals a row of `original`.

        It is at least the probability that two times are equal, and at least the Good-Turing
        coverage of the rows: 1 minus the fraction of rows that occur once.
        """
        time_codes = self._hasher.get_codes("rt")
        timed_rows = original.rows[time_codes[original.rows] >= 0]
        time_counts = np.unique_counts(time_codes[timed_rows]).counts
        columns = find_shared_columns((original, copy), _TIMED_COLUMNS)
        row_counts = np.unique_counts(self._hasher.hash_rows(timed_rows, columns)).counts
        collision_probability = np.sum((time_counts / len(timed_rows)) ** 2)
        coverage = 1 - np.count_nonzero(row_counts == 1) / len(timed_rows)
        return float(max(collision_probability, coverage))

    def _compare_answers(self, original: ObserverRecord, copy: ObserverRecord) -> _Overlap:
        """Compare every column. The evidence is the errors that coincide on identifiable trials."""
        rows = self._match_rows(original, copy, self._untimed_columns)
        has_numbers = find_shared_columns((original, copy), ["trial"])
        slot_columns = (*POSITION_COLUMNS, "task") if has_numbers else DESIGN_COLUMNS
        is_same_id = original.observer == copy.observer
        if is_same_id:
            is_consistent = len(rows) == len(self._match_rows(original, copy, slot_columns)) > 0
        else:
            is_anonymous = not (original.has_stated_id or copy.has_stated_id)
            is_consistent = is_anonymous and len(rows) == len(original.rows)
        if not is_consistent:
            return _Overlap(original, copy, rows, is_consistent=False, is_conclusive=False)
        columns = find_shared_columns((original, copy), slot_columns)
        slots, slot_counts = np.unique_counts(self._hasher.hash_rows(original.rows, columns))
        is_identifiable = np.isin(self._hasher.hash_rows(rows, columns), slots[slot_counts == 1])
        scores = self._hasher.get_codes("correct")[rows[is_identifiable]]
        error_count = int(np.bincount(scores[scores >= 0], minlength=2).min())
        # Two people may make the same few errors, on the hardest stimuli.
        if not is_same_id:
            error_count //= 2
        # glancelab's own rows hold their design, position and timing, so equal rows are copies.
        is_conclusive = is_same_id and bool(find_shared_columns((original, copy), ["paradigm"]))
        return _Overlap(original, copy, rows, is_consistent, is_conclusive, error_count)

    def _check_edits(self, original: ObserverRecord, copy: ObserverRecord, count: int) -> None:
        """Refuse two versions of a record. Where slots repeat, the rest may be other sessions."""
        columns = find_shared_columns((original, copy), _SLOT_COLUMNS)
        slots = self._hasher.hash_rows(original.rows, columns)
        if len(np.unique(slots)) == len(slots):
            raise GlancelabError(
                f"{original.source.description} and {copy.source.description} hold the same trials "
                f"of {copy.observer!r}, but with different values in "
                f"{format_count(count, 'row')}. Give only the version that is right."
            )


def _is_evident(overlap: _Overlap) -> bool:
    return overlap.is_conclusive or overlap.error_count >= _MIN_ERROR_COUNT


def _select_copies(overlaps: list[_Overlap]) -> list[_Overlap]:
    """Decide for one pair of sources. One certain copy vouches for records with less evidence."""
    consistent = [overlap for overlap in overlaps if overlap.is_consistent]
    if not consistent:
        return []
    conclusive = [overlap for overlap in consistent if overlap.is_conclusive]
    namesakes = [item for item in overlaps if item.original.observer == item.copy.observer]
    if any(len(overlap.rows) and not overlap.is_consistent for overlap in namesakes):
        # Other records differ, so the sources are not versions of one table.
        return conclusive
    error_count = sum(overlap.error_count for overlap in consistent)
    if conclusive or error_count >= _MIN_ERROR_COUNT:
        return [item for item in consistent if item in namesakes or _is_evident(item)]
    first = consistent[0]
    are_sessions = first.original.source.series == first.copy.source.series
    are_sessions = are_sessions and first.original.source.name != first.copy.source.name
    is_identical = all(
        len(overlap.rows) == len(overlap.copy.rows)
        and overlap.original.observer == overlap.copy.observer
        for overlap in consistent
    )
    if is_identical and not are_sessions and first.original.source.site == first.copy.source.site:
        raise GlancelabError(
            f"{first.original.source.description} and {first.copy.source.description} hold the "
            f"same trials of {first.copy.observer!r}, which could be a copy or a repetition. "
            "Give one of them, or add a column session that differs between them."
        )
    return []


def _apply_overlaps(
    records: Sequence[ObserverRecord], overlaps: list[_Overlap], row_count: int
) -> tuple[list[ObserverRecord], list[str]]:
    is_copy = np.zeros(row_count, bool)
    owners: dict[ObserverRecord, ObserverRecord] = {}
    copy_counts = Counter[tuple[str, str]]()
    for overlap in overlaps:
        owner = owners.setdefault(overlap.copy, owners.get(overlap.original, overlap.original))
        names = overlap.copy.source.description, owner.source.description
        copy_counts[names] += int(np.count_nonzero(~is_copy[overlap.rows]))
        is_copy[overlap.rows] = True
    for copy, owner in owners.items():
        owner.rows = np.concatenate([owner.rows, copy.rows[~is_copy[copy.rows]]])
    notes = []
    if copy_counts:
        examples = [
            f"{count:,} of {copy} (in {original})"
            for (copy, original), count in sorted(copy_counts.items())
        ]
        notes.append(
            f"Left out {format_count(copy_counts.total(), 'row')} that another input also holds: "
            f"{format_list(examples, 3)}."
        )
    return [record for record in records if record not in owners], notes
