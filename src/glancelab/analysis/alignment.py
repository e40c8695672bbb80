"""Aligning observers' responses by the identity of the stimulus, never by row order."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from glancelab.analysis.design import find_degradation_levels
from glancelab.analysis.selection import has_values, select_scored_trials
from glancelab.compute.limits import check_array_size
from glancelab.errors import GlancelabError
from glancelab.validation.options import format_entry

# Two trials present the same stimulus if they agree in these columns.
_IDENTITY_COLUMNS = (
    "task",
    "stimulus",
    "truth",
    "choices",
    "left",
    "right",
    "condition",
    "train",
)
_CONDITION_COLUMNS = ("experiment", "task", "condition", "test", "train")
# A static model's trials have no value in these columns.
VIEWING_COLUMNS = ("duration_ms", "attention")


@dataclass(frozen=True, eq=False)
class AlignedResponses:
    """Every observer's accuracy on every item. An item is a stimulus under one viewing condition.

    Attributes
    ----------
    observers : pandas.DataFrame
        One row per observer, with `observer`, `observer_kind` and `group`.
    items : pandas.DataFrame
        One trial per item, with integer codes for the `item`, its stimulus (`stimulus_code`), its
        condition and viewing (`stratum`), and its source image (`source`).
    correct : ndarray of shape (n_observers, n_items)
        The fraction correct, or NaN for an item that the observer never answered. A static
        model's response to a stimulus is repeated for every viewing condition.
    """

    observers: pd.DataFrame
    items: pd.DataFrame
    correct: np.ndarray

    def get_observer_indices(self, kind: str) -> np.ndarray:
        """Return the rows of `correct` whose `observer_kind` is `kind`."""
        return np.flatnonzero(self.observers["observer_kind"] == kind)


def _encode_groups(table: pd.DataFrame, names: list[str]) -> np.ndarray:
    """Return for each row an integer code of its values in the columns `names`."""
    if not names:
        return np.zeros(len(table), int)
    return table.groupby(names, dropna=False).ngroup().to_numpy()


def _select_item_rows(trials: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each `item`, a person's if there is one, whatever the row order."""
    descriptors = (*_CONDITION_COLUMNS, "source_image", "observer", "achieved_frames", "refresh_hz")
    names = [name for name in descriptors if name in trials]
    is_model = (trials["observer_kind"] == "model").to_numpy()
    order = np.lexsort([_encode_groups(trials, names), is_model, trials["item"].to_numpy()])
    first_rows = np.unique(trials["item"].to_numpy()[order], return_index=True)[1]
    return trials.iloc[order[first_rows]].reset_index(drop=True)


def _find_identity_columns(trials: pd.DataFrame) -> list[str]:
    """Return the identity columns in which every observer has a value."""
    has_value = trials[[name for name in _IDENTITY_COLUMNS if name in trials]].notna()
    is_common = has_value.groupby(trials["observer"]).any().all()
    return is_common.index[is_common].tolist()


def align_responses(trials: pd.DataFrame) -> AlignedResponses:
    """Return the matrix of observers by items for the scored trials."""
    trials = select_scored_trials(trials)
    if trials.empty or trials["stimulus"].isna().any():
        raise GlancelabError(
            "Comparing observers needs scored test trials that name their stimulus. Say which "
            f"column does, with {format_entry('columns', 'stimulus', 'NAME')}."
        )
    trials = trials.assign(source_image=trials["source_image"].fillna(trials["stimulus"]))
    trials["task"] = trials["task"].replace("", np.nan)
    trials["stimulus_code"] = _encode_groups(trials, _find_identity_columns(trials))

    viewing_columns = [name for name in VIEWING_COLUMNS if has_values(trials, name)]
    is_static = trials[viewing_columns].isna().all(axis=1).to_numpy() & bool(viewing_columns)
    # A static row is an item of its own only if nobody saw its stimulus under a viewing condition.
    is_viewed = trials["stimulus_code"].isin(trials.loc[~is_static, "stimulus_code"])
    item_trials = trials[~is_static | ~is_viewed]
    item_codes = _encode_groups(item_trials, ["stimulus_code", *viewing_columns])
    item_trials = item_trials.assign(item=item_codes)
    items = _select_item_rows(item_trials)
    stratum_columns = [name for name in (*_CONDITION_COLUMNS, *viewing_columns) if name in items]
    # A staircase's levels are too sparse to be strata.
    if find_degradation_levels(trials).any() and not has_values(trials, "staircase"):
        stratum_columns.append("level")
    items["stratum"] = _encode_groups(items, stratum_columns)
    items["source"] = _encode_groups(items, ["source_image"])

    observers = trials.groupby("observer")[["observer_kind", "group"]].first().reset_index()
    byte_count = 4 * len(observers) * len(items)
    check_array_size(byte_count, "Aligning these trials", "compare fewer at once")
    static_responses = trials.loc[is_static, ["observer", "stimulus_code", "correct"]].merge(
        items[["stimulus_code", "item"]]
    )
    responses = pd.concat([static_responses, item_trials[["observer", "item", "correct"]]])
    means = responses.groupby(["observer", "item"])["correct"].mean().reset_index()
    observer_indices = pd.Index(observers["observer"]).get_indexer(means["observer"])
    correct = np.full((len(observers), len(items)), np.nan, np.float32)
    correct[observer_indices, means["item"]] = means["correct"]
    return AlignedResponses(observers, items, correct)
