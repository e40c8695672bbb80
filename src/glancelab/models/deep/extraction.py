"""Extracting several layers' features from one forward pass, reproducibly or not at all."""

import copy
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
lazy import torch

from glancelab.errors import GlancelabError, format_count, format_list
from glancelab.models.deep.forward import (
    EMBEDDING,
    find_first_tensor,
    get_model_type,
    has_fixed_input_size,
    run_forward,
    run_module,
    set_input_size,
)
from glancelab.models.deep.networks import LOGITS, OUTPUT, Network, parse_layer
from glancelab.models.deep.pooling import (
    Layout,
    Pooling,
    find_final_norm,
    infer_layout,
    pool_activations,
    pool_activations_version_1,
)
from glancelab.models.deep.runtime import disable_functional_dropout, use_exact_inference

# Model files and indexes store this number. Whatever changes the features of a stored
# `NetworkLayer` must increment it and keep the earlier computation.
FEATURE_VERSION = 2
_FINAL_LAYERS = (OUTPUT, EMBEDDING, LOGITS)
_REDUCING_POOLINGS: tuple[Pooling, ...] = ("auto", "normalized", "mean", "first")

# Receives a module's name and its first output tensor, each time that the module returns.
type _OutputHandler = Callable[[str, torch.Tensor | None], None]
type _Recording = dict[str, list[torch.Tensor | None]]


class Readout(NamedTuple):
    """A layer, and how its activations become one vector."""

    layer: str
    pooling: Pooling


@dataclass(frozen=True)
class ExtractionConfig:
    """The version of the features, and the PyTorch device and dtype, by name."""

    feature_version: int
    device: str
    dtype: str


@dataclass(frozen=True)
class _ValidLayer:
    """Where a layer's activations occur: the module's name and the number of its call."""

    call: tuple[str, int]
    batch_axis: int
    layout: Layout


class _StopForward(BaseException):
    """Ends a forward pass after the deepest layer requested."""


class FeatureExtractor:
    """A private copy of a network that returns its layers' features. It is thread-safe.

    Parameters
    ----------
    network : Network
    config : ExtractionConfig
    input_size : tuple of int
        The height and width of the first input. Some networks can then take no other.
    """

    def __init__(
        self, network: Network, config: ExtractionConfig, input_size: tuple[int, int]
    ) -> None:
        self.config = config
        self._is_version_1 = config.feature_version == 1
        self._is_checkpoint = network.is_checkpoint
        self._dtype = getattr(torch, config.dtype)
        self._module = copy.deepcopy(network.module).eval()
        self._fixed_size = None
        if network.is_checkpoint and has_fixed_input_size(self._module):
            self._fixed_size = input_size
            set_input_size(self._module, input_size)
        self._module.to(device=config.device, dtype=self._dtype)
        for submodule in self._module.modules():
            submodule.training = False  # An overridden `train` may have left dropout on.
        self._untrained_weights = self._invalidate_weights(network.untrained_weights)
        self._tower = self._module.get_submodule(network.tower_name)
        self._final_norm = find_final_norm(self._tower)
        if self._is_version_1 and get_model_type(self._tower) == "vit_mae":
            raise GlancelabError(
                "This file was fitted on ViT-MAE features of randomly masked images, which cannot "
                "be reproduced. Create it again from its images."
            )
        self._uses_batch_statistics = any(
            getattr(submodule, "track_running_stats", True) is False
            for submodule in self._module.modules()
        )
        self._standard_layers = [*network.metadata.blocks, OUTPUT]
        if network.has_classifier or not network.is_checkpoint:
            self._standard_layers.append(LOGITS)
        self._lock = threading.Lock()
        self._thread_state = threading.local()
        self._hooked_names = set(_FINAL_LAYERS)
        # Each validated layer, or the reason for which it is refused.
        self._layers: dict[str, _ValidLayer | str] = {}
        if self._tower is not self._module:
            self._tower.register_forward_hook(self._store_tower_output)

    def accepts_size(self, input_size: tuple[int, int]) -> bool:
        """Return whether this copy of the network can take inputs of this height and width."""
        return self._fixed_size in (None, input_size)

    def extract_features(
        self, inputs: torch.Tensor, readouts: Collection[Readout]
    ) -> dict[Readout, np.ndarray]:
        """Run the network on `inputs`, as far as the deepest of `readouts`.

        Parameters
        ----------
        inputs : torch.Tensor of shape (images, channels, height, width)
        readouts : collection of Readout

        Returns
        -------
        dict of Readout to ndarray of shape (images, features), float32
            `readouts`, and the pooled features of every other block and final layer that ran.

        Raises
        ------
        GlancelabError
            If one of `readouts` depends on untrained weights, is random, or has no row per image.
        """
        if self._uses_batch_statistics and len(inputs) > 1:
            rows = [self.extract_features(single, readouts) for single in inputs.split(1)]
            return {readout: np.concatenate([row[readout] for row in rows]) for readout in readouts}
        self._validate_layers([readout.layer for readout in readouts], inputs[:1])
        plan = self._plan_readouts(readouts)
        pending_calls = {self._get_layer(readout).call for readout in readouts}
        can_stop = not any(name in _FINAL_LAYERS for name, _ in pending_calls)
        call_counts: Counter[str] = Counter()
        results: dict[Readout, torch.Tensor | str] = {}

        def pool_output(name: str, tensor: torch.Tensor | None) -> None:
            call_counts[name] += 1
            call = (name, call_counts[name])
            for readout in plan.get(call, ()):
                assert tensor is not None
                try:
                    results[readout] = self._pool_tensor(tensor, readout, inputs.shape)
                except GlancelabError as error:
                    results[readout] = f"layer={readout.layer!r}: {error}"
            pending_calls.discard(call)
            if can_stop and not pending_calls:
                raise _StopForward

        self._run_network(inputs, pool_output)
        return self._collect_features(results, readouts)

    def list_block_calls(self, sample: torch.Tensor) -> list[str]:
        """Return the blocks in the order in which they run, as `NAME@CALL` if they repeat."""
        self._validate_layers([], sample)
        names: list[str] = []
        self._run_network(sample, lambda name, _: names.append(name))
        names = [name for name in names if name in self._standard_layers]
        layers = [
            f"{name}@{names[: index + 1].count(name)}" if names.count(name) > 1 else name
            for index, name in enumerate(names)
            if name not in _FINAL_LAYERS
        ]
        self._validate_layers(layers, sample)
        return [layer for layer in layers if isinstance(self._layers[layer], _ValidLayer)]

    def _get_layer(self, readout: Readout) -> _ValidLayer:
        is_embedding = readout.layer == OUTPUT and readout.pooling in ("auto", "normalized")
        layer = self._layers[
            EMBEDDING if is_embedding and not self._is_version_1 else readout.layer
        ]
        if isinstance(layer, str):
            raise GlancelabError(layer)
        return layer

    def _plan_readouts(self, readouts: Collection[Readout]) -> dict[tuple[str, int], set[Readout]]:
        """Return the readouts of each module call: those requested, and the valid standard ones."""
        plan = defaultdict(set)
        for readout in readouts:
            plan[self._get_layer(readout).call].add(readout)
        for layer in self._standard_layers:
            for pooling in _REDUCING_POOLINGS:
                with suppress(GlancelabError):
                    readout = Readout(layer, pooling)
                    plan[self._get_layer(readout).call].add(readout)
        return plan

    def _pool_tensor(
        self, tensor: torch.Tensor, readout: Readout, input_shape: Sequence[int]
    ) -> torch.Tensor:
        layer = self._get_layer(readout)
        if readout.pooling == "normalized":
            tensor = self._apply_final_norm(tensor, readout.layer)
            readout = Readout(readout.layer, "auto")
        values = tensor.float().movedim(layer.batch_axis, 0)
        if self._is_version_1:
            # Of a layer with several rows per image, version 1 holds the first row.
            rows = values[:: len(values) // input_shape[0]]
            pooled = pool_activations_version_1(rows, readout.pooling)
        else:
            input_size = input_shape[-2], input_shape[-1]
            pooled = pool_activations(values, readout.pooling, layer.layout, input_size)
        return pooled.clone()  # A later layer may work in place.

    def _apply_final_norm(self, tensor: torch.Tensor, layer: str) -> torch.Tensor:
        """Normalize the tokens of an inner layer that has the final layer's width."""
        norm = self._final_norm
        if norm is None or layer in _FINAL_LAYERS or tensor.shape[2:] != norm.normalized_shape:
            return tensor
        return norm.forward(tensor)  # Calling the module would run its hooks.

    def _collect_features(
        self, results: dict[Readout, torch.Tensor | str], readouts: Collection[Readout]
    ) -> dict[Readout, np.ndarray]:
        """Return the valid results as arrays. An invalid one is an error if it was requested."""
        features = {}
        for readout, result in results.items():
            if not isinstance(result, str):
                values = result.cpu().numpy()
                if np.isfinite(values).all():
                    features[readout] = values
        for readout in readouts:
            if readout not in features:
                failure = results.get(readout, f"layer={readout.layer!r} did not run on an image.")
                is_message = isinstance(failure, str)
                raise GlancelabError(failure if is_message else self._explain_nan(readout.layer))
        return features

    def _invalidate_weights(self, names: tuple[str, ...]) -> list[str]:
        """Fill untrained weights with NaN, which reaches exactly the layers that depend on them."""
        state = self._module.state_dict()
        parameters = dict(self._module.named_parameters(remove_duplicate=False))
        invalidated = []
        for name in names:
            # Other buffers, such as position indices, are computed and not learned.
            if name not in parameters and not name.endswith(("running_mean", "running_var")):
                continue
            # Constant initial values are reproducible, so stored features may depend on them.
            if self._is_version_1 and state[name].unique().numel() <= 1:
                continue
            state[name].fill_(torch.nan)
            invalidated.append(name)
        return invalidated

    def _validate_layers(self, layers: Sequence[str], sample: torch.Tensor) -> None:
        """Validate the layers that are new, by adding their hooks and running `sample` twice."""
        with self._lock:
            candidates = dict.fromkeys([*self._standard_layers, EMBEDDING, *layers])
            new_layers = [layer for layer in candidates if layer not in self._layers]
            if not new_layers:
                return
            for name in {parse_layer(layer)[0] for layer in new_layers} - self._hooked_names:
                hook = partial(self._dispatch_output, name)
                self._tower.get_submodule(name).register_forward_hook(hook)
                self._hooked_names.add(name)
            first = self._record_outputs(sample)
            second = self._record_outputs(sample)
            for layer in new_layers:
                try:
                    self._layers[layer] = self._validate_layer(layer, first, second)
                except GlancelabError as error:
                    self._layers[layer] = str(error)

    def _record_outputs(self, sample: torch.Tensor) -> _Recording:
        recording: _Recording = defaultdict(list)

        def record_output(name: str, tensor: torch.Tensor | None) -> None:
            recording[name].append(None if tensor is None else tensor.float().clone())

        self._run_network(sample, record_output)
        return recording

    def _validate_layer(self, layer: str, first: _Recording, second: _Recording) -> _ValidLayer:
        """Refuse a layer without reproducible features for each image."""
        name = parse_layer(layer)[0]
        call_number = self._select_call(layer, len(first[name]))
        tensor = first[name][call_number - 1]
        label = OUTPUT if layer == EMBEDDING else layer
        if tensor is None:
            raise GlancelabError(f"layer={label!r} returns no tensor. Choose another.")
        if not tensor.isfinite().all():
            if layer == EMBEDDING and self._untrained_weights:
                return self._validate_layer(OUTPUT, first, second)
            raise GlancelabError(self._explain_nan(label))
        repeats = second[name][call_number - 1 : call_number]
        if not any(_is_reproduced(tensor, repeated) for repeated in repeats):
            raise GlancelabError(
                f"layer={label!r} gave different values for the same image twice: the network is "
                "random or stateful in eval mode. Remove that step, or choose a layer before it."
            )
        if self._is_version_1 or tensor.shape[:1] == (1,):
            batch_axis = 0
        elif tensor.ndim == 3 and tensor.shape[1] == 1:
            batch_axis = 1  # (tokens, images, features), as in torch.nn.MultiheadAttention.
        else:
            raise GlancelabError(
                f"layer={label!r} gives shape {tuple(tensor.shape)} for one image, so its rows are "
                "not images (they may be attention windows). Choose the block that contains it."
            )
        module = self._tower.get_submodule("" if name in _FINAL_LAYERS else name)
        return _ValidLayer((name, call_number), batch_axis, infer_layout(self._tower, module))

    def _select_call(self, layer: str, call_count: int) -> int:
        name, call_number = parse_layer(layer)
        if call_count == 0:
            raise GlancelabError(f"The network never runs its layer {name!r}. Choose another.")
        if call_number is None and (call_count == 1 or self._is_version_1):
            return call_count  # Version 1 holds the last call.
        if call_number is None or not 1 <= call_number <= call_count:
            raise GlancelabError(
                f"layer={layer!r}: the module runs {format_count(call_count, 'time')} in a forward "
                f"pass. Select a call from {name}@1 to {name}@{call_count}."
            )
        return call_number

    def _explain_nan(self, layer: str) -> str:
        if not self._untrained_weights:
            return (
                f"layer={layer!r} gave NaN or infinite values in {self.config.dtype}. Check the "
                "network's weights and preprocessing."
            )
        remedy = "Choose a layer before them, or another network."
        if layer == LOGITS:
            remedy = "It has no trained classifier; try network=microsoft/resnet-50."
        return (
            f"layer={layer!r} depends on untrained weights: the checkpoint lacks "
            f"{format_list(self._untrained_weights, 4)}. {remedy}"
        )

    def _run_network(self, inputs: torch.Tensor, handle_output: _OutputHandler) -> None:
        inputs = inputs.to(device=self.config.device, dtype=self._dtype, copy=True)
        self._thread_state.handle_output = handle_output
        self._thread_state.tower_output = None
        dropout_scope = nullcontext() if self._is_checkpoint else disable_functional_dropout()
        try:
            with use_exact_inference(inputs.device.type), dropout_scope, suppress(_StopForward):
                for name, output in self._compute_final_outputs(inputs).items():
                    handle_output(name, find_first_tensor(output))
        except (AssertionError, RuntimeError, TypeError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise GlancelabError(
                f"The network failed on an input of shape {tuple(inputs.shape)}: {cause}"
            ) from error
        finally:
            vars(self._thread_state).clear()

    def _compute_final_outputs(self, inputs: torch.Tensor) -> dict[str, object]:
        if self._is_version_1:
            module = getattr(self._module, "vision_model", self._module)
            return dict.fromkeys(_FINAL_LAYERS, run_module(module, self._tower, inputs))
        return run_forward(
            self._module, self._tower, inputs, lambda: self._thread_state.tower_output
        )

    def _dispatch_output(self, name: str, module: object, inputs: object, output: object) -> None:
        self._thread_state.handle_output(name, find_first_tensor(output))

    def _store_tower_output(self, module: object, inputs: object, output: object) -> None:
        self._thread_state.tower_output = output


def _is_reproduced(tensor: torch.Tensor, repeated: torch.Tensor | None) -> bool:
    if repeated is None or repeated.shape != tensor.shape:
        return False
    return not tensor.numel() or bool((repeated - tensor).abs().max() <= 1e-4 * tensor.abs().max())


_lock = threading.Lock()
_extractors: WeakKeyDictionary[Network, FeatureExtractor] = WeakKeyDictionary()


def get_extractor(
    network: Network, config: ExtractionConfig, input_shape: Sequence[int]
) -> FeatureExtractor:
    """Return an extractor for inputs of this shape. Each network keeps its most recent one."""
    input_size = input_shape[-2], input_shape[-1]
    with _lock:
        extractor = _extractors.get(network)
        if (
            extractor is None
            or extractor.config != config
            or not extractor.accepts_size(input_size)
        ):
            extractor = _extractors[network] = FeatureExtractor(network, config, input_size)
    return extractor
