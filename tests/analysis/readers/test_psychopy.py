"""PsychoPy's and PsychoJS's trial-by-trial files."""

import numpy as np
import pytest

from glancelab.analysis.readers.registry import read_trial_file
from glancelab.errors import GlancelabError


@pytest.fixture
def read_lines(tmp_path):
    def read(*lines, **columns):
        path = tmp_path / "data.csv"
        path.write_text("\n".join(lines) + "\n")
        reading = read_trial_file(path, columns)
        assert reading.format_name == "PsychoPy"
        return reading.trials

    return read


@pytest.mark.parametrize("columns", [{}, {"correct": "trials.key.corr"}, {"rt_s": "key.rt"}])
def test_columns_with_and_without_a_loop_prefix_are_one_task(read_lines, columns):
    trials = read_lines(
        "trials.thisN,key.keys,key.corr,key.rt,trials.key.keys,trials.key.corr,trials.key.rt",
        "0,f,1,0.5,f,1,0.5",
        "1,None,0,,None,0,",
        **columns,
    )
    assert trials["task"].tolist() == ["trials", "trials"]
    assert trials["correct"].tolist() == [True, False]
    np.testing.assert_array_equal(trials["rt"], [0.5, np.nan])


def test_an_outer_loop_marks_practice(read_lines):
    trials = read_lines(
        "pracBlocks.thisN,inner.thisN,main.thisN,key.keys,key.corr,key.rt",
        "0,0,,f,0,0.9",
        "0,,,,,",
        ",,0,f,1,0.5",
    )
    assert trials["task"].tolist() == ["inner", "main"]
    assert trials["phase"].tolist() == ["practice", "test"]


def test_an_unscored_keyboard_keeps_its_misses_and_omits_prompts(read_lines):
    trials = read_lines(
        "trials.thisN,start.keys,start.rt,key.keys,key.rt,next.keys,next.rt,corrAns",
        ",space,4,,,,,",
        "0,,,f,0.5,space,2,f",
        "1,,,None,,space,2,f",
        "2,,,j,0.7,space,2,j",
    )
    assert trials["correct"].tolist() == [True, False, True]
    assert trials["rt"].mean() == pytest.approx(0.6)


def test_psychojs_blank_rows_are_misses_and_first_row_instructions_are_omitted(read_lines):
    trials = read_lines(
        "start.keys,start.rt,key.keys,key.rt,trials.thisN,trials.ran",
        "space,4,space,0.5,0,1",
        ",,space,0.7,1,1",
        ",,,,2,1",
    )
    np.testing.assert_array_equal(trials["rt"], [0.5, 0.7, np.nan])


@pytest.mark.parametrize("keys", ["['a', 'b']", "[u'a', u'b']", '[""a"",""b""]'])
def test_the_first_of_several_presses_is_the_response(read_lines, keys):
    trials = read_lines("t.thisN,key.keys,key.rt", f'0,"{keys}","[np.float64(0.5), 0.9]"')
    assert (trials["response"][0], trials["rt"][0]) == ("a", 0.5)


def test_interleaved_and_repeated_staircases_are_separate(read_lines):
    trials = read_lines(
        "s.thisN,s.label,s.intensity,s.response,key.keys,key.rt",
        "0,low,0.1,0,f,0.5",
        "1,high,0.8,1,j,0.6",
        "2,low,0.2,1,j,0.7",
        "0,low,0.1,1,f,0.8",
    )
    assert trials["staircase"].factorize()[0].tolist() == [0, 1, 0, 2]
    assert trials["level"].tolist() == [0.1, 0.8, 0.2, 0.1]
    assert trials["correct"].tolist() == [False, True, True, True]
    assert trials["rt"].tolist() == [0.5, 0.6, 0.7, 0.8]


@pytest.mark.parametrize(
    ("header", "first_row", "second_row"),
    [
        ("slider.response,slider.rt", "yes,0.5", "no,0.7"),
        ("m.leftButton,m.time,m.clicked_name", "[1],[0.5],['yes']", "[1],[0.7],['no']"),
        ("yes.numClicks,yes.timesOn,no.numClicks,no.timesOn", "1,[0.5],0,", "0,,1,[0.7]"),
    ],
)
def test_sliders_mice_and_buttons_give_responses(read_lines, header, first_row, second_row):
    trials = read_lines(f"t.thisN,{header}", f"0,{first_row}", f"1,{second_row}")
    assert trials["response"].tolist() == ["yes", "no"]
    assert trials["rt"].tolist() == [0.5, 0.7]


def test_a_mouse_saved_on_every_frame_has_no_response_time(read_lines):
    trials = read_lines("t.thisN,m.leftButton,m.time,m.clicked_name", '0,"[0, 1]","[0.01, 0.02]",a')
    assert "rt" not in trials


def test_a_conditions_column_named_correct_is_the_right_response(read_lines):
    trials = read_lines("correct,t.thisN,key.keys,key.corr", "y,0,y,1", "n,1,n,1", "n,2,y,0")
    assert trials["truth"].tolist() == ["y", "n", "n"]
    assert trials["correct"].tolist() == [True, True, False]


def test_a_score_from_code_uses_the_keyboard_times(read_lines):
    trials = read_lines("t.thisN,key.keys,key.rt,accuracy", "0,f,0.5,1", "1,j,0.7,0")
    assert trials["correct"].tolist() == [True, False]
    assert trials["rt"].tolist() == [0.5, 0.7]


def test_conflicting_scores_are_refused_until_one_is_selected(read_lines):
    lines = ("t.thisN,key.keys,key.corr,accuracy", "0,f,1,0", "1,j,0,1", "2,j,1,1")
    with pytest.raises(GlancelabError, match=r"columns=.'correct': 'key\.corr'"):
        read_lines(*lines)
    assert read_lines(*lines, correct="accuracy")["correct"].tolist() == [False, True, True]
    assert read_lines(*lines, correct="key.corr")["correct"].tolist() == [True, False, True]


def test_naming_a_column_selects_an_unscored_component(read_lines):
    lines = ("t.thisN,corrAns,key.keys,key.corr,c.keys,c.rt", "0,f,f,1,1,2", "1,f,j,0,4,3")
    assert read_lines(*lines)["response"].tolist() == ["f", "j"]
    ratings = read_lines(*lines, response="c.keys")
    assert ratings["rt"].tolist() == [2, 3]
    assert "correct" not in ratings


def test_a_file_without_responses_lists_its_columns(read_lines):
    with pytest.raises(GlancelabError, match=r"found no responses.*t\.thisN, word"):
        read_lines("t.thisN,word", "0,a")


def test_a_session_aborted_at_the_instructions_has_no_trials(read_lines):
    with pytest.raises(GlancelabError, match="found no responses"):
        read_lines("begin.keys,begin.rt,participant", "space,1.2,p1")


def test_a_summary_file_is_refused_with_the_file_to_give(read_lines):
    with pytest.raises(GlancelabError, match="trial-by-trial CSV"):
        read_lines("n,key.corr_mean,key.corr_raw,,order", "2,0.5,1,0,0", correct="key.corr_raw")


def test_prefixed_columns_are_merged_without_loop_counters(read_lines):
    assert len(read_lines("key.keys,key.corr,t.key.keys,t.key.corr", "f,1,f,1", "j,0,j,0")) == 2
