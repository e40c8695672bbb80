"""Synthetic images of regions, faces, letters and decoys, with a ground-truth label per pixel."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont
lazy from skimage import data

from glancelab.data.boxes import Boxes, compute_iou_matrix

WIDTH, HEIGHT = 320, 240
FACE, TEXT = -1, -2
_LETTERS = list("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789")
_OBJECT_KINDS = ["face"] * 2 + ["patch"] * 2 + ["text"] * 5 + ["blot"] * 3
_PLACEMENT_ATTEMPTS = 30


@dataclass(frozen=True, eq=False)
class Composite:
    """An image and its ground truth. `labels` holds region indices, and `FACE` or `TEXT`."""

    grey: np.ndarray
    labels: np.ndarray
    objects: Boxes


class _SourceImages(NamedTuple):
    textures: list[np.ndarray]
    # The shipped face model was not fitted to these.
    faces: np.ndarray
    scene_patches: np.ndarray


@cache
def _load_source_images() -> _SourceImages:
    textures = [
        cv2.resize(load() / 255, (360, 360), interpolation=cv2.INTER_AREA)
        for load in (data.brick, data.grass, data.gravel)
    ]
    scenes = [load()[:300, :300] / 255 for load in (data.camera, data.coins, data.clock)]
    patches = [
        scene[y : y + 60, x : x + 60]
        for scene in scenes
        for y in range(0, 300, 60)
        for x in range(0, 300, 60)
    ]
    patches = [patch for patch in patches if patch.std() > 0.08]
    return _SourceImages(textures, data.lfw_subset()[70:100], np.array(patches))


def _draw_background(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the grey image and the labels of 3 to 5 textured or shaded Voronoi regions."""
    region_count = rng.integers(3, 6)
    y, x = np.indices((HEIGHT, WIDTH))
    centres = rng.uniform(0, (WIDTH, HEIGHT), (region_count, 2))
    labels = np.hypot(x[..., None] - centres[:, 0], y[..., None] - centres[:, 1]).argmin(axis=2)
    grey = np.zeros(labels.shape)
    for region, level in enumerate(rng.permutation(np.linspace(0.2, 0.8, region_count))):
        if rng.random() < 0.5:
            texture = _load_source_images().textures[rng.integers(3)][:HEIGHT, :WIDTH]
            modulation = (texture - texture.mean()) / texture.std() * rng.uniform(0.04, 0.09)
        else:
            offsets = np.dstack([x - centres[region, 0], y - centres[region, 1]])
            modulation = offsets @ rng.normal(0, 0.0004, 2)
        grey[labels == region] = (level + modulation)[labels == region]
    return grey, labels


def _draw_object(
    kind: str, side: int, ink_level: float, rng: np.random.Generator
) -> tuple[str, np.ndarray, np.ndarray | float]:
    """Return the name, the alpha channel and the grey levels of an object in a square."""
    canvas = Image.new("L", (side, side))
    context = ImageDraw.Draw(canvas)
    name = kind
    foreground: np.ndarray | float = ink_level
    if kind == "text":
        name = str(rng.choice(_LETTERS))
        font = ImageFont.load_default(side)
        context.text((side / 2, side / 2), name, 255, font, "mm", stroke_width=side / 50)
    elif kind == "blot":
        context.line((side * rng.uniform(0.15, 0.85, 8)).tolist(), 255, side // 8, "curve")
    else:
        context.ellipse((0.05 * side, 0, 0.95 * side - 1, side - 1), 255)
        sources = _load_source_images()
        crops = sources.faces if kind == "face" else sources.scene_patches
        crop = crops[rng.integers(len(crops))]
        foreground = cv2.resize(crop, (side, side), interpolation=cv2.INTER_CUBIC)
    return name, np.asarray(canvas) / 255, foreground


def make_composite(rng: np.random.Generator) -> Composite:
    """Draw two faces and up to five letters; and as decoys, two scene patches and three blots."""
    grey, labels = _draw_background(rng)
    occupied = np.empty((0, 4))
    objects = []
    for kind in _OBJECT_KINDS:
        side = int(rng.integers(36, 64) if kind in ("face", "patch") else rng.integers(24, 44))
        corners = rng.integers(0, (WIDTH - side, HEIGHT - side), (_PLACEMENT_ATTEMPTS, 2))
        boxes = np.column_stack([corners, np.full_like(corners, side)])
        free_boxes = boxes[
            compute_iou_matrix(boxes.astype(float), occupied).max(axis=1, initial=0) == 0
        ]
        if not len(free_boxes):
            continue
        occupied = np.vstack([occupied, free_boxes[0]])
        x, y = free_boxes[0, :2]
        window = np.s_[y : y + side, x : x + side]
        ink_level = 0.05 if grey[window].mean() > 0.5 else 0.95
        name, alpha, foreground = _draw_object(kind, side, ink_level, rng)
        grey[window] += alpha * (foreground - grey[window])
        labels[window][alpha > 0.5] = {"face": FACE, "text": TEXT}.get(kind, labels.max() + 1)
        if kind in ("face", "text"):
            left, top, width, height = cv2.boundingRect((alpha > 0.5).view(np.uint8))
            objects.append(Boxes.from_arrays([x + left, y + top, width, height], 1, name))
    noisy = np.clip(grey + rng.normal(0, 0.012, grey.shape), 0, 1)
    return Composite(noisy.astype(np.float32), labels, Boxes.from_parts(objects))
