"""Detection of the separate light or dark parts of a simple image, on any background.

A part is an intensity maximum or minimum with a high prominence: its height above the level at
which it merges with another prominent peak or with the image's border. A region that encloses a
part is background.
"""

import cv2
import numpy as np

from glancelab.compute.kernels import compile_inner_kernel, compile_kernel
from glancelab.data.images import as_grey

_SMOOTHING_SIGMA = 0.6
# A peak's prominence must reach this fraction of the image's range, and this many noise deviations.
_MIN_PROMINENCE_FRACTION = 0.2
_MIN_NOISE_DEVIATIONS = 3.5
_MAX_CANDIDATES = 64
# Four-connected, writing 1 to the mask only.
_FLOOD_FILL_FLAGS = 4 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY | 1 << 8
# The columns of a table of blobs. A blob is a peak's region at half the peak's prominence. Its
# first pixel is the leftmost of its top row, and its box includes the right and bottom edges.
_PEAK, _PROMINENCE, _AREA, _FIRST_PIXEL, _LEFT, _RIGHT, _BOTTOM = range(7)


@compile_inner_kernel
def _find_root(parents: np.ndarray, pixel: int) -> int:
    """Return the root of `pixel` in a union-find forest, halving the path to it."""
    while parents[pixel] != pixel:
        parents[pixel] = parents[parents[pixel]]
        pixel = parents[pixel]
    return pixel


@compile_kernel
def _link_regular_pixels(levels: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's parent in a union-find forest, and a mask of the critical pixels.

    Pixels are merged by descending level, and then by index. A regular pixel has earlier neighbours
    that are all connected within its 3×3 window, so it joins their region and merges none. Only the
    other, critical pixels (maxima and saddles) need sorting. The last node is the outside.
    """
    outside = levels.size
    parents = np.empty(outside + 1, np.int32)
    is_critical = np.zeros(outside, np.uint8)
    start = width + 1
    above, below = levels, levels[2 * width :]
    row = levels[width:]
    inner_parents = parents[start:]
    inner_is_critical = is_critical[start:]
    for i in range(outside - 2 * start):
        level = row[i + 1]
        up, left = above[i + 1] >= level, row[i] >= level
        down, right = below[i + 1] > level, row[i + 2] > level
        # Going clockwise, a component ends at a neighbour that is not linked to the next one.
        up_end = up & ~(right & (above[i + 2] >= level))
        right_end = right & ~(down & (below[i + 2] > level))
        down_end = down & ~(left & (below[i] > level))
        left_end = left & ~(up & (above[i] >= level))
        has_several = (
            (up_end & right_end)
            | (down_end & left_end)
            | (up_end | right_end) & (down_end | left_end)
        )
        inner_is_critical[i] = has_several | ~(up | left | down | right)
        step = -width if up else -1 if left else width if down else 1
        inner_parents[i] = np.int32(start + i) + np.int32(step)
    # A border pixel belongs to the outside and does not join its earlier neighbours, so the window
    # of a pixel beside the border does not show what is connected.
    mask = is_critical.reshape(-1, width)
    for y in range(len(mask)):
        is_border_row = y == 0 or y == len(mask) - 1
        for x in range(0, width, 1 if is_border_row else width - 1):
            parents[y * width + x] = outside
            mask[y, x] = 0
        if not is_border_row:
            is_beside_border = y == 1 or y == len(mask) - 2
            for x in range(1, width - 1, 1 if is_beside_border else max(width - 3, 1)):
                mask[y, x] = 1
    parents[outside] = outside
    return parents, is_critical


@compile_kernel
def _find_peaks(
    levels: np.ndarray, width: int, parents: np.ndarray, order: np.ndarray, min_prominence: int
) -> np.ndarray:
    """Return (pixel, prominence) of each prominent peak, merging the critical pixels of `order`."""
    outside = levels.size
    # A region's root is its highest pixel. It is closed once it has merged with a prominent region.
    is_closed = np.zeros(outside + 1, np.bool_)
    is_closed[outside] = True
    peaks = np.empty((order.size, 2), np.int64)
    peak_count = 0
    for pixel in order:
        level = np.int64(levels[pixel])
        parents[pixel] = root = pixel
        for step in (-1, 1, -width, width):
            is_earlier = levels[pixel + step] + (step < 0) > level
            other = _find_root(parents, pixel + step) if is_earlier else root
            if other == root:
                continue
            is_higher = other == outside or (root != outside and levels[other] >= levels[root])
            high, low = (other, root) if is_higher else (root, other)
            if levels[low] - level >= min_prominence:
                for peak in (high, low):
                    if not is_closed[peak]:
                        peaks[peak_count, _PEAK] = peak
                        peaks[peak_count, _PROMINENCE] = levels[peak] - level
                        peak_count += 1
                        is_closed[peak] = True
            parents[low] = root = high
    return peaks[:peak_count]


@compile_kernel
def _measure_blobs(
    levels: np.ndarray, width: int, peaks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Flood-fill around each of `peaks`; return the table of blobs and their centroids (x, y)."""
    height = levels.size // width
    blobs = np.empty((len(peaks), _BOTTOM + 1), np.int64)
    centroids = np.empty((len(peaks), 2))
    last_blob = np.full(levels.size, -1, np.int8)
    seeds = np.empty(2 * levels.size, np.int32)
    for index in range(len(peaks)):
        peak, prominence = peaks[index, _PEAK], peaks[index, _PROMINENCE]
        threshold = levels[peak] - prominence // 2
        # Weights that fall to zero at the contour give a sub-pixel centroid.
        zero_level = levels[peak] - 0.51 * prominence
        weight_sum = x_sum = y_sum = 0.0
        area = right = bottom = 0
        left = width
        first_pixel = seeds[0] = peak
        seed_count = 1
        while seed_count:
            seed_count -= 1
            seed: int = np.int64(seeds[seed_count])  # type: ignore[assignment]
            if last_blob[seed] == index:
                continue
            y = seed // width
            row_start = y * width
            start = stop = seed
            while start > row_start and levels[start - 1] >= threshold:
                start -= 1
            while stop < row_start + width and levels[stop] >= threshold:
                stop += 1
            for pixel in range(np.uint64(start), np.uint64(stop)):
                last_blob[pixel] = index
                weight = min(levels[pixel] - zero_level, prominence / 4)
                weight_sum += weight
                x_sum += weight * (np.int64(pixel) - row_start)
                y_sum += weight * y
            area += stop - start
            first_pixel = min(first_pixel, start)
            left = min(left, start - row_start)
            right = max(right, stop - 1 - row_start)
            bottom = max(bottom, y)
            for step in (-1, 1):
                if not 0 <= y + step < height:
                    continue
                was_inside = False
                for pixel in range(np.uint64(start + step * width), np.uint64(stop + step * width)):
                    is_inside = levels[pixel] >= threshold
                    if is_inside and not was_inside and last_blob[pixel] != index:
                        seeds[seed_count] = pixel
                        seed_count += 1
                    was_inside = is_inside
        for column, value in enumerate((peak, prominence, area, first_pixel, left, right, bottom)):
            blobs[index, column] = value
        centroids[index, 0] = x_sum / weight_sum
        centroids[index, 1] = y_sum / weight_sum
    return blobs, centroids


def _find_light_blobs(levels: np.ndarray, min_prominence: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the result of `_measure_blobs` for the most prominent peaks."""
    flat_levels = levels.ravel()
    width = levels.shape[1]
    parents, is_critical = _link_regular_pixels(flat_levels, width)
    pixels = is_critical.view(bool).nonzero()[0]
    order = pixels[(~flat_levels[pixels]).argsort(kind="stable")]
    peaks = _find_peaks(flat_levels, width, parents, order, min_prominence)
    strongest = (-peaks[:, _PROMINENCE]).argsort(kind="stable")[:_MAX_CANDIDATES]
    return _measure_blobs(flat_levels, width, peaks[strongest])


@compile_kernel
def _select_boxed_pixels(blob: np.ndarray, pixels: np.ndarray, width: int) -> np.ndarray:
    """Return the rows (x, y) of those flat indices `pixels` that are inside the box of `blob`."""
    points = np.empty((pixels.size, 2))
    point_count = 0
    for pixel in pixels:
        y, x = divmod(pixel, width)
        if blob[_LEFT] < x < blob[_RIGHT] and blob[_FIRST_PIXEL] // width < y < blob[_BOTTOM]:
            points[point_count, 0] = x
            points[point_count, 1] = y
            point_count += 1
    return points[:point_count]


def _encloses_any_pixel(levels: np.ndarray, blob: np.ndarray, pixels: np.ndarray) -> bool:
    """Return whether one of the flat indices `pixels` is inside the outer contour of `blob`."""
    width = levels.shape[1]
    points = _select_boxed_pixels(blob, pixels, width)
    if not len(points):
        return False
    peak, prominence, _, first_pixel, left, right, bottom = blob.tolist()
    top = first_pixel // width
    box = levels[top : bottom + 1, left : right + 1]
    mask = np.zeros((box.shape[0] + 2, box.shape[1] + 2), np.uint8)
    seed = (peak % width - left, peak // width - top)
    cv2.floodFill(box, mask, seed, 0, prominence // 2, 255, _FLOOD_FILL_FLAGS)
    (contour,), _ = cv2.findContours(
        mask[1:-1, 1:-1], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top)
    )
    return any(cv2.pointPolygonTest(contour, point, False) > 0 for point in points.tolist())


def _compute_min_prominence(grey: np.ndarray, intensity_range: float) -> int:
    """Return the minimum prominence of a part, in 255ths of `intensity_range`."""
    differences = cv2.absdiff(grey[::4, 1:], grey[::4, :-1])
    negligible_noise = _MIN_PROMINENCE_FRACTION * intensity_range / _MIN_NOISE_DEVIATIONS
    if 2 * np.count_nonzero(differences > negligible_noise) < differences.size:
        return int(255 * _MIN_PROMINENCE_FRACTION)
    # For Gaussian noise, the median difference between neighbours is about its standard deviation.
    noise_fraction = _MIN_NOISE_DEVIATIONS * float(np.median(differences)) / intensity_range
    return int(255 * min(max(_MIN_PROMINENCE_FRACTION, noise_fraction), 0.5))


def find_parts(image: np.ndarray, most: int = 8) -> np.ndarray:
    """Find the separate light or dark parts of a simple image, such as dots on a plain field.

    A region that touches the border, or that encloses another part, is background.

    Parameters
    ----------
    image : ndarray of shape (height, width) or (height, width, 3)
        Pixels from 0 to 1.
    most : int, default=8
        The maximum number of parts.

    Returns
    -------
    ndarray of shape (n_parts, 4)
        Rows (x, y, diameter, contrast), by decreasing contrast. The first three are in pixels, and
        contrast is a fraction of the image's intensity range. A constant image has no parts.
    """
    grey = as_grey(image)
    smoothed = cv2.GaussianBlur(grey, (0, 0), _SMOOTHING_SIGMA)
    minimum = smoothed.min()
    intensity_range = float(smoothed.max() - minimum)
    if intensity_range < 1e-3 or min(grey.shape) < 3:
        return np.empty((0, 4))
    smoothed -= minimum
    levels = cv2.convertScaleAbs(smoothed, alpha=255 / intensity_range)
    inverted_levels = ~levels
    min_prominence = _compute_min_prominence(grey, intensity_range)
    light_blobs, light_centroids = _find_light_blobs(levels, min_prominence)
    dark_blobs, dark_centroids = _find_light_blobs(inverted_levels, min_prominence)
    blobs = np.concatenate([light_blobs, dark_blobs])
    first_pixels = blobs[:, _FIRST_PIXEL].copy()
    selected: list[int] = []
    for index in np.lexsort((-blobs[:, _AREA], -blobs[:, _PROMINENCE])).tolist():
        if len(selected) >= most:
            break
        blob_levels = levels if index < len(light_blobs) else inverted_levels
        if not _encloses_any_pixel(blob_levels, blobs[index], first_pixels):
            selected.append(index)
    parts = np.empty((len(blobs), 4))
    parts[:, :2] = np.concatenate([light_centroids, dark_centroids])
    parts[:, 2] = 2 * np.sqrt(blobs[:, _AREA] / np.pi)
    parts[:, 3] = blobs[:, _PROMINENCE] / 255
    return parts[selected]
