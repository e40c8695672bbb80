from itertools import product

import numpy as np
import pytest
import shapely
from command_line import run_command, run_json_command
from samples import get_reference_path, save_image

import glancelab as gl
from glancelab.shape.chords import Chords
from glancelab.shape.outlines import as_pairs, extract_outline
from glancelab.shape.parts import METHODS

Y, X = np.indices((120, 260))
LEFT, RIGHT = (np.hypot(X - x, Y - 60) < 48 for x in (70, 190))
DUMBBELL = LEFT | RIGHT | (np.hypot(X - 130, 0.1 * (Y - 60)) < 20) & (abs(Y - 60) < 9)


@pytest.mark.parametrize("method", METHODS)
def test_a_convex_shape_has_one_part(method):
    for mask in (LEFT, (abs(X - 100) < 80) & (abs(Y - 60) < 20)):
        np.testing.assert_array_equal(gl.shape.segment_parts(mask, method), mask)


@pytest.mark.parametrize("method", ["learned", "convexity", "minima", "necks", "short-cuts"])
def test_a_dumbbell_is_cut_at_its_neck(method):
    labels = gl.shape.segment_parts(DUMBBELL, method)
    assert labels[60, 70] != labels[60, 190]
    assert labels.max() <= 3
    assert np.array_equal(labels > 0, DUMBBELL)


def test_polarity_alpha_and_outlines_agree(tmp_path):
    light = DUMBBELL.astype(np.uint8) * 255
    expected = gl.shape.segment_parts(DUMBBELL)
    transparent = np.dstack([np.full_like(light, 128)] * 3 + [light])
    for number, pixels in enumerate((light, 255 - light, transparent)):
        np.testing.assert_array_equal(
            gl.shape.segment_parts(save_image(tmp_path / f"{number}.png", pixels)), expected
        )
    np.savetxt(
        tmp_path / "a.csv",
        as_pairs(extract_outline(DUMBBELL, 200)),
        delimiter=";",
        header="X;Y",
        comments="",
    )
    assert gl.shape.segment_parts(tmp_path / "a.csv").max() == expected.max()


def test_separate_regions_and_thin_necks_are_cut_but_holes_and_ragged_edges_are_not(rng):
    assert gl.shape.segment_parts(LEFT | RIGHT).max() == 2
    ring = LEFT & (np.hypot(X - 70, Y - 60) > 10)
    np.testing.assert_array_equal(gl.shape.segment_parts(ring), ring)
    thin = gl.shape.segment_parts(LEFT | RIGHT | (Y == 60) & (abs(X - 130) < 20))
    assert thin[60, 70] != thin[60, 190]
    ragged = np.hypot(X - 70, Y - 60) + rng.uniform(-2, 2, X.shape) < 48
    np.testing.assert_array_equal(gl.shape.segment_parts(ragged), ragged)


def test_a_uniform_mask_is_rejected():
    for mask in (np.zeros((9, 9)), np.ones((9, 9))):
        with pytest.raises(gl.GlancelabError, match="empty"):
            gl.shape.segment_parts(mask)


def test_visibility_matches_shapely():
    chords = Chords.from_outline(extract_outline(DUMBBELL, 64))
    points = as_pairs(chords.points)
    pairs = np.column_stack(np.triu_indices(64, 1))
    expected = shapely.covers(
        shapely.Polygon(points).buffer(1e-3), shapely.linestrings(points[pairs])
    )
    assert np.mean(chords.visibility[tuple(pairs.T)] == expected) > 0.99


def test_pair_scores_count_pairs(rng):
    a, b = rng.integers(1, 4, (2, 5, 6))
    is_same_part = np.array(
        [[a.flat[i] == a.flat[j], b.flat[i] == b.flat[j]] for i, j in product(range(30), repeat=2)]
    )
    assert gl.shape.pair_scores(a, b)[:2] == pytest.approx(
        is_same_part.all(axis=1).sum() / is_same_part.sum(axis=0)
    )
    assert gl.shape.pair_scores(np.ones((2, 2)), np.array([[1, 2], [1, 2]]))[2] == pytest.approx(
        2 / 3
    )


def test_the_command_names_a_bad_mask_and_writes_labels_for_each_method(tmp_path):
    good = save_image(tmp_path / "in" / "a.png", DUMBBELL)
    bad = save_image(tmp_path / "in" / "b.png", np.zeros_like(DUMBBELL))
    assert (
        "b.png: The mask is empty" in run_command("parts", good, bad, "-o", tmp_path / "out").stderr
    )
    rows = run_json_command("parts", good, "--method", "all", "-o", tmp_path / "out")["tables"][
        "parts"
    ]
    assert len(rows) == len(METHODS)
    assert (tmp_path / "out" / "labels" / "a.learned.png").exists()


@pytest.mark.slow
def test_the_learned_cuts_agree_with_people_as_well_as_people_do():
    table = gl.parts(get_reference_path("shape-parts"), "learned,convexity")["agreement"]
    scores = table.set_index("method")["F"]
    assert scores["learned"] > scores["people"] > scores["convexity"] > 0.78 > scores["no cut"]
