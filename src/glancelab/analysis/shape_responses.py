"""Responses that are lists of coordinates: cuts through a shape, and pointer paths."""

from collections.abc import Hashable
from contextlib import suppress

import numpy as np
import pandas as pd

from glancelab.errors import GlancelabError, format_count
from glancelab.shape.responses import decode_rows


def parse_coordinates(trials: pd.DataFrame, column_count: int) -> dict[Hashable, np.ndarray]:
    """Return each readable `response`, of shape (n_points, column_count), by its row label."""
    coordinates = {}
    for label, response in trials["response"].items():
        with suppress(GlancelabError):
            coordinates[label] = decode_rows(response, column_count)
    return coordinates


def describe_unreadable(response_count: int) -> list[str]:
    """Return the note on the responses that `parse_coordinates` skipped, if there are any."""
    if response_count == 0:
        return []
    responses = format_count(response_count, "response")
    return [f"Left out {responses} that held no readable coordinates."]
