"""Error responses that participants read."""

from fastapi import HTTPException


class ParticipantError(HTTPException):
    """An error response whose `detail` is a key of the string catalogue."""
