import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

import glancelab as gl
from glancelab.features.correlation import FragmentMatcher
from glancelab.models.fragments.information import (
    compute_conditional_information,
    find_best_thresholds,
    select_fragments,
)
from glancelab.models.fragments.orientations import OrientationMatcher

FIRST_BIT, SECOND_BIT = np.array([[0, 0, 1, 1], [0, 1, 0, 1]], bool)
LABELS = ["marked"] * 20 + ["background"] * 20


def make_small_model():
    return gl.make_model("fragments", side=32, sizes=8, candidates=300, count=3)


@pytest.mark.parametrize("step", [1, 2], ids=["direct", "mostly FFT"])
def test_matches_equal_opencvs_under_a_change_of_contrast(photograph, rng, step):
    photograph = photograph[::step, ::step]
    boxes = rng.integers((0, 0, 5, 5), (100 // step, 120 // step, 30, 30), (12, 4))
    patches = [photograph[y : y + height, x : x + width] for y, x, height, width in boxes]
    scores, corners = FragmentMatcher(patches).find_best_matches(0.5 * photograph[::-1] + 0.2)
    for patch, score, (x, y) in zip(patches, scores, corners, strict=True):
        expected = cv2.matchTemplate(photograph[::-1].copy(), patch, cv2.TM_CCOEFF_NORMED)
        assert score == pytest.approx(expected.max(), abs=2e-3) == expected[y, x]
    assert FragmentMatcher(patches).find_best_matches(photograph)[0] == pytest.approx(1, abs=1e-4)


def test_a_flat_image_scores_zero_and_one_smaller_than_the_patch_minus_one(photograph):
    matcher = FragmentMatcher([photograph[10:30, 40:60]])
    assert matcher.find_best_matches(np.ones((40, 40)))[0] == 0
    assert matcher.find_best_matches(photograph[:9])[0] == -1


def test_tolerance_restricts_the_search_to_the_source_position(photograph):
    def match_near(centre):
        return FragmentMatcher(
            [photograph[10:30, 40:60]], np.array([centre]), 0.1
        ).find_best_matches(photograph)[0]

    assert match_near((0.3, 0.1)) > 0.999 > match_near((0.9, 0.9))


def test_thresholds_maximise_mutual_information(rng):
    scores = rng.integers(0, 9, (30, 8)).astype(float)
    is_member = rng.random(30) < 0.4
    thresholds, all_bits = find_best_thresholds(scores, is_member)
    for column, threshold, bits in zip(scores.T, thresholds, all_bits, strict=True):
        expected = max(mutual_info_score(is_member, column > level) for level in column)
        assert bits * np.log(2) == pytest.approx(expected)
        assert mutual_info_score(is_member, column > threshold) == pytest.approx(expected)


def test_conditional_information_of_exclusive_or_is_one_bit():
    is_present = np.column_stack([FIRST_BIT, SECOND_BIT])
    bits = compute_conditional_information(is_present, FIRST_BIT, FIRST_BIT ^ SECOND_BIT)
    assert bits == pytest.approx([0, 1])


def test_selection_skips_a_duplicate_fragment():
    is_present = np.column_stack([FIRST_BIT, FIRST_BIT, SECOND_BIT])
    bits = np.array([0.4, 0.4, 0.3])
    assert select_fragments(is_present, FIRST_BIT & SECOND_BIT, bits, np.zeros(3), 2) == [0, 2]


def test_training_on_noise_warns(rng):
    with pytest.warns(gl.GlancelabWarning, match="Nothing separates marked"):
        make_small_model().fit(list(rng.random((40, 32, 32))), LABELS)


def test_a_patch_shared_by_one_class_is_selected_with_one_bit(rng):
    images = rng.random((40, 32, 32))
    patch = rng.random((12, 12))
    for image, (y, x) in zip(images[:20], rng.integers(0, 20, (20, 2)), strict=True):
        image[y : y + 12, x : x + 12] = patch
    assert make_small_model().fit(list(images), LABELS).classifier_.bits[0] == pytest.approx(1)


def test_the_report_shows_fragments_with_their_information(image_directory, tmp_path):
    report = tmp_path / "a.html"
    gl.evaluate(image_directory, "fragments", repeats=1, settings={"candidates": 90}, report=report)
    html = report.read_text("utf-8")
    assert "Information against size" in html
    for label in ("level", "slanted", "upright"):
        assert re.search(rf"{label}\s\d\.\d\d bits", html)


def test_an_object_learned_on_white_is_recognised_on_black(rng):
    def draw_wheels(background):
        image = np.full((48, 64), background, np.float32)
        x, y = rng.integers((14, 18), (22, 30)).tolist()
        for centre in ((x, y), (x + 26, y)):
            cv2.circle(image, centre, 10, 0.5, -1)
        return np.clip(image + rng.normal(0, 0.01, image.shape), 0, 1)

    def draw_clutter():
        return cv2.resize(rng.random((6, 8)), (64, 48), interpolation=cv2.INTER_NEAREST)

    images = [draw_wheels(0.9) for _ in range(20)] + [draw_clutter() for _ in range(20)]
    model = gl.make_model("fragments", side=48, sizes=(16, 22), candidates=60, count=10)
    model.fit(images, LABELS)
    assert set(model.predict([draw_wheels(0.1) for _ in range(5)])) == {"marked"}
    assert set(model.predict([draw_clutter() for _ in range(5)])) == {"background"}


@pytest.mark.parametrize("tolerance", [1, 0.1])
def test_orientation_matches_equal_a_brute_force_search(rng, tolerance):
    orientation_map = rng.random((12, 20, 6), np.float32)
    fragment = rng.random((4, 6, 6), np.float32)
    correlations = {
        (x, y): np.corrcoef(orientation_map[y : y + 4, x : x + 6].ravel(), fragment.ravel())[0, 1]
        for y, x in np.ndindex(9, 15)
        if abs(x - 7) <= 20 * tolerance and abs(y - 4) <= 12 * tolerance
    }
    expected_corner = max(correlations, key=correlations.get)
    matcher = OrientationMatcher([fragment], np.array([[0.5, 0.5]]), tolerance)
    scores, corners = matcher.find_best_matches(orientation_map)
    assert scores[0] == pytest.approx(correlations[expected_corner], abs=1e-5)
    assert tuple(corners[0] // 2) == expected_corner
    assert matcher.find_best_matches(orientation_map[:3])[0] == -1


@pytest.mark.filterwarnings("ignore::glancelab.GlancelabWarning")
@pytest.mark.parametrize("descriptor", ["orientations", "pixels"])
def test_degenerate_images_get_finite_scores(rng, descriptor):
    images = list(rng.random((4, 33, 47)))
    model = gl.make_model("fragments", descriptor=descriptor, side=31, sizes=(3, 25), candidates=30)
    model.fit(images, ["marked", "marked", "marked", "background"])
    degenerate = [np.zeros((40, 40)), np.ones((40, 40)), np.ones((1, 1)), rng.random((1, 900))]
    assert np.isfinite(model.class_scores(degenerate)).all()


def test_a_model_file_without_a_descriptor_reports_that_it_matches_pixels():
    model = gl.load(Path(__file__).parents[1] / "stored" / "fragments.glance")
    assert (model.descriptor, model.softness) == ("pixels", 0)
