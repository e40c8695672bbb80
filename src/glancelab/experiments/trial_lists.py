"""Reading a researcher's table of trials: images, times, positions and answers."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glancelab.data.image_sets import ROLES
from glancelab.data.labels import check_label_spelling
from glancelab.data.tables.files import read_table
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import MISSING_LABELS, parse_numbers
from glancelab.data.trial_table import COLUMNS, TEXT_COLUMNS
from glancelab.errors import GlancelabError, format_list

MAX_ROW_COUNT = 50_000
MAX_IMAGES_PER_TRIAL = 64
# Each column that has a meaning, with its other accepted names.
_ALIASES = {
    "trial": ("trial_number", "trial_id"),
    "answer": ("correct_answer", "correct_response", "corrans", "truth"),
    "class": ("label", "category"),
    "choices": ("options",),
    "prompt": ("question",),
    "phase": (),
    "role": (),
    "condition": (),
    "level": (),
    "set_size": (),
    "x": ("x_degrees", "x_deg", "x_(deg)", "x_(degrees)"),
    "y": ("y_degrees", "y_deg", "y_(deg)", "y_(degrees)"),
    "size_degrees": ("size", "width", "size_deg", "size_(deg)", "size_(degrees)"),
} | {
    f"{name}_ms": (name, f"{name}_(ms)", f"{name}_s", f"{name}_(s)")
    for name in ("onset", "duration", "timeout")
}
# The range of each numeric column.
_RANGES = {
    "x": (-60, 60),
    "y": (-60, 60),
    "size_degrees": (0.01, 60),
    "onset_ms": (0, 600_000),
    "duration_ms": (1, 600_000),
    "timeout_ms": (1, 600_000),
    "level": (-np.inf, np.inf),
    "set_size": (0, np.inf),
}
_KEYWORDS = {"phase": ("test", "practice"), "role": ("target", "mask", "context")}
# These describe a whole trial, so its rows must agree in them.
_TRIAL_COLUMNS = ("answer", "choices", "prompt", "phase", "timeout_ms")
_COPIED_COLUMNS = ("condition", "level", "set_size")
# A unitless time below this is more probably in seconds than in milliseconds.
_MIN_UNITLESS_MS = 10
_RESERVED_COLUMNS = {*COLUMNS, *TEXT_COLUMNS, "varies", "confidence", "seed", "slot", "fast"}

type Cell = str | float


@dataclass(frozen=True)
class ListedImage:
    """One row of a trial list. Times are in milliseconds, and sizes and positions in degrees."""

    file: Path
    role: str
    label: str | None
    x: float
    y: float
    size: float | None
    onset_ms: float
    duration_ms: float | None


@dataclass(frozen=True)
class ListedTrial:
    """The rows of one trial. `location` names the first, and `columns` go to the trial table."""

    location: str
    images: tuple[ListedImage, ...]
    answer: str | None
    choices: tuple[str, ...]
    prompt: str | None
    is_practice: bool
    timeout_ms: float | None
    columns: Mapping[str, Cell]

    @property
    def targets(self) -> list[ListedImage]:
        """The images that the question is about."""
        return [image for image in self.images if image.role == "target"]


def _find_columns(table: Table) -> dict[str, str]:
    """Return the table's column for each key of `_ALIASES` that it has."""
    sources = {}
    for role, aliases in _ALIASES.items():
        names = [role] if role in table else [name for name in table.names if name in aliases]
        if len(names) > 1:
            raise GlancelabError(
                f"{table.path}: the columns {' and '.join(map(repr, names))} could each be "
                f"{role!r}. Give exactly one of them that name."
            )
        if names:
            sources[role] = names[0]
    absent_roles = [role for role in _ALIASES if role not in sources and len(role) > 4]
    for name in set(table.names) - set(sources.values()):
        if matches := difflib.get_close_matches(name, absent_roles, 1, cutoff=0.85):
            raise GlancelabError(
                f"{table.path}: the column {table.get_header(name)!r} resembles {matches[0]!r}. "
                "Correct its spelling, or give it an unrelated name."
            )
    return sources


def _read_numbers(table: Table, role: str, name: str) -> list[Cell | None]:
    header = table.get_header(name)
    numbers = parse_numbers(table, name, allow_missing=True)
    if name.endswith(("_s", "_(s)")):
        numbers = (1000 * numbers).round(6)
    is_short = (numbers > 0) & (numbers < _MIN_UNITLESS_MS)
    if role == f"{name}_ms" and is_short.any():
        raise table.make_error(
            is_short,
            f"{header} = {numbers[is_short][0]:g} has no unit. Name the column {name}_s for "
            f"seconds, or {role} for milliseconds.",
        )
    minimum, maximum = _RANGES[role]
    is_outside = (numbers < minimum) | (numbers > maximum)
    if is_outside.any():
        unit = " ms" if role.endswith("_ms") else " degrees" if maximum == 60 else ""
        raise table.make_error(
            is_outside,
            f"{header} must be between {minimum:g} and {maximum:g}{unit}; "
            f"got {numbers[is_outside][0]:g}.",
        )
    return [None if np.isnan(number) else number for number in numbers.tolist()]


def _read_cells(table: Table, role: str, name: str) -> list[Cell | None]:
    """Return the column `name` as its `role` requires, with None for empty cells."""
    if role in _RANGES:
        return _read_numbers(table, role, name)
    if role == "image":
        return [*table.get_required(name)]
    cells = table[name].mask(table[name].isin(MISSING_LABELS), "")
    if role in _KEYWORDS:
        cells = cells.str.lower()
        is_unknown = ~cells.isin(["", *_KEYWORDS[role]])
        if is_unknown.any():
            raise table.make_error(
                is_unknown,
                f"{role} must be one of {format_list(_KEYWORDS[role])}; "
                f"got {cells[is_unknown].iloc[0]!r}.",
            )
    if role in ("answer", "class", "condition"):
        check_label_spelling(table.path, f"values of {table.get_header(name)}", cells)
    return [cell or None for cell in cells]


def _get_text(row: Mapping[str, Cell], name: str) -> str | None:
    return str(row[name]) if name in row else None


def _get_number(row: Mapping[str, Cell], name: str) -> float | None:
    return float(row[name]) if name in row else None


def _make_image(directory: Path, row: Mapping[str, Cell]) -> ListedImage:
    return ListedImage(
        file=directory / str(row["image"]).replace("\\", "/"),
        role=_get_text(row, "role") or "target",
        label=_get_text(row, "class"),
        x=_get_number(row, "x") or 0.0,
        y=_get_number(row, "y") or 0.0,
        size=_get_number(row, "size_degrees"),
        onset_ms=_get_number(row, "onset_ms") or 0.0,
        duration_ms=_get_number(row, "duration_ms"),
    )


def _make_trial(
    location: str, directory: Path, rows: Sequence[Mapping[str, Cell]], extra_names: Sequence[str]
) -> ListedTrial:
    if len(rows) > MAX_IMAGES_PER_TRIAL:
        raise GlancelabError(
            f"{location}: this trial has {len(rows):,} images; the limit is {MAX_IMAGES_PER_TRIAL}."
        )
    values: dict[str, Cell] = {}
    for name in (*_TRIAL_COLUMNS, *_COPIED_COLUMNS, *extra_names):
        cells = list(dict.fromkeys(row[name] for row in rows if name in row))
        if len(cells) > 1 and name not in extra_names:
            raise GlancelabError(
                f"{location}: the rows of this trial have the {name} values {format_list(cells)}. "
                "Rows with one `trial` are shown together; give each trial its own number."
            )
        if cells:
            values[name] = cells[0] if len(cells) == 1 else "|".join(map(str, cells))
    choices = (_get_text(values, "choices") or "").split("|")
    columns = {name: values[name] for name in _COPIED_COLUMNS if name in values}
    if "trial" in rows[0]:
        columns["list_trial"] = rows[0]["trial"]
    for name in extra_names:
        if name in values:
            columns[f"list_{name}" if name in _RESERVED_COLUMNS else name] = values[name]
    return ListedTrial(
        location=location,
        images=tuple(_make_image(directory, row) for row in rows),
        answer=_get_text(values, "answer"),
        choices=tuple(filter(None, map(str.strip, choices))),
        prompt=_get_text(values, "prompt"),
        is_practice=values.get("phase") == "practice",
        timeout_ms=_get_number(values, "timeout_ms"),
        columns=columns,
    )


def read_trial_list(path: Path) -> list[ListedTrial]:
    """Read a table that has one row per image. Rows with the same `trial` form one trial."""
    table = read_table(path, {"image": (*ROLES["image"], "stimulus", "picture")})
    if len(table) > MAX_ROW_COUNT:
        raise GlancelabError(f"{path}: it has {len(table):,} rows; the limit is {MAX_ROW_COUNT:,}.")
    sources = _find_columns(table) | {"image": "image"}
    extra_names = [name for name in table.names if name not in sources.values()]
    sources |= {name: name for name in extra_names}
    columns = {role: _read_cells(table, role, name) for role, name in sources.items()}
    keys = table.get_required(sources["trial"]) if "trial" in sources else range(len(table))
    indices_by_trial: dict[object, list[int]] = {}
    for index, key in enumerate(keys):
        indices_by_trial.setdefault(key, []).append(index)
    rows = [
        {name: cell for name, cell in zip(columns, cells, strict=True) if cell is not None}
        for cells in zip(*columns.values(), strict=True)
    ]
    lines = table.lines
    trials = []
    for indices in indices_by_trial.values():
        location = f"{path}, {table.row_noun} {lines[indices[0]]}"
        if indices[-1] - indices[0] >= len(indices):
            raise GlancelabError(
                f"{location}: trial {keys[indices[0]]} occurs again after other trials. Put the "
                "rows of a trial together, and give each trial its own number."
            )
        trials.append(_make_trial(location, path.parent, [rows[i] for i in indices], extra_names))
    return trials
