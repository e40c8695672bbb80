"""The model `deformable`: its kernel, its invariances, and its use by commands and observers."""

import io
import zipfile

import cv2
import numpy as np
import pytest
from designs import write_experiment
from samples import STROKES, draw_character, get_reference_path, save_image
from scipy.ndimage import distance_transform_edt
from scipy.spatial.distance import cdist
from scipy.stats import gmean
from skimage import data

import glancelab as gl
from benchmarks import numpy_warp
from glancelab.errors import GlancelabWarning, ModelFileError
from glancelab.models.deformable import kernels
from glancelab.models.deformable.matching import BLANK_COST, WARP_CONFIG, select_candidates
from glancelab.models.deformable.point_sets import (
    compute_warp_bases,
    get_pose_matrices,
    make_point_set,
)
from glancelab.models.deformable.tracing import extract_ink

# Corners in a unit square.
POLYGONS = {
    "arrow": [(0, 0.3), (0.6, 0.3), (0.6, 0), (1, 0.5), (0.6, 1), (0.6, 0.7), (0, 0.7)],
    "boot": [(0, 0), (0.5, 0), (0.5, 0.6), (1, 0.7), (1, 1), (0, 1)],
    "wedge": [(0, 0), (1, 0.8), (0.1, 1)],
}


def draw_polygon(name, degrees=0):
    corners = (np.array(POLYGONS[name]) - 0.5) @ [1, 1j] * np.exp(1j * np.radians(degrees))
    pixels = np.rint(60 + 70 * np.column_stack([corners.real, corners.imag])).astype(np.int32)
    return cv2.fillPoly(np.zeros((120, 120), np.uint8), [pixels], 255)


def trace_character(name, seed=None):
    return extract_ink(draw_character(name, seed) / np.float32(255)).trace_curves("drawings")


@pytest.fixture(scope="module")
def model():
    return gl.make_model("deformable").fit(list(map(draw_character, STROKES)), list(STROKES))


def test_kernel_costs_match_the_numpy_equations():
    point_sets = [
        make_point_set(trace_character(name, seed)) for name in STROKES for seed in (0, 1)
    ]
    pairs = [(source, target) for source in point_sets[::2] for target in point_sets[1::2]]
    actual = [
        kernels.compute_warp_cost(source, compute_warp_bases(source), target, WARP_CONFIG)
        for source, target in pairs
    ]
    expected = [numpy_warp.compute_warp_cost(*pair, WARP_CONFIG) for pair in pairs]
    differences = np.abs(np.divide(actual, expected) - 1)
    assert np.median(differences) < 0.03
    assert differences.max() < 0.2


def test_planted_smooth_warp_is_recovered():
    source = make_point_set(trace_character("w"))
    x, y = source[:2]
    target = source.copy()
    target[:2] += 0.15 * np.array([np.sin(1.5 * y), np.cos(1.5 * x)])
    bases = compute_warp_bases(source)
    warped = kernels.apply_warp(
        source, bases, kernels.fit_warp(source, bases[0], target, WARP_CONFIG)
    )
    initial_error, final_error = (
        np.linalg.norm(points[:2] - target[:2], axis=0).mean() for points in (source, warped)
    )
    assert final_error < initial_error / 4


def test_rigid_costs_match_brute_force():
    first, second = (make_point_set(trace_character(name)) for name in "bz")
    scales = np.sqrt([[1], [1], [0.05], [0.05]])
    distances = cdist(*((scales * points[[0, 1, 4, 5], :32]).T for points in (first, second))) ** 2
    expected = distances.min(axis=0).sum() + distances.min(axis=1).sum()
    assert kernels.compute_rigid_costs(first[None], second[None]) == pytest.approx(expected, 1e-4)


def test_pose_matrix_gives_the_features_of_the_mirrored_and_rotated_curve():
    # Random points have no ties in distance, which rounding could break differently.
    curve = np.random.default_rng(0).normal(size=(600, 2)) @ [1, 1j]
    actual = get_pose_matrices()[16 + 3] @ make_point_set(curve)
    expected = make_point_set(curve.conj() * np.exp(2j * np.pi * 3 / 16))
    # A tangent's sign is arbitrary.
    np.testing.assert_allclose(
        *(np.delete(rows, [2, 3], 0) for rows in (actual, expected)), atol=1e-3
    )


def test_distorted_drawings_are_recognised_and_mirror_images_stay_distinct(model):
    labels = np.repeat(list(STROKES), 5)
    images = [draw_character(name, seed) for seed, name in enumerate(labels)]
    assert model.predict(images).tolist() == labels.tolist()


def test_polarity_contrast_and_position_have_no_effect(model):
    image = draw_character("w", 1)
    shifted = np.pad(image, [(70, 3), (5, 40)], constant_values=255)
    scores = model.class_scores([image, 255 - image, image // 3 + 100, shifted])
    np.testing.assert_allclose(scores, scores[[0] * 4], rtol=1e-6)


@pytest.mark.parametrize(("side", "thickness"), [(100, 3), (40, 1), (600, 1), (600, 30)])
def test_image_matches_itself_at_any_scale_and_pen_width(model, side, thickness):
    costs = -model.class_scores([draw_character("z", side=side, thickness=thickness)])[0]
    assert costs[3] < costs[:3].min() / 10


def test_silhouettes_are_recognised_in_any_pose_unless_it_is_upright():
    examples = list(map(draw_polygon, POLYGONS))
    images = [draw_polygon(name, 130)[::-1] for name in POLYGONS]
    any_pose, upright = (
        gl.make_model("deformable", pose=pose).fit(examples, list(POLYGONS))
        for pose in ("auto", "upright")
    )
    assert any_pose.predict(images).tolist() == list(POLYGONS)
    assert (np.diag(upright.class_scores(images) / any_pose.class_scores(images)) > 3).all()


def test_silhouette_costs_are_scaled_by_their_costs_for_other_classes():
    examples = list(map(draw_polygon, POLYGONS))
    images = [draw_polygon(name, 40) for name in POLYGONS]
    model = gl.make_model("deformable").fit(examples, range(len(examples)))
    between = model.compute_distances(examples, examples) + 0.01
    np.fill_diagonal(between, np.inf)
    nearest = np.sort(between, axis=0)[: min(3, len(examples) - 1)]
    expected = model.compute_distances(images, examples) / gmean(nearest) ** 0.4
    np.testing.assert_allclose(-model.class_scores(images), expected, rtol=1e-4)


def test_silhouette_matches_the_drawing_of_its_outline():
    silhouettes = list(map(draw_polygon, POLYGONS))
    outlines = [cv2.Canny(image, 50, 100) for image in silhouettes]
    for examples, images in ((silhouettes, outlines), (outlines, silhouettes)):
        fitted = gl.make_model("deformable").fit(examples, list(POLYGONS))
        assert fitted.predict(images).tolist() == list(POLYGONS)


def test_flat_occluder_of_the_opposite_polarity_is_not_ink():
    image = np.where(draw_polygon("boot") > 0, 0, 0.5).astype(np.float32)
    occluded, erased = image.copy(), image.copy()
    occluded[:, 70:] = 0.75
    erased[:, 70:] = 0.5
    np.testing.assert_array_equal(extract_ink(occluded).mask, extract_ink(erased).mask)


def test_photograph_is_read_through_its_edges():
    photographs = [data.camera()[::3, ::3], data.coins()[::2, ::2], data.astronaut()[::3, ::3]]
    fitted = gl.make_model("deformable").fit(photographs, [0, 1, 2])
    altered = [255 - image[6:, 4:] // 2 for image in photographs]
    assert fitted.predict(altered).tolist() == [0, 1, 2]
    assert fitted.explain_prediction(altered[0]).panels[0].title == "Edges of the photograph"


def test_blank_and_filled_images_get_the_least_score_with_a_warning(model):
    images = [np.zeros((50, 50)), np.ones((50, 50)), np.zeros((1, 1))]
    with pytest.warns(GlancelabWarning, match="no ink or edges in image 0"):
        assert (model.class_scores(images) == -BLANK_COST).all()
        assert len(model.explain_prediction(images[0]).panels) == 1


def test_dot_line_and_noise_get_finite_scores(model):
    dot, line = np.zeros((2, 50, 50))
    dot[20, 20] = 1
    line[25, 5:45] = 1
    noise = np.random.default_rng(0).random((2, 60, 60))
    scores = model.class_scores([dot, line, noise[0], noise[1].round()])
    assert ((scores > -BLANK_COST) & (scores < 0)).all()


def test_blank_example_matches_nothing():
    images = [np.zeros((9, 9)), draw_character("w"), draw_character("z")]
    with pytest.warns(GlancelabWarning, match="matches no image"):
        fitted = gl.make_model("deformable", candidates=1).fit(images, ["w", "w", "z"])
    assert fitted.predict([draw_character("w", 0)]).tolist() == ["w"]


def test_candidates_are_the_least_costs_of_each_label():
    indices = select_candidates(np.array([5, 1, 3, 2, 4, 0]), np.array([1, 0, 1, 1, 0, 0]), 2)
    assert sorted(indices) == [1, 2, 3, 5]


def test_class_scores_its_best_example():
    labels = np.array(list("wzwzwz"))
    examples = [draw_character(name, seed) for seed, name in enumerate(labels)]
    fitted = gl.make_model("deformable").fit(examples, labels)
    image = draw_character("w", 9)
    costs = fitted.compute_distances([image], examples)[0]
    expected = [-costs[labels == label].min() for label in "wz"]
    np.testing.assert_allclose(fitted.class_scores([image])[0], expected)


def test_updated_model_file_equals_a_model_of_all_examples(tmp_path, model):
    for name, directory in zip(STROKES, ["new", "old", "new", "old"], strict=True):
        save_image(tmp_path / directory / name / "0.png", draw_character(name))
    gl.learn(tmp_path / "old", tmp_path / "old.glance", "deformable")
    gl.learn(tmp_path / "new", tmp_path / "all.glance", update=tmp_path / "old.glance")
    images = [draw_character(name, 0) for name in STROKES]
    updated = gl.load(tmp_path / "all.glance")
    np.testing.assert_array_equal(updated.class_scores(images), model.class_scores(images))


def test_model_file_with_truncated_point_sets_is_refused(tmp_path, model):
    model.save(tmp_path / "a.glance")
    buffer = io.BytesIO()
    np.save(buffer, model.classifier_.point_sets[..., :10])
    with (
        zipfile.ZipFile(tmp_path / "a.glance") as source,
        zipfile.ZipFile(tmp_path / "b.glance", "w") as target,
    ):
        for name in source.namelist():
            target.writestr(
                name, buffer.getvalue() if name == "arrays/0.npy" else source.read(name)
            )
    with pytest.raises(ModelFileError, match="damaged"):
        gl.load(tmp_path / "b.glance")


def test_synthesis_covers_a_rotated_image():
    fitted = gl.make_model("deformable").fit(list(map(draw_polygon, POLYGONS)), list(POLYGONS))
    _, _, winner, _ = fitted.explain_prediction(draw_polygon("boot", 100)).panels
    assert "boot" in winner.title
    is_synthesis = winner.image[..., 0] - winner.image[..., 2] > 0.5
    is_image = winner.image.max(axis=2) < 0.3
    assert distance_transform_edt(~is_synthesis)[is_image].mean() < 4


def test_model_answers_shape_jnd_without_training(tmp_path):
    path = write_experiment(tmp_path, "shape-jnd", views=["rotated"], staircase={"max_trials": 4})
    trials = gl.run(path, "deformable")
    assert set(trials["regime"]) == {"zero-shot"}
    assert trials["correct"].mean() > 0.9


def test_model_tells_changed_from_unchanged_novel_shapes(tmp_path):
    trials = gl.run(write_experiment(tmp_path, "shape-learning", trials=8), "deformable")
    assert set(trials["response"]) == {"same", "different"}
    assert trials["correct"].mean() > 0.8


@pytest.mark.slow
def test_omniglot_error_is_below_that_of_people():
    settings = {"parts": "omniglot"}
    findings = gl.reproduce("one-shot", data=get_reference_path("people"), settings=settings)
    assert findings.rows[0].measured < findings.rows[0].published
