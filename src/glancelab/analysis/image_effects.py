"""How much easier or slower each trial is than its cell, for people and for each model."""

import numpy as np
import pandas as pd

from glancelab.analysis.design import clear_adaptive_levels
from glancelab.analysis.dynamic_models import get_individuals, is_model_row
from glancelab.analysis.selection import get_column, select_varying_columns

# The measures of a trial, as the columns that `add_effects` adds.
MEASURES = frozendict({"accuracy": "accuracy_effect", "response time": "time_effect"})
_DESIGN_COLUMNS = ("condition", "test", "train")


def compute_log_times(trials: pd.DataFrame) -> pd.Series:
    """Return the log `rt` of each correct response, and NaN for other trials."""
    is_timed = (trials["correct"] == 1) & (trials["rt"] > 0) & np.isfinite(trials["rt"])
    return pd.Series(np.log(trials["rt"].where(is_timed)), trials.index)


def subtract_means(values: pd.Series, groups: pd.Series) -> pd.Series:
    """Return `values` minus the mean of their group."""
    return values - values.groupby(groups).transform("mean")


def centre_log_times(trials: pd.DataFrame) -> pd.Series:
    """Return each correct response's log time minus its observer's mean; NaN for other trials."""
    return subtract_means(compute_log_times(trials), get_individuals(trials))


def get_margins(trials: pd.DataFrame) -> pd.Series:
    """Return the `confidence` of each model that has no response times, and NaN for other rows."""
    has_times = trials["rt"].notna().groupby(trials["observer"]).transform("any")
    confidences = pd.to_numeric(get_column(trials, "confidence"), errors="coerce").astype(float)
    return confidences.where(is_model_row(trials) & ~has_times & np.isfinite(confidences))


def _compute_expected_correct(trials: pd.DataFrame) -> pd.Series:
    """Return `correct`, or the less noisy probability of it that a dynamic observer reports."""
    is_dynamic = get_column(trials, "individual").notna() & is_model_row(trials)
    if not is_dynamic.any():
        return trials["correct"]
    is_binary = get_column(trials, "choices").astype(str).str.count(r"\|") == 1
    confidences = pd.to_numeric(get_column(trials, "confidence"), errors="coerce").astype(float)
    probabilities = confidences.where(trials["correct"] == 1, 1 - confidences)
    is_known = is_dynamic & is_binary & confidences.between(0, 1)
    return probabilities.where(is_known, trials["correct"])


def encode_rows(trials: pd.DataFrame, names: list[str]) -> pd.Series:
    """Return one integer for each combination of the values in the columns `names`."""
    return trials.groupby(list(dict.fromkeys(names)), dropna=False).ngroup()


def add_effects(trials: pd.DataFrame, cell_columns: list[str]) -> pd.DataFrame:
    """Add each trial's deviations from its group's mean in its cell.

    Parameters
    ----------
    trials : pandas.DataFrame
        Scored trials, with dynamic observers pooled.
    cell_columns : list of str
        The columns of the design, whose effects must not count as effects of an image.

    Returns
    -------
    pandas.DataFrame
        With the integer codes `cell` and `image`; `accuracy_effect`; `time_effect`, of correct
        responses' log times without each observer's mean; and `predictor`, which is "margin" for
        a static model. Its margin, negated for an error, stands for both accuracy and speed.
    """
    trials = trials.reset_index(drop=True)
    # A column that some observer lacks cannot identify an image for all of them.
    design_columns = [
        name
        for name in select_varying_columns(trials, _DESIGN_COLUMNS)
        if trials[name].notna().groupby(trials["observer"]).any().all()
    ]
    cells = encode_rows(clear_adaptive_levels(trials), ["group", "task", *cell_columns])
    margins = get_margins(trials) * (2 * trials["correct"] - 1)
    is_static = margins.notna().groupby(trials["observer"]).transform("any")
    log_times = centre_log_times(trials)
    return trials.assign(
        cell=cells,
        image=encode_rows(trials, ["task", "stimulus", *design_columns]),
        accuracy_effect=subtract_means(
            margins.where(is_static, _compute_expected_correct(trials)), cells
        ),
        time_effect=subtract_means(log_times.mask(is_static, -margins), cells),
        predictor=np.where(is_static, "margin", "responses"),
    )
