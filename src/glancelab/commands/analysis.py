"""Reading trials, analysing an experiment, comparing models with people, and planning a sample."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal

import pandas as pd

from glancelab import defaults
from glancelab.analysis.identity import TrialSource
from glancelab.analysis.planned_exclusions import mark_planned_exclusions
from glancelab.analysis.readers.loading import LoadedTrials, load_trials
from glancelab.analysis.results import Analysis
from glancelab.analysis.selection import By
from glancelab.commands.outputs import prepare_outputs, write_report
from glancelab.compute.workers import use_workers
from glancelab.data import output_kinds
from glancelab.data.outputs import check_outputs
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.validation.options import format_option
from glancelab.validation.settings import validate_settings
lazy from glancelab.analysis.comparison import compare_observers
lazy from glancelab.analysis.feature_files import read_feature_file
lazy from glancelab.analysis.one_experiment import analyze_experiment
lazy from glancelab.analysis.settings import AnalysisSettings
lazy from glancelab.experiments.file import read_experiment
lazy from glancelab.lab.export import open_participant_trials
lazy from glancelab.observers.planning import plan_sample
lazy from glancelab.observers.simulated import parse_simulation

type TrialInput = PathLike | pd.DataFrame
type Trials = TrialInput | Iterable[TrialInput]

_MIN_DRAWS = 100
_MAX_DRAWS = 100_000


def list_inputs(trials: Trials) -> list[TrialInput]:
    """Return `trials` as a list of paths and tables."""
    return [trials] if isinstance(trials, str | os.PathLike | pd.DataFrame) else list(trials)


def _has_suffix(item: TrialInput, suffix: str) -> bool:
    return not isinstance(item, pd.DataFrame) and Path(item).suffix.lower() == suffix


def _read_lab_trials(experiment: PathLike) -> pd.DataFrame:
    """Return the trials in an experiment's database, with each image's path in `source_file`."""
    with open_participant_trials(experiment) as (store, trials):
        relative_paths = store.get_meta("files")
    paths = {name: str(Path(experiment).parent / path) for name, path in relative_paths.items()}
    return trials.assign(source_file=trials["source_image"].map(paths))


def _load_inputs(
    inputs: list[TrialInput], columns: Mapping[str, str] | None, *, expect_models: bool = False
) -> LoadedTrials:
    sources: list[PathLike | TrialSource] = []
    for item in inputs:
        if isinstance(item, pd.DataFrame):
            sources.append(TrialSource(item))
        elif _has_suffix(item, ".toml"):
            sources.append(TrialSource(_read_lab_trials(item), Path(item), is_primary=True))
        else:
            sources.append(item)
    loaded = load_trials(sources, columns or {}, expect_models=expect_models)
    return replace(loaded, trials=mark_planned_exclusions(loaded.trials))


def read_trials(files: Trials, columns: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Read trials from any supported format into one trial table.

    Parameters
    ----------
    files : path, pandas.DataFrame, or an iterable of those
        Trial files, directories of them, experiment files that have data, or tables.
    columns : mapping of str to str, optional
        The column of each role that is not recognised by name, such as ``{"correct": "hit"}``.

    Returns
    -------
    pandas.DataFrame
        The trial table, with one row per response and `rt` in seconds. `.attrs["notes"]` says what
        was skipped, and which labels, stimuli, observers and trials of different inputs were
        merged. `.attrs["reading"]` says how each file was read.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"subject": ["p1", "p1"], "hit": [1, 0], "rt_ms": [450, 600]})
    >>> trials = gl.read_trials(table, columns={"correct": "hit"})
    >>> trials["rt"].tolist()
    [0.45, 0.6]
    """
    loaded = _load_inputs(list_inputs(files), columns)
    loaded.trials.attrs = {"notes": list(loaded.notes), "reading": asdict(loaded.reading)}
    return loaded.trials


def analyze(
    trials: Trials,
    *,
    by: By = (),
    columns: Mapping[str, str] | None = None,
    settings: Mapping[str, object] | None = None,
    report: PathLike | None = None,
    output: PathLike | None = None,
    figures: Literal["svg", "pdf"] | str = defaults.FIGURE_FORMAT,
    seed: int = defaults.SEED,
    jobs: int | None = None,
) -> Analysis:
    """Run every analysis that the trials and their paradigm allow.

    Parameters
    ----------
    trials : path, pandas.DataFrame, or an iterable of those
        The inputs, as for `read_trials`.
    by : str or sequence of str, optional
        Columns whose levels are tabulated separately and compared in the table "contrasts".
    columns : mapping of str to str, optional
        The column of each role, as for `read_trials`.
    settings : mapping, optional
        `sigmoid`, `log`, `signed` and `guess` for thresholds; `rule` and `same_different` for d′;
        `zeros` for gist scores; and `gaze`, a directory with each person's eye-tracker file.
    report : path, optional
        The HTML file to write.
    output : path, optional
        A new directory for the report, and for each figure and table as a file.
    figures : {"svg", "pdf"}, default "svg"
        The format of the figures in `output`.
    seed : int, default 0
        The seed of the cross-validation in the gist paradigm's low-level controls.
    jobs : int, optional
        The number of worker threads. By default all cores are used.

    Returns
    -------
    Analysis
        The tables by name, with their notes and a methods paragraph.

    Examples
    --------
    >>> import pandas as pd
    >>> trials = pd.DataFrame({"observer": "p1", "correct": [True, True, True, False]})
    >>> gl.analyze(trials)["accuracy"][["trials", "n_correct", "accuracy"]]
       trials  n_correct  accuracy
    0       4          3      0.75
    """
    analysis_settings = validate_settings(AnalysisSettings, settings or {}, "analyze")
    inputs = list_inputs(trials)
    with use_workers(jobs), prepare_outputs(inputs, report, output, figures) as output_directory:
        analysis = analyze_experiment(_load_inputs(inputs, columns), by, analysis_settings, seed)
        write_report(analysis, report, output_directory, figures)
    return analysis


def compare(
    trials: Trials,
    *,
    by: By = (),
    columns: Mapping[str, str] | None = None,
    draws: int = defaults.BOOTSTRAP_DRAW_COUNT,
    report: PathLike | None = None,
    output: PathLike | None = None,
    figures: Literal["svg", "pdf"] | str = defaults.FIGURE_FORMAT,
    seed: int = defaults.SEED,
    jobs: int | None = None,
) -> Analysis:
    """Compare models with people, on every measure that their trials allow.

    Parameters
    ----------
    trials : path, pandas.DataFrame, or an iterable of those
        People's and models' trials, as for `read_trials`. An NPZ file from `features` adds a row
        to the table "representational similarity".
    by : str or sequence of str, optional
        Further columns for the table "accuracy by condition".
    columns : mapping of str to str, optional
        The column of each role, as for `read_trials`.
    draws : int, default 2000
        The number of bootstrap draws, from 100 to 100,000.
    report : path, optional
        The HTML file to write.
    output : path, optional
        A new directory for the report, and for each figure and table as a file.
    figures : {"svg", "pdf"}, default "svg"
        The format of the figures in `output`.
    seed : int, default 0
        The seed of the bootstrap.
    jobs : int, optional
        The number of worker threads. By default all cores are used.

    Returns
    -------
    Analysis
        The tables by name, with their notes and a methods paragraph.

    Examples
    --------
    >>> import pandas as pd
    >>> people = pd.DataFrame(
    ...     {"observer": "p1", "stimulus": list("abcd"), "correct": [True, True, False, False]}
    ... )
    >>> model = people.assign(observer="copy", observer_kind="model")
    >>> gl.compare([people, model], draws=100)["pairs"][["first", "second", "kappa"]]
      first second  kappa
    0  copy     p1    1.0
    """
    if not _MIN_DRAWS <= draws <= _MAX_DRAWS:
        raise GlancelabError(
            f"{format_option('draws')} must be between {_MIN_DRAWS} and {_MAX_DRAWS:,}; "
            f"got {draws}."
        )
    inputs = list_inputs(trials)
    feature_paths = [item for item in inputs if _has_suffix(item, ".npz")]
    trial_inputs = [item for item in inputs if not _has_suffix(item, ".npz")]
    with use_workers(jobs), prepare_outputs(inputs, report, output, figures) as output_directory:
        features = {Path(path).stem: read_feature_file(path) for path in feature_paths}
        loaded = _load_inputs(trial_inputs, columns, expect_models=True)
        analysis = compare_observers(loaded, features, by, draws, seed)
        write_report(analysis, report, output_directory, figures)
    return analysis


def plan(
    experiment: PathLike,
    *,
    by: str | None = None,
    power: float = defaults.POWER,
    settings: Mapping[str, object] | None = None,
    report: PathLike | None = None,
    seed: int = defaults.SEED,
) -> Analysis:
    """Estimate the people and trials that a design needs, if people are like simulated observers.

    Parameters
    ----------
    experiment : path
        The experiment file.
    by : str, optional
        The column whose levels are contrasted. By default it is one that the design varies.
    power : float, default 0.8
        The required probability of a significant result.
    settings : mapping, optional
        The parameters of the simulated observers, such as ``{"costs.noisy": 1.5}``.
    report : path, optional
        The HTML file to write.
    seed : int, default 0
        The seed of the simulation.

    Returns
    -------
    Analysis
        The table "people needed" has the sample size for several lengths of the design, and
        "power" has the power for each number of people and trials.
    """
    check_outputs((report, output_kinds.REPORT), inputs=[experiment])
    analysis = plan_sample(read_experiment(experiment), parse_simulation(settings), by, power, seed)
    write_report(analysis, report)
    return analysis
