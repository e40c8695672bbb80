"""The static observers' decision rules, applied to one stage's outputs."""

from collections.abc import Mapping, Sequence

import numpy as np

from glancelab.observers.evidence import ImageEvidence, is_new_class_match
from glancelab.observers.option_scores import score_options
from glancelab.observers.questions import TrialQuestion


def compares_images(item: TrialQuestion) -> bool:
    """Return whether the options of `item` have scores on another scale than that of classes."""
    return item.operation != "classify"


def needs_features(item: TrialQuestion, classes: Sequence[str]) -> bool:
    """Return whether `item` is answered from its images' features."""
    return item.compares_features or is_new_class_match(item, classes)


def needs_references(item: TrialQuestion) -> bool:
    """Return whether the scores of `item` depend on the other questions of its task."""
    return item.operation in ("same-image", "rate")


def score_stage(
    classes: tuple[str, ...],
    class_scores: Mapping[str, np.ndarray],
    features: Mapping[str, np.ndarray],
    items: Sequence[TrialQuestion],
) -> list[dict[str, float]]:
    """Return each item's score by option, from one stage's outputs by drawing name."""
    results = score_options(ImageEvidence(classes, class_scores, features), items)
    return [dict(zip(*result, strict=True)) for result in results]
