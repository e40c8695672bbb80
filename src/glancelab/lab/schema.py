"""The lab database's tables, their migration, and the checks that a file is complete."""

import sqlite3
from pathlib import Path

from glancelab.compute.context import issue_warning
from glancelab.data.databases import DatabaseError, get_pragma, make_damage_error

KIND = "lab database"
APPLICATION_ID = 0x676C4C42
VERSION = 3
_VERSION_1_TABLES = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE people (
    number INTEGER PRIMARY KEY AUTOINCREMENT, code TEXT NOT NULL UNIQUE, slot INTEGER NOT NULL,
    is_preview INTEGER NOT NULL, prolific_pid TEXT UNIQUE, prolific_study TEXT,
    prolific_session TEXT, device TEXT, consented_to TEXT, tab TEXT,
    joined REAL NOT NULL, seen REAL NOT NULL, resumes REAL NOT NULL DEFAULT 0, finished REAL,
    returns INTEGER NOT NULL DEFAULT -1, trials INTEGER NOT NULL DEFAULT 0,
    voided INTEGER NOT NULL DEFAULT 0, marked INTEGER NOT NULL DEFAULT 0,
    correct INTEGER NOT NULL DEFAULT 0, timed INTEGER NOT NULL DEFAULT 0,
    mistimed INTEGER NOT NULL DEFAULT 0, refresh_hz REAL
);
CREATE TABLE answers (
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE, step INTEGER NOT NULL,
    asked TEXT NOT NULL, answer TEXT NOT NULL, rows TEXT NOT NULL, received REAL NOT NULL,
    PRIMARY KEY (person, step)
);
CREATE TABLE scores (
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE, scorer TEXT NOT NULL,
    item TEXT NOT NULL, row TEXT NOT NULL, PRIMARY KEY (scorer, item)
);
CREATE TABLE stimuli (name TEXT PRIMARY KEY, facts TEXT NOT NULL, png BLOB NOT NULL);
"""
# A draw whose `person` is NULL belongs to the design.
_VERSION_2_TABLES = """
CREATE TABLE trials (
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE, step INTEGER NOT NULL,
    trial TEXT NOT NULL, PRIMARY KEY (person, step)
);
CREATE TABLE draws (
    person INTEGER REFERENCES people ON DELETE CASCADE, key TEXT NOT NULL, result TEXT NOT NULL
);
CREATE INDEX draws_by_person ON draws (person);
"""
# A visit links a study on Prolific to a day of a participant's session.
_VERSION_3_TABLES = """
ALTER TABLE people ADD COLUMN is_pilot INTEGER NOT NULL DEFAULT 0;
ALTER TABLE people ADD COLUMN released REAL;
ALTER TABLE people ADD COLUMN replaced REAL;
CREATE TABLE visits (
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE, prolific_study TEXT NOT NULL,
    prolific_session TEXT, day INTEGER NOT NULL, PRIMARY KEY (person, prolific_study)
);
CREATE TABLE withdrawn_ids (digest TEXT PRIMARY KEY);
"""
SCHEMA = _VERSION_1_TABLES + _VERSION_2_TABLES + _VERSION_3_TABLES
# What a database of an earlier version is read as, when it is not migrated.
VERSION_2_PEOPLE = "(SELECT *, 0 AS is_pilot, NULL AS released, NULL AS replaced FROM people)"
# By the version that they start from. Version 1's preview links hold the researcher's token.
_MIGRATIONS = {
    1: f"{_VERSION_2_TABLES} DELETE FROM meta WHERE key = 'token';",
    2: f"{_VERSION_3_TABLES} INSERT INTO visits SELECT number, prolific_study, prolific_session, 1 "
    "FROM people WHERE prolific_study IS NOT NULL;",
}

# An answer and its participant's counters change in one transaction, but on different pages.
_INCONSISTENT_PARTICIPANT_QUERY = """
SELECT number FROM people LEFT JOIN answers ON person = number GROUP BY number
HAVING count(step) != coalesce(max(step) + 1, 0) OR total(rows != '[]') != trials + voided
"""


def migrate_schema(db: sqlite3.Connection) -> None:
    """Bring a database to the current version, in one transaction."""
    stored_version = get_pragma(db, "user_version")
    if scripts := [script for version, script in _MIGRATIONS.items() if version >= stored_version]:
        db.executescript(f"BEGIN; {' '.join(scripts)} PRAGMA user_version = {VERSION}; COMMIT;")


def check_integrity(db: sqlite3.Connection, path: Path, *, include_stimuli: bool) -> None:
    """Raise `DatabaseError` if pages are corrupt or answers are missing.

    A copy of a file whose server was killed inside a commit has a mixture of old and new pages.
    Without `include_stimuli`, only the tables that analyses read are checked, which is quicker.
    """
    arguments = [""] if include_stimuli else ["(meta)", "(people)", "(answers)", "(scores)"]
    for argument in arguments:
        problem = db.execute(f"PRAGMA integrity_check{argument}").fetchall()[0][0]
        if problem != "ok":
            raise make_damage_error(path, KIND, problem.removeprefix("*** in database main ***"))
    if records := db.execute(_INCONSISTENT_PARTICIPANT_QUERY).fetchall():
        raise make_damage_error(path, KIND, f"answers of participant {records[0][0]} are missing")


def check_side_files(path: Path) -> None:
    """Raise `DatabaseError` if a `-shm` file shows that a `-wal` file was left behind.

    Call it before opening the database, which would replace that evidence.
    """
    if Path(f"{path}-shm").exists() and not Path(f"{path}-wal").exists():
        cause = f"it has {path.name}-shm, but its write-ahead log is missing"
        raise make_damage_error(path, KIND, cause)


def check_without_wal_file(db: sqlite3.Connection, path: Path) -> None:
    """Check a database in WAL mode that had no `-wal` file.

    A clean shutdown also leaves that state, so a lost log is not always certain.
    """
    for log in sorted(path.parent.glob("*.lab.sqlite-wal")):
        if not log.with_name(log.name.removesuffix("-wal")).exists():
            raise DatabaseError(
                f"{path}: its write-ahead log is missing, and {log.name} has no database. If the "
                f"database was renamed, rename that file to {path.name}-wal; else move it away."
            )
    if not db.execute("SELECT 1 FROM meta WHERE key = 'token'").fetchall():
        raise make_damage_error(path, KIND, "its write-ahead log is missing")
    counts = db.execute("SELECT count(*), count(finished) FROM people").fetchall()
    participant_count, finished_count = counts[0]
    if participant_count == 0 or finished_count < participant_count:
        issue_warning(
            f"{path} is in write-ahead mode, has no -wal file, and has unfinished or no sessions. "
            f"If it is a copy, check that the original has no {path.name}-wal with later answers."
        )
