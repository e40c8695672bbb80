"""The classifier of `deformable`: the stored examples, each of which can be warped."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from glancelab.compute.workers import parallel_map
from glancelab.data.image_records import ImageRecord
from glancelab.data.model_file import storable
from glancelab.models.deformable.encoder import read_ink
from glancelab.models.deformable.kernels import POINT_COUNT
from glancelab.models.deformable.matching import (
    BLANK_COST,
    Matches,
    Pose,
    WarpableShapes,
    match_examples,
)
from glancelab.models.deformable.point_sets import ROW_COUNT, make_point_set
from glancelab.models.deformable.tracing import ShapeKind

_IMAGES_PER_TASK = 16
# A silhouette's cost scale is a power of its mean cost for this many of the nearest other classes.
_NEIGHBOUR_CLASS_COUNT = 3
_SCALE_EXPONENT = 0.4
# This keeps the scale of an example with a copy in another class above zero.
_MIN_NEIGHBOUR_COST = 0.01


@storable("deformable examples")
@dataclass(frozen=True, eq=False)
class ExampleClassifier:
    """A class scores minus the least cost among its examples.

    Attributes
    ----------
    kind : {"drawings", "silhouettes"}
    pose : {"upright", "any"}
    candidate_count : int
        The maximum number of examples per class that are warped onto one image.
    point_sets : ndarray of shape (examples, rows, points), float32
    labels : ndarray of shape (examples,)
        Class indices. Each class has an example.
    curve_pixels : ndarray of shape (pixels, 2), uint8
        The x and y of all examples' curves, from which explanations are drawn.
    curve_lengths : ndarray of shape (examples,)
        The number of `curve_pixels` of each example.
    cost_scales : ndarray of shape (examples,), or empty
        The divisor of each example's costs. A smooth, compact silhouette fits every image fairly
        well, and would otherwise attract the images of other classes. Drawings have none.
    """

    kind: ShapeKind
    pose: Pose
    candidate_count: int
    point_sets: np.ndarray
    labels: np.ndarray
    curve_pixels: np.ndarray
    curve_lengths: np.ndarray
    cost_scales: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        # The kernels do not check bounds, so a damaged model file must fail here.
        expected_shape = (len(self.labels), ROW_COUNT, POINT_COUNT)
        if self.point_sets.shape != expected_shape or self.point_sets.dtype != np.float32:
            raise ValueError(f"point_sets must be float32 of shape {expected_shape}.")

    @classmethod
    def make_empty(cls, kind: ShapeKind, pose: Pose, candidate_count: int) -> Self:
        """Return a classifier without examples."""
        return cls(
            kind,
            pose,
            candidate_count,
            point_sets=np.empty((0, ROW_COUNT, POINT_COUNT), np.float32),
            labels=np.empty(0, np.intp),
            curve_pixels=np.empty((0, 2), np.uint8),
            curve_lengths=np.empty(0, np.intp),
        )

    @cached_property
    def shapes(self) -> WarpableShapes:
        """The examples with their warp modes, which are not stored."""
        return WarpableShapes(self.point_sets)

    def add_examples(self, records: Sequence[ImageRecord], labels: np.ndarray) -> Self:
        """Return a copy that also holds `records`, whose class indices are `labels`."""

        def trace_image(record: ImageRecord) -> tuple[np.ndarray, np.ndarray]:
            curve = read_ink(record).trace_curves(self.kind)
            return make_point_set(curve), np.column_stack([curve.real, curve.imag]).astype(np.uint8)

        results = parallel_map(trace_image, records, "deformable: tracing", _IMAGES_PER_TASK)
        point_sets, curves = zip(*results, strict=True)
        extended = replace(
            self,
            point_sets=np.concatenate([self.point_sets, point_sets]),
            labels=np.concatenate([self.labels, labels]),
            curve_pixels=np.concatenate([self.curve_pixels, *curves]),
            curve_lengths=np.concatenate([self.curve_lengths, [len(curve) for curve in curves]]),
        )
        if self.kind == "drawings":
            return extended
        return replace(extended, cost_scales=extended._compute_cost_scales())

    def _compute_cost_scales(self) -> np.ndarray:
        """Match the first example of each class with all examples of the other classes."""
        classes, first_indices = np.unique(self.labels, return_index=True)
        shapes = self.shapes
        matches = parallel_map(
            lambda point_set: match_examples(point_set, shapes, self.pose),
            list(self.point_sets[first_indices]),
            "deformable: scaling costs",
        )
        costs = np.array([class_matches.costs for class_matches in matches])
        is_valid = (classes[:, None] != self.labels) & (costs < BLANK_COST)
        log_costs = np.where(is_valid, np.log(costs + _MIN_NEIGHBOUR_COST), np.inf)
        nearest = np.ma.masked_invalid(np.sort(log_costs, axis=0)[:_NEIGHBOUR_CLASS_COUNT])
        return np.exp(_SCALE_EXPONENT * nearest.mean(axis=0).filled(0))

    def get_curve(self, index: int) -> np.ndarray:
        """Return the complex pixels of the example at `index`."""
        start = self.curve_lengths[:index].sum()
        return self.curve_pixels[start : start + self.curve_lengths[index]] @ np.array([1, 1j])

    def match_point_set(self, point_set: np.ndarray) -> Matches:
        """Return the cost and the pose of each example, for one image."""
        matches = match_examples(
            point_set, self.shapes, self.pose, self.labels, self.candidate_count
        )
        if self.cost_scales.size:
            is_warped = matches.costs < BLANK_COST
            matches.costs[is_warped] /= self.cost_scales[is_warped]
        return matches

    def compute_scores(self, point_sets: np.ndarray) -> np.ndarray:
        """Return the (images, classes) scores of (images, rows, points) point sets."""
        costs = np.full((len(point_sets), self.labels.max() + 1), np.inf)
        for class_costs, point_set in zip(costs, point_sets, strict=True):
            np.minimum.at(class_costs, self.labels, self.match_point_set(point_set).costs)
        return -costs
