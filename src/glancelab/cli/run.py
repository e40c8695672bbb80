"""The `run` command."""

from pathlib import Path
from typing import Annotated

import typer
lazy import pandas as pd

import glancelab as gl
from glancelab import defaults
from glancelab.cli import options, output
from glancelab.cli.analysis import Columns
from glancelab.cli.settings import get_model_classes, parse_settings
from glancelab.errors import format_count
lazy from glancelab.analysis.readers.summary import LayoutSummary, ReadingSummary
lazy from glancelab.report.reading import format_reading


def run_observer(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="TOML|TRIALS...", help="An experiment file; or, with --stimuli, trial files."
        ),
    ],
    observer: Annotated[
        str,
        typer.Option(
            metavar="MODEL",
            help=f"A model file; {options.MODEL_NAMES}; a Hugging Face name; or simulated.",
        ),
    ],
    table: Annotated[Path, typer.Option("--output", "-o", metavar="CSV", help="The answers.")],
    stimuli: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The images that the trials name.")
    ] = None,
    train: Annotated[
        str | None, typer.Option(metavar="DIR", help="Fit the model on these images.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The observer's name in the table.")] = None,
    cross_fit: Annotated[
        bool, typer.Option("--cross-fit", help="Cross-fit a network that could answer zero-shot.")
    ] = False,
    columns: Columns = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="Answer only these trials. May be repeated."),
    ] = None,
    classes: Annotated[
        list[str] | None,
        typer.Option(metavar="CHOICE=CLASS,...", help="The classes that a choice stands for."),
    ] = None,
    skip_bad: options.SkipBad = False,
    settings: options.Settings = None,
    seed: options.Seed = defaults.SEED,
    jobs: options.Jobs = None,
    device: options.Device = None,
    as_json: options.AsJson = False,
) -> None:
    """Give a model the trials that people get.

    \b
    Example:
      glancelab run scenes.toml --observer hmax -o hmax.csv
      glancelab run people.csv --stimuli images --observer microsoft/resnet-50 -o resnet.csv
      glancelab run scenes.toml --observer simulated --set people=12 -o simulated.csv
    """
    with output.handle_command():
        trials = gl.run(
            inputs,
            observer,
            table,
            stimuli=stimuli,
            train=train,
            cross_fit=cross_fit,
            columns=options.parse_pairs("--column", columns),
            where=options.parse_pairs("--where", where),
            classes=options.parse_pairs("--classes", classes),
            skip_bad=skip_bad,
            name=name,
            settings=parse_settings(settings, get_model_classes(observer)),
            seed=seed,
            jobs=jobs,
            device=device,
        )
    scores = trials.loc[trials["phase"] == "test", "correct"].dropna()
    accuracy = float(scores.mean()) if len(scores) else None
    regime = trials["regime"].iloc[0] if "regime" in trials else None
    if as_json:
        document = {"file": str(table), "rows": len(trials), "accuracy": accuracy}
        output.print_json(document | ({"regime": regime} if regime else {}) | trials.attrs)
        return
    if stimuli is not None:
        _print_reading(trials)
    summary = "" if accuracy is None else f"; {accuracy:.1%} of the test trials were correct"
    typer.echo(f"{format_count(len(trials), 'answer')}{summary}.")
    output.print_written(regime=regime, trials=table)


def _print_reading(trials: pd.DataFrame) -> None:
    fields = trials.attrs["reading"]
    layouts = tuple(LayoutSummary(**layout) for layout in fields["layouts"])
    reading = ReadingSummary(**fields | {"layouts": layouts})
    for line in (*format_reading(reading), *trials.attrs["notes"]):
        output.print_line(line)
