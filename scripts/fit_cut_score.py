"""Refit the shipped cut score: python scripts/fit_cut_score.py DATA.

The cuts are those of the participants of Carlier, Leonard, Hahmann, Morin and Collins (2016, MIT).
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from glancelab.data.model_file import write_model_file
from glancelab.shape.chords import Chords
from glancelab.shape.cut_score import FORESTS_PATH, Forest
from glancelab.shape.outlines import compute_signed_area
from glancelab.shape.part_annotations import AnnotatedShape, read_annotated_shapes

FOLD_COUNT = 5
TREE_DEPTH = 6
TREE_COUNT = 120
# Of the chords that almost nobody cuts, one in this many is used, with this weight.
NEGATIVE_STEP = 4


def make_examples(shape: AnnotatedShape):
    """Return the chords' features, the fraction of people with a cut near each, and weights."""
    chords = Chords.from_outline(shape.outline)
    scale = compute_signed_area(shape.outline) ** 0.5
    proximities = []
    for cuts in shape.cuts:
        distances = chords.compute_distances(*((cuts - shape.outline.mean()) / scale).T)
        proximities.append(np.exp(-((distances.min(axis=1, initial=9) / 0.2) ** 2)))
    targets = np.mean(proximities, axis=0)
    is_positive = targets > 0.05
    is_selected = is_positive | (np.arange(len(targets)) % NEGATIVE_STEP == 0)
    weights = np.where(is_positive, 1, NEGATIVE_STEP)
    return chords.compute_features()[is_selected], targets[is_selected], weights[is_selected]


def convert_to_forest(regressor, held_out_classes):
    """Expand scikit-learn's trees into complete trees in heap order."""
    inner_count = 2**TREE_DEPTH - 1
    features = np.zeros((TREE_COUNT, inner_count), np.uint8)
    thresholds = np.zeros((TREE_COUNT, inner_count), np.float32)
    leaves = np.zeros((TREE_COUNT, inner_count + 1), np.float32)
    for tree, (predictor,) in enumerate(regressor._predictors):
        nodes = [predictor.nodes[0]]
        for index in range(inner_count):
            node = nodes[index]
            features[tree, index] = node["feature_idx"]
            thresholds[tree, index] = node["num_threshold"]
            for side in ("left", "right"):
                nodes.append(node if node["is_leaf"] else predictor.nodes[node[side]])
        leaves[tree] = [node["value"] for node in nodes[inner_count:]]
    leaves[0] += regressor._baseline_prediction.item()
    return Forest(features, thresholds, leaves, held_out_classes)


def fit_forest(examples_by_class, fold):
    held_out_classes = tuple(examples_by_class)[fold::FOLD_COUNT]
    training_examples = []
    for name, examples in examples_by_class.items():
        if name not in held_out_classes:
            training_examples += examples
    features, targets, weights = map(np.concatenate, zip(*training_examples, strict=True))
    regressor = HistGradientBoostingRegressor(
        max_iter=TREE_COUNT,
        max_depth=TREE_DEPTH,
        max_leaf_nodes=None,
        min_samples_leaf=100,
        max_features=0.3,
        early_stopping=False,
        random_state=fold,
    ).fit(features, targets, sample_weight=weights)
    forest = convert_to_forest(regressor, held_out_classes)
    assert np.abs(forest.predict(features) - regressor.predict(features)).mean() < 1e-4
    return forest


def main(data_directory):
    paths = (data_directory / "shape-parts").glob("*.json")
    examples_by_class = {
        path.stem: [make_examples(shape) for shape in read_annotated_shapes(path)]
        for path in sorted(paths, key=lambda path: path.stem.lower())
    }
    forests = [fit_forest(examples_by_class, fold) for fold in range(FOLD_COUNT)]
    write_model_file(FORESTS_PATH, "cut score", {"forests": forests})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
