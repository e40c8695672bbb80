"""Images that figures and pages show: coloured label maps, and mosaics of patches."""

import cv2
import numpy as np

# Colours after Okabe and Ito, and Tol. They are also written to files, so no setting alters them.
_PART_COLOURS = np.array(
    [
        list(bytes.fromhex(colour))
        for colour in (
            *("0072B2", "D55E00", "009E73", "CC79A7", "E69F00", "56B4E9"),
            *("444444", "999933", "F0E442", "882255", "44AA99", "AA4499"),
        )
    ],
    np.uint8,
)


def colour_parts(labels: np.ndarray, side: int | None = None) -> np.ndarray:
    """Return an RGB image with one colour per label on white, resized to a longer `side`."""
    if side:
        size = np.rint(np.multiply(labels.shape[::-1], side / max(labels.shape)))
        labels = cv2.resize(labels, size.clip(1).astype(int), interpolation=cv2.INTER_NEAREST)
    palette = np.vstack([(255, 255, 255), np.resize(_PART_COLOURS, (labels.max(), 3))])
    return palette.astype(np.uint8)[labels]


def stretch_contrast(tiles: np.ndarray) -> np.ndarray:
    """Centre (count, height, width) `tiles` on 0.5, and scale all but near-flat ones to [0, 1]."""
    centred = tiles - tiles.mean(axis=(1, 2), keepdims=True)
    peaks = np.abs(centred).max(axis=(1, 2), keepdims=True)
    return 0.5 + centred / (2 * np.maximum(peaks, 0.25 * np.median(peaks) + 1e-9))


def make_mosaic(tiles: np.ndarray, column_count: int, *, zoom: int = 1, gap: int = 2) -> np.ndarray:
    """Arrange (count, height, width) `tiles` in rows, separated by `gap` white pixels."""
    tiles = tiles.repeat(zoom, axis=1).repeat(zoom, axis=2)
    padding = ((0, -len(tiles) % column_count), (0, gap), (0, gap))
    padded = np.pad(tiles, padding, constant_values=1)
    height, width = padded.shape[1:]
    rows = padded.reshape(-1, column_count, height, width).swapaxes(1, 2)
    return rows.reshape(-1, column_count * width)
