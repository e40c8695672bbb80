"""Text columns as categoricals, so that work follows the number of distinct labels."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd


def make_categorical(labels: Sequence[object] | np.ndarray, codes: np.ndarray) -> pd.Categorical:
    """Return `labels[codes]` with sorted, distinct categories. None and code -1 are missing."""
    label_codes, categories = pd.factorize(np.asarray(labels, object), sort=True)
    dtype = pd.CategoricalDtype(pd.Index(categories, dtype=object))
    new_codes = np.append(label_codes, -1).astype(np.min_scalar_type(-len(categories) - 1))
    return pd.Categorical.from_codes(new_codes[codes], dtype=dtype, validate=False)


def encode_labels(labels: pd.Series) -> pd.Series:
    """Return a column as a categorical."""
    if isinstance(labels.dtype, pd.CategoricalDtype):
        return labels
    codes, distinct_labels = labels.factorize()
    return pd.Series(make_categorical(distinct_labels, codes), labels.index, name=labels.name)


def decode_labels(labels: pd.Series) -> pd.Series:
    """Return a categorical column with dtype object, and None where it is missing."""
    categories = np.append(labels.cat.categories.to_numpy(object), np.array([None]))
    if len(categories) == 1:
        values = np.empty(len(labels), object)
    else:
        values = categories.take(labels.array.codes, mode="wrap")
    return pd.Series(values, labels.index, object, labels.name, copy=False)


def list_labels(labels: pd.Series) -> list:
    """Return the distinct values of a column. A categorical may list some that no row has."""
    if isinstance(labels.dtype, pd.CategoricalDtype):
        return labels.cat.categories.tolist()
    return labels.dropna().unique().tolist()


def replace_labels(labels: pd.Series, replacements: Mapping[str, str]) -> pd.Series:
    """Return a categorical column in which each key of `replacements` is replaced by its value."""
    encoded = encode_labels(labels)
    new_labels = [replacements.get(label, label) for label in encoded.cat.categories]
    values = make_categorical(new_labels, encoded.array.codes)
    return pd.Series(values, labels.index, name=labels.name)


def fill_labels(labels: pd.Series, defaults: pd.Categorical) -> pd.Series:
    """Return a categorical column with its missing values taken from `defaults`."""
    codes = labels.array.codes
    if codes.min() >= 0:
        return labels
    default_codes = defaults.codes.astype(np.int32)
    default_codes[default_codes >= 0] += len(labels.cat.categories)
    all_labels = [*labels.cat.categories, *defaults.categories]
    values = make_categorical(all_labels, np.where(codes >= 0, codes, default_codes))
    return pd.Series(values, labels.index, name=labels.name)
