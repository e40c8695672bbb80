"""The result of an analysis: named tables, notes on what was excluded, and a methods paragraph."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pkgutil import resolve_name
from typing import Self

import numpy as np
import pandas as pd

from glancelab.analysis.level_variables import DURATION
from glancelab.analysis.selection import get_column
from glancelab.data.figures import LazyFigures, Plot
lazy from glancelab.analysis.readers.summary import ReadingSummary
lazy from glancelab.shape.gaze_files.protocol import GazeReading

type Reading = ReadingSummary | GazeReading

# These columns hold objects for figures, and are neither printed nor written.
_FIGURE_COLUMNS = ("fit", "levels", "false_alarms", "hits")
_REMARK_COLUMNS = ("warnings", "undefined")


def annotate_table(
    table: pd.DataFrame, *, methods: Iterable[str] = (), notes: Iterable[str] = ()
) -> pd.DataFrame:
    """Return `table` with sentences on how it was computed and what it omits, in `.attrs`.

    `AnalysisBuilder` collects both, so the methods paragraph describes only what was computed.
    """
    table = table.copy(deep=False)
    table.attrs |= {"methods": list(dict.fromkeys(methods)), "notes": list(dict.fromkeys(notes))}
    return table


def annotate_level_variable(table: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with the variable of the levels in `trials`, if any, as `.attrs["varies"]`."""
    variables = get_column(trials, "varies").astype(object)
    names = variables.where(get_column(trials, "level").notna(), DURATION).unique()
    table = table.copy(deep=False)
    if len(names) == 1 and isinstance(names[0], str):
        table.attrs["varies"] = names[0]
    return table


def make_omitted_table(note: str) -> pd.DataFrame:
    """Return an empty table that carries a `note` on why its analysis is omitted."""
    return annotate_table(pd.DataFrame(), notes=[note])


def select_output_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` as it is printed or written: without figure data, and with remarks last."""
    if table.index.name:
        table = table.reset_index()
    hidden = [
        name
        for name in _FIGURE_COLUMNS
        if name in table and not isinstance(table[name].iloc[0], str)
    ]
    remarks = [name for name in _REMARK_COLUMNS if name in table]
    values = [name for name in table if name not in hidden and name not in remarks]
    return table[values + remarks].assign(**{name: table[name].fillna("") for name in remarks})


def _convert_to_json_rows(table: pd.DataFrame) -> list[dict[str, object]]:
    table = select_output_columns(table).replace([np.inf, -np.inf], np.nan).astype(object)
    return [
        {
            str(name): value.item() if isinstance(value, np.generic) else value
            for name, value in row.items()
        }
        for row in table.where(table.notna(), None).to_dict("records")
    ]


@dataclass(frozen=True)
class TableLayout:
    """How the report presents a table.

    Attributes
    ----------
    section : str
        The title of its section.
    label : str
        Distinguishes the tables of one section. A table with a label is shown as its figure alone.
    is_appendix : bool
        Whether the section follows the methods.
    renderer : str or None
        The "module:function" that takes the table and the trials, and returns page blocks to show
        instead of the rows.
    """

    section: str
    label: str = ""
    is_appendix: bool = False
    renderer: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """The immutable result of an analysis. `analysis["accuracy"]` returns a table by name.

    Attributes
    ----------
    title : str
        The title of the report.
    trials : pandas.DataFrame
        All trials that were read, including those that the tables exclude.
    notes : tuple of str
        What was excluded or assumed, and why.
    tables : mapping of str to pandas.DataFrame
        The non-empty tables, in the order of the report.
    captions : mapping of str to str
        The caption of each table.
    main_table_names : tuple of str
        The tables that a terminal or a notebook displays.
    methods : str
        A methods paragraph that describes what was computed.
    figures : LazyFigures
        The Matplotlib figure of each table that has one, under the table's name.
    layouts : mapping of str to TableLayout
        How the report presents a table. By default each has a section of its own.
    reading : ReadingSummary, GazeReading or None
        How the input files were read.
    """

    title: str
    trials: pd.DataFrame
    notes: tuple[str, ...] = ()
    tables: Mapping[str, pd.DataFrame] = field(default_factory=frozendict)
    captions: Mapping[str, str] = field(default_factory=frozendict)
    main_table_names: tuple[str, ...] = ()
    methods: str = ""
    figures: LazyFigures = field(default_factory=LazyFigures)
    layouts: Mapping[str, TableLayout] = field(default_factory=frozendict)
    reading: Reading | None = None

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    def to_dict(self) -> dict[str, object]:
        """Return the result as JSON-compatible values.

        Returns
        -------
        dict
            `title`; `tables`, each a list of rows with None for NaN and infinity; `notes`;
            `methods`; and `reading`, if files were read.
        """
        document: dict[str, object] = {
            "title": self.title,
            "tables": {name: _convert_to_json_rows(table) for name, table in self.tables.items()},
            "notes": list(self.notes),
            "methods": self.methods,
        }
        if self.reading:
            document["reading"] = asdict(self.reading)
        return document

    # Formatting belongs to `report`, a higher layer, so it is referenced by name like the figures.
    def __repr__(self) -> str:
        return resolve_name("glancelab.report.analysis_text:format_analysis_text")(self)

    def _repr_html_(self) -> str:
        tables = resolve_name("glancelab.report.analysis_text:format_analysis_html")(self)
        return tables + self.figures._repr_html_()


class AnalysisBuilder:
    """Collects tables and notes, and builds an `Analysis` from them.

    A subclass of `Analysis` with more fields is a frozen dataclass, and is built as
    `Subclass(**vars(builder.build()), extra_field=...)`.
    """

    def __init__(self, title: str, trials: pd.DataFrame | None = None) -> None:
        self._title = title
        self._trials = pd.DataFrame() if trials is None else trials
        self._notes: list[str] = []
        self._tables: dict[str, pd.DataFrame] = {}
        self._captions: dict[str, str] = {}
        self._main_table_names: list[str] = []
        self._figures: dict[str, Plot] = {}
        self._layouts: dict[str, TableLayout] = {}
        self._methods = ""
        self._reading: Reading | None = None

    @classmethod
    def from_analysis(cls, analysis: Analysis) -> Self:
        """Return a builder that starts with all the content of `analysis`."""
        builder = cls(analysis.title, analysis.trials)
        builder._notes = list(analysis.notes)
        builder._tables = dict(analysis.tables)
        builder._captions = dict(analysis.captions)
        builder._main_table_names = list(analysis.main_table_names)
        builder._figures = dict(analysis.figures.plots)
        builder._layouts = dict(analysis.layouts)
        builder._methods = analysis.methods
        builder._reading = analysis.reading
        return builder

    def add_table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        is_main: bool = False,
        draw: Plot | None = None,
        layout: TableLayout | None = None,
    ) -> None:
        """Add `table` unless it is empty. The notes in its `.attrs` are added either way.

        A terminal displays the tables with `is_main`. `draw` is the plot of the table's figure.
        """
        for note in table.attrs.get("notes", ()):
            if note not in self._notes:
                self._notes.append(note)
        if len(table) == 0:
            return
        self._tables[name] = table
        self._captions[name] = caption
        if is_main:
            self._main_table_names.append(name)
        if draw is not None:
            self._figures[name] = draw
        if layout is not None:
            self._layouts[name] = layout

    def add_note(self, text: str) -> None:
        """Add one note."""
        self._notes.append(text)

    def add_notes(self, texts: Iterable[str]) -> None:
        """Add several notes."""
        self._notes.extend(texts)

    def describe_methods(self) -> str:
        """Return the distinct methods sentences in the tables' `.attrs`, in table order."""
        sentences = (
            text for table in self._tables.values() for text in table.attrs.get("methods", ())
        )
        return " ".join(dict.fromkeys(sentences))

    def build(self, *, methods: str | None = None, reading: Reading | None = None) -> Analysis:
        """Return the result. An omitted argument keeps the value from `from_analysis`."""
        return Analysis(
            title=self._title,
            trials=self._trials,
            notes=tuple(self._notes),
            tables=frozendict(self._tables),
            captions=frozendict(self._captions),
            main_table_names=tuple(self._main_table_names),
            methods=self._methods if methods is None else methods,
            figures=LazyFigures(self._figures),
            layouts=frozendict(self._layouts),
            reading=self._reading if reading is None else reading,
        )
