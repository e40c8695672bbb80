"""Connections to worker processes: local ones, a Dask scheduler's, or those of a batch queue."""

import math
import os
import shutil
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

lazy from joblib.externals.loky import ProcessPoolExecutor

from glancelab.compute.context import Cluster, get_context, use_context
from glancelab.compute.extras import import_optional
from glancelab.compute.progress import log_status
from glancelab.compute.workers import get_worker_count
from glancelab.errors import GlancelabError

if TYPE_CHECKING:
    from dask_jobqueue import JobQueueCluster
    from distributed import Client

type ClusterTarget = str | os.PathLike[str] | Client | None

_QUEUE_CLASS_NAMES = {"slurm": "SLURMCluster", "pbs": "PBSCluster", "torque": "PBSCluster"}
_CONNECT_TIMEOUT_SECONDS = 10
_MAX_QUEUE_JOBS = 10_000


def _import_dask_module(module: str) -> ModuleType:
    return import_optional(module, "cluster", "A cluster")


def _start_local_cluster(stack: ExitStack) -> Cluster:
    worker_count = get_worker_count()
    temporary_directory = stack.enter_context(tempfile.TemporaryDirectory())
    pool = ProcessPoolExecutor(worker_count)
    stack.callback(pool.shutdown, kill_workers=True)

    def broadcast_data(data: bytes) -> str:
        with tempfile.NamedTemporaryFile(dir=temporary_directory, delete=False) as file:
            file.write(data)
        return file.name

    return Cluster("local", pool, broadcast_data, lambda: worker_count)


def _format_torque_resources(cores: int, memory: str | int) -> str:
    """Return TORQUE's resource request. dask-jobqueue's default, `select=`, is PBS Pro's."""
    megabytes = math.ceil(_import_dask_module("dask.utils").parse_bytes(memory) / 2**20)
    return f"nodes=1:ppn={cores},mem={megabytes}mb"


def make_queue_cluster(path: Path) -> tuple[JobQueueCluster, int]:
    """Return the TLS-encrypted cluster that a TOML file describes, and its number of jobs."""
    try:
        options = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise GlancelabError(f"{path}: {error}.") from error
    scheduler = str(options.pop("scheduler", "")).lower()
    if scheduler not in _QUEUE_CLASS_NAMES:
        raise GlancelabError(
            f'{path} needs scheduler = "slurm", "pbs" or "torque"; got {scheduler!r}.'
        )
    job_count = options.pop("jobs", 1)
    if not isinstance(job_count, int) or not 1 <= job_count <= _MAX_QUEUE_JOBS:
        raise GlancelabError(
            f"{path}: jobs must be an integer from 1 to {_MAX_QUEUE_JOBS:,}; got {job_count!r}."
        )
    options.setdefault("processes", options.get("cores"))
    options.setdefault("security", True)
    options.setdefault("shared_temp_directory", str(path.parent.resolve()))
    scheduler_defaults = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options["scheduler_options"] = scheduler_defaults | options.get("scheduler_options", {})
    cluster_class = getattr(_import_dask_module("dask_jobqueue"), _QUEUE_CLASS_NAMES[scheduler])
    submit_command = options.get("submit_command") or cluster_class.job_cls.submit_command
    if not shutil.which(submit_command):
        raise GlancelabError(
            f"{path}: {submit_command} is not on this machine. Run this on the cluster's login "
            "node."
        )
    try:
        if scheduler == "torque" and {"cores", "memory"} <= options.keys():
            resources = _format_torque_resources(options["cores"], options["memory"])
            options.setdefault("resource_spec", resources)
        return cluster_class(**options), job_count
    except (TypeError, ValueError, RuntimeError) as error:
        raise GlancelabError(f"{path}: {' '.join(str(error).split())}") from error


def _start_queue_cluster(path: Path, stack: ExitStack) -> JobQueueCluster:
    cluster, job_count = make_queue_cluster(path)
    stack.enter_context(cluster)
    try:
        cluster.scale(jobs=job_count)
        # `scale` submits in the background, where a rejected job would go unnoticed.
        cluster.sync(cluster._correct_state)
    except RuntimeError as error:
        cause = " ".join(str(error).split())[-300:]
        raise GlancelabError(f"{path}: the queue refused a job: {cause}") from error
    return cluster


def _connect_dask_cluster(target: object, stack: ExitStack) -> Cluster:
    distributed = _import_dask_module("distributed")
    name = str(target)
    if name.lower().endswith(".toml"):
        target = _start_queue_cluster(Path(name), stack)
    if isinstance(target, distributed.Client):
        client = target
    else:
        try:
            client = stack.enter_context(
                distributed.Client(target, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
            )
        except (OSError, ValueError) as error:
            raise GlancelabError(
                f"Cannot reach a scheduler at {name}. Give its address as tcp://HOST:PORT, a "
                "queue's .toml file, or local."
            ) from error
    if not client.nthreads():
        log_status("Waiting for workers to start.")
    return Cluster(
        name,
        client.get_executor(pure=False),
        # A task, unlike scattered data, is recomputed if the worker that holds it terminates.
        broadcast_data=lambda data: client.submit(bytes, data, pure=False),
        count_slots=lambda: sum(client.nthreads().values()),
    )


@contextmanager
def use_cluster(where: ClusterTarget) -> Iterator[None]:
    """Run the long tasks of a `with` block in worker processes.

    Results equal those of a single process. Workers need the same glancelab, and the images at
    the same paths.

    Parameters
    ----------
    where : str, path, distributed.Client or None
        "local" for processes on this machine, the address of a Dask scheduler
        (`tcp://HOST:PORT`), a connected Dask client, or a `.toml` file that describes a SLURM,
        PBS or TORQUE queue. None leaves the current setting unchanged.

    Raises
    ------
    GlancelabError
        If the scheduler is unreachable, or the queue's file is invalid.
    """
    with ExitStack() as stack:
        if where is not None:
            target = os.fspath(where) if isinstance(where, os.PathLike) else where
            if target == "local":
                cluster = _start_local_cluster(stack)
            else:
                cluster = _connect_dask_cluster(target, stack)
            stack.enter_context(use_context(replace(get_context(), cluster=cluster)))
        yield
