"""The generative model of a face: principal components, under a change of pose and lighting."""

import cv2
import numpy as np

from glancelab.features.patches import resample_window
from glancelab.parsing.face_detection import make_sampling_transform, sample_pose
from glancelab.parsing.fitted import LinearAppearance
from glancelab.parsing.proposals import Rendering, make_window

FACE_SIDE = 25
_FACE_SIZE = np.array([FACE_SIDE, FACE_SIDE])
# The noise variance of a standardised patch.
_NOISE_VARIANCE = 0.1
# Keeps the advantage of a uniform patch at zero, in squared units of the range 0 to 1.
_MIN_ERROR = 1e-6
# Steps of position and side, as fractions of the side, and of rotation in radians.
_POSE_STEPS = np.vstack([np.zeros(4), np.diag([1, 1, 2, 2.5]), -np.diag([1, 1, 2, 2.5])])
_STEP_SIZES = (0.04, 0.04, 0.04, 0.02, 0.02, 0.02)


def make_ellipse_mask(height: int, width: int) -> np.ndarray:
    """Return the mask of a face within its box."""
    y, x = (np.linspace(-1, 1, 2 * length + 1)[1::2] for length in (height, width))
    return np.hypot(y[:, None], x / 0.9) <= 1


def _add_lighting(basis: np.ndarray) -> np.ndarray:
    """Prepend an offset and its gradients, and the gradients of the first plane's gain."""
    y, x = np.indices(basis.shape[:2]) / (FACE_SIDE - 1) - 0.5
    return np.dstack([np.ones_like(x), x, y, x * basis[..., 0], y * basis[..., 0], basis])


class FaceModel:
    """A model of faces, and for comparison one of equal size for any patch of a scene.

    Each basis is (FACE_SIDE, FACE_SIDE, planes). Its planes are principal components times their
    standard deviations; for faces, the mean comes first.
    """

    def __init__(self, face_basis: np.ndarray, patch_basis: np.ndarray) -> None:
        self._mask = make_ellipse_mask(FACE_SIDE, FACE_SIDE)
        self._face_planes = _add_lighting(face_basis)
        ridge = np.full(self._face_planes.shape[2], _NOISE_VARIANCE)
        ridge[[0, 1, 2, 5]] = 0
        self._faces = LinearAppearance.from_basis(self._face_planes[self._mask], ridge)
        self._patches = LinearAppearance.from_basis(_add_lighting(patch_basis)[self._mask], ridge)

    def _sample_patches(self, grey: np.ndarray, poses: np.ndarray) -> np.ndarray:
        return np.array([sample_pose(grey, p, _FACE_SIZE, FACE_SIDE)[self._mask] for p in poses])

    def _compute_advantages(self, patches: np.ndarray) -> np.ndarray:
        patch_errors = self._patches.compute_errors(patches) + _MIN_ERROR
        return np.log(patch_errors / (self._faces.compute_errors(patches) + _MIN_ERROR)) / 2

    def refine_pose(self, grey: np.ndarray, pose: np.ndarray) -> tuple[np.ndarray, float, float]:
        """Hill-climb from `pose`, and return the best pose, its advantage and its contrast.

        The advantage is the log likelihood per pixel of a face, minus that of a generic patch.
        """
        crop, crop_pose = crop_around(grey, pose, FACE_SIDE)
        best_pose = crop_pose
        for step_size in _STEP_SIZES:
            poses = best_pose + step_size * _POSE_STEPS * (FACE_SIDE, FACE_SIDE, FACE_SIDE, 1)
            patches = self._sample_patches(crop, poses)
            advantages = self._compute_advantages(patches)
            best = advantages.argmax()
            best_pose = poses[best]
        scale = pose[2] / FACE_SIDE
        refined_pose = pose + (best_pose - crop_pose) * (scale, scale, scale, 1)
        return refined_pose, float(advantages[best]), float(patches[best].std())

    def render_face(self, pose: np.ndarray, image: np.ndarray) -> Rendering:
        """Draw the face at `pose` that best explains each channel of `image`."""
        patches = []
        for channel in cv2.split(image):
            crop, crop_pose = crop_around(channel, pose, FACE_SIDE)
            patches.append(self._sample_patches(crop, crop_pose[None])[0])
        face = self._face_planes @ self._faces.fit_weights(np.array(patches)).T
        window = make_window(np.append(pose[:2] - pose[2] / 2, pose[:2] + pose[2] / 2), image.shape)
        inverse = cv2.invertAffineTransform(make_sampling_transform(pose, _FACE_SIZE, FACE_SIDE))
        y, x = np.mgrid[window]
        positions = (np.dstack([x, y, np.ones_like(x)]) @ inverse.T).astype(np.float32)
        pixels = cv2.remap(face, positions, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        offsets = (2 * positions + 1) / FACE_SIDE - 1
        mask = np.hypot(offsets[..., 0] / 0.9, offsets[..., 1]) <= 1
        return Rendering(window, mask, pixels.reshape(*mask.shape, -1))


def crop_around(grey: np.ndarray, pose: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return an anti-aliased crop in which `pose` spans `side` pixels, and the pose within it."""
    bounds = [*(pose[:2] - pose[2]), 2 * pose[2], 2 * pose[2]]
    crop = resample_window(grey, bounds, (2 * side, 2 * side))
    return crop, np.array([side, side, side, pose[3]])
