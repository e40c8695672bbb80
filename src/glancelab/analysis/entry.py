"""An entry of the analysis registry, and how entries become the tables of an `Analysis`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from glancelab.analysis.results import AnalysisBuilder, TableLayout, annotate_table
from glancelab.data.figures import bind_plot


@dataclass(frozen=True, kw_only=True)
class AnalysisEntry[Context]:
    """One analysis that `analyze` or `compare` runs. `registry.py` lists them.

    Functions of `glancelab.report` are named as "module:function", because that is a higher layer.

    Attributes
    ----------
    key : str
        The name of the table, and the title of its section in the report.
    condition : callable, optional
        Takes the context, and returns whether the analysis applies. By default it always does.
    compute : callable
        Takes the context, and returns the table. An empty table is omitted, but the notes from
        `annotate_table` are kept. A mapping of labels to tables gives tables named "key: label".
    caption : str or callable
        The caption, or a function of the context and the table that returns it.
    methods : str, optional
        A sentence for the methods paragraph. `compute` adds those that depend on the data with
        `annotate_table`.
    figure : str, optional
        The name of the function in `glancelab.plots` that plots the table.
    has_figure : callable, optional
        Takes the table, and returns whether it has anything to plot. By default it has.
    is_main : bool or callable, default False
        Whether a terminal displays the table, or a function of the context that returns that.
    is_appendix : bool, default False
        Whether the report has the section after the methods.
    renderer : str, optional
        See `TableLayout.renderer`.
    """

    key: str
    condition: Callable[[Context], bool] | None = None
    compute: Callable[[Context], pd.DataFrame | Mapping[str, pd.DataFrame]]
    caption: str | Callable[[Context, pd.DataFrame], str]
    methods: str = ""
    figure: str | None = None
    has_figure: Callable[[pd.DataFrame], bool] | None = None
    is_main: bool | Callable[[Context], bool] = False
    is_appendix: bool = False
    renderer: str | None = None


def has_several_rows(table: pd.DataFrame) -> bool:
    """Return whether `table` has rows to compare in a figure."""
    return len(table) > 1


def run_entries[Context](
    entries: Iterable[AnalysisEntry[Context]], context: Context, builder: AnalysisBuilder
) -> None:
    """Add to `builder` the tables of the entries whose condition holds."""
    for entry in entries:
        if entry.condition is not None and not entry.condition(context):
            continue
        result = entry.compute(context)
        tables = {"": result} if isinstance(result, pd.DataFrame) else result
        for label, table in tables.items():
            if entry.methods:
                table = annotate_table(
                    table,
                    methods=[entry.methods, *table.attrs.get("methods", ())],
                    notes=table.attrs.get("notes", ()),
                )
            has_figure = entry.has_figure is None or entry.has_figure(table)
            builder.add_table(
                f"{entry.key}: {label}" if label else entry.key,
                table,
                entry.caption(context, table) if callable(entry.caption) else entry.caption,
                is_main=entry.is_main(context) if callable(entry.is_main) else entry.is_main,
                draw=bind_plot(entry.figure, table) if entry.figure and has_figure else None,
                layout=TableLayout(entry.key, label, entry.is_appendix, entry.renderer),
            )
