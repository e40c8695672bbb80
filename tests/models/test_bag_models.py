from typing import get_args

import numpy as np
import pytest
from samples import SMALL, make_grating, make_gratings

import glancelab as gl
from glancelab.models.classifiers.choice import ClassifierName

TRAIN, LABELS = make_gratings(6)
TEST, TRUTH = make_gratings(4, seed=1)
BLANK = np.full((64, 64), 0.5)
VARIANTS = [
    *[("words", {"classifier": name, "topics": 4}) for name in get_args(ClassifierName)],
    *[("words", {"lookup": lookup}) for lookup in ("kd-tree", "tree")],
    ("words", {"C": "auto", "descriptor": "hog"}),
    ("fisher", {"classifier": "nearest", "position": 0, "cells": (1, 1)}),
    ("themes", {"variant": 2}),
    ("themes", {"variant": "multinomial", "descriptor": "pixels"}),
    ("spectrum", {"cue": "power", "classifier": "linear-svm"}),
]


def make_small_model(name, **overrides):
    return gl.make_model(name, **SMALL[name] | overrides)


@pytest.mark.parametrize(("name", "settings"), VARIANTS)
def test_variant_classifies_and_survives_saving(tmp_path, name, settings):
    model = make_small_model(name, **settings).fit(TRAIN, LABELS)
    assert model.score(TEST, TRUTH) > 0.8
    model.save(tmp_path / "a.glance")
    np.testing.assert_array_equal(
        gl.load(tmp_path / "a.glance").class_scores(TEST), model.class_scores(TEST)
    )


@pytest.mark.parametrize("name", ["fisher", "words", "themes"])
def test_features_do_not_depend_on_image_shape(name):
    model = make_small_model(name).fit(TRAIN, LABELS)
    vectors = model.transform(
        [np.full(shape, 0.5) for shape in ((256, 256), (220, 330), (900, 150))]
    )
    np.testing.assert_allclose(vectors[1:], vectors[[0, 0]], atol=1e-6)


def test_image_without_regions_gets_zeros_and_a_warning():
    model = make_small_model("words", sampler="harris").fit(TRAIN, LABELS)
    with pytest.warns(gl.GlancelabWarning, match="image 1;") as warnings:
        vectors = model.transform([TEST[0], BLANK])
    assert len(warnings) == 1 and vectors[0].any() and not vectors[1].any()
    with pytest.raises(gl.GlancelabError, match="sampler=grid"):
        model.fit([BLANK, BLANK], [0, 1])


def test_vocabulary_is_limited_by_the_distinct_descriptors():
    bars = [
        np.eye(2)[0].repeat(64)[None].repeat(128, 0),
        np.eye(2)[0].repeat(64)[:, None].repeat(128, 1),
    ]
    with pytest.raises(gl.GlancelabError, match="too few for words=500"):
        gl.make_model("words", words=500).fit(bars, [0, 1])
    with pytest.warns(gl.GlancelabWarning, match="distinct"):
        assert gl.make_model("words").fit(bars, [0, 1]).predict(bars).tolist() == [0, 1]
    with pytest.raises(gl.GlancelabError, match="blank"):
        gl.make_model("fisher").fit([BLANK, BLANK], [0, 1])


def test_colour_descriptor_separates_hues(rng):
    hues = np.repeat([[0.7, 0.4, 0.5], [0.3, 0.6, 0.5]], 6, axis=0)
    images = [hue + rng.uniform(-0.2, 0.2, (40, 40, 3)) for hue in hues]
    labels = np.repeat([0, 1], 6)
    for name in ("words", "fisher"):
        model = make_small_model(name, descriptor="colour").fit(images[::2], labels[::2])
        assert model.score(images[1::2], labels[1::2]) == 1


def test_the_sky_cue_is_a_correlation_with_three_bands():
    bands = np.repeat([1.0, 0.5, 0.0], 60)[:, None].repeat(90, axis=1)
    model = gl.make_model("spectrum", cue="sky").fit([bands, bands[::-1]], ["out", "in"])
    np.testing.assert_allclose(model.transform([bands, bands[::-1]]), [[1], [-1]], atol=0.01)
    assert model.predict([bands**2]).tolist() == ["out"]


@pytest.mark.parametrize("name", ["fisher", "words", "themes", "textons"])
def test_evidence_is_highest_in_the_predicted_class_region(name):
    model = make_small_model(name).fit(TRAIN, LABELS)
    image = make_grating(90, 7)
    image[:, 44:] = make_grating(0, 8)[:, 44:]
    explanation = model.explain_prediction(image)
    evidence = explanation.panels[0].evidence
    assert explanation.label == "upright"
    assert evidence[:, :5].mean() > evidence[:, 7:].mean()


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("fischer", {}, "Did you mean 'fisher'"),
        ("words", {"word": 3}, "Did you mean 'words'"),
        ("words", {"words": "many"}, "valid integer"),
        ("words", {"words": 0}, "greater than or equal to 1"),
        ("words", {"sampler": "grud"}, "'grid'"),
        ("fisher", {"classifier": "naive-bayes"}, "needs histograms"),
        ("no.such:thing", {}, "Cannot load"),
    ],
)
def test_invalid_settings_are_refused_at_construction(name, settings, message):
    with pytest.raises(gl.GlancelabError, match=message):
        gl.make_model(name, **settings)
