"""Resuming a session from its stored random draws and answers."""

import hashlib
import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from http import HTTPStatus

from pydantic import ValidationError

from glancelab.compute.random_log import RandomLog
from glancelab.data.databases import make_damage_error
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.person import Person, Steps
from glancelab.experiments.runs import Run, make_question_row
from glancelab.experiments.trials import Answer, Page, Question, Reply, Step, Trial
from glancelab.lab.messages import get_questions
from glancelab.lab.schema import KIND
from glancelab.lab.store import Row, Store, encode_json
from glancelab.observers.simulated import SimulatedObserver, Simulation
lazy from glancelab.lab.errors import ParticipantError

_GROUP_COLUMNS = ("phase", "task", "staircase", "attention")


@dataclass(frozen=True)
class Replay:
    """A `run` advanced through the stored `steps` that it reproduces, and whether those are all."""

    run: Run
    steps: Sequence[Step]
    is_complete: bool


def compute_fingerprint(step: Step) -> str:
    """Return the value of the column `answers.asked`, which identifies a step."""
    if isinstance(step, Page):
        return step.kind
    drawing_names = [drawing.name for drawing in step.get_drawings()]
    questions = [(question.options, question.truth) for question in step.questions]
    return hashlib.sha256(encode_json([drawing_names, questions]).encode()).hexdigest()[:12]


def _decode_answer(store: Store, text: str) -> Answer:
    try:
        return Answer.model_validate(json.loads(text))
    except ValidationError as error:
        raise make_damage_error(store.path, KIND, f"invalid answer: {error}") from error


def replay_session(paradigm: Paradigm, store: Store, participant: sqlite3.Row) -> Replay:
    """Run a participant's session on their stored draws and answers, while its steps match."""
    number = participant["number"]
    run = Run(paradigm, participant["slot"], number, RandomLog(store.get_draws(number)))
    steps: list[Step] = []
    for record in store.list_answers(number):
        if record["asked"] != compute_fingerprint(run.step):
            return Replay(run, steps, is_complete=False)
        steps.append(run.step)
        run.submit_answer(_decode_answer(store, record["answer"]))
    return Replay(run, steps, is_complete=True)


def resume_session(paradigm: Paradigm, store: Store, participant: sqlite3.Row) -> Run:
    """Return a participant's run at their first unanswered step, or at the final page."""
    if participant["finished"]:
        return _FinishedRun(paradigm, store, participant)
    replay = replay_session(paradigm, store, participant)
    return replay.run if replay.is_complete else _RealignedRun(paradigm, store, participant)


class _FinishedRun(Run):
    """A session that stays finished, whichever steps a replay of it would generate."""

    def __init__(self, paradigm: Paradigm, store: Store, participant: sqlite3.Row) -> None:
        super().__init__(paradigm, participant["slot"], participant["number"], RandomLog())
        self.index = len(store.list_answers(participant["number"]))

    def _generate_steps(self, person: Person) -> Steps[None]:
        yield person.make_final_page()


@dataclass(frozen=True)
class _StepKey:
    """Steps with one `group` are interchangeable, apart from the `images` that they show."""

    group: str
    images: str = ""

    @classmethod
    def from_rows(cls, rows: Iterable[Row]) -> _StepKey:
        rows = list(rows)
        group = [[row.get(column) for column in _GROUP_COLUMNS] for row in rows]
        # A staircase needs its outcomes in their order, whichever images they were for.
        images = "" if "staircase" in rows[0] else rows[-1]["source_image"]
        return cls(encode_json(group), images)

    @classmethod
    def from_step(cls, paradigm: Paradigm, step: Step) -> _StepKey:
        if isinstance(step, Page):
            return cls(step.kind)
        return cls.from_rows(
            make_question_row(paradigm, step, question, None) for question in step.questions
        )


def _make_reply(question: Question, row: Row) -> Reply:
    """Return a reply to `question` that is correct if the stored `row` was."""
    return Reply(response=question.truth if row["correct"] else None)


class _RealignedRun(Run):
    """A session whose stored steps the paradigm does not generate in that order.

    That happens if its draws were not stored (format 1) and NumPy's streams changed. Each stored
    answer is assigned to the step with the same images, or else to an interchangeable one. Those
    steps are skipped, with the stored outcome, so the session keeps its length.
    """

    def __init__(self, paradigm: Paradigm, store: Store, participant: sqlite3.Row) -> None:
        number = participant["number"]
        log = RandomLog(store.get_draws(number))
        unmatched_counts = self._count_planned_steps(
            Run(paradigm, participant["slot"], number, log)
        )
        super().__init__(paradigm, participant["slot"], number, log)
        # By key, or by group alone where the plan has no step with those images.
        self._stored_answers: dict[_StepKey | str, list[tuple[Answer, list[Row]]]] = {}
        self._trial_count = 0
        records = store.list_answers(number)
        for record in records:
            rows = store.decode_rows(record["rows"])
            answer = _decode_answer(store, record["answer"])
            if rows:
                self._trial_count += 1
            key = _StepKey.from_rows(rows) if rows else _StepKey(record["asked"])
            is_planned = unmatched_counts[key] > 0
            if answer.void_reason and not (is_planned and key.images):
                continue
            if not answer.void_reason:
                unmatched_counts[key] -= 1
            self._stored_answers.setdefault(key if is_planned else key.group, []).append(
                (answer, rows)
            )
        self.index = len(records)
        self._skip_answered_steps()

    @staticmethod
    def _count_planned_steps(run: Run) -> Counter[_StepKey]:
        observer = SimulatedObserver(run.paradigm, Simulation(), 0)
        counts = Counter[_StepKey]()
        while not run.is_finished:
            has_colours = any(question.colours for question in get_questions(run.step))
            if run.paradigm.is_learned and has_colours:
                # The assignment of colours to classes that the participant has learned is unknown.
                raise ParticipantError(HTTPStatus.CONFLICT, "server.study_changed")
            counts[_StepKey.from_step(run.paradigm, run.step)] += 1
            run.submit_answer(observer.answer_step(run.step))
        return counts

    def _skip_answered_steps(self) -> None:
        index = self.index
        while not self.is_finished:
            key = _StepKey.from_step(self.paradigm, self.step)
            stored_answers = self._stored_answers.get(key) or self._stored_answers.get(key.group)
            if not stored_answers:
                break
            answer, rows = stored_answers.pop(0)
            replies = list(map(_make_reply, get_questions(self.step), rows, strict=True))
            super().submit_answer(answer.model_copy(update={"replies": replies}))
        self.index = index
        if isinstance(self.step, Trial):
            self._trial_count += 1
            values = {**self.step.values, "trial": self._trial_count, "realigned": True}
            self.step = replace(self.step, values=values)

    def submit_answer(self, answer: Answer) -> None:
        super().submit_answer(answer)
        self._skip_answered_steps()
