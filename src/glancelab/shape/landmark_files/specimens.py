"""Specimens, and the check that their landmarks are complete."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from glancelab.compute.context import issue_warning
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError, format_count, format_list
from glancelab.validation.options import format_option

_MAX_LISTED_FAULTS = 20


@dataclass(eq=False)
class Specimen:
    """One configuration of points.

    Attributes
    ----------
    name : str
    landmarks : ndarray of shape (k, 2)
        In the file's units, with NaN where missing. For TPS outlines, the curves' points.
    curves : list of ndarray of shape (n, 2)
        A TPS file's curves and outlines, as in the file.
    scale : float or None
        TPS's multiplier, which is not applied.
    columns : dict of str to str
        The table's other cells.
    has_closed_curves : bool
        Whether the curves are TPS outlines, whose last point joins the first.
    """

    name: str
    landmarks: np.ndarray
    curves: list[np.ndarray] = field(default_factory=list)
    scale: float | None = None
    columns: dict[str, str] = field(default_factory=dict)
    has_closed_curves: bool = False


@dataclass(frozen=True, eq=False)
class LandmarkSet:
    """A source's specimens, with notes on what was excluded or resampled."""

    specimens: list[Specimen]
    notes: tuple[str, ...] = ()


def select_complete(
    specimens: list[Specimen], path: PathLike, *, skip_bad: bool = False
) -> list[Specimen]:
    """Return the specimens that have every landmark. Others are an error, unless `skip_bad`."""
    counts = Counter(len(specimen.landmarks) for specimen in specimens if len(specimen.landmarks))
    if not counts:
        raise GlancelabError(f"{path}: no specimen has landmarks or curve points. Digitize them.")
    expected_count = counts.most_common(1)[0][0]
    complete = []
    faults = []
    for specimen in specimens:
        if fault := _describe_fault(specimen.landmarks, expected_count):
            faults.append(f"{specimen.name} {fault}")
        else:
            complete.append(specimen)
    if not faults:
        return complete
    details = "; ".join(faults[:_MAX_LISTED_FAULTS])
    problem = f"{path}: {format_count(len(faults), 'specimen')} cannot be used: {details}"
    if not complete:
        raise GlancelabError(f"{problem}. Complete them.")
    if not skip_bad:
        raise GlancelabError(f"{problem}. Complete them, or use {format_option('skip_bad', True)}.")
    issue_warning(f"{problem}. Skipped.")
    return complete


def _describe_fault(points: np.ndarray, expected_count: int) -> str | None:
    if len(points) != expected_count:
        return f"has {len(points)} landmarks, not {expected_count}"
    missing_numbers = np.flatnonzero(~np.isfinite(points).all(axis=1)) + 1
    if len(missing_numbers):
        return f"lacks landmark {format_list(missing_numbers.tolist(), 3)}"
    if not np.ptp(points, axis=0).any():
        return "has all its landmarks at one position"
    return None
