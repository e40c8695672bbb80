"""TPS files, as Rohlf's tpsDig writes them."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from glancelab.data.directories import find_files
from glancelab.data.paths import PathLike
from glancelab.data.text_files import read_text
from glancelab.errors import GlancelabError
from glancelab.shape.landmark_files.specimens import Specimen


@dataclass(frozen=True)
class _Block:
    """A `KEY=value` line with the rows that follow it."""

    key: str
    value: str
    line_number: int
    rows: list[str] = field(default_factory=list)


def read_tps(path: PathLike) -> list[Specimen]:
    """Return a file's specimens, each named by its ID, or else its IMAGE or its position."""
    records: list[list[_Block]] = []
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        key, separator, value = (part.strip() for part in line.partition("="))
        if key.upper() in ("LM", "LM3") and separator:
            records.append([])
        if separator and records:
            records[-1].append(_Block(key.upper(), value, line_number))
        elif key.upper() in ("POINTS", "ID", "IMAGE", "SCALE") and separator:
            raise GlancelabError(f"{path}, line {line_number}: LM= must come before {key}=.")
        elif key and records:
            records[-1][-1].rows.append(key)
    return [_parse_record(path, blocks, number) for number, blocks in enumerate(records, 1)]


def read_tps_directory(directory: Path) -> list[Specimen]:
    """Return the specimens of all TPS files below `directory`.

    A file's only specimen is named after the file, since tpsDig numbers each file's from 0. The
    columns `file` and `directory` hold each specimen's source.
    """
    files = find_files(directory, [], frozenset({".tps"}))
    if not files:
        raise GlancelabError(f"{directory}: it holds no .tps files. For a table, give the file.")
    specimens = []
    for file in files:
        file_specimens = read_tps(file)
        if not file_specimens:
            raise GlancelabError(f"{file}: it holds no specimens. Remove it from {directory}.")
        subdirectory = file.parent.relative_to(directory).as_posix()
        for specimen in file_specimens:
            is_only_specimen = len(file_specimens) == 1
            specimen.name = file.stem if is_only_specimen else f"{file.stem} {specimen.name}"
            specimen.columns = {"file": file.stem, "directory": subdirectory}
        specimens += file_specimens
    return specimens


def _parse_record(path: PathLike, blocks: list[_Block], number: int) -> Specimen:
    values = {block.key: block.value for block in blocks}
    name = values.get("ID") or values.get("IMAGE") or f"specimen {number}"
    specimen = Specimen(name, np.empty((0, 2)), has_closed_curves="OUTLINES" in values)
    for block in blocks:
        try:
            if block.key == "LM3":
                raise ValueError("only plane shapes are read")
            if block.key == "LM":
                specimen.landmarks = _parse_points(block)
            elif block.key == "POINTS":
                specimen.curves.append(_parse_points(block))
            elif block.key == "SCALE" and block.value:
                specimen.scale = float(block.value.replace(",", "."))
        except ValueError as error:
            location = f"{path}, line {block.line_number}, specimen {name}"
            raise GlancelabError(f"{location}: {error}.") from error
    # tpsDig writes a missing landmark as −1 −1.
    specimen.landmarks[(specimen.landmarks == -1).all(axis=1)] = np.nan
    return specimen


def _parse_points(block: _Block) -> np.ndarray:
    rows = [row.upper().replace(",", ".").split() for row in block.rows]
    if len(rows) != int(block.value) or any(len(row) != 2 for row in rows):
        raise ValueError(f"{block.key}={block.value} is not followed by that many rows of x and y")
    coordinates = [np.nan if cell == "NA" else float(cell) for row in rows for cell in row]
    return np.reshape(coordinates, (-1, 2))
