import os
import threading
import time
from itertools import product

import cv2
import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info

from glancelab.compute.kernels import exp_negative, find_max
from glancelab.compute.seeds import derive_seed
from glancelab.compute.workers import get_worker_count, map_chunks, parallel_map, use_workers
from glancelab.errors import GlancelabError


@pytest.mark.parametrize("jobs", [1, 3])
def test_results_keep_their_order_and_nested_work_does_not_deadlock(jobs):
    with use_workers(jobs):
        sums = parallel_map(lambda n: sum(parallel_map(abs, range(n))), range(30), chunk_size=2)
    assert sums == [n * (n - 1) // 2 for n in range(30)]


def test_workers_run_concurrently():
    barrier = threading.Barrier(2, timeout=20)
    with use_workers(2):
        assert sorted(parallel_map(lambda _: barrier.wait(), [0, 1])) == [0, 1]


def test_native_threads_are_limited_inside_and_restored_after():
    def count_native_threads():
        return [cv2.getNumThreads()] + [pool["num_threads"] for pool in threadpool_info()]

    before = count_native_threads()
    with use_workers(2):
        assert set(count_native_threads()) == {1}
    assert count_native_threads() == before


def test_a_failure_stops_the_remaining_work():
    started_chunks = []

    def raise_error(rows):
        started_chunks.append(rows)
        raise KeyError

    with use_workers(2), pytest.raises(KeyError):
        list(map_chunks(raise_error, 10_000, 1))
    assert len(started_chunks) <= 8


def test_zero_jobs_is_rejected():
    with pytest.raises(GlancelabError, match="1 or more"), use_workers(0):
        pass


@pytest.mark.parametrize("jobs", [-1, -2, -3, -1000])
def test_negative_jobs_follow_joblib(jobs, monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    monkeypatch.setattr("joblib._parallel_backends.cpu_count", lambda: 8)
    with use_workers(jobs):
        assert get_worker_count() == joblib.effective_n_jobs(jobs)


def test_seeds_differ_by_purpose():
    assert len({derive_seed(*key) for key in product(range(5), "ab", range(5))}) == 50


def test_vectorised_helpers_match_numpy(rng):
    values = -rng.uniform(0, 79, 500).astype(np.float32)
    np.testing.assert_allclose([exp_negative(v) for v in values], np.exp(values), rtol=1e-5)
    for shift in (0, 40, 100):
        assert find_max(values + np.float32(shift)) == np.max(values + np.float32(shift))


def test_no_task_is_still_running_when_an_error_reaches_the_caller():
    has_started = threading.Event()
    finished_items = []

    def process_item(item):
        if item == 0:
            has_started.wait(10)
            raise ValueError("item 0")
        has_started.set()
        time.sleep(0.1)
        finished_items.append(item)

    with use_workers(2), pytest.raises(ValueError, match="item 0"):
        parallel_map(process_item, [0, 1])
    assert finished_items == [1]
