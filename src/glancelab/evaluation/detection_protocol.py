"""Evaluation of each category against background images, on repeated splits."""

import time
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from glancelab.compute.context import issue_warning
from glancelab.compute.memo import memoization_scope
from glancelab.compute.progress import log_status, track_progress
from glancelab.compute.seeds import derive_seed
from glancelab.compute.tasks import run_tasks
from glancelab.data.boxes import BACKGROUND, is_background
from glancelab.data.image_records import compute_signatures
from glancelab.data.image_sets import ImageSet, concatenate_image_sets
from glancelab.errors import GlancelabError, format_list
from glancelab.evaluation.detection_results import (
    CategoryScores,
    DetectionEvaluation,
    DetectionResult,
)
from glancelab.evaluation.duplicates import find_duplicates, group_duplicates
from glancelab.evaluation.splits import (
    Split,
    describe_duplicates,
    make_splits,
    resolve_training_sizes,
)
from glancelab.models.adapters import clone_with_seed, compute_class_scores, prepare_inputs
from glancelab.models.base import ImageModel
from glancelab.models.protocols import Estimator

# Maps training rows and test rows to the category's score minus the background's.
type Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class DetectionSplit:
    """Rows of the joined image set: the categories' split, and the background's two halves."""

    objects: Split
    background_train: np.ndarray
    background_test: np.ndarray


def make_detection_splits(
    images: ImageSet,
    background: ImageSet,
    train: int,
    *,
    test: int | None,
    repeats: int,
    seed: int,
    group_by: str | None = None,
) -> tuple[ImageSet, list[DetectionSplit]]:
    """Join `images` with `background`, less the duplicates of `images`, and split the result."""
    if is_background(images.labels).any():
        raise GlancelabError(
            f"{images.name} has a class named background. Move it out, or rename it."
        )
    is_duplicate = find_duplicates(background.images, compute_signatures(images.images))
    distinct_rows = np.flatnonzero(~is_duplicate)
    if len(distinct_rows) < 2:
        raise GlancelabError(
            f"{background.name}: a background needs two or more images that are not among the "
            f"categories; it has {len(distinct_rows)}."
        )
    notes = []
    if is_duplicate.any():
        names = [background.images[row].name for row in np.flatnonzero(is_duplicate)]
        note = (
            "Left out of the background, as duplicates of category images: "
            f"{format_list(names, 5)}."
        )
        issue_warning(note)
        notes.append(note)
    background = background.select_rows(distinct_rows)
    background_splits = make_splits(background, len(background) // 2, repeats=repeats, seed=seed)
    object_splits = make_splits(
        images, train, test=test, repeats=repeats, group_by=group_by, seed=seed
    )
    offset = len(images)
    splits = [
        DetectionSplit(objects, offset + halves.train[0], offset + halves.test)
        for objects, halves in zip(object_splits, background_splits, strict=True)
    ]
    return replace(concatenate_image_sets(images.name, [images, background]), notes=notes), splits


def evaluate_detection(
    images: ImageSet,
    background: ImageSet,
    models: Mapping[str, Estimator],
    *,
    train: Sequence[int] | None = None,
    test: int | None = None,
    group_by: str | None = None,
    repeats: int = 3,
    seed: int = 0,
) -> DetectionEvaluation:
    """Train on each category against half of `background`, and test against the other half."""
    sizes = resolve_training_sizes(images, train, test, repeats)
    joined, splits = make_detection_splits(
        images, background, sizes[-1], test=test, repeats=repeats, group_by=group_by, seed=seed
    )
    duplicates = group_duplicates(joined.images)
    notes = describe_duplicates(joined, duplicates)
    for note in notes:
        issue_warning(note)
    classes = images.classes

    def train_and_score(
        task: tuple[Estimator, int],
    ) -> tuple[list[list[CategoryScores]], float, Estimator | None]:
        unfitted, split_index = task
        start = time.perf_counter()
        model = clone_with_seed(unfitted, derive_seed(seed, "model", split_index))
        scores_by_size = _score_split(model, joined, splits[split_index], classes, sizes)
        seconds_per_size = (time.perf_counter() - start) / len(sizes)
        return scores_by_size, seconds_per_size, model if split_index == 0 else None

    results = []
    first_models = {}
    for name, model in models.items():
        model_results = [DetectionResult(name, size, classes, groups=duplicates) for size in sizes]
        tasks = [(model, split_index) for split_index in range(repeats)]
        with memoization_scope():
            cache_key = (joined, splits, sizes, seed)
            outputs = run_tasks(train_and_score, tasks, f"Evaluating {name}", cache_key)
            for split_number, (scores_by_size, seconds, fitted_model) in enumerate(outputs, 1):
                for result, scores in zip(model_results, scores_by_size, strict=True):
                    result.splits.append(scores)
                    result.times.append(seconds)
                if fitted_model is not None:
                    first_models[name] = fitted_model
                accuracy = model_results[-1].by_category[-1].mean()
                log_status(f"{name}, split {split_number} of {repeats}: {accuracy:.1%}")
        results += model_results
    notes = [*images.notes, *background.notes, *joined.notes, *notes]
    first_training = joined.select_rows(splits[0].objects.get_training_rows(sizes[-1]))
    return DetectionEvaluation(
        replace(joined, notes=notes), results, first_models, first_training, seed, group_by, notes
    )


def _score_split(
    model: Estimator, images: ImageSet, split: DetectionSplit, classes: np.ndarray, sizes: list[int]
) -> list[list[CategoryScores]]:
    """Return one split's scores, indexed by training size, then by category."""
    if isinstance(model, ImageModel) and not model.features_need_labels:
        scorer = _make_shared_feature_scorer(model, images, split)
    else:
        scorer = _make_refitting_scorer(model, images)
    scores_by_size: list[list[CategoryScores]] = [[] for _ in sizes]
    with track_progress("Categories", len(classes)) as advance:
        for label, positive_train in zip(classes, split.objects.train, strict=True):
            positive_test = split.objects.test[images.labels[split.objects.test] == label]
            test_rows = np.concatenate([positive_test, split.background_test])
            is_positive = np.arange(len(test_rows)) < len(positive_test)
            for size, size_scores in zip(sizes, scores_by_size, strict=True):
                training_rows = np.concatenate([positive_train[:size], split.background_train])
                scores = scorer(training_rows, test_rows)
                size_scores.append(CategoryScores(test_rows, is_positive, scores))
            advance(1)
    return scores_by_size


def _make_refitting_scorer(model: Estimator, images: ImageSet) -> Scorer:
    """Return a scorer that refits the whole model for every category."""

    def score_rows(training_rows: np.ndarray, test_rows: np.ndarray) -> np.ndarray:
        training = images.select_rows(training_rows)
        model.fit(prepare_inputs(model, training.images), training.labels)
        scores = compute_class_scores(model, images.select_rows(test_rows).images, training.classes)
        return scores @ np.where(is_background(training.classes), -1, 1)

    return score_rows


def _make_shared_feature_scorer(
    model: ImageModel, images: ImageSet, split: DetectionSplit
) -> Scorer:
    """Return a scorer whose encoder is fitted on the background, so each image is encoded once."""

    def encode_rows(rows: Sequence[int]) -> dict[int, np.ndarray]:
        vectors = np.asarray(model.transform(images.select_rows(rows).images))
        return dict(zip(rows, vectors, strict=True))

    model.fit_features(images.select_rows(split.background_train).images)
    background_vectors = encode_rows([*split.background_train, *split.background_test])
    category_vectors: dict[int, np.ndarray] = {}
    vectors = ChainMap(background_vectors, category_vectors)

    def get_vectors(rows: np.ndarray) -> np.ndarray:
        missing_rows = [row for row in rows if row not in vectors]
        if missing_rows:
            category_vectors.update(encode_rows(missing_rows))
        return np.array([vectors[row] for row in rows])

    def score_rows(training_rows: np.ndarray, test_rows: np.ndarray) -> np.ndarray:
        is_new_category = training_rows[0] not in category_vectors
        if is_new_category:
            category_vectors.clear()
        labels = (images.labels[training_rows] != BACKGROUND).astype(int)
        classifier = model._learn_classifier(
            get_vectors(training_rows), labels, model._derive_seed("classifier")
        )
        return classifier.compute_scores(get_vectors(test_rows)) @ np.array([-1, 1])

    return score_rows
