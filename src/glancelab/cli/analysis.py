"""The commands on trial tables: analyze, compare and plan."""

from pathlib import Path
from typing import Annotated

import typer

import glancelab as gl
from glancelab import defaults
from glancelab.cli import options, output
from glancelab.cli.settings import parse_settings
lazy from glancelab.analysis.results import Analysis
lazy from glancelab.analysis.settings import AnalysisSettings
lazy from glancelab.data.output_kinds import REPORT
lazy from glancelab.report.analysis_summary import summarize_analysis
lazy from glancelab.report.analysis_text import tabulate_main_tables
lazy from glancelab.report.reading import format_reading

Trials = Annotated[
    list[str],
    typer.Argument(
        metavar="TRIALS...", help="Trial files, directories of them, or an experiment file."
    ),
]
By = Annotated[str, typer.Option(metavar="COLUMN,...", help="Split by these columns.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="ROLE=NAME", help="Such as correct=hit. May be repeated."),
]
Figures = Annotated[str, typer.Option(metavar="svg|pdf", help="The format of the figure files.")]


def print_analysis(result: Analysis, as_json: bool, **files: Path | None) -> None:
    """Print the reading, the summary, the main tables and the notes, or one JSON document."""
    if as_json:
        output.print_json(result.to_dict())
        return
    if result.reading:
        for line in format_reading(result.reading):
            output.print_line(line)
        typer.echo()
    output.print_line(summarize_analysis(result).text)
    typer.echo()
    for heading, table in tabulate_main_tables(result).items():
        output.print_line(heading)
        output.print_table(table.header, table.rows, table.key_count)
        typer.echo()
    for note in result.notes:
        output.print_line(note)
    output.print_written(**files)


def choose_default_report(name: str, *requested_outputs: object) -> Path | None:
    """Return the first of NAME.html, NAME-2.html ... that is free or an earlier report.

    Return None if any other output was requested.
    """
    if any(requested_outputs):
        return None
    path = Path(f"{name}.html")
    number = 1
    while path.exists() and not REPORT.matches_file(path):
        number += 1
        path = Path(f"{name}-{number}.html")
    return path


def run_analyze(
    trials: Trials,
    by: By = "",
    columns: Columns = None,
    report: options.Report = None,
    output_directory: options.OutputDirectory = None,
    figures: Figures = defaults.FIGURE_FORMAT,
    settings: options.Settings = None,
    seed: options.Seed = defaults.SEED,
    jobs: options.Jobs = None,
    as_json: options.AsJson = False,
) -> None:
    """Compute one experiment's statistics and plots; by default, into analysis.html.

    \b
    Example:
      glancelab analyze scenes.toml --by condition -o results
      glancelab analyze pilot.xlsx --column correct=hit --column level=contrast
    """
    with output.handle_command():
        report = report or choose_default_report("analysis", output_directory, as_json)
        result = gl.analyze(
            trials,
            by=by,
            columns=options.parse_pairs("--column", columns),
            report=report,
            output=output_directory,
            figures=figures,
            settings=parse_settings(settings, [AnalysisSettings]),
            seed=seed,
            jobs=jobs,
        )
    print_analysis(result, as_json, report=report, directory=output_directory)


def run_compare(
    trials: Trials,
    by: By = "",
    columns: Columns = None,
    draws: Annotated[
        int, typer.Option(metavar="N", help="Bootstrap resamples.")
    ] = defaults.BOOTSTRAP_DRAW_COUNT,
    report: options.Report = None,
    output_directory: options.OutputDirectory = None,
    figures: Figures = defaults.FIGURE_FORMAT,
    seed: options.Seed = defaults.SEED,
    jobs: options.Jobs = None,
    as_json: options.AsJson = False,
) -> None:
    """Compare models with people; by default, into comparison.html.

    \b
    Example:
      glancelab compare dataset hmax.csv fisher.csv
    """
    with output.handle_command():
        report = report or choose_default_report("comparison", output_directory, as_json)
        result = gl.compare(
            trials,
            by=by,
            columns=options.parse_pairs("--column", columns),
            draws=draws,
            report=report,
            output=output_directory,
            figures=figures,
            seed=seed,
            jobs=jobs,
        )
    print_analysis(result, as_json, report=report, directory=output_directory)


def run_plan(
    file: options.ExperimentFile,
    observer: Annotated[
        str,
        typer.Option(metavar="MODEL", help="Simulate dynamic observers of this model or file."),
    ] = "simulated",
    alternative: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="A second model, to be told from the first."),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column whose levels are compared.")
    ] = None,
    power: Annotated[float, typer.Option(metavar="P", help="The power to reach.")] = defaults.POWER,
    report: options.Report = None,
    settings: options.Settings = None,
    seed: options.Seed = defaults.SEED,
    jobs: options.Jobs = None,
    device: options.Device = None,
    as_json: options.AsJson = False,
) -> None:
    """Estimate how many people and trials a design needs, from simulated observers.

    \b
    Example:
      glancelab plan scenes.toml --by condition --set costs.noisy=1.5
      glancelab plan scenes.toml --observer textons --alternative spectrum
    """
    with output.handle_command():
        result = gl.plan(
            file,
            observer=observer,
            alternative=alternative,
            by=by,
            power=power,
            settings=parse_settings(settings),
            report=report,
            seed=seed,
            jobs=jobs,
            device=device,
        )
    print_analysis(result, as_json, report=report)
