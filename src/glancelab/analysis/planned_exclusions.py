"""Applying the exclusions of the analysis plan that a trial table records."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd

from glancelab.analysis.plan_settings import PLAN_COLUMN, PlanRecord
from glancelab.analysis.selection import RESPONSE_EXCLUSIONS, get_column
from glancelab.errors import GlancelabError
from glancelab.validation.settings import validate_settings

_OBSERVER_REASON = "listed in analysis.exclude_observers"


def _parse_record(text: object) -> PlanRecord:
    try:
        values = json.loads(str(text))
    except ValueError, RecursionError:
        raise GlancelabError(
            f"The column {PLAN_COLUMN} must hold JSON; got {str(text)[:40]!r}. Export the trials "
            "again, or delete the column."
        ) from None
    return validate_settings(PlanRecord, values, f"The column {PLAN_COLUMN}")


def iterate_plans(trials: pd.DataFrame) -> Iterator[tuple[PlanRecord, pd.Series]]:
    """Yield each distinct plan in `trials`, and the mask of the rows that it covers."""
    texts = get_column(trials, PLAN_COLUMN)
    for text in texts.dropna().unique():
        if text:
            yield _parse_record(text), texts == text


def _append_reason(reasons: object) -> str:
    earlier = [] if pd.isna(reasons) or not reasons else str(reasons).split(", ")
    return ", ".join(dict.fromkeys([*earlier, _OBSERVER_REASON]))


def mark_planned_exclusions(trials: pd.DataFrame) -> pd.DataFrame:
    """Return `trials` with `excluded` and `excluded_response` set by their current plan.

    A staircase's responses are retained, because each one determined the next level.
    """
    for record, is_covered in iterate_plans(trials):
        plan = record.latest.analysis
        is_listed = is_covered & trials["observer"].isin(plan.exclude_observers)
        if is_listed.any():
            reasons = get_column(trials, "excluded", "").astype(object)
            updated = reasons[is_listed].map(_append_reason)
            trials = trials.assign(excluded=reasons.mask(is_listed, updated))
        if plan.min_rt_ms or plan.max_rt_ms:
            is_eligible = (
                is_covered
                & get_column(trials, "phase", "test").eq("test")
                & get_column(trials, "staircase").isna()
                & trials["task"].ne("score")
            )
            is_fast = trials["rt"] < (plan.min_rt_ms or 0) / 1000
            is_slow = trials["rt"] > (plan.max_rt_ms or np.inf) / 1000
            labels = np.select([is_fast, is_slow], RESPONSE_EXCLUSIONS, "")
            earlier = get_column(trials, "excluded_response", "").astype(object)
            trials = trials.assign(excluded_response=earlier.mask(is_eligible, labels))
    return trials
