"""The interface between observers and metrics. Neither knows the other, or any one data set."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np

from glancelab.analysis.similarity import dissimilarities
from glancelab.benchmark.task import BenchmarkTask
from glancelab.data.trial_table import TrainingRegime
from glancelab.errors import GlancelabError, format_count


def _make_empty_array() -> np.ndarray:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Responses:
    """One layer's answers to a data set. The arrays that its task does not need are empty.

    Attributes
    ----------
    layer : str
    regime : TrainingRegime
    choices : ndarray of shape (stimuli, classes)
        The probability of each response. A deterministic observer has only 0 and 1.
    evidence : ndarray of shape (stimuli,)
        The strength of the evidence for the correct class, on any scale.
    times : ndarray of shape (stimuli,)
        The mean time of correct responses in seconds. Without it, low evidence counts as slow.
    dissimilarities : ndarray of shape (pairs,)
        The upper triangle of the dissimilarity matrix, by rows.
    """

    layer: str
    regime: TrainingRegime
    choices: np.ndarray = field(default_factory=_make_empty_array)
    evidence: np.ndarray = field(default_factory=_make_empty_array)
    times: np.ndarray = field(default_factory=_make_empty_array)
    dissimilarities: np.ndarray = field(default_factory=_make_empty_array)

    def get_probabilities(self, class_indices: np.ndarray) -> np.ndarray:
        """Return, for each stimulus, the probability of the response in `class_indices`."""
        return self.choices[np.arange(len(class_indices)), class_indices]


@runtime_checkable
class BenchmarkObserver(Protocol):
    """Whatever can be scored: a network, a classic model, or a stochastic observer."""

    def answer_task(self, task: BenchmarkTask, /) -> Sequence[Responses]:
        """Return one entry per layer and regime, by depth. Raise `GlancelabError` if it cannot."""


def make_choice_responses(
    layer: str, regime: TrainingRegime, scores: np.ndarray, task: BenchmarkTask
) -> Responses:
    """Answer with the offered class that has the largest of the (stimuli, classes) `scores`."""
    if nan_count := int(np.isnan(scores).any(axis=1).sum()):
        raise GlancelabError(f"Its scores are NaN for {format_count(nan_count, 'image')}.")
    scores = np.where(task.is_offered, scores, -np.inf)
    is_truth = task.truth[:, None] == np.arange(len(task.classes))
    choices = scores.argmax(axis=1)[:, None] == np.arange(len(task.classes))
    with np.errstate(invalid="ignore"):  # Untested stimuli have no finite score.
        margins = scores[is_truth] - np.where(is_truth, -np.inf, scores).max(axis=1)
    max_margin = np.abs(margins[np.isfinite(margins)]).max(initial=0)
    evidence = np.nan_to_num(margins, posinf=max_margin, neginf=-max_margin)
    return Responses(layer, regime, choices.astype(np.float32), evidence)


def compute_correlation_distances(features: np.ndarray) -> np.ndarray:
    """Return the (images, images) matrix of 1 − r; a constant vector correlates with nothing."""
    if not np.isfinite(features).all():
        raise GlancelabError("Its features are not finite.")
    return np.nan_to_num(dissimilarities(features, range(len(features))).to_numpy(), nan=1)


def make_similarity_responses(layer: str, regime: TrainingRegime, matrix: np.ndarray) -> Responses:
    """Answer with the upper triangle of the (stimuli, stimuli) dissimilarity `matrix`."""
    return Responses(layer, regime, dissimilarities=matrix[np.triu_indices(len(matrix), 1)])
