"""The units of each layer, and the inputs that each unit pools.

Nothing is padded, and every map is centred on the image. Positions are fractions of the image's
height and width, measured from its centre.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np
lazy import torch

from glancelab.compute.kernels import compile_ordered_kernel
from glancelab.data.image_records import ImageRecord
from glancelab.data.model_file import storable

type Shape = tuple[int, int]
# A longer image is compressed to this many times its shorter side.
MAX_ASPECT = 8
# Table 1 of Serre et al. (2007): σ and λ, in pixels, for filters of 7, 9, ..., 37 pixels.
_SERRE_FILTERS = (
    (2.8, 3.5),
    (3.6, 4.6),
    (4.5, 5.6),
    (5.4, 6.8),
    (6.3, 7.9),
    (7.3, 9.1),
    (8.2, 10.3),
    (9.2, 11.5),
    (10.2, 12.7),
    (11.3, 14.1),
    (12.3, 15.4),
    (13.4, 16.8),
    (14.6, 18.2),
    (15.8, 19.7),
    (17, 21.2),
    (18.2, 22.8),
)


@storable("hmax channel")
@dataclass(frozen=True)
class Channel:
    """One scale of S1: Gabor filters of `size` pixels, on the image reduced by `shrink`."""

    shrink: float
    size: int
    sigma: float
    wavelength: float


@storable("hmax band", keys={"first_channel": "first", "pool_size": "pool"})
@dataclass(frozen=True)
class Band:
    """One scale of C1. It pools `first_channel`, and the same area of the next channel.

    `pool_size` and `step` are in S1 units of `first_channel`.
    """

    first_channel: int
    pool_size: int
    step: int


@storable("hmax architecture")
@dataclass(frozen=True)
class Architecture:
    """The S1 and C1 layers, for images whose shorter side is resized to `side` pixels."""

    side: int
    orientations: int
    inhibition: float
    channels: tuple[Channel, ...]
    bands: tuple[Band, ...]

    def get_input_shape(self, shape: tuple[int, ...]) -> Shape:
        """Return the size to which an image of (height, width) `shape` is resized."""
        factor = self.side / min(shape)
        height, width = (min(round(length * factor), MAX_ASPECT * self.side) for length in shape)
        return height, width

    def get_input_pixels(self, record: ImageRecord) -> np.ndarray:
        """Return the greyscale image, with its shorter side resized to `side` pixels."""
        grey = record.pixels(grey=True)
        height, width = self.get_input_shape(grey.shape)
        interpolation = cv2.INTER_AREA if min(grey.shape) > self.side else cv2.INTER_CUBIC
        return cv2.resize(grey, (width, height), interpolation=interpolation)


def make_mutch_lowe_architecture(
    side: int, filter_size: int, orientations: int, inhibition: float
) -> Architecture:
    """Return ten scales a quarter of an octave apart. σ and λ are proportional to the filter."""
    filter_scale = filter_size / 11
    channels = tuple(
        Channel(2 ** (index / 4), filter_size, 4.5 * filter_scale, 5.6 * filter_scale)
        for index in range(10)
    )
    bands = tuple(Band(index, pool_size=10, step=5) for index in range(9))
    return Architecture(side, orientations, inhibition, channels, bands)


def make_serre_architecture(side: int) -> Architecture:
    """Return the sixteen filter sizes and eight bands of Serre et al. (2007)."""
    channels = tuple(
        Channel(1, 7 + 2 * index, sigma, wavelength)
        for index, (sigma, wavelength) in enumerate(_SERRE_FILTERS)
    )
    bands = tuple(Band(2 * index, pool_size=8 + 2 * index, step=4 + index) for index in range(8))
    return Architecture(side, orientations=4, inhibition=0, channels=channels, bands=bands)


@dataclass(frozen=True, eq=False)
class Pooling:
    """The (start, stop) range of S1 rows and columns under each C1 row and column of a band."""

    band: int
    rows: np.ndarray
    columns: np.ndarray


@dataclass(frozen=True, eq=False)
class Layout:
    """The sizes and positions of an architecture's maps, for one image shape.

    C1 is one (orientations, rows, stride) array in which the bands are stacked vertically.

    Attributes
    ----------
    levels : list of (height, width)
        Each channel's image size.
    s1_shapes : list of (rows, columns)
        Each channel's S1 size.
    poolings : list of list of Pooling
        For each channel, its contributions to C1.
    c1_shapes : ndarray of shape (bands, 2)
        Each band's rows and columns.
    origins, steps : ndarray of shape (bands, 2)
        The (y, x) position of each band's first unit, and the spacing of its units.
    tops : ndarray of shape (bands,)
        Each band's first row in C1.
    """

    levels: list[Shape]
    s1_shapes: list[Shape]
    poolings: list[list[Pooling]]
    c1_shapes: np.ndarray
    origins: np.ndarray
    steps: np.ndarray
    tops: np.ndarray

    @cached_property
    def stride(self) -> int:
        """The number of columns of C1."""
        return int(self.c1_shapes[:, 1].max())

    @cached_property
    def plane(self) -> int:
        """The number of C1 values per orientation."""
        return int(self.c1_shapes[:, 0].sum()) * self.stride

    def split_bands[Array: (np.ndarray, torch.Tensor)](self, c1: Array) -> list[Array]:
        """Return each band's (..., rows, columns) view of a (..., plane or more) array."""
        maps = c1[..., : self.plane].reshape(*c1.shape[:-1], -1, self.stride)
        return [
            maps[..., top : top + row_count, :column_count]
            for top, (row_count, column_count) in zip(self.tops, self.c1_shapes, strict=True)
        ]


@compile_ordered_kernel
def _fill_covered_ranges(
    origins: np.ndarray,
    steps: np.ndarray,
    radii: np.ndarray,
    unit_counts: np.ndarray,
    pixel_counts: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the range of S1 units, spaced 1 / `pixel_counts`, within `radii` of each C1 unit.

    `out` is indexed by band, the band's channel, axis, C1 unit, and start or stop.
    """
    for band, channel, axis, index, side in np.ndindex(out.shape):
        unit_count = unit_counts[band, channel, axis]
        offset = radii[band, axis] if side else -radii[band, axis]
        position = origins[band, axis] + steps[band, axis] * index + offset
        edge = position * pixel_counts[band, channel, axis] + (unit_count - 1) / 2
        out[band, channel, axis, index, side] = min(max(np.ceil(edge - 1e-6), 0), unit_count)


def _list_shapes(sizes: np.ndarray) -> list[Shape]:
    return [(height, width) for height, width in sizes.tolist()]


@lru_cache(maxsize=1024)
def get_layout(architecture: Architecture, shape: Shape) -> Layout:
    """Compute the layout of `architecture` on a resized image of `shape`."""
    channels = architecture.channels
    bands = architecture.bands
    shrink_factors = [[channel.shrink] for channel in channels]
    levels = np.maximum(np.rint(np.divide(shape, shrink_factors)), 1).astype(np.int64)
    s1_shapes = np.maximum(levels - [[channel.size - 1] for channel in channels], 0)
    s1_shapes *= s1_shapes.all(axis=1, keepdims=True)

    channel_pairs = np.array([(band.first_channel, band.first_channel + 1) for band in bands])
    pool_sizes = np.array([[band.pool_size] for band in bands])
    unit_steps = np.array([[band.step] for band in bands])
    band_levels = levels[channel_pairs[:, 0]]
    margins = s1_shapes[channel_pairs[:, 0]] - pool_sizes
    has_units = margins.min(axis=1, keepdims=True) >= 0
    c1_shapes = np.where(has_units, margins // unit_steps + 1, 0)
    origins = np.where(has_units, (margins % unit_steps // 2 - margins / 2) / band_levels, 1)
    steps = np.where(has_units, unit_steps / band_levels, 1)
    tops = np.cumsum(c1_shapes[:, 0]) - c1_shapes[:, 0]

    ranges = np.empty((len(bands), 2, 2, c1_shapes.max(), 2), np.int64)
    radii = pool_sizes / 2 / band_levels
    _fill_covered_ranges(
        origins, steps, radii, s1_shapes[channel_pairs], levels[channel_pairs], ranges
    )
    s1_sizes = _list_shapes(s1_shapes)
    poolings: list[list[Pooling]] = [[] for _ in channels]
    for index, (row_count, column_count) in enumerate(c1_shapes.tolist()):
        for offset, channel_index in enumerate(channel_pairs[index].tolist()):
            if row_count and all(s1_sizes[channel_index]):
                rows = ranges[index, offset, 0, :row_count]
                columns = ranges[index, offset, 1, :column_count]
                poolings[channel_index].append(Pooling(index, rows, columns))
    return Layout(_list_shapes(levels), s1_sizes, poolings, c1_shapes, origins, steps, tops)
