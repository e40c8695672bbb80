"""The `parts` command: segment silhouettes, or score methods against people's annotations."""

import math
import os
from collections.abc import Iterable, Sequence
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from glancelab import defaults
from glancelab.analysis.part_scores import summarize_parts, tabulate_part_agreement
from glancelab.analysis.results import Analysis, AnalysisBuilder
from glancelab.commands.outputs import prepare_outputs, write_report
from glancelab.compute.context import issue_warning
from glancelab.compute.workers import parallel_map, use_workers
from glancelab.data.figures import bind_plot
from glancelab.data.images import write_image
from glancelab.data.paths import PathLike, make_distinct_names
from glancelab.errors import GlancelabError, format_count, format_list, make_unknown_name_error
from glancelab.plots.pixels import colour_parts
from glancelab.shape.mask_files import list_mask_sources
from glancelab.shape.outlines import MaskSource
from glancelab.shape.part_annotations import MAX_ANNOTATORS, AnnotatedShape, read_annotated_shapes
from glancelab.shape.parts import METHODS, segment_parts
from glancelab.validation.options import format_option

_MAX_THUMBNAILS = 48


def parts(
    masks: MaskSource | Iterable[MaskSource],
    method: str | Sequence[str] = defaults.PARTS_METHOD,
    *,
    output: PathLike | None = None,
    report: PathLike | None = None,
    skip_bad: bool = False,
    seed: int = defaults.SEED,
    jobs: int | None = None,
) -> Analysis:
    """Segment silhouettes into parts, or score methods against people's annotations.

    Parameters
    ----------
    masks : path, ndarray or sequence of them
        Silhouettes or outlines, as for `glancelab.shape.read_mask`, or directories of them. If all
        are JSON annotations in the format of Carlier et al. (2016), the methods are scored.
    method : str or sequence of str, default "learned"
        Methods of `glancelab.shape.segment_parts`, as a sequence or separated by commas; or "all".
    output : path, optional
        A directory for the tables, and for each shape's label image and coloured image.
    report : path, optional
        An HTML page.
    skip_bad : bool, default False
        Skip shapes that cannot be segmented, instead of raising an error.
    seed : int, default 0
        Determines the bootstrap samples of the scores.
    jobs : int, optional
        The number of worker threads. By default, one per core.

    Returns
    -------
    Analysis
        With one of these tables.

        - `parts`: `image`, `method`, the number of `parts`, and `largest_fraction` of the area.
        - `agreement`: `method`, the median `precision`, `recall` and `F`, and the 95% interval of
          `F` as `low` and `high`.

    Examples
    --------
    >>> import numpy as np
    >>> square = np.pad(np.ones((40, 40), bool), 10)
    >>> gl.parts(square, "minima")["parts"]["parts"].tolist()
    [1]
    """
    sources = list_mask_sources(masks)
    methods = _parse_methods(method)
    annotation_paths = [
        source
        for source in sources
        if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".json"
    ]
    with use_workers(jobs), prepare_outputs(sources, report, output) as output_directory:
        if len(annotation_paths) == len(sources):
            shapes_by_file = parallel_map(read_annotated_shapes, annotation_paths, "Reading")
            result = score_methods(list(chain.from_iterable(shapes_by_file)), methods, seed)
        else:
            result = _segment_sources(sources, methods, output_directory, skip_bad)
        write_report(result, report, output_directory)
    return result


def _parse_methods(method: str | Sequence[str]) -> list[str]:
    names = method.split(",") if isinstance(method, str) else list(method)
    if names == ["all"]:
        return list(METHODS)
    for name in names:
        if name not in METHODS:
            raise make_unknown_name_error("method", name, METHODS)
    return names


class _Segmented(NamedTuple):
    row: dict[str, object]
    thumbnail: tuple[str, np.ndarray] | None


def _segment_sources(
    sources: list[MaskSource], methods: list[str], output_directory: Path | None, skip_bad: bool
) -> Analysis:
    names = [
        str(source) if isinstance(source, str | os.PathLike) else f"shape {number}"
        for number, source in enumerate(sources, 1)
    ]
    stems = make_distinct_names(Path(name).stem for name in names)
    tasks = list(product(range(len(sources)), methods))
    step = 1 if len(methods) > 1 else math.ceil(len(tasks) / _MAX_THUMBNAILS)
    thumbnail_tasks = set(tasks[::step][:_MAX_THUMBNAILS])

    def segment_source(task: tuple[int, str]) -> _Segmented | str:
        """Return the result, or an error message."""
        index, method = task
        try:
            labels = segment_parts(sources[index], method)
        except GlancelabError as error:
            return str(error) if names[index] in str(error) else f"{names[index]}: {error}"
        stem = f"{stems[index]}.{method}" if len(methods) > 1 else stems[index]
        if output_directory is not None:
            _write_labels(output_directory, stem, labels)
        row = {"image": names[index], "method": method, **summarize_parts(labels)}
        return _Segmented(
            row, (stem, colour_parts(labels, 200)) if task in thumbnail_tasks else None
        )

    outcomes = parallel_map(segment_source, tasks, "Cutting", 4)
    results = [outcome for outcome in outcomes if isinstance(outcome, _Segmented)]
    errors = sorted({outcome for outcome in outcomes if isinstance(outcome, str)})
    if errors:
        message = f"{format_count(len(errors), 'shape')} cannot be cut: {format_list(errors)}"
        if not results:
            raise GlancelabError(message)
        if not skip_bad:
            raise GlancelabError(
                f"{message} Remove them, or use {format_option('skip_bad', True)}."
            )
        issue_warning(message)

    thumbnails = [result.thumbnail for result in results if result.thumbnail]
    column_count = len(methods) if len(methods) > 3 else 8
    builder = AnalysisBuilder("Parts")
    builder.add_table(
        "parts",
        pd.DataFrame([result.row for result in results]),
        "The number of parts of each shape, and the largest part's percentage of the area.",
        is_main=True,
        draw=bind_plot("plot_images", thumbnails, column_count) if thumbnails else None,
    )
    shape_count = format_count(len(results) // len(methods), "shape")
    return builder.build(methods=f"{shape_count} cut by: {', '.join(methods)}")


def _write_labels(output_directory: Path, stem: str, labels: np.ndarray) -> None:
    write_image(output_directory / "labels" / f"{stem}.png", labels.clip(max=255).astype(np.uint8))
    write_image(output_directory / "pictures" / f"{stem}.png", colour_parts(labels, 400))


def score_methods(shapes: list[AnnotatedShape], methods: Sequence[str], seed: int) -> Analysis:
    """Return the table `agreement`, of `methods` with the people who annotated `shapes`."""
    builder = AnalysisBuilder("Parts, against people's")
    builder.add_table(
        "agreement",
        tabulate_part_agreement(shapes, methods, seed),
        "Medians, pooled over shapes and people.",
        is_main=True,
        draw=bind_plot("plot_annotated_shapes", shapes, methods),
    )
    class_count = len({shape.category for shape in shapes})
    description = (
        f"{format_count(len(shapes), 'shape')} of {format_count(class_count, 'class')}, with up to "
        f"{MAX_ANNOTATORS} people each. Scores are over pairs of pixels that share a part. "
        "The learned method is never fitted to the class that it cuts."
    )
    return builder.build(methods=description)
