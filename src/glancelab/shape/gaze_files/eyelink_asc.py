"""EyeLink's ASC files, as EDF2ASC writes them."""

import io
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from glancelab.data.tables.files import TableFile
from glancelab.errors import GlancelabError
from glancelab.shape.gaze_files.geometry import Geometry, make_pair
from glancelab.shape.gaze_files.protocol import Coordinates, RawGaze, RawRecording
from glancelab.shape.gaze_files.settings import GazeSettings
from glancelab.shape.gaze_files.timing import separate_half_milliseconds
from glancelab.validation.options import format_entry, format_option

_EVENT_NAMES = {"EFIX": "fixations", "ESACC": "saccades"}
# The timestamp, then x and y of each eye. Each eye's third field is its pupil size.
_SAMPLE_FIELDS = {1: (0, 1, 2), 2: (0, 1, 2, 4, 5)}


def _find_eyes(fields: list[str]) -> list[str]:
    return [eye for eye in ("left", "right") if eye.upper() in fields]


@dataclass
class _Block:
    """The lines from START to END."""

    eyes: list[str]
    samples: list[list[float]] = field(default_factory=list)
    event_counts: Counter[tuple[str, str]] = field(default_factory=Counter)


@dataclass
class _Parser:
    """The state of a pass through the lines. A block inherits the geometry of earlier ones."""

    recordings: list[RawRecording] = field(default_factory=list)
    geometry: Geometry = field(default_factory=Geometry)
    block: _Block | None = None

    def parse_line(self, line: str) -> None:
        fields = line.replace(",", ".").split()
        if not fields:
            return
        keyword = fields[0]
        if keyword == "START":
            self.close_block()
            self.block = _Block(_find_eyes(fields) or [""])
        elif keyword == "MSG" and {"DISPLAY_COORDS", "GAZE_COORDS"} & set(fields):
            left, top, right, bottom = map(float, fields[-4:])
            screen_px = make_pair((left + right + 1, top + bottom + 1))
            self.geometry = replace(self.geometry, screen_px=screen_px)
        elif self.block is None:
            return
        elif line[0].isdigit():
            indices = _SAMPLE_FIELDS[len(self.block.eyes)]
            self.block.samples.append(
                [np.nan if fields[index] == "." else float(fields[index]) for index in indices]
            )
        elif keyword == "SAMPLES":
            if fields[1] != "GAZE":
                raise GlancelabError(
                    f"its samples are {fields[1]}. Convert the EDF file again with GAZE samples."
                )
            # START names the eyes that were recorded, and this line those that were exported.
            self.block.eyes = _find_eyes(fields) or self.block.eyes
        elif keyword in _EVENT_NAMES:
            self.block.event_counts[keyword, fields[1]] += 1
        elif keyword == "END":
            resolution = (
                make_pair(fields[fields.index("RES") + 1 :][:2]) if "RES" in fields else None
            )
            if resolution:
                self.geometry = replace(self.geometry, pixels_per_degree=resolution)
            self.close_block()

    def close_block(self) -> None:
        block = self.block
        if block is None:
            return
        self.block = None
        samples = np.reshape(block.samples, (-1, 1 + 2 * len(block.eyes)))
        positions = {
            eye: samples[:, 1 + 2 * index : 3 + 2 * index] for index, eye in enumerate(block.eyes)
        }
        # The tracker reports each event once per eye.
        letter = block.eyes[0][:1].upper()
        events = {name: block.event_counts[key, letter] for key, name in _EVENT_NAMES.items()}
        self.recordings.append(
            RawRecording(
                f"recording {len(self.recordings) + 1}",
                separate_half_milliseconds(samples[:, 0]) / 1000,
                positions,
                self.geometry,
                events if block.event_counts else {},
            )
        )


class AscReader:
    """The `GazeReader` for ASC files: one recording per START line."""

    name = "EyeLink ASC"

    def can_read(self, file: TableFile) -> bool:
        """Return whether the file has the suffix or the first line of an ASC file."""
        return file.path.suffix.lower() == ".asc" or file.text.startswith("** CONVERTED FROM")

    def read(self, file: TableFile, columns: Mapping[str, str], settings: GazeSettings) -> RawGaze:
        """Return the samples."""
        if columns or settings.time_unit not in (None, "ms"):
            raise GlancelabError(
                f"{file.path}: an ASC file has fixed fields. Omit {format_option('columns')} and "
                f"time_unit; {format_entry('settings', 'eye', 'left')} (or right) selects one eye."
            )
        parser = _Parser()
        truncated_count = 0
        for line_number, line in enumerate(io.StringIO(file.text, newline=None), 1):
            try:
                parser.parse_line(line)
            except GlancelabError as error:
                raise GlancelabError(f"{file.path}, line {line_number}: {error}") from error
            except (ValueError, IndexError) as error:
                if line.endswith("\n"):
                    raise GlancelabError(
                        f"{file.path}, line {line_number}: {line.strip()[:60]!r} is not a valid "
                        "ASC line. Convert the EDF file again."
                    ) from error
                truncated_count = 1
        parser.close_block()
        if not any(len(recording.seconds) for recording in parser.recordings):
            raise GlancelabError(
                f"{file.path}: it holds no samples of gaze after a START line. Convert the EDF "
                "file again with both samples and events."
            )
        return RawGaze(
            parser.recordings,
            {"time": "field 1", "x": "GAZE x", "y": "GAZE y"},
            Coordinates("pixels"),
            "ms",
            dropped_rows={"truncated last line": truncated_count},
        )
