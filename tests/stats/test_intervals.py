import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from glancelab.stats.accuracy import compute_group_accuracy_interval, compute_wilson_interval
from glancelab.stats.inference import (
    compare_overlapping_samples,
    estimate_mean,
    summarize_bootstrap,
)
from glancelab.stats.intervals import CORRELATION, POSITIVE, PROPORTION, compute_bounded_interval

FRACTIONS = st.floats(0, 1, allow_subnormal=False)


@given(FRACTIONS, st.floats(0, 100), st.sampled_from([PROPORTION, CORRELATION, POSITIVE]))
def test_bounded_interval_contains_its_estimate_and_stays_in_range(estimate, margin, bounds):
    low, high = compute_bounded_interval(estimate, margin, bounds)
    assert bounds[0] <= low <= estimate <= high <= bounds[1]


def test_correlation_interval_equals_scipys_fisher_z_interval(rng):
    x, noise = rng.normal(size=(2, 12))
    expected = stats.pearsonr(x, x + noise)
    margin = stats.norm.ppf(0.975) * (1 - expected.statistic**2) / np.sqrt(12 - 3)
    interval = compute_bounded_interval(expected.statistic, margin, CORRELATION)
    assert interval == pytest.approx(expected.confidence_interval())


def test_mean_of_two_positive_values_has_a_positive_interval():
    assert estimate_mean([0.4, 0.9])["low"] < 0
    assert estimate_mean([0.4, 0.9], bounds=POSITIVE)["low"] > 0


@given(st.lists(FRACTIONS, min_size=1, max_size=6), st.integers(1, 500))
def test_accuracy_interval_contains_its_estimate_and_stays_in_range(accuracies, trial_count):
    trial_counts = np.full(len(accuracies), trial_count)
    low, high = compute_group_accuracy_interval(np.array(accuracies), trial_counts)
    assert 0 <= low <= np.mean(accuracies) <= high <= 1


def test_wilson_interval_reaches_a_perfect_score():
    for trial_count in range(1, 200):
        assert compute_wilson_interval(1.0, trial_count)[1] == 1
        assert compute_wilson_interval(0.0, trial_count)[0] == 0


def test_percentile_interval_contains_a_biased_estimate():
    result = summarize_bootstrap(np.array([1.0, *np.linspace(0, 0.9, 100)]), "value", "")
    assert result["low"] < 0.1
    assert result["high"] == 1


def test_overlapping_samples_test_reduces_to_the_paired_and_welch_tests(rng):
    first, noise = rng.normal(size=(2, 9))
    second = first + noise
    paired = compare_overlapping_samples(first, second)
    assert paired["p"] == pytest.approx(stats.ttest_rel(first, second).pvalue)
    gaps = np.full(9, np.nan)
    unpaired = compare_overlapping_samples(np.append(first, gaps), np.append(gaps, second))
    assert unpaired["p"] == pytest.approx(stats.ttest_ind(first, second, equal_var=False).pvalue)


def test_overlapping_samples_test_holds_its_error_rate(rng):
    samples = rng.normal(size=(2000, 1, 20)) + rng.normal(size=(2000, 2, 20)) * [[0.5], [1]]
    samples[:, 0, :6] = np.nan
    samples[:, 1, -6:] = np.nan
    p_values = np.array([compare_overlapping_samples(*pair)["p"] for pair in samples])
    assert 0.035 < np.mean(p_values < 0.05) < 0.065


def test_equal_values_give_a_mean_without_an_interval():
    estimate = estimate_mean([3.2, 3.2, 3.2])
    assert estimate["mean"] == pytest.approx(3.2)
    assert np.isnan([estimate["low"], estimate["high"]]).all()
    assert estimate["undefined"] == "all values are equal"
