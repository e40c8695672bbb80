"""Planning with dynamic observers, whose effects follow from the design's own images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from glancelab.analysis.design import find_condition_columns
from glancelab.analysis.image_effects import encode_rows
from glancelab.analysis.results import Analysis, AnalysisBuilder
from glancelab.compute.progress import track_progress
from glancelab.compute.seeds import make_rng
from glancelab.data.figures import bind_plot
from glancelab.errors import GlancelabError
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.staircases import list_staircases
from glancelab.observers.dynamic.displays import Displays
from glancelab.observers.dynamic.observer import DEFAULT_OBSERVER_COUNT, ObserverGroup
from glancelab.observers.dynamic.process import (
    Responses,
    compute_log_likelihoods,
    predict_responses,
    sample_effects,
    simulate_responses,
)
from glancelab.observers.dynamic.sessions import ExperimentEvidence, run_sessions
from glancelab.observers.model_identification import estimate_identification
from glancelab.observers.observer_pools import PlannedContrast, score_accuracy, score_thresholds
from glancelab.observers.planning import add_power_tables, check_power, describe_contrast
from glancelab.observers.power import STUDY_COUNT
from glancelab.observers.recorded_sessions import (
    make_question_displays,
    record_questions,
    tabulate_questions,
)
from glancelab.observers.simulated import Simulation

# The pool's size is the number of trials below, within these numbers of observers.
_POOL_TRIAL_COUNT = 200_000
_MIN_POOL_SIZE = 100
_MAX_POOL_SIZE = 2000
_STAIRCASE_POOL_SIZE = 160


@dataclass(frozen=True, eq=False)
class _Model:
    """One model's evidence, and its `displays` of the recorded questions."""

    group: ObserverGroup
    evidence: ExperimentEvidence
    displays: Displays


def _round_up(count: float, multiple: int) -> int:
    return math.ceil(count / multiple) * multiple


def _assign_sessions(questions: pd.DataFrame, session_count: int, slot_count: int) -> pd.DataFrame:
    """Return a pool's trials. Observer k repeats the recorded session k modulo `session_count`."""
    pool_size = _POOL_TRIAL_COUNT * session_count / len(questions)
    pool_size = min(max(pool_size, _MIN_POOL_SIZE), _MAX_POOL_SIZE)
    repeat_count = math.ceil(pool_size / session_count)
    repeats, indices = np.divmod(np.arange(repeat_count * len(questions)), len(questions))
    trials = questions.iloc[indices].reset_index(drop=True)
    observers = repeats * session_count + trials["session_number"]
    return trials.assign(question=indices, observer=observers, slot=observers % slot_count)


def _sample_pool_effects(model: _Model, trials: pd.DataFrame, seed: int) -> np.ndarray:
    """Give every slot the same individuals, so that sampling adds no difference between groups."""
    slot_count = trials["slot"].max() + 1
    round_count = trials["observer"].max() // slot_count + 1
    effects = sample_effects(model.group.observer.dynamics, round_count, make_rng(seed, "people"))
    return effects.repeat(slot_count, axis=0)


def _get_indices(trials: pd.DataFrame, name: str) -> np.ndarray:
    return trials[name].to_numpy(np.int64, copy=True)


def _simulate_contrast(
    paradigm: Paradigm, model: _Model, trials: pd.DataFrame, by: str | None, seed: int
) -> PlannedContrast:
    has_staircases = any(list_staircases(paradigm, slot) for slot in range(paradigm.slots))
    if has_staircases or {"staircase", "level"} <= set(trials):
        numbers = range(_round_up(_STAIRCASE_POOL_SIZE, paradigm.slots))
        sessions = []
        with track_progress("Simulating staircases", len(numbers)) as advance:
            for number in numbers:
                rows = pd.DataFrame(run_sessions(model.group, paradigm, model.evidence, [number]))
                sessions.append(rows.assign(observer=number, slot=number % paradigm.slots))
                advance(1)
        return score_thresholds(pd.concat(sessions).query("phase == 'test'"), Simulation(), by)
    # Exact probabilities leave the pool without sampling error, which would act as an effect.
    correct_responses = Responses(
        displays=_get_indices(trials, "question"),
        observers=_get_indices(trials, "observer"),
        choices=_get_indices(trials, "truth_index"),
        times=np.full(len(trials), np.nan),
    )
    effects = _sample_pool_effects(model, trials, seed)
    dynamics = model.group.observer.dynamics
    log_probabilities = compute_log_likelihoods(
        dynamics, model.displays, effects, correct_responses
    )
    return score_accuracy(trials.assign(p_correct=np.exp(log_probabilities)), Simulation(), by)


def _tabulate_identification(
    models: Sequence[_Model], questions: pd.DataFrame, trials: pd.DataFrame, seed: int
) -> pd.DataFrame:
    """Let each of the two models generate the data in turn."""
    accuracies = []
    log_times = []
    for model in models:
        predictions = predict_responses(model.group.observer.dynamics, model.displays)
        accuracies.append(predictions.probabilities[questions.index, questions["truth_index"]])
        log_times.append(np.log(predictions.times))
    cell_columns = ["task", *find_condition_columns(questions)]
    trials = trials.assign(cell=encode_rows(trials, cell_columns))
    rng = make_rng(seed, "studies")
    tables = []
    for model, order in zip(models, (1, -1), strict=True):
        responses, _ = simulate_responses(
            model.group.observer.dynamics,
            model.displays,
            _sample_pool_effects(model, trials, seed),
            _get_indices(trials, "question"),
            _get_indices(trials, "observer"),
            rng,
        )
        pool = trials.assign(correct=responses.choices == trials["truth_index"], rt=responses.times)
        slot_count = trials["slot"].max() + 1
        table = estimate_identification(
            pool, accuracies[::order], log_times[::order], slot_count, rng
        )
        table.insert(0, "true_model", model.group.observer.name)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def _make_names_distinct(groups: Sequence[ObserverGroup]) -> Sequence[ObserverGroup]:
    first, last = groups[0].observer, groups[-1].observer
    if len(groups) == 1 or first.name != last.name:
        return groups
    renamed = replace(last, name=f"{last.name} (alternative)")
    return [groups[0], replace(groups[-1], observer=renamed)]


def plan_dynamic_sample(
    paradigm: Paradigm, groups: Sequence[ObserverGroup], by: str | None, power: float, seed: int
) -> Analysis:
    """Estimate a design's power, and how often it identifies the right one of two models.

    Parameters
    ----------
    paradigm, by, power, seed
        As for `plan_sample`.
    groups : one or two ObserverGroup
        The power is that for observers of the first.

    Returns
    -------
    Analysis
        The tables of `plan_sample`. With two groups, also "model identification": `true_model`,
        `people`, and the fractions of studies `from_accuracy` and `with_times`.
    """
    check_power(power)
    groups = _make_names_distinct(groups)
    session_count = _round_up(DEFAULT_OBSERVER_COUNT, paradigm.slots)
    sources = [ExperimentEvidence(group, paradigm, session_count) for group in groups]
    recorded = record_questions(groups[0], paradigm, sources[0], session_count)
    models = [
        _Model(group, evidence, make_question_displays(group.observer.name, evidence, recorded))
        for group, evidence in zip(groups, sources, strict=True)
    ]
    questions = tabulate_questions(recorded)
    trials = _assign_sessions(questions, session_count, paradigm.slots)
    builder = AnalysisBuilder(f"Planning {paradigm.path.name}")
    observer = groups[0].observer
    origin = "fitted" if observer.is_fitted else "shipped"
    methods = [f"The observers are simulated by {observer.name}, from the {origin} parameters."]
    try:
        contrast = _simulate_contrast(paradigm, models[0], trials, by, seed)
    except GlancelabError as error:
        # Identifying a model needs no contrast.
        if by or len(models) == 1:
            raise
        builder.add_note(f"The power is omitted. {error}")
    else:
        add_power_tables(builder, contrast, power, seed)
        methods.append(describe_contrast(contrast, seed))
    if len(models) > 1:
        table = _tabulate_identification(models, questions, trials, seed)
        builder.add_table(
            "model identification",
            table,
            "The fraction of studies that favour the model that generated their data.",
            is_main=True,
            draw=bind_plot("plot_identification", table),
        )
        methods.append(
            f"Each of {STUDY_COUNT:,} simulated studies favoured the model whose predictions for "
            "the images gained more log likelihood within the cells of the design, by the score "
            "statistic."
        )
    builder.add_note(" ".join(methods))
    return builder.build(methods=" ".join(methods))
