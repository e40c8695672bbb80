"""A study's measurements beside the published ones, as a table, a page or text."""

from collections import Counter
from collections.abc import Sequence
from typing import Protocol

from glancelab.errors import format_count
from glancelab.report.number_text import (
    NumberFormat,
    choose_format,
    describe_estimate,
    format_estimate,
    format_percent,
    label_estimate,
)
from glancelab.report.page import (
    Block,
    Page,
    Section,
    Table,
    Text,
    extract_figure,
    render_fragment,
)
from glancelab.report.table_layout import format_terminal_table
from glancelab.stats.equivalence import VERDICT_RULE, Verdict

_MAX_DESCRIBED_MEASUREMENTS = 2
# What follows a count of measures in the summary: for one measure, and for several.
_VERDICT_PHRASES = frozendict(
    {
        Verdict.AGREES: ("agrees", "agree"),
        Verdict.HIGHER: ("is higher", "are higher"),
        Verdict.LOWER: ("is lower", "are lower"),
        Verdict.INCONCLUSIVE: ("is inconclusive", "are inconclusive"),
    }
)


class Measurement(Protocol):
    """One measure of a study, with its published and measured values."""

    @property
    def measure(self) -> str:
        """The measure's description."""

    @property
    def published(self) -> float | None:
        """None if the source gives no number."""

    @property
    def measured(self) -> float | None:
        """None if the measure is undefined."""

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% confidence interval of `measured`."""

    @property
    def unit(self) -> str:
        """With "%", the values are fractions from 0 to 1."""

    @property
    def verdict(self) -> str:
        """How `interval` compares with `published`."""


def _choose_formats(measurements: Sequence[Measurement]) -> dict[str, NumberFormat]:
    """Return one format for each unit, so that a column has consistent decimals."""
    formats = {
        unit: choose_format(
            value
            for measurement in measurements
            for value in (measurement.published, measurement.measured)
            if measurement.unit == unit and value is not None
        )
        for unit in {measurement.unit for measurement in measurements}
    }
    return formats | {"%": format_percent}


def _label_measure(measurement: Measurement) -> str:
    has_unit = measurement.unit not in ("", "%")
    return f"{measurement.measure} ({measurement.unit})" if has_unit else measurement.measure


def tabulate_measurements(measurements: Sequence[Measurement]) -> Table:
    """Return one row of formatted cells per measurement."""
    formats = _choose_formats(measurements)
    rows = []
    for measurement in measurements:
        number_format = formats[measurement.unit]
        published = "not given"
        if measurement.published is not None:
            published = number_format(measurement.published)
        measured = "undefined"
        if measurement.measured is not None:
            measured = format_estimate(measurement.measured, measurement.interval, number_format)
        rows.append([_label_measure(measurement), published, measured, measurement.verdict])
    return Table(["Measure", "Published", label_estimate("Ours"), "Verdict"], rows)


def _count_verdicts(measurements: Sequence[Measurement]) -> str:
    counts = Counter(measurement.verdict for measurement in measurements)
    phrases = [
        f"{counts[verdict]:,} {singular if counts[verdict] == 1 else plural}"
        for verdict, (singular, plural) in _VERDICT_PHRASES.items()
        if counts[verdict]
    ]
    if not phrases:
        return "No measure has both an interval and a comparable published value."
    tested = format_count(sum(counts[verdict] for verdict in Verdict), "measure")
    return f"Of {tested} tested against a published value, {', '.join(phrases)}."


def summarize_measurements(measurements: Sequence[Measurement]) -> str:
    """Return sentences on the first measures, those with a published value first, and verdicts."""
    formats = _choose_formats(measurements)
    sentences: list[str] = []
    for measurement in sorted(measurements, key=lambda item: item.published is None):
        if measurement.measured is None or len(sentences) == _MAX_DESCRIBED_MEASUREMENTS:
            continue
        number_format = formats[measurement.unit]
        text = describe_estimate(measurement.measured, measurement.interval, number_format)
        if measurement.published is not None:
            text += f", against a published {number_format(measurement.published)}"
        if measurement.verdict:
            text += f" ({measurement.verdict})"
        sentences.append(f"For “{_label_measure(measurement)}” we measure {text}.")
    return " ".join([*sentences, _count_verdicts(measurements)])


def make_findings_page(
    title: str,
    protocol: str,
    measurements: Sequence[Measurement],
    caveats: Sequence[str],
    remarks: Sequence[str],
    sections: Sequence[Section],
) -> Page:
    """Return a page with the verdicts, `caveats` and the first figure, and then the detail."""
    main_figures, sections = extract_figure(sections)
    lead: list[Block] = [
        Text(protocol),
        *(Text(caveat, is_note=True) for caveat in caveats),
        *main_figures,
    ]
    comparison = Section(
        "Comparison with the published results",
        [tabulate_measurements(measurements), Text(VERDICT_RULE), *map(Text, remarks)],
    )
    return Page(title, summarize_measurements(measurements), [comparison, *sections], lead)


def format_as_text(measurements: Sequence[Measurement]) -> str:
    """Return the table of `measurements` as aligned plain text."""
    table = tabulate_measurements(measurements)
    return format_terminal_table(table.header, table.rows, table.key_count)


def format_as_html(measurements: Sequence[Measurement]) -> str:
    """Return the table of `measurements` as an HTML fragment for notebooks."""
    return render_fragment([tabulate_measurements(measurements)])
