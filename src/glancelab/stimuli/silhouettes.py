"""Renninger's (2003) silhouettes: novel ones from two overlaid objects, and partly masked ones."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from glancelab.data.directories import gather_images
from glancelab.data.image_records import ImageRecord
from glancelab.data.images import as_bytes
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.shape.outlines import extract_outline, fill_polygon, fit_to_square, read_mask
from glancelab.stimuli.base import Stimulus, StimulusKind
from glancelab.stimuli.photographs import Side
from glancelab.stimuli.raster import add_polygon
from glancelab.validation.options import format_entry

SILHOUETTE_POINT_COUNT = 400
_OVERLAY_SIDE = 400
# A shape's longer extent, as a fraction of the image's side.
EXTENT_FRACTION = 0.92
MaskedPart = Literal["none", "front", "middle", "end"]
MASKED_PARTS: tuple[MaskedPart, ...] = ("none", "front", "middle", "end")


def _infer_label(name: str) -> str:
    """Return the subdirectory of a relative path, or else its stem without a trailing number."""
    if "/" in name:
        return name.split("/")[0]
    return re.sub(r"[-_ ]*\d+$", "", Path(name).stem) or "shape"


@dataclass(frozen=True, eq=False)
class Silhouettes:
    """The silhouettes in a directory, with their relative paths as `names`."""

    records: list[ImageRecord]
    names: list[str]

    @classmethod
    def read(cls, directory: PathLike) -> Silhouettes:
        """Find the images under `directory`."""
        if not Path(directory).is_dir():
            raise GlancelabError(f"{directory}: no such directory of silhouettes.")
        records = gather_images(directory)
        names = [Path(record.name).relative_to(directory).as_posix() for record in records]
        return cls(records, names)

    @cached_property
    def labels(self) -> list[str]:
        """The class of each silhouette."""
        return list(map(_infer_label, self.names))

    def get_digests(self) -> dict[str, str]:
        """Return each image's content digest, by name."""
        return {name: record.digest for name, record in zip(self.names, self.records, strict=True)}

    def load_outline(self, row: int) -> np.ndarray:
        """Return the outline of silhouette `row`, as complex pixel coordinates."""
        return extract_outline(read_mask(self.records[row].source), SILHOUETTE_POINT_COUNT)


def sample_blob(rng: np.random.Generator) -> np.ndarray:
    """Return the outline of an elongated blob with four limbs."""
    angles = np.linspace(0, 2 * np.pi, SILHOUETTE_POINT_COUNT, endpoint=False)
    limbs = (
        rng.uniform(0.4, 1.1) * np.exp(rng.uniform(8, 40) * (np.cos(angles - direction) - 1))
        for direction in rng.uniform(0, 2 * np.pi, 4)
    )
    points = (0.6 + sum(limbs)) * np.exp(1j * angles)
    return points.real * rng.uniform(1, 1.8) + 1j * points.imag


def sample_component(shapes: Silhouettes | None, rng: np.random.Generator) -> np.ndarray:
    """Return one of `shapes`, or else a blob: centred, of radius 1 and randomly rotated."""
    if shapes is None:
        points = sample_blob(rng)
    else:
        points = shapes.load_outline(int(rng.integers(len(shapes.names))))
    points = (points - points.mean()) * np.exp(2j * np.pi * rng.random())
    return points / np.abs(points).max()


def overlay_components(*outlines: np.ndarray) -> np.ndarray:
    """Return the outer outline of the largest connected region in the union of `outlines`."""
    masks = [
        fill_polygon((0.48 * outline + 0.5 + 0.5j) * _OVERLAY_SIDE, (_OVERLAY_SIDE,) * 2)
        for outline in outlines
    ]
    return extract_outline(np.logical_or.reduce(masks), SILHOUETTE_POINT_COUNT)


def draw_silhouette(points: np.ndarray, side: int, background: float = 0.5) -> np.ndarray:
    """Draw a black polygon, whose `points` are in pixels, on the grey level `background`."""
    image = np.full((side, side), background)
    add_polygon(image, points.real + 0.5, points.imag + 0.5, -background)
    return np.clip(image, 0, 1)


def mask_part(pixels: np.ndarray, outline: np.ndarray, part: MaskedPart, faces: str) -> np.ndarray:
    """Cover a third of the shape with grey, along the direction that it `faces`."""
    if part == "none":
        return pixels
    is_horizontal = faces in ("left", "right")
    positions = outline.real if is_horizontal else outline.imag
    third = MASKED_PARTS.index(part) - 1
    if faces not in ("left", "up"):
        third = 2 - third
    edges = np.rint(np.linspace(positions.min() - 2, positions.max() + 3, 4)).astype(int).clip(0)
    masked = pixels.copy()
    view = masked if is_horizontal else masked.T
    view[:, edges[third] : edges[third + 1]] = 0.75
    return masked


@dataclass(frozen=True, kw_only=True)
class NovelSilhouettes(StimulusKind):
    """The union of two randomly rotated silhouettes.

    Parameters
    ----------
    images : path, optional
        A directory of silhouettes. By default, random blobs are used.
    pixels : int, default 400
        The side of the image, in pixels.
    """

    name: ClassVar[str] = "silhouettes"

    images: str | Path | None = None
    pixels: Side = 400

    @cached_property
    def _shapes(self) -> Silhouettes | None:
        return None if self.images is None else Silhouettes.read(self.images)

    @property
    def labels(self) -> list[str]:
        """The single class, `novel`."""
        return ["novel"]

    def _sample_stimulus(self, label: str, rng: np.random.Generator) -> Stimulus:
        first = sample_component(self._shapes, rng)
        second = sample_component(self._shapes, rng)
        outline = fit_to_square(overlay_components(first, second), self.pixels, EXTENT_FRACTION)
        pixels = draw_silhouette(outline, self.pixels, 1.0)
        return Stimulus(label, as_bytes(pixels), {"area": round(1 - pixels.mean(), 4)})


@dataclass(frozen=True, kw_only=True)
class MaskedSilhouettes(StimulusKind):
    """Each silhouette of a directory, whole and with its front, middle or end masked.

    Parameters
    ----------
    images : path
        A directory of silhouettes. Required. A class is a subdirectory, or else a file's name
        without its number.
    pixels : int, default 400
        The side of the image, in pixels.
    faces : {"left", "right", "up", "down"}, default "left"
        The direction in which the silhouettes face.
    """

    name: ClassVar[str] = "masked-silhouettes"
    default_count: ClassVar[int] = 100_000

    images: str | Path | None = None
    pixels: Side = 400
    faces: Literal["left", "right", "up", "down"] = "left"

    @cached_property
    def _shapes(self) -> Silhouettes:
        if self.images is None:
            option = format_entry("settings", "images", "DIR")
            raise GlancelabError(f"masked-silhouettes needs {option}.")
        return Silhouettes.read(self.images)

    def _check_settings(self) -> None:
        # The property raises GlancelabError if `images` is invalid.
        _ = self._shapes

    @property
    def labels(self) -> list[str]:
        """The classes of the silhouettes, sorted."""
        return sorted(set(self._shapes.labels))

    def count_images(self, label: str, requested_count: int) -> int:
        """Return four per silhouette of class `label`, up to `requested_count`."""
        return min(requested_count, len(MASKED_PARTS) * self._shapes.labels.count(label))

    def draw_stimulus(self, label: str, index: int, seed: int = 0) -> Stimulus:
        """Draw silhouette `index // 4` of class `label`, with part `index % 4` masked."""
        rows = [row for row, row_label in enumerate(self._shapes.labels) if row_label == label]
        shape_index, part_index = divmod(index, len(MASKED_PARTS))
        row = rows[shape_index]
        part = MASKED_PARTS[part_index]
        outline = fit_to_square(self._shapes.load_outline(row), self.pixels, EXTENT_FRACTION)
        pixels = mask_part(draw_silhouette(outline, self.pixels, 1.0), outline, part, self.faces)
        values = {"source_image": self._shapes.names[row], "masked": part}
        return Stimulus(label, as_bytes(pixels), values)
