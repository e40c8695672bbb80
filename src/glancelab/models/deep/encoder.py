"""One layer of a network as a feature stage."""

from dataclasses import dataclass
from functools import partial

import numpy as np
lazy import torch

from glancelab.compute.workers import parallel_map
from glancelab.data.image_records import ImageRecord
from glancelab.data.model_file import storable
from glancelab.errors import GlancelabError
from glancelab.models.base import EncodeFunction
from glancelab.models.classifiers.margins import Margin
from glancelab.models.deep.checkpoints import resolve_checkpoint
from glancelab.models.deep.extraction import FEATURE_VERSION, Readout
from glancelab.models.deep.networks import Framing, Network
from glancelab.models.deep.pipeline import NetworkPipeline, Precision
from glancelab.models.deep.pooling import Pooling
from glancelab.models.deep.runtime import use_one_torch_thread
from glancelab.models.explanation import Panel

_OCCLUSION_GRID_SIDE = 5


@storable("network layer")
@dataclass(frozen=True, eq=False)
class NetworkLayer:
    """The encoder of `deep`. A file holds the network's name and `revision`, not its weights.

    `feature_version` selects how the other fields are interpreted, so that a stored classifier
    receives the features on which it was fitted. A file without that field has version 1.
    """

    network: str | Network
    revision: str
    classifies: bool
    layer: str
    pooling: Pooling
    framing: Framing
    side: int
    precision: Precision
    feature_version: int = 1

    def __post_init__(self) -> None:
        if self.feature_version not in range(1, FEATURE_VERSION + 1):
            raise GlancelabError(
                f"Unknown feature_version {self.feature_version!r}. Upgrade glancelab."
            )

    def _make_pipeline(self) -> NetworkPipeline:
        network = self.network
        source = resolve_checkpoint(network, self.revision) if isinstance(network, str) else network
        return NetworkPipeline(
            source, self.framing, self.side, self.precision, self.feature_version
        )

    def _preprocess_image(self, record: ImageRecord) -> torch.Tensor:
        return self._make_pipeline().preprocess_image(record, self.layer)

    def encode_images(self, records: list[ImageRecord], device: str | None = None) -> np.ndarray:
        """Return the (images, features) vectors, from the cache where it has them."""
        readout = Readout(self.layer, self.pooling)
        return self._make_pipeline().compute_features(records, [readout], device)[0]

    def make_device_encoder(self, device: torch.device) -> EncodeFunction:
        """Return a function that encodes batches on `device`."""
        return partial(self.encode_images, device=str(device))

    def get_input_pixels(self, record: ImageRecord) -> np.ndarray:
        """Return the network's input, with each channel rescaled to the range of the image's."""
        inputs = np.moveaxis(self._preprocess_image(record).numpy(), 0, -1)
        pixels = np.atleast_3d(record.pixels())
        input_range = np.maximum(np.ptp(inputs, axis=(0, 1)), 1e-9)
        fractions = (inputs - inputs.min(axis=(0, 1))) / input_range
        rescaled = pixels.min(axis=(0, 1)) + fractions * np.ptp(pixels, axis=(0, 1))
        return rescaled[..., 0] if inputs.shape[2] == 1 else rescaled

    def explain_margin(self, record: ImageRecord, margin: Margin) -> list[Panel]:
        """Return a map of the margin lost by occluding each cell of a grid."""
        inputs = self._preprocess_image(record)
        readout = Readout(self.layer, self.pooling)
        extractor = self._make_pipeline().get_extractor(self.layer, inputs)
        grid_shape = (_OCCLUSION_GRID_SIDE, _OCCLUSION_GRID_SIDE)
        row_edges, column_edges = (
            np.linspace(0, side, _OCCLUSION_GRID_SIDE + 1).astype(int) for side in inputs.shape[1:]
        )

        def encode_occluded(cell: tuple[int, ...]) -> np.ndarray:
            row, column = cell
            rows = slice(*row_edges[row : row + 2])
            columns = slice(*column_edges[column : column + 2])
            occluded = inputs.clone()
            occluded[:, rows, columns] = inputs.mean(dim=(1, 2), keepdim=True)
            with use_one_torch_thread():
                return extractor.extract_features(occluded[None], [readout])[readout][0]

        margins = margin(np.array(parallel_map(encode_occluded, list(np.ndindex(grid_shape)))))
        evidence = margin(self.encode_images([record])) - margins.reshape(grid_shape)
        title = "The network's input, and the margin lost by occluding each cell"
        return [Panel(title, self.get_input_pixels(record), evidence)]
