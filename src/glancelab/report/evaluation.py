"""The report of a multiclass evaluation."""

import math
from pathlib import PurePath

import numpy as np

from glancelab.data.image_records import ImageRecord
from glancelab.errors import format_count
from glancelab.evaluation.results import ClassificationResult, Evaluation
from glancelab.models.base import MACHINE_PARAMETERS, ImageModel
from glancelab.models.fragments.model import FragmentsModel
from glancelab.models.protocols import Estimator
from glancelab.models.registry import get_parameters
from glancelab.plots.evaluation import name_sweep_figure
from glancelab.plots.pixels import make_mosaic, stretch_contrast
from glancelab.report.fragments import make_fragment_blocks
from glancelab.report.page import (
    Block,
    EmbeddedFigure,
    EmbeddedImage,
    Gallery,
    Page,
    Section,
    Text,
    embed_figure,
    embed_image,
    make_notes_sections,
)
from glancelab.report.tables import (
    describe_sweep,
    format_parameters,
    summarize_accuracies,
    tabulate_results,
)
from glancelab.validation.options import format_option

_MAX_ERROR_IMAGES = 14
_MAX_CODEBOOK_ENTRIES = 256
_THUMBNAIL_SIDE = 140


def make_evaluation_page(evaluation: Evaluation, title: str | None = None) -> Page:
    """Return the report: accuracies, any grid search, and a section per model."""
    images = evaluation.images
    held_out_results = [result for result in evaluation.results if result.test_on is None]
    grouping = f", keeping each {evaluation.group_by} on one side" if evaluation.group_by else ""
    protocol = (
        f"The data set has {format_count(len(images), 'image')} in "
        f"{format_count(len(images.classes), 'class')}. Accuracy is the mean over classes and over "
        f"{format_count(len(held_out_results[0].splits), 'random split')} "
        f"(seed {evaluation.seed}{grouping}), the same for every model."
    )
    blocks: list[Block] = [
        Text(protocol),
        tabulate_results(evaluation),
        _embed_learning_curves(evaluation),
    ]
    sections = [Section("Accuracy", blocks)]
    if evaluation.sweeps:
        sections.append(Section("Grid search", _make_sweep_blocks(evaluation)))
    # Training sizes ascend, so each model's last result has the largest.
    final_results = {result.model: result for result in held_out_results}
    sections += [_make_model_section(evaluation, result) for result in final_results.values()]
    sections += make_notes_sections(evaluation.notes)
    return Page(
        title or f"Learning {PurePath(images.name).name or images.name}",
        summarize_accuracies(evaluation, chance=1 / len(images.classes)),
        sections,
        lead=[_embed_accuracies(evaluation)],
    )


def _embed_accuracies(evaluation: Evaluation) -> EmbeddedFigure:
    max_size = max(result.train for result in evaluation.results)
    caption = (
        f"Accuracy with {format_count(max_size, 'training image')} per class, with 95% intervals. "
        "The dotted line is chance."
    )
    return embed_figure(evaluation.figures, "accuracy", caption)


def _embed_learning_curves(evaluation: Evaluation) -> EmbeddedFigure:
    caption = "The learning curve."
    if len({result.train for result in evaluation.results}) == 1:
        caption += f" For more points, give several sizes in {format_option('train')}."
    return embed_figure(evaluation.figures, "learning curve", caption)


def _make_sweep_blocks(evaluation: Evaluation) -> list[Block]:
    caption = "On validation images, with any other parameters at their best."
    blocks: list[Block] = []
    for sweep in evaluation.sweeps:
        blocks.append(Text(describe_sweep(sweep)))
        blocks += [
            embed_figure(evaluation.figures, name_sweep_figure(sweep, parameter), caption)
            for parameter in sweep.points[0]
        ]
    return blocks


def _make_model_section(evaluation: Evaluation, result: ClassificationResult) -> Section:
    model = evaluation.models[result.model]
    caption = (
        f"Confusion matrix (%), with {format_count(result.train, 'training image')} per class."
    )
    blocks: list[Block] = [embed_figure(evaluation.figures, f"confusion: {result.model}", caption)]
    if isinstance(model, FragmentsModel):
        blocks += make_fragment_blocks(model, result.model)
    elif isinstance(model, ImageModel):
        patches = model.render_vocabulary(evaluation.first_training.images)
        if patches is not None:
            blocks.append(embed_codebook(patches))
    error_images = _embed_worst_errors(result)
    if error_images:
        blocks += [Text("The errors with the largest margin:"), Gallery(error_images)]
    else:
        blocks.append(Text("The model made no errors."))
    return Section(result.model, [*blocks, describe_settings(model)])


def describe_settings(model: Estimator) -> Text:
    """Return a paragraph of the model's effective parameters, without seed and hardware."""
    parameters = (
        model.get_effective_params() if isinstance(model, ImageModel) else get_parameters(model)
    )
    hidden_keys = ("random_state", *MACHINE_PARAMETERS)
    visible = {key: value for key, value in parameters.items() if key not in hidden_keys}
    return Text(f"Settings: {format_parameters(visible) or 'none'}.")


def embed_codebook(patches: np.ndarray) -> EmbeddedImage:
    """Return a mosaic of a codebook's (entries, height, width) `patches`."""
    tiles = stretch_contrast(patches[:_MAX_CODEBOOK_ENTRIES])
    mosaic = make_mosaic(tiles, math.ceil(math.sqrt(len(tiles))), zoom=2, gap=1)
    count = f"{len(tiles)} of {len(patches)}" if len(tiles) < len(patches) else len(patches)
    caption = f"The codebook: {count} entries, each with its contrast stretched."
    return embed_image(mosaic, caption, lossless=True)


def embed_thumbnail(
    record: ImageRecord, caption: str, side: int = _THUMBNAIL_SIDE
) -> EmbeddedImage:
    """Return `record` scaled to `side` pixels, with a caption."""
    return embed_image(record.pixels(sides=(side, side)), caption)


def _embed_worst_errors(result: ClassificationResult) -> list[EmbeddedImage]:
    errors = [
        (split.margin[index], split.rows[index], split.response[index])
        for split in result.splits
        for index in np.flatnonzero(split.rank > 1)
    ]
    response_by_row: dict[int, int] = {}
    for _, row, response in sorted(errors, reverse=True):
        response_by_row.setdefault(row, response)
    thumbnails = []
    for row, response in list(response_by_row.items())[:_MAX_ERROR_IMAGES]:
        record = result.images.images[row]
        confusion = f"{result.images.labels[row]} → {result.classes[response]}"
        thumbnails.append(embed_thumbnail(record, f"{confusion}\n{PurePath(record.name).name}"))
    return thumbnails
