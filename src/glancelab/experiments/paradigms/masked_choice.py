"""A brief, masked photograph, then a choice among categories (Renninger and Malik 2004)."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from glancelab.analysis.level_variables import LEVEL_VARIABLES
from glancelab.experiments.conditions import INTACT_CELL, ConditionCell
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.person import Person, Steps
from glancelab.experiments.photos import MASK_COUNT
from glancelab.experiments.sampling import ShuffledSampler, interleave_groups
from glancelab.experiments.settings import (
    Degrees,
    Milliseconds,
    NonNegativeCount,
    PositiveCount,
    Settings,
    setting,
)
from glancelab.experiments.staircase_rules import LevelStaircaseRule
from glancelab.experiments.staircases import StaircaseSpec, make_staircase_specs, run_staircases
from glancelab.experiments.trials import CROSS, Drawing, Layer, Question, Times, Trial
from glancelab.validation.settings import Several


class _Cell(NamedTuple):
    duration_ms: float
    condition: ConditionCell

    def get_factor(self, name: str) -> object:
        """Return the value of a factor that `between_people` may name."""
        if name == "duration":
            return self.duration_ms
        if name == "condition":
            return self.condition.name
        return getattr(self.condition.degradation, name)


FactorName = Literal[
    "duration",
    "condition",
    "match_spectrum",
    "match_luminance",
    "low_pass",
    "high_pass",
    "phase_coherence",
    "contrast",
    "noise",
    "negative",
    "upside_down",
]
_MIN_PRACTICE_DURATION_MS = 200
_MIN_MASK_SOURCE_COUNT = 4


class MaskedChoiceDesign(Settings):
    """The `[design]` table of `masked-choice`."""

    images: str | None = setting(
        None, "A directory of class directories, or a CSV file of images and labels."
    )
    images_a_class: PositiveCount | None = setting(
        None, "Test images per class, each shown once. By default, all but the practice images.", 20
    )
    spare_images: NonNegativeCount = setting(
        0, "Images per class that are kept out of the test, to replace voided trials."
    )
    only: Several[str] = setting(
        (), "Restrict the test to these images, named as in the column `source_image`.", ["a.jpg"]
    )
    durations_ms: Several[Milliseconds] = setting(
        (33.0, 67.0, 133.0),
        "The exposure durations, from the image's onset to the mask's.",
        min_length=1,
    )
    between_people: Several[FactorName] = setting(
        (),
        "The factors that vary only between participants: duration, condition, or a degradation "
        "such as noise.",
        ["duration"],
    )
    choices: int = setting(2, "The number of categories offered in a trial.", ge=2, le=20)
    size_degrees: Degrees = setting(8.0, "The width of a photograph.")
    aspect: float = setting(1.0, "Width divided by height of the central crop.", ge=0.1, le=10)
    cross_ms: Milliseconds = setting(500.0, "The duration of the fixation cross.")
    mask: Literal["jumbled", "noise", "none"] = setting(
        "jumbled", "The type of mask: jumbled (tiles of photographs), noise or none."
    )
    mask_ms: Milliseconds = setting(500.0, "The duration of the mask.")
    timeout_ms: Milliseconds | None = setting(
        None, "The time allowed for a response; a timeout counts as an error.", 3000
    )
    staircase: LevelStaircaseRule | None = Field(
        None,
        description="Replaces the fixed durations with interleaved staircases, one per condition. "
        "A condition may have its own [conditions.staircase].",
    )


class MaskedChoice(Paradigm):
    """Forced-choice categorisation of masked photographs, at fixed or adaptive levels."""

    Design = MaskedChoiceDesign
    design: MaskedChoiceDesign
    staircase_variables = tuple(LEVEL_VARIABLES)

    @classmethod
    def get_preset(
        cls, published: bool, design: Mapping[str, object], path: Path
    ) -> dict[str, object]:
        """Return the short or the published settings."""
        if not published:
            return {"images_a_class": 3}
        return {
            "durations_ms": (37, 50, 62, 69),
            "between_people": "duration",
            "spare_images": 2,
            "display.colour": False,
            "display.calibration": "blind-spot",
            "blocks.practice": 10,
            "blocks.size": 90,
        }

    def prepare_design(self) -> None:
        """Read and divide the photographs, and list the cells of the design."""
        design = self.design
        self.photos = self.read_photos(design.images, design.aspect)
        class_count = len(self.photos.classes)
        if class_count < design.choices:
            raise self.make_error(
                "design.choices",
                f"the images have only {class_count} classes, for {design.choices} choices",
            )
        if unknown_names := set(design.only) - set(self.photos.names):
            raise self.make_error("design.only", f"there is no image {min(unknown_names)!r}")
        self._split_photos()
        self._cells = [
            _Cell(duration_ms, condition)
            for index, duration_ms in enumerate(design.durations_ms)
            for condition in self.conditions
            if index == 0 or not condition.staircase
        ]
        self.slots = len(self._cells)
        self.instructions = self.experiment.text.catalog.translate("masked_choice.instructions")

    def _split_photos(self) -> None:
        """Select the test images. The others serve for practice, masks and replacements."""
        design = self.design
        photos = self.photos
        practice_count = self.experiment.blocks.practice
        practice_per_class = math.ceil(practice_count / len(photos.classes))
        self.test_rows_by_class = {}
        self._spare_rows_by_class = {}
        for label, rows in photos.rows_by_class.items():
            if design.only:
                test_rows = [row for row in rows if photos.names[row] in design.only]
            else:
                max_count = max(len(rows) - practice_per_class - design.spare_images, 1)
                test_rows = rows[: min(design.images_a_class or max_count, max_count)]
            test_row_set = set(test_rows)
            self.test_rows_by_class[label] = test_rows
            self._spare_rows_by_class[label] = [row for row in rows if row not in test_row_set]
        spare_rows = interleave_groups(self._spare_rows_by_class.values())
        if len(spare_rows) < practice_count:
            raise self.make_error(
                "blocks.practice",
                f"only {len(spare_rows)} images are left for {practice_count} practice trials",
            )
        self._practice_rows = spare_rows[:practice_count]
        # Tiles of a test image would reveal it, so they are used only if there are too few others.
        has_enough = len(spare_rows) >= _MIN_MASK_SOURCE_COUNT
        self._mask_source_rows = spare_rows if has_enough else list(range(len(photos.names)))

    def list_durations(self) -> Iterable[float]:
        """Return the duration of each cell."""
        return [cell.duration_ms for cell in self._cells]

    def _list_cells(self, slot: int) -> list[_Cell]:
        """Return the cells that have the levels of `slot` on every between-participant factor."""
        slot_cell = self._cells[slot]
        factors = self.design.between_people
        return [
            cell
            for cell in self._cells
            if all(cell.get_factor(name) == slot_cell.get_factor(name) for name in factors)
        ]

    def _list_foils(self, row: int) -> list[str]:
        """Return image `row`'s fixed foils. A class's images cycle through the other classes."""
        classes = self.photos.classes
        label = self.photos.get_label(row)
        class_index = classes.index(label)
        other_classes = classes[class_index + 1 :] + classes[:class_index]
        foil_count = self.design.choices - 1
        start = self.photos.rows_by_class[label].index(row) * foil_count
        return [other_classes[(start + index) % len(other_classes)] for index in range(foil_count)]

    def _sample_mask(self, person: Person) -> Drawing:
        number = int(person.rng.integers(MASK_COUNT))
        if self.design.mask == "noise":
            return self.photos.make_noise_mask(number)
        return self.photos.make_jumbled_mask(number, self._mask_source_rows)

    def _make_trial(self, person: Person, row: int, cell: _Cell) -> Trial:
        design = self.design
        label = self.photos.get_label(row)
        options = [label, *self._list_foils(row)]
        options = person.shuffled(options) if len(options) == 2 else sorted(options)
        width = design.size_degrees
        height = width / design.aspect
        onset = (design.cross_ms,)
        offset = (*onset, cell.duration_ms)
        target = self.photos.make_drawing(row, cell.condition)
        layers = [
            Layer("cross", CROSS, 0.6, end=onset),
            Layer("target", target, width, onset, offset, height=height),
        ]
        end: Times = offset
        if design.mask != "none":
            end = (*offset, design.mask_ms)
            mask = self._sample_mask(person)
            layers.append(Layer("mask", mask, width, offset, end, height=height))
        question = Question(
            "categorise",
            options=tuple(options),
            truth=label,
            labels=tuple(option.replace("_", " ") for option in options),
            opens=end,
            timeout_ms=design.timeout_ms,
            strength=cell.duration_ms,
        )
        columns = cell.condition.columns | {"duration_ms": cell.duration_ms}
        return Trial(tuple(layers), (question,), columns)

    def session(self, person: Person) -> Steps[None]:
        """Practise at a long duration, then run the fixed levels, then the staircases."""
        practice_cell = _Cell(max(*self.list_durations(), _MIN_PRACTICE_DURATION_MS), INTACT_CELL)
        yield from person.run_practice(
            [self._make_trial(person, row, practice_cell) for row in self._practice_rows]
        )
        # Staircases reuse the test images, which must be new in the fixed trials.
        yield from self._run_fixed_levels(person)
        if self.is_adaptive:
            yield from self._run_staircases(person)

    def _run_fixed_levels(self, person: Person) -> Steps[None]:
        """Show each test image once. A voided trial is replaced with an unused image, if any."""
        cells = [cell for cell in self._list_cells(person.slot) if not cell.condition.staircase]
        if not cells:
            return
        test_rows = [row for rows in self.test_rows_by_class.values() for row in rows]
        # Slots that have the same cells assign each image to a different one.
        slot_cell = self._cells[person.slot]
        shift = cells.index(slot_cell) if slot_cell in cells else person.slot
        assignments = [
            (row, cells[(index + shift) % len(cells)]) for index, row in enumerate(test_rows)
        ]
        unused_rows_by_class = {
            label: [row for row in rows if row not in self._practice_rows]
            for label, rows in self._spare_rows_by_class.items()
        }

        def make_replacement(voided_trial: Trial) -> Trial | None:
            unused_rows = unused_rows_by_class[str(voided_trial.questions[0].truth)]
            if not unused_rows:
                return None
            columns = voided_trial.values
            cell = _Cell(columns["duration_ms"], self.find_condition(columns))
            return self._make_trial(person, unused_rows.pop(), cell)

        trials = [self._make_trial(person, row, cell) for row, cell in person.shuffled(assignments)]
        yield from person.run(trials, again=make_replacement)

    def _list_staircase_rows(self) -> list[int]:
        names = self.photos.names
        rows = [row for row in range(len(names)) if row not in self._practice_rows]
        return [row for row in rows if names[row] in self.design.only] or rows

    def list_staircases(self, slot: int) -> list[StaircaseSpec]:
        """Return one staircase per adaptive condition of `slot`, on a 60 Hz screen."""
        if not self.is_adaptive:
            return []
        conditions = [cell.condition for cell in self._list_cells(slot)]
        images = [self.photos.names[row] for row in self._list_staircase_rows()]
        return make_staircase_specs(conditions, images, self.design.choices)

    def _run_staircases(self, person: Person) -> Steps[None]:
        """Interleave the conditions' staircases. An image repeats only after all were shown."""
        sampler = ShuffledSampler(self._list_staircase_rows(), person.rng)

        def make_trial(condition: ConditionCell) -> Trial:
            cell = _Cell(condition.get_duration(self.design.durations_ms[0]), condition)
            return self._make_trial(person, sampler.sample_item(), cell)

        conditions = [cell.condition for cell in self._list_cells(person.slot)]
        yield from run_staircases(person, conditions, make_trial, self.design.choices)
