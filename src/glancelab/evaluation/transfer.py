"""Finding versions of the training images in a second test set."""

from collections import defaultdict
from pathlib import PurePath

import cv2
import numpy as np
lazy from scipy import ndimage

from glancelab.compute.workers import parallel_map
from glancelab.data.image_records import ImageRecord
from glancelab.data.image_sets import ImageSet
from glancelab.data.signatures import NOISELESS
from glancelab.errors import GlancelabError, format_list
from glancelab.evaluation.duplicates import group_duplicates
from glancelab.features.descriptors import standardise_rows

_THUMBNAIL_SIDE = 16
# Thumbnails of one photograph exceed this under noise, blur, contrast changes and compression.
_MIN_COPY_CORRELATION = 0.97
# The blurs that a version may have, in pixels of a signature's thumbnail.
_BLUR_SIGMAS = (0, 0.5, 1, 1.5, 2.5)
# A version's largest residual is under this fraction of its range, or this multiple of its noise.
_MAX_RESIDUAL_FRACTION = 0.15
_MAX_RESIDUAL_TO_NOISE = 5
# Resizing without antialiasing displaces edges.
_MAX_RESIZED_RESIDUAL_FRACTION = 0.3


def find_sources(main: ImageSet, other: ImageSet) -> list[list[int]]:
    """Return, for each image of `other`, the rows of `main` from which it may derive.

    These are its duplicates; the nearest image of its class, if their thumbnails are highly
    correlated and differ in no detail; and the images of its class with the same file stem. Stems
    count only if they usually identify the nearest image, which marks `other` as a degraded version
    of `main`.
    """
    unknown_classes = np.setdiff1d(other.classes, main.classes).tolist()
    if unknown_classes:
        names = format_list([repr(label) for label in unknown_classes], 5)
        raise GlancelabError(
            f"{other.name}: {main.name} has no class {names}. Use the same class names in both."
        )
    groups = group_duplicates([*main.images, *other.images])
    rows_by_group = defaultdict(list)
    rows_by_stem = defaultdict(list)
    for row, (record, label) in enumerate(zip(main.images, main.labels, strict=True)):
        rows_by_group[groups[row]].append(row)
        rows_by_stem[label, PurePath(record.name).stem].append(row)
    nearest_rows, correlations = _find_nearest_images(main, other)
    same_stem_rows = [
        rows_by_stem.get((label, PurePath(record.name).stem), [])
        for record, label in zip(other.images, other.labels, strict=True)
    ]
    is_stem_nearest = [
        nearest in rows for nearest, rows in zip(nearest_rows, same_stem_rows, strict=True) if rows
    ]
    stems_identify_sources = 2 * sum(is_stem_nearest) > len(is_stem_nearest)

    sources = []
    for index, group in enumerate(groups[len(main) :]):
        rows = list(rows_by_group.get(group, []))
        nearest_row = nearest_rows[index]
        is_correlated = correlations[index] > _MIN_COPY_CORRELATION
        if is_correlated and not _differs_in_detail(main.images[nearest_row], other.images[index]):
            rows.append(nearest_row)
        if stems_identify_sources:
            rows += same_stem_rows[index]
        sources.append(rows)
    return sources


def _differs_in_detail(source: ImageRecord, version: ImageRecord) -> bool:
    """Return whether no flip, blur, contrast change or noise turns `source` into `version`.

    Distinct generated stimuli correlate highly if they share a large shape, such as the disc behind
    three dots. So only a `source` with a noiseless background is examined.
    """
    if source.signature["background"] != NOISELESS:
        return False
    is_resized = (source.signature["shape"] != version.signature["shape"]).any()
    target = version.signature["thumbnail"].astype(float)
    flips = _stack_flips(source.signature["thumbnail"].astype(float))
    fits = [_compute_residuals(flip, target, may_be_shifted=is_resized) for flip in flips]
    residuals = np.abs(min(fits, key=lambda fit: np.sum(fit**2)))
    # The upper quartile measures noise that covers the image, and ignores a local difference.
    noise = np.quantile(residuals, 0.75)
    max_fraction = _MAX_RESIZED_RESIDUAL_FRACTION if is_resized else _MAX_RESIDUAL_FRACTION
    tolerance = max(max_fraction * np.ptp(target), _MAX_RESIDUAL_TO_NOISE * noise)
    return bool(residuals.max() > tolerance)


def _compute_residuals(
    source: np.ndarray, target: np.ndarray, *, may_be_shifted: bool
) -> np.ndarray:
    """Return the flattened residuals of regressing the thumbnail `target` on blurs of `source`.

    Resampling can shift an image by part of a pixel, which adds a multiple of its gradient.
    """
    blurs = [ndimage.gaussian_filter(source, sigma) for sigma in _BLUR_SIGMAS]
    terms = [np.ones_like(source), *blurs]
    if may_be_shifted:
        terms.extend(np.gradient(source))
    design = np.column_stack([term.ravel() for term in terms])
    return target.ravel() - design @ np.linalg.lstsq(design, target.ravel())[0]


def _stack_flips(thumbnail: np.ndarray) -> np.ndarray:
    """Return the (4, side, side) flips of `thumbnail`, of which the first is itself."""
    return np.array([thumbnail[::y_step, ::x_step] for y_step in (1, -1) for x_step in (1, -1)])


def _make_thumbnail(record: ImageRecord) -> np.ndarray:
    size = (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)
    return cv2.resize(record.pixels(grey=True), size, interpolation=cv2.INTER_AREA)


def _make_standardised_thumbnails(records: list[ImageRecord]) -> np.ndarray:
    thumbnails = np.array(parallel_map(_make_thumbnail, records, chunk_size=32))
    return standardise_rows(thumbnails.reshape(len(records), -1)).reshape(thumbnails.shape)


def _find_nearest_images(main: ImageSet, other: ImageSet) -> tuple[list[int], np.ndarray]:
    """Return the best same-class row of `main` for each image of `other`, and its correlation.

    The match is invariant to flips and to contrast reversal.
    """
    main_thumbnails = _make_standardised_thumbnails(main.images)
    other_thumbnails = _make_standardised_thumbnails(other.images)
    nearest_rows = np.zeros(len(other), int)
    max_correlations = np.zeros(len(other))
    for label in other.classes:
        rows = np.flatnonzero(main.labels == label)
        candidates = main_thumbnails[rows].reshape(len(rows), -1).T
        for index in np.flatnonzero(other.labels == label):
            flips = _stack_flips(other_thumbnails[index])
            correlations = np.abs(flips.reshape(4, -1) @ candidates).max(axis=0)
            nearest_rows[index] = rows[correlations.argmax()]
            max_correlations[index] = correlations.max()
    return nearest_rows.tolist(), max_correlations
