"""The maximum normalised cross-correlation of each of many fragments with an image.

Fragments of one shape share the image's windows, so their dot products are one matrix product. For
large fragments, a Fourier transform of the columns replaces the sum over rows.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from math import ceil

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from glancelab.compute.kernels import compile_kernel
from glancelab.features.descriptors import standardise_rows

# A window with a smaller standard deviation is constant, and scores 0.
_MIN_DEVIATION = 1e-3
_VALUES_PER_BLOCK = 2**17
_FRAGMENTS_PER_GROUP = 256
_MAX_FFT_LENGTH = 128


@compile_kernel
def _compute_window_moments(
    sums: np.ndarray, squares: np.ndarray, height: int, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each window's mean and the reciprocal of its centred norm, from integral images."""
    row_count = sums.shape[0] - height
    column_count = sums.shape[1] - width
    area = height * width
    means = np.empty(row_count * column_count, np.float32)
    scales = np.empty(row_count * column_count, np.float32)
    for y in range(row_count):
        for x in range(column_count):
            bottom, right = y + height, x + width
            total = sums[bottom, right] - sums[y, right] - sums[bottom, x] + sums[y, x]
            energy = squares[bottom, right] - squares[y, right] - squares[bottom, x] + squares[y, x]
            squared_norm = energy - total * total / area
            index = y * column_count + x
            means[index] = total / area
            is_constant = not squared_norm > area * _MIN_DEVIATION**2
            scales[index] = 0 if is_constant else 1 / np.sqrt(squared_norm)
    return means, scales


@compile_kernel
def _copy_windows(
    grey: np.ndarray, means: np.ndarray, height: int, width: int, start: int, out: np.ndarray
) -> None:
    """Write the windows from index `start` on, minus their means, to the rows of `out`."""
    column_count = grey.shape[1] - width + 1
    pixels = grey.ravel()
    for n in range(len(out)):
        y, x = divmod(start + n, column_count)
        mean = means[start + n]
        row = out[n]
        for j in range(height):
            source = np.uint64((y + j) * grey.shape[1] + x)
            target = np.uint64(j * width)
            for i in range(np.uint64(width)):
                row[target + i] = pixels[source + i] - mean


@compile_kernel
def _update_best(
    products: np.ndarray,
    scales: np.ndarray,
    start: int,
    column_count: int,
    limits: np.ndarray,
    best_scores: np.ndarray,
    best_windows: np.ndarray,
) -> None:
    """Update each fragment's best match within its `limits`: rows min x, max x, min y, max y."""
    left, right, top, bottom = limits[0], limits[1], limits[2], limits[3]
    for n in range(len(products)):
        y = np.float32((start + n) // column_count)
        x = np.float32((start + n) % column_count)
        row = products[n]
        scale = scales[start + n]
        for f in range(row.size):
            score = row[f] * scale
            is_allowed = (x >= left[f]) & (x <= right[f]) & (y >= top[f]) & (y <= bottom[f])
            is_better = (score > best_scores[f]) & is_allowed
            best_scores[f] = score if is_better else best_scores[f]
            best_windows[f] = np.int32(start + n) if is_better else best_windows[f]


@cache
def _make_inverse_fft_matrix(length: int) -> np.ndarray:
    """Return the inverse real FFT, as a matrix on each frequency's real and imaginary part."""
    basis = np.kron(np.eye(length // 2 + 1), np.array([[1], [1j]]))
    return np.fft.irfft(basis, length).T.astype(np.float32, order="C")


class _FragmentGroup:
    """Fragments of one shape, standardised to zero mean and unit norm."""

    def __init__(self, indices: np.ndarray, fragments: np.ndarray) -> None:
        self.indices = indices
        self.shape = fragments.shape[1:]
        # One column per fragment.
        self._templates = standardise_rows(fragments.reshape(len(indices), -1)).T.copy()
        self._spectra_by_length: dict[int, np.ndarray] = {}

    def _get_spectra(self, length: int) -> np.ndarray:
        """Return (frequencies, real and imaginary part of each column, fragments)."""
        if length not in self._spectra_by_length:
            spectra = np.fft.rfft(self._templates.reshape(*self.shape, -1), length, axis=0).conj()
            parts = np.stack([spectra.real, spectra.imag], 2).astype(np.float32)
            self._spectra_by_length[length] = parts.reshape(len(spectra), -1, len(self.indices))
        return self._spectra_by_length[length]

    def iterate_products(
        self, grey: np.ndarray, means: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the first window's index and the (windows, fragments) products of each block."""
        height, width = self.shape
        area = height * width
        fft_length = 16 * ceil(len(grey) / 16)
        row_count = len(grey) - height + 1
        # Multiplications per window and fragment. The direct method needs `area`.
        fft_cost = 1.5 * fft_length * (2 * width / row_count + 1)
        if fft_length <= _MAX_FFT_LENGTH and fft_cost < area:
            yield 0, self._multiply_by_fft(grey, fft_length, row_count)
            return
        buffer = np.empty((max(_VALUES_PER_BLOCK // area, 256), area), np.float32)
        for start in range(0, len(means), len(buffer)):
            windows = buffer[: len(means) - start]
            _copy_windows(grey, means, height, width, start, windows)
            yield start, windows @ self._templates

    def _multiply_by_fft(self, grey: np.ndarray, length: int, row_count: int) -> np.ndarray:
        spectrum = np.fft.rfft(grey - grey.mean(), length, axis=0)
        # Complex products as real ones: (re, −im) gives the real part, and (im, re) the other.
        factors = np.stack([spectrum.conj(), 1j * spectrum.conj()], 1)
        pairs = factors.astype(np.complex64).view(np.float32)
        window_length = 2 * self.shape[1]
        windows = sliding_window_view(pairs, window_length, 2)[:, :, ::2]
        summed = windows.reshape(len(pairs), -1, window_length) @ self._get_spectra(length)
        inverse = _make_inverse_fft_matrix(length)[:row_count]
        products = inverse @ summed.reshape(2 * len(pairs), -1)
        return products.reshape(-1, len(self.indices))


class FragmentMatcher:
    """Finds the best match of each fragment in an image, by normalised cross-correlation.

    Parameters
    ----------
    fragments : sequence of ndarray of shape (height, width)
        Grey templates, which may differ in shape.
    positions : ndarray of shape (n_fragments, 2), optional
        Each fragment's expected centre (x, y), as fractions of the image's width and height. The
        default is the image's centre.
    tolerance : float, default=1
        The maximum distance of a match from that position on each axis, in the same units.
    """

    def __init__(
        self,
        fragments: Sequence[np.ndarray],
        positions: np.ndarray | None = None,
        tolerance: float = 1,
    ) -> None:
        indices_by_shape = defaultdict(list)
        for index, fragment in enumerate(fragments):
            indices_by_shape[fragment.shape].append(index)
        self._groups = []
        for shape_indices in indices_by_shape.values():
            group_count = ceil(len(shape_indices) / _FRAGMENTS_PER_GROUP)
            for indices in np.array_split(shape_indices, group_count):
                members = np.array([fragments[index] for index in indices], np.float32)
                self._groups.append(_FragmentGroup(indices, members))
        self._positions = np.full((len(fragments), 2), 0.5) if positions is None else positions
        self._tolerance = tolerance

    def find_best_matches(self, grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each fragment's best score, and the top left corner (x, y) of that match.

        A fragment that is larger than `grey` scores −1.
        """
        grey = np.ascontiguousarray(grey, np.float32)
        image_size = np.array(grey.shape[::-1])
        radius = np.maximum(self._tolerance * image_size, 0.5)
        sums, squares = cv2.integral2(grey.astype(float))
        scores = np.full(len(self._positions), -1, np.float32)
        corners = np.zeros((len(self._positions), 2), int)
        for group in self._groups:
            height, width = group.shape
            max_corner = image_size - (width, height)
            if max_corner.min() < 0:
                continue
            centres = self._positions[group.indices] * image_size
            expected = np.clip(centres - (width / 2, height / 2), 0, max_corner)
            limits = np.stack([expected - radius, expected + radius], axis=-1).reshape(-1, 4)
            limits = limits.T.astype(np.float32, order="C")
            column_count = max_corner[0] + 1
            best_scores = np.full(len(group.indices), -1, np.float32)
            best_windows = np.zeros(len(group.indices), np.int32)
            means, scales = _compute_window_moments(sums, squares, height, width)
            for start, products in group.iterate_products(grey, means):
                _update_best(
                    products, scales, start, column_count, limits, best_scores, best_windows
                )
            y, x = np.divmod(best_windows, column_count)
            scores[group.indices] = best_scores
            corners[group.indices] = np.column_stack([x, y])
        return scores, corners
