"""In-memory memoization of the stages that need no training, for models that share images."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

MEMO_BYTES = 512 * 2**20
# Small values save the most time per byte, so they may exceed `MEMO_BYTES` by a quarter.
_SMALL_VALUE_BYTES = 2**14
_ENTRY_OVERHEAD_BYTES = 500


class Sized(Protocol):
    """A value that reports its size, as a NumPy array does."""

    @property
    def nbytes(self) -> int:
        """The size in bytes."""


class _Memo:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.scope_count = 0
        self.clear_values()

    def clear_values(self) -> None:
        self.free_bytes = MEMO_BYTES
        self.values: dict[Hashable, Sized] = {}
        self.used_keys: set[Hashable] = set()


_memo = _Memo()


@contextmanager
def memoization_scope() -> Iterator[None]:
    """Enable memoization, up to `MEMO_BYTES`. The last scope to exit discards the values."""
    with _memo.lock:
        _memo.scope_count += 1
    try:
        yield
    finally:
        with _memo.lock:
            _memo.scope_count -= 1
            if _memo.scope_count == 0:
                _memo.clear_values()


def evict_unused() -> None:
    """Evict the values not used since the previous call, if the memo is over half full."""
    with _memo.lock:
        used_keys = _memo.used_keys
        _memo.used_keys = set()
        if _memo.free_bytes < MEMO_BYTES // 2:
            for key in _memo.values.keys() - used_keys:
                _memo.free_bytes += _memo.values.pop(key).nbytes + _ENTRY_OVERHEAD_BYTES


def get_memoized(key: Hashable) -> Any:
    """Return the value stored under `key`, which determines its type, or None."""
    cached = _memo.values.get(key)
    if cached is not None:
        _memo.used_keys.add(key)
    return cached


def store_memoized[Value: Sized](key: Hashable, value: Value) -> Value:
    """Store `value` if a scope is active and it fits, and return it.

    `key` must include everything that `value` depends on, and `value` must not be mutated.
    """
    with _memo.lock:
        # Images are accessed cyclically, so evicting the oldest value would miss every time.
        available_bytes = _memo.free_bytes
        if value.nbytes <= _SMALL_VALUE_BYTES:
            available_bytes += MEMO_BYTES // 4
        if _memo.scope_count and value.nbytes <= available_bytes and key not in _memo.values:
            _memo.values[key] = value
            _memo.used_keys.add(key)
            _memo.free_bytes -= value.nbytes + _ENTRY_OVERHEAD_BYTES
    return value


def get_or_compute[Value: Sized](key: Hashable, compute: Callable[[], Value]) -> Value:
    """Return the value stored under `key`, or else store and return `compute()`."""
    cached = get_memoized(key)
    return store_memoized(key, compute()) if cached is None else cached
