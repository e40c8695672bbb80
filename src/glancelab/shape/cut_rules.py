"""Published rules for where people cut a shape. All select among the same chords."""

from collections.abc import Callable

import numpy as np

from glancelab.shape.chords import Chords, Cuts, split_indices

_MIN_CONCAVITY = np.radians(25)
# Tuned on the first half of the classes, in alphabetical order.
MAX_NORMALIZED_CUT = 0.8


def _find_minimum_ends(chords: Chords) -> np.ndarray:
    """Return whether each end is a concave minimum of curvature, shape (2, n_chords)."""
    turning = chords.compute_turning(2)
    is_minimum = turning <= np.min([np.roll(turning, shift) for shift in range(-2, 3)], axis=0)
    return (is_minimum & (turning < -_MIN_CONCAVITY))[chords.ends]


def _select_shortest(chords: Chords, is_allowed: np.ndarray | np.bool) -> Cuts:
    """Select allowed chords from the shortest up to length 1."""
    scores = np.where(is_allowed, -chords.length, -np.inf)
    return chords.select_cuts(scores, -1.0, allow_common_ends=False)


def find_minima_cuts(chords: Chords) -> Cuts:
    """Join the nearest minima of curvature, where cuts end by Hoffman and Richards (1984)."""
    return _select_shortest(chords, _find_minimum_ends(chords).all(axis=0))


def find_limb_cuts(chords: Chords) -> Cuts:
    """Join two minima through which the outline continues smoothly (Siddiqi and Kimia 1995)."""
    bends = np.abs(chords.compute_bends(4, 1)).sum(axis=0)
    is_allowed = _find_minimum_ends(chords).all(axis=0)
    return chords.select_cuts(np.where(is_allowed, -bends * (1 + chords.length), -np.inf), -2.0)


def find_neck_cuts(chords: Chords) -> Cuts:
    """Join two minima that touch one inscribed circle (Siddiqi and Kimia 1995)."""
    is_allowed = _find_minimum_ends(chords).all(axis=0) & (chords.compute_clearance() > 0.8)
    return _select_shortest(chords, is_allowed)


def find_short_cuts(chords: Chords) -> Cuts:
    """Take the shortest cut from a minimum across a local axis (Singh et al. 1999)."""
    minimum_counts = _find_minimum_ends(chords).sum(axis=0)
    is_allowed = (minimum_counts > 0) & (chords.protrusion > 2)
    # A chord between two minima is preferred, up to twice the length.
    scores = np.where(is_allowed, -chords.length * (3 - minimum_counts), -np.inf)
    return chords.select_cuts(scores, -0.5, allow_common_ends=False)


def _compute_normalized_cuts(
    affinity: np.ndarray, start: np.ndarray, end: np.ndarray
) -> np.ndarray:
    """Return the normalized cut between each range of nodes `start:end` and all other nodes."""
    integral = np.pad(affinity.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    volume = integral[end, -1] - integral[start, -1]
    cut = volume - (integral[end, end] - 2 * integral[start, end] + integral[start, start])
    return cut / np.maximum(volume, 1) + cut / np.maximum(integral[-1, -1] - volume, 1)


def find_convexity_cuts(chords: Chords) -> Cuts:
    """Split recursively into nearly convex regions (Renninger 2003).

    Two points have an affinity of 1 if they are mutually visible. Of the chords from a minimum,
    each step takes the one with the lowest normalized cut.
    """
    cuts: Cuts = []
    has_minimum = _find_minimum_ends(chords).any(axis=0)
    pending = [np.arange(len(chords.points))]
    while pending:
        part = pending.pop()
        index_in_part = np.full(len(chords.points), -1)
        index_in_part[part] = np.arange(len(part))
        low, high = np.sort(index_in_part[chords.ends], axis=0)
        splits_part = (low >= 0) & (high - low > 2) & (high - low < len(part) - 2)
        rows = np.flatnonzero(has_minimum & splits_part)
        if not len(rows):
            continue
        affinity = chords.visibility[np.ix_(part, part)]
        costs = _compute_normalized_cuts(affinity, low[rows] + 1, high[rows])
        if costs.min() < MAX_NORMALIZED_CUT:
            best = rows[costs.argmin()]
            cuts.append((int(chords.start[best]), int(chords.end[best])))
            halves = split_indices(len(part), [(low[best], high[best])])
            pending += [part[indices] for indices in halves]
    return cuts


RULES: dict[str, Callable[[Chords], Cuts]] = {
    "convexity": find_convexity_cuts,
    "minima": find_minima_cuts,
    "limbs": find_limb_cuts,
    "necks": find_neck_cuts,
    "short-cuts": find_short_cuts,
    "none": lambda chords: [],
}
