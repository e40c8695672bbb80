"""Selecting the images on which a model is trained."""

import numpy as np

from glancelab.compute.context import issue_warning
from glancelab.compute.seeds import make_rng
from glancelab.data.boxes import is_background
from glancelab.data.image_sets import ImageSet
from glancelab.errors import format_count
from glancelab.evaluation.duplicates import find_duplicates
from glancelab.models.base import ImageModel


def sample_shots(images: ImageSet, shots: int, seed: int) -> ImageSet:
    """Return `shots` random images per class, and every image of the background class."""
    order = make_rng(seed, "shots").permutation(len(images))
    selected = []
    for label in images.classes:
        rows = order[images.labels[order] == label]
        selected.append(rows if is_background(label) else rows[:shots])
    return images.select_rows(np.concatenate(selected))


def exclude_learned_images(images: ImageSet, model: ImageModel) -> ImageSet:
    """Remove the duplicates of the training images of `model`, with a warning."""
    is_learned = find_duplicates(images.images, model.training_signatures_)
    if is_learned.any():
        skipped = format_count(int(is_learned.sum()), "image")
        issue_warning(f"Skipped {skipped}, learned already, either as given or as a copy.")
    return images.select_rows(np.flatnonzero(~is_learned))
