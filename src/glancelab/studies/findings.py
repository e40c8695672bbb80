"""The result of a study: our measurements beside the published ones."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from glancelab.data.figures import LazyFigures
from glancelab.report.page import Page, Section, Table, collect_figures
from glancelab.report.studies.findings import (
    format_as_html,
    format_as_text,
    make_findings_page,
    tabulate_measurements,
)
from glancelab.stats.equivalence import compare_with_reference

_QUICK_CAVEAT = "This is the quick version, which has less data than the published protocol."
_SIMULATION_CAVEAT = 'Rows marked "simulated" are from simulated observers, not from people.'


@dataclass(frozen=True)
class Row:
    """One measure of a study.

    Attributes
    ----------
    measure : str
        The measure's description.
    published : float or None
        None if the source gives no number.
    measured : float or None
        None if the measure is undefined on these data.
    interval : tuple of float or None
        The 95% confidence interval of `measured`.
    comparable : bool
        Whether the data and the protocol are the published ones.
    unit : str
        With "%", the values are fractions from 0 to 1, and are displayed in percent.
    undefined : str
        The reason why `measured` is None.
    simulated : bool
        Whether the observers were simulated.
    """

    measure: str
    published: float | None
    measured: float | None
    interval: tuple[float, float] | None = None
    comparable: bool = True
    unit: str = "%"
    undefined: str = ""
    simulated: bool = False

    def as_simulated(self) -> Row:
        """Return a copy that is marked as simulated."""
        return replace(self, simulated=True)

    @property
    def verdict(self) -> str:
        """How `interval` compares with `published`, or why the two cannot be compared."""
        if self.measured is None:
            return self.undefined
        if self.simulated:
            return "simulated"
        if self.published is None or self.interval is None:
            return ""
        if not self.comparable:
            return "another protocol"
        return compare_with_reference(self.interval, self.published).value


def make_row(
    measure: str,
    published: float | None,
    record: Mapping[str, Any] | Mapping[Hashable, Any],
    column: str,
    unit: str = "%",
) -> Row:
    """Convert `column` of an analysis table's `record`, with any `low`, `high` and `undefined`."""
    measured, low, high = (float(record.get(key, math.nan)) for key in (column, "low", "high"))
    if not math.isfinite(measured):
        return Row(measure, published, None, unit=unit, undefined=record.get("undefined", ""))
    interval = (low, high) if math.isfinite(low + high) else None
    return Row(measure, published, measured, interval, unit=unit)


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """The result of `glancelab.reproduce`.

    Attributes
    ----------
    study : str
        The study's registered name.
    title : str
        The title of the report.
    summary : str
        The data, protocol and seed.
    rows : list of Row
        The measures, each beside its published value.
    remarks : list of str
        Departures from the source, and its claims that have no number.
    make_sections : callable
        Returns the report's sections. It is called only for a report or for `figures`.
    is_quick : bool
        Whether the quick version of the study was run.
    conclusion : str
        The verdict on the study's main claim, if that is not one of `rows`. It opens the report.
    """

    study: str
    title: str
    summary: str
    rows: list[Row]
    remarks: list[str]
    make_sections: Callable[[], list[Section]]
    is_quick: bool = False
    conclusion: str = ""

    def to_dict(self) -> dict[str, object]:
        """Return the JSON form: `study`, `summary`, `rows` with their verdicts, and `remarks`."""
        rows = [asdict(row) | {"verdict": row.verdict} for row in self.rows]
        return {"study": self.study, "summary": self.summary, "rows": rows, "remarks": self.remarks}

    def tabulate_rows(self) -> Table:
        """Return `rows` as a table of formatted cells."""
        return tabulate_measurements(self.rows)

    def list_caveats(self) -> list[str]:
        """Return the warnings that qualify the verdicts."""
        caveats = [_QUICK_CAVEAT] if self.is_quick else []
        if any(row.simulated for row in self.rows):
            caveats.append(_SIMULATION_CAVEAT)
        return caveats

    def make_page(self) -> Page:
        """Return the HTML report: the verdicts, the comparison, the remarks and the figures."""
        sections = self.make_sections()
        page = make_findings_page(
            self.title, self.summary, self.rows, self.list_caveats(), self.remarks, sections
        )
        return replace(page, summary=f"{self.conclusion} {page.summary}".lstrip())

    @cached_property
    def figures(self) -> LazyFigures:
        """The report's Matplotlib figures, by name."""
        return collect_figures(self.make_sections())

    def __repr__(self) -> str:
        return format_as_text(self.rows)

    def _repr_html_(self) -> str:
        return format_as_html(self.rows) + self.figures._repr_html_()
