"""From a file's coordinates and eyes to one position in degrees."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from glancelab.errors import GlancelabError
from glancelab.shape.gaze_files.geometry import Geometry
from glancelab.shape.gaze_files.protocol import Coordinates, RawRecording
from glancelab.shape.gaze_files.settings import GazeSettings
from glancelab.validation.options import format_entries, format_entry


def override_coordinates(coordinates: Coordinates, settings: GazeSettings) -> Coordinates:
    """Return the file's coordinate system with the user's corrections."""
    if settings.units:
        coordinates = replace(coordinates, unit=settings.units)
    if settings.y_direction:
        coordinates = replace(coordinates, is_y_up=settings.y_direction == "up")
    if settings.origin:
        coordinates = replace(coordinates, is_origin_centred=settings.origin == "center")
    return coordinates


def select_eyes(path: Path, recording: RawRecording, settings: GazeSettings) -> list[str]:
    """Return the eyes that `settings.eye` requests, without one that is never tracked."""
    eyes = list(recording.positions)
    if settings.eye == "both":
        return [eye for eye in eyes if np.isfinite(recording.positions[eye]).any()] or eyes
    if settings.eye not in eyes:
        raise GlancelabError(
            f"{path}: eye={settings.eye}, but {recording.name!r} has no separate samples of that "
            "eye. Omit the setting."
        )
    return [settings.eye]


def average_eyes(positions: list[np.ndarray]) -> np.ndarray:
    """Return the mean of the eyes' (n, 2) positions.

    Each eye's median offset from the mean is removed, so that losing one eye causes no jump.
    """
    eyes = np.stack(positions, axis=1)
    is_tracked = np.isfinite(eyes).all(axis=2, keepdims=True)
    binocular = eyes[is_tracked.all(axis=(1, 2))]
    if len(positions) > 1 and len(binocular):
        eyes = eyes - np.median(binocular - binocular.mean(axis=1, keepdims=True), axis=0)
    counts = is_tracked.sum(axis=1)
    return np.where(is_tracked, eyes, 0).sum(axis=1) / np.where(counts, counts, np.nan)


def _make_geometry_error(path: Path, geometry: Geometry, unit: str) -> GlancelabError:
    placeholders = {"screen_px": "W,H", "screen_cm": "W,H", "distance_cm": "D"}
    missing = format_entries(
        "settings",
        {name: text for name, text in placeholders.items() if not getattr(geometry, name)},
    )
    scale = format_entry("settings", "pixels_per_degree", "N")
    if unit == "pixels":
        return GlancelabError(
            f"{path}: gaze in pixels needs the screen's geometry. Give {scale}; or {missing}; "
            f"or, if they are degrees, {format_entry('settings', 'units', 'degrees')}."
        )
    return GlancelabError(
        f"{path}: gaze in fractions of the screen (or of the scene camera's image) needs the "
        f"screen's geometry. Give {format_entry('settings', 'screen_px', 'W,H')} {scale}; "
        f"or {missing}."
    )


def convert_positions(
    path: Path, positions: np.ndarray, coordinates: Coordinates, geometry: Geometry
) -> np.ndarray:
    """Return (n, 2) degrees with y down, from the screen's centre if its size is known."""
    signs = (1, -1 if coordinates.is_y_up else 1)
    if coordinates.unit == "degrees":
        return positions * signs
    if coordinates.unit == "normalized":
        if not geometry.screen_px:
            raise _make_geometry_error(path, geometry, coordinates.unit)
        positions = positions * geometry.screen_px
    if geometry.screen_px and not coordinates.is_origin_centred:
        positions = positions - np.divide(geometry.screen_px, 2)
    degrees = geometry.convert_to_degrees(positions * signs)
    if degrees is None:
        raise _make_geometry_error(path, geometry, coordinates.unit)
    return degrees
