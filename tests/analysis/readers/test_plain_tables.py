import codecs
import csv
import io
import json
import re
import shlex
import warnings

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import glancelab as gl
from glancelab.analysis.readers import registry
from glancelab.cli import app
from glancelab.data.tables.csv_output import format_csv

ROWS = [
    ["subject", "condition", "truth", "response", "rt"],
    ["s1", "éclairé", "cat", "cat", "0.5"],
    ["s1", "masqué", "dog", "cat", "1.25"],
    ["s2", "éclairé", "dog", "", ""],
    ["s2", "masqué", "cat", "cat", "0.75"],
]


def read_text(directory, text, **columns):
    (directory / "a.csv").write_text(text, encoding="utf-8")
    return gl.read_trials(directory / "a.csv", columns)


@settings(max_examples=60, deadline=None)
@given(
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    change_case=st.sampled_from([str, str.upper, str.title]),
    missing=st.sampled_from(["", "NA", "NaN", "null"]),
    decimal_mark=st.sampled_from(".,"),
    has_title=st.booleans(),
    has_index=st.booleans(),
    order=st.permutations(range(5)),
)
def test_saving_again_keeps_the_trials(tmp_path_factory, **style):
    rows = [list(map(style["change_case"], ROWS[0]))] + [
        [cell.replace(".", style["decimal_mark"]) or style["missing"] for cell in row]
        for row in ROWS[1:]
    ]
    rows = [[row[index] for index in style["order"]] for row in rows]
    if style["has_index"]:
        rows = [[index or "", *row] for index, row in enumerate(rows)]
    if style["has_title"]:
        rows = [["Accuracy in study 1"], [], *rows, []]
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=style["separator"],
        lineterminator=style["line_end"],
        quoting=style["quoting"],
    ).writerows(rows)
    path = tmp_path_factory.mktemp("saved") / "a.csv"
    path.write_bytes(text.getvalue().encode(style["encoding"]))
    trials = gl.read_trials(path)
    assert trials["observer"].tolist() == ["s1", "s1", "s2", "s2"]
    assert trials["condition"].tolist() == ["éclairé", "masqué"] * 2
    assert trials["correct"].tolist() == [True, False, False, True]
    assert trials["rt"].fillna(0).tolist() == [0.5, 1.25, 0, 0.75]


@pytest.mark.parametrize("separator", " ,;\t")
def test_row_names_from_r_do_not_shift_columns(tmp_path, separator):
    text = '"subject" "correct" "rt"\n"1" "a" TRUE 0.5\n"2" "b" FALSE NA\n'
    trials = read_text(tmp_path, text.replace(" ", separator))
    assert trials[["observer", "correct"]].to_numpy().tolist() == [["a", True], ["b", False]]


@pytest.mark.parametrize("header", ["Participant Private ID", "rater", "Kid's ID", "$ id", "S"])
def test_advice_on_observer_columns_works_in_a_shell(tmp_path, header):
    text = f"{header},correct\n" + "4,1\n" * 3 + "9,0\n" * 3
    with pytest.raises(gl.GlancelabError, match="may identify observers") as error:
        read_text(tmp_path, text)
    (argument,) = shlex.split(re.search("Give --column (.*), or", str(error.value))[1])
    trials = read_text(tmp_path, text, observer=argument.removeprefix("observer="))
    assert trials["observer"].unique().tolist() == ["4", "9"]
    assert read_text(tmp_path, text, observer="none")["observer"].nunique() == 1


def test_interleaved_observers_are_not_pooled(tmp_path):
    with pytest.raises(gl.GlancelabError, match="may identify observers"):
        read_text(tmp_path, "participant_label,correct\n" + "4,1\n9,0\n" * 3)


@pytest.mark.parametrize(
    "miss", ["NA,NA,NA", ",,", "timeout,,3", ",-1,0", "NA,NA,3", ",timeout,", ",0,0"]
)
def test_a_timeout_is_a_miss_without_a_time(tmp_path, miss):
    trials = read_text(tmp_path, f"trial,response,correct,rt\n1,f,1,0.5\n2,{miss}\n3,j,0,0.7\n")
    assert trials["correct"].tolist() == [True, False, False]
    assert trials["rt"].mean() == pytest.approx(0.6)


def test_a_timeout_flag_keeps_the_trial_and_a_screen_name_drops_the_row(tmp_path):
    rows = ["screen,timed_out,correct,rt", *["probe,0,1,0.5"] * 4, "probe,1,,", "break,0,,"]
    assert read_text(tmp_path, "\n".join(rows))["correct"].tolist() == [True] * 4 + [False]


def test_detection_outcomes_are_scores(tmp_path):
    trials = read_text(tmp_path, "trial,acc\n1,Hit\n2,miss\n3,FA\n4,CR\n")
    assert trials["correct"].tolist() == [True, False, False, True]


def test_signed_scores_are_read(tmp_path):
    assert read_text(tmp_path, "trial,acc\n1,1.0\n2,-1.0\n")["correct"].tolist() == [True, False]


def test_a_correct_column_that_holds_the_right_key_is_the_truth(tmp_path):
    text = "correct,response\nf,f\nj,f\nj,j\n"
    assert read_text(tmp_path, text)["correct"].tolist() == [True, False, True]
    with pytest.raises(gl.GlancelabError, match="--column truth=correct"):
        read_text(tmp_path, text.replace("f", "y").replace("j", "n"))


@pytest.mark.parametrize(
    ("header", "first", "second", "trial_count"),
    [
        ("phase", "prac", "main", 2),
        ("block", "Warm-up", "1", 2),
        ("is_practice", "TRUE", "FALSE", 2),
        ("practice", "practice", "", 2),
        ("task", "train_vs_car", "cat_vs_dog", 3),
        ("condition", "warm", "cold", 3),
    ],
)
def test_only_practice_is_dropped(tmp_path, header, first, second, trial_count):
    trials = read_text(tmp_path, f"{header},correct\n{first},0\n{second},1\n{second},1\n")
    assert trials.attrs["reading"]["trial_count"] == trial_count


def test_a_training_group_is_not_dropped_as_practice(tmp_path):
    text = "subject,training,correct\n" + "a,1,1\n" * 2 + "b,0,1\n" * 2
    with pytest.raises(gl.GlancelabError, match="--column phase=none"):
        read_text(tmp_path, text)
    assert read_text(tmp_path, text, phase="none").attrs["reading"]["observer_count"] == 2


def test_total_rows_are_dropped_but_a_stimulus_word_is_not(tmp_path):
    trials = read_text(tmp_path, "subject,correct,rt\na,1,0.5\nb,1,0.7\nTotal,2,\nMean,1,0.6\n")
    assert trials["observer"].tolist() == ["a", "b"]
    assert trials.attrs["reading"]["dropped_rows"] == {"total or mean": 2}
    assert len(read_text(tmp_path, "word,correct\nkind,1\nmean,0\n")) == 2


def test_a_parse_error_names_its_line(tmp_path):
    with pytest.raises(gl.GlancelabError, match="line 3: a quoted cell"):
        read_text(tmp_path, 'word,correct\na,1\n"b,1\nc,0\n')


def test_a_directory_skips_earlier_outputs_and_empty_files(tmp_path):
    read_text(tmp_path, "subject,correct\na,1\na,0\n")
    (tmp_path / "aborted.csv").write_text("subject,correct\n")
    gl.analyze(tmp_path, output=tmp_path / "results", jobs=1)
    trials = gl.read_trials(tmp_path)
    assert len(trials) == 2
    assert "aborted.csv" in trials.attrs["notes"][0]
    assert "earlier outputs" in trials.attrs["notes"][1]


def test_the_reading_is_shown_in_the_terminal_report_and_json(tmp_path):
    read_text(tmp_path, "Subject,phase,Acc,RT\na,practice,0,900\na,test,1,500\nb,test,0,700\n")
    arguments = ["analyze", str(tmp_path / "a.csv"), "--report", str(tmp_path / "r.html")]
    terminal = CliRunner().invoke(app, arguments).output
    for text in (" ".join(terminal.split()), (tmp_path / "r.html").read_text(encoding="utf-8")):
        assert "observer=Subject; correct=Acc; rt=RT (in milliseconds)" in text
        assert "Found 2 observers and 2 trials." in text
        assert "Dropped rows: 1 (practice)." in text
    reading = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)["reading"]
    assert reading["layouts"][0]["time_unit"] == "ms"
    assert reading["dropped_rows"] == {"practice": 1}


@pytest.mark.parametrize("options", [{"log": True}, {"sigmoid": "weibull"}])
def test_a_level_of_zero_does_not_change_a_log_fit(options):
    counts = {0: 10, 0.02: 11, 0.04: 12, 0.08: 15, 0.16: 18, 0.32: 20}
    trials = pd.DataFrame(
        {"level": level, "correct": index < count}
        for level, count in counts.items()
        for index in range(20)
    )
    options = {**options, "guess": 0.5}
    actual = gl.analyze(trials, settings=options, jobs=1)["thresholds"]
    expected = gl.analyze(trials[trials["level"] > 0], settings=options, jobs=1)["thresholds"]
    assert actual["threshold"][0] == pytest.approx(expected["threshold"][0])


def test_a_registered_reader_finds_its_files(tmp_path, monkeypatch):
    class RigReader:
        name = "our rig"

        def recognize(self, file):
            return file.has_header(lambda names: "rig" in names)

        def read(self, file):
            table = file.read_table(lambda names: "rig" in names, "the column rig")
            rows = gl.analysis.TrialRows(table, {"correct": "outcome", "rt": "lick"})
            return gl.analysis.ParsedFile([rows], time_unit="ms")

    monkeypatch.setattr(registry, "_user_readers", [])
    monkeypatch.setattr(registry, "_suffixes", set())
    gl.analysis.register_reader(RigReader(), suffixes=[".log"])
    (tmp_path / "a.log").write_text("rig,outcome,lick\n2,1,40\n")
    trials = gl.read_trials(tmp_path)
    assert trials["rt"].tolist() == [0.04]
    assert trials.attrs["reading"]["layouts"][0]["format"] == "our rig"


def test_csv_for_excel_marks_its_encoding_and_escapes_formulas():
    contents = format_csv(pd.DataFrame({"a": ["é", "=1+1", "-2"]})).encode()
    assert contents == codecs.BOM_UTF8 + "a\r\né\r\n'=1+1\r\n-2\r\n".encode()


def test_a_column_that_changes_where_trial_numbers_restart_is_not_pooled(tmp_path):
    rows = [f"{code},{trial},1" for code in ("ab", "cd", "ef") for trial in range(1, 5)]
    (tmp_path / "a.csv").write_text("\n".join(["label,trialnum,acc", *rows]))
    with pytest.raises(gl.GlancelabError, match="--column observer=label"):
        gl.read_trials(tmp_path / "a.csv")


def test_a_data_row_that_holds_a_role_name_is_not_the_header(tmp_path):
    (tmp_path / "a.csv").write_text("mode,key,time\nspeed,f,0.4\naccuracy,j,0.6\nspeed,j,0.5\n")
    with pytest.raises(gl.GlancelabError, match="Its columns are: mode, key, time"):
        gl.read_trials(tmp_path / "a.csv")


def test_responses_and_times_are_read_without_scores(tmp_path):
    (tmp_path / "a.csv").write_text("resp,rt_ms\nf,400\nj,500\nj,20000\n")
    trials = gl.read_trials(tmp_path / "a.csv")
    assert trials["rt"].tolist() == [0.4, 0.5, 20]
    assert "Kept 1 time in rt_ms of over 10 times the median" in trials.attrs["notes"][1]
    assert "there is no accuracy" in trials.attrs["notes"][0]


def test_a_wide_table_raises_no_library_warning(tmp_path):
    header = ",".join(["correct", *(f"variable{index}" for index in range(150))])
    (tmp_path / "a.csv").write_text(
        header + "".join(f"\n{n % 2}" + f",x{n}" * 150 for n in range(9))
    )
    with warnings.catch_warnings(action="error"):
        assert gl.analyze(tmp_path / "a.csv")["accuracy"]["trials"].tolist() == [9]
