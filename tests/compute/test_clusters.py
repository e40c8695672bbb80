"""Real schedulers and worker processes, on the loopback interface."""

import os
import shutil
import socket
import threading
import time

import pytest
from samples import SMALL

import glancelab as gl
from glancelab.compute import cache, clusters
from glancelab.compute.tasks import run_tasks


@pytest.fixture(scope="module")
def dask_cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster


@pytest.fixture
def disabled_cache(monkeypatch):
    monkeypatch.setenv("GLANCELAB_CACHE_GB", "0")


def test_closure_with_a_lazy_import_runs_on_workers():
    namespace = {"__name__": "__main__"}
    exec("lazy import colorsys\nconvert = lambda v: colorsys.hsv_to_rgb(0, 0, v)", namespace)
    with gl.use_cluster("local"):
        assert list(run_tasks(namespace["convert"], [1])) == [(1, 1, 1)]


def test_unreachable_scheduler_is_reported(image_directory, evaluate_responses, monkeypatch):
    monkeypatch.setattr(clusters, "_CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as idle_socket:
        idle_socket.bind(("127.0.0.1", 0))
        with pytest.raises(gl.GlancelabError, match="Cannot reach a scheduler"):
            evaluate_responses(
                image_directory, cluster=f"tcp://127.0.0.1:{idle_socket.getsockname()[1]}"
            )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("jobs = 2", "needs scheduler"),
        ('scheduler = "pbs"\njobs = 0', "jobs must be an integer from 1 to 10,000; got 0"),
        ('scheduler = "pbs"\ncores = 1\nmemory = "1GB"', "qsub is not on"),
    ],
)
def test_invalid_queue_file_names_the_cause(
    image_directory, evaluate_responses, tmp_path, text, cause
):
    path = tmp_path / "queue.toml"
    path.write_text(text)
    with pytest.raises(gl.GlancelabError, match=cause):
        evaluate_responses(image_directory, cluster=path)


@pytest.mark.slow
def test_results_are_equal_on_every_kind_of_cluster(
    image_directory, evaluate_responses, dask_cluster, disabled_cache, monkeypatch
):
    monkeypatch.chdir(image_directory.parent)
    results = []
    for number, target in enumerate((None, "local", dask_cluster.scheduler_address)):
        index_path = f"{number}.index"
        with gl.use_cluster(target):
            sweep = evaluate_responses(
                "gratings", "fisher", grid={"C": [0.01, 10]}, settings=SMALL["fisher"]
            )
            features = gl.extract_features("gratings", "spectrum")["features"].tobytes()
            gl.index("gratings", index_path)
            study = gl.reproduce(
                "spatial-relations", quick=True, settings={"parts": 1, "model": "configural"}
            )
        matches = gl.search(index_path, "gratings/level").to_dict()
        results.append((sweep, features, matches, study.rows))
    assert results[0] == results[1] == results[2]


def test_every_worker_receives_tasks(dask_cluster):
    def get_process_id(_):
        time.sleep(0.02)
        return os.getpid()

    with gl.use_cluster(dask_cluster.scheduler_address):
        assert len(set(run_tasks(get_process_id, range(40)))) == 2


@pytest.mark.slow
def test_killed_worker_does_not_change_results(
    image_directory, evaluate_responses, dask_cluster, disabled_cache
):
    killed_pids = []

    def kill_busy_worker():
        workers = dask_cluster.scheduler.workers
        while not any(worker.executing for worker in workers.values()):
            time.sleep(0.01)
        time.sleep(0.5)
        busy_worker = next(worker for worker in workers.values() if worker.processing)
        killed_pids.append(dask_cluster.workers[busy_worker.name].pid)
        os.kill(killed_pids[0], 9)

    options = {"grid": {"components": list(range(2, 22))}, "settings": SMALL["fisher"]}
    threading.Thread(target=kill_busy_worker, daemon=True).start()
    result = evaluate_responses(
        image_directory, "fisher", cluster=dask_cluster.scheduler_address, **options
    )
    assert result == evaluate_responses(image_directory, "fisher", **options)
    assert killed_pids


@pytest.mark.slow
def test_worker_without_the_files_or_with_another_version_is_reported(
    image_directory, evaluate_responses, dask_cluster, disabled_cache, monkeypatch
):
    images = gl.read_image_set(image_directory)
    shutil.rmtree(image_directory)
    with pytest.raises(gl.GlancelabError, match=r"A worker cannot read .* shared file system"):
        evaluate_responses(images, "textons", seed=5, cluster=dask_cluster.scheduler_address)
    monkeypatch.setattr(cache, "get_code_version", lambda: "9.9")
    with pytest.raises(gl.GlancelabError, match=r"this is 9\.9"):
        evaluate_responses(images, cluster=dask_cluster.scheduler_address)


@pytest.mark.slow
@pytest.mark.skipif(
    "GLANCELAB_QUEUE" not in os.environ, reason="needs a queue's file in GLANCELAB_QUEUE"
)
def test_real_queue_gives_the_same_results(
    image_directory, evaluate_responses, spectrum_grid, disabled_cache, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)  # Jobs write their logs to the working directory.
    result = evaluate_responses(
        image_directory, grid=spectrum_grid, cluster=os.environ["GLANCELAB_QUEUE"]
    )
    assert result == evaluate_responses(image_directory, grid=spectrum_grid)
