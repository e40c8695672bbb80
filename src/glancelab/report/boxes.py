"""Bounding boxes and masks drawn on images, and the report of `detect`."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from statistics import fmean

import numpy as np
from PIL import Image, ImageDraw, ImageFont
lazy from skimage.segmentation import find_boundaries

from glancelab.data.boxes import Boxes
from glancelab.data.figures import bind_plot
from glancelab.data.image_records import ImageRecord
from glancelab.data.images import as_bytes, read_image, rescale_image
from glancelab.errors import format_count
from glancelab.report.number_text import format_percent
from glancelab.report.page import (
    Block,
    EmbeddedFigure,
    EmbeddedImage,
    Page,
    Section,
    Table,
    embed_image,
)
lazy from glancelab.evaluation.detection_metrics import DetectionScores
lazy from glancelab.models.detector.scoring import Ranking

_LABEL_COLOURS = np.array(
    [
        (255, 210, 60),
        (90, 200, 255),
        (110, 235, 130),
        (255, 140, 200),
        (255, 150, 70),
        (190, 160, 255),
    ]
)
_MAX_REPORTED_IMAGES = 60
_THUMBNAIL_SIDE = 330


def _get_label_colours(labels: np.ndarray) -> np.ndarray:
    """Return an RGB row for each label, which is the same in every image and process."""
    hashes = [zlib.crc32(str(label).encode(errors="replace")) for label in labels]
    return _LABEL_COLOURS[[value % len(_LABEL_COLOURS) for value in hashes]]


def _overlay_mask(image: Image.Image, mask: np.ndarray, colours: np.ndarray) -> Image.Image:
    """Tint the pixels where `mask` is n + 1 with `colours[n]`, and outline the segments."""
    mask = np.array(Image.fromarray(mask).resize(image.size, Image.Resampling.NEAREST))
    pixels = np.array(image)
    is_segment = mask > 0
    pixels[is_segment] = 0.65 * pixels[is_segment] + 0.35 * colours[mask[is_segment] - 1]
    pixels[find_boundaries(mask, mode="inner")] = 255
    return Image.fromarray(pixels)


def draw_boxes(
    pixels: np.ndarray,
    boxes: Boxes,
    mask: np.ndarray | None = None,
    sides: tuple[int, int] = (400, 1600),
) -> np.ndarray:
    """Return RGB bytes with labelled `boxes`, or with the segments of `mask` in their place.

    The image is scaled so that its longer side lies within `sides`.
    """
    longer_side = max(pixels.shape[:2])
    scale = np.clip(longer_side, *sides) / longer_side
    image = Image.fromarray(as_bytes(rescale_image(pixels, scale))).convert("RGB")
    colours = _get_label_colours(boxes.labels)
    bounds = boxes.bounds * scale
    text_positions = bounds[:, :2]
    if mask is not None:
        image = _overlay_mask(image, mask, colours)
        text_positions = text_positions + bounds[:, 2:] * (0.3, 0.45)
    canvas = ImageDraw.Draw(image)
    font = ImageFont.load_default(max(12, max(image.size) // 60))
    # The best box is drawn last, on top of the others.
    for row in reversed(range(len(boxes))):
        colour = tuple(colours[row].tolist())
        if mask is None:
            x, y, width, height = bounds[row]
            canvas.rectangle((x, y, x + width, y + height), outline=colour, width=2)
        position = tuple(np.maximum(text_positions[row], 0) + 2)
        text = f"{boxes.labels[row]} {boxes.scores[row]:.2f}"
        canvas.rectangle(canvas.textbbox(position, text, font), fill=colour)
        canvas.text(position, text, (0, 0, 0), font)
    return np.asarray(image)


def make_scores_table(scores: Sequence[DetectionScores]) -> Table:
    """Return a table with one row per class."""
    header = ["Class", "Objects", "AP (COCO)", "AP at 0.5", "Recall at equal error (UIUC)"]
    rows = [
        [
            str(entry["label"]),
            str(entry["objects"]),
            format_percent(entry["ap"]),
            format_percent(entry["ap50"]),
            format_percent(entry["uiuc_equal_error_recall"]),
        ]
        for entry in scores
    ]
    return Table(header, rows)


def embed_precision_recall(curves: Mapping[str, Ranking], caption: str) -> EmbeddedFigure:
    """Plot one precision-recall curve for each entry of `curves`."""
    return EmbeddedFigure(
        "precision and recall", bind_plot("plot_precision_recall", curves), caption
    )


def _embed_thumbnail(record: ImageRecord, boxes: Boxes) -> EmbeddedImage:
    pixels = draw_boxes(read_image(record.source), boxes, sides=(_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    return embed_image(pixels, PurePath(record.name).name)


def _summarize_scores(scores: Sequence[DetectionScores]) -> str:
    ap, ap50 = (
        format_percent(fmean(values))
        for values in ([entry["ap"] for entry in scores], [entry["ap50"] for entry in scores])
    )
    scope = f"For {scores[0]['label']}" if len(scores) == 1 else f"Over {len(scores):,} classes"
    objects = format_count(sum(entry["objects"] for entry in scores), "true object")
    return (
        f"{scope} ({objects}), {'' if len(scores) == 1 else 'mean '}average precision (AP) is "
        f"{ap50} at an intersection over union of 0.5, and {ap} by the COCO protocol."
    )


def make_detections_page(
    records: Sequence[ImageRecord],
    boxes: Sequence[Boxes],
    scores: Sequence[DetectionScores],
    curves: Mapping[str, Ranking],
) -> Page:
    """Return the page with the scores, if there are any, and the first images with their boxes."""
    sections = []
    lead: list[Block] = []
    if scores:
        caption = "Precision and recall at an intersection over union of 0.5."
        lead.append(embed_precision_recall(curves, caption))
        sections.append(Section("Scores against the true boxes", [make_scores_table(scores)]))
    thumbnails = list(map(_embed_thumbnail, records[:_MAX_REPORTED_IMAGES], boxes, strict=False))
    heading = "Images" if len(thumbnails) == len(records) else f"The first {len(thumbnails)} images"
    sections.append(Section(heading, [*thumbnails]))
    box_count = sum(map(len, boxes))
    summary = f"Found {format_count(box_count, 'box')} in {format_count(len(records), 'image')}."
    if scores:
        summary = f"{_summarize_scores(scores)} {summary}"
    return Page("Detections", summary, sections, lead)
