"""The best layer, chosen for each stimulus without that stimulus."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from glancelab.benchmark.metrics import METRICS
from glancelab.benchmark.resampling import Resampling
from glancelab.benchmark.responses import Responses
from glancelab.benchmark.task import FOLD_COUNT, BenchmarkTask

BEST_LAYER = "best"


def _select_layers(
    task: BenchmarkTask, layers: Sequence[Responses], held_out_folds: np.ndarray
) -> np.ndarray:
    """Return for each row of (items, 1 or 2) `held_out_folds` the best layer on the other folds."""
    fold_sets, set_indices = np.unique(np.sort(held_out_folds), axis=0, return_inverse=True)
    group_folds = np.full(task.groups.max() + 1, FOLD_COUNT)
    group_folds[task.groups] = task.folds
    is_selecting = np.array([~np.isin(group_folds, folds) for folds in fold_sets])
    metric = METRICS[task.data_set.metrics[0]]
    scores = metric.compute_scores(task, layers, Resampling.from_weights(task, is_selecting))
    return np.nan_to_num(scores[:, 0], nan=-np.inf).argmax(axis=0)[set_indices]


def combine_best_layers(
    task: BenchmarkTask, layers: Sequence[Responses]
) -> tuple[Responses, list[str]]:
    """Answer each fold with the layer that scores best on the other folds.

    A pair of stimuli gets the layer that is best without the folds of both.

    Returns
    -------
    responses : Responses
    selected_layers : list of str
        The layers that were selected, the most frequent first.
    """
    held_out_folds = task.folds[:, None]
    if task.data.task == "similarity":
        held_out_folds = task.folds[np.column_stack(np.triu_indices(len(task.folds), 1))]
    selected = _select_layers(task, layers, held_out_folds)

    def gather(values: Sequence[np.ndarray]) -> np.ndarray:
        if not all(layer_values.size for layer_values in values):
            return np.empty(0)
        return np.array(values)[selected, np.arange(len(selected))]

    def scale_evidence(evidence: np.ndarray) -> np.ndarray:
        return evidence / max(evidence.std(), 1e-12) if evidence.size else evidence

    def rank_pairs(values: np.ndarray) -> np.ndarray:
        return np.searchsorted(np.sort(values), values).astype(float)

    # Layers differ in scale, so their values are made comparable before they are mixed.
    responses = Responses(
        BEST_LAYER,
        layers[0].regime,
        choices=gather([layer.choices for layer in layers]),
        evidence=gather([scale_evidence(layer.evidence) for layer in layers]),
        times=gather([layer.times for layer in layers]),
        dissimilarities=gather([rank_pairs(layer.dissimilarities) for layer in layers]),
    )
    counts = Counter(layers[index].layer for index in selected)
    return responses, [name for name, _ in counts.most_common()]
