"""Random candidate fragments of training images."""

from collections.abc import Sequence

import numpy as np

from glancelab.models.fragments.orientations import CELL_SIDE, count_cells

_MIN_CONTRAST = 0.02
_ATTEMPTS_PER_CANDIDATE = 20


def sample_windows(
    greys: list[np.ndarray], count: int, shapes: list[tuple[int, int]], rng: np.random.Generator
) -> np.ndarray:
    """Return up to `count` random non-flat windows, as rows (image index, y, x, height, width)."""
    windows: list[tuple[int, ...]] = []
    # Every attempt draws from `rng`, even after `count` is reached; later draws depend on that.
    for _ in range(_ATTEMPTS_PER_CANDIDATE * count):
        image_index = int(rng.integers(len(greys)))
        grey = greys[image_index]
        height, width = shapes[rng.integers(len(shapes))]
        if len(windows) == count or height > grey.shape[0] or width > grey.shape[1]:
            continue
        y, x = rng.integers(np.subtract(grey.shape, (height, width)) + 1)
        if grey[y : y + height, x : x + width].std() > _MIN_CONTRAST:
            windows.append((image_index, y, x, height, width))
    return np.array(windows, int).reshape(-1, 5)


def cut_patches(
    greys: list[np.ndarray], windows: np.ndarray
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the pixels of `windows`, and their centres (x, y) as fractions of the image."""
    patches = []
    centres = []
    for image_index, y, x, height, width in windows:
        grey = greys[image_index]
        patches.append(grey[y : y + height, x : x + width])
        centres.append(np.array([x + width / 2, y + height / 2]) / grey.shape[::-1])
    return patches, centres


def cut_orientation_patches(maps: list[np.ndarray], windows: np.ndarray) -> list[np.ndarray]:
    """Return the cells of the orientation `maps` that cover `windows`."""
    patches = []
    for window in windows:
        orientation_map = maps[window[0]]
        shape = count_cells(window[3:])
        # The oversampled image is rounded separately, so its map can be one cell smaller.
        top, left = np.minimum(window[1:3] // CELL_SIDE, orientation_map.shape[:2] - shape).clip(0)
        patches.append(orientation_map[top : top + shape[0], left : left + shape[1]])
    return patches


def stack_patches(patches: Sequence[np.ndarray], shape: Sequence[int]) -> np.ndarray:
    """Return one zero-padded plane of `shape` per patch, with the patch in its top left corner."""
    planes = np.zeros((len(patches), *shape), np.float32)
    for plane, patch in zip(planes, patches, strict=True):
        plane[: patch.shape[0], : patch.shape[1]] = patch
    return planes
