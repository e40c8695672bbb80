"""The low-level indoor/outdoor controls of Fei-Fei (2005, section 7.2.1)."""

from typing import TypedDict

import numpy as np

from glancelab.compute.seeds import make_rng
from glancelab.data.image_records import ImageRecord
from glancelab.evaluation.duplicates import group_duplicates
from glancelab.evaluation.splits import assign_folds
from glancelab.models.classifiers.linear import learn_templates
from glancelab.models.spectrum import SpectrumModel
from glancelab.stats.accuracy import compute_accuracy_interval
from glancelab.stats.roc import compute_roc

_REPEAT_COUNT = 10


class ControlScore(TypedDict):
    """One ROC statistic of one cue, with its 95% confidence interval."""

    cue: str
    statistic: str
    value: float
    low: float
    high: float


def score_low_level_controls(
    records: list[ImageRecord], is_outdoor: np.ndarray, seed: int
) -> list[ControlScore]:
    """Score the spectrum and sky cues by repeated two-fold cross-validation."""
    duplicates = group_duplicates(records)
    rows = []
    for cue in ("power", "log-power", "sky"):
        vectors = SpectrumModel().set_params(cue=cue).fit_transform(records)
        curves = []
        for repeat in range(_REPEAT_COUNT):
            folds = assign_folds(is_outdoor, duplicates, 2, make_rng(seed, "halves", repeat))
            for training_fold in (0, 1):
                is_training = folds == training_fold
                is_test = ~is_training
                if cue == "sky":
                    scores = vectors[is_test, 0]
                else:
                    templates = learn_templates(vectors[is_training], is_outdoor[is_training])
                    indoor_scores, outdoor_scores = templates.compute_scores(vectors[is_test]).T
                    scores = outdoor_scores / np.maximum(indoor_scores, 1e-9)
                curves.append(compute_roc(is_outdoor[is_test], scores))
        statistics = {
            "ROC area": [curve.area for curve in curves],
            "1 − equal error": [curve.equal_error_accuracy for curve in curves],
        }
        for statistic, values in statistics.items():
            mean = float(np.mean(values))
            low, high = compute_accuracy_interval(values, np.bincount(is_outdoor))
            rows.append(ControlScore(cue=cue, statistic=statistic, value=mean, low=low, high=high))
    return rows
