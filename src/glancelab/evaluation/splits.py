"""Disjoint training and test splits of an image set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glancelab.compute.seeds import make_rng
from glancelab.data.image_sets import ImageSet
from glancelab.errors import GlancelabError, format_count, format_list
from glancelab.evaluation.duplicates import group_duplicates, merge_groups
from glancelab.validation.options import format_option

MAX_REPEATS = 1000
_MAX_DEFAULT_TRAINING_SIZE = 100
_MAX_ATTEMPTS = 50


@dataclass(frozen=True)
class Split:
    """Training and test rows of an image set.

    Attributes
    ----------
    train : ndarray of shape (classes, images per class)
        A smaller training set is the first columns, so the training sets of a learning curve are
        nested and share one test set.
    test : ndarray of shape (test images,)
    copies : ndarray
        Rows that are excluded from `test` as duplicates of a training image.
    """

    train: np.ndarray
    test: np.ndarray
    copies: np.ndarray

    def get_training_rows(self, size: int) -> np.ndarray:
        """Return the first `size` training rows of every class, flattened."""
        return self.train[:, :size].ravel()


def check_multiclass(images: ImageSet) -> None:
    """Raise `GlancelabError` if `images` has only one class."""
    classes = images.classes
    if len(classes) < 2:
        raise GlancelabError(
            f"{images.name}: only one class, {str(classes[0])!r}. Add a second class, or give a "
            f"directory of other images as {format_option('background')}."
        )


def check_class_sizes(images: ImageSet, min_count: int, purpose: str) -> None:
    """Raise `GlancelabError` if a class has fewer than `min_count` images."""
    classes, counts = np.unique(images.labels, return_counts=True)
    small_classes = [
        f"{label} has {count}"
        for label, count in zip(classes, counts, strict=True)
        if count < min_count
    ]
    if small_classes:
        raise GlancelabError(
            f"{images.name}: {purpose} needs {format_count(min_count, 'image')} per class, but "
            f"{format_list(small_classes, 5)}. Request fewer, or add images."
        )


def resolve_training_sizes(
    images: ImageSet, train: Sequence[int] | None, test: int | None, repeats: int
) -> list[int]:
    """Validate the split options, and return the training images per class in ascending order.

    Without `train`, the size is half of the smallest class, up to 100.
    """
    check_class_sizes(images, 2, "training and testing")
    if train:
        sizes = sorted({int(size) for size in train})
    else:
        min_class_size = int(np.unique(images.labels, return_counts=True)[1].min())
        sizes = [min(min_class_size // 2, _MAX_DEFAULT_TRAINING_SIZE)]
    if sizes[0] < 1:
        raise GlancelabError(f"{format_option('train')} must be 1 or more; got {sizes[0]}.")
    if test is not None and test < 1:
        raise GlancelabError(f"{format_option('test')} must be 1 or more; got {test}.")
    if not 1 <= repeats <= MAX_REPEATS:
        raise GlancelabError(
            f"{format_option('repeats')} must be between 1 and {MAX_REPEATS}; got {repeats}."
        )
    return sizes


def make_splits(
    images: ImageSet,
    train: int,
    *,
    test: int | None = None,
    repeats: int = 3,
    group_by: str | None = None,
    seed: int = 0,
    duplicates: np.ndarray | None = None,
) -> list[Split]:
    """Return random splits with `train` training images and up to `test` test images per class.

    Duplicates stay on one side, and so do images that share a value in the column `group_by`.
    `duplicates` is the result of `group_duplicates`, if the caller already has it.
    """
    check_class_sizes(images, train + 1, f"training on {train} and testing")
    labels = np.unique(images.labels, return_inverse=True)[1]
    groups = get_group_numbers(images, group_by)
    if duplicates is None:
        duplicates = group_duplicates(images.images)
    # Copies follow their original into training. With `group_by`, a copy in another group is only
    # left out of the test, since merging both groups could leave nothing to test.
    units = duplicates if group_by is None else np.arange(groups.max() + 1)
    splits = []
    for repeat in range(repeats):
        for attempt in range(_MAX_ATTEMPTS):
            rng = make_rng(seed, "split", repeat, attempt)
            split = _sample_split(labels, groups, units, duplicates, train, test, rng)
            untested = np.setdiff1d(labels, labels[split.test])
            if not untested.size:
                splits.append(split)
                break
        else:
            constraint = f"each {group_by}" if group_by else "duplicates"
            names = format_list(images.classes[untested].tolist(), 5)
            message = (
                f"{images.name}: with {train} training images per class and {constraint} on one "
                f"side, nothing is left to test for {names}. Reduce {format_option('train')}."
            )
            if group_by == "folder":
                message += " In class directories, a group is a subdirectory."
            raise GlancelabError(message)
    return splits


def get_group_numbers(images: ImageSet, group_by: str | None) -> np.ndarray:
    """Return each image's group number; without `group_by`, every image is a group."""
    if group_by is None:
        return np.arange(len(images))
    values = images.get_column(group_by)
    if (values == "").any():
        name = images.images[int(np.argmax(values == ""))].name
        raise GlancelabError(f"{images.name}: no {group_by} is given for {name}. Fill it in.")
    # Case is ignored: a false merge only wastes images, whereas a false split leaks.
    return np.unique(np.char.lower(values), return_inverse=True)[1]


def find_independent_groups(
    images: ImageSet, group_by: str | None, duplicates: np.ndarray
) -> np.ndarray:
    """Return (images,) numbers, shared by images that `group_by` or `duplicates` connects."""
    groups = get_group_numbers(images, group_by)
    first_rows = np.unique(duplicates, return_index=True)[1]
    return merge_groups(groups, np.column_stack([groups, groups[first_rows[duplicates]]]))


def assign_folds(
    labels: np.ndarray, duplicates: np.ndarray, fold_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Assign images to stratified random folds, with each duplicate group in one fold.

    Parameters
    ----------
    labels, duplicates : ndarray of shape (images,)
        Each image's class and duplicate group.
    fold_count : int
    rng : numpy.random.Generator

    Returns
    -------
    ndarray of shape (images,)
        Fold numbers from 0 to `fold_count` - 1.
    """
    order = rng.permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    folds = {
        group: index % fold_count for index, group in enumerate(dict.fromkeys(duplicates[order]))
    }
    return np.array([folds[group] for group in duplicates])


def describe_duplicates(images: ImageSet, duplicates: np.ndarray) -> list[str]:
    """Return a note that names the duplicate groups of `images`, or no note if there are none."""
    sizes = np.bincount(duplicates)
    names = defaultdict(list)
    for row in np.flatnonzero(sizes[duplicates] > 1):
        names[duplicates[row]].append(images.images[row].name)
    if not names:
        return []
    examples = format_list([" = ".join(group[:3]) for group in names.values()], 5)
    return [
        f"Identical or nearly identical images form {format_count(len(names), 'group')} of "
        f"duplicates; no split trains and tests on the same group: {examples}."
    ]


def _sample_split(
    labels: np.ndarray,
    groups: np.ndarray,
    units: np.ndarray,
    duplicates: np.ndarray,
    train: int,
    test: int | None,
    rng: np.random.Generator,
) -> Split:
    """Sample groups at random. Each adds every image of its unit, `units[group]`, to training."""
    order = rng.permutation(len(labels))
    members = defaultdict(list)
    for row in order:
        members[units[groups[row]]].append(row)
    missing_counts = np.full(labels.max() + 1, train)
    is_training = np.zeros(len(labels), bool)
    for group in rng.permutation(len(units)):
        rows = members.pop(units[group], [])
        if (missing_counts[labels[rows]] > 0).any():
            np.subtract.at(missing_counts, labels[rows], 1)
            is_training[rows] = True
    rows_by_class = [order[labels[order] == label] for label in range(len(missing_counts))]
    training = np.array([rows[is_training[rows]][:train] for rows in rows_by_class])
    is_copy = ~is_training & np.isin(duplicates, duplicates[training])
    test_rows = [rows[~(is_training | is_copy)[rows]][:test] for rows in rows_by_class]
    return Split(training, np.sort(np.concatenate(test_rows)), np.flatnonzero(is_copy))
