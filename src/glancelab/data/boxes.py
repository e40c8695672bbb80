"""Labelled bounding boxes, their overlaps, and non-maximum suppression."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from glancelab.compute.kernels import compile_kernel

# The label of images and windows that belong to none of the classes.
BACKGROUND = "background"


def is_background(labels: ArrayLike) -> np.ndarray:
    """Return whether each label is `BACKGROUND`, in any letter case."""
    return np.char.lower(np.asarray(labels).astype(str)) == BACKGROUND


@dataclass(frozen=True, eq=False)
class Boxes:
    """The bounding boxes of one image. Indexing with a slice, mask or index array selects boxes.

    Attributes
    ----------
    bounds : ndarray of shape (n_boxes, 4)
        Rows (x, y, width, height) in pixels, where (x, y) is a box's top left corner.
    scores : ndarray of shape (n_boxes,)
        The detector's scores; higher is more confident.
    labels : ndarray of shape (n_boxes,) and dtype object
        The class of each box.
    """

    bounds: np.ndarray
    scores: np.ndarray
    labels: np.ndarray

    @classmethod
    def from_arrays(cls, bounds: ArrayLike, scores: ArrayLike, labels: object) -> Boxes:
        """Return boxes from array-like values.

        Parameters
        ----------
        bounds : array-like of shape (n_boxes, 4) or (4,)
            Rows (x, y, width, height) in pixels.
        scores : float or array-like of shape (n_boxes,)
            A single score applies to every box.
        labels : object or array-like of shape (n_boxes,)
            A single label applies to every box.
        """
        rows = np.asarray(bounds).reshape(-1, 4).astype(float)
        label_array = np.empty(len(rows), object)
        label_array[:] = labels
        return cls(rows, np.zeros(len(rows)) + np.asarray(scores), label_array)

    @classmethod
    def from_parts(cls, parts: Iterable[Boxes]) -> Boxes:
        """Return the boxes of all `parts`, in order. No parts give no boxes."""
        box_sets = [Boxes.from_arrays([], 0, None), *parts]
        return cls(
            np.concatenate([boxes.bounds for boxes in box_sets]),
            np.concatenate([boxes.scores for boxes in box_sets]),
            np.concatenate([boxes.labels for boxes in box_sets]),
        )

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: slice | list[int] | np.ndarray) -> Boxes:
        return Boxes(self.bounds[rows], self.scores[rows], self.labels[rows])

    def sort_by_score(self) -> Boxes:
        """Return the boxes in order of decreasing score. Ties retain their order."""
        return self[np.argsort(-self.scores, kind="stable")]

    def to_records(self) -> list[dict[str, object]]:
        """Return a dict per box: `x`, `y`, `width` and `height` (pixels), `label` and `score`."""
        rows = zip(self.bounds.round(2).tolist(), self.labels, self.scores.tolist(), strict=True)
        return [
            {"x": x, "y": y, "width": width, "height": height, "label": label, "score": score}
            for (x, y, width, height), label, score in rows
        ]


@compile_kernel
def _compute_intersection(a: np.ndarray, b: np.ndarray) -> float:
    width = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    height = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    return max(width, 0.0) * max(height, 0.0)


@compile_kernel
def compute_iou_matrix(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the (n, m) intersection over union of (n, 4) and (m, 4) bounds."""
    ious = np.empty((len(first), len(second)))
    for i, a in enumerate(first):
        for j, b in enumerate(second):
            intersection = _compute_intersection(a, b)
            ious[i, j] = intersection / (a[2] * a[3] + b[2] * b[3] - intersection)
    return ious


@compile_kernel
def _select_maxima(
    bounds: np.ndarray, max_iou: float, max_containment: float, max_count: int
) -> np.ndarray:
    """Return the indices that survive suppression, for `bounds` sorted by decreasing score."""
    selected = np.empty(min(max_count, len(bounds)), np.int64)
    count = 0
    for i, a in enumerate(bounds):
        if count == len(selected):
            break
        for j in selected[:count]:
            b = bounds[j]
            intersection = _compute_intersection(a, b)
            areas = (a[2] * a[3], b[2] * b[3])
            union = areas[0] + areas[1] - intersection
            if intersection > max_iou * union or intersection > max_containment * min(areas):
                break
        else:
            selected[count] = i
            count += 1
    return selected[:count]


def suppress_non_maxima(
    boxes: Boxes, max_iou: float = 0.3, max_containment: float = 0.7, max_count: int = 1000
) -> Boxes:
    """Apply greedy non-maximum suppression within each class.

    A box is dropped if its intersection with a better one exceeds `max_iou` of their union, or
    `max_containment` of the smaller box. The best `max_count` boxes are returned, best first.
    """
    ranked = boxes.sort_by_score()
    maxima = []
    for label in dict.fromkeys(ranked.labels):
        class_boxes = ranked[ranked.labels == label]
        indices = _select_maxima(class_boxes.bounds, max_iou, max_containment, max_count)
        maxima.append(class_boxes[indices])
    return Boxes.from_parts(maxima).sort_by_score()[:max_count]
