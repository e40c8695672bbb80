"""Fei-Fei (2005): free descriptions of briefly presented scenes."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from glancelab.analysis.results import Analysis
from glancelab.commands.analysis import analyze
from glancelab.commands.run import run
from glancelab.data.paths import PathLike
from glancelab.studies.behavioural import (
    contains_trials,
    get_required_table,
    make_findings,
    open_design_factory,
)
from glancelab.studies.findings import Findings, Row, make_row
from glancelab.studies.protocol import Settings
from glancelab.studies.scenes import get_published_control
from glancelab.validation.parameters import Count

PUBLISHED_INDOOR_OUTDOOR = 0.905
PUBLISHED_CORRELATIONS = {"any object": 0.30, "inanimate": 0.55, "animate": -0.15, "vehicle": 0.01}


@dataclass(frozen=True)
class GistStudy:
    """Indoor/outdoor accuracy, and correlations between reports of objects and of scenes.

    Parameters
    ----------
    people : int
        The number of simulated observers.
    images : int
        The number of images that each of them describes.
    """

    QUICK: ClassVar[Settings] = {"people": 7, "images": 21}

    people: Count = 22
    images: Count = 90

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Analyze the trials in `data`, or simulate observers on its images."""
        if data is not None and contains_trials(data):
            analysis = analyze(data, seed=seed)
        else:
            # The analysis reads the images, so it runs before the temporary ones are deleted.
            with open_design_factory(data, seed) as make_design:
                design = make_design("gist", count=self.images)
                trials = run(design, "simulated", settings={"people": self.people}, seed=seed)
                analysis = analyze(trials, seed=seed)
        reports = get_required_table(
            analysis, "indoor or outdoor", "descriptions scored as indoor or outdoor"
        )
        rows = [
            _make_accuracy_row(reports),
            *_make_control_rows(analysis),
            *_make_correlation_rows(analysis),
        ]
        remarks = []
        brief_reports = reports[reports["duration_ms"] < 107]
        if len(brief_reports):
            remarks.append(
                "The thesis found a bias towards outdoor below 107 ms. Here, below 107 ms, "
                f"{brief_reports['reported_outdoor'].mean():.0%} of descriptions say outdoor and "
                f"{brief_reports['reported_indoor'].mean():.0%} indoor."
            )
        remarks.append(
            "It also found that shape leads meaning at 27 to 40 ms, and that general beats "
            "specific for objects but hardly for scenes; the report has those tests."
        )
        title = "What is seen in a glance (Fei-Fei 2005)"
        return make_findings("gist", title, analysis, rows, remarks)


def _make_accuracy_row(reports: pd.DataFrame) -> Row:
    longest = reports[reports["duration_ms"] == reports["duration_ms"].max()]
    is_indoor = longest["truth"] == "indoor"
    accuracies = np.where(is_indoor, longest["reported_indoor"], longest["reported_outdoor"])
    accuracy = float(np.average(accuracies, weights=longest["images"]))
    measure = "Indoor or outdoor, accuracy at the longest duration"
    return Row(measure, PUBLISHED_INDOOR_OUTDOOR, accuracy)


def _make_control_rows(analysis: Analysis) -> list[Row]:
    rows = []
    for record in analysis.tables.get("low-level controls", pd.DataFrame()).to_dict("records"):
        measure = f"Control: {record['cue']}, {record['statistic']}"
        rows.append(make_row(measure, get_published_control(record["cue"]), record, "value"))
    return rows


def _make_correlation_rows(analysis: Analysis) -> list[Row]:
    rows = []
    for record in analysis.tables.get("objects and scenes", pd.DataFrame()).to_dict("records"):
        attribute = record["attribute"].split("/")[-1]
        durations = record["durations"]
        published = None if durations == "longest" else PUBLISHED_CORRELATIONS.get(attribute)
        measure = f"Correlation with the scene, {durations}: {attribute}"
        rows.append(make_row(measure, published, record, "r", unit=""))
    return rows
