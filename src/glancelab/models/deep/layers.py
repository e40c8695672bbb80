"""The features of several layers of a network, from one forward pass per image."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast, get_args
from weakref import WeakKeyDictionary

import numpy as np

from glancelab.compute.devices import get_torch_device
from glancelab.compute.limits import allocate_large_array
from glancelab.compute.tasks import map_batches
from glancelab.compute.workers import use_workers
from glancelab.data.image_records import ImageRecord, Images, open_images
from glancelab.errors import GlancelabError, format_count
from glancelab.models.deep.extraction import Readout
from glancelab.models.deep.networks import LOGITS, OUTPUT, Network, parse_layer
from glancelab.models.deep.pipeline import NetworkPipeline, check_vector_sizes
from glancelab.models.deep.pooling import Pooling
from glancelab.models.deep.runtime import use_one_torch_thread
from glancelab.models.protocols import get_model_name

if TYPE_CHECKING:
    from glancelab.models.deep.model import DeepModel

ALL_LAYERS = "all"
_IMAGES_PER_TASK = 8
_IMAGES_PER_DEVICE_TASK = 512
_PROBE_SHAPE = (224, 224, 3)
_traced_blocks: WeakKeyDictionary[Network, tuple[str, ...]] = WeakKeyDictionary()


def make_probe_record() -> ImageRecord:
    """Return a grey image, on which the structure of a user's network is measured."""
    return open_images([np.full(_PROBE_SHAPE, 128, np.uint8)])[0]


def parse_readout(text: str, default_pooling: Pooling) -> Readout:
    """Split `LAYER` or `LAYER:POOLING`."""
    layer, separator, suffix = text.rpartition(":")
    if separator and suffix in get_args(Pooling):
        return Readout(layer, cast(Pooling, suffix))
    return Readout(text, default_pooling)


def list_blocks(model: DeepModel) -> tuple[str, ...]:
    """List a network's blocks, such as its transformer layers or residual blocks.

    Parameters
    ----------
    model : DeepModel
        A network, fitted or not.

    Returns
    -------
    tuple of str
        Layer names, from the first block to the last.
    """
    return _list_blocks(model.make_pipeline(), make_probe_record())


def _list_blocks(pipeline: NetworkPipeline, record: ImageRecord) -> tuple[str, ...]:
    if not isinstance(pipeline.source, Network):
        return pipeline.get_metadata().blocks
    # A user's module may define its blocks in any order, repeat them or leave some unused.
    if pipeline.source not in _traced_blocks:
        with use_one_torch_thread():
            sample = pipeline.preprocess_image(record)[None]
            blocks = pipeline.get_extractor(OUTPUT, sample).list_block_calls(sample)
        _traced_blocks[pipeline.source] = tuple(blocks)
    return _traced_blocks[pipeline.source]


def _select_readouts(
    pipeline: NetworkPipeline, layers: Sequence[str], pooling: Pooling, record: ImageRecord
) -> dict[str, Readout]:
    """Return the readout of each name in `layers`, in depth order, with `all` expanded."""
    blocks = _list_blocks(pipeline, record)
    readouts = {}
    for text in layers:
        readout = parse_readout(text, pooling)
        if readout.layer != ALL_LAYERS:
            pipeline.check_layer(readout.layer)
            readouts[text] = readout
            continue
        suffix = text.removeprefix(ALL_LAYERS)
        readouts |= {f"{layer}{suffix}": Readout(layer, readout.pooling) for layer in blocks}
        readouts[f"{OUTPUT}{suffix}"] = Readout(OUTPUT, readout.pooling)
        if pipeline.get_metadata().has_classifier:
            readouts[LOGITS] = Readout(LOGITS, "auto")
    if not readouts:
        raise GlancelabError(f"layers is empty. Give {ALL_LAYERS!r}, or a list of layer names.")
    has_only_blocks = all(layer in (*blocks, OUTPUT, LOGITS) for layer, _ in readouts.values())

    def get_depth(item: tuple[str, Readout]) -> tuple[int, int, int]:
        layer = item[1].layer
        if layer in (OUTPUT, LOGITS):
            return (1 if layer == OUTPUT else 2), 0, 0
        if has_only_blocks:
            return 0, blocks.index(layer), 0
        return 0, *_locate_module(pipeline.get_metadata(layer).layers, parse_layer(layer)[0])

    return dict(sorted(readouts.items(), key=get_depth))


def _locate_module(modules: Sequence[str], name: str) -> tuple[int, int]:
    """Return a sort key that puts a module after its submodules, in the order of definition."""
    indices = [index for index, module in enumerate(modules) if f"{module}.".startswith(f"{name}.")]
    return indices[-1], len(indices)


def compute_layer_features(
    model: DeepModel, images: Images, layers: str | Sequence[str] = ALL_LAYERS
) -> dict[str, np.ndarray]:
    """Compute several layers' pooled features, with at most one forward pass per image.

    The pass stops at the deepest of `layers`, and every block that ran is cached on disk.

    Parameters
    ----------
    model : DeepModel
        A network, fitted or not. Its `layer` is ignored, and its other parameters apply.
    images : sequence of images
        Paths, arrays or PIL images.
    layers : str or sequence of str
        Layer names. `all` stands for every block, `output`, and `logits` if the checkpoint has a
        classifier. A suffix such as `:mean` or `:first` overrides the model's `pooling`.

    Returns
    -------
    dict of str to ndarray of shape (images, features), float32
        The features of each layer, in depth order.
    """
    model.validate_parameters()
    with use_workers(model.n_jobs):
        records = open_images(images)
        pipeline = model.make_pipeline()
        pipeline.check_preprocessing(records[0])
        names = [layers] if isinstance(layers, str) else layers
        readouts = _select_readouts(pipeline, names, model.pooling, records[0])
        torch_device = get_torch_device(model.device)
        device = None if torch_device is None else str(torch_device)
        batch_size = _IMAGES_PER_DEVICE_TASK if device else _IMAGES_PER_TASK
        requested = list(readouts.values())
        batches = map_batches(
            lambda batch: pipeline.compute_features(batch, requested, device),
            records,
            batch_size,
            f"{get_model_name(model)}: describing",
            serial=device is not None,
        )
        description = f"The features of {format_count(len(records), 'image')}"
        features: dict[str, np.ndarray] = {}
        for start, arrays in zip(range(0, len(records), batch_size), batches, strict=True):
            for name, values in zip(readouts, arrays, strict=True):
                if start == 0:
                    shape = (len(records), values.shape[1])
                    features[name] = allocate_large_array(shape, np.float32, description)
                check_vector_sizes([values.shape[1], features[name].shape[1]])
                features[name][start : start + batch_size] = values
    return features
