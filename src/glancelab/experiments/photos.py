"""A paradigm's photographs and their masks, as drawings."""

import math
import os
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import count
from pathlib import Path

import numpy as np

from glancelab.compute.context import issue_warning
from glancelab.compute.seeds import make_rng
from glancelab.data.image_sets import ImageSet, read_image_set
from glancelab.data.named_sets import NAMED_SETS
from glancelab.errors import format_list
from glancelab.experiments.conditions import INTACT_CELL, Condition, ConditionCell
from glancelab.experiments.settings import Experiment
from glancelab.experiments.trials import Drawing
from glancelab.stimuli.masks import make_jumbled_mask, make_noise_mask
from glancelab.stimuli.photographs import Photographs

MASK_COUNT = 8
_MAX_IMAGES_FOR_MEANS = 16
_MAX_IMAGES_PER_JUMBLE = 12


def _drop_exact_copies(images: ImageSet) -> ImageSet:
    """Return the first of each group of identical images, and warn about the others."""
    digests = [image.digest for image in images.images]
    first_rows = np.sort(np.unique(digests, return_index=True)[1])
    if len(first_rows) < len(images):
        copies = np.delete([image.name for image in images.images], first_rows).tolist()
        issue_warning(f"Left out copies of other images: {format_list(copies, 5)}.")
    return images.select_rows(first_rows)


class Photos(Photographs):
    """An image set whose drawing names are unique among the sets of one experiment.

    Names are stored in lab databases, so they are qualified only where they would collide.
    """

    # Each image's `source_image`: the set's name, then the path within the set.
    names: list[str]
    # By name as read, which is before a lab database restores its own `names`.
    _digests_by_name: dict[str, str]
    # The names without a number after the set's name. Format 1 databases store these.
    _unqualified_names: list[str]
    # Appended to drawing names if an earlier set renders the same source in another format.
    _format_suffix = ""
    # Appended to mask names if an earlier set has another mask of that name.
    _noise_mask_suffix = ""
    _jumbled_mask_suffix = ""

    @classmethod
    def read(
        cls,
        image_path: str,
        experiment_path: Path,
        experiment: Experiment,
        *,
        aspect: float,
        side: int,
        colour: bool,
        earlier_sets: Sequence[Photos],
        image_set: ImageSet | None = None,
    ) -> Photos:
        """Read the set at `image_path`, with names that do not collide with `earlier_sets`."""
        location = Path(os.path.normpath(experiment_path.parent.resolve() / image_path))
        is_named_set = image_path in NAMED_SETS and not location.exists()
        if image_set is None:
            image_set = read_image_set(image_path if is_named_set else location)
        images = _drop_exact_copies(image_set)
        photos = cls(images, side, colour, experiment.seed, aspect)
        paths = [Path(image.name) for image in images.images]
        if location.is_file():
            root = location.parent
        elif is_named_set:
            root = paths[0].parents[1]
        else:
            root = location
        relative_paths = [
            (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
            for path in paths
        ]
        uses_set_means = any(condition.needs_set for condition in experiment.conditions)
        digests = [image.digest for image in photos.images.images]
        photos._unqualified_names = [f"{location.stem}/{path}" for path in relative_paths]
        for number in count(1):
            prefix = location.stem if number == 1 else f"{location.stem} ({number})"
            photos.names = [f"{prefix}/{path}" for path in relative_paths]
            photos._digests_by_name = dict(zip(photos.names, digests, strict=True))
            if not any(photos._collides_with(other, uses_set_means) for other in earlier_sets):
                break
        photos._assign_suffixes(earlier_sets)
        return photos

    def _collides_with(self, other: Photos, uses_set_means: bool) -> bool:
        """Return whether a name in both sets stands for two different images."""
        digests = self._digests_by_name
        other_digests = other._digests_by_name
        shared_names = digests.keys() & other_digests.keys()
        if shared_names and uses_set_means:
            # Spectrum and luminance matching make each image depend on its whole set.
            return digests != other_digests
        return any(digests[name] != other_digests[name] for name in shared_names)

    def _assign_suffixes(self, earlier_sets: Sequence[Photos]) -> None:
        """Qualify the names of drawings that differ by size, colour or the set behind a mask."""
        names = set(self.names)
        for other in earlier_sets:
            other_names = list(other._digests_by_name)
            has_same_format = (other.size, other.colour) == (self.size, self.colour)
            if has_same_format and other_names == self.names:
                self._format_suffix = other._format_suffix
                self._noise_mask_suffix = other._noise_mask_suffix
                self._jumbled_mask_suffix = other._jumbled_mask_suffix
                return
            mask_suffix = f" of set {len(earlier_sets) + 1}"
            self._jumbled_mask_suffix = mask_suffix
            if other_names[0] == self.names[0]:
                self._noise_mask_suffix = mask_suffix
            if not has_same_format and not names.isdisjoint(other_names):
                width, height = self.size
                self._format_suffix = f" size={width}x{height}" + ("" if self.colour else " grey")

    @cached_property
    def classes(self) -> list[str]:
        """The sorted class labels."""
        return self.images.classes.tolist()

    @cached_property
    def rows_by_class(self) -> dict[str, list[int]]:
        """Each class's rows, in a random order that is the same for every participant."""
        order = make_rng(self.seed, "photographs").permutation(len(self.images))
        return {label: order[self.images.labels[order] == label].tolist() for label in self.classes}

    def get_label(self, row: int) -> str:
        """Return the class of image `row`."""
        return str(self.images.labels[row])

    def get_digests(self) -> dict[str, str]:
        """Return "LABEL DIGEST" for each image, by the name of its intact drawing."""
        entries = zip(self.names, self.images.images, self.images.labels, strict=True)
        return {
            name + self._format_suffix: f"{label} {image.digest}" for name, image, label in entries
        }

    def get_unqualified_digests(self) -> dict[str, str]:
        """Return `get_digests` under names that may collide with those of another set."""
        return dict(zip(self._unqualified_names, self.get_digests().values(), strict=True))

    def make_drawing(self, row: int, condition: ConditionCell | Condition = INTACT_CELL) -> Drawing:
        """Return image `row` in `condition`. Its name lists the condition's degradations."""
        source = self.names[row]
        cell = condition.to_cell() if isinstance(condition, Condition) else condition
        degradations = cell.degradation.model_dump(exclude_defaults=True)
        qualifiers = [f"{key}={value}" for key, value in degradations.items()]
        return Drawing(
            name=" ".join([source + self._format_suffix, *qualifiers]),
            draw=partial(self.load_degraded, row, cell.degradation),
            source=source,
            digest=self.images.images[row].digest,
            original=self.make_drawing(row) if degradations else None,
        )

    def make_noise_mask(self, number: int) -> Drawing:
        """Return noise mask `number`, with the set's colour, mean luminance and mean contrast."""

        def draw_mask() -> np.ndarray:
            stride = math.ceil(len(self.images) / _MAX_IMAGES_FOR_MEANS)
            images = [self.load_intact(row) for row in range(0, len(self.images), stride)]
            shape = max((image.shape for image in images), key=len)
            mean, deviation = np.mean([(image.mean(), image.std()) for image in images], axis=0)
            return make_noise_mask(shape, mean, deviation, make_rng(self.seed, "mask", number))

        name = f"noise mask {number} for {self.names[0]}{self._noise_mask_suffix}"
        return Drawing(name, draw_mask)

    def make_jumbled_mask(self, number: int, rows: list[int]) -> Drawing:
        """Return jumbled mask `number`, made of tiles from the images `rows`."""

        def draw_mask() -> np.ndarray:
            rng = make_rng(self.seed, "jumble", number)
            selected_rows = rng.permutation(rows)[:_MAX_IMAGES_PER_JUMBLE]
            return make_jumbled_mask([self.load_intact(row) for row in selected_rows], rng)

        return Drawing(f"jumbled mask {number}{self._jumbled_mask_suffix}", draw_mask)
