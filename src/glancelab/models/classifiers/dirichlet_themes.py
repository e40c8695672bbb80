"""Latent Dirichlet allocation by variational EM, with one Dirichlet prior θ per class.

An image's posterior over its theme weights is Dirichlet(γ). With e_k = Ψ(γ_k) − Ψ(Σγ),

    γ_k = θ_k + Σ_t n_t β_kt exp(e_k) / Σ_j β_jt exp(e_j)

is iterated to a fixed point (Blei, Ng and Jordan 2003; Fei-Fei 2005, chapter 14).
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy import float32
from scipy.special import digamma, gammaln, zeta

from glancelab.compute.kernels import compile_kernel, exp_negative
from glancelab.compute.workers import map_chunks, parallel_map
from glancelab.data.model_file import storable

SMOOTHING = 0.01
_MAX_STEPS = 500
_IMAGES_PER_TASK = 168


@compile_kernel
def _exp_digamma(gamma: np.ndarray, out: np.ndarray) -> None:
    """Compute exp Ψ(γ), to 1e-5, by Ψ(x) = Ψ(x + 4) − Σ 1/(x + i) and the series of exp Ψ."""
    for k in range(gamma.size):
        x = gamma[k]
        reciprocals = (
            float32(1) / x
            + float32(1) / (x + float32(1))
            + float32(1) / (x + float32(2))
            + float32(1) / (x + float32(3))
        )
        y = x + float32(3.5)
        series = y + (float32(1 / 24) - float32(37 / 5760) / (y * y)) / y
        # The cap keeps products with β clear of subnormal numbers, which are slow.
        out[k] = series * exp_negative(-min(reciprocals, float32(40)))


@compile_kernel
def _update_gamma(
    counts: np.ndarray, beta: np.ndarray, theta: np.ndarray, gamma: np.ndarray, max_steps: int
) -> None:
    """Update each row of γ in place, until its mean change is under 0.001."""
    theme_count, vocabulary_size = beta.shape
    capacity = (vocabulary_size + 31) // 32 * 32
    word_indices = np.empty(vocabulary_size, np.uint64)
    storage = np.empty(theme_count * capacity, float32)
    weights = np.empty(theme_count, float32)
    ratios = np.empty(capacity, float32)
    word_counts = np.empty(capacity, float32)
    for d in range(len(counts)):
        word_count = 0
        for t in range(vocabulary_size):
            if counts[d, t] > 0:
                word_indices[word_count] = t
                word_counts[word_count] = counts[d, t]
                word_count += 1
        # Only this image's words, padded with zero counts to a multiple of the vector width.
        padded_count = (word_count + 31) // 32 * 32
        word_counts[word_count:padded_count] = 0
        table = storage[: theme_count * padded_count].reshape(theme_count, padded_count)
        for k in range(theme_count):
            for t in range(word_count):
                table[k, t] = beta[k, word_indices[t]]
            for t in range(word_count, padded_count):
                table[k, t] = 1
        for _ in range(max_steps):
            _exp_digamma(gamma[d], weights)
            for t in range(padded_count):
                ratios[t] = float32(1e-30)
            for k in range(theme_count):
                weight = weights[k]
                for t in range(padded_count):
                    ratios[t] += weight * table[k, t]
            for t in range(padded_count):
                ratios[t] = word_counts[t] / ratios[t]
            change = float32(0)
            for k in range(theme_count):
                total = float32(0)
                for t in range(padded_count):
                    total += table[k, t] * ratios[t]
                updated = theta[d, k] + weights[k] * total
                change += abs(updated - gamma[d, k])
                gamma[d, k] = updated
            if change < 0.001 * theme_count:
                break


def _initialise_gamma(counts: np.ndarray, theta: np.ndarray) -> np.ndarray:
    return (theta + counts.sum(axis=1, keepdims=True) / theta.shape[-1]).astype(float32)


def infer_gamma(counts: np.ndarray, beta: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Return γ (images, K) for word counts (images, V), themes β (K, V) and a prior θ (K,)."""
    gamma = _initialise_gamma(counts, theta)
    priors = np.tile(theta.astype(float32), (len(counts), 1))
    _update_gamma(
        np.ascontiguousarray(counts, float32), beta.astype(float32), priors, gamma, _MAX_STEPS
    )
    return gamma


def _compute_expectations(
    counts: np.ndarray, beta: np.ndarray, theta: np.ndarray, gamma: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each image's bound, its e, and its Σ_k β_kt exp(e_k)."""
    gamma = gamma.astype(float)
    e = digamma(gamma) - digamma(gamma.sum(axis=1, keepdims=True))
    normalisers = np.exp(e) @ beta + 1e-300
    bound = gammaln(theta.sum(axis=-1)) - gammaln(gamma.sum(axis=1))
    bound += np.sum(gammaln(gamma) - gammaln(theta) + (theta - gamma) * e, axis=1)
    return bound + np.einsum("dt,dt->d", counts, np.log(normalisers)), e, normalisers


def compute_lower_bound(counts: np.ndarray, beta: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Return each image's variational bound on ln p(words | β, θ)."""
    return _compute_expectations(counts, beta, theta, infer_gamma(counts, beta, theta))[0]


def _update_priors(theta: np.ndarray, mean_logs: np.ndarray) -> np.ndarray:
    """Apply Minka's (2000) update θ ← Ψ⁻¹(Ψ(Σθ) + mean e), inverting Ψ by Newton's method."""
    target = digamma(theta.sum(axis=1, keepdims=True)) + mean_logs
    clipped = np.minimum(target, -2.22)
    theta = np.where(target >= -2.22, np.exp(target) + 0.5, -1 / (clipped - digamma(1)))
    for _ in range(3):
        theta -= (digamma(theta) - target) / zeta(2, theta)
    return theta


def initialise_themes(counts: np.ndarray, theme_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return perturbed training histograms, because identical themes would never separate."""
    histograms = counts[rng.choice(len(counts), theme_count, replace=len(counts) < theme_count)]
    beta = (histograms + counts.mean(axis=0) + SMOOTHING) * rng.uniform(0.5, 1.5, histograms.shape)
    return beta / beta.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class ThemeFit:
    """`beta` (K, V), `theta` (classes, K), and the objective after each round's E-step."""

    beta: np.ndarray
    theta: np.ndarray
    objective: list[float]


def fit_themes(
    counts: np.ndarray, labels: np.ndarray, theme_count: int, *, seed: int = 0, rounds: int = 100
) -> ThemeFit:
    """Fit shared themes and one prior per class, until the relative gain is under 1e-4."""
    counts = np.ascontiguousarray(counts, float32)
    class_weights = (labels == np.arange(labels.max() + 1)[:, None]) / np.bincount(labels)[:, None]
    beta = initialise_themes(counts, theme_count, np.random.default_rng(seed))
    theta = np.ones((len(class_weights), theme_count))
    gamma = _initialise_gamma(counts, theta[labels])

    def run_e_step(beta: np.ndarray, theta: np.ndarray, rows: slice) -> tuple[np.ndarray, ...]:
        priors = theta[labels[rows]]
        # One step, from the last round's γ. Converging on the crude early themes would lock
        # images into them, and end at a lower bound.
        _update_gamma(counts[rows], beta.astype(float32), priors.astype(float32), gamma[rows], 1)
        bound, e, normalisers = _compute_expectations(counts[rows], beta, priors, gamma[rows])
        return bound.sum(), class_weights[:, rows] @ e, np.exp(e).T @ (counts[rows] / normalisers)

    objective: list[float] = []
    for _ in range(rounds):
        chunk_statistics = list(
            map_chunks(partial(run_e_step, beta, theta), len(counts), _IMAGES_PER_TASK)
        )
        bound, mean_logs, expected_counts = (
            np.sum(column, axis=0) for column in zip(*chunk_statistics, strict=True)
        )
        objective.append(float(bound + SMOOTHING * np.log(beta).sum()))
        beta = SMOOTHING + beta * expected_counts
        beta /= beta.sum(axis=1, keepdims=True)
        if theme_count > 1:
            theta = _update_priors(theta, mean_logs)
        if len(objective) > 1 and objective[-1] - objective[-2] < 1e-4 * abs(objective[-2]):
            break
    return ThemeFit(beta, theta, objective)


@storable("themes")
@dataclass(frozen=True, eq=False)
class Themes:
    """`theta` (classes, K), and `beta` (1, K, V) if themes are shared, else (classes, K, V).

    A class scores its bound on ln p(words | class).
    """

    theta: np.ndarray
    beta: np.ndarray

    def compute_scores(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (images, classes) bounds for word counts."""
        betas = np.broadcast_to(self.beta, (len(self.theta), *self.beta.shape[1:]))
        bounds = [
            compute_lower_bound(vectors, *pair) for pair in zip(betas, self.theta, strict=True)
        ]
        return np.column_stack(bounds)

    @property
    def theme_weights(self) -> np.ndarray:
        """The (classes, K) expected fraction of each theme."""
        return self.theta / self.theta.sum(axis=1, keepdims=True)

    @property
    def word_weights(self) -> np.ndarray:
        """The (classes, V) expected fraction of each word."""
        return (self.theme_weights[:, None] @ self.beta)[:, 0]


def learn_themes(
    counts: np.ndarray, labels: np.ndarray, theme_count: int, *, shared: bool, seed: int
) -> Themes:
    """Fit one set of themes for all classes if `shared`, otherwise one set per class."""
    if shared:
        fits = [fit_themes(counts, labels, theme_count, seed=seed)]
    else:
        fits = parallel_map(
            lambda label: fit_themes(
                counts[labels == label], labels[labels == label] - label, theme_count, seed=seed
            ),
            range(labels.max() + 1),
        )
    return Themes(np.concatenate([fit.theta for fit in fits]), np.array([fit.beta for fit in fits]))
