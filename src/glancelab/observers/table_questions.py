"""The questions that people answered in a trial table, each with its image file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from glancelab.analysis.identity.image_files import StimulusKey, match_image_files
from glancelab.analysis.identity.labels import fold_label
from glancelab.analysis.response_coding import UNKNOWN_CLASS, decode_responses
from glancelab.analysis.selection import (
    describe_unusable_rows,
    get_column,
    resolve_column_names,
    select_valid_trials,
)
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError, format_count, format_list, make_unknown_name_error
from glancelab.validation.options import format_entry, format_option

# The trials of one task share their choices, unless the table has the column `choices`.
TASK_COLUMNS = ["experiment", "task"]
# Trials that agree in these columns ask one question.
_QUESTION_COLUMNS = [*TASK_COLUMNS, "condition", "stimulus", "truth", "choices"]
# These are copied to a question if all of its trials agree in them.
_DESCRIPTIVE_COLUMNS = ["paradigm", "source_image", "texture", "category", "level", "varies"]
_NO_ANSWER = re.compile(r"na|none|miss(ed)?|time.?out|too.?(slow|late)|no.?(response|answer)", re.I)


@dataclass(frozen=True, eq=False)
class TableQuestions:
    """The distinct questions of a trial table whose images exist.

    Attributes
    ----------
    questions : pandas.DataFrame
        One row per question, indexed from 0: `experiment`, `task`, `condition`, `stimulus`,
        `truth`, `choices` (joined by "|"), `source_image`, and `stimulus_file`, the image's
        absolute path. `texture`, `category` and `level` follow where the trials have them.
    trials : pandas.DataFrame
        People's valid test trials that have an image. `question` is the row in `questions`.
    missing_trial_count : int
        The number of valid test trials whose image is not in the directory.
    missing_stimuli : tuple of str
        The distinct `stimulus` values of those trials.
    notes : tuple of str
    """

    questions: pd.DataFrame
    trials: pd.DataFrame
    missing_trial_count: int
    missing_stimuli: tuple[str, ...]
    notes: tuple[str, ...]


def make_table_questions(trials: pd.DataFrame, stimulus_directory: PathLike) -> TableQuestions:
    """Match a trial table with its images, and list each distinct question once.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table, as `read_trials` returns it. Models' rows are ignored if it has others.
    stimulus_directory : path
        The directory, at any depth of which `stimulus` values are matched with image files.

    Returns
    -------
    TableQuestions
    """
    is_model = trials["observer_kind"].eq("model")
    trials = trials if is_model.all() else trials[~is_model]
    notes = describe_unusable_rows(trials)
    trials = select_valid_trials(trials).reset_index(drop=True)
    if trials["stimulus"].isna().all():
        raise GlancelabError(
            "No test trial names its stimulus. Say which column holds the image's file name, "
            f"with {format_entry('columns', 'stimulus', 'NAME')}."
        )
    trials = trials.assign(condition=get_column(trials, "condition").astype(object))
    if trials["truth"].isna().all():
        trials["truth"] = _infer_truth(trials)
    trials["stimulus_file"] = _find_files(trials, Path(stimulus_directory))
    is_answerable = trials["truth"].notna() & trials["stimulus"].notna()
    if not (is_answerable & trials["stimulus_file"].notna()).any():
        raise GlancelabError(
            "The trials do not determine any image's correct response. Say which column holds "
            f"it, with {format_entry('columns', 'truth', 'NAME')}."
        )
    if unanswerable_count := int((~is_answerable).sum()):
        count = format_count(unanswerable_count, "trial")
        notes.append(f"Left out {count} without a stimulus or a correct response.")
    trials = trials[is_answerable]
    # The choices include the classes whose images are missing.
    trials["choices"] = get_column(trials, "choices").astype(object).fillna(_infer_choices(trials))
    is_missing = trials["stimulus_file"].isna()
    missing_stimuli = tuple(sorted(set(trials.loc[is_missing, "stimulus"])))
    if missing_stimuli:
        stimulus_count = format_count(len(missing_stimuli), "stimulus")
        notes.append(
            f"Left out {is_missing.sum():,} of {format_count(len(trials), 'trial')}, because "
            f"{stimulus_directory} has no image for {stimulus_count}: "
            f"{format_list(missing_stimuli, 3)}."
        )
    trials = trials[~is_missing]
    trials["question"] = trials.groupby(_QUESTION_COLUMNS, dropna=False).ngroup()
    questions = _tabulate_questions(trials)
    return TableQuestions(questions, trials, int(is_missing.sum()), missing_stimuli, tuple(notes))


def select_matching_rows(trials: pd.DataFrame, values: Mapping[str, object]) -> pd.DataFrame:
    """Return the rows that have the given value in each column, in any letter case."""
    for name, value in values.items():
        (column,) = resolve_column_names(trials, [name or '""'])
        labels = trials[column].dropna().unique()
        matches = [label for label in labels if fold_label(str(label)) == fold_label(str(value))]
        if not matches:
            raise make_unknown_name_error(column, str(value), sorted(map(str, labels)))
        trials = trials[trials[column].isin(matches)]
    return trials


def _find_files(trials: pd.DataFrame, directory: Path) -> pd.Series:
    """Return the absolute path of each trial's image, or None."""
    texts = trials[list(StimulusKey._fields)].astype(object).fillna("").astype(str)
    keys = [StimulusKey(*row) for row in texts.to_numpy().tolist()]
    paths = {key: str(path.absolute()) for key, path in match_image_files(keys, directory).items()}
    if not paths:
        examples = format_list([repr(name) for name in trials["stimulus"].dropna().unique()], 3)
        raise GlancelabError(
            f"No image in {directory} has the name of a stimulus ({examples}). Check "
            f"{format_option('stimuli')}, or say which column holds the file name, with "
            f"{format_entry('columns', 'stimulus', 'NAME')}."
        )
    return pd.Series([paths.get(key) for key in keys], trials.index, dtype=object)


def _infer_truth(trials: pd.DataFrame) -> pd.Series:
    """Return each stimulus's correct response, where the scored responses imply exactly one."""
    is_correct = trials["correct"].fillna(False).astype(bool)
    implied = trials["response"].astype(object).where(is_correct)
    is_wrong = trials["correct"].notna() & ~is_correct
    for rows in trials.groupby(TASK_COLUMNS, dropna=False).indices.values():
        choices = implied.iloc[rows].dropna().unique()
        if len(choices) == 2:
            wrong_rows = rows[is_wrong.to_numpy()[rows]]
            opposites = dict(zip(choices, choices[::-1], strict=True))
            implied.iloc[wrong_rows] = trials["response"].iloc[wrong_rows].map(opposites)
    keys = [trials[name] for name in (*TASK_COLUMNS, "condition", "stimulus")]
    groups = implied.groupby(keys, dropna=False)
    return groups.transform("first").where(groups.transform("nunique") == 1).astype(object)


def _infer_choices(trials: pd.DataFrame) -> pd.Series:
    """Return, for each trial, the classes of its task and the other answers that people gave."""
    responses = decode_responses(trials.assign(correct=trials["correct"].astype(float)))
    choices = np.empty(len(trials), object)
    for rows in trials.groupby(TASK_COLUMNS, dropna=False).indices.values():
        task_trials = trials.iloc[rows]
        labels = {*task_trials["truth"], *get_column(task_trials, "texture").dropna()}
        # A stray key press is not a choice, so over half of the observers must have given it.
        observer_counts = task_trials["observer"].groupby(responses.iloc[rows]).nunique()
        observer_count = task_trials["observer"].nunique()
        for response in observer_counts.index[observer_counts > max(observer_count / 2, 1)]:
            if response != UNKNOWN_CLASS and not _NO_ANSWER.fullmatch(str(response)):
                labels.add(response)
        choices[rows] = "|".join(sorted(map(str, labels)))
    return pd.Series(choices, trials.index, dtype=object)


def _tabulate_questions(trials: pd.DataFrame) -> pd.DataFrame:
    descriptive_columns = [name for name in _DESCRIPTIVE_COLUMNS if name in trials]
    groups = trials.groupby("question")
    questions = groups[[*_QUESTION_COLUMNS, "stimulus_file", *descriptive_columns]].first()
    for name in descriptive_columns:
        questions[name] = questions[name].where(groups[name].nunique() == 1)
    questions["source_image"] = questions["source_image"].fillna(questions["stimulus"])
    if "varies" in questions and questions["varies"].eq("duration_ms").any():
        # An image file has no duration.
        questions = questions.drop(columns=["varies", "level"], errors="ignore")
    return questions.reset_index(drop=True)
