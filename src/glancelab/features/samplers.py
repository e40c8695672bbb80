"""Region samplers. A region is a row (x, y, size): the centre and side of a square."""

from collections.abc import Sequence
from typing import Literal, get_args

import cv2
import numpy as np
lazy from skimage.segmentation import felzenszwalb

from glancelab.data.images import as_bytes, as_grey
from glancelab.errors import make_unknown_name_error
from glancelab.features.saliency import MAX_RADIUS, kadir_brady

Sampler = Literal["grid", "random", "dog", "harris", "saliency", "segments"]
# Fei-Fei and Perona's range for difference-of-Gaussian regions.
_DOG_SIZES = (20, 120)


def make_lattice(column_count: int, row_count: int) -> np.ndarray:
    """Return the (n, 2) cell centres (x, y) of a grid on the unit square, in row-major order."""
    positions = np.empty((row_count, column_count, 2), np.float32)
    positions[..., 0] = (np.arange(column_count) + 0.5) / column_count
    positions[..., 1] = (np.arange(row_count)[:, None] + 0.5) / row_count
    return positions.reshape(-1, 2)


def make_regions(
    positions: np.ndarray, sizes: np.ndarray | float, shape: tuple[int, ...]
) -> np.ndarray:
    """Return the regions at (n, 2) `positions` in the unit square, for an image of this `shape`.

    A position of 0 or 1 aligns the region's edge with the image's.
    """
    regions = np.empty((len(positions), 3), np.float32)
    regions[:, 2] = sizes
    image_size = np.array(shape[1::-1], np.float32)
    free_range = np.maximum(image_size - regions[:, 2:], 0)
    regions[:, :2] = (image_size - 1) / 2 + (positions - 0.5) * free_range
    return regions


def compute_positions(regions: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Invert `make_regions`: return the (n, 2) positions of `regions` in the unit square."""
    image_size = np.array(shape[1::-1], np.float32)
    free_range = np.maximum(image_size - regions[:, 2:], 1)
    return np.clip((regions[:, :2] - (image_size - 1) / 2) / free_range + 0.5, 0, 1)


def _detect_dog_regions(grey: np.ndarray, count: int) -> np.ndarray:
    points = cv2.SIFT_create(contrastThreshold=0.02).detect(as_bytes(grey), None)
    # OpenCV repeats a point for each orientation; SIFT's window is 6 times its `size`.
    distinct_points = {(-point.response, *point.pt, 6 * point.size) for point in points}
    strongest = sorted(distinct_points)[:count]
    regions = np.array(strongest, np.float32).reshape(-1, 4)[:, 1:]
    regions[:, 2] = np.clip(regions[:, 2], *_DOG_SIZES)
    return regions


def _detect_harris_corners(
    grey: np.ndarray, count: int, min_size: int, max_size: int
) -> np.ndarray:
    sizes = np.unique(np.geomspace(min_size, max_size, 3).round())[:count]
    regions = [np.empty((0, 3))]
    for size in sizes:
        smoothed = cv2.GaussianBlur(grey, (0, 0), size / 16)
        if np.ptp(smoothed) < 1e-4:
            continue
        corners = cv2.goodFeaturesToTrack(
            smoothed,
            count // len(sizes),
            1e-4,
            size / 4,
            blockSize=int(size // 8) * 2 + 1,
            useHarrisDetector=True,
            k=0.04,
        )
        if corners is not None:
            regions.append(np.column_stack([corners.reshape(-1, 2), np.full(len(corners), size)]))
    return np.concatenate(regions).astype(np.float32)


def _find_segment_regions(image: np.ndarray, count: int, min_size: int) -> np.ndarray:
    labels = felzenszwalb(image, scale=50, sigma=0.8, min_size=min_size**2 // 2).ravel()
    areas = np.bincount(labels)
    y, x = np.divmod(np.arange(labels.size), image.shape[1])
    centres = [np.bincount(labels, axis) / areas for axis in (x, y)]
    regions = np.column_stack([*centres, np.maximum(np.sqrt(areas), min_size)])
    return regions[np.argsort(-areas, kind="stable")[:count]].astype(np.float32)


def sample_regions(
    image: np.ndarray,
    sampler: Sampler = "grid",
    *,
    count: int = 500,
    sizes: Sequence[int] = (10, 30),
    seed: int = 0,
) -> np.ndarray:
    """Select square regions of an image, to pass to `describe`.

    Parameters
    ----------
    image : ndarray of shape (height, width) or (height, width, 3)
        Pixels from 0 to 1.
    sampler : {"grid", "random", "dog", "harris", "saliency", "segments"}, default="grid"
        A square grid or uniform random positions, both with random sizes; difference-of-Gaussian
        keypoints; Harris corners; Kadir and Brady's salient regions; or one region per segment of
        Felzenszwalb and Huttenlocher's segmentation.
    count : int, default=500
        The maximum number of regions. The three detectors find none in a constant image.
    sizes : sequence of int, default=(10, 30)
        Its minimum and maximum bound the side of a region, in pixels. "dog" regions have their
        detected scale, from 20 to 120 pixels, and "segments" have their segment's area.
    seed : int, default=0
        The seed of the random positions and sizes.

    Returns
    -------
    ndarray of shape (n_regions, 3) and dtype float32
        Rows (x, y, size): the centre and side of each square, in pixels.
    """
    min_size, max_size = min(sizes), max(sizes)
    if sampler in ("grid", "random"):
        rng = np.random.default_rng(seed)
        side = int(count**0.5)
        positions = make_lattice(side, side) if sampler == "grid" else rng.random((count, 2))
        return make_regions(
            positions, rng.integers(min_size, max_size + 1, len(positions)), image.shape
        )
    if sampler == "dog":
        return _detect_dog_regions(as_grey(image), count)
    if sampler == "harris":
        return _detect_harris_corners(as_grey(image), count, min_size, max_size)
    if sampler == "saliency":
        min_radius = min(max(min_size // 2, 3), MAX_RADIUS)
        max_radius = min(max(max_size // 2, 3), MAX_RADIUS)
        discs = kadir_brady(image, count, (min_radius, max_radius))[:, :3]
        return discs * np.array([1, 1, 2], np.float32)
    if sampler == "segments":
        return _find_segment_regions(image, count, min_size)
    raise make_unknown_name_error("sampler", sampler, get_args(Sampler))
