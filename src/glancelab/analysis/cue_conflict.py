"""Shape bias on images whose shape and texture belong to different classes."""

import numpy as np
import pandas as pd

from glancelab.analysis.resampling import DEFAULT_DRAW_COUNT
from glancelab.analysis.response_coding import UNKNOWN_CLASS, decode_responses
from glancelab.analysis.results import annotate_table
from glancelab.analysis.selection import Row, get_column, iterate_groups, select_scored_trials
from glancelab.compute.seeds import make_rng
from glancelab.stats.inference import divide_or_nan, draw_bootstrap_counts, summarize_bootstrap


def _estimate_shape_bias(trials: pd.DataFrame, stimulus_weights: np.ndarray, seed: int) -> Row:
    """Return one group's row. `stimulus_weights` has shape (1 + n_draws, n_stimuli)."""
    conflicts = trials[trials["texture"] != trials["truth"]]
    observer_indices, observers = pd.factorize(conflicts["observer"], sort=True)
    draw_count = len(stimulus_weights) - 1
    observer_weights = draw_bootstrap_counts(len(observers), draw_count, make_rng(seed, "people"))

    def count_responses(cue_column: str) -> np.ndarray:
        counts = np.zeros((stimulus_weights.shape[1], len(observers)), np.float32)
        follows_cue = conflicts["response"] == conflicts[cue_column]
        np.add.at(counts, (conflicts["stimulus_index"], observer_indices), follows_cue)
        return np.sum((stimulus_weights @ counts) * observer_weights, axis=1, dtype=float)

    shape_counts = count_responses("truth")
    cue_counts = shape_counts + count_responses("texture")
    row: Row = {
        **summarize_bootstrap(
            divide_or_nan(shape_counts, cue_counts), "shape_bias", "no answer followed a cue"
        )
    }
    if conflicts["response"].eq(UNKNOWN_CLASS).any():
        row = dict.fromkeys(row, np.nan)
        row["undefined"] = "the class of some wrong responses is unknown"
    return row | {
        "shape": int(shape_counts[0]),
        "shape_or_texture": int(cue_counts[0]),
        "neither": len(conflicts) - int(cue_counts[0]),
        "no_conflict": len(trials) - len(conflicts),
    }


def shape_bias(
    trials: pd.DataFrame, *, draws: int = DEFAULT_DRAW_COUNT, seed: int = 0
) -> pd.DataFrame:
    """Compute shape responses over shape and texture responses, on trials whose cues conflict.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table with the shape's class in `truth` and the texture's class in `texture`.
    draws : int, default 2000
        The number of bootstrap draws of observers and stimuli.
    seed : int, default 0
        The seed of the draws.

    Returns
    -------
    pandas.DataFrame
        One row per `group`, pooled over trials: `shape_bias`, with its 95% interval from `low` to
        `high`; `undefined`; and the trial counts `shape`, `shape_or_texture`, `neither` and
        `no_conflict`. It is empty without a `texture` column.
    """
    trials = select_scored_trials(trials)
    trials = trials[get_column(trials, "texture").notna()]
    if trials.empty:
        return pd.DataFrame()
    stimulus_indices, stimuli = pd.factorize(trials["stimulus"], sort=True)
    trials = trials.assign(response=decode_responses(trials), stimulus_index=stimulus_indices)
    stimulus_weights = draw_bootstrap_counts(len(stimuli), draws, make_rng(seed, "images"))
    rows = [
        key | _estimate_shape_bias(group_trials, stimulus_weights, seed)
        for key, group_trials in iterate_groups(trials, ["group"])
    ]
    method = (
        "Shape bias was pooled over trials, with percentile intervals from "
        f"{draws:,} bootstrap draws of observers and stimuli."
    )
    return annotate_table(pd.DataFrame(rows), methods=[method])
