"""Reading PsyToolkit's data files."""

import pytest

import glancelab as gl
from glancelab.analysis.readers.registry import read_trial_file
from glancelab.errors import GlancelabError

FILE_NAME = "stroop.2024-03-06-1816.data.80d3-77ae.txt"
ROWS = "training red 0 1 1 900\ntest red 1 2 1 600\ntest blue 0 1 2 700\ntest red 1 1 3 2000\n"
SCRIPT = "task stroop\n  readkey @2 2000\n  save BLOCKNAME @1 KEY STATUS RT # a comment\n"


def write_data(directory, rows=ROWS, script=None, name=FILE_NAME):
    path = directory / "experiment_data" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(rows)
    if script:
        (directory / "code.psy").write_text(script)
    return path


def test_the_script_names_columns_around_a_cell_of_several_words(tmp_path):
    trials = read_trial_file(write_data(tmp_path, script=SCRIPT)).trials
    assert trials["correct"].tolist() == [True, True, False, False]
    assert trials["rt"].fillna(0).tolist() == [0.9, 0.6, 0.7, 0]
    assert trials["response"].astype(object).fillna("").tolist() == ["1", "2", "1", ""]
    assert trials["phase"].tolist() == ["practice"] + ["test"] * 3
    assert set(trials["observer"]) == {"80d3-77ae"}


@pytest.mark.parametrize("name", [FILE_NAME, "p1.txt"])
def test_without_a_script_columns_are_given_by_number(tmp_path, name):
    path = write_data(tmp_path, name=name)
    with pytest.raises(GlancelabError, match="1=training 2=red 3=0 4=1 5=1 6=900"):
        read_trial_file(path)
    trials = read_trial_file(path, {"correct": "5", "rt": "6", "condition": "3"}).trials
    assert trials["correct"].tolist() == [True, True, False, False]
    assert trials["rt"].fillna(0).tolist() == [0.9, 0.6, 0.7, 0]
    assert trials["condition"].tolist() == ["0", "1", "0", "1"]


def test_status_is_refused_where_a_timeout_may_be_correct(tmp_path):
    path = write_data(tmp_path, "a 1 500\na 3 4000\n", "save BLOCKNAME STATUS RT")
    with pytest.raises(GlancelabError, match="no-go"):
        read_trial_file(path)
    assert read_trial_file(path, {"correct": "status"}).trials["correct"].tolist() == [True, False]
    assert read_trial_file(path, {"correct": "none"}).trials["rt"].mean() == 0.5


def test_the_scripts_own_error_flag_is_the_score(tmp_path):
    rows = "go 300 0\nnogo 2000 0\nnogo 200 1\ngo 2000 1\nnogo 2000 0\n"
    trials = read_trial_file(write_data(tmp_path, rows, "save TASKNAME RT $errorstatus")).trials
    assert trials["correct"].tolist() == [True, True, False, False, True]
    assert trials["rt"].dropna().tolist() == [0.3, 0.2]


def test_a_survey_links_files_to_participants_and_their_answers(tmp_path):
    write_data(tmp_path, script=SCRIPT)
    (tmp_path / "data.csv").write_text(
        "participant,code:1,email:1,stroop:1,TIME_start,TIME_end,TIME_total\n"
        f"s.80d3-77ae.txt,AB1,a@example.org,{FILE_NAME},,,\n"
    )
    assert set(gl.read_trials(tmp_path)["observer"]) == {"80d3-77ae"}
    trials = gl.read_trials(tmp_path, columns={"observer": "code:1"})
    assert trials["observer"].tolist() == ["AB1"] * 4
    assert "email:1" not in trials
