"""Networks' features in the disk cache, and networks in memory."""

import json
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from tiny_networks import IMAGES, compute_features, save_checkpoint

import glancelab as gl
from glancelab.compute.feature_cache import FeatureCache
from glancelab.models.deep.checkpoints import load_network, resolve_checkpoint
from glancelab.models.deep.extraction import FeatureExtractor, _extractors
from glancelab.models.deep.layers import compute_layer_features


@pytest.fixture
def checkpoint(tmp_path):
    directory = tmp_path / "network"
    save_checkpoint(directory, "ViTForImageClassification", num_hidden_layers=2)
    return directory


@pytest.fixture
def batch_sizes(monkeypatch):
    """Record the number of images in each forward pass."""
    sizes = []
    extract_features = FeatureExtractor.extract_features

    def count_images(extractor, inputs, readouts):
        sizes.append(len(inputs))
        return extract_features(extractor, inputs, readouts)

    monkeypatch.setattr(FeatureExtractor, "extract_features", count_images)
    return sizes


def test_one_pass_serves_every_block_pooling_and_the_logits(checkpoint, batch_sizes):
    compute_features(checkpoint)
    model = gl.make_model(str(checkpoint))
    compute_layer_features(model, IMAGES[::-1], ["all", "all:mean", "layers.0:first"])
    model.set_params(classes=["LABEL_0", "LABEL_1"]).predict(IMAGES)
    assert sum(batch_sizes) == len(IMAGES)


def test_results_do_not_depend_on_the_cache_or_the_workers(checkpoint, monkeypatch):
    model = gl.make_model(str(checkpoint), n_jobs=2)
    images = list(np.random.default_rng(1).integers(0, 256, (20, 32, 32, 3), np.uint8))
    compute_layer_features(model, images[:3], "layers.0")
    partly_cached = compute_layer_features(model, images)
    cached = compute_layer_features(model, images)
    monkeypatch.setenv("GLANCELAB_CACHE_GB", "0")
    expected = compute_layer_features(model.set_params(n_jobs=1), images)
    np.testing.assert_equal(partly_cached, expected)
    np.testing.assert_equal(cached, expected)


def test_other_settings_weights_or_preprocessing_miss_the_cache(checkpoint):
    results = [
        compute_features(checkpoint),
        compute_features(checkpoint, framing="whole", side=40),
        compute_features(checkpoint, framing="whole", side=48),
        compute_features(checkpoint, precision="bfloat16"),
    ]
    path = checkpoint / "preprocessor_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"do_normalize": False}))
    results.append(compute_features(checkpoint))
    save_checkpoint(checkpoint, "ViTForImageClassification", initializer_range=0.1)
    results.append(compute_features(checkpoint))
    assert len({features.tobytes() for features in results}) == len(results)


def test_damaged_entries_are_recomputed_and_clear_removes_features(checkpoint):
    expected = compute_features(checkpoint)
    info = gl.cache_info()
    assert info["feature_entries"] >= len(IMAGES)
    for path in Path(info["directory"]).iterdir():
        path.write_bytes(path.read_bytes()[:-1])
    with pytest.warns(gl.GlancelabWarning, match="damaged"):
        np.testing.assert_array_equal(compute_features(checkpoint), expected)
    assert gl.cache_info(clear=True)["feature_bytes"] == 0


def test_a_stage_version_is_part_of_the_key_and_the_limit_holds(monkeypatch):
    monkeypatch.setenv("GLANCELAB_CACHE_GB", "1e-5")
    cache = FeatureCache("stage", 1, {})
    for index in range(50):
        cache.store_value(str(index), np.zeros(100))
    info = gl.cache_info()
    assert 0 < info["feature_bytes"] <= info["limit_bytes"]
    cache = FeatureCache("other stage", 1, {})
    gl.cache_info(clear=True)
    cache.store_value("image", 1)
    assert cache.load_value("image") == 1
    assert FeatureCache("other stage", 2, {}).load_value("image") is None


def test_loading_a_checkpoint_releases_the_previous_one(checkpoint, tmp_path):
    compute_features(checkpoint)
    network = load_network(resolve_checkpoint(str(checkpoint), None), with_classifier=True)
    references = [weakref.ref(network.module), weakref.ref(_extractors[network])]
    del network
    save_checkpoint(tmp_path / "other", "ResNetModel")
    compute_features(tmp_path / "other")
    assert [reference() for reference in references] == [None, None]


@pytest.mark.slow
def test_a_fully_cached_evaluation_does_not_import_pytorch(tmp_path, image_directory):
    save_checkpoint(tmp_path / "network", "ResNetForImageClassification")
    gl.extract_features(image_directory, str(tmp_path / "network"))
    script = (
        "import sys, glancelab as gl; gl.evaluate(sys.argv[1], sys.argv[2], seed=5); "
        "print(sorted({'torch', 'transformers'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", script, image_directory, tmp_path / "network"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.strip() == "[]"
