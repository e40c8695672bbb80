"""The report sections of the error-consistency study."""

from collections.abc import Mapping

from glancelab.analysis.results import Analysis
from glancelab.report.analysis import make_analysis_sections
from glancelab.report.page import Section


def make_experiment_sections(analyses: Mapping[str, Analysis]) -> list[Section]:
    """Return each analysis' sections, except pairs and confusion, under its experiment's name."""
    return [
        Section(f"{name}: {section.title.lower()}", section.blocks)
        for name, analysis in analyses.items()
        for section in make_analysis_sections(analysis)
        if section.title not in ("Pairs", "Confusion")
    ]
