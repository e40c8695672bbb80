"""The demo: an evaluation and an experiment on the photographs that scikit-image installs."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from glancelab import defaults
from glancelab.analysis.results import Analysis
from glancelab.commands.analysis import compare
from glancelab.commands.evaluate import evaluate
from glancelab.commands.experiments import draft_experiment
from glancelab.commands.run import relativize_paths, run
from glancelab.compute.memo import memoization_scope
from glancelab.compute.progress import log_status
from glancelab.compute.workers import use_workers
from glancelab.data import output_kinds
from glancelab.data.figures import LazyFigures
from glancelab.data.outputs import check_outputs, write_text
from glancelab.data.paths import PathLike
from glancelab.data.tables.csv_output import write_table
from glancelab.evaluation.results import Evaluation
from glancelab.experiments.file import format_experiment
from glancelab.models.base import ImageModel
from glancelab.report.page import Section, collect_figures
from glancelab.report.studies.demo import (
    make_demo_page,
    make_identification_section,
    make_images_section,
)
from glancelab.studies.built_in_images import write_demo_images
from glancelab.studies.dynamic_observers import simulate_people

# Each further model would add its kernels to the first run's compilation.
_MODELS = ("fisher", "spectrum")
# The tiles are small, so far fewer patches than the default cover them.
_MODEL_SETTINGS = {"fisher.patches": 300, "fisher.components": 16}
# This model's dynamic observers stand in for people, and `compare` must find it among the others.
_GENERATING_MODEL = "spectrum"
_SIMULATED_COUNT = 16
# The parameters of `run` for each candidate, by file name.
_CANDIDATES: dict[str, dict[str, Any]] = {
    "spectrum": {"observer": "spectrum"},
    "fisher": {"observer": "fisher", "settings": {"patches": 200, "components": 8}},
    "dynamic-spectrum": {"observer": "spectrum", "dynamic": True, "settings": {"people": 16}},
}
_EXPERIMENT_FILE = "tiles.toml"
_EXPERIMENT_SETTINGS = {
    "title": "Which photograph is this tile from?",
    "choices": 8,
    "images_a_class": 6,
    "size_degrees": 5,
    "display.pixels": 96,
    "blocks.practice": 8,
    "blocks.size": 48,
}


@dataclass(frozen=True, eq=False, repr=False)
class _DemoEvaluation(Evaluation):
    """An evaluation whose `figures` include those of the rest of the demo's report."""

    other_figures: LazyFigures = field(kw_only=True)

    @cached_property
    def figures(self) -> LazyFigures:
        """The Matplotlib figures of the evaluation, and then the report's others."""
        return LazyFigures({**super().figures.plots, **self.other_figures.plots})


def demo(
    folder: PathLike = defaults.DEMO_DIRECTORY,
    *,
    seed: int = defaults.SEED,
    jobs: int | None = None,
) -> Evaluation:
    """Evaluate two models on built-in images, and run an experiment on the same images.

    Parameters
    ----------
    folder : path
        The output directory. It receives the class directories in `images`, the evaluation in
        `report.html`, the experiment `tiles.toml`, the trial tables of several models and of
        simulated observers, and their comparison in `comparison.html`. The simulated observers are
        dynamic observers of one of those models, which the comparison identifies.
    seed : int
        The seed of the splits, the models and the experiment.
    jobs : int, optional
        The number of worker threads; by default, one per core.

    Returns
    -------
    Evaluation
        The accuracy of each model with 1, 4 and 12 training images per class.
    """
    directory = Path(folder)
    check_outputs(
        (directory / "report.html", output_kinds.REPORT),
        (directory / "comparison.html", output_kinds.REPORT),
        *(
            (directory / f"{name}.csv", output_kinds.RUN_TRIALS)
            for name in ("simulated", *_CANDIDATES)
        ),
    )
    log_status("The first run compiles the kernels, which takes about a quarter of a minute, once.")
    with use_workers(jobs):
        image_directory = write_demo_images(directory / "images")
        evaluation = evaluate(
            image_directory, _MODELS, train=[1, 4, 12], settings=_MODEL_SETTINGS, seed=seed
        )
        identification = make_identification_section(
            _write_comparison(directory, seed), _GENERATING_MODEL
        )
        page = make_demo_page(evaluation, _make_introduction(evaluation), [identification])
        page.write(directory / "report.html")
    values = {entry.name: getattr(evaluation, entry.name) for entry in fields(evaluation)}
    return _DemoEvaluation(**values, other_figures=collect_figures(page.sections))


def _write_comparison(directory: Path, seed: int) -> Analysis:
    """Run the experiment with simulated observers and with each candidate, and compare them."""
    path = directory / _EXPERIMENT_FILE
    # An existing experiment may have been edited, or have data.
    if not path.exists():
        experiment = draft_experiment(
            "masked-choice", path, directory / "images", _EXPERIMENT_SETTINGS, seed
        )
        write_text(path, format_experiment(experiment, _EXPERIMENT_FILE))
    with memoization_scope():
        # Another seed keeps these observers independent of the dynamic candidate's.
        people = simulate_people(path, _GENERATING_MODEL, {"people": _SIMULATED_COUNT}, seed + 1)
        tables = [
            run(path, output=directory / f"{name}.csv", seed=seed, **options)
            for name, options in _CANDIDATES.items()
        ]
    portable_trials = relativize_paths(people, directory.absolute())
    write_table(directory / "simulated.csv", portable_trials, output_kinds.RUN_TRIALS)
    return compare([people, *tables], draws=200, report=directory / "comparison.html", seed=seed)


def _make_introduction(evaluation: Evaluation) -> Section:
    test_images = evaluation.images.select_rows(evaluation.results[0].splits[0].rows)
    examples = dict(zip(test_images.labels.tolist(), test_images.images, strict=True))
    model = evaluation.models["fisher"]
    assert isinstance(model, ImageModel)
    explanations = [model.explain_prediction(examples[label]) for label in ("brick", "motorcycle")]
    return make_images_section(examples, explanations)
