"""The deep model, with pretrained weights from the Hugging Face hub."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from samples import make_gratings, write_gratings
from scipy import stats
from scipy.optimize import brentq
from skimage import data

import glancelab as gl
from glancelab.compute.memo import memoization_scope
from glancelab.models.deep.gaussian import ClassStatistics, learn_classes, normalise_rows

RESNET = {"network": "microsoft/resnet-50"}


def make_small_network():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Conv2d(3, 8, 5), torch.nn.ReLU(inplace=True))


def preprocess_image(image):
    return np.moveaxis(np.asarray(image.resize((32, 32)), np.float32) / 255 - 0.5, 2, 0)


def test_features_are_those_of_transformers():
    from transformers import AutoModel
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    name = "facebook/dinov2-small"
    image = data.chelsea()
    inputs = AutoImageProcessor.from_pretrained(name, backend="pil")(
        Image.fromarray(image), return_tensors="pt"
    )
    expected = AutoModel.from_pretrained(name)(**inputs).pooler_output.detach().numpy()
    features = gl.extract_features([image], "deep")["features"]
    assert np.linalg.norm(features - expected) < 1e-4 * np.linalg.norm(expected)


@pytest.mark.parametrize("device", ["torch:cpu", "cuda"])
def test_a_device_gives_the_same_features(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    images, labels = make_gratings(2)
    model = gl.from_torch(make_small_network(), preprocess_image).fit(images, labels)
    np.testing.assert_allclose(
        model.transform(images), model.set_params(device=device).transform(images), atol=1e-3
    )


def test_framing_controls_the_input_size():
    image = data.chelsea()[:140, :210]
    views = [
        gl.make_model("deep", framing=framing).fit_features([image]).get_input_pixels(image)
        for framing in ("own", "none")
    ]
    assert views[0].shape == (224, 224, 3)
    np.testing.assert_allclose(views[1], image / 255, atol=1e-4)


def test_a_capture_keeps_its_negative_values_and_the_module_is_untouched():
    module = make_small_network().train()
    model = gl.from_torch(module, preprocess_image, pooling="none")
    features = gl.extract_features(make_gratings(1)[0], model, layer="0")["features"]
    assert features.shape == (3, 8 * 28 * 28) and features.min() < 0
    assert module.training and not module[0]._forward_hooks


def test_other_weights_layers_or_preprocessing_miss_the_memo():
    other = make_small_network()
    image = make_gratings(1)[0][:1]
    other[0].bias.data += 1
    models = [
        (make_small_network(), preprocess_image),
        (other, preprocess_image),
        (make_small_network(), preprocess_image, "0"),
        (make_small_network(), lambda i: 2 * preprocess_image(i)),
    ]
    with memoization_scope():
        features = [
            gl.from_torch(*arguments).fit_features(image).transform(image).tobytes()
            for arguments in models
        ]
    assert len(set(features)) == 4


def test_your_own_network_is_evaluated_with_a_prior(image_directory, tmp_path):
    prior = write_gratings(tmp_path / "prior", 4, seed=7)
    for index, directory in enumerate(sorted(prior.iterdir())):
        directory.rename(prior / f"other {'abc'[index]}")
    evaluation = gl.evaluate(
        image_directory,
        gl.from_torch(make_small_network(), preprocess_image),
        train=2,
        prior=prior,
        repeats=1,
    )
    assert evaluation.results[0].accuracy > 0.8
    assert evaluation.models["deep"].classifier_.prior.counts.tolist() == [4] * 3
    write_gratings(prior / "other a", 1)
    with pytest.raises(gl.GlancelabError, match="is in the prior"):
        gl.evaluate(image_directory, "deep", prior=prior)


def test_mapping_converts_logits_to_classes():
    model = gl.make_model("deep", mapping="imagenet-16", **RESNET)
    images = [data.chelsea(), data.coffee()]
    assert model.fit(images, ["dog", "Cat"]).predict(images[:1]).tolist() == ["Cat"]
    with pytest.raises(gl.GlancelabError, match="no output for cup"):
        model.fit(images, ["cat", "cup"])


def test_scores_are_gaussian_predictives_and_updates_equal_one_fit(rng):
    vectors = rng.normal(size=(9, 4)) + 2
    labels = np.arange(9) % 3
    empty_prior = ClassStatistics.from_vectors(vectors[:0], labels[:0], 0)
    classifier = learn_classes(ClassStatistics.from_vectors(vectors, labels, 3), empty_prior, None)
    z = (normalise_rows(vectors) - classifier.centre) @ classifier.axes
    # Of a class's variance v and the unseen class's u: 1/u − 1/v is twice `square`.
    for label in range(3):
        prior_variance = solve_prior_variance(classifier.square[label], 3)
        posterior_variance = prior_variance / (1 + 3 * prior_variance)
        log_density = stats.norm.logpdf(
            z, posterior_variance * z[labels == label].sum(axis=0), np.sqrt(1 + posterior_variance)
        )
        expected = np.sum(
            log_density - stats.norm.logpdf(z, 0, np.sqrt(1 + prior_variance)), axis=1
        )
        np.testing.assert_allclose(
            classifier.compute_scores(vectors)[:, label], expected, atol=1e-6
        )
    previous = ClassStatistics.from_vectors(vectors[[1, 2]], np.arange(2), 2)
    merged = ClassStatistics.from_vectors(
        np.delete(vectors, [1, 2], 0), np.delete(labels, [1, 2]), 3
    ).merge_previous(previous, [1, 2])
    np.testing.assert_allclose(
        learn_classes(merged, empty_prior, None).compute_scores(vectors),
        classifier.compute_scores(vectors),
    )


def solve_prior_variance(squares, count):
    def compute_residual(b, square):
        return 1 / (1 + b) - 1 / (1 + b / (1 + count * b)) - 2 * square

    return np.array([brentq(compute_residual, 0, 1e6, (square,), xtol=1e-14) for square in squares])


def test_loading_errors_name_a_remedy(tmp_path, monkeypatch):
    images = make_gratings(1)
    with pytest.raises(gl.GlancelabError, match="give its directory"):
        gl.make_model("deep", network=str(tmp_path)).fit(*images)
    with pytest.raises(gl.GlancelabError, match="Did you mean 'layernorm'"):
        gl.make_model("deep", layer="layernom").fit(*images)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(gl.GlancelabError, match=r"pip install"):
        gl.make_model("deep", network="another/name").fit(*images)


@pytest.mark.slow
def test_learn_command_exits_without_leak_warnings(image_directory, tmp_path):
    arguments = ["learn", image_directory, "--model", "deep", "-o", tmp_path / "a.glance"]
    process = subprocess.run([sys.executable, "-m", "glancelab", *arguments], capture_output=True)
    assert process.returncode == 0 and b"leaked" not in process.stderr
