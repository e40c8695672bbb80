"""Finding and reading the trial files among paths and directories."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from glancelab.analysis.readers import bids
from glancelab.analysis.readers.conversion import FileReading
from glancelab.analysis.readers.registry import get_suffixes, read_trial_file
from glancelab.compute.progress import track_progress
from glancelab.data.directories import find_files
from glancelab.data.output_kinds import REPORT
from glancelab.data.paths import PathLike
from glancelab.data.tables.grid import NoHeaderError
from glancelab.errors import GlancelabError, format_list


@dataclass(frozen=True, eq=False)
class FileReadings:
    """The files that were read, in path order, with notes on them and on those that were not."""

    readings: tuple[FileReading, ...]
    notes: tuple[str, ...]


def _is_output_directory(directory: Path) -> bool:
    """Return whether `analyze -o` or a similar command wrote `directory`."""
    return (directory / "methods.txt").is_file() and REPORT.matches_file(directory / "report.html")


def _list_files(directory: Path) -> tuple[list[Path], list[Path]]:
    """Return the possible trial files below `directory`, and the earlier outputs that it holds."""
    if _is_output_directory(directory):
        return [directory / "trials.csv"], []
    if (directory / "dataset_description.json").is_file():
        # BIDS keeps trials below `sub-*`; `derivatives` and `sourcedata` hold copies of them.
        tables = directory.glob("sub-*/**/sub-*.tsv", recurse_symlinks=False)
        if files := [file for file in tables if bids.FILE_STEM.fullmatch(file.stem)]:
            return files, []
        if (directory / "data").is_dir():  # Psych-DS keeps them there.
            directory = directory / "data"
    files = find_files(directory, [], get_suffixes())
    outputs = {
        parent
        for parent in {p for file in files for p in file.parents if p.is_relative_to(directory)}
        if _is_output_directory(parent)
    }
    # Excel creates a lock file `~$NAME` while a workbook is open.
    files = [file for file in files if outputs.isdisjoint(file.parents) and file.name[:2] != "~$"]
    return files, sorted(outputs)


def read_trial_files(paths: Iterable[PathLike], columns: Mapping[str, str | None]) -> FileReadings:
    """Read files, and every trial file in directories. Other files in those are only listed."""
    files: dict[Path, Path] = {}
    named_files = set()
    earlier_outputs = []
    for path in map(Path, paths):
        contents, outputs = _list_files(path) if path.is_dir() else ([path], [])
        files |= {file.resolve(): file for file in contents}
        earlier_outputs += outputs
        named_files.add(path.resolve())
    readings = []
    rejections = {}
    with track_progress("Reading", len(files)) as advance:
        for resolved_path, file in sorted(files.items()):
            try:
                readings.append(read_trial_file(file, columns))
            except NoHeaderError as error:
                if resolved_path in named_files:
                    raise
                rejections[file] = error
            advance(1)
    if not readings:
        largest_file = max(rejections, key=lambda file: file.stat().st_size, default=None)
        cause = rejections[largest_file] if largest_file else "Give a file, or a directory of them."
        raise GlancelabError(f"Found no trial files. {cause}")
    note_counts = Counter(note for reading in readings for note in reading.notes)
    notes = [
        note if count == 1 else f"{note[:-1]} (in {count} files)."
        for note, count in note_counts.items()
    ]
    if rejections:
        notes.append(f"Ignored as not trial files: {format_list(list(rejections), 5)}.")
    if earlier_outputs:
        notes.append(f"Ignored as earlier outputs: {format_list(earlier_outputs, 5)}.")
    return FileReadings(tuple(readings), tuple(notes))
