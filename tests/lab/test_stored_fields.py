"""The JSON keys and columns of a lab database are a schema, which no rename may change."""

import json
import sqlite3
from contextlib import closing

import pytest
from designs import write_experiment
from participants import Participant

import glancelab as gl
from glancelab.lab.request_models import ClientState, Submission

pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")

EXPECTED_COLUMNS = {
    "meta": "key value",
    "people": "number code slot is_preview prolific_pid prolific_study prolific_session device "
    "consented_to tab joined seen resumes finished returns trials voided marked correct timed "
    "mistimed refresh_hz is_pilot released replaced",
    "answers": "person step asked answer rows received",
    "scores": "person scorer item row",
    "stimuli": "name facts png",
    "trials": "person step trial",
    "draws": "person key result",
    "visits": "person prolific_study prolific_session day",
    "withdrawn_ids": "digest",
}
EXPECTED_META_KEYS = {
    "analysis history",
    "digest key",
    "experiment",
    "files",
    "glancelab",
    "id",
    "images",
    "name",
    "near duplicates",
    "preview token",
    "scorer token",
    "scorers",
    "texts",
    "token",
}
EXPECTED_JSON_KEYS = {
    "answer": "replies screen void_reason",
    "reply": "response rt planned_ms planned_frames achieved_ms achieved_frames drawn_px",
    "screen": "refresh_hz dropped_frames pixel_ratio pixels_per_degree timeline",
    "trial": "layers questions values begins background feedback",
    "layer": "name content width start end x y height latest",
    "drawing": "name source digest original",
    "question": "task kind options truth prompt keys labels colours opens timeout_ms targets mask "
    "extra category classes samples strength values operation",
}


@pytest.fixture
def db(tmp_path, image_directory):
    """Yield a connection to a new database that holds answers and one score."""
    with gl.serve(write_experiment(tmp_path, "gist", image_directory), port=0) as server:
        participant = Participant(server).answer_steps(5)
        route = f"api/score?token={server.lab.scorer_token}"
        item = participant.http.post(route, json={"scorer": "a"}).json()["item"]
        participant.http.post(route, json={"scorer": "a", "item": item}).raise_for_status()
    with closing(sqlite3.connect(server.database)) as connection:
        yield connection


def test_tables_and_meta_have_their_stored_names(db):
    query = (
        "SELECT tables.name, group_concat(columns.name, ' ') "
        "FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns "
        "WHERE tables.type = 'table' AND tables.name NOT LIKE 'sqlite%' GROUP BY tables.name"
    )
    assert dict(db.execute(query)) == EXPECTED_COLUMNS
    assert {key for (key,) in db.execute("SELECT key FROM meta")} == EXPECTED_META_KEYS


def test_answers_and_trials_have_their_stored_keys(db):
    query = "SELECT answer, trial FROM answers JOIN trials USING (person, step)"
    answer, trial = map(json.loads, db.execute(query).fetchall()[0])
    layer = next(layer for layer in trial["layers"] if layer["name"] == "target")
    documents = {
        "answer": answer,
        "reply": answer["replies"][0],
        "screen": answer["screen"],
        "trial": trial,
        "layer": layer,
        "drawing": layer["content"],
        "question": trial["questions"][0],
    }
    assert {name: " ".join(document) for name, document in documents.items()} == EXPECTED_JSON_KEYS


def test_the_state_that_browsers_store_has_its_keys():
    assert list(ClientState.model_fields) == ["tab", "begun", "pending"]
    assert list(Submission.model_fields) == ["code", "tab", "index", "answer"]
