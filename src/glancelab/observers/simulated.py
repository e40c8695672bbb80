"""Simulated observers with known thresholds. They receive no pixels, so model no vision."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import special
lazy from scipy import optimize

from glancelab.analysis.level_variables import DEGRADATION_VARIABLES
from glancelab.analysis.plan_settings import make_plan_columns
from glancelab.compute.seeds import make_rng
from glancelab.errors import make_unknown_name_error
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.runs import Run
from glancelab.experiments.settings import PositiveCount, setting
from glancelab.experiments.staircase_rules import StaircaseRule
from glancelab.experiments.staircases import (
    QuestPlusStaircase,
    Staircase,
    StaircaseSpec,
    list_staircases,
)
from glancelab.experiments.trials import Answer, Columns, Question, Reply, Row, Step, Trial
from glancelab.observers.simulated_levels import LevelModel
from glancelab.observers.simulated_tasks import TaskSimulation, adapt_reply
from glancelab.validation.parameters import Fraction, Positive
from glancelab.validation.settings import validate_settings
lazy from glancelab.analysis.threshold_tables import estimate_reversal_threshold

Spread = Annotated[float, Field(ge=0, le=10)]
_TABLE_KEYS = ("costs", "thresholds")
_MIN_DEFAULT_OBSERVER_COUNT = 8


class Simulation(TaskSimulation):
    """A population of simulated observers.

    An observer perceives the stimulus with probability Φ(ln(strength / threshold) / `width`), and
    otherwise guesses.
    """

    people: PositiveCount | None = setting(
        None, "The number of observers. By default, at least 8, in whole counterbalancing rounds."
    )
    threshold: Positive | None = setting(
        None,
        "The strength at which the median observer perceives half of the stimuli. By default, the "
        "paradigm's.",
    )
    thresholds: dict[str, Positive] = Field(
        default_factory=dict,
        description="The level at which the median observer perceives half of the stimuli, by "
        "degradation, such as noise.",
    )
    width: Positive = setting(0.5, "The spread of the psychometric function, in natural log units.")
    lapse: Fraction = setting(0.02, "The error rate on stimuli that were perceived.")
    person_spread: Spread = setting(
        0.15, "The standard deviation of the log threshold between observers."
    )
    image_spread: Spread = setting(
        0.3, "The standard deviation of the log threshold between images."
    )
    costs: dict[str, Positive] = Field(
        default_factory=dict,
        description="Factors on the threshold, by the name of a condition or test. The name dual "
        "stands for the peripheral task of dual blocks, and negative and upside_down for the "
        "cells in which those factors are true.",
    )


def parse_simulation(settings: Mapping[str, object] | None) -> Simulation:
    """Validate `settings`, in which a key such as `costs.NAME` sets one entry of a table."""
    tables: dict[str, dict[str, object]] = {key: {} for key in _TABLE_KEYS}
    values: dict[str, object] = dict(tables)
    for key, value in (settings or {}).items():
        prefix, _, name = key.partition(".")
        if prefix in tables and name:
            tables[prefix][name] = value
        else:
            values[key] = value
    simulation = validate_settings(Simulation, values, "simulated")
    if unknown_names := simulation.thresholds.keys() - DEGRADATION_VARIABLES.keys():
        kind = "degradation in thresholds"
        raise make_unknown_name_error(kind, min(unknown_names), DEGRADATION_VARIABLES)
    return simulation


def _compute_log_margin(strength: float, threshold: float) -> float:
    """Return ln(strength / threshold). A contrast of 0 makes either one infinite or 0."""
    if strength == 0 or threshold == math.inf:
        return -math.inf
    return math.log(strength / threshold)


def _estimate_threshold(staircase: Staircase, levels: Sequence[float]) -> float:
    if isinstance(staircase, QuestPlusStaircase):
        return staircase.estimate_threshold()
    return estimate_reversal_threshold(np.array(levels, float))["threshold"]


@lru_cache(maxsize=2**16)
def _get_difficulty(seed: int, image: str) -> float:
    """Return the z-score of the image's log threshold, which all observers have in common."""
    return make_rng(seed, "difficulty", image).standard_normal()


@lru_cache(maxsize=64)
def _get_difficulties(seed: int, images: tuple[str, ...]) -> np.ndarray:
    return np.array([_get_difficulty(seed, image) for image in images])


def split_condition(condition: str) -> list[str]:
    """Return `condition` and its parts: the dual task's has the form "TARGET, DEGRADATION"."""
    return [condition, *condition.split(", ", 1)]


def list_cost_names(columns: Columns) -> set[str]:
    """Return the keys of `Simulation.costs` that apply to a trial-table row."""
    names = [columns.get("condition"), columns.get("test")]
    names += [key for key in ("negative", "upside_down") if columns.get(key) is True]
    if "=" in str(columns.get("condition")):
        names += str(columns["condition"]).split(", ")
    if columns.get("task") == "peripheral":
        names += [columns.get("attention"), *split_condition(columns.get("condition", ""))]
    return {name for name in names if isinstance(name, str)}


def check_cost_names(simulation: Simulation, rows: Iterable[Columns], paradigm: Paradigm) -> None:
    """Raise `GlancelabError` if a key of `simulation.costs` names no condition of the design."""
    unused = set(simulation.costs)
    valid_names = {condition.name for condition in paradigm.experiment.conditions}
    for row in rows:
        valid_names |= list_cost_names(row)
        if unused <= valid_names:
            return
    if unused := unused - valid_names:
        raise make_unknown_name_error("condition in costs", min(unused), sorted(valid_names))


class SimulatedObserver:
    """Observer `number`. `z_score` fixes its log threshold, in units of `person_spread`."""

    def __init__(
        self,
        paradigm: Paradigm,
        simulation: Simulation,
        number: int,
        seed: int = 0,
        z_score: float | None = None,
    ) -> None:
        self.paradigm = paradigm
        self.simulation = simulation
        self.seed = seed
        self.rng = make_rng(seed, "simulated", number)
        if z_score is None:
            z_score = self.rng.standard_normal()
        self._threshold_factor = float(np.exp(simulation.person_spread * z_score))
        self._level_model = LevelModel(paradigm, simulation.threshold, simulation.thresholds)

    def get_threshold(self, columns: Columns) -> float:
        """Return the strength at which half of the stimuli are perceived, in a row's condition."""
        costs = (self.simulation.costs.get(name, 1) for name in sorted(list_cost_names(columns)))
        threshold = self._level_model.compute_threshold(columns) * self._threshold_factor
        return threshold * math.prod(costs)

    def get_threshold_level(self, columns: Columns) -> float:
        """Return `get_threshold` in the unit of the row's `level`, if that is a degradation's."""
        return self._level_model.to_level(columns, self.get_threshold(columns))

    def _compute_perception_probability(
        self, log_margin: float, difficulty: float | np.ndarray
    ) -> np.ndarray:
        """Return the probability at `log_margin`, which is ln(strength / threshold)."""
        simulation = self.simulation
        return special.ndtr((log_margin - simulation.image_spread * difficulty) / simulation.width)

    def _compute_accuracy(self, p_perceived: float, choice_count: int) -> float:
        return p_perceived * (1 - self.simulation.lapse) + (1 - p_perceived) / choice_count

    def find_target_level(self, spec: StaircaseSpec) -> float:
        """Return the level at which mean accuracy over `spec.images` is the staircase's target.

        The result is NaN if the target is not between the guess rate and 1 - `lapse`.
        """
        target = spec.initial.target_accuracy
        if not 1 / spec.choice_count < target < 1 - self.simulation.lapse:
            return math.nan
        difficulties = _get_difficulties(self.seed, spec.images)

        def compute_excess(log_margin: float) -> float:
            p_perceived = self._compute_perception_probability(log_margin, difficulties)
            return float(self._compute_accuracy(p_perceived.mean(), spec.choice_count) - target)

        bound = (
            10 * self.simulation.width + self.simulation.image_spread * np.abs(difficulties).max()
        )
        log_margin = optimize.brentq(compute_excess, -bound, bound)
        return spec.to_strength(self.get_threshold(spec.columns) * float(np.exp(log_margin)))

    def run_staircase(
        self, spec: StaircaseSpec, rules: Sequence[StaircaseRule]
    ) -> list[tuple[int, float]]:
        """Return the trial count and the estimated threshold of `spec` under each of `rules`.

        The rules are in order of length. One run of the last includes the others as prefixes.
        """
        staircase = replace(spec.initial, rule=rules[-1])
        threshold = self.get_threshold(spec.columns)
        difficulties = _get_difficulties(self.seed, spec.images)
        levels = []
        results: list[tuple[int, float]] = []
        for difficulty in self.rng.choice(difficulties, rules[-1].max_trials).tolist():
            log_margin = _compute_log_margin(spec.to_strength(staircase.level), threshold)
            p_perceived = float(self._compute_perception_probability(log_margin, difficulty))
            accuracy = self._compute_accuracy(p_perceived, spec.choice_count)
            levels.append(staircase.level)
            staircase.update(self.rng.random() < accuracy, spec.grain)
            for rule in rules[len(results) :]:
                if staircase.trials < rule.max_trials and staircase.reversals < rule.reversals:
                    break
                results.append((len(levels), _estimate_threshold(staircase, levels)))
            if staircase.is_done:
                break
        return results

    def _compute_question_probability(self, trial: Trial, question: Question) -> float:
        """Return the probability that the targets of `question` are perceived."""
        columns = {"task": question.task, **trial.values, **question.values}
        strength = self._level_model.get_strength(columns, question.strength)
        log_margin = _compute_log_margin(strength, self.get_threshold(columns))
        image = "".join(target.source_name for target in trial.get_drawings(question.targets))
        difficulty = _get_difficulty(self.seed, image)
        return float(self._compute_perception_probability(log_margin, difficulty))

    def compute_correct_probability(self, trial: Trial, question: Question) -> float:
        """Return the probability of a correct response to a `question` that has options."""
        p_perceived = self._compute_question_probability(trial, question)
        return self._compute_accuracy(p_perceived, len(question.options))

    def _sample_option(self, question: Question, is_perceived: bool) -> str:
        candidates = question.options
        if is_perceived:
            is_correct = self.rng.random() >= self.simulation.lapse
            matching = [option for option in candidates if (option == question.truth) == is_correct]
            candidates = tuple(matching) or candidates
        return candidates[self.rng.integers(len(candidates))]

    def _sample_reply(self, trial: Trial, question: Question) -> Reply:
        p_perceived = self._compute_question_probability(trial, question)
        is_perceived = self.rng.random() < p_perceived
        if question.options:
            response = self._sample_option(question, is_perceived)
        else:
            response = self.paradigm.simulate_response(question, trial, is_perceived, self.rng)
        rt = 0.25 + self.rng.lognormal(np.log(0.45 - 0.2 * p_perceived), 0.3)
        is_button_held = question.kind == "release" and response == "no"
        reply = Reply(response=response, rt=None if is_button_held else round(rt, 4))
        return adapt_reply(reply, trial, question, self.simulation, self.seed, self.rng)

    def answer_step(self, step: Step) -> Answer:
        """Return an answer with one sampled reply per question; a page has none."""
        if not isinstance(step, Trial):
            return Answer()
        return Answer(replies=[self._sample_reply(step, question) for question in step.questions])


def simulate_steps(
    paradigm: Paradigm, observer: SimulatedObserver, number: int
) -> Iterator[tuple[Run, Answer]]:
    """Run participant `number`'s session. Each answer is yielded before the run advances."""
    run = Run(paradigm, number % paradigm.slots, number)
    while not run.is_finished:
        answer = observer.answer_step(run.step)
        yield run, answer
        run.submit_answer(answer)


def iterate_planned_trials(paradigm: Paradigm) -> Iterator[Trial]:
    """Yield the trials of one counterbalancing round, as default simulated observers get them."""
    for slot in range(paradigm.slots):
        observer = SimulatedObserver(paradigm, Simulation(), slot)
        steps = (run.step for run, _ in simulate_steps(paradigm, observer, slot))
        yield from (step for step in steps if isinstance(step, Trial))


@dataclass(frozen=True)
class SimulatedGroup:
    """The `Observer` that runs one session for each of `simulation.people` simulated observers."""

    simulation: Simulation
    seed: int
    needs_stimuli = False

    def answer_trials(self, paradigm: Paradigm, trials: Iterable[Trial]) -> list[Row]:
        """Return the rows of every session, with `true_threshold` and any analysis plan."""
        round_count = math.ceil(_MIN_DEFAULT_OBSERVER_COUNT / paradigm.slots)
        rows = []
        for number in range(self.simulation.people or round_count * paradigm.slots):
            rows += self._simulate_session(paradigm, number)
        check_cost_names(self.simulation, rows, paradigm)
        rows += paradigm.simulate_derived_rows(rows)
        plan_columns = make_plan_columns({"analysis": paradigm.experiment.analysis})
        return [row | plan_columns for row in rows]

    def _simulate_session(self, paradigm: Paradigm, number: int) -> list[Row]:
        observer = SimulatedObserver(paradigm, self.simulation, number, self.seed)
        identity = {"observer": f"simulated {number + 1}", "observer_kind": "simulated"}
        target_levels = {
            spec.columns["staircase"]: observer.find_target_level(spec)
            for spec in list_staircases(paradigm, number % paradigm.slots)
        }
        rows = []
        for run, answer in simulate_steps(paradigm, observer, number):
            for row in run.make_rows(answer):
                if target_levels and ("staircase" in row or row["phase"] != "test"):
                    threshold = target_levels.get(row.get("staircase", ""), math.nan)
                else:
                    threshold = observer.get_threshold_level(row)
                rows.append({**identity, "true_threshold": threshold, **row})
        return rows
