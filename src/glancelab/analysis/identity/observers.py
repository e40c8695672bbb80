"""When records with one id belong to one observer."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from glancelab.analysis.identity.partitioning import (
    DEMOGRAPHIC_COLUMNS,
    SITE_COLUMNS,
    Observers,
    partition_records,
)
from glancelab.analysis.identity.records import (
    DESIGN_COLUMNS,
    POSITION_COLUMNS,
    ObserverRecord,
    RowHasher,
    find_shared_columns,
)
from glancelab.errors import GlancelabError, format_count, format_list


def assign_observers(
    records: Sequence[ObserverRecord], hasher: RowHasher
) -> tuple[dict[ObserverRecord, str], list[str]]:
    """Give different observers different ids.

    Returns
    -------
    ids : dict
        Each record's id: its own, or one such as "p001 (site-a)" if several observers share it.
    notes : list of str
    """
    by_id = defaultdict(list)
    for record in records:
        by_id[record.observer].append(record)
    ids: dict[ObserverRecord, str] = {}
    renamed = []
    joined = []
    for observer, namesakes in sorted(by_id.items()):
        _check_default_id(namesakes, len(by_id))
        observers = _split_namesakes(namesakes, hasher)
        for qualifiers, members in sorted(observers.items()):
            name = f"{observer} ({', '.join(qualifiers)})" if qualifiers else observer
            ids |= dict.fromkeys(members, name)
            if qualifiers:
                renamed.append(f"{name!r} in {members[0].source.description}")
            if len(members) > 1:
                joined.append(f"{name!r} in {format_count(len(members), 'input')}")
    notes = []
    if renamed:
        notes.append(
            f"Different observers have the same id, and are renamed: {format_list(renamed, 4)}. "
            "If they are one observer, put the trials in one table, with a different session for "
            "each run."
        )
    if joined:
        notes.append(
            f"Read as one observer each: {format_list(joined, 3)}. If they are different "
            "observers, give them different ids."
        )
    return ids, notes


def _check_default_id(records: list[ObserverRecord], id_count: int) -> None:
    """Refuse files such as session-1.csv and session-2.csv, where nothing names the observer."""
    anonymous = [
        record for record in records if not record.has_stated_id and record.source.source.path
    ]
    if len(anonymous) < 2 or id_count > 1 or re.search(r"\d", records[0].observer):
        return
    first, second = (record.source for record in anonymous[:2])
    if records[0].observer not in first.name:
        raise GlancelabError(
            f"{first.description} and {second.description} have no observer column, and could be "
            "one person or two. Add a column observer, or put an id such as p01 in the file names."
        )


def _split_namesakes(records: list[ObserverRecord], hasher: RowHasher) -> Observers:
    observers = partition_records(records, hasher)
    if len(records) == 1:
        return observers
    observers = _split_by(observers, lambda group: [record.kind for record in group])
    for name in (*SITE_COLUMNS, *DEMOGRAPHIC_COLUMNS):
        observers = _split_by(observers, lambda group, name=name: _get_values(group, name, hasher))
    observers = _split_by(observers, _get_sites)
    return _split_by(observers, lambda group: _separate_conflicts(group, hasher))


def _split_by(observers: Observers, get_qualifiers: Callable[..., list[str]]) -> Observers:
    """Split each group whose records get different qualifiers."""
    result: Observers = defaultdict(list)
    for qualifiers, group in observers.items():
        values = get_qualifiers(group) if len(group) > 1 else []
        if len(set(values)) < 2:
            result[qualifiers] += group
            continue
        for record, value in zip(group, values, strict=True):
            result[*qualifiers, value or record.source.series].append(record)
    return result


def _get_values(records: list[ObserverRecord], name: str, hasher: RowHasher) -> list[str]:
    """Return each person's one value in a column, or [] if the column does not tell them apart."""
    filled = [record for record in records if name in record.columns]
    if records[0].kind == "model" or len(filled) < 2:
        return []
    values = {}
    for record in filled:
        if hasher.count_values(record.rows, name) > 1:
            return []
        row = record.rows[hasher.get_codes(name)[record.rows].argmax()]
        values[record] = str(hasher.trials[name].iloc[row])
    if len(set(values.values())) < 2:
        return []
    return [values.get(record, "") for record in records]


def _get_sites(records: list[ObserverRecord]) -> list[str]:
    sites = [record.source.site for record in records]
    return sites if len(set(sites) - {""}) > 1 else []


def _separate_conflicts(records: list[ObserverRecord], hasher: RowHasher) -> list[str]:
    """Return a qualifier for each record if two answer the same trial, and otherwise []."""
    columns: tuple[str, ...]
    if records[0].kind == "model":
        has_stimuli = find_shared_columns(records, ["stimulus"])
        columns = ("session", *DESIGN_COLUMNS) if has_stimuli else POSITION_COLUMNS
    elif records[0].kind == "simulated":
        columns = ("session", "variant", "condition")
    elif find_shared_columns(records, ["paradigm"]):
        # The lab records all of a participant's sessions in one database.
        columns = POSITION_COLUMNS
    else:
        return _separate_people(records, hasher)
    names = [record.source.series for record in records]
    if len(set(names)) < len(names):
        names = [record.source.name for record in records]
    return names if _find_conflict(records, names, columns, hasher) else []


def _separate_people(records: list[ObserverRecord], hasher: RowHasher) -> list[str]:
    """Separate the people of other programs' files, whose sessions may be in the paths only."""
    series = [record.source.series for record in records]
    conflict = _find_conflict(records, series, (*POSITION_COLUMNS, "phase"), hasher)
    if conflict is None:
        return []
    is_named = _are_named_after_observer(records)
    paths = (record.source.source.path for record in records)
    directory_count = len({path.resolve().parent for path in paths if path})
    are_sibling_files = is_named and directory_count == 1
    if are_sibling_files and _are_numbered_files(records):
        return []
    if ages := _get_values(records, "age", hasher):
        return [f"age {age.removesuffix('.0')}" if age else "" for age in ages]
    if are_sibling_files and _have_disjoint_column(records, series, hasher):
        return []
    # With several files of the id in one directory, a series may be only a part of one person.
    has_partial_series = is_named and directory_count < len(set(series))
    if len(find_shared_columns(records, ("session", "trial"))) == 2 and not has_partial_series:
        return series
    first, second = (record.source.description for record in conflict)
    raise GlancelabError(
        f"{first} and {second} both have trials of {records[0].observer!r}, who could be one "
        "person or two. Add a column session (one person) or site (two) that differs between "
        "them, or put session-1 and session-2, or site-a and site-b, in the file names."
    )


def _have_disjoint_column(
    records: list[ObserverRecord], series: list[str], hasher: RowHasher
) -> bool:
    """Return whether each series has tasks, conditions or stimuli of its own."""
    return any(
        _find_conflict(records, series, [name], hasher) is None
        for name in find_shared_columns(records, DESIGN_COLUMNS)
    )


def _find_conflict(
    records: list[ObserverRecord], groups: list[str], names: Sequence[str], hasher: RowHasher
) -> tuple[ObserverRecord, ObserverRecord] | None:
    """Return two records of different `groups` that have a row with equal values in `names`."""
    columns = find_shared_columns(records, names)
    hashes = hasher.hash_rows(np.concatenate([record.rows for record in records]), columns)
    order = np.argsort(hashes, kind="stable")
    owners = np.repeat(np.arange(len(records)), [len(record.rows) for record in records])[order]
    group_index = np.unique(groups, return_inverse=True)[1][owners]
    conflicts = np.flatnonzero((np.diff(hashes[order]) == 0) & (np.diff(group_index) != 0))
    if not len(conflicts):
        return None
    first = conflicts[np.argmin(owners[conflicts] * len(records) + owners[conflicts + 1])]
    return records[owners[first]], records[owners[first + 1]]


def _are_named_after_observer(records: list[ObserverRecord]) -> bool:
    """Return whether each record's file name contains the observer id."""
    for record in records:
        # An id that is derived from the path may start with directories.
        name = record.observer if record.has_stated_id else record.observer.rpartition("/")[2]
        pattern = rf"(?<![^\W_]){re.escape(name)}(?![^\W_])"
        path = record.source.source.path
        if path is None or not re.search(pattern, path.stem, re.IGNORECASE):
            return False
    return True


def _are_numbered_files(records: list[ObserverRecord]) -> bool:
    """Return whether the file names differ in a number or date only."""
    paths = (record.source.source.path for record in records)
    return len({re.sub(r"[\d\W_]+", "", path.stem).casefold() for path in paths if path}) == 1
