"""The decision process against closed forms, numerical integration and its own simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from glancelab.observers.dynamic.diffusion import ANY_EXCEPT, NO_RESPONSE
from glancelab.observers.dynamic.displays import Attention, Stage, Viewing, make_displays
from glancelab.observers.dynamic.parameters import Dynamics, load_shipped_dynamics
from glancelab.observers.dynamic.process import (
    Responses,
    compute_log_likelihoods,
    predict_responses,
    sample_effects,
    simulate_responses,
)

NO_SPREADS = {"gain_spread": 0, "bound_spread": 0, "non_decision_spread": 0}
MEDIAN_OBSERVER = np.zeros((1, 3))


def make_display(evidence, **viewing):
    return make_displays([Stage()], [np.array([evidence], float)], [Viewing(**viewing)])


def simulate(dynamics, display, count=100_000):
    zeros = np.zeros(count, int)
    rng = np.random.default_rng(0)
    return simulate_responses(dynamics, display, MEDIAN_OBSERVER, zeros, zeros, rng)[0]


def compute_likelihoods(dynamics, display, choice, times):
    times = np.atleast_1d(times).astype(float)
    zeros = np.zeros(len(times), int)
    responses = Responses(zeros, zeros, zeros + choice, times)
    return np.exp(compute_log_likelihoods(dynamics, display, MEDIAN_OBSERVER, responses))


def compute_upper_density(time, drift, bound):
    """Return the first-passage density by the method of images."""
    distances = bound * (1 + 4 * np.arange(-40, 41))
    terms = distances * np.exp(-(distances**2) / (2 * time)) / np.sqrt(2 * np.pi * time**3)
    return np.exp(drift * bound - drift**2 * time / 2) * terms.sum()


def predict_accuracy(dynamics, **viewing):
    stages = [Stage(resolution) for resolution in range(3)]
    displays = make_displays(stages, [np.tile([0.5, 0, 0], (3, 1))], [Viewing(**viewing)])
    return predict_responses(dynamics, displays).probabilities[0, 0]


@pytest.mark.parametrize(("drift", "bound"), [(0.01, 0.5), (1.5, 0.6), (2, 1), (12, 0.8)])
def test_one_stage_has_the_accuracy_and_time_of_a_diffusion(drift, bound):
    dynamics = Dynamics(gain=drift, bound=bound, lapse=0, **NO_SPREADS)
    display = make_display([1, 0])
    accuracy = 1 / (1 + np.exp(-2 * bound * drift))
    mean_time = 0.3 + bound / drift * np.tanh(bound * drift)
    responses = simulate(dynamics, display)
    assert np.mean(responses.choices == 0) == pytest.approx(accuracy, abs=0.005)
    assert responses.times.mean() == pytest.approx(mean_time, rel=0.005)
    predictions = predict_responses(dynamics, display)
    assert predictions.probabilities[0, 0] == pytest.approx(accuracy)
    assert predictions.times[0] == pytest.approx(mean_time)


@pytest.mark.parametrize(
    ("drift", "bound", "sd"), [(0.5, 0.8, 0.03), (4, 0.4, 0.05), (9, 0.1, 0.1)]
)
def test_the_density_equals_numerical_convolution(drift, bound, sd):
    dynamics = Dynamics(gain=drift, bound=bound, lapse=0, non_decision_sd_ms=1000 * sd)

    def convolve(time):
        def compute_product(t):
            return compute_upper_density(t, drift, bound) * np.exp(
                -(((time - 0.3 - t) / sd) ** 2) / 2
            )

        area = integrate.quad(compute_product, 0, time, points=[bound**2 / 3], limit=200)[0]
        return area / (sd * np.sqrt(2 * np.pi))

    times = [0.28, 0.35, 0.45, 0.6]
    actual = compute_likelihoods(dynamics, make_display([1, 0]), 0, times)
    np.testing.assert_allclose(actual, [convolve(time) for time in times], rtol=2e-3)


@pytest.mark.parametrize("gain", [0.3, 3, 9])
def test_simulated_times_and_choices_follow_the_likelihood(gain):
    dynamics = Dynamics(gain=gain, precision=1.3, lapse=0.1)
    display = make_display([1, 0.4, -0.5])
    responses = simulate(dynamics, display, 30_000)
    grid = np.linspace(0, 10, 5001)
    for choice in range(3):
        density = compute_likelihoods(dynamics, display, choice, grid)
        cumulative = integrate.cumulative_trapezoid(density, grid, initial=0)
        times = responses.times[responses.choices == choice]
        assert len(times) / len(responses) == pytest.approx(cumulative[-1], abs=0.01)
        quantiles = np.interp(times, grid, cumulative / cumulative[-1])
        assert stats.kstest(quantiles, "uniform").pvalue > 0.001


@pytest.mark.parametrize("timeout_ms", [380, 700])
@pytest.mark.parametrize(("is_go_no_go", "late_choice"), [(True, 1), (False, NO_RESPONSE)])
def test_a_late_decision_is_withheld_or_a_timeout(timeout_ms, is_go_no_go, late_choice):
    dynamics = Dynamics(lapse=0.1, bias=0.5)
    display = make_display([0.5, 0], is_go_no_go=is_go_no_go, timeout_ms=timeout_ms)
    responses = simulate(dynamics, display)
    is_late = responses.choices == late_choice
    np.testing.assert_array_equal(np.isnan(responses.times), is_late)
    assert np.nanmax(responses.times) <= timeout_ms / 1000
    expected = compute_likelihoods(dynamics, display, late_choice, np.nan)[0]
    assert is_late.mean() == pytest.approx(expected, abs=0.006)


def test_an_unknown_error_has_the_probability_of_all_other_options():
    display = make_display([0.2, 1, -0.5])
    first, third, unknown = (
        compute_likelihoods(Dynamics(), display, choice, [0.5, np.nan])
        for choice in (0, 2, ANY_EXCEPT - 1)
    )
    np.testing.assert_allclose(unknown, first + third)


def test_predictions_average_over_the_simulated_population(rng):
    dynamics = Dynamics(gain_spread=0.5, bound_spread=0.3, lapse=0)
    display = make_display([1, 0, 0])
    observers = np.arange(100_000)
    effects = sample_effects(dynamics, len(observers), rng)
    responses, _ = simulate_responses(dynamics, display, effects, 0 * observers, observers, rng)
    predictions = predict_responses(dynamics, display)
    assert np.mean(responses.choices == 0) == pytest.approx(
        predictions.probabilities[0, 0], abs=0.01
    )
    assert responses.times.mean() == pytest.approx(predictions.times[0], rel=0.01)


def test_options_beyond_a_displays_own_are_never_chosen(rng):
    evidence = [np.array([[-1.0, -1.0]]), np.zeros((1, 4))]
    displays = make_displays([Stage()], evidence, [Viewing()] * 2)
    zeros = np.zeros(2000, int)
    responses, _ = simulate_responses(
        Dynamics(lapse=0.5), displays, MEDIAN_OBSERVER, zeros, zeros, rng
    )
    assert set(responses.choices) == {0, 1}


@given(st.floats(1, 400), st.floats(0, 200), st.floats(0, 200))
def test_accuracy_rises_with_exposure_and_falls_with_a_mask(duration_ms, extra_ms, gap_ms):
    dynamics = load_shipped_dynamics()
    accuracies = [
        predict_accuracy(dynamics, duration_ms=duration_ms, mask_gap_ms=0),
        predict_accuracy(dynamics, duration_ms=duration_ms, mask_gap_ms=gap_ms),
        predict_accuracy(dynamics, duration_ms=duration_ms),
        predict_accuracy(dynamics, duration_ms=duration_ms + extra_ms),
    ]
    assert np.diff(accuracies).min() >= -1e-12


def test_eccentricity_and_divided_attention_lower_accuracy():
    dynamics = load_shipped_dynamics()
    central = predict_accuracy(dynamics, duration_ms=80, width=4)
    peripheral = predict_accuracy(dynamics, duration_ms=80, width=4, eccentricity=6)
    divided = predict_accuracy(
        dynamics, duration_ms=80, width=4, eccentricity=6, attention=Attention.PERIPHERAL
    )
    assert central > peripheral > divided > 1 / 3
    assert predict_accuracy(dynamics, eccentricity=6) == predict_accuracy(dynamics)
