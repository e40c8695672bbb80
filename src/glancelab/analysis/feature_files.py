"""The NPZ files that `features` writes, as input to representational similarity."""

import zipfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import pandas as pd

from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
lazy from glancelab.analysis.similarity import dissimilarities


@dataclass(frozen=True, eq=False)
class FeatureFile:
    """The `vectors` (n_images, n_features) of the images at `paths` (n_images,)."""

    vectors: np.ndarray
    paths: np.ndarray


def read_feature_file(path: PathLike) -> FeatureFile:
    """Read an NPZ file from `features`."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return FeatureFile(arrays["features"], arrays["files"])
    except (OSError, KeyError, ValueError, TypeError, zipfile.BadZipFile) as error:
        raise GlancelabError(f"{path}: not a file from `glancelab features` ({error}).") from error


def compute_class_dissimilarities(
    name: str, features: FeatureFile, trials: pd.DataFrame
) -> pd.DataFrame:
    """Return the dissimilarities between the mean vectors of the classes in `truth`.

    A path matches a `source_image` by its parent directory and file name, or by file name alone.
    """
    classes_by_suffix: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for source, truth in trials[["source_image", "truth"]].dropna().drop_duplicates().to_numpy():
        classes_by_suffix[PurePath(source).parts[-2:]].add(truth)

    def find_class(path: str) -> str:
        parts = PurePath(path).parts
        candidates = classes_by_suffix[parts[-2:]] or classes_by_suffix[parts[-1:]]
        return min(candidates) if len(candidates) == 1 else ""

    labels = np.array([find_class(str(path)) for path in features.paths])
    classes = sorted(set(labels) - {""})
    if not classes:
        raise GlancelabError(f"{name}: none of its files is a source image of these trials.")
    means = [features.vectors[labels == label].mean(axis=0) for label in classes]
    return dissimilarities(means, classes)
