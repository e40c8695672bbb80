"""An object hypothesis from a bottom-up detector, with the evidence for it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# The rows and columns of a rectangle.
type Slices = tuple[slice, slice]


@dataclass(frozen=True, eq=False)
class Rendering:
    """An object as its generative model draws it: `pixels`, where `mask` is true, in `window`."""

    window: Slices
    mask: np.ndarray
    pixels: np.ndarray


@dataclass(frozen=True, eq=False)
class Proposal:
    """A face or a word.

    Attributes
    ----------
    kind : {"face", "text"}
    label : str
        "face", or the word as it was read.
    bounds : ndarray of shape (4,)
        (x, y, width, height) in working pixels.
    score : float
        The bottom-up detector's confidence, from 0 to 1.
    energy : float
        The negative log odds of the object against the background, in nats.
    render : callable
        Fits the generative model to a (height, width, channels) image, and returns its `Rendering`.
    """

    kind: str
    label: str
    bounds: np.ndarray
    score: float
    energy: float
    render: Callable[[np.ndarray], Rendering]


def make_window(edges: np.ndarray, image_shape: tuple[int, ...]) -> Slices:
    """Return the pixels of the image that the rectangle (left, top, right, bottom) touches."""
    left, top = np.floor(edges[:2]).astype(int).clip(0).tolist()
    right, bottom = np.minimum(np.ceil(edges[2:]).astype(int), image_shape[1::-1]).tolist()
    return slice(top, bottom), slice(left, right)
