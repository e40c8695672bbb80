import numpy as np
import pandas as pd
import pytest
from designs import write_experiment
from samples import save_image
from shape_samples import CROSS, simulate_gaze

import glancelab as gl
from glancelab.stimuli.silhouettes import draw_silhouette


def test_part_cuts_are_scored_beside_no_cut(tmp_path):
    path = write_experiment(tmp_path, "part-cuts", display__pixels=200)
    trials = [gl.run(path, "simulated"), gl.run(path, "learned")]
    table = gl.compare(trials, report=tmp_path / "a.html")["agreement on parts"]
    scores = table.set_index("group")["F"]
    assert len(scores) == 3
    assert scores["learned"] > scores["no cut"]


@pytest.mark.slow
def test_shape_thresholds_are_recovered(tmp_path):
    path = write_experiment(
        tmp_path, "shape-jnd", staircase={"reversals": 20}, views=("same", "rotated")
    )
    trials = gl.run(path, "simulated", settings={"costs.rotated": 2, "image_spread": 0})
    table = gl.analyze(trials, report=tmp_path / "a.html")["thresholds by metric"]
    thresholds = table.groupby("condition")["threshold"].mean()
    assert thresholds[["same", "rotated"]].tolist() == pytest.approx([0.055, 0.11], rel=0.25)
    model_trials = gl.run(path, "landmarks")
    assert model_trials.loc[model_trials["level"] > 0.1, "correct"].mean() > 0.9


def test_shape_learning_is_analysed_from_a_strategy_and_from_tracker_files(tmp_path, rng):
    path = write_experiment(tmp_path, "shape-learning", trials=4, viewing="tracker")
    model_trials = gl.run(path, "global")
    assert model_trials["correct"].mean() >= 0.75
    strategies = gl.analyze(model_trials, report=tmp_path / "a.html")["strategies"]
    assert strategies.set_index("strategy")["area"].idxmax() == "global"

    seconds, x, y = simulate_gaze(120, rng)
    samples = pd.DataFrame({"time_s": seconds, "x_deg": x, "y_deg": y})
    recordings = [samples.assign(trial=trial) for trial in range(8)]
    (tmp_path / "gaze").mkdir()
    pd.concat(recordings).to_csv(tmp_path / "gaze" / "p001.csv", index=False)
    human_trials = model_trials.assign(observer="p001", observer_kind="person")
    table = gl.analyze(human_trials, settings={"gaze": str(tmp_path / "gaze")})["dwell and gain"]
    # No saccade shortens the last fixation.
    expected = np.tile([0.36, 0.36, 0.36, 0.4], 2) / 1.48
    assert table["dwell_fraction"].tolist() == pytest.approx(expected, abs=0.03)


def test_familiar_shapes_are_masked_and_identified(tmp_path):
    directory = tmp_path / "shapes"
    for number in range(6):
        save_image(directory / f"cross-{number}.png", CROSS[:, : 198 - 5 * number])
        save_image(directory / f"bar-{number}.png", CROSS[:, : 60 - 4 * number].T)
    settings = {"images": str(directory)}
    stimuli = gl.make_stimuli("masked-silhouettes", tmp_path / "out", settings=settings)
    assert stimuli.table.groupby(["label", "masked"]).size().tolist() == [6] * 8

    path = tmp_path / "a.toml"
    settings = {"task": "known", "choices": 2}
    gl.new_experiment("shape-learning", path, images=directory, settings=settings)
    trials = gl.run(path, "spectrum")
    assert trials["condition"].nunique() == 4
    assert trials.loc[trials["condition"] == "none", "correct"].all()


def test_a_silhouettes_background_has_no_rounding_error(rng):
    outline = 50 + 50j + rng.uniform(20, 45, 30) * np.exp(2j * np.pi * np.arange(30) / 30)
    pixels = draw_silhouette(outline, 100)
    assert set(pixels[abs(pixels - 0.5) < 1e-10]) == {0.5}
