"""Histograms of visual words, over a whole image or in a spatial pyramid."""

import numpy as np

from glancelab.compute.kernels import compile_kernel


@compile_kernel
def _count_words(
    words: np.ndarray, positions: np.ndarray, word_count: int, levels: int
) -> np.ndarray:
    counts = np.zeros(word_count * (4 ** (levels + 1) - 1) // 3, np.float32)
    start = 0
    for level in range(levels + 1):
        grid_side = 2**level
        weight = np.float32(0.5 ** (levels - max(level, 1) + 1))
        for n in range(words.size):
            # The tolerance stops rounding from deciding the cell of a position on a boundary.
            column = min(max(int(positions[n, 0] * grid_side + 1e-4), 0), grid_side - 1)
            row = min(max(int(positions[n, 1] * grid_side + 1e-4), 0), grid_side - 1)
            counts[start + (row * grid_side + column) * word_count + words[n]] += weight
        start += grid_side * grid_side * word_count
    return counts


def word_histogram(
    words: np.ndarray,
    size: int,
    places: np.ndarray | None = None,
    *,
    levels: int = 0,
    normalise: bool = True,
) -> np.ndarray:
    """Count the visual words of one image, optionally in a spatial pyramid.

    Parameters
    ----------
    words : ndarray of shape (n_descriptors,)
        Word indices, as `Codebook.assign` returns them. With none, the histogram is zero.
    size : int
        The number of words in the codebook.
    places : ndarray of shape (n_descriptors, 2), optional
        Each descriptor's position (x, y) in the unit square. A pyramid needs them.
    levels : int, default=0
        The number of pyramid levels after the whole image: 2×2 cells, then 4×4, and so on. Each
        further level has twice the weight; two levels give ¼, ¼ and ½.
    normalise : bool, default=True
        Whether to divide by the number of descriptors, so that the values sum to 1.

    Returns
    -------
    ndarray of shape (size * n_cells,) and dtype float32
        The histogram of each cell, by level and then in row-major order. There are
        (4 ** (`levels` + 1) − 1) / 3 cells.

    References
    ----------
    Lazebnik, Schmid and Ponce (2006). Beyond bags of features: spatial pyramid matching for
    recognizing natural scene categories. CVPR.

    Examples
    --------
    >>> word_histogram(np.array([0, 2, 2, 2]), 3).tolist()
    [0.25, 0.0, 0.75]
    """
    words = np.asarray(words, np.int64)
    if places is not None and len(places) != len(words):
        raise ValueError(f"places must have {len(words)} rows, one per word; got {len(places)}.")
    if len(words) and not 0 <= words.min() <= words.max() < size:
        raise ValueError(f"words must be from 0 to {size - 1}; got {words.min()} to {words.max()}.")
    if levels:
        positions = np.zeros((len(words), 2)) if places is None else places
        counts = _count_words(words, np.asarray(positions, np.float32), size, levels)
    else:
        counts = np.bincount(words, minlength=size).astype(np.float32)
    if normalise:
        counts /= max(len(words), 1)
    return counts
