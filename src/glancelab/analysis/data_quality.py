"""Data quality: the timing of exposures, and the observers who were excluded."""

import pandas as pd

from glancelab.analysis.selection import Row, get_column, iterate_groups


def _summarize_timing(trials: pd.DataFrame) -> Row:
    timed = trials[~trials["voided"] & get_column(trials, "achieved_frames").notna()]
    # Dropped frames and voiding belong to a trial, which has one row for each question.
    trial_ids = trials.reindex(columns=["experiment", "session", "block", "trial"])
    displays = trials[~trial_ids.duplicated() | trial_ids["trial"].isna()]
    errors_ms = (get_column(timed, "achieved_ms") - get_column(timed, "planned_ms")).abs()
    is_on_time = get_column(timed, "achieved_frames") == get_column(timed, "planned_frames")
    return {
        "refresh_hz": trials["refresh_hz"].median(),
        "exposures": len(timed),
        "on_time": is_on_time.mean(),
        "max_error_ms": errors_ms.max(),
        "dropped_frames": int(get_column(displays, "dropped_frames").sum()),
        "voided": int(displays["voided"].sum()),
        "fast": int(get_column(trials, "fast").eq(True).sum()),
        "undefined": "" if len(timed) else "no exposure was timed",
    }


def timing_quality(trials: pd.DataFrame) -> pd.DataFrame:
    """Summarise how accurately each person's browser timed the exposures.

    Parameters
    ----------
    trials : pandas.DataFrame
        A trial table from the lab, with `refresh_hz` and the planned and achieved durations.

    Returns
    -------
    pandas.DataFrame
        One row per `observer`: the median `refresh_hz`; the number of timed `exposures`;
        `on_time`, the fraction of those that had their planned frame count; `max_error_ms`; the
        counts of `dropped_frames`, `voided` trials and too `fast` responses; and `undefined`.
    """
    # A scorer's row repeats the timing of the description that it scores.
    is_exposure = get_column(trials, "refresh_hz").notna() & get_column(trials, "task").ne("score")
    return pd.DataFrame(
        [
            key | _summarize_timing(observer_trials)
            for key, observer_trials in iterate_groups(trials[is_exposure], ["observer"])
        ]
    )


def count_exclusions(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the number of `rows` for each excluded `observer` and `reason`."""
    reasons = get_column(trials, "excluded").astype(object).fillna("")
    counts = trials[reasons != ""].groupby(["observer", reasons.rename("reason")]).size()
    return counts.rename("rows").reset_index()
