"""Detection tasks from Caltech-101 and scenes, for fitting and for checking the calibration.

The first half of each directory, in the order of file names, is for development. The second half
is for checking. Caltech-101 has no boxes here, so an object's box is its whole photograph.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

import glancelab as gl
from benchmarks.harness import DATA_DIRECTORY
from glancelab.data.boxes import compute_iou_matrix
from glancelab.data.directories import find_images
from glancelab.data.images import as_grey, read_image, rescale_to_area

THESIS_CATEGORIES = ("Faces", "Leopards", "Motorbikes", "airplanes")
_SCENE_SIZE = (320, 256)
# A pasted photograph has the area of a square with a side in this range, in pixels.
_PASTED_SIDE_RANGE = (80, 180)
_MIN_IOU = 0.5


@dataclass(frozen=True)
class LabelledImage:
    """An image of the `kind` "photograph", "pasted" or "empty", with its object if it has one."""

    kind: str
    grey: np.ndarray
    label: str | None = None
    bounds: tuple[int, ...] = (0, 0, 1, 1)

    def match_boxes(self, boxes):
        """Return whether each box has the object's label and overlaps it by an IoU of 0.5."""
        ious = compute_iou_matrix(np.array([self.bounds], float), boxes.bounds)[0]
        return (boxes.labels == self.label) & (ious >= _MIN_IOU)


@cache
def list_images(directory, subset):
    """Return the paths of the `subset` "development" or "checking" of a data directory."""
    paths = sorted(find_images(DATA_DIRECTORY / directory, []))
    middle = len(paths) // 2
    return {"development": paths[:middle], "checking": paths[middle:]}[subset]


def read_grey(path):
    return as_grey(read_image(path))


def sample_scene(subset, rng):
    category = rng.choice(sorted(path.name for path in (DATA_DIRECTORY / "scenes13").glob("*/")))
    return read_grey(rng.choice(list_images(f"scenes13/{category}", subset)))


def paste_into_scene(grey, label, subset, rng):
    scene = cv2.resize(sample_scene(subset, rng), _SCENE_SIZE)
    patch = rescale_to_area(grey, rng.uniform(*_PASTED_SIDE_RANGE))[: len(scene), : scene.shape[1]]
    height, width = patch.shape
    y, x = rng.integers(np.subtract(scene.shape, patch.shape) + 1)
    scene[y : y + height, x : x + width] = patch
    return LabelledImage("pasted", scene, label, (x, y, width, height))


def make_photograph(grey, label):
    return LabelledImage("photograph", grey, label, (0, 0, *grey.shape[::-1]))


def make_task(preset, categories, subset, seed, example_count=1, counts=(3, 3, 8), max_side=None):
    """Return a model fitted to random examples, and other images to search.

    `counts` holds the photographs per category, the pasted images per category, and the empty
    images. With `max_side`, a photograph is reduced to at most the area of that square.
    """
    rng = np.random.default_rng(seed)
    photograph_count, pasted_count, empty_count = counts

    def limit_area(grey):
        return rescale_to_area(grey, max_side) if max_side and grey.size > max_side**2 else grey

    examples = []
    images = []
    for label in categories:
        paths = iter(rng.permutation(list_images(f"caltech101/{label}", subset)))
        examples += [next(paths) for _ in range(example_count)]
        for _ in range(photograph_count):
            images.append(make_photograph(limit_area(read_grey(next(paths))), label))
        for _ in range(pasted_count):
            images.append(paste_into_scene(read_grey(next(paths)), label, subset, rng))
    for path in rng.choice(list_images("caltech-background", subset), empty_count // 2, False):
        images.append(LabelledImage("empty", limit_area(read_grey(path))))
        images.append(LabelledImage("empty", limit_area(sample_scene(subset, rng))))
    model = gl.make_model("constellation", preset=preset)
    return model.fit(examples, np.repeat(categories, example_count)), images
