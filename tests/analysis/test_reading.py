import json

import numpy as np
import pandas as pd
import pytest
from designs import write_experiment
from samples import get_reference_path

import glancelab as gl

CLEAN = (
    "subject,truth,response,rt,contrast\ns1,cat,cat,0.5,0.25\ns1,dog,cat,1.25,0.5\n007,dog,,,0.5\n"
)


def read(tmp_path, text, name="a.csv", **columns):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return gl.read_trials(tmp_path / name, columns)


def test_a_plain_table(tmp_path):
    trials = read(tmp_path, CLEAN)
    assert trials["correct"].tolist() == [True, False, False]
    assert trials["observer"].tolist() == ["s1", "s1", "007"] and trials["rt"][1] == 1.25


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: '"Accuracy" in study 1\n\n' + text.replace("\ns1", "\n,,,,\ns1"),
        lambda text: text.replace("subject,truth,response,rt", "Subject,TRUTH, Response ,RT"),
        lambda text: text.replace("cat,cat", "cat,CAT").replace(",", "\t"),
        lambda text: (
            text.replace(",rt,", ",rt_ms,").replace("0.5,0.25", "500,0.25").replace("1.25", "1250")
        ),
        lambda text: text.replace("dog,,,", "dog,NA,NA,"),
    ],
)
def test_as_people_save_it(tmp_path, change):
    pd.testing.assert_frame_equal(read(tmp_path, change(CLEAN)), read(tmp_path, CLEAN))


def test_a_workbook(tmp_path):
    rows = [
        ["My study", *[""] * CLEAN.splitlines()[0].count(",")],
        *(line.split(",") for line in CLEAN.splitlines()),
    ]
    rows[2][3] = 0.5
    pd.DataFrame(rows).to_excel(tmp_path / "a.xlsx", header=False, index=False)
    pd.testing.assert_frame_equal(gl.read_trials(tmp_path / "a.xlsx"), read(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("correct,rt\n1,40\n0,60\n", "could be seconds or milliseconds.*'rt_ms': 'rt'"),
        ('correct,rt\n1,"1,250"\n', "decimals or thousands"),
        ("correct,rt\n1,quick\n", "line 2: the rt 'quick'"),
        ("correct,rt\n2,1\n", "neither true nor false"),
        ("acc,corr\n1,0\n", "columns=.'correct': 'corr'"),
        ("truth,response\ncat,f\n", "no column links them"),
        ("subject,correct\nS1,1\ns1,0\n", "letter case"),
        ("truth,response\ncat,cat\ncat.,cat\n", "full stop"),
        ("truth,response\ncat,cat\nｃａｔ,cat\n", "letter form"),
        ("hit,latency\n1,2\n", "columns=.'correct': 'NAME'"),
        ("level,n_correct,n_trials\n1,5,4\n", "line 2: n_correct"),
        ("level,n_correct,n_trials\n1,5,1e12\n", "over the limit"),
        ("correct,rt\n", "no trials"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, text, cause):
    with pytest.raises(gl.GlancelabError, match=cause):
        read(tmp_path, text)


def test_columns_by_role(tmp_path):
    trials = read(tmp_path, "Who,Hit,Time\na,yes,40\n", observer="who", correct="Hit", rt_ms="Time")
    assert trials.loc[0, ["observer", "correct", "rt"]].tolist() == ["a", True, 0.04]


def test_jspsych_and_nested_psychopy_loops(tmp_path):
    screens = [
        {"rt": 9, "subject": "x"},
        {"rt": 80, "correct": True},
        {"rt": None, "correct": False},
    ]
    text = json.dumps([screen | {"trial_type": "a", "trial_index": 0} for screen in screens])
    trials = read(tmp_path, text, "a.json")
    assert trials["observer"].tolist() == ["x", "x"] and trials["rt"][0] == 0.08
    text = (
        "blocks.thisN,trials.thisN,k.keys,k.corr,k.rt,\n0,0,['a'],1,[0.5],\n0,1,None,0,,\n0,,,,,\n"
    )
    trials = read(tmp_path, text)
    assert trials["task"].tolist() == ["trials"] * 2 and trials["response"].isna().tolist() == [
        False,
        True,
    ]
    assert (trials["response"][0], trials["rt"][0]) == ("a", 0.5)


def test_our_own_table_comes_back_and_is_not_counted_twice(tmp_path, image_directory):
    written = gl.run(
        write_experiment(tmp_path, "masked-choice", image_directory),
        "simulated",
        tmp_path / "a.csv",
    )
    shared = ["observer", "stimulus", "truth", "correct", "rt", "duration_ms", "choices", "voided"]
    pd.testing.assert_frame_equal(
        gl.read_trials(tmp_path / "a.csv")[shared], written[shared], check_dtype=False
    )
    (tmp_path / "b.csv").write_bytes((tmp_path / "a.csv").read_bytes())
    assert len(gl.read_trials([tmp_path / "a.csv", tmp_path / "b.csv"])) == len(written)
    assert len(gl.read_trials([written, tmp_path / "b.csv"])) == len(written)


def test_real_files():
    def read_one(name):
        return gl.read_trials(get_reference_path("trials") / name)

    serial = read_one("jspsych-serial-rt.json")
    assert (len(serial), serial["correct"].sum()) == (40, 39)
    assert serial["rt"].mean() == pytest.approx(1.191775)
    analysis = gl.analyze(read_one("jspsych-flanker_v6.3_1.csv"))
    assert analysis["accuracy"].loc[0, ["n_correct", "trials"]].tolist() == [59, 60]
    assert analysis["response time"]["mean"][0] == pytest.approx(0.4829, abs=5e-5)
    stroop = read_one("psychopy-stroop_1.csv")
    assert stroop["task"].value_counts().tolist() == [120, 24, 12] and stroop["session"][0] == "001"
    test = stroop[stroop["task"] == "trials_test"]
    assert test["correct"].all() and test["rt"].mean() == pytest.approx(1.21535, abs=5e-6)
    np.testing.assert_allclose(
        gl.analysis.response_times(test, "congruent")["mean"], [1.287, 1.143], atol=5e-4
    )
    fit = gl.analyze(read_one("psignifit-example_2afc.csv"))["thresholds"].iloc[0]
    assert (fit["threshold"], fit["width"]) == pytest.approx((0.004648, 0.004659), abs=1e-6)
