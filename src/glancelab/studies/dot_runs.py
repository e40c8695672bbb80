"""Repeated training and testing of models on newly generated three-dot stimuli."""

import time
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from glancelab.compute.memo import memoization_scope
from glancelab.compute.progress import log_status
from glancelab.compute.seeds import derive_seed
from glancelab.compute.tasks import run_tasks
from glancelab.data.image_sets import ImageSet, concatenate_image_sets
from glancelab.models.adapters import clone_with_seed, compute_class_scores, prepare_inputs
from glancelab.models.protocols import Estimator
from glancelab.stats.accuracy import compute_accuracy_interval, compute_class_mean
from glancelab.stimuli.dots import ThreeDots

_CLASS_COUNT = 4
# The number of training images per class from each kind of stimulus.
type TrainingMix = Sequence[tuple[ThreeDots, int]]


@dataclass(frozen=True)
class Score:
    """The accuracy of each run, on `test_count` new images per class."""

    run_accuracies: list[float]
    test_count: int

    @property
    def accuracy(self) -> float:
        """The mean over runs."""
        return float(np.mean(self.run_accuracies))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of `accuracy`."""
        images_per_class = self.test_count * len(self.run_accuracies)
        return compute_accuracy_interval(self.run_accuracies, [images_per_class] * _CLASS_COUNT)


@dataclass(frozen=True)
class Simulation[Key: Hashable]:
    """The scores, by learner and test condition, and the elapsed time."""

    scores: dict[tuple[Key, str], Score]
    seconds: float


@dataclass(frozen=True)
class Runner:
    """The protocol that all simulations share; `test_count` is per class."""

    run_count: int
    test_count: int
    seed: int

    def run_simulation[Key: Hashable](
        self,
        name: str,
        learners: Mapping[Key, tuple[Estimator, TrainingMix]],
        tests: Mapping[str, ThreeDots],
    ) -> Simulation[Key]:
        """Test every learner in every condition. Learners share images within a run only."""
        start = time.perf_counter()
        pool_sizes: dict[ThreeDots, int] = {}
        for _, mix in learners.values():
            pool_sizes |= {kind: max(count, pool_sizes.get(kind, 0)) for kind, count in mix}

        def run_once(run_index: int) -> dict[tuple[Key, str], float]:
            seed = derive_seed(self.seed, name, run_index)
            pools = {
                kind: _generate_images(kind, count, seed, "train")
                for kind, count in pool_sizes.items()
            }
            with memoization_scope():
                models = {
                    key: _fit_model(clone_with_seed(model, seed), mix, pools)
                    for key, (model, mix) in learners.items()
                }
            accuracies = {}
            for test_name, kind in tests.items():
                images = _generate_images(kind, self.test_count, seed, "test")
                with memoization_scope():
                    for key, model in models.items():
                        accuracies[key, test_name] = _measure_accuracy(model, images)
            return accuracies

        cache_key = (self, name, learners, tests)
        runs = list(run_tasks(run_once, range(self.run_count), name, cache_key))
        scores = {
            key: Score([accuracies[key] for accuracies in runs], self.test_count)
            for key in product(learners, tests)
        }
        seconds = time.perf_counter() - start
        log_status(f"{name}: {seconds:.0f} s")
        return Simulation(scores, seconds)


def _generate_images(kind: ThreeDots, count: int, seed: int, purpose: str) -> ImageSet:
    return kind.image_set(count, derive_seed(seed, purpose, kind))


def _fit_model(
    model: Estimator, mix: TrainingMix, pools: Mapping[ThreeDots, ImageSet]
) -> Estimator:
    subsets = []
    for kind, count in mix:
        rows_by_class = np.arange(len(pools[kind])).reshape(_CLASS_COUNT, -1)
        subsets.append(pools[kind].select_rows(rows_by_class[:, :count].ravel()))
    images = concatenate_image_sets("dots", subsets)
    model.fit(prepare_inputs(model, images.images), images.labels)
    return model


def _measure_accuracy(model: Estimator, images: ImageSet) -> float:
    scores = compute_class_scores(model, images.images, images.classes)
    predictions = images.classes[scores.argmax(axis=1)]
    return compute_class_mean(predictions == images.labels, images.labels)
