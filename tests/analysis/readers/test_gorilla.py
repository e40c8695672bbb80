"""Reading Gorilla's task data."""

import pytest

from glancelab.analysis.readers.registry import read_trial_file
from glancelab.data.tables.grid import NoHeaderError

BUILDER_1_HEADER = (
    "Event Index,Participant Private ID,Trial Number,Screen Name,Zone Type,Reaction Time,"
    "Response,Attempt,Correct,Timed Out,display,ANSWER\n"
)
BUILDER_1_ROWS = """\
1,7,BEGIN TASK,,,,,,0,,,
2,7,1,ask,response_keyboard,900,cat,1,1,,practice,cat
3,7,1,cross,timelimit_screen,500,,,0,,trial,dog
4,7,1,ask,content_audio,3,AUDIO STARTED,1,0,,trial,dog
5,7,1,ask,response_keyboard,600,cat,1,0,,trial,dog
6,7,1,ask,response_keyboard,800,dog,2,1,,trial,dog
7,7,1,rate,response_button_text,700,5,1,0,,trial,dog
8,7,2,ask,timelimit_screen,2000,,,0,1,trial,cat
9,7,3,ask,response_keyboard,400,cat,1,1,,trial,cat
10,7,3,ask,timelimit_screen,2000,,,0,,trial,cat
1,8,3,ask,response_keyboard,500,cat,1,1,,trial,cat
END OF FILE
"""


def read_text(tmp_path, text, **columns):
    path = tmp_path / "task.csv"
    path.write_text(text)
    return read_trial_file(path, columns).trials


@pytest.mark.parametrize("space", [" ", "."])
def test_a_trial_is_the_first_response_or_the_timeout_of_a_scored_screen(tmp_path, space):
    trials = read_text(tmp_path, BUILDER_1_HEADER.replace(" ", space) + BUILDER_1_ROWS)
    assert trials["phase"].tolist() == ["practice"] + ["test"] * 4
    assert trials["observer"].tolist() == ["7"] * 4 + ["8"]
    assert trials["truth"].tolist() == ["cat", "dog", "cat", "cat", "cat"]
    assert trials["rt"].fillna(0).tolist() == [0.9, 0.6, 0, 0.4, 0.5]


def test_user_columns_override_the_format(tmp_path):
    trials = read_text(tmp_path, BUILDER_1_HEADER + BUILDER_1_ROWS, observer="Trial Number")
    assert trials["observer"].tolist() == ["1", "1", "2", "3", "3"]


def test_task_builder_2_has_events_and_prefixed_spreadsheet_columns(tmp_path):
    text = """\
Event Index,Participant Private ID,Trial Number,Screen,Response Type,Response,Reaction Time,\
Correct,Spreadsheet: Answer,Spreadsheet: Condition
1,7,BEGIN,,info,BEGIN,,0,,
2,7,1,intro,continue,,9000,1,,
3,7,1,cross,timedOut,,500,0,f,easy
4,7,1,word,response,f,600,1,f,easy
5,7,2,word,response,j,700,0,f,hard
6,7,3,word,timedOut,,2000,0,j,hard
"""
    trials = read_text(tmp_path, text)
    assert trials["correct"].tolist() == [True, False, False]
    assert trials["condition"].tolist() == ["easy", "hard", "hard"]
    assert trials["truth"].tolist() == ["f", "f", "j"]


def test_ratings_have_no_accuracy_and_a_slider_gives_its_final_value(tmp_path):
    rows = "1,7,1,s,response_slider,300,20,1,0,,t,\n2,7,1,s,response_slider_endValue,900,60,2,0,,t,"
    trials = read_text(tmp_path, BUILDER_1_HEADER + rows)
    assert trials["response"].tolist() == ["60"]
    assert "correct" not in trials


def test_a_timeout_on_a_no_go_trial_is_correct(tmp_path):
    rows = """\
1,7,1,s,response_keyboard,300,go,1,1,,t,go
2,7,2,s,timelimit_screen,900,,,0,1,t,stop
3,7,3,s,timelimit_screen,900,,,0,1,t,go
4,7,4,s,response_keyboard,300,go,1,0,,t,stop
"""
    trials = read_text(tmp_path, BUILDER_1_HEADER + rows)
    assert trials["correct"].tolist() == [True, True, False, False]


def test_a_questionnaire_is_not_a_trial_file(tmp_path):
    with pytest.raises(NoHeaderError, match="questionnaire"):
        read_text(tmp_path, "Event Index,Participant Private ID,Question Key,Response\n1,7,age,20")
