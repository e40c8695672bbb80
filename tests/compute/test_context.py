"""The execution context on worker threads, queue scripts, and unwritable caches."""

import os
import shutil
import subprocess
import sys
import threading
from dataclasses import replace

import pytest

import glancelab as gl
from glancelab.compute import clusters
from glancelab.compute.context import get_context, issue_warning, record_warnings, use_context
from glancelab.compute.tasks import run_tasks
from glancelab.compute.workers import get_worker_count, map_chunks, parallel_map, use_workers


def test_the_device_reaches_worker_threads_and_nested_work():
    def get_devices(_):
        return parallel_map(lambda _: get_context().device, range(2))

    with use_context(replace(get_context(), device="cuda:3")), use_workers(2):
        assert parallel_map(get_devices, range(8)) == [["cuda:3"] * 2] * 8
    # The pool's threads are reused, and must not keep the last job's context.
    with use_workers(2):
        assert parallel_map(get_devices, range(8)) == [["cpu"] * 2] * 8


def test_warnings_of_workers_reach_their_own_job_only():
    barrier = threading.Barrier(2, timeout=20)
    messages_by_job = {}

    def run_job(name):
        with record_warnings(emit=False) as messages, use_workers(2):
            barrier.wait()
            parallel_map(issue_warning, [name] * 3)
            barrier.wait()
        messages_by_job[name] = messages

    threads = [threading.Thread(target=run_job, args=(name,)) for name in "ab"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert messages_by_job == {"a": ["a"] * 3, "b": ["b"] * 3}


def test_finishing_a_generator_does_not_restore_an_outer_context():
    with use_workers(2):
        results = map_chunks(lambda rows: rows.start, 4, 1)
        next(results)
        with use_workers(3):
            assert list(results) == [1, 2, 3]
            assert get_worker_count() == 3


@pytest.mark.parametrize(
    ("scheduler", "expected"),
    [("torque", "#PBS -l nodes=1:ppn=4,mem=8192mb\n"), ("pbs", "#PBS -l select=1:ncpus=4:mem=")],
)
def test_a_queue_requests_resources_in_its_own_syntax(scheduler, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda command: command)
    path = tmp_path / "queue.toml"
    path.write_text(
        f'scheduler = "{scheduler}"\ncores = 4\nmemory = "8GiB"\n'
        'scheduler_options = {host = "127.0.0.1"}\n'
    )
    cluster, _ = clusters.make_queue_cluster(path)
    with cluster:
        assert expected in cluster.job_script()


def test_kernels_run_without_a_writable_cache_directory(tmp_path):
    (tmp_path / "file").touch()
    # File permissions do not stop root, so Numba gets one location, below a regular file.
    environment = os.environ | {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),
    }
    program = "from glancelab.compute.kernels import to_ordered_bits; print(to_ordered_bits(0.0))"
    result = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=True
    )
    assert result.stdout == "0\n"
    assert result.stderr.count("Set NUMBA_CACHE_DIR") == 1


def test_clearing_the_cache_deletes_only_its_own_entries(tmp_path, monkeypatch):
    monkeypatch.setenv("GLANCELAB_CACHE", str(tmp_path))
    user_file = tmp_path / "results" / "p001.csv"
    user_file.parent.mkdir()
    user_file.write_text("correct\n1\n")
    list(run_tasks(bytes, [1, 2], dependencies=()))
    assert gl.cache_info()["entries"] == 2
    gl.cache_info(clear=True)
    assert list(user_file.parent.iterdir()) == [user_file]
