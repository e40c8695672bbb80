"""The column names that a PsyToolkit script gives its data."""

import re
from collections.abc import Sequence
from pathlib import Path

from glancelab.data.tables.table import normalize_column_name
from glancelab.data.text_files import read_text

# The values that one `save` command writes, such as ("BLOCKNAME", "@1", "STATUS", "RT").
type SaveLine = tuple[str, ...]

_SAVE_COMMAND = re.compile(r"^[ \t]*save[ \t]+([^#\r\n]+)", re.MULTILINE)
_COLUMN_NAMES = {"BLOCKNAME": "block", "KEY": "response"}


def find_save_lines(data_path: Path, experiment: str) -> list[SaveLine]:
    """Return the `save` commands of the script beside `data_path` or one directory above it.

    A script or directory with the name `experiment` is preferred. The result is empty if there
    is no script, or if there are several that save different values.
    """
    directories = data_path.absolute().parents[:2]
    matching_scripts = [
        path
        for directory in directories
        for path in (directory / f"{experiment}.psy", directory / experiment / "code.psy")
        if experiment and path.is_file()
    ]
    scripts = matching_scripts[:1] or [
        path for directory in directories for path in directory.glob("*.psy") if path.is_file()
    ]
    alternatives = {
        frozenset(tuple(values.split()) for values in _SAVE_COMMAND.findall(read_text(script)))
        for script in scripts
    }
    return sorted(alternatives.pop()) if len(alternatives) == 1 else []


def _name_value(value: str) -> str:
    if re.fullmatch(r"[$&]*[A-Za-z]\w*", value):
        return _COLUMN_NAMES.get(value, normalize_column_name(value.lstrip("$&")))
    return ""


def _align_values(values: SaveLine, width: int) -> list[str] | None:
    """Return a name or "" for each of `width` columns, or None if `values` cannot fill them."""
    names = [_name_value(value) for value in values]
    if len(names) == width:
        return names
    # A table's cell, such as @1, may be a string of several words.
    indices = [index for index, value in enumerate(values) if value.startswith(("@", "%"))]
    if len(names) > width or not indices:
        return None
    head = names[: indices[0]]
    tail = names[indices[-1] + 1 :]
    return head + [""] * (width - len(head) - len(tail)) + tail


def name_columns(save_lines: Sequence[SaveLine], width: int) -> list[str]:
    """Return the names for a row of `width` values; `column_N` where the script settles none."""
    layouts = list(filter(None, (_align_values(values, width) for values in save_lines)))
    names: list[str] = []
    for index in range(width):
        candidates = {layout[index] for layout in layouts}
        name = candidates.pop() if len(candidates) == 1 else ""
        names.append(name if name and name not in names else f"column_{index + 1}")
    return names
