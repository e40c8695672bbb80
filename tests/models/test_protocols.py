"""Capability tests on users' estimators, and registration of a new model."""

import sys
from dataclasses import dataclass
from types import SimpleNamespace
from typing import ClassVar

import numpy as np
from samples import make_gratings
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import glancelab as gl
from glancelab.models import ImageModel, protocols
from glancelab.models.classifiers.choice import ClassifierChoice
from glancelab.models.registry import MODELS
from glancelab.models.spectrum import SpectrumEncoder


def test_pipeline_has_only_the_capabilities_of_its_last_step():
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier(1))
    assert protocols.is_estimator(pipeline)
    assert protocols.can_predict(pipeline)
    assert protocols.has_probabilities(pipeline)
    assert not protocols.has_decision_function(pipeline)
    assert not protocols.can_transform(pipeline)
    assert not protocols.is_fitted_classifier(pipeline)
    assert protocols.is_fitted_classifier(pipeline.fit([[0], [1]], ["a", "b"]))
    assert protocols.get_model_name(pipeline) == "Pipeline"


def test_optional_capabilities_match_the_models_that_implement_them():
    models = [gl.make_model(name) for name in MODELS]

    def list_capable_models(has_capability):
        return [protocols.get_model_name(model) for model in models if has_capability(model)]

    assert list_capable_models(protocols.can_locate) == ["constellation", "detector"]
    assert list_capable_models(protocols.can_fit_boxes) == ["detector"]
    assert list_capable_models(protocols.can_match_patches) == ["fragments"]
    assert list_capable_models(protocols.can_compare_pairs) == ["deformable"]


@dataclass(eq=False, repr=False, kw_only=True)
class PowerModel(ClassifierChoice, ImageModel):
    name: ClassVar[str] = "power"

    def _learn_encoder(self, records, seed):
        return SpectrumEncoder("power")


def test_new_model_needs_one_module_and_one_registry_entry(monkeypatch, image_directory, tmp_path):
    module = SimpleNamespace(PowerModel=PowerModel)
    monkeypatch.setitem(sys.modules, "glancelab.models.power", module)
    monkeypatch.setitem(MODELS, "power", "power:PowerModel")
    equivalent = gl.make_model("spectrum", cue="power", classifier="linear-svm")
    actual, expected = gl.evaluate(
        image_directory, ["power", equivalent], train=3, repeats=1
    ).results
    assert actual.model == "power"
    assert actual.accuracy == expected.accuracy > 0.8
    images, labels = make_gratings(2)
    gl.make_model("power", C=1.0).fit(images, labels).save(tmp_path / "power.glance")
    np.testing.assert_array_equal(gl.load(tmp_path / "power.glance").predict(images), labels)
