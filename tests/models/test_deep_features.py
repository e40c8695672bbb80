"""Features of small networks, with the library's own output as the oracle."""

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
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

import glancelab as gl
from glancelab.models.deep.pooling import Layout, pool_activations

DEVICES = [
    "cpu",
    "torch:cpu",
    pytest.param(
        "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
    ),
]


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, inputs):
        return self.function(inputs)


def compute_module_features(module, *layer, **parameters):
    return gl.from_torch(module, to_tensor, *layer, **parameters).fit_transform(IMAGES)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("class_name", "compute_expected"),
    [
        ("CLIPModel", lambda module, x: module.get_image_features(x).pooler_output),
        ("SiglipModel", lambda module, x: module.get_image_features(x).pooler_output),
        ("CLIPVisionModelWithProjection", lambda module, x: module(x).image_embeds),
        ("SwinModel", lambda module, x: module(x).pooler_output),
        ("BeitModel", lambda module, x: module(x).pooler_output),
        ("ConvNextModel", lambda module, x: module(x).pooler_output),
        ("ResNetModel", lambda module, x: module(x).pooler_output.flatten(1)),
        ("Dinov2WithRegistersModel", lambda module, x: module(x).pooler_output),
        ("ViTModel", lambda module, x: module(x).last_hidden_state[:, 0]),
        ("DeiTModel", lambda module, x: module(x).last_hidden_state[:, 0]),
        ("ViTForImageClassification", lambda module, x: module.vit(x).last_hidden_state[:, 0]),
    ],
)
def test_the_default_vector_is_the_library_embedding(
    tmp_path, class_name, compute_expected, device
):
    module = save_checkpoint(tmp_path, class_name)
    expected = compute_expected(module, preprocess_images(tmp_path))
    assert_close(compute_features(tmp_path, device=device), expected)


@pytest.mark.parametrize("class_name", ["CLIPForImageClassification", "SwinForImageClassification"])
def test_logits_come_from_the_classifier(tmp_path, class_name):
    module = save_checkpoint(tmp_path, class_name, num_labels=3)
    expected = module(preprocess_images(tmp_path)).logits
    assert_close(compute_features(tmp_path, layer="logits"), expected)


@pytest.mark.parametrize(
    ("class_name", "prefix_count"),
    [("ViTModel", 1), ("DeiTModel", 2), ("Dinov2WithRegistersModel", 5), ("SwinModel", 0)],
)
def test_tokens_pool_to_the_class_token_or_the_mean_of_patches(tmp_path, class_name, prefix_count):
    tokens = save_checkpoint(tmp_path, class_name)(preprocess_images(tmp_path)).last_hidden_state
    patch_mean = tokens[:, prefix_count:].mean(1)
    automatic = tokens[:, 0] if prefix_count else patch_mean
    assert_close(compute_features(tmp_path, layer="layernorm"), automatic)
    assert_close(compute_features(tmp_path, pooling="mean"), patch_mean)
    assert_close(compute_features(tmp_path, pooling="first"), tokens[:, 0])


def test_a_layer_before_the_class_token_is_averaged(tmp_path):
    module = save_checkpoint(tmp_path, "ViTModel")
    patches = module.embeddings.patch_embeddings(preprocess_images(tmp_path))
    assert_close(compute_features(tmp_path, layer="embeddings.patch_embeddings"), patches.mean(1))


def test_siglip_tokens_are_averaged(tmp_path):
    module = save_checkpoint(tmp_path, "SiglipModel")
    tokens = module.vision_model(preprocess_images(tmp_path)).last_hidden_state
    assert_close(compute_features(tmp_path, layer="post_layernorm"), tokens.mean(1))


def test_a_pooler_with_a_trailing_axis_stays_whole_and_windows_are_refused(tmp_path):
    module = save_checkpoint(tmp_path, "SwinModel")
    expected = module(preprocess_images(tmp_path)).pooler_output
    assert_close(compute_features(tmp_path, layer="pooler"), expected)
    with pytest.raises(gl.GlancelabError, match="rows are not images"):
        compute_features(tmp_path, layer="encoder.layers.0.blocks.0.attention")


def test_a_channels_last_layer_is_averaged_over_positions(tmp_path):
    module = save_checkpoint(tmp_path, "ConvNextModel")
    block = module.encoder.stages[0].layers[0]
    maps = block.dwconv(module.embeddings(preprocess_images(tmp_path))).permute(0, 2, 3, 1)
    features = compute_features(tmp_path, layer="encoder.stages.0.layers.0.layernorm")
    assert_close(features, block.layernorm(maps).mean((1, 2)))


@given(st.integers(1, 40), st.integers(2, 12), st.integers(2, 12), st.booleans())
def test_either_axis_order_gives_the_channel_means(channels, height, width, is_channels_last):
    values = np.random.default_rng(0).normal(size=(channels, height, width))
    stored = np.moveaxis(values, 0, -1) if is_channels_last else values
    batch = torch.tensor(stored)[None]
    try:
        pooled = pool_activations(batch, "auto", Layout(0, False, None), (16 * height, 16 * width))
    except gl.GlancelabError:
        assume(False)  # The shape fits both orders, and is refused.
    assert_close(pooled[0], values.mean((1, 2)))


def test_a_cubic_map_follows_the_module_type_or_is_refused():
    permute = Apply(lambda maps: maps.permute(0, 2, 3, 1))
    module = nn.Sequential(nn.Conv2d(3, 4, 8, 8), permute, nn.Linear(4, 4), nn.LayerNorm(4))
    inputs = stack_images()
    module.requires_grad_(False)
    assert_close(compute_module_features(module, "0"), module[0](inputs).mean((2, 3)))
    assert_close(compute_module_features(module, "2"), module[:3](inputs).mean((1, 2)))
    with pytest.raises(gl.GlancelabError, match=r"layer='3'.*holds the channels"):
        compute_module_features(module, "3")


@pytest.mark.parametrize("device", DEVICES)
def test_tokens_may_precede_the_batch_axis(device):
    module = Apply(lambda inputs: inputs.flatten(2).permute(2, 0, 1))
    assert_close(compute_module_features(module, device=device), stack_images().mean((2, 3)))


def test_tokens_that_fit_no_grid_need_an_explicit_pooling():
    module = Apply(lambda inputs: inputs[:, 0, :7])
    with pytest.raises(gl.GlancelabError, match="Set pooling to first, mean or none"):
        compute_module_features(module)
    assert_close(compute_module_features(module, pooling="first"), stack_images()[:, 0, 0])


@pytest.mark.parametrize("layer", ["pooler", "pooler.activation"])
def test_a_layer_without_trained_weights_is_refused(tmp_path, layer):
    save_checkpoint(tmp_path, "ViTForImageClassification")
    with pytest.raises(gl.GlancelabError, match=r"untrained weights.*pooler\.dense"):
        compute_features(tmp_path, layer=layer)
    with pytest.raises(gl.GlancelabError, match="untrained weights"):
        gl.extract_features(IMAGES, "deep", layer=layer, settings={"network": str(tmp_path)})


@pytest.mark.parametrize(
    ("class_name", "without", "earlier_layer"),
    [
        ("ViTModel", "q_proj.weight", "embeddings"),
        ("ResNetModel", "stages.1.layers.0.layer.0.normalization.running_var", "embedder"),
    ],
)
def test_only_layers_after_a_missing_weight_are_refused(
    tmp_path, class_name, without, earlier_layer
):
    save_checkpoint(tmp_path / "complete", class_name)
    save_checkpoint(tmp_path / "partial", class_name, without=without)
    with pytest.raises(gl.GlancelabError, match="untrained weights"):
        compute_features(tmp_path / "partial")
    assert_close(
        compute_features(tmp_path / "partial", layer=earlier_layer),
        compute_features(tmp_path / "complete", layer=earlier_layer),
    )


def test_an_untrained_embedding_is_not_the_default(tmp_path):
    module = save_checkpoint(tmp_path, "SiglipModel", without="vision_model.head")
    tokens = module.vision_model(preprocess_images(tmp_path)).last_hidden_state
    assert_close(compute_features(tmp_path), tokens.mean(1))


def test_a_missing_weight_that_never_runs_is_accepted_but_a_missing_classifier_is_not(tmp_path):
    module = save_checkpoint(tmp_path, "Dinov2Model", without="mask_token")
    assert_close(compute_features(tmp_path), module(preprocess_images(tmp_path)).pooler_output)
    with pytest.raises(gl.GlancelabError, match="no trained classifier"):
        compute_features(tmp_path, layer="logits")


@pytest.mark.parametrize("device", DEVICES)
def test_a_masked_autoencoder_sees_every_patch_in_order(tmp_path, device):
    module = save_checkpoint(tmp_path, "ViTMAEModel")
    module.config.mask_ratio = 0.0
    output = module(preprocess_images(tmp_path))
    shuffled_patches = output.last_hidden_state[:, 1:]
    patches = shuffled_patches.take_along_dim(output.ids_restore[..., None], dim=1)
    tokens = torch.cat([output.last_hidden_state[:, :1], patches], dim=1)
    assert_close(compute_features(tmp_path, pooling="none", device=device), tokens.flatten(1))
    assert_close(compute_features(tmp_path, device=device), tokens[:, 0])


def test_dropout_is_off_even_where_eval_leaves_it_on():
    class MonteCarloDropout(nn.Dropout):
        def train(self, mode=True):
            return self

    module = nn.Sequential(nn.Dropout(), MonteCarloDropout(), Apply(nn.functional.dropout))
    assert_close(compute_module_features(module, pooling="none"), stack_images().flatten(1))


def test_other_randomness_is_refused():
    module = nn.Sequential(nn.Identity(), Apply(lambda inputs: inputs + torch.rand_like(inputs)))
    with pytest.raises(gl.GlancelabError, match="different values for the same image"):
        compute_module_features(module)
    assert_close(compute_module_features(module, "0"), stack_images().mean((2, 3)))
    rng = np.random.default_rng(0)
    model = gl.from_torch(nn.Identity(), lambda image: to_tensor(image).flip(int(rng.integers(3))))
    with pytest.raises(gl.GlancelabError, match="without random augmentation"):
        model.fit_features(IMAGES)


def test_batch_statistics_do_not_mix_images_on_a_device():
    module = nn.BatchNorm2d(3, track_running_stats=False)
    assert_close(
        compute_module_features(module, pooling="none", device="torch:cpu"),
        compute_module_features(module, pooling="none"),
    )


def test_a_shared_module_is_addressed_by_call():
    relu = nn.ReLU()
    module = nn.Sequential(relu, nn.Conv2d(3, 5, 1), relu).requires_grad_(False)
    inputs = stack_images()
    assert_close(compute_module_features(module, "0@1"), relu(inputs).mean((2, 3)))
    assert_close(compute_module_features(module, "0@2"), module(inputs).mean((2, 3)))
    for layer in ("0", "0@0", "0@3"):
        with pytest.raises(gl.GlancelabError, match=r"runs 2 times.*from 0@1 to 0@2"):
            compute_module_features(module, layer)


def test_default_precision_is_float32_on_a_bfloat16_processor(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True, raising=False)
    expected = save_checkpoint(tmp_path, "Dinov2Model")(preprocess_images(tmp_path)).pooler_output
    with torch.autocast("cpu", torch.bfloat16):
        assert_close(compute_features(tmp_path, n_jobs=1), expected)
    assert np.abs(compute_features(tmp_path, precision="bfloat16") - expected.numpy()).max() > 1e-4


def test_tf32_is_off_during_a_forward_pass_and_then_restored():
    observed = set()

    def record_precision(inputs):
        observed.add(torch.backends.cudnn.conv.fp32_precision)
        return inputs

    before = torch.backends.cudnn.conv.fp32_precision
    compute_module_features(Apply(record_precision))
    assert observed == {"ieee"}
    assert torch.backends.cudnn.conv.fp32_precision == before == "tf32"
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("test_resnet", {}),
        ("test_vit", {"img_size": 32, "patch_size": 8, "reg_tokens": 4}),
        ("test_vit", {"img_size": 32, "patch_size": 8, "class_token": False, "global_pool": "avg"}),
        ("deit_tiny_distilled_patch16_224", {"img_size": 32, "depth": 1}),
        ("swin_tiny_patch4_window7_224", {"img_size": 32, "depths": [1, 1], "num_heads": [3, 3]}),
    ],
)
def test_a_timm_checkpoint_gives_its_pre_logits(tmp_path, architecture, options):
    module = save_timm_checkpoint(tmp_path, architecture, **options)
    hidden = module.forward_features(preprocess_images(tmp_path))
    assert_close(compute_features(tmp_path), module.forward_head(hidden, pre_logits=True))
