"""Matching detections to ground truth, by COCO's criterion or by that of the UIUC car set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from glancelab.data.boxes import Boxes, compute_iou_matrix

# Returns the (detections, objects) match qualities. A pair matches if its value is 0 or more.
type MatchCriterion = Callable[[Boxes, Boxes], np.ndarray]

# COCO scores this many of each image's detections.
MAX_SCORED_DETECTIONS = 100


@dataclass(frozen=True, eq=False)
class Ranking:
    """The detections of one class in order of decreasing score, which define its curve.

    Attributes
    ----------
    is_correct : ndarray of bool, shape (detections,)
        Whether each detection is a true positive.
    object_count : int
        The number of objects in the ground truth.
    """

    is_correct: np.ndarray
    object_count: int

    @property
    def recall(self) -> np.ndarray:
        """The (detections,) recall after each detection."""
        return np.cumsum(self.is_correct) / max(self.object_count, 1)

    @property
    def precision(self) -> np.ndarray:
        """The (detections,) precision after each detection."""
        return np.cumsum(self.is_correct) / np.arange(1, len(self.is_correct) + 1)

    @property
    def average_precision(self) -> float:
        """The mean, over 101 recall levels, of the best precision at or beyond that level."""
        envelope = np.maximum.accumulate(np.append(self.precision, 0)[::-1])[::-1]
        return float(envelope[np.searchsorted(self.recall, np.linspace(0, 1, 101))].mean())

    @property
    def equal_error_recall(self) -> float:
        """The recall at the point where it equals the precision."""
        return float(self.is_correct[: self.object_count].sum() / max(self.object_count, 1))


def make_overlap_criterion(min_overlap: float) -> MatchCriterion:
    """Return COCO's criterion: an intersection over union of at least `min_overlap`."""

    def match_by_overlap(detections: Boxes, truth: Boxes) -> np.ndarray:
        iou = compute_iou_matrix(detections.bounds, truth.bounds)
        detection_areas = detections.bounds[:, 2:].prod(axis=1)[:, None]
        object_areas = truth.bounds[:, 2:].prod(axis=1)
        # For a crowd, the measure is the fraction of the detection that lies inside it.
        inside_fraction = iou * (detection_areas + object_areas) / (1 + iou) / detection_areas
        return np.where(truth.scores > 0, iou, inside_fraction) - min_overlap

    return match_by_overlap


def _compute_centres_and_widths(bounds: np.ndarray) -> np.ndarray:
    return np.column_stack([bounds[:, :2] + bounds[:, 2:] / 2, bounds[:, 2]])


def match_by_ellipse(detections: Boxes, truth: Boxes) -> np.ndarray:
    """Apply Agarwal, Awan and Roth's criterion.

    The errors of centre and width must lie in an ellipsoid whose radii are a quarter of the
    object's size.
    """
    detected = _compute_centres_and_widths(detections.bounds)
    expected = _compute_centres_and_widths(truth.bounds)
    radii = 0.25 * truth.bounds[:, [2, 3, 2]]
    return 1 - np.sum(((detected[:, None] - expected) / radii) ** 2, axis=-1)


def rank_detections(
    detections: Sequence[Boxes], truth: Sequence[Boxes], label: object, criterion: MatchCriterion
) -> Ranking:
    """Greedily match each image's detections of `label` to its objects.

    A second detection of an object is false. A detection of an ignored object, which has a score
    of 0 in `truth`, is omitted.
    """
    scores = []
    is_correct = []
    total_objects = 0
    for image_detections, image_truth in zip(detections, truth, strict=True):
        candidates = image_detections[image_detections.labels == label]
        candidates = candidates.sort_by_score()[:MAX_SCORED_DETECTIONS]
        objects = image_truth[image_truth.labels == label]
        is_scored = objects.scores > 0
        is_unmatched = is_scored.copy()
        total_objects += int(is_scored.sum())
        for score, qualities in zip(candidates.scores, criterion(candidates, objects), strict=True):
            is_match = qualities >= 0
            is_true_positive = bool((is_unmatched & is_match).any())
            if is_true_positive:
                is_unmatched[np.argmax(np.where(is_unmatched, qualities, -1))] = False
            elif (is_match & ~is_scored).any():
                continue
            scores.append(score)
            is_correct.append(is_true_positive)
    order = np.argsort(np.negative(scores), kind="stable")
    return Ranking(np.array(is_correct, bool)[order], total_objects)
