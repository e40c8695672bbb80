"""Numbers and intervals as text, with the same conventions in every table and sentence."""

import math
from collections.abc import Callable, Iterable, Sequence

type NumberFormat = Callable[[float], str]

_SIGNIFICANT_DIGITS = 3
_MAX_DECIMALS = 8
_MIN_P_VALUE = 0.001


def format_percent(fraction: float) -> str:
    """Return 0.5 as "50.0%"."""
    return f"{100 * fraction:z.1f}%"


def format_coefficient(value: float) -> str:
    """Return a correlation, a κ or an area with three decimals."""
    return f"{value:z.3f}"


def format_p_value(p: float) -> str:
    """Return `p` with three decimals, or "< 0.001"."""
    return f"< {_MIN_P_VALUE}" if p < _MIN_P_VALUE else f"{p:.3f}"


def make_fixed_format(decimals: int) -> NumberFormat:
    """Return the format with this number of `decimals`, and a thousands separator."""
    return lambda value: f"{value:z,.{decimals}f}"


def choose_format(values: Iterable[float]) -> NumberFormat:
    """Return one fixed format for all `values`: three significant digits for their median."""
    magnitudes = sorted(abs(value) for value in values if math.isfinite(value) and value)
    if all(magnitude == round(magnitude) for magnitude in magnitudes):
        return make_fixed_format(0)
    exponent = math.floor(math.log10(magnitudes[len(magnitudes) // 2]))
    return make_fixed_format(min(max(_SIGNIFICANT_DIGITS - 1 - exponent, 0), _MAX_DECIMALS))


def format_number(value: float, number_format: NumberFormat) -> str:
    """Return `value` in `number_format`, an infinity as "unbounded", and NaN as "undefined"."""
    if math.isnan(value):
        return "undefined"
    return "unbounded" if math.isinf(value) else number_format(value)


def _format_bounds(interval: Sequence[float] | None, number_format: NumberFormat) -> list[str]:
    if interval is None or all(map(math.isnan, interval)):
        return []
    return [format_number(bound, number_format) for bound in interval]


def format_estimate(
    value: float, interval: Sequence[float] | None, number_format: NumberFormat = format_percent
) -> str:
    """Return a table's cell: the estimate, and its interval if it has one.

    Examples
    --------
    >>> format_estimate(0.5, (0.4, 0.6))
    '50.0% [40.0%, 60.0%]'
    """
    estimate = format_number(value, number_format)
    bounds = _format_bounds(interval, number_format)
    return f"{estimate} [{', '.join(bounds)}]" if bounds else estimate


def describe_estimate(
    value: float,
    interval: Sequence[float] | None,
    number_format: NumberFormat = format_percent,
    unit: str = "",
) -> str:
    """Return the estimate and its interval as part of a sentence.

    Examples
    --------
    >>> describe_estimate(52.4, (48.0, 57.1), make_fixed_format(0), "ms")
    '52 ms (95% CI 48 to 57)'
    """
    estimate = f"{format_number(value, number_format)} {unit}".rstrip()
    bounds = _format_bounds(interval, number_format)
    return f"{estimate} (95% CI {' to '.join(bounds)})" if bounds else estimate


def label_estimate(label: str) -> str:
    """Return the header of a column whose cells come from `format_estimate`."""
    return f"{label} [95% CI]"
