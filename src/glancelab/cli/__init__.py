"""The `glancelab` command. Each command imports its libraries when it runs, so `--help` is fast."""

import atexit
import gc
import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from glancelab.cli import (
    analysis,
    benchmark,
    cache,
    demo,
    evaluate,
    features,
    fit_observer,
    lab,
    learn,
    locate,
    parse,
    recognize,
    reproduce,
    run,
    shape,
    stimuli,
)
from glancelab.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.run_demo,
    "evaluate": evaluate.run_evaluate,
    "learn": learn.run_learn,
    "recognize": recognize.run_recognize,
    "features": features.run_features,
    "detect": locate.run_detect,
    "parse": parse.run_parse,
    "index": locate.run_index,
    "search": locate.run_search,
    "stimuli": stimuli.run_stimuli,
    "parts": shape.run_parts,
    "fixations": shape.run_fixations,
    "gaze": shape.run_gaze,
    "shapes": shape.run_shapes,
    "new": lab.run_new,
    "serve": lab.run_serve,
    "run": run.run_observer,
    "fit-observer": fit_observer.run_fit_observer,
    "export": lab.run_export,
    "analyze": analysis.run_analyze,
    "compare": analysis.run_compare,
    "benchmark": benchmark.run_benchmark,
    "plan": analysis.run_plan,
    "reproduce": reproduce.run_reproduce,
    "cache": cache.run_cache,
}
for name, command in COMMANDS.items():
    app.command(name)(command)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"glancelab {__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Run classic models of visual recognition on your own images.

    \b
    Example:
      glancelab evaluate photos --model fisher,words --train 20 --report photos.html
    """


def main() -> None:
    """Run the command line."""
    # A class's name may not fit the console's code page.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports make many objects and no garbage. Searching them, also at exit, slows short commands.
    gc.set_threshold(200_000)
    # With PyTorch loaded, uncollected objects cause warnings at exit.
    atexit.register(lambda: None if "torch" in sys.modules else gc.freeze())
    app(prog_name="glancelab")
