import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from glancelab.stats import accuracy
from glancelab.stats.roc import compute_roc


@pytest.mark.parametrize(("hit_count", "trial_count"), [(0, 10), (7, 20), (50, 50)])
def test_wilson_matches_scipy(hit_count, trial_count):
    expected = stats.binomtest(hit_count, trial_count).proportion_ci(method="wilson")
    assert accuracy.compute_wilson_interval(hit_count / trial_count, trial_count) == pytest.approx(
        expected
    )


def test_means_and_confusion_match_the_libraries(rng):
    truth = rng.choice(4, 200, p=[0.6, 0.2, 0.1, 0.1])
    response = rng.integers(0, 4, 200)
    expected = metrics.balanced_accuracy_score(truth, response)
    assert accuracy.compute_class_mean(truth == response, truth) == pytest.approx(expected)
    counts = accuracy.count_confusions(truth, response, 4)
    np.testing.assert_array_equal(counts, metrics.confusion_matrix(truth, response))
    values = rng.random(5)
    assert accuracy.compute_mean_interval(values) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )


def test_intervals_cover_when_splits_share_their_images(rng):
    covered_count = 0
    for _ in range(400):
        correct = rng.random(120) < 0.8
        splits = [rng.permutation(correct)[:100].mean() for _ in range(3)]
        low, high = accuracy.compute_accuracy_interval(splits, [40, 40, 40])
        covered_count += low <= 0.8 <= high
    assert 0.92 <= covered_count / 400 <= 0.995


def test_roc_area_and_equal_error_accuracy_match_closed_forms(rng):
    is_positive = np.repeat([False, True], 5000)
    assert compute_roc(is_positive, is_positive * 1.0).equal_error_accuracy == 1
    assert compute_roc(is_positive, np.zeros(10000)).equal_error_accuracy == 0.5
    scores = rng.normal(2.0 * is_positive)
    assert compute_roc(is_positive, scores).area == pytest.approx(
        metrics.roc_auc_score(is_positive, scores)
    )
    assert compute_roc(is_positive, scores).equal_error_accuracy == pytest.approx(
        stats.norm.cdf(1), abs=0.01
    )
