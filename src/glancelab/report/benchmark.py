"""A benchmark's HTML report, and its display in a notebook."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from glancelab.analysis.benchmark_scores import METRIC_LABELS, BenchmarkTables, list_metrics
from glancelab.analysis.results import Analysis
from glancelab.data.image_records import open_images
from glancelab.data.tables.csv_output import format_csv
from glancelab.report.benchmark_tables import (
    REGIME_NOTE,
    describe_counts,
    describe_leader,
    list_table_notes,
    summarize_benchmark,
    tabulate_leaderboard,
    tabulate_metric,
    tabulate_scores,
)
from glancelab.report.page import (
    Block,
    Downloads,
    EmbeddedFigure,
    Gallery,
    Page,
    Section,
    Text,
    embed_image,
    extract_figure,
    make_notes_sections,
    render_fragment,
)
lazy from glancelab.plots.benchmark import list_data_set_plots
lazy from glancelab.report.analysis import make_analysis_sections

_THUMBNAIL_SIDE = 140
_CAPTIONS = {
    "scores": "Scores with 95% intervals. Open markers are zero-shot.",
    "depth": "The score of each layer, with its 95% interval.",
    "conditions": "Accuracy by condition, from the easiest for people to the hardest.",
}


def _make_data_set_section(result: BenchmarkTables, data_set: str) -> Section:
    row = result.data_sets.set_index("dataset").to_dict("index")[data_set]
    blocks: list[Block] = [Text(describe_leader(result, data_set)), Text(row["description"])]
    blocks += map(Text, row["notes"])
    blocks += [
        EmbeddedFigure(f"{data_set}_{kind}", plot, _CAPTIONS[kind])
        for kind, plot in list_data_set_plots(result, data_set).items()
    ]
    blocks += [
        tabulate_metric(result, data_set, metric, METRIC_LABELS[metric])
        for metric in list_metrics(result, data_set)
    ]
    blocks.append(Text(describe_counts(result, data_set)))
    if isinstance(row["citation"], str):
        blocks.append(Text(f"Source: {row['citation']}. Licence: {row['licence']}."))
    return Section(f"Data set: {data_set}", blocks)


def _make_disagreement_section(disagreements: pd.DataFrame) -> Section:
    blocks: list[Block] = [Text("The images on which a model differs most from people's accuracy.")]
    for (data_set, model), rows in disagreements.groupby(["dataset", "model"], sort=False):
        # One gallery per model: its zero-shot responses if it has any.
        regime = rows["regime"].iloc[0]
        rows = rows[rows["regime"] == regime]
        images = [
            embed_image(
                record.pixels(sides=(_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)),
                f"{row['stimulus']}\nCorrect: {row['truth']}\n"
                f"People: {row['people_accuracy']:.0%} correct\nModel: {row['response']}",
            )
            for record, row in zip(
                open_images(rows["image"].tolist()), rows.to_dict("records"), strict=True
            )
        ]
        blocks += [Text(f"{data_set}: {model} ({regime})"), Gallery(images)]
    return Section("Disagreements", blocks)


def make_benchmark_page(
    result: BenchmarkTables, comparisons: Mapping[str, Analysis] = frozendict()
) -> Page:
    """Return the report: the leaderboard, each data set with its comparison, and disagreements."""
    leaderboard: list[Block] = [tabulate_leaderboard(result)]
    scores = result.table.drop(columns="selected_layers")
    files = {"scores.csv": scores, "differences.csv": result.differences}
    leaderboard.append(
        Downloads({name: format_csv(table).encode() for name, table in files.items()})
    )
    sections = [Section("Leaderboard", leaderboard)]
    for name in result.data_sets["dataset"]:
        sections.append(_make_data_set_section(result, name))
        if name in comparisons:
            sections += [
                Section(f"{name}: {section.title.lower()}", section.blocks)
                for section in make_analysis_sections(comparisons[name])
            ]
    if len(result.disagreements):
        sections.append(_make_disagreement_section(result.disagreements))
    has_mixed_regimes = result.table["regime"].nunique() > 1
    lead: list[Block] = [Text(REGIME_NOTE, is_note=True)] if has_mixed_regimes else []
    lead += [Text(note, is_note=True) for note in result.notes]
    first_name = result.data_sets["dataset"].iloc[0]
    main_figures, sections = extract_figure(sections)
    lead += [
        replace(figure, caption=f"Data set: {first_name}. {figure.caption}")
        for figure in main_figures
    ]
    table_notes = list_table_notes(result)
    sections += make_notes_sections(
        table_notes if has_mixed_regimes else [REGIME_NOTE, *table_notes]
    )
    summary = f"{summarize_benchmark(result)} {describe_leader(result, first_name)}"
    return Page("Models against people", summary, sections, lead)


def make_notebook_html(result: BenchmarkTables) -> str:
    """Return the summary, the leaderboard and the rankings as an HTML fragment."""
    tables = [tabulate_leaderboard(result), tabulate_scores(result)]
    notes = map(Text, [REGIME_NOTE, *list_table_notes(result), *result.notes])
    return render_fragment([Text(summarize_benchmark(result)), *tables, *notes])
