"""Weights of stimuli and people, which every model shares so that differences are paired."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from glancelab.benchmark.task import BenchmarkTask
from glancelab.compute.limits import check_array_size
from glancelab.compute.seeds import make_rng
from glancelab.stats.inference import average_defined, divide_or_nan, draw_bootstrap_counts


@dataclass(frozen=True, eq=False)
class Resampling:
    """Samples of a task's stimulus groups and people.

    A statistic of it has the shape (..., 3, samples): with both factors resampled, with people
    alone, and with stimuli alone. The factor that is not resampled keeps the weights of sample 0.

    Attributes
    ----------
    groups : ndarray of shape (samples, groups)
    people : ndarray of shape (samples, people)
    stimuli : ndarray of shape (samples, stimuli)
        The weight of each stimulus's group, or 0 if the stimulus is only learned from.
    """

    groups: np.ndarray
    people: np.ndarray
    stimuli: np.ndarray

    @classmethod
    def from_weights(
        cls, task: BenchmarkTask, groups: np.ndarray, people: np.ndarray | None = None
    ) -> Self:
        """Weight the task's `groups` and `people`. By default, every person has the weight 1."""
        if people is None:
            people = np.ones((len(groups), task.people_count), np.float32)
        groups = groups.astype(np.float32)
        return cls(groups, people, groups[:, task.groups] * task.is_tested)

    @classmethod
    def draw_bootstrap(cls, task: BenchmarkTask, draw_count: int) -> Self:
        """Return the observed data as sample 0, followed by `draw_count` bootstrap samples."""
        byte_count = 64 * len(task.groups) * draw_count
        check_array_size(byte_count, "Resampling these stimuli", "ask for fewer draws")
        group_count = task.groups.max() + 1
        groups = draw_bootstrap_counts(group_count, draw_count, make_rng(task.seed, "images"))
        people = draw_bootstrap_counts(task.people_count, draw_count, make_rng(task.seed, "people"))
        return cls.from_weights(task, groups, people)

    def average_over_people(self, values: np.ndarray) -> np.ndarray:
        """Return the (layers, 3, samples) means of the defined (samples, layers, people) values."""
        schemes = (self.people, values), (self.people, values[:1]), (self.people[:1], values)
        means = [average_defined(scores, people[:, None]).T for people, scores in schemes]
        return np.stack(means, axis=1)

    def compute_ratio(self, numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
        """Return the (layers, samples) ratios of the weighted sums of (layers, stimuli) values."""
        return divide_or_nan(numerators @ self.stimuli.T, denominators @ self.stimuli.T)


def hold_people_fixed(values: np.ndarray) -> np.ndarray:
    """Return the (layers, 3, samples) form of (layers, samples) values that involve no person."""
    return np.stack([values, np.broadcast_to(values[:, :1], values.shape), values], axis=1)
