"""Difference-of-Gaussian keypoints with their orientations and RootSIFT (after Lowe 2004).

Unlike Lowe's, the image is not upsampled first, and the initial blur is smaller.
"""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from glancelab.compute.kernels import compile_kernel
from glancelab.data.images import as_grey
from glancelab.features import sift
from glancelab.features.gradients import ROW_LANES, convert_to_polar

_BASE_SIGMA = 1.2
_LEVELS_PER_OCTAVE = 3
_MIN_CONTRAST = 0.002
# The maximum ratio of principal curvatures, which rejects points on edges.
_MAX_ELONGATION = 10
# The side of a descriptor's window, in units of the keypoint's σ.
_WINDOW_SIGMAS = 16
_ORIENTATION_BINS = 36
_ORIENTATION_PATCH_SIDE = 13
_BORDER = 4


@compile_kernel
def _is_extremum(below: np.ndarray, current: np.ndarray, above: np.ndarray, y: int, x: int) -> bool:
    value = current[y, x]
    for j in range(y - 1, y + 2):
        for i in range(x - 1, x + 2):
            if max(below[j, i] / value, above[j, i] / value, current[j, i] / value) > 1.000001:
                return False
    return True


@compile_kernel
def _find_extrema(below: np.ndarray, current: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Return rows (x, y, level offset, contrast) of scale-space extrema, refined by parabolas."""
    height, width = current.shape
    extrema = np.empty((current.size // 8 + 1, 4), np.float32)
    count = 0
    is_candidate = np.zeros(max(width - 2, 0), np.bool_)
    for y in range(_BORDER, height - _BORDER):
        up, row, down = current[y - 1], current[y], current[y + 1]
        row_below, row_above = below[y], above[y]
        # This branch-free test of the six nearest neighbours vectorises, and rejects most pixels.
        for x in range(is_candidate.size):
            value = row[x + 1]
            west, east = row[x], row[x + 2]
            north, south = up[x + 1], down[x + 1]
            finer, coarser = row_below[x + 1], row_above[x + 1]
            is_maximum = (value > np.float32(_MIN_CONTRAST)) & (value > west) & (value >= east)
            is_maximum &= (value > north) & (value >= south) & (value > finer) & (value > coarser)
            is_minimum = (value < np.float32(-_MIN_CONTRAST)) & (value < west) & (value <= east)
            is_minimum &= (value < north) & (value <= south) & (value < finer) & (value < coarser)
            is_candidate[x] = is_maximum | is_minimum
        for x in range(_BORDER, width - _BORDER):
            if (
                is_candidate[x - 1]
                and count < len(extrema)
                and _is_extremum(below, current, above, y, x)
            ):
                value = row[x]
                dxx = row[x - 1] + row[x + 1] - 2 * value
                dyy = up[x] + down[x] - 2 * value
                dxy = (up[x - 1] + down[x + 1] - up[x + 1] - down[x - 1]) / 4
                limit = (_MAX_ELONGATION + 1) ** 2 / _MAX_ELONGATION
                if (dxx + dyy) ** 2 < limit * (dxx * dyy - dxy * dxy):
                    dss = row_below[x] + row_above[x] - 2 * value
                    extrema[count, 0] = x + (row[x - 1] - row[x + 1]) / (2 * dxx)
                    extrema[count, 1] = y + (up[x] - down[x]) / (2 * dyy)
                    extrema[count, 2] = (row_below[x] - row_above[x]) / (2 * dss)
                    extrema[count, 3] = abs(value)
                    count += 1
    return extrema[:count].copy()


@compile_kernel
def _sample_rotated_patch(
    grey: np.ndarray, x: float, y: float, step: float, angle: float, out: np.ndarray
) -> None:
    """Write a rotated square of bilinear samples to `out`. Beyond the border, the edge repeats."""
    side = len(out)
    height, width = grey.shape
    pixels = grey.ravel()
    cos, sin = np.float32(step * np.cos(angle)), np.float32(step * np.sin(angle))
    middle = np.float32((side - 1) / 2)
    one = np.uint32(1)  # Unsigned indices need no wraparound check.
    for j in range(side):
        left = np.float32(x) - (np.float32(j) - middle) * sin - middle * cos
        top = np.float32(y) + (np.float32(j) - middle) * cos - middle * sin
        for i in range(side):
            u = min(max(left + np.float32(i) * cos, np.float32(0)), np.float32(width - 1.001))
            v = min(max(top + np.float32(i) * sin, np.float32(0)), np.float32(height - 1.001))
            column, row = np.int32(u), np.int32(v)
            x_fraction, y_fraction = u - np.float32(column), v - np.float32(row)
            index = np.uint32(row * np.int32(width) + column)
            lower_index = index + np.uint32(width)
            upper = pixels[index] + x_fraction * (pixels[index + one] - pixels[index])
            lower = pixels[lower_index] + x_fraction * (
                pixels[lower_index + one] - pixels[lower_index]
            )
            out[j, i] = upper + y_fraction * (lower - upper)


@compile_kernel
def _extract_oriented_patches(
    grey: np.ndarray, points: np.ndarray, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the dominant orientation of each point (x, y, σ), and its patch rotated to that."""
    patches = np.empty((len(points), side, side), np.float32)
    angles = np.empty(len(points), np.float32)
    samples = np.empty((_ORIENTATION_PATCH_SIDE, _ORIENTATION_PATCH_SIDE), np.float32)
    inner_side = _ORIENTATION_PATCH_SIDE - 2
    sample_count = inner_side * inner_side
    gradients = np.empty((2, -(-sample_count // ROW_LANES) * ROW_LANES), np.float32)
    gx, gy = gradients[0], gradients[1]
    window = np.empty(sample_count, np.float32)
    for k in range(sample_count):
        dy, dx = k // inner_side - inner_side // 2, k % inner_side - inner_side // 2
        window[k] = np.exp(-(dy**2 + dx**2) / 14)
    raw = np.empty(_ORIENTATION_BINS, np.float32)
    smoothed = np.empty(_ORIENTATION_BINS, np.float32)
    for n, (x, y, sigma) in enumerate(points):
        _sample_rotated_patch(grey, x, y, 0.8 * sigma, 0.0, samples)
        gradients[:, sample_count:] = 0
        for j in range(inner_side):
            for i in range(inner_side):
                k = j * inner_side + i
                gx[k] = (samples[j + 1, i + 2] - samples[j + 1, i]) * window[k]
                gy[k] = (samples[j + 2, i + 1] - samples[j, i + 1]) * window[k]
        convert_to_polar(gradients, _ORIENTATION_BINS, True)
        raw[:] = 0
        for k in range(sample_count):
            position, magnitude = gradients[0, k], gradients[1, k]
            lower_bin = int(position)
            upper_vote = magnitude * (position - np.float32(lower_bin))
            raw[lower_bin % _ORIENTATION_BINS] += magnitude - upper_vote
            raw[(lower_bin + 1) % _ORIENTATION_BINS] += upper_vote
        for b in range(_ORIENTATION_BINS):
            smoothed[b - 2] = raw[b - 4] + raw[b] + 2 * (raw[b - 3] + raw[b - 1]) + 3 * raw[b - 2]
        peak = np.argmax(smoothed)
        before, after = smoothed[peak - 1], smoothed[(peak + 1) % _ORIENTATION_BINS]
        shift = (before - after) / min(2 * (before + after - 2 * smoothed[peak]), -1e-12)
        angles[n] = (peak + shift) * 2 * np.pi / _ORIENTATION_BINS
        _sample_rotated_patch(grey, x, y, sigma * _WINDOW_SIGMAS / sift.SIZE, angles[n], patches[n])
    return angles, patches


class _ScaleLevel(NamedTuple):
    """A blurred image, its downsampling factor, and its extrema as rows (x, y, σ, strength)."""

    image: np.ndarray
    factor: int
    extrema: np.ndarray


def _search_scale_space(grey: np.ndarray) -> list[_ScaleLevel]:
    sigmas = _BASE_SIGMA * 2 ** (np.arange(_LEVELS_PER_OCTAVE + 3) / _LEVELS_PER_OCTAVE)
    image = cv2.GaussianBlur(grey, (0, 0), (_BASE_SIGMA**2 - 0.25) ** 0.5)
    levels = []
    factor = 1
    while min(image.shape) > 4 * _BORDER:
        octave = [image]
        for added_sigma in np.sqrt(np.diff(sigmas**2)):
            side = 2 * int(3 * added_sigma + 0.5) + 1
            octave.append(cv2.GaussianBlur(octave[-1], (side, side), added_sigma))
        differences = [cv2.subtract(coarser, finer) for finer, coarser in pairwise(octave)]
        for index in range(1, _LEVELS_PER_OCTAVE + 1):
            extrema = _find_extrema(*differences[index - 1 : index + 2])
            extrema[:, 2] = sigmas[index] * 2 ** (extrema[:, 2] / _LEVELS_PER_OCTAVE)
            # Larger features are more robust to a change of viewpoint, so they rank higher.
            extrema[:, 3] *= np.sqrt(factor * extrema[:, 2])
            levels.append(_ScaleLevel(octave[index], factor, extrema))
        image = np.ascontiguousarray(octave[_LEVELS_PER_OCTAVE][::2, ::2])
        factor *= 2
    return levels


def extract_sift_keypoints(grey: np.ndarray, count: int = 1000) -> tuple[np.ndarray, np.ndarray]:
    """Return at most `count` keypoints as rows (x, y, σ, radians), and their (n, 128) RootSIFT."""
    levels = _search_scale_space(as_grey(np.asarray(grey)))
    strengths = np.concatenate([np.zeros(count + 1), *(level.extrema[:, 3] for level in levels)])
    threshold = np.partition(strengths, -count - 1)[-count - 1]
    keypoints = [np.empty((0, 4), np.float32)]
    patches = [np.empty((0, sift.PATCH_SIDE, sift.PATCH_SIDE), np.float32)]
    for image, factor, extrema in levels:
        selected = np.ascontiguousarray(extrema[extrema[:, 3] > threshold, :3])
        angles, level_patches = _extract_oriented_patches(image, selected, sift.PATCH_SIDE)
        keypoints.append(np.column_stack([selected * np.float32(factor), angles]))
        patches.append(level_patches)
    return np.concatenate(keypoints), sift.describe_patches(np.concatenate(patches), root=True)
