"""A stored classifier or index receives the features on which it was built."""

import json
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from skimage import data
from tiny_networks import (
    IMAGES,
    assert_close,
    compute_features,
    preprocess_images,
    save_checkpoint,
)

import glancelab as gl
from glancelab.models.deep.mapping import OutputMapping
from glancelab.retrieval.search import IndexSettings

LABELS = ["airplane", "airplane", "knife", "knife"]


def fit_model(directory, **parameters):
    return gl.make_model("deep", network=str(directory), **parameters).fit(IMAGES, LABELS)


def reload_as_version_1(model, path, **encoder_fields):
    """Version 1 is the same document without `feature_version`."""
    model.save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    del document["encoder"]["feature_version"]
    document["encoder"] |= encoder_fields
    members["model.json"] = json.dumps(document)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return gl.load(path)


@pytest.mark.parametrize("class_name", ["CLIPModel", "SiglipModel", "SwinModel"])
def test_each_version_keeps_its_features(tmp_path, class_name):
    directory = tmp_path / "network"
    module = save_checkpoint(directory, class_name)
    model = fit_model(directory)
    model.save(tmp_path / "current.glance")
    assert_close(gl.load(tmp_path / "current.glance").transform(IMAGES), model.transform(IMAGES))

    tower = getattr(module, "vision_model", module)
    first_tokens = tower(preprocess_images(directory)).last_hidden_state[:, 0]
    reload_as_version_1(model, tmp_path / "old.glance").save(tmp_path / "resaved.glance")
    old_model = gl.load(tmp_path / "resaved.glance")
    assert_close(old_model.transform(IMAGES), first_tokens)
    assert_close(old_model.fit(IMAGES, LABELS).transform(IMAGES), model.transform(IMAGES))


@pytest.mark.parametrize(
    ("class_name", "layer", "message"),
    [
        ("ViTForImageClassification", "pooler", "untrained weights"),
        ("ViTMAEModel", "output", "randomly masked"),
    ],
)
def test_a_file_fitted_on_random_features_opens_but_does_not_score(
    tmp_path, class_name, layer, message
):
    save_checkpoint(tmp_path / "network", class_name)
    model = reload_as_version_1(fit_model(tmp_path / "network"), tmp_path / "a.glance", layer=layer)
    assert model.classes_.tolist() == ["airplane", "knife"]
    with pytest.raises(gl.GlancelabError, match=message):
        model.predict(IMAGES)


def test_version_1_may_depend_on_constant_initial_weights(tmp_path):
    directory = tmp_path / "network"
    module = save_checkpoint(directory, "Dinov2Model", without="layernorm.bias")
    module.layernorm.bias.zero_()
    model = fit_model(directory, layer="embeddings")
    model = reload_as_version_1(model, tmp_path / "a.glance", layer="output")
    assert_close(model.transform(IMAGES), module(preprocess_images(directory)).pooler_output)


def test_a_stored_mapping_with_shifted_outputs_is_reported(tmp_path):
    save_checkpoint(tmp_path / "network", "ViTForImageClassification", num_labels=1000)
    model = fit_model(tmp_path / "network", mapping="imagenet-16")
    model.classifier_ = OutputMapping(np.pad(model.classifier_.members, [(0, 0), (0, 1)]))
    with pytest.warns(gl.GlancelabWarning, match="1,001 outputs"):
        reload_as_version_1(model, tmp_path / "a.glance")


def test_an_index_keeps_its_feature_version(tmp_path):
    directory = tmp_path / "network"
    module = save_checkpoint(directory, "SwinModel")
    Image.fromarray(data.camera()[::2, ::2]).save(tmp_path / "camera.png")
    index = tmp_path / "photos.index"
    gl.index([tmp_path / "camera.png"], index, settings={"network": str(directory)})
    with closing(sqlite3.connect(index)) as database:
        (text,) = database.execute("SELECT value FROM meta WHERE key = 'settings'").fetchone()
    settings = json.loads(text)
    assert_close(
        IndexSettings(**settings).feature_model.transform(IMAGES), compute_features(directory)
    )
    del settings["feature_version"]
    first_tokens = module(preprocess_images(directory)).last_hidden_state[:, 0]
    assert_close(IndexSettings(**settings).feature_model.transform(IMAGES), first_tokens)
