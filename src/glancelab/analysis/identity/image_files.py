"""Which image file in a directory a stimulus name refers to."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from glancelab.analysis.identity.labels import fold_label
from glancelab.analysis.identity.stimuli import split_path
from glancelab.data.directories import find_images
from glancelab.data.images import SUFFIXES
from glancelab.errors import GlancelabError

# model-vs-human's files begin with the trial, experiment, observer, condition, class and a number.
_NUMBERED_FILE = re.compile(r"\d+_[^_]+_[^_]+_(?P<condition>[^_]+)_[^_]+_\d+_(?P<name>.+)")


class StimulusKey(NamedTuple):
    """A value of `stimulus`, with the `truth` and `condition` of its trial, or "" for none."""

    stimulus: str
    truth: str = ""
    condition: str = ""


class _ImageFile(NamedTuple):
    """`parts` is the case-folded path below the directory. `labels` may name a condition."""

    path: Path
    parts: tuple[str, ...]
    labels: frozenset[str]


def match_image_files(keys: Iterable[StimulusKey], directory: Path) -> dict[StimulusKey, Path]:
    """Return the image file below `directory` for each of the `keys` that has one.

    Names match in any letter case, and with or without the extension. Among files of one name,
    the directories in `stimulus` select, and then a directory named after `truth` or `condition`.

    Raises
    ------
    GlancelabError
        If a stimulus fits two files, or two different paths fit one file.
    """
    index = _index_files(directory)
    directories = {file.parts[-2:-1] for files in index.values() for file in files}
    keys_by_name = defaultdict(list)
    for key in dict.fromkeys(keys):
        if parts := _split_stimulus(key):
            keys_by_name[fold_label(parts[-1])].append(key)
    paths = {}
    for name, namesakes in keys_by_name.items():
        truths = {fold_label(key.truth) for key in namesakes}
        suffixed_conditions = {key.condition for key in namesakes if _has_condition_suffix(key)}
        for key in namesakes:
            files = _select_by_path(key, index.get(name, []), directories)
            other_truths = truths - {fold_label(key.truth)}
            files = [file for file in files if other_truths.isdisjoint(file.parts[-2:-1])]
            if len(suffixed_conditions) > 1:
                # Each condition has its own pixels, so another condition's file is no match.
                files = [file for file in files if fold_label(key.condition) in file.labels]
            if files:
                paths[key] = _select_one_file(key, files)
        _check_distinct_paths({key: paths[key] for key in namesakes if key in paths})
    return paths


def _index_files(directory: Path) -> dict[str, list[_ImageFile]]:
    """Return the image files by each case-folded name that can refer to them."""
    if not directory.is_dir():
        raise GlancelabError(f"{directory}: not a directory. Give the directory of the images.")
    index = defaultdict(list)
    for path in find_images(directory, ignored=[]):
        parts = tuple(map(fold_label, path.relative_to(directory).parts))
        names = {parts[-1]}
        labels = set(parts[:-1])
        if numbered := _NUMBERED_FILE.fullmatch(parts[-1]):
            names |= {numbered["name"], *_list_name_endings(numbered["name"])}
            labels.add(fold_label(numbered["condition"]))
        for name in names | {fold_label(name.rpartition(".")[0]) for name in names}:
            index[name].append(_ImageFile(path, parts, frozenset(labels)))
    if not index:
        raise GlancelabError(f"{directory}: this directory holds no images.")
    return index


def _list_name_endings(name: str) -> list[str]:
    """Return the last one and the last two fields of `name`, which the reader may have kept."""
    fields = name.split("_")
    return ["_".join(fields[-count:]) for count in (1, 2)]


def _has_condition_suffix(key: StimulusKey) -> bool:
    """Return whether `stimulus` is a file name and a condition, as in "cat1.png 0.35"."""
    name = key.stimulus.removesuffix(f" {key.condition}")
    return name != key.stimulus and Path(name).suffix.lower() in SUFFIXES


def _split_stimulus(key: StimulusKey) -> tuple[str, ...]:
    suffix = f" {key.condition}" if _has_condition_suffix(key) else ""
    return split_path(key.stimulus.removesuffix(suffix))


def _count_shared_directories(first: Sequence[str], second: Sequence[str]) -> int:
    """Return the number of directories in which two paths agree, from the file upward."""
    pairs = list(zip(reversed(first[:-1]), reversed(second[:-1]), strict=False))
    return next((index for index, (a, b) in enumerate(pairs) if a != b), len(pairs))


def _select_by_path(
    key: StimulusKey, files: list[_ImageFile], directories: set[tuple[str, ...]]
) -> list[_ImageFile]:
    """Return the `files` that share the most directories with the stimulus's path."""
    parts = tuple(map(fold_label, _split_stimulus(key)))
    counts = [_count_shared_directories(parts, file.parts) for file in files]
    # If the stimulus's own directory exists, a file of its name elsewhere is another image.
    min_count = int(len(parts) > 1 and parts[-2:-1] in directories)
    max_count = max([min_count, *counts])
    return [file for file, count in zip(files, counts, strict=True) if count == max_count]


def _select_one_file(key: StimulusKey, files: list[_ImageFile]) -> Path:
    for label in (key.truth, key.condition):
        files = [file for file in files if fold_label(label) in file.labels] or files
    name = _split_stimulus(key)[-1]
    if len({file.path.parent for file in files}) == 1:
        files = [file for file in files if name in (file.path.name, file.path.stem)] or files
    if len(files) > 1:
        raise GlancelabError(
            f"The stimulus {key.stimulus!r} fits both {files[0].path} and {files[1].path}. Give a "
            "directory that holds only one of them, or add the directory to the stimulus's name."
        )
    return files[0].path


def _check_distinct_paths(paths: dict[StimulusKey, Path]) -> None:
    """Refuse stimuli in different directories that matched one file."""
    first_keys: dict[Path, StimulusKey] = {}
    for key, path in paths.items():
        other = first_keys.setdefault(path, key)
        parents = {tuple(map(fold_label, _split_stimulus(item)[-2:-1])) for item in (key, other)}
        if len(parents - {()}) > 1:
            raise GlancelabError(
                f"The stimuli {other.stimulus!r} and {key.stimulus!r} both fit {path}. Give the "
                "directory that holds the directories of both."
            )
