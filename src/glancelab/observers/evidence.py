"""A model's outputs for the images of some questions, before any decision rule."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from glancelab.compute.workers import parallel_map
from glancelab.data.image_records import ImageRecord, open_images
from glancelab.data.tables.table import normalize_column_name
from glancelab.errors import GlancelabError
from glancelab.experiments.trials import Drawing
from glancelab.models.adapters import compute_class_scores, prepare_inputs
from glancelab.models.protocols import (
    can_match_patches,
    can_transform,
    get_model_name,
    is_fitted_classifier,
)
from glancelab.observers.questions import TrialQuestion

_DRAWINGS_PER_TASK = 8


@dataclass(frozen=True, eq=False)
class ImageEvidence:
    """What a model computes from each image. Images are identified by `Drawing.name`.

    Attributes
    ----------
    classes : tuple of str
        The model's sorted labels; empty if only its features are fitted.
    class_scores : mapping of str to ndarray of shape (n_classes,)
        For the images of questions about classes.
    features : mapping of str to ndarray of shape (n_features,)
        For the images of questions about similarity, or about classes that the model lacks.
    patch_scores : mapping of (str, str) to float
        The best match of a fragment within a sample, if the model can search for patches.
    """

    classes: tuple[str, ...]
    class_scores: Mapping[str, np.ndarray]
    features: Mapping[str, np.ndarray] = field(default_factory=dict)
    patch_scores: Mapping[tuple[str, str], float] = field(default_factory=dict)


def render_drawings(drawings: Sequence[Drawing]) -> list[ImageRecord]:
    """Render `drawings` in parallel."""
    images = parallel_map(
        lambda drawing: drawing.render_pixels()[0], drawings, "Drawing", _DRAWINGS_PER_TASK
    )
    return open_images(images)


def is_new_class_match(item: TrialQuestion, classes: Iterable[str]) -> bool:
    """Return whether `item` is a matching question about a class that is not in `classes`."""
    if item.operation != "match":
        return False
    return normalize_column_name(item.labels[0]) not in map(normalize_column_name, classes)


def _list_names(items: Iterable[TrialQuestion]) -> list[str]:
    return list(dict.fromkeys(drawing.name for item in items for drawing in item.drawings))


def _extract_features(model: object, images: Sequence[ImageRecord]) -> np.ndarray:
    if not can_transform(model):
        raise GlancelabError(
            f"{get_model_name(model)} has no `transform`, which is needed to compare images and "
            "to match new classes. Use an estimator that has it."
        )
    return np.asarray(model.transform(prepare_inputs(model, images)))


def _match_fragments(
    model: object, items: Sequence[TrialQuestion], images: Mapping[str, ImageRecord]
) -> dict[tuple[str, str], float]:
    patch_scores: dict[tuple[str, str], float] = {}
    if not can_match_patches(model):
        return patch_scores
    for item in items:
        if item.is_fragment:
            target = item.targets[0].name
            samples = [sample.name for sample in item.samples]
            scores = model.match_patch(images[target], [images[name] for name in samples])
            for name, score in zip(samples, scores, strict=True):
                patch_scores[target, name] = score
    return patch_scores


def compute_evidence(model: object, items: Sequence[TrialQuestion]) -> ImageEvidence:
    """Run a fitted `model` on what `items` need, rendering each drawing once."""
    drawings = {drawing.name: drawing for item in items for drawing in item.drawings}
    images = dict(zip(drawings, render_drawings(list(drawings.values())), strict=True))
    labels = np.sort(np.asarray(model.classes_ if is_fitted_classifier(model) else []))
    classes = tuple(map(str, labels))

    class_scores = {}
    if names := _list_names(item for item in items if not item.compares_features):
        scores = compute_class_scores(model, [images[name] for name in names], labels)
        class_scores = dict(zip(names, scores, strict=True))

    features = {}
    if names := _list_names(
        item for item in items if item.compares_features or is_new_class_match(item, classes)
    ):
        vectors = _extract_features(model, [images[name] for name in names])
        features = dict(zip(names, vectors, strict=True))
    return ImageEvidence(classes, class_scores, features, _match_fragments(model, items, images))
