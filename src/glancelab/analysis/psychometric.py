"""Psychometric functions by maximum likelihood, with profile-likelihood intervals.

In psignifit's terms, ψ(x) = γ + (1 − γ − λ) S(x). S is ½ at the threshold, and the width runs from
S = 0.05 to 0.95.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import batched
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import optimize

from glancelab.analysis.psychometric_likelihood import (
    DEFAULT_MAX_LAPSE,
    GUESS,
    LAPSE,
    LOG_WIDTH,
    THRESHOLD,
    Likelihoods,
    evaluate_sigmoid,
)
from glancelab.errors import GlancelabError, make_unknown_name_error

Sigmoid = Literal["normal", "logistic", "weibull"]
_MAX_GUESS = 0.8
# The log-likelihood by which a curve must exceed a constant: 5%, with two degrees of freedom.
_MIN_LIKELIHOOD_GAIN = 3
# For levels scaled to [0, 1].
_THRESHOLD_BOUNDS = (-2.0, 3.0)
_LOG_WIDTH_BOUNDS = (np.log(0.005), np.log(30))
# Bounds the memory of one batch of fits.
_LEVELS_PER_BATCH = 2**13
_UNDEFINED_INTERVAL = (np.nan, np.nan)


@dataclass(frozen=True)
class PsychometricFit:
    """A fitted psychometric function. Calling it with levels returns the fitted accuracies.

    Attributes
    ----------
    threshold : float
        The level halfway between the guess rate and the upper asymptote, in the levels' units.
    interval : tuple of float
        Its 95% interval. An end that the data do not bound is the limit of the possible levels,
        such as 0 or infinity.
    width : float
        The distance from 5% to 95% of the rise; with `log`, in natural log units. It is negative
        if accuracy falls with the level.
    width_interval : tuple of float
        Its 95% interval.
    lapse, guess : float
        The lapse rate λ and the guess rate γ.
    sigmoid : str
        The name of the sigmoid.
    log : bool
        Whether the sigmoid is a function of log levels.
    undefined : str
        The reason why `threshold` is NaN, or "".
    warnings : tuple of str
        Reasons to doubt the threshold.
    data : ndarray of shape (n_levels, 3)
        Each distinct level, its number of correct responses, and its number of trials.
    """

    threshold: float = np.nan
    interval: tuple[float, float] = _UNDEFINED_INTERVAL
    width: float = np.nan
    width_interval: tuple[float, float] = _UNDEFINED_INTERVAL
    lapse: float = np.nan
    guess: float = np.nan
    sigmoid: str = "normal"
    log: bool = False
    undefined: str = ""
    warnings: tuple[str, ...] = ()
    data: np.ndarray = field(default_factory=lambda: np.empty((0, 3)), repr=False, compare=False)

    def __call__(self, levels: ArrayLike) -> np.ndarray:
        """Return the fitted accuracy at `levels`, in the same shape."""
        if self.log:
            distances = np.log(np.divide(levels, self.threshold))
        else:
            distances = np.subtract(levels, self.threshold)
        values, _ = evaluate_sigmoid(self.sigmoid, distances / self.width)
        return self.guess + (1 - self.guess - self.lapse) * values

    def find_level(self, accuracy: float) -> float:
        """Return the level at which the curve reaches `accuracy`.

        Parameters
        ----------
        accuracy : float
            A value between `guess` and 1 − `lapse`, such as 0.794 for a 3-down staircase.

        Returns
        -------
        float
            The level, in the units of the fitted levels.
        """
        if self.undefined or not self.guess < accuracy < 1 - self.lapse:
            raise GlancelabError(f"The curve never reaches {accuracy}. {self.undefined}".strip())
        target = (accuracy - self.guess) / (1 - self.guess - self.lapse)
        offset = optimize.brentq(lambda x: evaluate_sigmoid(self.sigmoid, x)[0] - target, -9, 9)
        distance = self.width * offset
        return float(self.threshold * np.exp(distance) if self.log else self.threshold + distance)


@dataclass(frozen=True, eq=False)
class ScaledCurve:
    """A curve's data, on levels scaled to [0, 1] in the direction in which accuracy rises.

    A level, or its logarithm, is `origin` + `span` × the scaled level. `counts` and `bounds` are
    one row of `Likelihoods`. `empty_fit` has the settings and the data, but no estimates.
    """

    empty_fit: PsychometricFit
    counts: np.ndarray
    bounds: np.ndarray
    origin: float
    span: float
    level_range: tuple[float, float]
    guess: float | None


def _count_by_level(levels: ArrayLike, correct: ArrayLike, trials: ArrayLike | None) -> np.ndarray:
    """Validate the arguments of `fit_psychometric`, and return `PsychometricFit.data`."""
    level_values = np.asarray(levels, float)
    correct_counts = np.asarray(correct, float)
    if level_values.ndim != 1:
        raise GlancelabError(f"levels must be one-dimensional; got shape {level_values.shape}.")
    if correct_counts.shape != level_values.shape:
        raise GlancelabError(
            f"correct must have the shape of levels, {level_values.shape}; "
            f"got {correct_counts.shape}."
        )
    trial_counts = np.broadcast_to(
        np.asarray(1 if trials is None else trials, float), correct_counts.shape
    )
    arrays = {"levels": level_values, "correct": correct_counts, "trials": trial_counts}
    for name, values in arrays.items():
        if not np.isfinite(values).all():
            raise GlancelabError(f"{name} must be finite; got {values[~np.isfinite(values)][0]}.")
    is_invalid = (correct_counts < 0) | (correct_counts > trial_counts)
    if is_invalid.any():
        raise GlancelabError(
            "correct must lie between 0 and the number of trials; got "
            f"{correct_counts[is_invalid][0]:g} of {trial_counts[is_invalid][0]:g}."
        )
    has_trials = trial_counts > 0
    distinct_levels, level_indices = np.unique(level_values[has_trials], return_inverse=True)
    return np.column_stack(
        [
            distinct_levels,
            np.bincount(level_indices, correct_counts[has_trials]),
            np.bincount(level_indices, trial_counts[has_trials]),
        ]
    )


def fit_psychometric(
    levels: ArrayLike,
    correct: ArrayLike,
    trials: ArrayLike | None = None,
    *,
    guess: float | None = 0.5,
    sigmoid: Sigmoid = "normal",
    log: bool = False,
    level_range: tuple[float, float] | None = None,
    max_lapse: float = DEFAULT_MAX_LAPSE,
) -> PsychometricFit:
    """Fit a psychometric function by maximum likelihood.

    Parameters
    ----------
    levels : array-like of shape (n,)
        The stimulus levels. They may repeat.
    correct : array-like of shape (n,)
        The number of correct responses at each level.
    trials : int or array-like of shape (n,), optional
        The number of trials at each level. By default there is one.
    guess : float or None, default 0.5
        The accuracy of guessing. With None it is fitted.
    sigmoid : {"normal", "logistic", "weibull"}, default "normal"
        The shape of the curve. The Weibull is a function of log levels, so it implies `log`.
    log : bool, default False
        Whether to fit against log levels, which must then be positive.
    level_range : tuple of float, optional
        The lowest and highest possible level, which bound the threshold and its interval. By
        default it is from 0 to infinity, or unbounded if any of `levels` is negative.
    max_lapse : float, default 0.1
        The upper bound of the lapse rate, which is 1 minus the accuracy at the easiest levels.

    Returns
    -------
    PsychometricFit
        If the data determine no threshold, it is NaN and `undefined` gives the reason.
    """
    curve = prepare_curve(
        levels,
        correct,
        trials,
        guess=guess,
        sigmoid=sigmoid,
        log=log,
        level_range=level_range,
        max_lapse=max_lapse,
    )
    return fit_curves([curve])[0]


def prepare_curve(
    levels: ArrayLike,
    correct: ArrayLike,
    trials: ArrayLike | None,
    *,
    guess: float | None,
    sigmoid: Sigmoid,
    log: bool,
    level_range: tuple[float, float] | None,
    max_lapse: float,
) -> ScaledCurve | PsychometricFit:
    """Validate the arguments of `fit_psychometric`. Data that allow no fit give their result."""
    if sigmoid not in get_args(Sigmoid):
        raise make_unknown_name_error("sigmoid", sigmoid, get_args(Sigmoid))
    log = log or sigmoid == "weibull"
    empty_fit = PsychometricFit(
        sigmoid=sigmoid, log=log, data=_count_by_level(levels, correct, trials)
    )
    x, correct_counts, trial_counts = empty_fit.data.T
    if log and (x <= 0).any():
        raise GlancelabError(
            f"A fit on log levels needs levels above 0; got {x.min():g}. Use a linear scale."
        )
    if not 0 <= max_lapse < 1:
        raise GlancelabError(f"max_lapse must be at least 0 and below 1; got {max_lapse}.")
    min_level, max_level = level_range or (-np.inf if (x < 0).any() else 0, np.inf)
    if (is_outside := (x < min_level) | (x > max_level)).any():
        raise GlancelabError(
            f"levels must lie within level_range, {level_range}; got {x[is_outside][0]:g}."
        )
    if len(x) < 3:
        return replace(empty_fit, undefined="a curve needs three levels or more")
    trial_count = trial_counts.sum()
    accuracy = correct_counts.sum() / trial_count
    if accuracy in (0, 1):
        return replace(empty_fit, undefined=f"every answer was {'right' if accuracy else 'wrong'}")

    range_ends = np.array([min_level, max_level], float)
    if log:
        x = np.log(x)
        with np.errstate(divide="ignore"):
            range_ends = np.log(range_ends.clip(0))
    sign = 1 if (correct_counts - accuracy * trial_counts) @ (x - x.mean()) >= 0 else -1
    origin = x[::sign][0]
    span = sign * np.ptp(x)
    threshold_bounds = ((range_ends - origin) / span)[::sign].clip(*_THRESHOLD_BOUNDS)
    guess_bounds = (0, _MAX_GUESS) if guess is None else (guess, guess)
    bounds = np.array([threshold_bounds, _LOG_WIDTH_BOUNDS, (0, max_lapse), guess_bounds]).T
    counts = np.array([(x - origin) / span, correct_counts, trial_counts - correct_counts])
    return ScaledCurve(
        empty_fit,
        counts[:, ::sign],
        bounds,
        float(origin),
        float(span),
        (min_level, max_level),
        guess,
    )


def fit_curves(curves: Sequence[ScaledCurve | PsychometricFit]) -> list[PsychometricFit]:
    """Fit the results of `prepare_curve` together, which is much faster than one at a time."""
    fits = {}
    curves_by_kind: dict[tuple[str, int], dict[int, ScaledCurve]] = defaultdict(dict)
    for index, curve in enumerate(curves):
        if isinstance(curve, PsychometricFit):
            fits[index] = curve
        else:
            curves_by_kind[curve.empty_fit.sigmoid, curve.counts.shape[1]][index] = curve
    for (sigmoid, level_count), members in curves_by_kind.items():
        for indices in batched(members, max(_LEVELS_PER_BATCH // level_count, 1), strict=False):
            batch_fits = _fit_batch(sigmoid, [members[index] for index in indices])
            fits.update(zip(indices, batch_fits, strict=True))
    return [fits[index] for index in range(len(curves))]


def _fit_batch(sigmoid: str, curves: list[ScaledCurve]) -> list[PsychometricFit]:
    likelihoods = Likelihoods(
        sigmoid,
        np.array([curve.counts for curve in curves]),
        np.array([curve.bounds for curve in curves]),
    )
    min_costs, optima = likelihoods.minimize_costs(likelihoods.find_starts())
    totals = likelihoods.counts[:, 1:].sum(axis=2)
    flat_costs = -np.vecdot(totals, np.log(totals / totals.sum(axis=1, keepdims=True)))
    is_flat = flat_costs - min_costs < _MIN_LIKELIHOOD_GAIN
    rows = np.flatnonzero(~is_flat)
    limits = np.empty((len(curves), 2, 2))
    limits[rows] = likelihoods.select_curves(rows).find_profile_limits(
        optima[rows], min_costs[rows]
    )
    return [
        _make_flat_fit(curve) if is_flat[row] else _make_fit(curve, optima[row], limits[row])
        for row, curve in enumerate(curves)
    ]


def _make_flat_fit(curve: ScaledCurve) -> PsychometricFit:
    _, correct_count, trial_count = curve.empty_fit.data.sum(axis=0)
    guess = curve.guess
    reason = "accuracy does not clearly change with the level"
    if guess is not None:
        standard_error = (guess * (1 - guess) / trial_count) ** 0.5
        if correct_count / trial_count < guess + 2 * standard_error:
            reason = "accuracy is at chance"
    return replace(curve.empty_fit, undefined=reason)


def _make_fit(curve: ScaledCurve, optimum: np.ndarray, limits: np.ndarray) -> PsychometricFit:
    """Return the estimates in the levels' units. `limits` is a row of `find_profile_limits`."""
    positions = curve.origin + curve.span * np.array([optimum[THRESHOLD], *limits[THRESHOLD]])
    levels = np.exp(positions) if curve.empty_fit.log else positions
    threshold, *interval = levels.clip(*curve.level_range).tolist()
    low, high = sorted(interval)
    width_low, width_high = sorted((curve.span * np.exp(limits[LOG_WIDTH])).tolist())
    checks = {
        "the threshold lies beyond the levels tested": not 0 <= optimum[THRESHOLD] <= 1,
        "the threshold lies outside its own interval": not low <= threshold <= high,
        "the data do not bound the threshold": not np.isfinite(limits[THRESHOLD]).all(),
        "the lapse rate is at its limit": optimum[LAPSE] > curve.bounds[1, LAPSE] - 1e-6,
    }
    return replace(
        curve.empty_fit,
        threshold=threshold,
        interval=(low, high),
        width=float(curve.span * np.exp(optimum[LOG_WIDTH])),
        width_interval=(width_low, width_high),
        lapse=float(optimum[LAPSE]),
        guess=float(optimum[GUESS]),
        warnings=tuple(warning for warning, applies in checks.items() if applies),
    )
