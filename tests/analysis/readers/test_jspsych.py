"""Reading jsPsych's CSV and JSON."""

import json

import pandas as pd
import pytest
from scipy.stats import norm

import glancelab as gl
from glancelab.analysis.readers.registry import read_trial_file

FIXATION = {"stimulus": "<p>+</p>", "response": None, "rt": None}


def make_trial(response, is_correct, **values):
    rt = None if response is None else 500
    return {"stimulus": "a.png", "response": response, "rt": rt, "correct": is_correct} | values


def write_runs(path, *runs, null="null"):
    records = [
        {"trial_type": "html-keyboard-response", "trial_index": index} | screen
        for run in runs
        for index, screen in enumerate(run)
    ]
    if path.suffix == ".json":
        path.write_text(json.dumps(records))
    else:
        rows = [{key: null if v is None else str(v) for key, v in row.items()} for row in records]
        pd.DataFrame(rows).to_csv(path, index=False, quoting=1)
    return path


def read_runs(tmp_path, *runs, **columns):
    return read_trial_file(write_runs(tmp_path / "a.csv", *runs), columns).trials


@pytest.mark.parametrize(("name", "null"), [("a.csv", "null"), ("a.csv", ""), ("a.json", "")])
def test_go_no_go_gives_the_closed_form_d_prime(tmp_path, name, null):
    outcomes = [(" ", " ")] * 8 + [(None, None)] * 4 + [(" ", None)] * 2 + [(None, " ")]
    trials = [make_trial(key, key == truth, correct_response=truth) for truth, key in outcomes]
    screens = [screen for trial in trials for screen in (FIXATION, trial)]
    table = gl.read_trials(write_runs(tmp_path / name, screens, null=null))
    result = gl.analysis.detection(table).iloc[0]
    assert table["response"].value_counts().to_dict() == {"space": 9}
    assert (result["hit_rate"], result["false_alarm_rate"]) == pytest.approx((0.8, 0.2))
    assert result["d_prime"] == pytest.approx(norm.ppf(8.5 / 11) - norm.ppf(1.5 / 6))


def test_go_no_go_is_scored_without_a_correct_column(tmp_path):
    outcomes = [(" ", " "), (" ", None), (None, None), (None, " ")]
    screens = [{"correct_response": truth, "response": key} for truth, key in outcomes]
    assert read_runs(tmp_path, screens)["correct"].tolist() == [True, False, True, False]


@pytest.mark.parametrize("truth", ["f", "F", 70])
def test_key_codes_match_the_right_response(tmp_path, truth):
    presses = [(70, 400), (32, 500), (-1, -1)] + [(70, 400)] * 6
    screens = [{"key_press": key, "rt": rt, "correct_response": truth} for key, rt in presses]
    trials = read_runs(tmp_path, screens)[:3]
    assert trials["correct"].tolist() == [True, False, False]
    assert trials["response"].astype(object).fillna("").str.lower().tolist() == ["f", "space", ""]


def test_buttons_and_keys_are_one_response(tmp_path):
    screens = [{"key_press": 74, "correct": True}, {"button_pressed": 0, "correct": False}]
    assert read_runs(tmp_path, screens)["response"].tolist() == ["j", "0"]


@pytest.mark.parametrize(
    "feedback",
    [{}, {"task": "feedback"}, {"stimulus": "Wrong or correct", "response": " ", "rt": 900}],
)
def test_feedback_that_repeats_the_score_is_dropped_and_misses_are_kept(tmp_path, feedback):
    outcomes = [("f", True), ("j", False), (None, False), ("f", True), ("j", True), ("f", True)]
    screens = []
    for key, is_correct in outcomes:
        screens += [make_trial(key, is_correct), make_trial(None, is_correct) | feedback]
    assert read_runs(tmp_path, screens)["correct"].tolist() == [score for _, score in outcomes]


def test_feedback_in_one_block_is_found_by_its_timeline_position(tmp_path):
    screens = []
    for index, is_correct in enumerate([True, False, True]):
        screens.append(make_trial("f", is_correct, internal_node_id=f"0.0-1.0-0.{index}"))
        screens.append(make_trial(None, is_correct, internal_node_id=f"0.0-1.0-1.{index}"))
    screens += [make_trial("j", True, internal_node_id=f"0.0-2.0-0.{index}") for index in range(3)]
    assert read_runs(tmp_path, screens)["correct"].tolist() == [True, False] + [True] * 4


def test_the_word_wrong_can_be_a_stimulus(tmp_path):
    words = ["table", "chair", "wrong", "house", "plant"]
    assert len(read_runs(tmp_path, [make_trial("f", True, stimulus=word) for word in words])) == 5


def test_an_unscored_timeout_is_a_miss(tmp_path):
    trials = [make_trial("f", True), make_trial("j", True), make_trial(None, None)]
    screens = [screen for trial in trials for screen in (FIXATION, trial)]
    assert read_runs(tmp_path, screens)["correct"].tolist() == [True, True, False]


def test_without_scores_prompts_are_not_trials(tmp_path):
    welcome = {"stimulus": "Press any key to begin.", "response": " ", "rt": 9000}
    trial = {"stimulus": "a.png", "response": "f", "rt": 500}
    assert read_runs(tmp_path, [welcome, *[FIXATION, trial] * 3])["rt"].tolist() == [0.5] * 3


@pytest.mark.parametrize("is_form", [False, True])
def test_an_id_that_is_asked_once_holds_for_its_run(tmp_path, is_form):
    def make_run(observer):
        answer = {"subject": observer}
        form = {"response": json.dumps(answer)} if is_form else answer
        return [FIXATION, form | {"trial_type": "survey-text"}, make_trial("f", True)]

    assert read_runs(tmp_path, make_run("x"), make_run("y"))["observer"].tolist() == ["x", "y"]


def test_glancelabs_own_export_is_read_from_its_nested_rows(tmp_path):
    row = {"observer": "p1", "observer_kind": "person", "paradigm": "a", "voided": False}
    screens = [{"glancelab_rows": []}, {"glancelab_rows": [row | {"correct": True, "rt": 0.5}]}]
    trials = gl.read_trials(write_runs(tmp_path / "a.json", screens))
    assert trials[["observer", "correct", "rt"]].to_numpy().tolist() == [["p1", True, 0.5]]


def test_runs_without_ids_are_separate_observers_unless_pooled(tmp_path):
    run = [make_trial("f", True)] * 2
    assert read_runs(tmp_path, run, run)["observer"].nunique() == 2
    assert "observer" not in read_runs(tmp_path, run, run, observer="none")


def test_a_form_with_a_time_but_no_response_is_not_a_trial(tmp_path):
    rows = ["form,0,23000,", *(f"image-keyboard-response,{index},500,f" for index in range(1, 9))]
    (tmp_path / "a.csv").write_text("\n".join(["trial_type,trial_index,rt,response", *rows]))
    assert gl.read_trials(tmp_path / "a.csv")["rt"].tolist() == [0.5] * 8
