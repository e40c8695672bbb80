"""Calibrated class evidence at each stage, from classifiers that did not learn the image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glancelab.compute.progress import log_status
from glancelab.data.image_records import ImageRecord
from glancelab.data.trial_table import TrainingRegime
from glancelab.observers.dynamic.displays import FINE, Stage
from glancelab.observers.dynamic.stages import StageClassifier, StageLearner

# The fold of an image that no classifier learned.
UNSEEN = -1


@dataclass(frozen=True, eq=False)
class EvidenceSource:
    """The classifiers of one task, and the calibration of their scores.

    Attributes
    ----------
    classifiers : tuple of StageClassifier
        Classifier k did not learn the images of fold k.
    offsets : ndarray of shape (n_stages, n_classes)
        Each stage's mean preference for a class, beyond that of the fine resolution.
    scales : ndarray of shape (n_stages,)
        The root mean square of the scores after centring.
    regime : TrainingRegime
    """

    classifiers: tuple[StageClassifier, ...]
    offsets: np.ndarray
    scales: np.ndarray
    regime: TrainingRegime

    @property
    def stages(self) -> tuple[Stage, ...]:
        """The stages, in the order of the evidence."""
        return self.classifiers[0].stages

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels, in the order of the evidence."""
        return self.classifiers[0].classes

    def calibrate_scores(self, scores: np.ndarray) -> np.ndarray:
        """Convert (n_images, n_stages, n_classes) scores to evidence."""
        return (_centre_scores(scores) - self.offsets) / self.scales[:, None]

    def compute_evidence(self, images: Sequence[ImageRecord], folds: np.ndarray) -> np.ndarray:
        """Return (n_images, n_stages, n_classes) evidence. `UNSEEN` images get the folds' mean."""
        return self.calibrate_scores(_compute_held_out_scores(self.classifiers, images, folds))


def _centre_scores(scores: np.ndarray) -> np.ndarray:
    """Subtract each image's mean over classes, after replacing infinities by the extreme scores."""
    finite_scores = scores[np.isfinite(scores)]
    scores = np.clip(scores, finite_scores.min(initial=0), finite_scores.max(initial=0))
    return scores - scores.mean(axis=2, keepdims=True)


def _compute_held_out_scores(
    classifiers: Sequence[StageClassifier], images: Sequence[ImageRecord], folds: np.ndarray
) -> np.ndarray:
    scores = np.zeros((len(images), len(classifiers[0].stages), len(classifiers[0].classes)))
    for fold, classifier in enumerate(classifiers):
        if len(rows := np.flatnonzero((folds == fold) | (folds == UNSEEN))):
            scores[rows] += classifier.compute_scores([images[row] for row in rows.tolist()])
    scores[folds == UNSEEN] /= len(classifiers)
    return scores


def make_evidence_source(
    classifiers: Sequence[StageClassifier],
    images: Sequence[ImageRecord],
    regime: TrainingRegime,
    folds: np.ndarray | None = None,
) -> tuple[EvidenceSource, np.ndarray]:
    """Calibrate `classifiers` on `images`, without labels. Return also the images' evidence."""
    folds = np.full(len(images), UNSEEN) if folds is None else folds
    scores = _centre_scores(_compute_held_out_scores(classifiers, images, folds))
    stages = classifiers[0].stages
    fine_indices = [stages.index(stage._replace(resolution=FINE)) for stage in stages]
    # A classifier of sharp images assigns most blurred images to a few classes.
    mean_scores = scores.mean(axis=0)
    magnitudes = np.maximum(np.sqrt(np.mean(scores**2, axis=(0, 2))), 1e-12)
    ratios = magnitudes / magnitudes[fine_indices]
    offsets = mean_scores - ratios[:, None] * mean_scores[fine_indices]
    scales = np.maximum(np.sqrt(np.mean((scores - offsets) ** 2, axis=(0, 2))), 1e-12)
    source = EvidenceSource(tuple(classifiers), offsets, scales, regime)
    return source, source.calibrate_scores(scores)


def can_cross_fit(labels: np.ndarray, folds: np.ndarray) -> bool:
    """Return whether there are two classes, and every class has images in two folds."""
    fold_counts = [len(np.unique(folds[labels == label])) for label in np.unique(labels)]
    return len(fold_counts) > 1 and min(fold_counts) > 1


def cross_fit_stages(
    learner: StageLearner, images: Sequence[ImageRecord], labels: np.ndarray, folds: np.ndarray
) -> tuple[EvidenceSource, np.ndarray]:
    """Fit one classifier per fold on the other folds. Return also the held-out evidence."""
    classifiers = []
    for fold in range(folds.max() + 1):
        log_status(f"Stages: fold {fold + 1} of {folds.max() + 1}")
        rows = np.flatnonzero(folds != fold).tolist()
        classifiers.append(learner.fit_stages([images[row] for row in rows], labels[rows]))
    return make_evidence_source(classifiers, images, TrainingRegime.CROSS_FITTED, folds)
