import json

import pytest

import glancelab as gl


def make_t_shape(half_width):
    """Return a T whose bar and stem have equal areas, and which two people cut between them."""
    left = 6 - half_width
    right = 6 + half_width
    top = 12 + 2 * half_width
    bar_points = [[0, 12], [0, top], [12, top], [12, 12]]
    stem_points = [[right, 12], [right, 0], [left, 0], [left, 12]]
    bar_triangles = [[0, 1, 7], [1, 2, 7], [2, 4, 7], [2, 3, 4]]
    stem_triangles = [[4, 5, 6], [4, 6, 7]]
    return {
        "points": bar_points + stem_points,
        "triangles": bar_triangles + stem_triangles,
        "annotations": ["000011", "111100"],
    }


def test_the_parts_study_matches_the_closed_form_for_two_equal_parts(tmp_path):
    for name, half_width in (("thick", 1.5), ("thin", 1)):
        (tmp_path / f"{name}.json").write_text(json.dumps({name: make_t_shape(half_width)}))
    findings = gl.reproduce("parts", data=tmp_path)
    rows = {row.measure: row for row in findings.rows}
    assert findings.summary.startswith("2 shapes of 2 classes")
    for subset in ("all classes", "the later half"):
        assert rows[f"Median F, {subset}: people"].measured == 1
        assert rows[f"Median F, {subset}: people"].published == 0.84
        assert rows[f"Median F, {subset}: convexity"].measured > 0.9
    # Without a cut, pair precision is 1/2 and recall is 1.
    assert rows["Median F, all classes: no cut"].measured == pytest.approx(2 / 3, abs=0.01)


def test_the_parts_study_names_the_files_that_it_needs(tmp_path):
    with pytest.raises(gl.GlancelabError, match="parts needs data: a directory with the JSON"):
        gl.reproduce("parts", data=tmp_path)
