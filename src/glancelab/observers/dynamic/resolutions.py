"""An image at the coarse, medium and fine resolution."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from glancelab.compute.memo import get_or_compute
from glancelab.compute.workers import parallel_map
from glancelab.data.image_records import ImageRecord, open_images
from glancelab.data.images import as_bytes, rescale_image
from glancelab.observers.dynamic.displays import FINE, RESOLUTION_SIDES

COARSE = 0
# The coarse stage adapts to the image's contrast, by at most this factor.
_MAX_CONTRAST_GAIN = 4.0
_IMAGES_PER_TASK = 16


def _normalize_contrast(pixels: np.ndarray) -> np.ndarray:
    """Stretch `pixels` toward the range 0 to 1, keeping a uniform image unchanged."""
    darkest = pixels.min()
    contrast = pixels.max() - darkest
    gain = min(1 / max(contrast, 1e-6), _MAX_CONTRAST_GAIN)
    offset = darkest * (1 - gain * contrast) / max(1 - contrast, 1e-6)
    return np.clip(offset + gain * (pixels - darkest), 0, 1)


def _filter_image(image: ImageRecord, resolution: int) -> np.ndarray:
    pixels = image.pixels(grey=resolution == COARSE)
    height, width = pixels.shape[:2]
    factor = RESOLUTION_SIDES[resolution] / np.sqrt(height * width)
    reduced = rescale_image(pixels, factor) if factor < 1 else pixels
    if resolution == COARSE:
        reduced = _normalize_contrast(reduced)
    enlarged = cv2.resize(reduced, (width, height), interpolation=cv2.INTER_CUBIC)
    return as_bytes(np.clip(enlarged, 0, 1))


def filter_images(images: Sequence[ImageRecord], resolution: int) -> list[ImageRecord]:
    """Return `images` at their own size, without the detail that `resolution` lacks.

    The coarse resolution is also grey and normalized in contrast.
    """
    if resolution == FINE:
        return list(images)

    def get_filtered(image: ImageRecord) -> np.ndarray:
        key = ("resolution", resolution, image.digest)
        return get_or_compute(key, partial(_filter_image, image, resolution))

    return open_images(parallel_map(get_filtered, images, chunk_size=_IMAGES_PER_TASK))
