"""Scoring a model's bounding boxes against annotations, and exporting them as COCO results."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np

from glancelab.compute.context import issue_warning
from glancelab.data.annotations import Annotations
from glancelab.data.annotations.validation import transform_bounds
from glancelab.data.boxes import Boxes
from glancelab.data.image_records import ImageRecord
from glancelab.errors import GlancelabError, format_count
from glancelab.evaluation.duplicates import find_duplicates
from glancelab.models.base import ImageModel
from glancelab.models.detector.scoring import (
    Ranking,
    make_overlap_criterion,
    match_by_ellipse,
    rank_detections,
)

_COCO_OVERLAP_THRESHOLDS = np.linspace(0.5, 0.95, 10)


class DetectionScores(TypedDict):
    """The scores of one class; `Detections` documents the keys."""

    label: str
    objects: int
    ap: float
    ap50: float
    uiuc_equal_error_recall: float


def _resolve_paths(records: Sequence[ImageRecord]) -> list[Path]:
    return [Path(record.name).resolve() for record in records]


def _select_scorable_images(
    model: ImageModel,
    records: list[ImageRecord],
    detections: Sequence[Boxes],
    annotations: Annotations,
) -> tuple[list[Boxes], list[Boxes]]:
    """Return the detections and truth of the annotated images that were not used in training."""
    truth_by_path = dict(zip(annotations.files, annotations.boxes, strict=True))
    paths = _resolve_paths(records)
    is_unseen = ~find_duplicates(records, model.training_signatures_)
    rows = [row for row, path in enumerate(paths) if path in truth_by_path and is_unseen[row]]
    cause = f"the model learned from them or their copies, or {annotations.name} does not list them"
    if not rows:
        raise GlancelabError(f"None of these images can be scored: {cause}.")
    if len(rows) < len(records):
        issue_warning(
            f"The scores leave out {format_count(len(records) - len(rows), 'image')}: {cause}."
        )
    return [detections[row] for row in rows], [truth_by_path[paths[row]] for row in rows]


def score_detections(
    model: ImageModel,
    records: list[ImageRecord],
    detections: Sequence[Boxes],
    annotations: Annotations,
) -> tuple[list[DetectionScores], dict[str, Ranking]]:
    """Return each class's scores, and its ranking at an intersection over union of 0.5."""
    detections, truth = _select_scorable_images(model, records, detections, annotations)
    objects = Boxes.from_parts(truth)
    annotated_labels = set(objects.labels[objects.scores > 0])
    labels = sorted(annotated_labels & set(model.classes_.tolist()))
    if not labels:
        raise GlancelabError(
            f"{annotations.name} has none of the model's classes in these images, "
            f"only {sorted(annotated_labels)}."
        )
    scores = []
    curves = {}
    for label in labels:
        rankings = [
            rank_detections(detections, truth, label, make_overlap_criterion(min_overlap))
            for min_overlap in _COCO_OVERLAP_THRESHOLDS
        ]
        uiuc_ranking = rank_detections(detections, truth, label, match_by_ellipse)
        curves[label] = rankings[0]
        scores.append(
            DetectionScores(
                label=label,
                objects=rankings[0].object_count,
                ap=float(np.mean([ranked.average_precision for ranked in rankings])),
                ap50=rankings[0].average_precision,
                uiuc_equal_error_recall=uiuc_ranking.equal_error_recall,
            )
        )
    return scores, curves


def make_coco_results(
    model: ImageModel,
    records: list[ImageRecord],
    detections: Sequence[Boxes],
    annotations: Annotations | None,
) -> list[dict[str, object]]:
    """Return COCO results, in the ids and coordinates of COCO `annotations`, or with ids from 1."""
    paths = _resolve_paths(records)
    image_ids = (annotations and annotations.image_ids) or {
        path: image_id for image_id, path in enumerate(paths, 1)
    }
    category_ids = (annotations and annotations.category_ids) or {
        label: category_id for category_id, label in enumerate(model.classes_.tolist(), 1)
    }
    transforms = annotations.transforms if annotations and annotations.image_ids else {}
    results: list[dict[str, object]] = []
    for path, boxes in zip(paths, detections, strict=True):
        if path not in image_ids:
            continue
        image_bounds = boxes.bounds
        if path in transforms:
            image_bounds = transform_bounds(image_bounds, np.linalg.inv(transforms[path]))
        results += [
            {
                "image_id": image_ids[path],
                "file_name": path.name,
                "category_id": category_ids[label],
                "category": label,
                "bbox": bounds.tolist(),
                "score": float(score),
            }
            for bounds, label, score in zip(image_bounds, boxes.labels, boxes.scores, strict=True)
            if label in category_ids
        ]
    return results
