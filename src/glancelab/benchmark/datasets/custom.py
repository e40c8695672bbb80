"""A user's own data set, from a trial table and a directory of stimuli."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from glancelab.analysis.selection import has_values, select_scored_trials
from glancelab.benchmark.protocol import DataSet, HumanData
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError, format_list
from glancelab.observers.table_questions import TASK_COLUMNS, make_table_questions

_MIN_CONDITION_COUNT = 3


def _name_stimuli(questions: pd.DataFrame) -> pd.Series:
    """Return a distinct name for each question: the stimulus, with whatever else varies."""
    names = questions["stimulus"].astype(str)
    for column in ("condition", "truth", "choices"):
        suffixes = " " + questions[column].astype(object).fillna("").astype(str)
        names = names.where(~names.duplicated(keep=False), names + suffixes)
    return names


def _make_human_data(trials: pd.DataFrame, stimulus_directory: PathLike) -> HumanData:
    if trials["observer_kind"].eq("model").all():
        raise GlancelabError("The trials are all models' responses. Give people's trials.")
    table = make_table_questions(trials, stimulus_directory)
    questions = table.questions
    tasks = questions[TASK_COLUMNS].astype(object).fillna("").astype(str)
    tasks = tasks.agg(" ".join, axis=1).str.strip()
    if tasks.nunique() > 1:
        raise GlancelabError(
            f"The trials hold several tasks ({format_list(tasks.unique().tolist(), 3)}), and a "
            "data set has one. Give the trials of one task."
        )
    stimuli = questions.assign(
        stimulus=_name_stimuli(questions),
        image=questions["stimulus_file"].map(Path),
        truth=questions["truth"].astype(str),
        condition=questions["condition"].astype(object).fillna("").astype(str),
    )
    people = table.trials.assign(stimulus=stimuli["stimulus"].to_numpy()[table.trials["question"]])
    people = select_scored_trials(people).drop(columns="group").reset_index(drop=True)
    people.attrs = {}
    stimuli = stimuli[stimuli["stimulus"].isin(people["stimulus"])].reset_index(drop=True)
    data = HumanData(
        stimuli, people, missing_stimulus_count=len(table.missing_stimuli), notes=table.notes
    )
    if len(data.classes) < 2:
        raise GlancelabError("The trials need scored responses to two classes or more.")
    if people["observer_kind"].eq("simulated").any():
        return replace(data, notes=(*data.notes, "The observers of these trials are simulated."))
    return data


def make_custom_data_set(name: str, trials: pd.DataFrame, stimulus_directory: PathLike) -> DataSet:
    """Return the data set of people's `trials`, with every metric that they support."""
    data = _make_human_data(trials, stimulus_directory)
    assert data.trials is not None
    metrics = ["error_consistency", "accuracy", "image_accuracy_correlation"]
    if has_values(data.trials, "rt"):
        metrics.append("rt_correlation")
    if data.stimuli["condition"].nunique() >= _MIN_CONDITION_COUNT:
        metrics.append("condition_correlation")
    if has_values(data.stimuli, "texture"):
        metrics.append("shape_bias")
    description = f"Your own trials, with the stimuli in {stimulus_directory}."
    return DataSet(name, description, None, lambda _: data, tuple(metrics))
