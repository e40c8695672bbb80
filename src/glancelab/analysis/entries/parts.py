"""The entry for the agreement between observers' cuts of a shape into parts."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from glancelab.analysis.contexts import ExperimentContext
from glancelab.analysis.entry import AnalysisEntry
from glancelab.analysis.results import annotate_table
from glancelab.analysis.selection import Row, get_column, has_values
from glancelab.analysis.shape_responses import describe_unreadable, parse_coordinates
from glancelab.shape.responses import decode_points
from glancelab.stats.inference import estimate_mean
from glancelab.stats.intervals import PROPORTION, compute_bounded_interval
lazy from glancelab.shape.outlines import fill_polygon
lazy from glancelab.shape.part_annotations import compute_pair_agreement
lazy from glancelab.shape.parts import label_parts, split_outline

_RASTER_SIDE = 200


def _select_cut_trials(context: ExperimentContext) -> pd.DataFrame:
    trials = context.test_trials
    return trials[trials["task"].eq("cut") & get_column(trials, "outline").notna()]


def _label_pixels(outline_text: str, cut_sets: Iterable[np.ndarray]) -> list[np.ndarray]:
    """Return the part label of each pixel in the shape, for each set of cuts (n_cuts, 4)."""
    outline = decode_points(outline_text) * _RASTER_SIDE
    mask = fill_polygon(outline, (_RASTER_SIDE, _RASTER_SIDE))
    labelings = []
    for cuts in cut_sets:
        endpoints = (cuts.reshape(-1, 2, 2) @ np.array([1, 1j])) * _RASTER_SIDE
        outline_indices = np.abs(endpoints[..., None] - outline).argmin(axis=2)
        labelings.append(label_parts(mask, split_outline(outline, outline_indices.tolist()))[mask])
    return labelings


def _summarize_scores(scores: list[np.ndarray]) -> Row:
    """Pool one group's arrays of precision, recall and F, each of shape (3, n_references)."""
    pooled = np.hstack(scores)
    precision, recall, f_score = np.median(pooled, axis=1) if pooled.size else [np.nan] * 3
    summary = estimate_mean([np.median(array[2]) for array in scores if array.size])
    low, high = compute_bounded_interval(f_score, summary["high"] - summary["mean"], PROPORTION)
    return {
        "pairs": pooled.shape[1],
        "precision": precision,
        "recall": recall,
        "F": f_score,
        "low": low,
        "high": high,
        "undefined": summary["undefined"] if pooled.size else "it needs a second person",
    }


def _compute_agreement(context: ExperimentContext) -> pd.DataFrame:
    """Score each group's parts, and the uncut shape, against those of every other person."""
    trials = _select_cut_trials(context).reset_index(drop=True)
    cuts = parse_coordinates(trials, 4)
    notes = describe_unreadable(len(trials) - len(cuts))
    scores_by_group = defaultdict(list)
    for outline_text, shape_trials in trials.loc[list(cuts)].groupby("outline"):
        people_indices = np.flatnonzero(shape_trials["observer_kind"] != "model")
        if len(people_indices) == 0:
            continue
        labelings = _label_pixels(outline_text, [cuts[label] for label in shape_trials.index])
        uncut = np.ones(len(labelings[0]), int)
        scores = compute_pair_agreement(
            [*labelings, uncut], [labelings[index] for index in people_indices]
        )
        for index, group in enumerate([*shape_trials["group"], "no cut"]):
            scores_by_group[group].append(scores[:, index, people_indices != index])
    rows = [
        {"group": group, **_summarize_scores(group_scores)}
        for group, group_scores in scores_by_group.items()
    ]
    if not rows:
        notes.append("Cuts are scored against people's, and there are none.")
    return annotate_table(pd.DataFrame(rows), notes=notes)


PART_AGREEMENT = AnalysisEntry[ExperimentContext](
    key="agreement on parts",
    condition=lambda context: not _select_cut_trials(context).empty,
    compute=_compute_agreement,
    caption="Medians over shapes and people, of pairs of pixels that share a part.",
    figure="plot_part_agreement",
    has_figure=lambda table: has_values(table, "F"),
    is_main=True,
)
