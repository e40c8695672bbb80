"""Serving one experiment."""

import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Self
lazy import resource

import uvicorn
from filelock import FileLock, Timeout

from glancelab.data.databases import translate_errors
from glancelab.errors import GlancelabError
from glancelab.experiments.paradigm import Paradigm
from glancelab.lab.app import make_app
from glancelab.lab.group_commit import CommitQueue
from glancelab.lab.http_protocol import LimitedHttpProtocol
from glancelab.lab.location import locate_database
from glancelab.lab.schema import KIND
from glancelab.lab.sessions import Lab
from glancelab.lab.store import Store
from glancelab.validation.options import format_option

_CONNECTION_BACKLOG = 2048
# The most that macOS allows.
_MIN_OPEN_FILE_LIMIT = 10_240


def _raise_open_file_limit() -> None:
    """Allow a file per connection. The default limit is 256 on macOS and 1024 on Linux."""
    if sys.platform == "win32":
        return
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    new_limit = _MIN_OPEN_FILE_LIMIT
    if hard_limit != resource.RLIM_INFINITY:
        new_limit = min(new_limit, hard_limit)
    if soft_limit != resource.RLIM_INFINITY and soft_limit < new_limit:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (new_limit, hard_limit))


@contextmanager
def _lock_database(database: Path, experiment_path: Path) -> Iterator[None]:
    """Hold the file lock that allows only one server per database."""
    lock = FileLock(f"{database}.lock", timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise GlancelabError(f"{experiment_path} is being served already.") from None
    except OSError as error:
        raise GlancelabError(
            f"Cannot write beside {experiment_path}: {error.strerror}. Serve it from a "
            "writable directory."
        ) from error
    try:
        yield
    finally:
        lock.release()


def _create_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_CONNECTION_BACKLOG)
    except (OSError, OverflowError) as error:
        raise GlancelabError(
            f"Cannot listen on {host}, port {port}: {error}. Try another "
            f"{format_option('port')} or {format_option('host')}."
        ) from error


def _format_url(host: str, port: int) -> str:
    hostname = socket.gethostname() if host in ("0.0.0.0", "::") else host
    if ":" in hostname:
        hostname = f"[{hostname}]"
    return f"http://{hostname}:{port}/"


class Server:
    """An HTTP server that runs one experiment in a background thread.

    `glancelab.serve` creates it. As a context manager, it stops at the end of the block.

    Parameters
    ----------
    paradigm : Paradigm
        The experiment to serve.
    host : str
        The address to listen on.
    port : int
        The TCP port, or 0 for any free one.

    Attributes
    ----------
    url : str
        The URL for participants.
    researcher_url : str
        The URL of the researcher's page. Its token grants access to all data.
    database : pathlib.Path
        The SQLite file that stores the answers.
    initial_participant_count : int
        The number of participants in the database when the server started.
    """

    def __init__(self, paradigm: Paradigm, host: str, port: int) -> None:
        self.database = locate_database(paradigm.path, paradigm.experiment)
        with ExitStack() as resources:
            resources.enter_context(_lock_database(self.database, paradigm.path))
            # An unusable port fails before the slow preparation. During it, connections are
            # refused, so that browsers report it and retry instead of waiting in the backlog.
            _create_listener(host, port).close()
            store = resources.enter_context(closing(Store(self.database, create=True)))
            with translate_errors(self.database, KIND):
                self.lab = Lab(paradigm, store)
                self.initial_participant_count = len(store.list_participants())
            listener = resources.enter_context(_create_listener(host, port))
            # asyncio sets this only on sockets that it creates; without it, responses wait 40 ms.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            commit_queue = resources.enter_context(closing(CommitQueue(self.lab)))
            self._resources = resources.pop_all()
        _raise_open_file_limit()
        config = uvicorn.Config(
            make_app(self.lab, commit_queue),
            http=LimitedHttpProtocol,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # URLs contain tokens and participants' ids.
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=5,
            backlog=_CONNECTION_BACKLOG,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self.url = _format_url(host, listener.getsockname()[1])
        self.researcher_url = f"{self.url}researcher?token={self.lab.researcher_token}"
        self._thread.start()

    def wait_until_stopped(self) -> None:
        """Block until the server stops, or until Ctrl-C raises `KeyboardInterrupt`."""
        # On Windows, a join without a timeout cannot be interrupted.
        while self._thread.is_alive():
            self._thread.join(0.2)

    def stop(self) -> None:
        """Finish the requests in progress, stop listening, and close the database."""
        self._server.should_exit = True
        self._thread.join()
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"Participants: {self.url}\nResearcher:   {self.researcher_url}"
