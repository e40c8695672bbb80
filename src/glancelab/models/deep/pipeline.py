"""The route from images to a network's features: the memo, the disk cache, then a forward pass."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, chain
from typing import Literal

import numpy as np
from PIL import Image
lazy import torch

from glancelab.compute.feature_cache import FeatureCache
from glancelab.compute.memo import get_memoized, store_memoized
from glancelab.compute.workers import map_chunks, parallel_map
from glancelab.data.image_records import ImageRecord
from glancelab.data.images import as_bytes
from glancelab.errors import GlancelabError
from glancelab.models.deep.checkpoints import (
    LIBRARIES,
    Checkpoint,
    get_checkpoint_metadata,
    load_network,
)
from glancelab.models.deep.extraction import (
    FEATURE_VERSION,
    ExtractionConfig,
    FeatureExtractor,
    Readout,
    get_extractor,
)
from glancelab.models.deep.networks import LOGITS, OUTPUT, Framing, Network, NetworkMetadata
from glancelab.models.deep.preprocessing import CheckpointPreprocessor
from glancelab.models.deep.runtime import use_one_torch_thread

Precision = Literal["auto", "float32", "bfloat16"]
# Any change to the features, even to their rounding, must increment this.
_CACHE_VERSION = 1
_DEVICE_BATCH_SIZE = 64
_IMAGES_PER_TASK = 4
# A random flip goes unnoticed with probability 2 ** -(_PREPROCESS_REPEATS - 1).
_PREPROCESS_REPEATS = 12

# One image's vectors, by (layer, pooling).
type _Vectors = dict[tuple[str, str], np.ndarray]


@dataclass(frozen=True)
class NetworkPipeline:
    """A network with the settings that all of its layers share.

    A classifier's checkpoint is loaded with its head, so that one pass gives the blocks, the
    embedding and the logits. Its other layers come from the checkpoint without the head.

    A user's `Network` is only memoized, since no key can identify the code of its modules.
    """

    source: Checkpoint | Network
    framing: Framing
    side: int
    precision: Precision
    feature_version: int = FEATURE_VERSION

    def get_metadata(self, layer: str = OUTPUT) -> NetworkMetadata:
        """Return the metadata of the network that computes `layer`."""
        if isinstance(self.source, Network):
            return self.source.metadata
        return get_checkpoint_metadata(self.source, self._uses_classifier(layer))

    def check_layer(self, layer: str) -> None:
        """Raise `GlancelabError` if the network has no such layer."""
        self.get_metadata(layer).check_layer(layer)

    def _uses_classifier(self, layer: str) -> bool:
        if layer == LOGITS or isinstance(self.source, Network):
            return True
        if self.feature_version == 1 or not self.source.declares_classifier:
            return False
        metadata = get_checkpoint_metadata(self.source, True)
        return metadata.gives_base_features and layer in (*metadata.blocks, OUTPUT)

    def _get_network(self, layer: str) -> Network:
        if isinstance(self.source, Network):
            return self.source
        return load_network(self.source, self._uses_classifier(layer))

    def preprocess_image(self, record: ImageRecord, layer: str = OUTPUT) -> torch.Tensor:
        """Return the (channels, height, width) input of the network that computes `layer`."""
        return self._get_network(layer).preprocess(_to_rgb_image(record), self.framing, self.side)

    def check_preprocessing(self, record: ImageRecord) -> None:
        """Refuse a user's preprocessing if it is random, as training-time augmentation is."""
        if not isinstance(self.source, Network):
            return
        first = self.preprocess_image(record)
        for _ in range(_PREPROCESS_REPEATS - 1):
            repeated = self.preprocess_image(record)
            if repeated.shape != first.shape or not repeated.allclose(first, equal_nan=True):
                raise GlancelabError(
                    f"preprocess gave different tensors for the same image, {record.name}. Use "
                    "the network's evaluation transform, without random augmentation."
                )

    def _make_config(self, device: str | None) -> ExtractionConfig:
        dtype = "float32" if self.precision == "auto" else self.precision
        return ExtractionConfig(self.feature_version, device or "cpu", dtype)

    def get_extractor(
        self, layer: str, inputs: torch.Tensor, device: str | None = None
    ) -> FeatureExtractor:
        """Return the extractor of `layer` for inputs of this size."""
        return get_extractor(self._get_network(layer), self._make_config(device), inputs.shape)

    def compute_features(
        self, records: Sequence[ImageRecord], readouts: Sequence[Readout], device: str | None
    ) -> list[np.ndarray]:
        """Return an (images, features) float32 array for each of `readouts`.

        Without `device`, each image runs alone, so that rounding does not depend on the batch.
        """
        groups = defaultdict(list)
        for readout in readouts:
            groups[self._uses_classifier(readout.layer)].append(readout)
        features = {}
        for group in groups.values():
            rows = self._compute_vectors(records, group, device)
            for readout in group:
                features[readout] = _stack_vectors([row[readout] for row in rows])
        return [features[readout] for readout in readouts]

    def _compute_vectors(
        self, records: Sequence[ImageRecord], readouts: list[Readout], device: str | None
    ) -> list[_Vectors]:
        """Return each image's vectors. One network must compute all of `readouts`."""
        store = self._open_store(readouts[0].layer, device)
        unique_records = {record.digest: record for record in records}
        vectors = {digest: store.load_vectors(digest, readouts) for digest in unique_records}
        uncached = [
            record
            for digest, record in unique_records.items()
            if any(readout not in vectors[digest] for readout in readouts)
        ]

        def store_row(item: tuple[ImageRecord, dict[Readout, np.ndarray], int]) -> None:
            record, features, row = item
            computed = _select_row(features, row)
            store.store_vectors(record.digest, computed, readouts)
            vectors[record.digest] = {readout: computed[readout] for readout in readouts}

        if uncached:
            with use_one_torch_thread():
                for batch, features in self._run_network(uncached, readouts, device):
                    rows = [(record, features, row) for row, record in enumerate(batch)]
                    parallel_map(store_row, rows, chunk_size=_IMAGES_PER_TASK)
        return [vectors[record.digest] for record in records]

    def _run_network(
        self, records: list[ImageRecord], readouts: list[Readout], device: str | None
    ) -> Iterator[tuple[list[ImageRecord], dict[Readout, np.ndarray]]]:
        """Yield batches of images of one input shape, with their features."""
        layer = readouts[0].layer
        preprocess = self._get_network(layer).preprocess
        # A checkpoint's images travel to the device as uint8, and are normalized there.
        two_steps = preprocess if isinstance(preprocess, CheckpointPreprocessor) else None
        prepare = two_steps.frame_image if two_steps else preprocess

        def prepare_rows(rows: slice) -> list[tuple[ImageRecord, torch.Tensor]]:
            with use_one_torch_thread():
                return [
                    (record, prepare(_to_rgb_image(record), self.framing, self.side))
                    for record in records[rows]
                ]

        # Workers prepare the next images while the device computes a batch.
        prepared = chain.from_iterable(map_chunks(prepare_rows, len(records), _IMAGES_PER_TASK))
        for batch in batched(prepared, _DEVICE_BATCH_SIZE if device else 1, strict=False):
            for shape in dict.fromkeys(tensor.shape for _, tensor in batch):
                members = [item for item in batch if item[1].shape == shape]
                inputs = torch.stack([tensor for _, tensor in members]).to(device or "cpu")
                if two_steps:
                    inputs = two_steps.normalize_batch(inputs)
                extractor = self.get_extractor(layer, inputs, device)
                features = extractor.extract_features(inputs, readouts)
                yield [record for record, _ in members], features

    def _open_store(self, layer: str, device: str | None) -> _VectorStore:
        with_classifier = self._uses_classifier(layer)
        memo_key = (self, with_classifier, device)
        if isinstance(self.source, Network):
            return _VectorStore(memo_key, None, frozenset())
        settings = {
            "checkpoint": self.source.fingerprint,
            "with_classifier": with_classifier,
            "framing": self.framing,
            "side": self.side if self.framing == "whole" else None,
            "dtype": self._make_config(device).dtype,
            "device": device,
            "feature_version": self.feature_version,
        }
        cache = FeatureCache[_Vectors]("network", _CACHE_VERSION, settings, LIBRARIES)
        standard_layers = frozenset({*self.get_metadata(layer).blocks, OUTPUT, LOGITS})
        return _VectorStore(memo_key, cache, standard_layers)


@dataclass(frozen=True)
class _VectorStore:
    """The memo and the disk cache of one network's vectors.

    An image's pooled `standard_layers` share one entry on disk, since one pass computes them all.
    Any other readout, which may be large, has its own.
    """

    memo_key: tuple[object, ...]
    cache: FeatureCache[_Vectors] | None
    standard_layers: frozenset[str]

    def _group_by_entry[Key: tuple[str, str]](
        self, digest: str, readouts: Iterable[Key]
    ) -> dict[str, list[Key]]:
        entries = defaultdict(list)
        for readout in readouts:
            layer, pooling = readout
            is_standard = layer in self.standard_layers and pooling != "none"
            entries[digest if is_standard else f"{digest} {layer} {pooling}"].append(readout)
        return entries

    def load_vectors(self, digest: str, readouts: Sequence[Readout]) -> _Vectors:
        """Return those of an image's `readouts` that are stored."""
        vectors: _Vectors = {}
        for readout in readouts:
            if (vector := get_memoized((self.memo_key, digest, readout))) is not None:
                vectors[readout] = vector
        if self.cache is None:
            return vectors
        missing = [readout for readout in readouts if readout not in vectors]
        for item, entry_readouts in self._group_by_entry(digest, missing).items():
            entry = self.cache.load_value(item) or {}
            for key in entry.keys() & entry_readouts:
                vectors[key] = store_memoized((self.memo_key, digest, key), entry[key])
        return vectors

    def store_vectors(self, digest: str, vectors: _Vectors, requested: Sequence[Readout]) -> None:
        """Store all that a pass computed. With a disk cache, memoize only `requested`."""
        for readout in vectors if self.cache is None else requested:
            store_memoized((self.memo_key, digest, readout), vectors[readout])
        if self.cache is None:
            return
        for item, readouts in self._group_by_entry(digest, vectors).items():
            entry = {readout: vectors[readout] for readout in readouts}
            is_partial = item == digest and (OUTPUT, "auto") not in entry
            if is_partial and entry.keys() <= (self.cache.load_value(item) or {}).keys():
                continue  # A deeper pass has stored these and more.
            self.cache.store_value(item, entry)


def _to_rgb_image(record: ImageRecord) -> Image.Image:
    return Image.fromarray(as_bytes(record.get_decoded_pixels())).convert("RGB")


def _select_row(features: dict[Readout, np.ndarray], row: int) -> _Vectors:
    """Return one image's vectors. Equal vectors are one object, which pickle stores once."""
    unique: dict[bytes, np.ndarray] = {}
    return {
        (layer, pooling): unique.setdefault(values[row].tobytes(), values[row].copy())
        for (layer, pooling), values in features.items()
    }


def _stack_vectors(vectors: list[np.ndarray]) -> np.ndarray:
    check_vector_sizes(len(vector) for vector in vectors)
    return np.array(vectors)


def check_vector_sizes(sizes: Iterable[int]) -> None:
    """Raise `GlancelabError` unless one layer's vectors all have the same length."""
    if len(set(sizes)) > 1:
        raise GlancelabError(
            "The layer's size depends on the image's. Set framing to own or whole, or pooling=mean."
        )
