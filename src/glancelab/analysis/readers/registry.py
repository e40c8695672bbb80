"""The readers of trial files, in the order in which they are tried."""

import pkgutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from glancelab.analysis.readers.conversion import FileReading, convert_file
from glancelab.analysis.readers.own_table import OwnTableReader, has_foreign_user_columns
from glancelab.analysis.readers.plain import PlainTableReader
from glancelab.analysis.readers.protocol import TrialFile, TrialReader
from glancelab.analysis.readers.roles import parse_user_columns
from glancelab.data.paths import PathLike
from glancelab.data.tables.records import JSON_SUFFIXES
from glancelab.data.tables.workbooks import WORKBOOK_SUFFIXES

# Each is `module:class` in this package. A specific format precedes one that it also resembles.
_BUILT_IN_READERS = (
    "own_table:OwnTableReader",
    "model_vs_human:ModelVsHumanReader",
    "eprime_log:EPrimeLogReader",
    "edataaid:EDataAidReader",
    "gorilla:GorillaReader",
    "labjs:LabJsReader",
    "jspsych:JsPsychReader",
    "opensesame:OpenSesameReader",
    "psychopy:PsychoPyReader",
    "confidence_database:ConfidenceDatabaseReader",
    "bids:BidsEventsReader",
    "psytoolkit:PsyToolkitReader",
    "psignifit:PsignifitReader",
)
_BUILT_IN_SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    ".mat",
    ".parquet",
    *JSON_SUFFIXES,
    *WORKBOOK_SUFFIXES,
)
_user_readers: list[TrialReader] = []
_suffixes = set(_BUILT_IN_SUFFIXES)


def register_reader(reader: TrialReader, suffixes: Iterable[str] = ()) -> None:
    """Make `read_trials`, `analyze` and `compare` try `reader` before every built-in one.

    Parameters
    ----------
    reader : TrialReader
        It replaces an earlier registered reader with the same `name`.
    suffixes : iterable of str
        Further file suffixes to look for in directories, such as ".log".
    """
    _suffixes.update(suffix.lower() for suffix in suffixes)
    _user_readers[:] = [reader, *(other for other in _user_readers if other.name != reader.name)]


def get_suffixes() -> frozenset[str]:
    """Return the suffixes of the files that are tried in a directory."""
    return frozenset(_suffixes)


def iterate_readers() -> Iterator[TrialReader]:
    """Yield the readers of specific formats, the user's first."""
    yield from _user_readers
    for reference in _BUILT_IN_READERS:
        yield pkgutil.resolve_name(f"{__package__}.{reference}")()


def read_trial_file(path: PathLike, columns: Mapping[str, str | None] | None = None) -> FileReading:
    """Read one file with the first reader that recognises it, or else as a plain table.

    Raises
    ------
    NoHeaderError
        If the file is not a trial file.
    GlancelabError
        If it is faulty, or can be read in two ways.
    """
    return read_with_registry(TrialFile(Path(path), parse_user_columns(columns or {})))


def read_with_registry(file: TrialFile) -> FileReading:
    """Choose the reader of `file`, and convert its result."""
    readers = (reader for reader in iterate_readers() if reader.recognize(file))
    reader = next(readers, PlainTableReader())
    if isinstance(reader, OwnTableReader) and has_foreign_user_columns(file):
        file = replace(file, user_columns={})
    return convert_file(file, reader.name, reader.read(file))
