"""A reversible Markov chain over partitions into connected regions, each with a model.

Its stationary distribution is proportional to exp(−E). Regions are unions of atoms. A
Swendsen-Wang cut (Barbu and Zhu 2005) grows a cluster of similar atoms and relabels it, which
splits a region, merges two, or moves a boundary. The other move switches a region's model.
"""

import math
import random
from collections import deque
from dataclasses import dataclass

import numpy as np

from glancelab.parsing.regions import (
    BOUNDARY_COST,
    REGION_MODELS,
    compute_model_energies,
    compute_model_energy,
)

_SWITCH_PROBABILITY = 0.1
_MIN_BOND_PROBABILITY = 0.02
_MAX_BOND_PROBABILITY = 0.5
# The energy of a merge, in nats, over which the bond's odds fall by a factor of e.
_BOND_TEMPERATURE = 15.0
# A larger cluster is rejected. Its reverse move has the same size, so balance is preserved.
_MAX_CLUSTER_SIZE = 30


@dataclass(frozen=True, eq=False)
class _Region:
    sums: np.ndarray
    atom_count: int
    model: int
    energy: float

    def resize(self, sums: np.ndarray, atom_count: int) -> _Region:
        """Return the region with `sums` and `atom_count` added, under the same model."""
        total = self.sums + sums
        count = self.atom_count + atom_count
        energy = compute_model_energy(total, self.model) if count else 0.0
        return _Region(total, count, self.model, energy)


def _compute_bond_probabilities(
    sums: np.ndarray, pairs: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """Return the bottom-up probability that each pair of atoms belongs together."""
    separate = compute_model_energies(sums).min(axis=1)[pairs].sum(axis=1)
    merged = compute_model_energies(sums[pairs].sum(axis=1)).min(axis=1)
    changes = (merged - separate - BOUNDARY_COST * lengths) / _BOND_TEMPERATURE
    return np.maximum(
        _MAX_BOND_PROBABILITY / (1 + np.exp(changes.clip(-30, 30))), _MIN_BOND_PROBABILITY
    )


def _compute_model_log_probabilities(sums: np.ndarray) -> np.ndarray:
    """Return the log probability of proposing each model for a new region."""
    energies = compute_model_energies(sums[None])[0]
    return -energies - np.logaddexp.reduce(-energies)


class RegionChain:
    """The state of the chain.

    Parameters
    ----------
    sums : ndarray of shape (n_atoms, n_statistics)
    pairs, lengths : ndarray of shape (n_pairs, 2) and (n_pairs,)
        The adjacent atoms, and the length of their boundary.
    labels : ndarray of shape (n_atoms,)
        Each atom's initial region. Every region must be connected.
    seed : int

    Attributes
    ----------
    labels : list of int
        Each atom's current region.
    energy : float
    """

    def __init__(
        self,
        sums: np.ndarray,
        pairs: np.ndarray,
        lengths: np.ndarray,
        labels: np.ndarray,
        seed: int,
    ) -> None:
        self._sums = sums
        self._rng = random.Random(seed)
        # For each atom: (neighbour, boundary length, bond probability).
        self._edges: list[list[tuple[int, int, float]]] = [[] for _ in sums]
        bonds = _compute_bond_probabilities(sums, pairs, lengths).tolist()
        for (a, b), length, bond in zip(pairs.tolist(), lengths.tolist(), bonds, strict=True):
            self._edges[a].append((b, length, bond))
            self._edges[b].append((a, length, bond))
        self.labels: list[int] = labels.tolist()
        self._next_label = max(self.labels) + 1
        totals = np.zeros((self._next_label, sums.shape[1]))
        np.add.at(totals, labels, sums)
        energies = compute_model_energies(totals)
        self._regions = {
            label: _Region(
                totals[label], count, int(energies[label].argmin()), energies[label].min()
            )
            for label, count in enumerate(np.bincount(labels).tolist())
            if count
        }
        boundary = lengths[labels[pairs[:, 0]] != labels[pairs[:, 1]]].sum()
        self.energy = float(
            BOUNDARY_COST * boundary + sum(r.energy for r in self._regions.values())
        )

    def get_model(self, atom: int) -> int:
        """Return the index in `REGION_MODELS` of the model of the atom's region."""
        return self._regions[self.labels[atom]].model

    def take_step(self, temperature: float = 1.0) -> None:
        """Propose one move, and accept it by the Metropolis-Hastings rule for exp(−E / T)."""
        atom = self._rng.randrange(len(self.labels))
        if self._rng.random() < _SWITCH_PROBABILITY:
            self._switch_model(self.labels[atom], temperature)
        elif cluster := self._grow_cluster(atom):
            self._relabel_cluster(cluster, temperature)

    def _is_accepted(self, log_ratio: float) -> bool:
        return self._rng.random() < math.exp(min(log_ratio, 0))

    def _switch_model(self, label: int, temperature: float) -> None:
        region = self._regions[label]
        model = (region.model + self._rng.randrange(1, len(REGION_MODELS))) % len(REGION_MODELS)
        energy = compute_model_energy(region.sums, model)
        if self._is_accepted((region.energy - energy) / temperature):
            self._regions[label] = _Region(region.sums, region.atom_count, model, energy)
            self.energy += energy - region.energy

    def _grow_cluster(self, seed_atom: int) -> list[int]:
        """Return the atoms that random bonds within its region join to `seed_atom`."""
        label = self.labels[seed_atom]
        cluster = [seed_atom]
        for atom in cluster:
            for other, _, bond in self._edges[atom]:
                if self.labels[other] == label and other not in cluster:
                    cluster += [other] if self._rng.random() < bond else []
            if len(cluster) > _MAX_CLUSTER_SIZE:
                return []
        return cluster

    def _measure_cuts(self, cluster: list[int]) -> dict[int, tuple[int, float]]:
        """Return, per adjacent region, the boundary's length and ln P(none of its bonds is on)."""
        cuts: dict[int, tuple[int, float]] = {}
        for atom in cluster:
            for other, length, bond in self._edges[atom]:
                if other not in cluster:
                    total, log_off = cuts.get(self.labels[other], (0, 0.0))
                    cuts[self.labels[other]] = (total + length, log_off + math.log1p(-bond))
        return cuts

    def _is_connected_without(self, cluster: list[int]) -> bool:
        label = self.labels[cluster[0]]
        visited = set(cluster)
        adjacent = {other for atom in cluster for other, _, _ in self._edges[atom]} - visited
        unreached = {atom for atom in adjacent if self.labels[atom] == label}
        queue = deque(sorted(unreached)[:1])
        visited.update(queue)
        while queue and unreached:
            atom = queue.popleft()
            unreached.discard(atom)
            for other, _, _ in self._edges[atom]:
                if self.labels[other] == label and other not in visited:
                    visited.add(other)
                    queue.append(other)
        return not unreached

    def _relabel_cluster(self, cluster: list[int], temperature: float) -> None:
        old_label = self.labels[cluster[0]]
        source = self._regions[old_label]
        is_whole = source.atom_count == len(cluster)
        cuts = self._measure_cuts(cluster)
        # The cluster is separate or in an adjacent region. The reverse move has as many choices.
        targets = [label for label in cuts if label != old_label]
        if not is_whole:
            targets.append(self._next_label)
        if not targets:
            return
        new_label = self._rng.choice(targets)
        sums = self._sums[cluster].sum(axis=0)
        old_length, old_log_off = cuts.get(old_label, (0, 0.0))
        new_length, new_log_off = cuts.get(new_label, (0, 0.0))
        log_ratio = new_log_off - old_log_off
        if new_label == self._next_label:
            log_probabilities = _compute_model_log_probabilities(sums)
            weights = np.exp(log_probabilities).tolist()
            (model,) = self._rng.choices(range(len(REGION_MODELS)), weights)
            log_ratio -= log_probabilities[model]
            target = _Region(np.zeros_like(sums), 0, model, 0.0)
        else:
            target = self._regions[new_label]
        if is_whole:
            log_ratio += _compute_model_log_probabilities(sums)[source.model]
        shrunk = source.resize(-sums, -len(cluster))
        grown = target.resize(sums, len(cluster))
        change = shrunk.energy + grown.energy - source.energy - target.energy
        change += BOUNDARY_COST * (old_length - new_length)
        if not self._is_accepted(log_ratio - change / temperature):
            return
        if not self._is_connected_without(cluster):
            return
        for atom in cluster:
            self.labels[atom] = new_label
        self._regions |= {old_label: shrunk, new_label: grown}
        if is_whole:
            del self._regions[old_label]
        self._next_label = max(self._next_label, new_label + 1)
        self.energy += change
