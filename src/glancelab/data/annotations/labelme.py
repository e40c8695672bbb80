"""LabelMe: the desktop tool's JSON and MIT's XML, each with one file per image."""

from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from glancelab.data.annotations.records import (
    BoxRecord,
    ImageRecord,
    ParsedAnnotations,
    compute_bounds,
    expect_layout,
    find_image,
    list_sidecar_names,
    parse_size,
)

_SHAPE_TYPES_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_RESERVED_LABELS = ("__ignore__", "_background_")


def is_labelme_json(document: object) -> bool:
    """Whether a decoded JSON document is LabelMe's."""
    return isinstance(document, dict) and {"shapes", "imagePath"} <= document.keys()


def is_labelme_xml(root: Element) -> bool:
    """Whether an `annotation` element is MIT LabelMe's and not Pascal VOC's."""
    if root.find("object/bndbox") is not None:
        return False
    return any(root.find(tag) is not None for tag in ("imagesize", "object/polygon", "object/segm"))


def parse_labelme_json(path: Path, document: dict[str, Any]) -> ParsedAnnotations:
    """Return one box per shape, or per set of shapes with the same label and `group_id`."""
    with expect_layout(str(path), "LabelMe JSON, with shapes and an imagePath"):
        name = document["imagePath"] or path.stem
        base_name = PureWindowsPath(name).name
        file = find_image(path, name, str(path), base_name, *list_sidecar_names(path))
        size = parse_size(document.get("imageWidth"), document.get("imageHeight"))
        shapes = list(document["shapes"])
    instances = defaultdict(list)
    skipped = []
    for number, shape in enumerate(shapes, 1):
        location = f"{path}, shape {number}"
        with expect_layout(location, "a shape with a label and points"):
            shape_type = shape.get("shape_type") or "polygon"
            if shape_type in _SHAPE_TYPES_WITHOUT_AREA:
                skipped.append(f"{location} ({shape_type})")
                continue
            points = np.array(shape["points"], float).reshape(len(shape["points"]), 2)
            if shape_type == "circle":
                center, rim_point = points
                radius = np.linalg.norm(rim_point - center)
                points = np.clip([center - radius, center + radius], 0, size or np.inf)
            group_id = shape.get("group_id")
            instance_key = location if group_id is None else group_id
            instances[str(shape["label"]).strip(), instance_key].append((location, points))
    boxes = [
        BoxRecord(
            parts[0][0],
            compute_bounds(np.vstack([points for _, points in parts])),
            label,
            is_ignored=label in _RESERVED_LABELS,
        )
        for (label, _), parts in instances.items()
    ]
    return ParsedAnnotations(
        [ImageRecord(file, str(path), boxes, size)], skipped_shapes=tuple(skipped)
    )


def parse_labelme_xml(path: Path, root: Element) -> ParsedAnnotations:
    """Return the box of each polygon or mask that is not marked as deleted."""
    name = root.findtext("filename", "").strip() or path.stem
    collection_paths = (f"../../Images/{path.resolve().parent.name}/{name}", f"../Images/{name}")
    file = find_image(path, name, str(path), *collection_paths, *list_sidecar_names(path))
    boxes = []
    for number, element in enumerate(root.findall("object"), 1):
        if element.findtext("deleted", "0").strip() == "1":
            continue
        location = f"{path}, object {number}"
        with expect_layout(location, "a name with a polygon"):
            points = [
                [float(point.findtext(axis, "")) for axis in "xy"]
                for point in element.findall("polygon/pt")
            ]
            points += [
                [float(box.findtext(axis + end, "")) for axis in "xy"]
                for box in element.findall("segm/box")
                for end in ("min", "max")
            ]
            if not (label := element.findtext("name", "").strip()):
                raise ValueError("the name is empty")
        boxes.append(BoxRecord(location, compute_bounds(points), label))
    size = parse_size(root.findtext("imagesize/ncols"), root.findtext("imagesize/nrows"))
    return ParsedAnnotations([ImageRecord(file, str(path), boxes, size)])
