"""Procrustes statistics of groups of specimens, as tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from glancelab.shape import procrustes

_MAX_SCORE_COLUMNS = 10


def tabulate_landmarks(
    names: Sequence[str], shapes: ArrayLike, name_column: str = "specimen"
) -> pd.DataFrame:
    """Return one row per landmark of `shapes` (n, k, 2): `name_column`, `landmark`, `x`, `y`."""
    landmark_count = np.shape(shapes)[1]
    x, y = np.reshape(shapes, (-1, 2)).T
    numbers = np.tile(np.arange(landmark_count) + 1, len(names))
    return pd.DataFrame(
        {name_column: np.repeat(names, landmark_count), "landmark": numbers, "x": x, "y": y}
    )


@dataclass(frozen=True, eq=False)
class LandmarkSample:
    """Specimens' `names`, `groups` and `landmarks` (n, k, 2), with the `metric` of distances."""

    names: list[str]
    groups: np.ndarray
    landmarks: np.ndarray
    metric: str

    @cached_property
    def aligned(self) -> np.ndarray:
        """The landmarks, aligned to the mean of all specimens."""
        return procrustes.align_shapes(self.landmarks)

    @cached_property
    def pca(self) -> procrustes.TangentPca:
        """The principal components of all specimens."""
        return procrustes.tangent_pca(self.landmarks)

    @cached_property
    def means(self) -> dict[str, np.ndarray]:
        """The Procrustes mean of each group."""
        return {
            group: procrustes.mean_shape(self.landmarks[self.groups == group])
            for group in np.unique(self.groups).tolist()
        }

    @cached_property
    def distances_from_mean(self) -> np.ndarray:
        """Each specimen's distance from its group's mean."""
        return np.array(
            [
                procrustes.shape_distance(shape, self.means[group], self.metric)
                for shape, group in zip(self.landmarks, self.groups, strict=True)
            ]
        )

    def tabulate_groups(self) -> pd.DataFrame:
        """Return each group's size and root mean square distance from its mean."""
        rows = []
        for group in self.means:
            distances = self.distances_from_mean[self.groups == group]
            rms_distance = np.mean(distances**2) ** 0.5
            rows.append({"group": group, "specimens": len(distances), "rms_distance": rms_distance})
        return pd.DataFrame(rows)

    def tabulate_mean_distances(self) -> pd.DataFrame:
        """Return the distance between the means of each pair of groups."""
        rows = []
        for first, second in combinations(self.means, 2):
            distance = procrustes.shape_distance(self.means[first], self.means[second], self.metric)
            rows.append({"first": first, "second": second, "distance": distance})
        return pd.DataFrame(rows)

    def tabulate_components(self) -> pd.DataFrame:
        """Return the fraction of the variance that each principal component explains."""
        fractions = self.pca.variance_fractions
        numbers = np.arange(len(fractions)) + 1
        return pd.DataFrame({"component": numbers, "variance_fraction": fractions})

    def tabulate_specimens(self) -> pd.DataFrame:
        """Return each specimen's distance from its group's mean, and its first ten scores."""
        columns = {
            "specimen": self.names,
            "group": self.groups,
            "distance_from_mean": self.distances_from_mean,
        }
        for number, scores in enumerate(self.pca.scores.T[:_MAX_SCORE_COLUMNS], 1):
            columns[f"pc{number}"] = scores
        return pd.DataFrame(columns)

    def tabulate_means(self) -> pd.DataFrame:
        """Return the landmarks of each group's mean."""
        return tabulate_landmarks(list(self.means), list(self.means.values()), "group")

    def tabulate_perturbed(self, change: str, distance: float, seed: int) -> pd.DataFrame:
        """Return the landmarks of each specimen after a random `change` of `distance`."""
        perturbed = [
            procrustes.perturb(shape, distance, change, [seed, index])
            for index, shape in enumerate(self.landmarks)
        ]
        return tabulate_landmarks(self.names, perturbed)

    def tabulate_distance_matrix(self) -> pd.DataFrame:
        """Return all pairwise distances, with the names as the header and the first column."""
        distances = procrustes.distance_matrix(self.landmarks, self.metric)
        table = pd.DataFrame(distances, columns=self.names)
        table.insert(0, "specimen", self.names, allow_duplicates=True)
        return table
