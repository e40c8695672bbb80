"""The dual task's letters and two-colour discs, on black."""

from collections.abc import Sequence

import numpy as np

from glancelab.stimuli.raster import add_polygon

_STROKE = 0.18
# The edges of a centred stroke, and the lower edge of a stroke at the top.
_LOW, _HIGH = 0.5 - _STROKE / 2, 0.5 + _STROKE / 2
_TOP = 1 - _STROKE
# Outlines in a unit square, as x and y. An F contains every stroke of a rotated T or L.
_OUTLINES = {
    "L": ((0, 1, 1, _STROKE, _STROKE, 0), (0, 0, _STROKE, _STROKE, 1, 1)),
    "T": ((_LOW, _HIGH, _HIGH, 1, 1, 0, 0, _LOW), (0, 0, _TOP, _TOP, 1, 1, _TOP, _TOP)),
    "F": (
        (0, _STROKE, _STROKE, 1, 1, _STROKE, _STROKE, 1, 1, 0),
        (0, 0, _LOW, _LOW, _HIGH, _HIGH, _TOP, _TOP, 1, 1),
    ),
}
RED = (0.85, 0.1, 0.1)
GREEN = (0.1, 0.55, 0.1)


def draw_letters(
    letters: str, centres: Sequence[complex], degrees: Sequence[float], size: float, side: int
) -> np.ndarray:
    """Draw letters. `centres` (from the middle, y up) and `size` are fractions of `side`."""
    image = np.zeros((side, side), np.float32)
    for letter, centre, rotation in zip(letters, centres, degrees, strict=True):
        x, y = np.array(_OUTLINES[letter])
        outline = x + 1j * y - (0.5 + 0.5j)
        vertices = side * (centre + size * outline * np.exp(-1j * np.radians(rotation)))
        add_polygon(image, side / 2 + vertices.real, side / 2 - vertices.imag, 1.0)
    return image.clip(0, 1)


def draw_disc(red_on_left: bool | None, side: int) -> np.ndarray:
    """Draw a half red, half green disc; if `red_on_left` is None, its checkerboard mask."""
    y, x = (np.indices((side, side)) + 0.5) / side - 0.5
    if red_on_left is None:
        is_red = (np.floor(4 * x) + np.floor(4 * y)) % 2 == 0
    else:
        is_red = (x < 0) == red_on_left
    coverage = np.clip((0.5 - np.hypot(x, y)) * side, 0, 1)
    return np.where(is_red[..., None], RED, GREEN) * coverage[..., None]
