"""Fragments as maps of unsigned gradient orientation, which ignore contrast polarity."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from glancelab.features.descriptors import standardise_rows
from glancelab.features.gradients import pool_orientations

BIN_COUNT = 6
# The side of a histogram cell, in pixels of the image at the model's `side`.
CELL_SIDE = 2
# Gradients are computed at this multiple of `side`, so that thin lines such as rims contribute.
OVERSAMPLING = 2
# A window with a smaller standard deviation is constant, and scores 0.
_MIN_DEVIATION = 1e-3
_VALUES_PER_BLOCK = 2**20


def count_cells(lengths: np.ndarray) -> np.ndarray:
    """Return the number of cells that cover each of `lengths`, which are in pixels."""
    return -(-lengths // CELL_SIDE)


def compute_orientation_map(oversampled: np.ndarray) -> np.ndarray:
    """Return the (rows, columns, BIN_COUNT) square roots of each cell's mean gradient votes."""
    cell_size = CELL_SIDE * OVERSAMPLING
    tops, lefts = (np.arange(0, length, cell_size) for length in oversampled.shape)
    grey = np.ascontiguousarray(oversampled, np.float32)
    return np.sqrt(pool_orientations(grey, tops, lefts, cell_size, BIN_COUNT, False)) / cell_size


def _correlate_windows(
    orientation_map: np.ndarray, shape: tuple[int, ...], templates: np.ndarray
) -> np.ndarray:
    """Return the (rows, columns, fragments) correlations with the standardised `templates`."""
    windows = sliding_window_view(orientation_map, shape)[:, :, 0]
    value_count = templates.shape[1]
    rows_per_block = max(_VALUES_PER_BLOCK // windows[0].size, 1)
    blocks = []
    for start in range(0, len(windows), rows_per_block):
        vectors = windows[start : start + rows_per_block].reshape(-1, value_count)
        centred = vectors - vectors.mean(axis=1, keepdims=True)
        norms = np.sqrt(np.einsum("ij,ij->i", centred, centred))
        norms[norms < _MIN_DEVIATION * value_count**0.5] = np.inf
        blocks.append(centred @ templates.T / norms[:, None])
    return np.concatenate(blocks).reshape(*windows.shape[:2], -1)


class OrientationMatcher:
    """Finds each fragment's best normalised cross-correlation with an orientation map.

    Parameters
    ----------
    fragments : sequence of ndarray of shape (rows, columns, BIN_COUNT)
        Parts of orientation maps, which may differ in shape.
    positions : ndarray of shape (n_fragments, 2)
        Each fragment's expected centre (x, y), as fractions of the image's width and height.
    tolerance : float
        The maximum distance of a match from that position on each axis, in the same units.
    """

    def __init__(
        self, fragments: Sequence[np.ndarray], positions: np.ndarray, tolerance: float
    ) -> None:
        indices_by_shape = defaultdict(list)
        for index, fragment in enumerate(fragments):
            indices_by_shape[fragment.shape].append(index)
        self._groups = [
            (shape, indices, standardise_rows(np.array([fragments[i].ravel() for i in indices])))
            for shape, indices in indices_by_shape.items()
        ]
        self._positions = positions
        self._tolerance = tolerance

    def find_best_matches(self, orientation_map: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each fragment's best score, and that match's top left corner (x, y) in pixels.

        A fragment that is larger than `orientation_map` scores −1.
        """
        map_size = np.array(orientation_map.shape[1::-1])
        radius = np.maximum(self._tolerance * map_size, 0.5)
        scores = np.full(len(self._positions), -1, np.float32)
        corners = np.zeros((len(self._positions), 2), int)
        for shape, indices, templates in self._groups:
            size = np.array(shape[1::-1])
            if np.any(size > map_size):
                continue
            correlations = _correlate_windows(orientation_map, shape, templates)
            row_count, column_count, _ = correlations.shape
            if self._tolerance < 1:
                expected = self._positions[indices] * map_size - size / 2
                expected_x, expected_y = np.clip(expected, 0, map_size - size).T
                is_far_column = np.abs(np.arange(column_count)[:, None] - expected_x) > radius[0]
                is_far_row = np.abs(np.arange(row_count)[:, None] - expected_y) > radius[1]
                correlations[is_far_row[:, None] | is_far_column] = -1
            correlations = correlations.reshape(-1, len(indices))
            best_windows = correlations.argmax(axis=0)
            scores[indices] = correlations[best_windows, np.arange(len(indices))]
            y, x = np.divmod(best_windows, column_count)
            corners[indices] = CELL_SIDE * np.column_stack([x, y])
        return scores, corners
