"""Pairs of neighbouring letters, and the features that decide whether they share a word."""

import numpy as np
from scipy import spatial, special

from glancelab.parsing.text.components import measure_sizes, sample_windows
from glancelab.parsing.text.letters import ALPHABET, SEVERAL, Letters

_NEIGHBOUR_COUNT = 10
# Vertical distances count this many times more than horizontal ones in the search for neighbours.
_VERTICAL_WEIGHT = 3
# In units of the taller letter's height.
_MAX_GAP = 1.7
_MAX_HEIGHT_RATIO = 2.6
_MIN_VERTICAL_OVERLAP = 0.4
# Characters that sit alike on a line: within the x-height, descending, narrow, and digits.
_SHAPE_GROUPS = np.array(
    [
        [character in group for group in ("acemnorsuvwxz", "gjpqy", "ijlI1", "0123456789")]
        for character in ALPHABET
    ]
)


def find_pairs(edges: np.ndarray) -> np.ndarray:
    """Return (n_pairs, 2) indices of letters, left one first, that could be adjacent on a line."""
    if len(edges) < 2:
        return np.empty((0, 2), int)
    centres = (edges[:, :2] + edges[:, 2:]) * (0.5, 0.5 * _VERTICAL_WEIGHT)
    _, neighbours = spatial.KDTree(centres).query(centres, min(_NEIGHBOUR_COUNT + 1, len(edges)))
    pairs = np.column_stack([np.indices(neighbours.shape)[0].ravel(), neighbours.ravel()])
    pairs = np.unique(np.vstack([pairs, pairs[:, ::-1]]), axis=0)
    first, second = edges[pairs.T]
    shorter, taller = np.sort(measure_sizes(edges)[1][pairs], axis=1).T
    overlaps = np.minimum(first[:, 3], second[:, 3]) - np.maximum(first[:, 1], second[:, 1])
    return pairs[
        (centres[pairs[:, 0], 0] < centres[pairs[:, 1], 0])
        & (second[:, 0] - first[:, 2] < _MAX_GAP * taller)
        & (taller < _MAX_HEIGHT_RATIO * shorter)
        & (overlaps > _MIN_VERTICAL_OVERLAP * shorter)
    ]


def measure_gap_ink(
    plane: np.ndarray, windows: np.ndarray, ink: np.ndarray, contrast: np.ndarray
) -> np.ndarray:
    """Return three measures of each window's darkness: 0 is like `ink`, and 1 like its surround."""
    levels = sample_windows(plane, windows, 6, 5)
    levels = np.clip((levels - ink[:, None, None]) / contrast[:, None, None], -0.5, 1.5)
    return np.column_stack(
        [levels.mean(axis=(1, 2)), levels.min(axis=1).mean(axis=1), levels.min(axis=1).max(axis=1)]
    )


def _measure_spacing(letters: Letters, pairs: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Return each letter's least distance to a likely letter on its left (row 0) and right."""
    nearest = np.full((2, len(letters.components)), np.inf)
    for side, (own, other) in enumerate((pairs.T[::-1], pairs.T)):
        is_likely = letters.text_logits[other] > 0
        np.minimum.at(nearest[side], own[is_likely], distances[is_likely])
    return nearest


def describe_pairs(letters: Letters, pairs: np.ndarray) -> np.ndarray:
    """Return a row per pair: its geometry, its likeness in ink, and the spacing around it."""
    left, right = pairs.T
    first, second = letters.components[pairs.T]
    widths, heights = measure_sizes(letters.components["edges"])
    height = np.maximum(heights[left], heights[right])
    shifts = second["edges"] - first["edges"]
    gaps = second["edges"][:, 0] - first["edges"][:, 2]
    pitches = (shifts[:, 0] + shifts[:, 2]) / 2
    contrast = (first["contrast"] + second["contrast"]) / 2
    columns = [
        3 * gaps / height,
        2 * gaps / np.minimum(heights[left], heights[right]),
        2 * pitches / height,
        np.log(height / 24),
        2 * np.log(heights[left] / heights[right]),
        4 * shifts[:, [1, 3]] / height[:, None],
        5 * np.abs(shifts[:, [1, 3]]) / height[:, None],
        2 * np.abs(np.log(first["stroke_width"] / second["stroke_width"])),
        np.abs(np.log(first["contrast"] / second["contrast"])),
        np.log(contrast / 60),
        *(4 * np.abs(first[name] - second[name]) / contrast for name in ("ink", "darkest")),
    ]
    # A space is recognised by comparison with the gaps beside it, or in monospace with the pitches.
    for distances in (gaps, pitches):
        to_left, to_right = _measure_spacing(letters, pairs, distances)
        for nearest in (to_left[left], to_right[left], to_left[right], to_right[right]):
            columns.append(np.clip(3 * (distances - nearest) / height, -2, 3))
    groups = special.softmax(letters.log_probabilities[:, :SEVERAL], axis=1) @ _SHAPE_GROUPS
    for index in (left, right):
        columns += [letters.text_logits[index] / 3, widths[index] / height, groups[index]]
        columns.append(np.exp(letters.log_probabilities[index, SEVERAL:]))
    tops = np.maximum(first["edges"][:, 1], second["edges"][:, 1])
    bottoms = np.minimum(first["edges"][:, 3], second["edges"][:, 3])
    windows = np.column_stack([first["edges"][:, 2], tops, second["edges"][:, 0], bottoms])
    ink = (first["ink"] + second["ink"]) / 2
    columns.append(2 * measure_gap_ink(letters.plane, windows.astype(float), ink, contrast) - 1)
    return np.column_stack(columns).clip(-6, 6)
