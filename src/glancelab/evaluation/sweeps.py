"""Grid search, validated on images that are held out from each split's training set."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from glancelab.compute.memo import evict_unused
from glancelab.compute.seeds import derive_seed
from glancelab.compute.tasks import run_tasks
from glancelab.data.image_sets import ImageSet
from glancelab.errors import GlancelabError
from glancelab.evaluation.splits import Split, make_splits
from glancelab.models.adapters import (
    clone_with_seed,
    compute_class_scores,
    prepare_inputs,
    resolve_models,
)
from glancelab.models.protocols import Estimator, get_model_name
from glancelab.models.registry import configure_model, get_parameters
from glancelab.stats.accuracy import compute_class_mean
from glancelab.validation.options import format_option

MAX_POINTS = 10_000
# The candidate values of each parameter, by `KEY` or `MODEL.KEY`.
type Grid = Mapping[str, Sequence[object]]
# One value of each parameter.
type GridPoint = dict[str, object]


@dataclass(frozen=True, eq=False)
class Sweep:
    """The grid search of one model at one training size.

    Attributes
    ----------
    model : str
        The model's name.
    train : int
        Training images per class, including those that are held out for validation.
    points : list of dict
        Every combination of parameter values.
    accuracies : ndarray of shape (points, splits)
        Validation accuracies, averaged over classes.
    """

    model: str
    train: int
    points: list[GridPoint]
    accuracies: np.ndarray

    @property
    def selected_points(self) -> list[GridPoint]:
        """The point with the highest validation accuracy in each split; the first of a tie."""
        return [self.points[index] for index in self.accuracies.argmax(axis=0)]

    def to_dict(self) -> dict[str, object]:
        """Return the JSON form, with each point's mean validation accuracy."""
        means = self.accuracies.mean(axis=1).tolist()
        points = [
            {"settings": point, "validation": mean}
            for point, mean in zip(self.points, means, strict=True)
        ]
        return {
            "model": self.model,
            "train": self.train,
            "chosen": self.selected_points,
            "points": points,
        }


def clone_with_point(model: Estimator, point: GridPoint) -> Estimator:
    """Return an unfitted copy of `model` with the validated parameter values of `point`."""
    return configure_model(clone_with_seed(model, 0), get_model_name(model), dict(point))


def _to_value_list(values: object) -> list[object]:
    """Convert a scalar or a sequence to a list of Python values."""
    items = values if isinstance(values, list | tuple | range | np.ndarray) else [values]
    return [item.item() if isinstance(item, np.generic) else item for item in items]


def expand_grid(models: Mapping[str, Estimator], grid: Grid) -> dict[str, list[GridPoint]]:
    """Return each model's validated combinations of the values that apply to it."""
    values_by_key = {key: _to_value_list(values) for key, values in grid.items()}
    point_count = math.prod(map(len, values_by_key.values()))
    if not 1 <= point_count <= MAX_POINTS:
        raise GlancelabError(
            f"{format_option('grid')} must have 1 to {MAX_POINTS:,} combinations; "
            f"got {point_count:,}."
        )
    # Raises for a key that no model has.
    resolve_models(models, {key: values[0] for key, values in values_by_key.items()})
    # `MODEL.KEY` sorts last, so it overrides `KEY`.
    keys = sorted(values_by_key, key=lambda key: "." in key)
    points_by_model = {}
    for name, model in models.items():
        parameters = get_parameters(model)
        model_grid = {key.removeprefix(f"{name}."): values_by_key[key] for key in keys}
        model_grid = {key: values for key, values in model_grid.items() if key in parameters}
        if not model_grid:
            continue
        points = [
            dict(zip(model_grid, values, strict=True)) for values in product(*model_grid.values())
        ]
        # Reject an invalid value before any training starts.
        for point in points:
            clone_with_point(model, point)
        points_by_model[name] = points
    return points_by_model


def run_sweep(
    name: str,
    model: Estimator,
    points: list[GridPoint],
    images: ImageSet,
    splits: list[Split],
    training_size: int,
    group_by: str | None,
    seed: int,
) -> Sweep:
    """Train each point on two thirds of each split's training images, and validate on the rest."""
    if training_size < 2:
        raise GlancelabError(
            f"{format_option('grid')} needs two training images per class, so that one can "
            f"validate; got {format_option('train', training_size)}."
        )
    folds = []
    for split_index, split in enumerate(splits):
        rows = split.get_training_rows(training_size)
        (inner_split,) = make_splits(
            images.select_rows(rows),
            2 * training_size // 3,
            repeats=1,
            group_by=group_by,
            seed=derive_seed(seed, "validation", split_index),
        )
        folds.append((rows[inner_split.train.ravel()], rows[inner_split.test]))

    def score_fold(unfitted: Estimator, split_index: int) -> float:
        candidate = clone_with_seed(unfitted, derive_seed(seed, "model", split_index))
        training, validation = (images.select_rows(rows) for rows in folds[split_index])
        candidate.fit(prepare_inputs(candidate, training.images), training.labels)
        scores = compute_class_scores(candidate, validation.images, images.classes)
        predictions = images.classes[scores.argmax(axis=1)]
        return compute_class_mean(predictions == validation.labels, validation.labels)

    def score_point(unfitted: Estimator) -> list[float]:
        # The folds of a point share memoized features, so they form one task.
        evict_unused()
        return [score_fold(unfitted, split_index) for split_index in range(len(folds))]

    tasks = [clone_with_point(model, point) for point in points]
    accuracies = list(run_tasks(score_point, tasks, f"{name}: searching", (images, folds, seed)))
    return Sweep(name, training_size, points, np.array(accuracies))
