"""The command that detects objects in images."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import Any

import numpy as np
lazy import pandas as pd

from glancelab.compute.devices import use_device
from glancelab.compute.workers import map_chunks, use_workers
from glancelab.data import output_kinds
from glancelab.data.annotations import Annotations, read_annotations
from glancelab.data.boxes import Boxes
from glancelab.data.directories import gather_images
from glancelab.data.figures import LazyFigures, bind_plot
from glancelab.data.image_records import ImageRecord, Images
from glancelab.data.images import read_image, write_image
from glancelab.data.outputs import check_outputs, write_text
from glancelab.data.paths import PathLike, make_distinct_names, name_drawings
from glancelab.errors import GlancelabError
from glancelab.evaluation.detection_metrics import (
    DetectionScores,
    make_coco_results,
    score_detections,
)
from glancelab.models.base import ImageModel
from glancelab.models.detector.scoring import MAX_SCORED_DETECTIONS, Ranking
from glancelab.models.registry import load
from glancelab.models.sliding_window import classify_segments, locate_objects
from glancelab.validation.options import format_option
lazy from glancelab.report.boxes import draw_boxes, make_detections_page


@dataclass(frozen=True, eq=False, repr=False)
class Detections:
    """The result of `detect`.

    Attributes
    ----------
    images : list of ImageRecord
        The images that were searched.
    boxes : list of Boxes
        Each image's boxes, best first.
    scores : list of dict
        With `truth`, one entry per class: `label`; `objects`, the number of annotated objects;
        `ap`, COCO's average precision over the overlap thresholds 0.5 to 0.95; `ap50`, that at
        0.5; and `uiuc_equal_error_recall`, the recall at equal error by the UIUC protocol.
    curves : dict of str to Ranking
        With `truth`, each class's `precision` and `recall` arrays at an overlap of 0.5.
    """

    images: list[ImageRecord]
    boxes: list[Boxes]
    scores: list[DetectionScores] = field(default_factory=list)
    curves: dict[str, Ranking] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON document of the command.

        Returns
        -------
        dict
            `results`, with the `image` and `boxes` of each image, and `scores` if there are any.
        """
        results = [
            {"image": record.name, "boxes": boxes.to_records()}
            for record, boxes in zip(self.images, self.boxes, strict=True)
        ]
        return {"results": results} | ({"scores": self.scores} if self.scores else {})

    @property
    def table(self) -> pd.DataFrame:
        """One row per box: `image`, `x`, `y`, `width`, `height` (in pixels), `label`, `score`."""
        rows = [
            {"image": result["image"]} | box
            for result in self.to_dict()["results"]
            for box in result["boxes"]
        ]
        return pd.DataFrame(rows, columns=["image", "x", "y", "width", "height", "label", "score"])

    @cached_property
    def figures(self) -> LazyFigures:
        """The Matplotlib figures: "precision and recall" with `truth`, and each "boxes: IMAGE"."""
        plots = {}
        if self.curves:
            plots["precision and recall"] = bind_plot("plot_precision_recall", self.curves)
        names = make_distinct_names(PurePath(record.name).name for record in self.images)
        for name, record, boxes in zip(names, self.images, self.boxes, strict=True):
            plots[f"boxes: {name}"] = bind_plot("plot_boxes", record, boxes)
        return LazyFigures(plots)

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return self.table._repr_html_() + self.figures._repr_html_()


def detect(
    model: ImageModel | PathLike,
    images: Images | PathLike,
    *,
    top: int | None = None,
    segments: bool = False,
    truth: PathLike | Annotations | None = None,
    draw: PathLike | None = None,
    coco: PathLike | None = None,
    report: PathLike | None = None,
    skip_bad: bool = False,
    jobs: int | None = None,
    device: str | None = None,
) -> Detections:
    """Detect the classes of a model in images.

    `detector` and `constellation` have their own procedures; the scores of `constellation` are
    calibrated, so that they are comparable across classes. Any other model classifies sliding
    windows.

    Parameters
    ----------
    model : ImageModel or path
        A fitted model, or a model file.
    images : path, or sequence of paths, arrays or PIL images
        The images to search. A directory stands for the images in it.
    top : int, optional
        Return this many boxes per image, whatever their scores. By default, the boxes that score
        above 0 are returned.
    segments : bool
        Classify bottom-up segments in place of windows, which gives masks.
    truth : path or Annotations, optional
        Annotations to score against. Training images and their duplicates are not scored.
    draw : path, optional
        A directory for a drawing of each image's boxes and, with `segments`, its mask.
    coco : path, optional
        A JSON file for the boxes in COCO's results format. With `truth`, it holds each image's
        best 100 boxes.
    report : path, optional
        An HTML file for the report.
    skip_bad : bool
        Skip unreadable images and invalid annotations with a warning, in place of an error.
    jobs : int, optional
        The number of worker threads. By default, all cores are used.
    device : str, optional
        The PyTorch device for models that can use one, such as "cuda".

    Returns
    -------
    Detections
        Each image's boxes and, with `truth`, each class's scores.

    Examples
    --------
    >>> model = gl.learn("photos", model="spectrum")
    >>> detections = gl.detect(model, ["photos/level/0.png"], top=1)
    >>> detections.table["label"].tolist()
    ['level']
    """
    if top is not None and top < 1:
        raise GlancelabError(f"{format_option('top')} must be 1 or more; got {top}.")
    fitted = model if isinstance(model, ImageModel) else load(model)
    check_outputs(
        (coco, output_kinds.DETECTIONS), (report, output_kinds.REPORT), inputs=[model, truth]
    )
    with use_workers(jobs), use_device(device):
        if truth is None or isinstance(truth, Annotations):
            annotations = truth
        else:
            annotations = read_annotations(truth, skip_bad=skip_bad)
        records = gather_images(images, skip_bad=skip_bad)
        names = [record.name for record in records]
        box_paths = name_drawings(draw, names, "boxes")
        mask_paths = name_drawings(draw, names, "mask") if segments else []
        check_outputs(*((path, output_kinds.IMAGE) for path in box_paths + mask_paths))
        min_score = 0.0 if top is None and annotations is None else -np.inf

        def process_image(rows: slice) -> tuple[Boxes, Boxes]:
            """Return the boxes to report, and those to score."""
            row = rows.start
            pixels = read_image(records[row].source)
            mask = None
            if segments:
                boxes, mask = classify_segments(fitted, pixels)
            else:
                boxes = locate_objects(fitted, pixels, min_score)
            selected = boxes[boxes.scores > 0] if top is None else boxes[:top]
            if draw is not None:
                if mask is not None:
                    mask[mask > len(selected)] = 0
                    write_image(mask_paths[row], mask)
                write_image(box_paths[row], draw_boxes(pixels, selected, mask))
            return selected, boxes[:MAX_SCORED_DETECTIONS]

        outputs = map_chunks(process_image, len(records), 1, "Detecting")
        reported, scored = zip(*outputs, strict=True)
        if annotations:
            scores, curves = score_detections(fitted, records, scored, annotations)
            result = Detections(records, list(reported), scores, curves)
        else:
            result = Detections(records, list(reported))
        if coco is not None:
            exported = scored if annotations else reported
            coco_results = make_coco_results(fitted, records, exported, annotations)
            write_text(coco, json.dumps(coco_results), output_kinds.DETECTIONS)
        if report is not None:
            make_detections_page(records, result.boxes, result.scores, result.curves).write(report)
    return result
