"""The `fit-observer` command."""

from pathlib import Path
from typing import Annotated

import typer

import glancelab as gl
from glancelab import defaults
from glancelab.cli import options, output
from glancelab.cli.analysis import Columns, Trials
from glancelab.cli.settings import get_model_classes, parse_settings
lazy from glancelab.report import observer_fit_text


def run_fit_observer(
    trials: Trials,
    stimuli: Annotated[Path, typer.Option(metavar="DIR", help="The images that the trials name.")],
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME", help=f"{options.MODEL_NAMES}; a Hugging Face name; or a model file."
        ),
    ],
    file: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The observer's .glance file.")
    ],
    columns: Columns = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="Fit only these trials. May be repeated."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="The observer's name.")] = None,
    objective: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="likelihood; or consistency, to tune the choices for κ with people.",
        ),
    ] = defaults.FIT_OBJECTIVE,
    cross_fit: Annotated[
        bool, typer.Option("--cross-fit", help="Do not use a network's zero-shot answers.")
    ] = False,
    skip_bad: options.SkipBad = False,
    report: options.Report = None,
    settings: options.Settings = None,
    seed: options.Seed = defaults.SEED,
    jobs: options.Jobs = None,
    device: options.Device = None,
    as_json: options.AsJson = False,
) -> None:
    """Fit a dynamic observer to people's choices and response times.

    \b
    Example:
      glancelab fit-observer people.csv --stimuli images --model deep -o people.glance
    """
    with output.handle_command():
        fit = gl.fit_observer(
            trials,
            stimuli,
            model,
            file,
            columns=options.parse_pairs("--column", columns),
            where=options.parse_pairs("--where", where),
            name=name,
            objective=objective,
            cross_fit=cross_fit,
            skip_bad=skip_bad,
            report=report,
            settings=parse_settings(settings, get_model_classes(model)),
            seed=seed,
            jobs=jobs,
            device=device,
        )
    if as_json:
        output.print_json({"file": str(file)} | fit.to_dict())
        return
    output.print_line(observer_fit_text.summarize_fit(fit))
    for tabulate in (observer_fit_text.tabulate_scores, observer_fit_text.tabulate_estimates):
        table = tabulate(fit)
        typer.echo()
        output.print_table(table.header, table.rows, table.key_count)
    typer.echo()
    for line in (*observer_fit_text.describe_fixed_parameters(fit), *fit.notes):
        output.print_line(line)
    output.print_written(observer=file, report=report)
