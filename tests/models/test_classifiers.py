import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from glancelab.models.classifiers import boosting, distances, linear, neighbours, network, svm


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 3, 400)
    word_probabilities = rng.dirichlet(np.full(25, 6), 3)
    return rng.multinomial(40, word_probabilities[labels]).astype(np.float32), labels


def test_distances_match_the_libraries(counts):
    queries = counts[0][:70] / 40
    examples = counts[0][70:] / 40
    expected = {
        "l1": cdist(queries, examples, "cityblock"),
        "l2": cdist(queries, examples),
        "cosine": cdist(queries, examples, "cosine"),
        "chi2": -additive_chi2_kernel(queries, examples) / 2,
        "intersection": 1 - np.minimum(queries[:, None], examples).sum(axis=2),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(
            distances.compute_distances(queries, distances.transpose_contiguous(examples), name),
            values,
            atol=1e-5,
        )


@pytest.mark.parametrize("cost", [0.1, 10])
def test_the_svm_solves_liblinears_problem(counts, cost):
    vectors, labels = counts
    centred = vectors - vectors.mean(axis=0)
    scaled = centred / np.sqrt(np.mean(np.sum(centred**2, axis=1)))
    expected = LinearSVC(C=cost, tol=1e-8, dual=False).fit(scaled, labels).decision_function(scaled)
    actual = svm.learn_linear_svm(vectors, labels, cost).compute_scores(vectors)
    np.testing.assert_allclose(actual, expected, atol=0.01)


def test_the_intersection_svm_is_linear_in_unary_codes(counts):
    vectors, labels = counts
    unary = (vectors[..., None] > np.arange(40)).reshape(400, -1).astype(np.float32)
    expected = svm.learn_linear_svm(unary[:300], labels[:300], 1).compute_scores(unary[300:])
    actual = svm.learn_kernel_svm(vectors[:300], labels[:300], 1, False).compute_scores(
        vectors[300:]
    )
    np.testing.assert_allclose(actual, expected, atol=0.01)


def test_cross_validation_softens_the_margin_for_noisy_classes(counts):
    assert svm._select_cost(distances.compute_linear_gram(counts[0][:60]), counts[1][:60]) < 10


def test_closed_form_classifiers_match_scikit_learn(counts):
    vectors, labels = counts
    expected = MultinomialNB().fit(vectors, labels).predict_joint_log_proba(vectors)
    np.testing.assert_allclose(
        linear.learn_naive_bayes(vectors, labels).compute_scores(vectors), expected, rtol=1e-5
    )
    nearest = linear.learn_nearest_mean(vectors, labels).compute_scores(vectors).argmax(axis=1)
    np.testing.assert_array_equal(nearest, NearestCentroid().fit(vectors, labels).predict(vectors))
    correlation = np.corrcoef(vectors[7], vectors[labels == 2].mean(axis=0))[0, 1]
    assert linear.learn_templates(vectors, labels).compute_scores(vectors)[7, 2] == pytest.approx(
        correlation, abs=1e-5
    )


@pytest.mark.parametrize("count", [1, 5])
def test_neighbours_match_scikit_learn(rng, count):
    vectors = rng.random((200, 5), np.float32)
    labels = rng.integers(0, 2, 150)
    actual = neighbours.learn_neighbours(vectors[:150], labels, count, "l2").compute_scores(
        vectors[150:]
    )
    expected = KNeighborsClassifier(count).fit(vectors[:150], labels).predict(vectors[150:])
    np.testing.assert_array_equal(actual.argmax(axis=1), expected)


def test_stored_stumps_predict_like_scikit_learn(counts):
    stump = DecisionTreeClassifier(max_depth=1, max_features=25)
    fitted = AdaBoostClassifier(stump, n_estimators=boosting.ROUND_COUNT, random_state=3).fit(
        *counts
    )
    actual = boosting.learn_stumps(*counts, 3).compute_scores(counts[0])
    np.testing.assert_array_equal(actual.argmax(axis=1), fitted.predict(counts[0]))


@pytest.mark.parametrize("class_count", [2, 3])
def test_network_learns_a_nonlinear_boundary(rng, class_count):
    vectors = rng.normal(size=(1500, 2)).astype(np.float32)
    labels = (vectors.prod(axis=1) > 0) * (1 + (vectors[:, 0] > 0) * (class_count - 2))
    vectors = vectors * 50 + 300
    scores = network.learn_network(vectors[:1200], labels[:1200], 0).compute_scores(vectors[1200:])
    np.testing.assert_allclose(np.exp(scores).sum(axis=1), 1, rtol=1e-5)
    assert np.mean(scores.argmax(axis=1) == labels[1200:]) > 0.9
