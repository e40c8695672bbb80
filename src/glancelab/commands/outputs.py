"""Validating and writing the report and the output directory of an `Analysis`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from glancelab import defaults
from glancelab.data import output_kinds
from glancelab.data.outputs import atomic_directory, check_outputs
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError, make_unknown_name_error
from glancelab.validation.options import format_option
lazy from glancelab.analysis.results import Analysis
lazy from glancelab.report.analysis import make_analysis_page, write_analysis_files

_FIGURE_FORMATS = ("svg", "pdf")


@contextmanager
def prepare_outputs(
    inputs: Iterable[object],
    report: PathLike | None,
    output: PathLike | None,
    figure_format: str = defaults.FIGURE_FORMAT,
) -> Iterator[Path | None]:
    """Validate the output options, and yield the directory to write into (None without `output`).

    The directory is temporary. It becomes `output` when the block exits without an exception.
    `report` must not be one of the paths in `inputs`.
    """
    if figure_format not in _FIGURE_FORMATS:
        raise make_unknown_name_error("format for figures", figure_format, _FIGURE_FORMATS)
    check_outputs((report, output_kinds.REPORT), inputs=list(inputs))
    if report and output and Path(report).resolve().is_relative_to(Path(output).resolve()):
        raise GlancelabError(
            f"{output} gets a report.html of its own; leave out {format_option('report')}."
        )
    if output is None:
        yield None
        return
    with atomic_directory(output) as output_directory:
        yield output_directory


def write_report(
    analysis: Analysis,
    report: PathLike | None,
    output_directory: Path | None = None,
    figure_format: str = defaults.FIGURE_FORMAT,
) -> None:
    """Write the HTML page to `report`, and the page, tables and figures to `output_directory`.

    Either may be None. If both are, no figure is drawn.
    """
    if report is None and output_directory is None:
        return
    page = make_analysis_page(analysis)
    if output_directory is not None:
        write_analysis_files(analysis, output_directory, figure_format)
    if report:
        page.write(report)
    if output_directory is not None:
        page.write(output_directory / "report.html")
