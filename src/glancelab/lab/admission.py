"""Deciding who may enrol, and which counterbalancing slot each participant holds."""

import hmac
import secrets
import sqlite3
import time
from collections import Counter
from http import HTTPStatus

from glancelab.experiments.recruitment import Recruitment
from glancelab.lab.errors import ParticipantError
from glancelab.lab.request_models import JoinRequest
from glancelab.lab.store import Store

# How long after its start the next day of a session may still be begun without losing the slot.
_NEXT_DAY_GRACE_SECONDS = 48 * 3600
_PROLIFIC_FIELDS = {"prolific_pid", "prolific_study", "prolific_session"}
# SQL conditions on the table `people`. Only answers and page loads update `seen`.
_IS_ASSIGNED = "NOT is_preview AND NOT is_pilot AND replaced IS NULL"
_IS_TIMED_OUT = "finished IS NULL AND seen < :min_seen AND resumes < :min_resumes"
_IS_VACATED = f"(released IS NOT NULL OR ({_IS_TIMED_OUT}))"


class Admission:
    """The slots of one experiment.

    A participant vacates their slot by timing out or when the researcher releases it. They are
    replaced when someone else is then enrolled in that slot.
    """

    def __init__(self, store: Store, recruitment: Recruitment, slot_count: int) -> None:
        self._store = store
        self._recruitment = recruitment
        self._slot_count = slot_count
        self.preview_token = store.get_or_create_token("preview token")
        self._digest_key = store.get_or_create_token("digest key").encode()

    def _get_deadlines(self) -> dict[str, float]:
        now = time.time()
        return {
            "min_seen": now - 60 * self._recruitment.abandoned_after_minutes,
            "min_resumes": now - _NEXT_DAY_GRACE_SECONDS,
        }

    def _count_slot_holders(self) -> Counter[int]:
        query = (
            f"SELECT slot, count(*) FROM people WHERE {_IS_ASSIGNED} AND NOT {_IS_VACATED} "
            "GROUP BY slot"
        )
        return Counter(dict(self._store.db.execute(query, self._get_deadlines())))

    def get_remaining_capacity(self) -> int:
        """Return how many more participants `recruitment.max_people` admits."""
        return max(self._recruitment.max_people - self._count_slot_holders().total(), 0)

    def list_timed_out_numbers(self) -> set[int]:
        """Return the numbers of the participants whose unfinished sessions have timed out."""
        query = f"SELECT number FROM people WHERE {_IS_TIMED_OUT}"
        return {number for (number,) in self._store.db.execute(query, self._get_deadlines())}

    def _compute_id_digest(self, prolific_pid: str) -> str:
        return hmac.digest(self._digest_key, prolific_pid.lower().encode(), "sha256").hex()

    def _is_withdrawn(self, prolific_pid: str) -> bool:
        query = "SELECT 1 FROM withdrawn_ids WHERE digest = ?"
        digest = self._compute_id_digest(prolific_pid)
        return bool(self._store.db.execute(query, (digest,)).fetchall())

    def check_visitor(self, request: JoinRequest) -> None:
        """Raise `ParticipantError` unless the visitor, who has no session, may enrol."""
        if request.preview is not None:
            if not secrets.compare_digest(request.preview.encode(), self.preview_token.encode()):
                raise ParticipantError(HTTPStatus.UNAUTHORIZED, "server.invalid_preview")
            return
        if self._recruitment.prolific and request.prolific_pid is None:
            raise ParticipantError(HTTPStatus.FORBIDDEN, "server.prolific_only")
        if request.prolific_pid is not None and self._is_withdrawn(request.prolific_pid):
            raise ParticipantError(HTTPStatus.FORBIDDEN, "server.withdrawn")
        if not self.get_remaining_capacity():
            raise ParticipantError(HTTPStatus.FORBIDDEN, "server.study_full")

    def enrol_participant(self, request: JoinRequest, code: str, text_version: str) -> sqlite3.Row:
        """Add a checked visitor to the least occupied slot, preferring one that was vacated."""
        holder_counts = self._count_slot_holders()
        query = (
            f"SELECT slot, min(number) FROM people WHERE {_IS_ASSIGNED} AND {_IS_VACATED} "
            "GROUP BY slot"
        )
        vacated_numbers = dict(self._store.db.execute(query, self._get_deadlines()))
        slot = min(
            range(self._slot_count),
            key=lambda slot: (holder_counts[slot], slot not in vacated_numbers),
        )
        is_preview = request.preview is not None
        prolific_ids = {} if is_preview else request.model_dump(include=_PROLIFIC_FIELDS)
        now = time.time()
        with self._store.begin_transaction():
            if slot in vacated_numbers and not is_preview:
                self._store.update_participant(vacated_numbers[slot], {}, replaced=now)
            return self._store.add_participant(
                code=code,
                slot=slot,
                is_preview=is_preview,
                device=request.device,
                consented_to=text_version,
                joined=now,
                seen=now,
                **prolific_ids,
            )

    def readmit_participant(self, participant: sqlite3.Row) -> None:
        """Mark a participant as replaced if they return from a timeout to a full study."""
        deadlines = self._get_deadlines()
        if participant["seen"] >= deadlines["min_seen"] or self.get_remaining_capacity():
            return
        statement = (
            "UPDATE people SET replaced = :now "
            f"WHERE number = :number AND {_IS_ASSIGNED} AND {_IS_TIMED_OUT}"
        )
        with self._store.begin_transaction():
            parameters = {"now": time.time(), "number": participant["number"], **deadlines}
            self._store.db.execute(statement, parameters)

    def set_released(self, number: int, *, is_released: bool) -> None:
        """Vacate a participant's slot, or undo that. Their id and answers are retained."""
        with self._store.begin_transaction():
            released = time.time() if is_released else None
            self._store.update_participant(number, {}, released=released)

    def withdraw_participant(self, number: int) -> None:
        """Delete a participant's data, and retain a keyed hash of their Prolific id."""
        participant = self._store.find_participant("number", number)
        with self._store.begin_transaction():
            if participant is not None and participant["prolific_pid"] is not None:
                digest = self._compute_id_digest(participant["prolific_pid"])
                self._store.db.execute("REPLACE INTO withdrawn_ids VALUES (?)", (digest,))
            self._store.delete_participant(number)
