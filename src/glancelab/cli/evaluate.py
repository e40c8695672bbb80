"""The `evaluate` command."""

from pathlib import Path
from typing import Annotated

import typer

import glancelab as gl
from glancelab import defaults
from glancelab.cli import options, output
from glancelab.cli.settings import get_model_classes, parse_grid, parse_settings
from glancelab.models.registry import DEFAULT_MODEL
lazy from glancelab.evaluation.results import Evaluation
lazy from glancelab.report.tables import describe_sweep, tabulate_results


def run_evaluate(
    image_set: options.ImageSetArgument,
    model: Annotated[
        str,
        typer.Option(
            metavar="A,B", help=f"Any of {options.MODEL_NAMES}; or package.module:factory."
        ),
    ] = DEFAULT_MODEL,
    train: Annotated[
        str | None,
        typer.Option(
            metavar="N[,N...]",
            help="Training images per class; by default half of the smallest class, up to 100.",
        ),
    ] = None,
    test: Annotated[
        int | None, typer.Option(metavar="N", help="Test images per class; by default, the rest.")
    ] = None,
    test_on: Annotated[
        str | None, typer.Option(metavar="DIR,...", help="Also test on these image sets.")
    ] = None,
    group_by: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Keep images that share this CSV column, or their `folder`, on one side.",
        ),
    ] = None,
    repeats: Annotated[
        int, typer.Option(metavar="R", help="Random splits.")
    ] = defaults.REPEAT_COUNT,
    background: options.Background = None,
    prior: options.Prior = None,
    grid: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B,C", help="Choose on validation images. May be repeated."),
    ] = None,
    report: options.Report = None,
    trials: Annotated[Path | None, typer.Option(metavar="CSV", help="Write every answer.")] = None,
    settings: options.Settings = None,
    skip_bad: options.SkipBad = False,
    seed: options.Seed = defaults.SEED,
    jobs: options.Jobs = None,
    device: options.Device = None,
    cluster: options.Cluster = None,
    as_json: options.AsJson = False,
) -> None:
    """Measure how well models learn the classes, on the same repeated splits.

    \b
    Example:
      glancelab evaluate photos --model fisher,words --train 5,20 --report photos.html
      glancelab evaluate photos --model fisher,words --set words.classifier=naive-bayes
    """
    with output.handle_command():
        evaluation = gl.evaluate(
            image_set,
            model,
            train=options.parse_counts("--train", train),
            test=test,
            test_on=options.split_list(test_on),
            group_by=group_by,
            repeats=repeats,
            background=background,
            prior=prior,
            grid=parse_grid(grid, get_model_classes(model)),
            settings=parse_settings(settings, get_model_classes(model)),
            report=report,
            trials=trials,
            skip_bad=skip_bad,
            seed=seed,
            jobs=jobs,
            device=device,
            cluster=cluster,
        )
    print_evaluation(evaluation, as_json, report=report, trials=trials)


def print_evaluation(evaluation: Evaluation, as_json: bool, **files: Path | None) -> None:
    """Print the accuracies and the paths of `files`, or one JSON document."""
    if as_json:
        output.print_json(evaluation.to_dict())
        return
    table = tabulate_results(evaluation)
    output.print_table(table.header, table.rows, table.key_count)
    for sweep in evaluation.sweeps:
        output.print_line(describe_sweep(sweep))
    output.print_written(**files)
