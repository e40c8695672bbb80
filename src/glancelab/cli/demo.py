"""The `demo` command."""

from pathlib import Path
from typing import Annotated

import typer

import glancelab as gl
from glancelab import defaults
from glancelab.cli import options, output
from glancelab.cli.evaluate import print_evaluation


def run_demo(
    output_directory: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The output directory.")
    ] = Path(defaults.DEMO_DIRECTORY),
    seed: options.Seed = defaults.SEED,
    jobs: options.Jobs = None,
    as_json: options.AsJson = False,
) -> None:
    """Learn categories from built-in photographs, and write a report.

    \b
    Example:
      glancelab demo
    """
    with output.handle_command():
        evaluation = gl.demo(output_directory, seed=seed, jobs=jobs)
    print_evaluation(evaluation, as_json, report=output_directory / "report.html")
    if not as_json:
        output.print_written(comparison=output_directory / "comparison.html")
        typer.echo("Your own images: glancelab evaluate DIR --report mine.html")
        output.print_line(
            f"Take the models' trials yourself: glancelab serve {output_directory / 'tiles.toml'}"
        )
