"""OpenSesame's and OSWeb's logger files."""

import numpy as np
import pytest

from glancelab.analysis.readers.registry import read_trial_file


@pytest.fixture
def read_lines(tmp_path):
    def read(*lines, **columns):
        path = tmp_path / "subject-1.csv"
        path.write_text("\n".join(lines) + "\n")
        reading = read_trial_file(path, columns)
        assert reading.format_name == "OpenSesame"
        return reading.trials

    return read


def test_running_means_are_not_outcomes_and_none_is_a_miss(read_lines):
    trials = read_lines(
        "acc,avg_rt,correct,practice,response,response_time,subject_nr",
        "100,500,1,yes,z,500,1",
        "50,1250,0,no,None,2000,1",
        "66,1066,1,no,m,700,1",
    )
    assert trials["correct"].tolist() == [True, False, True]
    assert trials["phase"].tolist() == ["practice", "test", "test"]
    np.testing.assert_array_equal(trials["rt"], [0.5, np.nan, 0.7])


def test_a_script_score_replaces_undefined_ones(read_lines):
    trials = read_lines(
        "acc,accuracy,correct,response,response_time,subject_nr",
        "undefined,1,undefined,z,500,1",
        "undefined,0,undefined,m,700,1",
    )
    assert trials["correct"].tolist() == [True, False]


def test_a_later_rating_does_not_replace_the_scored_item(read_lines):
    lines = (
        "correct,correct_kb,correct_rating,response,response_kb,response_rating,"
        "response_time,response_time_kb,response_time_rating",
        "0,1,0,3,z,3,1500,500,1500",
        "0,0,0,4,m,4,1700,700,1700",
    )
    trials = read_lines(*lines)
    assert trials["correct"].tolist() == [True, False]
    assert trials["rt"].tolist() == [0.5, 0.7]
    assert read_lines(*lines, response="response_rating")["rt"].tolist() == [1.5, 1.7]


def test_values_that_an_item_keeps_after_its_block_are_not_trials(read_lines):
    trials = read_lines(
        "count_a,correct_a,response_a,response_time_a,count_b,correct_b,response_b,response_time_b",
        "0,1,z,500,NA,NA,NA,NA",
        "1,1,z,500,NA,NA,NA,NA",
        "1,1,z,500,0,0,m,700",
        "1,1,z,500,1,1,z,800",
    )
    assert trials["task"].tolist() == ["a", "a", "b", "b"]


def test_online_sessions_with_one_subject_number_are_separate_observers(read_lines):
    trials = read_lines(
        "correct,response,response_time,subject_nr,jatosStudyResultId",
        "1,z,500,0,11",
        "0,m,600,0,12",
    )
    assert trials["observer"].tolist() == ["11", "12"]


def test_scripted_trials_ignore_pause_screens_and_mark_a_practice_sequence(read_lines):
    rows = [
        f"{index % 2},z,{9000 + index // 4},space,{9000 + index // 4},{index // 4},{min(index, 2)}"
        for index in range(12)
    ]
    trials = read_lines(
        "accuracy,response,response_time,response_pause,response_time_pause,count_pause,"
        "count_practice_sequence",
        *rows,
    )
    assert trials["phase"].tolist() == ["practice"] * 3 + ["test"] * 9
    assert trials["correct"].mean() == 0.5
    assert "rt" not in trials
