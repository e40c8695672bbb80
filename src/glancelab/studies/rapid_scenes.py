"""Renninger (2003): a texture model against people's categorisation of brief, masked scenes."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from glancelab.analysis import equivalent_exposure, measures
from glancelab.analysis.results import AnalysisBuilder
from glancelab.analysis.selection import get_column, select_scored_trials
from glancelab.commands.analysis import compare, read_trials
from glancelab.commands.run import run
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.studies.behavioural import contains_trials, make_findings, open_design_factory
from glancelab.studies.findings import Findings, Row, make_row
from glancelab.studies.protocol import ModelSetting, Settings
from glancelab.studies.scenes import INDOOR, NATURAL, OUTDOOR, normalize_scene_name
from glancelab.validation.options import format_option
from glancelab.validation.parameters import Count

# People's accuracy, by duration in milliseconds.
PUBLISHED_ACCURACY = {69: 0.9}
SUPERORDINATE_CLASSES = (
    dict.fromkeys((*OUTDOOR, "city", "farm", "industrial"), "man-made outdoor")
    | dict.fromkeys((*NATURAL, "beach", "grass", "gravel", "moon"), "natural")
    | dict.fromkeys((*INDOOR, "bathroom", "store"), "indoor")
)


@dataclass(frozen=True)
class RapidScenesStudy:
    """Accuracy by duration, and the duration at which people equal the model.

    Parameters
    ----------
    model : str or estimator
        The model observer.
    people : int
        The number of simulated observers.
    images : int
        The number of images per class in the simulated experiment.
    draws : int
        The number of bootstrap samples.
    """

    QUICK: ClassVar[Settings] = {"people": 8, "images": 6, "draws": 200}

    model: ModelSetting = "textons"
    people: Count = 48
    images: Count = 20
    draws: Count = 2000

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Analyze the trials in `data`, or simulate observers on its images."""
        trials = self._collect_trials(data, seed)
        builder = AnalysisBuilder.from_analysis(compare(trials, draws=self.draws, seed=seed))
        scored_trials = add_category_levels(select_scored_trials(trials))
        by_category = measures.accuracy(scored_trials, ["truth", "duration_ms"])
        builder.add_table("accuracy by category", by_category, "At the basic level.")
        caption = "A distinction is basic where a foil is of the target's own superordinate class."
        for column in ("superordinate", "distinction"):
            table = measures.accuracy(scored_trials, [column, "duration_ms"])
            builder.add_table(f"accuracy by {column}", table, caption)
        rows = [
            *_make_accuracy_rows(scored_trials),
            *self._make_exposure_rows(scored_trials, seed),
            *_make_correlation_rows(by_category),
        ]
        remarks = [
            "Renninger's texture model was like her 48 people at 37 to 50 ms; they came near "
            "90% at 69."
        ]
        title = "Scenes as textures (Renninger 2003)"
        return make_findings("rapid-scenes", title, builder.build(), rows, remarks)

    def _collect_trials(self, data: PathLike | None, seed: int) -> pd.DataFrame:
        """Return the trials of the people or simulated observers, and of the model."""
        if data is None or not contains_trials(data):
            with open_design_factory(data, seed) as make_design:
                design = make_design("masked-choice", images_a_class=self.images)
                simulated = run(design, "simulated", settings={"people": self.people}, seed=seed)
                return read_trials([simulated, run(design, self.model, seed=seed)])
        trials = read_trials(data)
        if Path(data).suffix.lower() == ".toml":
            return read_trials([trials, run(data, self.model, seed=seed)])
        if not (trials["observer_kind"] == "model").any():
            raise GlancelabError(
                "rapid-scenes needs the model's answers too: give the experiment file as "
                f"{format_option('data')}, or put the CSV from `glancelab run` in the directory."
            )
        return trials

    def _make_exposure_rows(self, trials: pd.DataFrame, seed: int) -> list[Row]:
        rows = []
        for level, level_trials in [("all", trials), *trials.groupby("distinction")]:
            exposures = equivalent_exposure(level_trials, draws=self.draws, seed=seed)
            for record in exposures.to_dict("records"):
                measure = f"Equivalent exposure of {record['model']}, {level} distinctions"
                rows.append(make_row(measure, None, record, "ms", unit="ms"))
        return rows


def _get_superordinate(label: str) -> str:
    return SUPERORDINATE_CLASSES.get(normalize_scene_name(label), "other")


def add_category_levels(trials: pd.DataFrame) -> pd.DataFrame:
    """Add each target's `superordinate` class, and the level of the trial's `distinction`."""
    has_durations = get_column(trials, "duration_ms").notna().any()
    has_choices = get_column(trials, "choices").notna().all()
    if not (has_durations and has_choices):
        raise GlancelabError("rapid-scenes needs masked-choice trials, with durations and choices.")
    targets = trials["truth"].map(
        {label: _get_superordinate(label) for label in trials["truth"].unique()}
    )
    superordinates_by_choices = {
        choices: [_get_superordinate(label) for label in choices.split("|")]
        for choices in trials["choices"].unique()
    }
    # A distinction is superordinate if no foil is in the target's superordinate class.
    distinctions = [
        "superordinate" if superordinates_by_choices[choices].count(target) == 1 else "basic"
        for choices, target in zip(trials["choices"], targets, strict=True)
    ]
    return trials.assign(superordinate=targets, distinction=distinctions)


def _make_accuracy_rows(trials: pd.DataFrame) -> list[Row]:
    rows = []
    for record in measures.accuracy(trials, "duration_ms").to_dict("records"):
        duration = record["duration_ms"]
        measure = record["group"] if np.isnan(duration) else f"{record['group']} at {duration:g} ms"
        rows.append(make_row(measure, PUBLISHED_ACCURACY.get(duration), record, "accuracy"))
    return rows


def _make_correlation_rows(by_category: pd.DataFrame) -> list[Row]:
    """Correlate each model's category accuracies with people's at each duration."""
    # Columns are (group, duration); a model has no duration, which is coded as 0.
    durations = by_category["duration_ms"].fillna(0)
    accuracies = by_category.pivot_table("accuracy", "truth", ["group", durations])
    model_columns = [column for column in accuracies if column[1] == 0]
    timed_columns = [column for column in accuracies if column[1] > 0]
    rows = []
    for model, people in product(model_columns, timed_columns):
        measure = f"Over categories, r of {model[0]} with {people[0]} at {people[1]:g} ms"
        if accuracies[[model, people]].std().gt(1e-9).all():
            correlation = accuracies[model].corr(accuracies[people])
            rows.append(make_row(measure, None, {"r": correlation}, "r", unit=""))
        else:
            rows.append(Row(measure, None, None, unit="", undefined="accuracy does not vary"))
    return rows
