"""The `stimuli` command."""

from pathlib import Path
from typing import Annotated

import typer

import glancelab as gl
from glancelab import defaults
from glancelab.cli import options, output
from glancelab.cli.settings import parse_settings
from glancelab.stimuli.registry import KINDS, get_stimulus_class


def run_stimuli(
    kind: Annotated[
        str,
        typer.Argument(metavar="KIND", help=f"One of {', '.join(KINDS)}; or an experiment file."),
    ],
    output_directory: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="A new directory.")
    ],
    count: Annotated[int | None, typer.Option(metavar="N", help="Images per class.")] = None,
    settings: options.Settings = None,
    seed: options.Seed = defaults.SEED,
    jobs: options.Jobs = None,
    as_json: options.AsJson = False,
) -> None:
    """Draw stimuli: a subdirectory per class, a table of their parameters and a contact sheet.

    \b
    Example:
      glancelab stimuli dots -o turned --count 200 --set disc=true --set angles=86,174
      glancelab stimuli degraded -o noisy --set images=photos --set noise=0.1
    """
    with output.handle_command():
        overrides = parse_settings(settings, [get_stimulus_class(kind)] if kind in KINDS else [])
        result = gl.make_stimuli(
            kind, output_directory, count=count, settings=overrides, seed=seed, jobs=jobs
        )
    table = output_directory / "stimuli.csv"
    sheet = output_directory / "contact-sheet.png"
    if as_json:
        files = {"folder": str(output_directory), "table": str(table), "contact_sheet": str(sheet)}
        output.print_json(files | {"images": len(result.table)})
    else:
        output.print_written(drew=result, table=table, sheet=sheet)
