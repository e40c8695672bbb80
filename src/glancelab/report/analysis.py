"""The report of an `Analysis`, and its figures and tables as files."""

import io
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name

from matplotlib.figure import Figure

from glancelab.analysis.results import Analysis, TableLayout, select_output_columns
from glancelab.data.outputs import write_text
from glancelab.data.paths import make_distinct_names, sanitize_file_name
from glancelab.data.tables.csv_output import format_csv, write_table
from glancelab.errors import format_count
from glancelab.report.figures import embed_figure, ignore_missing_glyphs
from glancelab.report.page import Block, Downloads, Page, Section, Table, Text
from glancelab.report.reading import format_reading
from glancelab.report.table_text import format_table_cells

_MAX_DISPLAYED_ROWS = 24
_MAX_DOWNLOAD_ROWS = 50_000


def draw_figures(analysis: Analysis) -> dict[str, Figure]:
    """Return the figures by table name."""
    figures = {name: draw() for name, draw in analysis.figures.items() if name in analysis.tables}
    return {name: _fix_layout(figure) for name, figure in figures.items() if figure is not None}


def _fix_layout(figure: Figure) -> Figure:
    """Solve the layout once. Otherwise each saved format solves it again, and draws twice."""
    if (engine := figure.get_layout_engine()) is not None:
        with ignore_missing_glyphs():
            engine.execute(figure)
        figure.set_layout_engine(None)
    return figure


def _encode_figure(figure: Figure, figure_format: str) -> bytes:
    buffer = io.BytesIO()
    with ignore_missing_glyphs():
        figure.savefig(buffer, format=figure_format)
    return buffer.getvalue()


def _make_file_stem(table_name: str) -> str:
    return sanitize_file_name(table_name.replace(": ", "-").replace(" ", "-"))


def _render_rows(analysis: Analysis, name: str, layout: TableLayout) -> list[Block]:
    """Return the blocks from the table's renderer if it gives any, or else the first rows."""
    table = analysis.tables[name]
    blocks: list[Block] = []
    if layout.renderer:
        blocks += resolve_name(layout.renderer)(table, analysis.trials)
    if not blocks:
        blocks.append(Table(*format_table_cells(table[:_MAX_DISPLAYED_ROWS])))
        if len(table) > _MAX_DISPLAYED_ROWS:
            omitted = format_count(len(table) - _MAX_DISPLAYED_ROWS, "more row")
            blocks.append(Text(f"The CSV file has {omitted}."))
    return blocks


def _render_table(
    analysis: Analysis, name: str, layout: TableLayout, figure: Figure | None
) -> list[Block]:
    """Return the caption, figure, rows and downloads of one table."""
    table = analysis.tables[name]
    caption = analysis.captions[name]
    if layout.label and figure is not None:
        return [embed_figure(figure, f"{layout.label}. {caption}")]
    blocks: list[Block] = [Text(caption)]
    downloads = {}
    stem = _make_file_stem(name)
    if figure is not None:
        blocks.append(embed_figure(figure, ""))
        downloads[f"{stem}.svg"] = _encode_figure(figure, "svg")
    blocks += _render_rows(analysis, name, layout)
    if len(table) <= _MAX_DOWNLOAD_ROWS:
        downloads[f"{stem}.csv"] = format_csv(select_output_columns(table)).encode(errors="replace")
    return [*blocks, Downloads(downloads)]


def make_analysis_sections(
    analysis: Analysis, figures: Mapping[str, Figure] | None = None
) -> list[Section]:
    """Return the sections of the tables, the methods, and the appendices.

    `figures` is the result of `draw_figures`, if the caller already has it.
    """
    if figures is None:
        figures = draw_figures(analysis)
    sections: dict[str, list[Block]] = {}
    appendices: dict[str, list[Block]] = {}
    for name in analysis.tables:
        layout = analysis.layouts.get(name, TableLayout(name))
        title = layout.section[0].upper() + layout.section[1:]
        blocks = (appendices if layout.is_appendix else sections).setdefault(title, [])
        blocks += _render_table(analysis, name, layout, figures.get(name))
    sections["Methods"] = [Text(analysis.methods)]
    return [Section(title, blocks) for title, blocks in (sections | appendices).items()]


def make_analysis_page(analysis: Analysis, figures: Mapping[str, Figure]) -> Page:
    """Return the report: the notes, how the data were read, and the sections of the analysis."""
    sections = []
    if analysis.notes:
        sections.append(Section("Notes", [Text(note, is_note=True) for note in analysis.notes]))
    if analysis.reading:
        lines = format_reading(analysis.reading)
        sections.append(Section("How the data were read", [Text(line) for line in lines]))
    sections += make_analysis_sections(analysis, figures)
    first_sentence = analysis.methods.partition(". ")[0] + "."
    return Page(analysis.title, first_sentence, sections)


def write_analysis_files(
    analysis: Analysis, figures: Mapping[str, Figure], output_directory: Path, figure_format: str
) -> None:
    """Write each table and the trials as CSV, each figure, and methods.txt."""
    stems = make_distinct_names(map(_make_file_stem, analysis.tables))
    for stem, (name, table) in zip(stems, analysis.tables.items(), strict=True):
        write_table(output_directory / f"{stem}.csv", select_output_columns(table))
        if name in figures:
            figure_path = output_directory / f"{stem}.{figure_format}"
            figure_path.write_bytes(_encode_figure(figures[name], figure_format))
    if len(analysis.trials):
        trials = analysis.trials.dropna(axis="columns", how="all")
        write_table(output_directory / "trials.csv", trials)
    reading_lines = format_reading(analysis.reading) if analysis.reading else []
    lines = [analysis.methods, "", *reading_lines, *analysis.notes, ""]
    write_text(output_directory / "methods.txt", "\n".join(lines))
