"""An image as regions with appearances, in a frame of a standard size."""

from dataclasses import dataclass, replace

import numpy as np

from glancelab.data.images import rescale_image, rescale_to_area
from glancelab.features.patches import resample_patches
from glancelab.features.saliency import kadir_brady
from glancelab.features.sift import describe_lattice

_SALIENT_LONG_SIDE = 300
SALIENT_RADIUS_RANGE = (12, 30)
PATCH_SIDE = 11
# A dense frame has the area of a square with this side, in pixels.
_DENSE_FRAME_SIDE = 128
LATTICE_STEP = 8
SCALE_STEP = 2**0.25
DENSE_REGION_SIDES = (28, 32, 40, 48, 56)


@dataclass(frozen=True, eq=False)
class Regions:
    """The regions of one frame, whose `size` is (height, width).

    `geometry` has rows (x, y, side), and `appearances` one descriptor per row. Dense regions fill
    a `lattice` of (scales, rows, columns).
    """

    geometry: np.ndarray
    appearances: np.ndarray
    size: tuple[int, ...]
    lattice: tuple[int, ...] = ()

    @property
    def nbytes(self) -> int:
        """The size in memory, for memoization."""
        return self.geometry.nbytes + self.appearances.nbytes

    def select_rows(self, rows: np.ndarray) -> Regions:
        """Return the regions at an index array or a mask."""
        return replace(self, geometry=self.geometry[rows], appearances=self.appearances[rows])


def make_salient_frame(grey: np.ndarray) -> np.ndarray:
    """Scale `grey` to the standard longer side."""
    return rescale_image(grey, _SALIENT_LONG_SIDE / max(grey.shape))


def extract_salient_regions(
    frame: np.ndarray, count: int, radii: tuple[int, int] = SALIENT_RADIUS_RANGE, spacing: float = 1
) -> Regions:
    """Return up to `count` Kadir-Brady regions, described by their pixels."""
    circles = kadir_brady(frame, count, radii, spacing)[:, :3]
    geometry = circles * np.array([1, 1, 2], np.float32)
    patches = resample_patches(frame, np.add(geometry, (0, 0, 1)), PATCH_SIDE, 1.5)
    return Regions(geometry, patches.reshape(-1, PATCH_SIDE**2), frame.shape)


def make_dense_frame(grey: np.ndarray, zoom: float = 1) -> np.ndarray:
    """Scale `grey` to the standard area, and then by `zoom`."""
    return rescale_to_area(grey, zoom * _DENSE_FRAME_SIDE)


def _compute_lattice_coordinates(length: int) -> np.ndarray:
    """Return an odd number of coordinates, centred on an axis of `length` pixels."""
    count = max(length // LATTICE_STEP - 1, 1) | 1
    return length // 2 + LATTICE_STEP * (np.arange(count) - count // 2)


def extract_dense_regions(frame: np.ndarray) -> Regions:
    """Return RootSIFT regions of every side on one centred lattice; none for a flat frame."""
    ys, xs = map(_compute_lattice_coordinates, frame.shape)
    margin = DENSE_REGION_SIDES[-1] // 2
    padded = np.pad(frame, margin, mode="edge")
    descriptors = [
        describe_lattice(padded, ys + margin - side // 2, xs + margin - side // 2, side, True)
        for side in DENSE_REGION_SIDES
    ]
    grids = np.meshgrid(DENSE_REGION_SIDES, ys, xs, indexing="ij")
    geometry = np.stack(grids[::-1], axis=-1, dtype=np.float32)
    regions = Regions(
        geometry.reshape(-1, 3), np.concatenate(descriptors), frame.shape, geometry.shape[:3]
    )
    return regions if regions.appearances.any() else regions.select_rows(np.arange(0))
