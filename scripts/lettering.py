"""Photographs with lines of text drawn on them, and the box of every letter, to fit `parse`."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from PIL import ImageFont

from glancelab.data.images import as_bytes, as_float, as_grey
from glancelab.parsing.text.letters import ALPHABET
from scripts.parsing_data import list_objects, list_scenes, list_words, read_photograph


@dataclass(frozen=True)
class Lettering:
    """An image, its ink coverage (negative for light ink), and one row per letter in the rest."""

    pixels: np.ndarray
    coverage: np.ndarray
    body_edges: np.ndarray
    full_edges: np.ndarray
    classes: np.ndarray
    word_indices: np.ndarray


@lru_cache(256)
def load_font(path, size):
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


def _find_edges(mask):
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return np.array([x, y, x + width, y + height])


def render_glyph(font, character, start=(0, 0)):
    """Return the coverage, its offset from the pen, and its edges without and with any dot."""
    bitmap, offset = font.getmask2(character, "L", anchor="ls", start=start)
    coverage = np.frombuffer(bytes(bitmap), np.uint8).reshape(bitmap.size[::-1]) / np.float32(255)
    is_ink = coverage > 0.3 * coverage.max()
    full_edges = _find_edges(is_ink)
    if character in "ij":
        is_ink[: max(font.getbbox("x", anchor="ls")[1] - offset[1], 0)] = False
    return coverage, np.array(offset), _find_edges(is_ink), full_edges


def _sample_word(rng):
    choice = rng.random()
    if choice < 0.2:
        length = 1 if choice < 0.07 else rng.integers(2, 7)
        alphabet = [ALPHABET[:26], ALPHABET[26:52], ALPHABET[52:]][rng.integers(3)]
        return "".join(rng.choice(list(alphabet), length))
    word = list_words()[rng.integers(len(list_words()))]
    if choice < 0.35:
        return word[: rng.integers(2, 5)]
    return word if choice < 0.6 else word.upper() if choice < 0.8 else word.capitalize()


def _render_line(font, words, rng):
    """Return the coverage of a line, and a row (body edges, full edges, class, word) per letter."""
    size = font.size
    slope = rng.normal(0, 0.05) if rng.random() < 0.2 else 0
    tracking = size * rng.uniform(-0.03, 0.08) if rng.random() < 0.3 else 0
    text = " ".join(words)
    width = int(font.getlength(text) + abs(tracking) * len(text) + 3 * size)
    canvas = np.zeros((int(4 * size + 2 * abs(slope) * width), width), np.float32)
    pen = float(size)
    rows = []
    for index, character in enumerate(text):
        if character != " ":
            position = np.array([pen, len(canvas) // 2 + slope * pen])
            coverage, offset, body, full = render_glyph(font, character, tuple(position % 1))
            corner = position.astype(int) + offset
            window = canvas[corner[1] :, corner[0] :][: coverage.shape[0], : coverage.shape[1]]
            np.maximum(window, coverage, out=window)
            shift = np.tile(corner, 2)
            word_index = text.count(" ", 0, index)
            rows.append([*(body + shift), *(full + shift), ALPHABET.index(character), word_index])
        following = text[index + 1 : index + 2]
        pen += font.getlength(character + following) - font.getlength(following) + tracking
    left, top, right, bottom = _find_edges(canvas > 0)
    table = np.array(rows)
    table[:, :8] -= [left, top] * 4
    return canvas[top:bottom, left:right], table


def _sample_ink(background, rng):
    """Return a colour whose luma differs from the mean luma of `background` by at least 0.22."""
    mean = as_grey(background).mean()
    while True:
        ink = rng.random(background.shape[2:]).astype(np.float32)
        if rng.random() < 0.5:
            ink = np.full_like(ink, abs(rng.integers(2) - 0.1 * rng.random()))
        luma = ink @ (0.299, 0.587, 0.114) if ink.ndim else ink
        if abs(luma - mean) > 0.22:
            return ink, luma < mean


def _degrade(pixels, rng):
    if rng.random() < 0.3:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.3, 0.7))
    if rng.random() < 0.2:
        pixels = pixels + rng.normal(0, 0.015, pixels.shape).astype(np.float32)
    if rng.random() < 0.3:
        options = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 95))]
        _, encoded = cv2.imencode(".jpg", as_bytes(pixels), options)
        pixels = as_float(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))
    return pixels.clip(0, 1)


def draw_lettering(photograph, families, line_count, rng):
    """Draw up to `line_count` lines. One image in six is washed out, to resemble a page."""
    pixels = photograph.copy()
    is_page = rng.random() < 1 / 6
    if is_page:
        pixels = cv2.GaussianBlur(pixels, (0, 0), 4) * 0.3 + np.float32(rng.uniform(0, 0.7))
    coverage = np.zeros(pixels.shape[:2], np.float32)
    is_occupied = np.zeros(coverage.shape, bool)
    tables = [np.empty((0, 10), int)]
    for line in range(line_count):
        family = families[rng.integers(len(families))]
        size = np.exp(rng.uniform(*np.log((10, 20) if is_page else (12, 40))))
        font = load_font(family[rng.integers(len(family))], round(size * (2 if line == 3 else 1)))
        words = [_sample_word(rng) for _ in range(rng.choice([1, 1, 2, 3]) + is_page)]
        alpha, table = _render_line(font, words, rng)
        free_space = np.subtract(coverage.shape, alpha.shape)
        if free_space.min() < 1:
            continue
        for y, x in rng.integers(free_space, size=(30, 2)):
            window = np.s_[y : y + alpha.shape[0], x : x + alpha.shape[1]]
            x_margin = font.size
            if is_occupied[
                max(y - 2, 0) : window[0].stop + 2, max(x - x_margin, 0) : window[1].stop + x_margin
            ].any():
                continue
            is_occupied[window] = True
            ink, is_dark = _sample_ink(pixels[window], rng)
            weights = alpha[..., None] if pixels.ndim == 3 else alpha
            pixels[window] += weights * (ink - pixels[window])
            coverage[window] = alpha if is_dark else -alpha
            tables.append(table + np.array([x, y] * 4 + [0, 10 * line]))
            break
    rows = np.vstack(tables)
    return Lettering(_degrade(pixels, rng), coverage, rows[:, :4], rows[:, 4:8], *rows[:, 8:].T)


def iterate_letterings(data_directory, families, indices, line_count):
    """Yield training photographs with text. Scenes and objects alternate."""
    scenes = list_scenes(data_directory, "training")
    objects = list_objects(data_directory, "training")
    for index in indices:
        path = (objects if index % 2 else scenes)[index // 2]
        rng = np.random.default_rng(index)
        yield draw_lettering(read_photograph(path), families, line_count, rng)
