"""Whether an interval establishes agreement with a reference value.

An interval that contains the reference shows no difference, but may only be wide. As in an
equivalence test, agreement also needs the whole interval to lie within a margin of the reference.
"""

from enum import StrEnum

# Absolute for a reference of magnitude up to 1, such as an accuracy; otherwise relative.
EQUIVALENCE_MARGIN = 0.05
VERDICT_RULE = (
    "A measure agrees if its 95% CI contains the published value and lies within "
    f"{100 * EQUIVALENCE_MARGIN:g} percentage points of it ({EQUIVALENCE_MARGIN:g} for a "
    f"coefficient, and {EQUIVALENCE_MARGIN:.0%} of a value above 1). It is inconclusive if the "
    "interval contains the published value but extends beyond that margin."
)


class Verdict(StrEnum):
    """How an interval compares with a reference value."""

    AGREES = "agrees"
    INCONCLUSIVE = "inconclusive"
    HIGHER = "ours is higher"
    LOWER = "ours is lower"


def compare_with_margin(interval: tuple[float, float], reference: float) -> Verdict:
    """Compare `interval` with the margin around a `reference` that is known only roughly.

    The interval agrees if it lies within the margin, and is higher or lower if it lies outside.
    """
    low, high = interval
    margin = EQUIVALENCE_MARGIN * max(abs(reference), 1)
    if low > reference + margin:
        return Verdict.HIGHER
    if high < reference - margin:
        return Verdict.LOWER
    is_within = reference - margin <= low and high <= reference + margin
    return Verdict.AGREES if is_within else Verdict.INCONCLUSIVE


def compare_with_reference(interval: tuple[float, float], reference: float) -> Verdict:
    """Compare a confidence interval with a reference value.

    Parameters
    ----------
    interval : tuple of float
        The lower and the upper bound. A bound that is NaN gives `Verdict.INCONCLUSIVE`.
    reference : float
        The value to compare with, in the same unit. Proportions are fractions from 0 to 1.

    Returns
    -------
    Verdict

    Examples
    --------
    >>> print(compare_with_reference((0.62, 0.68), 0.64), compare_with_reference((0.4, 0.9), 0.64))
    agrees inconclusive
    """
    low, high = interval
    if low > reference:
        return Verdict.HIGHER
    if high < reference:
        return Verdict.LOWER
    is_equivalent = compare_with_margin(interval, reference) is Verdict.AGREES
    return Verdict.AGREES if is_equivalent else Verdict.INCONCLUSIVE
