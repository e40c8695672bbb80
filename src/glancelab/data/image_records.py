"""Validated images, whose decoded pixels are cached within a memory budget."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from glancelab.compute.context import issue_warning
from glancelab.compute.memo import get_or_compute
from glancelab.compute.workers import map_chunks, parallel_map
from glancelab.data.images import ImageSource, as_float, as_grey, decode_image, rescale_image
from glancelab.data.signatures import SIGNATURE, compute_signature
from glancelab.errors import GlancelabError, ImageError, format_count
from glancelab.validation.options import format_option

# A large image is downsampled once, for all models, to a longer side of 1 to 2 times this.
DECODED_LONG_SIDE = 640
# Images beyond this many bytes of pixels are decoded again on each use, which bounds memory.
MAX_CACHED_BYTES = 400 * 2**20


@dataclass(frozen=True, eq=False)
class ImageRecord:
    """A readable image.

    Attributes
    ----------
    source : path, ndarray or PIL.Image.Image
        What the pixels are decoded from.
    name : str
        The path, or "image N" for the Nth in-memory image of a sequence.
    digest : str
        A hash of the pixels, which does not depend on the file format or the type of `source`.
    cached_pixels : ndarray or None
        The decoded pixels, if they fit in the memory budget. Use `pixels` to read them.
    """

    source: ImageSource = field(repr=False)
    name: str
    digest: str
    cached_pixels: np.ndarray | None = field(default=None, repr=False)

    def _decode_again(self) -> np.ndarray:
        pixels = _decode_downsampled(self.source)
        if _compute_digest(pixels) != self.digest:
            raise ImageError(f"{self.name}: it is no longer the image that was read at the start")
        return pixels

    def get_decoded_pixels(self) -> np.ndarray:
        """Return the pixels as decoded: uint8 where that is lossless, or else float32."""
        if self.cached_pixels is not None:
            return self.cached_pixels
        return get_or_compute(("pixels", self.digest), self._decode_again)

    @cached_property
    def signature(self) -> np.ndarray:
        """The summary from which copies of this image are recognized; see `data.signatures`."""
        return compute_signature(self.get_decoded_pixels(), self.digest)

    def get_cache_content(self) -> tuple[str, str]:
        """Return the values that represent this image in a cache key."""
        return self.name, self.digest

    def __reduce__(self) -> tuple[type[ImageRecord], tuple[object, ...]]:
        """Pickle an image file as its absolute path, without its pixels."""
        if isinstance(self.source, str | os.PathLike):
            return ImageRecord, (str(Path(self.source).absolute()), self.name, self.digest)
        return ImageRecord, (self.source, self.name, self.digest, self.cached_pixels)

    def pixels(self, *, grey: bool = False, sides: tuple[int, int] | None = None) -> np.ndarray:
        """Return the pixels as float32 from 0 to 1.

        Parameters
        ----------
        grey : bool, default=False
            Whether to convert colour to luma.
        sides : (int, int), optional
            The minimum and maximum length of the longer side, in pixels. An image outside this
            range is rescaled.

        Returns
        -------
        ndarray of shape (height, width) or (height, width, 3)
            The longer side is under 1,280 pixels unless `sides` enlarges it.
        """
        pixels = self.get_decoded_pixels()
        pixels = as_grey(pixels) if grey else as_float(pixels)
        if sides is None:
            return pixels
        min_side, max_side = sides
        long_side = max(pixels.shape[:2])
        return rescale_image(pixels, min(max(long_side, min_side), max_side) / long_side)


Images = Iterable[ImageSource | ImageRecord]


def compute_signatures(images: Sequence[ImageRecord]) -> np.ndarray:
    """Return an (n_images,) array of dtype `SIGNATURE`. Each record caches its signature."""
    return np.array(parallel_map(lambda image: image.signature, images, chunk_size=16), SIGNATURE)


def iterate_decoded_pixels(images: Sequence[ImageRecord]) -> Iterator[np.ndarray]:
    """Yield each image's `get_decoded_pixels`. Workers decode a few images ahead."""

    def decode_rows(rows: slice) -> list[np.ndarray]:
        return [image.get_decoded_pixels() for image in images[rows]]

    is_decoded = all(image.cached_pixels is not None for image in images)
    for arrays in map_chunks(decode_rows, len(images), len(images) if is_decoded else 8):
        yield from arrays


def _has_equal_channels(pixels: np.ndarray) -> bool:
    return all(np.array_equal(pixels[..., 0], pixels[..., channel]) for channel in (1, 2))


def _decode_downsampled(source: ImageSource) -> np.ndarray:
    pixels = decode_image(source, long_side=DECODED_LONG_SIDE)
    # The middle row alone identifies most colour images.
    middle_row = pixels[len(pixels) // 2]
    if pixels.ndim == 3 and _has_equal_channels(middle_row) and _has_equal_channels(pixels):
        pixels = pixels[..., 0]
    return np.ascontiguousarray(pixels)


def _open_image(source: ImageSource | ImageRecord, index: int) -> ImageRecord | str:
    """Return the record of `source`, or the error message if it is unreadable."""
    if isinstance(source, ImageRecord):
        return source
    is_path = isinstance(source, str | os.PathLike)
    name = str(source) if is_path else f"image {index}"
    try:
        pixels = _decode_downsampled(source)
    except ImageError as error:
        return str(error) if is_path else f"{name}: {error}"
    return ImageRecord(source, name, _compute_digest(pixels), pixels)


def _compute_digest(pixels: np.ndarray) -> str:
    digest = hashlib.sha256(repr(pixels.shape).encode())
    digest.update(pixels.data)
    return digest.hexdigest()[:32]


def _check_is_sequence(images: Images) -> None:
    """Reject a single image, which would otherwise be iterated as rows or characters."""
    is_grey_array = isinstance(images, np.ndarray) and images.ndim == 2 and images.shape[1] > 1
    if isinstance(images, str | os.PathLike | Image.Image | ImageRecord) or is_grey_array:
        raise GlancelabError("Expected a sequence of images; put a single one in a list.")
    if isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[2] in (3, 4):
        raise GlancelabError(
            f"An array of shape {images.shape} looks like one colour image; put it in a list."
        )


def _report_unreadable(errors: list[str], image_count: int, skip_bad: bool) -> None:
    summary = f"{format_count(len(errors), 'image')} cannot be read: {'; '.join(errors)}"
    if len(errors) == image_count:
        raise ImageError(f"{summary}.")
    if not skip_bad:
        option = format_option("skip_bad", True)
        raise ImageError(f"{summary}. Repair or remove them, or use {option}.")
    issue_warning(f"{summary}. Skipped.")


def try_open_images(images: Images, *, skip_bad: bool = False) -> list[ImageRecord | None]:
    """Decode every image in one pass.

    One `ImageError` names all unreadable images. With `skip_bad`, they become None instead.
    """
    _check_is_sequence(images)
    sources = list(images)
    if all(isinstance(source, ImageRecord) for source in sources):
        return sources  # type: ignore[return-value]

    def open_rows(rows: slice) -> list[ImageRecord | str]:
        return [_open_image(sources[index], index) for index in range(rows.start, rows.stop)]

    records: list[ImageRecord | None] = []
    errors = []
    free_bytes = MAX_CACHED_BYTES
    chunk_size = 16 if len(sources) > 256 else 1
    for results in map_chunks(open_rows, len(sources), chunk_size, "Reading images"):
        for result in results:
            if isinstance(result, str):
                errors.append(result)
                records.append(None)
                continue
            if result.cached_pixels is not None:
                free_bytes -= result.cached_pixels.nbytes
            records.append(result if free_bytes >= 0 else replace(result, cached_pixels=None))
    if errors:
        _report_unreadable(errors, len(sources), skip_bad)
    return records


def open_images(images: Images, *, skip_bad: bool = False) -> list[ImageRecord]:
    """Return the records of the readable images, in order. See `try_open_images`."""
    results = try_open_images(images, skip_bad=skip_bad)
    records = [record for record in results if record is not None]
    if not records:
        raise GlancelabError("No images were given.")
    return records
