import io
import json
import re
import time

import httpx
import pandas as pd
import pytest
from designs import write_experiment
from fastapi import HTTPException
from participants import Participant
from samples import make_grating, save_image

import glancelab as gl
from glancelab.lab.limits import RateLimiter

PROLIFIC_PID = "5f3e1c2a9b7d4e0012345678"
pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")


@pytest.fixture
def path(tmp_path, image_directory):
    return write_experiment(
        tmp_path, "masked-choice", image_directory, recruitment__completion_code="DONE42"
    )


@pytest.fixture
def server(path):
    with gl.serve(path, port=0) as server:
        yield server


def send_get_request(server, route, **parameters):
    return httpx.get(server.url + route, params=parameters, trust_env=False)


def download_table(server, name="trials.csv"):
    return pd.read_csv(
        io.StringIO(
            send_get_request(server, f"api/download/{name}", token=server.lab.researcher_token).text
        )
    )


def test_a_retry_is_stored_once(server):
    participant = Participant(server).answer_steps(2)
    submission = participant.make_submission()
    steps = [participant.http.post("api/answer", json=submission).json()["step"] for _ in range(3)]
    assert steps[0] == steps[2] and download_table(server)["trial"].tolist() == [1, 2]
    assert participant.http.post("api/answer", json=submission | {"index": 99}).status_code == 409
    consent = {"consent": "c" * 20}
    assert (
        len({participant.http.post("api/join", json=consent).json()["code"] for _ in range(2)}) == 1
    )


def test_a_restart_resumes_at_the_right_trial(tmp_path, image_directory):
    path = write_experiment(
        tmp_path, "masked-choice", image_directory, staircase={"max_trials": 20}
    )
    with gl.serve(path, port=0) as server:
        participant = Participant(server).answer_steps(12)
        submission = participant.make_submission()
        expected = participant.answer_steps(1).step
    with gl.serve(path, port=0) as server:
        participant.http.base_url = server.url
        assert participant.http.post("api/answer", json=submission).json()["step"] == expected
        participant.answer_steps()
        trials = download_table(server)
    assert trials["trial"].tolist() == list(range(1, 25)) and trials["complete"].all()


@pytest.mark.parametrize(
    ("begun", "pending", "voided"), [(0, 0, 0), (1, 0, 1), (1, 1, 0), (None, 0, 1)]
)
def test_a_reload_voids_only_a_trial_that_may_have_been_seen(server, begun, pending, voided):
    participant = Participant(server).answer_steps(2)
    client_state = (
        None
        if begun is None
        else {"tab": participant.tab, "begun": participant.step["index"] - 1 + begun}
    )
    client_state = client_state and client_state | {
        "pending": participant.make_submission() if pending else None
    }
    participant.join_session(code=participant.code, tab=participant.tab, memory=client_state)
    participant.answer_steps()
    trials = download_table(server)
    assert (trials["voided"].sum(), len(trials)) == (voided, 13 + voided)


def test_a_second_tab_is_refused_and_a_later_device_takes_over(server):
    participant = Participant(server, prolific_pid=PROLIFIC_PID).answer_steps(1)
    old = participant.make_submission()
    assert participant.join_session(prolific_pid=PROLIFIC_PID).status_code == 409
    participant.close_tab()
    assert participant.join_session(prolific_pid=PROLIFIC_PID).json()["code"] == old["code"]
    assert participant.http.post("api/answer", json=old).status_code == 409
    assert participant.answer_steps().step["completion_code"] == "DONE42"


def test_the_second_day_starts_only_after_the_waiting_period(tmp_path, monkeypatch):
    path = write_experiment(
        tmp_path,
        "category-learning",
        experiment=3,
        trials_a_block=4,
        recruitment__hours_between_days=12,
    )
    with gl.serve(path, port=0) as server:
        Participant(server)
        participant = Participant(server).answer_steps()
        assert participant.step["wait_seconds"] > 11.9 * 3600
        assert (
            participant.http.post("api/answer", json=participant.make_submission()).json()["step"][
                "kind"
            ]
            == "day"
        )
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + 13 * 3600)
        participant.join_session(code=participant.code)
        participant.answer_steps()
        trials = download_table(server)
    assert set(trials["session"]) == {1, 2} and set(trials["axis"]) == {40}
    assert not trials["voided"].any() and trials["response"].nunique() == 1


def test_an_abandoned_slot_is_refilled(server, monkeypatch):
    people = [Participant(server) for _ in range(3)]
    people[0].answer_steps()
    people[1].answer_steps(3)
    people[2].answer_steps()
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3600)
    Participant(server)
    state = send_get_request(server, "api/overview", token=server.lab.researcher_token).json()[
        "people"
    ]
    assert [(p["slot"], p["status"]) for p in state[1:]] == [
        (1, "left"),
        (2, "finished"),
        (1, "under way"),
    ]
    assert download_table(server).groupby("observer")["complete"].all().tolist() == [
        True,
        False,
        True,
    ]


def test_data_require_the_token_and_only_player_files_are_served(server):
    assert server.url.startswith("http://127.0.0.1:")
    participant = Participant(server).answer_steps(3)
    for route in ("researcher", "api/overview", "api/download/trials.csv", "score"):
        for token in ("", "é", participant.code):
            assert send_get_request(server, route, token=token).status_code == 401
    assert (
        send_get_request(server, "api/overview", token=server.lab.scorer_token).status_code == 401
    )
    assert participant.http.post("api/withdraw/1").status_code == 401
    assert participant.join_session(consent="x" * 20, preview="wrong").status_code == 401
    assert (
        participant.http.post(
            "api/answer", json=participant.make_submission() | {"code": "x"}
        ).status_code
        == 404
    )
    for route in ("player/%2e%2e/store.py", "player/..%2fpages/researcher.html", "docs"):
        assert send_get_request(server, route).status_code == 404


def test_a_step_does_not_reveal_the_correct_answer(tmp_path):
    with gl.serve(write_experiment(tmp_path, "category-learning"), port=0) as server:
        participant = Participant(server).answer_steps(1)
        text = re.sub(r"data:image[^\"]*", "", json.dumps(participant.step))
        assert not re.search("even|vernier|bisection|truth|dots", text)
        feedback = participant.http.post("api/answer", json=participant.make_submission()).json()[
            "feedback"
        ]
        assert (feedback["right"] == [0]) == download_table(server)["correct"][0]


def test_oversized_and_invalid_requests_are_rejected(server):
    participant = Participant(server).answer_steps(1)
    assert participant.http.post("api/answer", content=b" " * 600_000).status_code == 413
    assert participant.http.post("api/answer", content=iter([b"{}"])).status_code == 411
    for replies in ([], [{"response": "7"}], [{"response": "0", "rt": -1}]):
        submission = participant.make_submission() | {"answer": {"replies": replies}}
        assert participant.http.post("api/answer", json=submission).status_code == 422
    participant.answer_steps()
    assert len(download_table(server)) == 13


def test_the_rate_limit_applies_to_each_key_separately():
    limiter = RateLimiter(requests_per_second=0.001, burst_size=3)
    with pytest.raises(HTTPException) as error:
        for _ in range(5):
            limiter.count_request("a")
    assert error.value.status_code == 429
    limiter.count_request("b")


def test_errors_carry_a_message_and_the_security_headers(server):
    unauthorized = send_get_request(server, "api/overview")
    too_large = httpx.post(f"{server.url}api/answer", content=b" " * 600_000, trust_env=False)
    assert "with its token" in unauthorized.json()["message"]
    assert "512 KB" in too_large.json()["message"]
    for response in (unauthorized, too_large):
        assert response.headers["Cache-Control"] == "no-store"


def test_a_design_cannot_change_after_participants_answered(path, image_directory):
    def edit_experiment(old, new):
        path.write_text(path.read_text().replace(old, new))

    with gl.serve(path, port=0) as server:
        Participant(server, preview=server.lab.preview_token).answer_steps()
        with pytest.raises(gl.GlancelabError, match="being served already"):
            gl.serve(path, port=0)
    edit_experiment("cross_ms = 500.0", "cross_ms = 400.0")
    with gl.serve(path, port=0) as server:
        Participant(server).answer_steps(3)
    edit_experiment("Thank you.", "Thanks.")
    with gl.serve(path, port=0) as server:
        Participant(server).answer_steps(3)
        assert download_table(server)["text_version"].nunique() == 2
    edit_experiment("cross_ms = 400.0", "cross_ms = 300.0")
    save_image(image_directory / "level" / "0.png", make_grating(0, 99))
    for command in (lambda: gl.serve(path, port=0), lambda: gl.run(path, "spectrum")):
        with pytest.raises(
            gl.GlancelabError, match=r"design\.cross_ms, gratings/level/0\.png changed"
        ):
            command()


def test_export_is_psych_ds_without_ids_and_withdrawal_leaves_no_trace(path, server, tmp_path):
    codes = [
        Participant(server, prolific_pid=pid).answer_steps().code
        for pid in (PROLIFIC_PID, PROLIFIC_PID[::-1])
    ]
    Participant(server, preview=server.lab.preview_token).answer_steps()
    assert download_table(server, "participants-private.csv")["prolific_pid"].tolist() == [
        PROLIFIC_PID,
        PROLIFIC_PID[::-1],
    ]
    assert len(gl.export(path, tmp_path / "out")) == 26
    files = sorted((tmp_path / "out" / "data").iterdir())
    assert [file.name for file in files] == [
        f"study-maskedchoice_subject-p00{n}_data.csv" for n in (1, 2)
    ]
    description = json.loads((tmp_path / "out" / "dataset_description.json").read_text())
    rows = pd.read_csv(files[0])
    assert description["variableMeasured"] == rows.columns.tolist()
    assert (files[0].parent / rows["stimulus_file"][0]).exists()
    exported_bytes = b"".join(file.read_bytes() for file in (tmp_path / "out").rglob("*.*"))
    assert not any(
        secret.encode() in exported_bytes
        for secret in (PROLIFIC_PID, *codes, server.lab.researcher_token, "DONE42")
    )
    httpx.post(
        f"{server.url}api/withdraw/1",
        params={"token": server.lab.researcher_token},
        trust_env=False,
    )
    assert set(download_table(server)["observer"]) == {"p002"}
    assert not any(
        PROLIFIC_PID.encode() in file.read_bytes() for file in tmp_path.glob("*.sqlite*")
    )


def test_scoring_is_blind_and_typed_text_stays_text(tmp_path, image_directory):
    with gl.serve(
        write_experiment(tmp_path, "gist", image_directory, mismatched=1), port=0
    ) as server:
        participant = Participant(server).answer_steps(text="=1+1\r<b>x")
        score_request = {"scorer": "A Name"}
        route = f"api/score?token={server.lab.scorer_token}"
        while (item := participant.http.post(route, json=score_request).json())["left"]:
            assert set(item) == {
                "left",
                "previous",
                "item",
                "is_scored",
                "text",
                "image",
                "attributes",
                "described",
                "accurate",
            }
            score_request |= {
                "item": item["item"],
                "described": ["indoor", "shape"],
                "accurate": ["shape"],
            }
        trials = download_table(server)
    scores = trials[trials["task"] == "score"]
    assert set(trials["response"]) == {"'=1+1\r<b>x"} and set(scores["scorer"]) == {"s1"}
    assert scores["matched"].value_counts().tolist() == [8, 8]
    assert ((scores["scored_image"] == scores["source_image"]) == scores["matched"]).all()


def test_exclusion_rules_mark_people(tmp_path, image_directory):
    path = write_experiment(
        tmp_path, "masked-choice", image_directory, blocks__catch_trials=6, exclusion__fast_ms=600
    )
    with gl.serve(path, port=0) as server:
        Participant(server).answer_steps()
        trials = download_table(server)
    assert (trials["phase"] == "catch").sum() == 6 and trials["fast"].all()
    assert set(trials["excluded"]) == {"failed attention checks"}


def test_the_preview_and_scorer_tokens_open_nothing_else(server):
    participant = Participant(server).answer_steps(3)
    state = send_get_request(server, "api/overview", token=server.lab.researcher_token).json()
    assert server.lab.researcher_token not in json.dumps(state)
    preview_token = state["preview_token"]
    for token in (preview_token, server.lab.scorer_token):
        for route in ("researcher", "api/overview", "api/download/participants-private.csv"):
            assert send_get_request(server, route, token=token).status_code == 401
        assert participant.http.post("api/withdraw/1", params={"token": token}).status_code == 401
    assert send_get_request(server, "score", token=preview_token).status_code == 401
    for token in (server.lab.researcher_token, server.lab.scorer_token):
        assert participant.join_session(consent="x" * 20, preview=token).status_code == 401
    Participant(server, preview=preview_token).answer_steps(3)
    assert set(download_table(server)["observer"]) == {"p001"}


def test_a_participant_scored_while_under_way_is_included_after_finishing(
    tmp_path, image_directory
):
    with gl.serve(
        write_experiment(tmp_path, "gist", image_directory, exclusion__must_finish=True), port=0
    ) as server:
        participant = Participant(server).answer_steps(5)
        route = f"api/score?token={server.lab.scorer_token}"
        item = participant.http.post(route, json={"scorer": "a"}).json()["item"]
        participant.http.post(route, json={"scorer": "a", "item": item})
        assert set(download_table(server)["excluded"]) == {"did not finish"}
        participant.answer_steps()
        trials = download_table(server)
    assert (trials["task"] == "score").sum() == 1
    assert trials["complete"].all() and trials["excluded"].isna().all()
