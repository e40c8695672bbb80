"""The agreement of part segmentation methods with people's annotations."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from glancelab.compute.seeds import make_rng
from glancelab.compute.workers import parallel_map
from glancelab.shape.part_annotations import AnnotatedShape, compute_pair_agreement
from glancelab.stats.inference import draw_bootstrap_counts, summarize_bootstrap

_RESAMPLE_COUNT = 400
_MIN_RESAMPLED_CLASSES = 5


def _compute_weighted_medians(
    values: np.ndarray, clusters: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Return one median per row of `counts`, which weights each cluster."""
    order = np.argsort(values)
    totals = (np.cumsum(weights[clusters[order]], dtype=float) for weights in counts)
    return values[order[[np.searchsorted(total, total[-1] / 2) for total in totals]]]


def tabulate_part_agreement(
    shapes: Sequence[AnnotatedShape], methods: Sequence[str], seed: int
) -> pd.DataFrame:
    """Return median `precision`, `recall` and `F` for each method, for no cut and for people.

    Scores are pooled over shapes and people. The interval of `F` is a bootstrap over classes, or
    over shapes if there are fewer than five classes.
    """
    methods = list(dict.fromkeys([*methods, "none"]))

    def score_shape(shape: AnnotatedShape) -> list[np.ndarray]:
        labels = [shape.segment_with(method)[shape.mask] for method in methods]
        method_scores = compute_pair_agreement(labels, shape.annotations).swapaxes(0, 1)
        return [*method_scores, shape.compute_human_agreement()]

    scores = parallel_map(score_shape, shapes, "Scoring", 4)
    classes, shape_clusters = np.unique([shape.category for shape in shapes], return_inverse=True)
    if len(classes) < _MIN_RESAMPLED_CLASSES:
        shape_clusters = np.arange(len(shapes))
    cluster_count = int(shape_clusters.max()) + 1
    counts = draw_bootstrap_counts(cluster_count, _RESAMPLE_COUNT, make_rng(seed, "classes"))
    rows = []
    for name, shape_scores in zip([*methods, "people"], zip(*scores, strict=True), strict=True):
        precisions, recalls, f_scores = np.hstack(shape_scores)
        if not len(f_scores):
            continue
        clusters = np.repeat(shape_clusters, [block.shape[1] for block in shape_scores])
        row = {
            "method": "no cut" if name == "none" else name,
            "precision": np.median(precisions),
            "recall": np.median(recalls),
        }
        medians = _compute_weighted_medians(f_scores, clusters, counts)
        rows.append(row | summarize_bootstrap(medians, "F", ""))
    return pd.DataFrame(rows)


def summarize_parts(labels: np.ndarray) -> dict[str, float]:
    """Return the number of parts in a label image, and the largest part's fraction of the area."""
    areas = np.bincount(labels.ravel())[1:]
    return {"parts": len(areas), "largest_fraction": areas.max() / areas.sum()}
