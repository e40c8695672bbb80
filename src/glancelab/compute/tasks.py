"""Long, independent tasks, which run in this process or on a cluster and are cached on disk."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import batched
from typing import cast

from glancelab.compute import cache
from glancelab.compute.context import get_context, issue_warning, record_warnings
from glancelab.compute.progress import log_status, track_progress
from glancelab.compute.remote import Outcome, run_on_cluster
from glancelab.compute.workers import map_chunks
from glancelab.errors import format_count

_ITEMS_PER_TASK = 128


def _run_in_process[Task, Result](
    function: Callable[[Task], Result], tasks: Mapping[int, Task]
) -> Iterator[tuple[int, Outcome[Result]]]:
    for index, task in tasks.items():
        with record_warnings() as messages:
            result = function(task)
        yield index, (result, messages)


def _compute_task_keys(
    function_name: str, tasks: Sequence[object], dependencies: object
) -> list[str | None]:
    """Return each task's cache key, or None where it cannot be cached."""
    job_key = None
    if dependencies is not None:
        job_key = cache.compute_key(function_name, dependencies, get_context().device)
    return [job_key and cache.compute_key(job_key, task) for task in tasks]


def run_tasks[Task, Result](
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    label: str | None = None,
    dependencies: object = None,
) -> Iterator[Result]:
    """Yield `function(task)` for each task, in order.

    Tasks run on the context's cluster. Without one they run serially, and each may use all threads.

    Parameters
    ----------
    function : callable
        It must be picklable by cloudpickle to run on a cluster.
    tasks : sequence
        The argument of each call.
    label : str, optional
        The text of the progress bar. None shows no bar.
    dependencies : object, optional
        Everything besides the task that a result depends on. None disables the cache.
    """
    keys = _compute_task_keys(function.__qualname__, tasks, dependencies)
    outcomes: dict[int, Outcome[Result]] = {}
    for index, key in enumerate(keys):
        if key and (cached := cache.load_entry(key)):
            outcomes[index] = cast("Outcome[Result]", cached)
    if outcomes:
        cached_runs = format_count(len(outcomes), "finished run")
        log_status(f"Taking {cached_runs} of {len(tasks):,} from the cache.")
    uncached = {index: task for index, task in enumerate(tasks) if index not in outcomes}
    cluster = get_context().cluster
    if cluster and uncached:
        completions = run_on_cluster(cluster, function, uncached)
    else:
        completions = _run_in_process(function, uncached)
    with track_progress(label, len(tasks)) as advance:
        for index in range(len(tasks)):
            while index not in outcomes:
                completed_index, outcome = next(completions)
                outcomes[completed_index] = outcome
                if key := keys[completed_index]:
                    cache.store_entry(key, outcome)
            result, messages = outcomes.pop(index)
            # A task that ran in this process has already issued its warnings.
            if cluster or index not in uncached:
                for message in messages:
                    issue_warning(message)
            advance(1)
            yield result


def _split_batches[Item](items: Sequence[Item], batch_size: int) -> list[list[Item]]:
    return [list(batch) for batch in batched(items, batch_size, strict=False)]


def map_batches[Item, Result](
    function: Callable[[list[Item]], Result],
    items: list[Item],
    batch_size: int,
    label: str,
    *,
    serial: bool = False,
) -> Iterator[Result]:
    """Yield `function(batch)` for consecutive batches of `items`, in order.

    Batches run on the context's cluster, or else as in `workers.map_chunks`.
    """
    if get_context().cluster is None or len(items) <= batch_size:
        yield from map_chunks(
            lambda rows: function(items[rows]), len(items), batch_size, label, serial=serial
        )
        return

    def process_task(task_items: list[Item]) -> list[Result]:
        return [function(batch) for batch in _split_batches(task_items, batch_size)]

    task_size = batch_size * max(_ITEMS_PER_TASK // batch_size, 1)
    for results in run_tasks(process_task, _split_batches(items, task_size), label):
        yield from results
