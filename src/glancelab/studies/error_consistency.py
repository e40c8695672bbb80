"""Geirhos et al. (2019, 2020): networks and people make errors on different images."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from glancelab.analysis.results import Analysis
from glancelab.commands.analysis import compare, read_trials
from glancelab.data.image_sets import ImageSet, read_image_set
from glancelab.data.paths import PathLike
from glancelab.data.trial_table import TrainingRegime
from glancelab.errors import GlancelabError
from glancelab.evaluation.duplicates import group_duplicates
from glancelab.models.adapters import (
    clone_with_seed,
    compute_class_scores,
    prepare_inputs,
    resolve_models,
)
from glancelab.models.protocols import Estimator
from glancelab.observers.cross_fitted import FOLD_COUNT
from glancelab.report.studies.error_consistency import make_experiment_sections
from glancelab.studies.findings import Findings, Row, make_row
from glancelab.studies.protocol import ModelSetting, Settings
from glancelab.validation.options import format_option
from glancelab.validation.parameters import Count

# The output of the authors' code on their trial files, by experiment, column and observer.
REFERENCE_VALUES = {
    ("edges", "kappa", "people"): 0.31844,
    ("edges", "kappa", "resnet50"): 0.03626,
    ("edges", "accuracy", "people"): 0.87125,
    ("edges", "accuracy", "resnet50"): 0.1375,
    ("cue-conflict", "kappa", "people"): 0.33105,
    ("cue-conflict", "kappa", "resnet50"): 0.06800,
    ("cue-conflict", "shape_bias", "people"): 0.9587,
    ("cue-conflict", "shape_bias", "resnet50"): 0.2139,
    ("cue-conflict", "shape_bias", "resnet50-trained-on-SIN"): 0.8137,
}
_TABLE_BY_COLUMN = {
    "kappa": "error consistency",
    "accuracy": "accuracy",
    "shape_bias": "shape bias",
}


@dataclass(frozen=True)
class ErrorConsistencyStudy:
    """Error consistency, accuracy and shape bias in the published trials.

    Parameters
    ----------
    models : str, estimator or tuple
        Our models, which are cross-fitted on the edge stimuli.
    model_settings : dict
        Their parameters, as `MODEL.KEY`.
    draws : int
        The number of bootstrap samples.
    """

    QUICK: ClassVar[Settings] = {"models": "spectrum", "draws": 200}

    models: ModelSetting = ("fisher", "hmax", "textons")
    model_settings: dict[str, object] = field(default_factory=dict)
    draws: Count = 2000

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Compare the observers in the subdirectories `edges` and `cue-conflict` of `data`."""
        analyses = {}
        for directory in _find_experiments(data):
            model_trials = []
            if (directory / "stimuli").is_dir():
                model_trials = self._run_models(read_image_set(directory / "stimuli"), seed)
            tables = [read_trials(directory), *model_trials]
            analyses[directory.name] = compare(tables, draws=self.draws, seed=seed)
        rows = [row for name, analysis in analyses.items() for row in _make_rows(name, analysis)]
        remarks = [
            "Our models learn from the other four fifths of the edge drawings; the published "
            "networks and the people had seen none. Their accuracies are not comparable.",
            "The reference values are for these trial files; the paper's shape biases differ "
            "a little.",
        ]
        make_sections = partial(make_experiment_sections, analyses)
        summary = (
            f"People's and networks' published trials; {self.draws:,} bootstrap draws; seed {seed}."
        )
        title = "Error consistency (Geirhos et al. 2020)"
        return Findings("error-consistency", title, summary, rows, remarks, make_sections)

    def _run_models(self, images: ImageSet, seed: int) -> list[pd.DataFrame]:
        """Return one trial table per model."""
        tables = []
        for name, model in resolve_models(self.models, self.model_settings).items():
            responses = _predict_cross_fitted(model, images, seed)
            columns = {
                "stimulus": [Path(record.name).name for record in images.images],
                "truth": images.labels,
                "response": responses,
                "correct": responses == images.labels,
                "regime": TrainingRegime.CROSS_FITTED.value,
                "source_file": [record.name for record in images.images],
            }
            tables.append(pd.DataFrame(columns).assign(observer=name, observer_kind="model"))
        return tables


def _find_experiments(data: PathLike | None) -> list[Path]:
    candidates = [] if data is None else [Path(data, "edges"), Path(data, "cue-conflict")]
    directories = [directory for directory in candidates if directory.is_dir()]
    if not directories:
        raise GlancelabError(
            f"error-consistency needs {format_option('data')}: a directory whose subdirectories "
            "edges and cue-conflict hold the trial files of the model-vs-human project (and "
            "edges/stimuli, for our models)."
        )
    return directories


def _predict_cross_fitted(unfitted: Estimator, images: ImageSet, seed: int) -> np.ndarray:
    """Label each image with a model that is trained on the other folds.

    Duplicate groups are assigned to the folds round-robin, in the order of their first images.
    """
    group_indices, _ = pd.factorize(group_duplicates(images.images))
    folds = group_indices % FOLD_COUNT
    predictions = np.empty(len(images), object)
    for fold in np.unique(folds):
        is_test = folds == fold
        training = images.select_rows(np.flatnonzero(~is_test))
        test = images.select_rows(np.flatnonzero(is_test))
        model = clone_with_seed(unfitted, seed)
        model.fit(prepare_inputs(model, training.images), training.labels)
        scores = compute_class_scores(model, test.images, images.classes)
        predictions[is_test] = images.classes[scores.argmax(axis=1)]
    return predictions


def _make_rows(experiment: str, analysis: Analysis) -> list[Row]:
    rows = []
    for column, table_name in _TABLE_BY_COLUMN.items():
        unit = "" if column == "kappa" else "%"
        for record in analysis.tables.get(table_name, pd.DataFrame()).to_dict("records"):
            observer = record.get("observer") or record["group"]
            published = REFERENCE_VALUES.get((experiment, column, observer))
            measure = f"{experiment}, {table_name}: {observer}"
            rows.append(make_row(measure, published, record, column, unit))
    return rows
