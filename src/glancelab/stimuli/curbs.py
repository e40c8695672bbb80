"""A pedestrian's view of the edge of a road, with a raised or a level curb."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import cv2
import numpy as np
from pydantic import Field

from glancelab.data.images import as_bytes
from glancelab.stimuli.base import Stimulus, StimulusKind

# In metres.
_EYE_HEIGHT = 1.5
_STONE_WIDTH = 0.15


@dataclass(frozen=True, kw_only=True)
class Curbs(StimulusKind):
    """A row of stones between road and pavement: raised (`step-up`) or level (`walk-on`).

    Parameters
    ----------
    pixels : int, default 128
        The side of the image, in pixels.
    """

    name: ClassVar[str] = "curbs"

    pixels: Annotated[int, Field(ge=32, le=1024)] = 128

    @property
    def labels(self) -> list[str]:
        """The two classes."""
        return ["step-up", "walk-on"]

    def _sample_stimulus(self, label: str, rng: np.random.Generator) -> Stimulus:
        distance = rng.uniform(1.6, 2.4)
        bearing = rng.uniform(-0.4, 0.4)
        height = rng.uniform(0.1, 0.18)  # Both classes consume the same random numbers.
        if label != "step-up":
            height = 0.0
        y, x = np.indices((2 * self.pixels,) * 2) / (4 * self.pixels) - 0.25
        downward = 0.6 + 0.8 * y
        forward = 0.8 - 0.6 * y
        # Each pixel's ray: metres towards the curb (real) and along it, per metre of descent.
        rays = (forward + 1j * x) * np.exp(1j * bearing) / downward
        is_road = _EYE_HEIGHT * rays.real < distance
        is_face = (_EYE_HEIGHT - height) * rays.real < distance
        descent = np.select(
            [is_road, is_face], [_EYE_HEIGHT, distance / rays.real], _EYE_HEIGHT - height
        )
        beyond_curb = descent * rays.real - distance
        along_curb = descent * rays.imag + rng.random()
        road, stone, pavement, shadow = rng.uniform((0.25, 0.6, 0.45, 0.3), (0.45, 0.8, 0.65, 0.55))
        image = np.select(
            [is_road, is_face, beyond_curb < _STONE_WIDTH], [road, stone * shadow, stone], pavement
        )
        is_joint = along_curb % 0.6 < 0.012
        is_joint |= ((beyond_curb - _STONE_WIDTH) % 0.5 < 0.012) & ~is_face
        grain = cv2.GaussianBlur(rng.normal(0, 0.3, image.shape), (0, 0), self.pixels / 100)
        image *= np.where(is_joint & ~is_road, 0.6, 1) * (1 + grain)
        pixels = as_bytes(cv2.resize(image, (self.pixels,) * 2, interpolation=cv2.INTER_AREA))
        values = {"metres": distance, "bearing_degrees": np.degrees(bearing), "height": height}
        return Stimulus(label, pixels, values)
