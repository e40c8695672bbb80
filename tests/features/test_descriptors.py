import cv2
import numpy as np
import pytest
from PIL import Image
from samples import compute_cosines
from scipy import ndimage, signal, spatial

from benchmarks import vlfeat
from glancelab import features
from glancelab.data.images import as_bytes
from glancelab.features.filter_bank import label_pixels
from glancelab.features.gradients import pool_orientations
from glancelab.features.patches import resample_patches


def compute_reference_cells(grey, tops, lefts, cell, bins, signed):
    gy, gx = np.gradient(grey.astype(float))
    position = np.arctan2(gy, gx) / (2 * np.pi if signed else np.pi) * bins
    distance = np.abs((position[..., None] - np.arange(bins) + bins / 2) % bins - bins / 2)
    votes = np.hypot(gx, gy)[..., None] * np.maximum(1 - distance, 0)
    row_weights, column_weights = (
        np.maximum(1 - np.abs(np.arange(extent) - corners[:, None] - (cell - 1) / 2) / cell, 0)
        for corners, extent in zip((tops, lefts), grey.shape, strict=True)
    )
    return np.einsum("ry,cx,yxb->rcb", row_weights, column_weights, votes, optimize=True)


@pytest.mark.parametrize("seed", range(12))
def test_cells_match_the_equations(seed):
    rng = np.random.default_rng(seed)
    grey = (rng.integers(0, 4, rng.integers(2, 60, 2)) / 3).astype(np.float32)
    tops, lefts = (np.sort(rng.integers(0, extent, 5)) for extent in grey.shape)
    bin_count, signed = (9, False) if seed % 3 == 1 else (8, True)
    arguments = (grey, tops, lefts, seed + 1, bin_count, signed)
    np.testing.assert_allclose(
        pool_orientations(*arguments), compute_reference_cells(*arguments), atol=1e-3
    )


def test_dense_sift_gives_unit_descriptors_in_row_major_order(photograph):
    positions, descriptors = features.dense_sift(photograph[:40, :50], step=8, size=16)
    assert positions[[0, 1, -1]].tolist() == [[7.5, 7.5], [15.5, 7.5], [39.5, 31.5]]
    assert descriptors.shape == (20, 128)
    np.testing.assert_allclose(np.linalg.norm(descriptors, axis=1), 1, atol=1e-5)
    assert features.dense_sift(photograph[:9, :50])[1].shape == (0, 128)
    assert not features.dense_sift(np.full((32, 32), 0.3))[1].any()


@pytest.mark.parametrize(("step", "size"), [(2, 13), (5, 14), (7, 23), (12, 12), (11, 6), (3, 48)])
def test_dense_sift_matches_the_equations_at_any_step_and_size(rng, step, size):
    grey = rng.random((61, 67), np.float32)
    positions, descriptors = features.dense_sift(grey, step, size)
    cell_offsets = (np.arange(4) * size + 2) // 4
    window = np.exp(-((np.arange(4) - 1.5) ** 2) / 8)
    for index in np.linspace(0, len(positions) - 1, 5).astype(int):
        left, top = positions[index] - (size - 1) / 2
        cells = compute_reference_cells(
            grey, top + cell_offsets, left + cell_offsets, (size + 2) // 4, 8, True
        )
        weighted = (cells * np.outer(window, window)[..., None]).ravel()
        clipped = np.minimum(weighted / np.linalg.norm(weighted), 0.2)
        np.testing.assert_allclose(descriptors[index], clipped / np.linalg.norm(clipped), atol=1e-4)


@pytest.mark.skipif(vlfeat.library is None, reason="needs VLFeat (libvlfeat-dev)")
@pytest.mark.parametrize(("size", "crop"), [(16, (2, -1)), (20, (2, -2)), (32, (4, -3))])
def test_dense_sift_agrees_with_vlfeat(photograph, size, crop):
    expected = vlfeat.dense_sift(
        np.ascontiguousarray(photograph[slice(*crop), slice(*crop)]), 8, size
    )
    assert np.median(compute_cosines(features.dense_sift(photograph, 8, size)[1], expected)) > 0.97


def test_dense_sift_agrees_with_opencv_after_equal_smoothing(photograph):
    positions, descriptors = features.dense_sift(cv2.GaussianBlur(photograph, (0, 0), 1.52), 8, 20)
    points = [cv2.KeyPoint(float(x), float(y), 20 / 6, 0) for x, y in positions]
    expected = cv2.SIFT_create().compute(as_bytes(photograph), points)[1]
    reordered = expected.reshape(-1, 16, 8)[..., -np.arange(8)].reshape(-1, 128)
    assert np.median(compute_cosines(descriptors, reordered)) > 0.97


def test_sift_of_regions_equals_dense_sift_away_from_the_border(photograph):
    positions, dense = features.dense_sift(photograph)
    inside = ((positions > 12) & (positions < 145)).all(axis=1)
    regions = np.column_stack([positions, np.full(len(positions), 16)])[inside]
    np.testing.assert_allclose(features.describe(photograph, regions), dense[inside], atol=1e-4)


def test_hog_matches_the_equations(photograph):
    corners = np.arange(20) * 8
    cells = compute_reference_cells(photograph[:, :160], corners, corners, 8, 9, False)
    block = cells[5:7, 9:11].ravel()
    block = np.minimum(block / np.linalg.norm(block), 0.2)
    blocks = features.hog_blocks(photograph[:, :160])
    np.testing.assert_allclose(blocks[5, 9], block / np.linalg.norm(block), atol=1e-4)
    region = features.describe(photograph, [[72 + 11.5, 40 + 11.5, 24]], "hog")
    np.testing.assert_allclose(region[0], blocks[5:7, 9:11].ravel() / 2, atol=1e-4)


@pytest.mark.parametrize("size", [7, 11, 26.5, 90])
def test_patches_match_pillow(photograph, size):
    x, y = 88.2, 70.6
    box = np.array([x - size / 2, y - size / 2, x + size / 2, y + size / 2]) + 0.5
    expected = Image.fromarray(photograph).resize((11, 11), Image.BILINEAR, box=tuple(box))
    np.testing.assert_allclose(
        resample_patches(photograph, [[x, y, size]], 11)[0], expected, atol=1e-4
    )


def test_patches_beyond_the_border_repeat_the_edge(photograph):
    regions = np.array([[0, 3, 30], [185, 150, 24], [-50, -50, 8]])
    expected = resample_patches(
        np.pad(photograph, 80, mode="edge"), regions + np.array([80, 80, 0]), 9
    )
    np.testing.assert_allclose(resample_patches(photograph, regions, 9), expected, atol=1e-5)


@pytest.mark.parametrize("descriptor", ["pixels", "sift", "hog"])
def test_brightness_and_contrast_are_ignored(photograph, descriptor):
    regions = features.sample_regions(photograph, "random", count=50)
    original, low_contrast = (
        features.describe(image, regions, descriptor)
        for image in (photograph, 0.3 * photograph + 0.5)
    )
    np.testing.assert_allclose(original, low_contrast, atol=2e-3)
    assert not features.describe(np.full((50, 50), 0.7, np.float32), regions, descriptor).any()


def test_colour_is_the_patch_mean():
    image = np.zeros((40, 80, 3), np.float32)
    image[:, 40:] = (0.2, 0.4, 0.9)
    colours = features.describe(image, [[60, 20, 10], [39.5, 20, 10]], "colour")
    np.testing.assert_allclose(colours, [[0.2, 0.4, 0.9], [0.1, 0.2, 0.45]], atol=1e-5)


@pytest.mark.parametrize("step", [1, 3])
def test_filter_bank_matches_direct_convolution(photograph, step):
    bank = features.texton_filters()
    grey = photograph[40:90, 60:121]
    np.testing.assert_allclose(bank.sum(axis=(1, 2)), 0, atol=1e-12)
    np.testing.assert_allclose(np.abs(bank).sum(axis=(1, 2)), np.ones(36))
    expected = np.dstack([ndimage.convolve(grey, kernel) for kernel in bank])[::step, ::step]
    np.testing.assert_allclose(features.filter_responses(grey, step), expected, atol=1e-5)


@pytest.mark.parametrize("height", [1, 29, 156, 157, 283, 348, 349, 701])
def test_filter_responses_are_exact_at_every_transform_length(rng, height):
    grey = rng.random((height, 11), np.float32)
    padded = np.pad(grey.astype(float), 18, "symmetric")
    expected = signal.fftconvolve(padded[None], features.texton_filters(), "full", (1, 2))
    expected = np.moveaxis(expected[:, 36:-36, 36:-36], 0, 2)
    np.testing.assert_allclose(features.filter_responses(grey), expected, atol=1e-6)
    np.testing.assert_allclose(features.filter_responses(grey, 4), expected[::4, ::4], atol=1e-6)


@pytest.mark.parametrize("centre_count", [1, 7, 100])
def test_each_pixel_gets_its_nearest_texton(photograph, rng, centre_count):
    grey = np.tile(photograph[:, 60:87], (3, 1))[:-1]
    responses = features.filter_responses(grey).reshape(-1, 36)
    centres = rng.choice(responses, centre_count, replace=False)
    distances = spatial.distance.cdist(responses, centres, "sqeuclidean")
    labels = label_pixels(grey, centres).ravel()
    np.testing.assert_allclose(
        distances[np.arange(len(labels)), labels], distances.min(1), atol=1e-6
    )
