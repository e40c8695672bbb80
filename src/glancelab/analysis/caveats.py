"""Marking the notes that change how a result must be read."""


class Caveat(str):
    """A note that a report shows beside its summary, and not with the other notes at its end."""

    __slots__ = ()
