"""What limits many cores, measured on one: the serial time, the GIL, and the sizes of the tasks.

Each job runs on one thread while the CPU time of every task of the worker pool is recorded. The
estimate for `CORE_COUNT` cores keeps the time outside the pool. It replaces each use of the pool by
the longest of three times: its tasks' schedule, its time with the GIL, and the consumer's time.
It is an upper bound, which omits memory bandwidth and the cost of passing the GIL between threads.
`python -m benchmarks cores` measures the real speed-up. The GIL sampler needs POSIX signals.
"""

import ctypes
import heapq
import signal
import time
from contextlib import contextmanager
from functools import partial
from unittest import mock

import numba
import numpy as np

import glancelab as gl
from benchmarks.harness import format_duration, locate_image_set
from glancelab.compute import workers

CORE_COUNT = 16
IMAGE_COUNT = 800
SAMPLING_INTERVAL_SECONDS = 0.001


@contextmanager
def sample_gil():
    """Yield the counts of CPU-time samples without and with the GIL, as they accumulate."""
    counts = np.zeros(2, np.int64)
    counts_address = counts.ctypes.data
    holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi))

    @numba.extending.intrinsic
    def get_pointer(typing_context, address):
        signature = numba.types.CPointer(numba.int64)(address)
        pointer_type = signature.return_type
        return signature, lambda context, builder, _, values: builder.inttoptr(
            values[0], context.get_value_type(pointer_type)
        )

    # A Python signal handler would run only once the GIL is held again.
    @numba.cfunc("void(intc)")
    def count_sample(signal_number):
        get_pointer(counts_address)[holds_gil()] += 1

    ctypes.CDLL(None).signal(signal.SIGPROF, ctypes.c_void_p(count_sample.address))
    signal.setitimer(signal.ITIMER_PROF, SAMPLING_INTERVAL_SECONDS, SAMPLING_INTERVAL_SECONDS)
    try:
        yield counts
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, signal.SIG_IGN)


def schedule_tasks(durations):
    """Return the time that `CORE_COUNT` workers take for tasks in this order."""
    finish_times = [0.0] * CORE_COUNT
    for duration in durations:
        heapq.heapreplace(finish_times, finish_times[0] + duration)
    return max(finish_times)


class PoolRecorder:
    """Replaces the pool. `uses` holds (seconds on one core, estimate on many) for each use."""

    def __init__(self, gil_counts):
        self.gil_counts = gil_counts
        self.uses = []
        self.is_in_task = False

    def map_in_order(self, function, items):
        if self.is_in_task or len(items) == 1:
            yield from map(function, items)
            return
        start = time.thread_time()
        start_counts = self.gil_counts.copy()
        durations = []
        for item in items:
            self.is_in_task = True
            task_start = time.thread_time()
            result = function(item)
            durations.append(time.thread_time() - task_start)
            self.is_in_task = False
            if len(durations) == len(items):  # The consumer may not exhaust this generator.
                self.record_use(time.thread_time() - start, durations, start_counts)
            yield result

    def record_use(self, seconds, durations, start_counts):
        counts = self.gil_counts - start_counts
        gil_seconds = seconds * counts[1] / max(counts.sum(), 1)
        estimate = max(schedule_tasks(durations), gil_seconds, seconds - sum(durations))
        self.uses.append((seconds, estimate))


def print_limits(description, job, gil_counts):
    recorder = PoolRecorder(gil_counts)
    start_counts = gil_counts.copy()
    start = time.thread_time()
    with mock.patch.object(workers, "_map_in_order", recorder.map_in_order):
        job()
    seconds = time.thread_time() - start
    counts = gil_counts - start_counts
    pool_seconds, pool_estimate = np.sum(recorder.uses, axis=0)
    serial_seconds = seconds - pool_seconds
    print(
        f"| {description} | {format_duration(seconds)} | {counts[1] / counts.sum():.1%} "
        f"| {serial_seconds / seconds:.1%} | {seconds / (serial_seconds + pool_estimate):.1f}× |",
        flush=True,
    )


def main(names=("fisher", "words", "hmax")):
    records = gl.read_image_set(locate_image_set("caltech101", "caltech101")).images
    indices = np.linspace(0, len(records) - 1, IMAGE_COUNT).astype(int)
    paths = [records[index].source for index in indices]
    labels = [path.parent.name for path in paths]
    print(f"| {IMAGE_COUNT} files | One core | GIL | Serial | Bound on {CORE_COUNT} cores |")
    with workers.use_workers(1), sample_gil() as gil_counts:
        for name in names:
            # A small fit first loads the kernels and the libraries.
            model = gl.make_model(name).fit(paths[::40], labels[::40])
            model.predict(paths[:16])
            print_limits(f"`{name}`, fit", partial(model.fit, paths, labels), gil_counts)
            print_limits(f"`{name}`, predict", partial(model.predict, paths), gil_counts)
