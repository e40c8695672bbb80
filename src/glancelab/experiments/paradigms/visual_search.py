"""Deciding whether an array of photographs contains one of a target class."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from glancelab.experiments.conditions import ConditionCell
from glancelab.experiments.paradigms.detection_task import (
    DetectionTask,
    DetectionTaskDesign,
    Display,
    DisplayType,
    ImagePool,
)
from glancelab.experiments.paradigms.photo_task import make_cross
from glancelab.experiments.person import Person
from glancelab.experiments.settings import Degrees, Milliseconds, setting
from glancelab.experiments.trials import Question, Trial
from glancelab.validation.settings import Several

_MAX_SET_SIZE = 36
# The size of a grid cell, in image sizes. The excess is the range of the positional jitter.
_GRID_PITCH = 1.25
# The grid has about this many columns per row, like a screen.
_GRID_ASPECT = 1.5


class VisualSearchDesign(DetectionTaskDesign):
    """The `[design]` table of `visual-search`."""

    targets: Several[str] = setting(
        (), "The classes to search for. By default, the first class.", ["face"]
    )
    set_sizes: Several[Annotated[int, Field(ge=1, le=_MAX_SET_SIZE)]] = setting(
        (4, 8, 12), "The numbers of images in a display.", min_length=1
    )
    layout: Literal["grid", "ring"] = setting(
        "grid", "The positions: random cells of a jittered grid, or evenly spaced on a ring."
    )
    radius_degrees: Degrees = setting(6.0, "The eccentricity of the ring.")
    size_degrees: Degrees = setting(2.5, "The width of a photograph.")
    timeout_ms: Milliseconds | None = setting(
        None, "The time allowed for a response; a timeout counts as an error.", 5000
    )


class VisualSearch(DetectionTask):
    """Present/absent search. Half of the displays of each set size have one target."""

    Design = VisualSearchDesign
    design: VisualSearchDesign
    model_limitations = (
        "A model classifies each item separately, at full resolution, and has no response time."
    )

    @classmethod
    def get_preset(
        cls, published: bool, design: Mapping[str, object], path: Path
    ) -> dict[str, object]:
        """Return the settings of a full-length or a short session."""
        return super().get_preset(published, design, path) if published else {"trials_per_cell": 4}

    def prepare_task(self) -> None:
        """Select the target classes, and check that the items of a ring cannot overlap."""
        design = self.design
        self._targets, self._distractors = self.split_targets(design.targets)
        max_size = max(design.set_sizes)
        diagonal = math.hypot(design.size_degrees, design.size_degrees / design.aspect)
        min_radius = diagonal / (2 * math.sin(math.pi / max_size)) if max_size > 1 else 0
        if design.layout == "ring" and design.radius_degrees < min_radius:
            raise self.make_error(
                "design.radius_degrees",
                f"{max_size} images of {design.size_degrees:g}° overlap on a ring of "
                f"{design.radius_degrees:g}°; use at least {math.ceil(10 * min_radius) / 10:g}",
            )
        self.instructions = self.translate_text(
            "visual_search.instructions", targets=self.format_class_names(self._targets)
        )

    def list_display_types(self, trial_count: int) -> list[DisplayType]:
        """Return `trial_count` displays of each set size, alternately present and absent."""
        return [
            DisplayType((index + size_index) % 2 == 0, set_size)
            for index in range(trial_count)
            for size_index, set_size in enumerate(dict.fromkeys(self.design.set_sizes))
        ]

    def _sample_positions(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return the (count, 2) centres in degrees, in a random order."""
        design = self.design
        if design.layout == "ring":
            angles = 2 * np.pi * (rng.permutation(count) + rng.random()) / count
            return design.radius_degrees * np.column_stack([np.cos(angles), np.sin(angles)])
        max_size = max(design.set_sizes)
        row_count = max(round(math.sqrt(max_size / _GRID_ASPECT)), 1)
        shape = np.array([math.ceil(max_size / row_count), row_count])
        cells = np.column_stack(np.divmod(rng.permutation(shape.prod())[:count], row_count))
        # Neighbours stay at least a twentieth of an image apart.
        jitter = (_GRID_PITCH - 1.05) * (rng.random((count, 2)) - 0.5)
        image_size = design.size_degrees * np.array([1, 1 / design.aspect])
        return image_size * (_GRID_PITCH * (cells - (shape - 1) / 2) + jitter)

    def sample_display(self, display_type: DisplayType, pool: ImagePool) -> Display:
        """Return the items and their positions. A target, if there is one, is the first item."""
        is_present, set_size = display_type
        rows = pool.sample_rows(self._targets) if is_present else []
        rows += pool.sample_rows(self._distractors, set_size - len(rows))
        positions = self._sample_positions(set_size, pool.rng).round(3).tolist()
        return Display(is_present, tuple(rows), tuple((x, y) for x, y in positions))

    def make_trial(
        self, person: Person, display: Display, cell: ConditionCell, duration_ms: float | None
    ) -> Trial:
        """Return a trial whose response time runs from the array's onset."""
        design = self.design
        onset = (design.cross_ms,)
        # In order of position, so that the player's data do not reveal which item is the target.
        items = sorted(zip(display.positions, display.rows, strict=True))
        layers = [
            self.make_layer(
                f"item {number}",
                self.photos.make_drawing(row, cell),
                design.size_degrees,
                onset,
                duration_ms,
                position,
            )
            for number, (position, row) in enumerate(items, 1)
        ]
        options = ("present", "absent")
        question = Question(
            "search",
            options=options,
            labels=tuple(self.translate_text(f"visual_search.{option}") for option in options),
            opens=onset,
            timeout_ms=design.timeout_ms,
            targets=tuple(layer.name for layer in layers),
            category=self.join_labels([row for _, row in items]),
            classes={"present": self._targets, "absent": self._distractors},
        )
        columns: dict[str, float] = {"set_size": len(layers)}
        if display.is_positive:
            columns["target_x"], columns["target_y"] = display.positions[0]
        return Trial((make_cross(onset), *layers), (question,), columns)
