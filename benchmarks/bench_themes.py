"""Fitting themes against scikit-learn's LDA, on one thread, at equal held-out likelihood."""

import numpy as np
from sklearn.decomposition import LatentDirichletAllocation

import glancelab as gl
from benchmarks.harness import measure_best_times, print_comparison, split_scenes, time_call
from glancelab.compute.workers import use_workers
from glancelab.models.classifiers.dirichlet_themes import (
    compute_lower_bound,
    fit_themes,
    infer_gamma,
)


def compute_held_out_likelihood(counts, beta, theta):
    """Return the bound, and the likelihood of half the patches given the rest, in nats/patch."""
    observed = np.random.default_rng(0).binomial(counts.astype(int), 0.5).astype(np.float32)
    gamma = infer_gamma(observed, beta, theta)
    predicted = np.log(gamma / gamma.sum(axis=1, keepdims=True) @ beta)
    completion = np.sum((counts - observed) * predicted) / np.sum(counts - observed)
    return compute_lower_bound(counts, beta, theta).sum() / counts.sum(), completion


def main():
    train, test = split_scenes(100, 50)
    model = gl.make_model("themes")
    counts = model.fit_transform(train.images)
    test_counts = model.transform(test.images)
    one_class = np.zeros(len(counts), int)
    with use_workers(1):
        (our_seconds,), (fit,) = measure_best_times(
            lambda: fit_themes(counts, one_class, 40), rounds=3
        )
        our_likelihood = compute_held_out_likelihood(test_counts, fit.beta, fit.theta[0])
        # The peer cannot learn its prior, so it is given the mean of ours. It stops at the first
        # budget that comes within 0.005 nats a patch of our completion likelihood.
        prior = fit.theta.mean()
        for rounds in (5, 10, 15, 20, 30, 50, 100):
            peer = LatentDirichletAllocation(
                40,
                doc_topic_prior=min(prior, 1),
                topic_word_prior=0.01,
                max_iter=rounds,
                random_state=0,
            )
            peer_seconds, _ = time_call(lambda peer=peer: peer.fit(counts))
            beta = peer.components_ / peer.components_.sum(axis=1, keepdims=True)
            peer_likelihood = compute_held_out_likelihood(test_counts, beta, np.full(40, prior))
            if peer_likelihood[1] >= our_likelihood[1] - 0.005:
                break
    note = (
        f"held-out nats a patch {our_likelihood[1]:.3f}, "
        f"peer {peer_likelihood[1]:.3f} after {rounds} rounds; "
        f"bound {our_likelihood[0]:.3f}, peer {peer_likelihood[0]:.3f}"
    )
    print_comparison(
        f"40 themes from {len(counts):,} images",
        our_seconds,
        "scikit-learn's LDA",
        peer_seconds,
        note,
    )
