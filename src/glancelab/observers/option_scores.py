"""The decision rule of each `TrialQuestion.operation`, which all model observers share."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from glancelab.analysis.similarity import dissimilarities
from glancelab.data.tables.table import normalize_column_name
from glancelab.experiments.trials import Drawing, Question
from glancelab.observers.evidence import ImageEvidence, compute_evidence, is_new_class_match
from glancelab.observers.questions import TrialQuestion, group_by_task

# Without reference images, only a distance that is due to rounding counts as the same image.
_IDENTICAL_DISTANCE = 1e-6


class Decision(NamedTuple):
    """The option with the highest score, and its margin over the runner-up."""

    response: str
    margin: float


class OptionScores(NamedTuple):
    """A question's `options` and their `scores`, of shape (n_options,). Higher is better."""

    options: tuple[str, ...]
    scores: np.ndarray

    def select_option(self) -> Decision:
        """Return the best option. Ties are broken by name, since the options may be shuffled."""
        options, scores = self
        ranking = sorted(range(len(options)), key=lambda index: (-scores[index], options[index]))
        runner_up_score = float(scores[ranking[1]]) if len(ranking) > 1 else -np.inf
        return Decision(options[ranking[0]], float(scores[ranking[0]]) - runner_up_score)


def list_class_keys(question: Question, option: str) -> list[str]:
    """Return the normalized names of the classes that `option` stands for."""
    return [normalize_column_name(label) for label in question.classes.get(option, (option,))]


class _TaskScorer:
    """Scores the questions of one task, which serve as each other's references."""

    def __init__(self, evidence: ImageEvidence, items: Sequence[TrialQuestion]) -> None:
        self._evidence = evidence
        self._items = items
        self._class_indices = {
            normalize_column_name(label): index for index, label in enumerate(evidence.classes)
        }

    def score_question(self, item: TrialQuestion) -> OptionScores:
        """Return the scores of `item`. A question without options chooses among all classes."""
        question = item.question
        options = tuple(question.samples or question.options or self._evidence.classes)
        rule = {
            "classify": self._score_classes,
            "match": self._score_samples,
            "same-class": self._score_same_class,
            "same-image": self._score_same_image,
            "odd": self._score_odd_target,
            "rate": self._score_ratings,
        }[item.operation]
        return OptionScores(options, np.asarray(rule(item, options), float))

    @cached_property
    def _distances(self) -> tuple[dict[str, int], np.ndarray]:
        """Each image's index, and 1 − Pearson's r between features. A constant vector has 1."""
        names = list(dict.fromkeys(target.name for item in self._items for target in item.targets))
        vectors = [self._evidence.features[name] for name in names]
        matrix = dissimilarities(vectors, names).fillna(1).to_numpy()
        return {name: index for index, name in enumerate(names)}, matrix

    def _get_distances(self, rows: Sequence[Drawing], columns: Sequence[Drawing]) -> np.ndarray:
        indices, matrix = self._distances
        row_indices = [indices[drawing.name] for drawing in rows]
        column_indices = [indices[drawing.name] for drawing in columns]
        return matrix[np.ix_(row_indices, column_indices)]

    def _score_classes(self, item: TrialQuestion, options: Sequence[str]) -> np.ndarray:
        """Return, for each option, the best score among the classes that it stands for."""
        indices = self._class_indices
        index_groups = [
            [indices[key] for key in list_class_keys(item.question, option) if key in indices]
            for option in options
        ]
        target_scores = [self._evidence.class_scores[target.name] for target in item.targets]
        option_scores = np.array(
            [
                [scores[group].max(initial=-np.inf) for group in index_groups]
                for scores in target_scores
            ]
        )
        # Of several targets, the one that most favours the first option decides.
        return option_scores[np.argmax(option_scores[:, 0] - option_scores[:, 1:].max(axis=1))]

    def _score_samples(self, item: TrialQuestion, options: Sequence[str]) -> np.ndarray:
        """Return the similarity of the target to each sample."""
        evidence = self._evidence
        target = item.targets[0].name
        samples = [sample.name for sample in item.samples]
        if item.is_fragment and evidence.patch_scores:
            return np.array([evidence.patch_scores[target, name] for name in samples])
        if is_new_class_match(item, evidence.classes):
            features = evidence.features
            return -np.linalg.norm([features[target] - features[name] for name in samples], axis=1)
        centred_scores = evidence.class_scores[target] - evidence.class_scores[target].mean()
        return np.array([centred_scores @ evidence.class_scores[name] for name in samples])

    def _score_same_class(self, item: TrialQuestion, options: Sequence[str]) -> np.ndarray:
        """Return the best summed score of a pair of equal classes, and of unequal classes."""
        first, second = (self._evidence.class_scores[target.name] for target in item.targets)
        sums = first[:, None] + second
        is_equal = np.eye(len(sums), dtype=bool)
        return np.array([sums[is_equal].max(), sums[~is_equal].max()])

    @cached_property
    def _first_targets(self) -> list[Drawing]:
        return list({item.targets[0].name: item.targets[0] for item in self._items}.values())

    def _score_same_image(self, item: TrialQuestion, options: Sequence[str]) -> np.ndarray:
        """Return minus the second image's distance to the first, and to the nearest reference."""
        first, second = item.targets
        sources = {first.source_name, second.source_name}
        references = [other for other in self._first_targets if other.source_name not in sources]
        distance, *other_distances = self._get_distances([second], [first, *references])[0]
        return -np.array([distance, min(other_distances, default=_IDENTICAL_DISTANCE)])

    def _score_odd_target(self, item: TrialQuestion, options: Sequence[str]) -> np.ndarray:
        """Return each target's mean distance to the other targets."""
        targets = item.targets
        means = self._get_distances(targets, targets).sum(axis=1) / (len(targets) - 1)
        return means[[item.target_names.index(option) for option in options]]

    def _compute_rated_value(self, item: TrialQuestion) -> float:
        targets = item.targets
        if item.compares_features:
            return -float(self._get_distances(targets[:1], targets[1:])[0, 0])
        low, high = self._score_classes(item, item.class_options)
        return float(high - low)

    @cached_property
    def _rating_quantiles(self) -> dict[TrialQuestion, float]:
        ranks = pd.Series([self._compute_rated_value(item) for item in self._items]).rank()
        return dict(zip(self._items, (ranks - 0.5) / len(ranks), strict=True))

    def _score_ratings(self, item: TrialQuestion, options: Sequence[str]) -> np.ndarray:
        """Return minus each option's distance from the value's quantile, in steps of the scale."""
        position = self._rating_quantiles[item] * len(options) - 0.5
        return -np.abs(np.arange(len(options)) - position)


def score_options(evidence: ImageEvidence, items: Sequence[TrialQuestion]) -> list[OptionScores]:
    """Apply each question's decision rule to `evidence`.

    Parameters
    ----------
    evidence
        The model's outputs for the images of `items`.
    items
        All questions of their tasks. "same-image" and "rate" take their criteria from the other
        questions' images, without their labels or answers.

    Returns
    -------
    list of OptionScores
        One per item.
    """
    scorers = {
        task: _TaskScorer(evidence, task_items) for task, task_items in group_by_task(items).items()
    }
    return [scorers[item.question.task].score_question(item) for item in items]


def compute_option_scores(model: object, items: Sequence[TrialQuestion]) -> list[OptionScores]:
    """Return `score_options` for the outputs of a fitted `model`."""
    return score_options(compute_evidence(model, items), items) if items else []
