"""Renninger (2003): discrimination thresholds in several shape metrics."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pandas as pd

from glancelab.commands.analysis import analyze
from glancelab.commands.experiments import draft_experiment
from glancelab.commands.run import run
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.experiments.file import open_experiment
from glancelab.report.analysis import make_analysis_sections
from glancelab.shape.landmark_files import read_landmarks
from glancelab.shape.procrustes import mean_shape, shape_distance
from glancelab.studies.behavioural import summarize_methods
from glancelab.studies.findings import Findings, Row, make_row
from glancelab.studies.protocol import Settings
from glancelab.validation.options import format_entry
from glancelab.validation.parameters import Count


@dataclass(frozen=True)
class ShapeMetricsStudy:
    """Thresholds in each metric, and our distances beside reference values.

    Parameters
    ----------
    shapes : int
        The number of base shapes that simulated observers are tested on.
    trials : path, optional
        A lab's shape-jnd trials, which replace the simulated observers.
    """

    QUICK: ClassVar[Settings] = {"shapes": 1}

    shapes: Count = 4
    trials: str | Path | None = None

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Analyze the thresholds and, with `data`, the landmarks of gorilla skulls in it."""
        rows = [] if data is None else _compare_gorilla_distances(data)
        analysis = analyze(self.trials or self._simulate_trials(seed))
        if "thresholds by metric" not in analysis.tables:
            raise GlancelabError(f"{self.trials}: these are not trials of shape-jnd.")
        thresholds = analysis["thresholds by metric"].query("metric != 'partial'")
        for record in thresholds.to_dict("records"):
            measure = f"Threshold, {record['condition']}, {record['change']}: {record['metric']}"
            row = make_row(measure, None, record, "threshold", unit="")
            rows.append(row if self.trials else row.as_simulated())
        remarks = [
            "She found thresholds more alike across changes in her Kendall metric than in her "
            "Procrustes one, and only the first rose with rotation. Their exact definitions are "
            "lost. The standard ones are functions of each other, and cannot differ like that."
        ]
        if not self.trials:
            remarks.append(
                "There are no human thresholds to check against. These observers are simulated, "
                "with one threshold that we chose; give your own with "
                f"{format_entry('settings', 'trials', 'FILE')}."
            )
        title = "How unlike two shapes are (Renninger 2003)"
        summary = summarize_methods(analysis)
        return Findings(
            "shape-metrics", title, summary, rows, remarks, lambda: make_analysis_sections(analysis)
        )

    def _simulate_trials(self, seed: int) -> pd.DataFrame:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "shape-jnd.toml"
            settings = {"preset": "published", "shapes": self.shapes}
            design = open_experiment(
                draft_experiment("shape-jnd", path, None, settings, seed), path
            )
            return run(design, "simulated", settings={"people": 4}, seed=seed)


def _compare_gorilla_distances(data: PathLike) -> list[Row]:
    """Compare distances between O'Higgins and Dryden's skulls with the published values."""
    candidates = (Path(data, "landmarks", "gorillas.csv"), Path(data, "gorillas.csv"))
    file = next(filter(Path.is_file, candidates), data)
    skulls = read_landmarks(file)
    females, males = (
        [skull.landmarks for skull in skulls if skull.columns.get("sex", "").lower() == sex]
        for sex in ("female", "male")
    )
    if len(females) < 2 or not males:
        raise GlancelabError(
            f"{file}: expected O'Higgins and Dryden's gorilla skulls, with a column sex."
        )
    means = (mean_shape(females), mean_shape(males))
    comparisons = (
        ("females 1 and 2, Riemannian", 0.06439490, shape_distance(females[0], females[1])),
        ("the sexes' means, Riemannian", 0.05866407, shape_distance(*means)),
        ("the sexes' means, full Procrustes", 0.05863043, shape_distance(*means, "full")),
    )
    return [
        Row(f"Gorillas: {name}", published, measured, unit="")
        for name, published, measured in comparisons
    ]
