"""Significance tests and intervals for means.

Each test returns the columns of one table row. The column `undefined` holds the reason why values
are NaN, or is empty. SciPy's tests are the oracles of these, but `scipy.stats` is slow to import.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from glancelab.stats.accuracy import compute_mean_interval, compute_wilson_interval
from glancelab.stats.intervals import UNBOUNDED, Bounds, compute_bounded_interval

# Numbers by column name, and text in `undefined`.
Columns = dict[str, Any]
# An estimate with the lower and upper end of its interval.
type Estimate = tuple[float, float, float]


def _drop_non_finite(values: ArrayLike) -> np.ndarray:
    array = np.asarray(values, float)
    return array[np.isfinite(array)]


def estimate_mean(values: ArrayLike, name: str = "mean", bounds: Bounds = UNBOUNDED) -> Columns:
    """Return the mean of the finite `values` as `name`, with its t interval within `bounds`."""
    sample = _drop_non_finite(values)
    if len(sample) == 0:
        return {name: np.nan, "low": np.nan, "high": np.nan, "undefined": "no values"}
    if np.ptp(sample) == 0:
        # A t interval of zero width would claim certainty, as when everyone is at ceiling.
        reason = "one value gives no interval" if len(sample) == 1 else "all values are equal"
        return {name: sample.mean(), "low": np.nan, "high": np.nan, "undefined": reason}
    low, high = compute_mean_interval(sample, bounds=bounds)
    return {name: sample.mean(), "low": low, "high": high, "undefined": ""}


def run_t_test(first: ArrayLike, second: ArrayLike | None = None) -> Columns:
    """Run a two-sided t-test: of one mean against 0, or Welch's between independent samples.

    Parameters
    ----------
    first, second : array-like of shape (n_values,)
        Non-finite values are dropped. Without `second`, the test has one sample.

    Returns
    -------
    dict
        `difference`, its 95% interval `low` and `high`, `t`, `df`, `p` and `undefined`.
    """
    samples = [_drop_non_finite(values) for values in (first, second) if values is not None]
    result: Columns = dict.fromkeys(("difference", "low", "high", "t", "df", "p"), np.nan)
    sizes = np.array([len(sample) for sample in samples])
    if sizes.min() > 0:
        reference_mean = 0 if second is None else samples[1].mean()
        result["difference"] = samples[0].mean() - reference_mean
    if sizes.min() < 2:
        return result | {"undefined": "a test needs two values or more"}
    mean_variances = np.array([sample.var(ddof=1) for sample in samples]) / sizes
    standard_error = mean_variances.sum() ** 0.5
    if standard_error < 1e-12:
        return result | {"undefined": "the values do not vary"}
    df = _get_welch_df(mean_variances, sizes)
    return _test_difference(result["difference"], standard_error, df)


def _get_welch_df(mean_variances: np.ndarray, sizes: np.ndarray) -> float:
    return float(mean_variances.sum() ** 2 / np.sum(mean_variances**2 / (sizes - 1)))


def _test_difference(difference: float, standard_error: float, df: float) -> Columns:
    t = difference / standard_error
    margin = special.stdtrit(df, 0.975) * standard_error
    return {
        "difference": difference,
        "low": difference - margin,
        "high": difference + margin,
        "t": t,
        "df": df,
        "p": 2 * special.stdtr(df, -abs(t)),
        "undefined": "",
    }


def compare_overlapping_samples(first: np.ndarray, second: np.ndarray) -> Columns:
    """Test the difference of two means when only some units have both values.

    This is the partially overlapping samples t-test with unequal variances (Derrick, Toher and
    White 2017). It equals Welch's test with no pairs, and the paired test with only pairs.

    Parameters
    ----------
    first, second : ndarray of shape (n_units,)
        NaN where a unit has no value.

    Returns
    -------
    dict
        The keys of `run_t_test`.
    """
    welch = run_t_test(first, second)
    is_paired = np.isfinite(first) & np.isfinite(second)
    pair_count = int(is_paired.sum())
    if welch["undefined"] or pair_count == 0:
        return welch
    samples = [values[np.isfinite(values)] for values in (first, second)]
    sizes = np.array([len(sample) for sample in samples])
    deviations = np.array([sample.std(ddof=1) for sample in samples])
    pairs = np.array([first[is_paired], second[is_paired]])
    correlation = np.corrcoef(pairs)[0, 1] if np.ptp(pairs, axis=1).min() > 1e-12 else 0.0
    covariance = correlation * deviations.prod() * pair_count / sizes.prod()
    variance = np.sum(deviations**2 / sizes) - 2 * covariance
    if variance < 1e-16:
        return run_t_test(pairs[0] - pairs[1])
    unpaired_fraction = 1 - 2 * pair_count / sizes.sum()
    df = pair_count - 1 + (welch["df"] - pair_count + 1) * unpaired_fraction
    return _test_difference(welch["difference"], variance**0.5, df)


def run_f_test(first: ArrayLike, second: ArrayLike) -> Columns:
    """Run a one-way ANOVA of two groups of equal size, for which F is t².

    The columns are `difference`, `F`, `df` (of the denominator), `p` and `undefined`.
    """
    t_result = run_t_test(first, second)
    df = np.size(first) + np.size(second) - 2
    f_statistic = t_result["t"] ** 2
    return {
        "difference": t_result["difference"],
        "F": f_statistic,
        "df": df,
        "p": special.fdtrc(1, df, f_statistic) if np.isfinite(f_statistic) else np.nan,
        "undefined": t_result["undefined"],
    }


def estimate_difference(first: Estimate, second: Estimate) -> Columns:
    """Return the difference of two independent estimates, with Newcombe's (1998) interval.

    Each of its margins is the root sum of squares of the estimates' margins on that side.
    """
    first_value, first_low, first_high = first
    second_value, second_low, second_high = second
    difference = first_value - second_value
    low = difference - np.hypot(first_value - first_low, second_high - second_value)
    high = difference + np.hypot(first_high - first_value, second_value - second_low)
    reason = "" if np.isfinite([low, high]).all() else "an estimate or its interval is undefined"
    return {"difference": difference, "low": low, "high": high, "undefined": reason}


def estimate_proportion(outcomes: ArrayLike) -> Estimate:
    """Return the mean of (n_trials,) binary `outcomes`, with Wilson's 95% interval."""
    values = np.asarray(outcomes, float)
    mean = float(values.mean())
    return mean, *compute_wilson_interval(mean, len(values))


def apply_holm_correction(p_values: ArrayLike) -> np.ndarray:
    """Adjust p-values for multiple comparisons by Holm's (1979) step-down method.

    Parameters
    ----------
    p_values : array-like of shape (n_tests,)
        NaN values do not count as tests.

    Returns
    -------
    ndarray of shape (n_tests,)
        The adjusted p-values in the same order, with NaN unchanged.
    """
    values = np.asarray(p_values, float)
    test_count = np.isfinite(values).sum()
    order = np.argsort(values)[:test_count]
    scaled = values[order] * np.arange(test_count, 0, -1)
    adjusted = values.copy()
    adjusted[order] = np.maximum.accumulate(scaled).clip(max=1)
    return adjusted


def draw_bootstrap_counts(item_count: int, draw_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return the (1 + draw_count, item_count) counts of each item in each bootstrap sample.

    The first row is all ones, and represents the original sample.
    """
    counts = np.ones((1 + draw_count, item_count), np.float32)
    if item_count == 0:
        return counts
    for row in counts[1:]:
        row[:] = np.bincount(rng.integers(item_count, size=item_count), minlength=item_count)
    return counts


def compute_crossed_interval(
    draws: np.ndarray, sizes: tuple[int, int], bounds: Bounds = UNBOUNDED
) -> tuple[float, float]:
    """Return the 95% t interval of a statistic from a bootstrap of two crossed factors.

    Resampling both factors counts the noise of single trials three times, so the variance is
    corrected as in rsatoolbox. The degrees of freedom are Satterthwaite's.

    Parameters
    ----------
    draws : ndarray of shape (3, 1 + n_draws)
        The statistic with both factors resampled, the first alone, and the second alone. Column 0
        holds the estimate. Undefined draws are NaN.
    sizes : (int, int)
        The number of levels of each factor. A factor with one level is fixed.
    bounds : (float, float)
        The statistic's range.

    Returns
    -------
    low, high : float
        NaN if most draws are undefined or the draws do not vary.
    """
    variance, df = _estimate_crossed_variance(draws, sizes)
    if np.isnan(variance):
        return np.nan, np.nan
    margin = special.stdtrit(df, 0.975) * variance**0.5
    return compute_bounded_interval(draws[0, 0], margin, bounds)


def widen_draws(draws: np.ndarray, sizes: tuple[int, int], min_variance: float) -> np.ndarray:
    """Scale `draws` about the estimate so that their interval has at least `min_variance`.

    `draws` and `sizes` are those of `compute_crossed_interval`. Draws stay paired with those of
    other statistics, so the intervals of differences widen too.
    """
    variance, _ = _estimate_crossed_variance(draws, sizes)
    if not variance < min_variance:
        return draws
    return draws[:, :1] + (draws - draws[:, :1]) * np.sqrt(min_variance / variance)


def _estimate_crossed_variance(draws: np.ndarray, sizes: tuple[int, int]) -> tuple[float, float]:
    """Return the variance and degrees of freedom for `compute_crossed_interval`, or NaN."""
    defined_counts = np.isfinite(draws[:, 1:]).sum(axis=1)
    if np.isnan(draws[0, 0]) or defined_counts.min() < 2 or defined_counts[2] < draws.shape[1] / 2:
        return np.nan, np.nan
    joint_variance, *factor_variances = np.nanvar(draws[:, 1:], axis=1)
    factor_df = np.maximum(np.subtract(sizes, 1), 1)
    corrections = np.divide(sizes, factor_df)
    unbiased_variances = corrections * factor_variances
    noise_variance = corrections.prod() * max(joint_variance - sum(factor_variances), 0)
    variance = max(unbiased_variances.sum() - noise_variance, unbiased_variances.max())
    if variance < 1e-12:
        return np.nan, np.nan
    df = max(variance**2 / np.sum(unbiased_variances**2 / factor_df), factor_df.min())
    return variance, df


def summarize_bootstrap(values: np.ndarray, name: str, reason: str) -> Columns:
    """Return the estimate `values[0]` as `name`, with the 95% percentile interval of `values[1:]`.

    `reason` goes to the column `undefined` if the estimate is NaN.
    """
    draws = values[1:][~np.isnan(values[1:])]
    result = {name: float(values[0]), "low": np.nan, "high": np.nan, "undefined": ""}
    if np.isnan(values[0]):
        return result | {"undefined": reason}
    if len(draws) < len(values) / 2 or draws.min() == draws.max():
        return result | {"undefined": "too little varies for an interval"}
    low, high = np.quantile(draws, [0.025, 0.975], method="inverted_cdf")
    # The draws of a biased statistic can lie to one side of the estimate.
    return result | {"low": float(min(low, values[0])), "high": float(max(high, values[0]))}


def average_defined(values: np.ndarray, weights: ArrayLike = 1) -> np.ndarray:
    """Return the weighted mean over the last axis of the `values` that are not NaN.

    `weights` broadcasts with `values`. The mean is NaN where no defined value has weight.
    """
    defined_weights = np.asarray(weights) * ~np.isnan(values)
    sums = np.sum(defined_weights * np.nan_to_num(values), axis=-1)
    return divide_or_nan(sums, defined_weights.sum(axis=-1))


def divide_or_nan(numerator: ArrayLike, denominator: ArrayLike) -> np.ndarray:
    """Divide elementwise, with NaN where the magnitude of `denominator` is at most 1e-9."""
    dividend, divisor = np.broadcast_arrays(
        np.asarray(numerator, float), np.asarray(denominator, float)
    )
    quotient = np.full(dividend.shape, np.nan)
    return np.divide(dividend, divisor, out=quotient, where=np.abs(divisor) > 1e-9)
