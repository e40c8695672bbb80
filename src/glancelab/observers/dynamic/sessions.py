"""Dynamic observers in an experiment. Each takes its own session, staircases included."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from glancelab.compute.context import issue_warning
from glancelab.compute.progress import track_progress
from glancelab.compute.seeds import make_rng
from glancelab.data.trial_table import TrainingRegime
from glancelab.errors import GlancelabError, format_count
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.runs import Run
from glancelab.experiments.trials import Answer, Drawing, Reply, Row, Trial
from glancelab.observers.classification import select_classifier_questions
from glancelab.observers.dynamic.diffusion import NO_RESPONSE
from glancelab.observers.dynamic.displays import Stage, make_displays
from glancelab.observers.dynamic.observer import DEFAULT_OBSERVER_COUNT, ObserverGroup
from glancelab.observers.dynamic.options import compares_images
from glancelab.observers.dynamic.process import sample_effects, simulate_responses
from glancelab.observers.dynamic.question_evidence import QuestionScorer
from glancelab.observers.dynamic.task_scorers import learn_scorer, prepare_scorers
from glancelab.observers.dynamic.trial_viewing import read_viewing
from glancelab.observers.questions import TrialQuestion
from glancelab.observers.simulated import SimulatedObserver, Simulation, simulate_steps

_FIRST_INDEX = np.zeros(1, np.int64)


def _is_perceptual(item: TrialQuestion) -> bool:
    """Return whether `item` is a choice or a name for images, unlike an attention check."""
    return bool(item.targets) and (bool(item.question.options) or item.question.kind == "text")


def _iterate_expected_questions(paradigm: Paradigm, number: int) -> Iterator[TrialQuestion]:
    """Yield the questions of session `number`, as far as they do not depend on the responses."""
    simulated = SimulatedObserver(paradigm, Simulation(), number)
    for run, _ in simulate_steps(paradigm, simulated, number):
        if isinstance(trial := run.step, Trial):
            yield from (TrialQuestion(trial, question) for question in trial.questions)


class ExperimentEvidence:
    """The evidence that all sessions of one model in one experiment share.

    Parameters
    ----------
    group : ObserverGroup
        Its model is used, and none of its `Dynamics`.
    paradigm : Paradigm
    session_count : int
        The images of this many sessions are scored in advance, and any other on demand.
    """

    def __init__(self, group: ObserverGroup, paradigm: Paradigm, session_count: int) -> None:
        self._model = group.staged_model
        self.learns_from_feedback = paradigm.is_learned and not self._model.is_trained
        self._learned_scorers: dict[frozenset[str], QuestionScorer] = {}
        sessions = map(partial(_iterate_expected_questions, paradigm), range(session_count))
        items = select_classifier_questions(filter(_is_perceptual, chain.from_iterable(sessions)))
        if not items:
            raise GlancelabError(
                f"{paradigm.path}: no question is a choice about an image, so a dynamic observer "
                "cannot answer. Use one of the paradigm's own observers."
            )
        self.scorers: dict[str, QuestionScorer] = {}
        self._comparisons = list(filter(compares_images, items))
        if not self.learns_from_feedback:
            self.scorers = prepare_scorers(self._model, paradigm, items)

    def get_learned_scorer(
        self, examples: dict[str, tuple[Drawing, str]], item: TrialQuestion
    ) -> QuestionScorer | None:
        """Return the scorer for `item` after learning `examples`; None before two classes."""
        if len({label for _, label in examples.values()}) < 2:
            return None
        key = frozenset(examples)
        if key not in self._learned_scorers:
            self._learned_scorers[key] = learn_scorer(self._model, dict(sorted(examples.items())))
        scorer = self._learned_scorers[key]
        if compares_images(item) and not scorer.has_comparison_scale:
            scorer.prepare_questions(self._comparisons)
        return scorer


class ObserverSession:
    """The state of one observer. It learns between blocks, from the trials that gave feedback."""

    def __init__(self, group: ObserverGroup, evidence: ExperimentEvidence, number: int) -> None:
        self._group = group
        self._evidence = evidence
        self._identity = group.get_identity(number)
        self._rng = make_rng(group.seed, "dynamic", number)
        self._effects = sample_effects(group.observer.dynamics, 1, self._rng)
        self._block: object = None
        self._examples: dict[str, tuple[Drawing, str]] = {}
        self._learned_examples: dict[str, tuple[Drawing, str]] = {}
        self.leaked_count = 0

    def _decide(self, item: TrialQuestion, scorer: QuestionScorer | None) -> tuple[Reply, float]:
        """Return the reply and its confidence. Without a `scorer`, the evidence is zero."""
        if scorer is None:
            options = item.question.options or ("", "")
            stages: tuple[Stage, ...] = (Stage(),)
            evidence = np.zeros((1, len(options)))
        else:
            options = scorer.list_options(item)
            stages = scorer.source.stages
            evidence = scorer.get_evidence(item)
        displays = make_displays(stages, [evidence], [read_viewing(item.trial, item.question)])
        dynamics = self._group.observer.dynamics
        responses, confidences = simulate_responses(
            dynamics, displays, self._effects, _FIRST_INDEX, _FIRST_INDEX, self._rng
        )
        choice = responses.choices[0]
        time = responses.times[0]
        reply = Reply(
            response=None if choice == NO_RESPONSE else options[choice],
            rt=None if math.isnan(time) else round(float(time), 4),
        )
        return reply, float(confidences[0])

    def _answer_question(self, item: TrialQuestion) -> tuple[Reply, Row | None]:
        """Return the reply, and its additional columns; None if its row is not reported."""
        if not _is_perceptual(item):
            return Reply(response=item.question.truth), None
        if self._evidence.learns_from_feedback:
            scorer = self._evidence.get_learned_scorer(self._learned_examples, item)
            regime = TrainingRegime.FEEDBACK
            if item.trial.feedback != "none" and not compares_images(item):
                for target, label in zip(item.targets, item.labels, strict=True):
                    self._examples[target.name] = (target, label)
        elif scorer := self._evidence.scorers.get(item.question.task):
            regime = scorer.source.regime
        else:
            return self._decide(item, None)[0], None
        reply, confidence = self._decide(item, scorer)
        if scorer is not None and scorer.is_learned(item):
            self.leaked_count += 1
            return reply, None
        columns: Row = {"confidence": confidence, "regime": self._group.get_regime(regime)}
        if item.question.kind == "text":
            columns |= {"truth": item.labels[0], "correct": reply.response == item.labels[0]}
        return reply, columns

    def answer_trials(self, run: Run) -> list[Row]:
        """Take `run` to its end, and return its rows."""
        rows = []
        while not run.is_finished:
            answer = Answer()
            if isinstance(trial := run.step, Trial):
                if trial.values["block"] != self._block:
                    self._block = trial.values["block"]
                    self._learned_examples = dict(self._examples)
                items = (TrialQuestion(trial, question) for question in trial.questions)
                results = [self._answer_question(item) for item in items]
                answer = Answer(replies=[reply for reply, _ in results])
                for row, (_, columns) in zip(run.make_rows(answer), results, strict=True):
                    if columns is not None:
                        rows.append(self._identity | row | columns)
            run.submit_answer(answer)
        return rows


def run_sessions(
    group: ObserverGroup, paradigm: Paradigm, evidence: ExperimentEvidence, numbers: Sequence[int]
) -> list[Row]:
    """Return the trial-table rows of the observers `numbers`, each of which has its own seed."""
    rows = []
    leaked_count = 0
    with track_progress("Dynamic observers" if len(numbers) > 1 else None, len(numbers)) as advance:
        for number in numbers:
            session = ObserverSession(group, evidence, number)
            rows += session.answer_trials(Run(paradigm, number % paradigm.slots, number))
            leaked_count += session.leaked_count
            advance(1)
    if leaked_count and not rows:
        raise GlancelabError(
            "The model learned from every image of this experiment. Give its name alone, and it "
            "is cross-fitted."
        )
    if leaked_count:
        count = format_count(leaked_count, "trial")
        issue_warning(f"Left out {count}, whose images the model learned.")
    return rows


@dataclass(frozen=True)
class DynamicSessions:
    """The `Observer` that runs one session for each dynamic observer of `group`."""

    group: ObserverGroup
    needs_stimuli = True

    def answer_trials(self, paradigm: Paradigm, trials: Iterable[Trial]) -> list[Row]:
        """Return the rows of every session, with `rt`, `confidence`, `model` and `regime`."""
        round_count = math.ceil(DEFAULT_OBSERVER_COUNT / paradigm.slots)
        observer_count = self.group.size or round_count * paradigm.slots
        # A fixed number of sessions keeps the evidence independent of the number of observers.
        evidence = ExperimentEvidence(self.group, paradigm, round_count * paradigm.slots)
        return run_sessions(self.group, paradigm, evidence, range(observer_count))
