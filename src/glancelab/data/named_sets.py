"""Public data sets that are available by name, downloaded once and verified by checksum."""

import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

lazy import pooch
lazy from filelock import FileLock

from glancelab.compute.cache import get_cache_directory
from glancelab.compute.progress import log_status
from glancelab.errors import GlancelabError


@dataclass(frozen=True)
class NamedSet:
    """An archive's address and checksum, with the function that extracts it.

    `unpack(archive, work_directory)` returns the directory of class directories.
    """

    url: str
    checksum: str
    unpack: Callable[[Path, Path], Path]


def _unpack_scenes(archive: Path, work_directory: Path) -> Path:
    with zipfile.ZipFile(archive) as contents:
        contents.extractall(work_directory)
    shutil.rmtree(work_directory / "__MACOSX", ignore_errors=True)
    return next(work_directory.rglob("*.jpg")).parents[1]


def _unpack_caltech(archive: Path, work_directory: Path) -> Path:
    with zipfile.ZipFile(archive) as outer:
        name = next(
            name for name in outer.namelist() if Path(name).name == "101_ObjectCategories.tar.gz"
        )
        with outer.open(name) as tar_file, tarfile.open(fileobj=tar_file, mode="r|gz") as inner:
            inner.extractall(work_directory, filter="data")
    class_root = work_directory / "101_ObjectCategories"
    # The background images are not a category, so they become a sibling data set.
    background_directory = class_root / "BACKGROUND_Google"
    if background_directory.is_dir():
        destination = work_directory.parents[1] / "caltech-background"
        shutil.rmtree(destination, ignore_errors=True)
        background_directory.rename(destination)
    # Leopards 101 to 200 are mirror images of the first hundred.
    for number in range(101, 201):
        (class_root / "Leopards" / f"image_{number:04}.jpg").unlink(missing_ok=True)
    return class_root


NAMED_SETS = {
    "caltech101": NamedSet(
        "https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip?download=1",
        "sha256:331234750fc7f77520e50d9565e8b6907b03565e30320da1401130db08c61f91",
        _unpack_caltech,
    ),
    "scenes15": NamedSet(
        "https://web.archive.org/web/20070829035029/http://www-cvr.ai.uiuc.edu/ponce_grp/data/"
        "scene_categories/scene_categories.zip",
        "md5:58828019197b2ad0a7efb472e7a85c2a",
        _unpack_scenes,
    ),
}


def fetch_named_set(name: str) -> Path:
    """Return the root directory of the data set `name`, downloading it on first use."""
    directory = get_cache_directory() / "datasets" / name
    if directory.is_dir():
        return directory
    named_set = NAMED_SETS[name]
    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        with (
            FileLock(f"{directory}.lock"),
            tempfile.TemporaryDirectory(dir=directory.parent) as work_directory,
        ):
            if not directory.is_dir():  # Another process may have fetched it while we waited.
                log_status(f"Downloading {name} to {directory}")
                pooch.get_logger().setLevel("WARNING")
                archive = pooch.retrieve(
                    named_set.url, named_set.checksum, "archive", work_directory
                )
                named_set.unpack(Path(archive), Path(work_directory) / "unpacked").rename(directory)
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong"
        if isinstance(error, OSError):
            cause = error.strerror or type(error).__name__
        raise GlancelabError(
            f"Cannot fetch {name} ({cause}). Try again, or unpack {named_set.url} yourself and "
            "give its directory."
        ) from error
    return directory
