import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

import glancelab as gl
from glancelab.observers.model_identification import estimate_identification
from glancelab.observers.observer_pools import score_thresholds
from glancelab.observers.simulated import Simulation
from glancelab.studies.built_in_images import write_demo_images


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return write_demo_images(tmp_path_factory.mktemp("tiles"))


def write_design(directory, images, **settings):
    path = directory / "design.toml"
    settings = {"images_a_class": 4, "display.pixels": 64, "blocks.practice": 0, **settings}
    gl.new_experiment("masked-choice", path, images=images, settings=settings)
    return path


def make_pool(rng, probabilities):
    observers, questions = np.divmod(np.arange(500 * len(probabilities)), len(probabilities))
    correct = rng.random(len(questions)) < probabilities[questions]
    columns = {"observer": observers, "question": questions, "correct": correct}
    return pd.DataFrame({**columns, "cell": 0, "rt": np.nan})


def test_identification_is_at_chance_for_equal_models_and_rises_for_different_ones():
    rng = np.random.default_rng(0)
    true, other = rng.uniform(0.6, 0.9, (2, 40))
    pool = make_pool(rng, true)
    equal = estimate_identification(pool, [true, true], [true, true], 1, rng)
    assert (equal["from_accuracy"] == 0.5).all()
    rates = estimate_identification(pool, [true, other], [true, other], 1, rng)["from_accuracy"]
    assert 0.55 < rates.iloc[0] < 0.9
    assert rates.iloc[-1] > 0.99


def test_an_alternative_needs_a_first_model(tmp_path, images):
    with pytest.raises(gl.GlancelabError, match="second of two models"):
        gl.plan(write_design(tmp_path, images), alternative="spectrum")


@pytest.mark.slow
def test_the_planned_effect_is_that_of_dynamic_observers(tmp_path, images):
    path = write_design(tmp_path, images, durations_ms=[25, 100])
    analysis = gl.plan(path, observer="spectrum", alternative=DummyClassifier())
    trials = gl.run(path, "spectrum", dynamic=True, settings={"people": 40}).query(
        "phase == 'test'"
    )
    planned = float(analysis.methods.partition("accuracy is ")[2].partition("%")[0]) / 100
    assert planned == pytest.approx(trials.query("duration_ms == 25")["correct"].mean(), abs=0.06)
    assert analysis["people needed"]["people"].dropna().is_monotonic_decreasing
    rates = analysis["model identification"].set_index(["true_model", "people"])
    assert rates.loc[("dynamic spectrum", 32), "with_times"] > 0.99


@pytest.mark.slow
def test_observers_without_evidence_have_the_power_of_a_false_alarm(tmp_path, images):
    path = write_design(tmp_path, images, durations_ms=[25, 100])
    powers = gl.plan(path, observer="spectrum", settings={"gain": 1e-6})["power"]["power"]
    assert powers.mean() == pytest.approx(0.05, abs=0.015)


def test_staircases_without_reversals_are_refused():
    levels = {"easy": [8, 4, 8, 4, 8, 4, 8, 4], "hard": [8, 16, 32, 64]}
    rows = [
        {"observer": observer, "slot": 0, "staircase": name, "condition": name, "level": level}
        for observer in range(2)
        for name, sequence in levels.items()
        for level in sequence
    ]
    with pytest.raises(gl.GlancelabError, match="condition is hard, for lack of reversals"):
        score_thresholds(pd.DataFrame(rows), Simulation(), None)
