"""The peripheral task with photographs, and their division into training and test pools."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from glancelab.compute.context import issue_warning
from glancelab.errors import make_unknown_name_error
from glancelab.experiments.catalog import Catalog
from glancelab.experiments.conditions import INTACT_CELL, ConditionCell
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.paradigms.dual_task.design import DualTaskDesign
from glancelab.experiments.paradigms.dual_task.displays import (
    BlockSpec,
    PeripheralDisplay,
    PeripheralItem,
    PeripheralTask,
)
from glancelab.experiments.photos import MASK_COUNT, Photos
from glancelab.experiments.sampling import ShuffledSampler
from glancelab.experiments.trials import Drawing, Row

_WIDTH_DEGREES = 4.8
_HEIGHT_DEGREES = 3.2
_MIN_SEPARATION_DEGREES = 4
# Below this, the circle may have no two positions at which the images do not overlap.
_MIN_TWO_IMAGE_ECCENTRICITY = 3


@dataclass(frozen=True)
class PhotoPool:
    """The photographs of one phase. Successive blocks cycle through `target_groups`."""

    photos: Photos
    rows_by_class: dict[str, list[int]]
    target_groups: list[tuple[str, ...]]

    @property
    def distractor_classes(self) -> tuple[str, ...]:
        """The classes that are never targets."""
        target_classes = {label for group in self.target_groups for label in group}
        return tuple(label for label in self.rows_by_class if label not in target_classes)

    def get_target_classes(self, block_index: int) -> tuple[str, ...]:
        """Return the classes that are targets in block `block_index`."""
        return self.target_groups[block_index % len(self.target_groups)]


class PhotographTask(PeripheralTask):
    """Detecting a photograph of the target classes."""

    size_degrees = (_WIDTH_DEGREES, _HEIGHT_DEGREES)
    has_fixed_exposure = True

    def __init__(
        self,
        design: DualTaskDesign,
        rng: np.random.Generator,
        *,
        test_pool: PhotoPool,
        training_pool: PhotoPool,
        conditions: Sequence[ConditionCell],
        labels: Mapping[str, str],
    ) -> None:
        super().__init__(design, rng)
        self._labels = labels
        self._test_pool = test_pool
        self._training_pool = training_pool
        self._condition_sampler = ShuffledSampler(conditions, rng)
        self._row_samplers: dict[tuple[bool, tuple[str, ...]], ShuffledSampler[int]] = {}

    def _get_pool(self, block: BlockSpec) -> PhotoPool:
        return self._training_pool if block.uses_training_stimuli else self._test_pool

    def _format_target_classes(self, block: BlockSpec) -> str:
        return " or ".join(self._get_pool(block).get_target_classes(block.index)).replace("_", " ")

    def describe_target(self, block: BlockSpec, catalog: Catalog) -> str:
        """Return the phrase that lists the block's target classes."""

        def join_names(first: str, second: str) -> str:
            return catalog.translate("dual_task.either", first=first, second=second)

        classes = self._get_pool(block).get_target_classes(block.index)
        names = [self._labels.get(name, name.replace("_", " ")) for name in classes]
        return catalog.translate("dual_task.target_photograph", classes=reduce(join_names, names))

    def make_examples(self, block: BlockSpec) -> dict[str, Drawing]:
        """Return training photographs, or none if the block tests targets that were not trained."""
        pool = self._training_pool
        target_classes = self._get_pool(block).get_target_classes(block.index)
        if target_classes not in pool.target_groups:
            return {}
        other_classes = [label for label in pool.rows_by_class if label not in target_classes]
        distractor_classes = pool.distractor_classes or other_classes
        labels = {"target": target_classes[0], "distractor": distractor_classes[0]}
        return {
            name: pool.photos.make_drawing(pool.rows_by_class[label][0])
            for name, label in labels.items()
        }

    def _sample_row(self, block: BlockSpec, classes: tuple[str, ...]) -> int:
        key = (block.uses_training_stimuli, classes)
        if key not in self._row_samplers:
            rows_by_class = self._get_pool(block).rows_by_class
            rows = [row for label in classes for row in rows_by_class[label]]
            self._row_samplers[key] = ShuffledSampler(rows, self.rng)
        return self._row_samplers[key].sample_item()

    def _sample_separated_positions(self) -> list[complex]:
        """Return two positions at which the photographs do not overlap."""
        while True:
            first = self.sample_position()
            second = self.sample_position()
            offset = first - second
            is_disjoint = abs(offset.real) > _WIDTH_DEGREES or abs(offset.imag) > _HEIGHT_DEGREES
            if is_disjoint and abs(offset) >= _MIN_SEPARATION_DEGREES:
                return [first, second]

    def sample_display(self, block: BlockSpec, has_target: bool, is_odd: bool) -> PeripheralDisplay:
        """Return one photograph, or two in the odd trials of "two-images".

        Where blocks alternate targets, the distractor of an odd trial is the other blocks' target.
        """
        pool = self._get_pool(block)
        target_classes = pool.get_target_classes(block.index)
        next_target_classes = pool.get_target_classes(block.index + 1)
        distractor_classes = pool.distractor_classes
        if has_target:
            class_groups = [target_classes]
        elif next_target_classes != target_classes and (is_odd or not distractor_classes):
            class_groups = [next_target_classes]
        else:
            class_groups = [distractor_classes]
        # Drawn in every trial: stored sessions replay this sequence of draws.
        positions = [self.sample_position()]
        columns: Row = {"condition": self._format_target_classes(block)}
        if self.design.variant == "two-images":
            columns["condition"] = "two" if is_odd else "one"
            if is_odd:
                class_groups.append(distractor_classes)
                positions = self._sample_separated_positions()
                columns["separation_degrees"] = round(abs(positions[0] - positions[1]), 2)
        condition = INTACT_CELL
        if not block.uses_training_stimuli:
            condition = self._condition_sampler.sample_item()
        if condition != INTACT_CELL:
            columns = condition.columns | columns
            columns["condition"] += f", {condition.name}"
        rows = self.rng.permutation([self._sample_row(block, group) for group in class_groups])
        mask_numbers = self.rng.permutation(MASK_COUNT)
        photos = pool.photos
        items = [
            PeripheralItem(
                photos.make_drawing(row, condition), photos.make_noise_mask(number), position
            )
            for row, number, position in zip(rows, mask_numbers, positions, strict=False)
        ]
        other_classes = tuple(label for label in pool.rows_by_class if label not in target_classes)
        return PeripheralDisplay(
            has_target,
            items,
            columns,
            classes={"yes": target_classes, "no": other_classes},
            category="|".join(map(photos.get_label, rows)),
        )


def read_pools(paradigm: Paradigm, design: DualTaskDesign) -> tuple[PhotoPool, PhotoPool]:
    """Read and validate the test pool and the training pool, which share no image."""
    if design.variant == "two-images" and design.eccentricity_degrees < _MIN_TWO_IMAGE_ECCENTRICITY:
        raise paradigm.make_error(
            "design.eccentricity_degrees",
            f"two images need at least {_MIN_TWO_IMAGE_ECCENTRICITY}; "
            f"got {design.eccentricity_degrees:g}",
        )
    aspect = _WIDTH_DEGREES / _HEIGHT_DEGREES
    colour = paradigm.experiment.display.colour and design.variant != "grey"
    test_photos = paradigm.read_photos(design.images, aspect, colour=colour)
    if design.training_images:
        training_photos = paradigm.read_photos(design.training_images, aspect, colour=colour)
        training_rows = training_photos.rows_by_class
        test_rows = _exclude_training_copies(paradigm, test_photos, training_photos)
    else:
        training_photos = test_photos
        training_rows = {}
        test_rows = {}
        for label, rows in test_photos.rows_by_class.items():
            training_count = math.ceil(len(rows) / 5)
            training_rows[label] = rows[:training_count]
            test_rows[label] = rows[training_count:]

    targets = design.targets or tuple(test_photos.classes[:1])
    non_targets = tuple(label for label in training_photos.classes if label not in targets)
    other_targets = design.other_targets or non_targets[:1]
    test_groups = [targets, other_targets] if design.variant == "alternating" else [targets]
    training_groups = [other_targets] if design.variant == "transfer" else test_groups
    test_pool = PhotoPool(test_photos, test_rows, test_groups)
    training_pool = PhotoPool(training_photos, training_rows, training_groups)
    _check_pool(paradigm, test_pool)
    _check_pool(paradigm, training_pool)
    _warn_if_targets_repeat(test_pool, design)
    return test_pool, training_pool


def _exclude_training_copies(
    paradigm: Paradigm, test_photos: Photos, training_photos: Photos
) -> dict[str, list[int]]:
    """Return, by class, the rows of `test_photos` that have no copy in `training_photos`."""
    copy_rows = paradigm.find_training_copies(test_photos, training_photos)
    test_rows = {}
    for label, rows in test_photos.rows_by_class.items():
        test_rows[label] = [row for row in rows if row not in copy_rows]
        if not test_rows[label]:
            raise paradigm.make_error(
                "design.training_images",
                f"it has a copy of every test image of class {label!r}. Give a directory of "
                "other photographs",
            )
    return test_rows


def _check_pool(paradigm: Paradigm, pool: PhotoPool) -> None:
    for group in pool.target_groups:
        for label in group:
            if label not in pool.rows_by_class:
                error = make_unknown_name_error("class", label, pool.rows_by_class)
                raise paradigm.make_error("design.targets", str(error))
    if len(pool.rows_by_class) < 2:
        raise paradigm.make_error(
            "design.images", f"2 classes are required; got {len(pool.rows_by_class)}"
        )
    for label, rows in pool.rows_by_class.items():
        if not rows:
            raise paradigm.make_error("design.images", f"class {label!r} needs at least 2 images")
    if not all(pool.target_groups):
        raise paradigm.make_error("design.targets", "no class is left for other_targets")
    if len(pool.target_groups) == 1 and not pool.distractor_classes:
        raise paradigm.make_error("design.targets", "no class is left for the distractors")


def _warn_if_targets_repeat(pool: PhotoPool, design: DualTaskDesign) -> None:
    shown_count = design.test_blocks * design.trials_a_block // len(pool.target_groups)
    image_count = min(
        sum(len(pool.rows_by_class[label]) for label in group) for group in pool.target_groups
    )
    if image_count < shown_count:
        issue_warning(
            f"The test shows {shown_count:,} targets, and has only {image_count:,}, so they will "
            "repeat."
        )
