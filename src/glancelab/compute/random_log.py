"""Recording random draws, so that stored decisions outlive a change of NumPy's algorithms.

NumPy does not guarantee that a `Generator` gives the same values in its next release.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

_active_log: ContextVar[RandomLog | None] = ContextVar("random_log", default=None)
_UNRECORDED_METHODS = {"bit_generator", "bytes", "permuted", "spawn"}


class RandomLog:
    """The results of random draws. A draw that is in the log returns its logged result.

    Parameters
    ----------
    stored : mapping of str to str, optional
        The `entries` of an earlier log.

    Attributes
    ----------
    entries : dict of str to str
        Each result as JSON, keyed by stream, call index and a hash of the call's arguments.
    unsaved : dict of str to str
        The entries added since construction. The caller clears it after saving them.
    """

    def __init__(self, stored: Mapping[str, str] | None = None) -> None:
        self.entries = dict(stored or {})
        self.unsaved: dict[str, str] = {}

    def wrap_generator(self, rng: np.random.Generator, name: str) -> np.random.Generator:
        """Return a generator that draws from `rng` through this log, as the stream `name`."""
        return _LoggedGenerator(rng, name, self)

    @contextmanager
    def record_draws(self) -> Iterator[None]:
        """Route every stream that `compute.seeds` creates inside the block through this log."""
        with _active_log.set(self):
            yield


def get_active_log() -> RandomLog | None:
    """Return the log of the enclosing `RandomLog.record_draws` block, if any."""
    return _active_log.get()


def attach_active_log(rng: np.random.Generator, *purpose: object) -> np.random.Generator:
    """Return `rng`, routed through the active log if there is one. `purpose` names the stream."""
    log = get_active_log()
    return rng if log is None else log.wrap_generator(rng, ascii("/".join(map(str, purpose))))


def _to_builtin(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


# `json.dumps` would construct an encoder for every draw.
_CALL_ENCODER = json.JSONEncoder(default=_to_builtin)
_RESULT_ENCODER = json.JSONEncoder(default=_to_builtin, separators=(",", ":"))


class _LoggedGenerator(np.random.Generator):
    """Methods that rearrange or select objects log indices, since objects may not fit in JSON."""

    def __init__(self, rng: np.random.Generator, name: str, log: RandomLog) -> None:
        super().__init__(rng.bit_generator)
        self._rng = rng
        self._name = name
        self._log = log
        self._call_count = 0

    def _draw_logged(self, method: str, *args: object, **kwargs: object) -> Any:
        # Drawing even when the result is logged keeps the state for later draws the same.
        result = getattr(self._rng, method)(*args, **kwargs)
        kwargs.pop("out", None)
        call = _CALL_ENCODER.encode([method, args, kwargs])
        call_hash = hashlib.sha256(call.encode()).hexdigest()[:8]
        key = f"{self._name} {self._call_count} {call_hash}"
        self._call_count += 1
        if key not in self._log.entries:
            encoded = _RESULT_ENCODER.encode(result)
            self._log.entries[key] = self._log.unsaved[key] = encoded
            return result
        logged = json.loads(self._log.entries[key])
        if not isinstance(result, np.ndarray):
            return type(result)(logged)
        result[...] = np.reshape(logged, result.shape)
        return result

    def permutation(self, x: object, axis: int = 0) -> Any:
        if isinstance(x, int | np.integer):
            return self._draw_logged("permutation", x)
        items = np.asarray(x)
        return items.take(self._draw_logged("permutation", items.shape[axis]), axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if isinstance(x, np.ndarray):
            x[...] = self.permutation(x, axis)
            return
        for index, item in enumerate(
            [x[source_index] for source_index in self.permutation(len(x))]
        ):
            x[index] = item

    def choice(
        self,
        a: object,
        size: object = None,
        replace: bool = True,
        p: object = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        items = np.asarray(a)
        count = items.shape[axis] if items.ndim else a
        indices = self._draw_logged("choice", count, size, replace, p, shuffle=shuffle)
        return items.take(indices, axis) if items.ndim else indices


def _make_logged_method(method: str) -> Callable[..., object]:
    def call_method(self: _LoggedGenerator, *args: object, **kwargs: object) -> object:
        return self._draw_logged(method, *args, **kwargs)

    return call_method


for _method in {*vars(np.random.Generator)} - {*vars(_LoggedGenerator)} - _UNRECORDED_METHODS:
    if not _method.startswith("_"):
        setattr(_LoggedGenerator, _method, _make_logged_method(_method))
