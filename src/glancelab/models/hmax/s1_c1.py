"""The S1 and C1 layers on the CPU."""

from collections.abc import Iterator

import cv2
import numpy as np

from glancelab.compute.kernels import compile_ordered_kernel
from glancelab.compute.lanes import LANE_COUNT, load_lanes, max_lanes, store_lanes, zero_lanes
from glancelab.features.gabor import compute_padded_responses, inhibit_weak_units
from glancelab.models.hmax.architecture import Architecture, Layout, get_layout


def _iterate_s1_channels(
    architecture: Architecture, layout: Layout, image: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield each channel's padded S1. Each pyramid level is resized from the previous one."""
    orientation_count = architecture.orientations
    inhibition = architecture.inhibition
    for channel, level in zip(architecture.channels, layout.levels, strict=True):
        if min(level) < channel.size:
            yield np.zeros((orientation_count, 0, 0), np.float32)
            continue
        if image.shape != level:
            image = cv2.resize(image, level[::-1], interpolation=cv2.INTER_CUBIC)
        yield compute_padded_responses(
            image, channel.size, channel.sigma, channel.wavelength, orientation_count, inhibition
        )


def compute_s1_maps(architecture: Architecture, image: np.ndarray) -> list[np.ndarray]:
    """Return each channel's (orientations, rows, columns) map, after inhibition."""
    layout = get_layout(architecture, image.shape)
    padded = zip(_iterate_s1_channels(architecture, layout, image), layout.s1_shapes, strict=True)
    return [s1[:, :, :columns] for s1, (_, columns) in padded]


@compile_ordered_kernel
def _pool_channel(
    s1: np.ndarray, rows: np.ndarray, columns: np.ndarray, c1: np.ndarray, top: int, stride: int
) -> None:
    """Raise one band of `c1`, which starts at row `top`, to the local maxima of `s1`."""
    zero = zero_lanes(LANE_COUNT)
    orientation_count, height, width = s1.shape
    # Rows are pooled with columns in the lanes, then columns with orientations in the lanes.
    strip = np.empty((orientation_count, width), np.float32)
    transposed = np.zeros((width + 1, LANE_COUNT), np.float32)
    for row in range(len(rows)):
        for orientation in range(orientation_count):
            for x in range(0, width, LANE_COUNT):
                maximum = zero
                for y in range(rows[row, 0], rows[row, 1]):
                    start = (orientation * height + y) * width + x
                    maximum = max_lanes(maximum, load_lanes(s1, start, zero))
                store_lanes(strip, orientation * width + x, maximum)
        for orientation in range(orientation_count):
            for x in range(width):
                transposed[x, orientation] = strip[orientation, x]
        for column in range(len(columns)):
            maximum = zero
            for x in range(columns[column, 0], columns[column, 1]):
                maximum = max_lanes(maximum, load_lanes(transposed, x * LANE_COUNT, zero))
            store_lanes(transposed, width * LANE_COUNT, maximum)
            offset = np.uint64((top + row) * stride + column)
            for orientation in range(orientation_count):
                pooled = transposed[width, orientation]
                c1[orientation, offset] = max(c1[orientation, offset], pooled)


def compute_c1(architecture: Architecture, image: np.ndarray) -> np.ndarray:
    """Return C1 after inhibition, as (orientations, `Layout.plane` plus SIMD padding)."""
    layout = get_layout(architecture, image.shape)
    c1 = np.zeros((architecture.orientations, layout.plane + LANE_COUNT), np.float32)
    channels = _iterate_s1_channels(architecture, layout, image)
    for s1, poolings in zip(channels, layout.poolings, strict=True):
        for pooling in poolings:
            _pool_channel(
                s1, pooling.rows, pooling.columns, c1, layout.tops[pooling.band], layout.stride
            )
    inhibit_weak_units(c1, float(architecture.inhibition), 0, layout.plane)
    return c1
