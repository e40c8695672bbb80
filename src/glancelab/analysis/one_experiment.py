"""Running the registered analyses on the trials of one experiment."""

import pandas as pd

from glancelab.analysis.caveats import Caveat
from glancelab.analysis.contexts import ExperimentContext
from glancelab.analysis.design import MAX_LEVEL_COUNT, describe_sample
from glancelab.analysis.entry import run_entries
from glancelab.analysis.readers.loading import LoadedTrials
from glancelab.analysis.registry import EXPERIMENT_ANALYSES
from glancelab.analysis.results import Analysis, AnalysisBuilder
from glancelab.analysis.selection import (
    By,
    describe_unusable_rows,
    get_column,
    resolve_column_names,
    select_valid_trials,
)
from glancelab.analysis.settings import AnalysisSettings
from glancelab.errors import GlancelabError, format_count, format_list


def _count_misses(responses: pd.DataFrame) -> int:
    """Return the number of errors without a response, or 0 if no response is recorded at all."""
    is_missing = responses["response"].isna()
    return 0 if is_missing.all() else int((is_missing & responses["correct"].eq(False)).sum())


def analyze_experiment(
    loaded: LoadedTrials, by: By, settings: AnalysisSettings, seed: int
) -> Analysis:
    """Return the tables of every entry of `EXPERIMENT_ANALYSES` that applies."""
    trials = loaded.trials
    context = ExperimentContext(
        all_trials=trials,
        by=resolve_column_names(trials, by),
        test_trials=select_valid_trials(trials),
        settings=settings,
        seed=seed,
    )
    notes = [*loaded.notes, *describe_unusable_rows(trials)]
    if context.test_trials.empty and select_valid_trials(trials, ("test", "training")).empty:
        raise GlancelabError(f"No trials are left to analyse. {' '.join(notes)}")

    experiments = format_list(sorted(trials["experiment"].dropna().unique()), 3)
    builder = AnalysisBuilder(f"Analysis: {experiments or 'Trials'}", trials)
    builder.add_notes(notes)
    methods = [describe_sample(trials if context.responses.empty else context.responses)]
    if miss_count := _count_misses(context.responses):
        misses = format_count(miss_count, "trial")
        verb = "counts" if miss_count == 1 else "count"
        builder.add_note(Caveat(f"{misses} had no response, and {verb} as wrong."))
        methods.append("Missed responses counted as errors.")
    condition_count = get_column(context.test_trials, "condition").nunique()
    if condition_count > MAX_LEVEL_COUNT and "condition" not in context.cell_columns:
        builder.add_note(
            f"Accuracy by condition is omitted: `condition` has {condition_count:,} levels, and "
            f"the limit is {MAX_LEVEL_COUNT}."
        )
    builder.add_notes(context.stray_row_notes)
    run_entries(EXPERIMENT_ANALYSES, context, builder)
    methods.append(builder.describe_methods())
    return builder.build(methods=" ".join(methods).strip(), reading=loaded.reading)
