"""Outlines, cuts and pointer paths in a trial table: JSON, in fractions of the image."""

import json

import numpy as np

from glancelab.errors import GlancelabError


def encode_columns(*columns: np.ndarray) -> str:
    """Return a JSON list of rows, rounded to 4 decimals. A complex column becomes x and y."""
    real_columns = []
    for column in columns:
        real_columns += [column.real, column.imag] if np.iscomplexobj(column) else [column]
    return json.dumps(np.column_stack(real_columns).round(4).tolist(), separators=(",", ":"))


def decode_rows(text: object, width: int) -> np.ndarray:
    """Parse a JSON list of rows of finite numbers into an array of shape (n, `width`)."""
    try:
        rows = np.array(json.loads(str(text)), float)
        if np.isfinite(rows).all() and (rows.shape[1:] == (width,) or not rows.size):
            return rows.reshape(-1, width)
    except TypeError, ValueError, RecursionError:
        pass
    raise GlancelabError(f"{str(text)[:40]!r} is not a list of rows of {width} numbers.")


def decode_points(text: object) -> np.ndarray:
    """Parse a JSON list of (x, y) into complex points."""
    return decode_rows(text, 2) @ np.array([1, 1j])
