"""One class's window of HOG weights, and its scores over an image pyramid."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from glancelab.compute.kernels import compile_kernel
from glancelab.data.boxes import Boxes
from glancelab.data.images import rescale_image
from glancelab.data.model_file import storable
from glancelab.features.hog import hog_blocks
from glancelab.features.patches import resample_window

F32 = np.float32
# How far a window may extend beyond the image, as a fraction of its size.
_PADDING_FRACTION = 0.15


@compile_kernel
def _correlate_blocks(blocks: np.ndarray, weights: np.ndarray, bias: float) -> np.ndarray:
    """Return the score at each valid position. One pass over a weight row serves four positions."""
    height, width, depth = weights.shape
    row_count = max(len(blocks) - height + 1, 0)
    column_count = max(blocks.shape[1] - width + 1, 0)
    out = np.full((row_count, column_count), bias, F32)
    last = column_count - 1
    for y in range(row_count):
        for j in range(height):
            block_row = blocks[y + j].ravel()
            weight_row = weights[j].ravel()
            for x in range(0, column_count, 4):
                features0 = block_row[x * depth :]
                features1 = block_row[min(x + 1, last) * depth :]
                features2 = block_row[min(x + 2, last) * depth :]
                features3 = block_row[min(x + 3, last) * depth :]
                sum0 = sum1 = sum2 = sum3 = F32(0)
                for i in range(weight_row.size):
                    sum0 += weight_row[i] * features0[i]
                    sum1 += weight_row[i] * features1[i]
                    sum2 += weight_row[i] * features2[i]
                    sum3 += weight_row[i] * features3[i]
                for k, total in enumerate((sum0, sum1, sum2, sum3)):
                    if x + k <= last:
                        out[y, x + k] += total
    return out


@compile_kernel
def _find_peaks(scores: np.ndarray, min_score: float) -> np.ndarray:
    """Return rows (x, y, score) of the local maxima, refined by parabolic interpolation."""
    height, width = scores.shape
    peaks = np.empty((scores.size, 3))
    count = 0
    for y in range(height):
        for x in range(width):
            score = scores[y, x]
            if (
                score > min_score
                and score >= scores[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].max()
            ):
                dx = dy = 0.0
                if 0 < x < width - 1:
                    left, right = scores[y, x - 1], scores[y, x + 1]
                    dx = (left - right) / min(2 * (left + right - 2 * score), -1e-9)
                if 0 < y < height - 1:
                    above, below = scores[y - 1, x], scores[y + 1, x]
                    dy = (above - below) / min(2 * (above + below - 2 * score), -1e-9)
                peaks[count] = x + dx, y + dy, np.float64(score)
                count += 1
    return peaks[:count]


@storable("hog window")
@dataclass(frozen=True, eq=False)
class Window:
    """A linear template. `weights` is (rows, columns, 36), for blocks of 2×2 `cell`-pixel cells."""

    weights: np.ndarray
    bias: float
    cell: int

    @property
    def size(self) -> np.ndarray:
        """Width and height in pixels."""
        return (np.array(self.weights.shape[1::-1]) + 1) * self.cell

    def describe_box(self, grey: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """Return the flattened HOG blocks of one box, computed with its context as in a scan."""
        pixels = resample_window(grey, bounds, self.size, self.cell)
        return hog_blocks(pixels, self.cell)[1:-1, 1:-1].ravel()

    def score_features(self, features: np.ndarray) -> np.ndarray:
        """Return the SVM score of each row of `features`."""
        return features @ self.weights.ravel() + F32(self.bias)

    def iterate_scales(
        self, image_shape: tuple[int, ...], min_scale: float, levels_per_octave: int
    ) -> Iterator[float]:
        """Yield the increasing object sizes, as multiples of the window, that fit the image."""
        max_scale = np.min(image_shape[1::-1] / self.size)
        if max_scale < min_scale:
            return
        level = int(np.ceil(np.log2(min_scale) * levels_per_octave))
        while (scale := 2 ** (level / levels_per_octave)) <= max_scale * (1 + _PADDING_FRACTION):
            yield scale
            level += 1

    def scan_pyramid(
        self, grey: np.ndarray, scales: Iterable[float], min_score: float, label: object = None
    ) -> Boxes:
        """Return the local maxima above `min_score` at each of the increasing `scales`."""
        padding = np.ceil(self.size * _PADDING_FRACTION / self.cell).astype(int) * self.cell
        pad_x, pad_y = padding
        image_size = np.array(grey.shape[::-1])
        octave_image = grey
        detections = []
        for scale in scales:
            level_size = np.maximum(np.rint(image_size / scale), 1).astype(int)
            # Within an octave, linear interpolation causes little aliasing.
            while octave_image.shape[1] >= 2 * level_size[0]:
                octave_image = rescale_image(octave_image, 0.5)
            level = cv2.resize(octave_image, level_size, interpolation=cv2.INTER_LINEAR)
            padded = cv2.copyMakeBorder(level, pad_y, pad_y, pad_x, pad_x, cv2.BORDER_REPLICATE)
            scores = _correlate_blocks(hog_blocks(padded, self.cell), self.weights, self.bias)
            peaks = _find_peaks(scores, min_score)
            bounds = np.empty((len(peaks), 2, 2))
            bounds[:, 0] = peaks[:, :2] * self.cell - padding
            bounds[:, 1] = self.size
            detections.append(
                Boxes.from_arrays(bounds * (image_size / level_size), peaks[:, 2], label)
            )
        return Boxes.from_parts(detections)
