"""The data of the researcher's page."""

import sqlite3
from datetime import UTC, datetime

import pandas as pd

from glancelab.lab.days import describe_prolific_problems
from glancelab.lab.scoring import Scoring
from glancelab.lab.sessions import Lab
from glancelab.lab.store import JsonObject, Store, format_pseudonym

_DEFAULT_REFRESH_HZ = 60
_OVERVIEW_COLUMNS = (
    "refresh_hz",
    "number",
    "slot",
    "trials",
    "voided",
    "marked",
    "correct",
    "timed",
    "mistimed",
)
_TIMESTAMP_COLUMNS = ("joined", "finished", "released", "replaced")
_PRIVATE_COLUMNS = (
    "prolific_pid",
    "prolific_study",
    "prolific_session",
    "code",
    "trials",
    "returns",
    "consented_to",
    "device",
)


def _get_status(participant: sqlite3.Row, *, is_timed_out: bool) -> str:
    if participant["finished"]:
        return "finished"
    if is_timed_out:
        return "left"
    return "between days" if participant["resumes"] else "under way"


def _get_slot_state(participant: sqlite3.Row, *, is_timed_out: bool) -> str:
    if participant["is_pilot"]:
        return "pilot"
    if participant["replaced"]:
        return (
            "replaced, returned" if participant["seen"] >= participant["replaced"] else "replaced"
        )
    if participant["released"]:
        return "released"
    return "free" if is_timed_out else "held"


def _summarize_participant(participant: sqlite3.Row, timed_out_numbers: set[int]) -> JsonObject:
    is_timed_out = participant["number"] in timed_out_numbers
    return {
        "name": format_pseudonym(participant["number"]),
        "status": _get_status(participant, is_timed_out=is_timed_out),
        "slot_state": _get_slot_state(participant, is_timed_out=is_timed_out),
        **{column: participant[column] for column in _OVERVIEW_COLUMNS},
    }


def make_overview(lab: Lab, scoring: Scoring | None) -> JsonObject:
    """Return the study's progress, in the form of `Overview` in player/types.d.ts."""
    participants = lab.store.list_participants()
    measured_rates = {round(row["refresh_hz"] or _DEFAULT_REFRESH_HZ) for row in participants}
    refresh_rates = sorted(measured_rates or {_DEFAULT_REFRESH_HZ})
    paradigm = lab.paradigm
    warnings = [warning for rate in refresh_rates for warning in paradigm.describe_collisions(rate)]
    if any(participant["prolific_pid"] for participant in participants):
        warnings += describe_prolific_problems(paradigm.experiment.recruitment, lab.day_count)
    timed_out_numbers = lab.admission.list_timed_out_numbers()
    return {
        "title": paradigm.experiment.title,
        "paradigm": paradigm.experiment.paradigm,
        "slots": paradigm.slots,
        "trials_per_session": lab.trials_per_session,
        "remaining_capacity": lab.admission.get_remaining_capacity(),
        "warnings": warnings,
        "preview_token": lab.preview_token,
        "scorer_token": lab.scorer_token if scoring else None,
        "scoring": scoring.get_progress() if scoring else None,
        "people": [_summarize_participant(row, timed_out_numbers) for row in participants],
    }


def _format_timestamp(seconds: float | None) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds") if seconds else ""


def make_private_table(store: Store) -> pd.DataFrame:
    """Return each pseudonym's Prolific ids and session code, for payment and withdrawal.

    A later day's ids are in columns such as `prolific_session_day_2`.
    """
    rows = {
        participant["number"]: {
            "observer": format_pseudonym(participant["number"]),
            **{column: _format_timestamp(participant[column]) for column in _TIMESTAMP_COLUMNS},
            **{column: participant[column] for column in _PRIVATE_COLUMNS},
            "pilot": bool(participant["is_pilot"]),
        }
        for participant in store.list_participants()
    }
    columns = ["observer", *_TIMESTAMP_COLUMNS, *_PRIVATE_COLUMNS, "pilot"]
    query = "SELECT * FROM visits WHERE day > 1 ORDER BY day, rowid"
    for visit in store.db.execute(query).fetchall():
        for id_column in ("prolific_study", "prolific_session"):
            column = f"{id_column}_day_{visit['day']}"
            rows.get(visit["person"], {})[column] = visit[id_column]
            columns.append(column)
    return pd.DataFrame(rows.values(), columns=list(dict.fromkeys(columns)))
