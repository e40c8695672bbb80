"""The commands that locate objects: detect, index and search."""

from pathlib import Path
from typing import Annotated

import typer

import glancelab as gl
from glancelab import defaults
from glancelab.cli import options, output
from glancelab.cli.settings import parse_settings
from glancelab.errors import format_count
from glancelab.report.terminal_tables import tabulate_boxes, tabulate_matches
lazy from glancelab.report.boxes import make_scores_table
lazy from glancelab.retrieval.search import IndexSettings


def run_detect(
    file: options.ModelFile,
    images: options.ImageFiles,
    top: Annotated[
        int | None,
        typer.Option(metavar="K", help="The K best boxes per image, whatever their score."),
    ] = None,
    segments: Annotated[
        bool, typer.Option("--segments", help="Label segments, which gives masks.")
    ] = False,
    truth: Annotated[
        Path | None,
        typer.Option(metavar="BOXES", help="Score against COCO, VOC, YOLO, LabelMe, CSV or UIUC."),
    ] = None,
    draw: Annotated[Path | None, typer.Option(metavar="DIR", help="Draw the boxes here.")] = None,
    coco: Annotated[Path | None, typer.Option(metavar="JSON", help="Write COCO results.")] = None,
    report: options.Report = None,
    skip_bad: options.SkipBad = False,
    jobs: options.Jobs = None,
    device: options.Device = None,
    as_json: options.AsJson = False,
) -> None:
    """Find where a model's classes are in images.

    \b
    Example:
      glancelab learn crops -o cars.glance --model detector
      glancelab detect cars.glance street/ --draw found
    """
    with output.handle_command():
        result = gl.detect(
            file,
            images,
            top=top,
            segments=segments,
            truth=truth,
            draw=draw,
            coco=coco,
            report=report,
            skip_bad=skip_bad,
            jobs=jobs,
            device=device,
        )
    if as_json:
        output.print_json(result.to_dict())
        return
    output.print_table(*tabulate_boxes(result.to_dict()["results"]))
    if result.scores:
        typer.echo()
        output.print_table(**vars(make_scores_table(result.scores)))
    output.print_written(pictures=draw, results=coco, report=report)


def run_index(
    images: options.ImageFiles,
    file: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A new index, or one to change.")
    ],
    remove: Annotated[bool, typer.Option("--remove", help="Take these images out.")] = False,
    settings: options.Settings = None,
    skip_bad: options.SkipBad = False,
    seed: options.Seed = defaults.SEED,
    jobs: options.Jobs = None,
    device: options.Device = None,
    cluster: options.Cluster = None,
    as_json: options.AsJson = False,
) -> None:
    """Index images for `search`, or add them to an index.

    \b
    Example:
      glancelab index photos -o photos.index
      glancelab index photos -o deep.index --set network=facebook/dinov2-small
    """
    with output.handle_command():
        counts = gl.index(
            images,
            file,
            remove=remove,
            settings=parse_settings(settings, [IndexSettings]),
            skip_bad=skip_bad,
            seed=seed,
            jobs=jobs,
            device=device,
            cluster=cluster,
        )
    if as_json:
        output.print_json(counts)
        return
    action = "removed" if remove else "added"
    typer.echo(
        f"{action.capitalize()} {format_count(int(counts[action]), 'image')}; it holds "
        f"{counts['images']:,}."
    )
    output.print_written(index=file)


def run_search(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An index.")],
    images: options.ImageFiles,
    top: Annotated[
        int, typer.Option(metavar="K", help="Matches per query.")
    ] = defaults.MATCH_COUNT,
    region: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="Look only for this part of the query.")
    ] = None,
    report: options.Report = None,
    skip_bad: options.SkipBad = False,
    jobs: options.Jobs = None,
    device: options.Device = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the indexed images that show the same object instance.

    \b
    Example:
      glancelab search photos.index query.jpg --region 120,80,200,150 --report found.html
    """
    with output.handle_command():
        table = gl.search(
            file,
            images,
            top=top,
            region=options.parse_counts("--region", region),
            report=report,
            skip_bad=skip_bad,
            jobs=jobs,
            device=device,
        )
    results = table.to_dict("records")
    if as_json:
        output.print_json({"results": results})
        return
    for result in results:
        output.print_line(f"{result['image']}: {'found' if result['found'] else 'not found'}")
        output.print_table(*tabulate_matches(result))
    output.print_written(report=report)
