"""The result of a benchmark: its tables, its JSON document and its display."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import pandas as pd

from glancelab.analysis.results import Analysis
from glancelab.analysis.selection import Row
from glancelab.data.figures import LazyFigures
from glancelab.report.benchmark_tables import summarize_benchmark, tabulate_scores
lazy from glancelab.plots.benchmark import list_benchmark_plots
lazy from glancelab.report.benchmark import make_notebook_html

_COLUMNS = {
    "table": (
        "model layer dataset regime metric score low high ceiling ranked selected_layers reason"
    ),
    "differences": (
        "dataset metric first first_regime second second_regime difference low high resolved"
    ),
    "data_sets": (
        "dataset description citation licence metric people trials stimuli missing_stimuli "
        "dropped_rows notes"
    ),
    "conditions": "dataset observer regime condition accuracy",
    "disagreements": "dataset model regime stimulus image truth response people_accuracy",
}


def _make_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return JSON rows, with None for NaN and with `interval` in place of `low` and `high`."""
    records = json.loads(table.to_json(orient="records", double_precision=15))
    for record in records:
        if "low" in record:
            interval = [record.pop("low"), record.pop("high")]
            record["interval"] = None if None in interval else interval
    return records


@dataclass(frozen=True, eq=False, repr=False)
class BenchmarkResult:
    """Models' scores against people.

    Attributes
    ----------
    table : pandas.DataFrame
        One row per `model`, `layer`, `dataset`, `regime` and `metric`: the `score`, its 95%
        interval from `low` to `high`, and people's `ceiling`. `ranked` marks the row that
        represents a model and regime. The layer `best` lists its `selected_layers`, and `reason`
        says why a score is missing.
    differences : pandas.DataFrame
        One row per pair of ranked rows: the `difference` of `first` and `second`, its paired 95%
        interval, and whether that excludes zero (`resolved`).
    data_sets : pandas.DataFrame
        Each data set's source, first `metric`, and counts of what was used, missing and dropped.
    conditions : pandas.DataFrame
        The `accuracy` of people and of each ranked model, where there are several conditions.
    disagreements : pandas.DataFrame
        The stimuli on which each ranked model differs most from people's accuracy.
    notes : tuple of str
    comparisons : mapping of str to Analysis
        For each data set with trials that a dynamic observer answered, the tables of `compare` on
        held-out log likelihood, response times, and speed against accuracy.
    """

    table: pd.DataFrame
    differences: pd.DataFrame
    data_sets: pd.DataFrame
    conditions: pd.DataFrame
    disagreements: pd.DataFrame
    notes: tuple[str, ...] = ()
    comparisons: Mapping[str, Analysis] = field(default_factory=frozendict)

    @classmethod
    def from_rows(
        cls, notes: Sequence[str], comparisons: Mapping[str, Analysis], **rows: Sequence[Row]
    ) -> Self:
        """Build each table from its `rows`; a column that a row lacks is NaN."""
        tables = {
            name: pd.DataFrame(list(rows[name]), columns=columns.split())
            for name, columns in _COLUMNS.items()
        }
        tables["data_sets"] = tables["data_sets"].astype({"people": "Int64", "trials": "Int64"})
        return cls(**tables, notes=tuple(notes), comparisons=frozendict(comparisons))

    @property
    def results(self) -> list[dict[str, Any]]:
        """The rows of `table` as in the JSON document, with `interval` as [low, high] or None."""
        return _make_records(self.table)

    @cached_property
    def figures(self) -> LazyFigures:
        """The report's Matplotlib figures, by name."""
        plots = list_benchmark_plots(self)
        for data_set, analysis in self.comparisons.items():
            plots |= {f"{data_set}_{name}": plot for name, plot in analysis.figures.plots.items()}
        return LazyFigures(plots)

    def to_dict(self) -> dict[str, object]:
        """Return the document that `--json` prints."""
        return {
            "results": self.results,
            "differences": _make_records(self.differences),
            "datasets": _make_records(self.data_sets),
            "conditions": _make_records(self.conditions),
            "notes": list(self.notes),
            "comparisons": {
                name: analysis.to_dict()["tables"] for name, analysis in self.comparisons.items()
            },
        }

    def __repr__(self) -> str:
        scores = tabulate_scores(self)
        text = pd.DataFrame(scores.rows, columns=scores.header).to_string(index=False)
        return f"{summarize_benchmark(self)}\n{text}"

    def _repr_html_(self) -> str:
        return make_notebook_html(self) + self.figures._repr_html_()
