"""d′, criterion and ROC curves."""

from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from glancelab.analysis.grouping import TrialGroups, find_groups
from glancelab.analysis.repeats import REPEATS_METHOD, compute_grouped_weights
from glancelab.analysis.response_coding import UNKNOWN_CLASS, decode_responses, describe_decoding
from glancelab.analysis.results import annotate_table
from glancelab.analysis.same_different import (
    MODEL_METHODS,
    SameDifferentModel,
    convert_d_prime,
    select_model,
)
from glancelab.analysis.selection import (
    By,
    Row,
    count_choices,
    get_group_keys,
    iterate_groups,
    select_scored_trials,
    select_varying_columns,
)
from glancelab.errors import format_count
from glancelab.stats.inference import estimate_mean
from glancelab.stats.roc import compute_roc

CorrectionRule = Literal["log-linear", "edges"]
_NOISE_LABELS = frozenset({"withheld", "nogo", "no-go", "no_go"})
_SIGNAL_LABELS = ("yes", "present", "target", "signal", "different", "old", "1")


def compute_sensitivity(
    hit_count: float,
    signal_count: float,
    false_alarm_count: float,
    noise_count: float,
    rule: str = "log-linear",
) -> dict[str, float]:
    """Return d′ with Gourevitch and Galanter's 95% interval, and the criterion.

    The rule "log-linear" always uses (k + 0.5) / (n + 1); "edges" moves only the rates 0 and 1, by
    half a trial.
    """
    counts = np.array([hit_count, false_alarm_count])
    totals = np.array([signal_count, noise_count])
    if rule == "edges":
        rates = counts.clip(0.5, totals - 0.5) / totals
    else:
        rates = (counts + 0.5) / (totals + 1)
    z = special.ndtri(rates)
    margin = 1.96 * np.sqrt(np.sum(rates * (1 - rates) / totals * 2 * np.pi * np.exp(z**2)))
    d_prime = z[0] - z[1]
    return {
        "d_prime": d_prime,
        "low": d_prime - margin,
        "high": d_prime + margin,
        "criterion": -z.sum() / 2,
    }


def _find_signal_class(trials: pd.DataFrame) -> str | None:
    """Return the class that counts as the signal, or None unless there are exactly two."""
    classes = sorted(trials["truth"].dropna().unique(), key=str)
    if len(classes) != 2:
        return None
    if str(classes[0]).lower() in _NOISE_LABELS:
        return classes[1]
    return next((label for label in classes if str(label).lower() in _SIGNAL_LABELS), classes[0])


def _measure_two_choice(correct_count: float, count: float, rule: str) -> Row:
    doubled = compute_sensitivity(correct_count, count, count - correct_count, count, rule)
    d_prime = doubled["d_prime"] / 2**0.5
    margin = doubled["high"] - doubled["d_prime"]
    return {
        "d_prime": d_prime,
        "low": d_prime - margin,
        "high": d_prime + margin,
        "undefined": "a criterion needs one fixed pair of choices",
    }


def _count_yes_no(
    trials: pd.DataFrame, groups: TrialGroups, weights: np.ndarray, signal: str
) -> np.ndarray:
    """Return each group's weighted hits, signal trials, false alarms and noise trials."""
    is_signal = trials["truth"].eq(signal).to_numpy(bool, na_value=False)
    is_noise = trials["truth"].notna().to_numpy() & ~is_signal
    is_hit = is_signal & trials["correct"].eq(1).to_numpy()
    # A miss is wrong, but it is no false alarm.
    is_false_alarm = is_noise & trials["response"].eq(signal).to_numpy()
    masks = is_hit, is_signal, is_false_alarm, is_noise
    return np.column_stack([groups.sum_values(weights * mask) for mask in masks])


def _measure_yes_no(counts: np.ndarray, rule: str, model: str) -> Row:
    hit_count, signal_count, false_alarm_count, noise_count = counts
    if not signal_count or not noise_count:
        return {"d_prime": np.nan, "undefined": "only one class was shown"}
    result = compute_sensitivity(hit_count, signal_count, false_alarm_count, noise_count, rule)
    if model != "yes-no":
        for name in ("d_prime", "low", "high"):
            result[name] = convert_d_prime(result[name], result["criterion"], model)
    return {
        **result,
        "undefined": "",
        "hit_rate": hit_count / signal_count,
        "false_alarm_rate": false_alarm_count / noise_count,
    }


def detection(
    trials: pd.DataFrame,
    by: By = (),
    rule: CorrectionRule = "log-linear",
    same_different: SameDifferentModel = "auto",
) -> pd.DataFrame:
    """Compute each observer's sensitivity d′ and criterion.

    A task needs two classes, or two choices per trial; if the pair of choices varies, d′ is
    √2 z(accuracy). Responses need not use the labels of `truth`: their coding is derived from
    `correct`.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table with `truth`, `response` and `correct`.
    by : str or sequence of str, optional
        Further columns to group by.
    rule : {"log-linear", "edges"}, default "log-linear"
        The correction of the rates: (k + 0.5) / (n + 1), or half a trial at 0 and 1 only.
    same_different : {"auto", "differencing", "independent", "yes-no"}, default "auto"
        The decision model where `truth` is "same" or "different". "auto" is "independent" if the
        task has only two stimuli or two classes, and otherwise "differencing".

    Returns
    -------
    pandas.DataFrame
        One row per observer and cell: the `signal` class; the `rule`; `d_prime`, with its 95%
        interval from `low` to `high`; and `undefined`. Tasks with two classes also have the
        `criterion`, and the uncorrected `hit_rate` and `false_alarm_rate`. Same-different tasks
        name their `decision_model`; their `criterion` is that of a yes/no task.
    """
    trials = select_scored_trials(trials)
    decoded = decode_responses(trials)
    methods = [f"d′ used the {rule} correction.", *describe_decoding(trials, decoded)]
    trials = trials.assign(response=decoded)
    keys = ["group", *get_group_keys(trials, by, "observer")]
    rows = []
    notes = []
    for _, task in iterate_groups(trials, select_varying_columns(trials, ("experiment", "task"))):
        if task["task"].eq("match").any():
            notes.append("d′ is omitted for the task 'match': its formulas do not hold for ABX.")
            continue
        signal = _find_signal_class(task)
        if signal is None and count_choices(task) != {2}:
            continue
        model = select_model(task, same_different)
        labels = {"signal": signal or "two-choice", "rule": rule}
        if model != "yes-no":
            labels["decision_model"] = model
            methods.append(MODEL_METHODS[model])
        groups = find_groups(task, keys)
        weights = compute_grouped_weights(task, groups)
        if signal is None:
            correct_counts = groups.sum_values(weights * task["correct"])
            pairs = zip(correct_counts, groups.sum_values(weights), strict=True)
            results = [_measure_two_choice(*pair, rule) for pair in pairs]
            methods.append("Where the pair of choices varied, d′ was √2 z(accuracy).")
        else:
            group_counts = _count_yes_no(task, groups, weights, signal)
            results = [_measure_yes_no(counts, rule, model) for counts in group_counts]
        if (weights < 1).any():
            methods.append(REPEATS_METHOD)
        rows += [key | labels | result for key, result in zip(groups.keys, results, strict=True)]
    return annotate_table(pd.DataFrame(rows), methods=methods, notes=notes)


def average_sensitivity(table: pd.DataFrame) -> pd.DataFrame:
    """Return each group's mean of a `detection` table. One observer keeps their own interval."""
    if table.empty:
        return table
    keys = [*table.columns[: table.columns.get_loc("rule")].drop("observer")]
    keys += table.columns.intersection(["decision_model"]).tolist()
    rate_columns = table.columns.intersection(["criterion", "hit_rate", "false_alarm_rate"])
    rows = []
    methods = list(table.attrs["methods"])
    for key, cell in iterate_groups(table, keys):
        defined = cell.dropna(subset="d_prime")
        if len(defined) == 1:
            estimate = defined.iloc[0][["d_prime", "low", "high", "undefined"]].to_dict()
        else:
            estimate = estimate_mean(defined["d_prime"], "d_prime")
            methods.append("A group's mean d′ has Student's t interval across observers.")
        rates = defined[rate_columns].mean().to_dict()
        rows.append(key | {"observers": len(defined)} | estimate | rates)
    return annotate_table(pd.DataFrame(rows), methods=methods)


def rating_roc(trials: pd.DataFrame) -> pd.DataFrame:
    """Compute each observer's ROC curve in two-class tasks, from confidence ratings.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table with `truth`, `response`, `correct` and `confidence`.

    Returns
    -------
    pandas.DataFrame
        One row per observer: the `area` under the curve, the `equal_error` rate, and the curve's
        rates as lists in `false_alarms` and `hits`. It is empty without ratings.
    """
    if "confidence" not in trials:
        return pd.DataFrame()
    trials = select_scored_trials(trials)
    if trials["confidence"].isna().all():
        return pd.DataFrame()
    trials = trials.assign(response=decode_responses(trials))
    rated = trials.dropna(subset=["confidence", "response", "truth"])
    rated = rated[rated["response"] != UNKNOWN_CLASS]
    rows = []
    omitted_observers = set(trials.dropna(subset="confidence")["observer"])
    for key, cell in iterate_groups(rated, get_group_keys(trials, (), "observer")):
        signal = _find_signal_class(cell)
        if signal is None:
            continue
        omitted_observers.discard(key["observer"])
        confidence_ranks = cell["confidence"].rank(method="dense").to_numpy()
        signs = np.where(cell["response"] == signal, 1, -1)
        curve = compute_roc(cell["truth"] == signal, signs * confidence_ranks)
        rows.append(
            key
            | {"area": curve.area, "equal_error": 1 - curve.equal_error_accuracy}
            | {"false_alarms": curve.false_alarms.tolist(), "hits": curve.hits.tolist()}
        )
    notes = []
    if omitted_observers:
        notes.append(
            f"The ROC is omitted for {format_count(len(omitted_observers), 'observer')}: it needs "
            "rated responses to exactly two classes in `truth`."
        )
    methods = ["ROC curves were traced over the signed confidence ratings."]
    return annotate_table(pd.DataFrame(rows), methods=methods, notes=notes)
