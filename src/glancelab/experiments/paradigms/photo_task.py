"""What the paradigms on photographs share: their classes, their layers and their limits."""

import os
from collections.abc import Sequence
from pathlib import Path

from glancelab.data.directories import find_images
from glancelab.data.image_sets import ImageSet, read_unlabelled
from glancelab.errors import make_unknown_name_error
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.photos import Photos
from glancelab.experiments.settings import Milliseconds, Settings, setting
from glancelab.experiments.trials import CROSS, Drawing, Layer, Times
from glancelab.validation.settings import Several

MAX_TRIAL_COUNT = 20_000
# The distance between the centres of neighbouring images in a row, in image widths.
ROW_SPACING = 1.15
_CROSS_DEGREES = 0.6


def make_cross(end: Times) -> Layer:
    """Return a fixation cross that lasts from the start of the trial until `end`."""
    return Layer("cross", CROSS, _CROSS_DEGREES, end=end)


class PhotoTaskDesign(Settings):
    """The keys of `[design]` that every `PhotoTask` has."""

    images: str | None = setting(
        None, "A directory of images or of class directories, or a CSV file of images and labels."
    )
    classes: Several[str] = setting((), "The classes to use. By default, all.", ["cat", "dog"])
    aspect: float = setting(1.0, "Width divided by height of the central crop.", ge=0.1, le=10)
    cross_ms: Milliseconds = setting(500.0, "The duration of the fixation cross.")


class PhotoTask(Paradigm):
    """A paradigm whose trials show photographs of one set. `rows_by_class` has those in use."""

    design: PhotoTaskDesign
    photos: Photos
    rows_by_class: dict[str, list[int]]

    def prepare_design(self) -> None:
        """Read the photographs, and select `design.classes`."""
        design = self.design
        self.photos = self.read_photos(
            design.images, design.aspect, image_set=self._read_flat_directory()
        )
        self.rows_by_class = self.photos.rows_by_class
        self.check_classes("design.classes", design.classes)
        if design.classes:
            self.rows_by_class = {label: self.rows_by_class[label] for label in design.classes}

    def _read_flat_directory(self) -> ImageSet | None:
        """Return the images of a directory without class directories, as one class."""
        if self.design.images is None:
            return None
        directory = Path(os.path.normpath(self.path.parent.resolve() / self.design.images))
        files = find_images(directory, []) if directory.is_dir() else []
        if files and all(file.parent == directory for file in files):
            return read_unlabelled(directory, "unlabelled")
        return None

    def check_classes(self, key: str, labels: Sequence[str]) -> None:
        """Raise `GlancelabError` if the setting `key` names a class that is not in use."""
        for label in labels:
            if label not in self.rows_by_class:
                error = make_unknown_name_error("class", label, self.rows_by_class)
                raise self.make_error(key, str(error))

    def check_trial_count(self, key: str, trial_count: int) -> None:
        """Raise `GlancelabError` if the setting `key` leads to too many trials."""
        if trial_count > MAX_TRIAL_COUNT:
            raise self.make_error(
                key, f"the design has {trial_count:,} trials; the limit is {MAX_TRIAL_COUNT:,}"
            )

    def translate_text(self, key: str, **values: object) -> str:
        """Return the string `key` in the experiment's language."""
        return self.experiment.text.catalog.translate(key, **values)

    def format_class_names(self, classes: Sequence[str]) -> str:
        """Return `classes` as participants read them, after `text.labels` is applied."""
        labels = self.experiment.text.labels
        return ", ".join(labels.get(name, name.replace("_", " ")) for name in classes)

    def join_labels(self, rows: Sequence[int]) -> str:
        """Return the classes of the images `rows`, as `Question.category` takes them."""
        return "|".join(map(self.photos.get_label, rows))

    def make_layer(
        self,
        name: str,
        drawing: Drawing,
        width: float,
        start: Times,
        duration_ms: float | None,
        position: tuple[float, float] = (0, 0),
    ) -> Layer:
        """Return a photograph's layer. Without `duration_ms`, it stays until the response."""
        end = None if duration_ms is None else (*start, duration_ms)
        return Layer(name, drawing, width, start, end, *position, height=width / self.design.aspect)
