"""The report of an evaluation against background images."""

from pathlib import PurePath

import numpy as np

from glancelab.data.image_sets import ImageSet
from glancelab.errors import format_count
from glancelab.evaluation.detection_results import DetectionResult
from glancelab.evaluation.results import Evaluation
from glancelab.models.fragments.model import FragmentsModel
from glancelab.report.evaluation import describe_settings, embed_thumbnail
from glancelab.report.fragments import make_fragment_blocks
from glancelab.report.number_text import format_percent
from glancelab.report.page import (
    Block,
    Gallery,
    Page,
    Section,
    Table,
    Text,
    embed_figure,
    make_notes_sections,
)
from glancelab.report.tables import summarize_accuracies, tabulate_results

_GALLERY_SIZE = 7


def make_detection_page(evaluation: Evaluation) -> Page:
    """Return the report of an evaluation whose results are `DetectionResult`s."""
    # Training sizes ascend, so each model's last result has the largest.
    final_results = list({result.model: result for result in evaluation.results}.values())
    first = final_results[0]
    protocol = (
        f"{format_count(len(first.classes), 'class')}, each detected against background images. "
        "Accuracy is 1 − equal error rate, where chance is 50%; it is the mean over classes and "
        f"over {format_count(len(first.splits), 'random split')} (seed {evaluation.seed})."
    )
    roc_caption = (
        f"ROC curves with {format_count(first.train, 'training image')} per class. The dotted line "
        "marks equal error rates."
    )
    blocks: list[Block] = [
        Text(protocol),
        tabulate_results(evaluation),
        embed_figure(
            evaluation.figures, "learning curve", "The learning curve, with 95% intervals."
        ),
        _tabulate_categories(final_results),
    ]
    sections = [Section("Accuracy", blocks)]
    sections += [_make_model_section(evaluation, result) for result in final_results]
    sections += make_notes_sections(evaluation.notes)
    return Page(
        f"Detecting {PurePath(evaluation.images.name).name}",
        summarize_accuracies(evaluation, chance=0.5),
        sections,
        lead=[embed_figure(evaluation.figures, "ROC", roc_caption)],
    )


def _tabulate_categories(results: list[DetectionResult]) -> Table:
    accuracies = np.column_stack([result.by_category.mean(axis=0) for result in results])
    rows = [
        [str(label), *map(format_percent, class_accuracies)]
        for label, class_accuracies in zip(results[0].classes, accuracies, strict=True)
    ]
    return Table(["Class", *(result.model for result in results)], rows)


def _make_model_section(evaluation: Evaluation, result: DetectionResult) -> Section:
    blocks: list[Block] = [
        Text("The class images with the lowest scores:"),
        _make_hardest_gallery(evaluation.images, result, is_positive=True),
        Text("The background images with the highest scores:"),
        _make_hardest_gallery(evaluation.images, result, is_positive=False),
    ]
    model = evaluation.models[result.model]
    if isinstance(model, FragmentsModel):
        blocks += make_fragment_blocks(model, result.model)
    return Section(result.model, [*blocks, describe_settings(model)])


def _make_hardest_gallery(
    images: ImageSet, result: DetectionResult, *, is_positive: bool
) -> Gallery:
    """Show the first split's positive or negative images with the smallest margins."""
    candidates = []
    for label, category in zip(result.classes, result.splits[0], strict=True):
        margins = category.scores if is_positive else -category.scores
        for index in np.flatnonzero(category.is_positive == is_positive):
            candidates.append((margins[index], category.rows[index], label))
    hardest = sorted(candidates)[:_GALLERY_SIZE]
    return Gallery(
        [embed_thumbnail(images.images[row], f"as {label}") for _, row, label in hardest]
    )
