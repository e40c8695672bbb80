"""Matching a trial table with its images."""

import numpy as np
import pandas as pd
import pytest
from samples import save_image

import glancelab as gl
from glancelab.analysis.identity.image_files import StimulusKey, match_image_files
from glancelab.observers.table_questions import make_table_questions


def write_files(directory, *names):
    for name in names:
        save_image(directory / name, np.zeros((4, 4), np.uint8))


@pytest.mark.parametrize(
    ("files", "keys", "expected"),
    [
        (["a/Cat1.PNG"], [("cat1.png",), ("cat1",)], ["a/Cat1.PNG"] * 2),
        (["a/cat1.png"], [(r"C:\lab\stimuli\cat1.png",)], ["a/cat1.png"]),
        (["a/1.png", "b/1.png"], [("old/b/1.png",)], ["b/1.png"]),
        (["a/1.png", "b/1.png"], [("1.png", "b"), ("1.png", "a")], ["b/1.png", "a/1.png"]),
        (["a/1.png", "b/1.png"], [("1.png", "cat", "b")], ["b/1.png"]),
        (["a/1.png", "b/2.png"], [("b/1.png",)], [None]),
        (["a/1.png"], [("1.png", "a"), ("1.png", "b")], ["a/1.png", None]),
        (["1.png"], [("1.png 0.1", "", "0.1"), ("1.png 0.2", "", "0.2")], [None, None]),
        (
            ["01_cop_dnn_c5_cat_10_n1_7.png", "02_cop_dnn_c9_cat_10_n1_7.png"],
            [("n1_7.png c9", "cat", "c9"), ("n1_7.png c1", "cat", "c1")],
            ["02_cop_dnn_c9_cat_10_n1_7.png", None],
        ),
    ],
)
def test_a_stimulus_matches_only_its_own_file(tmp_path, files, keys, expected):
    write_files(tmp_path, *files)
    keys = [StimulusKey(*key) for key in keys]
    paths = match_image_files(keys, tmp_path)
    assert [paths.get(key) for key in keys] == [name and tmp_path / name for name in expected]


def test_an_ambiguous_name_is_an_error_that_names_both_files(tmp_path):
    write_files(tmp_path, "edges/cat1.png", "filled/cat1.png")
    with pytest.raises(gl.GlancelabError, match=r"edges.cat1\.png and .*filled.cat1\.png"):
        match_image_files([StimulusKey("cat1.png", "cat")], tmp_path)


def test_two_paths_never_share_one_file(tmp_path):
    write_files(tmp_path, "1.png")
    with pytest.raises(gl.GlancelabError, match="both fit"):
        match_image_files([StimulusKey("blur/1.png"), StimulusKey("noise/1.png")], tmp_path)


def test_missing_images_are_counted_and_their_classes_remain_choices(tmp_path):
    write_files(tmp_path, "a.png", "b.png")
    table = pd.DataFrame(
        {
            "observer": np.repeat(["p1", "p2"], 3),
            "stimulus": ["a.png", "b.png", "c.png"] * 2,
            "truth": ["cat", "dog", "owl"] * 2,
            "response": ["cat", "timeout", "fox", "q", "timeout", "fox"],
            "correct": [1, 0, 0, 0, 0, 0],
        }
    )
    result = make_table_questions(gl.read_trials(table), tmp_path)
    assert (result.missing_trial_count, result.missing_stimuli) == (2, ("c.png",))
    assert result.questions["choices"].tolist() == ["cat|dog|fox|owl"] * 2
    assert result.trials["question"].tolist() == [0, 1, 0, 1]


def test_scored_keys_determine_the_truth_unless_they_are_counterbalanced(tmp_path):
    write_files(tmp_path, "a.png", "b.png", "c.png")
    table = pd.DataFrame(
        {"observer": "p1", "stimulus": list("abc"), "response": list("fjj"), "correct": [1, 1, 0]}
    )
    questions = make_table_questions(gl.read_trials(table), tmp_path).questions
    assert questions["truth"].tolist() == list("fjf")
    swapped = table.assign(observer="p2", response=list("jff"))
    with pytest.raises(gl.GlancelabError, match="correct response"):
        make_table_questions(gl.read_trials([table, swapped]), tmp_path)
