"""The figures of the scenes study, numbered as in the thesis."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from glancelab.evaluation.results import ClassificationResult, Evaluation
from glancelab.models.classifiers.dirichlet_themes import Themes
from glancelab.models.themes import ThemesModel
from glancelab.plots import (
    plot_accuracy_categories,
    plot_accuracy_curves,
    plot_class_dendrogram,
    plot_class_profiles,
    plot_model_confusion,
    plot_theme_words,
    plot_word_sharing,
)
from glancelab.plots.pixels import stretch_contrast
from glancelab.plots.series import Series, make_series
from glancelab.report.evaluation import embed_codebook
from glancelab.report.page import Block, EmbeddedFigure, Section

# A descriptor and a sampler.
type Cell = tuple[str, str]


@dataclass(frozen=True)
class SceneResults:
    """All evaluations of the study. `main` is the reference model's learning curve."""

    main: Evaluation
    table: dict[Cell, ClassificationResult]
    # By descriptor, then by variant.
    variants: dict[str, dict[str, ClassificationResult]]
    by_themes: dict[int, ClassificationResult]
    by_words: dict[int, ClassificationResult]


def make_sections(results: SceneResults, published: Mapping[Cell, float | None]) -> list[Section]:
    """Return the report's sections; `published` is table 15.1."""
    return [
        Section("Accuracy", _make_accuracy_blocks(results, published)),
        Section("Training size, themes and words", _make_curve_blocks(results)),
        Section("Inside model 1", _make_model_blocks(results.main)),
    ]


def _make_accuracy_blocks(
    results: SceneResults, published: Mapping[Cell, float | None]
) -> list[Block]:
    reference: ClassificationResult = results.main.results[-1]
    classes = reference.classes.tolist()
    chance = 1 / len(classes)
    cell_names = [f"{sampler}, {descriptor}" for descriptor, sampler in published]
    table_series = {
        "themes": make_series(list(results.table.values())),
        "thesis": Series([value or np.nan for value in published.values()]),
    }
    variant_series = {
        descriptor: make_series(list(variants.values()))
        for descriptor, variants in results.variants.items()
    }
    ranks = range(1, len(classes) + 1)
    rank_series = {"themes": Series([reference.compute_top_accuracy(rank) for rank in ranks])}
    return [
        EmbeddedFigure(
            "samplers and descriptors",
            partial(plot_accuracy_categories, cell_names, table_series, chance=chance),
            "Table 15.1: each sampler with each descriptor.",
        ),
        EmbeddedFigure(
            "models",
            partial(
                plot_accuracy_categories,
                list(results.variants["sift"]),
                variant_series,
                chance=chance,
                are_observers=False,
            ),
            "Figure 15.7b: the three models, on the same words.",
        ),
        EmbeddedFigure(
            "confusion",
            partial(plot_model_confusion, reference),
            "Figure 15.4a: confusion (%) of model 1, with pixels on a grid.",
        ),
        EmbeddedFigure(
            "rank",
            partial(plot_accuracy_curves, ranks, rank_series, "Number of best answers"),
            "Figure 15.4b: how often the true class is among the best few.",
        ),
    ]


def _make_curve_blocks(results: SceneResults) -> list[Block]:
    chance = 1 / len(results.main.images.classes)
    by_size = {result.train: result for result in results.main.results}
    panels = (
        ("a", "Training images per class", by_size),
        ("b", "Themes", results.by_themes),
        ("c", "Words", results.by_words),
    )
    blocks: list[Block] = []
    for letter, x_label, points in panels:
        series = {"themes": make_series(list(points.values()))}
        plot = partial(plot_accuracy_curves, list(points), series, x_label, chance=chance, log=True)
        blocks.append(EmbeddedFigure(x_label.lower(), plot, f"Figure 15.8{letter}."))
    return blocks


def _make_model_blocks(evaluation: Evaluation) -> list[Block]:
    model = cast(ThemesModel, next(iter(evaluation.models.values())))
    themes = cast(Themes, model.classifier_)
    classes = evaluation.images.classes.tolist()
    patches = model.render_vocabulary(evaluation.first_training.images)
    assert patches is not None
    tiles = stretch_contrast(patches)
    return [
        embed_codebook(patches),
        EmbeddedFigure(
            "class profiles",
            partial(plot_class_profiles, themes, classes, tiles),
            "Figure 15.2: each class's mixture of themes and of words, and its ten most typical "
            "words (the largest frequency above the mean of all classes).",
        ),
        EmbeddedFigure(
            "theme words",
            partial(plot_theme_words, themes, classes, tiles),
            "Figure 15.5: the five likeliest words of each class's four main themes.",
        ),
        EmbeddedFigure(
            "dendrogram",
            partial(plot_class_dendrogram, themes, classes),
            "Figure 15.6: classes by the Euclidean distance between their theme mixtures, with "
            "average linkage.",
        ),
        EmbeddedFigure(
            "word sharing",
            partial(plot_word_sharing, themes, evaluation.seed),
            "Figure 15.7a: words that hold 90% of the probability of a set of classes; mean and "
            "range over 50 random sets, within the one fitted model.",
        ),
    ]
