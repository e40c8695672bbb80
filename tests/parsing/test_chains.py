"""The Markov chains against exact enumeration of their target distributions."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import special

from glancelab.parsing import region_chain, regions
from glancelab.parsing.object_chain import ObjectChain
from glancelab.parsing.proposals import Proposal
from glancelab.parsing.region_chain import RegionChain
from glancelab.parsing.regions import Background, compute_model_energies, measure_boundaries
from glancelab.parsing.search import sample_regions
from glancelab.parsing.segmentation import split_disconnected
from glancelab.parsing.verification import verify_proposals


def measure_total_variation(counts, energies):
    assert counts.keys() <= energies.keys()
    expected = special.softmax(-np.array(list(energies.values())))
    actual = np.array([counts[state] for state in energies]) / counts.total()
    return np.abs(actual - expected).sum() / 2


def make_background(levels):
    return Background(np.float32(np.atleast_3d(levels)), np.ones(levels.shape[:2], bool))


def renumber(labels):
    numbers = {}
    return tuple(numbers.setdefault(label, len(numbers)) for label in labels)


def make_proposal(label, x, width, energy, kind="text"):
    return Proposal(kind, label, np.array([x, 0.0, width, 10]), 0.5, energy, None)


def test_objects_are_sampled_from_their_exact_posterior():
    energies = [-1.0, -0.8, 0.3, -0.5, 1.0]
    conflicts = [frozenset(rivals) for rivals in ({1, 2, 3}, {0, 3}, {0}, {0, 1}, ())]
    exact = {
        state: sum(energies[index] for index in state)
        for size in range(6)
        for state in itertools.combinations(range(5), size)
        if not any(conflicts[index].intersection(state) for index in state)
    }
    chain = ObjectChain(energies, [0.9, 0.1, 0.5, 0.2, 0.7], conflicts, seed=0)
    counts = Counter()
    for _ in range(100_000):
        chain.take_step()
        counts[tuple(sorted(chain.present))] += 1
    assert measure_total_variation(counts, exact) < 0.02


@pytest.mark.slow
def test_partitions_and_models_are_sampled_from_their_exact_posterior(rng, monkeypatch):
    # At this temperature every partition and model has weight, and unequal bonds matter.
    temperature = 14
    monkeypatch.setattr(region_chain, "_BOND_TEMPERATURE", 5.0)
    atoms = np.kron([[0, 1], [2, 3]], np.ones((2, 2), int))
    background = make_background(rng.normal(100, 5, (4, 4)) + 90 * (atoms == 3))
    exact = {}
    for partition in set(map(renumber, itertools.product(range(4), repeat=4))):
        labels = np.array(partition)[atoms]
        if split_disconnected(labels).max() > labels.max():
            continue
        energies = compute_model_energies(background.compute_sums(labels))
        boundary = np.count_nonzero(np.diff(labels)) + np.count_nonzero(np.diff(labels, axis=0))
        for models in itertools.product(range(3), repeat=len(energies)):
            energy = energies[range(len(models)), models].sum() + regions.BOUNDARY_COST * boundary
            exact[partition, tuple(models[region] for region in partition)] = energy / temperature
    # Flatter proposals of a model let the hot chain mix, and any proposal must keep the balance.
    monkeypatch.setattr(
        region_chain, "_compute_model_log_probabilities", lambda sums: np.log([0.6, 0.3, 0.1])
    )
    sums = background.compute_sums(atoms)
    chain = RegionChain(sums, *measure_boundaries(atoms), np.zeros(4, int), seed=0)
    counts = Counter()
    for _ in range(80_000):
        chain.take_step(temperature)
        state = renumber(chain.labels), tuple(map(chain.get_model, range(4)))
        counts[state] += 1
    assert measure_total_variation(counts, exact) < 0.045
    assert chain.energy == pytest.approx(temperature * exact[state])


@pytest.mark.parametrize("initial_columns", [[0, 0, 0, 0], [0, 1, 2, 3], [0, 1, 1, 1]])
def test_the_chain_undoes_a_wrong_merge_split_or_boundary(rng, initial_columns):
    atoms = np.kron([[0, 1, 2, 3]], np.ones((20, 10), int))
    background = make_background(rng.normal(60, 4, atoms.shape) + 100 * (atoms >= 2))
    labels, boundaries = sample_regions(background, atoms, np.take(initial_columns, atoms), seed=0)
    np.testing.assert_array_equal(labels, atoms >= 2)
    assert boundaries[:, 19].min() > 0.5 > boundaries[:, [9, 29]].max()


def test_an_isolated_proposal_has_the_probability_of_its_log_odds():
    proposals = [make_proposal("a", 20 * index, 10, energy=-1.0) for index in range(30)]
    probabilities = [verdict.probability for verdict in verify_proposals(proposals, seed=0)]
    assert np.mean(probabilities) == pytest.approx(special.expit(1), abs=0.02)


def test_two_words_replace_a_stronger_single_proposal_that_covers_both():
    proposals = [
        make_proposal("face", 0, 100, energy=-9, kind="face"),
        make_proposal("left", 0, 45, energy=-7),
        make_proposal("right", 55, 45, energy=-7),
    ]
    reasons = {v.proposal.label: v.rejection_reason for v in verify_proposals(proposals, seed=0)}
    assert reasons == {"left": "", "right": "", "face": "text explains these pixels already"}


def test_two_versions_of_one_word_share_its_probability():
    proposals = [make_proposal("word", 0, 40, energy=-6), make_proposal("wor", 0, 30, energy=-6)]
    accepted, rejected = verify_proposals(proposals, seed=0)
    assert accepted.is_accepted
    assert accepted.probability > 0.95
    assert rejected.probability == pytest.approx(0.5, abs=0.1)
