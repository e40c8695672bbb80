import numpy as np
import pytest
from scipy.special import digamma, gammaln

from glancelab.models.classifiers import dirichlet_themes, topics
from glancelab.models.classifiers.dirichlet_themes import (
    compute_lower_bound,
    fit_themes,
    infer_gamma,
    learn_themes,
)
from glancelab.models.classifiers.linear import learn_naive_bayes

PRIORS = np.array([[2.0, 0.3, 0.3, 0.6], [0.3, 0.3, 2.0, 0.6]])


@pytest.fixture(scope="module")
def synthetic_corpus():
    rng = np.random.default_rng(0)
    beta = rng.dirichlet(np.full(50, 0.1), 4)
    labels = np.arange(400) % 2
    mixtures = np.array([rng.dirichlet(PRIORS[label]) for label in labels])
    return rng.multinomial(200, mixtures @ beta).astype(np.float32), labels, beta + 1e-9


def test_inference_and_the_bound_match_the_equations(synthetic_corpus):
    counts, _, beta = synthetic_corpus
    theta = PRIORS[0]
    n = counts[3].astype(float)
    gamma = theta + n.sum() / 4
    for _ in range(2000):
        e = digamma(gamma) - digamma(gamma.sum())
        phi = beta * np.exp(e)[:, None]
        gamma = theta + phi / phi.sum(axis=0) @ n
    bound = (
        gammaln(theta.sum()) - gammaln(theta).sum() - gammaln(gamma.sum()) + gammaln(gamma).sum()
    )
    bound += (theta - gamma) @ e + n @ np.log(phi.sum(axis=0))
    np.testing.assert_allclose(infer_gamma(counts, beta, theta)[3], gamma, atol=0.02)
    np.testing.assert_allclose(
        infer_gamma(counts, beta, theta).sum(axis=1), theta.sum() + 200, rtol=1e-5
    )
    assert compute_lower_bound(counts, beta, theta)[3] == pytest.approx(bound, abs=1e-3)


def test_the_bound_lies_below_the_exact_likelihood_of_one_patch(synthetic_corpus):
    beta = synthetic_corpus[2]
    theta = PRIORS[0]
    assert (
        compute_lower_bound(np.eye(50), beta, theta) <= np.log(theta / theta.sum() @ beta)
    ).all()
    np.testing.assert_allclose(
        compute_lower_bound(np.eye(50), beta[:1], theta[:1]), np.log(beta[0]), atol=1e-5
    )


def test_em_increases_the_objective_and_recovers_the_themes(synthetic_corpus):
    counts, labels, beta = synthetic_corpus
    fit = fit_themes(counts, labels, 4)
    assert (np.diff(fit.objective) > 0).all()
    l1_distances = np.abs(beta[:, None] - fit.beta).sum(axis=2)
    assert l1_distances.min(axis=1).max() < 0.35  # Of a possible 2; different themes are 1.7 apart.
    assert fit.theta[:, l1_distances.argmin(axis=1)].argmax(axis=1).tolist() == [0, 2]


def test_with_one_theme_model_2_is_naive_bayes_and_model_1_ties(synthetic_corpus, monkeypatch):
    counts, labels, _ = synthetic_corpus
    monkeypatch.setattr(dirichlet_themes, "SMOOTHING", 1.0)
    separate = learn_themes(counts, labels, 1, shared=False, seed=0).compute_scores(counts)
    np.testing.assert_allclose(
        separate + np.log(0.5), learn_naive_bayes(counts, labels).compute_scores(counts), rtol=1e-5
    )
    shared = learn_themes(counts, labels, 1, shared=True, seed=0).compute_scores(counts)
    np.testing.assert_allclose(shared[:, 0], shared[:, 1])


def test_plsa_converges_to_the_generating_likelihood(synthetic_corpus):
    counts, _, beta = synthetic_corpus

    def compute_log_likelihood(themes):
        return np.sum(counts * np.log(topics.compute_topic_weights(counts, themes, None) @ themes))

    log_likelihoods = [
        compute_log_likelihood(topics.fit_plsa(counts, 4, rounds=rounds))
        for rounds in (1, 3, 10, 100)
    ]
    assert log_likelihoods == sorted(log_likelihoods)
    assert log_likelihoods[-1] > 1.002 * compute_log_likelihood(beta)
