"""The execution context: where work runs, and where its progress and warnings go.

It is one immutable value in a context variable. `compute.workers` copies it to worker threads, and
`compute.tasks` rebuilds it in worker processes.
"""

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

lazy from rich.progress import Progress

from glancelab.errors import GlancelabWarning

# An alias is evaluated on first use, so the dataclass below does not import rich.
type ProgressDisplay = Progress


@dataclass(frozen=True)
class Cluster:
    """A set of worker processes.

    Attributes
    ----------
    name : str
        The cluster's address or description, for messages.
    executor : concurrent.futures.Executor
        Runs tasks on the workers.
    broadcast_data : callable
        Stores bytes once for all workers. A task receives the result as the bytes or their path.
    count_slots : callable
        Returns the number of tasks that can run at once.
    """

    name: str
    executor: Executor
    broadcast_data: Callable[[bytes], bytes | str]
    count_slots: Callable[[], int]


@dataclass(frozen=True)
class ExecutionContext:
    """The settings that every stage of a job shares.

    Attributes
    ----------
    jobs : int or None
        Number of worker threads. None and -1 mean one per core, -2 one fewer, and so on.
    device : str
        Device of the models whose `device` parameter is None.
    cluster : Cluster or None
        Destination of long tasks.
    progress : rich.progress.Progress or None
        Display for progress bars and status lines.
    warning_logs : tuple of list of str
        Every warning message is appended to each list.
    emit_warnings : bool
        Whether warnings also go to the `warnings` module.
    is_worker : bool
        True on a worker thread, where nested work is serial and shows no progress bar.
    """

    jobs: int | None = None
    device: str = "cpu"
    cluster: Cluster | None = None
    progress: ProgressDisplay | None = None
    warning_logs: tuple[list[str], ...] = ()
    emit_warnings: bool = True
    is_worker: bool = False


_DEFAULT_CONTEXT = ExecutionContext()
_context: ContextVar[ExecutionContext] = ContextVar("execution context", default=_DEFAULT_CONTEXT)


def get_context() -> ExecutionContext:
    """Return the execution context of the caller."""
    return _context.get()


@contextmanager
def use_context(context: ExecutionContext) -> Iterator[None]:
    """Make `context` the execution context inside the block, which must not contain a `yield`."""
    with _context.set(context):
        yield


def issue_warning(message: str) -> None:
    """Send `message` to the context's warning logs, and emit it as a `GlancelabWarning`."""
    context = get_context()
    for warning_log in context.warning_logs:
        warning_log.append(message)
    if context.emit_warnings:
        warnings.warn(message, GlancelabWarning, stacklevel=3)


@contextmanager
def record_warnings(*, emit: bool = True) -> Iterator[list[str]]:
    """Yield a list that receives the warnings of the block and of its workers."""
    context = get_context()
    messages: list[str] = []
    recording = replace(
        context,
        warning_logs=(*context.warning_logs, messages),
        emit_warnings=context.emit_warnings and emit,
    )
    with use_context(recording):
        yield messages
