"""Mutch and Lowe (2008): HMAX on Caltech-101, before and after their refinements."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, cast, get_args

import numpy as np

from glancelab.data.image_sets import read_image_set
from glancelab.data.paths import PathLike
from glancelab.evaluation.classification_protocol import evaluate_models
from glancelab.models.hmax.model import HmaxModel
from glancelab.report.evaluation import make_evaluation_page
from glancelab.report.page import Section
from glancelab.studies.findings import Findings, Row
from glancelab.studies.protocol import Settings
from glancelab.validation.parameters import Count, Counts, Fraction

_Preset = Literal["base", "standard", "final"]
# Accuracy by preset and training images per class.
PUBLISHED = {("final", 15): 0.51, ("final", 30): 0.56}


@dataclass(frozen=True)
class HmaxObjectsStudy:
    """The accuracy of three HMAX presets on object categories.

    Parameters
    ----------
    train : int or tuple of int
        Training images per class.
    test : int
        The maximum number of test images per class.
    repeats : int
        The number of random splits.
    features : float
        The number of prototypes, as a fraction of the published number.
    """

    QUICK: ClassVar[Settings] = {"train": (2, 5), "test": 3, "repeats": 1, "features": 0.1}

    train: Counts = (15, 30)
    test: Count = 100
    repeats: Count = 3
    features: Fraction = 1.0

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Evaluate on the class directories in `data`; by default, on Caltech-101."""
        images = read_image_set(data or "caltech101")
        models = {preset: self._make_model(preset) for preset in get_args(_Preset)}
        # Each size has its own splits, so a smaller training set leaves more test images.
        evaluations = [
            evaluate_models(
                images, models, train=[size], test=self.test, repeats=self.repeats, seed=seed
            )
            for size in np.unique(self.train).tolist()
        ]
        is_comparable = len(images.classes) in (101, 102) and self.features == 1
        rows = [
            Row(
                f"{result.model}, {result.train} per class",
                PUBLISHED.get((result.model, result.train)),
                result.accuracy,
                result.interval,
                is_comparable,
            )
            for evaluation in evaluations
            for result in evaluation.results
        ]
        summary = (
            f"{len(images):,} images of {len(images.classes)} classes (the whole set has 8,677 of "
            f"101); up to {self.test} test images per class; splits: {self.repeats}; seed {seed}."
        )
        remarks = [
            "`standard`, our default, is the final model without its selection of 1,500 features "
            "from 12,000, and with one SVM per class instead of one per pair.",
            "The published figures are those of the 2006 paper's final model, as later "
            "comparisons on Caltech-101 quote them.",
        ]

        def make_sections() -> list[Section]:
            results = [result for evaluation in evaluations for result in evaluation.results]
            return make_evaluation_page(replace(evaluations[-1], results=results)).sections

        title = "HMAX on Caltech-101 (Mutch and Lowe 2008)"
        return Findings("hmax-objects", title, summary, rows, remarks, make_sections)

    def _make_model(self, preset: _Preset) -> HmaxModel:
        defaults = HmaxModel(preset=preset).get_effective_params()
        prototype_count = int(cast(int, defaults["prototypes"]) * self.features)
        selected_count = int(cast(int, defaults["select"]) * self.features)
        return HmaxModel(preset=preset, prototypes=max(prototype_count, 1), select=selected_count)
