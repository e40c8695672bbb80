"""Converting positions on a screen to degrees of visual angle."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from glancelab.shape.gaze_files.settings import GazeSettings

type Pair = tuple[float, float]


def make_pair(values: object) -> Pair | None:
    """Return `values` as two positive finite numbers, or None if they are anything else."""
    try:
        array = np.asarray(values, float)
    except TypeError, ValueError:
        return None
    if array.shape != (2,) or not np.all(np.isfinite(array) & (array > 0)):
        return None
    return float(array[0]), float(array[1])


@dataclass(frozen=True)
class Geometry:
    """What is known of the screen. Pairs are (horizontal, vertical)."""

    screen_px: Pair | None = None
    screen_cm: Pair | None = None
    distance_cm: float | None = None
    pixels_per_degree: Pair | None = None

    def apply_settings(self, settings: GazeSettings) -> Geometry:
        """Return the values that the conversion uses: the settings, completed by the file's."""
        screen_px = settings.screen_px or self.screen_px
        screen_cm = settings.screen_cm or self.screen_cm
        distance_cm = settings.distance_cm or self.distance_cm
        scale = settings.pixels_per_degree
        overrides_size = scale and not (settings.screen_cm and settings.distance_cm)
        if screen_px and screen_cm and distance_cm and not overrides_size:
            return Geometry(screen_px, screen_cm, distance_cm)
        if scale or self.pixels_per_degree:
            pixels_per_degree = (scale, scale) if scale else self.pixels_per_degree
            return Geometry(screen_px, pixels_per_degree=pixels_per_degree)
        return replace(self, screen_px=screen_px, screen_cm=screen_cm, distance_cm=distance_cm)

    def convert_to_degrees(self, offsets: np.ndarray) -> np.ndarray | None:
        """Convert (n, 2) pixels from the screen's centre. Return None without enough geometry."""
        if self.pixels_per_degree:
            return offsets / self.pixels_per_degree
        if self.screen_px and self.screen_cm and self.distance_cm:
            centimetres = offsets * np.divide(self.screen_cm, self.screen_px)
            return np.degrees(np.arctan(centimetres / self.distance_cm))
        return None

    def format_values(self, settings: GazeSettings) -> str:
        """Return the known values, and mark those that `settings` did not supply."""
        return " ".join(
            f"{name}={','.join(f'{number:.4g}' for number in np.atleast_1d(value))}"
            + ("" if getattr(settings, name) else " (from the file)")
            for name, value in asdict(self).items()
            if value
        )
