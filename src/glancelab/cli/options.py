"""Options that several commands share, and the parsing of their values."""

from pathlib import Path
from typing import Annotated

import typer

from glancelab.errors import GlancelabError
from glancelab.models.registry import MODELS

MODEL_NAMES = ", ".join(MODELS)

ImageSetArgument = Annotated[
    str,
    typer.Argument(
        metavar="DIR",
        help="A directory of classes, a CSV of images and labels, caltech101 or scenes15.",
    ),
]
ImageFiles = Annotated[
    list[str], typer.Argument(metavar="IMAGES...", help="Image files, or directories of them.")
]
ExperimentFile = Annotated[Path, typer.Argument(metavar="TOML", help="An experiment file.")]
Background = Annotated[
    str | None, typer.Option(metavar="DIR", help="Images that show none of the classes.")
]
Prior = Annotated[
    str | None, typer.Option(metavar="DIR", help="Other categories, for constellation and deep.")
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="Fixes every random choice.")]
OutputDirectory = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="DIR", help="A new directory: report, figures, tables."),
]
ModelFile = Annotated[Path, typer.Argument(metavar="FILE", help="A model file from `learn`.")]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Cores to use; by default, all.")]
Device = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="cuda runs HMAX and networks on a GPU; by default, cpu."),
]
Cluster = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler, a queue's .toml file, or local."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
SkipBad = Annotated[bool, typer.Option("--skip-bad", help="Continue without unreadable images.")]
Report = Annotated[Path | None, typer.Option(metavar="HTML", help="Write a report with pictures.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Set a parameter. May be repeated."),
]


def parse_pairs(option: str, pairs: list[str] | None) -> dict[str, str]:
    """Return the `KEY=VALUE` arguments of a repeatable `option` by key."""
    parsed = {}
    for pair in pairs or []:
        key, has_value, value = pair.partition("=")
        if not (key and has_value):
            raise GlancelabError(f"{option} takes KEY=VALUE; got {pair!r}.")
        parsed[key.strip()] = value.strip()
    return parsed


def split_list(text: str | None) -> list[str]:
    """Return the non-empty items of a comma-separated argument."""
    return [part.strip() for part in (text or "").split(",") if part.strip()]


def parse_counts(option: str, text: str | None) -> list[int] | None:
    """Return the integers of a comma-separated argument, or None if there are none."""
    try:
        return [int(part) for part in split_list(text)] or None
    except ValueError:
        raise GlancelabError(f"{option} takes whole numbers, such as 5,20; got {text!r}.") from None
