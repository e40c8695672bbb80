"""Joining files, DataFrames and lab experiments into one trial table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from glancelab.analysis.identity import TrialSource, merge_sources
from glancelab.analysis.readers.conversion import FileReading
from glancelab.analysis.readers.dataframes import read_dataframe
from glancelab.analysis.readers.search import read_trial_files
from glancelab.analysis.readers.summary import ReadingSummary, summarize_readings
from glancelab.data.paths import PathLike


@dataclass(frozen=True, eq=False)
class LoadedTrials:
    """One trial table, with the account of its reading and a note for each assumption."""

    trials: pd.DataFrame
    reading: ReadingSummary
    notes: tuple[str, ...]


def load_trials(
    inputs: Sequence[PathLike | TrialSource],
    columns: Mapping[str, str | None],
    *,
    expect_models: bool = False,
) -> LoadedTrials:
    """Read `inputs`, and give each observer, stimulus and trial one identity.

    Parameters
    ----------
    inputs : sequence of path or TrialSource
        Files, directories of them, and tables that are already in memory.
    columns : mapping of str to str
        The column for each role that the user gave.
    expect_models : bool
        Refuse an observer who could be a person or a model.
    """
    sources = [source for source in inputs if isinstance(source, TrialSource)]
    paths = [path for path in inputs if not isinstance(path, TrialSource)]
    readings = [_read_source(source, columns) for source in sources]
    notes = [note for source in sources for note in source.trials.attrs.get("notes", [])]
    notes += [note for reading in readings for note in reading.notes]
    sources = [
        replace(source, trials=reading.trials)
        for source, reading in zip(sources, readings, strict=True)
    ]
    if paths or not sources:
        files = read_trial_files(paths, columns)
        readings += files.readings
        sources += [TrialSource(reading.trials, reading.path) for reading in files.readings]
        notes += files.notes
    merged = merge_sources(sources, expect_models=expect_models)
    summary = summarize_readings(readings, merged.trials)
    return LoadedTrials(merged.trials, summary, tuple(dict.fromkeys([*notes, *merged.notes])))


def _read_source(source: TrialSource, columns: Mapping[str, str | None]) -> FileReading:
    if not source.is_primary:
        return read_dataframe(source.trials, columns)
    return FileReading(source.path, "lab database", source.trials, {}, None, {}, ())
