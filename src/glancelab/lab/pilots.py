"""Pilot runs, which do not fix the design. A changed design moves them to their own files."""

from collections.abc import Iterable
from contextlib import closing
from itertools import count
from pathlib import Path

from glancelab.compute.context import issue_warning
from glancelab.data.outputs import atomic_path, write_text
from glancelab.errors import format_count
from glancelab.experiments.file import format_experiment, validate_experiment
from glancelab.lab.analysis_history import update_participant_counts
from glancelab.lab.store import Store, create_private_file, get_database_path

_TOKEN_KEYS = ("id", "token", "scorer token", "preview token")


def mark_pilots(store: Store, numbers: Iterable[int], *, is_pilot: bool) -> None:
    """Set whether the participants with these `numbers` are pilots."""
    with store.begin_transaction():
        for number in numbers:
            store.update_participant(number, {}, is_pilot=is_pilot)
        update_participant_counts(store)


def _find_unused_path(experiment_path: Path) -> Path:
    paths = (experiment_path.with_stem(f"{experiment_path.stem}-pilot-{n}") for n in count(1))
    return next(path for path in paths if not (path.exists() or get_database_path(path).exists()))


def archive_pilots(store: Store, experiment_path: Path) -> None:
    """Copy `store` and its stored design to a new experiment beside `experiment_path`.

    The participants are not pilots in the copy, so that analyses of it include them.
    """
    archive_path = _find_unused_path(experiment_path)
    experiment = validate_experiment(store.get_meta("experiment"), store.path)
    write_text(archive_path, format_experiment(experiment, archive_path.name))
    with atomic_path(get_database_path(archive_path)) as temporary_path:
        create_private_file(temporary_path)
        store.db.execute("VACUUM INTO ?", (str(temporary_path.absolute()),))
        with closing(Store(temporary_path, create=True)) as archive, archive.begin_transaction():
            numbers = [participant["number"] for participant in archive.list_participants()]
            mark_pilots(archive, numbers, is_pilot=False)
            archive.db.executemany("DELETE FROM meta WHERE key = ?", zip(_TOKEN_KEYS))
            archive.set_meta("name", archive_path.stem)
    pilot_count = format_count(len(store.list_participants()), "pilot run")
    issue_warning(
        f"{experiment_path}: the design changed, so the data of {pilot_count} moved to the "
        f"experiment {archive_path.name}, which has the earlier design."
    )
