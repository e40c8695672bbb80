"""Participants' data as a trial table and as a Psych-DS data set. Neither contains their ids."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from glancelab.analysis.plan_settings import make_plan_columns
from glancelab.analysis.planned_exclusions import mark_planned_exclusions
from glancelab.data.outputs import write_text
from glancelab.data.paths import PathLike
from glancelab.data.tables.csv_output import write_table
from glancelab.data.trial_table import make_trial_table
from glancelab.errors import GlancelabError
from glancelab.experiments.exclusions import mark_exclusions
from glancelab.experiments.file import read_settings
from glancelab.experiments.settings import Exclusion, Experiment
from glancelab.lab.analysis_history import get_initial_version, read_analysis_history
from glancelab.lab.location import locate_database
from glancelab.lab.store import JsonObject, Store, format_pseudonym, open_store
from glancelab.validation.settings import validate_settings

# Trial-table columns that exist if they are true of anyone, and their columns in `people`.
_FLAG_COLUMNS = {"pilot": "is_pilot", "replaced": "replaced"}


def read_stored_trials(store: Store, experiment: Experiment | None = None) -> pd.DataFrame:
    """Return the trial table of all answers and scores.

    The exclusions and the analysis plan are those of `experiment`, or else the stored ones.
    """
    settings = store.get_meta("experiment")
    current = experiment.model_dump(mode="json", serialize_as_any=True) if experiment else settings
    exclusion = validate_settings(Exclusion, current["exclusion"], store.path)
    plan_columns = make_plan_columns(
        current | {"exclusion": exclusion.model_dump(mode="json")}, get_initial_version(store)
    )
    answer_rows = [row for *_, row in store.iterate_rows()]
    trials = make_trial_table(answer_rows + store.list_score_rows())
    participants = store.list_participants()
    for column, stored_column in _FLAG_COLUMNS.items():
        if names := [format_pseudonym(row["number"]) for row in participants if row[stored_column]]:
            trials[column] = trials["observer"].isin(names)
    versions = " ".join(store.get_meta("glancelab"))
    trials = mark_exclusions(trials, exclusion)
    trials = trials.assign(seed=settings["seed"], glancelab=versions, **plan_columns)
    return mark_planned_exclusions(trials)


@contextmanager
def open_participant_trials(experiment: PathLike) -> Iterator[tuple[Store, pd.DataFrame]]:
    """Yield an experiment file's database, and its trials under the file's exclusion rules."""
    settings = read_settings(experiment)
    database = locate_database(experiment, settings)
    if not database.exists():
        raise GlancelabError(
            f"{experiment}: nobody has answered a trial yet, as there is no {database.name} beside "
            "it. Use `glancelab serve`, or move its database here."
        )
    with open_store(database) as store:
        if not any(row["trials"] + row["voided"] for row in store.list_participants()):
            raise GlancelabError(
                f"{experiment}: nobody has answered a trial yet. Use `glancelab serve`."
            )
        yield store, read_stored_trials(store, settings)


def _write_stimuli(store: Store, names: Iterable[str], directory: Path) -> dict[str, str]:
    """Write the stored stimuli among `names`, and return their paths relative to `directory`."""
    (directory / "materials" / "stimuli").mkdir(parents=True)
    paths: dict[str, str] = {}
    for name in names:
        if stimulus := store.get_stimulus(name):
            paths[name] = f"materials/stimuli/{len(paths) + 1:05}.png"
            (directory / paths[name]).write_bytes(stimulus["png"])
    return paths


def _write_json(path: Path, document: JsonObject) -> None:
    write_text(path, json.dumps(document, indent=1, ensure_ascii=False))


def write_psych_ds(store: Store, trials: pd.DataFrame, output_directory: Path) -> None:
    """Write one CSV file per participant, the design, all text versions and the target images."""
    settings = store.get_meta("experiment")
    paths = _write_stimuli(store, trials["stimulus"].dropna().unique(), output_directory)
    relative_paths = {name: f"../{path}" for name, path in paths.items()}
    trials = trials.assign(stimulus_file=trials["stimulus"].map(relative_paths))
    study = re.sub("[^A-Za-z0-9]", "", trials["experiment"].iloc[0]) or "study"
    for observer, observer_trials in trials.groupby("observer"):
        file_name = f"study-{study}_subject-{observer}_data.csv"
        write_table(output_directory / "data" / file_name, observer_trials)
    description = {
        "@context": "https://schema.org",
        "@type": "Dataset",
        "name": settings["title"],
        "description": f"A {settings['paradigm']} experiment, run with glancelab. One row a "
        "response; rt is in seconds.",
        "variableMeasured": trials.columns.tolist(),
    }
    _write_json(output_directory / "dataset_description.json", description)
    # `recruitment` contains the completion code, which would let anyone claim payment.
    public_settings = {key: value for key, value in settings.items() if key != "recruitment"}
    public_settings["texts"] = store.get_meta("texts")
    public_settings["analysis_history"] = read_analysis_history(store)
    _write_json(output_directory / "materials" / "experiment.json", public_settings)
