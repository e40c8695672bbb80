"""The `recognize` command."""

from pathlib import Path
from typing import Annotated

import typer

import glancelab as gl
from glancelab import defaults
from glancelab.cli import options, output
from glancelab.cli.settings import get_model_classes, parse_settings
from glancelab.report.terminal_tables import tabulate_labels


def run_recognize(
    file: Annotated[
        str,
        typer.Argument(
            metavar="MODEL", help="A model file from `learn`, or a network's Hugging Face name."
        ),
    ],
    images: options.ImageFiles,
    classes: Annotated[
        str | None, typer.Option(metavar="A,B", help="The classes of a zero-shot network.")
    ] = None,
    settings: options.Settings = None,
    top: Annotated[
        int, typer.Option(metavar="K", help="Give the K best labels.")
    ] = defaults.LABEL_COUNT,
    explain: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw each image's evidence here.")
    ] = None,
    skip_bad: options.SkipBad = False,
    jobs: options.Jobs = None,
    device: options.Device = None,
    as_json: options.AsJson = False,
) -> None:
    """Label images with a learned model, or zero-shot with a network.

    \b
    Example:
      glancelab recognize pets.glance new/*.jpg --top 3 --explain evidence
      glancelab recognize google/siglip-base-patch16-224 new --classes cat,dog
    """
    with output.handle_command():
        table = gl.recognize(
            file,
            images,
            classes=None if classes is None else options.split_list(classes),
            settings=parse_settings(settings, get_model_classes(file)),
            top=top,
            explain=explain,
            skip_bad=skip_bad,
            jobs=jobs,
            device=device,
        )
    results = table.to_dict("records")
    if as_json:
        output.print_json({"results": results})
        return
    output.print_table(*tabulate_labels(results))
    output.print_written(evidence=explain)
