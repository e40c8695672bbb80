"""The test questions of some dynamic observers' sessions, for simulating many more observers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glancelab.errors import GlancelabError
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.runs import Run
from glancelab.experiments.trials import Drawing, Reply, Row
from glancelab.observers.dynamic.displays import Displays, make_displays
from glancelab.observers.dynamic.observer import ObserverGroup
from glancelab.observers.dynamic.sessions import ExperimentEvidence, ObserverSession
from glancelab.observers.dynamic.trial_viewing import read_viewing
from glancelab.observers.questions import TrialQuestion


@dataclass(frozen=True, eq=False)
class RecordedQuestion:
    """A question of session `number`, and the labelled drawings that were learned before it."""

    number: int
    item: TrialQuestion
    examples: dict[str, tuple[Drawing, str]]


class _RecordingSession(ObserverSession):
    """Keeps each reported test question that has a correct option."""

    def __init__(self, group: ObserverGroup, evidence: ExperimentEvidence, number: int) -> None:
        super().__init__(group, evidence, number)
        self._number = number
        self.questions: list[RecordedQuestion] = []

    def _answer_question(self, item: TrialQuestion) -> tuple[Reply, Row | None]:
        reply, columns = super()._answer_question(item)
        is_scored = item.question.truth in item.question.options
        is_test = item.trial.values["phase"] == "test" and item.question.task != "central"
        if columns is not None and is_scored and is_test:
            self.questions.append(RecordedQuestion(self._number, item, self._learned_examples))
        return reply, columns


def record_questions(
    group: ObserverGroup, paradigm: Paradigm, evidence: ExperimentEvidence, session_count: int
) -> list[RecordedQuestion]:
    """Run whole sessions, and return their test questions, except a dual task's central ones."""
    questions = []
    for number in range(session_count):
        session = _RecordingSession(group, evidence, number)
        session.answer_trials(Run(paradigm, number % paradigm.slots, number))
        questions += session.questions
    if not questions:
        raise GlancelabError("Planning needs test trials that have a correct option.")
    return questions


def tabulate_questions(questions: Sequence[RecordedQuestion]) -> pd.DataFrame:
    """Return each question's trial-table columns, `session_number` and `truth_index`."""
    rows = []
    for recorded in questions:
        question = recorded.item.question
        rows.append(
            {"task": question.task, **recorded.item.trial.values, **question.values}
            | {
                "session_number": recorded.number,
                "truth_index": question.options.index(str(question.truth)),
            }
        )
    return pd.DataFrame(rows)


def make_question_displays(
    name: str, evidence: ExperimentEvidence, questions: Sequence[RecordedQuestion]
) -> Displays:
    """Return one display per question, with the `evidence` of the model `name`."""
    scorers = [
        evidence.get_learned_scorer(recorded.examples, recorded.item)
        if evidence.learns_from_feedback
        else evidence.scorers.get(recorded.item.question.task)
        for recorded in questions
    ]
    items = [recorded.item for recorded in questions]
    stage_sets = {scorer.source.stages for scorer in scorers if scorer is not None}
    has_gaps = None in scorers and not evidence.learns_from_feedback
    if len(stage_sets) != 1 or has_gaps:
        raise GlancelabError(
            f"{name} cannot answer every task of this design with one set of stages. Plan one "
            "task at a time, or use another model."
        )
    (stages,) = stage_sets
    scores = [
        np.zeros((len(stages), len(item.question.options)))
        if scorer is None
        else scorer.get_evidence(item)
        for scorer, item in zip(scorers, items, strict=True)
    ]
    return make_displays(
        stages, scores, [read_viewing(item.trial, item.question) for item in items]
    )
