import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.mixture import GaussianMixture

from benchmarks import vlfeat
from glancelab import features
from glancelab.compute.workers import use_workers
from glancelab.errors import GlancelabError


@pytest.fixture(scope="module")
def points():
    return make_blobs(9000, 6, centers=12, cluster_std=2.5, random_state=0)[0].astype(np.float32)


@pytest.fixture(scope="module")
def mixture(points):
    return features.learn_mixture(points, 12)


def compute_log_joint(points, mixture):
    u = (points[:, None].astype(float) - mixture.means) / np.sqrt(mixture.variances)
    return np.log(mixture.weights) - np.sum(u**2 + np.log(2 * np.pi * mixture.variances), 2) / 2, u


def test_kmeans_matches_scikit_learns_inertia_on_any_number_of_workers(points):
    with use_workers(1):
        centres = features.learn_codebook(points, 40).centres
    with use_workers(3):
        np.testing.assert_array_equal(centres, features.learn_codebook(points, 40).centres)
    inertia = cdist(points, centres, "sqeuclidean").min(axis=1).sum()
    assert inertia < 1.04 * KMeans(40, random_state=0).fit(points).inertia_


@pytest.mark.parametrize("lookup", ["brute", "kd-tree", "tree"])
def test_exact_lookups_equal_brute_force(points, lookup):
    """Nine words make a tree of depth one."""
    codebook = features.learn_codebook(points, 9, lookup=lookup)
    np.testing.assert_array_equal(codebook.centres, features.learn_codebook(points, 9).centres)
    assert np.mean(codebook.assign(points) == cdist(points, codebook.centres).argmin(1)) > 0.9995


def test_a_tree_descends_greedily(points):
    tree = features.learn_tree(points, 4, 3)
    assert 50 < len(tree) <= 64
    for point, word in zip(points[:200], tree.assign(points[:200]), strict=True):
        node = 0
        while children := range(tree.children[node], tree.children[node + 1]):
            node = min(children, key=lambda child: np.linalg.norm(point - tree.nodes[child]))
        np.testing.assert_array_equal(tree.centres[word], tree.nodes[node])


def test_binary_or_too_few_descriptors_are_rejected(points):
    with pytest.raises(GlancelabError, match="10 words from 3 distinct"):
        features.learn_codebook(np.tile(points[:3], (50, 1)), 10)
    with pytest.raises(GlancelabError, match="binary"):
        features.learn_codebook(points.astype(np.uint8), 10)


def test_the_pyramid_matches_numpy(rng):
    words = rng.integers(0, 5, 300)
    positions = rng.uniform(0, 0.99, (300, 2)).round(2) + 0.005
    rows = np.column_stack([positions[:, ::-1], words])
    expected = [
        weight * np.histogramdd(rows, (n, n, 5), [(0, 1), (0, 1), (0, 5)])[0].ravel() / 300
        for n, weight in ((1, 0.25), (2, 0.25), (4, 0.5))
    ]
    pyramid = features.word_histogram(words, 5, positions, levels=2)
    np.testing.assert_allclose(pyramid, np.concatenate(expected), atol=1e-7)
    assert pyramid.sum() == pytest.approx(1)
    counts = features.word_histogram(words, 5, normalise=False)
    np.testing.assert_array_equal(counts, np.bincount(words))


def test_mixture_matches_scikit_learns_log_likelihood(points, mixture):
    log_likelihood = np.logaddexp.reduce(compute_log_joint(points, mixture)[0], axis=1).mean()
    expected = GaussianMixture(12, covariance_type="diag", random_state=0).fit(points).score(points)
    assert log_likelihood > expected - 0.15
    assert mixture.weights.shape == (12,)
    assert mixture.means.shape == mixture.variances.shape == (12, 6)


def test_fisher_vectors_match_the_equations(points, mixture):
    log_densities, u = compute_log_joint(points[:1500], mixture)
    q = softmax(log_densities, axis=1)[..., None]
    w = mixture.weights[:, None]
    expected_gradients = np.array(
        [np.mean(q * u, 0) / np.sqrt(w), np.mean(q * (u**2 - 1), 0) / np.sqrt(2 * w)]
    )
    vector = features.fisher_vector(points[:1500], mixture, improved=False)
    np.testing.assert_allclose(vector, expected_gradients.ravel(), atol=3e-4)
    for balance in (0, 0.75):
        rooted = np.sign(vector) * np.sqrt(np.abs(vector))
        blocks = rooted.reshape(expected_gradients.shape)
        blocks = blocks / np.sqrt(np.sum(blocks**2, axis=(0, 2), keepdims=True)) ** balance
        improved = features.fisher_vector(points[:1500], mixture, balance=balance)
        np.testing.assert_allclose(improved, blocks.ravel() / np.linalg.norm(blocks), atol=1e-5)


@pytest.mark.skipif(vlfeat.library is None, reason="needs VLFeat (libvlfeat-dev)")
def test_fisher_vectors_match_vlfeat(points, mixture):
    expected = vlfeat.fisher_vector(points[:500], mixture)
    assert features.fisher_vector(points[:500], mixture) @ expected > 0.9999


def test_cell_vectors_follow_the_whole_images_vector(points, mixture):
    cells = np.arange(600) % 2
    whole, *parts = features.fisher_vector(
        points[:600], mixture, cells=cells, cell_count=2
    ).reshape(3, -1)
    np.testing.assert_allclose(
        whole * 2**0.5, features.fisher_vector(points[:600], mixture), atol=1e-3
    )
    np.testing.assert_allclose(
        parts[1] * 2, features.fisher_vector(points[1:600:2], mixture), atol=1e-4
    )


def test_constant_and_absent_descriptors_encode_finitely(mixture):
    vector = features.fisher_vector(np.full((20, 6), 1e3), mixture)
    assert np.linalg.norm(vector) == pytest.approx(1)
    assert not features.fisher_vector(np.empty((0, 6)), mixture).any()
