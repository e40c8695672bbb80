"""The `learn` command."""

from pathlib import Path
from typing import Annotated

import typer

import glancelab as gl
from glancelab import defaults
from glancelab.cli import options, output
from glancelab.cli.settings import get_model_classes, parse_settings
from glancelab.errors import format_count


def run_learn(
    image_set: options.ImageSetArgument,
    file: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The model file to write.")
    ],
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=f"One of {options.MODEL_NAMES}; by default, the first."),
    ] = None,
    shots: Annotated[
        int | None, typer.Option(metavar="N", help="Learn from only N random images per class.")
    ] = None,
    background: options.Background = None,
    prior: options.Prior = None,
    update: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Add to this constellation, deep or deformable model."),
    ] = None,
    settings: options.Settings = None,
    skip_bad: options.SkipBad = False,
    seed: options.Seed = defaults.SEED,
    jobs: options.Jobs = None,
    device: options.Device = None,
    as_json: options.AsJson = False,
) -> None:
    """Learn one category for each subdirectory, and save the model.

    \b
    Example:
      glancelab learn photos -o pets.glance --model words --set words=400
      glancelab learn one-example -o mug.glance --model constellation --set preset=strong
    """
    with output.handle_command():
        fitted_model = gl.learn(
            image_set,
            file,
            model,
            shots=shots,
            background=background,
            prior=prior,
            update=update,
            settings=parse_settings(settings, get_model_classes(model)),
            skip_bad=skip_bad,
            seed=seed,
            jobs=jobs,
            device=device,
        )
    model = fitted_model.name
    classes = fitted_model.classes_.tolist()
    image_count = len(fitted_model.training_signatures_)
    if as_json:
        output.print_json(
            {"model": model, "file": str(file), "classes": classes, "images": image_count}
        )
    else:
        typer.echo(
            f"{model} learned {len(classes)} classes from {format_count(image_count, 'image')}."
        )
        output.print_written(model=file)
