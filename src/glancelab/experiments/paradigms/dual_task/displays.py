"""The central letters, and the peripheral tasks with letters and discs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

import numpy as np

from glancelab.compute.seeds import make_rng
from glancelab.experiments.catalog import Catalog
from glancelab.experiments.paradigms.dual_task.design import DualTaskDesign
from glancelab.experiments.trials import Drawing, Layer, Question, Row, Times
from glancelab.stimuli.letters import draw_disc, draw_letters

CENTRAL_DEGREES = 2.6
_SHAPE_DEGREES = 1.5
# The size of a peripheral letter, as a fraction of its image.
_LETTER_FRACTION = 0.7
# Eight positions on a ring, and the centre, as x + iy in degrees.
_CENTRAL_POSITIONS = np.append(0.9 * np.exp(2j * np.pi * np.arange(8) / 8), 0)
_FOUR_DISC_OFFSETS = 0.55 * _SHAPE_DEGREES * np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])
_ROTATION_CONDITIONS = ("random", "fixed", "upright")


def make_central_letters(has_odd_letter: bool, number: int, seed: int) -> tuple[Drawing, Drawing]:
    """Return display `number` of five rotated Ts or Ls, and the Fs that mask it."""

    def draw_display(is_mask: bool) -> np.ndarray:
        rng = make_rng(seed, "letters", has_odd_letter, number)
        common_letter, odd_letter = rng.permutation(["T", "L"])
        last_letter = odd_letter if has_odd_letter else common_letter
        letters = "FFFFF" if is_mask else common_letter * 4 + last_letter
        centres = rng.permutation(_CENTRAL_POSITIONS)[:5] / CENTRAL_DEGREES
        angles = rng.uniform(0, 360, 5)
        return draw_letters(letters, list(centres), list(angles), 0.4 / CENTRAL_DEGREES, 160)

    name = f"letters {'different' if has_odd_letter else 'same'} {number}"
    display = Drawing(name, partial(draw_display, False))
    mask = Drawing(f"{name} masked", partial(draw_display, True))
    return display, mask


@dataclass(frozen=True)
class BlockSpec:
    """The index of a block within its phase, and whether it shows the training stimuli."""

    index: int
    uses_training_stimuli: bool


@dataclass(frozen=True)
class PeripheralItem:
    """An image and its mask at `position`, which is x + iy in degrees."""

    image: Drawing
    mask: Drawing
    position: complex


@dataclass(frozen=True)
class PeripheralDisplay:
    """One trial's peripheral items. `classes` and `category` are as in `Question`."""

    has_target: bool
    items: list[PeripheralItem]
    columns: Row
    classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    category: str | None = None


class PeripheralTask(ABC):
    """Samples one participant's peripheral displays from `rng`."""

    # The width and height of an item.
    size_degrees: ClassVar[tuple[float, float]]
    # Whether an item is shown for `exposure_ms`, rather than until its mask.
    has_fixed_exposure: ClassVar[bool] = False

    def __init__(self, design: DualTaskDesign, rng: np.random.Generator) -> None:
        self.design = design
        self.rng = rng

    @abstractmethod
    def describe_target(self, block: BlockSpec, catalog: Catalog) -> str:
        """Return the phrase that names the target in the block's instructions."""

    @abstractmethod
    def make_examples(self, block: BlockSpec) -> dict[str, Drawing]:
        """Return a "target" and a "distractor" for the instructions. This draws no randomness."""

    @abstractmethod
    def sample_display(self, block: BlockSpec, has_target: bool, is_odd: bool) -> PeripheralDisplay:
        """Return a display. `is_odd` selects the second of two conditions within a block."""

    def sample_position(self) -> complex:
        """Return a random position at the design's eccentricity, as x + iy in degrees."""
        return self.design.eccentricity_degrees * np.exp(2j * np.pi * self.rng.random())

    def make_layers(
        self, display: PeripheralDisplay, onset: Times, soa_ms: float, latest_mask_onset: Times
    ) -> list[Layer]:
        """Return the layers "target N" and "mask N" for each item N of `display`."""
        mask_onset = (*onset, soa_ms)
        mask_offset = (*mask_onset, self.design.mask_ms)
        offset = (*onset, self.design.exposure_ms) if self.has_fixed_exposure else mask_onset
        width, height = self.size_degrees
        layers = []
        for index, item in enumerate(display.items):
            make_layer = partial(
                Layer, width=width, height=height, x=item.position.real, y=item.position.imag
            )
            layers += [
                make_layer(f"target {index}", item.image, start=onset, end=offset),
                make_layer(
                    f"mask {index}",
                    item.mask,
                    start=mask_onset,
                    end=mask_offset,
                    latest=latest_mask_onset,
                ),
            ]
        return layers

    def make_question(self, display: PeripheralDisplay, onset: Times, soa_ms: float) -> Question:
        """Return the go/no-go question about `display`."""
        return Question(
            "peripheral",
            "release",
            options=("yes", "no"),
            truth="yes" if display.has_target else "no",
            opens=onset,
            timeout_ms=self.design.release_ms,
            targets=tuple(f"target {index}" for index in range(len(display.items))),
            mask="mask 0",
            category=display.category,
            classes=display.classes,
            strength=soa_ms,
            values={**display.columns, "duration_ms": soa_ms},
        )


def _make_letter(letter: str, angle: int) -> Drawing:
    draw = partial(draw_letters, letter, [0], [angle], _LETTER_FRACTION, 128)
    return Drawing(f"{letter} at {angle}", draw)


def _make_disc(is_target: bool) -> Drawing:
    name = "red-green disc" if is_target else "green-red disc"
    return Drawing(name, partial(draw_disc, is_target, 96))


class LetterTask(PeripheralTask):
    """Discriminating a rotated L from a rotated T."""

    size_degrees = (_SHAPE_DEGREES / _LETTER_FRACTION, _SHAPE_DEGREES / _LETTER_FRACTION)

    def describe_target(self, block: BlockSpec, catalog: Catalog) -> str:
        """Return the phrase for the letter L."""
        return catalog.translate("dual_task.target_letter")

    def make_examples(self, block: BlockSpec) -> dict[str, Drawing]:
        """Return a rotated L and a rotated T."""
        return {"target": _make_letter("L", 20), "distractor": _make_letter("T", 20)}

    def sample_display(self, block: BlockSpec, has_target: bool, is_odd: bool) -> PeripheralDisplay:
        """Return one letter, at a random angle unless the block fixes it."""
        condition = "random"
        if self.design.variant == "letter-rotations" and not block.uses_training_stimuli:
            condition = _ROTATION_CONDITIONS[block.index % len(_ROTATION_CONDITIONS)]
        # Drawn in every condition: stored sessions replay this sequence of draws.
        random_angle = 10 * int(self.rng.integers(36))
        angle = {"random": random_angle, "fixed": 130, "upright": 0}[condition]
        image = _make_letter("L" if has_target else "T", angle)
        item = PeripheralItem(image, _make_letter("F", angle), self.sample_position())
        return PeripheralDisplay(has_target, [item], {"condition": condition})


class DiscTask(PeripheralTask):
    """Discriminating a red-green disc from its mirror image."""

    size_degrees = (_SHAPE_DEGREES, _SHAPE_DEGREES)

    def describe_target(self, block: BlockSpec, catalog: Catalog) -> str:
        """Return the phrase for the red-green disc."""
        return catalog.translate("dual_task.target_disc")

    def make_examples(self, block: BlockSpec) -> dict[str, Drawing]:
        """Return the disc and its mirror image."""
        return {"target": _make_disc(True), "distractor": _make_disc(False)}

    def sample_display(self, block: BlockSpec, has_target: bool, is_odd: bool) -> PeripheralDisplay:
        """Return one disc, or four identical ones in the odd trials of "four-discs"."""
        image = _make_disc(has_target)
        mask = Drawing("disc mask", partial(draw_disc, None, 96))
        has_four = self.design.variant == "four-discs" and is_odd
        positions = self.sample_position() + (_FOUR_DISC_OFFSETS if has_four else np.zeros(1))
        items = [PeripheralItem(image, mask, position) for position in positions]
        return PeripheralDisplay(has_target, items, {"condition": "four" if has_four else "one"})
