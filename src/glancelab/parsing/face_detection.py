"""Bottom-up evidence for faces, from the boosted cascade that scikit-image ships.

A pose is (centre x, centre y, side, rotation), in pixels and radians.
"""

from functools import cache

import cv2
import numpy as np
lazy from skimage import data
lazy from skimage.feature import Cascade

from glancelab.data.boxes import compute_iou_matrix
from glancelab.data.images import rescale_image

_WINDOW_SIDE = 24
_LEVELS_PER_OCTAVE = 4
# The cascade knows upright faces only, so the levels from this one up are also scanned rotated.
_FIRST_ROTATED_LEVEL = 3
_ROTATIONS = (0.0, -0.35, 0.35)
_CLUSTER_IOU = 0.4


@cache
def _load_cascade() -> Cascade:
    return Cascade(data.lbp_frontal_face_cascade_filename())


def scan_cascade(grey: np.ndarray, max_side: int = _WINDOW_SIDE + 1) -> np.ndarray:
    """Return (centre x, centre y, side) of every window that passes the cascade."""
    # An intersection threshold above 1 stops scikit-image from merging the windows.
    hits = _load_cascade().detect_multi_scale(
        grey, 1.1, 1, (_WINDOW_SIDE,) * 2, (max_side,) * 2, 1, 2.0
    )
    rows = np.reshape([(hit["c"], hit["r"], hit["width"]) for hit in hits], (-1, 3)).astype(float)
    rows[:, :2] += rows[:, 2:] / 2
    return rows


def make_sampling_transform(pose: np.ndarray, size: np.ndarray, side: float) -> np.ndarray:
    """Return the 2×3 map from pixels of a crop of `size`, in which `pose` spans `side` pixels."""
    cosine, sine = pose[2] / side * np.cos(pose[3]), pose[2] / side * np.sin(pose[3])
    linear = np.array([[cosine, -sine], [sine, cosine]])
    return np.column_stack([linear, pose[:2] - 0.5 - linear @ (size - 1) / 2])


def sample_pose(grey: np.ndarray, pose: np.ndarray, size: np.ndarray, side: float) -> np.ndarray:
    """Return an upright crop of `size` (width, height), in which `pose` spans `side` pixels."""
    return cv2.warpAffine(
        grey,
        make_sampling_transform(pose, size, side),
        size,
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def _scan_pyramid(grey: np.ndarray) -> np.ndarray:
    poses = [np.empty((0, 4))]
    level_count = int(_LEVELS_PER_OCTAVE * np.log2(min(grey.shape) / _WINDOW_SIDE) + 1)
    for level in range(1, level_count + 1):
        factor = 2 ** (-level / _LEVELS_PER_OCTAVE)
        # The border lets a face touch the image's edge.
        pixels = np.pad(rescale_image(grey, factor), 4, "edge")
        size = np.array(pixels.shape[::-1])
        for rotation in _ROTATIONS if level >= _FIRST_ROTATED_LEVEL else _ROTATIONS[:1]:
            frame = np.array([*size / 2, 1, rotation])
            hits = scan_cascade(sample_pose(pixels, frame, size, 1))
            offsets = (hits[:, :2] - size / 2) @ make_sampling_transform(frame, size, 1)[:, :2].T
            centres = np.array(grey.shape[::-1]) / 2 + offsets / factor
            poses.append(np.column_stack([centres, hits[:, 2] / factor, [rotation] * len(hits)]))
    return np.vstack(poses)


def convert_poses_to_bounds(poses: np.ndarray) -> np.ndarray:
    """Return the upright squares (x, y, width, height) of `poses`."""
    return np.column_stack([poses[:, :2] - poses[:, 2:3] / 2, poses[:, 2], poses[:, 2]])


def detect_faces(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean pose and the number of windows of each cluster, the largest first."""
    hits = _scan_pyramid(grey)
    bounds = convert_poses_to_bounds(hits)
    neighbours = [
        np.flatnonzero(compute_iou_matrix(bounds[[index]], bounds)[0] > _CLUSTER_IOU)
        for index in range(len(hits))
    ]
    is_free = np.ones(len(hits), bool)
    poses = []
    counts = []
    for index in sorted(range(len(hits)), key=lambda index: -len(neighbours[index])):
        if is_free[index]:
            members = neighbours[index][is_free[neighbours[index]]]
            is_free[members] = False
            poses.append(hits[members].mean(axis=0))
            counts.append(len(members))
    order = np.argsort(np.negative(counts), kind="stable")
    return np.reshape(poses, (-1, 4))[order], np.array(counts)[order]
