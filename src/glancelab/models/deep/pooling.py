"""Reducing each image's activations (a vector, tokens or a feature map) to a vector."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

lazy import torch

from glancelab.errors import GlancelabError

Pooling = Literal["auto", "normalized", "mean", "first", "none"]
# Parameter names in transformers, timm and torchvision. These tokens precede the patch tokens.
_CLASS_TOKENS = ("cls_token", "class_embedding", "class_token")
_OTHER_TOKENS = ("distillation_token", "dist_token", "register_tokens", "reg_token")
_FINAL_NORMS = ("layernorm", "post_layernorm", "norm", "encoder.ln")


@dataclass(frozen=True)
class Layout:
    """What a network's structure says about the axes of one layer's output.

    Attributes
    ----------
    prefix_token_count : int
        The number of class, distillation and register tokens.
    has_class_token : bool
        Whether the first of them is a class token.
    channel_axis : int or None
        The channel axis of a map whose shape fits both orders, or None if it is unknown.
    """

    prefix_token_count: int
    has_class_token: bool
    channel_axis: int | None


def infer_layout(network: torch.nn.Module, layer: torch.nn.Module) -> Layout:
    """Return the `Layout` of `layer`, which is `network` or one of its submodules."""
    token_counts = {
        name: math.prod(parameter.shape[:-1])
        for path, parameter in network.named_parameters()
        if (name := path.rpartition(".")[2]) in _CLASS_TOKENS + _OTHER_TOKENS
    }
    # Architectures with channels-last maps (Swin, ConvNeXt) all normalize them with LayerNorm.
    has_layer_norm = any(isinstance(module, torch.nn.LayerNorm) for module in network.modules())
    channel_axis = None
    if isinstance(layer, torch.nn.Linear):
        channel_axis = -1
    elif isinstance(layer, torch.nn.Conv2d) or not has_layer_norm:
        channel_axis = 0
    return Layout(
        prefix_token_count=sum(token_counts.values()),
        has_class_token=any(name in token_counts for name in _CLASS_TOKENS),
        channel_axis=channel_axis,
    )


def find_final_norm(network: torch.nn.Module) -> torch.nn.LayerNorm | None:
    """Return the layer normalization that follows a transformer's last block, if it has one."""
    modules = dict(network.named_modules())
    candidates = (modules.get(name) for name in _FINAL_NORMS)
    return next((module for module in candidates if isinstance(module, torch.nn.LayerNorm)), None)


def pool_activations(
    values: torch.Tensor, pooling: Pooling, layout: Layout, input_size: tuple[int, int]
) -> torch.Tensor:
    """Reduce each image's activations to a vector, on their device.

    Parameters
    ----------
    values : torch.Tensor
        One row per image, of shape (features,), (tokens, features), (channels, height, width) or
        (height, width, channels).
    pooling : {"auto", "mean", "first", "none"}
        `auto` takes the class token if `values` has one, and otherwise equals `mean`, the mean over
        patches or positions. `first` takes token 0. `none` flattens.
    layout : Layout
    input_size : tuple of int
        The height and width of the network's input, in pixels.

    Returns
    -------
    torch.Tensor of shape (images, features)
    """
    shape = tuple(values.shape[1:])
    if pooling == "none" or len(shape) < 2 or (len(shape) == 2 and 1 in shape):
        return values.reshape(len(values), -1)
    if len(shape) == 2:
        return _pool_tokens(values, pooling, layout, input_size)
    if pooling == "first":
        raise GlancelabError(
            f"pooling='first' needs tokens, but the layer gives a map of shape {shape}. "
            "Set pooling=mean."
        )
    if len(shape) == 3 and _find_channel_axis(shape, layout, input_size) == -1:
        values = values.movedim(-1, 1)
    return _average_positions(values)


def pool_activations_version_1(values: torch.Tensor, pooling: Pooling) -> torch.Tensor:
    """Pool as stored features of version 1 require: token 0 for `auto`, and channels first."""
    if pooling == "none" or values.ndim < 3:
        return values.reshape(len(values), -1)
    if values.ndim == 3:
        return values[:, 0] if pooling == "auto" else values.mean(dim=1)
    return _average_positions(values)


def _average_positions(channels_first: torch.Tensor) -> torch.Tensor:
    return channels_first.flatten(2).mean(dim=2)


def _pool_tokens(
    tokens: torch.Tensor, pooling: Pooling, layout: Layout, input_size: tuple[int, int]
) -> torch.Tensor:
    if pooling == "first":
        return tokens[:, 0]
    # A layer may precede the prefix tokens, as the patch embedding does, so the count decides.
    grid_counts = _list_grid_counts(*input_size)
    if layout.prefix_token_count and tokens.shape[1] - layout.prefix_token_count in grid_counts:
        prefix_count, has_class_token = layout.prefix_token_count, layout.has_class_token
    elif tokens.shape[1] in grid_counts:
        prefix_count, has_class_token = 0, False
    elif tokens.shape[1] - 1 in grid_counts:
        prefix_count, has_class_token = 1, True
    elif pooling == "mean":
        prefix_count, has_class_token = 0, False
    else:
        raise GlancelabError(
            f"pooling='auto' cannot tell whether the layer's output of shape "
            f"{tuple(tokens.shape[1:])} has a class token. Set pooling to first, mean or none."
        )
    if pooling == "auto" and has_class_token:
        return tokens[:, 0]
    return tokens[:, prefix_count:].mean(dim=1)


@lru_cache(maxsize=64)
def _list_grid_counts(height: int, width: int) -> frozenset[int]:
    """Return the numbers of patches that an input of this size can have, at any stride."""
    if height == width:
        return frozenset(side * side for side in range(1, height + 1))
    return frozenset(
        rounding(height / stride) * rounding(width / stride)
        for stride in range(1, min(height, width) + 1)
        for rounding in (math.floor, math.ceil)
    )


def _find_channel_axis(shape: tuple[int, ...], layout: Layout, input_size: tuple[int, int]) -> int:
    """Return 0 or -1. The two spatial axes are those with the input's aspect ratio."""
    input_height, input_width = input_size

    def has_input_aspect(height: int, width: int) -> bool:
        # Strides round each side, and unpadded convolutions shorten both equally.
        tolerance = 0 if input_height == input_width else 1 + 0.1 * height
        return abs(height - width * input_height / input_width) <= tolerance

    if not has_input_aspect(*shape[:2]):
        return 0
    if not has_input_aspect(*shape[1:]):
        return -1
    if layout.channel_axis is None:
        raise GlancelabError(
            f"Cannot tell which axis of the layer's output of shape {shape} holds the channels. "
            "Choose another layer or image size, or set pooling=none."
        )
    return layout.channel_axis
