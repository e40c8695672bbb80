"""Counts per level, as psignifit takes them."""

import pytest

from glancelab.analysis.readers.registry import read_trial_file
from glancelab.errors import GlancelabError


@pytest.fixture
def read_text(tmp_path):
    def read(text, name="counts.csv", **columns):
        (tmp_path / name).write_text(text)
        return read_trial_file(tmp_path / name, columns).trials

    return read


@pytest.mark.parametrize(
    "text",
    [
        "0.5,3,6\n1.5,4,4\n",
        "Pilot\n\n0,5;3;6\n\n1,5;4;4\n",
        "  5.0e-01  3.0e+00  6.0e+00\n  1.5e+00  4.0e+00  4.0e+00\n",
        "level,n_correct,n_trials\n0.5,3,6\n1.5,4,4\n",
        "contrast,nCorrect,nTotal\n0.5,3,6\n1.5,4,4\n",
    ],
)
def test_counts_become_single_trials(read_text, text):
    trials = read_text(text)
    assert trials["level"].tolist() == [0.5] * 6 + [1.5] * 4
    assert trials.groupby("level")["correct"].sum().tolist() == [3, 4]
    assert "guess_rate" not in trials


def test_the_file_name_gives_the_guess_rate(read_text):
    assert set(read_text("1,3,6\n2,4,4\n", "s1_4AFC.csv")["guess_rate"]) == {0.25}


def test_the_user_can_name_the_columns(read_text):
    trials = read_text("x,k,m\n1,3,6\n", level="x", n_correct="k", n_trials="m")
    assert trials["correct"].tolist() == [True] * 3 + [False] * 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,3,6\n2,4,4\n3,9,4\n", "line 3: n_correct should be a whole number"),
        ("level,n_correct,n_trials\n1,0.5,6\n", "line 2: n_correct should be a whole number"),
        ("level,n_correct,n_trials\n1,3,1e12\n", "over the limit"),
        (",3,6\n2,4,4\n3,4,4\n", "line 1"),
        ("1,1,523\n2,2,610\n3,1,480\n", "no header"),
    ],
)
def test_values_that_are_not_counts_are_refused(read_text, text, message):
    with pytest.raises(GlancelabError, match=message):
        read_text(text)
