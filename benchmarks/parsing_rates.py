"""The accuracy of `parse` on photographs: python -m benchmarks.parsing_rates FONTS [--split S].

FONTS holds the unpacked packages that `scripts.parsing_data` names. Regions do not affect objects,
so only the objects are computed.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from benchmarks.harness import DATA_DIRECTORY
from glancelab.compute.workers import use_workers
from glancelab.data.boxes import compute_iou_matrix
from glancelab.data.images import as_bytes, as_float
from glancelab.parsing.search import find_objects
from scripts import parsing_data

WORDS_PER_IMAGE = 4
# The least difference in grey level between the ink and the mean of what it covers.
MIN_CONTRAST = 70


def find_accepted(pixels):
    return [verdict for verdict in find_objects(pixels, pixels, 0) if verdict.is_accepted]


def sample_ink(background_level, rng):
    """Return black or white half of the time, and otherwise any colour of enough contrast."""
    is_plain = rng.random() < 0.5
    while True:
        ink = np.full(3, 255 * rng.integers(2)) if is_plain else rng.integers(256, size=3)
        if abs(ink @ (0.299, 0.587, 0.114) - background_level) >= MIN_CONTRAST:
            return tuple(ink.tolist())


def draw_words(photograph, families, rng):
    """Draw words at font sizes of 14 to 40 pixels; return the image, the words and their boxes."""
    image = Image.fromarray(as_bytes(photograph)).convert("RGB")
    grey = np.asarray(image.convert("L"))
    vocabulary = [word for word in parsing_data.list_words() if len(word) >= 3]
    words = []
    bounds = np.empty((0, 4))
    for _ in range(50):
        family = families[rng.integers(len(families))]
        font = ImageFont.truetype(
            family[rng.integers(len(family))], round(14 * 2.86 ** rng.random())
        )
        change_case = [str.lower, str.upper, str.capitalize][rng.integers(3)]
        word = change_case(vocabulary[rng.integers(len(vocabulary))])
        left, top, right, bottom = font.getbbox(word)
        size = np.array([right - left, bottom - top])
        if np.any(size + 4 >= image.size):
            continue
        corner = rng.integers(2, image.size - size - 1)
        margin = np.array([font.size, 4])
        if compute_iou_matrix(
            np.array([[*corner - margin, *size + 2 * margin]], float), bounds
        ).any():
            continue
        x, y = corner
        ink = sample_ink(grey[y : y + size[1], x : x + size[0]].mean(), rng)
        ImageDraw.Draw(image).text((x - left, y - top), word, ink, font)
        words.append(word)
        bounds = np.vstack([bounds, [*corner, *size]])
        if len(words) == WORDS_PER_IMAGE:
            break
    return as_float(np.asarray(image)), words, bounds


def make_word_images(font_directory, split, count):
    """Yield scenes and Caltech-101 objects in turn, with words drawn on them."""
    families = parsing_data.list_fonts(font_directory, split)
    scenes = parsing_data.list_scenes(DATA_DIRECTORY, split)
    objects = parsing_data.list_objects(DATA_DIRECTORY, split)
    for index in range(count):
        photograph = parsing_data.read_photograph((objects if index % 2 else scenes)[index // 2])
        yield draw_words(photograph, families, np.random.default_rng([len(split), index]))


def score_words(word_images):
    """Match words at an intersection over union of 0.5. Text in the photograph counts as false."""
    true_rows = []
    predicted_rows = []
    for pixels, words, bounds in word_images:
        readings = {}
        for verdict in find_accepted(pixels):
            if verdict.proposal.kind == "text":
                ious = compute_iou_matrix(verdict.proposal.bounds[None], bounds)[0]
                is_match = ious.max() >= 0.5 and ious.argmax() not in readings
                if is_match:
                    readings[ious.argmax()] = verdict.proposal.label
                predicted_rows.append((verdict.probability, is_match))
        true_rows += [
            (bounds[index, 3], index in readings, readings.get(index, "").lower() == word.lower())
            for index, word in enumerate(words)
        ]
    truth = pd.DataFrame(true_rows, columns=["height", "is_found", "is_read"])
    predicted = pd.DataFrame(predicted_rows, columns=["probability", "is_match"])
    print_rate("Words found", truth["is_found"])
    print_rate(
        "Words found, of boxes 14 pixels or taller", truth["is_found"][truth["height"] >= 14]
    )
    print_rate("Reported words that are true", predicted["is_match"])
    print_rate("Found words spelled correctly, ignoring case", truth["is_read"][truth["is_found"]])
    is_confident = predicted["probability"] >= 0.9
    print_rate("True, of those with probability 0.9 or more", predicted["is_match"][is_confident])
    print_rate("True, of those with probability below 0.9", predicted["is_match"][~is_confident])


def score_portraits(paths):
    """Count a face as found if its box is a third of the image's height, as every true one is."""
    outcomes = []
    face_count = 0
    for path in paths:
        pixels = parsing_data.read_photograph(path)
        faces = [v.proposal for v in find_accepted(pixels) if v.proposal.kind == "face"]
        outcomes.append(any(face.bounds[3] >= len(pixels) / 3 for face in faces))
        face_count += len(faces)
    print_rate("Portraits with the face found", outcomes)
    print(f"| Other faces per portrait | {(face_count - sum(outcomes)) / len(paths):.2f} | |")


def score_landscapes(paths):
    kinds = [
        verdict.proposal.kind
        for path in paths
        for verdict in find_accepted(parsing_data.read_photograph(path))
    ]
    counts = f"{kinds.count('face')} faces and {kinds.count('text')} words in {len(paths)}"
    print(f"| False objects per landscape | {len(kinds) / len(paths):.2f} | {counts} |", flush=True)


def print_rate(name, outcomes):
    print(f"| {name} | {np.mean(outcomes):.1%} | {sum(outcomes)} of {len(outcomes)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fonts", type=Path)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--images", type=int, default=100)
    options = parser.parse_args()
    landscapes = parsing_data.list_scenes(DATA_DIRECTORY, options.split, parsing_data.LANDSCAPES)
    with use_workers(1):
        score_words(make_word_images(options.fonts, options.split, options.images))
        score_landscapes(landscapes[: options.images])
        score_portraits(
            parsing_data.list_portraits(DATA_DIRECTORY, options.split)[: options.images]
        )


if __name__ == "__main__":
    main()
