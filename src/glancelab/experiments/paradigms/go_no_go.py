"""A flashed photograph, to which one responds only if it is a target (Thorpe et al. 1996)."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from glancelab.compute.context import issue_warning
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


class GoNoGoDesign(DetectionTaskDesign):
    """The `[design]` table of `go-no-go`."""

    durations_ms: Several[Milliseconds] = setting((33.0,), "The exposure durations.", min_length=1)
    targets: Several[str] = setting(
        (), "The classes to respond to. By default, the first class.", ["animal"]
    )
    target_fraction: float = setting(0.5, "The fraction of trials with a target.", gt=0, lt=1)
    response: Literal["press", "release"] = setting(
        "press", "The go response: press a button, or release one that is held."
    )
    timeout_ms: Milliseconds = setting(
        1000.0, "The time from the image's onset within which a response counts as go."
    )
    jitter_ms: Annotated[float, Field(ge=0, le=60_000)] = setting(
        400.0, "The cross lasts up to this much longer, so that the onset is unpredictable."
    )
    size_degrees: Degrees = setting(8.0, "The width of a photograph.")


class GoNoGo(DetectionTask):
    """Speeded detection of a target class in flashed photographs."""

    Design = GoNoGoDesign
    design: GoNoGoDesign
    usual_threshold = 20.0

    @classmethod
    def get_preset(
        cls, published: bool, design: Mapping[str, object], path: Path
    ) -> dict[str, object]:
        """Return the short settings, or Thorpe, Fize and Marlot's exposure and response."""
        values = super().get_preset(published, design, path)
        return values | {"durations_ms": (20,), "response": "release"} if published else values

    def prepare_task(self) -> None:
        """Select the target classes, and name them in the instructions."""
        design = self.design
        self._targets, self._distractors = self.split_targets(design.targets)
        types = self.list_display_types(design.trials_per_cell)
        if len(set(types)) < 2:
            raise self.make_error(
                "design.target_fraction",
                f"{design.target_fraction:g} of {design.trials_per_cell} trials per cell leaves no "
                "go or no no-go trial; increase trials_per_cell",
            )
        self.instructions = self.translate_text(
            f"go_no_go.{design.response}_instructions",
            targets=self.format_class_names(self._targets),
        )

    def prepare_design(self) -> None:
        """Draw the displays, and warn if a participant would see an image twice."""
        super().prepare_design()
        image_count = len({display.rows for display in self.displays})
        if image_count < len(self.displays):
            issue_warning(
                f"The {len(self.displays):,} test trials have only {image_count:,} different "
                "images, so some repeat. Add images, or lower design.trials_per_cell."
            )

    def list_display_types(self, trial_count: int) -> list[DisplayType]:
        """Return go trials in the proportion `target_fraction`, and then no-go trials."""
        go_count = round(trial_count * self.design.target_fraction)
        return [DisplayType(index < go_count) for index in range(trial_count)]

    def sample_display(self, display_type: DisplayType, pool: ImagePool) -> Display:
        """Return one target or one distractor."""
        labels = self._targets if display_type.is_positive else self._distractors
        return Display(display_type.is_positive, tuple(pool.sample_rows(labels)))

    def make_trial(
        self, person: Person, display: Display, cell: ConditionCell, duration_ms: float | None
    ) -> Trial:
        """Return a trial whose response time runs from the image's onset."""
        design = self.design
        onset = (round(design.cross_ms + design.jitter_ms * person.rng.random(), 1),)
        drawing = self.photos.make_drawing(display.rows[0], cell)
        target = self.make_layer("target", drawing, design.size_degrees, onset, duration_ms)
        question = Question(
            "go-no-go",
            kind=design.response,
            options=("go", "no-go"),
            labels=(self.translate_text("go_no_go.go"), self.translate_text("go_no_go.no_go")),
            opens=onset,
            timeout_ms=design.timeout_ms,
            classes={"go": self._targets, "no-go": self._distractors},
        )
        return Trial(
            (make_cross(onset), target),
            (question,),
            {"category": self.join_labels(display.rows)},
            begins="hold" if design.response == "release" else "auto",
        )
