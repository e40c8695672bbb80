"""COCO JSON: one file with `images`, `annotations` and `categories`."""

from pathlib import Path
from typing import Any

import numpy as np

from glancelab.data.annotations.records import (
    BoxRecord,
    ImageRecord,
    ParsedAnnotations,
    expect_layout,
    find_image,
    parse_size,
)

EXPECTED_LAYOUT = "COCO JSON, with images, annotations and categories, or LabelMe JSON, with shapes"


def parse_coco(path: Path, document: dict[str, Any]) -> ParsedAnnotations:
    """Return the boxes of `document`, the decoded contents of `path`."""
    images = {}
    with expect_layout(str(path), EXPECTED_LAYOUT):
        labels = {category["id"]: str(category["name"]) for category in document["categories"]}
        for image in document["images"]:
            location = f"{path}, image {image['id']}"
            images[image["id"]] = ImageRecord(
                find_image(path, image["file_name"], location),
                location,
                stated_size=parse_size(image.get("width"), image.get("height")),
            )
        annotations = list(document["annotations"])
    for number, annotation in enumerate(annotations, 1):
        location = f"{path}, annotation {number}"
        with expect_layout(location, "a bbox with a known image_id and category_id"):
            bounds = np.array(annotation["bbox"] or [0, 0, 0, 0], float).reshape(4)
            label = labels[annotation["category_id"]]
            box = BoxRecord(location, bounds, label, bool(annotation.get("iscrowd")))
            images[annotation["image_id"]].boxes.append(box)
    return ParsedAnnotations(
        list(images.values()),
        image_ids={image.file: image_id for image_id, image in images.items()},
        category_ids={label: category_id for category_id, label in labels.items()},
    )
