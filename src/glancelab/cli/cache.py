"""The `cache` command."""

from typing import Annotated

import typer

import glancelab as gl
from glancelab.cli import options, output


def run_cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete every entry.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Show the cache of image features and of completed tasks, from which runs resume.

    \b
    Example:
      glancelab cache --clear
    """
    with output.handle_command():
        result = gl.cache_info(clear=clear)
    if as_json:
        output.print_json(result)
        return
    size = f"{result['bytes'] / 2**20:,.1f} of {result['limit_bytes'] / 2**20:,.0f} MB"
    features = (
        f"{result['feature_entries']:,} of the entries, {result['feature_bytes'] / 2**20:,.1f} MB"
    )
    output.print_written(
        directory=result["directory"], entries=result["entries"], size=size, features=features
    )
