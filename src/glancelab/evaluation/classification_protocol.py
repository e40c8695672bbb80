"""Multiclass evaluation on repeated splits that all models share."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glancelab.compute.context import issue_warning
from glancelab.compute.memo import memoization_scope
from glancelab.compute.progress import log_status
from glancelab.compute.seeds import derive_seed
from glancelab.compute.tasks import run_tasks
from glancelab.data.image_sets import ImageSet
from glancelab.errors import GlancelabError, format_count
from glancelab.evaluation.duplicates import group_duplicates
from glancelab.evaluation.results import ClassificationResult, Evaluation, SplitPredictions
from glancelab.evaluation.splits import (
    Split,
    check_multiclass,
    describe_duplicates,
    find_independent_groups,
    make_splits,
    resolve_training_sizes,
)
from glancelab.evaluation.sweeps import Grid, clone_with_point, expand_grid, run_sweep
from glancelab.evaluation.transfer import find_sources
from glancelab.models.adapters import clone_with_seed, compute_class_scores, prepare_inputs
from glancelab.models.base import ImageModel
from glancelab.models.protocols import Estimator


@dataclass(frozen=True)
class _TestSet:
    # None for the held-out part of the main image set.
    name: str | None
    images: ImageSet
    groups: np.ndarray
    rows_by_split: list[np.ndarray]
    notes: tuple[str, ...] = ()


class _Task(NamedTuple):
    model: Estimator
    training_size: int
    split_index: int
    returns_model: bool


def evaluate_models(
    images: ImageSet,
    models: Mapping[str, Estimator],
    *,
    train: Sequence[int] | None = None,
    test: int | None = None,
    test_on: Sequence[ImageSet] = (),
    group_by: str | None = None,
    repeats: int = 3,
    grid: Grid | None = None,
    seed: int = 0,
) -> Evaluation:
    """Train and test each model on the same splits; `glancelab.evaluate` describes the options."""
    check_multiclass(images)
    sizes = resolve_training_sizes(images, train, test, repeats)
    max_size = sizes[-1]
    duplicates = group_duplicates(images.images)
    splits = make_splits(
        images,
        max_size,
        test=test,
        repeats=repeats,
        group_by=group_by,
        seed=seed,
        duplicates=duplicates,
    )
    groups = find_independent_groups(images, group_by, duplicates)
    test_sets = [_TestSet(None, images, groups, [split.test for split in splits])]
    test_sets += [_make_transfer_set(images, other, groups, group_by, splits) for other in test_on]
    notes = describe_duplicates(images, duplicates)
    notes += [note for test_set in test_sets for note in test_set.notes]
    for note in notes:
        issue_warning(note)

    classes = images.classes
    grid_points = expand_grid(models, grid) if grid else {}
    for model in models.values():
        if isinstance(model, ImageModel):
            model.check_training_size(max_size * len(classes))

    def train_and_test(task: _Task) -> tuple[list[SplitPredictions], Estimator | None]:
        model = clone_with_seed(task.model, derive_seed(seed, "model", task.split_index))
        training = images.select_rows(
            splits[task.split_index].get_training_rows(task.training_size)
        )
        fit_seconds = _time_fit(model, training)
        answers = [
            _classify_test_set(model, test_set, task.split_index, classes, fit_seconds)
            for test_set in test_sets
        ]
        return answers, model if task.returns_model else None

    results: list[ClassificationResult] = []
    first_models = {}
    sweeps = []
    for name, model in models.items():
        results_by_size = {
            size: [
                ClassificationResult(
                    name, size, test_set.name, test_set.images, classes, test_set.groups
                )
                for test_set in test_sets
            ]
            for size in sizes
        }
        with memoization_scope():
            tasks = []
            for size in sizes:
                split_models = [model] * repeats
                if name in grid_points:
                    points = grid_points[name]
                    sweep = run_sweep(name, model, points, images, splits, size, group_by, seed)
                    sweeps.append(sweep)
                    split_models = [
                        clone_with_point(model, point) for point in sweep.selected_points
                    ]
                tasks += [
                    _Task(split_model, size, index, returns_model=size == max_size and index == 0)
                    for index, split_model in enumerate(split_models)
                ]
            cache_key = (test_sets, splits, seed)
            outputs = run_tasks(train_and_test, tasks, f"Evaluating {name}", cache_key)
            for task, (answers, fitted_model) in zip(tasks, outputs, strict=True):
                size_results = results_by_size[task.training_size]
                for result, test_answers in zip(size_results, answers, strict=True):
                    result.splits.append(test_answers)
                if fitted_model is not None:
                    first_models[name] = fitted_model
                log_status(
                    f"{name}, {task.training_size} per class, split {task.split_index + 1} of "
                    f"{repeats}: {size_results[0].accuracies[-1]:.1%} in {answers[0].seconds:.1f} s"
                )
        for size_results in results_by_size.values():
            results += size_results
    notes = [note for image_set in (images, *test_on) for note in image_set.notes] + notes
    first_training = images.select_rows(splits[0].get_training_rows(max_size))
    return Evaluation(images, results, first_models, first_training, seed, group_by, notes, sweeps)


def _time_fit(model: Estimator, training: ImageSet) -> float:
    """Fit `model` and return the elapsed seconds."""
    start = time.perf_counter()
    model.fit(prepare_inputs(model, training.images), training.labels)
    return time.perf_counter() - start


def _classify_test_set(
    model: Estimator, test_set: _TestSet, split_index: int, classes: np.ndarray, fit_seconds: float
) -> SplitPredictions:
    start = time.perf_counter()
    rows = test_set.rows_by_split[split_index]
    test_images = test_set.images.select_rows(rows)
    scores = compute_class_scores(model, test_images.images, classes)
    truth = np.searchsorted(classes, test_images.labels)
    return SplitPredictions.from_scores(
        rows, truth, scores, fit_seconds + time.perf_counter() - start
    )


def _make_transfer_set(
    main: ImageSet, other: ImageSet, groups: np.ndarray, group_by: str | None, splits: list[Split]
) -> _TestSet:
    """Build a test set from `other`, without versions of training images or of their groups."""
    source_groups = [set(groups[rows]) for rows in find_sources(main, other)]
    other_groups = group_duplicates(other.images)
    if group_by is not None and other.has_column(group_by):
        other_groups = find_independent_groups(other, group_by, other_groups)
        group_by_value = dict(zip(np.char.lower(main.get_column(group_by)), groups, strict=True))
        other_values = np.char.lower(other.get_column(group_by))
        for sources, value in zip(source_groups, other_values, strict=True):
            sources.add(group_by_value.get(value, -1))
    rows_by_split = []
    for split in splits:
        training_groups = set(groups[split.train.ravel()])
        is_unseen = [sources.isdisjoint(training_groups) for sources in source_groups]
        rows_by_split.append(np.flatnonzero(is_unseen))
    min_row_count = min(map(len, rows_by_split))
    if not min_row_count:
        raise GlancelabError(f"{other.name}: all of its images are copies of training images.")
    notes: tuple[str, ...] = ()
    if min_row_count < len(other):
        excluded = format_count(len(other) - min_row_count, "image")
        notes = (
            f"{other.name}: excluded up to {excluded} per split, as identical to training images "
            "or versions of them.",
        )
    return _TestSet(other.name, other, other_groups, rows_by_split, notes)
