"""A model that is cross-fitted on the experiment's own images."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from glancelab.compute.context import issue_warning
from glancelab.compute.progress import log_status
from glancelab.compute.seeds import make_rng
from glancelab.data.trial_table import TrainingRegime
from glancelab.errors import GlancelabError, format_list
from glancelab.evaluation.duplicates import group_duplicates
from glancelab.evaluation.splits import assign_folds
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.trials import Drawing, Row
from glancelab.models.protocols import Estimator
from glancelab.observers.base import StaticObserver
from glancelab.observers.classification import (
    ScoredQuestion,
    describe_input,
    fit_clone,
    list_missing_options,
    make_decision_rows,
    open_sources,
    score_with_model,
    select_classifier_questions,
)
from glancelab.observers.evidence import ImageEvidence, compute_evidence
from glancelab.observers.held_out_features import fit_held_out_features, get_feature_regime
from glancelab.observers.option_scores import score_options
from glancelab.observers.questions import TrialQuestion, group_by_task
from glancelab.observers.regimes import get_regime
from glancelab.validation.options import format_option

FOLD_COUNT = 5
# (undegraded drawing, label) by source name.
type _Examples = dict[str, tuple[Drawing, str]]


@dataclass(frozen=True)
class CrossFittedObserver(StaticObserver):
    """Answers each fold with a copy of `model` that is fitted on the other folds, undegraded.

    All versions and copies of an image are in one fold.
    """

    model: Estimator
    seed: int

    @property
    def regime(self) -> TrainingRegime:
        """The model learns from the other folds of the stimuli."""
        return get_regime(self.model, TrainingRegime.CROSS_FITTED)

    def answer_questions(self, paradigm: Paradigm, items: list[TrialQuestion]) -> list[Row]:
        """Answer the questions that `score_questions` returns."""
        questions = self.score_questions(paradigm, items)
        rows = make_decision_rows(paradigm, questions)
        for question, row in zip(questions, rows, strict=True):
            if question.item.compares_features:
                row["regime"] = get_feature_regime(self.model).value
        return rows

    def score_questions(
        self, paradigm: Paradigm, items: list[TrialQuestion]
    ) -> list[ScoredQuestion]:
        """Cross-fit each task separately. A task about similarity has one set of features."""
        questions = []
        for task, task_items in group_by_task(select_classifier_questions(items)).items():
            if task_items[0].compares_features:
                model = fit_held_out_features(self.model, paradigm, task_items, self.seed)
                questions += score_with_model(model, task_items)
            else:
                questions += self._score_task(paradigm, task, task_items)
        if not questions:
            raise GlancelabError(
                f"The model could answer no task. Pass training images as {format_option('train')}."
            )
        return questions

    def _score_task(
        self, paradigm: Paradigm, task: str, items: list[TrialQuestion]
    ) -> list[ScoredQuestion]:
        examples = collect_examples(paradigm, items)
        labels = np.array([label for _, label in examples.values()])
        if missing_options := list_missing_options(items, labels):
            issue_warning(
                f"The {task} task is left out: no image has the class that the choices "
                f"{format_list(missing_options)} stand for."
            )
            return []
        sources = open_sources(paradigm, [drawing for drawing, _ in examples.values()])
        folds = assign_folds(
            labels, group_duplicates(sources), FOLD_COUNT, make_rng(self.seed, "folds")
        )
        fold_counts = [len(np.unique(folds[labels == label])) for label in np.unique(labels)]
        if len(fold_counts) < 2 or min(fold_counts) < 2:
            issue_warning(
                f"The {task} task is left out: cross-fitting needs two images of each class "
                "that are not copies of each other."
            )
            return []
        fold_by_source = dict(zip(examples, folds.tolist(), strict=True))
        is_matching = items[0].operation == "match"
        # A search display spans every fold, so each target is scored by the fold that holds it.
        parts = items if is_matching else [part for item in items for part in _split_targets(item)]
        parts_by_fold = defaultdict(list)
        for part in parts:
            parts_by_fold[fold_by_source[part.targets[0].source_name]].append(part)
        questions = []
        class_scores: dict[str, np.ndarray] = {}
        for number, (fold, test_parts) in enumerate(parts_by_fold.items(), 1):
            log_status(f"{task}: fold {number} of {len(parts_by_fold)}")
            training_examples = [
                example for source, example in examples.items() if fold_by_source[source] != fold
            ]
            classifier = fit_clone(self.model, training_examples, self.seed)
            if is_matching:
                questions += score_with_model(classifier, test_parts)
            else:
                evidence = compute_evidence(classifier, test_parts)
                class_scores |= evidence.class_scores
        if is_matching:
            return questions
        # Every class is in two folds, so all classifiers have the same classes.
        option_scores = score_options(ImageEvidence(evidence.classes, class_scores), items)
        input_columns = describe_input(classifier, items[0].targets[0].render_pixels()[0])
        return [
            ScoredQuestion(item, scores, input_columns)
            for item, scores in zip(items, option_scores, strict=True)
        ]


def _split_targets(item: TrialQuestion) -> list[TrialQuestion]:
    """Return one question for each target of `item`."""
    return [
        TrialQuestion(item.trial, replace(item.question, targets=(name,)))
        for name in item.target_names
    ]


def collect_examples(paradigm: Paradigm, items: list[TrialQuestion]) -> _Examples:
    """Return the targets of `items`; if they have sources, also the paradigm's other images."""
    examples = {
        target.source_name: (target.original or target, label)
        for item in items
        for target, label in zip(item.targets, item.labels, strict=True)
    }
    if any(drawing.source for drawing, _ in examples.values()):
        return paradigm.get_training_examples() | examples
    return examples
