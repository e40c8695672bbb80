"""The analyses of `compare` that involve time, on a data set that has people's trials."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from glancelab.analysis.alignment import align_responses
from glancelab.analysis.contexts import ComparisonContext
from glancelab.analysis.dynamic_models import pool_dynamic_observers
from glancelab.analysis.entries import agreement, dynamics
from glancelab.analysis.entry import run_entries
from glancelab.analysis.resampling import Bootstrap
from glancelab.analysis.results import Analysis, AnalysisBuilder
from glancelab.analysis.selection import select_scored_trials
from glancelab.benchmark.responses import Responses
from glancelab.benchmark.task import BenchmarkTask
from glancelab.data.trial_table import make_trial_table

_ENTRIES = (
    agreement.ACCURACY_BY_CONDITION,
    dynamics.STAIRCASE_ACCURACY,
    dynamics.HELD_OUT_LIKELIHOOD,
    dynamics.TIME_DISTRIBUTIONS,
    dynamics.SPEED_ACCURACY,
)
_QUESTION_COLUMNS = ("task", "stimulus", "truth", "choices", "condition", "source_image")


def _make_model_trials(task: BenchmarkTask, name: str, responses: Responses) -> pd.DataFrame:
    """Return a dynamic model's simulated trials, or one row per question with a static margin."""
    if responses.trials is not None:
        return responses.trials.assign(model=name, regime=responses.regime.value)
    questions = task.trials[task.trials.columns.intersection(_QUESTION_COLUMNS)].drop_duplicates()
    rows = pd.Index(task.data.stimuli["stimulus"]).get_indexer(questions["stimulus"])
    choices = responses.choices.argmax(axis=1)[rows]
    return questions.assign(
        observer=name,
        observer_kind="model",
        regime=responses.regime.value,
        response=task.classes[choices],
        correct=choices == task.truth[rows],
        confidence=np.abs(responses.evidence[rows]),
    )


def compare_times(
    task: BenchmarkTask, answers: Sequence[tuple[str, Responses]], draw_count: int
) -> Analysis:
    """Compare people's trials with the ranked `answers`, which pair a model's name with each."""
    tables = [task.trials, *(_make_model_trials(task, *answer) for answer in answers)]
    trials = pd.concat(map(make_trial_table, tables), ignore_index=True).assign(experiment=None)
    trials = select_scored_trials(pool_dynamic_observers(trials))
    bootstrap = Bootstrap(align_responses(trials), draw_count, task.seed)
    context = ComparisonContext(test_trials=trials, by=[], bootstrap=bootstrap, features={})
    builder = AnalysisBuilder(task.data_set.name)
    run_entries(_ENTRIES, context, builder)
    return builder.build(methods=builder.describe_methods())
