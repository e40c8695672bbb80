"""Codebooks, which quantise descriptors to the indices of visual words."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
lazy from scipy.spatial import KDTree

from glancelab.compute.kernels import compile_kernel
from glancelab.compute.seeds import derive_seed
from glancelab.compute.workers import parallel_map
from glancelab.data.model_file import storable
from glancelab.features.kmeans import (
    as_points,
    find_distinct_rows,
    find_nearest_centres,
    fit_kmeans,
)

Lookup = Literal["brute", "kd-tree", "tree"]


@storable("codebook")
@dataclass(frozen=True, eq=False)
class Codebook:
    """Visual words with an exact nearest-neighbour search. `len(codebook)` is their number.

    Parameters
    ----------
    centres : ndarray of shape (n_words, n_dimensions)
        The float32 centre of each word.
    kd_tree : bool, default=False
        Whether to search with a kd-tree, in place of matrix products.
    """

    centres: np.ndarray
    kd_tree: bool = False

    def __len__(self) -> int:
        return len(self.centres)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.centres)

    def assign(self, descriptors: np.ndarray) -> np.ndarray:
        """Return the index of each descriptor's nearest word, by Euclidean distance.

        Parameters
        ----------
        descriptors : ndarray of shape (n_descriptors, n_dimensions)

        Returns
        -------
        ndarray of shape (n_descriptors,)
        """
        points = as_points(descriptors)
        if self.kd_tree:
            return self._tree.query(points)[1]
        return find_nearest_centres(points, self.centres)


@compile_kernel
def _find_leaves(points: np.ndarray, nodes: np.ndarray, children: np.ndarray) -> np.ndarray:
    """Return the leaf that each point reaches by descending to the nearest child."""
    leaves = np.empty(len(points), np.int64)
    for n in range(len(points)):
        node = 0
        while children[node + 1] > children[node]:
            min_distance = np.float32(np.inf)
            best_child = children[node]
            for child in range(children[node], children[node + 1]):
                centre = nodes[child]
                distance = np.float32(0)
                for d in range(centre.size):
                    distance += (points[n, d] - centre[d]) * (points[n, d] - centre[d])
                if distance < min_distance:
                    min_distance = distance
                    best_child = child
            node = best_child
        leaves[n] = node
    return leaves


@storable("vocabulary tree")
@dataclass(frozen=True, eq=False)
class VocabularyTree:
    """A hierarchical k-means codebook, whose leaves are the words. `len(tree)` is their number.

    The search is approximate, and computes branching × depth distances per descriptor.

    Parameters
    ----------
    nodes : ndarray of shape (n_nodes, n_dimensions)
        The float32 centres, in breadth-first order. Node 0 is the root.
    children : ndarray of shape (n_nodes + 1,)
        The children of node i are the nodes from `children[i]` up to `children[i + 1]`.

    References
    ----------
    Nistér and Stewénius (2006). Scalable recognition with a vocabulary tree. CVPR.
    """

    nodes: np.ndarray
    children: np.ndarray

    def __post_init__(self) -> None:
        # The kernel does not check these indices, and they may come from a file.
        node_count = len(self.nodes)
        child_counts = np.diff(self.children)
        is_valid = (
            len(child_counts) == node_count
            and (self.children[:-1] > np.arange(node_count)).all()
            and (child_counts >= 0).all()
            and self.children[-1] == node_count
        )
        if not is_valid:
            raise ValueError(f"children must describe a breadth-first tree of {node_count} nodes.")

    def __len__(self) -> int:
        return int(self._word_by_node[-1]) + 1

    @cached_property
    def _word_by_node(self) -> np.ndarray:
        return np.cumsum(np.diff(self.children) == 0) - 1

    @property
    def centres(self) -> np.ndarray:
        """The centre of each word, of shape (n_words, n_dimensions)."""
        return self.nodes[np.diff(self.children) == 0]

    def assign(self, descriptors: np.ndarray) -> np.ndarray:
        """Return the index of the word that each descriptor reaches by greedy descent.

        Parameters
        ----------
        descriptors : ndarray of shape (n_descriptors, n_dimensions)

        Returns
        -------
        ndarray of shape (n_descriptors,)
        """
        points = as_points(descriptors).reshape(len(descriptors), self.nodes.shape[1])
        return self._word_by_node[_find_leaves(points, self.nodes, self.children)]


def learn_tree(
    descriptors: np.ndarray, branching: int = 10, depth: int = 3, *, seed: int = 0, rounds: int = 15
) -> VocabularyTree:
    """Learn a vocabulary tree by recursive k-means.

    Parameters
    ----------
    descriptors : ndarray of shape (n_descriptors, n_dimensions)
        Float descriptors.
    branching : int, default=10
        The maximum number of children per node.
    depth : int, default=3
        The number of levels below the root.
    seed : int, default=0
        The seed of the k-means initialisations.
    rounds : int, default=15
        The maximum number of k-means iterations per node.

    Returns
    -------
    VocabularyTree
        It has at most `branching ** depth` words. A node with fewer than `branching` distinct
        descriptors is a leaf.

    References
    ----------
    Nistér and Stewénius (2006). Scalable recognition with a vocabulary tree. CVPR.
    """
    points = as_points(descriptors)

    def split_node(task: tuple[int, np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the centres of a node's children, and the rows of `points` in each."""
        node, rows = task
        members = points[rows]
        is_root = node == 0
        if not is_root and len(find_distinct_rows(members, branching)) < branching:
            return points[:0], []
        node_seed = seed if is_root else derive_seed(seed, node)
        centres = fit_kmeans(members, branching, seed=node_seed, max_iterations=rounds)
        labels = find_nearest_centres(members, centres)
        return centres, [rows[labels == label] for label in range(len(centres))]

    nodes = [points.mean(axis=0, keepdims=True)]
    child_counts: list[int] = []
    level_rows = [np.arange(len(points))]
    for _ in range(depth):
        splits = parallel_map(split_node, list(enumerate(level_rows, len(child_counts))))
        nodes += [centres for centres, _ in splits]
        child_counts += [len(centres) for centres, _ in splits]
        level_rows = [rows for _, child_rows in splits for rows in child_rows]
    child_counts += [0] * len(level_rows)
    return VocabularyTree(np.concatenate(nodes), np.cumsum([1, *child_counts]))


def learn_codebook(
    descriptors: np.ndarray, words: int, *, lookup: Lookup = "brute", seed: int = 0
) -> Codebook | VocabularyTree:
    """Learn visual words by k-means.

    Parameters
    ----------
    descriptors : ndarray of shape (n_descriptors, n_dimensions)
        Float descriptors, of which at least `words` are distinct.
    words : int
        The maximum number of words. Clusters under 5% of the mean size are dropped.
    lookup : {"brute", "kd-tree", "tree"}, default="brute"
        The search method. The first two are exact. "tree" learns the shallowest vocabulary tree
        with at most ten children per node.
    seed : int, default=0
        The seed of the k-means++ initialisation.

    Returns
    -------
    Codebook or VocabularyTree
        Its `assign` method maps descriptors to word indices.

    Examples
    --------
    >>> descriptors = np.array([[0.0], [0.1], [0.2], [5.0], [5.1]])
    >>> learn_codebook(descriptors, 2).assign(descriptors)
    array([0, 0, 0, 1, 1])
    """
    if lookup == "tree":
        depth = len(str(words - 1))  # The ceiling of log10(words), and at least 1.
        branching = int(words ** (1 / depth) + 1e-9)
        return learn_tree(descriptors, branching, depth, seed=seed)
    return Codebook(fit_kmeans(descriptors, words, seed=seed), kd_tree=lookup == "kd-tree")
