"""The mutual information between fragments and a class, in bits, and max-min selection by it."""

import numpy as np
from scipy import special

# Information below this is rounding error.
_MIN_BITS = 1e-9


def _compute_scaled_entropy(
    member_count: np.ndarray | float, total: np.ndarray | float
) -> np.ndarray:
    """Return total × H(member_count / total), in bits."""
    nats = special.entr(member_count) + special.entr(total - member_count) - special.entr(total)
    return nats / np.log(2)


def find_best_thresholds(
    scores: np.ndarray, is_member: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the most informative threshold, and I(C; F), for (images, fragments) `scores`."""
    image_count = float(len(scores))
    member_count = float(is_member.sum())
    order = np.argsort(scores, axis=0)
    sorted_scores = np.take_along_axis(scores, order, 0)
    members_below = np.cumsum(is_member[order], axis=0, dtype=float)[:-1]
    images_below = np.arange(1.0, image_count)[:, None]
    entropy_below = _compute_scaled_entropy(members_below, images_below)
    entropy_above = _compute_scaled_entropy(
        member_count - members_below, image_count - images_below
    )
    gain = _compute_scaled_entropy(member_count, image_count) - (entropy_below + entropy_above)
    gaps = np.diff(sorted_scores, axis=0)
    bits = np.where(gaps > 0, gain / image_count, 0)
    best = bits.argmax(axis=0), np.arange(scores.shape[1])
    return sorted_scores[best] + gaps[best] / 2, np.maximum(bits[best], 0)


def compute_conditional_information(
    is_present: np.ndarray, condition: np.ndarray, is_member: np.ndarray
) -> np.ndarray:
    """Return I(C; F | G) for each column F of `is_present`, where G is `condition`."""
    bits = np.zeros(is_present.shape[1])
    for subset in (condition, ~condition):
        image_count = float(subset.sum())
        member_count = float(is_member[subset].sum())
        images_present = is_present[subset].sum(axis=0, dtype=float)
        members_present = is_present[subset & is_member].sum(axis=0, dtype=float)
        bits += (
            _compute_scaled_entropy(member_count, image_count)
            - _compute_scaled_entropy(members_present, images_present)
            - _compute_scaled_entropy(member_count - members_present, image_count - images_present)
        )
    return bits / len(is_present)


def select_fragments(
    is_present: np.ndarray, is_member: np.ndarray, bits: np.ndarray, margins: np.ndarray, count: int
) -> list[int]:
    """Greedily select fragments by their minimum information gain over any selected fragment.

    Once one fragment separates the classes, as is common in a small training set, no other has a
    gain; the rest are then selected by their `bits`. `margins` break ties.
    """
    gains = np.full(len(bits), np.inf)
    is_available = bits > _MIN_BITS
    selected: list[int] = []
    while len(selected) < count and is_available.any():
        merits = gains if selected and gains[is_available].max() > _MIN_BITS else bits
        best = int(np.argmax(np.where(is_available, merits + _MIN_BITS * margins, -np.inf)))
        selected.append(best)
        is_available[best] = False
        conditional_bits = compute_conditional_information(
            is_present, is_present[:, best], is_member
        )
        gains = np.minimum(gains, conditional_bits)
    return selected
