"""Comparing models with people in tasks that have no correct answer."""

from collections.abc import Mapping

import pandas as pd

from glancelab.analysis.design import describe_sample
from glancelab.analysis.dynamic_models import describe_pooling, pool_dynamic_observers
from glancelab.analysis.entries.judgements import JudgementContext
from glancelab.analysis.entry import run_entries
from glancelab.analysis.feature_files import FeatureFile
from glancelab.analysis.judgements import select_judgements
from glancelab.analysis.readers.loading import LoadedTrials
from glancelab.analysis.regimes import describe_mixed_regimes, find_regimes, mark_regimes
from glancelab.analysis.registry import JUDGEMENT_COMPARISONS
from glancelab.analysis.results import Analysis, AnalysisBuilder
from glancelab.analysis.selection import (
    GROUP_NAMES,
    SIMULATION_NOTE,
    By,
    describe_unusable_rows,
    get_reference_kind,
    resolve_column_names,
    select_scored_trials,
)


def has_only_judgements(trials: pd.DataFrame) -> bool:
    """Return whether the test trials are ratings or odd-one-out choices, and none is scored."""
    return select_scored_trials(trials).empty and not select_judgements(trials).empty


def compare_judgements(
    loaded: LoadedTrials, features: Mapping[str, FeatureFile], by: By, draw_count: int, seed: int
) -> Analysis:
    """Return the tables of every entry of `JUDGEMENT_COMPARISONS` that applies."""
    # Images are matched by name, so experiment names must not split the tables.
    trials = select_judgements(pool_dynamic_observers(loaded.trials)).assign(experiment=None)
    people_kind = get_reference_kind(trials)
    context = JudgementContext(
        test_trials=trials,
        by=resolve_column_names(trials, by),
        features=features,
        draw_count=draw_count,
        seed=seed,
    )
    builder = AnalysisBuilder(f"Models against {GROUP_NAMES[people_kind]}", loaded.trials)
    builder.add_notes([*loaded.notes, *describe_unusable_rows(loaded.trials)])
    if people_kind == "simulated":
        builder.add_note(SIMULATION_NOTE)
    regimes = find_regimes(trials)
    builder.add_notes([*describe_pooling(trials), *describe_mixed_regimes(regimes)])
    run_entries([mark_regimes(entry, regimes) for entry in JUDGEMENT_COMPARISONS], context, builder)
    methods = f"{describe_sample(trials)} {builder.describe_methods()}"
    return builder.build(methods=methods, reading=loaded.reading)
