import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import glancelab as gl

FRAME = pd.DataFrame(
    {
        "subject": [1.0, 1.0, 2.0, 2.0],
        "condition": ["easy", "hard", "easy", "hard"],
        "acc": [1, np.nan, 0, 1],
        "RT": [500, np.nan, 750, 250],
    }
)
VECTORS = {name: column.to_numpy() for name, column in FRAME.items()}


def check_trials(trials):
    assert trials["observer"].tolist() == ["1", "1", "2", "2"]
    assert trials["correct"].tolist() == [True, False, False, True]
    assert trials["rt"].fillna(0).tolist() == [0.5, 0, 0.75, 0.25]


def make_struct_array(records):
    rows = [tuple(record.values()) for record in records]
    return np.array(rows, [(name, object) for name in records[0]])


MATLAB_LAYOUTS = {
    "loose vectors": VECTORS | {"screen": np.array([1920, 1080]), "accuracy": 0.5},
    "struct of columns": {"data": VECTORS},
    "struct array": {"trials": make_struct_array(FRAME.to_dict("records"))},
    "cell array": {"cells": np.array([FRAME.columns, *FRAME.to_numpy()], object)},
    "nested structs": {
        "study": {
            "design": {"subject": VECTORS["subject"]},
            "results": {"acc": VECTORS["acc"], "RT": VECTORS["RT"]},
        }
    },
    "struct per observer": {
        "data": make_struct_array(
            [
                {"subject": subject, "acc": rows["acc"].to_numpy(), "RT": rows["RT"].to_numpy()}
                for subject, rows in FRAME.groupby("subject")
            ]
        )
    },
    "matrix with names": {
        "data": FRAME[["subject", "acc", "RT"]].to_numpy(),
        "colheaders": np.array(["subject", "acc", "RT"], object),
    },
}


@pytest.mark.parametrize("layout", MATLAB_LAYOUTS)
def test_matlab_layouts_give_the_same_trials(tmp_path, layout):
    savemat(tmp_path / "a.mat", MATLAB_LAYOUTS[layout])
    check_trials(gl.read_trials(tmp_path / "a.mat"))


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"data": np.ones((4, 3))}, "one vector per column"),
        ({"first": VECTORS, "second": VECTORS}, "several variables"),
        (
            {"data": make_struct_array([{"acc": np.ones(4), "rt": np.ones(4)}] * 2)},
            "may identify observers",
        ),
    ],
)
def test_ambiguous_matlab_files_are_refused(tmp_path, variables, message):
    savemat(tmp_path / "a.mat", variables)
    with pytest.raises(gl.GlancelabError, match=message):
        gl.read_trials(tmp_path / "a.mat")


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.mat", b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM", "'-v7'"),
        ("a.mat", b"MATLAB", "not a readable MAT-file"),
        ("a.parquet", b"PAR1", "not a readable Parquet file"),
        ("a.ndjson", b'{"correct": 1}\n{"correct": ', "line 2"),
    ],
)
def test_unreadable_files_name_the_cause(tmp_path, name, contents, message):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(gl.GlancelabError, match=message):
        gl.read_trials(tmp_path / name)


def test_parquet_keeps_a_named_index(tmp_path):
    FRAME.astype({"condition": "category"}).set_index("subject").to_parquet(tmp_path / "a.parquet")
    check_trials(gl.read_trials(tmp_path))


def test_ndjson_is_a_table(tmp_path):
    FRAME.astype({"subject": int}).to_json(tmp_path / "a.ndjson", orient="records", lines=True)
    check_trials(gl.read_trials(tmp_path))


def test_a_dataframe_is_read_as_its_file_would_be():
    check_trials(gl.read_trials(FRAME))
    renamed = FRAME.rename(columns={"subject": "Who", "acc": "Hit"})
    check_trials(gl.read_trials(renamed, {"observer": "Who", "correct": "Hit"}))


def test_a_dataframe_does_not_pool_unnamed_observers():
    with pytest.raises(gl.GlancelabError, match="may identify observers"):
        gl.read_trials(pd.DataFrame({"rater": list("aabb"), "correct": True}))


def test_a_trial_table_passes_unchanged():
    trials = gl.read_trials(FRAME).assign(Extra=[[1], [2], [3], [4]])
    trials.loc[0, "correct"] = pd.NA
    pd.testing.assert_frame_equal(gl.read_trials(trials), trials)
