"""When a stimulus name without an extension refers to an image file."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from glancelab.analysis.identity.labels import fold_label
from glancelab.data.categoricals import (
    list_labels,
    replace_labels,
)
from glancelab.errors import format_count

_IMAGE_EXTENSION = re.compile(r"\.(?:png|jpe?g|bmp|gif|tiff?|webp|p[bgp]m)$", re.IGNORECASE)


def add_extensions(texts: pd.Series, scopes: np.ndarray) -> tuple[pd.Series, list[str]]:
    """Replace a name such as "cat1" by "cat1.png", if exactly one file name has that stem.

    Parameters
    ----------
    texts : Series
        Each row's stimulus.
    scopes : ndarray of shape (n_rows,)
        An integer for each row. A name and a file name that occur in one scope are distinct.

    Returns
    -------
    texts : Series
    notes : list of str
    """
    names = [text for text in list_labels(texts) if isinstance(text, str)]
    paths = {name for name in names if _IMAGE_EXTENSION.search(name)}
    if len(paths) in (0, len(names)):
        return texts, []
    scopes_by_name = defaultdict(set)
    uses = pd.DataFrame({"text": texts, "scope": scopes}).drop_duplicates()
    for text, scope in uses.itertuples(index=False):
        scopes_by_name[text].add(scope)
    paths_by_stem = defaultdict(list)
    for path in sorted(paths):
        paths_by_stem[fold_label(_get_file_name(_IMAGE_EXTENSION.sub("", path)))].append(path)
    replacements = {}
    for name in sorted(set(names) - paths):
        stem = _get_file_name(name)
        candidates = paths_by_stem.get(fold_label(stem), [])
        file_names = set(map(_get_file_name, candidates))
        is_distinct = any(scopes_by_name[name] & scopes_by_name[path] for path in candidates)
        if len(file_names) == 1 and not is_distinct:
            replacements[name] = name.removesuffix(stem) + file_names.pop()
    # Names such as "a" and "A" are distinct, so neither is matched with a single "a.png".
    targets = pd.Series(replacements, dtype=object).drop_duplicates(keep=False)
    if targets.empty:
        return texts, []
    note = (
        f"Added the file extension to {format_count(len(targets), 'stimulus name')}, such as "
        f"{targets.index[0]!r}, which is read as {targets.iloc[0]!r}."
    )
    return replace_labels(texts, targets.to_dict()), [note]


def _get_file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]
