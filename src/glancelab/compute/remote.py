"""Execution of tasks on a cluster: the submitting side, and the worker's side."""

import ctypes
import io
import operator
import pickle
import platform
import secrets
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import ExitStack
from pathlib import Path
from types import LazyImportType

import cloudpickle

from glancelab.compute import cache
from glancelab.compute.context import Cluster, get_context, record_warnings
from glancelab.compute.devices import use_device
from glancelab.compute.memo import memoization_scope
from glancelab.compute.workers import use_workers
from glancelab.errors import GlancelabError, ImageError

# A task's result, and the warnings that it issued.
type Outcome[Result] = tuple[Result, list[str]]

_PENDING_TASKS_PER_SLOT = 8
_RESUME_HINT = "Completed tasks are cached; run the same command to resume."
# Matched by name, since importing their classes would import Dask and loky.
_WORKER_FAILURES = ("KilledWorker", "TerminatedWorkerError", "ClosedClientError")
# Parameters of glibc's `mallopt`.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


class _WorkerState:
    """A worker process's current job: its unpickled function and its memoization scope."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._job_id = ""
        self._scope = ExitStack()
        self._function: Callable[[object], object]

    def load_function(self, job_id: str, data: bytes | str) -> Callable[[object], object]:
        """Return the job's function. A new job unpickles it from `data`: bytes or a path."""
        with self._lock:
            if self._job_id != job_id:
                _raise_malloc_thresholds()
                self._scope.close()
                self._scope.enter_context(memoization_scope())
                pickled = Path(data).read_bytes() if isinstance(data, str) else data
                self._function = pickle.loads(pickled)
                self._job_id = job_id
            return self._function


_worker_state = _WorkerState()


def _raise_malloc_thresholds() -> None:
    """Make glibc reuse freed memory. Dask's workers release it at once, which is slow."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**26)
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**25)


def _run_on_worker(
    code_version: str, job_id: str, function_data: bytes | str, device: str, task_data: bytes
) -> bytes:
    """Run one pickled task in a worker process, and return its pickled `Outcome`."""
    if code_version != cache.get_code_version():
        raise GlancelabError(
            f"A worker has glancelab {cache.get_code_version()}, and this is {code_version}. "
            "Install the same version on every machine."
        )
    function = _worker_state.load_function(job_id, function_data)
    try:
        with use_workers(1), use_device(device), record_warnings(emit=False) as messages:
            return _pickle_value((function(pickle.loads(task_data)), messages))
    except ImageError as error:
        raise GlancelabError(
            f"A worker cannot read {error}. Workers need the images at the same paths, on a "
            "shared file system."
        ) from None


class _LazyImportPickler(cloudpickle.Pickler):
    """Resolves lazy imports, which occur among the globals that a pickled closure refers to."""

    def reducer_override(self, value: object) -> object:
        if isinstance(value, LazyImportType):
            return operator.getitem, ([value.resolve()], 0)
        return super().reducer_override(value)


def _pickle_value(value: object) -> bytes:
    buffer = io.BytesIO()
    _LazyImportPickler(buffer).dump(value)
    return buffer.getvalue()


def _has_failed(future: Future[bytes]) -> bool:
    return future.cancelled() or future.exception() is not None


def run_on_cluster[Task, Result](
    cluster: Cluster, function: Callable[[Task], Result], tasks: Mapping[int, Task]
) -> Iterator[tuple[int, Outcome[Result]]]:
    """Yield the index and outcome of each of `tasks`, in order of completion.

    Only a few tasks per worker are pending at once, which bounds the results held in memory.
    """
    job_arguments = (
        cache.get_code_version(),
        secrets.token_hex(8),
        cluster.broadcast_data(_pickle_value(function)),
        get_context().device,
    )
    queue = deque(tasks)
    pending: dict[Future[bytes], int] = {}
    max_pending = 0
    try:
        while queue or pending:
            if queue and len(pending) <= max_pending // 2:
                max_pending = _PENDING_TASKS_PER_SLOT * max(cluster.count_slots(), 1)
                while queue and len(pending) < max_pending:
                    index = queue.popleft()
                    task_data = _pickle_value(tasks[index])
                    future = cluster.executor.submit(_run_on_worker, *job_arguments, task_data)
                    pending[future] = index
            completed = wait(pending, timeout=1, return_when=FIRST_COMPLETED).done
            # Successful tasks come first, so the caller caches them before a failure is raised.
            for future in sorted(completed, key=_has_failed):
                yield pending.pop(future), pickle.loads(future.result())
    except ImportError as error:
        raise GlancelabError(
            f"A worker lacks a module ({error}). Install the same packages on every machine. "
            f"{_RESUME_HINT}"
        ) from error
    except (CancelledError, OSError) as error:
        raise GlancelabError(
            f"Lost the cluster {cluster.name} ({type(error).__name__}). {_RESUME_HINT}"
        ) from error
    except Exception as error:
        if type(error).__name__ not in _WORKER_FAILURES:
            raise
        raise GlancelabError(
            f"A worker of cluster {cluster.name!r} terminated ({type(error).__name__}), possibly "
            f"out of memory. {_RESUME_HINT}"
        ) from error
    finally:
        for future in pending:
            future.cancel()
