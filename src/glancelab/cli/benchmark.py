"""The `benchmark` command."""

from pathlib import Path
from typing import Annotated

import typer

import glancelab as gl
from glancelab import defaults
from glancelab.cli import options, output
from glancelab.cli.analysis import Columns
from glancelab.cli.settings import get_model_classes, parse_settings
lazy from glancelab.benchmark.results import BenchmarkResult
lazy from glancelab.report import benchmark_tables


def run_benchmark(
    model: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="Model names, Hugging Face names, model files, or package.module:factory.",
        ),
    ],
    dataset: Annotated[
        str | None,
        typer.Option(
            metavar="NAME,...",
            help="By default edges, silhouettes, cue-conflict, animals, degradations, similarity "
            "and omniglot. Also model-vs-human, or model-vs-human/EXPERIMENT.",
        ),
    ] = None,
    dynamic: Annotated[
        bool, typer.Option("--dynamic", help="Also score each model's dynamic observers.")
    ] = False,
    layers: Annotated[
        str | None, typer.Option(metavar="all|L,...", help="The layers of each network to score.")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Local copies, in place of downloads.")
    ] = None,
    trials: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Your own people's trials. May be repeated."),
    ] = None,
    stimuli: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The images that --trials names.")
    ] = None,
    columns: Columns = None,
    readout: Annotated[
        str, typer.Option(metavar="ridge|prototype", help="The classifier of a network's layer.")
    ] = "ridge",
    draws: Annotated[
        int, typer.Option(metavar="N", help="Bootstrap resamples.")
    ] = defaults.BOOTSTRAP_DRAW_COUNT,
    settings: options.Settings = None,
    report: options.Report = None,
    seed: options.Seed = defaults.SEED,
    jobs: options.Jobs = None,
    device: options.Device = None,
    cluster: options.Cluster = None,
    as_json: options.AsJson = False,
) -> None:
    """Score models against published human data, or against your own.

    \b
    Example:
      glancelab benchmark --model microsoft/resnet-50,hmax --layers all --report benchmark.html
      glancelab benchmark --model fisher --trials people.csv --stimuli photos
    """
    with output.handle_command():
        result = gl.benchmark(
            model,
            dataset,
            dynamic=dynamic,
            layers=layers,
            data=data,
            trials=trials or None,
            stimuli=stimuli,
            columns=options.parse_pairs("--column", columns),
            readout=readout,
            draws=draws,
            settings=parse_settings(settings, get_model_classes(model)),
            report=report,
            seed=seed,
            jobs=jobs,
            device=device,
            cluster=cluster,
        )
    if as_json:
        output.print_json(result.to_dict())
        return
    _print_rankings(result)
    output.print_written(report=report)


def _print_rankings(result: BenchmarkResult) -> None:
    output.print_line(benchmark_tables.summarize_benchmark(result))
    for data_set, notes in zip(result.data_sets["dataset"], result.data_sets["notes"], strict=True):
        output.print_line("")
        for line in (benchmark_tables.describe_counts(result, data_set), *notes):
            output.print_line(line)
        table = benchmark_tables.tabulate_data_set(result, data_set)
        output.print_table(table.header, table.rows, table.key_count)
    output.print_line("")
    table_notes = benchmark_tables.list_table_notes(result)
    for note in (benchmark_tables.REGIME_NOTE, *table_notes, *result.notes):
        output.print_line(note)
