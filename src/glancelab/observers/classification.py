"""Fitting an image classifier on drawings, and converting its scores to responses."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from glancelab.compute.workers import parallel_map
from glancelab.data.image_records import ImageRecord, open_images
from glancelab.data.images import ImageSource
from glancelab.data.tables.table import normalize_column_name
from glancelab.errors import GlancelabError
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.trials import Drawing, Row
from glancelab.models.adapters import clone_with_seed, prepare_inputs
from glancelab.models.base import ImageModel
from glancelab.models.protocols import (
    Estimator,
    FittedClassifier,
    get_model_name,
    is_fitted_classifier,
)
from glancelab.observers.base import make_static_row
from glancelab.observers.evidence import render_drawings
from glancelab.observers.option_scores import (
    Decision,
    OptionScores,
    compute_option_scores,
    list_class_keys,
)
from glancelab.observers.questions import TrialQuestion

# The layer with which a same/different question compares its target.
_STUDY_LAYER = "study"
_DRAWINGS_PER_TASK = 8


class ScoredQuestion(NamedTuple):
    """A question, its scores, and the columns that describe the model's input."""

    item: TrialQuestion
    option_scores: OptionScores
    input_columns: Row


def open_sources(paradigm: Paradigm, drawings: Sequence[Drawing]) -> list[ImageRecord]:
    """Return each drawing's uncropped source file, or its own pixels if it has none."""
    files = paradigm.get_source_files()

    def get_source(drawing: Drawing) -> ImageSource:
        return files.get(drawing.source) or drawing.render_pixels()[0]

    return open_images(parallel_map(get_source, drawings, chunk_size=_DRAWINGS_PER_TASK))


def fit_classifier(
    model: Estimator, images: Sequence[ImageRecord], labels: np.ndarray
) -> FittedClassifier:
    """Fit `model` in place, and return it."""
    model.fit(prepare_inputs(model, images), labels)
    if not is_fitted_classifier(model):
        raise GlancelabError(
            f"{get_model_name(model)} has no `classes_` after `fit`, so it cannot answer trials."
        )
    return model


def fit_clone(
    model: Estimator, examples: Iterable[tuple[Drawing, str]], seed: int
) -> FittedClassifier:
    """Return a copy of `model` that is fitted on the (drawing, label) `examples`."""
    drawings, labels = zip(*examples, strict=True)
    return fit_classifier(clone_with_seed(model, seed), render_drawings(drawings), np.array(labels))


def list_missing_options(items: Iterable[TrialQuestion], classes: Iterable[object]) -> list[str]:
    """Return the options of `items` that stand for classes, but for none of `classes`."""
    class_keys = {normalize_column_name(str(label)) for label in classes}
    missing_options = {
        option
        for item in items
        for option in item.class_options
        if class_keys.isdisjoint(list_class_keys(item.question, option))
    }
    return sorted(missing_options)


def select_classifier_questions(items: Iterable[TrialQuestion]) -> list[TrialQuestion]:
    """Drop pointer recordings, and refuse questions that depend on an image shown earlier."""
    selected = [item for item in items if item.question.kind != "window"]
    for item in selected:
        if item.trial.get_drawings((_STUDY_LAYER,)) and not item.question.samples:
            raise GlancelabError(
                f"The {item.question.task!r} task asks whether two images are the same, and an "
                "image classifier sees one image at a time. Use one of the paradigm's own "
                "observers, or the abx paradigm, in which models match images."
            )
    return selected


def compute_decisions(model: FittedClassifier, items: Sequence[TrialQuestion]) -> list[Decision]:
    """Return the decision of `model` for each of the `items`."""
    return [scores.select_option() for scores in compute_option_scores(model, items)]


def score_with_model(model: object, items: Sequence[TrialQuestion]) -> list[ScoredQuestion]:
    """Score the `items`, of which there is at least one, with a fitted `model`."""
    input_columns = describe_input(model, items[0].targets[0].render_pixels()[0])
    return [
        ScoredQuestion(item, scores, input_columns)
        for item, scores in zip(items, compute_option_scores(model, items), strict=True)
    ]


def make_decision_rows(paradigm: Paradigm, questions: Iterable[ScoredQuestion]) -> list[Row]:
    """Return one trial-table row for the best option of each of the `questions`."""
    return [
        make_static_row(paradigm, item, *scores.select_option()) | input_columns
        for item, scores, input_columns in questions
    ]


def answer_with_classifier(
    paradigm: Paradigm, model: FittedClassifier, items: Sequence[TrialQuestion]
) -> list[Row]:
    """Return one trial-table row for each of the `items`, of which there is at least one."""
    return make_decision_rows(paradigm, score_with_model(model, items))


def describe_input(model: object, image: ImageSource | ImageRecord) -> Row:
    """Return the size and colour of `image` after the preprocessing of one of our models."""
    if not isinstance(model, ImageModel):
        return {}
    pixels = model.get_input_pixels(image)
    return {
        "input_width": pixels.shape[1],
        "input_height": pixels.shape[0],
        "input_colour": pixels.ndim == 3,
    }
