"""What every box reader returns, and the helpers that the readers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from glancelab.data.boxes import Boxes
from glancelab.data.images import SUFFIXES
from glancelab.errors import GlancelabError

_IMAGE_DIRECTORIES = ("", "images", "../images", "../JPEGImages", "..")
_PARSE_ERRORS = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
    RecursionError,
    SyntaxError,
)


@dataclass(frozen=True, eq=False)
class BoxRecord:
    """One box as its file states it. `bounds` is (x, y, width, height)."""

    location: str
    bounds: ArrayLike
    label: str
    is_ignored: bool = False


@dataclass(frozen=True, eq=False)
class ImageRecord:
    """One image's boxes, before validation.

    `stated_size` is the (width, height) that the annotation gives, if any. With `is_normalized`,
    the bounds are fractions of the upright image; otherwise they are pixels.
    """

    file: Path
    location: str
    boxes: list[BoxRecord] = field(default_factory=list)
    stated_size: tuple[float, float] | None = None
    is_normalized: bool = False


@dataclass(frozen=True, eq=False)
class Annotations:
    """Images with validated boxes.

    Attributes
    ----------
    name : str
        The source, for messages.
    files : list of Path
    boxes : list of Boxes
        In pixels of each upright image. A crowd or a difficult object has the score 0, others 1.
    image_ids, category_ids : dict
        COCO's ids, for writing results that its tools can score.
    transforms : dict of Path to ndarray of shape (3, 3)
        The affine map from the annotation's coordinates to the image's, where they differ.
    notes : tuple of str
        What was skipped, rescaled or rotated.
    """

    name: str
    files: list[Path]
    boxes: list[Boxes]
    image_ids: dict[Path, int | str] = field(default_factory=dict)
    category_ids: dict[str, int | str] = field(default_factory=dict)
    transforms: dict[Path, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class ParsedAnnotations:
    """A reader's result. `skipped_shapes` locates the points and lines, which have no box."""

    images: list[ImageRecord]
    notes: tuple[str, ...] = ()
    skipped_shapes: tuple[str, ...] = ()
    image_ids: dict[Path, int | str] = field(default_factory=dict)
    category_ids: dict[str, int | str] = field(default_factory=dict)


@contextmanager
def expect_layout(location: str, expected: str) -> Iterator[None]:
    """Convert a parse error in the block to a GlancelabError that names `location`."""
    try:
        yield
    except GlancelabError:
        raise
    except _PARSE_ERRORS as error:
        cause = f"{type(error).__name__}: {error}"
        raise GlancelabError(f"{location}: not {expected} ({cause}).") from error


def parse_size(width: str | float | None, height: str | float | None) -> tuple[float, float] | None:
    """Return a stated image size, or None for the placeholders of an unknown one (0, -1, text)."""
    try:
        size = float(width or 0), float(height or 0)
    except ValueError:
        return None
    return size if np.isfinite(size).all() and min(size) > 0 else None


def compute_bounds(points: ArrayLike) -> np.ndarray:
    """Return the (x, y, width, height) that encloses `points`, a sequence of (x, y) pairs."""
    coordinates = np.reshape(np.asarray(points, float), (-1, 2))
    if not len(coordinates):
        return np.zeros(4)
    return np.concatenate([coordinates.min(axis=0), np.ptp(coordinates, axis=0)])


def find_image(annotation_file: Path, name: str, location: str, *alternatives: str) -> Path:
    """Return the image `name`, from the directories that data sets use, or else an alternative.

    `alternatives` are paths relative to the directory of `annotation_file`.
    """
    split_directory = f"../{annotation_file.stem.rpartition('_')[2]}"
    candidates = [
        Path(directory, name.replace("\\", "/"))
        for directory in (*_IMAGE_DIRECTORIES, split_directory)
    ]
    for candidate in [*candidates, *map(Path, alternatives)]:
        if (image := annotation_file.parent / candidate).is_file():
            return image.resolve()
    raise GlancelabError(
        f"{location}: cannot find the image {name}. Put it beside {annotation_file.name}."
    )


def list_sidecar_names(annotation_file: Path) -> list[str]:
    """Return the names that the image of a per-image annotation file has if both were renamed."""
    return [annotation_file.stem + suffix for suffix in sorted(SUFFIXES)]
