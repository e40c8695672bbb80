"""A model that learns from the same feedback as participants."""

from collections.abc import Iterable
from dataclasses import dataclass

from glancelab.compute.seeds import make_rng
from glancelab.data.trial_table import TrainingRegime
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.runs import Run
from glancelab.experiments.trials import Answer, Drawing, Reply, Row, Trial
from glancelab.models.protocols import Estimator, FittedClassifier
from glancelab.observers.base import ModelObserver
from glancelab.observers.classification import compute_decisions, fit_clone
from glancelab.observers.questions import TrialQuestion
from glancelab.observers.regimes import get_regime


@dataclass(frozen=True)
class FeedbackObserver(ModelObserver):
    """Takes one session per slot, refitting `model` before each block on all feedback so far."""

    model: Estimator
    seed: int

    @property
    def regime(self) -> TrainingRegime:
        """The model learns from the trials that give participants feedback."""
        return get_regime(self.model, TrainingRegime.FEEDBACK)

    def compute_rows(self, paradigm: Paradigm, trials: Iterable[Trial]) -> list[Row]:
        """Return the rows of every slot's session, with the column `slot`."""
        return [
            row | {"slot": slot}
            for slot in range(paradigm.slots)
            for row in _FeedbackSession(paradigm, slot, self.model, self.seed).answer_blocks()
        ]


class _FeedbackSession:
    """The state of one session. The model guesses until it has examples of two classes."""

    def __init__(self, paradigm: Paradigm, slot: int, model: Estimator, seed: int) -> None:
        self._paradigm = paradigm
        self._slot = slot
        self._model = model
        self._seed = seed
        self._run = Run(paradigm, slot, slot)
        self._guess_rng = make_rng(seed, "guesses", slot)
        self._answers: list[Answer] = []
        # (drawing, label) by drawing name.
        self._examples: dict[str, tuple[Drawing, str]] = {}
        self._classifier: FittedClassifier | None = None
        self._fitted_example_count = 0

    def answer_blocks(self) -> list[Row]:
        """Run the session to its end, and return its rows."""
        rows = []
        while not self._run.is_finished:
            if trials := self._preview_block():
                self._update_classifier()
                rows += self._answer_block(trials)
            else:
                self._submit_answer(Answer())
        return rows

    def _submit_answer(self, answer: Answer) -> None:
        self._answers.append(answer)
        self._run.submit_answer(answer)

    def _preview_block(self) -> list[Trial]:
        """Return the current block's trials, by replay in another run; none if a page is next.

        In a learned paradigm, a block's trials do not depend on the responses within it.
        """
        run = Run(self._paradigm, self._slot, self._slot)
        for answer in self._answers:
            run.submit_answer(answer)
        trials: list[Trial] = []
        while isinstance(step := run.step, Trial):
            if trials and step.values["block"] != trials[0].values["block"]:
                break
            trials.append(step)
            run.submit_answer(Answer(replies=[Reply() for _ in step.questions]))
        return trials

    def _update_classifier(self) -> None:
        examples = self._examples.values()
        class_count = len({label for _, label in examples})
        if len(examples) > self._fitted_example_count and class_count > 1:
            self._classifier = fit_clone(self._model, examples, self._seed)
            self._fitted_example_count = len(examples)

    def _compute_responses(self, items: list[TrialQuestion]) -> list[str]:
        if self._classifier is not None:
            return [decision.response for decision in compute_decisions(self._classifier, items)]
        option_lists = (item.question.options for item in items)
        return [options[self._guess_rng.integers(len(options))] for options in option_lists]

    def _answer_block(self, trials: list[Trial]) -> list[Row]:
        items = [TrialQuestion(trial, trial.questions[0]) for trial in trials]
        stimulus_items = [item for item in items if item.trial.values["phase"] != "catch"]
        responses = dict(zip(stimulus_items, self._compute_responses(stimulus_items), strict=True))
        trained_names = set(self._examples)
        rows = []
        for item in items:
            if item not in responses:
                # Attention checks are passed, and not reported.
                self._submit_answer(Answer(replies=[Reply(response=item.question.truth)]))
                continue
            answer = Answer(replies=[Reply(response=responses[item])])
            (target,) = item.targets
            # A repeated training image is answered, but not reported.
            if target.name not in trained_names:
                rows += self._run.make_rows(answer)
            if item.trial.feedback != "none" and not item.samples:
                self._examples[target.name] = (target, item.labels[0])
            self._submit_answer(answer)
        return rows
