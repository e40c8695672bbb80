"""A fitted HMAX, which computes any of its layers."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
lazy import torch

from glancelab.compute.devices import uses_triton
from glancelab.compute.feature_cache import get_or_compute_features
from glancelab.data.image_records import ImageRecord
from glancelab.data.model_file import storable
from glancelab.models.base import EncodeFunction
from glancelab.models.classifiers.margins import Margin
from glancelab.models.explanation import Panel
from glancelab.models.hmax import matching, s1_c1
from glancelab.models.hmax.architecture import Architecture, Layout, get_layout
from glancelab.models.hmax.prototypes import Prototypes
lazy from glancelab.models.hmax.torch_kernels import TorchHmax
lazy from glancelab.models.hmax.triton_encoder import TritonHmax
lazy from glancelab.models.hmax.visualisation import make_explanation_panels

# No architecture has bands further apart than this.
MAX_SCALE_TOLERANCE = 8
_get_cached_windows = lru_cache(maxsize=16)(Prototypes.compute_windows)


@dataclass(frozen=True, eq=False)
class _C1Entry:
    """One image's C1, as a cache entry. `shape` is that of the resized image."""

    shape: tuple[int, ...]
    planes: np.ndarray

    @property
    def nbytes(self) -> int:
        return self.planes.nbytes


def get_c1(architecture: Architecture, record: ImageRecord) -> tuple[Layout, np.ndarray]:
    """Return an image's layout and C1, from the feature cache if it is there."""

    def compute_entry() -> _C1Entry:
        image = architecture.get_input_pixels(record)
        return _C1Entry(image.shape, s1_c1.compute_c1(architecture, image))

    c1 = get_or_compute_features("c1", architecture, record.digest, compute_entry)
    return get_layout(architecture, c1.shape), c1.planes


@lru_cache(maxsize=1)
def _get_device_hmax(
    route: type[TritonHmax | TorchHmax], encoder: HmaxEncoder, device: torch.device
) -> TritonHmax | TorchHmax:
    """Keep the most recent encoder's prototypes and tables on the device."""
    return route(encoder, device)


@storable("hmax encoder")
@dataclass(frozen=True, eq=False)
class HmaxEncoder:
    """Computes C2: each prototype's best match near the position and band of its source.

    `position_tolerance` is a fraction of the image's size, and `scale_tolerance` a band count.
    """

    architecture: Architecture
    prototypes: Prototypes
    position_tolerance: float
    scale_tolerance: int

    @property
    def is_global(self) -> bool:
        """Whether every prototype is matched at all positions and scales."""
        return self.position_tolerance >= 1 and self.scale_tolerance >= MAX_SCALE_TOLERANCE

    def get_windows(self, layout: Layout) -> np.ndarray:
        """Return the prototypes' search windows, as `Prototypes.compute_windows` does."""
        return _get_cached_windows(
            self.prototypes, layout, self.position_tolerance, self.scale_tolerance
        )

    @cached_property
    def _dense_groups(self) -> list[matching.DenseGroup]:
        sizes = np.unique(self.prototypes.sizes).tolist()
        return [matching.DenseGroup.from_prototypes(self.prototypes, size) for size in sizes]

    def get_input_pixels(self, record: ImageRecord) -> np.ndarray:
        """Return the resized greyscale image."""
        return self.architecture.get_input_pixels(record)

    def encode_images(self, records: list[ImageRecord]) -> np.ndarray:
        """Return the (images, prototypes) C2 responses, from 0 to 1."""
        by_layout: dict[Layout, dict[int, np.ndarray]] = defaultdict(dict)
        for row, record in enumerate(records):
            layout, c1 = get_c1(self.architecture, record)
            by_layout[layout][row] = c1
        min_distances = np.empty((len(records), len(self.prototypes)), np.float32)
        for layout, c1_by_row in by_layout.items():
            if self.is_global and self.prototypes.depth > 1:
                for row, c1 in c1_by_row.items():
                    for group in self._dense_groups:
                        min_distances[row, group.members] = group.compute_min_distances(c1, layout)
            else:
                min_distances[list(c1_by_row)] = matching.compute_min_distances(
                    list(c1_by_row.values()), layout, self.prototypes, self.get_windows(layout)
                )
        return np.exp(-self.prototypes.sharpness * min_distances)

    def make_device_encoder(self, device: torch.device) -> EncodeFunction:
        """Return a function that computes C2 on `device`, with Triton where it runs."""
        route = TritonHmax if uses_triton(device) else TorchHmax
        return _get_device_hmax(route, self, device).encode_images

    def compute_maps(self, record: ImageRecord, layer: str) -> list[np.ndarray]:
        """Return each scale's (orientations or prototypes, rows, columns) map of s1, c1 or s2."""
        if layer == "s1":
            return s1_c1.compute_s1_maps(
                self.architecture, self.architecture.get_input_pixels(record)
            )
        layout, c1 = get_c1(self.architecture, record)
        if layer == "c1":
            return layout.split_bands(c1)
        global_windows = self.prototypes.compute_windows(layout, 1, MAX_SCALE_TOLERANCE)
        distances = matching.compute_distance_maps(c1, layout, self.prototypes, global_windows)
        return layout.split_bands(np.exp(-self.prototypes.sharpness[:, None] * distances))

    def explain_margin(self, record: ImageRecord, margin: Margin) -> list[Panel]:
        """Return the filters, the finest C1 band, and the locations of the decisive prototypes."""
        return make_explanation_panels(self, record, margin)
