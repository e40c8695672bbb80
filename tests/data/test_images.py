import struct

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms
from samples import get_reference_path, make_grating, save_image

import glancelab as gl
from glancelab.data import image_records
from glancelab.data.image_records import open_images
from glancelab.errors import GlancelabError, ImageError

UPRIGHT = np.arange(0, 240, 10, dtype=np.uint8).reshape(4, 6)
# How each EXIF orientation stores an upright image, from the standard's table.
STORED_BY_ORIENTATION = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.T,
    6: np.rot90(UPRIGHT),
    7: UPRIGHT[::-1, ::-1].T,
    8: np.rot90(UPRIGHT, -1),
}


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("orientation", STORED_BY_ORIENTATION)
def test_every_exif_orientation_loads_upright(tmp_path, orientation, bits, suffix):
    exif = Image.Exif()
    exif[274] = orientation
    pixels = STORED_BY_ORIENTATION[orientation] * (np.uint16(257) if bits == 16 else np.uint8(1))
    path = save_image(tmp_path / f"a.{suffix}", pixels, exif=exif)
    np.testing.assert_allclose(gl.read_image(path), UPRIGHT / 255, atol=1e-6)
    with Image.open(path) as opened:
        np.testing.assert_allclose(gl.read_image(opened), UPRIGHT / 255, atol=1e-6)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "ppm", "bmp", "gif", "webp", "heic"])
def test_every_format_decodes_to_its_pixels(tmp_path, suffix):
    gl.read_image(UPRIGHT)  # Registers HEIC with Pillow, for writing.
    y, x = np.indices((48, 64))
    colour = np.dstack([4 * x, 5 * y, 255 - 4 * x]).astype(np.uint8)
    image = gl.read_image(save_image(tmp_path / f"a.{suffix}", colour))
    assert image.dtype == np.float32
    assert np.abs(image - colour / 255).mean() < 0.025


def test_transparent_pixels_are_blended_onto_mid_grey(tmp_path, rng):
    first = rng.integers(0, 256, (8, 8, 4), dtype=np.uint8)
    first[:4, :, 3] = 0
    second = first.copy()
    second[:4, :, :3] = 7
    a, b = (gl.read_image(save_image(tmp_path / "a.png", pixels)) for pixels in (first, second))
    np.testing.assert_array_equal(a, b)
    alpha = first[..., 3:] / 255
    np.testing.assert_allclose(a, (first[..., :3] * alpha + 128 * (1 - alpha)) / 255, atol=1 / 255)


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_sixteen_bits_are_scaled_not_clipped(tmp_path, suffix):
    ramp = np.linspace(0, 65535, 300).astype(np.uint16).reshape(10, 30)
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), ramp)
    np.testing.assert_allclose(gl.read_image(tmp_path / f"a.{suffix}"), ramp / 65535, atol=1e-6)


def test_a_colour_profile_is_applied(tmp_path):
    """An sRGB profile whose red and green primaries are exchanged maps red to green."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"TEMP").replace(b"gXYZ", b"rXYZ").replace(b"TEMP", b"gXYZ")
    red = np.full((4, 4, 3), (255, 0, 0), np.uint8)
    image = gl.read_image(save_image(tmp_path / "a.png", red, icc_profile=swapped))
    np.testing.assert_allclose(image[0, 0], (0, 1, 0), atol=0.02)
    levels = np.dstack([UPRIGHT, UPRIGHT[::-1], UPRIGHT // 3])
    tagged = gl.read_image(save_image(tmp_path / "b.png", levels, icc_profile=profile))
    np.testing.assert_array_equal(np.rint(tagged * 255), levels)


def test_reference_files_agree_with_opencv():
    directory = get_reference_path("image-formats")
    for path in sorted(directory.iterdir()):
        pixels = gl.read_image(path)
        assert pixels.dtype == np.float32 and 0 <= pixels.min() <= pixels.max() <= 1
        if path.name.startswith("basn"):
            raw = np.atleast_3d(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))
            expected = raw / np.iinfo(raw.dtype).max
            if expected.shape[2] == 4:
                expected = expected[..., :3] * expected[..., 3:] + 128 / 255 * (
                    1 - expected[..., 3:]
                )
            assert np.abs(np.atleast_3d(pixels) - expected[..., ::-1]).max() < 2.5 / 255, path.name
    upright, *rotated_images = (gl.read_image(directory / f"Landscape_{n}.jpg") for n in (1, 3, 6))
    assert all(np.abs(image - upright).mean() < 0.02 for image in rotated_images)


@pytest.mark.parametrize("shape", [(40, 50), (1400, 1500)])
def test_file_pil_image_and_arrays_have_the_same_digest(tmp_path, shape):
    pixels = make_grating(30, 0, shape)
    path = save_image(tmp_path / "a.png", pixels)
    sources = [path, str(path), Image.open(path), pixels, pixels / 255, np.dstack([pixels] * 3)]
    assert len({record.digest for record in open_images(sources)}) == 1


def test_images_beyond_the_memory_budget_are_decoded_again(image_directory, monkeypatch):
    paths = sorted(image_directory.rglob("*.png"))
    cached_records = open_images(paths)
    monkeypatch.setattr(image_records, "MAX_CACHED_BYTES", 3 * 64 * 64)
    limited_records = open_images(paths)
    assert sum(record.cached_pixels is not None for record in limited_records) == 3
    np.testing.assert_array_equal(limited_records[-1].pixels(), cached_records[-1].pixels())


def test_all_unreadable_images_are_named_at_once(tmp_path):
    good = save_image(tmp_path / "good.jpg", make_grating(0, 0))
    (tmp_path / "cut.jpg").write_bytes(good.read_bytes()[:900])
    (tmp_path / "text.png").write_text("not an image")
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 54, 54, 40, 30000, 30000, 1, 24)
    (tmp_path / "huge.bmp").write_bytes(header)
    paths = [
        tmp_path / name for name in ("cut.jpg", "good.jpg", "text.png", "missing.png", "huge.bmp")
    ]
    with pytest.raises(
        ImageError, match=r"4 images.*cut.*text.*missing.*megapixels.*skip_bad=True"
    ):
        open_images(paths)
    with pytest.warns(gl.GlancelabWarning, match="Skipped"):
        assert [record.source for record in open_images(paths, skip_bad=True)] == [good]


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        ([np.full((8, 8), 200.0)], "between 0 and 1"),
        ([np.full((8, 8), np.nan)], "NaN"),
        ([np.zeros((3, 8, 8))], "shape"),
        ([None], "NoneType"),
        ("a.png", "in a list"),
        (np.zeros((8, 8, 3)), "in a list"),
        ([], "No images"),
    ],
)
def test_invalid_image_input_names_the_cause(images, cause):
    with pytest.raises(GlancelabError, match=cause):
        open_images(images)


@pytest.mark.parametrize("shape", [(5, 7, 3), (131, 97, 3)])
def test_colour_pixels_are_decoded_exactly(tmp_path, rng, shape):
    expected = rng.integers(0, 256, shape, np.uint8)
    Image.fromarray(expected).save(tmp_path / "colour.png")
    np.testing.assert_array_equal(np.rint(255 * gl.read_image(tmp_path / "colour.png")), expected)
