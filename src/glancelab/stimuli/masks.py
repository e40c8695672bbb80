"""Backward masks for briefly presented images."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import fft

from glancelab.stimuli.degradations import compute_frequencies


def make_noise_mask(
    shape: tuple[int, ...], mean: float, deviation: float, rng: np.random.Generator
) -> np.ndarray:
    """Return noise with equal variance in each octave band, from two cycles per image upwards."""
    octaves = np.floor(np.log2(np.maximum(compute_frequencies(shape), 1))).astype(int)
    spectrum = fft.rfft2(rng.standard_normal(shape), axes=(0, 1)).reshape(*octaves.shape, -1)
    power = np.bincount(octaves.flat, (np.abs(spectrum) ** 2).sum(axis=2).flat)
    gain = np.where(octaves > 0, np.maximum(power, 1e-12)[octaves] ** -0.5, 0)
    noise = fft.irfft2(spectrum * gain[..., None], shape[:2], axes=(0, 1)).reshape(shape)
    return np.clip(mean + deviation * noise / noise.std(), 0, 1)


def make_jumbled_mask(
    scenes: Sequence[np.ndarray], rng: np.random.Generator, column_count: int = 12
) -> np.ndarray:
    """Return a mosaic of tiles from random positions in `scenes`, which have one size."""
    is_colour = any(scene.ndim == 3 for scene in scenes)
    height, width = scenes[0].shape[:2]
    mask = np.empty((height, width, 3 if is_colour else 1), np.float32)
    side = math.ceil(width / column_count)
    for top in range(0, height, side):
        for left in range(0, width, side):
            tile = mask[top : top + side, left : left + side]
            y, x = rng.integers(0, np.subtract((height, width), tile.shape[:2]) + 1)
            scene = np.atleast_3d(scenes[int(rng.integers(len(scenes)))])
            tile[:] = scene[y : y + tile.shape[0], x : x + tile.shape[1]]
    return mask if is_colour else mask[..., 0]
