"""Detection of fixations and saccades in gaze samples, at any rate from 30 to 2,000 Hz."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import ndimage

from glancelab.errors import GlancelabError

# The rates that are accepted, with a margin for irregular clocks.
MIN_RATE_HZ = 20
MAX_RATE_HZ = 5000
_SMOOTHING_SECONDS = 0.002
# Movements that are closer in time merge, so a saccade includes its post-saccadic oscillation.
_MERGE_SECONDS = 0.012
_GAP_MARGIN_SECONDS = 0.02
_MIN_FIXATION_SECONDS = 0.04
# A saccade's onset and peak exceed these degrees per second, and multiples of the median speed.
_ONSET_SPEED = 25
_ONSET_FACTOR = 2.5
_PEAK_SPEED = 30
_PEAK_FACTOR = 5


def find_runs(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the start index and the exclusive end index of each run of True."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _mark_ranges(count: int, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return `count` flags, which are True in any of the ranges `starts:ends`."""
    changes = np.bincount(starts, minlength=count + 1) - np.bincount(ends, minlength=count + 1)
    return np.cumsum(changes)[:-1] > 0


def _estimate_interval(seconds: np.ndarray) -> float:
    """Return the median sampling interval, or the mean if most timestamps repeat."""
    if len(seconds) < 2:
        return 0.01
    return float(np.median(np.diff(seconds))) or np.ptp(seconds) / (len(seconds) - 1)


def _compute_speeds(seconds: np.ndarray, gaze: np.ndarray, sigma: float) -> np.ndarray:
    """Return degrees per second. Time is smoothed like position, to suit uneven timestamps."""
    smooth_seconds = ndimage.gaussian_filter1d(seconds - seconds[0], sigma, mode="nearest")
    smooth_gaze = ndimage.gaussian_filter1d(gaze, sigma, mode="nearest")
    return np.abs(np.gradient(smooth_gaze)) / np.gradient(smooth_seconds)


def _mark_gaps(seconds: np.ndarray, lost_counts: np.ndarray, interval: float) -> np.ndarray:
    """Flag the samples near a blink or a gap. `lost_counts` is cumulative."""
    # A dropout of a sample or two is tolerated.
    is_time_gap = np.diff(seconds) > max(2.5 * interval, 0.01)
    is_blink = np.diff(lost_counts) * interval > 0.01
    gaps = np.flatnonzero(is_time_gap | is_blink)
    starts = np.searchsorted(seconds, seconds[gaps] - _GAP_MARGIN_SECONDS)
    ends = np.searchsorted(seconds, seconds[gaps + 1] + _GAP_MARGIN_SECONDS)
    return _mark_ranges(len(seconds), starts, ends)


def _mark_movements(seconds: np.ndarray, speeds: np.ndarray, median_speed: float) -> np.ndarray:
    """Flag the runs above the onset threshold that reach the peak threshold."""
    starts, ends = find_runs(speeds > max(_ONSET_FACTOR * median_speed, _ONSET_SPEED))
    if not len(starts):
        return np.zeros(len(seconds), bool)
    merged = np.flatnonzero(seconds[starts[1:]] - seconds[ends[:-1]] < _MERGE_SECONDS)
    starts = np.delete(starts, merged + 1)
    ends = np.delete(ends, merged)
    is_fast = np.maximum.reduceat(speeds, starts) > max(_PEAK_FACTOR * median_speed, _PEAK_SPEED)
    return _mark_ranges(len(seconds), starts[is_fast], ends[is_fast])


def _drop_overlapping_runs(flags: np.ndarray, is_excluded: np.ndarray) -> np.ndarray:
    starts, ends = find_runs(flags)
    excluded_counts = np.cumsum(np.append(0, is_excluded))
    is_clear = excluded_counts[starts] == excluded_counts[ends]
    return _mark_ranges(len(flags), starts[is_clear], ends[is_clear])


def _tabulate_fixations(
    seconds: np.ndarray, gaze: np.ndarray, is_fixation: np.ndarray, interval: float
) -> pd.DataFrame:
    starts, ends = find_runs(is_fixation)
    durations = seconds[ends - 1] - seconds[starts] + interval
    is_long = durations >= _MIN_FIXATION_SECONDS
    starts, ends = starts[is_long], ends[is_long]
    sums = np.append(0, np.cumsum(gaze))
    positions = (sums[ends] - sums[starts]) / (ends - starts)
    return pd.DataFrame(
        {
            "start": seconds[starts],
            "end": seconds[ends - 1],
            "x": positions.real,
            "y": positions.imag,
            "duration": durations[is_long],
        }
    )


def _tabulate_saccades(
    seconds: np.ndarray, gaze: np.ndarray, speeds: np.ndarray, is_saccade: np.ndarray
) -> pd.DataFrame:
    starts, ends = find_runs(is_saccade)
    displacements = gaze[np.minimum(ends, len(seconds) - 1)] - gaze[np.maximum(starts - 1, 0)]
    peaks = np.maximum.reduceat(speeds * is_saccade, starts) if len(starts) else np.empty(0)
    return pd.DataFrame(
        {
            "start": seconds[starts],
            "end": seconds[ends - 1],
            "amplitude": np.abs(displacements),
            "peak_speed": peaks,
        }
    )


def detect_events(
    seconds: ArrayLike, x_degrees: ArrayLike, y_degrees: ArrayLike
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tables of fixations and of saccades. The parameters are `detect_fixations`'s."""
    times, x, y = (np.asarray(values, float) for values in (seconds, x_degrees, y_degrees))
    if not (times.ndim == 1 and times.shape == x.shape == y.shape):
        raise GlancelabError(
            "seconds, x_degrees and y_degrees must be one-dimensional and of equal length; got "
            f"shapes {times.shape}, {x.shape} and {y.shape}."
        )
    if not np.all(np.diff(times) >= 0):
        raise GlancelabError("seconds must never decrease, and must not hold NaN.")
    interval = _estimate_interval(times)
    if not 1 / MAX_RATE_HZ <= interval <= 1 / MIN_RATE_HZ:
        raise GlancelabError(
            f"Samples are {interval:.3g} apart, where 30 to 2,000 Hz is expected. Give times in "
            "seconds."
        )
    is_lost = ~np.isfinite(x + y)
    is_valid = ~is_lost & (np.diff(times, prepend=-np.inf) > 0)
    times = times[is_valid]
    gaze = (x + 1j * y)[is_valid]
    is_fixation = is_saccade = np.zeros(len(times), bool)
    speeds = np.zeros(len(times))
    if len(times) > 2:
        is_near_gap = _mark_gaps(times, np.cumsum(is_lost)[is_valid], interval)
        speeds = _compute_speeds(times, gaze, max(_SMOOTHING_SECONDS / interval, 0.3))
        median_speed = 0 if is_near_gap.all() else np.median(speeds[~is_near_gap])
        is_moving = _mark_movements(times, speeds, median_speed)
        is_fixation = ~is_moving & ~is_near_gap
        # A movement that adjoins a gap is an artefact of the eyelid.
        is_saccade = _drop_overlapping_runs(is_moving, is_near_gap)
    return (
        _tabulate_fixations(times, gaze, is_fixation, interval),
        _tabulate_saccades(times, gaze, speeds, is_saccade),
    )


def detect_fixations(
    seconds: ArrayLike, x_degrees: ArrayLike, y_degrees: ArrayLike
) -> pd.DataFrame:
    """Detect fixations in gaze samples, by an adaptive velocity threshold.

    A fixation lasts 40 ms or more, and never spans a blink or a gap in time.

    Parameters
    ----------
    seconds : array-like of shape (n_samples,)
        Timestamps that never decrease, at 30 to 2,000 Hz.
    x_degrees, y_degrees : array-like of shape (n_samples,)
        Gaze positions. NaN marks a lost sample.

    Returns
    -------
    pandas.DataFrame
        One row per fixation: `start` and `end` on the clock of `seconds`, the mean position `x`
        and `y` in degrees, and `duration` in seconds.
    """
    return detect_events(seconds, x_degrees, y_degrees)[0]
