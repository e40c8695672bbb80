"""One-shot error rates on the alphabets and silhouettes that `deformable` was not tuned on.

Run from the repository's root: python -m benchmarks.deformable_errors alphabets deformable fisher
"""

import argparse
import io
import zipfile
from collections import defaultdict

import numpy as np
from PIL import Image

import glancelab as gl
from benchmarks.harness import DATA_DIRECTORY
from glancelab.compute.memo import memoization_scope
from glancelab.data.image_records import open_images

HELD_OUT_ALPHABETS = ("Early_Aramaic", "Korean")
CLASS_COUNT = 20
RUNS_PER_ALPHABET = 15
SILHOUETTE_RUN_COUNT = 4


def read_alphabet(name):
    """Return the images of one background alphabet, by character and then by drawer."""
    characters = defaultdict(list)
    path = DATA_DIRECTORY / "people" / "omniglot" / "images_background_small1.zip"
    with zipfile.ZipFile(path) as archive:
        for member in sorted(archive.namelist()):
            if f"/{name}/" in member and member.endswith(".png"):
                image = Image.open(io.BytesIO(archive.read(member))).convert("L")
                characters[member.split("/")[-2]].append(np.array(image))
    return list(characters.values())


def iterate_alphabet_runs():
    """Yield (examples, test images, test labels). As in the standard runs, one person drew each."""
    rng = np.random.default_rng(0)
    for name in HELD_OUT_ALPHABETS:
        characters = read_alphabet(name)
        for _ in range(RUNS_PER_ALPHABET):
            classes = rng.choice(len(characters), CLASS_COUNT, replace=False)
            drawers = rng.choice(len(characters[0]), 2, replace=False)
            examples, tests = (
                [characters[index][drawer] for index in classes] for drawer in drawers
            )
            yield examples, tests, np.arange(CLASS_COUNT)


def iterate_silhouette_runs():
    """Yield the same for every second class in alphabetical order, starting with the second."""
    paths = defaultdict(list)
    for path in sorted((DATA_DIRECTORY / "silhouettes").glob("*.png")):
        paths[path.stem.rpartition("-")[0].lower()].append(path)
    classes = [open_images(paths[name]) for name in sorted(paths)[1::2]]
    rng = np.random.default_rng(0)
    for _ in range(SILHOUETTE_RUN_COUNT):
        shuffled = [[images[row] for row in rng.permutation(len(images))] for images in classes]
        tests = [(image, label) for label, images in enumerate(shuffled) for image in images[1:]]
        test_images, labels = zip(*tests, strict=True)
        yield [images[0] for images in shuffled], test_images, np.array(labels)


TASKS = {"alphabets": iterate_alphabet_runs, "silhouettes": iterate_silhouette_runs}


def print_error_rate(task, model_name):
    errors = []
    with memoization_scope():
        for examples, test_images, labels in TASKS[task]():
            model = gl.make_model(model_name).fit(examples, np.arange(len(examples)))
            errors.append(model.predict(test_images) != labels)
    errors = np.concatenate(errors)
    print(f"| {task} | {model_name} | {errors.mean():.1%} of {len(errors):,} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("models", nargs="+")
    arguments = parser.parse_args()
    for name in arguments.models:
        print_error_rate(arguments.task, name)
