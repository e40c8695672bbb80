"""Reducing an experiment's questions to evidence per option at each stage."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from glancelab.experiments.trials import Drawing
from glancelab.observers.dynamic import options
from glancelab.observers.dynamic.evidence import UNSEEN, EvidenceSource
from glancelab.observers.dynamic.staged_model import LEARNED
from glancelab.observers.evidence import render_drawings
from glancelab.observers.questions import TrialQuestion


def _make_key(item: TrialQuestion) -> tuple:
    """Return what determines the scores of `item`."""
    question = item.question
    names = tuple(drawing.name for drawing in item.drawings)
    return names, question.options, tuple(question.classes.items()), tuple(question.samples)


class QuestionScorer:
    """Scores the questions of one task. Each image and each question is scored once.

    Parameters
    ----------
    source : EvidenceSource
    folds : mapping of str to int
        The fold of each `Drawing.source_name`. Any other image is `UNSEEN`.
    class_evidence : mapping of str to ndarray of shape (n_stages, n_classes)
        The evidence that is already known, by drawing name.
    """

    def __init__(
        self,
        source: EvidenceSource,
        folds: Mapping[str, int] | None = None,
        class_evidence: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self.source = source
        self._folds = folds or {}
        self._class_evidence = dict(class_evidence or {})
        self._features: dict[str, list[np.ndarray]] = {}
        self._option_evidence: dict[tuple, np.ndarray] = {}
        self._references: list[TrialQuestion] = []
        self._comparison_scales: np.ndarray | None = None

    @property
    def has_comparison_scale(self) -> bool:
        """Whether a question that compares images has been scored."""
        return self._comparison_scales is not None

    def is_learned(self, item: TrialQuestion) -> bool:
        """Return whether a target of `item` is a version of a training image."""
        return any(self._folds.get(target.source_name) == LEARNED for target in item.targets)

    def list_options(self, item: TrialQuestion) -> tuple[str, ...]:
        """Return the options of `item`, or every class if it is a free response."""
        return item.question.options or self.source.classes

    def _encode_drawings(self, items: Sequence[TrialQuestion]) -> None:
        def list_new(selected: Iterable[TrialQuestion], known: Mapping) -> dict[str, Drawing]:
            drawings = (drawing for item in selected for drawing in item.drawings)
            return {drawing.name: drawing for drawing in drawings if drawing.name not in known}

        class_items = (item for item in items if not item.compares_features)
        if drawings := list_new(class_items, self._class_evidence):
            folds = [self._folds.get(drawing.source_name, UNSEEN) for drawing in drawings.values()]
            images = render_drawings(list(drawings.values()))
            evidence = self.source.compute_evidence(images, np.maximum(folds, UNSEEN))
            self._class_evidence.update(zip(drawings, evidence, strict=True))
        feature_items = (
            item for item in items if options.needs_features(item, self.source.classes)
        )
        if drawings := list_new(feature_items, self._features):
            images = render_drawings(list(drawings.values()))
            features = self.source.classifiers[0].compute_features(images)
            for row, name in enumerate(drawings):
                self._features[name] = [vectors[row] for vectors in features]

    def _score_options(self, items: Sequence[TrialQuestion]) -> list[np.ndarray]:
        """Return each item's centred (n_stages, n_options) scores."""
        names = {drawing.name for item in items for drawing in item.drawings}
        classified_names = names & self._class_evidence.keys()
        stage_scores = [
            options.score_stage(
                self.source.classes,
                {name: self._class_evidence[name][stage] for name in classified_names},
                {name: self._features[name][stage] for name in names if name in self._features},
                items,
            )
            for stage in range(len(self.source.stages))
        ]
        results = []
        for item, item_scores in zip(items, zip(*stage_scores, strict=True), strict=True):
            option_names = self.list_options(item)
            scores = np.array([[by_name[name] for name in option_names] for by_name in item_scores])
            results.append(centre_option_scores(scores))
        return results

    def prepare_questions(self, items: Iterable[TrialQuestion]) -> None:
        """Score `items` in one batch. The first batch sets the scale of comparisons of images."""
        new_items = {
            key: item for item in items if (key := _make_key(item)) not in self._option_evidence
        }
        if not new_items:
            return
        batch = list(new_items.values())
        self._encode_drawings(batch)
        scores = self._score_options(batch + self._references)[: len(batch)]
        self._references = self._references or list(filter(options.needs_references, batch))
        comparisons = [index for index, item in enumerate(batch) if options.compares_images(item)]
        if comparisons and self._comparison_scales is None:
            mean_squares = np.mean([np.mean(scores[i] ** 2, axis=1) for i in comparisons], axis=0)
            self._comparison_scales = np.maximum(np.sqrt(mean_squares), 1e-12)[:, None]
        for index in comparisons:
            scores[index] = scores[index] / self._comparison_scales
        self._option_evidence.update(zip(new_items, scores, strict=True))

    def get_evidence(self, item: TrialQuestion) -> np.ndarray:
        """Return the (n_stages, n_options) evidence, in the order of `list_options`."""
        self.prepare_questions([item])
        return self._option_evidence[_make_key(item)]


def centre_option_scores(scores: np.ndarray) -> np.ndarray:
    """Subtract each stage's mean. An option without a class gets the stage's lowest score."""
    is_finite = np.isfinite(scores)
    lowest = np.min(scores, axis=-1, keepdims=True, where=is_finite, initial=0)
    scores = np.where(is_finite, scores, lowest)
    return scores - scores.mean(axis=-1, keepdims=True)
