"""A reversible Markov chain over sets of objects that do not overlap.

Its stationary distribution is proportional to exp(−Σ energies of the objects present). The moves
are a birth, drawn by bottom-up score; a death; and an exchange, which switches one object for
another, splits one into two, or merges two into one.
"""

import itertools
import math
import random
from collections.abc import Sequence

import numpy as np

# The probabilities of a birth and of a death are equal, so they cancel in the ratio.
_BIRTH_PROBABILITY = 1 / 3
_MIN_BIRTH_WEIGHT = 0.05

type Exchange = tuple[tuple[int, ...], tuple[int, ...]]


def _list_exchanges(conflicts: Sequence[frozenset[int]]) -> list[Exchange]:
    exchanges: list[Exchange] = []
    for index, rivals in enumerate(conflicts):
        exchanges += [((index,), (rival,)) for rival in sorted(rivals) if rival > index]
        pairs = itertools.combinations(sorted(rivals), 2)
        exchanges += [((index,), (a, b)) for a, b in pairs if b not in conflicts[a]]
    return exchanges


class ObjectChain:
    """The state of the chain, which starts without objects.

    Parameters
    ----------
    energies, scores : sequence of float
        The energy and the bottom-up score of each proposal.
    conflicts : sequence of frozenset of int
        For each proposal, the others that it overlaps.
    seed : int

    Attributes
    ----------
    present : list of int
        The proposals that are objects in the current state.
    """

    def __init__(
        self,
        energies: Sequence[float],
        scores: Sequence[float],
        conflicts: Sequence[frozenset[int]],
        seed: int,
    ) -> None:
        self._energies = energies
        self._conflicts = conflicts
        self._rng = random.Random(seed)
        weights = np.maximum(scores, _MIN_BIRTH_WEIGHT)
        self._cumulative_weights = np.cumsum(weights).tolist()
        self._log_birth_probabilities = np.log(weights / weights.sum()).tolist()
        self._exchanges = _list_exchanges(conflicts)
        self.present: list[int] = []

    def take_step(self, temperature: float = 1.0) -> None:
        """Propose one move, and accept it by the Metropolis-Hastings rule for exp(−E / T)."""
        move = self._rng.random()
        if move < _BIRTH_PROBABILITY:
            indices = range(len(self._energies))
            (index,) = self._rng.choices(indices, cum_weights=self._cumulative_weights)
            log_ratio = -math.log(len(self.present) + 1) - self._log_birth_probabilities[index]
            self._try_replacement((), (index,), log_ratio, temperature)
        elif move < 2 * _BIRTH_PROBABILITY:
            if self.present:
                index = self._rng.choice(self.present)
                log_ratio = math.log(len(self.present)) + self._log_birth_probabilities[index]
                self._try_replacement((index,), (), log_ratio, temperature)
        elif self._exchanges:
            # An exchange is its own inverse, and is drawn regardless of the state.
            removed, added = self._rng.choice(self._exchanges)
            if added[0] in self.present:
                removed, added = added, removed
            if all(index in self.present for index in removed):
                self._try_replacement(removed, added, 0.0, temperature)

    def _try_replacement(
        self, removed: tuple[int, ...], added: tuple[int, ...], log_ratio: float, temperature: float
    ) -> None:
        change = sum(self._energies[i] for i in added) - sum(self._energies[i] for i in removed)
        if self._rng.random() >= math.exp(min(log_ratio - change / temperature, 0)):
            return
        remaining = [index for index in self.present if index not in removed]
        if all(i not in remaining and self._conflicts[i].isdisjoint(remaining) for i in added):
            self.present = [*remaining, *added]
