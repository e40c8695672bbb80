"""Classes of tiles, cut from the photographs that are installed with scikit-image."""

from itertools import product
from pathlib import Path

import numpy as np
from skimage import data

from glancelab.data import output_kinds
from glancelab.data.images import as_bytes, read_image, write_image
from glancelab.data.outputs import check_outputs

_PHOTOGRAPHS = {
    "brick": data.brick,
    "cat": data.chelsea,
    "coffee": data.coffee,
    "grass": data.grass,
    "gravel": data.gravel,
    "moon": data.moon,
    "motorcycle": lambda: data.stereo_motorcycle()[0],
    "tissue": data.immunohistochemistry,
}
_TILE_SIDE = 72
_TILES_PER_CLASS = 24


def _file_has_pixels(path: Path, pixels: np.ndarray) -> bool:
    return path.is_file() and np.array_equal(as_bytes(read_image(path)), as_bytes(pixels))


def write_demo_images(directory: Path) -> Path:
    """Write one class directory of tiles per photograph into `directory`, and return `directory`.

    Tiles do not overlap, so no pixel is in both a training and a test image.
    """
    tiles = {}
    for label, photograph in _PHOTOGRAPHS.items():
        grey = read_image(photograph(), grey=True)
        corners = list(
            product(*(range(0, side - _TILE_SIDE + 1, _TILE_SIDE) for side in grey.shape))
        )
        for index in range(_TILES_PER_CLASS):
            top, left = corners[index * len(corners) // _TILES_PER_CLASS]
            tile = grey[top : top + _TILE_SIDE, left : left + _TILE_SIDE]
            path = directory / label / f"{label}-{index + 1}.png"
            if not _file_has_pixels(path, tile):
                tiles[path] = tile
    check_outputs(*((path, output_kinds.IMAGE) for path in tiles))
    for path, tile in tiles.items():
        write_image(path, tile)
    return directory
