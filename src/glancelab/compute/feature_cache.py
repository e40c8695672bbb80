"""A disk cache, with one entry per image, for the stages that learn nothing.

Entries share the directory, checksums, size limit and eviction of `compute.cache`. The keys of a
`FeatureCache` hold an explicit version of the stage, so that a network's costly entries outlive an
upgrade. Those of `get_or_compute_features` hold a hash of the source code.
"""

import hashlib
import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache, lru_cache
from typing import cast
lazy from importlib import metadata

from glancelab.compute import memo
from glancelab.compute.cache import FEATURE_PREFIX, compute_key, load_entry, store_entry


@cache
def _get_library_version(distribution: str) -> str | None:
    """Return the installed version without importing the library."""
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


class FeatureCache[Value]:
    """The cached results of one stage with fixed settings. It is safe across threads and processes.

    Parameters
    ----------
    stage : str
        The stage's name.
    version : int
        The stage's version. Any change to the stage's results must increment it.
    settings : mapping
        All other inputs of the stage, as JSON values: for example a hash of its weights, its
        preprocessing, precision and device.
    libraries : sequence of str
        The distributions whose versions can change the results.

    Examples
    --------
    >>> lengths = FeatureCache("length", 1, {"unit": "character"})
    >>> lengths.get_or_compute("abc", lambda: 3)
    3
    """

    def __init__(
        self,
        stage: str,
        version: int,
        settings: Mapping[str, object],
        libraries: Sequence[str] = (),
    ) -> None:
        versions = {name: _get_library_version(name) for name in libraries}
        self._stage_key = json.dumps([stage, version, settings, versions], sort_keys=True)

    def _compute_key(self, item: str) -> str:
        return FEATURE_PREFIX + hashlib.sha256(f"{self._stage_key}{item}".encode()).hexdigest()

    def load_value(self, item: str) -> Value | None:
        """Return the value of `item`, such as an image's digest; None if missing or damaged."""
        return cast("Value | None", load_entry(self._compute_key(item)))

    def store_value(self, item: str, value: Value) -> None:
        """Store the value of `item`. It is pickled, so its classes must keep their names."""
        store_entry(self._compute_key(item), value)

    def get_or_compute(self, item: str, compute: Callable[[], Value]) -> Value:
        """Return the value of `item`, or else store and return `compute()`."""
        value = self.load_value(item)
        if value is None:
            value = compute()
            self.store_value(item, value)
        return value


@lru_cache(maxsize=64)
def _get_stage_cache(stage: str, settings: Hashable) -> FeatureCache[object]:
    return FeatureCache(stage, 0, {"key": compute_key(repr(settings))})


def get_or_compute_features[Value: memo.Sized](
    stage: str, settings: Hashable, digest: str, compute: Callable[[], Value]
) -> Value:
    """Return one image's features from the memo, or else from the disk, or else from `compute()`.

    Use it only for a stage that takes longer than storing and loading its result, as
    benchmarks/bench_feature_cache.py measures.

    Parameters
    ----------
    stage : str
        The stage's name.
    settings : hashable
        All inputs of `compute` besides the image. Their `repr` must identify them.
    digest : str
        The hash of the image's pixels.
    compute : callable
        It returns the features, which the caller must not mutate.
    """

    def load_or_compute() -> Value:
        return cast(Value, _get_stage_cache(stage, settings).get_or_compute(digest, compute))

    return memo.get_or_compute((stage, settings, digest), load_or_compute)
