"""Object detection with a whole-image classifier, applied to sliding windows or to segments."""

import cv2
import numpy as np
lazy from scipy import ndimage
lazy from skimage.segmentation import felzenszwalb

from glancelab.data.boxes import Boxes, is_background, suppress_non_maxima
from glancelab.data.image_records import open_images
from glancelab.data.images import rescale_image
from glancelab.models.base import ImageModel
from glancelab.models.protocols import can_locate

# The windows' sides, as fractions of the image's shorter side.
_WINDOW_FRACTIONS = (1.0, 0.7, 0.5, 0.35)
_MAX_WINDOWS_PER_AXIS = 24
_MAX_CLASSIFIED_SIDE = 640
_MAX_SEGMENTED_SIDE = 320
_MAX_SEGMENTS = 40


def _limit_longer_side(pixels: np.ndarray, max_side: int) -> np.ndarray:
    return rescale_image(pixels, min(max_side / max(pixels.shape[:2]), 1))


def _classify_crops(model: ImageModel, crops: list[np.ndarray], bounds: np.ndarray) -> Boxes:
    """Score each crop by its best class's margin over the background, or else the runner-up."""
    scores = model.class_scores(open_images(crops))
    is_background_class = is_background(model.classes_)
    object_scores = scores[:, ~is_background_class]
    if is_background_class.any():
        reference_scores = scores[:, is_background_class][:, 0]
    else:
        reference_scores = np.sort(object_scores, axis=1)[:, -2]
    labels = model.classes_[~is_background_class][object_scores.argmax(axis=1)].tolist()
    return Boxes.from_arrays(bounds, object_scores.max(axis=1) - reference_scores, labels)


def _compute_window_offsets(length: int, side: int) -> np.ndarray:
    """Return evenly spaced offsets on an axis of `length`, about a third of `side` apart."""
    max_offset = length - side
    step_count = -(-3 * max_offset // side)
    offsets = np.linspace(0, max_offset, min(step_count + 1, _MAX_WINDOWS_PER_AXIS))
    return offsets.round().astype(int)


def _classify_windows(model: ImageModel, pixels: np.ndarray, min_score: float) -> Boxes:
    resized = _limit_longer_side(pixels, _MAX_CLASSIFIED_SIDE)
    height, width = resized.shape[:2]
    sides = {max(round(fraction * min(height, width)), 1) for fraction in _WINDOW_FRACTIONS}
    bounds = [
        (x, y, side, side)
        for side in sides
        for y in _compute_window_offsets(height, side)
        for x in _compute_window_offsets(width, side)
    ]
    crops = [resized[y : y + side, x : x + side] for x, y, side, _ in bounds]
    scale = np.divide(pixels.shape[1::-1], (width, height))
    boxes = _classify_crops(model, crops, np.array(bounds) * np.tile(scale, 2))
    return suppress_non_maxima(boxes[boxes.scores > min_score])


def locate_objects(model: ImageModel, pixels: np.ndarray, min_score: float) -> Boxes:
    """Return the boxes above `min_score`, from the model's `locate` or from sliding windows."""
    if can_locate(model):
        return model.locate_objects(pixels, min_score)
    return _classify_windows(model, pixels, min_score)


def classify_segments(model: ImageModel, pixels: np.ndarray) -> tuple[Boxes, np.ndarray]:
    """Return a box for each segment, best first, and a map with n + 1 on the pixels of box n."""
    resized = _limit_longer_side(pixels, _MAX_SEGMENTED_SIDE)
    min_area = resized.shape[0] * resized.shape[1] // _MAX_SEGMENTS
    segments = felzenszwalb(resized, scale=200, sigma=0.8, min_size=min_area)
    segments = cv2.resize(
        segments.astype(np.uint8) + 1, pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST
    )
    crops = []
    bounds = []
    for segment_id, (rows, columns) in enumerate(ndimage.find_objects(segments), 1):
        crop = pixels[rows, columns].copy()
        is_inside = segments[rows, columns] == segment_id
        crop[~is_inside] = crop[is_inside].mean(axis=0)
        crops.append(_limit_longer_side(crop, _MAX_CLASSIFIED_SIDE))
        bounds.append((columns.start, rows.start, *crop.shape[1::-1]))
    boxes = _classify_crops(model, crops, np.array(bounds))
    order = np.argsort(-boxes.scores, kind="stable")
    rank_by_segment_id = np.append(0, np.argsort(order) + 1).astype(np.uint8)
    return boxes[order], rank_by_segment_id[segments]
