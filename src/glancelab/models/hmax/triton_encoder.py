"""HMAX on an NVIDIA GPU: offset tables for a batch of mixed shapes, and the kernels' launches."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
import triton
from torch import Tensor

from glancelab.compute.workers import map_chunks
from glancelab.data.image_records import ImageRecord, iterate_decoded_pixels
from glancelab.data.images import as_float
from glancelab.features.gabor import MIN_PATCH_NORM, gabor_filters
from glancelab.models.hmax import triton_kernels as kernels
from glancelab.models.hmax.architecture import Architecture, Channel, Layout, get_layout
from glancelab.models.hmax.encoder import HmaxEncoder

# These bound a batch's device memory to about 1 GB, and keep every offset within int32.
_MAX_BATCH_PIXELS = 2**23
_MAX_BATCH_SOURCE_VALUES = 2**26
# Triton warns, and from 3.10 does not fuse multiplications with additions, unless this is given.
_COMPILER_OPTIONS = {"enable_fp_fusion": True}
_PIXEL_BLOCK = 512
_S1_BLOCK = 512
_S1_WARPS = 4
_C1_BLOCK_VALUES = 512
_WINDOW_BLOCKS = {"position_block": 8, "cell_block": 16, "num_warps": 1}
_GLOBAL_BLOCKS = {"position_block": 64, "cell_block": 32, "prototype_block": 128, "num_warps": 4}


class _Maps(NamedTuple):
    """One map per image in a flat buffer: their (images, 3) table, and the largest map's area."""

    values: Tensor
    table: Tensor
    max_area: int

    def get_grid(self, block_size: int) -> tuple[int, int]:
        """Return the launch grid that covers every map with blocks of `block_size` positions."""
        return max(triton.cdiv(self.max_area, block_size), 1), len(self.table)


class _DenseGroup(NamedTuple):
    """The dense prototypes of one size, as `match_globally` reads them."""

    size: int
    members: Tensor
    codes: Tensor
    values: Tensor
    energies: Tensor


class _PoolingRanges(NamedTuple):
    """The `ranges` of `compute_c1` for all bands of a layout, and each band's first row."""

    ranges: np.ndarray
    starts: np.ndarray


def _compute_offsets(sizes: np.ndarray) -> np.ndarray:
    return np.cumsum(sizes).reshape(sizes.shape) - sizes


def _make_table(shapes: np.ndarray, depths: np.ndarray | int = 1) -> np.ndarray:
    """Return the (..., 3) offsets, heights and widths of consecutive maps of (..., 2) `shapes`."""
    offsets = _compute_offsets(shapes.prod(axis=-1) * depths)
    return np.concatenate([offsets[..., None], shapes], axis=-1)


@lru_cache(maxsize=1024)
def _get_pooling_ranges(architecture: Architecture, layout: Layout) -> _PoolingRanges:
    lengths = layout.c1_shapes.sum(axis=1)
    starts = _compute_offsets(lengths)
    ranges = np.zeros((lengths.sum(), 2, 2), np.int32)
    for channel_index, poolings in enumerate(layout.poolings):
        for pooling in poolings:
            rows = slice(starts[pooling.band], starts[pooling.band] + lengths[pooling.band])
            channel = channel_index - architecture.bands[pooling.band].first_channel
            ranges[rows, channel] = np.concatenate([pooling.rows, pooling.columns])
    return _PoolingRanges(ranges, starts)


class TritonHmax:
    """Computes the same C2 responses as `encoder`, with Triton kernels on `device`."""

    def __init__(self, encoder: HmaxEncoder, device: torch.device) -> None:
        self.encoder = encoder
        self.device = device
        self._architecture = encoder.architecture
        self._depth = triton.next_power_of_2(encoder.architecture.orientations)
        self._is_pinned = device.type == "cuda"
        self._get_windows = lru_cache(maxsize=256)(self._upload_windows)
        prototypes = encoder.prototypes
        self._filters = [self._upload_filters(channel) for channel in self._architecture.channels]
        self._sharpness = self._upload(prototypes.sharpness)
        self._starts = self._upload_indices(prototypes.starts)
        self._codes = self._upload_indices(prototypes.codes)
        self._values = self._upload(prototypes.values)
        is_dense = encoder.is_global and prototypes.depth > 1
        dense_sizes = np.unique(prototypes.sizes).tolist() if is_dense else []
        self._dense_groups = [self._upload_dense_group(size) for size in dense_sizes]

    def encode_images(self, records: list[ImageRecord]) -> np.ndarray:
        """Return the (images, prototypes) C2 responses."""
        responses = torch.empty((len(records), len(self._sharpness)), pin_memory=self._is_pinned)
        # Triton launches on the current device. Nothing here waits for it until the end, so the
        # host packs each batch while the device computes the one before.
        with torch.cuda.device(self.device if self._is_pinned else -1):
            for rows, images, layouts in self._iterate_batches(records):
                responses[rows].copy_(self._compute_c2(images, layouts), non_blocking=True)
            if self._is_pinned:
                torch.cuda.synchronize()
        return responses.numpy()

    def _iterate_batches(
        self, records: list[ImageRecord]
    ) -> Iterator[tuple[slice, list[np.ndarray], list[Layout]]]:
        architecture = self._architecture
        # Hashing an architecture is slow, so each source shape is looked up once.
        layout_by_shape: dict[tuple[int, ...], Layout] = {}
        images: list[np.ndarray] = []
        layouts: list[Layout] = []
        start = pixel_count = value_count = 0
        for stop, image in enumerate(iterate_decoded_pixels(records), 1):
            if (layout := layout_by_shape.get(image.shape)) is None:
                layout = get_layout(architecture, architecture.get_input_shape(image.shape[:2]))
                layout_by_shape[image.shape] = layout
            images.append(image)
            layouts.append(layout)
            pixel_count += math.prod(layout.levels[0])
            value_count += image.size
            is_full = pixel_count >= _MAX_BATCH_PIXELS or value_count >= _MAX_BATCH_SOURCE_VALUES
            if is_full or stop == len(records):
                yield slice(start, stop), images, layouts
                images = []
                layouts = []
                start = stop
                pixel_count = value_count = 0

    def _upload(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(np.array(array, order="C"))
        return (tensor.pin_memory() if self._is_pinned else tensor).to(
            self.device, non_blocking=True
        )

    def _upload_indices(self, array: np.ndarray) -> Tensor:
        return self._upload(np.asarray(array, np.int32))

    def _upload_windows(self, layout: Layout) -> Tensor:
        return self._upload(self.encoder.get_windows(layout))

    def _upload_filters(self, channel: Channel) -> Tensor:
        count = self._architecture.orientations
        filters = gabor_filters(channel.size, channel.sigma, channel.wavelength, count)
        padded = np.pad(filters, ((0, self._depth - count), (0, 0), (0, 0)))
        return self._upload(np.moveaxis(padded, 0, -1))

    def _upload_dense_group(self, size: int) -> _DenseGroup:
        prototypes = self.encoder.prototypes
        members = np.flatnonzero(prototypes.sizes == size)
        values = prototypes.build_filters(size, prototypes.depth)[0].reshape(len(members), -1)
        padding = (
            (0, -len(members) % _GLOBAL_BLOCKS["prototype_block"]),
            (0, -values.shape[1] % _GLOBAL_BLOCKS["cell_block"]),
        )
        return _DenseGroup(
            size,
            self._upload(members),
            self._codes[prototypes.starts[members[0]] :][: values.shape[1]].clone(),
            self._upload(np.pad(values, padding)),
            self._upload(np.einsum("pd,pd->p", values, values)),
        )

    def _upload_sources(self, images: list[np.ndarray]) -> Tensor:
        """Return the images end to end on the device, as uint8 if all are."""
        is_uint8 = all(image.dtype == np.uint8 for image in images)
        sizes = np.array([image.size for image in images])
        offsets = _compute_offsets(sizes)
        dtype = torch.uint8 if is_uint8 else torch.float32
        buffer = torch.empty(int(sizes.sum()), dtype=dtype, pin_memory=self._is_pinned)
        destination = buffer.numpy()

        def copy_images(rows: slice) -> None:
            arrays = images[rows] if is_uint8 else [as_float(image) for image in images[rows]]
            start = offsets[rows.start]
            np.concatenate(arrays, axis=None, out=destination[start : start + sizes[rows].sum()])

        for _ in map_chunks(copy_images, len(images), 64):
            pass
        return buffer.to(self.device, non_blocking=True)

    def _allocate_maps(self, shapes: np.ndarray, depth: int = 1) -> _Maps:
        areas = shapes.prod(axis=-1)
        values = torch.empty(max(int(areas.sum()), 1) * depth, device=self.device)
        return _Maps(values, self._upload_indices(_make_table(shapes)), int(areas.max()))

    def _resize_images(self, sources: _Maps, modes: np.ndarray, shapes: np.ndarray) -> _Maps:
        resized = self._allocate_maps(shapes)
        kernels.resize_images[resized.get_grid(_PIXEL_BLOCK)](
            sources.values,
            sources.table,
            self._upload_indices(np.broadcast_to(modes, shapes.shape)),
            resized.values,
            resized.table,
            _PIXEL_BLOCK,
            **_COMPILER_OPTIONS,
        )
        return resized

    def _iterate_s1_channels(
        self, images: list[np.ndarray], levels: np.ndarray, s1_shapes: np.ndarray
    ) -> Iterator[_Maps]:
        """Yield each channel's S1. `levels` and `s1_shapes` are (images, channels, 2)."""
        architecture = self._architecture
        shapes = np.array([image.shape[:2] for image in images])
        channel_counts = np.array([3 if image.ndim == 3 else 1 for image in images])
        source_table = self._upload_indices(_make_table(shapes, channel_counts))
        sources = _Maps(self._upload_sources(images), source_table, 0)
        is_area = shapes.min(axis=1) > architecture.side
        level = self._resize_images(
            sources, np.column_stack([channel_counts, is_area]), levels[:, 0]
        )
        for index, channel in enumerate(architecture.channels):
            if index and not np.array_equal(levels[:, index], levels[:, index - 1]):
                level = self._resize_images(level, np.array([1, False]), levels[:, index])
            s1 = self._allocate_maps(s1_shapes[:, index], self._depth)
            kernels.compute_s1[s1.get_grid(_S1_BLOCK)](
                level.values,
                level.table,
                self._filters[index],
                channel.size,
                MIN_PATCH_NORM,
                float(architecture.inhibition),
                s1.values,
                s1.table,
                architecture.orientations,
                self._depth,
                _S1_BLOCK,
                num_warps=_S1_WARPS,
                **_COMPILER_OPTIONS,
            )
            yield s1

    def _compute_c1(
        self, images: list[np.ndarray], layouts: list[Layout], layout_indices: np.ndarray
    ) -> _Maps:
        """Return C1 with an (images, bands, 3) table. Image i has `layouts[layout_indices[i]]`."""
        architecture = self._architecture
        levels = np.array([layout.levels for layout in layouts])[layout_indices]
        s1_shapes = np.array([layout.s1_shapes for layout in layouts])[layout_indices]
        c1_shapes = np.array([layout.c1_shapes for layout in layouts])[layout_indices]
        poolings = [_get_pooling_ranges(architecture, layout) for layout in layouts]
        ranges = self._upload(np.concatenate([pooling.ranges for pooling in poolings]))
        layout_starts = _compute_offsets(np.array([len(pooling.ranges) for pooling in poolings]))
        band_starts = layout_starts + np.array([pooling.starts for pooling in poolings]).T
        c1 = self._allocate_maps(c1_shapes, architecture.orientations)
        band_by_channel = {band.first_channel: i for i, band in enumerate(architecture.bands)}
        block_size = _C1_BLOCK_VALUES // self._depth
        channels = self._iterate_s1_channels(images, levels, s1_shapes)
        for channel_index, (first, second) in enumerate(pairwise(channels)):
            if (band := band_by_channel.get(channel_index)) is None:
                continue
            max_area = int(c1_shapes[:, band].prod(axis=1).max())
            maps = _Maps(c1.values, c1.table[:, band].contiguous(), max_area)
            kernels.compute_c1[maps.get_grid(block_size)](
                first.values,
                first.table,
                second.values,
                second.table,
                ranges,
                self._upload_indices(band_starts[band, layout_indices]),
                float(architecture.inhibition),
                maps.values,
                maps.table,
                architecture.orientations,
                self._depth,
                block_size,
                **_COMPILER_OPTIONS,
            )
        return c1

    def _compute_c2(self, images: list[np.ndarray], image_layouts: list[Layout]) -> Tensor:
        index_by_layout = {layout: i for i, layout in enumerate(dict.fromkeys(image_layouts))}
        layouts = list(index_by_layout)
        layout_indices = np.array([index_by_layout[layout] for layout in image_layouts])
        c1 = self._compute_c1(images, layouts, layout_indices)
        min_distances = torch.empty((len(images), len(self._sharpness)), device=self.device)
        if self._dense_groups:
            for group in self._dense_groups:
                min_distances[:, group.members] = self._match_globally(c1, group)
        else:
            kernels.match_in_windows[len(self._sharpness), len(images)](
                c1.values,
                c1.table,
                torch.stack([self._get_windows(layout) for layout in layouts]),
                self._upload_indices(layout_indices),
                self._starts,
                self._codes,
                self._values,
                min_distances,
                len(self._architecture.bands),
                self._architecture.orientations,
                **_WINDOW_BLOCKS,
                **_COMPILER_OPTIONS,
            )
        return torch.exp(-self._sharpness * min_distances.clamp(min=0))

    def _match_globally(self, c1: _Maps, group: _DenseGroup) -> Tensor:
        """Return the (images, members) minimum squared distances."""
        partial_distances = torch.empty((len(c1.table), len(group.values)), device=self.device)
        block_count = len(group.values) // _GLOBAL_BLOCKS["prototype_block"]
        kernels.match_globally[block_count, len(c1.table)](
            c1.values,
            c1.table,
            group.size,
            group.codes,
            group.values,
            partial_distances,
            len(self._architecture.bands),
            self._architecture.orientations,
            **_GLOBAL_BLOCKS,
            **_COMPILER_OPTIONS,
        )
        return partial_distances[:, : len(group.members)] + group.energies
