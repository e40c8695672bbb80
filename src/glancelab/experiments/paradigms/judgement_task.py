"""The procedure of the tasks that have no correct answer: everyone judges the same stimuli."""

from collections.abc import Iterable
from dataclasses import replace

from glancelab.data.trial_table import TARGET_NAMES
from glancelab.experiments.conditions import INTACT_CELL, ConditionCell
from glancelab.experiments.paradigms.photo_task import (
    ROW_SPACING,
    PhotoTask,
    PhotoTaskDesign,
    make_cross,
)
from glancelab.experiments.person import Person, Steps
from glancelab.experiments.sampling import interleave_groups
from glancelab.experiments.settings import Degrees, Milliseconds, PositiveCount, setting
from glancelab.experiments.trials import Question, Trial

# The rows of the images of one trial, in ascending order.
type Stimulus = tuple[int, ...]


class JudgementTaskDesign(PhotoTaskDesign):
    """The keys of `[design]` that every `JudgementTask` has."""

    image_count: PositiveCount | None = setting(
        None, "The number of images, taken from the classes in turn. By default, all.", 20
    )
    repeats: PositiveCount = setting(1, "How often each stimulus is judged in each condition.")
    duration_ms: Milliseconds | None = setting(
        None, "The exposure duration. By default, the images stay until the response.", 500
    )
    size_degrees: Degrees = setting(6.0, "The width of a photograph.")


class JudgementTask(PhotoTask):
    """A task in which each participant judges every stimulus in every condition.

    A subclass defines `list_stimuli` and `make_question`.
    """

    design: JudgementTaskDesign
    model_limitations = "A model judges by its own features or classes, whatever the prompt says."

    def list_stimuli(self, rows: list[int]) -> list[Stimulus]:
        """Validate the subclass's settings, and return the stimuli made of the images `rows`."""
        raise NotImplementedError

    def make_question(self, stimulus: Stimulus, layer_names: tuple[str, ...]) -> Question:
        """Return the question about `stimulus`. `layer_names` are in order from left to right."""
        raise NotImplementedError

    def prepare_design(self) -> None:
        """Select the images, and list the stimuli."""
        super().prepare_design()
        rows = interleave_groups(self.rows_by_class.values())[: self.design.image_count]
        self.stimuli = self.list_stimuli(sorted(rows))
        self.check_stimulus_count(len(self.stimuli))

    def check_stimulus_count(self, stimulus_count: int) -> None:
        """Raise `GlancelabError` if there is no stimulus, or if there are too many trials."""
        if stimulus_count == 0:
            raise self.make_error("design.image_count", "there are too few images for one trial")
        trial_count = stimulus_count * self.design.repeats * len(self.conditions)
        self.check_trial_count("design.image_count", trial_count)

    def list_durations(self) -> Iterable[float]:
        """Return the exposure duration, if there is one."""
        return filter(None, [self.design.duration_ms])

    def _make_trial(self, person: Person, stimulus: Stimulus, cell: ConditionCell) -> Trial:
        """Return a trial with shuffled positions. Its `stimulus` is the same for everyone."""
        design = self.design
        onset = (design.cross_ms,)
        names = TARGET_NAMES[: len(stimulus)] if len(stimulus) > 1 else ("target",)
        shuffled_names = tuple(person.shuffled(names))
        layers = []
        for name, row in zip(names, stimulus, strict=True):
            offset = shuffled_names.index(name) - (len(names) - 1) / 2
            position = (ROW_SPACING * design.size_degrees * offset, 0.0)
            drawing = self.photos.make_drawing(row, cell)
            layers.append(
                self.make_layer(
                    name, drawing, design.size_degrees, onset, design.duration_ms, position
                )
            )
        question = replace(
            self.make_question(stimulus, shuffled_names),
            opens=onset,
            targets=names,
            category=self.join_labels(stimulus),
        )
        columns = cell.columns | {"category": question.category}
        if len(names) > 1:
            columns["left_to_right"] = "|".join(shuffled_names)
        if design.duration_ms:
            columns["duration_ms"] = design.duration_ms
        return Trial((make_cross(onset), *layers), (question,), columns)

    def session(self, person: Person) -> Steps[None]:
        """Practise on some of the stimuli, then judge all of them, shuffled within each repeat."""
        practice_stimuli = person.shuffled(self.stimuli)[: self.experiment.blocks.practice]
        yield from person.run_practice(
            [self._make_trial(person, stimulus, INTACT_CELL) for stimulus in practice_stimuli]
        )
        combinations = [(stimulus, cell) for stimulus in self.stimuli for cell in self.conditions]
        yield from person.run(
            self._make_trial(person, stimulus, cell)
            for _ in range(self.design.repeats)
            for stimulus, cell in person.shuffled(combinations)
        )
