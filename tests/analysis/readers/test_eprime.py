"""E-Prime's text logs and E-DataAid's exports."""

import numpy as np
import pytest

from glancelab.analysis.readers.registry import read_trial_file
from glancelab.errors import GlancelabError

HEADER = "*** Header Start ***\nLevelName: Session\nExperiment: E\nSubject: 7\n*** Header End ***\n"


def make_frame(level, attributes):
    lines = [f"Level: {level}", "*** LogFrame Start ***"]
    lines += [f"{name}: {value}" for name, value in attributes.items()]
    lines.append("*** LogFrame End ***")
    return "".join("\t" * (level - 1) + line + "\n" for line in lines)


def make_trial(response, rt):
    outcome = {"T.ACC": int(response == "f"), "T.RT": rt, "T.RESP": response, "T.CRESP": "f"}
    return make_frame(3, {"Procedure": "TrialProc", **outcome})


@pytest.fixture
def read_text(tmp_path):
    def read(text, **columns):
        path = tmp_path / "data.txt"
        path.write_text(text, encoding="utf-16", newline="\r\n")
        return read_trial_file(path, columns)

    return read


@pytest.fixture
def read_export(read_text):
    def read(*lines, **columns):
        return read_text("\n".join(lines).replace(",", "\t") + "\n", **columns).trials

    return read


def test_trials_inherit_from_the_block_frame_that_follows_them(read_text):
    reading = read_text(
        HEADER
        + make_trial("j", 900)
        + make_frame(2, {"Procedure": "PracProc", "Condition": "easy"})
        + make_trial("f", 500)
        + make_trial("", 0)
        + make_frame(2, {"Procedure": "BlockProc", "Condition": "hard"})
        + make_frame(1, {"Experiment": "E", "Subject": 7})
    )
    trials = reading.trials
    assert trials["observer"].tolist() == ["7"] * 3
    assert trials["phase"].tolist() == ["practice", "test", "test"]
    assert trials["condition"].tolist() == ["easy", "hard", "hard"]
    assert trials["correct"].tolist() == [False, True, False]
    np.testing.assert_array_equal(trials["rt"], [0.9, 0.5, np.nan])


def test_a_truncated_log_keeps_its_complete_frames_with_a_note(read_text):
    reading = read_text(HEADER + make_trial("f", 500) + make_trial("f", 600)[:-30])
    assert reading.trials["rt"].tolist() == [0.5]
    assert any("aborted" in note for note in reading.notes)


@pytest.mark.parametrize(
    ("text", "message"), [("", "before its first trial"), (make_frame(99, {}), "line 7")]
)
def test_a_faulty_log_is_refused(read_text, text, message):
    with pytest.raises(GlancelabError, match=message):
        read_text(HEADER + text)


def test_an_export_has_a_file_name_line_level_suffixes_and_practice(read_export):
    trials = read_export(
        "C:\\data\\merged.emrg2",
        "ExperimentName,Subject,Session,Running[Block],T.ACC[Trial],T.RESP[Trial],T.RT[Trial]",
        "E,1,1,PracList,0,j,900",
        "E,1,1,MainList,1,f,500",
        "E,1,1,Rest,NULL,NULL,NULL",
        "E,2,1,MainList,0,j,700",
    )
    assert trials["phase"].tolist() == ["practice", "test", "test"]
    assert trials["rt"].tolist() == [0.9, 0.5, 0.7]


def test_accuracy_without_a_right_response_is_not_a_score(read_export):
    trials = read_export("Subject,R.ACC,R.CRESP,R.RESP,R.RT", "1,0,,3,900", "1,1,,,0", "1,0,,4,800")
    assert len(trials) == 3
    assert "correct" not in trials


def test_an_empty_right_response_among_others_is_a_no_go_trial(read_export):
    trials = read_export(
        "Subject,T.ACC,T.CRESP,T.RESP,T.RT", "1,1,b,b,400", "1,1,,,0", "1,0,,b,300"
    )
    assert trials["truth"].tolist() == ["b", "none", "none"]
    assert trials["correct"].tolist() == [True, True, False]


def test_objects_of_outer_levels_count_once(read_export):
    lines = (
        "Subject,Intro.RESP,Intro.RT,Block,Q.ACC,Q.RESP,Q.RT,Trial,T.ACC,T.RESP,T.RT",
        "1,x,9000,1,1,y,2000,1,1,f,500",
        "1,x,9000,1,1,y,2000,2,0,j,600",
        "1,x,9000,2,0,n,3000,1,1,f,700",
        "1,x,9000,2,0,n,3000,2,1,f,800",
    )
    assert read_export(*lines)["task"].value_counts().to_dict() == {"t": 4, "q": 2}
    assert read_export(*lines, correct="T.ACC")["rt"].tolist() == [0.5, 0.6, 0.7, 0.8]
