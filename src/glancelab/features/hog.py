"""Histograms of oriented gradients (Dalal and Triggs 2005): 9 unsigned bins, 2×2 blocks."""

import numpy as np

from glancelab.compute.kernels import compile_kernel
from glancelab.data.images import as_grey
from glancelab.features.gradients import (
    get_patch_margin,
    normalise_clipped,
    pool_orientations,
    pool_patches,
)

BINS = 9
CELL_SIZE = 8
SIZE = 3 * CELL_SIZE
PATCH_SIDE = SIZE + 2 * get_patch_margin(CELL_SIZE)


@compile_kernel
def _normalise_blocks(cells: np.ndarray, root: bool) -> np.ndarray:
    """Return the (n, R − 1, C − 1, 4 BINS) normalised blocks of (n, R, C, BINS) cells."""
    image_count, rows, columns = cells.shape[:3]
    blocks = np.empty((image_count, max(rows - 1, 0), max(columns - 1, 0), 4 * BINS), np.float32)
    for n in range(image_count):
        for r in range(rows - 1):
            for c in range(columns - 1):
                block = blocks[n, r, c]
                for corner in range(4):
                    for b in range(BINS):
                        block[corner * BINS + b] = cells[n, r + corner // 2, c + corner % 2, b]
                normalise_clipped(block, 1e-4, root)
    return blocks


def hog_blocks(grey: np.ndarray, cell: int = CELL_SIZE) -> np.ndarray:
    """Compute the histograms of oriented gradients (HOG) of a whole image.

    A block is 2×2 cells of 9 unsigned orientations, with L2-Hys normalisation.

    Parameters
    ----------
    grey : ndarray of shape (height, width)
        Pixels from 0 to 1. Colour is converted to luma.
    cell : int, default=8
        The side of a cell in pixels, which is also the stride of the blocks.

    Returns
    -------
    ndarray of shape (height // cell − 1, width // cell − 1, 36) and dtype float32
        The last axis is ordered by cell row, cell column and orientation. A constant block is zero.

    References
    ----------
    Dalal and Triggs (2005). Histograms of oriented gradients for human detection. CVPR.
    """
    grey = as_grey(np.asarray(grey))
    tops, lefts = (np.arange(side // cell) * cell for side in grey.shape)
    return _normalise_blocks(pool_orientations(grey, tops, lefts, cell, BINS, False)[None], False)[
        0
    ]


def describe_patches(patches: np.ndarray, root: bool) -> np.ndarray:
    """Return (n, 144) unit descriptors, of four blocks, for (n, PATCH_SIDE, PATCH_SIDE) input."""
    blocks = _normalise_blocks(pool_patches(patches, 3, CELL_SIZE, BINS, False), root)
    return blocks.reshape(len(patches), 16 * BINS) / 2
