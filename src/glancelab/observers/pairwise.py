"""A model that compares the images of a trial with each other, and needs no training."""

from dataclasses import dataclass

import numpy as np

from glancelab.data.trial_table import TrainingRegime
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.trials import Drawing, Row
from glancelab.models.adapters import prepare_inputs
from glancelab.models.protocols import PairComparer, can_compare_pairs
from glancelab.observers.base import StaticObserver, make_static_row
from glancelab.observers.evidence import render_drawings
from glancelab.observers.questions import TrialQuestion

_STUDY_LAYER = "study"
# Two images are called the same below this fraction of the mean distance over all such questions.
_SAME_CRITERION_FRACTION = 0.25


def _list_references(item: TrialQuestion) -> list[Drawing]:
    """Return the whole images with which the question compares its target, if any."""
    if item.question.samples:
        return [] if item.is_fragment else item.samples
    if item.question.options == ("same", "different"):
        return item.trial.get_drawings((_STUDY_LAYER,))
    return []


@dataclass(frozen=True)
class PairwiseObserver(StaticObserver):
    """Answers matching and study-test questions by the distances of `model`.

    An experiment with any other question about images is answered by `fallback`.
    """

    model: PairComparer
    fallback: StaticObserver

    @property
    def regime(self) -> TrainingRegime | None:
        """The regime of the rows that `fallback` answers."""
        return self.fallback.regime

    def answer_questions(self, paradigm: Paradigm, items: list[TrialQuestion]) -> list[Row]:
        """Answer every question except the pointer recordings."""
        choices = [item for item in items if item.question.kind != "window"]
        if not choices or not all(map(_list_references, choices)):
            return self.fallback.answer_questions(paradigm, items)
        distances = {item: self._compute_distances(item) for item in choices}
        study_distances = [distances[item][0] for item in choices if not item.samples]
        criterion = _SAME_CRITERION_FRACTION * np.mean(study_distances or [0])
        rows = []
        for item, option_distances in distances.items():
            options = list(item.question.samples or item.question.options)
            costs = option_distances if item.samples else [option_distances[0], criterion]
            best, runner_up = np.argsort(costs, kind="stable")[:2]
            margin = float(costs[runner_up] - costs[best])
            row = make_static_row(paradigm, item, options[best], margin)
            rows.append(row | {"regime": TrainingRegime.ZERO_SHOT.value})
        return rows

    def _compute_distances(self, item: TrialQuestion) -> np.ndarray:
        """Return the distance of each reference from the target."""
        images = render_drawings([item.targets[0], *_list_references(item)])
        target, *references = prepare_inputs(self.model, images)
        return np.asarray(self.model.compute_distances([target], references))[0]


def prefer_pairwise(observer: StaticObserver, model: object) -> StaticObserver:
    """Wrap `observer` in a `PairwiseObserver` if its `model` can compare two images."""
    return (
        PairwiseObserver(observer.name, model, observer) if can_compare_pairs(model) else observer
    )
