"""The one definition of "the same image", for every split, fold and exclusion.

Two images are duplicates if their pixels are identical, or if their thumbnails agree at every
position once brightness and contrast are matched. A chain of duplicates is one group.
"""

from collections.abc import Sequence

import numpy as np
lazy from scipy import fft, ndimage, sparse, spatial

from glancelab.data.image_records import ImageRecord, compute_signatures
from glancelab.data.signatures import TEXTURED, UNIFORM

# The largest difference between two thumbnails at any position, as a fraction of their range.
# Rows are the kinds of background. Columns are for equal and for different image sizes, since
# resampling adds error. Generated stimuli may differ in one detail, so they must agree closely.
_TOLERANCES = np.array([[0.08, 0.16], [0.06, 0.08], [0.02, 0.05]])
# A brightness change clips highlights, so the tolerance grows with the change in mean luma.
_TOLERANCE_PER_LUMA_SHIFT = 1.5
_MAX_LUMA_SHIFT = 0.25
_MAX_CONTRAST_RATIO = 1.7
_MIN_LUMA_RANGE = 0.5 / 255
# In 8-bit levels. A grey image may be a copy of an image of any colour.
_MAX_CHROMA_DIFFERENCE = 30
_MAX_GREY_CHROMA = 2
# Between high-pass thumbnails of unit norm; this separates smooth scenes with a similar horizon.
_MAX_DETAIL_DISTANCE = 0.27
_MAX_RESIZED_DETAIL_DISTANCE = 0.45
# Downscaling without antialiasing adds thumbnail error in inverse proportion to the copy's side.
# Sides are in pixels: the square root of the pixel count.
_MIN_DOWNSCALE_RATIO = 1.5
_MAX_ALIASED_SIDE = 160
_MAX_ALIASING_FACTOR = 2.5
_MAX_ALIASED_DETAIL_DISTANCE = 0.48
# Resampling preserves mean luma, so a larger shift gets neither the aliasing factor nor the larger
# detail distance. With both, distinct generated scenes with a similar layout would match.
_MAX_RESAMPLING_LUMA_SHIFT = 0.012

# Candidates are the nearest neighbours in the lowest frequencies of thumbnails of unit norm.
_FREQUENCIES_PER_AXIS = 5
_NEIGHBOUR_COUNT = 8
_SEARCH_RADIUS = 0.3
# An exact search takes nearly quadratic time. This one is exact within radius / (1 + eps).
_SEARCH_EPS = 3
_BATCH_SIZE = 512


def group_duplicates(records: Sequence[ImageRecord]) -> np.ndarray:
    """Group images with their resized, recompressed, grey or slightly brightened copies.

    Parameters
    ----------
    records : sequence of ImageRecord

    Returns
    -------
    ndarray of shape (images,)
        A group number from 0 for each image. It does not depend on the order of `records`.
    """
    return group_signatures(compute_signatures(records))


def find_duplicates(records: Sequence[ImageRecord], reference: np.ndarray) -> np.ndarray:
    """Mark the images that are in one duplicate group with a reference image.

    Parameters
    ----------
    records : sequence of ImageRecord
    reference : ndarray of dtype `SIGNATURE`
        For example, a model's `training_signatures_`.

    Returns
    -------
    bool ndarray of shape (images,)
    """
    groups = group_signatures(np.concatenate([compute_signatures(records), reference]))
    return np.isin(groups[: len(records)], groups[len(records) :])


def group_signatures(signatures: np.ndarray) -> np.ndarray:
    """Return the group number of each of the (images,) `signatures`; see `group_duplicates`."""
    # Sorting by digest removes the input order. Among equal digests, one with a thumbnail is used.
    order = np.argsort(-signatures["luma_range"], kind="stable")
    first_indices = np.unique(signatures["digest"][order], return_index=True)[1]
    distinct = signatures[order[first_indices]]
    groups = np.arange(len(distinct))
    active = np.flatnonzero(distinct["luma_range"] >= _MIN_LUMA_RANGE)
    keys = _compute_search_keys(distinct)
    queries = active
    # In a large group, an image's neighbours may all be in one cluster of copies. So each group is
    # reduced to one image, and the groups that grew are searched again.
    while len(pairs := _find_candidate_pairs(keys, queries, active)):
        pairs = _select_duplicates(distinct, pairs)
        groups = merge_groups(groups, groups[pairs])
        active = np.sort(active[np.unique(groups[active], return_index=True)[1]])
        queries = active[np.isin(groups[active], groups[pairs])]
    return groups[np.searchsorted(distinct["digest"], signatures["digest"])]


def merge_groups(groups: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Renumber (images,) `groups` so that the two group numbers of each of `pairs` become one."""
    count = groups.max() + 1
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    return sparse.csgraph.connected_components(graph, directed=False)[1][groups]


def _compute_search_keys(signatures: np.ndarray) -> np.ndarray:
    keys = np.empty((len(signatures), _FREQUENCIES_PER_AXIS, _FREQUENCIES_PER_AXIS))
    for start in range(0, len(signatures), _BATCH_SIZE):
        rows = slice(start, start + _BATCH_SIZE)
        spectra = fft.dctn(
            _normalize_thumbnails(signatures["thumbnail"][rows]), axes=(1, 2), norm="ortho"
        )
        keys[rows] = spectra[:, :_FREQUENCIES_PER_AXIS, :_FREQUENCIES_PER_AXIS]
    return keys.reshape(-1, _FREQUENCIES_PER_AXIS**2)


def _find_candidate_pairs(keys: np.ndarray, queries: np.ndarray, active: np.ndarray) -> np.ndarray:
    """Pair each of the rows `queries` with its nearest neighbours among the rows `active`."""
    if not len(queries):
        return np.empty((0, 2), int)
    distances, neighbours = spatial.KDTree(keys[active]).query(
        keys[queries], _NEIGHBOUR_COUNT + 1, eps=_SEARCH_EPS, distance_upper_bound=_SEARCH_RADIUS
    )
    rows, ranks = np.nonzero(np.isfinite(distances))
    pairs = np.column_stack([queries[rows], active[neighbours[rows, ranks]]])
    return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0)


def _select_duplicates(signatures: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    batches = np.split(pairs, range(_BATCH_SIZE, len(pairs), _BATCH_SIZE))
    return pairs[np.concatenate([_are_duplicates(*signatures[batch.T]) for batch in batches])]


def _normalize_thumbnails(thumbnails: np.ndarray) -> np.ndarray:
    """Scale each of (images, side, side) `thumbnails` to zero mean and unit norm."""
    centred = thumbnails - thumbnails.mean(axis=(1, 2), keepdims=True, dtype=np.float32)
    return centred / np.linalg.norm(centred, axis=(1, 2), keepdims=True).clip(1e-6)


def _blur_thumbnails(thumbnails: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(thumbnails, sigma, axes=(1, 2), output=np.float32, truncate=3)


def _are_duplicates(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compare two (pairs,) arrays of signatures, element by element. The relation is symmetric."""
    luma_shift = np.abs(first["luma_mean"] - second["luma_mean"])
    min_range, max_range = np.sort([first["luma_range"], second["luma_range"]], axis=0)
    is_match = (luma_shift <= _MAX_LUMA_SHIFT) & (max_range <= _MAX_CONTRAST_RATIO * min_range)
    is_match &= _have_compatible_colours(first["chroma"], second["chroma"])

    # Compression or clipping may change the kind of background; such a pair gets the middle row.
    backgrounds = np.array([first["background"], second["background"]])
    background = np.where(backgrounds[0] == backgrounds[1], backgrounds[0], UNIFORM)
    is_resized = (first["shape"] != second["shape"]).any(axis=1)
    tolerance = _TOLERANCES[background, is_resized.astype(int)]
    is_only_resized = is_resized & (luma_shift <= _MAX_RESAMPLING_LUMA_SHIFT)
    aliasing_factor = np.where(is_only_resized, _compute_aliasing_factors(first, second), 1)
    tolerance *= aliasing_factor
    tolerance += _TOLERANCE_PER_LUMA_SHIFT * luma_shift / max_range

    smooth = np.array(
        [
            _normalize_thumbnails(_blur_thumbnails(side["thumbnail"], 0.6))
            for side in (first, second)
        ]
    )
    peak_difference = np.abs(smooth[0] - smooth[1]).max(axis=(1, 2))
    is_match &= peak_difference <= tolerance * np.ptp(smooth, axis=(2, 3)).max(axis=0)

    details = [
        _normalize_thumbnails(side - _blur_thumbnails(side, 1.5)) for side in smooth[:, is_match]
    ]
    detail_distance = np.linalg.norm(details[0] - details[1], axis=(1, 2))
    max_distance = np.where(is_only_resized, _MAX_RESIZED_DETAIL_DISTANCE, _MAX_DETAIL_DISTANCE)
    max_distance = np.minimum(max_distance * aliasing_factor, _MAX_ALIASED_DETAIL_DISTANCE)
    is_match[is_match] = detail_distance <= max_distance[is_match]
    return is_match


def _compute_aliasing_factors(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return (pairs,) tolerance multipliers, above 1 where one image may be an aliased copy.

    The larger image must be `TEXTURED`: stimuli on a uniform background may differ in one detail.
    """
    sides = np.sqrt([first["shape"].prod(axis=1), second["shape"].prod(axis=1)])
    min_side, max_side = np.sort(sides, axis=0)
    source_background = np.where(sides[0] > sides[1], first["background"], second["background"])
    may_be_aliased = (source_background == TEXTURED) & (max_side >= _MIN_DOWNSCALE_RATIO * min_side)
    factors = np.clip(_MAX_ALIASED_SIDE / min_side, 1, _MAX_ALIASING_FACTOR)
    return np.where(may_be_aliased, factors, 1)


def _have_compatible_colours(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    chroma = np.array([first, second], np.int16).reshape(2, len(first), -1)
    has_grey_image = (np.abs(chroma).max(axis=2) <= _MAX_GREY_CHROMA).any(axis=0)
    return has_grey_image | (np.abs(chroma[0] - chroma[1]).max(axis=1) <= _MAX_CHROMA_DIFFERENCE)
