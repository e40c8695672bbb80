"""Running the registered comparisons of models with people."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from glancelab.analysis.alignment import align_responses
from glancelab.analysis.caveats import Caveat
from glancelab.analysis.contexts import ComparisonContext
from glancelab.analysis.design import describe_sample
from glancelab.analysis.dynamic_models import (
    describe_dynamic_simulation,
    describe_pooling,
    pool_dynamic_observers,
)
from glancelab.analysis.entry import run_entries
from glancelab.analysis.feature_files import FeatureFile
from glancelab.analysis.judgement_comparison import compare_judgements, has_only_judgements
from glancelab.analysis.one_experiment import analyze_experiment
from glancelab.analysis.readers.loading import LoadedTrials
from glancelab.analysis.regimes import (
    describe_mixed_regimes,
    find_regimes,
    mark_regimes,
    separate_regimes,
)
from glancelab.analysis.registry import COMPARISON_ANALYSES
from glancelab.analysis.resampling import Bootstrap
from glancelab.analysis.results import Analysis, AnalysisBuilder
from glancelab.analysis.selection import (
    SIMULATION_NOTE,
    By,
    describe_unusable_rows,
    resolve_column_names,
    select_scored_trials,
)
from glancelab.analysis.settings import AnalysisSettings
from glancelab.errors import GlancelabError, format_count


def _select_comparable_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the scored test trials. Raise an error if people's are from several experiments."""
    trials = select_scored_trials(trials)
    trials = trials[trials["task"] != "score"]
    experiments = trials.loc[trials["observer_kind"] != "model", "experiment"].dropna().unique()
    if len(experiments) > 1:
        raise GlancelabError(
            f"These trials are from several experiments ({', '.join(experiments[:3])}). Compare "
            "one at a time."
        )
    # Rows with an empty `task` get the task of the other rows, if those name exactly one.
    tasks = set(trials["task"]) - {""}
    return trials.assign(task=tasks.pop()) if len(tasks) == 1 else trials


def _describe_unmatched_stimuli(bootstrap: Bootstrap) -> list[str]:
    """Return a note for each model whose stimuli differ from people's."""
    is_answered = ~np.isnan(bootstrap.aligned.correct)
    stimuli = bootstrap.aligned.items["stimulus_code"]
    people_stimuli = set(stimuli[is_answered[bootstrap.people_indices].any(axis=0)])
    notes: list[str] = []
    for name, model_index in bootstrap.model_indices.items():
        model_stimuli = set(stimuli[is_answered[model_index]])
        if model_stimuli != people_stimuli:
            shared = format_count(len(model_stimuli & people_stimuli), "stimulus")
            notes.append(
                Caveat(
                    f"{name} shares {shared} with {bootstrap.people_name}; "
                    f"{len(people_stimuli - model_stimuli):,} of theirs and "
                    f"{len(model_stimuli - people_stimuli):,} of its own are unmatched."
                )
            )
    return notes


def compare_observers(
    loaded: LoadedTrials, features: Mapping[str, FeatureFile], by: By, draw_count: int, seed: int
) -> Analysis:
    """Return the tables of every entry of `COMPARISON_ANALYSES` that applies."""
    # A cut is neither correct nor wrong; its own analysis scores models against people.
    if loaded.trials["task"].eq("cut").all():
        return analyze_experiment(loaded, by, AnalysisSettings(), seed)
    loaded = replace(loaded, trials=separate_regimes(loaded.trials))
    if has_only_judgements(loaded.trials):
        return compare_judgements(loaded, features, by, draw_count, seed)
    trials = _select_comparable_trials(pool_dynamic_observers(loaded.trials))
    bootstrap = Bootstrap(align_responses(trials), draw_count, seed)
    builder = AnalysisBuilder(f"Models against {bootstrap.people_name}", loaded.trials)
    # Models' experiment names must not split the tables.
    trials = trials.assign(experiment=None)
    context = ComparisonContext(
        test_trials=trials,
        by=resolve_column_names(trials, by),
        bootstrap=bootstrap,
        features=features,
    )
    builder.add_notes(loaded.notes)
    builder.add_notes(describe_unusable_rows(loaded.trials))
    if bootstrap.people_kind == "simulated":
        builder.add_note(describe_dynamic_simulation(loaded.trials) or SIMULATION_NOTE)
    builder.add_notes(_describe_unmatched_stimuli(bootstrap))
    if context.cell_columns:
        builder.add_notes(context.stray_row_notes)
    builder.add_notes(describe_pooling(trials))
    regimes = find_regimes(trials)
    builder.add_notes(describe_mixed_regimes(regimes))
    run_entries([mark_regimes(entry, regimes) for entry in COMPARISON_ANALYSES], context, builder)
    methods = f"{describe_sample(trials)} {builder.describe_methods()}"
    return builder.build(methods=methods, reading=loaded.reading)
