import numpy as np
import pandas as pd
import pytest

import glancelab as gl


def make_model_trials(rng, name="model"):
    truth = np.resize(["present", "absent"], 60)
    level = np.repeat([1.0, 2.0, 3.0], 20)
    correct = rng.random(60) < 0.25 + level / 4
    return pd.DataFrame(
        {
            "observer": name,
            "observer_kind": "model",
            "stimulus": [f"s{index}" for index in range(60)],
            "truth": truth,
            "correct": correct,
            "level": level,
            "rt": rng.uniform(0.1, 1, 60),
        }
    )


def test_repeating_a_models_answers_changes_no_interval(rng):
    trials = make_model_trials(rng).assign(condition=np.resize(list("aabb"), 60))
    repeated = pd.concat([trials.assign(session=str(session)) for session in range(5)])
    for analysis in (
        gl.analysis.accuracy,
        gl.analysis.detection,
        gl.analysis.response_times,
        gl.analysis.thresholds,
        lambda table: gl.analysis.contrasts(table, "condition"),
    ):
        actual, expected = (analysis(table)[["low", "high"]] for table in (repeated, trials))
        pd.testing.assert_frame_equal(actual, expected, rtol=1e-3)


def test_a_persons_repeated_trials_narrow_the_interval(rng):
    trials = make_model_trials(rng).assign(observer_kind="person")
    repeated = pd.concat([trials.assign(session=str(session)) for session in range(5)])
    assert gl.analysis.accuracy(repeated)["low"][0] > gl.analysis.accuracy(trials)["low"][0]


def test_analyze_agrees_with_evaluate(tmp_path, image_directory):
    path = tmp_path / "trials.csv"
    model = gl.make_model("spectrum", cue="sky")
    expected = gl.evaluate(image_directory, model, train=2, repeats=6, trials=path, jobs=1).results[
        0
    ]
    row = gl.analyze(path)["accuracy"].iloc[0]
    assert expected.accuracy < 1
    assert row[["accuracy", "low", "high"]].tolist() == pytest.approx(
        [expected.accuracy, *expected.interval]
    )


def test_two_models_share_each_stimulus_once_whatever_people_saw(rng):
    models = pd.concat([make_model_trials(rng, name) for name in ("m1", "m2")])
    people = [
        make_model_trials(rng, "person").assign(observer_kind="person", duration_ms=duration)
        for duration in (20, 40, 80)
    ]
    trials = pd.concat([models, *people])
    pairs = gl.compare(trials, draws=100)["pairs"]
    assert pairs["n_shared"].tolist() == [60, 180, 180]
    pd.testing.assert_frame_equal(pairs[:1], gl.analysis.consistency_pairs(models))
    assert gl.analysis.error_consistency(trials).loc["m2", "m1"] == pairs["kappa"][0]


def test_timing_counts_neither_scorers_rows_nor_a_trials_dropped_frames_twice():
    trials = pd.DataFrame(
        {"trial": [1, 2, 2, 1, 1], "task": ["describe", "central", "peripheral", "score", "score"]}
    ).assign(
        observer="p1",
        voided=False,
        refresh_hz=60,
        achieved_frames=2,
        planned_frames=2,
        dropped_frames=1,
    )
    row = gl.analysis.timing_quality(trials).iloc[0]
    assert row[["exposures", "dropped_frames"]].tolist() == [3, 2]
