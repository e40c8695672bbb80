"""The lab database. Each answer is stored with its trial-table rows, so reading needs no replay."""

import json
import math
import os
import secrets
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

from glancelab.data.databases import (
    DatabaseAccessError,
    get_pragma,
    is_in_wal_mode,
    make_damage_error,
    open_database,
    translate_errors,
)
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.lab import schema
from glancelab.lab.schema import APPLICATION_ID, KIND, SCHEMA, VERSION

DATABASE_SUFFIX = ".lab.sqlite"
# SQLite has no checksums, so a corrupt key can leave valid JSON.
_REQUIRED_ROW_KEYS = frozenset(
    {"experiment", "task", "source_image", "stimulus", "truth", "response", "correct", "voided"}
    | {"choices", "phase"}
)
_REQUIRED_EXPERIMENT_KEYS = frozenset({"paradigm", "title", "seed", "exclusion"})
_JSON_ENCODER = json.JSONEncoder(
    default=lambda scalar: scalar.item(), separators=(",", ":"), check_circular=False
)


# Decoded JSON, and a row of the trial table by column name.
type JsonObject = dict[str, Any]
type Row = dict[str, Any]


class StimulusRecord(NamedTuple):
    """A row of the table `stimuli`. `metadata_json` holds columns for the trial table."""

    name: str
    metadata_json: str
    png: bytes


def get_database_path(experiment: PathLike) -> Path:
    """Return the path of the database that belongs to the experiment file `experiment`."""
    return Path(experiment).with_suffix(DATABASE_SUFFIX)


def format_pseudonym(number: int) -> str:
    """Return the observer name of participant `number`, such as `p007`."""
    return f"p{number:03}"


def encode_json(value: object) -> str:
    """Return `value` as compact JSON, converting NumPy scalars."""
    return _JSON_ENCODER.encode(value)


def create_private_file(path: Path) -> None:
    """Create a file that only its owner can read, since it will contain ids and tokens."""
    try:
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600))
    except OSError as error:
        raise GlancelabError(f"Cannot create {path}: {error.strerror}.") from error


class Store:
    """An open, checked lab database. With `create`, it is created or migrated for writing.

    Make changes inside `begin_transaction`.
    """

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path
        self.is_new = create and not path.exists()
        if self.is_new:
            create_private_file(path)
        elif path.exists() and path.stat().st_size == 0:
            raise make_damage_error(path, KIND, "the file is empty")
        schema.check_side_files(path)
        # Opening a database in WAL mode creates this file.
        had_wal_file = Path(f"{path}-wal").exists()
        with translate_errors(path, KIND), ExitStack() as resources:
            self.db = self._open_connection(resources, can_use_copy=not create)
            if is_in_wal_mode(self.db) and not had_wal_file:
                schema.check_without_wal_file(self.db, path)
            schema.check_integrity(self.db, path, include_stimuli=create)
            if create:
                # A rollback journal keeps every commit in the main file, and needs no shared
                # memory, which network file systems lack. EXTRA also syncs its deletion.
                self.db.executescript(
                    "PRAGMA journal_mode = DELETE; PRAGMA synchronous = EXTRA;"
                    "PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;"
                )
                schema.migrate_schema(self.db)
            self._version = get_pragma(self.db, "user_version")
            self._resources = resources.pop_all()

    def _open_connection(self, resources: ExitStack, *, can_use_copy: bool) -> sqlite3.Connection:
        try:
            tables = SCHEMA if self.is_new else None
            db = open_database(self.path, KIND, APPLICATION_ID, VERSION, tables)
        except DatabaseAccessError:
            is_writable = all(os.access(file, os.W_OK) for file in (self.path, self.path.parent))
            if is_writable or not can_use_copy or not os.access(self.path, os.R_OK):
                raise
            # SQLite must write to recover a journal or to read in WAL mode.
            copy = Path(resources.enter_context(tempfile.TemporaryDirectory())) / self.path.name
            for suffix in ("", "-journal", "-wal"):
                if Path(f"{self.path}{suffix}").exists():
                    shutil.copyfile(f"{self.path}{suffix}", f"{copy}{suffix}")
            db = open_database(copy, KIND, APPLICATION_ID, VERSION)
        return resources.enter_context(closing(db))

    def close(self) -> None:
        """Close the connection, and delete any temporary copy."""
        self._resources.close()

    @contextmanager
    def begin_transaction(self) -> Iterator[None]:
        """Make the block atomic. Changes are in the main file when the outermost block ends."""
        if not self.db.in_transaction:
            with self.db:
                self.db.execute("BEGIN")
                yield
            return
        self.db.execute("SAVEPOINT nested")
        try:
            yield
        except BaseException:
            # SQLite may have rolled back the whole transaction, with its savepoints.
            if self.db.in_transaction:
                self._roll_back_savepoint()
            raise
        self.db.execute("RELEASE nested")

    def _roll_back_savepoint(self) -> None:
        try:
            self.db.execute("ROLLBACK TO nested")
            self.db.execute("RELEASE nested")
        except sqlite3.Error:
            self.db.rollback()
            raise

    def get_meta(self, key: str) -> Any:
        """Return the decoded JSON under `key` in the table `meta`, or None if there is none."""
        with translate_errors(self.path, KIND):
            record = self.db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
            if record is None:
                return None
            value = json.loads(record["value"])
        if key == "experiment":
            self._require_keys(value, _REQUIRED_EXPERIMENT_KEYS)
        return value

    def _require_keys(self, record: JsonObject, keys: frozenset[str]) -> None:
        if missing_keys := keys.difference(record):
            raise make_damage_error(self.path, KIND, f"a record lacks {min(missing_keys)!r}")

    def decode_rows(self, text: str) -> list[Row]:
        """Return the trial-table rows in a value of the column `answers.rows`."""
        rows = json.loads(text)
        for row in rows:
            self._require_keys(row, _REQUIRED_ROW_KEYS)
        return rows

    def set_meta(self, key: str, value: object) -> None:
        """Store `value` as JSON under `key` in the table `meta`."""
        self.db.execute("REPLACE INTO meta VALUES (?, ?)", (key, encode_json(value)))

    def get_or_create_token(self, key: str) -> str:
        """Return the random token under `key` in the table `meta`, generating it on first use."""
        with self.begin_transaction():
            if self.get_meta(key) is None:
                self.set_meta(key, secrets.token_urlsafe(24))
        return self.get_meta(key)

    def list_participants(self) -> list[sqlite3.Row]:
        """Return the rows of the table `people`, excluding previews."""
        table = schema.VERSION_2_PEOPLE if self._version <= 2 else "people"
        return self.db.execute(f"SELECT * FROM {table} WHERE NOT is_preview").fetchall()

    def count_non_pilots(self, joined_before: float = math.inf) -> int:
        """Return the number of participants who are not pilots. Any of them fixes the design."""
        participants = self.list_participants()
        return sum(not row["is_pilot"] and row["joined"] < joined_before for row in participants)

    def list_participants_without_trials(self) -> list[sqlite3.Row]:
        """Return the participants who have answers but no stored trials, as in format 1."""
        query = (
            "SELECT * FROM people WHERE trials + voided > 0 AND NOT is_preview "
            "AND number NOT IN (SELECT person FROM trials)"
        )
        return self.db.execute(query).fetchall()

    def find_participant(
        self, column: Literal["number", "code", "prolific_pid"], value: object
    ) -> sqlite3.Row | None:
        """Return the participant or preview whose unique `column` has `value`, if any."""
        # Prolific's ids are hexadecimal, so letter case does not distinguish them.
        collation = " COLLATE NOCASE" if column == "prolific_pid" else ""
        query = f"SELECT * FROM people WHERE {column} = ?{collation}"
        return self.db.execute(query, (value,)).fetchone()

    def add_participant(self, **values: object) -> sqlite3.Row:
        """Insert a row with these column `values` into the table `people`, and return it."""
        placeholders = ", ".join(f":{column}" for column in values)
        statement = f"INSERT INTO people ({', '.join(values)}) VALUES ({placeholders})"
        participant = self.find_participant("number", self.db.execute(statement, values).lastrowid)
        assert participant is not None
        return participant

    def update_participant(
        self, number: int, increments: Mapping[str, int], **values: object
    ) -> None:
        """Add `increments` to a participant's counter columns, and set other columns' `values`."""
        assignments = [f"{column} = :{column}" for column in values]
        assignments += [f"{column} = {column} + :{column}" for column in increments]
        statement = f"UPDATE people SET {', '.join(assignments)} WHERE number = :number"
        self.db.execute(statement, {"number": number, **values, **increments})

    def delete_participant(self, number: int) -> None:
        """Delete a participant and, by cascade, their answers, trials, draws and scores."""
        with self.begin_transaction():
            self.db.execute("DELETE FROM people WHERE number = ?", (number,))

    def list_answers(self, number: int) -> list[sqlite3.Row]:
        """Return a participant's rows of the table `answers`, in step order."""
        query = "SELECT asked, answer, rows FROM answers WHERE person = ? ORDER BY step"
        return self.db.execute(query, (number,)).fetchall()

    def add_answer(
        self,
        number: int,
        index: int,
        fingerprint: str,
        answer_json: str,
        rows_json: str,
        timestamp: float,
    ) -> None:
        """Insert a participant's answer to the step at `index`."""
        record = number, index, fingerprint, answer_json, rows_json, timestamp
        self.db.execute("INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?)", record)

    def add_trial(self, number: int, index: int, trial_json: str) -> None:
        """Insert the trial that a participant answered at `index`."""
        self.db.execute("INSERT INTO trials VALUES (?, ?, ?)", (number, index, trial_json))

    def get_trials(self, number: int) -> dict[int, str]:
        """Return the JSON of each trial that a participant answered, by step index."""
        if self._version == 1:
            return {}
        query = "SELECT step, trial FROM trials WHERE person = ? ORDER BY step"
        return dict(self.db.execute(query, (number,)).fetchall())

    def get_draws(self, number: int | None) -> dict[str, str]:
        """Return the `RandomLog` entries of a participant, or with None, those of the design."""
        if self._version == 1:
            return {}
        query = "SELECT key, result FROM draws WHERE person IS ?"
        return dict(self.db.execute(query, (number,)).fetchall())

    def add_draws(self, number: int | None, draws: Mapping[str, str]) -> None:
        """Insert `RandomLog` entries of a participant, or with None, of the design."""
        if records := [(number, key, result) for key, result in draws.items()]:
            self.db.executemany("INSERT INTO draws VALUES (?, ?, ?)", records)

    def get_experiment_name(self) -> str | None:
        """Return the name that the experiment file had when the first participant answered."""
        query = (
            "SELECT rows FROM answers JOIN people ON person = number "
            "WHERE NOT is_preview AND rows != '[]' ORDER BY answers.rowid LIMIT 1"
        )
        if name := self.get_meta("name"):
            return name
        records = self.db.execute(query).fetchall()  # Version 1 has the name only in the rows.
        return self.decode_rows(records[0]["rows"])[0]["experiment"] if records else None

    def iterate_rows(self, only_number: int | None = None) -> Iterator[tuple[int, int, Row]]:
        """Yield (participant number, step index, trial-table row), excluding previews."""
        condition = "" if only_number is None else f"AND number = {only_number:d}"
        query = (
            "SELECT person, step, rows, slot, finished FROM answers JOIN people ON person = number "
            f"WHERE NOT is_preview AND rows != '[]' {condition} ORDER BY person, step"
        )
        name = self.get_experiment_name()
        # Fetching all releases the read lock, which blocks the server's commits.
        for number, index, rows_json, slot, finished in self.db.execute(query).fetchall():
            observer_columns = {
                "observer": format_pseudonym(number),
                "observer_kind": "person",
                "slot": slot,
            }
            current_columns = {"experiment": name, "complete": finished is not None}
            for row in self.decode_rows(rows_json):
                yield number, index, observer_columns | row | current_columns

    def list_score_rows(self) -> list[Row]:
        """Return the scorers' trial-table rows. `complete` is the participant's current state."""
        query = (
            "SELECT row, finished FROM scores JOIN people ON person = number ORDER BY scores.rowid"
        )
        name = self.get_experiment_name()
        return [
            json.loads(row) | {"experiment": name, "complete": finished is not None}
            for row, finished in self.db.execute(query).fetchall()
        ]

    def get_stimulus_names(self) -> set[str]:
        """Return the names of all stored stimuli."""
        return {name for (name,) in self.db.execute("SELECT name FROM stimuli")}

    def get_stimulus(self, name: str) -> sqlite3.Row | None:
        """Return the row of the table `stimuli` with this `name`, if any."""
        return self.db.execute("SELECT * FROM stimuli WHERE name = ?", (name,)).fetchone()

    def add_stimuli(self, stimuli: Iterable[StimulusRecord]) -> None:
        """Insert `stimuli`, whose names must be new."""
        self.db.executemany("INSERT INTO stimuli VALUES (?, ?, ?)", stimuli)


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    """Open a database for reading. Damage that a query in the block finds is a `DatabaseError`."""
    with translate_errors(path, KIND), closing(Store(path)) as store:
        yield store
