"""When the rows that one source has under one id belong to several observers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from glancelab.analysis.identity.records import (
    DESIGN_COLUMNS,
    POSITION_COLUMNS,
    ObserverRecord,
    RowHasher,
    find_shared_columns,
)
from glancelab.errors import GlancelabError

SITE_COLUMNS = ("experiment", "site", "lab", "centre", "center", "cohort")
# These may also describe a stimulus, such as a face.
DEMOGRAPHIC_COLUMNS = ("sex", "gender")
# One person may have several values of these, at different times.
_VARIABLE_COLUMNS = ("age", "group")
_MODEL_COLUMNS = ("seed", "run", "checkpoint", "epoch", "experiment")
_OUTCOME_COLUMNS = frozenset({"response", "correct", "rt", "confidence"})

# The records of one observer, by the qualifiers that tell it from others with the same id.
type Observers = dict[tuple[str, ...], list[ObserverRecord]]


def partition_records(records: list[ObserverRecord], hasher: RowHasher) -> Observers:
    """Partition the records of one id by each column that separates observers inside a source.

    Raises
    ------
    GlancelabError
        If a source's rows could belong to one observer or to several.
    """
    observers: Observers = {(): records}
    names = (*SITE_COLUMNS, *DEMOGRAPHIC_COLUMNS, *_VARIABLE_COLUMNS, *_MODEL_COLUMNS)
    for name in dict.fromkeys(names):
        partitions: Observers = {}
        for qualifiers, group in observers.items():
            if not any(_has_several_observers(record, name, hasher) for record in group):
                partitions[qualifiers] = group
                continue
            for record in group:
                for qualifier, part in _partition_record(record, name, hasher).items():
                    partitions.setdefault((*qualifiers, qualifier), []).append(part)
        observers = partitions
    for group in observers.values():
        for record in group:
            _check_model_answers(record, hasher)
    return observers


def _partition_record(
    record: ObserverRecord, name: str, hasher: RowHasher
) -> dict[str, ObserverRecord]:
    if name not in record.columns:
        return {f"no {name}": record}
    codes = hasher.get_codes(name)[record.rows]
    parts = {}
    for code in np.unique(codes):
        rows = record.rows[codes == code]
        value = str(hasher.trials[name].iloc[rows[0]]).removesuffix(".0")
        qualifier = f"{name} {value}" if code >= 0 else f"no {name}"
        parts[qualifier] = replace(record, rows=rows)
    return parts


def _has_several_observers(record: ObserverRecord, name: str, hasher: RowHasher) -> bool:
    if name not in record.columns or hasher.count_values(record.rows, name) < 2:
        return False
    rows = record.rows[hasher.get_codes(name)[record.rows] >= 0]
    if record.kind == "model":
        has_stimuli = "stimulus" in record.columns
        key_names = ("session", *DESIGN_COLUMNS) if has_stimuli else ("session", "block", "trial")
        key_columns = find_shared_columns([record], key_names)
        return name in _MODEL_COLUMNS and _has_conflict(rows, key_columns, name, hasher)
    if name not in (*SITE_COLUMNS, *DEMOGRAPHIC_COLUMNS, *_VARIABLE_COLUMNS):
        return False
    return record.kind == "person" and _has_several_people(record, rows, name, hasher)


def _has_several_people(
    record: ObserverRecord, rows: np.ndarray, name: str, hasher: RowHasher
) -> bool:
    positions = find_shared_columns([record], POSITION_COLUMNS)
    if not _has_conflict(rows, positions, name, hasher):
        return False
    if "trial" in positions:
        if "session" in positions or name not in _VARIABLE_COLUMNS:
            return True
    elif name not in SITE_COLUMNS and "stimulus" in record.columns:
        is_stimulus_attribute = not _has_conflict(rows, ("stimulus",), name, hasher)
        if is_stimulus_attribute:
            return False
    raise GlancelabError(
        f"{record.source.description}: {record.observer!r} has several values of {name}, and could "
        "be one person or several. Add a column session or block that differs between the values "
        "(one person), or give different people different ids."
    )


def _has_conflict(
    rows: np.ndarray, key_columns: tuple[str, ...], name: str, hasher: RowHasher
) -> bool:
    """Return whether two rows that are equal in `key_columns` differ in the column `name`."""
    key_count = len(np.unique(hasher.hash_rows(rows, key_columns)))
    return len(np.unique(hasher.hash_rows(rows, (*key_columns, name)))) > key_count


def _check_model_answers(record: ObserverRecord, hasher: RowHasher) -> None:
    """Refuse different answers of a model to one numbered trial, unless a factor differs."""
    if record.kind != "model" or "trial" not in record.columns:
        return
    outcome = "response" if "response" in record.columns else "correct"
    positions = find_shared_columns([record], POSITION_COLUMNS)
    if not _has_conflict(record.rows, positions, outcome, hasher):
        return
    key_columns = tuple(
        name
        for name in record.columns - _OUTCOME_COLUMNS
        if name in positions or not _is_measurement(record, name, hasher)
    )
    if _has_conflict(record.rows, key_columns, outcome, hasher):
        raise GlancelabError(
            f"{record.source.description}: the model {record.observer!r} has different answers to "
            "the same trial. Give different models different names, or add a column seed (two "
            "models) or session (one model) that differs between the runs."
        )


def _is_measurement(record: ObserverRecord, name: str, hasher: RowHasher) -> bool:
    """Return whether a column holds mostly distinct numbers, such as logits, and is no factor."""
    numbers = pd.to_numeric(hasher.trials[name].iloc[record.rows], errors="coerce")
    return 2 * numbers.nunique() > len(record.rows)
