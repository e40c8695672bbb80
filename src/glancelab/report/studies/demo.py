"""The report of the demo."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from glancelab.analysis.results import Analysis
from glancelab.data.image_records import ImageRecord
from glancelab.evaluation.results import Evaluation
from glancelab.models.explanation import Explanation
from glancelab.plots import plot_explanation
from glancelab.report.evaluation import embed_thumbnail, make_evaluation_page
from glancelab.report.page import (
    Block,
    EmbeddedFigure,
    Gallery,
    Page,
    Section,
    Text,
    embed_figure,
)


def make_demo_page(
    evaluation: Evaluation, introduction: Section, conclusions: Sequence[Section]
) -> Page:
    """Return the report of `evaluation`, between `introduction` and `conclusions`."""
    page = make_evaluation_page(evaluation, "glancelab: which photograph is this tile from?")
    return replace(page, sections=[introduction, *page.sections, *conclusions])


def make_images_section(
    examples: Mapping[str, ImageRecord], explanations: Sequence[Explanation]
) -> Section:
    """Show one tile of each class, and the `explanations` of fisher's predictions."""
    blocks: list[Block] = [
        Text("Each class is a set of separate tiles from one of scikit-image's photographs."),
        Gallery([embed_thumbnail(record, label, 130) for label, record in examples.items()]),
    ]
    for explanation in explanations:
        plot = partial(plot_explanation, explanation)
        caption = "Where fisher finds its evidence in a test tile."
        blocks.append(EmbeddedFigure(f"evidence: {explanation.label}", plot, caption))
    return Section("The images", blocks)


def make_identification_section(comparison: Analysis, generating_model: str) -> Section:
    """Say which model `comparison` ranks first, and whether it generated the trials."""
    table = comparison["held-out log likelihood"]
    total_gains = (table["gain"] * table["trials"]).groupby(table["model"]).sum()
    best_model = str(total_gains.idxmax())
    is_identified = best_model.removeprefix("dynamic ") == generating_model
    text = (
        f"compare {'identifies' if is_identified else 'does not identify'} {generating_model}: "
        f"{best_model} has the highest held-out log likelihood, over accuracy and response time "
        "together. The people are simulated. They are dynamic observers that see brief, masked "
        f"tiles through {generating_model}, and compare receives only their trials. The whole "
        "comparison is in comparison.html."
    )
    figure = embed_figure(
        comparison.figures, "held-out log likelihood", "Gains with 95% intervals."
    )
    return Section("Which model made these responses?", [Text(text), figure])
