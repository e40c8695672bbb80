"""The figures of the one-shot study."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from glancelab.data.image_records import ImageRecord
from glancelab.evaluation.detection_results import DetectionResult
from glancelab.evaluation.results import ClassificationResult
from glancelab.models.constellation import panels as pictures
from glancelab.models.constellation.encoder import ConstellationEncoder
from glancelab.models.explanation import Explanation
from glancelab.plots import (
    plot_accuracy_categories,
    plot_accuracy_changes,
    plot_accuracy_curves,
    plot_explanation,
)
from glancelab.plots.series import Series, make_series
from glancelab.report.evaluation import embed_thumbnail
from glancelab.report.number_text import format_percent
from glancelab.report.page import Block, EmbeddedFigure, Gallery


def embed_learning_curves(
    results: Sequence[ClassificationResult | DetectionResult],
    caption: str,
    *,
    name: str = "learning curve",
    x_label: str = "Training images",
    chance: float = 0.5,
) -> EmbeddedFigure:
    """Plot each model's accuracy against `train`, with gaps at the sizes that it lacks."""
    sizes = sorted({result.train for result in results})
    series = {}
    for model in dict.fromkeys(result.model for result in results):
        by_size = {result.train: result for result in results if result.model == model}
        series[model] = make_series([by_size.get(size) for size in sizes])
    plot = partial(plot_accuracy_curves, sizes, series, x_label, chance=chance)
    return EmbeddedFigure(name, plot, caption)


def embed_category_curves(results: Sequence[DetectionResult], index: int) -> EmbeddedFigure:
    """Plot the learning curves of the category at `index` alone."""
    category_results = [
        DetectionResult(
            result.model,
            result.train,
            result.classes[[index]],
            [[split[index]] for split in result.splits],
            groups=result.groups,
        )
        for result in results
    ]
    category = str(results[0].classes[index])
    return embed_learning_curves(category_results, category, name=f"learning curve: {category}")


def embed_constellation(
    model: ConstellationEncoder, index: int, record: ImageRecord, category: str, description: str
) -> EmbeddedFigure:
    """Show the parts of the category at `index` on `record`, beside their shape and appearance."""
    panels = [
        pictures.draw_best_hypothesis(model, index, record),
        *pictures.draw_learned_parts(model, index),
    ]
    explanation = Explanation(category, description, None, 0, panels)
    plot = partial(plot_explanation, explanation)
    return EmbeddedFigure(f"parts: {category}, {description}", plot, "On a test image.")


def make_extremes_gallery(result: DetectionResult, examples: Sequence[ImageRecord]) -> Gallery:
    """Show the four best and four worst categories; `examples` has one image per category."""
    accuracies = result.by_category.mean(axis=0)
    order = np.argsort(-accuracies)
    thumbnails = []
    for rank_name, indices in (("Best", order[:4]), ("Worst", order[-4:])):
        for index in indices:
            accuracy = f"{format_percent(accuracies[index])} at {result.train}"
            caption = f"{rank_name}: {result.classes[index]}\n{accuracy}"
            thumbnails.append(embed_thumbnail(examples[index], caption, 120))
    return Gallery(thumbnails)


def make_cue_blocks(results: Mapping[str, DetectionResult], classes: list[str]) -> list[Block]:
    """Plot each category's accuracy in the first split; `results` is keyed by the cues used."""
    series = {cues: Series(result.by_category[0]) for cues, result in results.items()}
    plot = partial(plot_accuracy_categories, classes, series, chance=0.5, are_observers=False)
    return [EmbeddedFigure("cues", plot, "One split, with 15 examples.")]


def embed_ablation_changes(names: Sequence[str], changes: Series, task: str) -> EmbeddedFigure:
    """Plot the `changes` of one `task` from the default pipeline."""
    caption = f"{task}: the change from the default, with paired 95% intervals."
    plot = partial(plot_accuracy_changes, names, changes)
    return EmbeddedFigure(f"ablation: {task}", plot, caption)


def embed_triangle_curves(sizes: Sequence[int], series: dict[str, Series]) -> EmbeddedFigure:
    """Plot the simulated accuracy with each prior against the training `sizes`."""
    plot = partial(
        plot_accuracy_curves,
        sizes,
        series,
        "Training images",
        chance=0.5,
        log=True,
        are_observers=False,
    )
    return EmbeddedFigure("triangle", plot, "A triangle among clutter.")


def embed_discrimination_curves(
    errors: Sequence[float], accuracies: Mapping[int, Sequence[float]]
) -> EmbeddedFigure:
    """Plot `accuracies`, keyed by the number of categories, against the detection `errors`."""
    series = {f"{count:,} categories": Series(values) for count, values in accuracies.items()}
    x_label = "Each detector's error rate (fraction)"
    plot = partial(plot_accuracy_curves, errors, series, x_label, log=True, are_observers=False)
    return EmbeddedFigure("discrimination", plot, "Discrimination by independent detectors.")
