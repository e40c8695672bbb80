"""The files that `stimuli` writes beside its images, which no directory listing includes."""

import json
from pathlib import Path

TABLE_FILE = "stimuli.csv"
CONTACT_SHEET_FILE = "contact-sheet.png"
SETTINGS_FILE = "settings.json"
# The key of the release in `SETTINGS_FILE`. It marks a directory as an output of `stimuli`.
VERSION_KEY = "glancelab"
_MESH_SUFFIXES = (".obj", ".stl")


def _is_stimulus_directory(directory: Path) -> bool:
    try:
        settings = json.loads((directory / SETTINGS_FILE).read_bytes())
    except OSError, ValueError, RecursionError:
        return False
    return isinstance(settings, dict) and VERSION_KEY in settings


def is_side_file(path: Path) -> bool:
    """Return whether `stimuli` wrote `path` as its table, contact sheet, settings or a mesh."""
    if path.name in (TABLE_FILE, CONTACT_SHEET_FILE, SETTINGS_FILE):
        return _is_stimulus_directory(path.parent)
    return (
        path.suffix in _MESH_SUFFIXES
        and path.with_suffix(".png").is_file()
        and _is_stimulus_directory(path.resolve().parent.parent)
    )
