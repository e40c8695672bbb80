"""Small, randomly initialised transformers checkpoints, saved to a directory."""

import json

import numpy as np
import timm
import tokenizers
import torch
import transformers
from PIL import Image
from transformers.models.auto.image_processing_auto import AutoImageProcessor

import glancelab as gl

SIDE = 32
IMAGES = list(np.random.default_rng(0).integers(0, 256, (4, SIDE, SIDE, 3), dtype=np.uint8))
_WIDTHS = {"hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 2}
_TEXT = _WIDTHS | {"intermediate_size": 12, "vocab_size": 8, "bos_token_id": 0, "eos_token_id": 1}
_VISION = _WIDTHS | {"intermediate_size": 12, "image_size": SIDE, "patch_size": 8}
_CONFIGS = {
    "beit": _VISION,
    "clip": {"vision_config": _VISION, "text_config": _TEXT, "projection_dim": 5},
    "clip_vision_model": _VISION | {"projection_dim": 5},
    "convnext": {"num_stages": 2, "hidden_sizes": [6, 12], "depths": [1, 1]},
    "deit": _VISION,
    "dinov2": _VISION,
    "dinov2_with_registers": _VISION | {"num_register_tokens": 4},
    "resnet": {"embedding_size": 6, "hidden_sizes": [8, 12], "depths": [1, 1]},
    "siglip": {"vision_config": _VISION, "text_config": _TEXT},
    "swin": {
        "image_size": SIDE,
        "embed_dim": 6,
        "depths": [1, 1],
        "num_heads": [2, 2],
        "window_size": 4,
    },
    "vit": _VISION,
    "vit_mae": _VISION,
}


def save_checkpoint(directory, class_name, without=None, **overrides):
    """Save and return a model. `without` is part of the names of weights to leave out."""
    model_class = getattr(transformers, class_name)
    config_class = model_class.config_class
    torch.manual_seed(0)
    module = model_class(config_class(**_CONFIGS[config_class.model_type] | overrides)).eval()
    with torch.no_grad():
        for parameter in module.parameters():
            # Initial norms are the identity, which would hide a missing one.
            parameter += 0.2 * torch.randn_like(parameter)
    state = module.state_dict()
    saved = {name: state[name] for name in state if without is None or without not in name}
    module.save_pretrained(directory, state_dict=saved)
    processor = {"image_processor_type": "ViTImageProcessor", "size": SIDE}
    (directory / "preprocessor_config.json").write_text(json.dumps(processor))
    return module.requires_grad_(False)


def preprocess_images(directory):
    processor = AutoImageProcessor.from_pretrained(directory, backend="pil")
    images = [Image.fromarray(image) for image in IMAGES]
    return processor(images=images, return_tensors="pt")["pixel_values"]


def compute_features(directory, **parameters):
    return gl.make_model("deep", network=str(directory), **parameters).fit_transform(IMAGES)


def to_tensor(image):
    return torch.tensor(np.asarray(image, np.float32) / 255 - 0.5).permute(2, 0, 1)


def stack_images():
    return torch.stack([to_tensor(image) for image in IMAGES])


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, np.asarray(expected), atol=2e-5, rtol=1e-4)


def save_tokenizer(directory):
    """Save and return a tokenizer whose 8 words fit the tiny text towers."""
    words = ["<pad>", "<end>", "<unknown>", "a", "photo", "cat", "dog", "hot"]
    backend = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: index for index, word in enumerate(words)}, "<unknown>")
    )
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        single="$A <end>", special_tokens=[("<end>", 1)]
    )
    tokenizer = transformers.TokenizersBackend(
        tokenizer_object=backend, pad_token="<pad>", eos_token="<end>", unk_token="<unknown>"
    )
    tokenizer.save_pretrained(directory)
    return tokenizer


def save_timm_checkpoint(directory, architecture, **options):
    """Save and return a timm model for inputs of `SIDE` pixels."""
    torch.manual_seed(0)
    module = timm.create_model(architecture, **options).eval().requires_grad_(False)
    module.pretrained_cfg |= {"input_size": (3, SIDE, SIDE), "crop_pct": 1.0}
    timm.models._hub.save_for_hf(module, directory, model_args=options, safe_serialization=True)
    return module
