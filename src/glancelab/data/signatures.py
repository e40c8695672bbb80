"""A 1.2 kB summary of an image, from which `evaluation.duplicates` recognizes its copies.

Model files store signatures, so `SIGNATURE` and the way it is computed are part of their format.
"""

import cv2
import numpy as np
from PIL import Image

from glancelab.data.images import as_bytes, as_float, as_grey

THUMBNAIL_SIDE = 32
_CHROMA_SIDE = 8
SIGNATURE = np.dtype(
    [
        ("digest", "S32"),
        # Height and width, in pixels.
        ("shape", "<u4", 2),
        # Luma, stretched to 0..255. A signature whose `luma_range` is 0 matches only by digest.
        ("thumbnail", "u1", (THUMBNAIL_SIDE, THUMBNAIL_SIDE)),
        # The thumbnail's mean and peak-to-peak range before stretching, where white is 1.
        ("luma_mean", "<f4"),
        ("luma_range", "<f4"),
        # Cr and Cb in 8-bit levels; all zero for a grey image.
        ("chroma", "i1", (_CHROMA_SIDE, _CHROMA_SIDE, 2)),
        ("background", "u1"),
    ]
)
# Values of `background`: none is uniform; uniform; uniform and free of compression noise.
TEXTURED, UNIFORM, NOISELESS = range(3)
_MIN_BACKGROUND_FRACTION = 0.4
# Of the pixels that are not at the background's level, the fraction that may be near that level.
_MAX_NOISE_FRACTION = 0.15


def compute_signature(pixels: np.ndarray, digest: str) -> np.ndarray:
    """Summarize one image.

    Parameters
    ----------
    pixels : ndarray of shape (height, width) or (height, width, 3)
        uint8, or float32 from 0 to 1.
    digest : str
        The hash of `pixels`.

    Returns
    -------
    ndarray of shape () and dtype `SIGNATURE`
    """
    luma = as_grey(pixels)
    # Pillow's filter is anti-aliased. An area average depends on the size of the source's pixels.
    thumbnail_size = (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    # `Image.fromarray` would first fill the image while it holds the GIL.
    image = Image.new("F", luma.shape[::-1], None)
    image.frombytes(luma.data)
    thumbnail = np.asarray(image.resize(thumbnail_size, Image.Resampling.BILINEAR))
    signature = np.zeros((), SIGNATURE)
    signature["digest"] = digest
    signature["shape"] = luma.shape
    signature["thumbnail"] = np.rint(cv2.normalize(thumbnail, None, 0, 255, cv2.NORM_MINMAX))
    signature["luma_mean"] = thumbnail.mean()
    signature["luma_range"] = np.ptp(thumbnail)
    signature["background"] = _classify_background(luma)
    if pixels.ndim == 3:
        colours = cv2.resize(pixels, (_CHROMA_SIDE, _CHROMA_SIDE), interpolation=cv2.INTER_AREA)
        chroma = cv2.cvtColor(as_float(colours), cv2.COLOR_RGB2YCrCb)[..., 1:] - 0.5
        signature["chroma"] = np.rint(254 * chroma)
    return signature


def make_digest_signatures(digests: np.ndarray) -> np.ndarray:
    """Return (images,) signatures that match only images with exactly these `digests`."""
    signatures = np.zeros(len(digests), SIGNATURE)
    signatures["digest"] = digests
    return signatures


def _classify_background(luma: np.ndarray) -> int:
    levels = as_bytes(luma[::2, ::2])
    counts = cv2.calcHist([levels], [0], None, [256], [0, 256]).ravel().astype(np.int64)
    mode = counts.argmax()
    distances = np.abs(np.arange(256) - mode)
    if counts[distances <= 2].sum() < _MIN_BACKGROUND_FRACTION * levels.size:
        return TEXTURED
    noise_count = counts[distances <= 6].sum() - counts[mode]
    is_noisy = noise_count > _MAX_NOISE_FRACTION * (levels.size - counts[mode])
    return UNIFORM if is_noisy else NOISELESS
