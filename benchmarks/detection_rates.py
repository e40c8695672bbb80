"""One-shot `detect` on four categories: python -m benchmarks.detection_rates [SUBSET [PRESET]].

SUBSET is "checking" (the default) or "development". An object is found if a box has its label and
an IoU of 0.5 with it. Every other box is false, a second box on the object included.
"""

import sys
from collections import defaultdict

import numpy as np

from benchmarks.detection_tasks import THESIS_CATEGORIES, make_task

_FIRST_SEED = 100
_TASK_COUNT = 10
_TARGET_RECALL = 0.8


def split_scores(image, boxes):
    """Return the score of the best box on the object, or −inf, and those of the false boxes."""
    rows = np.flatnonzero(image.match_boxes(boxes))[:1]
    return boxes.scores[rows].max(initial=-np.inf), np.delete(boxes.scores, rows)


def print_rates(name, outcomes, threshold):
    found = np.mean([hit_score > threshold for hit_score, _ in outcomes])
    false_count = np.mean([np.sum(scores > threshold) for _, scores in outcomes])
    print(f"| {name} | {len(outcomes)} | {100 * found:.1f} | {false_count:.2f} |")


def main(subset="checking", preset="strong"):
    outcomes = defaultdict(list)
    for seed in range(_FIRST_SEED, _FIRST_SEED + _TASK_COUNT):
        model, images = make_task(preset, THESIS_CATEGORIES, subset, seed, counts=(4, 1, 6))
        for image in images:
            outcome = split_scores(image, model.locate_objects(image.grey, -np.inf))
            outcomes[image.kind].append(outcome)
            if image.kind == "photograph":
                outcomes[f"photograph of {image.label}"].append(outcome)
    print("| Images | Count | Found (%) | False boxes per image |")
    for name in sorted(outcomes):
        print_rates(name, outcomes[name], 0)
    hit_scores = sorted((hit_score for hit_score, _ in outcomes["photograph"]), reverse=True)
    min_score = hit_scores[round(_TARGET_RECALL * len(hit_scores)) - 1]
    if np.isfinite(min_score):
        print(f"\nAt the threshold {min_score:.2f}, which finds {_TARGET_RECALL:.0%}:")
        for name in ("photograph", "empty"):
            print_rates(name, outcomes[name], np.nextafter(min_score, -np.inf))


if __name__ == "__main__":
    main(*sys.argv[1:])
