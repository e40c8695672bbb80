"""Pascal VOC XML: one file per image."""

from pathlib import Path
from xml.etree.ElementTree import Element

from glancelab.data.annotations.records import (
    BoxRecord,
    ImageRecord,
    ParsedAnnotations,
    expect_layout,
    find_image,
    list_sidecar_names,
    parse_size,
)

_CORNER_TAGS = ("xmin", "ymin", "xmax", "ymax")


def parse_voc(path: Path, root: Element) -> ParsedAnnotations:
    """Return the boxes below `root`, the document element of `path`."""
    name = root.findtext("filename", "").strip() or path.stem
    file = find_image(path, name, str(path), *list_sidecar_names(path))
    boxes = []
    for number, element in enumerate(root.findall("object"), 1):
        location = f"{path}, object {number}"
        with expect_layout(location, "a name with a bndbox"):
            x0, y0, x1, y1 = (float(element.findtext(f"bndbox/{tag}", "")) for tag in _CORNER_TAGS)
            if not (label := element.findtext("name", "").strip()):
                raise ValueError("the name is empty")
        # VOC counts pixels from 1 and includes both ends. Equal ends come from a stray click.
        width = x1 - x0 + (1 if x1 > x0 else 0)
        height = y1 - y0 + (1 if y1 > y0 else 0)
        is_difficult = element.findtext("difficult", "0").strip() == "1"
        boxes.append(BoxRecord(location, (x0 - 1, y0 - 1, width, height), label, is_difficult))
    size = parse_size(root.findtext("size/width"), root.findtext("size/height"))
    return ParsedAnnotations([ImageRecord(file, str(path), boxes, size)])
