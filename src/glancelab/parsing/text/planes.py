"""The grey images, with dark ink, in which text is sought."""

import cv2
import numpy as np

from glancelab.data.images import as_bytes, as_grey

# Text is sought at this multiple of the working resolution, which separates small letters.
MAGNIFICATION = 2
# A chroma channel with a smaller range, in grey levels, cannot hold legible text.
_MIN_CHROMA_RANGE = 60


def magnify_image(source: np.ndarray, working_shape: tuple[int, ...]) -> np.ndarray:
    """Return `source`, which may be larger than `working_shape`, at the resolution for text."""
    size = MAGNIFICATION * np.array(working_shape[1::-1])
    method = cv2.INTER_AREA if source.shape[1] > size[0] else cv2.INTER_CUBIC
    return cv2.resize(source, size, interpolation=method)


def make_luma_planes(pixels: np.ndarray) -> list[np.ndarray]:
    """Return the luma and its inverse, as uint8."""
    luma = as_bytes(as_grey(pixels))
    return [luma, ~luma]


def make_chroma_planes(pixels: np.ndarray) -> list[np.ndarray]:
    """Return the red and blue difference channels and their inverses, as uint8."""
    if pixels.ndim == 2:
        return []
    channels = cv2.split(cv2.cvtColor(as_bytes(pixels), cv2.COLOR_RGB2YCrCb))[1:]
    varied = [channel for channel in channels if np.ptp(channel) >= _MIN_CHROMA_RANGE]
    return [*varied, *(~channel for channel in varied)]
