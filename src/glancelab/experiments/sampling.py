"""Orders in which paradigms use their stimuli."""

from collections.abc import Iterable
from itertools import zip_longest

import numpy as np


class ShuffledSampler[Item]:
    """Samples `items` without replacement, and reshuffles when they are exhausted."""

    def __init__(self, items: Iterable[Item], rng: np.random.Generator) -> None:
        self._items = list(items)
        self._rng = rng
        self._remaining_indices: list[int] = []

    def sample_item(self) -> Item:
        """Return the next item."""
        if not self._remaining_indices:
            self._remaining_indices = self._rng.permutation(len(self._items)).tolist()
        return self._items[self._remaining_indices.pop()]


def interleave_groups[Item](groups: Iterable[Iterable[Item]]) -> list[Item]:
    """Return the first item of every group, then the second, and so on. No item may be None."""
    return [item for items in zip_longest(*groups) for item in items if item is not None]
