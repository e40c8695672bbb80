"""A trial table as `Displays`, and dynamic observers' answers to them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glancelab.analysis.selection import get_column
from glancelab.compute.context import issue_warning
from glancelab.compute.limits import check_array_size
from glancelab.compute.seeds import make_rng
from glancelab.data.tables.table import normalize_column_name
from glancelab.data.trial_table import make_trial_table
from glancelab.errors import GlancelabError, format_count
from glancelab.observers.dynamic.displays import Displays, Stage, Viewing, make_displays
from glancelab.observers.dynamic.observer import DEFAULT_OBSERVER_COUNT, ObserverGroup
from glancelab.observers.dynamic.process import sample_effects, simulate_responses
from glancelab.observers.dynamic.question_evidence import centre_option_scores
from glancelab.observers.dynamic.staged_model import (
    LEARNED,
    Examples,
    StagedModel,
    StoredReadouts,
    extract_readouts,
)
from glancelab.observers.dynamic.table_responses import code_responses
from glancelab.observers.dynamic.table_viewing import make_viewing_columns, read_table_viewing
from glancelab.observers.table_answers import (
    QuestionSet,
    find_conflicts,
    open_question_images,
    split_problems,
)
from glancelab.observers.table_choices import (
    ChoiceClasses,
    find_class_indices,
    list_options,
    parse_choice_classes,
)
from glancelab.observers.table_folds import assign_question_folds, group_versions
from glancelab.observers.table_questions import TableQuestions
from glancelab.validation.options import format_option

# The columns of `TableDisplays.table` that are not those of a trial table.
_INTERNAL_COLUMNS = ["question", "options", "truth_index", "fold", "image_group"]
_TIMING_COLUMNS = ["duration_ms", "achieved_frames", "refresh_hz"]
_BYTES_PER_ROW = 1000


@dataclass(frozen=True, eq=False)
class TableDisplays:
    """The distinct combinations of a question and viewing conditions in a trial table.

    Attributes
    ----------
    displays : Displays
    table : pandas.DataFrame
        One row per display: the columns of its question and of its viewing conditions; `options`,
        in the order of the evidence; `truth_index`; `regime`, that of the evidence; `fold`; and
        `image_group`, which the versions of one photograph share.
    trials : pandas.DataFrame
        The trials of those displays, with `display`, and `choice` and `time` as in `Responses`.
    readouts : tuple of StoredReadouts
    notes : tuple of str
    """

    displays: Displays
    table: pd.DataFrame
    trials: pd.DataFrame
    readouts: tuple[StoredReadouts, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _ProblemEvidence:
    """The evidence for some questions. `questions` is indexed by question number."""

    stages: tuple[Stage, ...]
    # With the columns `evidence`, a dict of (n_stages,) arrays by option; `regime`; `fold`; and
    # `image_group`.
    questions: pd.DataFrame
    readouts: StoredReadouts | None


def _list_class_indices(
    model: StagedModel, options: tuple, classes: tuple, choice_classes: Mapping[str, list[str]]
) -> list[list[int]]:
    if model.is_trained:
        return find_class_indices(options, choice_classes, np.array(classes))
    # A choice that is never correct has no training image, and so no class.
    keys = np.array([normalize_column_name(label) or label for label in classes])
    return [np.flatnonzero(keys == (normalize_column_name(o) or o)).tolist() for o in options]


def _compute_problem_evidence(
    model: StagedModel, problem: QuestionSet, choice_classes: Mapping[str, list[str]]
) -> _ProblemEvidence | None:
    questions = problem.questions
    folds = assign_question_folds(questions, problem.images, model.seed)
    groups = group_versions(questions, problem.images)
    image_indices, paths = pd.factorize(questions["stimulus_file"])
    first_rows = np.unique(image_indices, return_index=True)[1]
    images = [problem.records[path] for path in paths]
    labels = questions["truth"].to_numpy(str)[first_rows]
    examples = Examples(images, labels, folds[first_rows], images)
    task = model.compute_task_evidence(examples)
    if task is None:
        return None
    class_indices = {
        options: _list_class_indices(model, options, task.source.classes, choice_classes)
        for options in questions["options"].unique()
    }
    evidence = []
    for options, class_evidence in zip(
        questions["options"], task.evidence[image_indices], strict=True
    ):
        scores = [
            class_evidence[:, group].max(1, initial=-np.inf) for group in class_indices[options]
        ]
        evidence.append(dict(zip(options, centre_option_scores(np.array(scores).T).T, strict=True)))
    columns = {"regime": task.source.regime, "fold": folds, "image_group": groups}
    table = pd.DataFrame({"evidence": evidence, **columns}, questions.index)
    is_learned = np.isin(groups, groups[task.folds[image_indices] == LEARNED])
    return _ProblemEvidence(
        task.source.stages, table[~is_learned], extract_readouts(task, examples)
    )


def _compute_question_evidence(
    model: StagedModel, question_set: QuestionSet, classes: ChoiceClasses | None
) -> list[_ProblemEvidence]:
    if classes and not model.is_trained:
        raise GlancelabError(
            f"{format_option('classes')} applies to a dynamic observer only if its model is "
            f"fitted. Omit it, or add {format_option('train')}."
        )
    choices = sorted(set().union(*question_set.questions["options"]))
    choice_classes = parse_choice_classes(classes or {}, choices)
    results = []
    omissions = []
    for description, problem in split_problems(question_set):
        usable = problem.select_rows(~find_conflicts(problem.questions))
        result = None
        if len(usable.questions):
            result = _compute_problem_evidence(model, usable, choice_classes)
        if result is None:
            omissions.append(
                f"Left out {description}: cross-fitting needs two classes with two different "
                "photographs each."
            )
            continue
        if omitted_count := len(problem.questions) - len(result.questions):
            omissions.append(
                f"Left out {format_count(omitted_count, 'question')} of {description}: the model "
                "learned their images, or the images have several correct responses."
            )
        if len(result.questions):
            results.append(result)
    if not results:
        raise GlancelabError(
            f"The model could answer no trial. {omissions[0]} Give a model's name, with more or "
            "other images."
        )
    for omission in omissions:
        issue_warning(omission)
    return results


def _merge_problems(problems: list[_ProblemEvidence]) -> tuple[tuple[Stage, ...], pd.DataFrame]:
    """Return the fullest set of stages, and all questions with `stage_indices` into their own."""
    stages = max((problem.stages for problem in problems), key=len)
    tables = []
    group_count = 0
    for problem in problems:
        indices = [
            problem.stages.index(stage if stage in problem.stages else Stage(stage.resolution))
            for stage in stages
        ]
        table = problem.questions.assign(stage_indices=[indices] * len(problem.questions))
        tables.append(table.assign(image_group=table["image_group"] + group_count))
        group_count += table["image_group"].max() + 1
    return stages, pd.concat(tables)


def make_table_displays(
    questions: TableQuestions,
    group: ObserverGroup,
    *,
    classes: ChoiceClasses | None = None,
    skip_bad: bool = False,
) -> TableDisplays:
    """Compute the evidence and read the viewing conditions of a trial table.

    Parameters
    ----------
    questions : TableQuestions
        The result of `make_table_questions`.
    group : ObserverGroup
        The result of `resolve_group`.
    classes, skip_bad
        As for `run`.

    Returns
    -------
    TableDisplays
    """
    table = questions.questions.assign(options=list_options(questions.questions))
    if table["options"].map(len).min() < 2:
        label = table.loc[table["options"].map(len).idxmin(), "truth"]
        raise GlancelabError(f"Some trials have only the choice {label!r}; a model needs two.")
    trials = questions.trials.reset_index(drop=True)
    viewing, notes = read_table_viewing(trials, group.observer.viewing)
    options = table["options"].iloc[trials["question"]].to_numpy()
    coded = code_responses(trials.assign(options=options), viewing["timeout_ms"])
    problems = _compute_question_evidence(
        group.staged_model, open_question_images(table, skip_bad), classes
    )
    stages, evidence_table = _merge_problems(problems)

    conditions = viewing.assign(**coded[["timeout_ms", "is_go_no_go"]])[list(Viewing._fields)]
    keys = conditions.assign(
        question=trials["question"], requested_ms=get_column(trials, "duration_ms")
    )
    keys = keys[keys["question"].isin(evidence_table.index)]
    display_indices = keys.groupby(
        ["question", "requested_ms", *Viewing._fields], dropna=False
    ).ngroup()
    first_rows = display_indices.drop_duplicates().sort_values().index
    numbers = keys.loc[first_rows, "question"].to_numpy()
    rows = table.loc[numbers].assign(options=coded.loc[first_rows, "options"].to_numpy())
    rows = rows.assign(question=numbers).reset_index(drop=True)
    details = evidence_table.loc[numbers].reset_index(drop=True)
    evidence = [
        np.column_stack([by_option[option][indices] for option in row_options])
        for by_option, indices, row_options in zip(
            details["evidence"], details["stage_indices"], rows["options"], strict=True
        )
    ]
    conditions_by_row = conditions.loc[first_rows].itertuples(index=False)
    displays = make_displays(stages, evidence, [Viewing(*row) for row in conditions_by_row])
    truth_pairs = zip(rows["options"], rows["truth"], strict=True)
    rows = rows.assign(
        **make_viewing_columns(displays.viewing),
        **details[["regime", "fold", "image_group"]],
        truth_index=[row_options.index(str(truth)) for row_options, truth in truth_pairs],
    )
    # People's rows keep the requested duration, by which `compare` matches them with these.
    timing = trials.loc[first_rows, trials.columns.intersection(_TIMING_COLUMNS)]
    for name, values in timing.reset_index(drop=True).items():
        rows[name] = values.fillna(rows[name]) if name in rows else values
    trials = trials.loc[keys.index].assign(display=display_indices, **coded[["choice", "time"]])
    readouts = tuple(problem.readouts for problem in problems if problem.readouts)
    return TableDisplays(displays, rows, trials.reset_index(drop=True), readouts, tuple(notes))


def answer_displays(group: ObserverGroup, table_displays: TableDisplays) -> pd.DataFrame:
    """Let each observer of `group` answer each display once.

    Returns
    -------
    pandas.DataFrame
        A trial table with `rt` in seconds, `confidence`, `model` and `regime`.
    """
    dynamics = group.observer.dynamics
    displays = table_displays.displays
    table = table_displays.table
    observer_count = group.size or DEFAULT_OBSERVER_COUNT
    description = f"{observer_count:,} observers' answers to {len(displays):,} questions"
    check_array_size(observer_count * len(displays) * _BYTES_PER_ROW, description, "reduce people")
    display_indices = np.arange(len(displays))
    simulations = []
    for number in range(observer_count):
        rng = make_rng(group.seed, "dynamic", number)
        effects = sample_effects(dynamics, 1, rng)
        observers = np.zeros_like(display_indices)
        simulations.append(
            simulate_responses(dynamics, displays, effects, display_indices, observers, rng)
        )
    row_indices = np.tile(display_indices, observer_count)
    choices = np.concatenate([responses.choices for responses, _ in simulations])
    # The last column, which `NO_RESPONSE` selects, is missing.
    labels = pd.DataFrame(table["options"].tolist()).assign(missing=None).to_numpy(object)
    identities = pd.DataFrame(map(group.get_identity, range(observer_count)))
    rows = table.drop(columns=_INTERNAL_COLUMNS).dropna(axis=1, how="all")
    rows = rows.assign(regime=rows["regime"].map(group.get_regime)).iloc[row_indices]
    return make_trial_table(
        rows.reset_index(drop=True).assign(
            **{
                name: values.to_numpy().repeat(len(displays)) for name, values in identities.items()
            },
            session=1,
            block=1,
            trial=row_indices + 1,
            phase="test",
            response=labels[row_indices, choices],
            correct=choices == table["truth_index"].to_numpy()[row_indices],
            rt=np.concatenate([responses.times for responses, _ in simulations]).round(4),
            confidence=np.concatenate([confidences for _, confidences in simulations]),
        )
    )
