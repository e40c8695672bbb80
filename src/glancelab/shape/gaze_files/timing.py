"""Time units and sampling rates."""

import numpy as np

from glancelab.shape.gaze_files.settings import TimeUnit

TICKS_PER_SECOND: dict[TimeUnit, float] = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_MAX_STEP_SECONDS = 0.1


def infer_time_unit(times: np.ndarray) -> TimeUnit:
    """Return the unit in which the median step is between 0.1 ms and 0.1 s."""
    steps = np.diff(times)
    step = np.median(steps[steps > 0]) if (steps > 0).any() else 0
    units = (unit for unit, ticks in TICKS_PER_SECOND.items() if step < _MAX_STEP_SECONDS * ticks)
    return next(units, "ns")


def estimate_rate(seconds: np.ndarray) -> float | None:
    """Return the rate in Hz, without gaps. A mean step, unlike a median, survives rounding."""
    steps = np.diff(seconds)
    if not (steps > 0).any():
        return None
    max_step = 1.6 * np.quantile(steps[steps > 0], 0.75)
    return float(1 / steps[steps <= max_step].mean())


def separate_half_milliseconds(milliseconds: np.ndarray) -> np.ndarray:
    """Add 0.5 ms to repeated timestamps, if each comes twice as in EyeLink's files at 2,000 Hz."""
    steps = np.diff(milliseconds, prepend=np.nan)
    is_repeat = steps == 0
    if 2 * is_repeat.sum() < (steps == 1).sum() or (is_repeat[1:] & is_repeat[:-1]).any():
        return milliseconds
    return milliseconds + is_repeat / 2 if (steps == 1).any() else milliseconds
