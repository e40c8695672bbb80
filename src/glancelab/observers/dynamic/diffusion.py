"""The compiled decision process: its exact sampler and its likelihood. Times are in seconds.

A diffusion with unit noise starts at 0, between bounds at ±a. With drift v it reaches +a with
probability 1 / (1 + exp(−2av)). Its exit time is independent of the bound that it reaches, and is
a² U, where U has the density cosh(z) exp(−z²u/2) Σ (−1)ⁿ cₙ(u), with z = a|v| and

    cₙ(u) = π (n + ½) (2 / πu)^(3/2) exp(−2 (n + ½)² / u)    for u ≤ 0.64,
    cₙ(u) = π (n + ½) exp(−(n + ½)² π² u / 2)                 otherwise.

Two terms give a relative error under 1e-7. With more than two options, option j is chosen with
probability proportional to exp(2a vⱼ), and the time is that of the diffusion between the two
leading options. `precision` multiplies that exponent, and is 1 in a plain diffusion. A Gaussian
non-decision time is added. A lapse is a uniform guess at an exponentially distributed time.

The kernels call each other, so they share this file: Numba's cache tracks one file.
"""

import math
from typing import NamedTuple

import numpy as np

from glancelab.compute.kernels import compile_kernel

# The value of `choices` for a question that was not answered before its deadline.
NO_RESPONSE = -1
# `ANY_EXCEPT - j` stands for an unknown choice other than option j.
ANY_EXCEPT = -2
_SERIES_SPLIT = 0.64
# Above this z, decision times are negligible, and the series would overflow.
_MAX_STRENGTH = 100.0
_MIN_LIKELIHOOD = 1e-300
_GAUSSIAN_RADIUS = 5.0
_LEGENDRE_NODES, _LEGENDRE_WEIGHTS = np.polynomial.legendre.leggauss(24)
_HERMITE_NODES, _HERMITE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
_SQRT_TAU = math.sqrt(math.tau)


class DecisionInputs(NamedTuple):
    """The decision process's inputs for each display, and its parameters for each observer."""

    # (n_displays, n_options), padded with -inf.
    drifts: np.ndarray
    # (n_displays,)
    deadlines: np.ndarray
    is_go_no_go: np.ndarray
    # (n_observers,). `gains` multiply `drifts`.
    gains: np.ndarray
    bounds: np.ndarray
    non_decision_times: np.ndarray
    non_decision_sd: float
    precision: float
    lapse: float
    lapse_time: float


@compile_kernel
def _compute_normal_cdf(x: float) -> float:
    return 0.5 * math.erfc(-x / math.sqrt(2.0))


@compile_kernel
def _compute_series_factor(u: float) -> float:
    """Return 1 − c₁(u) / c₀(u)."""
    return 1 - 3 * math.exp(-4 / u if u <= _SERIES_SPLIT else -(math.pi**2) * u)


@compile_kernel
def _compute_exit_rate(z: float, n: int) -> float:
    return ((n + 0.5) ** 2 * math.pi**2 + z * z) / 2


@compile_kernel
def _compute_one_bound_cdf(u: float, z: float, distance: float) -> float:
    """Return exp(z (1 − distance)) × the probability of drifting to `distance` by time `u`."""
    root = math.sqrt(u)
    direct = math.exp(z * (1 - distance)) * _compute_normal_cdf((z * u - distance) / root)
    reflected = math.exp(z * (1 + distance)) * _compute_normal_cdf(-(z * u + distance) / root)
    return direct + reflected


@compile_kernel
def _compute_exit_cdf(u: float, z: float) -> float:
    if u <= 0:
        return 0.0
    cosh_ratio = 1 + math.exp(-2 * z)
    if u <= _SERIES_SPLIT:
        return cosh_ratio * (_compute_one_bound_cdf(u, z, 1.0) - _compute_one_bound_cdf(u, z, 3.0))
    first_rate = _compute_exit_rate(z, 0)
    second_rate = _compute_exit_rate(z, 1)
    first_term = math.exp(z - first_rate * u) / first_rate
    second_term = 3 * math.exp(z - second_rate * u) / second_rate
    return 1 - cosh_ratio * math.pi / 4 * (first_term - second_term)


@compile_kernel
def _compute_time_density(u: float, z: float, sd: float) -> float:
    """Return the density of U plus Gaussian noise of standard deviation `sd`, at `u`."""
    rate = _compute_exit_rate(z, 0)
    start = max(u - _GAUSSIAN_RADIUS * sd, 0.5 / (z + 16))
    stop = min(u + _GAUSSIAN_RADIUS * sd, (z + 24) / rate)
    if stop <= start:
        return 0.0
    # Integrating over the square root of the time resolves the density's steep onset.
    half_width = (math.sqrt(stop) - math.sqrt(start)) / 2
    centre = math.sqrt(start) + half_width
    total = 0.0
    for index in range(len(_LEGENDRE_NODES)):
        root = centre + half_width * _LEGENDRE_NODES[index]
        time = root * root
        exponent = z - 0.5 * ((u - time) / sd) ** 2
        if time <= _SERIES_SPLIT:
            term = math.exp(exponent - 0.5 / time - 0.5 * z * z * time) / (_SQRT_TAU * time * root)
        else:
            term = math.exp(exponent - rate * time) * math.pi / 4
        total += _LEGENDRE_WEIGHTS[index] * 2 * root * term * _compute_series_factor(time)
    return total * half_width * (1 + math.exp(-2 * z)) / (_SQRT_TAU * sd)


@compile_kernel
def _compute_time_cdf(u: float, z: float, sd: float) -> float:
    """Return the probability that U plus Gaussian noise is at most `u`."""
    if math.isinf(u):
        return 1.0
    total = 0.0
    for index in range(len(_HERMITE_NODES)):
        total += _HERMITE_WEIGHTS[index] * _compute_exit_cdf(u + sd * _HERMITE_NODES[index], z)
    return min(total / _SQRT_TAU, 1.0)


@compile_kernel
def _sample_early_exit(z: float, rng: np.random.Generator) -> float:
    """Sample an inverse Gaussian of mean 1 / `z` and shape 1, truncated at `_SERIES_SPLIT`."""
    while True:
        if z * _SERIES_SPLIT >= 1:
            mean = 1 / z
            scaled_square = mean * rng.standard_normal() ** 2
            u = mean * (1 + scaled_square / 2 - math.sqrt(scaled_square * (1 + scaled_square / 4)))
            if rng.random() * (mean + u) > mean:
                u = mean * mean / u
            if u <= _SERIES_SPLIT:
                return u
        else:
            exponential = rng.standard_exponential()
            u = _SERIES_SPLIT / (1 + _SERIES_SPLIT * exponential) ** 2
            if rng.standard_exponential() >= (_SERIES_SPLIT * exponential**2 + z * z * u) / 2:
                return u


@compile_kernel
def _sample_exit_time(z: float, rng: np.random.Generator) -> float:
    """Sample U by rejection from the series' first term (Devroye's method)."""
    rate = _compute_exit_rate(z, 0)
    late_mass = math.pi / 4 * math.exp(z - rate * _SERIES_SPLIT) / rate
    early_mass = _compute_one_bound_cdf(_SERIES_SPLIT, z, 1.0)
    while True:
        if rng.random() * (early_mass + late_mass) < late_mass:
            u = _SERIES_SPLIT + rng.standard_exponential() / rate
        else:
            u = _sample_early_exit(z, rng)
        if rng.random() <= _compute_series_factor(u):
            return u


@compile_kernel
def _fill_probabilities(
    inputs: DecisionInputs, display: int, observer: int, probabilities: np.ndarray
) -> tuple[float, int]:
    """Write each option's probability, without lapses. Return z and the number of options."""
    drifts = inputs.drifts
    scale = inputs.gains[observer] * inputs.bounds[observer]
    best = runner_up = -math.inf
    option_count = 0
    while option_count < drifts.shape[1] and drifts[display, option_count] > -math.inf:
        drift = drifts[display, option_count]
        runner_up = max(runner_up, min(best, drift))
        best = max(best, drift)
        option_count += 1
    total = 0.0
    slope = 2 * scale * inputs.precision
    for option in range(option_count):
        probabilities[option] = math.exp(slope * (drifts[display, option] - best))
        total += probabilities[option]
    for option in range(option_count):
        probabilities[option] /= total
    return min(scale * (best - runner_up), _MAX_STRENGTH), option_count


@compile_kernel
def sample_decisions(
    inputs: DecisionInputs, displays: np.ndarray, observers: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the choice, response time and confidence for each pair of indices."""
    choices = np.empty(len(displays), np.int64)
    times = np.empty(len(displays))
    confidences = np.empty(len(displays))
    probabilities = np.empty(inputs.drifts.shape[1])
    for trial in range(len(displays)):
        display = displays[trial]
        observer = observers[trial]
        z, option_count = _fill_probabilities(inputs, display, observer, probabilities)
        remaining = rng.random()
        if rng.random() < inputs.lapse:
            choice = int(remaining * option_count)
            time = inputs.lapse_time * rng.standard_exponential()
        else:
            choice = 0
            while choice < option_count - 1 and remaining >= probabilities[choice]:
                remaining -= probabilities[choice]
                choice += 1
            time = inputs.bounds[observer] ** 2 * _sample_exit_time(z, rng)
            time += inputs.non_decision_times[observer]
            time = max(time + inputs.non_decision_sd * rng.standard_normal(), 0.0)
        is_late = time > inputs.deadlines[display]
        if inputs.is_go_no_go[display] and (is_late or choice == 1):
            choice = 1
            time = math.nan
        elif is_late:
            choice = NO_RESPONSE
            time = math.nan
        choices[trial] = choice
        times[trial] = time
        confidences[trial] = math.nan if choice == NO_RESPONSE else probabilities[choice]
    return choices, times, confidences


@compile_kernel
def compute_likelihoods(
    inputs: DecisionInputs,
    displays: np.ndarray,
    observers: np.ndarray,
    choices: np.ndarray,
    times: np.ndarray,
) -> np.ndarray:
    """Return the density of each choice and time, or the choice's probability if `times` is NaN."""
    likelihoods = np.empty(len(displays))
    probabilities = np.empty(inputs.drifts.shape[1])
    for trial in range(len(displays)):
        display = displays[trial]
        observer = observers[trial]
        z, option_count = _fill_probabilities(inputs, display, observer, probabilities)
        time_unit = inputs.bounds[observer] ** 2
        sd = inputs.non_decision_sd / time_unit
        is_withheld = inputs.is_go_no_go[display] and choices[trial] == 1
        has_time = not (is_withheld or choices[trial] == NO_RESPONSE or math.isnan(times[trial]))
        time = times[trial] if has_time else inputs.deadlines[display]
        u = (time - inputs.non_decision_times[observer]) / time_unit
        lapse_survival = math.exp(-time / inputs.lapse_time)
        if has_time:
            decided = (1 - inputs.lapse) * _compute_time_density(u, z, sd) / time_unit
            lapsed = inputs.lapse * lapse_survival / inputs.lapse_time
        else:
            decided = (1 - inputs.lapse) * _compute_time_cdf(u, z, sd)
            lapsed = inputs.lapse * (1 - lapse_survival)
        if is_withheld:
            likelihood = 1 - decided * probabilities[0] - lapsed / option_count
        elif choices[trial] == NO_RESPONSE:
            likelihood = 1 - decided - lapsed
        elif choices[trial] <= ANY_EXCEPT:
            excluded = probabilities[ANY_EXCEPT - choices[trial]]
            likelihood = decided * (1 - excluded) + lapsed * (1 - 1 / option_count)
        else:
            likelihood = decided * probabilities[choices[trial]] + lapsed / option_count
        likelihoods[trial] = max(likelihood, _MIN_LIKELIHOOD)
    return likelihoods
