"""The `run` command: a model or simulated observers answer an experiment or a trial table."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import TypedDict

import pandas as pd

from glancelab import defaults
from glancelab.commands.analysis import Trials, list_inputs, read_trials
from glancelab.compute.devices import use_device
from glancelab.compute.memo import memoization_scope
from glancelab.compute.workers import use_workers
from glancelab.data import output_kinds
from glancelab.data.image_sets import ImageSet
from glancelab.data.outputs import check_outputs
from glancelab.data.paths import PathLike, make_relative_path
from glancelab.data.tables.csv_output import write_table
from glancelab.data.trial_table import make_trial_table
from glancelab.errors import GlancelabError
from glancelab.experiments.file import read_experiment
from glancelab.experiments.paradigm import Paradigm
from glancelab.lab.restoring import open_shown_design
from glancelab.lab.store import get_database_path
from glancelab.models.protocols import ModelSpec
from glancelab.observers.resolution import resolve_observer
from glancelab.validation.options import format_option
from glancelab.version import __version__
lazy from glancelab.observers.table_answers import answer_table
lazy from glancelab.observers.table_questions import make_table_questions, select_matching_rows

_TRIAL_SUFFIXES = (".csv", ".tsv", ".json", ".xlsx", ".xls", ".mat")


class _ModelOptions(TypedDict):
    """The parameters of `run` that decide what a model learns, and its name."""

    train: PathLike | ImageSet | None
    name: str | None
    settings: Mapping[str, object]
    cross_fit: bool
    seed: int


def run(
    experiment: Paradigm | Trials,
    observer: ModelSpec,
    output: PathLike | None = None,
    *,
    stimuli: PathLike | None = None,
    train: PathLike | ImageSet | None = None,
    name: str | None = None,
    settings: Mapping[str, object] | None = None,
    cross_fit: bool = False,
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, object] | None = None,
    classes: Mapping[str, str | Sequence[str]] | None = None,
    skip_bad: bool = False,
    seed: int = defaults.SEED,
    jobs: int | None = None,
    device: str | None = None,
) -> pd.DataFrame:
    """Let a model or simulated observers answer an experiment, or a model the trials of a table.

    A model receives the same pixels and options as participants. It is never tested on an image
    that it was trained on.

    Parameters
    ----------
    experiment
        An experiment file, or the result of `glancelab.experiments.read_experiment`. With
        `stimuli`, people's trials in any form that `read_trials` takes.
    observer
        One of the following.

        - "simulated": observers with known thresholds, which receive no pixels.
        - The name of a paradigm's built-in observer, such as "landmarks".
        - A model file or a fitted estimator.
        - A model's name or an unfitted estimator. It is fitted on `train`, if that is given.
          Otherwise it learns from the experiment's feedback where participants do.
          Elsewhere a network that has a class for every choice answers zero-shot, and any other
          model is cross-fitted on the stimuli.
    output
        A CSV file to write the result to. Its image paths are relative to its directory.
    stimuli
        The directory of a trial table's images. `stimulus` values match its files by name.
    train
        A labelled image set on which to fit an unfitted model.
    name
        The value of the column `observer`. By default, the name of the model or its file.
        Simulated observers are numbered instead.
    settings
        Parameters of the model, the built-in observer or the simulation.
    cross_fit
        Cross-fit a network even if it could answer zero-shot.
    columns
        With `stimuli`: the column of each role, as for `read_trials`.
    where
        With `stimuli`: answer only the trials with these values, such as
        ``{"condition": "animal"}``.
    classes
        With `stimuli`: the model's classes that a choice stands for, such as
        ``{"go": ["bird", "cat"]}``. The other of two choices stands for a fitted model's other
        classes.
    skip_bad
        With `stimuli`: leave out the trials whose image cannot be read.
    seed
        Seeds the model, the folds and the simulated responses. The stimuli depend only on the
        experiment file's own seed.
    jobs
        The number of threads. By default, one per core.
    device
        The PyTorch device for deep networks, such as "cpu" or "cuda". By default, it is detected.

    Returns
    -------
    pandas.DataFrame
        The trial table, with one row per response. Its columns include `observer`,
        `observer_kind`, `session`, `block`, `trial`, `phase`, `task`, `source_image`, `stimulus`,
        `choices`, `truth`, `response`, `correct`, and those of the paradigm. Simulated observers
        add `rt` in seconds and `true_threshold`. A model that learns from feedback adds `slot`.
        Other models answer each distinct test question once, and add `confidence`: the margin
        of the response's score over the runner-up's. A model's `regime` says what it learned from.
        With `stimuli`, `stimulus_file` is each image's path, `.attrs["missing_trials"]` counts
        people's trials without an image, and `.attrs` has the `notes` and the `reading`.

    Examples
    --------
    >>> _ = gl.new_experiment("masked-choice", "scenes.toml", images="photos")
    >>> trials = gl.run("scenes.toml", "spectrum")
    >>> len(trials), trials["observer"].unique().tolist()
    (9, ['spectrum'])
    >>> gl.run("scenes.toml", "simulated", settings={"people": 3})["observer"].nunique()
    3
    """
    if stimuli is None:
        table_options = {
            "columns": columns,
            "where": where,
            "classes": classes,
            "skip_bad": skip_bad,
        }
        paradigm = _read_paradigm(experiment, table_options)
        inputs: list[object] = [paradigm.path, get_database_path(paradigm.path)]
    else:
        if isinstance(experiment, Paradigm) or observer == "simulated":
            raise GlancelabError(
                f"With {format_option('stimuli')}, a model answers recorded trials. Omit it to run "
                "an experiment's design, which simulated observers need."
            )
        trial_inputs = list_inputs(experiment)
        inputs = [*trial_inputs]
    check_outputs((output, output_kinds.RUN_TRIALS), inputs=[*inputs, observer, train])
    model_options: _ModelOptions = {
        "train": train,
        "name": name,
        "settings": settings or {},
        "cross_fit": cross_fit,
        "seed": seed,
    }
    with use_workers(jobs), use_device(device), memoization_scope():
        if stimuli is None:
            trials = _run_experiment(paradigm, observer, model_options)
        else:
            people = read_trials(trial_inputs, columns)
            questions = make_table_questions(select_matching_rows(people, where or {}), stimuli)
            trials = answer_table(
                questions, observer, classes=classes, skip_bad=skip_bad, **model_options
            )
            trials = trials.reset_index(drop=True).assign(glancelab=__version__)
            trials.attrs = {
                "missing_trials": questions.missing_trial_count,
                "notes": [*people.attrs["notes"], *questions.notes],
                "reading": people.attrs["reading"],
            }
    if output is not None:
        portable_trials = _relativize_paths(trials, Path(output).absolute().parent)
        write_table(output, portable_trials, output_kinds.RUN_TRIALS)
    return trials


def _read_paradigm(experiment: Paradigm | Trials, table_options: Mapping[str, object]) -> Paradigm:
    """Return the design. Refuse trial tables, and the options that apply only to them."""
    stimuli_option = format_option("stimuli")
    for parameter, value in table_options.items():
        if value:
            raise GlancelabError(
                f"{format_option(parameter)} applies to trial tables; add {stimuli_option}."
            )
    if isinstance(experiment, Paradigm):
        return experiment
    inputs = list_inputs(experiment)
    path = inputs[0] if len(inputs) == 1 else None
    if path is None or isinstance(path, pd.DataFrame) or _is_trial_path(Path(path)):
        raise GlancelabError(
            f"Give one experiment file, or give trials with {stimuli_option}, the directory of "
            "their images."
        )
    return read_experiment(path)


def _is_trial_path(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in _TRIAL_SUFFIXES


def _run_experiment(
    paradigm: Paradigm, observer: ModelSpec, options: _ModelOptions
) -> pd.DataFrame:
    resolved = resolve_observer(observer, paradigm, **options)
    design = open_shown_design(paradigm) if resolved.needs_stimuli else nullcontext((paradigm, ()))
    with design as (paradigm, shown_trials):
        rows = resolved.answer_trials(paradigm, shown_trials)
    trials = make_trial_table(rows).assign(seed=paradigm.experiment.seed, glancelab=__version__)
    if source_files := paradigm.get_source_files():
        trials["source_file"] = trials["source_image"].map(source_files)
    return trials


def _relativize_paths(trials: pd.DataFrame, directory: Path) -> pd.DataFrame:
    relativize_path = cache(lambda path: make_relative_path(path, directory))
    names = trials.columns.intersection(["source_file", "stimulus_file"])
    return trials.assign(
        **{name: trials[name].map(relativize_path, na_action="ignore") for name in names}
    )
