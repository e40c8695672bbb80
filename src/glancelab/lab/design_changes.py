"""Comparing an experiment with the one in its database. The images' location may differ."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from glancelab.experiments.file import validate_experiment
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.settings import Experiment
from glancelab.lab.store import Store


@dataclass(frozen=True)
class ValuePair:
    """A value in the stored and in the current experiment, under a key of `Experiment.defining`."""

    key: str
    stored: object
    current: object

    @property
    def is_design_text(self) -> bool:
        """Whether both values are strings in the table `design`, and so may be paths."""
        are_strings = isinstance(self.stored, str) and isinstance(self.current, str)
        return are_strings and self.key.startswith("design.")


def _pair_leaves(key: str, stored: object, current: object) -> Iterator[ValuePair]:
    if isinstance(stored, dict) and isinstance(current, dict):
        for name in stored | current:
            yield from _pair_leaves(key or name, stored.get(name), current.get(name))
    elif isinstance(stored, list) and isinstance(current, list) and len(stored) == len(current):
        for items in zip(stored, current, strict=True):
            yield from _pair_leaves(key, *items)
    else:
        yield ValuePair(key, stored, current)


def list_changed_values(stored: Experiment, current: Experiment) -> list[ValuePair]:
    """Return the values that differ, among those that must not change once there are data."""
    pairs = _pair_leaves("", stored.get_fixed_values(), current.get_fixed_values())
    return [pair for pair in pairs if pair.stored != pair.current]


def match_image_names(
    stored: Mapping[str, str], current: Mapping[str, str]
) -> dict[str, str] | None:
    """Map each current image name to its stored one; None unless they are the same files in order.

    Both arguments map names to digests. A name begins with its directory's, which may change.
    """

    def list_files(digests: Mapping[str, str]) -> list[tuple[str, str]]:
        return [(PurePosixPath(name).name, digest) for name, digest in digests.items()]

    if list_files(stored) != list_files(current):
        return None
    return dict(zip(current, stored, strict=True))


def has_colliding_names(store: Store, paradigm: Paradigm) -> bool:
    """Return whether `store` has this experiment's images, but several under one name."""
    stored = store.get_meta("images")
    if not stored or match_image_names(stored, paradigm.get_image_digests()) is not None:
        return False
    return match_image_names(stored, paradigm.get_unqualified_digests()) is not None


def list_design_changes(store: Store, paradigm: Paradigm) -> list[str]:
    """Return the keys and images in which an experiment differs from the one in the database."""
    if (settings := store.get_meta("experiment")) is None:
        return []
    stored = validate_experiment(settings, store.path)
    pairs = list(
        _pair_leaves("", stored.get_fixed_values(), paradigm.experiment.get_fixed_values())
    )
    path_pairs = [
        pair for pair in pairs if pair.is_design_text and pair.current in paradigm.image_paths
    ]
    moves = {(pair.stored, pair.current) for pair in path_pairs}
    stored_paths = {pair.stored for pair in path_pairs}
    current_paths = {pair.current for pair in path_pairs}
    is_one_to_one = len(moves) == len(stored_paths) == len(current_paths)
    stored_images = store.get_meta("images")
    current_images = paradigm.get_image_digests()
    if is_one_to_one and match_image_names(stored_images, current_images) is not None:
        pairs = [pair for pair in pairs if pair not in path_pairs]
    else:
        pairs += _pair_leaves("", stored_images, current_images)
    return list(dict.fromkeys(pair.key for pair in pairs if pair.stored != pair.current))
