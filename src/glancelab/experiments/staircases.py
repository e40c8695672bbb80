"""Adapting a stimulus' level to an observer's answers."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Protocol, runtime_checkable

import numpy as np

from glancelab.analysis.level_variables import DURATION
from glancelab.experiments.conditions import ConditionCell
from glancelab.experiments.person import DEFAULT_FRAME_MS, Person, Steps
from glancelab.experiments.staircase_rules import LevelStaircaseRule, StaircaseRule
from glancelab.experiments.trials import Columns, Trial
from glancelab.stats.quest_plus import QuestPlusGrid


@dataclass
class Staircase:
    """An n-down 1-up staircase with logarithmic steps (Levitt 1971).

    Parameters
    ----------
    rule
        The settings `down`, `factor`, `reversals` and `max_trials`.
    level
        The level of the next trial; positive.
    easiest, hardest
        The limits of `level`. Either may be the larger.
    trials, reversals
        The counts so far.
    """

    rule: StaircaseRule
    level: float
    easiest: float
    hardest: float
    trials: int = 0
    reversals: int = 0
    _correct_streak: int = field(default=0, repr=False)
    _last_direction: int = field(default=0, repr=False)

    @property
    def is_done(self) -> bool:
        """Whether the rule's limit on reversals or trials is reached."""
        return self.reversals >= self.rule.reversals or self.trials >= self.rule.max_trials

    @property
    def target_accuracy(self) -> float:
        """The accuracy at the level that the staircase estimates."""
        return self.rule.target_accuracy

    def update(self, correct: bool, grain: float | None = None) -> None:
        """Record a response, and set `level` for the next trial, to four significant digits.

        Parameters
        ----------
        correct
            Whether the response was correct.
        grain
            A quantum such as the frame duration. If given, levels are its multiples, and a step
            changes the level by at least one quantum.
        """
        self.trials += 1
        self._correct_streak = self._correct_streak + 1 if correct else 0
        if correct and self._correct_streak < self.rule.down:
            return
        direction = 1 if correct == (self.hardest > self.easiest) else -1
        if direction == -self._last_direction:
            self.reversals += 1
        self._correct_streak = 0
        self._last_direction = direction
        exponent = direction / (2 if self.reversals >= 2 else 1)
        level = self.level * self.rule.factor**exponent
        if grain:
            current_multiple = math.floor(self.level / grain + 0.5)
            next_multiple = math.floor(level / grain + 0.5)
            if next_multiple == current_multiple:
                next_multiple += direction
            level = grain * max(next_multiple, 1)
        min_level, max_level = sorted((self.easiest, self.hardest))
        self.level = float(f"{min(max(level, min_level), max_level):.4g}")


def _round_to_grain(level: float, grain: float | None) -> float:
    """Return the nearest positive multiple of `grain`, if any, to four significant digits."""
    if grain:
        level = grain * max(math.floor(level / grain + 0.5), 1)
    return float(f"{level:.4g}")


@lru_cache(maxsize=64)
def _list_candidate_levels(grid: QuestPlusGrid, grain: float | None) -> tuple[float, ...]:
    return tuple(dict.fromkeys(_round_to_grain(level, grain) for level in grid.levels))


@dataclass
class QuestPlusStaircase(Staircase):
    """QUEST+ (Watson 2017), for `rule.max_trials` trials at levels from `easiest` to `hardest`.

    The state is a function of the responses, so replaying them restores it.
    """

    guess_rate: float = 0.5
    _posterior: np.ndarray = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        self._posterior = self.grid.make_prior()

    @property
    def grid(self) -> QuestPlusGrid:
        """The grid of the psychometric function's parameters."""
        return QuestPlusGrid(self.easiest, self.hardest, self.guess_rate)

    @property
    def target_accuracy(self) -> float:
        """The accuracy at the Weibull function's threshold."""
        return self.grid.threshold_accuracy

    def estimate_threshold(self) -> float:
        """Return the level at the posterior mean of the log threshold."""
        return self.grid.estimate_threshold(self._posterior)

    def list_levels(self, grain: float | None = None) -> tuple[float, ...]:
        """Return the levels that a trial may have, from the hardest to the easiest."""
        return _list_candidate_levels(self.grid, grain)

    def select_level(self, grain: float | None = None) -> None:
        """Set `level` to the one that minimises the expected entropy of the posterior."""
        self.level = self.grid.select_level(self._posterior, self.list_levels(grain))

    def update(self, correct: bool, grain: float | None = None) -> None:
        """Record a response, and set `level`. `grain` is the frame duration in milliseconds."""
        # Whole refresh rates let participants share the cached tables.
        grain = grain and 1000 / round(1000 / grain)
        self.trials += 1
        shown_level = _round_to_grain(self.level, grain)
        self._posterior = self.grid.update_posterior(self._posterior, shown_level, correct)
        self.select_level(grain)


def _get_grain(rule: LevelStaircaseRule, frame_ms: float) -> float | None:
    return frame_ms if rule.varies == DURATION else None


def make_staircase(rule: LevelStaircaseRule, choice_count: int) -> Staircase:
    """Return the staircase of `rule` at its first level, for trials with `choice_count` options."""
    easiest, hardest = rule.get_limits()
    if rule.method == "up-down":
        return Staircase(rule, rule.get_start(), easiest, hardest)
    staircase = QuestPlusStaircase(
        rule, rule.get_start(), easiest, hardest, guess_rate=1 / choice_count
    )
    if rule.start is None:
        staircase.select_level(_get_grain(rule, DEFAULT_FRAME_MS))
    return staircase


def interleave_staircases[Key](
    staircases: Mapping[Key, Staircase], person: Person
) -> Iterator[tuple[Key, Staircase]]:
    """Yield the unfinished staircases in shuffled rounds, until the caller has finished all."""
    while unfinished := [key for key, staircase in staircases.items() if not staircase.is_done]:
        for key in person.shuffled(unfinished):
            yield key, staircases[key]


def run_staircases(
    person: Person,
    cells: Iterable[ConditionCell],
    make_trial: Callable[[ConditionCell], Trial],
    choice_count: int,
) -> Steps[None]:
    """Interleave the staircases of `cells` until all are done. Cells without one are skipped.

    Parameters
    ----------
    person
        The participant.
    cells
        Elements of `Paradigm.conditions`.
    make_trial
        Returns a trial for a cell at its staircase's current level. The first question's response
        drives the staircase. The cell's columns are added to the trial's, unless it sets them.
    choice_count
        The number of response options. QUEST+ takes its reciprocal as the guess rate.
    """
    staircases = {
        (cell, cell.staircase): make_staircase(cell.staircase, choice_count)
        for cell in cells
        if cell.staircase
    }
    for (cell, rule), staircase in interleave_staircases(staircases, person):
        shown_cell = cell.with_level(staircase.level)
        trial = make_trial(shown_cell)
        trial = replace(trial, values={**shown_cell.columns, **trial.values})
        outcome = yield from person.show(trial)
        if not outcome.voided:
            staircase.update(bool(outcome.correct[0]), _get_grain(rule, person.frame_ms))


@dataclass(frozen=True)
class StaircaseSpec:
    """One staircase of a session, described so that it can be simulated without its stimuli.

    Attributes
    ----------
    columns
        The trial-table columns that are constant within it, including `staircase`.
    initial
        Its state before the first trial.
    images
        The source, or else the drawing name, of each target that it may show.
    choice_count
        The number of response options.
    grain
        The multiple to which its levels are rounded, if any.
    """

    columns: Columns
    initial: Staircase
    images: tuple[str, ...]
    choice_count: int
    grain: float | None = None

    def to_strength(self, level: float) -> float:
        """Convert a level to a strength, which grows as the task gets easier."""
        return 1 / level if self.initial.hardest > self.initial.easiest else level


def make_staircase_specs(
    cells: Iterable[ConditionCell], images: Iterable[str], choice_count: int
) -> list[StaircaseSpec]:
    """Describe the staircases that `run_staircases` runs for `cells`, on a 60 Hz screen."""
    images = tuple(images)
    return [
        StaircaseSpec(
            columns=cell.columns,
            initial=make_staircase(cell.staircase, choice_count),
            images=images,
            choice_count=choice_count,
            grain=_get_grain(cell.staircase, DEFAULT_FRAME_MS),
        )
        for cell in cells
        if cell.staircase
    ]


@runtime_checkable
class HasStaircases(Protocol):
    """A paradigm that describes its staircases, so that `plan` can vary their length."""

    def list_staircases(self, slot: int) -> list[StaircaseSpec]:
        """Return the staircases of a session in counterbalancing `slot`."""


def list_staircases(paradigm: object, slot: int) -> list[StaircaseSpec]:
    """Return the staircases that `paradigm` declares for `slot`; empty if it declares none."""
    return paradigm.list_staircases(slot) if isinstance(paradigm, HasStaircases) else []


def adapt_soa(soa_ms: float, accuracy: float, frame_ms: float, min_soa_ms: float) -> float:
    """Return the dual task's next SOA: above 85% correct, shorter by 10% and at least a frame."""
    if accuracy <= 0.85:
        return soa_ms
    return round(max(soa_ms - max(0.1 * soa_ms, frame_ms), min_soa_ms), 1)
