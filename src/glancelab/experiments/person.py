"""The structure of one participant's session: blocks, breaks, attention checks, voided trials."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from glancelab.compute.random_log import RandomLog
from glancelab.compute.seeds import make_rng
from glancelab.experiments.settings import Experiment
from glancelab.experiments.trials import Answer, Example, Page, Question, Step, Trial

# A generator that yields steps, receives their answers, and returns a `Result`.
type Steps[Result] = Generator[Step, Answer, Result]
# Returns the trial that replaces a voided one, or None if no unused stimulus is left.
type TrialReplacer = Callable[[Trial], Trial | None]

DEFAULT_FRAME_MS = 1000 / 60
_CATCH_WORDS = ("circle", "square", "triangle", "star")


@dataclass(frozen=True)
class Outcome:
    """The result of one trial.

    Attributes
    ----------
    correct
        For each question, whether the response was correct; None if it has no `truth`. Empty if
        the trial was voided.
    """

    correct: tuple[bool | None, ...]

    @property
    def voided(self) -> bool:
        """Whether the trial was interrupted, so that it has no responses."""
        return not self.correct


def compute_accuracy(outcomes: Sequence[Outcome]) -> float:
    """Return the fraction of `outcomes` whose first response is correct; 0 if there are none."""
    if not outcomes:
        return 0.0
    return float(np.mean([bool(outcome.correct[0]) for outcome in outcomes]))


def _repeat_trial(trial: Trial) -> Trial:
    return trial


class Person:
    """One participant, as `Paradigm.session` receives it.

    Call every method except `shuffled` and `make_final_page` with `yield from`.

    Parameters
    ----------
    experiment
        The contents of the experiment file.
    slot
        The position in the counterbalancing, from 0 to `Paradigm.slots` - 1.
    number
        The participant's index. With the experiment's seed, it determines `rng`.
    log
        Records the random draws, and replays them when the session is resumed.

    Attributes
    ----------
    slot : int
        As above.
    rng : numpy.random.Generator
        The only source of randomness that a session may use.
    frame_ms : float
        The frame duration of the participant's screen; that of 60 Hz until it is measured.
    """

    def __init__(
        self, experiment: Experiment, slot: int, number: int, log: RandomLog | None = None
    ) -> None:
        self.slot = slot
        self.rng = make_rng(experiment.seed, "person", number)
        self._catch_rng = make_rng(experiment.seed, "catch", number)
        if log is not None:
            self.rng = log.wrap_generator(self.rng, "person")
            self._catch_rng = log.wrap_generator(self._catch_rng, "catch")
        self.frame_ms = DEFAULT_FRAME_MS
        self._block_settings = experiment.blocks
        self._catalog = experiment.text.catalog
        self._debrief = experiment.text.debrief
        self._instructions = ""
        self._session_number = 1
        self._block_number = 0
        self._trial_number = 0
        self._remaining_trial_count = 0
        # The values of `_remaining_trial_count` at which an attention check is inserted.
        self._catch_positions: set[int] = set()
        self._is_after_page = True

    def shuffled[Item](self, items: Iterable[Item]) -> list[Item]:
        """Return a new list of items in random order, drawn from `rng`.

        Parameters
        ----------
        items
            The items to shuffle.
        """
        item_list = list(items)
        return [item_list[index] for index in self.rng.permutation(len(item_list))]

    def read(self, title: str, text: str, examples: Iterable[Example] = ()) -> Steps[None]:
        """Show a page of text, which ends the current block.

        Parameters
        ----------
        title, text
            The page's heading and body. An empty line separates paragraphs.
        examples
            (drawing, caption) pairs, which are shown below the text.
        """
        self._is_after_page = True
        self._remaining_trial_count = 0
        yield Page(title, text, examples=tuple(examples))

    def read_instructions(self, instructions: str) -> Steps[None]:
        """Show the first page. `Run` calls this before `Paradigm.session`.

        Parameters
        ----------
        instructions
            The page's body, which `start_next_day` repeats.
        """
        self._instructions = instructions
        yield from self.read(self._catalog.translate("session.instructions_title"), instructions)

    def make_final_page(self) -> Page:
        """Return the debriefing. `Run` shows it after `Paradigm.session`."""
        debrief = self._catalog.translate_default("session.debrief", self._debrief)
        return Page(self._catalog.translate("session.end_title"), debrief, "end")

    def start_next_day(self) -> Steps[None]:
        """End the session. The next one starts after `recruitment.hours_between_days`."""
        translate = self._catalog.translate
        yield Page(translate("session.day_end_title"), translate("session.day_end"), "day")
        self._session_number += 1
        text = f"{translate('session.next_day')}\n\n{self._instructions}"
        yield from self.read(translate("session.next_day_title"), text)

    def _start_block(self, size: int, phase: str) -> Steps[None]:
        if self._block_settings.breaks and not self._is_after_page:
            translate = self._catalog.translate
            yield Page(translate("session.break_title"), translate("session.break"))
        self._block_number += 1
        self._remaining_trial_count = size
        catch_count = 0 if phase == "practice" else min(self._block_settings.catch_trials, size)
        self._catch_positions = set(self._catch_rng.choice(size, catch_count, replace=False) + 1)

    def _present_trial(self, trial: Trial, phase: str) -> Steps[Outcome]:
        self._trial_number += 1
        self._is_after_page = False
        position_columns = {
            "session": self._session_number,
            "block": self._block_number,
            "trial": self._trial_number,
            "phase": phase,
        }
        answer = yield replace(trial, values={**position_columns, **trial.values})
        self.frame_ms = 1000 / (answer.screen.refresh_hz or 1000 / self.frame_ms)
        if answer.void_reason:
            return Outcome(())
        pairs = zip(trial.questions, answer.replies, strict=False)
        return Outcome(tuple(question.is_correct(reply.response) for question, reply in pairs))

    def _make_catch_trial(self, background: float) -> Trial:
        word = _CATCH_WORDS[self._catch_rng.integers(len(_CATCH_WORDS))]
        labels = {name: self._catalog.translate(f"session.catch_{name}") for name in _CATCH_WORDS}
        question = Question(
            "catch",
            options=_CATCH_WORDS,
            truth=word,
            prompt=self._catalog.translate("session.catch_prompt", word=labels[word]),
            labels=tuple(labels.values()),
            targets=(),
        )
        return Trial((), (question,), background=background)

    def show(
        self, trial: Trial, phase: str = "test", expected: int | None = None
    ) -> Steps[Outcome]:
        """Present one trial, after starting a new block if the current one is complete.

        Parameters
        ----------
        trial
            The trial.
        phase
            The value of the column `phase`. Phases other than "test" give feedback.
        expected
            The number of trials that remain, including this one. It limits a new block's size.

        Returns
        -------
        Outcome
            Whether each response was correct, or that the trial was voided.
        """
        settings = self._block_settings
        if self._remaining_trial_count == 0:
            yield from self._start_block(min(settings.size, expected or settings.size), phase)
        if self._remaining_trial_count in self._catch_positions:
            self._catch_positions.remove(self._remaining_trial_count)
            yield from self._present_trial(self._make_catch_trial(trial.background), "catch")
        if trial.feedback == "none" and (phase != "test" or settings.feedback):
            trial = replace(trial, feedback="brief")
        outcome = yield from self._present_trial(trial, phase)
        if not outcome.voided:
            self._remaining_trial_count -= 1
        return outcome

    def run(
        self, trials: Iterable[Trial], phase: str = "test", again: TrialReplacer = _repeat_trial
    ) -> Steps[list[Outcome]]:
        """Present trials in order, in blocks of `blocks.size`.

        Parameters
        ----------
        trials
            The trials.
        phase
            The value of the column `phase`.
        again
            Given a voided trial, returns the trial to append to the queue; by default, the same
            one. If it returns None, the voided trial is repeated with the column `repeated` set.

        Returns
        -------
        list of Outcome
            One per trial that was not voided, in order of presentation.
        """
        queue = deque(trials)
        outcomes = []
        while queue:
            trial = queue.popleft()
            outcome = yield from self.show(trial, phase, len(queue) + 1)
            if not outcome.voided:
                outcomes.append(outcome)
            else:
                repetition = replace(trial, values={**trial.values, "repeated": True})
                queue.append(again(trial) or repetition)
        return outcomes

    def block(
        self, trials: Sequence[Trial], phase: str = "test", *, again: TrialReplacer = _repeat_trial
    ) -> Steps[list[Outcome]]:
        """Present trials in order, as one block.

        Parameters
        ----------
        trials, phase, again
            As in `run`.

        Returns
        -------
        list of Outcome
            As in `run`.
        """
        yield from self._start_block(len(trials), phase)
        return (yield from self.run(trials, phase, again))

    def run_practice(self, trials: Sequence[Trial]) -> Steps[None]:
        """Present a practice block, followed by a page that announces the test.

        Parameters
        ----------
        trials
            The practice trials. If there are none, nothing is shown.
        """
        if trials:
            yield from self.block(trials, "practice")
            translate = self._catalog.translate
            yield from self.read(
                translate("session.practice_end_title"), translate("session.practice_end")
            )
