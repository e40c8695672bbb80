"""Confusion matrices, counted or inferred from two-choice trials."""

import numpy as np
import pandas as pd

from glancelab.analysis.response_coding import (
    NO_RESPONSE,
    UNKNOWN_CLASS,
    decode_responses,
    describe_decoding,
)
from glancelab.analysis.results import annotate_table
from glancelab.analysis.selection import get_column, select_scored_trials
from glancelab.errors import format_count
from glancelab.stats.inference import divide_or_nan

# The limit for reports. `confusion` itself has none.
MAX_CLASS_COUNT = 120


def apply_luce_rule(correct_counts: np.ndarray, trial_counts: np.ndarray) -> np.ndarray:
    """Return many-way choice probabilities from two-choice counts of class (row) against foil."""
    error_odds = (trial_counts - correct_counts + 0.5) / (correct_counts + 0.5)
    odds = np.where(trial_counts > 0, error_odds, np.nan)
    np.fill_diagonal(odds, 1)
    return odds / np.nansum(odds, axis=1, keepdims=True)


def _infer_from_two_choices(
    correct: pd.Series, truth: pd.Series, choices: pd.Series, classes: list[str]
) -> pd.DataFrame:
    first, _, second = choices.str.partition("|").T.to_numpy()
    foils = np.where(first == truth, second, first)
    pairs = correct.groupby([truth, foils])
    correct_counts, trial_counts = (
        counts.unstack().reindex(index=classes, columns=classes).fillna(0).to_numpy()
        for counts in (pairs.sum(), pairs.size())
    )
    table = pd.DataFrame(apply_luce_rule(correct_counts, trial_counts), classes, classes)
    table[trial_counts.sum(axis=1) == 0] = np.nan
    return table


def _normalize_counts(counts: pd.DataFrame) -> pd.DataFrame:
    if not counts[NO_RESPONSE].any():
        counts = counts.drop(columns=NO_RESPONSE)
    fractions = divide_or_nan(counts, counts.to_numpy().sum(axis=1, keepdims=True))
    return pd.DataFrame(fractions, counts.index, counts.columns)


def confusion(trials: pd.DataFrame) -> pd.DataFrame:
    """Compute the fraction of each response (columns) for each true class (rows).

    If every trial offered two of many classes, the result is the many-way matrix that Luce's
    choice rule implies.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table with `truth`, `response` and `correct`. All observers are pooled.

    Returns
    -------
    pandas.DataFrame
        One row and one column per class, and the columns "(unknown class)" and "(no response)"
        where those occur. A class or a pair that was never shown has NaN. `.attrs["counts"]` holds
        the counts as `DataFrame.to_dict("split")`, and `.attrs["rule"]` is "counted" or "Luce".
    """
    trials = select_scored_trials(trials).dropna(subset="truth")
    decoded = decode_responses(trials)
    truth = trials["truth"].astype(str)
    responses = decoded.fillna(NO_RESPONSE).astype(str)
    choices = get_column(trials, "choices").dropna().astype(str)
    offered_classes = set("|".join(choices.unique()).split("|"))
    # Choices that share no label with `truth` are keys or positions.
    if offered_classes.isdisjoint(truth):
        choices = choices[:0]
        offered_classes = set()
    classes = sorted({*truth, *responses, *offered_classes} - {NO_RESPONSE, UNKNOWN_CLASS, ""})
    unknown_count = int(responses.eq(UNKNOWN_CLASS).sum())
    other_columns = [UNKNOWN_CLASS, NO_RESPONSE] if unknown_count else [NO_RESPONSE]
    counts = pd.crosstab(truth.to_numpy(), responses.to_numpy()).reindex(
        index=classes, columns=[*classes, *other_columns], fill_value=0
    )
    methods = describe_decoding(trials, decoded)
    notes = []
    choice_counts = {text.count("|") + 1 for text in set(choices)}
    if len(classes) > 2 and len(choices) == len(trials) and choice_counts == {2}:
        rule = "Luce"
        table = _infer_from_two_choices(trials["correct"], truth, choices, classes)
        methods.append("Confusions were inferred from two-choice trials by Luce's choice rule.")
    else:
        rule = "counted"
        table = _normalize_counts(counts)
        if unknown_count:
            notes.append(
                f"The class of {format_count(unknown_count, 'wrong response')} is unknown: "
                "`response` does not use the labels of `truth`, and no correct trial gives its "
                "coding."
            )
    table.attrs = {
        "counts": counts.to_dict("split"),
        "rule": rule,
        "undefined": "NaN marks a class, or a pair, that was never shown",
    }
    table = table.rename_axis(index="truth", columns=None)
    return annotate_table(table, methods=methods, notes=notes)
