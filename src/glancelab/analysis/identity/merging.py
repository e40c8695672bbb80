"""Joining sources into one trial table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glancelab.analysis.identity.copies import remove_copies
from glancelab.analysis.identity.kinds import infer_kinds
from glancelab.analysis.identity.labels import unify_labels
from glancelab.analysis.identity.observers import assign_observers
from glancelab.analysis.identity.records import RowHasher, split_records
from glancelab.analysis.identity.sources import NamedSource, TrialSource, name_sources
from glancelab.analysis.identity.stimuli import unify_stimuli
from glancelab.data.categoricals import (
    decode_labels,
    encode_labels,
    fill_labels,
    make_categorical,
)
from glancelab.data.trial_table import COLUMNS, TEXT_COLUMNS, make_trial_table
from glancelab.errors import GlancelabError

_MAX_FRAGMENTED_COLUMNS = 50


@dataclass(frozen=True, eq=False)
class MergedTrials:
    """A trial table in which equal values mean the same thing, with a note for each decision."""

    trials: pd.DataFrame
    notes: tuple[str, ...]


def merge_sources(sources: Sequence[TrialSource], *, expect_models: bool = False) -> MergedTrials:
    """Join sources, so that each label, stimulus and observer has one name and each trial one row.

    No decision depends on the order of the sources or of their rows.

    Parameters
    ----------
    sources : sequence of TrialSource
        Files, tables in memory and lab experiments. They are not modified.
    expect_models : bool
        Refuse an observer who could be a person or a model, in place of assuming a person.

    Returns
    -------
    MergedTrials
        `trials` has the trial table's columns, with `observer`, `observer_kind` and `trial` filled
        in. Rows are sorted by source path, and keep their order within a source.

    Raises
    ------
    GlancelabError
        If the sources can be joined in two ways. The message says how to settle it.
    """
    named_sources = name_sources(sources)
    named_sources = [named for named in named_sources if len(named.source.trials)]
    if not named_sources:
        raise GlancelabError("The input holds no trials. Give a table with at least one row.")
    row_counts = [len(named.source.trials) for named in named_sources]
    source_index = np.repeat(np.arange(len(named_sources)), row_counts)
    trials = _concatenate_sources(named_sources)
    has_stated_id = trials["observer"].notna().to_numpy()
    default_ids = make_categorical([named.default_id for named in named_sources], source_index)
    trials["observer"] = fill_labels(trials["observer"], default_ids)

    descriptions = [named.description for named in named_sources]
    trials, label_notes = unify_labels(trials, source_index, descriptions)
    trials["observer_kind"], kind_notes = infer_kinds(
        trials, source_index, named_sources, expect_models=expect_models
    )
    trials, stimulus_notes = unify_stimuli(trials, source_index)
    hasher = RowHasher(trials)
    records = split_records(trials, source_index, named_sources, has_stated_id)
    records, copy_notes = remove_copies(records, hasher)
    ids, observer_notes = assign_observers(records, hasher)

    record_index = np.full(len(trials), -1, np.int32)
    for index, record in enumerate(ids):
        record_index[record.rows] = index
    trials["observer"] = make_categorical(list(ids.values()), record_index)
    trials["trial"] = _number_trials(trials["trial"], named_sources, source_index)
    if record_index.min() < 0:
        trials = trials[record_index >= 0].reset_index(drop=True)
    trials = _decode_columns(trials)
    notes = (*label_notes, *kind_notes, *stimulus_notes, *copy_notes, *observer_notes)
    return MergedTrials(trials, notes)


def _concatenate_sources(sources: Sequence[NamedSource]) -> pd.DataFrame:
    """Return all rows as one trial table in which the text columns are categoricals."""
    tables = [named.source.trials for named in sources]
    if len(tables) > 1:
        # An empty column has no meaningful type, and would turn the others' into object.
        tables = [table.dropna(axis="columns", how="all") for table in tables]
    trials = pd.concat(tables, ignore_index=True)
    if len(trials.columns) > _MAX_FRAGMENTED_COLUMNS:
        # pandas warns on each insertion into a table of over 100 blocks; a copy joins them.
        trials = trials.copy()
    trials.attrs = {}
    no_labels = make_categorical([], np.full(len(trials), -1))
    for name in TEXT_COLUMNS.intersection([*COLUMNS, *trials]):
        trials[name] = encode_labels(trials[name]) if name in trials else no_labels
    trials = make_trial_table(trials)
    empty_columns = [name for name in trials if name not in COLUMNS and trials[name].isna().all()]
    trials = trials.drop(columns=empty_columns)
    trials["stimulus"] = fill_labels(trials["stimulus"], trials["source_image"].array)
    trials["source_image"] = fill_labels(trials["source_image"], trials["stimulus"].array)
    return trials


def _decode_columns(trials: pd.DataFrame) -> pd.DataFrame:
    """Return categorical columns with dtype object, except a DataFrame's ordered factors."""
    names = [name for name in trials.select_dtypes("category") if not trials[name].cat.ordered]
    return trials.assign(**{name: decode_labels(trials[name]) for name in names})


def _number_trials(
    numbers: pd.Series, sources: Sequence[NamedSource], source_index: np.ndarray
) -> pd.Series:
    """Return `numbers`, with the rows of each file that has no `trial` column numbered from 1."""
    needs_numbers = np.array(
        [bool(named.source.path) and "trial" not in named.source.trials for named in sources]
    )
    if not needs_numbers.any():
        return numbers
    positions = np.arange(len(numbers)) - np.searchsorted(source_index, source_index) + 1
    if needs_numbers.all():
        return pd.Series(positions)
    return numbers.mask(needs_numbers[source_index], positions)
