"""Finding the silhouette files in directories."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import cast

import numpy as np

from glancelab.compute.context import issue_warning
from glancelab.data.directories import describe_ignored, find_files
from glancelab.data.images import SUFFIXES
from glancelab.errors import GlancelabError
from glancelab.shape.outlines import TABLE_SUFFIXES, MaskSource


def list_mask_sources(masks: MaskSource | Iterable[MaskSource]) -> list[MaskSource]:
    """Return `masks` as a list, with each directory replaced by its files."""
    sources: list[MaskSource] = []
    ignored: list[Path] = []
    is_single = isinstance(masks, str | os.PathLike | np.ndarray)
    for item in cast(Iterable[MaskSource], [masks] if is_single else masks):
        if isinstance(item, str | os.PathLike) and Path(item).is_dir():
            # Beside images, a table is more likely a list of them than an outline.
            has_images = bool(find_files(Path(item), [], SUFFIXES))
            suffixes = SUFFIXES if has_images else TABLE_SUFFIXES | {".json"}
            sources += find_files(Path(item), ignored, suffixes)
        else:
            sources.append(item)
    if ignored:
        issue_warning(describe_ignored(ignored))
    if not sources:
        raise GlancelabError("Found no silhouettes: give images, outline tables or JSON files.")
    return sources
