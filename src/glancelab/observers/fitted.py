"""A model that was fitted before the experiment."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glancelab.compute.context import issue_warning
from glancelab.data.image_records import ImageRecord
from glancelab.data.trial_table import TrainingRegime
from glancelab.errors import GlancelabError, format_count, format_list
from glancelab.evaluation.duplicates import find_duplicates
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.trials import Drawing, Row
from glancelab.models.protocols import FittedClassifier
from glancelab.observers.base import StaticObserver
from glancelab.observers.classification import (
    ScoredQuestion,
    list_missing_options,
    make_decision_rows,
    open_sources,
    score_with_model,
    select_classifier_questions,
)
from glancelab.observers.evidence import render_drawings
from glancelab.observers.questions import TrialQuestion, group_by_task
from glancelab.observers.regimes import get_regime, get_training_signatures


@dataclass(frozen=True)
class FittedObserver(StaticObserver):
    """Answers with `model`. `training_images` is needed unless the model records its own."""

    model: FittedClassifier
    training_images: Sequence[ImageRecord] = ()

    @property
    def regime(self) -> TrainingRegime:
        """The model answers no question about an image that it has learned."""
        return get_regime(self.model, TrainingRegime.OTHER_IMAGES)

    def answer_questions(self, paradigm: Paradigm, items: list[TrialQuestion]) -> list[Row]:
        """Answer the questions that `score_questions` returns."""
        return make_decision_rows(paradigm, self.score_questions(paradigm, items))

    def score_questions(
        self, paradigm: Paradigm, items: list[TrialQuestion]
    ) -> list[ScoredQuestion]:
        """Score the questions that show no version of a training image, nor of a copy of one."""
        items = self._select_covered_tasks(select_classifier_questions(items))
        targets = {target.name: target for item in items for target in item.targets}
        leaked_names = self._find_training_copies(paradigm, list(targets.values()))
        unseen_items = [
            item
            for item in items
            if leaked_names.isdisjoint(target.name for target in item.targets)
        ]
        if not unseen_items:
            raise GlancelabError(
                "The model learned from every image of this experiment. Give its name alone, and "
                "it is cross-fitted."
            )
        if omitted_count := len(items) - len(unseen_items):
            issue_warning(
                f"Left out {format_count(omitted_count, 'trial')}, whose images the model learned."
            )
        return score_with_model(self.model, unseen_items)

    def _select_covered_tasks(self, items: list[TrialQuestion]) -> list[TrialQuestion]:
        """Return the questions of the tasks in which the model has a class for every option."""
        items_by_task = group_by_task(items)
        missing_by_task = {
            task: list_missing_options(task_items, self.model.classes_)
            for task, task_items in items_by_task.items()
        }
        selected = []
        for task, missing_options in missing_by_task.items():
            if not missing_options:
                selected += items_by_task[task]
                continue
            choices = format_list(missing_options)
            problem = f"The model has no class for the {task} task's choices {choices}"
            if all(missing_by_task.values()):
                raise GlancelabError(f"{problem}. Train it on those, or give its name alone.")
            issue_warning(f"{problem}, so it leaves that task out.")
        return selected

    def _find_training_copies(self, paradigm: Paradigm, drawings: list[Drawing]) -> set[str]:
        """Return the names of the `drawings` whose source file or original is a training image."""
        signatures = get_training_signatures(self.model, self.training_images)
        originals = {drawing.name: drawing.original or drawing for drawing in drawings}
        distinct = list({original.name: original for original in originals.values()}.values())
        sources = open_sources(paradigm, distinct)
        # An uncropped rendering adds nothing to its source, and being enlarged, would be compared
        # with the tolerance of aliased copies.
        crops = [
            source if _have_equal_aspect(source, rendering) else rendering
            for source, rendering in zip(sources, render_drawings(distinct), strict=True)
        ]
        is_copy = find_duplicates(sources + crops, signatures).reshape(2, -1).any(axis=0)
        copy_names = {distinct[index].name for index in np.flatnonzero(is_copy)}
        return {name for name, original in originals.items() if original.name in copy_names}


def _have_equal_aspect(first: ImageRecord, second: ImageRecord) -> bool:
    first_aspect = np.divide(*first.signature["shape"])
    second_aspect = np.divide(*second.signature["shape"])
    return bool(np.isclose(first_aspect, second_aspect, rtol=0.02))
