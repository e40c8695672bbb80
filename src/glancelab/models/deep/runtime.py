"""The PyTorch settings under which a network runs: threads, arithmetic and dropout."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

lazy import torch

from glancelab.compute.devices import import_deep_module

_DROPOUT_FUNCTIONS = frozenset(
    {
        "dropout",
        "dropout1d",
        "dropout2d",
        "dropout3d",
        "alpha_dropout",
        "feature_dropout",
        "feature_alpha_dropout",
    }
)


class _OperatorBackend(Protocol):
    fp32_precision: str


class _ThreadLimit:
    """Counts the threads that limit PyTorch, so that none mistakes the limit for the default."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.user_count = 0
        self.default_thread_count = 1


_thread_limit = _ThreadLimit()


@contextmanager
def use_one_torch_thread() -> Iterator[None]:
    """Limit PyTorch to one thread. One image per worker is faster than threads sharing an image.

    OpenMP's setting is per thread, so each worker thread must enter this itself.
    """
    import_deep_module("torch", "The model deep")
    with _thread_limit.lock:
        thread_count = torch.get_num_threads()
        if _thread_limit.user_count == 0:
            _thread_limit.default_thread_count = thread_count
        _thread_limit.user_count += 1
        if thread_count != 1:
            torch.set_num_threads(1)
    try:
        yield
    finally:
        with _thread_limit.lock:
            _thread_limit.user_count -= 1
            if _thread_limit.default_thread_count != 1:
                torch.set_num_threads(_thread_limit.default_thread_count)


class _IeeeFloat32:
    """Disables TF32 and bfloat16 inside float32 operations, as cuDNN's convolutions use by default.

    The settings are global to the process, so the last thread to exit restores them.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._user_count = 0
        self._previous: list[tuple[_OperatorBackend, str]] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._user_count == 0:
                cuda, cudnn, mkldnn = (
                    getattr(torch.backends, name) for name in ("cuda", "cudnn", "mkldnn")
                )
                operators = [cuda.matmul, cudnn.conv, cudnn.rnn]
                operators += [mkldnn.matmul, mkldnn.conv, mkldnn.rnn]
                self._previous = [(operator, operator.fp32_precision) for operator in operators]
                for operator in operators:
                    operator.fp32_precision = "ieee"
            self._user_count += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._user_count -= 1
            if self._user_count == 0:
                for operator, precision in self._previous:
                    operator.fp32_precision = precision


_ieee_float32 = _IeeeFloat32()


@contextmanager
def use_exact_inference(device_type: str) -> Iterator[None]:
    """Run without gradients, in the tensors' own precision, whatever the caller has configured."""
    with _ieee_float32, torch.inference_mode(), torch.autocast(device_type, enabled=False):
        yield


def disable_functional_dropout() -> AbstractContextManager:
    """Make `F.dropout(x)` the identity in this thread. Unlike `nn.Dropout`, it ignores `eval()`."""

    class NoDropout(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self, func: Callable, types: object, args: tuple = (), kwargs: dict | None = None
        ) -> object:
            if getattr(func, "__name__", None) in _DROPOUT_FUNCTIONS and args:
                return args[0]
            return func(*args, **(kwargs or {}))

    return NoDropout()
