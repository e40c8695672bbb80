"""How an `Analysis` is displayed in Python's console and in a notebook."""

from glancelab.analysis.results import Analysis
from glancelab.report.analysis_summary import summarize_analysis
from glancelab.report.display_names import format_heading
from glancelab.report.page import Table, Text, render_fragment
from glancelab.report.table_layout import format_terminal_table
from glancelab.report.table_text import format_table_cells, get_display_table


def tabulate_main_tables(analysis: Analysis) -> dict[str, Table]:
    """Return the tables that a terminal or a notebook displays, by heading."""
    return {
        format_heading(name): Table(*format_table_cells(get_display_table(analysis, name), name))
        for name in analysis.main_table_names
    }


def format_analysis_text(analysis: Analysis) -> str:
    """Return the title, the summary, the main tables and the notes as plain text."""
    tables = [
        f"{heading}\n{format_terminal_table(table.header, table.rows, table.key_count)}"
        for heading, table in tabulate_main_tables(analysis).items()
    ]
    summary = summarize_analysis(analysis).text
    return "\n\n".join([analysis.title, summary, *tables, *analysis.notes])


def format_analysis_html(analysis: Analysis) -> str:
    """Return the summary, the main tables and the notes as an HTML fragment."""
    blocks: list[Text | Table] = [Text(summarize_analysis(analysis).text)]
    for heading, table in tabulate_main_tables(analysis).items():
        blocks += [Text(heading), table]
    return render_fragment([*blocks, *map(Text, analysis.notes)])
