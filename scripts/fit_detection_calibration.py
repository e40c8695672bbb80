"""Refit the calibration of constellation detections: python -m scripts.fit_detection_calibration.

It reads only the development images of `benchmarks.detection_tasks`: Caltech-101 (Fei-Fei et al.,
CC BY 4.0) and scenes (Fei-Fei and Perona 2005; Oliva and Torralba 2001).
"""

import json
from dataclasses import dataclass

import numpy as np
from scipy import special

from benchmarks.detection_tasks import THESIS_CATEGORIES, LabelledImage, make_task
from glancelab.data.boxes import Boxes
from glancelab.models.constellation.calibration import (
    CALIBRATION_PATH,
    Candidates,
    compute_log_priors,
    compute_predictors,
)
from glancelab.models.constellation.instances import propose_instances, select_instances

OTHER_CATEGORIES = [
    ("car_side", "grand_piano", "ketch", "watch"),
    ("butterfly", "laptop", "revolver", "sunflower"),
]
# The categories, and the examples of each, of every model.
TASKS = [(THESIS_CATEGORIES, 1)] * 12 + [(THESIS_CATEGORIES, 5)] * 2
TASKS += [(categories, count) for categories in OTHER_CATEGORIES for count in (1, 1, 5)]
# A score of 0 is the threshold at which an image without objects has this many boxes on average.
FALSE_BOXES_PER_EMPTY_IMAGE = 0.3
_MAX_SIDE = 300
_RIDGE_PENALTY = 1e-3
_NEWTON_STEPS = 25


@dataclass(frozen=True)
class SearchedImage:
    image: LabelledImage
    categories: tuple[str, ...]
    proposals: list[Candidates]


def search_images(preset, tasks):
    searched = []
    for seed, (categories, example_count) in enumerate(tasks):
        model, images = make_task(
            preset, categories, "development", seed, example_count, max_side=_MAX_SIDE
        )
        for image in images:
            proposals = list(propose_instances(model.encoder_, image.grey))
            searched.append(SearchedImage(image, categories, proposals))
    return [entry for entry in searched if entry.proposals]


def label_candidates(entry):
    """Return each candidate's target and weight. Only the best match of the object is positive."""
    boxes = Boxes.from_parts(
        Boxes.from_arrays(part.bounds, part.log_ratios, entry.categories[part.category_index])
        for part in entry.proposals
    )
    is_match = entry.image.match_boxes(boxes)
    is_best = is_match & (boxes.scores == boxes.scores.max(where=is_match, initial=-np.inf))
    return is_best, is_best | ~is_match


def fit_coefficients(searched):
    """Fit the logistic regression by Newton's method, with the log priors as a fixed offset."""
    parts = [(part, len(entry.categories)) for entry in searched for part in entry.proposals]
    tables = [compute_predictors(part) for part, _ in parts]
    design = np.vstack([np.column_stack(list(table.values())) for table in tables])
    offsets = np.concatenate([compute_log_priors(part, count) for part, count in parts])
    targets, weights = np.hstack([label_candidates(entry) for entry in searched])
    coefficients = np.zeros(design.shape[1])
    penalty = _RIDGE_PENALTY * np.eye(len(coefficients))
    for _ in range(_NEWTON_STEPS):
        probabilities = special.expit(design @ coefficients + offsets)
        gradient = design.T @ (weights * (targets - probabilities)) - penalty @ coefficients
        hessian = (design.T * weights * probabilities * (1 - probabilities)) @ design + penalty
        coefficients += np.linalg.solve(hessian, gradient) / 2
    return dict(zip(tables[0], coefficients.tolist(), strict=True))


def fit_calibration(searched):
    """Return the coefficients, with the intercept shifted so that the threshold is 0."""
    coefficients = fit_coefficients(searched)
    false_scores = [
        select_instances(entry.proposals, coefficients, entry.categories, -np.inf).scores
        for entry in searched
        if entry.image.kind == "empty"
    ]
    allowed_count = round(FALSE_BOXES_PER_EMPTY_IMAGE * len(false_scores))
    coefficients["intercept"] -= np.sort(np.concatenate(false_scores))[::-1][allowed_count]
    return {name: round(float(value), 3) for name, value in coefficients.items()}


def main():
    calibration = {
        "ordered": fit_calibration(search_images("thesis", TASKS[::2])),
        "star": fit_calibration(search_images("strong", TASKS)),
    }
    CALIBRATION_PATH.write_text(json.dumps(calibration, indent=2) + "\n", "utf-8")


if __name__ == "__main__":
    main()
