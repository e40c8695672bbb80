"""The JSON bodies of requests. Participants' browsers store theirs, so field names are fixed."""

from typing import Annotated

from pydantic import BaseModel, Field

from glancelab.experiments.trials import Answer

ShortString = Annotated[str, Field(max_length=100)]
ProlificId = Annotated[str, Field(pattern=r"^[A-Za-z0-9]{1,64}$")]
# A larger number would overflow SQLite's 64-bit integers.
ParticipantNumber = Annotated[int, Field(ge=0, le=2**62)]


class SessionCredentials(BaseModel):
    """A participant's secret `code`, and the id of the browser `tab` that holds the session."""

    code: ShortString
    tab: ShortString


class Submission(SessionCredentials):
    """The `answer` to the step at `index`."""

    index: int
    answer: Answer


class ClientState(BaseModel):
    """A browser's last `tab`, the index of the last step `begun`, and its `pending` submission."""

    tab: ShortString
    begun: int = -1
    pending: Submission | None = None


class JoinRequest(BaseModel):
    """A request to resume a session or, with `consent`, to enrol."""

    code: ShortString | None = None
    # Present when the tab itself was reloaded.
    tab: ShortString | None = None
    # The tab's next id. The browser chooses it, so that a retry is recognised.
    new_tab: Annotated[str, Field(min_length=16, max_length=100)] | None = None
    memory: ClientState | None = None
    # Real ids have 24 characters. An id opens its owner's session, so a guessable one is invalid.
    prolific_pid: Annotated[str, Field(pattern=r"^[A-Za-z0-9]{20,64}$")] | None = None
    prolific_study: ProlificId | None = None
    prolific_session: ProlificId | None = None
    preview: ShortString | None = None
    # A random idempotency key, so that a retry does not enrol a second participant.
    consent: Annotated[str, Field(min_length=16, max_length=100)] | None = None
    device: Annotated[str, Field(max_length=500)] = ""


class PilotRequest(BaseModel):
    """The researcher's request to mark participants as pilots, or to remove that mark."""

    numbers: list[ParticipantNumber]
    is_pilot: bool = True
