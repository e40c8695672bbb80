"""Keeping the validation and test splits of a data set out of training."""

import re
from collections.abc import Iterable
from pathlib import Path

from glancelab.errors import format_count

_TRAINING_NAME = re.compile(r"train(ing|val)?[\d_-]*(set|data|images)?", re.IGNORECASE)
_HELD_OUT_NAME = re.compile(
    r"(val(id|idation)?|test(ing|-dev)?)[\d_-]*(set|data|images)?", re.IGNORECASE
)


def is_split_name(name: str) -> bool:
    """Whether `name` is a conventional name of a split, such as `train` or `val2017`."""
    return bool(_TRAINING_NAME.fullmatch(name) or _HELD_OUT_NAME.fullmatch(name))


def find_held_out(files: Iterable[Path], root: Path) -> set[Path]:
    """Return the files in validation or test directories below `root`, unless those are all."""
    all_files = set(files)
    held_out = {
        file
        for file in all_files
        if any(map(_HELD_OUT_NAME.fullmatch, file.relative_to(root).parts[:-1]))
    }
    return set() if held_out == all_files else held_out


def describe_held_out(image_count: int) -> list[str]:
    """Return the note on images that were excluded from training, if there are any."""
    if not image_count:
        return []
    return [f"Excluded {format_count(image_count, 'image')} of the validation and test splits."]
