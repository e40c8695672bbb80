"""File names and relative paths that are valid on every platform."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from glancelab.errors import GlancelabError

PathLike = str | os.PathLike[str]
_INVALID_NAME_PART = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$')


def check_file_names(names: Iterable[str], noun: str) -> None:
    """Reject `names` that are not distinct, valid file names on every platform."""
    used_names = set()
    for name in names:
        if (
            _INVALID_NAME_PART.search(name)
            or not 0 < len(name) <= 100
            or name.casefold() in used_names
        ):
            raise GlancelabError(
                f"The {noun} {name!r} cannot name a file. Leave out slashes, a first dot and the "
                'signs <>:"|?*, and let names differ by more than letter case.'
            )
        used_names.add(name.casefold())


def make_distinct_names(stems: Iterable[str]) -> list[str]:
    """Return `stems`, with its 1-based position appended to each stem that repeats another."""
    stems_by_key: dict[str, str] = {}
    for position, stem in enumerate(stems, 1):
        while stem.casefold() in stems_by_key:
            stem = f"{stem}-{position}"
        stems_by_key[stem.casefold()] = stem
    return list(stems_by_key.values())


def make_relative_path(path: PathLike, directory: PathLike) -> str:
    """Return `path` in POSIX form, relative to `directory`, or absolute on another drive."""
    target = Path(path).resolve()
    start = Path(directory).resolve()
    if target.drive != start.drive:
        return target.as_posix()
    return Path(os.path.relpath(target, start)).as_posix()


def sanitize_file_name(text: str) -> str:
    """Return `text` truncated, with characters that are invalid in a file name replaced."""
    return _INVALID_NAME_PART.sub("_", text[:100]) or "_"


def name_drawings(
    directory: PathLike | None, image_names: Iterable[str], suffix: str
) -> list[Path]:
    """Return a path `STEM.SUFFIX.png` in `directory` for each image. None gives no paths."""
    if directory is None:
        return []
    stems = make_distinct_names(Path(name).stem for name in image_names)
    return [Path(directory) / f"{stem}.{suffix}.png" for stem in stems]
