"""HMAX's layers in PyTorch, on batches of images of one shape."""

import math
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from glancelab.compute.workers import parallel_map
from glancelab.data.image_records import ImageRecord
from glancelab.features.gabor import MIN_PATCH_NORM, gabor_filters
from glancelab.models.hmax.architecture import Layout, get_layout
from glancelab.models.hmax.encoder import HmaxEncoder

_MAX_BATCH_PIXELS = 2**22
# The number of distances in memory at once, when matching by convolution.
_MAX_DISTANCE_COUNT = 2**27
# Above this many gathered C1 values per image, convolution is used.
_MAX_GATHERED_COUNT = 2**25


class _GatherPlan(NamedTuple):
    """The arguments of `embedding_bag`, with one bag for each position of each prototype."""

    prototype_indices: Tensor
    units: Tensor
    offsets: Tensor
    weights: Tensor
    energies: Tensor


def _apply_inhibition(units: Tensor, level: float) -> Tensor:
    """Zero each orientation below the fraction `level` of its position's response range."""
    if level == 0:
        return units
    low = units.amin(1, keepdim=True)
    high = units.amax(1, keepdim=True)
    return units * (units >= torch.minimum(low + (high - low) * level, high))


def _sum_boxes(maps: Tensor, size: int) -> Tensor:
    return maps.unfold(-2, size, 1).sum(-1).unfold(-1, size, 1).sum(-1)


class TorchHmax:
    """Computes the same C2 responses as `encoder`, on a PyTorch device."""

    def __init__(self, encoder: HmaxEncoder, device: torch.device) -> None:
        self.encoder = encoder
        self.device = device
        self._get_gather_plan = lru_cache(maxsize=4)(self._make_gather_plan)
        self._get_filters = lru_cache(maxsize=None)(self._build_filters)

    def _to_tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.device)

    def encode_images(self, records: list[ImageRecord]) -> np.ndarray:
        """Return the (images, prototypes) C2 responses."""
        architecture = self.encoder.architecture
        prototypes = self.encoder.prototypes
        images = parallel_map(architecture.get_input_pixels, records, chunk_size=32)
        by_shape = defaultdict(list)
        for row, image in enumerate(images):
            by_shape[image.shape].append(row)
        responses = np.empty((len(images), len(prototypes)), np.float32)
        sharpness = self._to_tensor(prototypes.sharpness)
        # By default NVIDIA's convolutions round to ten bits.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            for shape, rows in by_shape.items():
                layout = get_layout(architecture, shape)
                batch_count = math.ceil(len(rows) * math.prod(shape) / _MAX_BATCH_PIXELS)
                for batch in np.array_split(rows, batch_count):
                    pixels = self._to_tensor(np.array([images[row] for row in batch]))
                    min_distances = self._match_prototypes(self._compute_c1(pixels, layout), layout)
                    c2 = torch.exp(-sharpness * min_distances.clamp(min=0))
                    responses[batch] = c2.cpu().numpy()
        return responses

    def _match_prototypes(self, c1: Tensor, layout: Layout) -> Tensor:
        """Return the (images, P) minimum squared distances."""
        plan = self._get_gather_plan(layout)
        if plan is None:
            return self._match_by_convolution(c1, layout)
        return self._match_by_gathering(c1, plan)

    def _pool_ranges(self, units: Tensor, ranges: np.ndarray, axis: int) -> Tensor:
        """Return the maximum over each range of an axis; 0 for an empty range."""
        index = ranges[:, :1] + np.arange(max(np.diff(ranges).max(), 1))
        index = np.maximum(np.minimum(index, ranges[:, 1:] - 1), 0)
        gathered = units.index_select(axis, self._to_tensor(index.ravel()))
        gathered = gathered.unflatten(axis, index.shape)
        is_nonempty = self._to_tensor(ranges[:, 1] > ranges[:, 0])
        return gathered.amax(axis + 1) * (is_nonempty[:, None] if axis == 2 else is_nonempty)

    def _compute_c1(self, images: Tensor, layout: Layout) -> Tensor:
        architecture = self.encoder.architecture
        images = images[:, None]
        orientation_count = architecture.orientations
        c1 = images.new_zeros(len(images), orientation_count, layout.plane)
        bands = layout.split_bands(c1)
        scales = zip(architecture.channels, layout.levels, layout.poolings, strict=True)
        for channel, level, poolings in scales:
            if not poolings:
                continue
            if images.shape[2:] != level:
                images = functional.interpolate(images, level, mode="bicubic")
            filters = self._to_tensor(
                gabor_filters(channel.size, channel.sigma, channel.wavelength, orientation_count)
            )[:, None]
            norms = _sum_boxes(images.square(), channel.size).sqrt()
            s1 = functional.conv2d(images, filters).abs() * torch.where(
                norms < MIN_PATCH_NORM, 0, 1 / norms
            )
            s1 = _apply_inhibition(s1, architecture.inhibition)
            for pooling in poolings:
                pooled_rows = self._pool_ranges(s1, pooling.rows, axis=2)
                pooled = self._pool_ranges(pooled_rows, pooling.columns, axis=3)
                bands[pooling.band][:] = torch.maximum(bands[pooling.band], pooled)
        return _apply_inhibition(c1, architecture.inhibition)

    def _make_gather_plan(self, layout: Layout) -> _GatherPlan | None:
        """List the C1 units of each prototype at each position; None if the windows are wide."""
        prototypes = self.encoder.prototypes
        windows = self.encoder.get_windows(layout).astype(int)
        extents = windows[..., 1] - windows[..., 0]
        position_counts = extents.prod(axis=2)
        if not 0 < position_counts.sum(axis=1) @ np.diff(prototypes.starts) <= _MAX_GATHERED_COUNT:
            return None
        window_indices = np.repeat(np.arange(position_counts.size), position_counts.ravel())
        prototype_indices, band = np.divmod(window_indices, position_counts.shape[1])
        first_bags = np.cumsum(position_counts).reshape(position_counts.shape) - position_counts
        position_indices = np.arange(len(prototype_indices)) - first_bags[prototype_indices, band]
        window_origins = windows[prototype_indices, band, :, 0].T
        y, x = np.divmod(position_indices, extents[prototype_indices, band, 1]) + window_origins
        corners = self._to_tensor((layout.tops[band] + y) * layout.stride + x)
        rows, columns = prototypes.cells
        cells = prototypes.orientations.astype(int) * layout.plane + rows * layout.stride + columns
        lengths = self._to_tensor(np.diff(prototypes.starts)[prototype_indices])
        offsets = lengths.cumsum(0) - lengths
        bag_indices = torch.repeat_interleave(lengths)
        value_shifts = self._to_tensor(prototypes.starts[prototype_indices]) - offsets
        value_indices = torch.arange(len(bag_indices), device=self.device)
        value_indices += value_shifts[bag_indices]
        energies = np.bincount(prototypes.prototype_indices, prototypes.values**2)
        energies = energies.astype(np.float32)
        units = self._to_tensor(cells)[value_indices] + corners[bag_indices]
        weights = self._to_tensor(prototypes.values)[value_indices]
        return _GatherPlan(
            self._to_tensor(prototype_indices), units, offsets, weights, self._to_tensor(energies)
        )

    def _match_by_gathering(self, c1: Tensor, plan: _GatherPlan) -> Tensor:
        prototype_indices, units, offsets, weights, energies = plan
        table = c1.flatten(1).T.contiguous()
        patch_energies = functional.embedding_bag(units, table.square(), offsets, mode="sum")
        products = functional.embedding_bag(
            units, table, offsets, mode="sum", per_sample_weights=weights
        )
        min_distances = table.new_full((len(energies), len(c1)), torch.inf)
        min_distances.scatter_reduce_(
            0,
            prototype_indices[:, None].expand_as(patch_energies),
            patch_energies - 2 * products,
            "amin",
        )
        return min_distances.T + energies

    def _build_filters(self, size: int) -> tuple[Tensor, Tensor]:
        orientation_count = self.encoder.architecture.orientations
        values, mask = self.encoder.prototypes.build_filters(size, orientation_count)
        return self._to_tensor(values), self._to_tensor(mask)

    def _match_by_convolution(self, c1: Tensor, layout: Layout) -> Tensor:
        """Compute ‖X‖² − 2 X·P + ‖P‖² at all positions, then the minimum in each window."""
        prototypes = self.encoder.prototypes
        windows = self.encoder.get_windows(layout)
        min_distances = c1.new_full((len(c1), len(prototypes)), torch.inf)
        for size in np.unique(prototypes.sizes).tolist():
            members = np.flatnonzero(prototypes.sizes == size)
            values, mask = self._get_filters(size)
            index = self._to_tensor(members)
            for band_index, band in enumerate(layout.split_bands(c1)):
                if min(band.shape[2:]) < size:
                    continue
                window = self._to_tensor(windows[members, band_index])
                y, x = (
                    torch.arange(length - size + 1, device=self.device) for length in band.shape[2:]
                )
                rows = (y < window[:, 0, :1]) | (y >= window[:, 0, 1:])
                columns = (x < window[:, 1, :1]) | (x >= window[:, 1, 1:])
                is_outside = rows[:, :, None] | columns[:, None]
                minima = []
                for chunk in band.split(max(_MAX_DISTANCE_COUNT // is_outside.numel(), 1)):
                    distances = functional.conv2d(
                        chunk, -2 * values, values.square().sum((1, 2, 3))
                    )
                    if prototypes.depth > 1:
                        distances += _sum_boxes(chunk.square().sum(1, keepdim=True), size)
                    else:
                        distances += functional.conv2d(chunk.square(), mask)
                    minima.append(distances.masked_fill_(is_outside, torch.inf).amin((2, 3)))
                min_distances[:, index] = torch.minimum(min_distances[:, index], torch.cat(minima))
        return min_distances
