"""Local feature extraction: a sampler and a descriptor turn an image into a bag."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from glancelab.data.images import as_grey, rescale_image
from glancelab.data.model_file import storable
from glancelab.features import sift
from glancelab.features.descriptors import Descriptor, describe
from glancelab.features.samplers import (
    Sampler,
    compute_positions,
    make_lattice,
    make_regions,
    sample_regions,
)


@dataclass(frozen=True)
class Bag:
    """The local descriptors of one image. Indexing with an array selects descriptors.

    Attributes
    ----------
    descriptors : ndarray of shape (n_descriptors, n_dimensions)
    positions : ndarray of shape (n_descriptors, 2)
        The position (x, y) of each region in the unit square.
    sizes : ndarray of shape (n_descriptors,)
        The side of each region, in pixels.
    """

    descriptors: np.ndarray
    positions: np.ndarray
    sizes: np.ndarray

    def __len__(self) -> int:
        return len(self.descriptors)

    def __getitem__(self, rows: np.ndarray) -> Bag:
        return Bag(self.descriptors[rows], self.positions[rows], self.sizes[rows])

    def get_regions(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return the rows (x, y, size) of the regions, in pixels of an image of this `shape`."""
        return make_regions(self.positions, self.sizes, shape)


@lru_cache(maxsize=32)
def make_multiscale_grid(
    count: int, sizes: tuple[int, ...]
) -> tuple[list[int], np.ndarray, np.ndarray]:
    """Build one grid per patch size, with a spacing proportional to that size.

    Return the number of points per side of each grid, then the position and size of every patch.
    """
    density = 1 / np.square(sizes)
    grid_sides = np.maximum(np.sqrt(count * density / density.sum()).round(), 1).astype(int)
    positions = np.concatenate([make_lattice(side, side) for side in grid_sides])
    return grid_sides.tolist(), positions, np.repeat(sizes, grid_sides**2).astype(np.float32)


@lru_cache(maxsize=4096)
def _compute_patch_edges(patch_count: int, extent: int) -> np.ndarray:
    """Return the first pixel of each of `patch_count` patches spaced evenly along one axis."""
    return np.rint(
        (np.arange(patch_count) + 0.5) / patch_count * max(extent - sift.SIZE, 0)
    ).astype(np.int64)


@storable("local features")
@dataclass(frozen=True)
class LocalFeatures:
    """A sampler and a descriptor, with their parameters.

    A grid has the same number of points in every image and is stretched to fit it, so neither the
    count nor the layout of patches reveals an image's size or shape. There is one grid for each of
    `sizes`. With `random_sizes` there is a single grid, with patch sizes drawn from that range.
    """

    sampler: Sampler = "grid"
    descriptor: Descriptor = "sift"
    count: int = 1024
    sizes: tuple[int, ...] = (16,)
    random_sizes: bool = False
    root: bool = False

    def extract_bag(self, image: np.ndarray, seed: int = 0) -> Bag:
        """Return the descriptors of `image`. `seed` determines any random positions and sizes."""
        if self.sampler == "grid" and not self.random_sizes:
            grid_sides, positions, sizes = make_multiscale_grid(self.count, self.sizes)
            if self.descriptor == "sift":
                return Bag(self._compute_dense_sift(as_grey(image), grid_sides), positions, sizes)
            regions = make_regions(positions, sizes, image.shape)
            return Bag(describe(image, regions, self.descriptor, root=self.root), positions, sizes)
        return self.describe_regions(image, self.find_regions(image, seed))

    @property
    def detects_regions(self) -> bool:
        """Whether the regions depend on the image's content, and not on a seed."""
        return self.sampler not in ("grid", "random")

    def find_regions(self, image: np.ndarray, seed: int = 0) -> np.ndarray:
        """Return the rows (x, y, size) of `sample_regions` with these parameters."""
        return sample_regions(image, self.sampler, count=self.count, sizes=self.sizes, seed=seed)

    def describe_regions(self, image: np.ndarray, regions: np.ndarray) -> Bag:
        """Return the bag of the result of `find_regions`."""
        descriptors = describe(image, regions, self.descriptor, root=self.root)
        return Bag(descriptors, compute_positions(regions, image.shape), regions[:, 2])

    def _compute_dense_sift(self, grey: np.ndarray, grid_sides: list[int]) -> np.ndarray:
        """Describe each grid on a rescaled image, on which overlapping patches share cells."""
        descriptors = np.empty((sum(side**2 for side in grid_sides), sift.LENGTH), np.float32)
        start = 0
        for size, grid_side in zip(self.sizes, grid_sides, strict=True):
            scaled = rescale_image(grey, sift.SIZE / size)
            tops, lefts = (_compute_patch_edges(grid_side, extent) for extent in scaled.shape)
            layer = descriptors[start : start + grid_side**2]
            sift.describe_lattice(scaled, tops, lefts, sift.SIZE, self.root, layer)
            start += len(layer)
        return descriptors
