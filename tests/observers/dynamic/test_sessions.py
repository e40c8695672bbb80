"""Dynamic observers in experiments."""

import math

import pandas as pd
import pytest
from designs import write_experiment
from samples import write_gratings

import glancelab as gl
from glancelab.experiments.trials import Drawing, Layer, Question, Trial
from glancelab.observers.dynamic.displays import Attention
from glancelab.observers.dynamic.trial_viewing import read_viewing

IMAGE = Drawing("image", lambda: None)
NOISELESS = {"gain": 1e8, "lapse": 0, "coarse_weight": 0, "medium_weight": 0, "people": 1}


def run_dynamic(path, model="spectrum", **settings):
    return gl.run(path, model, dynamic=True, settings=settings, jobs=1)


def test_viewing_conditions_come_from_the_layers():
    layers = (
        Layer("letters", IMAGE, 2, (300,), (300, 200)),
        Layer("letter mask", IMAGE, 2, (300, 200), (300, 200, 250)),
        Layer("scene", IMAGE, 4, (300, 53), (300, 53, 27), x=3, y=4),
        Layer("scene mask", IMAGE, 4, (300, 53, 80), None, x=3, y=4),
        Layer("elsewhere", IMAGE, 1, (300, 60), None, x=-8),
    )
    central = Question("a", options=("x", "y"), targets=("letters",))
    peripheral = Question("b", "release", ("yes", "no"), timeout_ms=1000, targets=("scene",))
    trial = Trial(layers, (peripheral, central))
    assert read_viewing(trial, peripheral) == (27, 53, 5, 4, Attention.PERIPHERAL, True, 1000)
    assert read_viewing(trial, central) == (200, 0, 0, 2, Attention.CENTRAL, False, math.inf)
    alone = Question("c", options=("x", "y"), targets=("elsewhere",))
    viewing = read_viewing(Trial(layers, (alone,)), alone)
    assert viewing[:2] == (math.inf, math.inf)
    assert viewing.attention == Attention.SINGLE


def test_without_noise_the_fine_stage_gives_the_static_answers(tmp_path, image_directory):
    conditions = [{"name": "noisy", "noise": 1.0, "contrast": 0.1}]
    path = write_experiment(
        tmp_path, "masked-choice", image_directory, durations_ms=[500], conditions=conditions
    )
    static = gl.run(path, "spectrum", jobs=1).set_index("stimulus")
    dynamic = run_dynamic(path, **NOISELESS).query("phase == 'test'").set_index("stimulus")
    assert not static["correct"].all()
    pd.testing.assert_series_equal(
        dynamic["response"].sort_index(), static["response"].sort_index()
    )


def test_a_longer_exposure_gives_better_and_faster_responses(tmp_path, image_directory):
    path = write_experiment(tmp_path, "masked-choice", image_directory, durations_ms=[17, 200])
    trials = run_dynamic(path, people=30)
    assert trials["observer"].nunique() == 30
    assert set(trials["model"]) == {"dynamic spectrum"}
    means = trials.query("phase == 'test'").groupby("duration_ms")[["correct", "rt", "confidence"]]
    brief, long = (
        row for _, row in means.median().assign(correct=means.mean()["correct"]).iterrows()
    )
    assert brief["correct"] < 0.7 < 0.9 < long["correct"]
    assert brief["rt"] > long["rt"]
    assert brief["confidence"] < long["confidence"]
    fewer = run_dynamic(path, people=2)
    pd.testing.assert_frame_equal(fewer, trials.head(len(fewer)))


def test_each_observer_runs_its_own_staircase(tmp_path, image_directory):
    path = write_experiment(tmp_path, "masked-choice", image_directory, staircase__start=150)
    levels = run_dynamic(path, people=2).dropna(subset="level").groupby("observer")["level"]
    first, second = (values.tolist() for _, values in levels)
    assert first != second
    assert levels.last().between(10, 70).all()


QUEST_PLUS = {"varies": "noise", "method": "quest+", "max_trials": 4}


@pytest.mark.parametrize(
    ("paradigm", "settings"),
    [
        ("go-no-go", {"conditions": [{"name": "faint", "contrast": [0.8, 1], "noise": [0, 0.01]}]}),
        ("same-different", {"same": "image"}),
        ("visual-search", {}),
        ("odd-one-out", {}),
        ("rating", {"stimulus": "single"}),
        ("trial-list", {}),
        ("masked-choice", {"conditions": [{"name": "noisy", "staircase": QUEST_PLUS}]}),
    ],
)
@pytest.mark.slow
def test_without_noise_every_paradigm_gets_the_static_answers(
    tmp_path, image_directory, paradigm, settings
):
    path = write_experiment(tmp_path, paradigm, image_directory, display__pixels=48, **settings)
    dynamic = run_dynamic(path, **NOISELESS).query("phase == 'test'")
    if "staircase" in dynamic:
        assert dynamic["level"].nunique() == 4
        return
    static = gl.run(path, "spectrum", jobs=1)
    expected = dict(zip(static["stimulus"], static["response"], strict=True))
    assert dynamic["response"].tolist() == dynamic["stimulus"].map(expected).tolist()
    assert set(dynamic["regime"]) == set(static["regime"])


def test_similarity_is_judged_without_classes_and_compared_as_one_model(tmp_path, image_directory):
    path = write_experiment(tmp_path, "odd-one-out", image_directory / "level", display__pixels=48)
    tables = [run_dynamic(path, people=2), gl.run(path, "simulated", settings={"people": 2})]
    agreement = gl.compare(tables, draws=100)["choice agreement"]
    assert agreement["observer"].tolist() == ["simulated observers", "dynamic spectrum"]
    assert agreement["regime"].tolist() == ["", "zero-shot"]


def test_the_dual_task_costs_peripheral_accuracy(tmp_path):
    images = write_gratings(tmp_path / "gratings", 30)
    path = write_experiment(tmp_path, "dual-task", images, test_blocks=1, trials_a_block=8)
    trials = run_dynamic(path, people=12, attention=0).query("task == 'peripheral'")
    accuracies = trials.groupby("attention")["correct"].mean()
    assert accuracies["dual"] < 0.65 < accuracies["single"]
    assert (trials["rt"].isna() == (trials["response"] == "no")).all()


def test_observers_guess_at_first_and_then_learn_from_feedback(tmp_path, image_directory):
    path = write_experiment(tmp_path, "abx", image_directory)
    trials = run_dynamic(path, people=2)
    assert set(trials["regime"]) == {"learned from feedback"}
    assert trials.query("block == 1")["confidence"].tolist() == pytest.approx(
        [1 / 3] * (trials["block"] == 1).sum()
    )
    assert trials.query("phase == 'test'")["correct"].mean() > 0.85


def test_a_fitted_model_is_not_tested_on_its_training_images(tmp_path, image_directory):
    path = write_experiment(tmp_path, "masked-choice", image_directory)
    images = gl.read_image_set(image_directory)
    model = gl.make_model("spectrum").fit(images.images, images.labels)
    with pytest.raises(gl.GlancelabError, match="learned from every image"):
        run_dynamic(path, model, people=1)


@pytest.mark.parametrize(
    ("observer", "settings", "message"),
    [
        ("spectrum", {"lapse": 2}, "lapse"),
        ("spectrum", {"peple": 2}, "Did you mean 'people'"),
        ("simulated", {}, "sees through a model"),
    ],
)
def test_invalid_options_are_named(tmp_path, image_directory, observer, settings, message):
    path = write_experiment(tmp_path, "masked-choice", image_directory)
    with pytest.raises(gl.GlancelabError, match=message):
        run_dynamic(path, observer, **settings)
