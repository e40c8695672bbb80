"""One participant's progress through a paradigm, and the trial-table rows that it produces."""

from glancelab.compute.random_log import RandomLog
from glancelab.errors import GlancelabError
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.person import Person, Steps
from glancelab.experiments.trials import (
    MAX_TEXT_LENGTH,
    Answer,
    Page,
    Question,
    Reply,
    Row,
    Step,
    Trial,
)


class Run:
    """The state of participant `number` in counterbalancing `slot`.

    Attributes
    ----------
    step
        The step that awaits an answer.
    index
        The number of steps answered so far.
    points
        The number of correct responses in trials with "lesson" feedback.
    random_log
        Records and replays the participant's random draws, unless it is None.
    """

    def __init__(
        self, paradigm: Paradigm, slot: int, number: int, random_log: RandomLog | None = None
    ) -> None:
        self.paradigm = paradigm
        self.random_log = random_log
        self.index = 0
        self.points = 0
        self._steps = self._generate_steps(Person(paradigm.experiment, slot, number, random_log))
        self.step: Step = next(self._steps)

    def _generate_steps(self, person: Person) -> Steps[None]:
        yield from person.read_instructions(self.paradigm.get_instructions())
        yield from self.paradigm.session(person)
        yield person.make_final_page()

    @property
    def is_finished(self) -> bool:
        """Whether the current step is the final page."""
        return isinstance(self.step, Page) and self.step.kind == "end"

    def make_rows(self, answer: Answer) -> list[Row]:
        """Validate `answer` against the current step, and return one row per question."""
        trial = self.step
        if isinstance(trial, Page):
            return []
        question_count = len(trial.questions)
        replies = answer.replies
        answer_columns = answer.screen.model_dump(exclude_none=True)
        if answer.void_reason:
            padding = [Reply() for _ in range(question_count - len(replies))]
            replies = replies[:question_count] + padding
            answer_columns |= {"voided": True, "void_reason": answer.void_reason}
        if len(replies) != question_count or not all(
            map(_is_valid_reply, trial.questions, replies, strict=True)
        ):
            raise GlancelabError("This answer does not fit its trial.")
        return [
            make_question_row(self.paradigm, trial, question, reply.response)
            | reply.model_dump(exclude_none=True)
            | answer_columns
            for question, reply in zip(trial.questions, replies, strict=True)
        ]

    def submit_answer(self, answer: Answer) -> None:
        """Pass `answer` to the paradigm, and make its next step the current one."""
        step = self.step
        if isinstance(step, Trial) and step.feedback == "lesson" and not answer.void_reason:
            self.points += bool(step.questions[0].is_correct(answer.replies[0].response))
        with self.paradigm.random_log.record_draws():
            next_step = self._steps.send(answer)
        if isinstance(next_step, Trial) and self.paradigm.transform_drawing:
            next_step = next_step.map_drawings(self.paradigm.transform_drawing)
        self.step = next_step
        self.index += 1


def _is_valid_reply(question: Question, reply: Reply) -> bool:
    if reply.response is None:
        return True
    if question.options:
        return reply.response in question.options
    return question.kind != "text" or len(reply.response) <= MAX_TEXT_LENGTH


def make_question_row(
    paradigm: Paradigm, trial: Trial, question: Question, response: str | None
) -> Row:
    """Return the trial-table row for `response`, without observer or timing columns."""
    targets = trial.get_drawings(question.targets)
    return {
        "experiment": paradigm.name,
        "paradigm": paradigm.experiment.paradigm,
        "task": question.task,
        "source_image": "|".join(target.source_name for target in targets),
        "stimulus": "|".join(target.name for target in targets),
        "truth": question.truth,
        "response": response,
        "correct": question.is_correct(response),
        "voided": False,
        "choices": "|".join(sorted(question.options)),
        **trial.values,
        **question.values,
    }
