"""The procedure of the yes/no tasks: balanced displays, crossed with durations and conditions."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from glancelab.analysis.level_variables import LEVEL_VARIABLES
from glancelab.compute.seeds import make_rng
from glancelab.experiments.conditions import INTACT_CELL, ConditionCell
from glancelab.experiments.paradigms.photo_task import PhotoTask, PhotoTaskDesign
from glancelab.experiments.person import Person, Steps
from glancelab.experiments.photos import MASK_COUNT
from glancelab.experiments.sampling import ShuffledSampler
from glancelab.experiments.settings import Milliseconds, PositiveCount, setting
from glancelab.experiments.staircase_rules import LevelStaircaseRule
from glancelab.experiments.staircases import run_staircases
from glancelab.experiments.trials import Layer, Trial
from glancelab.validation.settings import Several

_MIN_PRACTICE_DURATION_MS = 200.0
# A pair of one class needs two images, both in practice and in the test.
_MIN_IMAGES_PER_CLASS = 2
# The strength of an unlimited exposure, as a multiple of the simulated observers' threshold.
_UNLIMITED_STRENGTH = 2


class DetectionTaskDesign(PhotoTaskDesign):
    """The keys of `[design]` that every `DetectionTask` has."""

    trials_per_cell: PositiveCount = setting(
        40, "Test trials for each combination of duration, condition and any set size."
    )
    durations_ms: Several[Milliseconds] = setting(
        (), "The exposure durations. By default, the images stay until the response.", [50, 100]
    )
    mask: Literal["noise", "none"] = setting(
        "none", "The mask that follows a limited exposure: noise or none."
    )
    mask_ms: Milliseconds = setting(300.0, "The duration of the mask.")
    staircase: LevelStaircaseRule | None = Field(
        None,
        description="Replaces the fixed trials with interleaved staircases, one per condition. A "
        "condition may have its own [conditions.staircase].",
    )


class DisplayType(NamedTuple):
    """A stratum of the design: whether the first option is correct, and the number of images."""

    is_positive: bool
    image_count: int = 1


@dataclass(frozen=True)
class Display:
    """The images of one trial, by row, with their positions in degrees if those vary."""

    is_positive: bool
    rows: tuple[int, ...]
    positions: tuple[tuple[float, float], ...] = ()


class ImagePool:
    """Samples the images of any group of classes. None repeats before all were used."""

    def __init__(self, rows_by_class: Mapping[str, list[int]], rng: np.random.Generator) -> None:
        self.rows_by_class = rows_by_class
        self.rng = rng
        self._samplers: dict[tuple[str, ...], ShuffledSampler[int]] = {}

    def count_images(self, labels: Sequence[str]) -> int:
        """Return the number of images in the classes `labels`."""
        return sum(len(self.rows_by_class[label]) for label in labels)

    def sample_rows(
        self, labels: Sequence[str], count: int = 1, excluded: Sequence[int] = ()
    ) -> list[int]:
        """Return `count` images that are not `excluded`. They are distinct if there are enough."""
        key = tuple(labels)
        if key not in self._samplers:
            rows = (row for label in labels for row in self.rows_by_class[label])
            self._samplers[key] = ShuffledSampler(rows, self.rng)
        available_count = self.count_images(labels)
        selected = list(excluded)
        while len(selected) < len(excluded) + count:
            row = self._samplers[key].sample_item()
            if row not in selected or len(selected) >= available_count:
                selected.append(row)
        return selected[len(excluded) :]


class DetectionTask(PhotoTask):
    """A task with two answers. Everyone gets the same displays, in counterbalanced cells.

    A subclass defines `prepare_task`, `list_display_types`, `sample_display` and `make_trial`.
    """

    design: DetectionTaskDesign
    staircase_variables = tuple(LEVEL_VARIABLES)

    @classmethod
    def get_preset(
        cls, published: bool, design: Mapping[str, object], path: Path
    ) -> dict[str, object]:
        """Return the settings of a full-length or a short session."""
        return {"trials_per_cell": 100, "blocks.size": 100} if published else {"trials_per_cell": 8}

    def prepare_task(self) -> None:
        """Validate the subclass's settings, and set `instructions`."""
        raise NotImplementedError

    def list_display_types(self, trial_count: int) -> list[DisplayType]:
        """Return the types of one cell's trials, for `trials_per_cell` = `trial_count`."""
        return [DisplayType(index % 2 == 0) for index in range(trial_count)]

    def sample_display(self, display_type: DisplayType, pool: ImagePool) -> Display:
        """Return a display of `display_type`, drawn from `pool`."""
        raise NotImplementedError

    def make_trial(
        self, person: Person, display: Display, cell: ConditionCell, duration_ms: float | None
    ) -> Trial:
        """Return the trial of `display`. The base class adds its masks and its cell's columns."""
        raise NotImplementedError

    def prepare_design(self) -> None:
        """Divide the photographs, list the cells, and draw the displays."""
        super().prepare_design()
        design = self.design
        if design.mask != "none" and not (design.durations_ms or self._varies_duration):
            raise self.make_error("design.mask", "a mask needs durations_ms, which is empty")
        self.prepare_task()
        self._split_photos()
        self._cells = [
            (cell, duration_ms)
            for duration_ms in dict.fromkeys(design.durations_ms) or [None]
            for cell in self.conditions
            if not cell.staircase
        ]
        self.slots = max(len(self._cells), 1)
        self._display_types = self.list_display_types(design.trials_per_cell)
        self.check_trial_count("design.trials_per_cell", len(self._display_types) * self.slots)
        pool = ImagePool(self._test_rows, make_rng(self.experiment.seed, "displays"))
        # Consecutive displays have one type, so that each cell gets every type equally often.
        self.displays = [
            self.sample_display(display_type, pool)
            for display_type in self._display_types
            for _ in self._cells
        ]

    @property
    def _varies_duration(self) -> bool:
        return any(cell.varies == "duration_ms" for cell in self.conditions)

    def _split_photos(self) -> None:
        """Reserve some images of each class for practice."""
        practice_count = self.experiment.blocks.practice
        per_class = math.ceil(practice_count / len(self.rows_by_class))
        reserved_count = max(per_class, _MIN_IMAGES_PER_CLASS) if practice_count else 0
        self._practice_rows = {}
        self._test_rows = {}
        for label, rows in self.rows_by_class.items():
            if len(rows) < reserved_count + _MIN_IMAGES_PER_CLASS:
                raise self.make_error(
                    "design.images",
                    f"class {label!r} needs {_MIN_IMAGES_PER_CLASS} test images and "
                    f"{reserved_count} for blocks.practice = {practice_count}; it has {len(rows)}",
                )
            self._practice_rows[label] = rows[:reserved_count]
            self._test_rows[label] = rows[reserved_count:]

    def split_targets(self, targets: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return the target classes, by default the first class, and the distractor classes."""
        self.check_classes("design.targets", targets)
        target_classes = tuple(dict.fromkeys(targets or list(self.rows_by_class)[:1]))
        distractors = tuple(label for label in self.rows_by_class if label not in target_classes)
        if not distractors:
            raise self.make_error(
                "design.targets",
                "no class is left for the distractors; give a directory of class directories that "
                f"has a class besides {', '.join(target_classes)}",
            )
        return target_classes, distractors

    def list_durations(self) -> Iterable[float]:
        """Return `design.durations_ms`."""
        return self.design.durations_ms

    def _make_masks(self, person: Person, layers: Sequence[Layer]) -> list[Layer]:
        """Return a mask for each of the `layers` that end last."""
        end = max((layer.end or () for layer in layers), key=sum)
        masked_layers = [layer for layer in layers if layer.end == end]
        numbers = person.rng.integers(MASK_COUNT, size=len(masked_layers))
        return [
            replace(
                layer,
                name=f"mask {index + 1}" if index else "mask",
                content=self.photos.make_noise_mask(int(numbers[index])),
                start=end,
                end=(*end, self.design.mask_ms),
            )
            for index, layer in enumerate(masked_layers)
        ]

    def _complete_trial(
        self, person: Person, display: Display, cell: ConditionCell, duration_ms: float | None
    ) -> Trial:
        trial = self.make_trial(person, display, cell, duration_ms)
        (question,) = trial.questions
        question = replace(
            question,
            truth=question.options[0 if display.is_positive else 1],
            category=question.category or self.join_labels(display.rows),
            strength=duration_ms or _UNLIMITED_STRENGTH * self.usual_threshold,
        )
        layers = trial.layers
        columns = cell.columns | dict(trial.values)
        if duration_ms:
            columns["duration_ms"] = duration_ms
            if self.design.mask != "none":
                layers += tuple(self._make_masks(person, layers))
        return replace(trial, layers=layers, questions=(question,), values=columns)

    def _make_practice_trials(self, person: Person) -> list[Trial]:
        count = self.experiment.blocks.practice
        durations = self.design.durations_ms
        is_limited = bool(durations) or self._varies_duration
        duration_ms = max([*durations, _MIN_PRACTICE_DURATION_MS]) if is_limited else None
        pool = ImagePool(self._practice_rows, make_rng(self.experiment.seed, "practice displays"))
        displays = [
            self.sample_display(display_type, pool)
            for display_type in self.list_display_types(count)[:count]
        ]
        return [
            self._complete_trial(person, display, INTACT_CELL, duration_ms)
            for display in person.shuffled(displays)
        ]

    def session(self, person: Person) -> Steps[None]:
        """Practise, then run the fixed cells in a random order, then any staircases."""
        yield from person.run_practice(self._make_practice_trials(person))
        trials = [
            self._complete_trial(person, display, *self._cells[(index + person.slot) % self.slots])
            for index, display in enumerate(self.displays)
        ]
        yield from person.run(person.shuffled(trials))

        pool = ImagePool(self._test_rows, person.rng)
        type_sampler = ShuffledSampler(self._display_types, person.rng)

        def make_staircase_trial(cell: ConditionCell) -> Trial:
            display = self.sample_display(type_sampler.sample_item(), pool)
            duration_ms = cell.get_duration(next(iter(self.design.durations_ms), 0))
            return self._complete_trial(person, display, cell, duration_ms or None)

        yield from run_staircases(person, self.conditions, make_staircase_trial, choice_count=2)
