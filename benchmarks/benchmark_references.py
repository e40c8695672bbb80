"""Models' scores beside reference values that were computed from the sources with pandas.

Run it as `python -m benchmarks.benchmark_references [GROUP ...]`. It takes several minutes.
"""

import sys
from dataclasses import replace

import pandas as pd
from PIL import Image, ImageFilter

import glancelab as gl
from benchmarks.harness import DATA_DIRECTORY
from glancelab.benchmark.datasets.registry import get_data_set
from glancelab.benchmark.observers import RefittedObserver

PEOPLE_DIRECTORY = DATA_DIRECTORY / "people"
SHAPE_SETS = ("edges", "silhouettes", "cue-conflict")
BLUR_SIGMA = 2.5


def print_comparison(label, score, reference):
    verdict = "equal" if abs(score - reference) <= 0.00050001 else "DIFFERENT"
    print(f"| {label} | {score:.4f} | {reference:.3f} | {verdict} |", flush=True)


def make_blurred_data_set(name):
    data_set = get_data_set(name)
    data = data_set.load(PEOPLE_DIRECTORY)
    blur = ImageFilter.GaussianBlur(BLUR_SIGMA)
    images = [Image.open(path).convert("RGB").filter(blur) for path in data.stimuli["image"]]
    data = replace(data, stimuli=data.stimuli.assign(image=pd.Series(images, dtype=object)))
    return replace(data_set, source=None, read=lambda _: data)


def check_zero_shot(network, data_sets, references, label=""):
    """Compare with `references`, which has (κ, accuracy) for each data set."""
    table = gl.benchmark(network, data_sets, data=PEOPLE_DIRECTORY, draws=100).table
    scores = table[table["regime"] == "zero-shot"].set_index(["dataset", "metric"])["score"]
    for name, values in zip(SHAPE_SETS, references, strict=True):
        for metric, reference in zip(("error_consistency", "accuracy"), values, strict=True):
            print_comparison(f"{network}{label}, {name}, {metric}", scores[name, metric], reference)


def check_resnet():
    references = (0.060, 0.225), (0.394, 0.556), (0.070, 0.176)
    check_zero_shot("microsoft/resnet-50", SHAPE_SETS, references)


def check_blur():
    references = (0.086, 0.381), (0.286, 0.419), (0.137, 0.367)
    data_sets = list(map(make_blurred_data_set, SHAPE_SETS))
    check_zero_shot("microsoft/resnet-50", data_sets, references, " after blur")


def check_vit():
    references = (0.140, 0.475), (0.460, 0.606), (0.168, 0.383)
    check_zero_shot("google/vit-base-patch16-224", SHAPE_SETS, references)


def check_similarity():
    references = {"encoder.layer.9": 0.318, "output": 0.247}
    result = gl.benchmark(
        "facebook/dinov2-small", "similarity", layers=list(references), data=PEOPLE_DIRECTORY
    )
    scores = result.table.set_index("layer")["score"]
    for layer, reference in references.items():
        print_comparison(f"facebook/dinov2-small, {layer}, rsa", scores[layer], reference)


def check_omniglot():
    """Use each model's own classifier, as the references do; `deep` gets no readout here."""
    references = {
        "fisher": (gl.make_model("fisher"), 0.268),
        "hmax": (gl.make_model("hmax"), 0.490),
        "constellation": (gl.make_model("constellation", preset="strong"), 0.352),
        "deep": (RefittedObserver(gl.make_model("deep")), 0.438),
    }
    for name, (model, reference) in references.items():
        table = gl.benchmark({name: model}, "omniglot", data=PEOPLE_DIRECTORY, draws=100).table
        print_comparison(f"{name}, omniglot, error rate", 1 - table["score"][0], reference)


CHECKS = {
    "resnet": check_resnet,
    "blur": check_blur,
    "vit": check_vit,
    "similarity": check_similarity,
    "omniglot": check_omniglot,
}

if __name__ == "__main__":
    print("| Score | Ours | Reference | To three decimals |\n|---|---|---|---|")
    for group in sys.argv[1:] or CHECKS:
        CHECKS[group]()
