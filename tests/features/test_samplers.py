from itertools import pairwise
from typing import get_args

import numpy as np
import pytest
from scipy import ndimage, special
from skimage.morphology import disk

from glancelab import features
from glancelab.features.descriptors import Descriptor
from glancelab.features.local import LocalFeatures
from glancelab.features.saliency import MAX_RADIUS, _score_pixel, _tabulate_discs
from glancelab.features.saliency_bounds import _approximate_area_ratio, compute_score_bounds
from glancelab.features.samplers import Sampler

SHAPES = [(1, 1), (3, 200), (90, 70)]


def compute_reference_saliency(grey, low, high):
    """Return every pixel's best score and radius, from direct counts."""
    levels = np.minimum((grey * 16).astype(int), 15)
    p = {
        r: np.array(
            [ndimage.correlate(1.0 * (levels == b), disk(r), mode="nearest") for b in range(16)]
        )
        / disk(r).sum()
        for r in range(low - 2, high + 2)
    }
    entropy = {r: special.entr(probabilities).sum(axis=0) for r, probabilities in p.items()}
    scores = np.zeros((high + 1, *grey.shape))
    for s in range(low, high + 1):
        change = np.mean([np.abs(p[r] - p[r - 1]).sum(axis=0) for r in (s - 1, s, s + 1)], axis=0)
        peak = (entropy[s] > entropy[s - 1]) & (entropy[s] > entropy[s + 1])
        scores[s, s:-s, s:-s] = (peak * entropy[s] * s * s / (2 * s - 1) * change)[s:-s, s:-s]
    return scores.max(axis=0), scores.argmax(axis=0)


def test_kadir_brady_matches_direct_counts(photograph):
    grey = photograph[10:70, 50:120]
    scores, radii = compute_reference_saliency(grey, 4, 9)
    discs = features.kadir_brady(grey, 15, (4, 9))
    assert len(discs) == 15
    y, x = np.indices(grey.shape)
    for column, row, radius, saliency in discs:
        best = np.unravel_index(scores.argmax(), scores.shape)
        assert (row, column, radius) == (*best, radii[best])
        assert saliency == pytest.approx(scores[best], rel=1e-4)
        scores[np.hypot(x - column, y - row) <= radius] = 0


@pytest.mark.parametrize(
    ("shape", "radii"),
    [((40, 230), (3, 8)), ((50, 45), (12, 30)), ((135, 140), (58, 62)), ((180, 40), (3, 8))],
)
def test_saliency_bounds_are_tight_upper_bounds_of_exact_scores(rng, shape, radii):
    field = ndimage.gaussian_filter(rng.normal(size=shape), 4)
    levels = np.clip(8 + 6 * field / field.std(), 0, 15).astype(np.uint8)
    discs = _tabulate_discs(radii[0] - 2, radii[1] + 1)
    bounds = compute_score_bounds(levels, discs.radii, discs.areas)
    margin = radii[0]
    scores = np.zeros(shape)
    for y in range(margin, shape[0] - margin):
        for x in range(margin, shape[1] - margin):
            scores[y, x], _ = _score_pixel(levels, y, x, discs)
    assert np.all(bounds >= scores)
    assert np.median(bounds[scores > 0] / scores[scores > 0]) < 1.05


def test_scaled_histogram_distances_fit_in_int16_at_every_radius():
    for inner_area, outer_area in pairwise(_tabulate_discs(1, MAX_RADIUS + 1).areas.tolist()):
        denominator, numerator = _approximate_area_ratio(inner_area, outer_area)
        ring_term = denominator * (outer_area - inner_area)
        assert ring_term + (numerator - denominator) * inner_area < 2**15
        assert numerator / denominator == pytest.approx(outer_area / inner_area, abs=1e-3)


def test_a_disc_peaks_at_root_two_times_its_radius():
    grey = np.pad(disk(10), 30).astype(np.float32)
    discs = features.kadir_brady(grey, 10_000, (5, 20), spacing=0)
    (centre,) = discs[(discs[:, :2] == 40).all(axis=1)]
    assert centre[2] == 14


@pytest.mark.parametrize("sampler", ["dog", "harris", "saliency"])
def test_detectors_find_the_one_object_and_nothing_in_a_blank(sampler):
    grey = np.full((120, 160), 0.1, np.float32)
    assert features.sample_regions(grey, sampler).shape == (0, 3)
    grey[30:44, 100:114] = 0.9
    regions = features.sample_regions(grey, sampler, count=3)
    assert len(regions) and np.abs(regions[:, :2] - (106.5, 36.5)).max() < 14


def test_segment_sampler_gives_one_region_per_segment():
    grey = np.zeros((60, 120), np.float32)
    grey[:, 40:] = 1
    regions = features.sample_regions(grey, "segments", count=2)
    np.testing.assert_allclose(regions[:, :2], [[80, 29.5], [19, 29.5]], atol=2)


@pytest.mark.parametrize("descriptor", get_args(Descriptor))
@pytest.mark.parametrize("sampler", get_args(Sampler))
def test_every_sampler_works_with_every_descriptor(rng, sampler, descriptor):
    extractor = LocalFeatures(sampler, descriptor, 50, (10, 20))
    for shape in [*SHAPES, (60, 80, 3)]:
        image = ndimage.uniform_filter(rng.random(shape, np.float32), 5) * 3 % 1
        bag = extractor.extract_bag(image, seed=1)
        assert bag.descriptors.dtype == np.float32 and np.isfinite(bag.descriptors).all()
        assert len(bag) == len(bag.positions) == len(bag.sizes) <= 50
        assert ((bag.positions >= 0) & (bag.positions <= 1)).all()
        assert len(bag) or min(shape) < 4
        np.testing.assert_array_equal(
            bag.descriptors, extractor.extract_bag(image, seed=1).descriptors
        )
