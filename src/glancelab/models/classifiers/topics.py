"""Topics found without labels, by pLSA or LDA, and then an SVM on each image's topic weights."""

from dataclasses import dataclass

import numpy as np

from glancelab.compute.workers import map_chunks
from glancelab.data.model_file import storable
from glancelab.models.classifiers.dirichlet_themes import fit_themes, infer_gamma, initialise_themes
from glancelab.models.classifiers.svm import Cost, KernelSvm, learn_kernel_svm

_EM_ROUNDS = 100
_FOLD_IN_ROUNDS = 50
_FLOOR = 1e-12


def _normalise_rows(rows: np.ndarray) -> np.ndarray:
    rows = rows + _FLOOR
    return (rows / rows.sum(axis=1, keepdims=True)).astype(np.float32)


def fit_plsa(
    counts: np.ndarray, topic_count: int, *, seed: int = 0, rounds: int = _EM_ROUNDS
) -> np.ndarray:
    """Return the topics β (K, V) for word counts (images, V), by Hofmann's (1999) EM."""
    beta = initialise_themes(counts, topic_count, np.random.default_rng(seed)).astype(np.float32)
    weights = np.full((len(counts), topic_count), 1 / topic_count, np.float32)
    for _ in range(rounds):
        ratios = counts / (weights @ beta)
        expected_counts = beta * (weights.T @ ratios)
        weights = _normalise_rows(weights * (ratios @ beta.T))
        beta = _normalise_rows(expected_counts)
    return beta


def compute_topic_weights(
    counts: np.ndarray, beta: np.ndarray, theta: np.ndarray | None
) -> np.ndarray:
    """Return (images, K) weights for fixed β: LDA's posterior mean, or pLSA's if θ is None."""
    if theta is not None:
        return _normalise_rows(infer_gamma(counts, beta, theta))
    weights = np.full((len(counts), len(beta)), 1 / len(beta), np.float32)
    for _ in range(_FOLD_IN_ROUNDS):
        weights = _normalise_rows(weights * (counts / (weights @ beta) @ beta.T))
    return weights


@storable("topics", keys={"svm": "machine"})
@dataclass(frozen=True, eq=False)
class Topics:
    """Topics `beta` (K, V), the prior `theta` (K,) of LDA, and an SVM on topic weights."""

    beta: np.ndarray
    theta: np.ndarray | None
    svm: KernelSvm

    def compute_scores(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (images, classes) decision values for word counts."""
        return self.svm.compute_scores(compute_topic_weights(vectors, self.beta, self.theta))


def learn_topics(
    counts: np.ndarray,
    labels: np.ndarray,
    topic_count: int,
    cost: Cost,
    *,
    bayesian: bool,
    seed: int,
) -> Topics:
    """Fit LDA if `bayesian`, otherwise pLSA, and then a χ² SVM."""
    if bayesian:
        fit = fit_themes(counts, np.zeros_like(labels), topic_count, seed=seed)
        beta = fit.beta
        theta = fit.theta[0]
    else:
        beta = fit_plsa(counts, topic_count, seed=seed)
        theta = None
    weights = map_chunks(
        lambda rows: compute_topic_weights(counts[rows], beta, theta), len(counts), 64
    )
    return Topics(
        beta, theta, learn_kernel_svm(np.concatenate(list(weights)), labels, cost, use_chi2=True)
    )
