"""Decorators that compile hot loops with Numba, and vectorisable math functions for them."""

from collections.abc import Callable
from functools import cache, partial
from typing import cast

import numba
import numpy as np

from glancelab.compute.context import issue_warning

type Scalar = float | np.float32

# The flags that let LLVM vectorise sums. Full fastmath would also exclude NaN and infinity.
_VECTOR_MATH = {"reassoc", "contract", "nsz", "arcp"}


@cache
def _warn_of_missing_cache() -> None:
    issue_warning(
        "No cache directory is writable, so every run compiles its kernels again. "
        "Set NUMBA_CACHE_DIR to a writable directory."
    )


def _compile_kernel[Function: Callable[..., object]](
    function: Function, **options: object
) -> Function:
    make_compiler = partial(numba.njit, nogil=True, error_model="numpy", **options)
    try:
        return cast(Function, make_compiler(cache=True)(function))
    except RuntimeError:
        _warn_of_missing_cache()
        return cast(Function, make_compiler(cache=False)(function))


def compile_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a serial function that releases the GIL and is cached on disk."""
    return _compile_kernel(function, fastmath=_VECTOR_MATH)


def compile_ordered_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a kernel without reordering its arithmetic, for use with `compute.lanes`."""
    return _compile_kernel(function)


def compile_inner_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile an ordered kernel that allocates no arrays, without reference counting."""
    return _compile_kernel(function, _nrt=False)


@compile_kernel
def exp_negative(x: Scalar) -> np.float32:
    """Return exp(x) for float32 x ≤ 0, with a relative error under 1e-5, and at least exp(-80).

    A call to the C library's exp prevents vectorisation of a loop, and this polynomial does not.
    """
    exponent = max(x, np.float32(-80)) * np.float32(1.4426950408889634)
    rounded_exponent = np.floor(exponent + np.float32(0.5))
    r = (exponent - rounded_exponent) * np.float32(0.6931471805599453)
    tail = np.float32(1 / 24) + r * (np.float32(1 / 120) + r * np.float32(1 / 720))
    series = np.float32(1) + r * (
        np.float32(1) + r * (np.float32(0.5) + r * (np.float32(1 / 6) + r * tail))
    )
    return series * np.int32((np.int32(rounded_exponent) + 127) << 23).view(np.float32)


@compile_kernel
def to_ordered_bits(x: Scalar) -> np.int32:
    """Return an int32 that sorts as float32 `x` does. LLVM vectorises only integer maxima."""
    bits = np.float32(x).view(np.int32)
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@compile_kernel
def find_max(values: np.ndarray) -> np.float32:
    """Return the maximum of a float32 vector."""
    max_bits = np.int32(-(2**31))
    for i in range(values.size):
        max_bits = max(max_bits, to_ordered_bits(values[i]))
    return np.int32(max_bits ^ ((max_bits >> 31) & 0x7FFFFFFF)).view(np.float32)


@compile_kernel
def log_positive(x: Scalar) -> np.float32:
    """Return ln x for a normal float32 x > 0, to 1e-6, in arithmetic that vectorises."""
    bits = np.float32(x).view(np.int32)
    # The mantissa is scaled to lie between √½ and √2.
    exponent = np.int32(np.int32(bits - 0x3F3504F3) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    r = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    s = r * r
    tail = np.float32(2 / 3) + s * (np.float32(2 / 5) + s * np.float32(2 / 7))
    return r * (np.float32(2) + s * tail) + np.float32(exponent) * np.float32(0.6931471805599453)


@compile_kernel
def log_sum_exp(values: np.ndarray) -> float:
    """Return ln Σ exp(values) of a float32 vector, without overflow."""
    maximum = find_max(values)
    total = np.float32(0)
    for i in range(values.size):
        total += exp_negative(values[i] - maximum)
    return float(maximum + np.log(np.float64(total)))
