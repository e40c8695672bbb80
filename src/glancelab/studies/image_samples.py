"""A random sample of each class of an image set, which bounds a study's computing time."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from glancelab.compute.seeds import make_rng
from glancelab.data.image_sets import read_image_set
from glancelab.data.paths import PathLike


@contextmanager
def open_image_sample(
    source: PathLike | None, get_counts: Callable[[list[str]], Mapping[str, int]], seed: int
) -> Iterator[Path | None]:
    """Yield a temporary table of images from `source`, or None if `source` is None.

    `get_counts` receives the sorted classes, and returns the maximum image count of each.
    """
    if source is None:
        yield None
        return
    image_set = read_image_set(source)
    order = make_rng(seed, "photographs").permutation(len(image_set))
    counts = get_counts(image_set.classes.tolist())
    class_rows = [
        order[image_set.labels[order] == label][:count] for label, count in counts.items()
    ]
    sample = image_set.select_rows(np.sort(np.concatenate(class_rows)))
    paths = [Path(image.name).absolute() for image in sample.images]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "sample.csv"
        pd.DataFrame({"image": paths, "label": sample.labels}).to_csv(path, index=False)
        yield path
