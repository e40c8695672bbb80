"""Renninger and Malik's (2004) bank of 36 oriented filters."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from glancelab.compute.kernels import compile_inner_kernel, compile_ordered_kernel
from glancelab.compute.lanes import (
    Lanes,
    is_any_less,
    load_lanes,
    max_lanes,
    multiply_add,
    select_if_less,
    sqrt_lanes,
    store_lanes,
    zero_lanes,
)
from glancelab.data.images import as_grey
from glancelab.data.model_file import storable
from glancelab.features.kmeans import find_nearest_centres
from glancelab.features.local import Bag
from glancelab.features.samplers import make_lattice
from glancelab.features.strip_convolution import (
    MAX_LENGTH,
    STRIP_WIDTH,
    Components,
    StripPlan,
    allocate_planes,
    allocate_scratch,
    convolve_strip,
    decompose_bank,
    get_transform_length,
    make_plan,
    transform_columns,
)

SIGMAS = (1, 2**0.5, 2)
ORIENTATIONS = 6
ELONGATION = 3
RADIUS = 18
# Pixels are labelled two rows of a strip at a time, against this many centres at a time.
_BLOCK_PIXELS = 2 * STRIP_WIDTH
_CENTRES_PER_GROUP = 5


@cache
def texton_filters() -> np.ndarray:
    """Return the bank of 36 oriented filters of the texton model.

    There are 3 scales (σ = 1, √2 and 2 pixels), 6 orientations and 2 phases. The even and odd
    phases are the second and first derivatives of a Gaussian across its short axis. Orientation 0
    is elongated along x.

    Returns
    -------
    ndarray of shape (36, 37, 37)
        Read-only filters with zero mean and unit L1 norm, ordered by scale, orientation and phase.

    References
    ----------
    Renninger and Malik (2004). When is scene identification just texture recognition? Vision
    Research 44.
    """
    y, x = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1]
    filters = []
    for sigma in SIGMAS:
        for angle in np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS:
            long_axis = (x * np.cos(angle) + y * np.sin(angle)) / (ELONGATION * sigma)
            short_axis = (y * np.cos(angle) - x * np.sin(angle)) / sigma
            envelope = np.exp(-(long_axis**2 + short_axis**2) / 2)
            filters += [(short_axis**2 - 1) * envelope, -short_axis * envelope]
    bank = np.array(filters)
    bank -= bank.mean(axis=(1, 2), keepdims=True)
    bank /= np.abs(bank).sum(axis=(1, 2), keepdims=True)
    bank.flags.writeable = False
    return bank


@cache
def _get_components() -> Components:
    return decompose_bank(texton_filters())


@cache
def _get_plan(length: int) -> StripPlan:
    return make_plan(_get_components(), length)


def _iterate_bands(grey: np.ndarray) -> Iterator[tuple[slice, np.ndarray, StripPlan]]:
    """Yield the rows, the column spectra and the plan of each horizontal band of the image."""
    height, width = grey.shape
    right_padding = RADIUS + -width % STRIP_WIDTH
    padded = cv2.copyMakeBorder(
        np.asarray(grey, np.float32), RADIUS, RADIUS, RADIUS, right_padding, cv2.BORDER_REFLECT
    )
    band_count = -(-height // (MAX_LENGTH - 2 * RADIUS))
    band_height = -(-height // band_count)
    length = get_transform_length(band_height + 2 * RADIUS)
    for top in range(0, height, band_height):
        spectra = transform_columns(padded[top : top + band_height + 2 * RADIUS], length)
        yield slice(top, top + band_height), spectra, _get_plan(length)


@compile_ordered_kernel
def _write_responses(
    spectra: np.ndarray, plan: StripPlan, top: int, bottom: int, step: int, out: np.ndarray
) -> None:
    """Write the components' responses at every `step`-th pixel of the rows `top` to `bottom`."""
    planes = allocate_planes(plan)
    scratch = allocate_scratch(plan)
    for left in range(0, spectra.shape[2] - 2 * RADIUS, STRIP_WIDTH):
        convolve_strip(spectra, left, plan, scratch, planes)
        column_stop = min(-(-(left + STRIP_WIDTH) // step), out.shape[1])
        for row in range(-(-top // step), min(-(-bottom // step), len(out))):
            for column in range(-(-left // step), column_stop):
                y = np.uint64(row * step - top + RADIUS)
                x = np.uint64(column * step - left)
                for component in range(len(planes)):
                    out[row, column, component] = planes[component, y, x]


def filter_responses(grey: np.ndarray, step: int = 1) -> np.ndarray:
    """Convolve an image with each of the `texton_filters`, reflecting it at the border.

    Parameters
    ----------
    grey : ndarray of shape (height, width)
        A single-channel image.
    step : int, default=1
        The distance between the returned responses, in pixels.

    Returns
    -------
    ndarray of shape (ceil(height / step), ceil(width / step), 36) and dtype float32
    """
    mixing = _get_components().mixing
    shape = (-(-grey.shape[0] // step), -(-grey.shape[1] // step), len(mixing))
    responses = np.empty(shape, np.float32)
    for rows, spectra, plan in _iterate_bands(grey):
        _write_responses(spectra, plan, rows.start, rows.stop, step, responses)
    for row in responses:
        row[:] = row @ mixing.T
    return responses


@compile_inner_kernel
def _keep_better(scores: Lanes, label: float, best: Lanes, labels: Lanes) -> tuple[Lanes, Lanes]:
    return max_lanes(scores, best), select_if_less(best, scores, label, labels)


@compile_inner_kernel
def _label_block(planes: np.ndarray, offset: int, table: np.ndarray) -> Lanes:
    """Return the centre with the largest x·c − ‖c‖²/2 for each pixel at the flat `offset`."""
    zero = zero_lanes(_BLOCK_PIXELS)
    component_count = len(planes)
    plane_size = planes.shape[1] * STRIP_WIDTH
    energies = zero
    for component in range(component_count):
        values = load_lanes(planes, component * plane_size + offset, zero)
        energies = multiply_add(values, values, energies)
    norms = sqrt_lanes(energies)
    best = zero - np.inf
    labels = zero
    for group in table:
        offsets, centre_norms, indices = group[-3], group[-2], group[-1]
        # Centres come in order of norm, and by Cauchy and Schwarz none of the remaining ones
        # scores above this bound. Most pixels have weak responses, so the loop ends early.
        best_norms = max_lanes(norms, centre_norms[0])
        if not is_any_less(best, best_norms * (norms - best_norms * 0.5)):
            break
        scores0, scores1, scores2 = zero + offsets[0], zero + offsets[1], zero + offsets[2]
        scores3, scores4 = zero + offsets[3], zero + offsets[4]
        for component in range(component_count):
            values = load_lanes(planes, component * plane_size + offset, zero)
            scores0 = multiply_add(values, group[component, 0], scores0)
            scores1 = multiply_add(values, group[component, 1], scores1)
            scores2 = multiply_add(values, group[component, 2], scores2)
            scores3 = multiply_add(values, group[component, 3], scores3)
            scores4 = multiply_add(values, group[component, 4], scores4)
        best, labels = _keep_better(scores0, indices[0], best, labels)
        best, labels = _keep_better(scores1, indices[1], best, labels)
        best, labels = _keep_better(scores2, indices[2], best, labels)
        best, labels = _keep_better(scores3, indices[3], best, labels)
        best, labels = _keep_better(scores4, indices[4], best, labels)
    return labels


@compile_ordered_kernel
def _write_labels(spectra: np.ndarray, plan: StripPlan, table: np.ndarray, out: np.ndarray) -> None:
    planes = allocate_planes(plan)
    scratch = allocate_scratch(plan)
    height, width = out.shape
    labels = np.empty((height + 1, STRIP_WIDTH), np.float32)
    for left in range(0, width, STRIP_WIDTH):
        convolve_strip(spectra, left, plan, scratch, planes)
        for y in range(0, height, 2):
            block_labels = _label_block(planes, (y + RADIUS) * STRIP_WIDTH, table)
            store_lanes(labels, y * STRIP_WIDTH, block_labels)
        for y in range(height):
            for x in range(min(STRIP_WIDTH, width - left)):
                out[y, np.uint64(left + x)] = np.int64(labels[y, x])


def _make_centre_table(centres: np.ndarray) -> np.ndarray:
    """Return (groups, 39, centres per group): the components, −‖c‖²/2, ‖c‖ and the index."""
    norms = np.linalg.norm(centres, axis=1)
    indices = np.arange(len(centres))
    rows = np.column_stack([centres @ _get_components().mixing, -(norms**2) / 2, norms, indices])
    order = np.argsort(norms, kind="stable")
    order = np.pad(order, (0, -len(order) % _CENTRES_PER_GROUP), "edge")
    return np.ascontiguousarray(rows[order.reshape(-1, _CENTRES_PER_GROUP)].mT, np.float32)


def label_pixels(grey: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the index of the nearest of (n, 36) `centres` to each pixel's `filter_responses`.

    The responses of the whole image are never in memory.
    """
    table = _make_centre_table(centres)
    labels = np.empty(grey.shape, np.int64)
    for rows, spectra, plan in _iterate_bands(grey):
        _write_labels(spectra, plan, table, labels[rows])
    return labels


def _standardise_image(image: np.ndarray) -> np.ndarray:
    grey = as_grey(image)
    mean, deviation = (np.float32(moment.item()) for moment in cv2.meanStdDev(grey))
    standardised = grey - mean
    standardised *= 1 / deviation if deviation > 1e-5 else 0
    return standardised


@storable("filter features")
@dataclass(frozen=True)
class FilterFeatures:
    """Describes every `step`-th pixel of the standardised image by its 36 filter responses."""

    step: int = 1

    def extract_bag(self, image: np.ndarray, seed: int = 0) -> Bag:
        """Return the descriptors of `image`. Nothing is random, so `seed` has no effect."""
        responses = filter_responses(_standardise_image(image), self.step)
        positions = make_lattice(*responses.shape[1::-1])
        return Bag(responses.reshape(-1, 36), positions, np.ones(len(positions), np.float32))

    def assign_words(self, image: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Return the nearest of `centres` to each descriptor of `extract_bag`."""
        if self.step > 1:
            return find_nearest_centres(self.extract_bag(image).descriptors, centres)
        return label_pixels(_standardise_image(image), centres).ravel()
