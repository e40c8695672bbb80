"""The cost of explaining an image by an example: the search over poses, and the two warps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from glancelab.models.deformable.kernels import WarpConfig, compute_pair_costs, compute_rigid_costs
from glancelab.models.deformable.point_sets import (
    ROTATION_COUNT,
    compute_warp_bases,
    get_pose_matrices,
    make_row_weights,
)

type Pose = Literal["upright", "any"]

# The cost of a pair that includes a blank image. It exceeds every other cost.
BLANK_COST = 100.0
WARP_CONFIG = WarpConfig(
    sigmas=np.geomspace(0.3, 0.1, 14, dtype=np.float32),
    stiffness=np.float32(8),
    outlier_mass=np.float32(0.002),
    matching_weights=make_row_weights(0, 1, 1, 0.5, 1, 1.5),
    cost_weights=make_row_weights(12, 0.5, 0.2, 0.5, 1.5, 1.5),
    max_point_cost=np.float32(5),
    source_weight=np.float32(0.5),
    energy_weight=np.float32(0.03),
    reverse_weight=np.float32(0.7),
)
# With any pose, warps start from the upright pose and this many others.
_ROTATED_START_COUNT = 2
# This factor on the other poses' costs separates shapes that differ only in pose, such as 6 and 9.
_ROTATED_COST_FACTOR = 1.3


@dataclass(frozen=True, eq=False)
class WarpableShapes:
    """Point sets of shape (shapes, rows, points), with their warp modes."""

    point_sets: np.ndarray

    @cached_property
    def bases(self) -> np.ndarray:
        """The (shapes, 2, modes, points) output of `compute_warp_bases`."""
        return np.array([compute_warp_bases(point_set) for point_set in self.point_sets])

    @cached_property
    def is_blank(self) -> np.ndarray:
        """Whether each shape is that of a blank image."""
        return ~self.point_sets.any(axis=(1, 2))


class Matches(NamedTuple):
    """Each example's least cost, and the index of the image's pose that gave it."""

    costs: np.ndarray
    pose_indices: np.ndarray


def _select_starts(rigid_costs: np.ndarray) -> np.ndarray:
    """Return (examples, starts) pose indices: upright, then the best local minima over rotation."""
    upright = np.zeros((len(rigid_costs), 1), np.intp)
    if rigid_costs.shape[1] == 1:
        return upright
    cycles = rigid_costs.reshape(len(rigid_costs), -1, ROTATION_COUNT)
    is_minimum = cycles <= np.minimum(np.roll(cycles, 1, axis=2), np.roll(cycles, -1, axis=2))
    priorities = np.where(is_minimum, cycles, cycles + cycles.max()).reshape(rigid_costs.shape)
    rotated = 1 + np.argsort(priorities[:, 1:], axis=1, kind="stable")[:, :_ROTATED_START_COUNT]
    return np.hstack([upright, rotated])


def select_candidates(costs: np.ndarray, labels: np.ndarray, max_count: int) -> np.ndarray:
    """Return the indices of the `max_count` least `costs` of each label."""
    order = np.lexsort((costs, labels))
    sorted_labels = labels[order]
    ranks = np.arange(len(order)) - np.searchsorted(sorted_labels, sorted_labels)
    return order[ranks < max_count]


def match_examples(
    point_set: np.ndarray,
    examples: WarpableShapes,
    pose: Pose,
    labels: np.ndarray | None = None,
    candidate_count: int = 1,
) -> Matches:
    """Compare one image's `point_set` with `examples`.

    With `labels`, only the `candidate_count` examples of each label that fit best without a warp
    are warped. The others get `BLANK_COST`.
    """
    example_count = len(examples.point_sets)
    matches = Matches(np.full(example_count, BLANK_COST), np.zeros(example_count, np.intp))
    if not point_set.any():
        return matches
    poses = get_pose_matrices() @ point_set if pose == "any" else point_set[None]
    rigid_costs = compute_rigid_costs(poses, examples.point_sets)
    min_rigid_costs = np.where(examples.is_blank, np.inf, rigid_costs.min(axis=1))
    labels = np.arange(example_count) if labels is None else labels
    indices = select_candidates(min_rigid_costs, labels, candidate_count)
    indices = indices[~examples.is_blank[indices]]
    starts = _select_starts(rigid_costs)[indices]
    bases = compute_warp_bases(point_set)
    costs = compute_pair_costs(
        poses, bases, examples.point_sets, examples.bases, indices, starts, WARP_CONFIG
    )
    costs[:, 1:] *= _ROTATED_COST_FACTOR
    matches.costs[indices] = costs.min(axis=1)
    matches.pose_indices[indices] = starts[np.arange(len(indices)), costs.argmin(axis=1)]
    return matches
