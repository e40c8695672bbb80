"""A user's photographs at their presentation size, intact or degraded."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath
from typing import Annotated, ClassVar

import cv2
import numpy as np
from pydantic import Field

from glancelab.compute.seeds import make_rng
from glancelab.data.image_sets import ImageSet, read_image_set
from glancelab.data.images import as_bytes, as_float, as_grey, decode_image
from glancelab.errors import GlancelabError
from glancelab.stimuli.base import Stimulus, StimulusKind
from glancelab.stimuli.degradations import Degradation, SetMeans
from glancelab.validation.options import format_entry
from glancelab.validation.settings import validate_settings

Side = Annotated[int, Field(ge=16, le=2048)]


class Photographs:
    """Images centre-cropped to `aspect` (width / height), with a longer side of `side` pixels."""

    def __init__(
        self, images: ImageSet, side: int, colour: bool, seed: int, aspect: float = 1.0
    ) -> None:
        self.images = images
        self.colour = colour
        self.seed = seed
        self.size = max(round(side * min(aspect, 1)), 1), max(round(side / max(aspect, 1)), 1)
        self._lock = threading.Lock()
        self._means: SetMeans | None = None

    def load_intact(self, row: int) -> np.ndarray:
        """Return image `row`, cropped and resized, with values in [0, 1]."""
        record = self.images.images[row]
        size = np.array(self.size)
        pixels = record.pixels()
        if (pixels.shape[1::-1] < size).any():  # The cached copy may be smaller than the file.
            pixels = as_float(decode_image(record.source))
        factor = (size / pixels.shape[1::-1]).max()
        width, height = np.maximum(np.rint(size / factor).astype(int), 1)
        top, left = (pixels.shape[0] - height) // 2, (pixels.shape[1] - width) // 2
        interpolation = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
        crop = pixels[top : top + height, left : left + width]
        pixels = cv2.resize(crop, self.size, interpolation=interpolation).clip(0, 1)
        return pixels if self.colour else as_grey(pixels)

    @property
    def means(self) -> SetMeans:
        """The statistics of the whole set, computed once across threads."""
        with self._lock:
            if self._means is None:
                self._means = SetMeans.from_images(map(self.load_intact, range(len(self.images))))
        return self._means

    def load_degraded(
        self, row: int, degradation: Degradation
    ) -> tuple[np.ndarray, dict[str, object]]:
        """Return 8-bit pixels and `clipped`. The noise depends only on the seed and the image."""
        rng = make_rng(self.seed, "degrade", self.images.images[row].digest)
        means = self.means if degradation.needs_set else None
        pixels, clipped_fraction = degradation.degrade_image(self.load_intact(row), rng, means)
        return as_bytes(pixels), {"clipped": clipped_fraction}


@dataclass(frozen=True, kw_only=True)
class DegradedPhotographs(StimulusKind):
    """Each photograph of an image set, centre-cropped, resized and degraded.

    Parameters
    ----------
    images : path
        The image set. Required.
    pixels : int, default 256
        The longer side, in pixels.
    aspect : float, default 1.0
        Width divided by height.
    colour : bool, default True
        If False, images are converted to grey.
    steps : dict
        The fields of `Degradation`. `stimulus_kind` also takes them as settings of their own.
    """

    name: ClassVar[str] = "degraded"
    default_count: ClassVar[int] = 100_000

    images: str | Path | None = None
    pixels: Side = 256
    aspect: Annotated[float, Field(ge=0.1, le=10)] = 1.0
    colour: bool = True
    steps: dict[str, object] = field(default_factory=dict)
    _photographs_by_seed: dict[int, Photographs] = field(
        default_factory=dict, init=False, repr=False
    )

    @classmethod
    def make_arguments(cls, settings: Mapping[str, object]) -> dict[str, object]:
        """Return the constructor's arguments, with the settings that are not fields in `steps`."""
        steps = {key: settings[key] for key in settings if key not in cls.__dataclass_fields__}
        return {"steps": steps} | {key: settings[key] for key in settings if key not in steps}

    @cached_property
    def _degradation(self) -> Degradation:
        return validate_settings(Degradation, self.steps, self.name)

    @cached_property
    def _source_set(self) -> ImageSet:
        if self.images is None:
            option = format_entry("settings", "images", "DIR")
            raise GlancelabError(f"degraded needs a directory of photographs: give {option}.")
        return read_image_set(self.images)

    def _check_settings(self) -> None:
        # Each property raises GlancelabError if its settings are invalid.
        _ = self._degradation, self._source_set

    @property
    def labels(self) -> list[str]:
        """The classes of the image set."""
        return self._source_set.classes.tolist()

    def count_images(self, label: str, requested_count: int) -> int:
        """Return the number of photographs of class `label`, up to `requested_count`."""
        return min(requested_count, int(np.sum(self._source_set.labels == label)))

    def _find_row(self, label: str, index: int) -> int:
        return int(np.flatnonzero(self._source_set.labels == label)[index])

    def get_file_stem(self, label: str, index: int) -> str:
        """Return the stem of the source photograph's file name."""
        return PurePath(self._source_set.images[self._find_row(label, index)].name).stem

    def draw_stimulus(self, label: str, index: int, seed: int = 0) -> Stimulus:
        """Degrade photograph `index` of class `label`."""
        photographs = self._photographs_by_seed.setdefault(
            seed, Photographs(self._source_set, self.pixels, self.colour, seed, self.aspect)
        )
        row = self._find_row(label, index)
        pixels, values = photographs.load_degraded(row, self._degradation)
        source_name = self._source_set.images[row].name
        return Stimulus(label, pixels, {"source_image": source_name, **self.steps, **values})
