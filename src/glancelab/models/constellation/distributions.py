"""Normal-Wishart distributions over Gaussians, for any stack of blocks of one dimension d.

A block's precision is Γ ~ Wishart(a, B⁻¹), and its mean is μ ~ N(m, (βΓ)⁻¹).
The operations of an EM iteration are compiled: NumPy's overhead would exceed their arithmetic.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from glancelab.compute.kernels import compile_ordered_kernel
from glancelab.data.model_file import storable


def compute_outer_products(vectors: np.ndarray) -> np.ndarray:
    """Return the (..., d, d) products xxᵀ of (..., d) vectors."""
    return vectors[..., :, None] * vectors[..., None, :]


@storable("weighted sums")
@dataclass(frozen=True, eq=False)
class SufficientStatistics:
    """The weighted sums Σγ (`count`), Σγx (`first`) and Σγxxᵀ (`second`) of the examples."""

    count: np.ndarray
    first: np.ndarray
    second: np.ndarray

    def add_scaled(self, other: SufficientStatistics, factor: float = 1) -> SufficientStatistics:
        """Return these sums plus `factor` times those of `other`."""
        return SufficientStatistics(
            self.count + factor * other.count,
            self.first + factor * other.first,
            self.second + factor * other.second,
        )

    def estimate_moments(self, variance_floor: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the maximum-likelihood mean and covariance; `variance_floor` is added."""
        count = np.maximum(self.count, 1e-9)[..., None]
        mean = self.first / count
        covariance = self.second / count[..., None] - compute_outer_products(mean)
        return mean, covariance + variance_floor * np.eye(mean.shape[-1])


@dataclass(frozen=True, eq=False)
class Density:
    """A Gaussian (`power` is zero) or Student's t density.

    With q = ‖whitener (x − mean)‖², ln f is constant − q/2, or constant − power · ln(1 + q).
    """

    mean: np.ndarray
    whitener: np.ndarray
    constant: np.ndarray
    power: np.ndarray

    @classmethod
    def from_gaussian(
        cls, mean: np.ndarray, covariance: np.ndarray, log_offset: np.ndarray | float = 0
    ) -> Density:
        """Return N(`mean`, `covariance`), with `log_offset` added to its logarithm."""
        whitener, half_log_det = _compute_whitener(covariance)
        constant = log_offset - half_log_det - mean.shape[-1] / 2 * math.log(2 * math.pi)
        return cls(mean, whitener, constant, np.zeros(constant.shape))

    def log_pdf(self, x: np.ndarray) -> np.ndarray:
        """Return ln f(x) for each block."""
        q = np.sum(np.einsum("...ij,...j->...i", self.whitener, x - self.mean) ** 2, axis=-1)
        return self.constant - np.where(self.power > 0, self.power * np.log1p(q), q / 2)


@compile_ordered_kernel
def _fill_whiteners(matrices: np.ndarray, whiteners: np.ndarray, half_log_dets: np.ndarray) -> None:
    """Write the results of `_compute_whitener` for (blocks, d, d) `matrices` into zeroed arrays."""
    d = matrices.shape[1]
    factor = np.empty((d, d))
    for block in range(len(matrices)):
        for i in range(d):
            for j in range(i + 1):
                residual = matrices[block, i, j]
                for k in range(j):
                    residual -= factor[i, k] * factor[j, k]
                factor[i, j] = np.sqrt(residual) if i == j else residual / factor[j, j]
            half_log_dets[block] += np.log(factor[i, i])
            for j in range(i + 1):
                residual = 1.0 if i == j else 0.0
                for k in range(j, i):
                    residual -= factor[i, k] * whiteners[block, k, j]
                whiteners[block, i, j] = residual / factor[i, i]


def _compute_whitener(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the inverse of the Cholesky factor, and half of the log determinant."""
    whitener = np.zeros(matrix.shape)
    half_log_det = np.zeros(matrix.shape[:-2])
    stack_shape = (-1, *matrix.shape[-2:])
    _fill_whiteners(
        matrix.reshape(stack_shape), whitener.reshape(stack_shape), half_log_det.reshape(-1)
    )
    return whitener, half_log_det


@compile_ordered_kernel
def _update_blocks(
    prior_m: np.ndarray,
    prior_beta: np.ndarray,
    prior_scatter: np.ndarray,
    count: np.ndarray,
    m: np.ndarray,
    scatter: np.ndarray,
) -> None:
    """Replace Σγx in `m` and Σγxxᵀ in `scatter` by the posterior's m and B.

    All arrays are flat, and the prior's blocks repeat for each mixture component.
    """
    d = m.size // count.size
    for block in range(count.size):
        prior_block = block % prior_beta.size
        beta = prior_beta[prior_block] + count[block]
        row = block * d
        prior_row = prior_block * d
        for i in range(d):
            m[row + i] = (prior_beta[prior_block] * prior_m[prior_row + i] + m[row + i]) / beta
        for i in range(d):
            for j in range(d):
                scatter[(row + i) * d + j] += (
                    prior_scatter[(prior_row + i) * d + j]
                    + prior_beta[prior_block] * prior_m[prior_row + i] * prior_m[prior_row + j]
                    - beta * m[row + i] * m[row + j]
                )


@compile_ordered_kernel
def _compute_digamma(x: float) -> float:
    """Return ψ(x) for x > 0 to 1e-12, by its recurrence and its asymptotic series."""
    total = 0.0
    while x < 10:
        total -= 1 / x
        x += 1
    s = 1 / (x * x)
    series = s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
    return total + math.log(x) - 0.5 / x - series


@compile_ordered_kernel
def _compute_log_offsets(a: np.ndarray, beta: np.ndarray, d: int) -> np.ndarray:
    """Return E ln N(x | μ, Γ⁻¹) − ln N(x | m, B / a) for vectors `a` and `beta` of blocks."""
    offsets = np.empty(a.size)
    for block in range(a.size):
        total = d * (math.log(2 / a[block]) - 1 / beta[block])
        for i in range(d):
            total += _compute_digamma((a[block] - i) / 2)
        offsets[block] = total / 2
    return offsets


@storable("normal-wishart")
@dataclass(frozen=True, eq=False)
class NormalWishart:
    """The distribution of the module's docstring, with its symbols as fields."""

    m: np.ndarray
    beta: np.ndarray
    a: np.ndarray
    B: np.ndarray

    @property
    def dimension(self) -> int:
        """The dimension d of a block."""
        return self.m.shape[-1]

    def compute_posterior(self, statistics: SufficientStatistics) -> NormalWishart:
        """Return the conjugate update for examples with these `statistics`.

        Their blocks are those of this distribution, after any leading axes.
        """
        count = np.asarray(statistics.count, float)
        m = np.array(statistics.first, float, order="C")
        scatter = np.array(statistics.second, float, order="C")
        prior = self.m.ravel(), self.beta.ravel(), self.B.ravel()
        _update_blocks(*prior, count.ravel(), m.ravel(), scatter.ravel())
        return NormalWishart(m, self.beta + count, self.a + count, scatter)

    def _sum_digammas(self) -> np.ndarray:
        return special.digamma((self.a[..., None] - np.arange(self.dimension)) / 2).sum(axis=-1)

    def make_expected_density(self) -> Density:
        """Return the mean of ln N(x | μ, Γ⁻¹), which variational Bayes uses in its E-step."""
        log_offsets = _compute_log_offsets(self.a.ravel(), self.beta.ravel(), self.dimension)
        covariance = self.B / self.a[..., None, None]
        return Density.from_gaussian(self.m, covariance, log_offsets.reshape(self.a.shape))

    def make_mode_density(self) -> Density:
        """Return the Gaussian with the most probable mean and covariance."""
        covariance = self.B / (self.a + self.dimension + 2)[..., None, None]
        return Density.from_gaussian(self.m, covariance)

    def make_predictive_density(self) -> Density:
        """Return Student's t with a + 1 − d degrees of freedom."""
        d = self.dimension
        whitener, half_log_det = _compute_whitener(self.B * (1 + 1 / self.beta)[..., None, None])
        power = (self.a + 1) / 2
        constant = special.gammaln(power) - special.gammaln(power - d / 2) - half_log_det
        return Density(self.m, whitener, constant - d / 2 * np.log(np.pi), power)

    def compute_divergence(self, prior: NormalWishart) -> float:
        """Return the Kullback-Leibler divergence from `prior`, summed over blocks."""
        d = self.dimension
        inverse = np.linalg.inv(self.B)
        ratio = prior.beta / self.beta
        mean_distance = np.sum(inverse * compute_outer_products(self.m - prior.m), axis=(-2, -1))
        terms = (
            (d * (ratio - 1 - np.log(ratio)) + prior.beta * self.a * mean_distance) / 2
            + prior.a * (_compute_whitener(self.B)[1] - _compute_whitener(prior.B)[1])
            + self.a / 2 * (np.sum(prior.B * inverse, axis=(-2, -1)) - d)
            + special.multigammaln(prior.a / 2, d)
            - special.multigammaln(self.a / 2, d)
            + (self.a - prior.a) / 2 * self._sum_digammas()
        )
        return float(terms.sum())
