"""HMAX against a reference implementation of its equations."""

import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from samples import get_reference_path, make_gratings
from skimage import data
from sklearn.svm import SVC

import glancelab as gl
from glancelab.compute.memo import memoization_scope
from glancelab.data.image_records import open_images
from glancelab.features.gabor import (
    MIN_PATCH_NORM,
    compute_padded_responses,
    gabor_filters,
    inhibit_weak_units,
)
from glancelab.models.classifiers.pairwise import learn_pairwise_svm
from glancelab.models.hmax.architecture import get_layout, make_mutch_lowe_architecture
from glancelab.models.hmax.encoder import get_c1

VARIANTS = {
    "standard": ("hmax", {}),
    "thesis": ("hmax", {"preset": "thesis", "side": 110}),
    "base": ("hmax", {"preset": "base"}),
    "sparse, global": ("hmax", {"position_tolerance": 1, "scale_tolerance": 8}),
    "dense, local": ("hmax", {"sparse": False, "orientations": 5}),
    "serre": ("hmax-serre", {}),
}
PHOTOGRAPHS = open_images([data.camera()[:400], data.coins(), data.page(), data.moon()[:, :300]])


@pytest.fixture(scope="module", params=VARIANTS)
def model(request):
    name, settings = VARIANTS[request.param]
    return gl.make_model(name, **{"prototypes": 24, "side": 90} | settings).fit_features(
        PHOTOGRAPHS[:2]
    )


def apply_inhibition(units, level):
    low = units.min(axis=0)
    high = units.max(axis=0)
    return np.where(units < low + level * (high - low) - 1e-12, 0, units)


def compute_reference_s1(image, size, sigma, wavelength, count):
    patches = sliding_window_view(image.astype(float), (size, size))
    norms = np.sqrt(np.einsum("yxij,yxij->yx", patches, patches))
    products = np.einsum("yxij,kij->kyx", patches, gabor_filters(size, sigma, wavelength, count))
    return np.where(norms < MIN_PATCH_NORM, 0, np.abs(products) / np.maximum(norms, 1e-30))


def compute_unit_centres(units, pixels):
    return (np.arange(units) - (units - 1) / 2) / pixels


def compute_reference_c1(architecture, image):
    """Yield each band's map, with the positions of its rows and columns."""
    maps = []
    level = image
    for channel in architecture.channels:
        shape = np.rint(np.divide(image.shape, channel.shrink)).astype(int)
        level = cv2.resize(level, shape[::-1], interpolation=cv2.INTER_CUBIC)
        if shape.min() >= channel.size:
            s1 = compute_reference_s1(
                level, channel.size, channel.sigma, channel.wavelength, architecture.orientations
            )
            positions = list(map(compute_unit_centres, s1.shape[1:], shape, strict=True))
            maps.append((apply_inhibition(s1, architecture.inhibition), positions, shape))
    for band in architecture.bands:
        if (
            band.first_channel >= len(maps)
            or min(maps[band.first_channel][0].shape[1:]) < band.pool_size
        ):
            return
        _, positions, shape = maps[band.first_channel]
        ys, xs = (
            sliding_window_view(p, band.pool_size)[
                (len(p) - band.pool_size) % band.step // 2 :: band.step
            ].mean(1)
            for p in positions
        )
        c1 = np.zeros((architecture.orientations, len(ys), len(xs)))
        radius = band.pool_size / 2 / shape
        for i, j in np.ndindex(c1.shape[1:]):
            for s1, (y, x), _ in maps[band.first_channel : band.first_channel + 2]:
                rows = (y - ys[i] >= -radius[0] - 1e-9) & (y - ys[i] < radius[0] - 1e-9)
                columns = (x - xs[j] >= -radius[1] - 1e-9) & (x - xs[j] < radius[1] - 1e-9)
                c1[:, i, j] = np.maximum(
                    c1[:, i, j], s1[:, rows][..., columns].max((1, 2), initial=0)
                )
        yield apply_inhibition(c1, architecture.inhibition), ys, xs


def compute_reference_c2(encoder, bands):
    prototypes = encoder.prototypes
    responses = np.zeros(len(encoder.prototypes))
    for p, n in enumerate(prototypes.sizes):
        selection = slice(*prototypes.starts[p : p + 2])
        values, orientations = (
            a[selection].reshape(-1, n, n) for a in (prototypes.values, prototypes.orientations)
        )
        for b, (c1, ys, xs) in enumerate(bands):
            for i, j in np.ndindex(max(len(ys) - n + 1, 0), max(len(xs) - n + 1, 0)):
                offset = np.abs(
                    [ys[i : i + n].mean(), xs[j : j + n].mean()] - prototypes.centres[p]
                )
                if (
                    abs(b - prototypes.bands[p]) <= encoder.scale_tolerance
                    and offset.max() <= encoder.position_tolerance + 1e-9
                ):
                    patch = np.take_along_axis(c1[:, i : i + n, j : j + n], orientations, 0)
                    responses[p] = max(
                        responses[p], np.exp(-np.sum((patch - values) ** 2) / (2 * (n / 4) ** 2))
                    )
    return responses


@pytest.mark.parametrize(("size", "count"), [(3, 1), (7, 4), (11, 12), (27, 12), (9, 7)])
def test_s1_matches_normalised_gabor_responses(rng, size, count):
    image = rng.random((90, 75), np.float32)
    settings = (size, 0.4 * size, 0.5 * size, count)
    image[:40] = 0
    image[60:] = 0.7
    filters = gabor_filters(*settings)
    np.testing.assert_allclose(filters.sum(axis=(1, 2)), 0, atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(filters, axis=(1, 2)), 1, atol=1e-6)
    actual = compute_padded_responses(image, *settings, 0)[..., : 76 - size]
    np.testing.assert_allclose(actual, compute_reference_s1(image, *settings), atol=1e-5)
    assert compute_padded_responses(3 * filters[-1], *settings, 0)[-1, 0, 0] == pytest.approx(
        1, abs=1e-5
    )


def test_rotation_by_90_degrees_shifts_orientations_by_six(rng):
    image = rng.random((42, 42), np.float32)
    a, b = (
        compute_padded_responses(i.copy(), 11, 4.5, 5.6, 12, 0) for i in (image, np.rot90(image))
    )
    np.testing.assert_allclose(np.roll(np.rot90(a, axes=(1, 2)), 6, axis=0), b, atol=1e-6)


@pytest.mark.parametrize(
    ("level", "expected_mask"), [(0.5, [0, 0, 0, 1]), (0, [1] * 4), (1, [0, 0, 0, 1])]
)
def test_inhibition_is_a_threshold_on_the_range(level, expected_mask):
    units = np.repeat(np.float32([[0.1], [0.2], [0.3], [1]]), 16, axis=1)
    inhibit_weak_units(units, float(level), 0, 16)
    np.testing.assert_allclose(units[:, 3], np.multiply([0.1, 0.2, 0.3, 1], expected_mask))


def test_c1_sizes_match_the_published_ones():
    sides = [
        get_layout(make_mutch_lowe_architecture(140, n, 12, 0.5), (140, 140)).c1_shapes[:, 0]
        for n in (11, 27)
    ]
    assert sides[0].tolist() == [25, 20, 16, 13, 11, 8, 6, 5, 4]
    assert sides[1].tolist() == [21, 17, 13, 10, 7, 5, 3, 2, 0]


def test_every_layer_matches_the_reference_implementation(model):
    encoder = model.encoder_
    record = PHOTOGRAPHS[3]
    bands = list(
        compute_reference_c1(encoder.architecture, encoder.architecture.get_input_pixels(record))
    )
    for actual, (expected, *_) in zip(encoder.compute_maps(record, "c1"), bands, strict=False):
        np.testing.assert_allclose(actual, expected, atol=1e-4)
    single = model.transform([record])[0]
    batch = model.transform([record] * 16)
    np.testing.assert_allclose(single, compute_reference_c2(encoder, bands), atol=1e-4)
    np.testing.assert_array_equal(batch[9], single)
    global_encoder = replace(encoder, position_tolerance=1, scale_tolerance=8)
    s2 = np.max([m.max(axis=(1, 2), initial=0) for m in encoder.compute_maps(record, "s2")], axis=0)
    np.testing.assert_allclose(s2, global_encoder.encode_images([record])[0], atol=1e-4)
    assert np.all(single <= s2 + 1e-4)


def test_response_is_one_on_the_source_and_gaussian_in_the_offset(model):
    np.testing.assert_allclose(model.transform(PHOTOGRAPHS[:2]).max(axis=0), 1, atol=1e-4)
    prototypes = model.encoder_.prototypes
    shifted = replace(prototypes, values=prototypes.values + np.float32(0.1))
    rigid = replace(model.encoder_, prototypes=shifted, position_tolerance=0, scale_tolerance=0)
    selection = replace(rigid, prototypes=prototypes).encode_images(PHOTOGRAPHS[:2]) > 1 - 1e-6
    expected = np.exp(-8 * 0.1**2 * prototypes.depth)
    np.testing.assert_allclose(rigid.encode_images(PHOTOGRAPHS[:2])[selection], expected, atol=1e-4)


@pytest.mark.parametrize("device", ["torch:cpu", "cuda"])
@pytest.mark.parametrize("gathered", [0, 2**25])
def test_pytorch_matches_the_cpu_kernels(model, device, gathered, monkeypatch):
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    monkeypatch.setattr("glancelab.models.hmax.torch_kernels._MAX_GATHERED_COUNT", gathered)
    images = [*PHOTOGRAPHS, np.zeros((50, 50)), PHOTOGRAPHS[2]]
    with gl.use_device(device):
        actual = model.transform(images)
    np.testing.assert_allclose(actual, model.transform(images), atol=1e-4)


def test_a_missing_gpu_or_extra_is_named(monkeypatch):
    with pytest.raises(gl.GlancelabError, match=r"Cannot use the device cuda:99.*GPU"):
        gl.make_model("hmax", device="cuda:99")
    with pytest.raises(gl.GlancelabError, match="Unknown device"):
        gl.make_model("hmax", device="gpu")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(gl.GlancelabError, match=r"extra `deep`.*pip install"):
        gl.make_model("hmax", device="cuda")


@pytest.mark.parametrize("layer", ["s1", "c1", "s2"])
def test_maps_of_different_image_shapes_are_zero_padded(model, layer):
    arrays = model.compute_activations(PHOTOGRAPHS[1:], layer)
    assert arrays["features"].shape == (3, arrays["map_shapes"].prod(axis=1).sum())
    single = model.compute_activations(PHOTOGRAPHS[2:3], layer)["features"]
    np.testing.assert_array_equal(*(a[a > 0] for a in (arrays["features"][1], single[0])))


def test_selection_keeps_the_features_that_transform_gives():
    images, labels = make_gratings(4)
    model = gl.make_model("hmax", preset="final", prototypes=200, select=30, side=64)
    vectors = model.fit_transform(images, labels)
    assert vectors.shape == (12, 30)
    np.testing.assert_array_equal(vectors, model.transform(images))
    assert model.score(*make_gratings(4, seed=1)) == 1


def test_decisive_prototypes_lie_on_the_object():
    def make_scene(degrees, seed):
        image = np.full((140, 140), 128, np.uint8)
        image[15:55, 85:125] = make_gratings(1, seed)[0][degrees][:40, :40]
        return image

    images = [make_scene(c, seed) for c in (0, 2) for seed in range(4)]
    model = gl.make_model("hmax", prototypes=300, prototype_sizes=4).fit(
        images, np.repeat([0, 1], 4)
    )
    x, y, size, _ = model.explain_prediction(make_scene(0, 9)).panels[-1].boxes.T
    assert len(x) == 8 and np.all(np.maximum(abs(x - 105), abs(y - 35)) < 26 + size / 2)


@pytest.mark.parametrize(("classes", "images_per_class"), [(2, 20), (4, 20), (12, 2)])
def test_pairwise_svm_matches_libsvm(rng, classes, images_per_class):
    labels = rng.permutation(np.repeat(np.arange(classes), images_per_class))
    vectors = (rng.normal(size=(len(labels), 9)) + 0.3 * labels[:, None]).astype(np.float32)
    oracle = SVC(kernel="linear", decision_function_shape="ovo").fit(vectors, labels)
    expected = oracle.decision_function(vectors).reshape(len(labels), -1)
    margins = learn_pairwise_svm(vectors, labels, 1.0).compute_margins(vectors)
    actual = margins[:, *np.triu_indices(classes, 1)] * (-1 if classes == 2 else 1)
    np.testing.assert_allclose(actual, expected, atol=0.02)


def test_invalid_filter_sizes_are_refused():
    with pytest.raises(gl.GlancelabError, match="should be odd"):
        gl.make_model("hmax", filter_size=12)
    with pytest.raises(gl.GlancelabError, match="No prototype fits"):
        gl.make_model("hmax", side=48, filter_size=31).fit(*make_gratings(1))


def test_memoized_c1_is_not_shared_between_architectures():
    with memoization_scope():
        a, b, c = (
            get_c1(make_mutch_lowe_architecture(64, 11, 4, h), PHOTOGRAPHS[0])[1]
            for h in (0, 0.5, 0)
        )
    assert a is c and not np.array_equal(a, b)


@pytest.mark.slow
def test_caltech101_accuracy_with_15_images_per_class():
    assert (
        gl.evaluate(get_reference_path("caltech101"), "hmax", train=15, repeats=1)
        .results[0]
        .accuracy
        > 0.47
    )
