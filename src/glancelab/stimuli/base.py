"""The base class of stimulus generators."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import numpy as np

from glancelab.compute.seeds import make_rng
from glancelab.compute.workers import parallel_map
from glancelab.data.image_records import open_images
from glancelab.data.image_sets import ImageSet
from glancelab.validation.parameters import check_parameters


@dataclass(frozen=True, eq=False)
class Stimulus:
    """One generated image.

    Attributes
    ----------
    label : str
        Its class.
    pixels : ndarray of uint8, shape (height, width) or (height, width, 3)
        The image.
    values : dict
        The parameter values that were sampled for it.
    files : dict of str to bytes
        The contents of files to write beside the image, by suffix.
    """

    label: str
    pixels: np.ndarray
    values: dict[str, Any]
    files: dict[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class StimulusKind:
    """A generator of labelled images, whose dataclass fields are its settings.

    A subclass defines `name`, `labels` and `_sample_stimulus`.
    """

    name: ClassVar[str]
    default_count: ClassVar[int] = 60

    def __post_init__(self) -> None:
        check_parameters(type(self), self.name, self.get_settings())
        self._check_settings()

    @classmethod
    def make_arguments(cls, settings: Mapping[str, object]) -> dict[str, object]:
        """Return the constructor's keyword arguments for a user's flat `settings`."""
        return dict(settings)

    def get_settings(self) -> dict[str, object]:
        """Return the value of each constructor parameter."""
        return {item.name: getattr(self, item.name) for item in fields(self) if item.init}

    def _check_settings(self) -> None:
        """Raise `GlancelabError` if the settings are incompatible with each other."""

    @property
    def labels(self) -> list[str]:
        """The class names."""
        raise NotImplementedError

    def count_images(self, label: str, requested_count: int) -> int:
        """Return how many images of class `label` can be drawn, up to `requested_count`."""
        return requested_count

    def _sample_stimulus(self, label: str, rng: np.random.Generator) -> Stimulus:
        raise NotImplementedError

    def draw_stimulus(self, label: str, index: int, seed: int = 0) -> Stimulus:
        """Draw one image.

        Parameters
        ----------
        label : str
            One of `labels`.
        index : int
            The image's index within its class, from 0.
        seed : int, default 0
            The same `label`, `index` and `seed` always give the same pixels.

        Returns
        -------
        Stimulus
        """
        return self._sample_stimulus(label, make_rng(seed, self.name, label, index))

    def get_file_stem(self, label: str, index: int) -> str:
        """Return the file name, without suffix, of image `index` of class `label`."""
        return f"{label}-{index + 1:04}"

    def list_items(self, count: int) -> list[tuple[str, int]]:
        """Return the `(label, index)` of up to `count` images per class."""
        return [
            (label, index)
            for label in self.labels
            for index in range(self.count_images(label, count))
        ]

    def image_set(self, count: int, seed: int = 0) -> ImageSet:
        """Draw a labelled image set in memory.

        Parameters
        ----------
        count : int
            Images per class.
        seed : int, default 0
            Determines the pixels.

        Returns
        -------
        ImageSet
            Ordered by class, then by index.
        """

        def draw_pixels(item: tuple[str, int]) -> np.ndarray:
            return self.draw_stimulus(*item, seed).pixels

        items = self.list_items(count)
        records = open_images(parallel_map(draw_pixels, items, chunk_size=64))
        return ImageSet(self.name, records, np.array([label for label, _ in items]))
