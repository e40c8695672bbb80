"""Decoding of files, PIL images and arrays to upright sRGB or grey pixels, and conversions."""

import io
import os
from collections.abc import Callable, Mapping
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageChops, ImageCms, ImageOps, PngImagePlugin, UnidentifiedImageError

from glancelab.data import output_kinds
from glancelab.data.outputs import atomic_write
from glancelab.data.paths import PathLike
from glancelab.errors import ImageError

pillow_heif.register_heif_opener(thumbnails=False)

ImageSource = PathLike | np.ndarray | Image.Image

_SUFFIXES_BY_FORMAT = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
    "TIFF": (".tif", ".tiff"),
    "PPM": (".pgm", ".ppm", ".pbm", ".pnm"),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "WEBP": (".webp",),
    "HEIF": (".heic", ".heif"),
}
_FORMATS = tuple(_SUFFIXES_BY_FORMAT)
SUFFIXES = frozenset(suffix for suffixes in _SUFFIXES_BY_FORMAT.values() for suffix in suffixes)

_TIFF_BITS_PER_SAMPLE = 258
_TIFF_PHOTOMETRIC = 262
_EXIF_ORIENTATION = 274
# The EXIF orientations that exchange width and height.
_TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)
# For a smaller image, the calls in `_copy_to_array` hold the GIL longer than packing does.
_MIN_PASTED_PIXELS = 2**13

# Transparency is blended onto mid-grey, on which both black and white shapes are visible.
BACKGROUND_LEVEL = 128


def read_image(source: ImageSource, *, grey: bool = False) -> np.ndarray:
    """Read an image as upright float32 pixels from 0 to 1.

    Colour profiles are converted to sRGB, transparency is blended onto mid-grey, and an
    animation or stack gives its first frame.

    Parameters
    ----------
    source : str, path, ndarray or PIL.Image.Image
        A JPEG, PNG, TIFF, PGM, BMP, GIF, WebP or HEIC file, or an image in memory. An array has
        shape (height, width) or (height, width, 1, 3 or 4 channels). White is 1 for floats, 65535
        for uint16, and 255 for other integers.
    grey : bool, default=False
        Whether to convert colour to Rec. 601 luma.

    Returns
    -------
    ndarray of shape (height, width) or (height, width, 3)

    Raises
    ------
    GlancelabError
        If the image is missing, damaged, too large or has values outside its range.

    Examples
    --------
    >>> read_image(np.array([[0, 255]], np.uint8))
    array([[0., 1.]], dtype=float32)
    """
    pixels = as_float(decode_image(source))
    return as_grey(pixels) if grey else pixels


def write_image(path: PathLike, pixels: np.ndarray) -> None:
    """Write pixels in [0, 1] as an 8-bit PNG."""
    metadata = PngImagePlugin.PngInfo()
    for key, value in output_kinds.PNG_METADATA.items():
        metadata.add_text(key, value)
    with atomic_write(path, output_kinds.IMAGE) as file:
        Image.fromarray(as_bytes(pixels)).save(file, "PNG", compress_level=3, pnginfo=metadata)


def as_float(pixels: np.ndarray) -> np.ndarray:
    """Return uint8 pixels as float32 in [0, 1], and others unchanged."""
    if pixels.dtype == np.uint8:
        return np.divide(pixels, np.float32(255), dtype=np.float32)
    return pixels


def as_bytes(pixels: np.ndarray) -> np.ndarray:
    """Return pixels in [0, 1] rounded to uint8, and uint8 pixels unchanged."""
    if pixels.dtype == np.uint8:
        return pixels
    return np.rint(np.clip(pixels, 0, 1) * 255).astype(np.uint8)


def as_grey(pixels: np.ndarray) -> np.ndarray:
    """Return the Rec. 601 luma, as contiguous float32."""
    pixels = np.ascontiguousarray(as_float(pixels), dtype=np.float32)
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def rescale_image(pixels: np.ndarray, factor: float) -> np.ndarray:
    """Resize by `factor`: with area averaging to shrink, and bilinearly to enlarge."""
    height, width = (max(1, round(side * factor)) for side in pixels.shape[:2])
    if (height, width) == pixels.shape[:2]:
        return pixels
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    return cv2.resize(pixels, (width, height), interpolation=method)


def rescale_to_area(grey: np.ndarray, side: float) -> np.ndarray:
    """Rescale to an area of `side`² pixels. An aspect ratio above 8 counts as 8."""
    return rescale_image(grey, side / max(grey.size, max(grey.shape) ** 2 / 8) ** 0.5)


def decode_image(source: ImageSource, *, long_side: int | None = None) -> np.ndarray:
    """Return the pixels as uint8 where that is lossless, or else as float32 in [0, 1].

    With `long_side`, the image is downsampled by the largest integer factor that leaves its
    longer side at least that long.
    """
    if isinstance(source, np.ndarray):
        return _convert_pixels(_convert_array(source), long_side)
    if isinstance(source, Image.Image):
        return _convert_pixels(source.copy() if source.getexif() else source, long_side)
    if not isinstance(source, str | os.PathLike):
        raise ImageError(f"expected a path, an array or a PIL image, not {type(source).__name__}")
    return _read_from_file(source, lambda image: _convert_pixels(image, long_side))


def _get_upright_size(image: Image.Image) -> tuple[int, int]:
    # Pillow applies a TIFF's orientation to its size already.
    if (
        image.format != "TIFF"
        and image.getexif().get(_EXIF_ORIENTATION) in _TRANSPOSING_ORIENTATIONS
    ):
        return image.height, image.width
    return image.size


def read_upright_size(source: ImageSource) -> tuple[int, int]:
    """Return the upright width and height in pixels, without decoding the image."""
    if isinstance(source, np.ndarray):
        return source.shape[1], source.shape[0]
    if isinstance(source, Image.Image):
        return _get_upright_size(source)
    return _read_from_file(source, _get_upright_size)


def _get_alpha_channel(image: Image.Image) -> np.ndarray | None:
    if not image.has_transparency_data:
        return None
    return np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))[..., 3]


def read_alpha_channel(source: ImageSource) -> np.ndarray | None:
    """Return the upright (height, width) alpha channel, or None if it is absent or constant."""
    if isinstance(source, np.ndarray):
        alpha = source[..., 3] if source.shape[2:] == (4,) else None
    elif isinstance(source, Image.Image):
        alpha = _get_alpha_channel(source)
    else:
        alpha = _read_from_file(source, _get_alpha_channel)
    return alpha if alpha is not None and alpha.min() < alpha.max() else None


def _read_from_file[Result](source: PathLike, read: Callable[[Image.Image], Result]) -> Result:
    """Return `read(image)` for an image file, or raise `ImageError` with the cause."""
    try:
        with Image.open(Path(source), formats=_FORMATS) as image:
            return read(image)
    except UnidentifiedImageError:
        cause = "not a JPEG, PNG, TIFF, PGM, BMP, GIF, WebP or HEIC image"
    except Image.DecompressionBombError:
        cause = f"over the limit of {2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6} megapixels"
    except Exception as error:  # Decoders raise many kinds of exception on damaged files.
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
    raise ImageError(f"{source}: {cause}")


def _convert_pixels(image: Image.Image | np.ndarray, long_side: int | None) -> np.ndarray:
    if isinstance(image, Image.Image) and image.mode[0] in "IF":
        image = _convert_high_bit_depth(image)
    size = image.shape[:2] if isinstance(image, np.ndarray) else image.size
    factor = max(1, max(size) // long_side) if long_side else 1
    if isinstance(image, np.ndarray):
        return rescale_image(image, 1 / factor)
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    profile = image.info.get("icc_profile")
    is_grey = image.mode in ("1", "L", "LA")
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if is_grey else "RGBA")
    elif image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("L" if is_grey else "RGB")
    if factor > 1:
        image = image.reduce(factor)
    if image.mode.endswith("A"):
        alpha = image.getchannel("A")
        image = image.convert(image.mode[:-1])
    image = _convert_to_srgb(image, profile, "L" if is_grey else "RGB")
    if alpha is not None:
        background = Image.new("L", image.size, BACKGROUND_LEVEL).convert(image.mode)
        image = Image.composite(image, background, alpha)
    return _copy_to_array(image)


def _copy_to_array(image: Image.Image) -> np.ndarray:
    """Return `np.asarray(image)`, which for colour would pack the pixels while it holds the GIL."""
    if image.mode != "RGB" or image.width * image.height < _MIN_PASTED_PIXELS:
        return np.asarray(image)
    # Pillow stores RGB in four bytes per pixel. `Image.paste` would detach `target` from `padded`.
    padded = np.empty((image.height, image.width, 4), np.uint8)
    target = Image.frombuffer("RGBX", image.size, padded, "raw", "RGBX", 0, 1)
    target.im.paste(image.im, (0, 0, *image.size))
    pixels = cv2.cvtColor(padded, cv2.COLOR_RGBA2RGB)
    pixels.flags.writeable = False
    return pixels


def _convert_to_srgb(image: Image.Image, profile: bytes | None, mode: str) -> Image.Image:
    if profile:
        try:
            embedded = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            srgb = ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(image, embedded, srgb, outputMode="RGB") or image
            # A file that is already sRGB, but for rounding, keeps its exact levels.
            if np.max(ImageChops.difference(converted, image.convert("RGB")).getextrema()) > 1:
                image = converted
        except OSError, ImageCms.PyCMSError:
            pass  # Like image viewers, ignore a profile that is invalid for the pixels.
    return image if image.mode == mode else image.convert(mode)


def _convert_high_bit_depth(image: Image.Image) -> np.ndarray:
    """Scale grey of more than 8 bits to [0, 1]. Pillow's conversions would clip it."""
    tags: Mapping[int, tuple[int, ...]] = getattr(image, "tag_v2", {})
    bits = tags.get(_TIFF_BITS_PER_SAMPLE, (16,))[0]
    white_is_zero = tags.get(_TIFF_PHOTOMETRIC) == 0
    values = np.asarray(ImageOps.exif_transpose(image))
    white_level = 1 if image.mode == "F" else 2 ** min(bits, 16) - 1
    pixels = _clip_to_unit_range(values.astype(np.float32) / np.float32(white_level), white_level)
    if "transparency" in image.info:
        pixels[values == image.info["transparency"]] = BACKGROUND_LEVEL / 255
    return 1 - pixels if white_is_zero else pixels


def _clip_to_unit_range(pixels: np.ndarray, white_level: int) -> np.ndarray:
    """Clip rounding errors to [0, 1], and reject values that lie further outside."""
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite([low, high]).all():
        raise ImageError("its pixels include NaN or infinity")
    if low < -1e-3 or high > 1 + 1e-3:
        raise ImageError(
            f"its values run from {low * white_level:.4g} to {high * white_level:.4g}; "
            f"scale them to lie between 0 and {white_level}"
        )
    return np.clip(pixels, 0, 1)


def _convert_array(array: np.ndarray) -> Image.Image | np.ndarray:
    """Validate an array. Return a PIL image if it fits 8 bits, or else float32 pixels."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.size == 0 or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise ImageError(f"its shape is {array.shape}, not (H, W), (H, W, 3) or (H, W, 4)")
    if array.dtype == np.uint8:
        return Image.fromarray(array)
    if array.dtype.kind not in "buif":
        raise ImageError(f"it holds {array.dtype}, not numbers")
    white_level = 1
    if array.dtype.kind in "ui":
        white_level = 65535 if array.dtype == np.uint16 else 255
    pixels = _clip_to_unit_range(
        array.astype(np.float32, order="C") / np.float32(white_level), white_level
    )
    levels = as_bytes(pixels)
    # An array read from an 8-bit file must decode to exactly the same pixels as the file.
    if np.abs(as_float(levels) - pixels).max() < 1e-6:
        return Image.fromarray(levels)
    if pixels.ndim == 3 and pixels.shape[2] == 4:
        alpha = pixels[..., 3:]
        return pixels[..., :3] * alpha + np.float32(BACKGROUND_LEVEL / 255) * (1 - alpha)
    return pixels
