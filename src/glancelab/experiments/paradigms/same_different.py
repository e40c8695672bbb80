"""Two photographs, which are or are not the same image, or of the same class."""

from typing import Literal

from glancelab.experiments.conditions import ConditionCell
from glancelab.experiments.paradigms.detection_task import (
    DetectionTask,
    DetectionTaskDesign,
    Display,
    DisplayType,
    ImagePool,
)
from glancelab.experiments.paradigms.photo_task import ROW_SPACING, make_cross
from glancelab.experiments.person import Person
from glancelab.experiments.settings import Degrees, Milliseconds, setting
from glancelab.experiments.trials import Question, Trial


class SameDifferentDesign(DetectionTaskDesign):
    """The `[design]` table of `same-different`."""

    same: Literal["class", "image"] = setting(
        "class",
        "What a same pair shares: class (two images of one class, against two classes) or image "
        "(one image twice, against two images of one class).",
    )
    presentation: Literal["sequential", "simultaneous"] = setting(
        "sequential", "The images appear one after the other (sequential) or side by side."
    )
    first_ms: Milliseconds = setting(
        500.0, "The duration of the first image of a sequence. durations_ms applies to the second."
    )
    gap_ms: Milliseconds = setting(500.0, "The blank interval within a sequence.")
    timeout_ms: Milliseconds | None = setting(
        None, "The time allowed for a response; a timeout counts as an error.", 3000
    )
    size_degrees: Degrees = setting(6.0, "The width of a photograph.")


class SameDifferent(DetectionTask):
    """Same-different discrimination. Conditions degrade the second image only."""

    Design = SameDifferentDesign
    design: SameDifferentDesign

    def prepare_task(self) -> None:
        """Check that different pairs exist."""
        same = self.design.same
        if same == "class" and len(self.rows_by_class) < 2:
            raise self.make_error(
                "design.same", '"class" needs 2 classes, and there is 1; add one, or use "image"'
            )
        self.instructions = self.translate_text(f"same_different.{same}_instructions")

    def sample_display(self, display_type: DisplayType, pool: ImagePool) -> Display:
        """Return a pair. Classes are equally likely, so one image does not predict the answer."""
        labels = list(pool.rows_by_class)
        label, *other_labels = (labels[index] for index in pool.rng.permutation(len(labels))[:2])
        first = pool.sample_rows([label])
        is_same = display_type.is_positive
        if self.design.same == "image" and is_same:
            second = first
        elif self.design.same == "image" or is_same:
            second = pool.sample_rows([label], excluded=first)
        else:
            second = pool.sample_rows(other_labels)
        return Display(is_same, (*first, *second))

    def make_trial(
        self, person: Person, display: Display, cell: ConditionCell, duration_ms: float | None
    ) -> Trial:
        """Return a trial whose response time runs from the second image's onset."""
        design = self.design
        size = design.size_degrees
        onset = (design.cross_ms,)
        first = self.photos.make_drawing(display.rows[0])
        second = self.photos.make_drawing(display.rows[1], cell)
        if design.presentation == "sequential":
            first_layer = self.make_layer("first", first, size, onset, design.first_ms)
            second_onset = (*onset, design.first_ms, design.gap_ms)
            second_layer = self.make_layer("second", second, size, second_onset, duration_ms)
        else:
            x = float(person.rng.choice([-1, 1])) * ROW_SPACING * size / 2
            first_layer = self.make_layer("first", first, size, onset, duration_ms, (x, 0))
            second_layer = self.make_layer("second", second, size, onset, duration_ms, (-x, 0))
        options = ("same", "different")
        is_by_class = design.same == "class"
        question = Question(
            "same-different",
            options=options,
            labels=tuple(self.translate_text(f"same_different.{option}") for option in options),
            opens=second_layer.start,
            timeout_ms=design.timeout_ms,
            # The player measures the exposure of the layer that is named first.
            targets=("second", "first"),
            operation="same-class" if is_by_class else "same-image",
        )
        columns = {"category": self.join_labels(display.rows)} if is_by_class else {}
        return Trial((make_cross(onset), first_layer, second_layer), (question,), columns)
