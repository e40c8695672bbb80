"""Reloads, repeated requests and errors, at the level of HTTP."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from designs import write_experiment
from participants import Participant
from researchers import Researcher
from samples import write_gratings

import glancelab as gl
from glancelab.experiments.catalog import Catalog
from glancelab.lab.app import _encode_response

pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")


def reload_during_test_trials(path, reload_count):
    """Return the test rows of an undisturbed session, and of one with reloads in the test phase."""
    with gl.serve(path, port=0) as server:
        Participant(server).answer_steps()
        participant = Participant(server).answer_steps(1)
        while participant.step["kind"] == "trial":
            participant.answer_steps(1)
        participant.answer_steps(1)
        for _ in range(reload_count):
            participant.join_session(code=participant.code, tab=participant.tab).raise_for_status()
        participant.answer_steps()
    trials = gl.read_trials(path).query("phase == 'test'")
    return (rows for _, rows in trials.groupby("observer"))


@pytest.mark.parametrize("reload_count", [3, pytest.param(10, marks=pytest.mark.slow)])
def test_a_reloaded_trial_of_the_published_masked_choice_is_replaced(tmp_path, reload_count):
    write_gratings(tmp_path / "images", 9)
    settings = {"preset": "published", "display__pixels": 32}
    path = write_experiment(tmp_path, "masked-choice", tmp_path / "images", **settings)
    expected, actual = reload_during_test_trials(path, reload_count)
    valid = actual.query("not voided")
    assert actual["voided"].sum() == reload_count
    assert sorted(valid["truth"]) == sorted(expected["truth"])
    # Eight images are unused, so they cannot replace ten trials.
    assert actual["source_image"].is_unique == (reload_count == 3)
    assert ("repeated" in actual) == (reload_count == 10)


def test_a_reloaded_shape_learning_trial_is_replaced_with_a_new_shape(tmp_path):
    path = write_experiment(tmp_path, "shape-learning", trials=2)
    expected, actual = (rows.query("task == 'same'") for rows in reload_during_test_trials(path, 1))
    assert sorted(actual.query("not voided")["truth"]) == sorted(expected["truth"])
    assert actual["voided"].sum() == 1 and actual["stimulus"].is_unique


@pytest.fixture
def server(tmp_path, image_directory):
    settings = {"images_a_class": 1, "blocks__practice": 0, "text__language": "fr"}
    path = write_experiment(tmp_path, "masked-choice", image_directory, **settings)
    with gl.serve(path, port=0) as server:
        yield server


def test_a_repeated_join_request_neither_voids_a_trial_nor_conflicts(server):
    participant = Participant(server).answer_steps(2)
    memory = {"tab": participant.tab, "begun": participant.step["index"] - 1}
    request = {"code": participant.code, "tab": participant.tab, "memory": memory}
    responses = [participant.join_session(**request, new_tab="t" * 32) for _ in range(2)]
    assert responses[0].json() == responses[1].json()
    participant.answer_steps()
    assert Researcher(server).download_table()["voided"].tolist() == [False] * 3


def test_a_finished_session_stays_finished_although_its_design_has_more_steps(server):
    """Format 1 has finished sessions whose voided trials were not made up for."""
    participant = Participant(server).answer_steps(2)
    server.stop()
    with closing(sqlite3.connect(server.database, autocommit=True)) as db:
        db.execute("UPDATE people SET finished = seen")
    with gl.serve(server.lab.paradigm.path, port=0) as restarted:
        assert Participant(restarted, code=participant.code).step["kind"] == "end"
        assert len(Researcher(restarted).download_table()) == 1


@pytest.mark.parametrize("label", ["straße", "stra\udcdfe"])
def test_a_response_encodes_numpy_scalars_and_undecodable_names(label):
    message = {"labels": (label,), "x": np.float32(0.5), "right": [np.int64(1)]}
    assert json.loads(_encode_response(message)) == {"labels": [label], "x": 0.5, "right": [1]}


def test_errors_are_in_the_language_of_the_study(server):
    participant = Participant(server)
    http = participant.http
    submission = participant.make_submission()
    responses = {
        "already_open": participant.join_session(code=participant.code),
        "invalid_preview": participant.join_session(preview="wrong"),
        "invalid_request": participant.join_session(prolific_pid="{{%PROLIFIC_PID%}}"),
        "moved": http.post("api/answer", json=submission | {"tab": "other"}),
        "unknown_session": http.post("api/answer", json=submission | {"code": "other"}),
        "out_of_turn": http.post("api/answer", json=submission | {"index": 9}),
        "too_large": http.post("api/answer", content=b" " * 600_000),
        "not_found": http.get("misspelt"),
    }
    catalog = Catalog("fr")
    for key, response in responses.items():
        assert response.json() == {"message": catalog.translate(f"server.{key}")}
    page = http.get("misspelt", headers={"Accept": "text/html"})
    assert page.text == catalog.translate("server.not_found")
