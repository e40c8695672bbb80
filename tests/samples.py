"""Small seeded inputs, and access to the optional reference data."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import glancelab as gl

DATA = Path(os.environ.get("GLANCELAB_DATA", Path(__file__).parents[2] / "shared" / "data"))
ANGLES = {"level": 0, "slanted": 45, "upright": 90}
# Polylines in a unit square.
STROKES = {
    "b": [(0.2, 0), (0.2, 1), (0.8, 0.9), (0.8, 0.6), (0.2, 0.5)],
    "d": [(0.8, 0), (0.8, 1), (0.2, 0.9), (0.2, 0.6), (0.8, 0.5)],
    "w": [(0, 0), (0.25, 1), (0.5, 0.3), (0.75, 1), (1, 0)],
    "z": [(0, 0), (1, 0), (0, 1), (1, 1)],
}
# Settings that keep each model's tests quick.
SMALL = {
    "fisher": {"components": 8, "patches": 200},
    "words": {"words": 20, "patches": 200},
    "themes": {"words": 20, "themes": 4, "patches": 100},
    "textons": {"textons": 10, "step": 2},
    "spectrum": {},
    "hmax": {"prototypes": 60, "side": 64},
    "hmax-serre": {"prototypes": 30, "side": 64},
    "configural": {},
    "constellation": {"preset": "strong"},
    "deep": {"framing": "whole", "side": 56, "precision": "float32"},
    "deformable": {},
    "detector": {"window": (24, 24), "cell": 4, "mining_rounds": 0, "mirror": False, "C": 0.1},
    "fragments": {"candidates": 90, "count": 5, "sizes": 8, "side": 48},
}


def get_reference_path(name):
    if not (DATA / name).exists():
        pytest.skip(f"needs {name} in the directory that GLANCELAB_DATA names")
    return DATA / name


def make_grating(degrees, seed, shape=(64, 64)):
    """Return a noisy 8-bit grating of random phase and period."""
    rng = np.random.default_rng(seed)
    y, x = np.indices(shape)
    across = y * np.cos(np.radians(degrees)) + x * np.sin(np.radians(degrees))
    wave = np.sin(2 * np.pi * across / rng.uniform(5, 8) + rng.uniform(0, 7))
    return np.clip(128 + 70 * wave + rng.normal(0, 15, shape), 0, 255).astype(np.uint8)


def make_gratings(count, seed=0):
    labels = np.repeat(list(ANGLES), count)
    return [make_grating(ANGLES[label], [seed, i]) for i, label in enumerate(labels)], labels


def make_dots(count, seed=0):
    kind = gl.stimulus_kind("dots", size=96)
    labels = np.repeat(["bisection", "even", "vernier"], count)
    return [kind.draw_stimulus(label, i, seed).pixels for i, label in enumerate(labels)], labels


def draw_character(name, seed=None, side=100, thickness=3):
    jitter = 0 if seed is None else np.random.default_rng(seed).normal(0, 0.05, (5, 2))
    corners = np.array(STROKES[name])
    corners = corners + np.broadcast_to(jitter, (5, 2))[: len(corners)]
    pixels = np.rint((0.2 + 0.6 * corners) * side).astype(np.int32)
    return cv2.polylines(np.full((side, side), 255, np.uint8), [pixels], False, 0, thickness)


def make_characters(count, seed=0):
    labels = np.repeat(["b", "w", "z"], count)
    return [draw_character(label, [seed, i]) for i, label in enumerate(labels)], labels


def make_examples(model, count, seed=0):
    """Return three classes that this model can learn."""
    make_images = {"configural": make_dots, "deformable": make_characters}.get(model, make_gratings)
    return make_images(count, seed)


def save_image(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def write_gratings(directory, count, seed=0):
    for i, (image, label) in enumerate(zip(*make_gratings(count, seed), strict=True)):
        save_image(directory / label / f"{i % count}.png", image)
    return directory


def compute_cosines(a, b):
    return np.sum(a * b, axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
