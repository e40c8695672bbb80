"""Reading a table of recorded fixations on one shape."""

import numpy as np

from glancelab.data.paths import PathLike
from glancelab.data.tables.files import read_table
from glancelab.data.tables.values import parse_numbers
from glancelab.errors import GlancelabError
from glancelab.shape.fixations import MAX_FIXATIONS, Viewer

_X_COLUMNS = frozenset({"x", "x_px", "x_deg"})
_PATH_COLUMNS = ("observer", "subject", "participant", "recording", "trial")


def read_scan_paths(path: PathLike, viewer: Viewer) -> dict[str, np.ndarray]:
    """Return fixations in the viewer's degrees, by path name.

    The table has `x` and `y` in the mask's pixels, or `x_deg` and `y_deg` from the shape's centre.
    """
    table = read_table(path, {"x": ("x_px", "x_deg"), "y": ("y_px", "y_deg")})
    original_names = read_table(path, {}, lambda names: not _X_COLUMNS.isdisjoint(names)).names
    is_gaze_output = {"start", "recording"} <= set(table.names)
    is_in_degrees = "x_deg" in original_names or is_gaze_output
    positions = parse_numbers(table, "x") + 1j * parse_numbers(table, "y")
    if not is_in_degrees:
        positions = (positions - viewer.centre) / viewer.scale
    if np.median(np.abs(positions)) > 2 * abs(viewer.candidates[0, 0]):
        raise GlancelabError(
            f"{path}: most fixations lie far from the shape. Give x and y in its pixels, or "
            "x_deg and y_deg from its centre."
        )
    keys = [table[column] for column in _PATH_COLUMNS if column in table.names]
    prefixes = ["recorded"] * len(positions)
    names = np.array([" ".join(words) for words in zip(prefixes, *keys, strict=True)])
    if np.unique(names, return_counts=True)[1].max() > MAX_FIXATIONS:
        raise GlancelabError(
            f"{path}: over {MAX_FIXATIONS} fixations in one scan path. If these are samples, run "
            "`glancelab gaze` first."
        )
    return {name: positions[names == name] for name in dict.fromkeys(names.tolist())}
