"""A table with one row per box."""

from pathlib import Path

import numpy as np

from glancelab.data.annotations.records import (
    BoxRecord,
    ImageRecord,
    ParsedAnnotations,
    find_image,
    parse_size,
)
from glancelab.data.image_sets import ROLES
from glancelab.data.tables.files import read_table
from glancelab.data.tables.table import Table
from glancelab.data.tables.values import parse_numbers
from glancelab.errors import GlancelabError

_EXTENT_COLUMNS = ("x", "y", "width", "height")
_CORNER_COLUMNS = ("xmin", "ymin", "xmax", "ymax")
_ALIASES = (
    {"w": "width", "h": "height", "left": "x", "top": "y"}
    | dict(zip(("x1", "y1", "x2", "y2"), _CORNER_COLUMNS, strict=True))
    | dict(zip(("x_min", "y_min", "x_max", "y_max"), _CORNER_COLUMNS, strict=True))
)
_EXPECTED_HEADER = "the columns image, label, and x, y, width, height or xmin, ymin, xmax, ymax"


def is_box_table(path: Path) -> bool:
    """Whether a table of images has the columns of a box."""
    return bool(_find_box_columns(read_table(path, {"image": ROLES["image"]}).names))


def read_box_table(path: Path) -> ParsedAnnotations:
    """Return a table's boxes. A row without coordinates names an image that has none."""
    table = read_table(path, ROLES, lambda names: bool(_find_box_columns(names)), _EXPECTED_HEADER)
    columns = _find_box_columns(table.names)
    all_bounds = np.column_stack(
        [parse_numbers(table, name, allow_missing=True) for name in columns]
    )
    has_corners = _ALIASES.get(columns[0], columns[0]) == "xmin"
    if has_corners:
        all_bounds[:, 2:] -= all_bounds[:, :2]
    sizes = _read_stated_sizes(table, has_corners=has_corners)
    images = {}
    for line, name, label, bounds, size in zip(
        table.lines, table.get_required("image"), table["label"], all_bounds, sizes, strict=True
    ):
        location = f"{path}, line {line}"
        if (name, size) not in images:
            file = find_image(path, name, location)
            images[name, size] = ImageRecord(file, location, stated_size=size)
        if np.isnan(bounds).all():
            continue
        if not label or np.isnan(bounds).any():
            raise GlancelabError(f"{location}: a box needs a label and four numbers.")
        images[name, size].boxes.append(BoxRecord(location, bounds, label))
    return ParsedAnnotations(list(images.values()))


def _find_box_columns(names: list[str]) -> list[str]:
    """Return the four columns of a box, or none. Corners take precedence over extents."""
    columns = {_ALIASES.get(name, name): name for name in names}
    for roles in (_CORNER_COLUMNS, _EXTENT_COLUMNS):
        if set(roles) <= columns.keys():
            return [columns[role] for role in roles]
    return []


def _read_stated_sizes(table: Table, *, has_corners: bool) -> list[tuple[float, float] | None]:
    """Return each row's image size. Beside corners, `width` and `height` may be the image's."""
    for prefix in ("image_", "img_", *([""] if has_corners else [])):
        names = [f"{prefix}width", f"{prefix}height"]
        if not all(name in table for name in names):
            continue
        sizes = np.column_stack([parse_numbers(table, name, allow_missing=True) for name in names])
        if not prefix and _matches_extents(table, sizes):
            break
        return [parse_size(width, height) for width, height in sizes.tolist()]
    return [None] * len(table)


def _matches_extents(table: Table, sizes: np.ndarray) -> bool:
    """Whether `sizes` repeats the extents of the boxes that the corner columns give."""
    corners = np.column_stack(
        [parse_numbers(table, name, allow_missing=True) for name in _find_box_columns(table.names)]
    )
    return not np.any(np.abs(corners[:, 2:] - corners[:, :2] - sizes) > 1)
