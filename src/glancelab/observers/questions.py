"""The questions of an experiment, as an observer without a sense of time receives them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from glancelab.experiments.trials import Drawing, Question, Trial


@dataclass(frozen=True, eq=False)
class TrialQuestion:
    """A question, and the trial that contains its stimuli."""

    trial: Trial
    question: Question

    @property
    def targets(self) -> list[Drawing]:
        """The drawings that the question is about."""
        return self.trial.get_drawings(self.question.targets)

    @property
    def target_names(self) -> list[str]:
        """The layer name of each of `targets`."""
        return [layer.name for layer in self.trial.layers if layer.name in self.question.targets]

    @property
    def operation(self) -> str:
        """`Question.operation`, or "match" if the question has samples."""
        return "match" if self.question.samples else self.question.operation

    @property
    def compares_features(self) -> bool:
        """Whether the response depends on the similarity of the targets, not on their classes."""
        if self.operation == "rate":
            return len(self.question.targets) > 1
        return self.operation in ("same-image", "odd")

    @property
    def class_options(self) -> tuple[str, ...]:
        """The options that stand for classes. Of a rating scale, those are its ends."""
        options = self.question.options
        if self.operation == "rate" and not self.compares_features:
            return (options[0], options[-1])
        return options if self.operation == "classify" else ()

    @property
    def samples(self) -> list[Drawing]:
        """The drawings to match the target with, one per option; empty unless it is matching."""
        return [self.trial.get_drawings((name,))[0] for name in self.question.samples.values()]

    @property
    def drawings(self) -> list[Drawing]:
        """The targets, followed by the samples."""
        return self.targets + self.samples

    @property
    def is_fragment(self) -> bool:
        """Whether the target is shown smaller than a sample, as a fragment of one."""
        widths = {layer.name: layer.width for layer in self.trial.layers}
        return any(widths["target"] < widths[name] for name in self.question.samples.values())

    @property
    def labels(self) -> list[str]:
        """The class of each target."""
        category = str(self.question.category or self.question.truth)
        target_count = len(self.targets)
        if target_count > 1 and "|" in category:
            return category.split("|")
        return [category] * target_count


def list_distinct_questions(trials: Iterable[Trial]) -> list[TrialQuestion]:
    """Return each test question that has a target once per stimulus, options and condition."""
    items: dict[tuple, TrialQuestion] = {}
    for trial in trials:
        for question in trial.questions:
            item = TrialQuestion(trial, question)
            if trial.values["phase"] != "test" or not item.targets:
                continue
            names = tuple(drawing.name for drawing in item.drawings)
            condition = {**trial.values, **question.values}.get("condition")
            key = (question.task, names, frozenset(question.options), question.truth, condition)
            items.setdefault(key, item)
    return list(items.values())


def group_by_task(items: Iterable[TrialQuestion]) -> dict[str, list[TrialQuestion]]:
    """Return `items` by `Question.task`, in order of first occurrence."""
    items_by_task = defaultdict(list)
    for item in items:
        items_by_task[item.question.task].append(item)
    return items_by_task
