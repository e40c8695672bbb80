"""Descriptors of arbitrary square regions of an image."""

from typing import Literal, get_args

import numpy as np

from glancelab.data.images import as_float, as_grey
from glancelab.errors import make_unknown_name_error
from glancelab.features import hog, sift
from glancelab.features.patches import resample_patches

Descriptor = Literal["pixels", "sift", "hog", "colour"]
PIXEL_SIDE = 11


def standardise_rows(rows: np.ndarray) -> np.ndarray:
    """Return `rows` with zero mean and unit L2 norm. A constant row becomes zeros."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    norms = np.sqrt(np.einsum("ij,ij->i", centred, centred))[:, None]
    return np.divide(centred, norms, out=np.zeros_like(centred), where=norms > 1e-4)


def describe(
    image: np.ndarray, regions: np.ndarray, descriptor: Descriptor = "sift", *, root: bool = False
) -> np.ndarray:
    """Compute a descriptor for each region of an image.

    Parameters
    ----------
    image : ndarray of shape (height, width) or (height, width, 3)
        Pixels from 0 to 1. Beyond the border, the edge pixels repeat.
    regions : array-like of shape (n_regions, 3)
        Rows (x, y, size) in pixels, as `sample_regions` returns them.
    descriptor : {"sift", "hog", "pixels", "colour"}, default="sift"
        Upright SIFT (128 values), four HOG blocks (144), the standardised 11×11 patch (121), or
        the mean RGB (3).
    root : bool, default=False
        Whether to take square roots of the "sift" and "hog" histograms, as in RootSIFT.

    Returns
    -------
    ndarray of shape (n_regions, n_values) and dtype float32
    """
    if descriptor == "colour":
        channels = np.moveaxis(np.atleast_3d(as_float(image)), 2, 0)
        means = [resample_patches(channel, regions, 4).mean(axis=(1, 2)) for channel in channels]
        return np.stack(means * (3 // len(means)), axis=1)
    grey = as_grey(image)
    if descriptor == "pixels":
        return standardise_rows(
            resample_patches(grey, regions, PIXEL_SIDE).reshape(-1, PIXEL_SIDE**2)
        )
    if descriptor == "sift":
        patches = resample_patches(grey, regions, sift.PATCH_SIDE, sift.PATCH_SIDE / sift.SIZE)
        return sift.describe_patches(patches, root)
    if descriptor == "hog":
        patches = resample_patches(grey, regions, hog.PATCH_SIDE, hog.PATCH_SIDE / hog.SIZE)
        return hog.describe_patches(patches, root)
    raise make_unknown_name_error("descriptor", descriptor, get_args(Descriptor))
