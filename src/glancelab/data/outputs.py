"""Writing outputs. Each is atomic, and replaces only an earlier output of its kind."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from glancelab.data.output_kinds import OutputKind
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError


def _check_replaceable(path: Path, kind: OutputKind | None) -> None:
    if not path.exists():
        return
    if path.is_dir():
        raise GlancelabError(f"Cannot write {path}: it is a directory. Give a file name.")
    if not path.is_file():
        raise GlancelabError(f"Cannot write {path}: it is not a regular file. Give a file name.")
    if path.stat().st_size and not (kind and kind.matches_file(path)):
        cause = f"it exists and is not {kind.description}" if kind else "it exists"
        raise GlancelabError(
            f"Cannot write {path}: {cause}. Give another output name, or delete the file first."
        )
    if not os.access(path, os.W_OK):
        raise GlancelabError(f"Cannot write {path}: it is read-only. Give another output name.")


def check_outputs(
    *outputs: tuple[PathLike | None, OutputKind | None], inputs: Iterable[object] = ()
) -> None:
    """Refuse, before the work starts, an output that is unwritable or would destroy data.

    Parameters
    ----------
    *outputs : tuple of (path or None, OutputKind or None)
        Each output path, with the kind of earlier output that it may replace. A kind of None
        replaces nothing but an empty file. A path of None is skipped.
    inputs : iterable
        The job's inputs. Those that are paths are never replaced.
    """
    used_paths = {Path(path).resolve() for path in inputs if isinstance(path, str | os.PathLike)}
    for output, kind in outputs:
        if output is None:
            continue
        path = Path(output)
        if path.resolve() in used_paths and not path.is_dir():
            raise GlancelabError(
                f"Cannot write {path}: this job also uses it. Give another output name."
            )
        used_paths.add(path.resolve())
        _check_replaceable(path, kind)
        ancestor = next(parent for parent in path.resolve().parents if parent.exists())
        if not ancestor.is_dir() or not os.access(ancestor, os.W_OK):
            raise GlancelabError(f"Cannot write {path}: {ancestor} is not a writable directory.")


@contextmanager
def atomic_path(path: PathLike, kind: OutputKind | None = None) -> Iterator[Path]:
    """Yield a temporary path whose file is renamed to `path` if the block finishes.

    An existing file at `path` is replaced only if it is empty or an earlier output of `kind`.
    """
    check_outputs((path, kind))
    target = Path(path).resolve()
    temporary_path = target.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield temporary_path
        # The block may have run for hours, during which a file can have appeared.
        _check_replaceable(Path(path), kind)
        temporary_path.replace(target)
    except OSError as error:
        raise GlancelabError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: PathLike, kind: OutputKind | None = None) -> Iterator[BinaryIO]:
    """Yield a binary file that becomes `path` under the rules of `atomic_path`."""
    with atomic_path(path, kind) as temporary_path, temporary_path.open("xb") as file:
        yield file


def write_text(path: PathLike, text: str, kind: OutputKind | None = None) -> None:
    """Write `text` as UTF-8 under the rules of `atomic_path`."""
    with atomic_write(path, kind) as file:
        file.write(text.encode(errors="backslashreplace"))


@contextmanager
def atomic_directory(path: PathLike) -> Iterator[Path]:
    """Yield a directory that becomes `path` if the block finishes. Nothing is ever replaced."""
    target = Path(path).resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise GlancelabError(f"{path} already exists. Name a new directory, or delete it first.")
    check_outputs((target / "file", None))
    # An empty directory is kept, since it may be a mount point or a shell's working directory.
    target_exists = target.exists()
    parent = target if target_exists else target.parent
    temporary_directory = parent / f".{secrets.token_hex(6)}.partial"
    try:
        temporary_directory.mkdir(parents=True)
        yield temporary_directory
        if target_exists:
            entries = list(temporary_directory.iterdir())
            check_outputs(*((target / entry.name, None) for entry in entries))
            for entry in entries:
                entry.rename(target / entry.name)
        else:
            temporary_directory.rename(target)
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)
