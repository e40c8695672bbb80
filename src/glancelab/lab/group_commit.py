"""Group commit: requests that arrive during one commit share the next one."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue

from glancelab.data.databases import translate_errors
from glancelab.lab.schema import KIND
from glancelab.lab.sessions import Lab

type _Request = tuple[Callable[[], bytes], Future[bytes]]


class CommitQueue:
    """Runs every call on a `Lab` in one thread, in order of arrival."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._pending = SimpleQueue[_Request]()
        self._executor = ThreadPoolExecutor(1, "lab-commit")

    def submit_call(self, call: Callable[[], bytes]) -> Future[bytes]:
        """Queue `call`. The future completes after the commit, or has the commit's exception."""
        future = Future[bytes]()
        self._pending.put((call, future))
        self._executor.submit(self._commit_pending)
        return future

    def close(self) -> None:
        """Finish the queued calls and stop the thread."""
        self._executor.shutdown()

    def _commit_pending(self) -> None:
        queued = [self._pending.get() for _ in range(self._pending.qsize())]
        batch = [(call, future) for call, future in queued if future.set_running_or_notify_cancel()]
        if not batch:
            return
        try:
            with translate_errors(self._lab.store.path, KIND), self._lab.begin_batch():
                completions = [self._run_call(call, future) for call, future in batch]
        except Exception as error:
            completions = [partial(future.set_exception, error) for _, future in batch]
        for complete in completions:
            complete()

    def _run_call(self, call: Callable[[], bytes], future: Future[bytes]) -> Callable[[], None]:
        """Run `call`, and return the function that completes `future` with its outcome."""
        store = self._lab.store
        try:
            with translate_errors(store.path, KIND):
                return partial(future.set_result, call())
        except Exception as error:
            # After some errors, such as a full disk, SQLite rolls back the earlier calls too.
            if not store.db.in_transaction:
                raise
            return partial(future.set_exception, error)
