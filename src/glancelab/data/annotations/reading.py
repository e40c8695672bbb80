"""Recognizing the format of a source of boxes, and reading it."""

import json
from pathlib import Path
from xml.etree import ElementTree

from glancelab.compute.context import issue_warning
from glancelab.data.annotations import box_table, coco, labelme, uiuc, voc, yolo
from glancelab.data.annotations.records import Annotations, ParsedAnnotations, expect_layout
from glancelab.data.annotations.splits import describe_held_out, find_held_out
from glancelab.data.annotations.validation import validate_annotations
from glancelab.data.annotations.yolo_config import YAML_SUFFIXES
from glancelab.data.directories import find_files
from glancelab.data.paths import PathLike
from glancelab.data.tables.grid import NoHeaderError
from glancelab.data.text_files import read_text
from glancelab.errors import GlancelabError

# The text that identifies a per-image annotation file, by suffix, in order of precedence.
_MARKERS = {".xml": "<annotation", ".json": '"imagePath"'}
_MAX_SAMPLED_FILES = 5
_MAX_XML_BYTES = 2**24


def has_boxes(source: object) -> bool:
    """Whether `source` is a path that holds boxes, as opposed to classes of whole images."""
    if not isinstance(source, str | Path) or not (path := Path(source)).exists():
        return False
    if path.is_dir():
        return bool(_find_annotation_files(path)) or yolo.is_yolo_directory(path)
    return path.suffix.lower() in (*_MARKERS, *YAML_SUFFIXES) or box_table.is_box_table(path)


def read_annotations(
    source: PathLike, *, for_training: bool = False, skip_bad: bool = False
) -> Annotations:
    """Read boxes and check them against their images. Each note is also sent as a warning.

    Parameters
    ----------
    source : path
        A COCO, VOC, LabelMe, UIUC or table file, a YOLO `data.yaml`, or a directory of VOC,
        LabelMe or YOLO files.
    for_training : bool
        Exclude the validation and test splits of a `data.yaml` or a directory.
    skip_bad : bool
        Skip a box that lies outside its image. A degenerate box is always skipped.
    """
    parsed = _parse_source(Path(source), for_training=for_training)
    annotations = validate_annotations(str(source), parsed, skip_bad=skip_bad)
    for note in annotations.notes:
        issue_warning(note)
    return annotations


def _parse_source(path: Path, *, for_training: bool) -> ParsedAnnotations:
    if path.is_dir():
        return _parse_directory(path, for_training=for_training)
    if path.suffix.lower() in YAML_SUFFIXES:
        return yolo.read_yolo(path, for_training=for_training)
    if path.suffix.lower() in _MARKERS:
        return _parse_document(path)
    try:
        return box_table.read_box_table(path)
    except NoHeaderError:
        if uiuc.is_uiuc(path):
            return uiuc.read_uiuc(path)
        raise


def _parse_directory(directory: Path, *, for_training: bool) -> ParsedAnnotations:
    files = _find_annotation_files(directory)
    # A converted data set keeps its originals, but only the YOLO copy states the splits.
    has_config = (directory / "data.yaml").is_file()
    if (has_config or not files) and yolo.is_yolo_directory(directory):
        return yolo.read_yolo(directory, for_training=for_training)
    if not files:
        raise GlancelabError(
            f"{directory}: it holds no Pascal VOC, LabelMe or YOLO annotations. For COCO or a "
            "table, give the file."
        )
    held_out = find_held_out(files, directory) if for_training else set()
    parts = [
        _parse_document(file) for file in files if file not in held_out and _is_annotation(file)
    ]
    return ParsedAnnotations(
        [image for part in parts for image in part.images],
        tuple(describe_held_out(len(held_out))),
        tuple(shape for part in parts for shape in part.skipped_shapes),
    )


def _has_marker(file: Path) -> bool:
    return _MARKERS[file.suffix.lower()] in read_text(file)


def _is_annotation(file: Path) -> bool:
    """Whether `file` is an annotation, possibly truncated, and not a tool's other output."""
    return _has_marker(file) or '"shapes"' in read_text(file)


def _find_annotation_files(directory: Path) -> list[Path]:
    """Return the XML files below `directory` if they are annotations, or else the JSON files."""
    for suffix in _MARKERS:
        files = find_files(directory, [], frozenset({suffix}))
        if any(map(_has_marker, files[:_MAX_SAMPLED_FILES])):
            return files
    return []


def _parse_document(path: Path) -> ParsedAnnotations:
    if path.suffix.lower() == ".xml":
        with expect_layout(str(path), "Pascal VOC or LabelMe XML"):
            root = ElementTree.fromstring(read_text(path, _MAX_XML_BYTES))
            if root.tag != "annotation":
                raise ValueError(f"the root element is {root.tag}, not annotation")
        if labelme.is_labelme_xml(root):
            return labelme.parse_labelme_xml(path, root)
        return voc.parse_voc(path, root)
    with expect_layout(str(path), coco.EXPECTED_LAYOUT):
        document = json.loads(read_text(path))
    if labelme.is_labelme_json(document):
        return labelme.parse_labelme_json(path, document)
    return coco.parse_coco(path, document)
