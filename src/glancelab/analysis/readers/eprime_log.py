"""The text log that E-Run writes during an E-Prime session."""

import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from glancelab.analysis.readers.eprime_objects import LEVEL_NAMES, read_eprime_table
from glancelab.analysis.readers.protocol import ParsedFile, TrialFile
from glancelab.data.tables.grid import NoHeaderError, check_cell_count
from glancelab.data.tables.table import Table
from glancelab.errors import GlancelabError

_HEADER_START = "*** header start ***"
_HEADER_SEARCH_CHARACTERS = 2000
_HEADER_LEVEL = 0
_IGNORED_ATTRIBUTES = frozenset({"LevelName", "VersionPersist", "Clock.Information"})
_LEVELS = {str(level): level for level in range(1, len(LEVEL_NAMES) + 1)}
# These keep their plain names when an attribute at another level has the same name.
_UNSUFFIXED = {("Subject", 1), *zip(LEVEL_NAMES, _LEVELS.values(), strict=True)}


@dataclass(frozen=True)
class _Frame:
    level: int
    line: int
    attributes: dict[str, str]


class EPrimeLogReader:
    """Reads a log as E-DataAid shows it: a row per innermost frame, with its parents' values."""

    name = "E-Prime log"

    def recognize(self, file: TrialFile) -> bool:
        """Return whether the text opens with E-Prime's header marker."""
        return _HEADER_START in file.text[:_HEADER_SEARCH_CHARACTERS].lower()

    def read(self, file: TrialFile) -> ParsedFile:
        """Return one task for each input object that scores responses."""
        frames = list(_parse_frames(file))
        if all(frame.level == _HEADER_LEVEL for frame in frames):
            raise NoHeaderError(f"{file.path}: the E-Prime log ends before its first trial.")
        parsed = read_eprime_table(file, _flatten_frames(file, frames))
        if frames[-1].level > 1:
            note = "An E-Prime log has no final frame, so its session was aborted or it is cut off."
            return replace(parsed, notes=[*parsed.notes, note])
        return parsed


def _parse_frames(file: TrialFile) -> Iterator[_Frame]:
    """Yield the header and each complete frame, in file order."""
    level = None
    frame = None
    for line, raw_text in enumerate(io.StringIO(file.text, newline=None), 1):
        text = raw_text.strip().lstrip("\ufeff")
        name, separator, value = text.partition(":")
        if text.startswith("***"):
            marker = text.lower()
            if marker == _HEADER_START:
                frame = _Frame(_HEADER_LEVEL, line, {})
            elif marker == "*** logframe start ***":
                if level is None:
                    raise GlancelabError(
                        f"{file.path}, line {line}: the frame has no `Level` from 1 to "
                        f"{len(LEVEL_NAMES)} above it. Use the log as E-Run wrote it."
                    )
                frame = _Frame(level, line, {})
                level = None
            elif frame and marker.endswith(" end ***"):
                yield frame
                frame = None
        elif frame and separator and name not in _IGNORED_ATTRIBUTES:
            # E-DataAid's name for it. `Experiment` would also be read as a role.
            frame.attributes["ExperimentName" if name == "Experiment" else name] = value.strip()
        elif not frame and name.lower() == "level":
            level = _LEVELS.get(value.strip())


def _find_row_spans(frames: list[_Frame]) -> tuple[list[slice], list[int]]:
    """Return the rows that each frame covers, and each row's line number.

    A frame is written when its procedure ends, so it follows the deeper frames that it contains.
    """
    spans = []
    lines: list[int] = []
    orphans: list[tuple[int, int]] = []  # The level and first row of frames that await a parent.
    header_index = None
    for index, frame in enumerate(frames):
        start = len(lines)
        if frame.level == _HEADER_LEVEL:
            header_index = index
            orphans.clear()
            spans.append(slice(start, start))
            continue
        while orphans and orphans[-1][0] > frame.level:
            start = orphans.pop()[1]
        if start == len(lines):
            lines.append(frame.line)
        orphans.append((frame.level, start))
        spans.append(slice(start, len(lines)))
        if header_index is not None:
            spans[header_index] = slice(spans[header_index].start, len(lines))
    return spans, lines


def _flatten_frames(file: TrialFile, frames: list[_Frame]) -> Table:
    spans, lines = _find_row_spans(frames)
    columns: dict[tuple[str, int], np.ndarray] = {}
    frame_counts = [0] * (len(LEVEL_NAMES) + 1)
    for frame, span in zip(frames, spans, strict=True):
        frame_counts[frame.level] += 1
        frame_counts[frame.level + 1 :] = [0] * (len(LEVEL_NAMES) - frame.level)
        level = max(frame.level, 1)
        attributes = frame.attributes
        if level > 1:
            attributes = {LEVEL_NAMES[level - 1]: str(frame_counts[level])} | attributes
        for name, value in attributes.items():
            if (name, level) not in columns:
                check_cell_count(file.path, len(lines), len(columns) + 1)
                columns[name, level] = np.full(len(lines), "", object)
            columns[name, level][span] = value
    level_counts = Counter(name.casefold() for name, _ in columns)
    named_columns = []
    for (name, level), cells in columns.items():
        needs_suffix = level_counts[name.casefold()] > 1 and (name, level) not in _UNSUFFIXED
        header = f"{name}[{LEVEL_NAMES[level - 1]}]" if needs_suffix else name
        named_columns.append((header, cells.tolist()))
    return Table.from_columns(file.path, named_columns, lines)
