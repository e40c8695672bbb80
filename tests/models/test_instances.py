"""Calibrated detection with the constellation model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from skimage import data

import glancelab as gl
from glancelab.data.boxes import compute_iou_matrix
from glancelab.data.image_records import open_images
from glancelab.data.images import as_grey
from glancelab.models.constellation.calibration import (
    Candidates,
    compute_predictors,
    load_coefficients,
)
from glancelab.models.constellation.instances import propose_instances, select_instances

FACE = data.astronaut()[20:260:2, 110:350:2]
EXAMPLES = {
    "cat": data.chelsea()[::3, ::3],
    "cup": data.coffee()[::4, ::4],
    "face": FACE,
    "grass": data.grass()[:128, :128],
}


@pytest.fixture(scope="module", params=["strong", "thesis"])
def model(request):
    unfitted = gl.make_model("constellation", preset=request.param)
    return unfitted.fit(list(EXAMPLES.values()), list(EXAMPLES))


@pytest.fixture(scope="module")
def star_model():
    unfitted = gl.make_model("constellation", preset="strong")
    return unfitted.fit(list(EXAMPLES.values()), list(EXAMPLES))


def make_candidates(rng, category_index, bounds, log_ratio):
    appearances = rng.normal(size=(1, 12, 8))
    return Candidates(
        category_index,
        np.array([bounds], float),
        np.ones(1),
        np.array([log_ratio]),
        appearances,
        appearances,
    )


def test_a_portrait_gets_one_box_with_the_right_label(star_model):
    portrait = data.astronaut()[:290:2, 70:400:2]
    assert gl.detect(star_model, [portrait]).table["label"].tolist() == ["face"]


def test_images_without_the_objects_average_at_most_half_a_box(star_model):
    photographs = [data.text(), data.brick(), data.page(), data.coins(), data.moon(), data.rocket()]
    images = [photograph[::2, ::2] for photograph in photographs]
    assert len(gl.detect(star_model, images).table) <= 0.5 * len(images)


def test_boxes_lie_within_the_image(model):
    bounds = model.locate_objects(FACE[:, 30:] / 255, -np.inf).bounds
    assert len(bounds) > 0
    assert bounds.min() >= 0
    assert np.all(bounds[:, :2] + bounds[:, 2:] <= np.add((90, 120), 1e-6))


def test_boxes_of_different_classes_do_not_overlap(model):
    bounds = model.locate_objects(FACE / 255, -np.inf).bounds
    assert np.triu(compute_iou_matrix(bounds, bounds), 1).max() <= 0.3


@pytest.mark.parametrize("shape", [(60, 80), (1, 1)])
@pytest.mark.parametrize("value", [0.0, 1.0])
def test_a_constant_image_gets_no_boxes(model, shape, value):
    assert gl.detect(model, [np.full(shape, value)], top=3).table.empty


@pytest.mark.parametrize("shape", [(1, 300), (300, 1), (2, 2)])
def test_a_degenerate_image_gets_finite_boxes(model, rng, shape):
    boxes = gl.detect(model, [rng.random(shape)], top=3).boxes[0]
    assert np.isfinite(boxes.scores).all()
    assert np.all(boxes.bounds[:, 2:] > 0)


def test_the_better_class_suppresses_the_other_and_distant_boxes_remain(rng):
    first = make_candidates(rng, 0, (0, 0, 50, 50), 40.0)
    proposals = [
        first,
        replace(first, category_index=1, log_ratios=np.array([60.0])),
        replace(first, bounds=np.array([[100, 0, 50, 50.0]])),
    ]
    boxes = select_instances(proposals, load_coefficients("star"), ["a", "b"], -np.inf)
    assert boxes.labels.tolist() == ["b", "a"]
    assert boxes.bounds[:, 0].tolist() == [0, 100]


def test_uniformity_is_one_for_identical_parts_and_zero_for_opposite_ones(rng):
    candidates = make_candidates(rng, 0, (0, 0, 9, 9), 0.0)
    part = rng.normal(size=8)
    predictors = compute_predictors(
        replace(candidates, appearances=np.array([[part, part]]), means=np.array([[part, -part]]))
    )
    assert predictors["box_uniformity"] == pytest.approx(1)
    assert predictors["category_uniformity"] == pytest.approx(0)


def test_matched_parts_are_those_of_the_best_hypothesis(star_model):
    encoder = star_model.encoder_
    star = encoder.region_extractor.structure
    grey = as_grey(FACE / 255)
    (record,) = open_images([grey])
    regions = encoder.region_extractor(record)
    _, rows = star.find_best_hypothesis(
        regions, star.pack_parameters(encoder.make_category_mixture(2))
    )
    candidates = next(part for part in propose_instances(encoder, grey) if part.category_index == 2)
    np.testing.assert_allclose(candidates.appearances[0], regions.appearances[rows], atol=1e-3)


@pytest.mark.parametrize("name", ["constellation.glance", "constellation-thesis.glance"])
def test_a_stored_model_detects_without_refitting(name):
    boxes = gl.detect(Path(__file__).parents[1] / "stored" / name, [FACE], top=1).boxes[0]
    assert np.isfinite(boxes.scores).tolist() == [True]
