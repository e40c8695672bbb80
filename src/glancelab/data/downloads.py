"""Downloads with a size limit, into a cache directory that appears only when it is complete."""

import hashlib
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath
lazy import http.client
lazy import urllib.request

lazy from filelock import FileLock

from glancelab.compute.cache import get_cache_directory
from glancelab.compute.progress import log_status
from glancelab.errors import GlancelabError

MAX_DOWNLOAD_BYTES = 2 * 2**30
_MAX_MEMBER_COUNT = 100_000
_TIMEOUT_SECONDS = 60
_CHUNK_BYTES = 2**20


class DownloadError(GlancelabError):
    """A download failed. The message has the address and the cause; the caller adds the remedy."""

    @classmethod
    def from_cause(cls, url: str, cause: object) -> DownloadError:
        """Return the error for `url`."""
        return cls(f"Cannot download {url} ({cause}).")


def download_file(
    url: str, path: Path, *, sha256: str | None = None, max_bytes: int = MAX_DOWNLOAD_BYTES
) -> None:
    """Write the contents of `url` to `path`, and verify their length and any `sha256` digest."""
    path.parent.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    byte_count = 0
    try:
        with (
            urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response,
            path.open("wb") as output_file,
        ):
            expected_count = response.length or 0
            while expected_count <= max_bytes and byte_count <= max_bytes:
                chunk = response.read(_CHUNK_BYTES)
                if not chunk:
                    break
                byte_count += output_file.write(chunk)
                digest.update(chunk)
    except (OSError, http.client.HTTPException) as error:
        raise DownloadError.from_cause(url, getattr(error, "reason", error)) from error
    if max(expected_count, byte_count) > max_bytes:
        raise DownloadError.from_cause(url, f"it exceeds the limit of {max_bytes:,} bytes")
    if byte_count < expected_count:
        cause = f"it ended after {byte_count:,} of {expected_count:,} bytes"
        raise DownloadError.from_cause(url, cause)
    if sha256 is not None and digest.hexdigest() != sha256:
        raise DownloadError.from_cause(url, "its checksum is wrong")


def is_contained_path(name: str) -> bool:
    """Return whether the relative path `name` stays inside its directory on every platform."""
    path = PureWindowsPath(name)
    return not path.anchor and ".." not in path.parts and ":" not in name


def _extract_members(
    archive: zipfile.ZipFile, directory: Path, patterns: Sequence[str], max_bytes: int
) -> None:
    members = {}
    for member in archive.infolist():
        if not is_contained_path(member.filename):
            raise ValueError(f"its member {member.filename!r} is outside the archive's directory")
        name = PurePosixPath(*PurePosixPath(member.filename).parts[1:])
        if not member.is_dir() and any(map(name.full_match, patterns)):
            members[name] = member
    if not members:
        raise ValueError(f"it holds no file that matches {', '.join(patterns)}")
    if len(members) > _MAX_MEMBER_COUNT:
        raise ValueError(f"it holds more than {_MAX_MEMBER_COUNT:,} files")
    # `zipfile` never returns more than a member's declared size.
    if sum(member.file_size for member in members.values()) > max_bytes:
        raise ValueError(f"its files exceed the limit of {max_bytes:,} bytes")
    for name, member in members.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with archive.open(member) as member_file, path.open("wb") as output_file:
            shutil.copyfileobj(member_file, output_file)


def download_archive(
    url: str, directory: Path, patterns: Sequence[str], *, max_bytes: int = MAX_DOWNLOAD_BYTES
) -> None:
    """Extract the files that match `patterns` from the zip archive at `url` into `directory`.

    The archive's top-level directory is removed from each path. A link becomes a plain file.
    """
    with tempfile.TemporaryDirectory(dir=directory) as work_directory:
        archive_path = Path(work_directory) / "archive.zip"
        download_file(url, archive_path, max_bytes=max_bytes)
        try:
            with zipfile.ZipFile(archive_path) as archive:
                _extract_members(archive, directory, patterns, max_bytes)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise DownloadError.from_cause(url, error) from error


def fetch_directory(name: str, download: Callable[[Path], None]) -> Path:
    """Return the cache directory of the data set `name`; on first use, `download` fills it.

    If `download` raises an exception, none of its files remain.
    """
    directory = get_cache_directory() / "datasets" / name
    if directory.is_dir():
        return directory
    directory.parent.mkdir(parents=True, exist_ok=True)
    with (
        FileLock(directory.parent / "download.lock"),
        tempfile.TemporaryDirectory(dir=directory.parent) as work_directory,
    ):
        if not directory.is_dir():  # Another process may have fetched it while this one waited.
            log_status(f"Downloading {name} to {directory}")
            partial_directory = Path(work_directory) / name
            partial_directory.mkdir()
            download(partial_directory)
            partial_directory.rename(directory)
    return directory
