import cv2
import numpy as np
import pytest
from scipy.spatial import procrustes
from skimage import measure

import glancelab as gl
from glancelab.features import blobs
from glancelab.features.procrustes import compute_procrustes_distances, pack_configurations
from glancelab.models.configural import normalise_configuration

HARD_CONDITION = {"disc": True, "jaggedness": 0.3, "angles": (0, 359)}


def compute_accuracy(train, test, shots):
    training_set = train.image_set(shots)
    test_set = test.image_set(15, seed=1)
    model = gl.make_model("configural").fit(training_set.images, training_set.labels)
    return model.score(test_set.images, test_set.labels)


@pytest.mark.parametrize("shots", [1, 10])
def test_training_on_plain_dots_generalises_to_the_hard_condition(shots):
    assert (
        compute_accuracy(
            gl.stimulus_kind("dots"), gl.stimulus_kind("dots", **HARD_CONDITION), shots
        )
        == 1
    )


@pytest.mark.parametrize("counts", [(3, 3, 3), (4, 4, 4), (5, 5, 5), (6, 6, 6), (3, 4, 5, 6)])
def test_random_patterns_and_mirror_images_are_separated(counts):
    rng = np.random.default_rng(sum(counts))
    patterns = {}
    for index, count in enumerate(counts):
        angles = 2 * np.pi * (np.arange(count) + rng.uniform(-0.25, 0.25, count)) / count
        radii = rng.uniform(0.55, 1, count)
        patterns[f"p{index}"] = np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])
    patterns["L"] = np.array([[0, 0], [0, 1.4], [0.7, 0]])
    patterns["mirrored L"] = patterns["L"] * (-1, 1)
    shared = {"patterns": patterns, "dot_radius": 0.1, "size": 240, "jitter": 0.01}
    kinds = (
        gl.stimulus_kind("dot-patterns", **shared | overrides) for overrides in ({}, HARD_CONDITION)
    )
    assert compute_accuracy(*kinds, 3) > 0.97


@pytest.mark.parametrize(
    ("ground", "surround", "part"), [(0, 0, 1), (1, 1, 0), (0, 0.5, 1), (0.5, 1, 0.2)]
)
@pytest.mark.parametrize("noise", [0, 0.04])
def test_parts_are_found_in_any_surround(rng, ground, surround, part, noise):
    image = np.full((120, 150), ground, np.float32)
    truth = [(50, 40), (70, 80), (100, 55)]
    cv2.rectangle(image, (20, 15), (130, 105), surround, -1)
    cv2.circle(image, truth[0], 5, part, -1)
    cv2.rectangle(image, (66, 76), (74, 84), part, -1)
    cv2.ellipse(image, truth[2], (8, 4), 0, 0, 360, part, -1)
    actual = gl.features.find_parts(image + rng.normal(0, noise, image.shape))
    np.testing.assert_allclose(actual[np.argsort(actual[:, 0]), :2], truth, atol=0.3)


@pytest.mark.parametrize("count", range(3, 8))
def test_similar_shapes_get_their_procrustes_distance(rng, count):
    original = rng.normal(size=(count, 2))
    perturbed = original + rng.normal(0, 0.01, original.shape)
    transformed = normalise_configuration(
        rng.permutation(7 * perturbed @ [[0.6, 0.8], [-0.8, 0.6]] + 3)
    )
    stored = pack_configurations(normalise_configuration(original)[None], np.array([count]))
    (actual,) = compute_procrustes_distances(transformed, stored)
    assert actual == pytest.approx(procrustes(original, perturbed)[2] ** 0.5, rel=1e-3)


def test_a_distance_does_not_depend_on_the_other_stored_configurations(rng):
    counts = rng.integers(1, 9, 37)
    examples = [normalise_configuration(rng.random((count, 2))) for count in counts]
    padded = np.array([np.pad(points, (0, 8 - len(points))) for points in examples])
    query = normalise_configuration(rng.random((5, 2)))
    expected = [
        compute_procrustes_distances(query, pack_configurations(points[None], counts[[index]]))[0]
        for index, points in enumerate(examples)
    ]
    actual = compute_procrustes_distances(query, pack_configurations(padded, counts))
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(3, 3), (4, 9), (9, 5), (31, 40)])
def test_merging_critical_pixels_equals_merging_every_pixel(rng, shape):
    levels = rng.integers(0, 6, shape, np.uint8) * 50
    flat_levels = levels.ravel()
    parents, _ = blobs._link_regular_pixels(flat_levels, shape[1])
    pixels = np.arange(levels.size).reshape(shape)[1:-1, 1:-1].ravel()
    order = pixels[np.argsort(~flat_levels[pixels], kind="stable")]
    expected = blobs._find_peaks(flat_levels, shape[1], parents, order, 51)
    expected = expected[np.argsort(-expected[:, 1], kind="stable")[:64]]
    actual, _ = blobs._find_light_blobs(levels, 51)
    np.testing.assert_array_equal(actual[:, :2], expected)
    for peak, prominence, area, first_pixel, *_ in actual.tolist():
        labels = measure.label(levels >= flat_levels[peak] - prominence // 2, connectivity=1)
        region = np.flatnonzero(labels == labels.flat[peak])
        assert (area, first_pixel) == (len(region), region[0])


def test_training_images_without_parts_are_refused():
    with pytest.raises(gl.GlancelabError, match="no parts"):
        gl.make_model("configural").fit([np.zeros((30, 30)), np.ones((30, 30))], [0, 1])
