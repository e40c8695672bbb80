"""S2's prototypes: patches of C1 from training images, and their C2 search windows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glancelab.compute.kernels import compile_ordered_kernel
from glancelab.compute.seeds import make_rng
from glancelab.compute.workers import parallel_map
from glancelab.data.image_records import ImageRecord
from glancelab.data.model_file import storable
from glancelab.errors import GlancelabError
from glancelab.models.hmax.architecture import Layout


@storable("hmax prototypes")
@dataclass(frozen=True, eq=False)
class Prototypes:
    """Square patches of `sizes` cells, sampled from `bands` at `centres` (y, x).

    `values` holds the concatenated patches in row-major order. A sparse patch has one value per
    cell, whose orientation is in `orientations`. A dense patch has `depth` orientation planes.
    """

    sizes: np.ndarray
    bands: np.ndarray
    centres: np.ndarray
    depth: int
    values: np.ndarray
    orientations: np.ndarray

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> np.ndarray:
        """The (P + 1,) offsets of the patches in `values`."""
        return np.concatenate([[0], np.cumsum(self.sizes**2 * self.depth)])

    @cached_property
    def prototype_indices(self) -> np.ndarray:
        """The index of the prototype to which each value belongs."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def codes(self) -> np.ndarray:
        """Each value's orientation, row and column, packed as one byte each."""
        rows, columns = self.cells
        return (self.orientations.astype(int) << 16 | rows << 8 | columns).astype(np.uint32)

    @cached_property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and column of each value in its patch."""
        sides = self.sizes[self.prototype_indices]
        offsets = np.arange(len(sides)) - self.starts[self.prototype_indices]
        return np.divmod(offsets % sides**2, sides)

    def select_subset(self, indices: np.ndarray) -> Prototypes:
        """Return the prototypes at the ascending `indices`."""
        is_selected = np.isin(self.prototype_indices, indices)
        return Prototypes(
            self.sizes[indices],
            self.bands[indices],
            self.centres[indices],
            self.depth,
            self.values[is_selected],
            self.orientations[is_selected],
        )

    def build_filters(self, size: int, orientations: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the (P, orientations, size, size) values and mask of the prototypes of `size`."""
        is_selected = (self.sizes == size)[self.prototype_indices]
        filter_indices = (np.cumsum(self.sizes == size) - 1)[self.prototype_indices]
        coordinates = tuple(
            index[is_selected] for index in (filter_indices, self.orientations, *self.cells)
        )
        shape = (2, np.count_nonzero(self.sizes == size), orientations, size, size)
        values, mask = np.zeros(shape, np.float32)
        values[coordinates] = self.values[is_selected]
        mask[coordinates] = 1
        return values, mask

    @cached_property
    def sharpness(self) -> np.ndarray:
        """The factor 1 / 2α, with α = (size / 4)², in S2 = exp(−sharpness × squared distance)."""
        return (8 / self.sizes**2).astype(np.float32)

    def compute_windows(
        self, layout: Layout, position_tolerance: float, scale_tolerance: int
    ) -> np.ndarray:
        """Return (P, bands, 2, 2) ranges: for y and x, the start and stop of the corners to try."""
        grids = layout.c1_shapes, layout.origins, layout.steps
        return _compute_windows(
            self.sizes,
            self.bands,
            self.centres,
            *grids,
            float(position_tolerance),
            int(scale_tolerance),
        )


@compile_ordered_kernel
def _compute_windows(
    sizes: np.ndarray,
    bands: np.ndarray,
    centres: np.ndarray,
    shapes: np.ndarray,
    origins: np.ndarray,
    steps: np.ndarray,
    position_tolerance: float,
    scale_tolerance: int,
) -> np.ndarray:
    windows = np.zeros((len(sizes), len(shapes), 2, 2), np.int16)
    for prototype, size in enumerate(sizes):
        first_band = max(bands[prototype] - scale_tolerance, 0)
        stop_band = min(bands[prototype] + scale_tolerance + 1, len(shapes))
        for band in range(first_band, stop_band):
            for axis in range(2):
                centre = (centres[prototype, axis] - origins[band, axis]) / steps[band, axis]
                corner = centre - (size - 1) / 2
                radius = position_tolerance / steps[band, axis] + 1e-6
                first = max(np.ceil(corner - radius), 0)
                last = min(np.floor(corner + radius), shapes[band, axis] - size)
                windows[prototype, band, axis, 0] = first
                windows[prototype, band, axis, 1] = max(last + 1, first)
    return windows


# The sizes, bands, centres, values and orientations of `Prototypes`.
type _Patches = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@compile_ordered_kernel
def _extract_patches(
    c1: np.ndarray,
    stride: int,
    grids: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    valid_sizes: np.ndarray,
    draws: np.ndarray,
    sparse: bool,
) -> _Patches:
    """Return a patch for each row of `draws`: uniform values for its size, band, y and x."""
    shapes, tops, origins, steps = grids
    depth = 1 if sparse else len(c1)
    sizes = np.empty(len(draws), np.int64)
    bands = np.empty(len(draws), np.int64)
    centres = np.empty((len(draws), 2))
    value_count = 0
    for patch in range(len(draws)):
        sizes[patch] = valid_sizes[int(draws[patch, 0] * len(valid_sizes))]
        value_count += depth * sizes[patch] ** 2
    values = np.empty(value_count, np.float32)
    orientations = np.empty(value_count, np.uint8)
    value_index = 0
    for patch, size in enumerate(sizes):
        band_count = 0
        for band in range(len(shapes)):
            band_count += min(shapes[band, 0], shapes[band, 1]) >= size
        band = bands[patch] = int(draws[patch, 1] * band_count)
        y = int(draws[patch, 2] * (shapes[band, 0] - size + 1))
        x = int(draws[patch, 3] * (shapes[band, 1] - size + 1))
        for axis, corner in enumerate((y, x)):
            offset = steps[band, axis] * (corner + (size - 1) / 2)
            centres[patch, axis] = origins[band, axis] + offset
        for plane, row, column in np.ndindex(depth, size, size):
            cell = (tops[band] + y + row) * stride + x + column
            orientation = np.argmax(c1[:, cell]) if sparse else plane
            values[value_index] = c1[orientation, cell]
            orientations[value_index] = orientation
            value_index += 1
    return sizes, bands, centres, values, orientations


def sample_prototypes(
    records: list[ImageRecord],
    load_c1: Callable[[ImageRecord], tuple[Layout, np.ndarray]],
    count: int,
    sizes: Sequence[int],
    sparse: bool,
    seed: int,
) -> Prototypes:
    """Sample `count` patches, each with a random image, size, band and position."""
    rng = make_rng(seed, "prototypes")
    counts_per_image = np.bincount(rng.permutation(len(records))[np.arange(count) % len(records)])

    def sample_patches(image_index: int) -> _Patches:
        layout, c1 = load_c1(records[image_index])
        max_size = min(layout.c1_shapes[0].tolist())
        valid_sizes = np.array([size for size in sizes if size <= max_size], np.int64)
        if not valid_sizes.size:
            raise GlancelabError(
                f"No prototype fits: C1 is only {max_size} units across. Raise `side`, or "
                "lower `filter_size` or `prototype_sizes`."
            )
        draws = make_rng(seed, "patches", image_index).random((counts_per_image[image_index], 4))
        grids = layout.c1_shapes, layout.tops, layout.origins, layout.steps
        return _extract_patches(c1, layout.stride, grids, valid_sizes, draws, sparse)

    patches_by_image = parallel_map(
        sample_patches, np.flatnonzero(counts_per_image).tolist(), "Sampling prototypes", 8
    )
    sides, bands, centres, values, orientations = map(
        np.concatenate, zip(*patches_by_image, strict=True)
    )
    depth = len(values) // int(np.sum(sides**2))
    lengths = depth * sides**2
    # In this order, consecutive prototypes read the same cache lines of C1.
    order = np.lexsort((centres[:, 0], bands))
    shifts = np.cumsum(lengths)[order] - np.cumsum(lengths[order])
    value_order = np.arange(len(values)) + np.repeat(shifts, lengths[order])
    return Prototypes(
        sides[order],
        bands[order],
        centres[order],
        depth,
        values[value_order],
        orientations[value_order],
    )
