"""YOLO: one text file per image, with a class index and normalized coordinates in each row."""

import re
from functools import cache
from pathlib import Path

import numpy as np

from glancelab.data.annotations.records import (
    BoxRecord,
    ImageRecord,
    ParsedAnnotations,
    compute_bounds,
    expect_layout,
)
from glancelab.data.annotations.splits import describe_held_out, find_held_out
from glancelab.data.annotations.yolo_config import (
    YoloConfig,
    find_class_names,
    find_config,
    list_split_images,
    normalize_path,
    read_config,
)
from glancelab.data.directories import find_images
from glancelab.data.text_files import read_text
from glancelab.errors import GlancelabError, format_count, format_list

_ROW_PATTERN = re.compile(r"\s*\d+(\.0*)?([ \t]+[-+\d.,eE]+){4}")
_EXPECTED_ROW = "a class index with x_center, y_center, width and height, or with a polygon"
_MAX_SAMPLED_FILES = 20
# Labelling tools let a box overhang the edge slightly; pixel coordinates are far above this.
_MAX_COORDINATE = 1.5


def _find_label_file(image: Path) -> Path | None:
    """Return the labels under `labels` in place of the last `images`, or else beside the image."""
    sidecar = image.with_suffix(".txt")
    candidates = [sidecar]
    for parent in sidecar.parents:
        if parent.name.lower() == "images":
            relative = sidecar.relative_to(parent)
            candidates[:0] = [parent.with_name(name) / relative for name in ("labels", "Labels")]
            break
    return next((path for path in candidates if path.is_file()), None)


def _get_image_directory(directory: Path) -> Path:
    """Return the absolute `directory`, or for a `labels` directory the corresponding images."""
    directory = normalize_path(directory)
    for parent in (directory, directory.parent):
        if parent.name == "labels":
            images = parent.with_name("images") / directory.relative_to(parent)
            return images if images.is_dir() else directory
    return directory


def is_yolo_directory(directory: Path) -> bool:
    """Whether the images below `directory` have YOLO label files."""
    sampled_count = 0
    for image in find_images(_get_image_directory(directory), []):
        label_file = _find_label_file(image)
        if label_file is None or not label_file.stat().st_size:
            continue
        if _ROW_PATTERN.match(read_text(label_file)):
            return True
        sampled_count += 1
        if sampled_count == _MAX_SAMPLED_FILES:
            break
    return False


def read_yolo(source: Path, *, for_training: bool = False) -> ParsedAnnotations:
    """Return the boxes of a `data.yaml`, or of the images below a directory.

    With `for_training`, the validation and test splits are excluded, unless `source` is the
    `images` directory, which asks for every image in it.
    """
    if source.is_dir():
        directory = _get_image_directory(source)
        config = find_config(directory)
    else:
        directory = None
        config = read_config(source)
    files, notes = _select_images(source, directory, config, for_training=for_training)
    get_class_names = cache(find_class_names)
    has_keypoints = config is not None and config.has_keypoints
    images = []
    unlabelled = []
    has_unnamed_classes = False
    for file in files:
        label_file = _find_label_file(file)
        boxes = []
        if label_file is None:
            unlabelled.append(file.name)
        else:
            names = (config and config.class_names) or get_class_names(label_file.parent)
            has_unnamed_classes |= not names
            boxes = _read_label_file(label_file, names, has_keypoints=has_keypoints)
        images.append(ImageRecord(file.resolve(), str(file), boxes, is_normalized=True))
    if unlabelled:
        count = format_count(len(unlabelled), "image")
        notes.append(
            f"Read {count} without a label file as background: {format_list(unlabelled, 3)}."
        )
    if has_unnamed_classes:
        notes.append("Classes are named by index: no data.yaml or classes.txt gives their names.")
    return ParsedAnnotations(images, tuple(notes))


def _select_images(
    source: Path, directory: Path | None, config: YoloConfig | None, *, for_training: bool
) -> tuple[list[Path], list[str]]:
    """Return the images to read, and notes on those that are excluded."""
    splits = {key: list_split_images(config, key) for key in config.splits} if config else {}
    files = list(
        dict.fromkeys(
            file
            for split_files in splits.values()
            for file in split_files or []
            if directory is None or file.is_relative_to(directory)
        )
    )
    if config is not None and (files or directory is None):
        training = set(splits.get("train") or [])
        held_out = set(files) - training
        if not files or (for_training and not training):
            entries = format_list(config.splits.get("train", [])) or "none"
            raise GlancelabError(
                f"{config.path}: cannot find the images of train ({entries}). Give their "
                "directory relative to this file."
            )
    else:
        root = directory or source
        files = find_images(root, [])
        held_out = find_held_out(files, root)
    if for_training and held_out and source.resolve().name.lower() == "images":
        count = format_count(len(held_out), "validation or test image")
        return files, [f"{source} includes {count}. Give the data set's root to exclude them."]
    if for_training:
        if len(held_out) == len(files):
            raise GlancelabError(
                f"{source} holds only validation or test images. Give the data.yaml or the "
                "training directory."
            )
        return [file for file in files if file not in held_out], describe_held_out(len(held_out))
    # A test split is often published without labels, and its images are not background.
    labelled_directories = {file.parent for file in held_out if _find_label_file(file)}
    excluded = {file for file in held_out if file.parent not in labelled_directories}
    notes = []
    if excluded:
        notes.append(
            f"Excluded {format_count(len(excluded), 'image')} of splits that have no labels."
        )
    return [file for file in files if file not in excluded], notes


def _read_label_file(
    path: Path, class_names: dict[int, str], *, has_keypoints: bool
) -> list[BoxRecord]:
    boxes: dict[tuple[float, ...], BoxRecord] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        location = f"{path}, line {number}"
        with expect_layout(location, _EXPECTED_ROW):
            # Tools that follow the locale write decimal commas.
            row = tuple(map(float, line.replace(",", ".").split()))
            if row[0] < 0 or not row[0].is_integer():
                raise ValueError(f"the class index is {row[0]:g}")
            class_index = int(row[0])
            coordinates = np.array(row[1:5] if has_keypoints else row[1:])
            if len(coordinates) < 4 or len(coordinates) % 2:
                raise ValueError(f"the row has {format_count(len(row), 'value')}")
        if np.any(np.abs(coordinates) > _MAX_COORDINATE):
            raise GlancelabError(
                f"{location}: the coordinate {np.nanmax(np.abs(coordinates)):g} is not between 0 "
                "and 1. Divide by the image's width and height."
            )
        if class_names and class_index not in class_names:
            raise GlancelabError(
                f"{location}: the class index {class_index} has no name; the indices are "
                f"{format_list(sorted(class_names))}. Add it to data.yaml or classes.txt."
            )
        if len(coordinates) == 4:
            center, extent = coordinates.reshape(2, 2)
            bounds = np.concatenate([center - extent / 2, extent])
        else:
            bounds = compute_bounds(coordinates)
        # A repeated row is one object, as in Ultralytics' loader.
        label = class_names.get(class_index, str(class_index))
        boxes.setdefault(row, BoxRecord(location, bounds, label))
    return list(boxes.values())
