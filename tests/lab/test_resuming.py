"""Sessions and model observers depend on what was stored, not on NumPy or the renderer."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import write_experiment
from hypothesis import given
from hypothesis import strategies as st
from participants import Participant
from PIL import Image

import glancelab as gl
from glancelab.compute.random_log import RandomLog
from glancelab.experiments.file import read_experiment
from glancelab.experiments.registry import PARADIGMS
from glancelab.lab.restoring import open_shown_design
from glancelab.lab.store import get_database_path, open_store

PROLIFIC_PID = "scripted" * 3
STORED_DIRECTORY = Path(__file__).parents[1] / "stored" / "lab"
VERSION_1_PARADIGMS = {path.stem for path in STORED_DIRECTORY.glob("*.toml")}
SHORT_SETTINGS = {
    "dual-task": {"trials_a_block": 4, "test_blocks": 1, "training_blocks": 1},
    "category-learning": {"trials_a_block": 4},
    "shape-jnd": {"staircase": {"max_trials": 4}},
    "abx": {"training_trials": 4, "tests": [{"trials": 6}]},
}
pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")


def mark_slow(paradigms):
    """One paradigm is enough for the quick suite."""
    return [
        pytest.param(name, marks=() if name == "masked-choice" else pytest.mark.slow)
        for name in sorted(paradigms)
    ]


def finish_session(path, code, tab, index):
    """Return the steps that a participant receives after reloading between two trials."""
    with gl.serve(path, port=0) as server:
        participant = Participant(server, code=code, memory={"tab": tab, "begun": index - 1})
        steps = [participant.step]
        while participant.step["kind"] != "end":
            steps.append(participant.answer_steps(1).step)
    return steps


@pytest.mark.parametrize("paradigm", mark_slow(PARADIGMS))
def test_a_session_continues_after_streams_change(
    tmp_path, image_directory, paradigm, change_random_streams
):
    path = write_experiment(tmp_path, paradigm, image_directory, **SHORT_SETTINGS.get(paradigm, {}))
    with gl.serve(path, port=0) as server:
        participant = Participant(server).answer_steps(4)
    state = participant.code, participant.tab, participant.step["index"]
    control = shutil.copy(path, tmp_path / "control.toml")
    shutil.copy(get_database_path(path), get_database_path(control))
    expected_steps = finish_session(control, *state)
    change_random_streams()
    steps = finish_session(path, *state)
    expected, actual = gl.read_trials(control), gl.read_trials(path)
    assert actual["trial"].tolist() == expected["trial"].tolist()
    assert not actual["voided"].any()
    if paradigm == "shape-jnd":  # Its perturbations use NumPy directly, so it may be realigned.
        assert actual["staircase"].value_counts().equals(expected["staircase"].value_counts())
        return
    assert "realigned" not in actual
    assert steps[0] == expected_steps[0]
    # Only draws that had not been made yet, such as the order of a later block, may differ.
    if paradigm != "dual-task":
        assert sorted(actual["stimulus"]) == sorted(expected["stimulus"])
    if paradigm == "category-learning":
        assert actual["response"].nunique() == 1  # The first colour stands for the same class.


@pytest.mark.parametrize("paradigm", mark_slow(VERSION_1_PARADIGMS - {"category-learning"}))
def test_a_version_1_session_is_realigned_after_streams_change(
    tmp_path, paradigm, change_random_streams
):
    control = shutil.copytree(STORED_DIRECTORY, tmp_path / "control") / f"{paradigm}.toml"
    path = shutil.copytree(STORED_DIRECTORY, tmp_path / "lab") / f"{paradigm}.toml"
    before = gl.read_trials(path)
    with gl.serve(control, port=0) as server:
        Participant(server, prolific_pid=PROLIFIC_PID).answer_steps()
    change_random_streams()
    for step_count in (2, 1000):
        with gl.serve(path, port=0) as server:
            Participant(server, prolific_pid=PROLIFIC_PID).answer_steps(step_count)
    after = gl.read_trials(path)
    assert after["complete"].all()
    assert after["stimulus"][: len(before)].tolist() == before["stimulus"].tolist()
    assert after["trial"].unique().tolist() == list(range(1, after["trial"].max() + 1))
    tests = after.query("phase == 'test' and not voided")
    if paradigm in ("masked-choice", "gist", "part-cuts", "shape-learning"):
        assert not tests.duplicated(["task", "source_image"]).any()
    if paradigm in ("abx", "dual-task"):
        assert len(tests) == len(gl.read_trials(control).query("phase == 'test' and not voided"))


def test_a_version_1_session_with_unknown_label_assignment_is_not_realigned(
    tmp_path, change_random_streams
):
    path = shutil.copytree(STORED_DIRECTORY, tmp_path / "lab") / "category-learning.toml"
    change_random_streams()
    with pytest.warns(gl.GlancelabWarning, match="order of p001"), gl.serve(path, port=0) as server:
        assert Participant(server).join_session(prolific_pid=PROLIFIC_PID).status_code == 409


def test_migration_protects_a_version_1_session(tmp_path, change_random_streams):
    path = shutil.copytree(STORED_DIRECTORY, tmp_path / "lab") / "category-learning.toml"
    gl.serve(path, port=0).stop()
    change_random_streams()
    with gl.serve(path, port=0) as server:
        Participant(server, prolific_pid=PROLIFIC_PID).answer_steps(3)
    assert "realigned" not in gl.read_trials(path)


def get_seen_pixels(path):
    tests = gl.read_trials(path).query("phase == 'test'")
    with open_store(get_database_path(path)) as store:
        pngs = {name: store.get_stimulus(name)["png"] for name in tests["stimulus"]}
    return {name: np.array(Image.open(io.BytesIO(png))) for name, png in pngs.items()}


def assert_model_receives_pixels(path, seen_pixels):
    with open_shown_design(read_experiment(path)) as (_, trials):
        drawings = {
            d.name: d for t in trials if t.values["phase"] == "test" for d in t.get_drawings()
        }
        assert seen_pixels
        for name, pixels in seen_pixels.items():
            np.testing.assert_array_equal(drawings[name].render_pixels()[0], pixels)


@pytest.mark.parametrize("settings", [{}, {"staircase": {"varies": "noise", "max_trials": 12}}])
def test_a_model_gets_the_stored_pixels(
    tmp_path, image_directory, settings, change_random_streams, change_rendering
):
    conditions = [{"name": "faint", "contrast": 0.2}]
    path = write_experiment(
        tmp_path, "masked-choice", image_directory, conditions=conditions, **settings
    )
    with gl.serve(path, port=0) as server:
        Participant(server).answer_steps()
    seen_pixels = get_seen_pixels(path)
    change_random_streams()
    change_rendering()
    assert_model_receives_pixels(path, seen_pixels)
    assert set(seen_pixels) <= set(gl.run(path, "spectrum")["stimulus"])


def test_a_model_gets_the_stored_pixels_of_version_1(
    tmp_path, change_random_streams, change_rendering
):
    path = shutil.copytree(STORED_DIRECTORY, tmp_path / "lab") / "gist.toml"
    seen_pixels = get_seen_pixels(path)
    change_random_streams()
    change_rendering()
    assert_model_receives_pixels(path, seen_pixels)
    assert set(seen_pixels) <= set(gl.run(path, "spectrum")["stimulus"])


def test_a_learning_model_gives_the_same_answers_after_rendering_changes(tmp_path, monkeypatch):
    path = write_experiment(tmp_path, "category-learning", trials_a_block=8)
    with gl.serve(path, port=0) as server:
        Participant(server).answer_steps(3)
    expected = gl.run(path, "spectrum")
    monkeypatch.setattr("glancelab.stimuli.dots.ThreeDots.draw_stimulus", None)
    pd.testing.assert_frame_equal(gl.run(path, "spectrum"), expected)


def shuffle_list(rng):
    items = [("a", 1), ("b", 2), ("c", 3), ("d", 4)]
    rng.shuffle(items)
    return items


DRAWS = [
    lambda rng: rng.integers(8),
    lambda rng: rng.random(),
    lambda rng: rng.normal(1, 2, size=(2, 3)),
    lambda rng: rng.permutation(7),
    lambda rng: rng.permutation(["a", "b", "c"]),
    lambda rng: rng.permutation(np.arange(12).reshape(3, 4) * 1j, axis=1),
    lambda rng: rng.choice(9, 3, replace=False),
    lambda rng: rng.choice(9, 0, replace=False),
    lambda rng: rng.choice(["x", "y", "z"], p=[0.2, 0.3, 0.5]),
    lambda rng: rng.choice(np.eye(3), 2),
    shuffle_list,
]


@given(st.lists(st.sampled_from(DRAWS), max_size=20), st.integers(0, 2**31))
def test_logged_draws_equal_numpy_and_outlive_its_stream(draws, seed):
    log = RandomLog()
    unlogged_rng = np.random.default_rng(seed)
    expected = [draw(unlogged_rng) for draw in draws]
    for stream_seed in (seed, seed + 1):
        rng = log.wrap_generator(np.random.default_rng(stream_seed), "person")
        actual = [draw(rng) for draw in draws]
        np.testing.assert_equal(actual, expected)
        assert list(map(type, actual)) == list(map(type, expected))
        log = RandomLog(log.entries)
