"""Greedy steps that lower the energy of a label map: merging regions, and moving boundaries."""

import heapq

import cv2
import numpy as np
from scipy import sparse
lazy from skimage.measure import label as label_components

from glancelab.parsing.proposals import Slices
from glancelab.parsing.regions import (
    BOUNDARY_COST,
    Background,
    compute_model_energies,
    compute_region_energy,
    iterate_region_fits,
    measure_boundaries,
)

# The maximum distance, in pixels, that one step moves a boundary.
_MAX_BOUNDARY_SHIFT = 8


def split_disconnected(labels: np.ndarray) -> np.ndarray:
    """Return the 4-connected components of `labels`, numbered from 0."""
    return label_components(labels + 1, connectivity=1).astype(np.int64) - 1


def subdivide_regions(labels: np.ndarray, superpixels: np.ndarray, min_area: int) -> np.ndarray:
    """Return the connected pieces into which `superpixels` cut the regions of `labels`.

    A piece below `min_area` joins the piece of its region with which it shares the most boundary.
    """
    pieces = split_disconnected(labels * (superpixels.max() + 1) + superpixels)
    areas = np.bincount(pieces.ravel())
    regions = np.zeros(len(areas), int)
    regions[pieces] = labels
    pairs, lengths = measure_boundaries(pieces)
    pairs = pairs[np.argsort(-lengths, kind="stable")]
    directed = np.hstack([pairs, pairs[:, ::-1]]).reshape(-1, 2)
    sources, targets = directed.T
    directed = directed[(areas[sources] < min_area) & (regions[sources] == regions[targets])]
    links = directed[np.unique(directed[:, 0], return_index=True)[1]]
    graph = sparse.coo_array((np.ones(len(links)), tuple(links.T)), (len(areas), len(areas)))
    return sparse.csgraph.connected_components(graph, directed=False)[1].astype(np.int64)[pieces]


def merge_regions(background: Background, labels: np.ndarray) -> np.ndarray:
    """Greedily merge adjacent regions while that lowers the energy, and renumber them."""
    sums = background.compute_sums(labels)
    region_count = len(sums)
    energies = compute_model_energies(sums).min(axis=1)
    parents = np.arange(region_count)
    # A heap entry is stale if the version of either region has changed.
    versions = [0] * region_count
    heap: list[tuple[float, int, int, int, float]] = []

    def push_merges(firsts: np.ndarray, seconds: np.ndarray, lengths: np.ndarray) -> None:
        merged = compute_model_energies(sums[firsts] + sums[seconds]).min(axis=1)
        changes = merged - energies[firsts] - energies[seconds] - BOUNDARY_COST * lengths
        # Without the division, large regions would absorb all their neighbours first.
        columns = (changes / lengths, firsts, seconds, merged)
        for priority, first, second, energy in zip(*(c.tolist() for c in columns), strict=True):
            if priority < 0:
                version = versions[first] + versions[second]
                heapq.heappush(heap, (priority, first, second, version, energy))

    pairs, lengths = measure_boundaries(labels)
    # For each region, the length of its boundary with each neighbour.
    boundaries: list[dict[int, int]] = [{} for _ in range(region_count)]
    for first, second, length in np.column_stack([pairs, lengths]).tolist():
        boundaries[first][second] = boundaries[second][first] = length
    push_merges(pairs[:, 0], pairs[:, 1], lengths)
    while heap:
        _, first, second, version, merged_energy = heapq.heappop(heap)
        if versions[first] + versions[second] != version:
            continue
        sums[first] += sums[second]
        energies[first] = merged_energy
        parents[second] = first
        versions[first] += 1
        versions[second] += 1
        neighbours = boundaries[first]
        for other, length in boundaries[second].items():
            del boundaries[other][second]
            if other != first:
                neighbours[other] = boundaries[other][first] = neighbours.get(other, 0) + length
        push_merges(
            np.full(len(neighbours), first),
            np.array([*neighbours], int),
            np.array([*neighbours.values()]),
        )
    while (parents != parents[parents]).any():
        parents = parents[parents]
    return np.unique(parents, return_inverse=True)[1][labels]


def _expand_window(window: Slices, margin: int, image_shape: tuple[int, ...]) -> Slices:
    rows, columns = (
        slice(max(axis.start - margin, 0), min(axis.stop + margin, length))
        for axis, length in zip(window, image_shape, strict=True)
    )
    return rows, columns


def move_boundaries(background: Background, labels: np.ndarray, smoothing: float) -> np.ndarray:
    """Assign each pixel to the nearby region of minimum smoothed cost; split disconnected ones."""
    min_costs = np.full(labels.shape, np.inf, np.float32)
    new_labels = labels.copy()
    neighbourhood = np.ones((2 * _MAX_BOUNDARY_SHIFT + 1,) * 2, np.uint8)
    for region, (bounding_window, fit) in enumerate(iterate_region_fits(background, labels)):
        window = _expand_window(bounding_window, _MAX_BOUNDARY_SHIFT, labels.shape)
        membership = (labels[window] == region).view(np.uint8)
        # The bonus for current members keeps a boundary in position when the costs are similar.
        costs = fit.compute_pixel_costs(background, window) - np.float32(0.5) * membership
        costs = cv2.GaussianBlur(costs, (0, 0), smoothing)
        is_better = (costs < min_costs[window]) & (cv2.dilate(membership, neighbourhood) > 0)
        min_costs[window][is_better] = costs[is_better]
        new_labels[window][is_better] = region
    return split_disconnected(new_labels)


def optimise_boundaries(
    background: Background, labels: np.ndarray, smoothings: tuple[float, ...]
) -> np.ndarray:
    """Move boundaries and merge at each blur in pixels, keeping the steps that lower the energy."""
    energy = compute_region_energy(background, labels)
    for smoothing in smoothings:
        candidate = merge_regions(background, move_boundaries(background, labels, smoothing))
        candidate_energy = compute_region_energy(background, candidate)
        if candidate_energy < energy:
            labels = candidate
            energy = candidate_energy
    return labels
