"""The disk cache of the classic models' stages that learn nothing."""

import numpy as np
import pytest
from samples import SMALL, make_gratings

import glancelab as gl
from glancelab.features.local import LocalFeatures
from glancelab.models import configural
from glancelab.models.constellation import ordered
from glancelab.models.hmax import s1_c1

IMAGES, LABELS = make_gratings(3)
# The model, its settings, a change that alters the stage, and the function that computes it.
STAGES = {
    "c1": ("hmax", {}, {"inhibition": 0.2}, (s1_c1, "compute_c1")),
    "regions": (
        "words",
        {"sampler": "harris", "words": 4},
        {"max_side": 48},
        (LocalFeatures, "find_regions"),
    ),
}


def compute_features(name, settings):
    return gl.make_model(name, **SMALL[name] | settings).fit_transform(IMAGES, LABELS)


@pytest.mark.parametrize("stage", STAGES)
def test_a_cached_stage_is_not_computed_again_and_changes_no_result(monkeypatch, stage):
    name, settings, change, function = STAGES[stage]
    variants = [settings, settings | change, settings | {"random_state": 1}]
    with monkeypatch.context() as patch:
        patch.setenv("GLANCELAB_CACHE_GB", "0")
        expected = [compute_features(name, variant) for variant in variants]
    for variant, features in zip(variants[:2], expected, strict=False):
        np.testing.assert_array_equal(compute_features(name, variant), features)
    assert gl.cache_info()["feature_entries"] == 2 * len(IMAGES)
    monkeypatch.delattr(*function)
    for variant, features in zip(variants, expected, strict=True):
        np.testing.assert_array_equal(compute_features(name, variant), features)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("constellation", (ordered, "extract_salient_regions")),
        ("configural", (configural, "find_parts")),
    ],
)
def test_cached_parts_and_salient_regions_give_the_same_features(monkeypatch, rng, name, function):
    images = np.zeros((4, 200, 220), np.uint8)
    for image in images:
        for y, x in rng.integers(20, 160, (6, 2)):
            image[y : y + 16, x : x + 16] = 255
    with monkeypatch.context() as patch:
        patch.setenv("GLANCELAB_CACHE_GB", "0")
        model = gl.make_model(name).fit(list(images), list("aabb"))
        expected = model.transform(list(images))
    np.testing.assert_array_equal(model.transform(list(images)), expected)
    assert gl.cache_info()["feature_entries"] == len(images)
    monkeypatch.delattr(*function)
    np.testing.assert_array_equal(model.transform(list(images)), expected)
