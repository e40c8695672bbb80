"""Images with boxes: COCO, Pascal VOC, YOLO, LabelMe, tables and UIUC, one module per format."""

from glancelab.data.annotations.reading import has_boxes, read_annotations
from glancelab.data.annotations.records import Annotations

__all__ = ["Annotations", "has_boxes", "read_annotations"]
