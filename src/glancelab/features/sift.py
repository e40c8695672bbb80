"""Upright SIFT descriptors (Lowe 2004), in VLFeat's order: cell row, cell column, orientation."""

import numpy as np

from glancelab.compute.kernels import compile_inner_kernel, compile_kernel
from glancelab.compute.lanes import load_lanes, store_lanes, zero_lanes
from glancelab.data.images import as_grey
from glancelab.errors import GlancelabError
from glancelab.features.gradients import (
    ROW_LANES,
    get_patch_margin,
    make_pooling_buffers,
    normalise_clipped,
    pool_cell_row,
    pool_patches,
)

BINS = 8
LENGTH = 16 * BINS
SIZE = 16
PATCH_SIDE = SIZE + 2 * get_patch_margin(SIZE // 4)

# Lowe's Gaussian window (σ = half the patch), applied a cell at a time.
_CELL_WEIGHT = np.exp(-((np.arange(4) - 1.5) ** 2) / 8)
_WINDOW = np.repeat(np.outer(_CELL_WEIGHT, _CELL_WEIGHT), BINS).astype(np.float32)
# Rounding noise in a flat patch must not be normalised into a pattern.
_MIN_NORM = 1e-4


@compile_inner_kernel
def _assemble_descriptors(
    cells: np.ndarray, row_offsets: np.ndarray, columns: np.ndarray, root: bool, out: np.ndarray
) -> None:
    """Write one descriptor for each row of four cell `columns`.

    The four rows of cells start at the flat `row_offsets` of `cells`.
    """
    zero = zero_lanes(BINS)
    for n in range(len(columns)):
        for r in range(4):
            for c in range(4):
                histogram = load_lanes(cells, row_offsets[r] + columns[n, c] * BINS, zero)
                offset = (4 * r + c) * BINS
                store_lanes(out, n * LENGTH + offset, histogram * load_lanes(_WINDOW, offset, zero))
        normalise_clipped(out[n], _MIN_NORM, root)


@compile_kernel
def _index_cell_edges(corners: np.ndarray, size: int, extent: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct cell edges along one axis, and each patch's four indices into them."""
    starts = np.empty((corners.size, 4), np.int64)
    edge_ranks = np.zeros(extent, np.int64)
    for p in range(corners.size):
        for c in range(4):
            starts[p, c] = min(corners[p] + (c * size + 2) // 4, extent - 1)
            edge_ranks[starts[p, c]] = 1
    edges = np.nonzero(edge_ranks)[0]
    for i in range(edges.size):
        edge_ranks[edges[i]] = i
    indices = np.empty(starts.shape, np.int64)
    for p in range(corners.size):
        for c in range(4):
            indices[p, c] = edge_ranks[starts[p, c]]
    return edges, indices


@compile_kernel
def _describe_rows(
    grey: np.ndarray, tops: np.ndarray, lefts: np.ndarray, size: int, root: bool, out: np.ndarray
) -> None:
    """Write (len(tops), len(lefts), 128) descriptors. Only the cells in use are kept in memory."""
    cell_tops, rows = _index_cell_edges(tops, size, grey.shape[0])
    cell_lefts, columns = _index_cell_edges(lefts, size, grey.shape[1])
    # Literal arguments would make Numba compile the pooling kernels a second time for HOG.
    buffers = make_pooling_buffers(
        grey.shape[1], cell_lefts.size, (size + 2) // 4, len(_WINDOW) // 16, np.bool_(True)
    )
    ring_size = 1
    for j in range(tops.size):
        ring_size = max(ring_size, rows[j, 3] - rows[j, 0] + 1)
    row_length = -(-cell_lefts.size * BINS // ROW_LANES) * ROW_LANES
    cells = np.empty(ring_size * row_length, np.float32)
    row_offsets = np.empty(4, np.int64)
    next_row = 0
    for j in range(tops.size):
        while next_row <= rows[j, 3]:
            offset = next_row % ring_size * row_length
            pool_cell_row(grey, cell_tops[next_row], cell_lefts, buffers, cells, offset)
            next_row += 1
        for r in range(4):
            row_offsets[r] = rows[j, r] % ring_size * row_length
        _assemble_descriptors(cells, row_offsets, columns, root, out[j])


def describe_lattice(
    grey: np.ndarray,
    tops: np.ndarray,
    lefts: np.ndarray,
    size: int,
    root: bool,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """Return the descriptors of the patches at all ascending `tops` × `lefts`, row by row.

    `out` is an optional contiguous float32 array of shape (patches, 128) that receives them.
    """
    if out is None:
        # NumPy's allocator requests huge pages for a large array, and Numba's does not.
        out = np.empty((len(tops) * len(lefts), LENGTH), np.float32)
    _describe_rows(grey, tops, lefts, size, root, out.reshape(len(tops), len(lefts), LENGTH))
    return out


def describe_patches(patches: np.ndarray, root: bool) -> np.ndarray:
    """Return the (n, 128) descriptors of (n, PATCH_SIDE, PATCH_SIDE) patches."""
    cells = pool_patches(patches, 4, SIZE // 4, BINS, True).reshape(-1)
    columns = 16 * np.arange(len(patches))[:, None] + np.arange(4)
    descriptors = np.empty((len(patches), LENGTH), np.float32)
    _assemble_descriptors(cells, 4 * BINS * np.arange(4), columns, root, descriptors)
    return descriptors


@compile_kernel
def _make_grid(
    height: int, width: int, step: int, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the tops and the lefts of the patches inside an image, and their centres (x, y)."""
    tops = np.arange(0, height - size + 1, step)
    lefts = np.arange(0, width - size + 1, step)
    positions = np.empty((tops.size * lefts.size, 2), np.float32)
    for j in range(tops.size):
        for i in range(lefts.size):
            positions[j * lefts.size + i, 0] = lefts[i] + (size - 1) / 2
            positions[j * lefts.size + i, 1] = tops[j] + (size - 1) / 2
    return tops, lefts, positions


def dense_sift(
    grey: np.ndarray, step: int = 8, size: int = 16, *, root: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Compute upright SIFT descriptors on a regular grid. The image is not smoothed.

    Parameters
    ----------
    grey : ndarray of shape (height, width)
        Pixels from 0 to 1. Colour is converted to luma.
    step : int, default=8
        The distance between patches, in pixels.
    size : int, default=16
        The side of a patch in pixels, at least 4. Only patches inside the image are described.
    root : bool, default=False
        Whether to return RootSIFT: the square root of the L1-normalised descriptor.

    Returns
    -------
    positions : ndarray of shape (n_patches, 2)
        The centre (x, y) of each patch in pixels, in row-major order.
    descriptors : ndarray of shape (n_patches, 128) and dtype float32
        Unit vectors in VLFeat's order: cell row, cell column, orientation. A constant patch
        gives zeros.

    References
    ----------
    Lowe (2004). Distinctive image features from scale-invariant keypoints. IJCV 60.

    Arandjelović and Zisserman (2012). Three things everyone should know to improve object
    retrieval. CVPR.

    Examples
    --------
    >>> positions, descriptors = dense_sift(np.eye(32))
    >>> positions.shape, descriptors.shape
    ((9, 2), (9, 128))
    """
    if step < 1 or step != int(step):
        raise GlancelabError(f"step must be an integer of at least 1; got {step}.")
    if size < 4 or size != int(size):
        raise GlancelabError(f"size must be an integer of at least 4; got {size}.")
    grey = as_grey(np.asarray(grey))
    height, width = grey.shape
    tops, lefts, positions = _make_grid(height, width, int(step), int(size))
    return positions, describe_lattice(grey, tops, lefts, int(size), root)
