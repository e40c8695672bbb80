"""Finding an experiment file's database, also after one of the two was renamed."""

from contextlib import suppress
from pathlib import Path

from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.experiments.file import validate_experiment
from glancelab.experiments.settings import Experiment
from glancelab.lab.design_changes import list_changed_values
from glancelab.lab.store import DATABASE_SUFFIX, get_database_path, open_store


def _has_data_of_experiment(database: Path, experiment: Experiment) -> bool:
    """Compare the designs, except for their strings, which include the paths of images."""
    # Another experiment's damaged database must not block this one.
    with suppress(GlancelabError), open_store(database) as store:
        stored = store.get_meta("experiment")
        if store.list_participants() and stored["paradigm"] == experiment.paradigm:
            changes = list_changed_values(validate_experiment(stored, database), experiment)
            return all(change.is_design_text for change in changes)
    return False


def locate_database(path: PathLike, experiment: Experiment) -> Path:
    """Return the path of the database of the experiment file at `path`. It may not exist yet.

    Raises
    ------
    GlancelabError
        If it does not exist, and a database in the same directory has data of this design but no
        experiment file. A new database would split the data.
    """
    database = get_database_path(path)
    if database.exists():
        return database
    siblings = sorted(database.parent.glob("*"))
    owned_databases = {
        get_database_path(file) for file in siblings if file.suffix.lower() == ".toml"
    }
    for sibling in siblings:
        is_orphan = sibling.name.endswith(DATABASE_SUFFIX) and sibling not in owned_databases
        if is_orphan and _has_data_of_experiment(sibling, experiment):
            raise GlancelabError(
                f"{path}: {sibling.name} holds data of this design, but has no experiment file of "
                f"that name. Rename it to {database.name} to continue with its data, or move it "
                "to another directory to start without them."
            )
    return database
