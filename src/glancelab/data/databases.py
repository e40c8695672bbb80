"""Opening glancelab's SQLite files, whose headers state their kind and format version."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from glancelab.errors import GlancelabError

# Primary result codes that describe access to the file, not its contents.
_ACCESS_ERROR_CODES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}


class DatabaseError(GlancelabError):
    """A database is damaged, incomplete or inaccessible."""


class DatabaseAccessError(DatabaseError):
    """A database cannot be read or written, although its contents may be intact."""


def make_damage_error(path: Path, kind: str, cause: object) -> DatabaseError:
    """Return the one-line error for a damaged or incomplete database of this `kind`."""
    # SQLite's messages may quote the damaged bytes.
    summary = ascii(" ".join(str(cause).split())[:120])[1:-1].replace("\\'", "'")
    return DatabaseError(
        f"{path}: this {kind} is damaged or incomplete ({summary}). Copy it again, with any "
        f"{path.name}-journal or {path.name}-wal file, or restore a backup."
    )


@contextmanager
def translate_errors(path: Path, kind: str) -> Iterator[None]:
    """Raise `DatabaseError` for an SQLite error, or undecodable stored JSON, in the block."""
    try:
        yield
    except (sqlite3.Error, json.JSONDecodeError, UnicodeDecodeError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _ACCESS_ERROR_CODES:
            cause = error if path.exists() else "no such file"
            raise DatabaseAccessError(
                f"{path}: cannot be opened as a glancelab {kind}: {cause}. Check its path, its "
                "permissions and the free disk space."
            ) from error
        if code == sqlite3.SQLITE_NOTADB:
            raise DatabaseError(
                f"{path}: not a glancelab {kind}, or its header is damaged ({error}). Check the "
                "path, or restore a backup."
            ) from error
        raise make_damage_error(path, kind, error) from error


def get_pragma(db: sqlite3.Connection, name: str) -> int:
    """Return the value of an integer pragma, such as `user_version`."""
    return db.execute(f"PRAGMA {name}").fetchone()[0]


def is_in_wal_mode(db: sqlite3.Connection) -> bool:
    """Return whether committed data may be in a write-ahead log beside the main file."""
    return db.execute("PRAGMA journal_mode").fetchone()[0] == "wal"


def _check_file_size(db: sqlite3.Connection, path: Path, kind: str) -> None:
    """SQLite reads the missing end of a truncated last page as zeros, without an error."""
    with db:
        db.execute("BEGIN")  # The read lock stops another process from resizing the file.
        expected_bytes = get_pragma(db, "page_count") * get_pragma(db, "page_size")
        actual_bytes = path.stat().st_size
    if actual_bytes < expected_bytes and not is_in_wal_mode(db):
        raise make_damage_error(path, kind, f"{actual_bytes:,} of {expected_bytes:,} bytes")


def open_database(
    path: Path, kind: str, application_id: int, version: int, schema: str | None = None
) -> sqlite3.Connection:
    """Open a database, and check its `application_id`, its `user_version` and its size.

    With a `schema`, a missing or empty file is initialised. Threads that share the connection
    must serialise their calls.
    """
    with translate_errors(path, kind), ExitStack() as on_failure:
        uri = f"{path.absolute().as_uri()}?mode={'rwc' if schema else 'rw'}"
        db = sqlite3.connect(uri, uri=True, timeout=30, check_same_thread=False)
        on_failure.callback(db.close)
        is_empty = not db.execute("SELECT 1 FROM sqlite_master").fetchall()
        if schema and is_empty:
            header_pragmas = (
                f"PRAGMA application_id = {application_id}; PRAGMA user_version = {version};"
            )
            db.executescript(f"BEGIN; {schema} {header_pragmas} COMMIT;")
        if get_pragma(db, "application_id") != application_id:
            raise GlancelabError(f"{path}: not a glancelab {kind}.")
        if (stored_version := get_pragma(db, "user_version")) > version:
            raise GlancelabError(
                f"{path}: written by a newer glancelab (format {stored_version}). Upgrade it."
            )
        _check_file_size(db, path, kind)
        db.row_factory = sqlite3.Row
        db.execute("PRAGMA foreign_keys = ON")
        on_failure.pop_all()
    return db
