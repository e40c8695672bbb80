"""The commands on shapes and eye movements: parts, fixations, gaze and shapes."""

from pathlib import Path
from typing import Annotated

import typer

import glancelab as gl
from glancelab import defaults
from glancelab.cli import options, output
from glancelab.cli.analysis import choose_default_report, print_analysis
from glancelab.cli.settings import parse_settings


def run_parts(
    masks: Annotated[
        list[str],
        typer.Argument(
            metavar="MASKS...",
            help="Silhouettes, outlines or directories; or people's parts as JSON.",
        ),
    ],
    method: Annotated[
        str,
        typer.Option(
            metavar="A,B", help="learned, convexity, minima, limbs, necks, short-cuts or all."
        ),
    ] = defaults.PARTS_METHOD,
    output_directory: options.OutputDirectory = None,
    report: options.Report = None,
    skip_bad: options.SkipBad = False,
    seed: options.Seed = defaults.SEED,
    jobs: options.Jobs = None,
    as_json: options.AsJson = False,
) -> None:
    """Cut silhouettes into the parts that people see; by default, into parts.html.

    \b
    Example:
      glancelab parts silhouettes -o cut
    """
    with output.handle_command():
        report = report or choose_default_report("parts", output_directory, as_json)
        result = gl.parts(
            masks,
            method,
            output=output_directory,
            report=report,
            skip_bad=skip_bad,
            seed=seed,
            jobs=jobs,
        )
    print_analysis(result, as_json, report=report, directory=output_directory)


def run_fixations(
    mask: Annotated[Path, typer.Argument(metavar="MASK", help="A silhouette or an outline.")],
    strategy: Annotated[
        str, typer.Option(metavar="NAME", help="global, local, saliency or random.")
    ] = defaults.FIXATION_STRATEGY,
    count: Annotated[
        int, typer.Option(metavar="N", help="Fixations to make.")
    ] = defaults.FIXATION_COUNT,
    recorded: Annotated[
        Path | None, typer.Option(metavar="CSV", help="People's fixations, to score and fit.")
    ] = None,
    output_directory: options.OutputDirectory = None,
    report: options.Report = None,
    settings: options.Settings = None,
    seed: options.Seed = defaults.SEED,
    as_json: options.AsJson = False,
) -> None:
    """Predict where an observer looks to learn a shape; by default, into fixations.html.

    \b
    Example:
      glancelab fixations bird.png --count 10 --set size_degrees=15
    """
    with output.handle_command():
        report = report or choose_default_report("fixations", output_directory, as_json)
        result = gl.fixations(
            mask,
            strategy,
            count=count,
            recorded=recorded,
            settings=parse_settings(settings),
            output=output_directory,
            report=report,
            seed=seed,
        )
    print_analysis(result, as_json, report=report, directory=output_directory)


def run_gaze(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A tracker's export, or a table.")],
    columns: Annotated[
        list[str] | None,
        typer.Option("--column", metavar="ROLE=NAME", help="Such as x=GazeX. May be repeated."),
    ] = None,
    output_directory: options.OutputDirectory = None,
    report: options.Report = None,
    settings: options.Settings = None,
    as_json: options.AsJson = False,
) -> None:
    """Find fixations and saccades; by default, into gaze.html.

    \b
    Example:
      glancelab gaze session.asc -o events
      glancelab gaze samples.csv --set pixels_per_degree=32
      glancelab gaze log.csv --column time=clock --column x=gx --column y=gy --set units=degrees
    """
    with output.handle_command():
        report = report or choose_default_report("gaze", output_directory, as_json)
        result = gl.gaze(
            file,
            columns=options.parse_pairs("--column", columns),
            settings=parse_settings(settings),
            output=output_directory,
            report=report,
        )
    print_analysis(result, as_json, report=report, directory=output_directory)


def run_shapes(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A table, a TPS file or a directory of them.")
    ],
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="Compare these groups.")] = None,
    metric: Annotated[
        str, typer.Option(metavar="NAME", help="riemannian, full or partial.")
    ] = defaults.SHAPE_METRIC,
    jitter: Annotated[
        float | None, typer.Option(metavar="RHO", help="Also jitter each by this distance.")
    ] = None,
    affine: Annotated[
        float | None, typer.Option(metavar="RHO", help="Also stretch each by this distance.")
    ] = None,
    output_directory: options.OutputDirectory = None,
    report: options.Report = None,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Go on without incomplete specimens.")
    ] = False,
    seed: options.Seed = defaults.SEED,
    as_json: options.AsJson = False,
) -> None:
    """Align landmarks, and compare their shapes; by default, into shapes.html.

    \b
    Example:
      glancelab shapes skulls.csv --by sex -o results
    """
    with output.handle_command():
        report = report or choose_default_report("shapes", output_directory, as_json)
        result = gl.shapes(
            file,
            by=by,
            metric=metric,
            jitter=jitter,
            affine=affine,
            output=output_directory,
            report=report,
            skip_bad=skip_bad,
            seed=seed,
        )
    print_analysis(result, as_json, report=report, directory=output_directory)
