"""The thread pool, through which all parallel work in a process runs.

Work runs on threads, since kernels, BLAS and decoders release the GIL. Each task gets one BLAS
and OpenCV thread, and results come back in order, so the number of workers never changes a result.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from dataclasses import replace
from functools import lru_cache

import cv2
from threadpoolctl import ThreadpoolController

from glancelab.compute.context import get_context, use_context
from glancelab.compute.progress import track_progress
from glancelab.errors import GlancelabError
from glancelab.validation.options import format_option

_PENDING_TASKS_PER_WORKER = 4


@lru_cache(maxsize=1)
def _get_native_pools(module_count: int) -> ThreadpoolController:
    # Finding the pools takes milliseconds, and only an import can add one.
    return ThreadpoolController()


class _NativeThreadLimit:
    """Limits BLAS and OpenCV to one thread until the last caller, on any thread, exits."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._caller_count = 0
        self._exit_stack = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._caller_count == 0:
                self._exit_stack.enter_context(_get_native_pools(len(sys.modules)).limit(limits=1))
                self._exit_stack.callback(cv2.setNumThreads, cv2.getNumThreads())
                cv2.setNumThreads(1)
            self._caller_count += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._caller_count -= 1
            if self._caller_count == 0:
                self._exit_stack.close()


_native_thread_limit = _NativeThreadLimit()


@contextmanager
def use_workers(jobs: int | None = None) -> Iterator[None]:
    """Use `jobs` threads inside the block. None leaves the current setting unchanged.

    Negative counts follow joblib: -1 is one thread per core, -2 is one fewer, and so on.
    """
    if jobs == 0:
        raise GlancelabError(
            f"{format_option('jobs')} must be 1 or more, or -1 for all cores; got 0."
        )
    context = get_context()
    with use_context(replace(context, jobs=jobs or context.jobs)), _native_thread_limit:
        yield


def get_worker_count() -> int:
    """Return the number of threads available to the caller, which is 1 on a worker thread."""
    context = get_context()
    if context.is_worker:
        return 1
    jobs = int(context.jobs or -1)
    if jobs > 0:
        return jobs
    core_count = os.process_cpu_count() or 1
    return max(core_count + 1 + jobs, 1)


@lru_cache(maxsize=2)
def _get_pool(worker_count: int, process_id: int) -> ThreadPoolExecutor:
    # Keyed on the process too: a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(worker_count, "glancelab")


def _map_in_order[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    worker_count = get_worker_count()
    if worker_count == 1 or len(items) == 1:
        yield from map(function, items)
        return
    pool = _get_pool(worker_count, os.getpid())
    # Threads do not inherit context variables, so each task runs in a copy of the caller's.
    with use_context(replace(get_context(), is_worker=True, cluster=None)):
        worker_variables = copy_context()

    def run_task(item: Item) -> Result:
        return worker_variables.copy().run(function, item)

    # A short buffer bounds the results in memory, and lets Ctrl-C stop promptly.
    buffer_size = _PENDING_TASKS_PER_WORKER * worker_count
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(run_task, item))
            if len(pending) == buffer_size:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except Exception:
        # The caller is about to close what the tasks use, such as a database connection.
        wait([future for future in pending if not future.cancel()])
        raise
    finally:
        for future in pending:
            future.cancel()


def map_chunks[Result](
    function: Callable[[slice], Result],
    item_count: int,
    chunk_size: int,
    label: str | None = None,
    *,
    serial: bool = False,
) -> Iterator[Result]:
    """Yield `function(rows)` for consecutive slices of `chunk_size` out of `item_count`, in order.

    With `serial`, the slices run one at a time on this thread, and each may use the workers itself.
    """
    chunks = [
        slice(start, min(start + chunk_size, item_count))
        for start in range(0, item_count, chunk_size)
    ]
    with _native_thread_limit, track_progress(label, item_count) as advance:
        results = map(function, chunks) if serial else _map_in_order(function, chunks)
        for rows, result in zip(chunks, results, strict=True):
            advance(rows.stop - rows.start)
            yield result


def parallel_map[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    label: str | None = None,
    chunk_size: int = 1,
) -> list[Result]:
    """Return `[function(item) for item in items]`, computed in tasks of `chunk_size` items."""

    def process_chunk(rows: slice) -> list[Result]:
        return [function(item) for item in items[rows]]

    chunk_results = map_chunks(process_chunk, len(items), chunk_size, label)
    return [result for results in chunk_results for result in results]
