"""Identifying and loading checkpoints on the Hugging Face hub or in a directory.

Identifying one imports neither PyTorch nor transformers, so a fully cached run starts quickly.
"""

import gc
import hashlib
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

lazy import torch
lazy from huggingface_hub import hf_hub_download
lazy from transformers import PreTrainedConfig, PreTrainedModel
lazy from transformers.models.auto.image_processing_auto import AutoImageProcessor

from glancelab.compute.devices import import_deep_module
from glancelab.compute.feature_cache import FeatureCache
from glancelab.errors import GlancelabError
from glancelab.models.deep.networks import Network, NetworkMetadata
from glancelab.models.deep.preprocessing import CheckpointPreprocessor

# The distributions whose versions can change a network's layer names or results.
LIBRARIES = ("pillow", "timm", "torch", "torchvision", "transformers")
_METADATA_VERSION = 1
_WEIGHT_SUFFIXES = (".safetensors", ".bin")
_CONFIG_SUFFIXES = (".json", ".txt", ".model")
_DENSE_POOLER_MODULES = frozenset({"pooler", "pooler.dense", "pooler.activation"})


@dataclass(frozen=True)
class Checkpoint:
    """One revision of a pretrained network.

    Attributes
    ----------
    name : str
        A name on the hub, or a directory.
    revision : str
        The hub's commit, or a hash of the directory's weights.
    fingerprint : str
        Identifies the weights, configuration, preprocessing and tokenizer in cache keys.
    declares_classifier : bool
        Whether the configuration describes an image classifier.
    """

    name: str
    revision: str
    fingerprint: str
    declares_classifier: bool

    @property
    def load_options(self) -> dict[str, Any]:
        """The keyword arguments of transformers' `from_pretrained`."""
        revision = None if Path(self.name).is_dir() else self.revision
        return {"revision": revision, "trust_remote_code": False}


@contextmanager
def _explain_load_errors(name: str) -> Iterator[None]:
    try:
        yield
    except GlancelabError:
        raise
    except (OSError, ValueError, ImportError, RuntimeError) as error:
        raise GlancelabError(
            f"Cannot load the network {name!r}: {' '.join(str(error).split())[:160]}… Check its "
            "name and your connection, or download it elsewhere and give its directory."
        ) from error


@contextmanager
def use_transformers(name: str) -> Iterator[ModuleType]:
    """Yield transformers with its logging off, and explain errors in loading the network `name`."""
    import_deep_module("torch", "The model deep")
    transformers = import_deep_module("transformers", "The model deep")
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        with _explain_load_errors(name):
            yield transformers
    finally:
        transformers.logging.set_verbosity(verbosity)


def resolve_checkpoint(name: str, revision: str | None) -> Checkpoint:
    """Identify a checkpoint without loading it.

    Parameters
    ----------
    name : str
        A name on the hub, or a directory.
    revision : str or None
        A branch, tag or commit, or the hash of a directory's weights. None takes the latest.
    """
    directory = Path(name)
    with _explain_load_errors(name):
        if not directory.is_dir():
            return _resolve_hub_checkpoint(name, revision or None)
        file_states = tuple(
            (path.absolute(), path.stat().st_size, path.stat().st_mtime_ns)
            for path in sorted(directory.iterdir())
        )
        checkpoint = _resolve_directory(name, file_states)
    if revision and revision != checkpoint.revision:
        raise GlancelabError(
            f"{name}: its weights have changed since this model was fitted. Restore them, or fit "
            "the model again."
        )
    return checkpoint


@lru_cache(maxsize=64)
def _resolve_hub_checkpoint(name: str, revision: str | None) -> Checkpoint:
    for module in ("torch", "transformers"):
        if find_spec(module) is None:
            import_deep_module(module, "The model deep")
    config_path = Path(hf_hub_download(name, "config.json", revision=revision))
    # The hub's cache stores each file in a directory that is named after its commit.
    commit = config_path.parent.name
    return Checkpoint(name, commit, commit, _declares_classifier(config_path))


@lru_cache(maxsize=64)
def _resolve_directory(name: str, file_states: tuple[tuple[Path, int, int], ...]) -> Checkpoint:
    """Hash a directory's files, given as (path, size, modification time)."""
    declares_classifier = _declares_classifier(Path(name) / "config.json")
    weights = hashlib.sha256()
    all_files = hashlib.sha256()
    for path, *_ in file_states:
        if path.suffix not in _WEIGHT_SUFFIXES + _CONFIG_SUFFIXES:
            continue
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").digest()
        all_files.update(path.name.encode() + digest)
        if path.suffix in _WEIGHT_SUFFIXES:
            weights.update(digest)
    return Checkpoint(name, weights.hexdigest()[:40], all_files.hexdigest(), declares_classifier)


def _declares_classifier(config_path: Path) -> bool:
    config = json.loads(config_path.read_bytes())
    if not isinstance(config, dict):
        raise ValueError(f"{config_path.name} is not a JSON object")
    if "pretrained_cfg" in config:  # timm's format.
        return bool(config.get("num_classes", config.get("id2label")))
    return "ForImageClassification" in str(config.get("architectures"))


@lru_cache(maxsize=64)
def get_checkpoint_metadata(checkpoint: Checkpoint, with_classifier: bool) -> NetworkMetadata:
    """Return the metadata from the disk cache, or else load the network."""
    settings = {"with_classifier": with_classifier}
    cache = FeatureCache[dict[str, Any]]("network metadata", _METADATA_VERSION, settings, LIBRARIES)
    fields = cache.get_or_compute(
        checkpoint.fingerprint, lambda: asdict(load_network(checkpoint, with_classifier).metadata)
    )
    return NetworkMetadata(**fields)


_lock = threading.RLock()
_loaded_networks: dict[tuple[Checkpoint, bool], Network] = {}


def load_network(checkpoint: Checkpoint, with_classifier: bool) -> Network:
    """Return the network, with or without its head. Only the latest checkpoint stays in memory."""
    key = (checkpoint, with_classifier)
    with _lock:
        if key not in _loaded_networks:
            if any(loaded != checkpoint for loaded, _ in _loaded_networks):
                _loaded_networks.clear()
                gc.collect()  # Forward hooks form reference cycles.
            _loaded_networks[key] = _read_network(checkpoint, with_classifier)
        return _loaded_networks[key]


def _read_network(checkpoint: Checkpoint, with_classifier: bool) -> Network:
    name = checkpoint.name
    options = checkpoint.load_options
    with use_transformers(name) as transformers:
        processor = AutoImageProcessor.from_pretrained(name, backend="pil", **options)
        config = transformers.AutoConfig.from_pretrained(name, **options)
        model_class = _select_model_class(transformers, config, with_classifier)
        module, report = model_class.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, **options
        )
        tower_name = _find_tower_name(module, with_classifier)
        gives_base_features = not with_classifier or _has_base_structure(
            transformers, module, tower_name
        )
    has_text_tower = hasattr(module, "vision_model") and hasattr(module, "text_model")
    if has_text_tower:
        module.text_model = None  # Images do not need it, and it can be half of the weights.
    untrained_weights = tuple(sorted(module.state_dict().keys() & set(report["missing_keys"])))
    has_trained_head = all(weight.startswith(f"{tower_name}.") for weight in untrained_weights)
    return Network(
        module,
        CheckpointPreprocessor(processor),
        checkpoint.revision,
        is_checkpoint=True,
        untrained_weights=untrained_weights,
        tower_name=tower_name,
        has_classifier=with_classifier and has_trained_head,
        has_text_tower=has_text_tower and hasattr(module, "logit_scale") and not untrained_weights,
        gives_base_features=gives_base_features,
    )


def _select_model_class(
    transformers: ModuleType, config: PreTrainedConfig, with_classifier: bool
) -> type[PreTrainedModel]:
    if with_classifier:
        return transformers.AutoModelForImageClassification
    # AutoModel would drop the projection of a checkpoint that holds only CLIP's image tower.
    if config.architectures == ["CLIPVisionModelWithProjection"]:
        return transformers.CLIPVisionModelWithProjection
    return transformers.AutoModel


def _find_tower_name(module: PreTrainedModel, with_classifier: bool) -> str:
    if hasattr(module, "vision_model"):
        return "vision_model"
    if with_classifier and not hasattr(module, "timm_model") and module.base_model is not module:
        return module.base_model_prefix
    return ""


def _has_base_structure(
    transformers: ModuleType, classifier: PreTrainedModel, tower_name: str
) -> bool:
    """Return whether the classifier's tower is AutoModel's, apart from ViT's unused pooler."""
    if hasattr(classifier, "timm_model"):
        return True
    with torch.device("meta"):
        base_model = transformers.AutoModel.from_config(classifier.config)
    base_names = {name for name, _ in base_model.named_modules()}
    tower_names = {name for name, _ in classifier.get_submodule(tower_name).named_modules()}
    return tower_names <= base_names and base_names - tower_names in (set(), _DENSE_POOLER_MODULES)
