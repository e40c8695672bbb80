"""Confidence intervals that stay inside the range of their parameter."""

import numpy as np
from scipy import special

type Bounds = tuple[float, float]

UNBOUNDED: Bounds = (-np.inf, np.inf)
POSITIVE: Bounds = (0.0, np.inf)
PROPORTION: Bounds = (0.0, 1.0)
CORRELATION: Bounds = (-1.0, 1.0)


def compute_bounded_interval(estimate: float, margin: float, bounds: Bounds) -> tuple[float, float]:
    """Return `estimate` ± `margin`, computed on a scale that has no bounds (the delta method).

    Parameters
    ----------
    estimate : float
        The point estimate.
    margin : float
        The standard error times the critical value, in the units of `estimate`.
    bounds : (float, float)
        The parameter's range. A finite range uses the logit, which is Fisher's z for (−1, 1). A
        range with only a lower bound uses the logarithm.

    Returns
    -------
    low, high : float
        They contain `estimate` and lie within `bounds`.
    """
    minimum, maximum = bounds
    if np.isinf(minimum) or np.isnan(estimate + margin):
        return float(estimate - margin), float(estimate + margin)
    margins = np.array([-margin, margin])
    if not minimum < estimate < maximum:  # The transform is infinite at a bound.
        low, high = np.clip(estimate + margins, minimum, maximum)
    elif np.isinf(maximum):
        distance = estimate - minimum
        with np.errstate(over="ignore"):
            low, high = minimum + distance * np.exp(margins / distance)
    else:
        span = maximum - minimum
        fraction = (estimate - minimum) / span
        slope = 1 / (span * fraction * (1 - fraction))
        low, high = minimum + span * special.expit(special.logit(fraction) + slope * margins)
    # Rounding in the round trip must not exclude the estimate.
    return float(min(low, estimate)), float(max(high, estimate))
