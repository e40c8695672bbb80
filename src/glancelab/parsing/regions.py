"""Generative models of regions, and the energy of a label map, in nats.

    E = Σ_regions [T · −ln p(pixels | model) + ½ parameters · ln(area) + μ] + λ · boundary

A region is flat with noise, quadratic shading with noise, or a histogram of 16 levels, in luma and,
for a colour image, in two chroma channels. Regions continue behind objects, but only the visible
pixels enter their likelihood.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from glancelab.compute.kernels import compile_kernel
from glancelab.parsing.proposals import Slices

REGION_MODELS = ("flat", "shading", "texture")
_FLAT, _SHADING, _TEXTURE = range(3)
# Per channel.
_PARAMETER_COUNTS = (2, 7, 15)
# T for each channel. Neighbouring pixels are not independent, and cameras subsample chroma.
_LIKELIHOOD_WEIGHTS = (0.08, 0.04, 0.04)
# μ and λ.
_REGION_COST = 10.0
BOUNDARY_COST = 0.5
_MIN_VARIANCE = 9.0
_BIN_COUNT = 16
_BIN_WIDTH = 256 // _BIN_COUNT
_MAX_PIXEL_COST = 9.0
# A region's sums start with the 6×6 products of the terms (1, x, y, x², xy, y²). Each channel
# adds the products of its level with these terms, its sum of squares, and its histogram.
_TERM_COUNT = 6
_GRAM_SIZE = _TERM_COUNT**2
_CHANNEL_SIZE = _TERM_COUNT + 1 + _BIN_COUNT
# x and y are in units of this many pixels.
_COORDINATE_UNIT = 100


@dataclass(frozen=True, eq=False)
class Background:
    """What the regions explain: (height, width, channels) `levels` below 256 where `is_visible`."""

    levels: np.ndarray
    is_visible: np.ndarray

    def compute_sums(self, labels: np.ndarray) -> np.ndarray:
        """Return the sufficient statistics of each region of `labels`. Column 0 is its area."""
        return _accumulate_sums(self.levels, self.is_visible, labels, labels.max() + 1)


@compile_kernel
def _compute_terms(column: int, row: int) -> tuple[float, ...]:
    x = column / _COORDINATE_UNIT
    y = row / _COORDINATE_UNIT
    return 1.0, x, y, x * x, x * y, y * y


@compile_kernel
def _accumulate_sums(
    levels: np.ndarray, is_visible: np.ndarray, labels: np.ndarray, region_count: int
) -> np.ndarray:
    sums = np.zeros((region_count, _GRAM_SIZE + levels.shape[2] * _CHANNEL_SIZE))
    for j, i in np.ndindex(labels.shape):
        if not is_visible[j, i]:
            continue
        region = labels[j, i]
        terms = _compute_terms(i, j)
        for first in range(_TERM_COUNT):
            for second in range(_TERM_COUNT):
                sums[region, _TERM_COUNT * first + second] += terms[first] * terms[second]
        for channel in range(levels.shape[2]):
            start = _GRAM_SIZE + channel * _CHANNEL_SIZE
            level = np.float64(levels[j, i, channel])
            for term in range(_TERM_COUNT):
                sums[region, start + term] += terms[term] * level
            sums[region, start + _TERM_COUNT] += level * level
            sums[region, start + _TERM_COUNT + 1 + int(level) // _BIN_WIDTH] += 1
    return sums


@compile_kernel
def _fit_polynomial(sums: np.ndarray, start: int, term_count: int, out: np.ndarray) -> float:
    """Write the least-squares coefficients of one channel to `out`; return the squared error."""
    system = np.empty((term_count, term_count + 1))
    for row in range(term_count):
        for column in range(term_count):
            system[row, column] = sums[_TERM_COUNT * row + column]
        # The ridge is relative, since sums that were updated in place carry rounding errors.
        system[row, row] += 1e-9 * system[row, row] + 1e-6
        system[row, term_count] = sums[start + row]
    for pivot in range(term_count):
        for row in range(term_count):
            if row != pivot:
                factor = system[row, pivot] / system[pivot, pivot]
                for column in range(pivot, term_count + 1):
                    system[row, column] -= factor * system[pivot, column]
    squared_error = sums[start + _TERM_COUNT]
    for row in range(term_count):
        out[row] = system[row, term_count] / system[row, row]
        squared_error -= out[row] * sums[start + row]
    return max(squared_error, 0.0)


@compile_kernel
def compute_model_energy(sums: np.ndarray, model: int) -> float:
    """Return the energy of one region under `model`, at that model's best parameters."""
    area = sums[0]
    energy = _REGION_COST
    if area < 0.5:
        return energy
    coefficients = np.empty(_TERM_COUNT)
    for channel in range((len(sums) - _GRAM_SIZE) // _CHANNEL_SIZE):
        start = _GRAM_SIZE + channel * _CHANNEL_SIZE
        if model == _TEXTURE:
            cost = 0.0
            for count in sums[start + _TERM_COUNT + 1 : start + _CHANNEL_SIZE]:
                cost -= count * np.log(max(count, 1) / area / _BIN_WIDTH)
        else:
            error = _fit_polynomial(sums, start, 1 if model == _FLAT else _TERM_COUNT, coefficients)
            variance = max(error / area, _MIN_VARIANCE)
            cost = (area * np.log(2 * np.pi * variance) + error / variance) / 2
        energy += _LIKELIHOOD_WEIGHTS[channel] * cost
        energy += _PARAMETER_COUNTS[model] / 2 * np.log(area + 1)
    return energy


@compile_kernel
def compute_model_energies(sums: np.ndarray) -> np.ndarray:
    """Return the (n_regions, 3) energies of each row of `sums` under `REGION_MODELS`."""
    energies = np.empty((len(sums), 3))
    for region, model in np.ndindex(energies.shape):
        energies[region, model] = compute_model_energy(sums[region], model)
    return energies


@dataclass(frozen=True, eq=False)
class RegionFit:
    """The parameters of one region's model, with one row per channel in each array."""

    model: int
    coefficients: np.ndarray
    variances: np.ndarray
    histograms: np.ndarray

    @classmethod
    def from_sums(cls, sums: np.ndarray, model: int) -> RegionFit:
        """Fit `model` to a region's sums. The mean of a texture is constant."""
        starts = range(_GRAM_SIZE, len(sums), _CHANNEL_SIZE)
        coefficients = np.zeros((len(starts), _TERM_COUNT))
        term_count = _TERM_COUNT if model == _SHADING else 1
        errors = [
            _fit_polynomial(sums, start, term_count, row)
            for start, row in zip(starts, coefficients, strict=True)
        ]
        counts = sums[_GRAM_SIZE:].reshape(-1, _CHANNEL_SIZE)[:, -_BIN_COUNT:] + 0.1
        variances = np.maximum(np.divide(errors, max(sums[0], 1)), _MIN_VARIANCE)
        return cls(model, coefficients, variances, counts / counts.sum(axis=1, keepdims=True))

    def render_mean(self, window: Slices) -> np.ndarray:
        """Return the expected (rows, columns, channels) levels over `window`."""
        y, x = np.mgrid[window] / _COORDINATE_UNIT
        return np.dstack([np.ones(x.shape), x, y, x * x, x * y, y * y]) @ self.coefficients.T

    def sample_levels(self, window: Slices, rng: np.random.Generator) -> np.ndarray:
        """Return the expected levels, but with a texture's luma drawn from its histogram."""
        levels = self.render_mean(window)
        if self.model == _TEXTURE:
            bins = rng.choice(_BIN_COUNT, levels.shape[:2], p=self.histograms[0])
            levels[..., 0] = _BIN_WIDTH * (bins + rng.random(bins.shape))
        return levels

    def compute_pixel_costs(self, background: Background, window: Slices) -> np.ndarray:
        """Return −ln p of each pixel in `window`, with the channels weighted relative to luma."""
        rows, columns = window
        costs = _compute_pixel_costs(
            background.levels,
            (rows.start, rows.stop, columns.start, columns.stop),
            self.model == _TEXTURE,
            self.coefficients,
            self.variances,
            -np.log(self.histograms / _BIN_WIDTH),
        )
        return costs * background.is_visible[window]


@compile_kernel
def _compute_pixel_costs(
    levels: np.ndarray,
    limits: tuple[int, int, int, int],
    is_texture: bool,
    coefficients: np.ndarray,
    variances: np.ndarray,
    bin_costs: np.ndarray,
) -> np.ndarray:
    top, bottom, left, right = limits
    costs = np.zeros((bottom - top, right - left), np.float32)
    for channel in range(levels.shape[2]):
        weight = _LIKELIHOOD_WEIGHTS[channel] / _LIKELIHOOD_WEIGHTS[0]
        normaliser = np.log(2 * np.pi * variances[channel]) / 2
        for j, i in np.ndindex(costs.shape):
            level = np.float64(levels[top + j, left + i, channel])
            if is_texture:
                cost = bin_costs[channel, int(level) // _BIN_WIDTH]
            else:
                terms = _compute_terms(left + i, top + j)
                for term in range(_TERM_COUNT):
                    level -= coefficients[channel, term] * terms[term]
                cost = normaliser + level * level / variances[channel] / 2
            costs[j, i] += weight * min(cost, _MAX_PIXEL_COST)
    return costs


def measure_boundaries(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n_pairs, 2) adjacent regions, and the length of each pair's boundary."""
    region_count = labels.max() + 1
    keys = []
    for first, second in ((labels[:, :-1], labels[:, 1:]), (labels[:-1], labels[1:])):
        is_boundary = first != second
        low, high = np.sort([first[is_boundary], second[is_boundary]], axis=0)
        keys.append(low * region_count + high)
    unique_keys, lengths = np.unique(np.concatenate(keys), return_counts=True)
    return np.column_stack(np.divmod(unique_keys, region_count)), lengths


def compute_region_energy(background: Background, labels: np.ndarray) -> float:
    """Return E for `labels`, with each region under its best model."""
    energies = compute_model_energies(background.compute_sums(labels)).min(axis=1)
    return float(energies.sum() + BOUNDARY_COST * measure_boundaries(labels)[1].sum())


def iterate_region_fits(
    background: Background, labels: np.ndarray
) -> Iterator[tuple[Slices, RegionFit]]:
    """Yield the bounding rectangle and the best model of each region, in the order of labels."""
    sums = background.compute_sums(labels)
    models = compute_model_energies(sums).argmin(axis=1)
    for region, window in enumerate(ndimage.find_objects(labels + 1)):
        yield window, RegionFit.from_sums(sums[region], int(models[region]))
