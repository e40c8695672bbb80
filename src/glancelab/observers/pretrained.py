"""A model that is given no training images: zero-shot where it can be, otherwise cross-fitted."""

from dataclasses import dataclass

from glancelab.data.trial_table import TrainingRegime
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.trials import Row
from glancelab.observers.classification import answer_with_classifier, select_classifier_questions
from glancelab.observers.cross_fitted import CrossFittedObserver
from glancelab.observers.questions import TrialQuestion
from glancelab.observers.regimes import find_zero_shot_classifier
from glancelab.observers.table_choices import is_response_code


@dataclass(frozen=True)
class PretrainedObserver(CrossFittedObserver):
    """Answers zero-shot if `model` has a class for every option, and is otherwise cross-fitted."""

    def answer_questions(self, paradigm: Paradigm, items: list[TrialQuestion]) -> list[Row]:
        """Answer all tasks in one training regime."""
        items = select_classifier_questions(items)
        classes = list_question_classes(items)
        is_nameable = len(classes) > 1 and not any(map(is_response_code, classes))
        if is_nameable and (classifier := find_zero_shot_classifier(self.model, classes)):
            rows = answer_with_classifier(paradigm, classifier, items)
            return [row | {"regime": TrainingRegime.ZERO_SHOT.value} for row in rows]
        return super().answer_questions(paradigm, items)


def list_question_classes(items: list[TrialQuestion]) -> list[str]:
    """Return the classes that the questions distinguish; none if one of them compares images."""
    classes: set[str] = set()
    for item in items:
        question = item.question
        if question.samples or item.compares_features:
            return []
        for option in question.options or item.labels:
            classes.update(question.classes.get(option, (option,)))
    return sorted(classes)
