"""Renninger (2003): the parts into which people divide shapes."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from glancelab.analysis.results import Analysis
from glancelab.commands.parts import score_methods
from glancelab.compute.workers import parallel_map
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.report.analysis import make_analysis_sections
from glancelab.shape.part_annotations import read_annotated_shapes
from glancelab.shape.parts import METHODS
from glancelab.studies.findings import Findings, Row, make_row
from glancelab.studies.protocol import Settings, find_data_directory
from glancelab.validation.options import format_option
from glancelab.validation.parameters import Count

PUBLISHED_F = {"people": 0.84, "convexity": 0.81}


@dataclass(frozen=True)
class PartsStudy:
    """The agreement of each decomposition method with people's parts.

    Parameters
    ----------
    shapes : int
        The maximum number of shapes per class.
    """

    QUICK: ClassVar[Settings] = {"shapes": 1}

    shapes: Count = 1000

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Score the methods on the JSON files in `data`, one per class."""
        shapes_by_class = parallel_map(read_annotated_shapes, _find_class_files(data), "Reading")
        classes = [shapes[: self.shapes] for shapes in shapes_by_class]
        all_shapes = [shape for shapes in classes for shape in shapes]
        # The thresholds of the first two methods were tuned on the earlier half of the classes.
        held_out_shapes = [shape for shapes in classes[len(classes) // 2 :] for shape in shapes]
        analysis = score_methods(all_shapes, METHODS, seed)
        held_out_analysis = score_methods(held_out_shapes, METHODS[:2], seed)
        rows = _make_rows(analysis, "all classes") + _make_rows(held_out_analysis, "the later half")
        remarks = [
            "Her figures are for 88 other outlines and other people, and have no baseline "
            "without cuts.",
            "The thresholds of `learned` and `convexity` were chosen on the earlier half of the "
            "classes, by name. Her own method's details are lost.",
        ]
        title = "The parts that people see (Renninger 2003)"
        return Findings(
            "parts",
            title,
            analysis.methods,
            rows,
            remarks,
            lambda: make_analysis_sections(analysis)[:1],
        )


def _find_class_files(data: PathLike | None) -> list[Path]:
    files = [] if data is None else list(find_data_directory(data, "shape-parts").glob("*.json"))
    if not files:
        raise GlancelabError(
            f"parts needs {format_option('data')}: a directory with the JSON files of Carlier et "
            "al.'s shapes and people's parts."
        )
    return sorted(files, key=lambda file: file.stem.lower())


def _make_rows(analysis: Analysis, subset_name: str) -> list[Row]:
    rows = []
    for record in analysis["agreement"].to_dict("records"):
        method = record["method"]
        measure = f"Median F, {subset_name}: {method}"
        row = make_row(measure, PUBLISHED_F.get(method), record, "F", unit="")
        rows.append(replace(row, comparable=False))
    return rows
