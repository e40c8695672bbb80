"""Entries for ratings and odd-one-out choices."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from glancelab.analysis.choice_agreement import compute_choice_agreement
from glancelab.analysis.contexts import AnalysisContext
from glancelab.analysis.entry import AnalysisEntry
from glancelab.analysis.feature_files import FeatureFile, compute_class_dissimilarities
from glancelab.analysis.judgements import (
    PAIR_TASKS,
    judged_dissimilarities,
    make_square_matrix,
    mean_ratings,
    noise_ceilings,
    select_complete_observers,
    select_judgements,
    tabulate_judgements,
)
from glancelab.analysis.results import annotate_table
from glancelab.analysis.selection import (
    Row,
    get_group_keys,
    get_reference_kind,
    has_values,
    iterate_groups,
    select_varying_columns,
)
from glancelab.data.trial_table import ODD_ONE_OUT_TASK, RATING_TASK
lazy from glancelab.analysis.similarity import compare_dissimilarities, compare_ratings


@dataclass(frozen=True, eq=False, kw_only=True)
class JudgementContext(AnalysisContext):
    """The input of a comparison of models' judgements with people's. `features` are by name."""

    features: Mapping[str, FeatureFile]
    draw_count: int
    seed: int


def _has_judgements(context: AnalysisContext) -> bool:
    return bool(context.responses["task"].isin([*PAIR_TASKS, RATING_TASK]).any())


def _compute_group_matrices(context: AnalysisContext) -> dict[str, pd.DataFrame]:
    trials = select_judgements(context.responses)
    trials = trials[trials["task"].isin(PAIR_TASKS)]
    matrices = {}
    for key, cell in iterate_groups(trials, get_group_keys(trials, context.cell_columns)):
        label = ", ".join(str(value) for value in key.values() if pd.notna(value))
        matrices[label] = judged_dissimilarities(cell)
    return matrices


def _iterate_cells(context: JudgementContext) -> Iterator[tuple[Row, pd.DataFrame, pd.DataFrame]]:
    """Yield the key, people's trials and the models' trials of each task and cell."""
    trials = select_judgements(context.responses)
    people_trials = trials[trials["observer_kind"] == get_reference_kind(trials)]
    model_trials = trials[trials["observer_kind"] == "model"]
    keys = select_varying_columns(people_trials, ["task", *context.cell_columns])
    for key, cell in iterate_groups(people_trials, keys):
        matching_trials = model_trials[model_trials["task"] == cell["task"].iloc[0]]
        for name, value in key.items():
            # A static model has no duration, so its judgements apply at every duration.
            column = matching_trials[name]
            matching_trials = matching_trials[column.isna() | (column == value)]
        yield key, cell, matching_trials


def _make_matrices(judgements: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {str(name): make_square_matrix(values) for name, values in judgements.items()}


def _correlate_cell(
    context: JudgementContext, people_trials: pd.DataFrame, model_trials: pd.DataFrame
) -> pd.DataFrame:
    judgements = tabulate_judgements(people_trials)
    people = select_complete_observers(judgements)
    notes = people.attrs["notes"]
    if people.columns.empty:
        people = judgements.mean(axis=1).to_frame("pooled")
        notes = ["People judged different stimuli, so their judgements are pooled."]
    models = pd.DataFrame() if model_trials.empty else tabulate_judgements(model_trials)
    options = {"draws": context.draw_count, "seed": context.seed}
    if people_trials["task"].iloc[0] == RATING_TASK:
        table = models if models.empty else compare_ratings(models, people, **options)
    else:
        matrices = _make_matrices(models)
        names = make_square_matrix(people.iloc[:, 0]).index
        images = pd.DataFrame({"source_image": names, "truth": names})
        for name, features in context.features.items():
            matrices[f"{name} (features)"] = compute_class_dissimilarities(name, features, images)
        table = models
        if matrices:
            table = compare_dissimilarities(matrices, _make_matrices(people), **options)
    notes += table.attrs.get("notes", [])
    return annotate_table(table, methods=table.attrs.get("methods", ()), notes=notes)


def _correlate_judgements(context: JudgementContext) -> pd.DataFrame:
    rows = []
    methods = []
    notes = []
    for key, people_trials, model_trials in _iterate_cells(context):
        table = _correlate_cell(context, people_trials, model_trials)
        rows += [key | row for row in table.to_dict("records")]
        methods += table.attrs["methods"]
        notes += table.attrs["notes"]
    return annotate_table(pd.DataFrame(rows), methods=methods, notes=notes)


def _tabulate_choice_agreement(context: JudgementContext) -> pd.DataFrame:
    return pd.DataFrame(
        key | row
        for key, people_trials, model_trials in _iterate_cells(context)
        if people_trials["task"].iloc[0] == ODD_ONE_OUT_TASK
        for row in compute_choice_agreement(
            people_trials, model_trials, context.draw_count, context.seed
        )
    )


NOISE_CEILING = AnalysisEntry[AnalysisContext](
    key="noise ceiling",
    condition=_has_judgements,
    compute=lambda context: noise_ceilings(context.responses, context.cell_columns),
    caption="A perfect model's mean Spearman ρ with these observers lies between the two bounds.",
    is_main=True,
)
DISSIMILARITY = AnalysisEntry[AnalysisContext](
    key="dissimilarity",
    condition=_has_judgements,
    compute=_compute_group_matrices,
    caption="The mean over observers, from 0 (most similar) to 1.",
    figure="plot_dissimilarity_matrix",
)
RATINGS = AnalysisEntry[AnalysisContext](
    key="ratings",
    condition=_has_judgements,
    compute=lambda context: mean_ratings(context.responses, context.cell_columns),
    caption="Each image's mean over observers, with a 95% interval.",
    figure="plot_ratings",
)
JUDGEMENT_SIMILARITY = AnalysisEntry[JudgementContext](
    key="judgement similarity",
    compute=_correlate_judgements,
    caption="Mean Spearman ρ with each person's dissimilarities or ratings, and the noise ceiling.",
    figure="plot_judgement_similarity",
    has_figure=lambda table: has_values(table, "rho"),
    is_main=True,
)
CHOICE_AGREEMENT = AnalysisEntry[JudgementContext](
    key="choice agreement",
    compute=_tabulate_choice_agreement,
    caption=(
        "The fraction of a person's triplets with the same odd one; chance is 1/3. The first row "
        "is their agreement with each other."
    ),
    methods=(
        "Agreement in odd-one-out choices has percentile intervals from a bootstrap of observers "
        "and images."
    ),
    is_main=True,
)
