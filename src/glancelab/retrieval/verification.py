"""Geometric verification: matching two images' keypoints, and fitting a homography to them."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numba.extending import intrinsic

from glancelab.compute.kernels import compile_kernel

_MIN_INLIERS = 12
_MIN_RANSAC_MATCHES = 6
_MAX_REPROJECTION_ERROR = 5.0
# Lowe's ratio test, on the Hamming distances of signatures.
_MAX_DISTANCE_RATIO = 0.85
_MAX_HAMMING_DISTANCE = 40
_NO_MATCH = 2**30


@intrinsic
def _count_bits(typing_context: object, word: Any) -> Any:
    return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])


@compile_kernel
def _match_signatures(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return (2, matches) indices of mutual nearest neighbours that pass the ratio test.

    `first` has shape (n, 2), and `second` (2, m).
    """
    second_low, second_high = second[0], second[1]
    # A key is a distance in the high 16 bits and an index in the low, so one minimum finds both.
    keys = np.empty(second_low.size, np.int32)
    backward_keys = np.full(second_low.size, _NO_MATCH, np.int32)
    forward = np.full(len(first), -1)
    for i in range(len(first)):
        low, high = first[i, 0], first[i, 1]
        best = runner_up = np.int32(_NO_MATCH)
        for j in range(second_low.size):
            distance = _count_bits(low ^ second_low[j]) + _count_bits(high ^ second_high[j])
            distance_bits = np.int32(np.int32(distance) << 16)
            keys[j] = distance_bits + np.int32(j)
            best = min(best, keys[j])
            backward_keys[j] = min(backward_keys[j], np.int32(distance_bits + i))
        if best >> 16 <= _MAX_HAMMING_DISTANCE:
            keys[best & 0xFFFF] = _NO_MATCH
            for j in range(second_low.size):
                runner_up = min(runner_up, keys[j])
            if best >> 16 < _MAX_DISTANCE_RATIO * (runner_up >> 16):
                forward[i] = best & 0xFFFF
    rows = np.array([i for i, j in enumerate(forward) if j >= 0 and backward_keys[j] & 0xFFFF == i])
    return np.stack((rows, forward[rows]))


@compile_kernel
def _find_consistent_matches(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return a mask of the most matches that roughly fit the similarity transform of one."""
    sources = first[:, 0] + 1j * first[:, 1]
    targets = second[:, 0] + 1j * second[:, 1]
    # Each match's scaling and rotation, as a complex factor.
    factors = second[:, 2] / first[:, 2] * np.exp(1j * (second[:, 3] - first[:, 3]))
    best_mask = np.zeros(len(sources), np.bool_)
    best_count = 0
    for i in range(0, len(sources), len(sources) // 50 + 1):
        expected = factors[i] * (sources - sources[i])
        mask = np.abs(targets - targets[i] - expected) < 10 + 0.5 * np.abs(expected)
        mask &= np.abs(factors - factors[i]) < 0.6 * abs(factors[i])
        if mask.sum() > best_count:
            best_mask = mask
            best_count = mask.sum()
    return best_mask


@dataclass(frozen=True, eq=False)
class HomographyFit:
    """A `homography` from the first image to the second, and its `inliers` as rows (x, y, x, y)."""

    inliers: np.ndarray
    homography: np.ndarray | None = None

    @property
    def is_verified(self) -> bool:
        """Whether enough matches fit the homography."""
        return self.homography is not None and len(self.inliers) >= _MIN_INLIERS

    def transform_points(self, points: np.ndarray) -> np.ndarray:
        """Map rows (x, y) from the first image to the second."""
        return cv2.perspectiveTransform(np.asarray(points, float)[None], self.homography)[0]


def fit_homography(pairs: np.ndarray) -> HomographyFit:
    """Fit rows (x, y, x, y) by RANSAC. A homography that mirrors the image is rejected."""
    if len(pairs) >= _MIN_RANSAC_MATCHES:
        homography, inlier_mask = cv2.findHomography(
            pairs[:, :2], pairs[:, 2:], cv2.RANSAC, _MAX_REPROJECTION_ERROR, maxIters=200
        )
        if homography is not None and np.linalg.det(homography[:2, :2]) > 0:
            return HomographyFit(pairs[inlier_mask.ravel() > 0], homography)
    return HomographyFit(pairs[:0])


def verify_keypoints(first: np.ndarray, second: np.ndarray) -> HomographyFit:
    """Match two arrays of `KEYPOINT_DTYPE`, and fit a homography to the consistent matches."""
    first_rows, second_rows = _match_signatures(
        np.array(first["signature"]), np.array(second["signature"].T, order="C")
    )
    sources = first["geometry"][first_rows].astype(float)
    targets = second["geometry"][second_rows].astype(float)
    pairs = np.hstack([sources[:, :2], targets[:, :2]])
    return fit_homography(pairs[_find_consistent_matches(sources, targets)])
