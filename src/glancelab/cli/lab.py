"""The commands around an experiment file: new, serve and export."""

import gc
import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import glancelab as gl
from glancelab import defaults
from glancelab.cli import options, output
from glancelab.cli.settings import parse_settings
from glancelab.errors import format_count
from glancelab.experiments.registry import PARADIGMS, get_paradigm_class
lazy from glancelab.experiments.settings import Experiment


def run_new(
    paradigm: Annotated[
        str,
        typer.Argument(
            metavar="PARADIGM", help=f"{', '.join(PARADIGMS)}; or package.module:Class."
        ),
    ],
    file: Annotated[Path, typer.Option("--output", "-o", metavar="TOML", help="A new file.")],
    images: Annotated[str | None, typer.Option(metavar="DIR", help="Your images.")] = None,
    discriminate: Annotated[
        str | None, typer.Option(metavar="A,B", help="Pick the images that tell two models apart.")
    ] = None,
    settings: options.Settings = None,
    seed: options.Seed = defaults.SEED,
    jobs: options.Jobs = None,
    as_json: options.AsJson = False,
) -> None:
    """Write a short, commented experiment that runs as it is.

    \b
    Example:
      glancelab new masked-choice --images photos -o scenes.toml
      glancelab new category-learning -o dots.toml --set preset=published --set experiment=2
    """
    with output.handle_command():
        result = gl.new_experiment(
            paradigm,
            file,
            images=images,
            discriminate=discriminate,
            settings=parse_settings(settings, [Experiment, get_paradigm_class(paradigm).Design]),
            seed=seed,
            jobs=jobs,
        )
    if as_json:
        output.print_json(result)
        return
    if "disagreement" in result:
        selected_fraction, overall_fraction = result["disagreement"]
        typer.echo(
            f"The models disagree on {selected_fraction:.0%} of these images, and "
            f"{overall_fraction:.0%} of all."
        )
    typer.echo(
        f"About {format_count(result['trials'], 'trial')} per person; "
        f"{format_count(result['slots'], 'counterbalancing slot')}."
    )
    output.print_written(experiment=file, next=f"glancelab serve {file}")


def _interrupt_on_termination() -> None:
    """Treat a closed terminal and `kill` as Ctrl-C, so that no commit is cut short."""
    for name in ("SIGHUP", "SIGTERM"):
        # Windows has no SIGHUP, and `nohup` ignores it.
        signal_number = getattr(signal, name, None)
        if signal_number is not None and signal.getsignal(signal_number) == signal.SIG_DFL:
            signal.signal(signal_number, signal.default_int_handler)


def run_serve(
    file: options.ExperimentFile,
    host: Annotated[
        str, typer.Option(metavar="H", help="0.0.0.0 accepts other computers.")
    ] = defaults.HOST,
    port: Annotated[int, typer.Option(metavar="P", help="0 selects a free port.")] = defaults.PORT,
) -> None:
    """Let people take an experiment in their browsers.

    \b
    Example:
      glancelab serve scenes.toml
    """
    with output.handle_command():
        server = gl.serve(file, host=host, port=port)
    participants = format_count(server.initial_participant_count, "participant")
    contents = "a new database" if server.lab.store.is_new else participants
    _interrupt_on_termination()
    # A full collection pauses every request, so it should not scan the libraries' objects.
    gc.freeze()
    # For the same reason, young collections are small and full ones are rare.
    gc.set_threshold(2000, 5, 1000)
    typer.echo(f"{server!r}\nData:         {server.database} ({contents})")
    typer.echo("Ctrl-C stops it; nothing is lost.")
    with output.handle_command(), server, suppress(KeyboardInterrupt):
        server.wait_until_stopped()


def run_export(
    file: options.ExperimentFile,
    output_directory: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="A new directory.")
    ],
    jspsych: Annotated[
        bool, typer.Option("--jspsych", help="Write the experiment as a static jsPsych page.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Write people's data as a Psych-DS data set, without their ids.

    \b
    Example:
      glancelab export scenes.toml -o dataset
    """
    with output.handle_command():
        trials = gl.export(file, output_directory, jspsych=jspsych)
    counts = {} if trials is None else {"people": trials["observer"].nunique(), "rows": len(trials)}
    if as_json:
        output.print_json({"folder": str(output_directory), **counts})
    else:
        output.print_written(
            **counts, directory=output_directory, next="see its README.txt" if jspsych else None
        )
