"""Checking boxes and stated image sizes against the image files."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from glancelab.compute.workers import parallel_map
from glancelab.data.annotations.records import Annotations, ImageRecord, ParsedAnnotations
from glancelab.data.boxes import Boxes
from glancelab.data.images import read_upright_size
from glancelab.data.labels import check_label_spelling
from glancelab.errors import GlancelabError, format_count, format_list
from glancelab.validation.options import format_option

# An object may be truncated by the image's edge, but this fraction of each side must be inside.
_MIN_VISIBLE_FRACTION = 0.6
# By EXIF orientation: the map from stored to upright coordinates, both as fractions of the image.
_UPRIGHT_MAPS = {
    5: ((0, 1, 0), (1, 0, 0), (0, 0, 1)),
    6: ((0, -1, 1), (1, 0, 0), (0, 0, 1)),
    7: ((0, -1, 1), (-1, 0, 1), (0, 0, 1)),
    8: ((0, 1, 0), (-1, 0, 1), (0, 0, 1)),
}

type Size = tuple[float, float]


def transform_bounds(bounds: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """Apply a (3, 3) affine map that preserves the axes to (n, 4) rows of x, y, width, height."""
    corners = bounds[:, :2] @ transform[:2, :2].T + transform[:2, 2]
    extents = bounds[:, 2:] @ transform[:2, :2].T
    return np.hstack([np.minimum(corners, corners + extents), np.abs(extents)])


def validate_annotations(
    name: str, parsed: ParsedAnnotations, *, skip_bad: bool = False
) -> Annotations:
    """Convert boxes to pixels of the upright images, and skip the degenerate ones.

    A box outside its image is an error, or with `skip_bad` is skipped.
    """
    images = parsed.images
    labels = [box.label for image in images for box in image.boxes]
    if not labels:
        raise GlancelabError(" ".join([f"{name}: it holds no boxes.", *parsed.notes]))
    check_label_spelling(name, "labels", labels)
    sizes = parallel_map(lambda image: read_upright_size(image.file), images, chunk_size=64)
    transforms, size_notes = _reconcile_sizes(images, sizes)
    boxes_by_file = defaultdict(list)
    degenerate = []
    outside = []
    for index, (image, size) in enumerate(zip(images, sizes, strict=True)):
        stated_bounds = _get_bounds(image)
        is_valid = _has_area(stated_bounds)
        bounds = np.where(is_valid[:, None], stated_bounds, 0)
        if image.is_normalized:
            bounds = bounds * np.tile(size, 2)
        elif index in transforms:
            bounds = transform_bounds(bounds, transforms[index])
        is_valid &= (bounds[:, 2:] >= 1).all(axis=1)
        visible = np.minimum(bounds[:, :2] + bounds[:, 2:], size) - np.maximum(bounds[:, :2], 0)
        is_inside = (visible > _MIN_VISIBLE_FRACTION * bounds[:, 2:]).all(axis=1)
        for row in np.flatnonzero(~is_valid):
            extent = _format_size(stated_bounds[row, 2:])
            degenerate.append(f"{image.boxes[row].location} ({extent})")
        for row in np.flatnonzero(is_valid & ~is_inside):
            x, y, *extent = stated_bounds[row]
            outside.append(
                f"{image.boxes[row].location}: the box at x={x:g}, y={y:g}, {_format_size(extent)} "
                f"lies outside {image.file.name} ({_format_size(size)})"
            )
        scores = np.array([not box.is_ignored for box in image.boxes])
        boxes = Boxes.from_arrays(bounds, scores, [box.label for box in image.boxes])
        boxes_by_file[image.file].append(boxes[is_valid & is_inside])
    # A majority of faulty boxes indicates other units or another column order.
    if 2 * (len(degenerate) + len(outside)) > len(labels):
        example = outside[0] if outside else f"{degenerate[0]}: the box is under a pixel"
        raise GlancelabError(
            f"{example}. Of {format_count(len(labels), 'box')}, {len(degenerate) + len(outside):,} "
            "cannot be used. Check the units and order of the coordinates."
        )
    if outside and not skip_bad:
        raise GlancelabError(f"{outside[0]}. Correct it, or use {format_option('skip_bad', True)}.")
    notes = [*parsed.notes, *size_notes]
    if parsed.skipped_shapes:
        count = format_count(len(parsed.skipped_shapes), "shape")
        notes.append(f"Skipped {count} without an area: {format_list(parsed.skipped_shapes, 3)}.")
    if degenerate:
        count = format_count(len(degenerate), "degenerate box")
        notes.append(f"Skipped {count}, under a pixel wide or high: {format_list(degenerate)}.")
    if outside:
        notes.append(f"Skipped {format_count(len(outside), 'box')}: {format_list(outside)}.")
    return Annotations(
        name,
        list(boxes_by_file),
        [Boxes.from_parts(parts) for parts in boxes_by_file.values()],
        parsed.image_ids,
        parsed.category_ids,
        {images[index].file: transform for index, transform in transforms.items()},
        tuple(notes),
    )


def _read_orientation(file: Path) -> int:
    with Image.open(file) as image:
        return image.getexif().get(ExifTags.Base.Orientation, 1)


def _get_bounds(image: ImageRecord) -> np.ndarray:
    return np.array([box.bounds for box in image.boxes], float).reshape(-1, 4)


def _has_area(bounds: np.ndarray) -> np.ndarray:
    return np.isfinite(bounds).all(axis=1) & (bounds[:, 2:] > 0).all(axis=1)


def _format_size(size: Size | np.ndarray | list[float]) -> str:
    return f"{size[0]:g}×{size[1]:g}"


def _fits_within(image: ImageRecord, size: Size) -> bool:
    """Whether all boxes end within `size`, with a tolerance for imprecise clicks."""
    bounds = _get_bounds(image)
    bounds = bounds[_has_area(bounds)]
    return bool(np.all(bounds[:, :2] + bounds[:, 2:] <= 1.05 * np.array(size) + 1))


def _has_same_aspect(first: Size, second: Size) -> bool:
    """Whether one size is the other after scaling and rounding to whole pixels."""
    smaller, larger = sorted([first, second], key=max)
    return bool(np.abs(np.multiply(larger, max(smaller) / max(larger)) - smaller).max() <= 1)


def _reconcile_sizes(
    images: list[ImageRecord], sizes: list[tuple[int, int]]
) -> tuple[dict[int, np.ndarray], list[str]]:
    """Return the transform of each image whose stated size differs from its file's, and notes."""
    transforms = {}
    rescaled = []
    rotated = {}
    fits_stored = True
    fits_upright = True
    for index, (image, size) in enumerate(zip(images, sizes, strict=True)):
        stated = image.stated_size
        if stated is None or stated == size:
            continue
        mismatch = (
            f"{image.location} states {_format_size(stated)}, but {image.file.name} is "
            f"{_format_size(size)}"
        )
        to_fractions = np.diag([1 / stated[0], 1 / stated[1], 1])
        to_pixels = np.diag([*size, 1])
        if _has_same_aspect(stated, size) and _fits_within(image, stated):
            transforms[index] = to_pixels @ to_fractions
            rescaled.append(mismatch)
        elif (
            stated == size[::-1] and (orientation := _read_orientation(image.file)) in _UPRIGHT_MAPS
        ):
            transforms[index] = to_pixels @ _UPRIGHT_MAPS[orientation] @ to_fractions
            rotated[index] = f"{mismatch} after its EXIF rotation"
            fits_stored &= _fits_within(image, stated)
            fits_upright &= _fits_within(image, size)
        elif image.boxes:
            cause = "the aspect ratios differ"
            if _has_same_aspect(stated, size):
                cause = "the boxes exceed the stated size"
            raise GlancelabError(
                f"{mismatch}, and {cause}. Use the images that were annotated, or correct the "
                "stated size if the boxes are in this file's pixels."
            )
    notes = []
    if rescaled:
        count = format_count(len(rescaled), "image")
        notes.append(f"Rescaled the boxes of {count} to the file's size. Example: {rescaled[0]}.")
    if not any(images[index].boxes for index in rotated):
        return transforms, notes
    # A converter may state the stored size for boxes that were drawn on the upright image.
    example = next(iter(rotated.values()))
    if fits_stored == fits_upright:
        raise GlancelabError(
            f"{example}. If the boxes were drawn on the upright image, swap the stated width and "
            "height; otherwise remove the image's EXIF orientation tag."
        )
    count = format_count(len(rotated), "image")
    if fits_stored:
        notes.append(f"Rotated the boxes of {count}, which fit only as stored: {example}.")
        return transforms, notes
    notes.append(f"Ignored the stated size of {count}, whose boxes fit only upright: {example}.")
    return {index: transforms[index] for index in transforms.keys() - rotated.keys()}, notes
