"""The accuracy of `fragments` from 30 examples: python -m benchmarks.fragment_rates [SUBSET].

SUBSET is "checking" (the default) or "development". The first split trains on the first 30 files,
which differ most from the rest; the others are random.
"""

import sys

import numpy as np

import glancelab as gl
from benchmarks.detection_tasks import list_images
from glancelab.stats.roc import compute_roc

SETTINGS = {"default": {}, "pixels, binary": {"descriptor": "pixels", "softness": 0}}
_EXAMPLE_COUNT = 30


def score_split(category, subset, settings, seed):
    """Return 1 − the equal error rate, and the balanced accuracy of the model's own decisions."""
    rng = np.random.default_rng(seed)
    objects = list_images(f"caltech101/{category}", subset)
    if seed > 0:
        objects = list(rng.permutation(objects))
    clutter = list(rng.permutation(list_images("caltech-background", subset)))
    middle = len(clutter) // 2
    model = gl.make_model("fragments", random_state=seed, **settings)
    labels = ["object"] * _EXAMPLE_COUNT + ["background"] * middle
    model.fit(objects[:_EXAMPLE_COUNT] + clutter[:middle], labels)
    scores = model.decision_function(objects[_EXAMPLE_COUNT:] + clutter[middle:])
    is_object = np.arange(len(scores)) < len(objects) - _EXAMPLE_COUNT
    balanced_accuracy = (np.mean(scores[is_object] > 0) + np.mean(scores[~is_object] <= 0)) / 2
    return compute_roc(is_object, scores).equal_error_accuracy, balanced_accuracy


def main(subset="checking", split_count=3):
    print("| Settings | Category | 1 − equal error rate (%) | Balanced accuracy (%) |")
    for name, settings in SETTINGS.items():
        for category in ("Faces", "Motorbikes"):
            splits = [score_split(category, subset, settings, seed) for seed in range(split_count)]
            equal_error, balanced = 100 * np.mean(splits, axis=0)
            print(f"| {name} | {category} | {equal_error:.1f} | {balanced:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
