import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

import glancelab as gl
from glancelab.observers.dynamic.consistency_tuning import compute_mean_kappa, tune_consistency
from glancelab.observers.dynamic.displays import Stage, Viewing, make_displays
from glancelab.observers.dynamic.estimation import Estimate
from glancelab.observers.dynamic.parameters import Dynamics
from glancelab.observers.dynamic.process import Responses


def test_the_mean_kappa_is_that_of_sampled_responses():
    rng = np.random.default_rng(0)
    probabilities = rng.random(60)
    is_correct = rng.random(60) < probabilities
    observers = np.repeat([0, 2], 30)
    samples = rng.random((2000, 60)) < probabilities
    expected = [
        cohen_kappa_score(samples[:, rows].ravel(), np.tile(is_correct[rows], 2000))
        for rows in (observers == 0, observers == 2)
    ]
    kappa = compute_mean_kappa(probabilities, is_correct, observers)
    assert kappa == pytest.approx(np.mean(expected), abs=0.01)


def test_tuning_weights_the_stage_that_people_follow_and_keeps_held_parameters():
    margins = np.random.default_rng(0).normal(0.5, 1, (200, 3))
    evidence = np.stack([margins, -margins], axis=2)
    displays = make_displays([Stage(index) for index in range(3)], evidence, [Viewing()] * 200)
    zeros = np.zeros(200, int)
    responses = Responses(np.arange(200), zeros, evidence[:, 0].argmax(1), np.full(200, np.nan))
    intervals = {"coarse_weight": (0.5, 2), "gain": (1, 3)}
    estimate = Estimate(Dynamics(), intervals, {"middle_layer_weight": "one layer"}, zeros)
    tuned = tune_consistency(estimate, displays, zeros, responses, ["medium_weight"])
    assert tuned.dynamics.coarse_weight > 5
    assert tuned.dynamics.precision > 2
    assert tuned.dynamics.medium_weight == tuned.dynamics.middle_layer_weight == 1
    assert list(tuned.intervals) == ["gain"]


def test_an_unknown_objective_is_refused():
    with pytest.raises(gl.GlancelabError, match="consistency"):
        gl.fit_observer("people.csv", "images", "spectrum", objective="kappa")
