"""`fit-observer`, its file, and dynamic observers on trial tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import run_command, run_json_command
from samples import write_gratings

import glancelab as gl
from glancelab.data.trial_table import make_trial_table
from glancelab.observers.dynamic.diffusion import ANY_EXCEPT, NO_RESPONSE
from glancelab.observers.dynamic.observer import TableViewing, load_observer
from glancelab.observers.dynamic.table_responses import code_responses
from glancelab.observers.dynamic.table_viewing import read_table_viewing

STORED_FILE = Path(__file__).parents[2] / "stored" / "observers" / "dynamic-format-2.glance"
GENERATING = {"gain": 1.5, "bound": 0.6, "non_decision_ms": 450, "precision": 1, "people": 10}


def make_design(directory, durations_ms=(40, 200)):
    rows = [
        {"stimulus": f"{path.parent.name}/{path.name}", "truth": path.parent.name}
        | {"response": path.parent.name, "duration_ms": duration_ms}
        for path in sorted(directory.glob("*/*.png"))
        for duration_ms in durations_ms
    ]
    return pd.DataFrame(rows).assign(observer="a", masked=True, trial=range(len(rows)))


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return write_gratings(tmp_path_factory.mktemp("gratings"), 6)


@pytest.fixture(scope="module")
def people(images):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLANCELAB_CACHE_GB", "0")
        options = {"stimuli": images, "dynamic": True, "settings": GENERATING, "jobs": 1}
        return gl.run(make_design(images), "spectrum", **options).assign(observer_kind="simulated")


def test_a_fitted_file_reproduces_the_observers_that_made_its_trials(tmp_path, images, people):
    people.to_csv(tmp_path / "people.csv", index=False)
    file = tmp_path / "fit.glance"
    arguments = (tmp_path / "people.csv", "--stimuli", images, "--jobs", 1)
    document = run_json_command(
        "fit-observer",
        *arguments,
        "--model",
        "spectrum",
        "-o",
        file,
        "--report",
        tmp_path / "a.html",
    )
    parameters = pd.DataFrame(document["parameters"]).set_index("parameter")
    assert parameters.loc["non_decision_ms", "estimate"] == pytest.approx(450, rel=0.15)
    assert parameters.loc["bias", "fixed"] == "no task is go/no-go"
    assert document["scores"]["predicted_accuracy"] == pytest.approx(
        people["correct"].mean(), abs=0.04
    )
    assert "Held-out images" in (tmp_path / "a.html").read_text("utf-8")

    output = tmp_path / "new.csv"
    run_json_command("run", *arguments, "--observer", file, "--set", "people=40", "-o", output)
    trials = pd.read_csv(output)
    assert len(trials) == 4 * len(people)
    assert set(trials["regime"]) == {"fitted to people's responses"}
    assert trials["rt"].median() == pytest.approx(people["rt"].median(), rel=0.1)


def test_held_out_predictions_ignore_the_responses_to_their_own_image(images, people):
    fit = gl.fit_observer(people, images, "spectrum", jobs=1)
    is_changed = people["stimulus"] == people["stimulus"].iloc[0]
    changed = people.assign(rt=people["rt"] + 0.3 * is_changed)
    changed_fit = gl.fit_observer(changed, images, "spectrum", jobs=1)
    folds = fit.displays["fold"]
    fold = folds[fit.displays["stimulus"] == people["stimulus"].iloc[0]].iloc[0]
    is_equal = fit.displays["predicted_rt"] == changed_fit.displays["predicted_rt"]
    np.testing.assert_array_equal(is_equal, folds == fold)
    assert np.isfinite(fit.trials["log_likelihood"]).all()


def test_a_table_without_times_prints_what_is_fixed(tmp_path, images, people):
    people.drop(columns="rt").to_csv(tmp_path / "people.csv", index=False)
    options = ("--stimuli", images, "--model", "spectrum", "-o", tmp_path / "fit.glance")
    result = run_command("fit-observer", tmp_path / "people.csv", *options, "--set", "lapse=0.01")
    assert "Fixed because the trials have no response times: bound=" in result.stdout
    assert "Fixed because it was set: lapse=0.01." in result.stdout
    assert load_observer(tmp_path / "fit.glance").dynamics.lapse == 0.01


def test_a_networks_stored_readouts_never_score_their_own_training_images(tmp_path, images, people):
    save_checkpoint = pytest.importorskip("tiny_networks").save_checkpoint
    save_checkpoint(tmp_path / "network", "Dinov2Model", num_hidden_layers=4)
    fit = gl.fit_observer(
        people, images, str(tmp_path / "network"), tmp_path / "fit.glance", jobs=1
    )
    assert pd.isna(fit.parameters.loc["middle_layer_weight", "fixed"])
    options = {"stimuli": images, "settings": {"people": 2}, "jobs": 1}
    stored = gl.run(people, tmp_path / "fit.glance", **options)
    cross_fitted = gl.run(people, fit.observer, cross_fit=True, **options)
    np.testing.assert_allclose(stored["confidence"], cross_fitted["confidence"], atol=1e-5)
    # One new image is too few to cross-fit, so only the stored readouts can answer it.
    other_images = write_gratings(tmp_path / "other", 1, seed=1)
    other = gl.run(make_design(other_images), tmp_path / "fit.glance", stimuli=other_images)
    assert other["stimulus"].nunique() == 3


def test_observer_files_and_model_files_are_not_confused(tmp_path, images, people):
    with pytest.raises(gl.GlancelabError, match="a dynamic observer, not a model"):
        gl.load(STORED_FILE)
    gl.learn(images, tmp_path / "model.glance", "spectrum")
    with pytest.raises(gl.GlancelabError, match="a model, not an observer"):
        load_observer(tmp_path / "model.glance")
    with pytest.raises(gl.GlancelabError, match=r"model\.glance"):
        gl.fit_observer(people, images, "spectrum", tmp_path / "model.glance")
    assert gl.load(tmp_path / "model.glance").name == "spectrum"


def test_the_stored_file_opens_whole():
    observer = load_observer(STORED_FILE)
    assert (observer.dynamics.gain, observer.viewing.duration_ms) == (2.5, 20)
    assert observer.model.network == "facebook/dinov2-small"
    (readouts,) = observer.readouts
    assert readouts.classes == ("go", "no-go")
    assert readouts.readouts[1][1] is None
    np.testing.assert_array_equal(readouts.readouts[1][0].weights, np.arange(6).reshape(3, 2))


def test_answers_keep_the_requested_duration_and_use_the_achieved_one(images):
    design = make_design(images, [200]).assign(achieved_frames=1, refresh_hz=1000)
    trials = gl.run(design, "spectrum", stimuli=images, dynamic=True, jobs=1)
    assert set(trials["duration_ms"]) == {200}
    assert trials["correct"].mean() < 0.5


def test_viewing_conditions_come_from_columns_and_then_from_settings():
    columns = {
        "duration_ms": [20, 20, 20, None],
        "SOA ms": [60, None, 60, None],
        "Masked": ["TRUE", "1", "no", None],
        "eccentricity": [-6, None, 0, 0],
    }
    trials = make_trial_table(pd.DataFrame(columns))
    viewing, _ = read_table_viewing(trials, TableViewing(eccentricity=2))
    assert viewing["duration_ms"].tolist() == [20, 20, 20, np.inf]
    assert viewing["mask_gap_ms"].tolist() == [40, 0, np.inf, np.inf]
    assert viewing["eccentricity"].tolist() == [6, 2, 0, 0]
    with pytest.raises(gl.GlancelabError, match="masked must hold true or false; got 'maybe'"):
        read_table_viewing(trials.assign(Masked="maybe"), TableViewing())


def code_rows(rows, options):
    table = pd.DataFrame(rows, columns=["truth", "response", "rt"])
    table = make_trial_table(table.assign(correct=table["truth"] == table["response"]))
    return code_responses(
        table.assign(options=[options] * len(rows)), pd.Series(np.inf, table.index)
    )


def test_the_response_without_a_time_is_the_withheld_one():
    rows = [("present", "present", 0.4), ("absent", "absent", None), ("absent", "present", 0.9)]
    coded = code_rows(rows, ("absent", "present"))
    assert coded["options"].iloc[0] == ("present", "absent")
    assert coded["choice"].tolist() == [0, 1, 0]
    assert coded["is_go_no_go"].all()
    assert (coded["timeout_ms"] == 900).all()


def test_timeouts_and_stray_keys_stay_in_the_fit():
    rows = [("a", "a", 0.4), ("b", "c", 0.5), ("b", "escape", 0.6), ("c", None, None)]
    assert code_rows(rows, ("a", "b", "c"))["choice"].tolist() == [
        0,
        2,
        ANY_EXCEPT - 1,
        NO_RESPONSE,
    ]
