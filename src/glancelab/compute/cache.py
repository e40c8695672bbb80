"""A disk cache of completed tasks, from which an interrupted run resumes, and of features.

A task's key is a hash of the images' pixels, the settings and glancelab's source code. A result
that depends on anything else, such as a user's estimator, is never cached. `feature_cache` makes
the keys of features.
"""

import hashlib
import io
import os
import pickle
import re
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol, TypedDict, runtime_checkable

import platformdirs

from glancelab.compute.context import issue_warning
from glancelab.errors import GlancelabError
from glancelab.version import __version__

FEATURE_PREFIX = "feature-"
_DEFAULT_LIMIT_GIGABYTES = 5
_CACHEABLE_PACKAGES = ("glancelab", "builtins", "numpy", "pathlib")
_VERSIONED_LIBRARIES = ("numpy", "cv2")
_CHECKSUM_BYTES = 32
# GLANCELAB_CACHE may name a directory whose `results` also holds the user's files.
_ENTRY_NAME = re.compile(rf"({FEATURE_PREFIX})?[0-9a-f]{{64}}|[0-9a-f]{{16}}\.partial")
# The estimated free bytes of each (directory, limit), which saves listing it on every write.
_free_bytes: dict[tuple[Path, float], float] = {}


class UncacheableError(Exception):
    """The inputs of a result cannot all be identified, so it has no cache key."""


@runtime_checkable
class Cacheable(Protocol):
    """An object that chooses what represents it in a cache key."""

    def get_cache_content(self) -> object:
        """Return the values that determine results, or raise `UncacheableError`."""


class CacheInfo(TypedDict):
    """The result of `cache_info`."""

    directory: str
    entries: int
    bytes: int
    limit_bytes: int
    feature_entries: int
    feature_bytes: int


class _Entry(NamedTuple):
    last_used: float
    size: int
    path: Path


@cache
def _get_default_directory() -> str:
    # The lookup takes about as long as loading a small entry.
    return platformdirs.user_cache_dir("glancelab")


def get_cache_directory() -> Path:
    """Return GLANCELAB_CACHE, or else the user's cache directory."""
    return Path(os.environ.get("GLANCELAB_CACHE") or _get_default_directory())


def _get_results_directory() -> Path:
    return get_cache_directory() / "results"


def _get_limit_bytes() -> float:
    gigabytes = os.environ.get("GLANCELAB_CACHE_GB", _DEFAULT_LIMIT_GIGABYTES)
    try:
        return max(float(gigabytes), 0) * 2**30
    except ValueError:
        raise GlancelabError(
            f"GLANCELAB_CACHE_GB must be a number, or 0 to disable the cache; got {gigabytes!r}."
        ) from None


@cache
def get_code_version() -> str:
    """Return the release number with a hash of the source code and the shipped parameters."""
    package_directory = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for path in sorted(package_directory.rglob("*"), key=Path.as_posix):
        if path.suffix in (".py", ".prior", ".forests", ".parameters", ".json", ".csv"):
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return f"{__version__} ({digest.hexdigest()[:8]})"


class _KeyPickler(pickle.Pickler):
    """Rejects objects of unversioned packages, and replaces a `Cacheable` by its content."""

    def reducer_override(self, value: object) -> tuple[Callable[..., object], tuple[object, ...]]:
        is_definition = isinstance(value, type) or (callable(value) and hasattr(value, "__name__"))
        definition = value if is_definition else type(value)
        package = str(getattr(definition, "__module__", "")).partition(".")[0]
        if package not in _CACHEABLE_PACKAGES:
            raise UncacheableError
        if not is_definition and isinstance(value, Cacheable):
            return tuple, ((type(value).__name__, value.get_cache_content()),)
        return NotImplemented


def compute_key(*parts: object) -> str | None:
    """Return the cache key of `parts` for this code, or None if one of them is not cacheable."""
    buffer = io.BytesIO()
    pickler = _KeyPickler(buffer, protocol=4)
    pickler.fast = True  # Equal values must give equal bytes, whether or not they are one object.
    versions = [getattr(sys.modules.get(name), "__version__", "") for name in _VERSIONED_LIBRARIES]
    try:
        pickler.dump((get_code_version(), versions, parts))
    except UncacheableError, pickle.PicklingError, AttributeError, TypeError:
        return None
    return hashlib.sha256(buffer.getvalue()).hexdigest()


def _is_owned_by_user(path: Path) -> bool:
    # Entries are pickles, so one that another account could have written is never opened.
    return sys.platform == "win32" or path.stat().st_uid == os.getuid()


def load_entry(key: str) -> object:
    """Return the value stored under `key`, or None if it is missing or damaged."""
    path = _get_results_directory() / key
    try:
        if not _get_limit_bytes() or not _is_owned_by_user(path):
            return None
        contents = path.read_bytes()
    except OSError:
        return None
    payload = contents[_CHECKSUM_BYTES:]
    if hashlib.sha256(payload).digest() != contents[:_CHECKSUM_BYTES]:
        issue_warning("A cache entry was damaged, so its result is computed again.")
        return None
    with suppress(OSError):
        os.utime(path)
    return pickle.loads(payload)


def store_entry(key: str, value: object) -> None:
    """Store `value` under `key`, unless it exceeds a quarter of the cache. Warn if that fails."""
    limit_bytes = _get_limit_bytes()
    if not limit_bytes:
        return
    payload = pickle.dumps(value)
    if len(payload) > limit_bytes / 4:
        return
    directory = _get_results_directory()
    temporary_path = directory / f"{secrets.token_hex(8)}.partial"
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        temporary_path.write_bytes(hashlib.sha256(payload).digest() + payload)
        temporary_path.replace(directory / key)
        _enforce_limit(len(payload))
    except OSError as error:
        issue_warning(
            f"Cannot cache results in {directory}: {error.strerror}. The run continues; set "
            "GLANCELAB_CACHE to use another directory."
        )
        with suppress(OSError):
            temporary_path.unlink()


def _enforce_limit(added_bytes: int) -> None:
    """Evict entries if the cache is full. It is listed only when the estimated space runs out."""
    limit_bytes = _get_limit_bytes()
    location = (_get_results_directory(), limit_bytes)
    free_bytes = _free_bytes.get(location, 0) - added_bytes
    if free_bytes < 0:
        free_bytes = limit_bytes - sum(entry.size for entry in _list_entries())
    if free_bytes < 0:
        _evict_entries(0.9 * limit_bytes)
        free_bytes = 0.1 * limit_bytes
    _free_bytes[location] = free_bytes


def _list_entries() -> list[_Entry]:
    """Return the entries, most recently used first."""
    entries = []
    for path in _get_results_directory().glob("*"):
        if not _ENTRY_NAME.fullmatch(path.name):
            continue
        with suppress(OSError):  # Another process may evict the entry meanwhile.
            status = path.stat()
            entries.append(_Entry(status.st_mtime, status.st_size, path))
    return sorted(entries, reverse=True)


def _evict_entries(max_bytes: float) -> None:
    """Evict least recently used entries until the cache holds at most `max_bytes`."""
    total_bytes = 0
    for entry in _list_entries():
        total_bytes += entry.size
        if total_bytes > max_bytes:
            with suppress(OSError):
                entry.path.unlink()


def cache_info(*, clear: bool = False) -> CacheInfo:
    """Return the location and size of the cache of completed runs and image features.

    Parameters
    ----------
    clear : bool, default=False
        Whether to delete every entry first. Downloaded data sets are not deleted.

    Returns
    -------
    dict
        `directory` (str), the number of `entries`, their total size in `bytes`, and
        `limit_bytes`, which the environment variable GLANCELAB_CACHE_GB sets. `feature_entries`
        and `feature_bytes` count the part that holds features.

    Examples
    --------
    >>> sorted(cache_info())
    ['bytes', 'directory', 'entries', 'feature_bytes', 'feature_entries', 'limit_bytes']
    """
    if clear:
        _evict_entries(-1)
    entries = _list_entries()
    features = [entry for entry in entries if entry.path.name.startswith(FEATURE_PREFIX)]
    return {
        "directory": str(_get_results_directory()),
        "entries": len(entries),
        "bytes": sum(entry.size for entry in entries),
        "limit_bytes": int(_get_limit_bytes()),
        "feature_entries": len(features),
        "feature_bytes": sum(entry.size for entry in features),
    }
