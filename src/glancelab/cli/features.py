"""The `features` command."""

from pathlib import Path
from typing import Annotated

import typer

import glancelab as gl
from glancelab import defaults
from glancelab.cli import options, output
from glancelab.cli.settings import get_model_classes, parse_settings
from glancelab.errors import format_count
from glancelab.models.registry import DEFAULT_MODEL


def run_features(
    images: options.ImageFiles,
    file: Annotated[Path, typer.Option("--output", "-o", metavar="NPZ", help="The file to write.")],
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help=f"A model file; one of {options.MODEL_NAMES}; a Hugging Face name; or "
            "package.module:factory.",
        ),
    ] = DEFAULT_MODEL,
    layer: Annotated[
        str | None,
        typer.Option(
            "--layer",
            "--layers",
            metavar="L",
            help="vector (default), scores, HMAX's s1, c1, s2, c2, a network's layers, or all.",
        ),
    ] = None,
    train: Annotated[
        str | None, typer.Option(metavar="DIR", help="Fit a named model on this set first.")
    ] = None,
    settings: options.Settings = None,
    skip_bad: options.SkipBad = False,
    seed: options.Seed = defaults.SEED,
    jobs: options.Jobs = None,
    device: options.Device = None,
    cluster: options.Cluster = None,
    as_json: options.AsJson = False,
) -> None:
    """Save a model's activations (`features`) with the images' names (`files`).

    \b
    Example:
      glancelab features stimuli --model pets.glance -o stimuli.npz
    """
    with output.handle_command():
        arrays = gl.extract_features(
            images,
            model,
            layer=layer,
            output=file,
            train=train,
            settings=parse_settings(settings, get_model_classes(model)),
            skip_bad=skip_bad,
            seed=seed,
            jobs=jobs,
            device=device,
            cluster=cluster,
        )
    if as_json:
        shapes = {name: array.shape for name, array in arrays.items()}
        output.print_json({"file": str(file), "files": arrays["files"].tolist(), "shapes": shapes})
    else:
        typer.echo(f"Described {format_count(len(arrays['files']), 'image')}.")
        output.print_written(features=file)
