"""Recursive listing of image files."""

import glob
import os
import re
from pathlib import Path

from glancelab.compute.context import issue_warning
from glancelab.data.image_records import ImageRecord, Images, open_images
from glancelab.data.images import SUFFIXES, ImageSource
from glancelab.data.paths import PathLike
from glancelab.data.side_files import is_side_file
from glancelab.errors import GlancelabError, format_count, format_list

MAX_DIRECTORY_DEPTH = 32


def get_natural_sort_key(name: str) -> tuple[list[int | str], str]:
    """Return a platform-independent sort key that puts 2 before 10 and ignores letter case."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def find_images(directory: Path, ignored: list[Path]) -> list[Path]:
    """Return the image files below `directory`, as `find_files` does."""
    return find_files(directory, ignored, SUFFIXES)


def find_files(
    directory: Path,
    ignored: list[Path],
    suffixes: frozenset[str],
    ancestors: tuple[Path, ...] = (),
) -> list[Path]:
    """Return the files with these `suffixes` below `directory`, in natural order.

    Symbolic links are followed. Hidden entries, other files and links to one of the `ancestors`
    are appended to `ignored`. The side files of an output of `stimuli` are in neither list.
    """
    resolved = directory.resolve()
    if resolved in ancestors:
        ignored.append(directory)
        return []
    if len(ancestors) > MAX_DIRECTORY_DEPTH:
        raise GlancelabError(
            f"{directory}: nested more than {MAX_DIRECTORY_DEPTH} directories deep."
        )
    try:
        entries = sorted(os.scandir(directory), key=lambda entry: get_natural_sort_key(entry.name))
    except OSError as error:
        raise GlancelabError(f"{directory}: {error.strerror}.") from error
    files = []
    for entry in entries:
        path = directory / entry.name
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            ignored.append(path)
        elif entry.is_dir():
            files += find_files(path, ignored, suffixes, (*ancestors, resolved))
        elif is_side_file(path):
            continue
        elif path.suffix.lower() in suffixes:
            files.append(path)
        else:
            ignored.append(path)
    return files


def describe_ignored(ignored: list[Path]) -> str:
    """Return the warning that counts the `ignored` paths and names the first few."""
    count = format_count(len(ignored), "item")
    return f"Ignored {count} (hidden, not an image, or in no class): {format_list(ignored, 5)}."


def _expand_wildcards(pattern: PathLike) -> list[PathLike]:
    """Return the paths that match `pattern`, or else itself. Windows' shells do not expand it."""
    matches = [] if Path(pattern).exists() else glob.glob(str(pattern))  # noqa: PTH207
    return [*sorted(matches, key=get_natural_sort_key)] or [pattern]


def gather_images(images: Images | PathLike, *, skip_bad: bool = False) -> list[ImageRecord]:
    """Open files, arrays and the images below directories, in the order of `images`."""
    items: Images = [images] if isinstance(images, str | os.PathLike) else images
    sources: list[ImageSource | ImageRecord] = []
    ignored: list[Path] = []
    for item in items:
        if not isinstance(item, str | os.PathLike):
            sources.append(item)
        elif Path(item).is_dir():
            files = find_images(Path(item), ignored)
            if not files:
                raise GlancelabError(f"{item}: this directory holds no images.")
            sources += files
        else:
            sources += _expand_wildcards(item)
    if ignored:
        issue_warning(describe_ignored(ignored))
    return open_images(sources, skip_bad=skip_bad)
