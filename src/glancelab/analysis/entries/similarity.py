"""Entries that compare which classes models and people confuse, for each task."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glancelab.analysis.confusions import MAX_CLASS_COUNT
from glancelab.analysis.contexts import ComparisonContext
from glancelab.analysis.entry import AnalysisEntry
from glancelab.analysis.feature_files import compute_class_dissimilarities
from glancelab.analysis.results import annotate_table
from glancelab.analysis.selection import has_values
lazy from glancelab.analysis.similarity import (
    compare_dissimilarities,
    compute_confusion_dissimilarities,
)


@dataclass(frozen=True, eq=False)
class _TaskConfusions:
    """One task's confusion matrices: people's pooled one, and each model's."""

    people_trials: pd.DataFrame
    pooled: pd.DataFrame
    by_model: dict[str, pd.DataFrame]


def _compute_observer_confusions(
    context: ComparisonContext, trials: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    return {name: context.get_confusion(rows) for name, rows in trials.groupby("observer")}


def _explain_omission(people_trials: pd.DataFrame, has_model_input: bool) -> str:
    """Return why a task has no similarity rows, or "" if it has them."""
    class_count = people_trials["truth"].nunique()
    if not has_model_input:
        return "no model has trials with this `task` and a `truth`"
    if not 4 <= class_count <= MAX_CLASS_COUNT:
        return f"they need 4 to {MAX_CLASS_COUNT} classes in `truth`, and it has {class_count:,}"
    if people_trials["response"].isna().all():
        return "people's `response` is empty"
    return ""


def _compute_task_confusions(context: ComparisonContext) -> dict[str, _TaskConfusions | str]:
    """Return, for each of people's tasks, its confusions or the reason why it is omitted."""
    trials = context.responses
    people_kind = context.bootstrap.people_kind
    results: dict[str, _TaskConfusions | str] = {}
    for task in sorted(trials.loc[trials["observer_kind"] == people_kind, "task"].unique()):
        task_trials = trials[trials["task"] == task].dropna(subset="truth")
        people_trials = task_trials[task_trials["observer_kind"] == people_kind]
        model_trials = task_trials[task_trials["observer_kind"] == "model"]
        reason = _explain_omission(people_trials, bool(context.features) or not model_trials.empty)
        results[task] = reason or _TaskConfusions(
            people_trials,
            context.get_confusion(people_trials),
            _compute_observer_confusions(context, model_trials),
        )
    return results


def _tabulate_tasks(
    context: ComparisonContext, compute: Callable[[_TaskConfusions], pd.DataFrame]
) -> pd.DataFrame:
    """Concatenate `compute` of each task, with a column `task` if there are several."""
    tasks = context.get_or_compute(_compute_task_confusions)
    tables = []
    methods = []
    notes = []
    for task, result in tasks.items():
        if isinstance(result, str):
            scope = f" for the task {task!r}" if len(tasks) > 1 else ""
            notes.append(f"Confusion and representational similarity are omitted{scope}: {result}.")
            continue
        table = compute(result)
        if len(tasks) > 1:
            table.insert(0, "task", task)
        tables.append(table)
        methods += table.attrs.get("methods", ())
        notes += table.attrs.get("notes", ())
    combined = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    return annotate_table(combined, methods=methods, notes=notes)


def _correlate_errors(task: _TaskConfusions) -> pd.DataFrame:
    is_error = ~np.eye(len(task.pooled), dtype=bool)
    people_errors = task.pooled[task.pooled.index].where(is_error).stack()
    rows = []
    for name, matrix in task.by_model.items():
        errors = pd.concat([people_errors, matrix.stack()], axis=1).dropna()
        if len(errors) > 2 and (errors.std() > 1e-12).all():
            rows.append({"model": name, "r": errors.corr().iloc[0, 1], "undefined": ""})
        else:
            rows.append({"model": name, "r": np.nan, "undefined": "the errors do not vary"})
    return pd.DataFrame(rows)


def _compare_representations(context: ComparisonContext, task: _TaskConfusions) -> pd.DataFrame:
    by_person = _compute_observer_confusions(context, task.people_trials)
    notes = []
    if any(matrix.isna().any(axis=None) for matrix in by_person.values()):
        by_person = {"pooled": task.pooled}
        notes.append("Not everyone met every pair of classes, so their confusions are pooled.")
    people, models = (
        {name: compute_confusion_dissimilarities(matrix) for name, matrix in matrices.items()}
        for matrices in (by_person, task.by_model)
    )
    for name, features in context.features.items():
        matrix = compute_class_dissimilarities(name, features, task.people_trials)
        models[f"{name} (features)"] = matrix
    table = compare_dissimilarities(
        models, people, draws=context.bootstrap.draw_count, seed=context.bootstrap.seed
    )
    return annotate_table(table, methods=table.attrs["methods"], notes=notes + table.attrs["notes"])


def _has_model_input(context: ComparisonContext) -> bool:
    return bool(context.bootstrap.model_indices or context.features)


CONFUSION_SIMILARITY = AnalysisEntry[ComparisonContext](
    key="confusion similarity",
    condition=_has_model_input,
    compute=lambda context: _tabulate_tasks(context, _correlate_errors),
    caption="Pearson's r between the two confusion tables, without their diagonals.",
)
REPRESENTATIONAL_SIMILARITY = AnalysisEntry[ComparisonContext](
    key="representational similarity",
    condition=_has_model_input,
    compute=lambda context: _tabulate_tasks(
        context, lambda task: _compare_representations(context, task)
    ),
    caption="Spearman's ρ with people's dissimilarities between classes (1 − their confusion).",
    figure="plot_representational_similarity",
    has_figure=lambda table: has_values(table, "rho"),
    is_main=True,
)
