"""Several layers from one forward pass, other input sizes, and networks as model names."""

import numpy as np
import pytest
import timm
import torch
import torchvision
from PIL import Image
from tiny_networks import (
    IMAGES,
    assert_close,
    compute_features,
    preprocess_images,
    save_checkpoint,
    save_timm_checkpoint,
    stack_images,
    to_tensor,
)
from torch import nn
from transformers.models.auto.image_processing_auto import AutoImageProcessor

import glancelab as gl
from glancelab.models.adapters import resolve_models
from glancelab.models.deep.blocks import find_blocks
from glancelab.models.deep.layers import compute_layer_features, list_blocks
from glancelab.models.protocols import get_model_name
from glancelab.models.registry import is_network_name


def resize_images(side):
    return [Image.fromarray(image).resize((side, side), Image.BICUBIC) for image in IMAGES]


@pytest.mark.parametrize("name", ["microsoft/resnet-50", "timm/resnet18.a1_in1k"])
def test_a_hub_name_is_a_model_name(name):
    models = resolve_models(f"hmax,{name}", {f"{name}.side": 112})
    assert list(models) == ["hmax", name]
    assert (models[name].network, models[name].side) == (name, 112)
    assert get_model_name(models[name]) == name


@pytest.mark.parametrize(
    "name", ["deep", "models/a.glance", "package.module:make", "a/b/c", "../a"]
)
def test_other_names_are_not_networks(name):
    assert not is_network_name(name)


@pytest.mark.parametrize("device", ["cpu", "torch:cpu"])
def test_all_layers_are_the_hidden_states_the_embedding_and_the_logits(tmp_path, device):
    module = save_checkpoint(tmp_path, "ViTForImageClassification", num_hidden_layers=3)
    inputs = preprocess_images(tmp_path)
    output = module(inputs, output_hidden_states=True)
    model = gl.make_model(str(tmp_path), device=device)
    features = compute_layer_features(model, IMAGES)
    assert list(features) == [*list_blocks(model), "output", "logits"]
    means = compute_layer_features(model, IMAGES, "all:mean")
    normalized = compute_layer_features(model, IMAGES, "all:normalized")
    assert_close(normalized["output:normalized"], features["output"])
    for block, tokens in zip(list_blocks(model), output.hidden_states[1:], strict=True):
        assert_close(features[block], tokens[:, 0])
        assert_close(normalized[f"{block}:normalized"], module.vit.layernorm(tokens)[:, 0])
        assert_close(means[f"{block}:mean"], tokens[:, 1:].mean(1))
    assert_close(features["output"], module.vit(inputs).last_hidden_state[:, 0])
    assert_close(features["logits"], output.logits)


def test_a_head_without_weights_is_not_among_all_layers(tmp_path):
    save_checkpoint(tmp_path, "ResNetForImageClassification", without="classifier")
    assert list(compute_layer_features(gl.make_model(str(tmp_path)), IMAGES))[-1] == "output"


def test_layers_come_in_depth_order(tmp_path):
    save_checkpoint(tmp_path, "ViTForImageClassification")
    expected = ["embeddings", "layers.0.mlp", "layers.0", "output", "logits"]
    features = compute_layer_features(gl.make_model(str(tmp_path)), IMAGES, expected[::-1])
    assert list(features) == expected


def test_each_image_runs_once_and_stops_at_the_deepest_layer():
    calls = []
    module = nn.Sequential(*(nn.Conv2d(3, 3, 1) for _ in range(3))).requires_grad_(False)
    for index, convolution in enumerate(module):
        convolution.register_forward_hook(lambda *_, index=index: calls.append(index))
    model = gl.from_torch(module, to_tensor, n_jobs=1)
    compute_layer_features(model, IMAGES[:1])
    calls.clear()
    features = compute_layer_features(model, IMAGES, ["1", "0"])
    assert calls == [0, 1] * len(IMAGES)
    assert_close(features["1"], module[:2](stack_images()).mean((2, 3)))


def test_a_user_module_lists_its_blocks_as_they_run():
    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            self.unused = nn.Conv2d(3, 3, 1)
            self.shared = nn.Conv2d(3, 3, 1)
            self.stem = nn.Conv2d(3, 3, 1)

        def forward(self, inputs):
            return self.shared(self.shared(self.stem(inputs)))

    features = compute_layer_features(gl.from_torch(Recurrent(), to_tensor), IMAGES)
    assert list(features) == ["stem", "shared@1", "shared@2", "output"]


@pytest.mark.parametrize(
    ("make_module", "expected_count"),
    [
        (torchvision.models.resnet18, 2 + 2 + 2 + 2),
        (torchvision.models.alexnet, 5 + 3),
        (torchvision.models.vit_b_32, 12),
        (lambda: timm.create_model("convnext_atto"), 2 + 2 + 6 + 2),
        (lambda: timm.create_model("regnetx_002"), 1 + 1 + 4 + 7),
        (lambda: timm.create_model("swin_tiny_patch4_window7_224"), 2 + 2 + 6 + 2),
    ],
)
def test_block_counts_are_the_published_depths(make_module, expected_count):
    with torch.device("meta"):
        assert len(find_blocks(make_module())) == expected_count


def test_the_layer_option_and_the_layer_parameter_agree(tmp_path):
    save_checkpoint(tmp_path, "ResNetForImageClassification")
    layer = "encoder.stages.0.layers.0"
    expected = compute_features(tmp_path, layer=layer)
    np.testing.assert_array_equal(
        gl.extract_features(IMAGES, str(tmp_path), layer=layer)["features"], expected
    )
    arrays = gl.extract_features(IMAGES, str(tmp_path), layer="all")
    np.testing.assert_array_equal(arrays["features"][:, arrays["layers"] == layer], expected)


@pytest.mark.parametrize(
    "class_name", ["ViTForImageClassification", "Dinov2Model", "SiglipModel", "CLIPModel"]
)
@pytest.mark.slow
def test_a_vision_transformer_takes_another_input_size(tmp_path, class_name):
    module = save_checkpoint(tmp_path, class_name)
    processor = AutoImageProcessor.from_pretrained(tmp_path, backend="pil")
    inputs = processor(resize_images(48), do_resize=False, return_tensors="pt")["pixel_values"]
    tower = getattr(module, "vision_model", module.base_model)
    tokens = tower(inputs, interpolate_pos_encoding=True).last_hidden_state
    expected = tokens[:, -36:].mean(1)
    assert_close(compute_features(tmp_path, framing="whole", side=48, pooling="mean"), expected)


def test_a_small_input_does_not_change_later_features_of_swin(tmp_path):
    module = save_checkpoint(tmp_path, "SwinModel", depths=[2, 2])
    compute_features(tmp_path, framing="whole", side=48)
    compute_features(tmp_path)
    processor = AutoImageProcessor.from_pretrained(tmp_path, backend="pil")
    inputs = processor(resize_images(64), do_resize=False, return_tensors="pt")["pixel_values"]
    assert_close(compute_features(tmp_path, framing="whole", side=64), module(inputs).pooler_output)


@pytest.mark.parametrize(
    ("architecture", "options", "oracle_options"),
    [
        ("test_resnet", {}, {}),
        ("test_vit", {"img_size": 32, "patch_size": 8}, {"dynamic_img_size": True}),
    ],
)
@pytest.mark.slow
def test_a_timm_checkpoint_takes_every_framing(tmp_path, architecture, options, oracle_options):
    module = save_timm_checkpoint(tmp_path, architecture, **options)
    oracle = timm.create_model(architecture, **options, **oracle_options).eval()
    oracle.requires_grad_(False).load_state_dict(module.state_dict())
    normalize = torchvision.transforms.Normalize(
        module.pretrained_cfg["mean"], module.pretrained_cfg["std"]
    )
    large_images = resize_images(48)
    inputs = normalize(torch.stack([to_tensor(image) + 0.5 for image in large_images]))
    for images, settings in [(IMAGES, {"framing": "whole"}), (large_images, {"framing": "none"})]:
        model = gl.make_model(str(tmp_path), side=48, **settings)
        assert_close(compute_layer_features(model, images)["logits"], oracle(inputs))
    own_logits = compute_features(tmp_path, layer="logits")
    assert_close(own_logits, module(preprocess_images(tmp_path)))
