"""The options that say how to read a gaze file."""

from typing import Literal

from glancelab.validation.parameters import Positive
from glancelab.validation.settings import Settings

PositionUnit = Literal["pixels", "degrees", "normalized"]
TimeUnit = Literal["s", "ms", "us", "ns"]


class GazeSettings(Settings):
    """Each setting overrides what the file or its format states."""

    units: PositionUnit | None = None
    time_unit: TimeUnit | None = None
    y_direction: Literal["down", "up"] | None = None
    origin: Literal["corner", "center"] | None = None
    eye: Literal["both", "left", "right"] = "both"
    pixels_per_degree: Positive | None = None
    screen_px: tuple[Positive, Positive] | None = None
    screen_cm: tuple[Positive, Positive] | None = None
    distance_cm: Positive | None = None
