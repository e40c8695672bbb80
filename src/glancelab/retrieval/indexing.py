"""Creating an index, and adding or removing image files."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import cast

from glancelab.compute.context import issue_warning
from glancelab.data.image_records import ImageRecord
from glancelab.data.outputs import atomic_path
from glancelab.data.paths import PathLike, make_relative_path
from glancelab.errors import GlancelabError, format_list
from glancelab.retrieval.descriptions import ImageDescription
from glancelab.retrieval.index_file import MAX_IMAGES, IndexFile, open_index
from glancelab.retrieval.search import IndexSettings
lazy from glancelab.models.deep.encoder import NetworkLayer
lazy from glancelab.models.deep.extraction import FEATURE_VERSION

# A vocabulary with this many words suffices for any number of images.
_SUFFICIENT_WORD_COUNT = 10_000


@contextmanager
def open_for_update(path: Path, *, create: bool) -> Iterator[IndexFile]:
    """Open an index. With `create`, it is a temporary file that becomes `path` on success."""
    with ExitStack() as stack:
        database_path = stack.enter_context(atomic_path(path)) if create else path
        yield stack.enter_context(open_index(database_path, create=create))


@contextmanager
def update_transaction(index: IndexFile) -> Iterator[None]:
    """Run the block in one write transaction, which ends by updating the norms."""
    with index.db:
        index.db.execute("BEGIN IMMEDIATE")
        yield
        index.update_norms()


def check_stored_settings(index: IndexFile, requested: Mapping[str, object]) -> None:
    """Raise `GlancelabError` if a `requested` setting differs from that of the index."""
    stored = asdict(IndexSettings(**index.settings))
    for key, value in requested.items():
        if value != stored[key]:
            raise GlancelabError(
                f"{index.path} was made with another {key} ({stored[key]}, not {value}). "
                "Name a new file."
            )


def initialise_index(
    index: IndexFile, settings: IndexSettings, records: list[ImageRecord], seed: int
) -> None:
    """Store `settings`, with the network's revision pinned, and a vocabulary from `records`."""
    if settings.network:
        settings = replace(settings, feature_version=FEATURE_VERSION)
        encoder = cast(NetworkLayer, settings.feature_model.encoder_)
        settings = replace(settings, revision=encoder.revision)
    index.write_header(asdict(settings), settings.fit_vocabulary(records, seed))


def add_files(index: IndexFile, records: list[ImageRecord], index_path: Path) -> int:
    """Index the new and the modified files among `records`, and return their number."""
    indexed = index.list_images()
    by_path = {make_relative_path(record.name, index_path.parent): record for record in records}
    pending = {
        path: record
        for path, record in by_path.items()
        if path not in indexed or indexed[path].digest != record.digest
    }
    max_image_id = max((image.image_id for image in indexed.values()), default=0)
    if max_image_id + len(pending) > MAX_IMAGES:
        raise GlancelabError(f"An index holds {MAX_IMAGES:,} images at most.")
    index.remove_images([indexed[path].image_id for path in pending if path in indexed])
    settings = IndexSettings(**index.settings)
    descriptions = settings.describe_images(list(pending.values()), index.vocabulary)
    names_without_keypoints = []

    def iterate_entries() -> Iterator[tuple[str, str, ImageDescription]]:
        for (path, record), description in zip(pending.items(), descriptions, strict=True):
            if len(description.keypoints) == 0:
                names_without_keypoints.append(record.name)
            yield path, record.digest, description

    index.add_images(iterate_entries())
    if names_without_keypoints:
        issue_warning(
            f"No keypoints in {format_list(names_without_keypoints)}. They are indexed, but can "
            "never be verified."
        )
    if len(index.vocabulary.tree) < min(len(indexed) + len(pending), _SUFFICIENT_WORD_COUNT):
        issue_warning(
            f"{index_path} has more images than its vocabulary has words. A new index would "
            "search better."
        )
    return len(pending)


def remove_files(index: IndexFile, targets: PathLike | Iterable[PathLike], index_path: Path) -> int:
    """Remove the files or directories `targets`, which need not exist; return the image count."""
    indexed = index.list_images()
    image_ids: set[int] = set()
    for target in [targets] if isinstance(targets, str | os.PathLike) else targets:
        target_path = make_relative_path(target, index_path.parent)
        if target_path in indexed:
            paths = [target_path]
        else:
            paths = [path for path in indexed if path.startswith(f"{target_path}/")]
        if not paths:
            raise GlancelabError(f"{index_path} holds nothing at {target}.")
        image_ids.update(indexed[path].image_id for path in paths)
    index.remove_images(sorted(image_ids))
    return len(image_ids)
