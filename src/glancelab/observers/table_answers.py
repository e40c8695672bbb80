"""A model's answers to the questions of a trial table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from glancelab.compute.context import issue_warning
from glancelab.compute.progress import log_status
from glancelab.data.image_records import ImageRecord, try_open_images
from glancelab.data.image_sets import ImageSet, read_image_set
from glancelab.data.paths import PathLike
from glancelab.data.trial_table import TrainingRegime, make_trial_table
from glancelab.errors import GlancelabError, format_count
from glancelab.evaluation.duplicates import find_duplicates
from glancelab.models.adapters import clone_with_seed, compute_class_scores
from glancelab.models.protocols import (
    Estimator,
    FittedClassifier,
    ModelSpec,
    is_fitted_classifier,
    is_zero_shot,
)
from glancelab.observers.classification import describe_input, fit_classifier
from glancelab.observers.option_scores import OptionScores
from glancelab.observers.regimes import (
    find_zero_shot_classifier,
    get_regime,
    get_training_signatures,
)
from glancelab.observers.resolution import get_default_name, resolve_classifier
from glancelab.observers.table_choices import (
    ChoiceClasses,
    find_class_indices,
    is_response_code,
    list_options,
    parse_choice_classes,
)
from glancelab.observers.table_folds import assign_question_folds, group_versions
from glancelab.observers.table_questions import TASK_COLUMNS, TableQuestions
from glancelab.validation.options import format_option


@dataclass(frozen=True, eq=False)
class QuestionSet:
    """Rows of `TableQuestions.questions` with a column `options`, and the records by path."""

    questions: pd.DataFrame
    records: Mapping[str, ImageRecord]

    @property
    def images(self) -> list[ImageRecord]:
        """The image of each question."""
        return [self.records[path] for path in self.questions["stimulus_file"]]

    def select_rows(self, rows: np.ndarray | pd.Series) -> Self:
        """Return the questions that the Boolean mask `rows` marks."""
        return type(self)(self.questions[np.asarray(rows)], self.records)


def answer_table(
    questions: TableQuestions,
    observer: ModelSpec,
    *,
    train: PathLike | ImageSet | None = None,
    name: str | None = None,
    settings: Mapping[str, object] | None = None,
    classes: ChoiceClasses | None = None,
    cross_fit: bool = False,
    skip_bad: bool = False,
    seed: int = 0,
) -> pd.DataFrame:
    """Let a model answer each question once. The other parameters are those of `run`.

    Parameters
    ----------
    questions : TableQuestions
        The result of `make_table_questions`.

    Returns
    -------
    pandas.DataFrame
        A trial table with the columns of the questions, `response`, `correct`, `regime`, and
        `confidence`: the margin of the response's score over the runner-up's. Its index is the
        row in `questions.questions`.
    """
    name = name or get_default_name(observer)
    model = resolve_classifier(observer, name, train, settings or {}, cross_fit, seed)
    table = questions.questions.assign(options=list_options(questions.questions))
    if table["options"].map(len).max() < 2:
        raise GlancelabError(
            f"The trials have only the choice {table['truth'].iloc[0]!r}; a model needs two."
        )
    choice_classes = parse_choice_classes(classes or {}, sorted(set().union(*table["options"])))
    question_set = open_question_images(table, skip_bad)
    if is_fitted_classifier(model):
        answers = _answer_unseen(model, (), question_set, choice_classes)
    elif train is not None:
        image_set = read_image_set(train)
        for options in set(table["options"]):
            find_class_indices(options, choice_classes, image_set.classes)
        classifier = fit_classifier(model, image_set.images, image_set.labels)
        answers = _answer_unseen(classifier, image_set.images, question_set, choice_classes)
    elif not cross_fit and (network := _find_zero_shot_classifier(model, choice_classes)):
        answers = _answer_unseen(network, (), question_set, choice_classes)
    elif classes:
        raise GlancelabError(
            f"{name} would be cross-fitted on the choices themselves, so "
            f"{format_option('classes')} does not apply. Omit it, add {format_option('train')}, "
            "or name the classes of every choice for a network that has them."
        )
    else:
        answers = _answer_cross_fitted(model, question_set, seed)
    rows = questions.questions.join(answers, how="inner").sort_index().dropna(axis=1, how="all")
    return make_trial_table(
        rows.assign(
            observer=name,
            observer_kind="model",
            session=1,
            block=1,
            trial=np.arange(1, len(rows) + 1),
            phase="test",
            correct=rows["response"] == rows["truth"].astype(str),
        )
    )


def open_question_images(questions: pd.DataFrame, skip_bad: bool) -> QuestionSet:
    """Decode each image once. With `skip_bad`, omit the questions whose image is unreadable."""
    paths = questions["stimulus_file"].unique().tolist()
    results = try_open_images(paths, skip_bad=skip_bad)
    records = {path: record for path, record in zip(paths, results, strict=True) if record}
    return QuestionSet(questions[questions["stimulus_file"].isin(records)], records)


def _find_zero_shot_classifier(
    model: Estimator, choice_classes: Mapping[str, list[str]]
) -> FittedClassifier | None:
    labels = sorted(set().union(*choice_classes.values()))
    # A text encoder accepts any label, but "a photo of a no-go" describes nothing.
    unnamed_labels = list(filter(is_response_code, labels))
    if unnamed_labels and not is_zero_shot(model):
        return None
    if unnamed_labels and len(unnamed_labels) < len(labels):
        # The choice without classes stands for the network's other classes, so all are scored.
        return find_zero_shot_classifier(model, None)
    return find_zero_shot_classifier(model, labels)


def _compute_answers(
    model: FittedClassifier,
    question_set: QuestionSet,
    class_indices: Mapping[tuple[str, ...], list[list[int]]],
) -> pd.DataFrame:
    """Return the answer columns. `class_indices` has the score columns of each set of options."""
    questions = question_set.questions
    image_indices, paths = pd.factorize(questions["stimulus_file"])
    images = [question_set.records[path] for path in paths]
    class_scores = compute_class_scores(model, images, np.sort(np.asarray(model.classes_)))
    decisions = [
        OptionScores(
            options,
            np.array([scores[group].max(initial=-np.inf) for group in class_indices[options]]),
        ).select_option()
        for options, scores in zip(questions["options"], class_scores[image_indices], strict=True)
    ]
    answers = pd.DataFrame(decisions, questions.index, ["response", "confidence"])
    answers["confidence"] = answers["confidence"].where(np.isfinite(answers["confidence"]))
    inputs = pd.DataFrame([describe_input(model, image) for image in images], range(len(images)))
    return answers.join(inputs.iloc[image_indices].set_axis(questions.index))


def _answer_unseen(
    model: FittedClassifier,
    training_images: Sequence[ImageRecord],
    question_set: QuestionSet,
    choice_classes: Mapping[str, list[str]],
) -> pd.DataFrame:
    """Answer the questions that show no version of a training image."""
    model_classes = np.sort(np.asarray(model.classes_))
    class_indices = {
        options: find_class_indices(options, choice_classes, model_classes)
        for options in question_set.questions["options"].unique()
    }
    if len(signatures := get_training_signatures(model, training_images)):
        groups = group_versions(question_set.questions, question_set.images)
        is_seen = np.isin(groups, groups[find_duplicates(question_set.images, signatures)])
        if is_seen.all():
            raise GlancelabError(
                "The model learned from every image of these trials. Give its name alone, and it "
                "is cross-fitted."
            )
        if is_seen.any():
            count = format_count(int(is_seen.sum()), "question")
            issue_warning(f"Left out {count}, whose images the model learned.")
        question_set = question_set.select_rows(~is_seen)
    regime = get_regime(model, TrainingRegime.OTHER_IMAGES)
    return _compute_answers(model, question_set, class_indices).assign(regime=regime.value)


def find_conflicts(questions: pd.DataFrame) -> pd.Series:
    """Mark the questions whose image has another `truth` in another of the `questions`."""
    return questions.groupby("stimulus_file")["truth"].transform("nunique") > 1


def split_problems(question_set: QuestionSet) -> Iterator[tuple[str, QuestionSet]]:
    """Yield, with a description, each set of questions in which a label has one meaning."""
    for key, task in question_set.questions.groupby(TASK_COLUMNS, dropna=False):
        description = ", ".join(str(value) for value in key if pd.notna(value) and value)
        conditions = task.groupby("condition", dropna=False)
        # "go" may mean an animal in one condition, and one particular photograph in another.
        is_relative = all(map(is_response_code, task["truth"].astype(str).unique()))
        has_all_classes = conditions["truth"].nunique().eq(task["truth"].nunique()).all()
        if conditions.ngroups > 1 and (
            find_conflicts(task).any() or (is_relative and has_all_classes)
        ):
            for condition, questions in conditions:
                label = f"{description}, {condition}".removeprefix(", ")
                yield label, QuestionSet(questions, question_set.records)
        else:
            yield description or "the task", QuestionSet(task, question_set.records)


def _answer_cross_fitted(model: Estimator, question_set: QuestionSet, seed: int) -> pd.DataFrame:
    """Answer each fold with a copy of `model` that is fitted on the other folds' `truth`."""
    answers = []
    omissions = []
    for description, problem in split_problems(question_set):
        if (is_conflict := find_conflicts(problem.questions)).any():
            omissions.append(
                f"Left out {format_count(int(is_conflict.sum()), 'question')} of {description}: "
                "their images have several correct responses in one condition."
            )
            if is_conflict.all():
                continue
            problem = problem.select_rows(~is_conflict)
        folds = assign_question_folds(problem.questions, problem.images, seed)
        fold_counts = pd.Series(folds).groupby(problem.questions["truth"].to_numpy(str)).nunique()
        if len(fold_counts) < 2 or fold_counts.min() < 2:
            omissions.append(
                f"Left out {description}: cross-fitting needs two classes with two different "
                f"photographs each, and {fold_counts.idxmin()!r} has fewer or is the only class."
            )
            continue
        for fold in np.unique(folds):
            log_status(f"{description}: fold {fold + 1} of {folds.max() + 1}")
            answers.append(_answer_fold(model, problem, folds == fold, seed))
    if not answers:
        raise GlancelabError(
            f"The model could answer no trial. {omissions[0]} Pass training images as "
            f"{format_option('train')}."
        )
    for omission in omissions:
        issue_warning(omission)
    return pd.concat(answers).assign(regime=get_regime(model, TrainingRegime.CROSS_FITTED).value)


def _answer_fold(
    model: Estimator, problem: QuestionSet, is_test: np.ndarray, seed: int
) -> pd.DataFrame:
    training = problem.select_rows(~is_test & ~problem.questions["stimulus_file"].duplicated())
    labels = training.questions["truth"].to_numpy(str)
    classifier = fit_classifier(clone_with_seed(model, seed), training.images, labels)
    test = problem.select_rows(is_test)
    # A choice that is never correct has no training image, so the model cannot give it.
    class_indices = {
        options: [np.flatnonzero(np.unique(labels) == option).tolist() for option in options]
        for options in test.questions["options"].unique()
    }
    return _compute_answers(classifier, test, class_indices)
