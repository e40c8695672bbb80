"""Admission, slots, pilots and completion codes, at the level of HTTP."""

import base64
import io
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from designs import write_experiment
from participants import Participant
from PIL import Image
from researchers import Researcher

import glancelab as gl
from glancelab.experiments.catalog import Catalog
from glancelab.lab.store import get_database_path

STORED_DIRECTORY = Path(__file__).parents[1] / "stored" / "lab"
FIRST_PID = "5f3e1c2a9b7d4e0012345678"
SECOND_PID = "6a0b1c2d3e4f5a6b7c8d9e0f"
TWO_DAYS = {"experiment": 2, "trials_a_block": 1}
pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")


@pytest.fixture
def write_short_experiment(tmp_path, image_directory):
    """Return a function that writes a design of three trials and three slots."""

    def write_file(**settings):
        defaults = {"images_a_class": 1, "blocks__practice": 0, "display__pixels": 32}
        return write_experiment(tmp_path, "masked-choice", image_directory, **defaults | settings)

    return write_file


def request_join(server, **fields):
    return httpx.post(f"{server.url}api/join", json=fields, trust_env=False, verify=False)


def assert_refused(response, key, language="en"):
    assert response.status_code == 403
    assert response.json() == {"message": Catalog(language).translate(key)}


def edit_file(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_an_open_tab_without_answers_frees_its_slot(write_short_experiment, advance_clock):
    with gl.serve(write_short_experiment(recruitment__max_people=1), port=0) as server:
        idle = Participant(server).answer_steps(2)
        assert_refused(request_join(server), "server.study_full")
        for _ in range(4):
            advance_clock(8 * 60)
            idle.http.post("api/here", json={"code": idle.code, "tab": idle.tab}).raise_for_status()
        researcher = Researcher(server)
        assert researcher.list_slot_states() == [(0, "free")]
        Participant(server).answer_steps()
        assert researcher.list_slot_states() == [(0, "replaced"), (0, "held")]
        idle.answer_steps()
        assert researcher.list_slot_states() == [(0, "replaced, returned"), (0, "held")]
        trials = researcher.download_table()
    assert trials.groupby("observer")["replaced"].all().tolist() == [True, False]
    assert trials["complete"].all() and trials["excluded"].isna().all()


def test_a_participant_who_returns_in_time_keeps_the_slot(write_short_experiment, advance_clock):
    with gl.serve(write_short_experiment(recruitment__max_people=1), port=0) as server:
        participant = Participant(server).answer_steps(2)
        advance_clock(3600)
        participant.answer_steps(1)
        assert_refused(request_join(server), "server.study_full")
        assert "replaced" not in Researcher(server).download_table()


def test_a_return_to_a_full_study_is_flagged_whichever_slot_was_refilled(
    write_short_experiment, advance_clock
):
    path = write_short_experiment(recruitment__max_people=2)
    with gl.serve(path, port=0) as server:
        Participant(server).answer_steps()
        late = Participant(server).answer_steps(2)
    edit_file(path, "max_people = 2", "max_people = 1")
    advance_clock(3600)
    with gl.serve(path, port=0) as server:
        Participant(server, code=late.code)
        assert Researcher(server).list_slot_states() == [(0, "held"), (1, "replaced, returned")]


def test_a_released_slot_is_refilled_and_the_id_is_retained(write_short_experiment):
    path = write_short_experiment(recruitment__max_people=2, exclusion__replaced=True)
    with gl.serve(path, port=0) as server:
        researcher = Researcher(server)
        Participant(server).answer_steps()
        Participant(server, prolific_pid=FIRST_PID).answer_steps()
        researcher.post_action("release/2")
        researcher.post_action("release/2", undo=True)
        assert_refused(request_join(server), "server.study_full")
        researcher.post_action("release/2")
        Participant(server).answer_steps()
        assert researcher.list_slot_states() == [(0, "held"), (1, "replaced"), (1, "held")]
        assert researcher.download_table("participants-private.csv")["prolific_pid"][1] == FIRST_PID
        assert Participant(server, prolific_pid=FIRST_PID).step["kind"] == "end"
    reasons = gl.read_trials(path).groupby("observer")["excluded"].first().fillna("")
    assert reasons.tolist() == ["", "replaced", ""]


def test_a_full_study_refuses_visitors_before_and_after_consent(write_short_experiment):
    path = write_short_experiment(recruitment__max_people=1, text__language="de")
    with gl.serve(path, port=0) as server:
        assert request_join(server).json() == {"is_new": True}
        Participant(server)
        for fields in ({}, {"consent": "c" * 20}, {"prolific_pid": FIRST_PID, "code": "stale"}):
            assert_refused(request_join(server, **fields), "server.study_full", "de")
        Participant(server, preview=server.lab.preview_token)


def test_a_prolific_id_in_upper_case_is_the_same_participant(write_short_experiment):
    with gl.serve(write_short_experiment(), port=0) as server:
        Participant(server, prolific_pid=FIRST_PID)
        response = request_join(server, prolific_pid=FIRST_PID.upper(), consent="c" * 20)
        assert response.status_code == 409  # The session is open in another tab.
    with closing(sqlite3.connect(server.database)) as database:
        assert database.execute("SELECT count(*) FROM people").fetchone() == (1,)


def test_a_prolific_study_refuses_visitors_without_an_id_and_withdrawn_ids(write_short_experiment):
    path = write_short_experiment(recruitment__prolific=True, recruitment__completion_code="C1")
    with gl.serve(path, port=0) as server:
        for fields in ({}, {"consent": "c" * 20}, {"consent": "c" * 20, "code": "unknown"}):
            assert_refused(request_join(server, **fields), "server.prolific_only")
        Participant(server, prolific_pid=FIRST_PID, prolific_study="A", prolific_session="s" * 24)
        Researcher(server).post_action("withdraw/1")
    with gl.serve(path, port=0) as server:
        for fields in ({}, {"consent": "c" * 20}):
            for pid in (FIRST_PID, FIRST_PID.upper()):
                assert_refused(request_join(server, prolific_pid=pid, **fields), "server.withdrawn")
        assert Participant(server, prolific_pid=SECOND_PID).answer_steps().step["from_prolific"]
    stored_bytes = server.database.read_bytes()
    assert FIRST_PID.encode() not in stored_bytes and b"s" * 24 not in stored_bytes


@pytest.mark.parametrize(
    ("recruitment", "pattern"),
    [
        ({"prolific": True}, "needs completion_code"),
        ({"prolific": True, "completion_code": "A"}, "got 1 code for 2 days"),
        ({"completion_code": ["A", "B", "C"]}, "got 3 codes for 2 days"),
        ({"completion_code": ["A", "A"]}, "must differ between days"),
    ],
)
def test_completion_codes_must_match_the_days(tmp_path, recruitment, pattern):
    with pytest.raises(gl.GlancelabError, match=pattern):
        path = write_experiment(tmp_path, "category-learning", **TWO_DAYS, recruitment=recruitment)
        gl.serve(path, port=0).stop()


@pytest.mark.parametrize("wait_hours", [0, 12])
def test_each_prolific_link_gives_only_the_code_of_its_day(tmp_path, advance_clock, wait_hours):
    recruitment = {"completion_code": ["ONE", "TWO"], "hours_between_days": wait_hours}
    path = write_experiment(tmp_path, "category-learning", **TWO_DAYS, recruitment=recruitment)
    first_link = {"prolific_pid": FIRST_PID, "prolific_study": "A", "prolific_session": "a"}
    second_link = {"prolific_pid": FIRST_PID, "prolific_study": "B", "prolific_session": "b"}
    with gl.serve(path, port=0) as server:
        participant = Participant(server, **first_link)
        while participant.step["kind"] != "day":
            participant.answer_steps(1)
        assert participant.step["completion_code"] == "ONE"
        for _ in range(2):
            for link, expected_code in ((first_link, "ONE"), (second_link, None)):
                participant.join_session(tab=participant.tab, **link)
                assert participant.step["completion_code"] == expected_code
            advance_clock(3600 * wait_hours)
        participant.answer_steps(3)
        assert request_join(server, **first_link).json()["final_page"]["completion_code"] == "ONE"
        assert participant.answer_steps().step["completion_code"] == "TWO"
        assert request_join(server, **second_link).json()["step"]["completion_code"] == "TWO"
        newcomer = {"prolific_pid": FIRST_PID[::-1]}
        assert "later part" in request_join(server, **second_link | newcomer).json()["message"]
        assert request_join(server, **first_link | newcomer).is_success
        row = Researcher(server).download_table("participants-private.csv").iloc[0]
    assert (row["prolific_session"], row["prolific_session_day_2"]) == ("a", "b")
    assert not gl.read_trials(path)["voided"].any()


def test_one_code_is_shown_at_the_end_and_the_researcher_is_warned(tmp_path, advance_clock):
    recruitment = {"completion_code": "END", "hours_between_days": 12}
    path = write_experiment(tmp_path, "category-learning", **TWO_DAYS, recruitment=recruitment)
    link = {"prolific_pid": FIRST_PID, "prolific_study": "A"}
    with gl.serve(path, port=0) as server:
        assert Participant(server, **link).answer_steps().step["completion_code"] is None
        assert "List 2 codes" in Researcher(server).get_overview()["warnings"][0]
        advance_clock(13 * 3600)
        assert Participant(server, **link).answer_steps().step["completion_code"] == "END"


def test_pilots_hold_no_slot_and_are_excluded(write_short_experiment):
    path = write_short_experiment(recruitment__max_people=1)
    with gl.serve(path, port=0) as server:
        researcher = Researcher(server)
        Participant(server).answer_steps()
        researcher.post_action("pilots", {"numbers": [1]})
        Participant(server).answer_steps()
        assert researcher.list_slot_states() == [(0, "pilot"), (0, "held")]
    reasons = gl.read_trials(path).groupby("observer")["excluded"].first().fillna("")
    assert reasons.tolist() == ["pilot", ""]
    edit_file(path, "cross_ms = 500.0", "cross_ms = 400.0")
    with pytest.raises(gl.GlancelabError, match=r"cross_ms changed.*pilots"):
        gl.serve(path, port=0)


@pytest.mark.slow
def test_the_design_can_change_after_pilots_whose_data_are_archived(write_short_experiment):
    path = write_short_experiment()
    for number, old, new in ((1, "pixels = 32", "pixels = 40"), (2, "pixels = 40", "pixels = 48")):
        with gl.serve(path, port=0) as server:
            Participant(server).answer_steps()
            Researcher(server).post_action("pilots", {"numbers": [number]})
        expected = gl.read_trials(path)[["observer", "stimulus", "response"]]
        edit_file(path, old, new)
        archive_path = path.with_stem(f"masked-choice-pilot-{number}")
        with pytest.warns(gl.GlancelabWarning, match=archive_path.name):
            gl.serve(path, port=0).stop()
        archived = gl.read_trials(archive_path)
        assert archived[expected.columns].equals(expected)
        assert set(archived["excluded"].fillna("")) == {""} and old in archive_path.read_text()
    with gl.serve(path, port=0) as server:
        image_url = Participant(server).answer_steps(1).step["layers"][1]["image"]
        assert Researcher(server).list_slot_states() == [(0, "held")]
    assert Image.open(io.BytesIO(base64.b64decode(image_url.partition(",")[2]))).size == (48, 48)


def test_the_analysis_history_counts_participants_other_than_pilots(write_short_experiment):
    path = write_short_experiment()
    with gl.serve(path, port=0) as server:
        Participant(server).answer_steps()
    edit_file(path, "fast_ms = 100.0", "fast_ms = 150.0")
    with gl.serve(path, port=0) as server:
        assert "analysis_plan" in Researcher(server).download_table()
        Researcher(server).post_action("pilots", {"numbers": [1]})
        Participant(server).answer_steps()
        assert "analysis_plan" not in Researcher(server).download_table()
    edit_file(path, "fast_ms = 150.0", "fast_ms = 200.0")
    assert "analysis_plan" in gl.read_trials(path)
    for _ in range(2):
        gl.serve(path, port=0).stop()
    gl.export(path, path.parent / "out")
    exported = json.loads((path.parent / "out" / "materials" / "experiment.json").read_text())
    versions = exported["analysis_history"]
    assert [version["participant_count"] for version in versions] == [0, 0, 1]
    assert [version["exclusion"]["fast_ms"] for version in versions] == [100, 150, 200]


@pytest.mark.parametrize("directory", [".", "version-2"])
def test_migration_links_the_stored_prolific_study_to_day_one(tmp_path, directory):
    path = shutil.copytree(STORED_DIRECTORY, tmp_path / "lab") / directory / "part-cuts.toml"
    with closing(sqlite3.connect(get_database_path(path), autocommit=True)) as db:
        db.execute("UPDATE people SET prolific_study = 'A', prolific_session = 'a'")
    assert "analysis_plan" not in gl.read_trials(path)
    gl.serve(path, port=0).stop()
    assert "analysis_plan" not in gl.read_trials(path)
    with closing(sqlite3.connect(get_database_path(path))) as db:
        assert db.execute("SELECT * FROM visits").fetchall() == [(1, "A", "a", 1)]
        assert db.execute("PRAGMA user_version").fetchall() == [(3,)]
