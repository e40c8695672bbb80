import numpy as np
import pytest

import glancelab as gl
from glancelab.shape.landmark_files import read_landmark_set

SQUARE = [[0, 0], [2, 0], [2, 2], [0, 2]]
RECTANGLE = [[0, 0], [4, 0], [4, 2], [0, 2]]


def format_points(key, points):
    return f"{key}={len(points)}\n" + "".join(f"{x} {y}\n" for x, y in points)


def write_outlines(path, outlines, key="OUTLINES"):
    records = [f"LM=0\n{key}=1\n{format_points('POINTS', points)}" for points in outlines]
    path.write_text("".join(records))
    return path


def list_landmarks(path):
    return [(item.name, item.landmarks.tolist()) for item in read_landmark_set(path).specimens]


@pytest.mark.parametrize("key", ["OUTLINES", "CURVES"])
def test_curve_points_replace_absent_landmarks(tmp_path, key):
    path = write_outlines(tmp_path / "a.tps", [SQUARE, RECTANGLE], key)
    assert list_landmarks(path) == [("specimen 1", SQUARE), ("specimen 2", RECTANGLE)]
    assert "outlines serve as landmarks" in gl.shapes(path).notes[0]


def test_outlines_of_unequal_length_are_resampled(tmp_path):
    denser_square = [[0, 0], [0.5, 0], [1, 0], *SQUARE[1:]]
    landmark_set = read_landmark_set(write_outlines(tmp_path / "a.tps", [SQUARE, denser_square]))
    assert [item.landmarks.tolist() for item in landmark_set.specimens] == [SQUARE, SQUARE]
    assert "4 to 6 points" in landmark_set.notes[1]


def test_reversed_outline_is_named(tmp_path):
    path = write_outlines(tmp_path / "a.tps", [SQUARE, SQUARE[::-1], RECTANGLE])
    assert "specimen 2 run in the opposite direction" in read_landmark_set(path).notes[1]


def test_undigitized_specimens_are_named(tmp_path):
    path = tmp_path / "a.tps"
    path.write_text("LM=0\nID=a\nLM=0\nID=b\n")
    with pytest.raises(gl.GlancelabError, match="no specimen has landmarks"):
        gl.shapes(path)
    path.write_text(path.read_text() + format_points("LM", SQUARE))
    with pytest.raises(gl.GlancelabError, match="a has 0 landmarks, not 4"):
        gl.shapes(path)


def test_directory_specimens_are_named_after_their_files(tmp_path):
    (tmp_path / "leaf10.tps").write_text(format_points("LM", RECTANGLE) + "ID=0\n")
    (tmp_path / "leaf2.TPS").write_text(format_points("LM", SQUARE) + "ID=0\n")
    assert list_landmarks(tmp_path) == [("leaf2", SQUARE), ("leaf10", RECTANGLE)]


@pytest.mark.parametrize("summary", ["", "Total,,12,8\n", ",,12,8\n", "Sum,,12,8\nMean,,1.5,1\n"])
def test_long_table_ignores_float_spelling_and_summary_rows(tmp_path, summary):
    rows = [
        f"{specimen}{'.0' * (index == 1)},{index}{'.0' * (index == specimen)},{x},{y}\n"
        for specimen, points in ((1, SQUARE), (2, RECTANGLE))
        for index, (x, y) in enumerate(points)
    ]
    (tmp_path / "a.csv").write_text("id,landmark,x,y\n" + "".join(rows) + summary)
    assert list_landmarks(tmp_path / "a.csv") == [("1", SQUARE), ("2", RECTANGLE)]


def test_wide_table_excludes_totals_but_not_a_specimen_code(tmp_path):
    rows = [
        ",".join([name, *map(str, np.ravel(points))])
        for name, points in (("SD", SQUARE), ("b", RECTANGLE), ("TOTAL", np.add(SQUARE, RECTANGLE)))
    ]
    (tmp_path / "a.csv").write_text("\n".join(["id,x1,y1,x2,y2,x3,y3,x4,y4", *rows]))
    assert list_landmarks(tmp_path / "a.csv") == [("SD", SQUARE), ("b", RECTANGLE)]
    assert read_landmark_set(tmp_path / "a.csv").notes == ("Excluded 1 summary row: line 4.",)


def test_ids_that_restart_in_each_group_are_distinct(tmp_path):
    rows = [
        f"{sex},{specimen},{index},{x},{y}\n"
        for sex in "fm"
        for specimen in (1, 2)
        for index, (x, y) in enumerate(SQUARE)
    ]
    (tmp_path / "a.csv").write_text("sex,id,landmark,x,y\n" + "".join(rows))
    expected = [(name, SQUARE) for name in ("f 1", "f 2", "m 1", "m 2")]
    assert list_landmarks(tmp_path / "a.csv") == expected
