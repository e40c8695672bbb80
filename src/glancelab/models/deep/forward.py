"""How each family of networks is called, and where its embedding and logits are."""

import inspect
from collections.abc import Callable, Mapping

lazy import torch

from glancelab.models.deep.networks import LOGITS, OUTPUT

# The result that `output` gives with `pooling="auto"`. No module can have this name.
EMBEDDING = ".embedding"


def get_model_type(module: torch.nn.Module) -> str | None:
    """Return the `model_type` of a transformers module."""
    return getattr(getattr(module, "config", None), "model_type", None)


def find_first_tensor(output: object) -> torch.Tensor | None:
    """Return `output` if it is a tensor, or else its first element, recursively."""
    if isinstance(output, torch.Tensor):
        return output
    if isinstance(output, Mapping):
        output = list(output.values())
    return find_first_tensor(output[0]) if isinstance(output, tuple | list) and output else None


def has_fixed_input_size(module: torch.nn.Module) -> bool:
    """Return whether one copy of a checkpoint's `module` can serve only one input size."""
    # transformers' Swin shrinks its windows in place when an input is smaller than they are.
    return hasattr(getattr(module, "timm_model", None), "set_input_size") or any(
        hasattr(submodule, "set_shift_and_window_size") for submodule in module.modules()
    )


def set_input_size(module: torch.nn.Module, size: tuple[int, int]) -> None:
    """Resample a timm transformer's position embeddings, in place, for (height, width) inputs."""
    timm_model = getattr(module, "timm_model", None)
    if timm_model is None or not hasattr(timm_model, "set_input_size"):
        return
    if getattr(getattr(timm_model, "patch_embed", None), "img_size", None) != size:
        timm_model.set_input_size(img_size=size)


def run_forward(
    module: torch.nn.Module,
    tower: torch.nn.Module,
    inputs: torch.Tensor,
    get_tower_output: Callable[[], object],
) -> dict[str, object]:
    """Run `module` once, and return its `OUTPUT`, `EMBEDDING` and `LOGITS`.

    `get_tower_output` returns what `tower` returned during the call, or None if it did not run.
    """
    if hasattr(module, "timm_model") and hasattr(module, "num_labels"):
        timm_model = module.get_submodule("timm_model")
        hidden = timm_model.forward_features(inputs)
        return {
            OUTPUT: hidden,
            EMBEDDING: timm_model.forward_head(hidden, pre_logits=True).flatten(1),
            LOGITS: timm_model.forward_head(hidden),
        }
    is_image_text = hasattr(module, "get_image_features") and hasattr(module, "get_text_features")
    if is_image_text:
        function = module.get_image_features
        result = function(pixel_values=inputs, **_get_size_options(function, tower, inputs))
    else:
        has_unused_parts = hasattr(module, "text_model") and tower is not module
        result = run_module(tower if has_unused_parts else module, tower, inputs)
    tower_output = get_tower_output()
    if tower_output is None:
        tower_output = result
    if is_image_text or hasattr(module, "visual_projection"):
        embedding = _select_embedding(result)
    elif hasattr(getattr(tower, "pooler", None), "dense"):
        embedding = tower_output  # ViT's and DeiT's own classifiers do not use this pooler.
    else:
        embedding = _select_embedding(tower_output)
    return {OUTPUT: tower_output, EMBEDDING: embedding, LOGITS: result}


def run_module(module: torch.nn.Module, tower: torch.nn.Module, inputs: torch.Tensor) -> object:
    """Call `module`, which is `tower` or contains it, with the options that `inputs` need."""
    options = _get_size_options(module.forward, tower, inputs)
    if get_model_type(module) == "vit_mae":
        # ViT-MAE sorts patches by `noise`, even at a `mask_ratio` of 0.
        module.config.mask_ratio = 0.0
        patch_size = module.config.patch_size
        patch_count = (inputs.shape[-2] // patch_size) * (inputs.shape[-1] // patch_size)
        noise = torch.arange(patch_count, device=inputs.device, dtype=torch.float32)
        options["noise"] = noise.expand(len(inputs), -1)
    return module(inputs, **options)


def _get_size_options(
    function: Callable[..., object], tower: torch.nn.Module, inputs: torch.Tensor
) -> dict[str, object]:
    """Return the option that interpolates position embeddings, if `inputs` need it."""
    config = getattr(tower, "config", None)
    side = getattr(getattr(config, "vision_config", config), "image_size", None)
    if side is None or inputs.shape[-2:] == (side, side):
        return {}
    if "interpolate_pos_encoding" not in inspect.signature(function).parameters:
        return {}
    return {"interpolate_pos_encoding": True}


def _select_embedding(output: object) -> object:
    """Return the image embedding in a transformers output, or else the output itself."""
    for name in ("image_embeds", "pooler_output"):
        if isinstance(embedding := getattr(output, name, None), torch.Tensor):
            return embedding.flatten(1)
    return output
