"""The command that parses a whole image."""

from pathlib import Path
from typing import Annotated

import typer

import glancelab as gl
from glancelab import defaults
from glancelab.cli import options, output
from glancelab.cli.analysis import choose_default_report, print_analysis


def run_parse(
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="A photograph.")],
    side: Annotated[
        int, typer.Option(metavar="N", help="Scale a longer side down to this.")
    ] = defaults.PARSING_SIDE,
    output_directory: options.OutputDirectory = None,
    report: options.Report = None,
    seed: options.Seed = defaults.SEED,
    as_json: options.AsJson = False,
) -> None:
    """Explain every pixel as a region, a face or a word; by default, into parse.html.

    \b
    Example:
      glancelab parse street.jpg -o parsed
    """
    with output.handle_command():
        report = report or choose_default_report("parse", output_directory, as_json)
        result = gl.parse(image, side=side, output=output_directory, report=report, seed=seed)
    print_analysis(result, as_json, report=report, directory=output_directory)
