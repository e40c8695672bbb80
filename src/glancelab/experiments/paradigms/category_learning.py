"""Learning four arrangements of three dots from feedback (Van Horn 2011)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from glancelab.errors import GlancelabError
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.person import Person, Steps
from glancelab.experiments.photos import MASK_COUNT
from glancelab.experiments.settings import (
    Degrees,
    Milliseconds,
    PositiveCount,
    Settings,
    setting,
)
from glancelab.experiments.trials import Drawing, Layer, Question, Row, Trial
from glancelab.stimuli.dots import DotMasks, ThreeDots
from glancelab.validation.settings import Several

Ramp = Annotated[Several[Annotated[float, Field(ge=0, le=180)]], Field(min_length=1, max_length=2)]
TestName = Literal["trained", "rotated", "disc", "both", "wedge"]
_COLOURS = {"red": "#d1352b", "blue": "#2f6fde", "green": "#2a9d4b", "yellow": "#f2c511"}
_CLASS_COUNT = len(_COLOURS)


class Stage(Settings):
    """Consecutive blocks of one kind. A setting with two values is interpolated across them."""

    day: PositiveCount = setting(1, "The day on which this stage is run.")
    blocks: PositiveCount = setting(1, "The number of blocks.")
    tests: Several[TestName] = setting(
        (),
        "The conditions mixed in test blocks: trained; rotated (more than 45 degrees from the "
        "trained axis); disc; both; wedge (the angles omitted from training). If empty, the "
        "stage is training, with feedback.",
        ["trained", "disc"],
    )
    duration_ms: Annotated[Several[Milliseconds], Field(max_length=2)] = setting(
        (),
        "The exposure before the mask; two values are those of the first and last block. By "
        "default, the stimulus stays until the response.",
        [3000, 250],
    )
    disc: bool = setting(False, "Draw the dots inside a disc.")
    jaggedness: Ramp = setting(
        (0.0,),
        "The irregularity of the outlines, from 0 to 0.45; two values are those of the first "
        "and last block.",
    )
    rotation: Ramp = setting(
        (0.0,),
        "The range of angles around the trained axis, up to 180 degrees; two values are those of "
        "the first and last block.",
    )

    @property
    def conditions(self) -> tuple[TestName, ...]:
        """The conditions that its blocks mix."""
        return self.tests or ("trained",)


@dataclass(frozen=True)
class _PublishedDesign:
    trials_per_block: int
    stages: list[dict[str, object]]


_DIFFICULT: dict[str, object] = {"disc": True, "jaggedness": 0.25, "rotation": 150}
_SECOND_DAY = {**_DIFFICULT, "day": 2, "duration_ms": 250}
_PUBLISHED_DESIGNS = {
    "1": _PublishedDesign(
        32, [{"blocks": 6}, {"blocks": 10, "tests": ("trained", "rotated", "disc", "both")}]
    ),
    "2": _PublishedDesign(
        20,
        [
            {"duration_ms": 3000, "blocks": 6},
            {"duration_ms": 3000, "disc": True},
            {"duration_ms": 3000, "blocks": 6, "disc": True, "jaggedness": (0.04, 0.25)},
            {**_DIFFICULT, "duration_ms": 3000, "blocks": 7, "rotation": (22, 150)},
            {**_SECOND_DAY, "duration_ms": (3000, 250), "blocks": 10},
            {**_SECOND_DAY, "tests": ("trained", "wedge"), "blocks": 10},
        ],
    ),
    "3": _PublishedDesign(
        40,
        [
            {**_DIFFICULT, "duration_ms": (3000, 250), "blocks": 10},
            {**_SECOND_DAY, "blocks": 5},
            {**_SECOND_DAY, "tests": ("trained", "wedge"), "blocks": 5},
        ],
    ),
    "small-shift": _PublishedDesign(
        40, [{**_DIFFICULT, "blocks": 10, "rotation": 180, "duration_ms": 250}]
    ),
}


class CategoryLearningDesign(Settings):
    """The `[design]` table of `category-learning`."""

    experiment: Literal[1, 2, 3, "small-shift"] = setting(
        1,
        "The experiment of the thesis from which `new` took the stages. With 3, the instructions "
        "include a hint.",
    )
    trials_a_block: PositiveCount = setting(
        16, "Trials per block, balanced over classes and test conditions."
    )
    axes: Several[float] = setting(
        (-50.0, 40.0),
        "The training axes, in degrees from vertical. Each participant is assigned one.",
        min_length=1,
    )
    shift: float = setting(
        0.4, "The displacement of the middle dot, in half-lengths of the group.", gt=0, lt=1
    )
    size_degrees: Degrees = setting(
        14.0, "The width of the image. At 14, the outer dots are 2 to 3 degrees apart."
    )
    mask_ms: Milliseconds = setting(300.0, "The duration of the mask.")
    stages: Several[Stage] = setting(
        (Stage(),), "The training and test stages, in order.", min_length=1
    )


def _interpolate_ramp(
    ramp: tuple[float, ...],
    block: int,
    block_count: int,
    spacing: Callable[[float, float, int], np.ndarray] = np.linspace,
) -> float:
    """Return the value of `ramp` in `block`. A single block gets the final value."""
    value = spacing(ramp[0], ramp[-1], block_count)[block] if block_count > 1 else ramp[-1]
    return round(float(value), 3)


@dataclass(frozen=True)
class _BlockContext:
    """What the trials of one participant's block have in common."""

    axis: float
    # The classes in the order of the colours that name them.
    options: tuple[str, ...]
    stage: Stage
    block: int
    # The number of training trials in earlier blocks.
    feedback_count: int


class CategoryLearning(Paradigm):
    """Four-way category learning with feedback, followed by tests of generalisation."""

    Design = CategoryLearningDesign
    design: CategoryLearningDesign
    is_learned = True
    usual_threshold = 20.0
    model_limitations = (
        "A model has no durations. It learns between blocks, from the trials that gave feedback, "
        "and guesses in the first."
    )

    @classmethod
    def get_preset(
        cls, published: bool, design: Mapping[str, object], path: Path
    ) -> dict[str, object]:
        """Return the stages of `design["experiment"]`, in full or shortened."""
        name = design.get("experiment", 1)
        source = _PUBLISHED_DESIGNS.get(str(name), _PUBLISHED_DESIGNS["1"])
        values = {"display.pixels": 420, "blocks.practice": 0, "experiment": name}
        if name == "small-shift":
            values["shift"] = 0.15
        if published:
            return values | {
                "trials_a_block": source.trials_per_block,
                "stages": source.stages,
                "display.calibration": "blind-spot",
            }
        short_stages = [
            stage | {"blocks": 2 if index == 0 else 1} for index, stage in enumerate(source.stages)
        ]
        return values | {"stages": short_stages, "recruitment.hours_between_days": 0}

    def prepare_design(self) -> None:
        """Validate the axes and the stages."""
        design = self.design
        self.slots = len(design.axes)
        self._get_generator = cache(self._make_generator)
        translate = self.experiment.text.catalog.translate
        self._labels = tuple(translate(f"category_learning.{colour}") for colour in _COLOURS)
        self.instructions = translate("category_learning.instructions")
        if design.experiment == 3:
            self.instructions += "\n\n" + translate("category_learning.hint")
        # Stimulus names hold the axis to six significant digits.
        if len({f"{axis:g}" for axis in design.axes}) < len(set(design.axes)):
            raise self.make_error(
                "design.axes", f"values must differ within six digits; got {list(design.axes)}"
            )
        days = [stage.day for stage in design.stages]
        if days != sorted(days):
            raise self.make_error("design.stages", f"their days must not decrease; got {days}")
        for number, stage in enumerate(design.stages, 1):
            for condition in stage.conditions:
                try:
                    self._get_generator(0, stage, stage.blocks - 1, condition)
                except GlancelabError as error:
                    raise self.make_error(f"design.stages[{number}]", str(error)) from None

    def _make_generator(self, axis: float, stage: Stage, block: int, condition: str) -> ThreeDots:
        rotation = _interpolate_ramp(stage.rotation, block, stage.blocks)
        half_range = rotation // 2
        angle_ranges = {
            "rotated": (46, 134),
            "both": (46, 134),
            "wedge": (half_range + 1, 179 - half_range),
        }
        min_angle, max_angle = angle_ranges.get(condition, (-half_range, half_range))
        if min_angle > max_angle:
            raise GlancelabError(f"rotation = {rotation:g} leaves no wedge to test.")
        return ThreeDots(
            size=self.experiment.display.pixels,
            angles=(axis + min_angle, axis + max_angle),
            disc=stage.disc or condition in ("disc", "both"),
            jaggedness=_interpolate_ramp(stage.jaggedness, block, stage.blocks),
            shift=self.design.shift,
        )

    def _make_mask(self, has_disc: bool, number: int) -> Drawing:
        def draw_mask() -> np.ndarray:
            masks = DotMasks(size=self.experiment.display.pixels, disc=has_disc)
            return masks.draw_stimulus("mask", number, self.experiment.seed).pixels

        suffix = " in a disc" if has_disc else ""
        return Drawing(f"dot mask {number}{suffix}", draw_mask)

    def _make_trial(self, context: _BlockContext, index: int, stimulus_number: int) -> Trial:
        """Return trial `index` of a stage. The class varies fastest, then the condition."""
        stage = context.stage
        condition = stage.conditions[index // _CLASS_COUNT % len(stage.conditions)]
        generator = self._get_generator(context.axis, stage, context.block, condition)
        label = generator.labels[index % _CLASS_COUNT]

        def draw_dots() -> tuple[np.ndarray, Row]:
            stimulus = generator.draw_stimulus(label, stimulus_number, self.experiment.seed)
            columns = {key: stimulus.values[key] for key in ("angle", "along", "across")}
            return stimulus.pixels, columns

        dots = Drawing(f"dots {context.axis:g} {stimulus_number}", draw_dots)
        size = self.design.size_degrees
        columns: Row = {"condition": condition, "disc": generator.disc, "axis": context.axis}
        layers = [Layer("target", dots, size)]
        if stage.duration_ms:
            duration_ms = round(
                _interpolate_ramp(stage.duration_ms, context.block, stage.blocks, np.geomspace)
            )
            columns["duration_ms"] = duration_ms
            mask = self._make_mask(generator.disc, stimulus_number % MASK_COUNT)
            layers = [
                Layer("target", dots, size, end=(duration_ms,)),
                Layer("mask", mask, size, (duration_ms,), (duration_ms, self.design.mask_ms)),
            ]
        columns["jaggedness"] = generator.jaggedness
        # The player receives only the colours; their assignment to classes stays on the server.
        question = Question(
            "categorise",
            options=context.options,
            truth=label,
            labels=self._labels,
            colours=tuple(_COLOURS.values()),
            strength=context.feedback_count + 1,
        )
        return Trial(
            tuple(layers),
            (question,),
            columns,
            begins="space",
            background=float(generator.disc),
            feedback="none" if stage.tests else "lesson",
        )

    def session(self, person: Person) -> Steps[None]:
        """Run the stages in order, with a random assignment of colours to classes."""
        design = self.design
        translate = self.experiment.text.catalog.translate
        axis = design.axes[person.slot]
        options = tuple(person.shuffled(ThreeDots().labels))
        practice_stage = design.stages[0].model_copy(update={"tests": ()})
        context = _BlockContext(axis, options, practice_stage, block=0, feedback_count=0)
        # Negative stimulus numbers keep practice stimuli out of the stages.
        practice_indices = range(self.experiment.blocks.practice)
        yield from person.run_practice(
            [self._make_trial(context, index, -1 - index) for index in practice_indices]
        )
        stimulus_numbers = count()
        feedback_count = 0
        day = design.stages[0].day
        for stage in design.stages:
            if stage.day != day:
                day = stage.day
                yield from person.start_next_day()
            if stage.tests:
                title = translate("category_learning.test_title")
                yield from person.read(title, translate("category_learning.test"))
            for block in range(stage.blocks):
                context = _BlockContext(axis, options, stage, block, feedback_count)
                indices = range(block * design.trials_a_block, (block + 1) * design.trials_a_block)
                trials = [
                    self._make_trial(context, index, next(stimulus_numbers)) for index in indices
                ]
                phase = "test" if stage.tests else "training"
                yield from person.block(person.shuffled(trials), phase)
                if not stage.tests:
                    feedback_count += len(trials)
