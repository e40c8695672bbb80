"""The dual task: each task's accuracy when attention is divided (Fei-Fei 2005, chapter 2)."""

import numpy as np
import pandas as pd

from glancelab.analysis.design import find_level_columns
from glancelab.analysis.results import annotate_table
from glancelab.analysis.selection import Row, get_column, iterate_groups, select_scored_trials
from glancelab.stats.inference import run_t_test


def normalize_accuracy(single: float, dual: float) -> float:
    """Rescale `dual` so that chance stays 0.5 and the `single` accuracy is 1 (equation 2.1)."""
    return 0.5 + 0.5 * (dual - 0.5) / (single - 0.5) if single > 0.5 else np.nan


def _compute_block_accuracies(trials: pd.DataFrame) -> pd.Series:
    return trials.groupby(["session", "block"], dropna=False)["correct"].mean()


def _compare_attention(trials: pd.DataFrame) -> Row:
    """Compare one observer's single-task and dual-task trials of one task and condition."""
    attention = trials["attention"].str.lower()
    single_trials = trials[attention == "single"]
    dual_trials = trials[attention == "dual"]
    single = single_trials["correct"].mean()
    dual = dual_trials["correct"].mean()
    dual_blocks = _compute_block_accuracies(dual_trials)
    drop_test = run_t_test(_compute_block_accuracies(single_trials), dual_blocks)
    chance_test = run_t_test(dual_blocks - 0.5)
    if np.isnan(single + dual):
        reason = "it lacks single or dual blocks"
    elif single <= 0.5:
        reason = "single-task accuracy is not above chance"
    else:
        reason = drop_test["undefined"] or chance_test["undefined"]
    return {
        "single": single,
        "dual": dual,
        "normalised": normalize_accuracy(single, dual),
        "t_drop": drop_test["t"],
        "df": drop_test["df"],
        "p_drop": drop_test["p"],
        "p_dual_chance": chance_test["p"],
        "rt_single": single_trials["rt"].mean(),
        "rt_dual": dual_trials["rt"].mean(),
        "warnings": "single-task accuracy is under 60%" if 0.5 < single < 0.6 else "",
        "undefined": reason,
    }


def dual_task_performance(trials: pd.DataFrame) -> pd.DataFrame:
    """Compare each observer's accuracy on a task alone with that under divided attention.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table whose column `attention` is "single" or "dual".

    Returns
    -------
    pandas.DataFrame
        One row per `group`, `variant`, `task`, `condition` and `observer`: the accuracies `single`
        and `dual`; `normalised`, which is 0.5 at chance and 1 at the single-task accuracy; Welch's
        test of the drop in block accuracies (`t_drop`, `df`, `p_drop`); `p_dual_chance`, which
        tests the dual-task blocks against 0.5; the mean response times `rt_single` and `rt_dual`
        in seconds; `warnings`; and `undefined`. Each `level` of a degradation has its own rows.
    """
    trials = select_scored_trials(trials)
    trials = trials[get_column(trials, "attention").notna()]
    trials = trials.assign(
        variant=get_column(trials, "variant", "").fillna(""),
        condition=get_column(trials, "condition", "").fillna(""),
    )
    keys = ["group", "variant", "task", "condition", *find_level_columns(trials), "observer"]
    rows = [key | _compare_attention(cell) for key, cell in iterate_groups(trials, keys)]
    method = (
        "Dual-task accuracy was normalised as 0.5 + 0.5 (dual − 0.5) / (single − 0.5), and "
        "compared with single-task accuracy by Welch's t-tests on block accuracies."
    )
    return annotate_table(pd.DataFrame(rows), methods=[method])
