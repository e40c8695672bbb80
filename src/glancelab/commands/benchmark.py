"""The `benchmark` command: models' scores against published or one's own human data."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from glancelab import defaults
from glancelab.benchmark.datasets.custom import make_custom_data_set
from glancelab.benchmark.datasets.registry import (
    DataSetSelection,
    resolve_data_sets,
    select_default_data_sets,
)
from glancelab.benchmark.observers import make_observers
from glancelab.benchmark.protocol import DataSet
from glancelab.benchmark.readouts import READOUTS
from glancelab.benchmark.results import BenchmarkResult
from glancelab.benchmark.scoring import score_observers
from glancelab.benchmark.task import prepare_tasks
from glancelab.commands.analysis import Trials, read_trials
from glancelab.compute.clusters import ClusterTarget, use_cluster
from glancelab.compute.devices import use_device
from glancelab.compute.workers import use_workers
from glancelab.data import output_kinds
from glancelab.data.outputs import check_outputs
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError, make_unknown_name_error
from glancelab.models.protocols import Models
from glancelab.validation.options import format_option
lazy from glancelab.report.benchmark import make_benchmark_page

_MIN_DRAW_COUNT = 100
_MAX_DRAW_COUNT = 100_000


def _check_options(readout: str, draws: int, trials: object, stimuli: object) -> None:
    if readout not in READOUTS:
        raise make_unknown_name_error("readout", readout, READOUTS)
    if not _MIN_DRAW_COUNT <= draws <= _MAX_DRAW_COUNT:
        raise GlancelabError(
            f"{format_option('draws')} must be between {_MIN_DRAW_COUNT} and "
            f"{_MAX_DRAW_COUNT:,}; got {draws}."
        )
    if (trials is None) != (stimuli is None):
        raise GlancelabError(
            f"Your own data set needs both {format_option('trials')} and "
            f"{format_option('stimuli')}."
        )


def _split_layers(layers: str | Sequence[str] | None) -> tuple[str, ...]:
    names = layers.split(",") if isinstance(layers, str) else layers or ()
    return tuple(name.strip() for name in names if name.strip())


def _check_data_sets(data_sets: Sequence[DataSet]) -> None:
    names = [data_set.name for data_set in data_sets]
    if not names:
        raise GlancelabError(f"{format_option('dataset')} names no data set. Give one, or omit it.")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise GlancelabError(f"Two data sets are named {repeated[0]!r}. Score them separately.")


def benchmark(
    model: Models,
    dataset: DataSetSelection | None = None,
    *,
    layers: str | Sequence[str] | None = None,
    data: PathLike | None = None,
    trials: Trials | None = None,
    stimuli: PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    readout: str = "ridge",
    draws: int = defaults.BOOTSTRAP_DRAW_COUNT,
    settings: Mapping[str, object] | None = None,
    report: PathLike | None = None,
    seed: int = defaults.SEED,
    jobs: int | None = None,
    device: str | None = None,
    cluster: ClusterTarget = None,
) -> BenchmarkResult:
    """Score models against published human data, or against your own.

    Parameters
    ----------
    model : str, estimator, sequence or mapping
        A model name, a Hugging Face name, a model file, names joined by commas, an estimator, a
        list of these, or a mapping from display name to model. A fitted model is not refitted.
    dataset : str or sequence of str, optional
        Any of `edges`, `silhouettes`, `cue-conflict`, `animals`, `degradations`, `similarity`,
        `omniglot`, `model-vs-human` and `model-vs-human/EXPERIMENT`. The default is the first
        seven, or none if `trials` is given.
    layers : str or sequence of str, optional
        The layers of each network to score, or "all". The default is the model's `layer`.
    data : path, optional
        A directory with one subdirectory per source, which is read in place of downloads.
    trials : path, pandas.DataFrame, or an iterable of those, optional
        People's trials of your own data set, in any format that `read_trials` accepts.
    stimuli : path, optional
        The directory of the images that `trials` names.
    columns : mapping of str to str, optional
        The column of each role in `trials` that is not recognised by name.
    readout : {"ridge", "prototype"}
        The classifier that is fitted to a network's layer.
    draws : int
        The number of bootstrap samples.
    settings : mapping, optional
        Model parameters. `KEY` applies to every model that has it, and `MODEL.KEY` to one model.
    report : path, optional
        The HTML report to write.
    seed : int
        The seed of the folds, the models and the bootstrap.
    jobs : int, optional
        The number of worker threads; by default, one per core.
    device : str, optional
        The device of the models that use PyTorch, such as "cpu" or "cuda".
    cluster : str or Dask client, optional
        Where forward passes and fits run; see `use_cluster`.

    Returns
    -------
    BenchmarkResult
        Its `table` has one row per model, layer, data set, regime and metric.
    """
    _check_options(readout, draws, trials, stimuli)
    check_outputs((report, output_kinds.REPORT), inputs=[trials])
    data_sets = [] if dataset is None else resolve_data_sets(dataset)
    notes: list[str] = []
    if dataset is None and trials is None:
        data_sets, notes = select_default_data_sets(data)
    with use_workers(jobs), use_device(device):
        if trials is not None and stimuli is not None:
            people = read_trials(trials, columns)
            notes += people.attrs["notes"]
            data_sets.append(make_custom_data_set("custom", people, Path(stimuli)))
        _check_data_sets(data_sets)
        observers = make_observers(model, settings or {}, _split_layers(layers), READOUTS[readout])
        tasks = prepare_tasks([(data_set, data_set.load(data)) for data_set in data_sets], seed)
        with use_cluster(cluster):
            result = score_observers(observers, tasks, draws, notes)
        if report is not None:
            make_benchmark_page(result).write(report)
    return result
