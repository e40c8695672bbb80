"""The figures of the cars study."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from glancelab.data.boxes import Boxes
from glancelab.models.detector.scoring import Ranking
from glancelab.report.boxes import draw_boxes, embed_precision_recall
from glancelab.report.page import Block, Gallery, Section, embed_image

_MAX_GALLERY_SIZE = 12


def make_car_sections(
    curves: Mapping[str, Ranking],
    scenes: Sequence[np.ndarray],
    detections: Sequence[Boxes],
    names: Sequence[str],
) -> list[Section]:
    """Plot `curves`, and show evenly spaced `scenes` with their detections of positive score."""
    examples = []
    for index in range(0, len(scenes), math.ceil(len(scenes) / _MAX_GALLERY_SIZE)):
        boxes = detections[index]
        pixels = draw_boxes(scenes[index], boxes[boxes.scores > 0], sides=(250, 250))
        examples.append(embed_image(pixels, names[index]))
    blocks: list[Block] = [
        embed_precision_recall(curves, "By the data set's own ellipse."),
        Gallery(examples),
    ]
    return [Section("Detections", blocks)]
