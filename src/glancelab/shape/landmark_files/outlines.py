"""Using the points of TPS outlines and curves where a file has no landmarks."""

from collections import Counter
from dataclasses import replace
from statistics import median_low

import numpy as np

from glancelab.errors import format_list
from glancelab.shape.landmark_files.specimens import LandmarkSet, Specimen

# Fewer landmarks have no shape; beside an outline they mark a scale bar or a start.
_MIN_LANDMARK_COUNT = 3


def use_outlines(specimens: list[Specimen]) -> LandmarkSet:
    """Replace the landmarks by the curves' points, if no specimen has three landmarks.

    A curve whose point count differs between specimens is resampled to the median count.
    """
    curve_counts = Counter(len(specimen.curves) for specimen in specimens if specimen.curves)
    has_landmarks = any(len(specimen.landmarks) >= _MIN_LANDMARK_COUNT for specimen in specimens)
    if has_landmarks or not curve_counts:
        return LandmarkSet(specimens)
    curve_count = curve_counts.most_common(1)[0][0]
    traced = [
        specimen
        for specimen in specimens
        if len(specimen.curves) == curve_count and all(map(len, specimen.curves))
    ]
    curves_by_specimen: dict[Specimen, list[np.ndarray]] = {specimen: [] for specimen in traced}
    notes = ["The points of the outlines serve as landmarks, matched in the order of tracing."]
    for index in range(curve_count):
        point_counts = [len(specimen.curves[index]) for specimen in traced]
        needs_resampling = len(set(point_counts)) > 1
        point_count = median_low(point_counts or [0])
        for specimen in traced:
            curve = specimen.curves[index]
            if needs_resampling:
                curve = resample_curve(curve, point_count, is_closed=specimen.has_closed_curves)
            curves_by_specimen[specimen].append(curve)
        if needs_resampling:
            notes.append(
                f"Curve {index + 1} has {min(point_counts)} to {max(point_counts)} points, and "
                f"was resampled to {point_count} at equal arc lengths from its first point."
            )
    if reversed_names := _find_reversed(traced):
        notes.append(
            f"The outlines of {format_list(reversed_names)} run in the opposite direction to the "
            "others, so they are compared as mirror images. Retrace them if they are not."
        )
    # A specimen with another number of curves gets no landmarks, and is reported as incomplete.
    no_points = [np.empty((0, 2))]
    converted = [
        replace(specimen, landmarks=np.vstack(curves_by_specimen.get(specimen, no_points)))
        for specimen in specimens
    ]
    return LandmarkSet(converted, tuple(notes))


def resample_curve(points: np.ndarray, point_count: int, *, is_closed: bool) -> np.ndarray:
    """Return (point_count, 2) points at equal arc lengths along the polyline `points`."""
    vertices = np.vstack([points, points[:1]]) if is_closed else points
    arc_lengths = np.append(0, np.linalg.norm(np.diff(vertices, axis=0), axis=1).cumsum())
    targets = np.linspace(0, arc_lengths[-1], point_count, endpoint=not is_closed)
    return np.column_stack([np.interp(targets, arc_lengths, axis) for axis in vertices.T])


def _find_reversed(specimens: list[Specimen]) -> list[str]:
    """Return the names of the closed outlines whose direction is the less common one."""
    names_by_direction: dict[bool, list[str]] = {False: [], True: []}
    for specimen in specimens:
        if specimen.has_closed_curves:
            x, y = specimen.curves[0].T
            signed_area = np.sum(x * np.roll(y, -1) - y * np.roll(x, -1))
            names_by_direction[bool(signed_area > 0)].append(specimen.name)
    return min(names_by_direction.values(), key=len)
