"""Recognizing the format of a source of landmarks, and reading it."""

from pathlib import Path

from glancelab.compute.context import issue_warning
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.shape.landmark_files.outlines import use_outlines
from glancelab.shape.landmark_files.specimens import LandmarkSet, Specimen
from glancelab.shape.landmark_files.tables import read_landmark_table
from glancelab.shape.landmark_files.tps import read_tps, read_tps_directory


def read_landmark_set(path: PathLike) -> LandmarkSet:
    """Return the specimens that `read_landmarks` does, with the notes instead of warnings."""
    if Path(path).is_dir():
        landmark_set = use_outlines(read_tps_directory(Path(path)))
    elif Path(path).suffix.lower() == ".tps":
        landmark_set = use_outlines(read_tps(path))
    else:
        landmark_set = read_landmark_table(path)
    if not landmark_set.specimens:
        raise GlancelabError(f"{path}: it holds no specimens.")
    return landmark_set


def read_landmarks(path: PathLike) -> list[Specimen]:
    """Read two-dimensional landmarks, and warn of excluded rows and resampled outlines.

    Parameters
    ----------
    path : path
        A TPS file, a directory of TPS files, or a table with one row per landmark (specimen,
        landmark, x, y) or per specimen (x1, y1, x2, …).

    Returns
    -------
    list of Specimen
        In file order. A missing coordinate is NaN.
    """
    landmark_set = read_landmark_set(path)
    for note in landmark_set.notes:
        issue_warning(note)
    return landmark_set.specimens
