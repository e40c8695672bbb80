"""Classification without `fit`, with the library's own logits as the oracle."""

import numpy as np
import pytest
import torch
from tiny_networks import (
    IMAGES,
    assert_close,
    preprocess_images,
    save_checkpoint,
    save_tokenizer,
    to_tensor,
)

import glancelab as gl
from glancelab.models.deep.zero_shot import can_answer_zero_shot, explain_zero_shot_refusal

LABELS = {0: "tabby, cat", 1: "dog", 2: "hot dog"}


def run_image_text_model(module, directory, prompts):
    tokens = save_tokenizer(directory)(
        prompts,
        padding="max_length",
        max_length=module.config.text_config.max_position_embeddings,
        return_tensors="pt",
    )
    return module(input_ids=tokens["input_ids"], pixel_values=preprocess_images(directory))


@pytest.mark.parametrize("class_name", ["CLIPModel", "SiglipModel"])
def test_prompt_scores_are_the_image_text_logits_and_can_be_saved(tmp_path, class_name):
    directory = tmp_path / "network"
    module = save_checkpoint(directory, class_name)
    expected = run_image_text_model(module, directory, ["a cat", "a hot dog"]).logits_per_image
    model = gl.make_model(str(directory), classes=["hot_dog", "cat"], templates="a {}")
    assert_close(model.class_scores(IMAGES), expected)
    model.save(tmp_path / "model.glance")
    assert_close(gl.load(tmp_path / "model.glance").class_scores(IMAGES), expected)


def test_several_templates_give_their_mean_direction(tmp_path):
    module = save_checkpoint(tmp_path, "CLIPModel")
    output = run_image_text_model(module, tmp_path, ["a cat", "cat photo", "a dog", "dog photo"])
    directions = torch.nn.functional.normalize(output.text_embeds.reshape(2, 2, -1).mean(1))
    model = gl.make_model(str(tmp_path), classes=["cat", "dog"], templates=["a {}", "{} photo"])
    expected = module.logit_scale.exp() * output.image_embeds @ directions.T
    assert_close(model.class_scores(IMAGES), expected)


def test_unusable_prompts_are_refused(tmp_path):
    save_checkpoint(tmp_path, "CLIPModel")
    with pytest.raises(gl.GlancelabError, match=r"must have \{\} for the class name"):
        gl.make_model(str(tmp_path), templates="a photo")
    with pytest.raises(gl.GlancelabError, match="needs the names of the classes"):
        gl.recognize(str(tmp_path), IMAGES)
    with pytest.raises(gl.GlancelabError, match="lacks its tokenizer"):
        gl.recognize(str(tmp_path), IMAGES, classes=["cat", "dog"])
    save_tokenizer(tmp_path)
    with pytest.raises(gl.GlancelabError, match="takes at most 77"):
        gl.recognize(str(tmp_path), IMAGES, classes=["cat", "dog " * 80])


def test_recognize_uses_a_classifier_s_own_labels(tmp_path):
    module = save_checkpoint(tmp_path, "ResNetForImageClassification", id2label=LABELS)
    scores = module(preprocess_images(tmp_path)).logits.log_softmax(1)
    table = gl.recognize(str(tmp_path), IMAGES)
    assert table["label"].tolist() == [LABELS[index] for index in scores.argmax(1).tolist()]
    assert not table["in_training"].any()
    table = gl.recognize(str(tmp_path), IMAGES, classes=["Cat", "dog"])
    assert_close(table["score"], scores[:, :2].amax(1))


def test_a_refusal_gives_its_reason(tmp_path):
    save_checkpoint(tmp_path / "classifier", "ResNetForImageClassification", id2label=LABELS)
    save_checkpoint(tmp_path / "backbone", "Dinov2Model")
    classifier = gl.make_model(str(tmp_path / "classifier"))
    assert can_answer_zero_shot(classifier, ["cat", "dog"])
    assert not classifier.has_classifier
    assert "no output named cup" in explain_zero_shot_refusal(classifier, ["cat", "cup"])
    backbone = gl.make_model(str(tmp_path / "backbone"))
    assert "neither a classifier nor" in explain_zero_shot_refusal(backbone, ["cat", "dog"])
    assert not can_answer_zero_shot(gl.make_model("hmax"), ["cat", "dog"])


def test_a_user_module_with_imagenet_outputs_needs_no_fit():
    module = torch.nn.Conv2d(3, 1000, 8, stride=32)
    with torch.no_grad():
        module.bias[404] = 50  # ImageNet's airliner.
    model = gl.from_torch(module, to_tensor, mapping="imagenet-16")
    assert set(model.predict(IMAGES)) == {"airplane"}
    assert len(model.classes_) == 16


def test_evaluate_marks_a_zero_shot_model(tmp_path, image_directory):
    names = sorted(path.name for path in image_directory.iterdir())
    save_checkpoint(tmp_path / "a", "ResNetForImageClassification", id2label=dict(enumerate(names)))
    models = {
        "own head": gl.make_model(str(tmp_path / "a"), mapping="labels"),
        "trained": str(tmp_path / "a"),
    }
    trials = gl.evaluate(image_directory, models, train=2, repeats=1).trials
    regimes = trials.groupby("observer")["regime"].first()
    assert regimes.to_dict() == {"own head": "zero-shot", "trained": "trained on other images"}
    zero_shot = trials[trials["observer"] == "own head"]
    expected = gl.recognize(models["own head"], zero_shot["stimulus"].tolist())["label"]
    np.testing.assert_array_equal(zero_shot["response"], expected)
