"""Convolution with a bank of symmetric filters, one narrow vertical strip of an image at a time.

Along y the convolution is a product of spectra, and along x a direct sum. The columns of a strip
fill the SIMD lanes, so the inverse FFT needs no transposition, and a strip's responses are still
in the CPU's cache when they are used. Library FFTs of whole planes take three times as long.

The bank is replaced by components that are even or odd in each axis. That halves the taps along x,
and makes each spectrum along y real or imaginary.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

from glancelab.compute.kernels import compile_inner_kernel, compile_ordered_kernel
from glancelab.compute.lanes import Lanes, load_lanes, multiply_add, store_lanes, zero_lanes

STRIP_WIDTH = 8
# A transform is one pass of any radix, followed by three passes of radix 4.
_LENGTH_MULTIPLE = 4**3
MAX_LENGTH = 6 * _LENGTH_MULTIPLE
# The components of each symmetry class are computed in groups of this size.
_GROUP_SIZE = 3


class Components(NamedTuple):
    """Filters that are even or odd in each axis. The bank is `mixing` @ `filters`.

    `mixing` is orthogonal if the bank contains each filter's mirror images, up to their sign.
    `parities` has the rows (y, x), in which 1 is odd.
    """

    filters: np.ndarray
    parities: np.ndarray
    mixing: np.ndarray


class StripPlan(NamedTuple):
    """The tables of `convolve_strip` for one transform length."""

    # (frequencies, components, radius + 1): the spectra along y, at each distance along x.
    taps: np.ndarray
    parities: np.ndarray
    # (length, 2): the cosine and sine of 2πk / length.
    roots: np.ndarray
    # The row in which the inverse transform expects each frequency.
    frequency_rows: np.ndarray


def decompose_bank(bank: np.ndarray) -> Components:
    """Split (filters, side, side) `bank` into the components of its four symmetry classes."""
    filters = []
    parities = []
    mixing = []
    for y_parity, x_parity in np.ndindex(2, 2):
        part = (bank + (-1) ** y_parity * bank[:, ::-1]) / 2
        part = (part + (-1) ** x_parity * part[:, :, ::-1]) / 2
        energies, vectors = np.linalg.eigh(np.tensordot(part, part, ((1, 2), (1, 2))))
        basis = vectors[:, energies > 1e-12 * energies[-1]]
        assert basis.shape[1] % _GROUP_SIZE == 0
        filters.append(np.tensordot(basis.T, part, 1))
        parities += [(y_parity, x_parity)] * basis.shape[1]
        mixing.append(basis)
    return Components(
        np.concatenate(filters), np.array(parities), np.hstack(mixing).astype(np.float32)
    )


def get_transform_length(row_count: int) -> int:
    """Return the shortest supported transform of at least `row_count` rows."""
    return -(-row_count // _LENGTH_MULTIPLE) * _LENGTH_MULTIPLE


def make_plan(components: Components, length: int) -> StripPlan:
    """Return the tables for a `length` from `get_transform_length`."""
    radius = components.filters.shape[1] // 2
    frequencies = np.arange(length)
    angles = 2 * np.pi * frequencies / length
    phases = np.exp(-1j * np.outer(angles[: length // 2 + 1], np.arange(-radius, radius + 1)))
    spectra = (phases @ components.filters[:, :, radius:]).swapaxes(0, 1) / length
    taps = spectra.real + spectra.imag  # One of the two is zero.
    taps[..., 0] /= 2  # The central column is added to itself.
    reversed_digits = frequencies % 4 * 16 + frequencies // 4 % 4 * 4 + frequencies // 16 % 4
    return StripPlan(
        np.ascontiguousarray(taps, np.float32),
        components.parities,
        np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32),
        reversed_digits * (length // _LENGTH_MULTIPLE) + frequencies // _LENGTH_MULTIPLE,
    )


def transform_columns(padded: np.ndarray, length: int) -> np.ndarray:
    """Return the (frequencies, 2, columns) real and imaginary parts of each column's spectrum."""
    rows = fft.rfft(cv2.transpose(padded), length)
    return cv2.transpose(rows.view(np.float32)).reshape(-1, 2, padded.shape[1])


@compile_ordered_kernel
def allocate_planes(plan: StripPlan) -> np.ndarray:
    """Return the (components, rows, STRIP_WIDTH) output of `convolve_strip`."""
    # Two more rows spread the planes over the cache's sets.
    shape = (plan.taps.shape[1], len(plan.roots) + 2, STRIP_WIDTH)
    return _allocate_aligned(shape[0] * shape[1] * shape[2]).reshape(shape)


@compile_ordered_kernel
def allocate_scratch(plan: StripPlan) -> np.ndarray:
    """Return the working memory of `convolve_strip`."""
    _, component_count, tap_count = plan.taps.shape
    return _allocate_aligned(STRIP_WIDTH * (4 * tap_count + 2 * component_count))


@compile_ordered_kernel
def _allocate_aligned(size: int) -> np.ndarray:
    """Return float32 zeros that start at a cache line."""
    values = np.zeros(size + 16, np.float32)
    start = -np.int64(values.ctypes.data) % 64 // 4
    return values[start : start + size]


@compile_inner_kernel
def _filter_frequency(
    spectra: np.ndarray, frequency: int, left: int, plan: StripPlan, scratch: np.ndarray
) -> None:
    """Write each component's complex response at one frequency to the start of `scratch`."""
    zero = zero_lanes(STRIP_WIDTH)
    taps = plan.taps
    _, component_count, tap_count = taps.shape
    # The sums, and then the differences, of the columns at each distance from the centre.
    sums_start = 2 * component_count * STRIP_WIDTH
    fold_length = 2 * tap_count * STRIP_WIDTH
    for part in range(2):
        centre = (2 * frequency + part) * spectra.shape[2] + left + tap_count - 1
        for tap in range(tap_count):
            before = load_lanes(spectra, centre - tap, zero)
            after = load_lanes(spectra, centre + tap, zero)
            offset = sums_start + (2 * tap + part) * STRIP_WIDTH
            store_lanes(scratch, offset, before + after)
            store_lanes(scratch, offset + fold_length, before - after)
    for first in range(0, component_count, _GROUP_SIZE):
        start = sums_start + plan.parities[first, 1] * fold_length
        taps0, taps1, taps2 = (
            taps[frequency, first],
            taps[frequency, first + 1],
            taps[frequency, first + 2],
        )
        real0 = real1 = real2 = imag0 = imag1 = imag2 = zero
        for tap in range(tap_count):
            real = load_lanes(scratch, start + 2 * tap * STRIP_WIDTH, zero)
            imag = load_lanes(scratch, start + (2 * tap + 1) * STRIP_WIDTH, zero)
            real0 = multiply_add(real, taps0[tap], real0)
            imag0 = multiply_add(imag, taps0[tap], imag0)
            real1 = multiply_add(real, taps1[tap], real1)
            imag1 = multiply_add(imag, taps1[tap], imag1)
            real2 = multiply_add(real, taps2[tap], real2)
            imag2 = multiply_add(imag, taps2[tap], imag2)
        if plan.parities[first, 0]:  # The taps are imaginary.
            real0, imag0 = zero - imag0, real0
            real1, imag1 = zero - imag1, real1
            real2, imag2 = zero - imag2, real2
        offset = 2 * first * STRIP_WIDTH
        store_lanes(scratch, offset, real0)
        store_lanes(scratch, offset + STRIP_WIDTH, imag0)
        store_lanes(scratch, offset + 2 * STRIP_WIDTH, real1)
        store_lanes(scratch, offset + 3 * STRIP_WIDTH, imag1)
        store_lanes(scratch, offset + 4 * STRIP_WIDTH, real2)
        store_lanes(scratch, offset + 5 * STRIP_WIDTH, imag2)


@compile_inner_kernel
def _pack_pairs(responses: np.ndarray, row: int, mirror_row: int, planes: np.ndarray) -> None:
    """Write the spectrum of a + ib, for each pair of real components, at one ± frequency."""
    zero = zero_lanes(STRIP_WIDTH)
    plane_size = planes.shape[1] * STRIP_WIDTH
    for first in range(0, len(planes), 2):
        a_real = load_lanes(responses, 2 * first * STRIP_WIDTH, zero)
        a_imag = load_lanes(responses, (2 * first + 1) * STRIP_WIDTH, zero)
        b_real = load_lanes(responses, (2 * first + 2) * STRIP_WIDTH, zero)
        b_imag = load_lanes(responses, (2 * first + 3) * STRIP_WIDTH, zero)
        offset = first * plane_size + row * STRIP_WIDTH
        store_lanes(planes, offset, a_real - b_imag)
        store_lanes(planes, offset + plane_size, a_imag + b_real)
        offset = first * plane_size + mirror_row * STRIP_WIDTH
        store_lanes(planes, offset, a_real + b_imag)
        store_lanes(planes, offset + plane_size, b_real - a_imag)


@compile_inner_kernel
def _run_first_pass(
    reals: np.ndarray, imags: np.ndarray, roots: np.ndarray, scratch: np.ndarray, radix: int
) -> None:
    """Replace each of the 64 runs of `radix` consecutive rows by its inverse DFT."""
    zero = zero_lanes(STRIP_WIDTH)
    for start in range(0, len(roots), radix):
        for row in range(radix):
            offset = (start + row) * STRIP_WIDTH
            store_lanes(scratch, 2 * row * STRIP_WIDTH, load_lanes(reals, offset, zero))
            store_lanes(scratch, (2 * row + 1) * STRIP_WIDTH, load_lanes(imags, offset, zero))
        for output in range(radix // 2 + 1):
            # The outputs m and −m share their sums with the cosines and with the sines.
            cos_real = load_lanes(scratch, 0, zero)
            cos_imag = load_lanes(scratch, STRIP_WIDTH, zero)
            sin_real = sin_imag = zero
            power = 0
            for row in range(1, radix):
                power += output - radix * (power + output >= radix)
                root = np.uint64(power * _LENGTH_MULTIPLE)
                real = load_lanes(scratch, 2 * row * STRIP_WIDTH, zero)
                imag = load_lanes(scratch, (2 * row + 1) * STRIP_WIDTH, zero)
                cos_real = multiply_add(real, roots[root, 0], cos_real)
                cos_imag = multiply_add(imag, roots[root, 0], cos_imag)
                sin_real = multiply_add(real, roots[root, 1], sin_real)
                sin_imag = multiply_add(imag, roots[root, 1], sin_imag)
            offset = (start + output) * STRIP_WIDTH
            store_lanes(reals, offset, cos_real - sin_imag)
            store_lanes(imags, offset, cos_imag + sin_real)
            if output:
                offset = (start + radix - output) * STRIP_WIDTH
                store_lanes(reals, offset, cos_real + sin_imag)
                store_lanes(imags, offset, cos_imag - sin_real)


@compile_inner_kernel
def _load_rotated(
    reals: np.ndarray, imags: np.ndarray, offset: int, cosine: float, sine: float
) -> tuple[Lanes, Lanes]:
    zero = zero_lanes(STRIP_WIDTH)
    real = load_lanes(reals, offset, zero)
    imag = load_lanes(imags, offset, zero)
    return multiply_add(real, cosine, imag * -sine), multiply_add(imag, cosine, real * sine)


@compile_inner_kernel
def _run_radix_4_pass(reals: np.ndarray, imags: np.ndarray, roots: np.ndarray, span: int) -> None:
    """Merge each four consecutive inverse DFTs of `span` rows into one, in place."""
    zero = zero_lanes(STRIP_WIDTH)
    block_count = len(roots) // (4 * span)
    stride = span * STRIP_WIDTH
    for row in range(span):
        cos1, sin1 = roots[row * block_count, 0], roots[row * block_count, 1]
        cos2, sin2 = roots[2 * row * block_count, 0], roots[2 * row * block_count, 1]
        cos3, sin3 = roots[3 * row * block_count, 0], roots[3 * row * block_count, 1]
        for block in range(block_count):
            offset = 4 * block * stride + row * STRIP_WIDTH
            a_real, a_imag = load_lanes(reals, offset, zero), load_lanes(imags, offset, zero)
            c_real, c_imag = _load_rotated(reals, imags, offset + 2 * stride, cos2, sin2)
            a_real, c_real = a_real + c_real, a_real - c_real
            a_imag, c_imag = a_imag + c_imag, a_imag - c_imag
            b_real, b_imag = _load_rotated(reals, imags, offset + stride, cos1, sin1)
            d_real, d_imag = _load_rotated(reals, imags, offset + 3 * stride, cos3, sin3)
            b_real, d_real = b_real + d_real, b_real - d_real
            b_imag, d_imag = b_imag + d_imag, b_imag - d_imag
            store_lanes(reals, offset, a_real + b_real)
            store_lanes(imags, offset, a_imag + b_imag)
            store_lanes(reals, offset + stride, c_real - d_imag)
            store_lanes(imags, offset + stride, c_imag + d_real)
            store_lanes(reals, offset + 2 * stride, a_real - b_real)
            store_lanes(imags, offset + 2 * stride, a_imag - b_imag)
            store_lanes(reals, offset + 3 * stride, c_real + d_imag)
            store_lanes(imags, offset + 3 * stride, c_imag - d_real)


@compile_inner_kernel
def convolve_strip(
    spectra: np.ndarray, left: int, plan: StripPlan, scratch: np.ndarray, planes: np.ndarray
) -> None:
    """Write the components' responses to `planes`, from the result of `transform_columns`.

    Row y and lane x are centred on row y and column `left` + radius + x of the padded image. The
    convolution along y is circular.
    """
    length = len(plan.roots)
    radix = length // _LENGTH_MULTIPLE
    rows = plan.frequency_rows
    for frequency in range(len(spectra)):
        _filter_frequency(spectra, frequency, left, plan, scratch)
        _pack_pairs(scratch, rows[frequency], rows[-frequency], planes)
    for first in range(0, len(planes), 2):
        reals, imags = planes[first], planes[first + 1]
        # Numba specialises a call on a literal argument, which unrolls the most common radices.
        if radix == 4:
            _run_first_pass(reals, imags, plan.roots, scratch, 4)
        elif radix == 5:
            _run_first_pass(reals, imags, plan.roots, scratch, 5)
        else:
            _run_first_pass(reals, imags, plan.roots, scratch, radix)
        for span in (radix, 4 * radix, 16 * radix):
            _run_radix_4_pass(reals, imags, plan.roots, span)
