"""Detection scores that are comparable across categories and box sizes.

ln R treats parts as independent given the background. In photographs they are not: a texture or a
horizon repeats one appearance at every part, so a category with uniform parts scores high on
clutter. A logistic regression, fitted by scripts/fit_detection_calibration.py, corrects for that.
"""

import json
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from glancelab.models.constellation.encoder import SHIPPED_DIRECTORY

type StructureKind = Literal["ordered", "star"]

CALIBRATION_PATH = SHIPPED_DIRECTORY / "calibration.json"
_EPSILON = 1e-9


@dataclass(frozen=True, eq=False)
class Candidates:
    """One category's candidate boxes in one image.

    `bounds` has rows (x, y, width, height) within the image, and `area_fractions` their areas
    relative to it. `appearances` are those of the matched regions, and `means` those that the
    category expects; both have the shape (boxes, parts, dimensions).
    """

    category_index: int
    bounds: np.ndarray
    area_fractions: np.ndarray
    log_ratios: np.ndarray
    appearances: np.ndarray
    means: np.ndarray


def _compute_cosines(
    first: np.ndarray, second: np.ndarray, axis: int | tuple[int, int]
) -> np.ndarray:
    squared_norms = np.sum(first**2, axis) * np.sum(second**2, axis)
    return np.sum(first * second, axis) / np.sqrt(squared_norms + _EPSILON)


def _compute_uniformity(appearances: np.ndarray) -> np.ndarray:
    """Return the norm of the mean over parts, relative to the parts' RMS norm: from 0 to 1."""
    common_energy = np.mean(appearances.mean(axis=1) ** 2, axis=1)
    return np.sqrt(common_energy / (np.mean(appearances**2, axis=(1, 2)) + _EPSILON))


def compute_predictors(candidates: Candidates) -> dict[str, np.ndarray]:
    """Return the regression's predictors by name, each with one value per box."""
    appearances = candidates.appearances
    means = candidates.means
    log_ratios = candidates.log_ratios / means.shape[1]
    box_uniformity = _compute_uniformity(appearances)
    category_uniformity = _compute_uniformity(means)
    layout_cosines = _compute_cosines(
        appearances - appearances.mean(axis=1, keepdims=True),
        means - means.mean(axis=1, keepdims=True),
        axis=(1, 2),
    )
    return {
        "intercept": np.ones(len(means)),
        "log_ratio_per_part": log_ratios,
        "box_uniformity": box_uniformity,
        "category_uniformity": category_uniformity,
        "uniformity_mismatch": (box_uniformity - category_uniformity) ** 2,
        "layout_cosine": layout_cosines,
        "part_cosine_deviation": _compute_cosines(appearances, means, axis=2).std(axis=1),
        "area_fraction": candidates.area_fractions,
        # A texture matches at every size, so its box depends more on the prior of sizes.
        "area_times_uniformity": candidates.area_fractions * category_uniformity,
    }


def compute_log_priors(candidates: Candidates, category_count: int) -> np.ndarray:
    """Return each box's log prior, which is equal in total for each category and each box size."""
    return np.log(candidates.area_fractions / category_count)


@cache
def load_coefficients(kind: StructureKind) -> dict[str, float]:
    """Return the shipped coefficient of each predictor."""
    return json.loads(CALIBRATION_PATH.read_text("utf-8"))[kind]


def compute_calibrated_scores(
    candidates: Candidates, coefficients: dict[str, float], category_count: int
) -> np.ndarray:
    """Return each box's log odds of being an instance, relative to the detection threshold."""
    scores = compute_log_priors(candidates, category_count)
    for name, values in compute_predictors(candidates).items():
        scores += coefficients[name] * values
    return scores
