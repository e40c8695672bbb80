"""A PyTorch network with its preprocessing, and the names of its layers."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from PIL import Image
from pydantic_core import CoreSchema, core_schema
lazy import torch

from glancelab.errors import make_unknown_name_error
from glancelab.models.deep.blocks import find_blocks

Framing = Literal["own", "whole", "none"]
OUTPUT = "output"
LOGITS = "logits"
_MAX_LISTED_LAYERS = 60

# An alias is evaluated on first use, so the dataclass below does not import PyTorch.
type _Module = torch.nn.Module
type _Preprocess = Callable[[Image.Image, Framing, int], torch.Tensor]


@dataclass(frozen=True)
class NetworkMetadata:
    """What is known about a network without running it. It holds no PyTorch object.

    Attributes
    ----------
    layers : tuple of str
        The valid layer names: `output`, `logits` and every submodule.
    blocks : tuple of str
        The layers that are repeated units; see `find_blocks`.
    output_labels : list of str or None
        The name of each logit, if the module has a transformers configuration.
    has_classifier : bool
        Whether the network was loaded with a trained classification head.
    has_text_tower : bool
        Whether the checkpoint embeds text and images in one space.
    gives_base_features : bool
        Whether the blocks and `output` equal those of the checkpoint loaded without its head.
    """

    layers: tuple[str, ...]
    blocks: tuple[str, ...]
    output_labels: list[str] | None
    has_classifier: bool
    has_text_tower: bool
    gives_base_features: bool

    def check_layer(self, layer: str) -> None:
        """Raise `GlancelabError` unless `layer` is in `layers`, or is `MODULE@CALL`."""
        name, call_number = parse_layer(layer)
        if name not in self.layers or (call_number is not None and name in (OUTPUT, LOGITS)):
            top_layers = [name for name in self.layers if name.count(".") < 3]
            raise make_unknown_name_error(
                "layer", layer, self.layers, top_layers[:_MAX_LISTED_LAYERS]
            )


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A module that is never modified, and what is known about it.

    Attributes
    ----------
    module : torch.nn.Module
    preprocess : callable
        `preprocess(image, framing, side)` returns the (channels, height, width) input.
    revision : str
        The hub's commit, or a hash of the weights.
    is_checkpoint : bool
        True if transformers loaded it; False for a user's module.
    untrained_weights : tuple of str
        The names in `module.state_dict()` that the checkpoint did not provide.
    tower_name : str
        The submodule to which layer names are relative: an image-text model's image tower, or the
        base model under a classification head.
    has_classifier, has_text_tower, gives_base_features : bool
        See `NetworkMetadata`.
    """

    module: _Module
    preprocess: _Preprocess
    revision: str
    is_checkpoint: bool = False
    untrained_weights: tuple[str, ...] = ()
    tower_name: str = ""
    has_classifier: bool = False
    has_text_tower: bool = False
    gives_base_features: bool = True

    def __deepcopy__(self, memo: dict) -> Network:
        return self  # scikit-learn's `clone` would copy the weights for every split.

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: object) -> CoreSchema:
        # A dataclass's default schema would evaluate the annotations, and import PyTorch.
        return core_schema.is_instance_schema(cls)

    @cached_property
    def metadata(self) -> NetworkMetadata:
        """The network's layers and capabilities."""
        tower = self.module.get_submodule(self.tower_name)
        labels = getattr(getattr(self.module, "config", None), "id2label", None)
        return NetworkMetadata(
            layers=(OUTPUT, LOGITS, *(name for name, _ in tower.named_modules() if name)),
            blocks=tuple(name for name in find_blocks(tower) if name not in (OUTPUT, LOGITS)),
            output_labels=[str(labels[index]) for index in sorted(labels)] if labels else None,
            has_classifier=self.has_classifier,
            has_text_tower=self.has_text_tower,
            gives_base_features=self.gives_base_features,
        )


def parse_layer(layer: str) -> tuple[str, int | None]:
    """Split `relu@2` into the module's name and the call's number, which counts from 1."""
    name, separator, suffix = layer.rpartition("@")
    return (name, int(suffix)) if separator and suffix.isdecimal() else (layer, None)


def hash_weights(module: torch.nn.Module) -> str:
    """Return 40 hexadecimal digits that identify the module's structure and weights."""
    digest = hashlib.sha256(repr(module).encode())
    for values in module.state_dict().values():
        if isinstance(values, torch.Tensor):
            digest.update(values.detach().float().cpu().numpy().tobytes())
    return digest.hexdigest()[:40]
