"""The duplicate detector's merges on every reference image set, its recall, and its speed.

    python benchmarks/duplicate_rates.py [--sheets DIRECTORY] [SET ...]

`--sheets` writes the merged groups of each set as an image, to tell true duplicates from false.
A number in parentheses after a recall counts the set's groups that adding those copies joins.
"""

import argparse
import io
import time
import zipfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from harness import DATA_DIRECTORY
from PIL import Image, ImageEnhance
from scipy.io import loadmat

import glancelab as gl
from glancelab.data.directories import gather_images
from glancelab.data.image_records import compute_signatures, open_images
from glancelab.data.images import as_bytes
from glancelab.evaluation.duplicates import group_signatures
from glancelab.stimuli.letters import draw_letters

RECALL_SAMPLE_SIZE = 60
TILE_SIDE = 96
DIRECTORIES = [
    "scenes13",
    "caltech101",
    "caltech-background",
    "uiuc-cars",
    "silhouettes",
    "ukbench",
    "image-formats",
    "geirhos/edges",
    "people/delorme2004",
    "people/geirhos2019",
    "people/maniquet2025",
]


def read_omniglot(name):
    with zipfile.ZipFile(DATA_DIRECTORY / "people" / "omniglot" / name) as archive:
        members = [m for m in archive.namelist() if m.endswith(".png") and "MACOSX" not in m]
        return open_images([Image.open(io.BytesIO(archive.read(m))) for m in members])


def read_mur_objects():
    path = DATA_DIRECTORY / "people" / "mur2013" / "Kriegeskorte_Neuron2008_supplementalData.mat"
    stimuli = loadmat(path, simplify_cells=True)["stimuli_92objs"]
    return open_images([stimulus["image"] for stimulus in stimuli])


def generate_stimuli(kind, count, **settings):
    return gl.stimulus_kind(kind, **settings).image_set(count, seed=1).images


def generate_letters():
    rng = np.random.default_rng(1)
    centres = 0.3 * np.exp(2j * np.pi * np.arange(5) / 5)
    angles = rng.uniform(0, 360, (500, 5))
    return open_images([draw_letters("TTTTL", centres, row, 0.15, 128) for row in angles])


def generate_gratings():
    """Noiseless gratings at 36 orientations, 3 periods and 4 phases."""
    y, x = np.indices((128, 128))
    gratings = [
        0.5 + 0.4 * np.sin(2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / period + phase)
        for angle in np.radians(range(0, 180, 5))
        for period in (6, 16, 40)
        for phase in np.arange(4) * np.pi / 2
    ]
    return open_images(gratings)


SQUARES = {"a": ((0, 0), (1, 0), (0, 1), (1, 1)), "b": ((0, 0), (1, 0), (0, 1), (1.2, 1))}
SETS = {
    name: partial(gather_images, DATA_DIRECTORY / name, skip_bad=True) for name in DIRECTORIES
} | {
    "omniglot-background": partial(read_omniglot, "images_background_small1.zip"),
    "omniglot-runs": partial(read_omniglot, "all_runs.zip"),
    "mur2013": read_mur_objects,
    "dots": partial(generate_stimuli, "dots", 500),
    "dots-in-disc": partial(generate_stimuli, "dots", 250, disc=True),
    "dot-patterns": partial(generate_stimuli, "dot-patterns", 500, patterns=SQUARES, jitter=0.05),
    "embryos": partial(generate_stimuli, "embryos", 60),
    "curbs": partial(generate_stimuli, "curbs", 250),
    "novel-silhouettes": partial(generate_stimuli, "silhouettes", 200),
    "letters": generate_letters,
    "gratings": generate_gratings,
}


def recompress_image(image, file_format, quality):
    buffer = io.BytesIO()
    image.save(buffer, file_format, quality=quality)
    return Image.open(buffer)


def resize_image(image, factor):
    return image.resize((max(1, round(image.width * factor)), max(1, round(image.height * factor))))


def resize_without_antialiasing(image, factor):
    size = (max(1, round(image.width * factor)), max(1, round(image.height * factor)))
    return Image.fromarray(cv2.resize(np.asarray(image), size, interpolation=cv2.INTER_LINEAR))


COPIES = {
    "JPEG 75": lambda image: recompress_image(image, "JPEG", 75),
    "JPEG 30": lambda image: recompress_image(image, "JPEG", 30),
    "WebP 60": lambda image: recompress_image(image, "WEBP", 60),
    "× 0.5, JPEG 75": lambda image: recompress_image(resize_image(image, 0.5), "JPEG", 75),
    "× 0.9": lambda image: resize_image(image, 0.9),
    "224 × 224": lambda image: image.resize((224, 224)),
    "OpenCV × 0.25": lambda image: resize_without_antialiasing(image, 0.25),
    "nearest 64 × 64": lambda image: image.resize((64, 64), Image.Resampling.NEAREST),
    "nearest 100 × 100": lambda image: image.resize((100, 100), Image.Resampling.NEAREST),
    "grey": lambda image: image.convert("L"),
    "brightness 1.2": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "contrast 0.8": lambda image: ImageEnhance.Contrast(image).enhance(0.8),
    "contrast 1.2": lambda image: ImageEnhance.Contrast(image).enhance(1.2),
}


def to_image(record):
    return Image.fromarray(as_bytes(record.pixels())).convert("RGB")


def measure_copies(records, signatures, group_count):
    """For each kind of copy, yield its recall and how many of the set's groups the copies join."""
    indices = np.random.default_rng(0).permutation(len(records))[:RECALL_SAMPLE_SIZE]
    originals = [to_image(records[index]) for index in indices]
    for make_copy in COPIES.values():
        copies = compute_signatures(open_images(map(make_copy, originals)))
        groups = group_signatures(np.concatenate([signatures, copies]))
        set_groups, copy_groups = np.split(groups, [len(signatures)])
        yield np.isin(copy_groups, set_groups).mean(), group_count - len(set(set_groups))


def write_sheet(path, records, groups):
    """Draw up to 64 groups, by their first and last image, and list their files."""
    sheet = Image.new("RGB", (8 * (2 * TILE_SIDE + 8), 8 * (TILE_SIDE + 4)), "red")
    for index, rows in enumerate(groups[:64]):
        top, left = divmod(index, 8)
        for column, row in enumerate(rows[[0, -1]]):
            tile = to_image(records[row]).resize((TILE_SIDE, TILE_SIDE))
            corner = (left * (2 * TILE_SIDE + 8) + column * TILE_SIDE, top * (TILE_SIDE + 4))
            sheet.paste(tile, corner)
    sheet.save(path.with_suffix(".png"))
    lines = [" = ".join(records[row].name for row in rows) for rows in groups]
    path.with_suffix(".txt").write_text("\n".join(lines) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--sheets", type=Path)
    arguments = parser.parse_args()
    print(
        "| Set | Images | Identical | Merged | Largest group | Signatures (s) | Grouping (s) |",
        " | ".join(COPIES),
        "|",
    )
    for name in arguments.sets:
        records = SETS[name]()
        start = time.perf_counter()
        signatures = compute_signatures(records)
        middle = time.perf_counter()
        groups = group_signatures(signatures)
        end = time.perf_counter()
        digests = signatures["digest"]
        distinct_count = len(np.unique(digests))
        sizes = np.bincount(groups)
        cells = [name, len(records), len(records) - distinct_count, distinct_count - len(sizes)]
        cells += [sizes.max(), f"{middle - start:.2f}", f"{end - middle:.2f}"]
        for copy_recall, joined_count in measure_copies(records, signatures, len(sizes)):
            cells.append(
                f"{copy_recall:.0%} ({joined_count})" if joined_count else f"{copy_recall:.0%}"
            )
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        members = [np.flatnonzero(groups == group) for group in np.flatnonzero(sizes > 1)]
        merged = [rows for rows in members if len(set(digests[rows])) > 1]
        if arguments.sheets and merged:
            write_sheet(arguments.sheets / name.replace("/", "-"), records, merged)


if __name__ == "__main__":
    main()
