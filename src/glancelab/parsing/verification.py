"""The posterior probability of each proposal, and the choice of objects among them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from glancelab.compute.seeds import derive_seed
from glancelab.data.boxes import compute_iou_matrix
from glancelab.parsing.object_chain import ObjectChain
from glancelab.parsing.proposals import Proposal

# Two proposals exclude each other if they share more than this fraction of the smaller box.
_MAX_OVERLAP = 0.4
# Proposals of one kind that overlap this much are versions of one object.
_SAME_OBJECT_IOU = 0.5
_MIN_PROBABILITY = 0.5
_STEPS_PER_PROPOSAL = 300
_ANNEALING_FRACTION = 0.2
_INITIAL_TEMPERATURE = 4.0


@dataclass(frozen=True, eq=False)
class Verdict:
    """A `proposal` with its posterior `probability`. `rejection_reason` is empty for an object."""

    proposal: Proposal
    probability: float
    rejection_reason: str

    @property
    def is_accepted(self) -> bool:
        """Whether the proposal became an object."""
        return not self.rejection_reason


def _compare_proposals(
    proposals: Sequence[Proposal],
) -> tuple[list[frozenset[int]], list[list[int]]]:
    """Return the conflicts of each proposal, and the other versions of its object."""
    bounds = np.array([proposal.bounds for proposal in proposals])
    kinds = np.array([proposal.kind for proposal in proposals])
    areas = bounds[:, 2:].prod(axis=1)
    conflicts = []
    versions = []
    for index, area in enumerate(areas):
        ious = compute_iou_matrix(bounds[[index]], bounds)[0]
        ious[index] = 0
        overlaps = ious / (1 + ious) * (area + areas) / np.minimum(area, areas)
        conflicts.append(frozenset(np.flatnonzero(overlaps > _MAX_OVERLAP).tolist()))
        versions.append(
            np.flatnonzero((ious >= _SAME_OBJECT_IOU) & (kinds == kinds[index])).tolist()
        )
    return conflicts, versions


def _sample_cluster(
    proposals: Sequence[Proposal],
    conflicts: Sequence[frozenset[int]],
    versions: Sequence[Sequence[int]],
    seed: int,
) -> np.ndarray:
    """Return how often each proposal is present (row 0), and any version of it is (row 1)."""
    energies = [proposal.energy for proposal in proposals]
    chain = ObjectChain(energies, [proposal.score for proposal in proposals], conflicts, seed)
    step_count = _STEPS_PER_PROPOSAL * (len(proposals) + 1)
    for temperature in np.geomspace(_INITIAL_TEMPERATURE, 1, int(_ANNEALING_FRACTION * step_count)):
        chain.take_step(float(temperature))
    state_counts: dict[tuple[int, ...], int] = {}
    for _ in range(step_count):
        chain.take_step()
        state = tuple(chain.present)
        state_counts[state] = state_counts.get(state, 0) + 1
    counts = np.zeros((2, len(proposals)))
    for state, count in state_counts.items():
        counts[0, list(state)] += count
        counts[1, list({*state, *(other for index in state for other in versions[index])})] += count
    return counts / step_count


def _estimate_probabilities(
    proposals: Sequence[Proposal],
    conflicts: Sequence[frozenset[int]],
    versions: Sequence[Sequence[int]],
    seed: int,
) -> np.ndarray:
    """Run one chain per cluster of overlapping proposals, since clusters are independent."""
    graph = sparse.lil_array((len(proposals), len(proposals)))
    for index, rivals in enumerate(conflicts):
        graph[index, sorted(rivals)] = 1
    cluster_count, clusters = sparse.csgraph.connected_components(graph, directed=False)
    probabilities = np.empty((2, len(proposals)))
    for cluster in range(cluster_count):
        members = np.flatnonzero(clusters == cluster).tolist()
        positions = {member: position for position, member in enumerate(members)}
        probabilities[:, members] = _sample_cluster(
            [proposals[member] for member in members],
            [frozenset(positions[rival] for rival in conflicts[member]) for member in members],
            [[positions[other] for other in versions[member]] for member in members],
            derive_seed(seed, "objects", cluster),
        )
    return probabilities


def verify_proposals(proposals: Sequence[Proposal], seed: int) -> list[Verdict]:
    """Accept the most frequent version of each object that is more probable than not.

    An object's probability covers all its versions; a rejected proposal's covers itself alone.
    """
    if not proposals:
        return []
    conflicts, versions = _compare_proposals(proposals)
    frequencies, probabilities = _estimate_probabilities(proposals, conflicts, versions, seed)
    accepted: set[int] = set()
    verdicts = []
    for index in np.argsort(-frequencies, kind="stable").tolist():
        reason = ""
        if rivals := conflicts[index] & accepted:
            reason = f"{proposals[min(rivals)].kind} explains these pixels already"
        elif probabilities[index] < _MIN_PROBABILITY:
            reason = "the background explains it better"
        else:
            accepted.add(index)
        probability = frequencies[index] if reason else probabilities[index]
        verdicts.append(Verdict(proposals[index], float(probability), reason))
    return verdicts
