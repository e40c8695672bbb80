"""Limits on the size and rate of requests."""

import time
from collections.abc import Hashable
from http import HTTPStatus

from glancelab.lab.errors import ParticipantError

# The string `server.too_large` states this size.
MAX_BODY_BYTES = 2**19
MAX_STEPS = 50_000
_MAX_TRACKED_KEYS = 50_000


class RateLimiter:
    """Allows each key `burst_size` requests at once, and then `requests_per_second`.

    It implements the generic cell rate algorithm, which stores one timestamp per key.
    """

    def __init__(self, requests_per_second: float, burst_size: int) -> None:
        self._interval_seconds = 1 / requests_per_second
        self._tolerance_seconds = burst_size / requests_per_second
        self._scheduled_times: dict[Hashable, float] = {}

    def count_request(self, key: Hashable) -> None:
        """Count one request for `key`. Raise `ParticipantError` if it exceeds the limit."""
        now = time.monotonic()
        # Reinserting the key keeps the dictionary in least-recently-used order.
        scheduled_time = max(self._scheduled_times.pop(key, now), now)
        is_over_limit = scheduled_time - now >= self._tolerance_seconds
        if not is_over_limit:
            scheduled_time += self._interval_seconds
        self._scheduled_times[key] = scheduled_time
        if len(self._scheduled_times) > _MAX_TRACKED_KEYS:
            del self._scheduled_times[next(iter(self._scheduled_times))]
        if is_over_limit:
            raise ParticipantError(HTTPStatus.TOO_MANY_REQUESTS, "server.too_many_requests")
