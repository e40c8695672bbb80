import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from skimage import data

import glancelab as gl
from glancelab.data.boxes import compute_iou_matrix
from glancelab.parsing.search import find_objects
from glancelab.parsing.text.components import find_components
from glancelab.parsing.text.letters import ALPHABET
from glancelab.parsing.text.reading import read_word


def draw_text(background, text, ink, size=20):
    """Draw in Pillow's own font, which is not among the training fonts."""
    image = Image.fromarray(background)
    context = ImageDraw.Draw(image)
    font = ImageFont.load_default(size)
    context.text((12, 20), text, ink, font)
    left, top, right, bottom = context.textbbox((12, 20), text, font)
    return np.float32(image) / 255, np.array([[left, top, right - left, bottom - top]], float)


def find_words(pixels):
    words = [verdict.proposal for verdict in find_objects(pixels, pixels, 0) if verdict.is_accepted]
    return sorted(words, key=lambda word: word.bounds[0])


def test_every_component_equals_one_of_opencv_at_its_threshold():
    plane = np.ascontiguousarray(data.camera()[100:260, 150:350])
    order, components = find_components(plane)
    assert len(components) > 30
    for component in components:
        is_dark = np.uint8(plane < component["threshold"])
        _, labels, statistics, _ = cv2.connectedComponentsWithStats(is_dark, connectivity=4)
        pixels = order[component["start"] :][: component["area"]]
        label = labels.flat[pixels[0]]
        np.testing.assert_array_equal(np.sort(pixels), np.flatnonzero(labels == label))
        x, y, width, height, _ = statistics[label]
        assert component["edges"].tolist() == [x, y, x + width, y + height]


@pytest.mark.parametrize("text", ["garden", "MARKET", "Window"])
@pytest.mark.parametrize(("ink", "offset"), [(0, 120), (255, 0)])
def test_a_word_on_a_photograph_is_read_in_either_case_and_polarity(text, ink, offset):
    pixels, bounds = draw_text(data.camera()[380:444, 330:460] // 2 + offset, text, ink)
    (word,) = find_words(pixels)
    assert word.label == text
    assert compute_iou_matrix(word.bounds[None], bounds) > 0.7


def test_spaces_separate_words():
    pixels, _ = draw_text(np.full((64, 220), 200, np.uint8), "open the door 2468", 30)
    assert [word.label for word in find_words(pixels)] == ["open", "the", "door", "2468"]


def test_text_of_the_same_luma_as_its_background_is_found_by_colour():
    green = np.full((64, 130, 3), (0, 130, 0), np.uint8)
    pixels, _ = draw_text(green, "SHARE", (255, 0, 0))
    result = gl.parse(pixels)
    assert result["objects"]["label"].tolist() == ["SHARE"]
    assert np.abs(result.colour_synthesis - pixels).mean() < np.abs(green / 255 - pixels).mean() / 2


def test_text_is_sought_at_twice_the_working_resolution():
    pixels, bounds = draw_text(np.full((64, 200), 220, np.uint8), "garden", 20, size=24)
    objects = gl.parse(pixels, side=100)["objects"]
    assert objects["label"].tolist() == ["garden"]
    np.testing.assert_allclose(objects[["x", "y", "width", "height"]], bounds, atol=3)


def test_the_words_of_a_scanned_page_are_read():
    labels = set(gl.parse(data.page())["objects"]["label"])
    assert {"markers", "determine", "coins", "object", "background"} <= labels


@pytest.mark.parametrize(
    ("alternatives", "expected"),
    [(["h", "e", "Il", "1l", "Oo"], "hello"), (["2", "O0", "l1", "9"], "2019")],
)
def test_the_pattern_of_a_word_decides_between_similar_characters(alternatives, expected):
    log_probabilities = np.full((len(alternatives), len(ALPHABET) + 3), -12.0)
    for row, characters in zip(log_probabilities, alternatives, strict=True):
        for rank, character in enumerate(characters):
            row[ALPHABET.index(character)] = -0.5 * rank
    assert read_word(log_probabilities) == expected
