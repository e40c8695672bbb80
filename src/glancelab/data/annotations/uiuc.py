"""The UIUC car set's locations: lines `n: (row,column) …` for the images `test-n`."""

import re
from pathlib import Path

from glancelab.data.annotations.records import (
    BoxRecord,
    ImageRecord,
    ParsedAnnotations,
    expect_layout,
)
from glancelab.data.directories import find_images
from glancelab.data.text_files import read_text

# The multi-scale set gives each width as a third number.
_DEFAULT_WIDTH = 100
_HEIGHT_PER_WIDTH = 0.4


def is_uiuc(path: Path) -> bool:
    """Whether the text file starts with an image number and a colon."""
    return bool(re.match(r"\s*\d+:", read_text(path)))


def read_uiuc(path: Path) -> ParsedAnnotations:
    """Return the boxes of the cars in the images beside `path`."""
    files = {file.stem: file.resolve() for file in find_images(path.parent, [])}
    images = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        location = f"{path}, line {number}"
        with expect_layout(location, "n: (row,column), with an image test-n"):
            image = ImageRecord(files[f"test-{int(line.split(':')[0])}"], location)
            for position in re.findall(r"\((.*?)\)", line):
                y, x, width, *_ = *map(int, position.split(",")), _DEFAULT_WIDTH
                bounds = (x, y, width, _HEIGHT_PER_WIDTH * width)
                image.boxes.append(BoxRecord(location, bounds, "car"))
        images.append(image)
    return ParsedAnnotations(images)
