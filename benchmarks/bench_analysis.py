"""Analyses against psignifit, a pandas loop and rsatoolbox, on one core."""

import warnings
from contextlib import redirect_stderr
from io import StringIO

import numpy as np
import pandas as pd
from scipy import special

import glancelab as gl
from benchmarks.harness import (
    DATA_DIRECTORY,
    measure_best_times,
    print_comparison,
)
from glancelab.compute.workers import use_workers


def benchmark_psychometric_fit():
    import psignifit

    levels = np.linspace(1, 9, 9)
    correct_counts = np.random.default_rng(3).binomial(
        60, 0.5 + 0.48 * special.ndtr(0.66 * (levels - 5))
    )
    data = np.column_stack([levels, correct_counts, np.full(9, 60)])
    (our_seconds, peer_seconds), (fit, peer) = measure_best_times(
        lambda: gl.analysis.fit_psychometric(levels, correct_counts, 60),
        lambda: psignifit.psignifit(data, experiment_type="2AFC"),
        rounds=2,
    )
    note = f"thresholds {fit.threshold:.3f} and {peer.parameter_estimate['threshold']:.3f}"
    print_comparison(
        "Psychometric fit with intervals", our_seconds, "psignifit", peer_seconds, note
    )


def bootstrap_kappa_with_pandas(trials, draws):
    """Return the mean κ among people and of each model with people, resampling the images."""
    wide = trials.pivot(index="stimulus", columns="observer", values="correct").astype(float)
    people = trials.loc[trials["observer_kind"] == "person", "observer"].unique()
    means = []
    for draw in range(draws):
        sample = wide.sample(frac=1, replace=True, random_state=draw)
        rows = []
        for first in wide:
            for second in people:
                if first not in people or first < second:
                    a = sample[first]
                    b = sample[second]
                    chance = a.mean() * b.mean() + (1 - a.mean()) * (1 - b.mean())
                    group = "people" if first in people else first
                    rows.append((group, ((a == b).mean() - chance) / (1 - chance)))
        means.append(pd.DataFrame(rows).groupby(0)[1].mean())
    return pd.concat(means, axis=1)


def benchmark_error_consistency():
    trials = gl.read_trials(sorted((DATA_DIRECTORY / "geirhos" / "edges").rglob("*.csv")))
    (our_seconds, peer_seconds), (table, draws) = measure_best_times(
        lambda: gl.analysis.rank_models(trials, draws=2000),
        lambda: bootstrap_kappa_with_pandas(trials, 2000),
        rounds=1,
    )
    kappa = table.set_index("observer")["kappa"]
    note = f"resnet50: κ {kappa['resnet50']:.3f} and {draws.loc['resnet50'].mean():.3f}"
    print_comparison(
        "Error consistency, 16 observers, 2,000 draws",
        our_seconds,
        "a pandas loop",
        peer_seconds,
        note,
    )


def benchmark_dissimilarities():
    import rsatoolbox as rsa

    rng = np.random.default_rng(0)
    items = 60
    shared = rng.normal(size=(items, 30))
    matrices = [
        gl.analysis.dissimilarities(shared + rng.normal(size=shared.shape), range(items))
        for _ in range(13)
    ]
    named = {str(i): matrix for i, matrix in enumerate(matrices)}
    models = dict(list(named.items())[:3])
    people = dict(list(named.items())[3:])
    upper = np.array([matrix.to_numpy()[np.triu_indices(items, 1)] for matrix in matrices])

    def run_rsatoolbox():
        fixed = [rsa.model.ModelFixed(str(i), upper[i]) for i in range(3)]
        with redirect_stderr(StringIO()):
            return rsa.inference.eval_bootstrap(
                fixed, rsa.rdm.RDMs(upper[3:]), method="spearman", N=500, boot_noise_ceil=False
            )

    (our_seconds, peer_seconds), (table, result) = measure_best_times(
        lambda: gl.analysis.compare_dissimilarities(models, people, draws=500),
        run_rsatoolbox,
        rounds=2,
    )
    note = f"ρ {table['rho'][0]:.3f} and {result.get_means()[0]:.3f}"
    print_comparison(
        "Dissimilarities, 60 items, 13 observers, 500 draws",
        our_seconds,
        "rsatoolbox",
        peer_seconds,
        note,
    )


def main():
    with use_workers(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for benchmark in (
            benchmark_psychometric_fit,
            benchmark_error_consistency,
            benchmark_dissimilarities,
        ):
            benchmark()
