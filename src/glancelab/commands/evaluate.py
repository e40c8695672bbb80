"""The `evaluate` command: model accuracy on repeated splits of a labelled image set."""

import os
from collections.abc import Mapping, Sequence

import numpy as np

from glancelab import defaults
from glancelab.compute.clusters import ClusterTarget, use_cluster
from glancelab.compute.devices import use_device
from glancelab.compute.workers import use_workers
from glancelab.data import output_kinds
from glancelab.data.boxes import BACKGROUND
from glancelab.data.image_sets import ImageSet, read_image_set, read_unlabelled
from glancelab.data.outputs import check_outputs
from glancelab.data.paths import PathLike
from glancelab.data.tables.csv_output import write_table
from glancelab.errors import GlancelabError
from glancelab.evaluation.classification_protocol import evaluate_models
from glancelab.evaluation.detection_protocol import evaluate_detection
from glancelab.evaluation.priors import check_prior_overlap
from glancelab.evaluation.results import Evaluation
from glancelab.evaluation.sweeps import Grid
from glancelab.models.adapters import add_prior_setting, resolve_models
from glancelab.models.protocols import Models
from glancelab.models.registry import DEFAULT_MODEL
from glancelab.validation.options import format_option
lazy from glancelab.report.detection import make_detection_page
lazy from glancelab.report.evaluation import make_evaluation_page


def evaluate(
    folder: PathLike | ImageSet,
    model: Models = DEFAULT_MODEL,
    *,
    train: int | Sequence[int] | None = None,
    test: int | None = None,
    test_on: PathLike | ImageSet | Sequence[PathLike | ImageSet] = (),
    group_by: str | None = None,
    repeats: int = defaults.REPEAT_COUNT,
    background: PathLike | ImageSet | None = None,
    prior: PathLike | None = None,
    grid: Grid | None = None,
    settings: Mapping[str, object] | None = None,
    report: PathLike | None = None,
    trials: PathLike | None = None,
    skip_bad: bool = False,
    seed: int = defaults.SEED,
    jobs: int | None = None,
    device: str | None = None,
    cluster: ClusterTarget = None,
) -> Evaluation:
    """Train and test each model on the same random splits of a labelled image set.

    Parameters
    ----------
    folder : path or ImageSet
        A directory with one subdirectory per class, a table of images and labels, or the name of
        a downloadable image set.
    model : str, estimator, sequence or mapping
        A model name, names joined by commas, an estimator, a list of these, or a mapping from
        display name to model.
    train : int or sequence of int, optional
        Training images per class; several values give a learning curve. The default is half of
        the smallest class, up to 100.
    test : int, optional
        The maximum number of test images per class. By default, all remaining images are tested.
    test_on : path, ImageSet or sequence of these
        Further test sets with the same classes. Versions of training images are excluded.
    group_by : str, optional
        A column whose equal values keep images on one side of each split. In class directories,
        "folder" groups by subdirectory.
    repeats : int
        The number of random splits, from 1 to 1000.
    background : path or ImageSet, optional
        Images of no class. Each class is detected against these, not against the other classes.
        It cannot be combined with `test_on` or `grid`.
    prior : path, optional
        Class directories of other categories, from which a Bayesian model learns its prior.
    grid : mapping of str to sequence, optional
        Candidate parameter values. Each split selects among them on a third of its training images.
    settings : mapping, optional
        Model parameters. `KEY` applies to every model that has it, and `MODEL.KEY` to one model.
    report : path, optional
        The HTML report to write.
    trials : path, optional
        The CSV trial table to write, with one row per response.
    skip_bad : bool
        Skip unreadable images with a warning instead of raising an error.
    seed : int
        The seed of the splits and the models.
    jobs : int, optional
        The number of worker threads; by default, one per core.
    device : str, optional
        The device of the models that use PyTorch, such as "cpu" or "cuda".
    cluster : str or Dask client, optional
        Where splits and grid points run; see `use_cluster`.

    Returns
    -------
    Evaluation
        Its `results` hold one entry per model, training size and test set. Accuracies are
        fractions, averaged over classes; with `background`, they are 1 − equal error rate.

    Examples
    --------
    >>> evaluation = gl.evaluate("photos", "spectrum", train=[2, 4], repeats=2)
    >>> [(result.train, result.accuracy) for result in evaluation.results]
    [(2, 1.0), (4, 1.0)]
    """
    models = resolve_models(model, add_prior_setting(settings, prior))
    test_sources = [test_on] if isinstance(test_on, str | os.PathLike | ImageSet) else test_on
    check_outputs(
        (report, output_kinds.REPORT),
        (trials, output_kinds.EVALUATION_TRIALS),
        inputs=[folder, *test_sources],
    )
    if background is not None and (test_sources or grid):
        conflict = format_option("test_on" if test_sources else "grid")
        raise GlancelabError(f"{format_option('background')} cannot be combined with {conflict}.")
    sizes = None if train is None else np.atleast_1d(train).tolist()
    with use_workers(jobs), use_device(device), use_cluster(cluster):
        images = read_image_set(folder, skip_bad=skip_bad)
        if background is None:
            test_sets = [read_image_set(source, skip_bad=skip_bad) for source in test_sources]
            check_prior_overlap(models, [images, *test_sets])
            evaluation = evaluate_models(
                images,
                models,
                train=sizes,
                test=test,
                test_on=test_sets,
                group_by=group_by,
                repeats=repeats,
                grid=grid,
                seed=seed,
            )
        else:
            background_images = read_unlabelled(background, BACKGROUND, skip_bad=skip_bad)
            check_prior_overlap(models, [images, background_images])
            evaluation = evaluate_detection(
                images,
                background_images,
                models,
                train=sizes,
                test=test,
                group_by=group_by,
                repeats=repeats,
                seed=seed,
            )
        if trials is not None:
            write_table(trials, evaluation.trials, output_kinds.EVALUATION_TRIALS)
        if report is not None:
            make_page = make_evaluation_page if background is None else make_detection_page
            make_page(evaluation).write(report)
    return evaluation
