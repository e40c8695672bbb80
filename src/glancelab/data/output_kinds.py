"""The kinds of file that glancelab writes, and how an earlier output of each is recognised.

A file is recognised by its contents, never by its name, so a mistyped path cannot destroy data.
"""

import csv
import json
import os
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

lazy from PIL import Image

# The PNG text chunk that marks an image as an output.
PNG_METADATA = {"Software": "glancelab"}
_REPORT_FOOTER = re.compile(rb"<footer>Made with glancelab [^<]+</footer>\s*</body>\s*</html>\s*\Z")
_REPORT_FOOTER_BYTES = 256
# The value of the key `model` in a dynamic observer's file. It is among the document's first keys.
OBSERVER_MODEL_NAME = "dynamic-observer"
_MODEL_HEADER_BYTES = 256
_DETECTION_KEYS = {"image_id", "file_name", "category_id", "category", "bbox", "score"}


@dataclass(frozen=True)
class OutputKind:
    """A kind of output file.

    Attributes
    ----------
    description : str
        Noun phrase for error messages, with its article.
    match_contents : callable
        Returns whether the file at a path is of this kind. It may raise on a foreign format.
    """

    description: str
    match_contents: Callable[[Path], bool]

    def matches_file(self, path: Path) -> bool:
        """Return whether `path` is a readable, earlier output of this kind."""
        try:
            return self.match_contents(path)
        except OSError, ValueError, RuntimeError, csv.Error, zipfile.BadZipFile, zlib.error:
            return False


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - _REPORT_FOOTER_BYTES, 0))
        return _REPORT_FOOTER.search(file.read()) is not None


def _has_zip_members(path: Path, *names: str) -> bool:
    with zipfile.ZipFile(path) as archive:
        return set(names) <= set(archive.namelist())


def _is_observer_file(path: Path) -> bool:
    if not _has_zip_members(path, "model.json"):
        return False
    with zipfile.ZipFile(path) as archive, archive.open("model.json") as document:
        return f'"model": "{OBSERVER_MODEL_NAME}"'.encode() in document.read(_MODEL_HEADER_BYTES)


def _is_model_file(path: Path) -> bool:
    return _has_zip_members(path, "model.json") and not OBSERVER_FILE.matches_file(path)


def _is_marked_image(path: Path) -> bool:
    with Image.open(path, formats=["PNG"]) as image:
        return PNG_METADATA.items() <= image.info.items()


def _is_detection_list(path: Path) -> bool:
    detections = json.loads(path.read_bytes())
    return isinstance(detections, list) and all(
        isinstance(detection, dict) and detection.keys() == _DETECTION_KEYS
        for detection in detections
    )


def _is_computed_trial_table(path: Path, *, is_from_run: bool) -> bool:
    """Return whether `path` is a trial table, as glancelab writes it, that holds no person."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        header_line = file.readline(2**16)
        # Other line ends mean that another program saved the file, so it may have been edited.
        if not (header_line.startswith("observer,observer_kind,") and header_line.endswith("\r\n")):
            return False
        has_version_column = "glancelab" in header_line.rstrip().split(",")
        return has_version_column == is_from_run and all(
            row[1:2] in (["model"], ["simulated"]) for row in csv.reader(file)
        )


REPORT = OutputKind("a glancelab report", _is_report)
MODEL_FILE = OutputKind("a glancelab model file", _is_model_file)
OBSERVER_FILE = OutputKind("an output of `fit-observer`", _is_observer_file)
FEATURES = OutputKind(
    "an output of `features`", lambda path: _has_zip_members(path, "features.npy", "files.npy")
)
IMAGE = OutputKind("an image that glancelab drew", _is_marked_image)
DETECTIONS = OutputKind("a COCO file that `detect` wrote", _is_detection_list)
RUN_TRIALS = OutputKind(
    "an output of `run`", lambda path: _is_computed_trial_table(path, is_from_run=True)
)
EVALUATION_TRIALS = OutputKind(
    "a trial table that `evaluate` wrote",
    lambda path: _is_computed_trial_table(path, is_from_run=False),
)
