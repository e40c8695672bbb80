"""The evidence for each task of an experiment: prepared in advance, or learned from feedback."""

from collections.abc import Mapping

import numpy as np

from glancelab.compute.context import issue_warning
from glancelab.compute.seeds import make_rng
from glancelab.data.trial_table import TrainingRegime
from glancelab.errors import GlancelabError, format_list
from glancelab.evaluation.duplicates import group_duplicates
from glancelab.evaluation.splits import assign_folds
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.trials import Drawing
from glancelab.observers.classification import list_missing_options, open_sources
from glancelab.observers.cross_fitted import FOLD_COUNT, collect_examples
from glancelab.observers.dynamic.evidence import make_evidence_source
from glancelab.observers.dynamic.feature_stages import make_feature_source
from glancelab.observers.dynamic.question_evidence import QuestionScorer
from glancelab.observers.dynamic.staged_model import Examples, StagedModel
from glancelab.observers.evidence import render_drawings
from glancelab.observers.questions import TrialQuestion, group_by_task
from glancelab.validation.options import format_option

# (drawing, label) by drawing name.
type LabelledDrawings = Mapping[str, tuple[Drawing, str]]


def learn_scorer(model: StagedModel, examples: LabelledDrawings) -> QuestionScorer:
    """Fit `model` on all `examples`, which have at least two classes."""
    drawings, labels = zip(*examples.values(), strict=True)
    images = render_drawings(drawings)
    classifier = model.get_learner().fit_stages(images, np.array(labels))
    source, evidence = make_evidence_source([classifier], images, TrainingRegime.FEEDBACK)
    return QuestionScorer(source, class_evidence=dict(zip(examples, evidence, strict=True)))


def _prepare_scorer(
    model: StagedModel, paradigm: Paradigm, items: list[TrialQuestion]
) -> QuestionScorer | str:
    """Return the scorer of one task's `items`, or the reason why there is none."""
    if items[0].compares_features and not model.is_trained:
        return QuestionScorer(make_feature_source(model, paradigm, items))
    examples = collect_examples(paradigm, items)
    drawings = [drawing for drawing, _ in examples.values()]
    labels = np.array([label for _, label in examples.values()])
    sources = open_sources(paradigm, drawings)
    rng = make_rng(model.seed, "folds")
    folds = assign_folds(labels, group_duplicates(sources), FOLD_COUNT, rng)
    task = model.compute_task_evidence(Examples(render_drawings(drawings), labels, folds, sources))
    names = [drawing.name for drawing in drawings]
    if task is None:
        if any(drawing.source for drawing in drawings) or len(set(labels)) < 2:
            return "cross-fitting needs two images of each class that are not copies of each other"
        issue_warning(
            f"The {items[0].question.task} task has too few different stimuli to hold any out, so "
            "the model is trained on those that it is tested on, as people are."
        )
        return learn_scorer(model, dict(zip(names, examples.values(), strict=True)))
    if missing := list_missing_options(items, task.source.classes):
        return f"the model has no class for the choices {format_list(missing)}"
    return QuestionScorer(
        task.source,
        dict(zip(examples, task.folds.tolist(), strict=True)),
        dict(zip(names, task.evidence, strict=True)),
    )


def _is_test_question(item: TrialQuestion) -> bool:
    return item.trial.values["phase"] == "test"


def prepare_scorers(
    model: StagedModel, paradigm: Paradigm, items: list[TrialQuestion]
) -> dict[str, QuestionScorer]:
    """Return a scorer for each task that `model` can answer, with `items` already scored."""
    scorers = {}
    omissions = []
    for task, task_items in group_by_task(items).items():
        scorer = _prepare_scorer(model, paradigm, task_items)
        if isinstance(scorer, str):
            omissions.append(f"The {task} task is left out: {scorer}.")
        else:
            # As for static observers, only test questions set the criteria of comparisons.
            scorer.prepare_questions(filter(_is_test_question, task_items))
            scorer.prepare_questions(task_items)
            scorers[task] = scorer
    if not scorers:
        raise GlancelabError(
            f"The model could answer no task. {' '.join(omissions[:1])} Give a model's name with "
            f"training images of the choices as {format_option('train')}."
        )
    for omission in omissions:
        issue_warning(omission)
    return scorers
