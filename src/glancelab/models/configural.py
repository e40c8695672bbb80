"""A model of the arrangement of an image's parts, invariant to position, scale and rotation."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from glancelab.compute.feature_cache import get_or_compute_features
from glancelab.compute.memo import get_or_compute, memoization_scope
from glancelab.compute.seeds import make_rng
from glancelab.compute.workers import parallel_map
from glancelab.data.image_records import ImageRecord, Images
from glancelab.data.model_file import storable
from glancelab.errors import GlancelabError
from glancelab.features.blobs import find_parts
from glancelab.features.procrustes import (
    PackedConfigurations,
    compute_procrustes_distances,
    pack_configurations,
)
from glancelab.models.base import ImageModel
from glancelab.models.classifiers.choice import ClassifierChoice, ClassifierName
from glancelab.models.classifiers.distances import Distance
from glancelab.models.classifiers.margins import Margin
from glancelab.models.explanation import Panel
from glancelab.validation.parameters import Count

# The distance, in a configuration's radii, at which similarity falls to 1/e.
_SIMILARITY_SCALE = 0.5
# Finding the parts of a smaller image takes about as long as storing and loading them.
_MIN_DISK_CACHED_PIXELS = 200**2


def _get_parts(record: ImageRecord, max_parts: int) -> np.ndarray:
    def compute_parts() -> np.ndarray:
        return find_parts(record.pixels(grey=True), max_parts)

    pixels = record.cached_pixels
    if pixels is not None and pixels.shape[0] * pixels.shape[1] < _MIN_DISK_CACHED_PIXELS:
        return get_or_compute(("parts", max_parts, record.digest), compute_parts)
    return get_or_compute_features("parts", max_parts, record.digest, compute_parts)


def normalise_configuration(parts: np.ndarray) -> np.ndarray:
    """Return the parts' centres as complex numbers, with mean 0 and root mean square 1."""
    points = parts[:, 0] + 1j * parts[:, 1]
    points -= points.sum() / len(points)
    mean_square = np.vdot(points, points).real / len(points)
    return points / max(mean_square**0.5, 1e-9)


@storable("configural encoder", keys={"configurations": "stored", "part_counts": "counts"})
@dataclass(frozen=True, eq=False)
class ConfiguralEncoder:
    """Zero-padded `configurations` (examples, max parts), with `part_counts` (examples,)."""

    configurations: np.ndarray
    part_counts: np.ndarray

    @cached_property
    def _packed_configurations(self) -> PackedConfigurations:
        return pack_configurations(self.configurations, self.part_counts)

    def _encode_parts(self, parts: np.ndarray) -> np.ndarray:
        if not len(parts):
            return np.zeros(2 * len(self.configurations))
        points = normalise_configuration(parts)
        direct = compute_procrustes_distances(points, self._packed_configurations)
        mirrored = compute_procrustes_distances(points.conj(), self._packed_configurations)
        # The second half is reflection-invariant; the first half can separate mirror images.
        return np.exp(-np.concatenate([direct, np.minimum(direct, mirrored)]) / _SIMILARITY_SCALE)

    def get_input_pixels(self, record: ImageRecord) -> np.ndarray:
        """Return the greyscale image."""
        return record.pixels(grey=True)

    def encode_images(self, records: list[ImageRecord]) -> np.ndarray:
        """Return (images, 2 × examples) similarities to the stored configurations."""
        max_parts = self.configurations.shape[1]
        return np.array(
            [self._encode_parts(_get_parts(record, max_parts)) for record in records], np.float32
        )

    def explain_margin(self, record: ImageRecord, margin: Margin) -> list[Panel]:
        """Return the detected parts, with a link between each pair."""
        parts = _get_parts(record, self.configurations.shape[1])
        links = np.reshape([[*a[:2], *b[:2]] for a, b in combinations(parts, 2)], (-1, 4))
        boxes = parts * (1, 1, 1.6, 1)
        return [Panel("The parts and their relations", record.pixels(), boxes=boxes, links=links)]


@dataclass(eq=False, repr=False, kw_only=True)
class ConfiguralModel(ClassifierChoice, ImageModel):
    """Find separate light or dark parts, and compare their arrangement with training examples.

    The features are the arrangement's similarities to the examples, after position, scale and
    rotation have been removed.

    Parameters
    ----------
    parts : int
        The maximum number of parts per image.
    examples : int
        The maximum number of training images whose arrangement is stored.
    classifier : str
        Any classifier of `ClassifierChoice`.
    distance : str
        The distance of the `nearest` classifier.
    """

    name: ClassVar[str] = "configural"
    features_need_labels: ClassVar[bool] = True

    parts: Annotated[int, Field(ge=2, le=32)] = 8
    examples: Count = 128
    classifier: ClassifierName = "nearest"
    distance: Distance = "l2"

    def _fit_images(self, X: Images, y: ArrayLike) -> np.ndarray | None:
        with memoization_scope():  # Sampling examples and encoding both need the parts.
            return super()._fit_images(X, y)

    def _learn_encoder(self, records: list[ImageRecord], seed: int) -> ConfiguralEncoder:
        image_parts = parallel_map(
            lambda record: _get_parts(record, self.parts), records, "Finding parts", 16
        )
        order = make_rng(seed).permutation(len(records))
        selected = [image_parts[index] for index in order if len(image_parts[index])]
        if not selected:
            raise GlancelabError(
                "configural found no parts in any training image. It needs separate light or dark "
                "shapes that do not touch the border; for photographs, use fisher."
            )
        selected = selected[: self.examples]
        configurations = [
            np.pad(normalise_configuration(parts), (0, self.parts - len(parts)))
            for parts in selected
        ]
        return ConfiguralEncoder(
            np.array(configurations), np.array([len(parts) for parts in selected])
        )
