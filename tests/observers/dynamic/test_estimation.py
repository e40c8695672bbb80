from dataclasses import replace

import numpy as np
import pytest
from samples import get_reference_path
from scipy import optimize

from benchmarks.dynamic_figures import GENERATING_DYNAMICS, simulate_design
from glancelab.errors import GlancelabError
from glancelab.observers.dynamic.condition_means import ConditionMeans, predict_left_out_conditions
from glancelab.observers.dynamic.displays import Stage, Viewing, make_displays
from glancelab.observers.dynamic.estimation import estimate_dynamics
from glancelab.observers.dynamic.parameters import Dynamics
from glancelab.observers.dynamic.process import compute_log_likelihoods
from scripts.fit_dynamics import fit_masking, read_masking_means


@pytest.fixture(scope="module")
def design():
    return simulate_design(np.random.default_rng(0))[:2]


@pytest.fixture(scope="module")
def estimate(design):
    return estimate_dynamics(*design, Dynamics())


def test_the_fit_recovers_the_generating_parameters(estimate):
    misses = [
        name
        for name, (lower, upper) in estimate.intervals.items()
        if not lower <= getattr(GENERATING_DYNAMICS, name) <= upper
    ]
    assert len(estimate.intervals) == 13
    assert len(misses) <= 2, misses
    for name in ("bound", "non_decision_ms", "precision"):
        expected = getattr(GENERATING_DYNAMICS, name)
        assert getattr(estimate.dynamics, name) == pytest.approx(expected, rel=0.2)


def test_every_parameter_has_an_interval_or_a_reason(estimate):
    assert sorted([*estimate.intervals, *estimate.fixed]) == sorted(Dynamics.model_fields)
    assert estimate.fixed["latency_ms"] == "the trials have only 3 different exposures"
    assert estimate.dynamics.latency_ms == Dynamics().latency_ms


def test_one_free_parameter_has_the_maximum_that_scipy_finds(design):
    displays, responses = design
    responses = responses.select_rows(responses.observers == 0)
    overrides = {name: value for name, value in GENERATING_DYNAMICS if name != "gain"}

    def compute_loss(gain):
        dynamics = GENERATING_DYNAMICS.model_copy(update={"gain": gain})
        return -compute_log_likelihoods(dynamics, displays, np.zeros((1, 3)), responses).sum()

    expected = optimize.minimize_scalar(compute_loss, bounds=(0.1, 20)).x
    result = estimate_dynamics(displays, responses, Dynamics(), overrides=overrides)
    assert result.dynamics.gain == pytest.approx(expected, rel=0.01)
    assert list(result.intervals) == ["gain"]


def test_trials_without_times_fit_on_choices_alone(design):
    displays, responses = design
    choices = replace(responses, times=np.full(len(responses), np.nan))
    result = estimate_dynamics(displays, choices, Dynamics(bound=0.45, precision=1.2))
    assert result.fixed["bound"] == "the trials have no response times"
    lower, upper = result.intervals["gain"]
    assert lower < GENERATING_DYNAMICS.gain < upper


def test_anticipations_and_outliers_go_to_the_lapse_term(design, estimate):
    displays, responses = design
    times = responses.times.copy()
    times[::50] = 0
    times[25::50] = 40
    result = estimate_dynamics(displays, replace(responses, times=times), Dynamics()).dynamics
    assert 0.04 < result.lapse - estimate.dynamics.lapse < 0.08
    assert result.non_decision_ms == pytest.approx(estimate.dynamics.non_decision_ms, rel=0.02)
    assert result.bound == pytest.approx(estimate.dynamics.bound, rel=0.05)


def test_a_fit_that_does_not_converge_is_an_error(design):
    with pytest.raises(GlancelabError, match="did not converge within 2 iterations"):
        estimate_dynamics(*design, Dynamics(), max_iterations=2)


def test_a_left_out_condition_is_predicted_without_its_own_accuracy():
    viewings = [Viewing(duration_ms, 0) for duration_ms in (30, 50, 80, 150)]
    displays = make_displays([Stage()], [np.array([[1.0, 0]])] * 4, viewings)
    means = ConditionMeans(displays, np.zeros(4, int), np.arange(4), np.zeros(4), np.full(4, 1e4))
    expected = means.predict_accuracies(Dynamics(gain=3))
    means = replace(means, accuracies=np.append(expected[:3], 0.5))
    predicted = predict_left_out_conditions(means, Dynamics(), ["gain"], np.arange(4))
    assert predicted[3] == pytest.approx(expected[3], abs=0.001)


def test_four_parameters_describe_published_masking_curves():
    directory = get_reference_path("people/tang2018").parent
    means = read_masking_means(directory)
    errors = means.predict_accuracies(fit_masking(directory)) - means.accuracies
    assert np.sqrt(np.mean(errors**2)) < 0.015
