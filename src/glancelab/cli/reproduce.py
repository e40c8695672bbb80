"""The `reproduce` command."""

from typing import Annotated

import typer

import glancelab as gl
from glancelab import defaults
from glancelab.cli import options, output
from glancelab.cli.settings import parse_settings
from glancelab.studies.registry import STUDIES, get_study_class


def run_reproduce(
    study: Annotated[
        str | None, typer.Argument(metavar="[STUDY]", help="Leave out to list the studies.")
    ] = None,
    data: Annotated[
        str | None, typer.Option(metavar="DIR", help="The study's images; by default, downloaded.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A small version, to try it.")] = False,
    report: options.Report = None,
    settings: options.Settings = None,
    seed: options.Seed = defaults.SEED,
    jobs: options.Jobs = None,
    device: options.Device = None,
    cluster: options.Cluster = None,
    as_json: options.AsJson = False,
) -> None:
    """Run a published study, and set our figures beside its own.

    \b
    Example:
      glancelab reproduce scenes --quick --report scenes.html
    """
    if study is None:
        rows = [[name, entry.summary] for name, entry in STUDIES.items()]
        if as_json:
            output.print_json(
                {"studies": [{"study": name, "summary": summary} for name, summary in rows]}
            )
        else:
            output.print_table(["Study", "Description"], rows)
        return
    with output.handle_command():
        overrides = parse_settings(settings, [get_study_class(study)])
        result = gl.reproduce(
            study,
            data=data,
            quick=quick,
            report=report,
            settings=overrides,
            seed=seed,
            jobs=jobs,
            device=device,
            cluster=cluster,
        )
    if as_json:
        output.print_json(result.to_dict())
        return
    typer.echo(result.summary)
    table = result.tabulate_rows()
    output.print_table(table.header, table.rows, table.key_count)
    for remark in (*result.list_caveats(), *result.remarks):
        typer.echo(remark)
    output.print_written(report=report)
