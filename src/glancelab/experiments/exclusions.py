"""Marking the participants and responses that an experiment's exclusion rules reject."""

import pandas as pd

from glancelab.experiments.settings import Exclusion

_COLUMNS = ["observer", "phase", "correct", "planned_frames", "achieved_frames", "complete"]


def mark_exclusions(trials: pd.DataFrame, rules: Exclusion) -> pd.DataFrame:
    """Add the columns `excluded` (the participant's reasons, or "") and `fast` (per response)."""
    # A scorer's row repeats the timing of the description that it scores.
    is_response = ~trials["voided"] & trials.reindex(columns=["scorer"])["scorer"].isna()
    responses = trials[is_response].reindex(columns=[*_COLUMNS, "replaced"])
    reasons = {
        observer: ", ".join(_list_exclusion_reasons(observer_trials, rules))
        for observer, observer_trials in responses.groupby("observer")
    }
    excluded = trials["observer"].map(reasons).fillna("")
    if "pilot" in trials:
        excluded = excluded.mask(trials["pilot"], "pilot")
    return trials.assign(fast=trials["rt"] < rules.fast_ms / 1000, excluded=excluded)


def _list_exclusion_reasons(trials: pd.DataFrame, rules: Exclusion) -> list[str]:
    """Return the rules that one participant's `trials` violate. A NaN measure violates none."""
    correct = trials["correct"].astype(float)
    timed_trials = trials.dropna(subset="achieved_frames")
    mistimed_fraction = (timed_trials["planned_frames"] != timed_trials["achieved_frames"]).mean()
    reasons = []
    if rules.must_finish and not trials["complete"].all():
        reasons.append("did not finish")
    if rules.replaced and trials["replaced"].any():
        reasons.append("replaced")
    if correct[trials["phase"] == "catch"].mean() < rules.min_catch_accuracy:
        reasons.append("failed attention checks")
    if correct[trials["phase"] == "test"].mean() < (rules.min_accuracy or 0):
        reasons.append("low accuracy")
    if rules.max_mistimed is not None and mistimed_fraction > rules.max_mistimed:
        reasons.append("poor timing")
    return reasons
