"""The stages of a network: its middle and late blocks, at each resolution."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, takewhile
from typing import cast

import numpy as np
from sklearn.base import clone
lazy from sklearn.linear_model import Ridge

from glancelab.data.image_records import ImageRecord
from glancelab.data.model_file import storable
from glancelab.errors import GlancelabError
from glancelab.models.deep.layers import compute_layer_features, list_blocks, make_probe_record
from glancelab.models.deep.model import DeepModel
from glancelab.models.deep.networks import OUTPUT, Network
from glancelab.observers.dynamic.displays import FINE, RESOLUTION_SIDES, Stage
from glancelab.observers.dynamic.resolutions import COARSE, filter_images
from glancelab.observers.dynamic.stages import RESOLUTION_STAGES
from glancelab.observers.regimes import find_zero_shot_classifier

# The depths of the blocks whose features are concatenated, as fractions of the network's depth.
_MIDDLE_DEPTHS = (7 / 12, 8 / 12, 9 / 12)
_LATE_DEPTHS = (10 / 12, 11 / 12, 1)
_SMALL_SIDE = RESOLUTION_SIDES[FINE - 1]
_IMAGES_PER_BATCH = 512
# Added to each feature's standard deviation, as a fraction of their mean, for rarely active units.
_SCALE_FLOOR = 0.1
_RIDGE_PENALTY = 1.0


@storable("stage readout")
@dataclass(frozen=True, eq=False)
class LinearReadout:
    """Class scores from one stage's features. `weights` has shape (n_features, n_classes)."""

    weights: np.ndarray
    intercepts: np.ndarray


def _fit_readout(features: np.ndarray, targets: np.ndarray) -> LinearReadout:
    """Fit a ridge regression on standardized features whose mean squared norm is about 1."""
    deviations = features.std(axis=0, dtype=float)
    scales = (deviations + _SCALE_FLOOR * deviations.mean() + 1e-12) * np.sqrt(features.shape[1])
    means = features.mean(axis=0, dtype=float)
    ridge = Ridge(_RIDGE_PENALTY, fit_intercept=False).fit((features - means) / scales, targets)
    weights = (ridge.coef_ / scales).T.astype(np.float32)
    return LinearReadout(weights, -means @ weights)


class NetworkStages:
    """Computes and keeps the features of a network's stages, and fits readouts on them."""

    def __init__(self, model: DeepModel) -> None:
        self._model = model
        self._features: dict[str, list[np.ndarray]] = {}
        self._head_scores: dict[tuple[tuple[str, ...], str], np.ndarray] = {}
        self._heads: dict[tuple[str, ...], list[DeepModel]] = {}

    @cached_property
    def _layer_groups(self) -> dict[bool, list[str]]:
        """The layers by `Stage.is_middle_layer`. A model that names its `layer` has only that."""
        blocks = list_blocks(self._model) if self._model.layer == OUTPUT else ()
        if len(blocks) < 2:
            return {False: [self._model.layer]}

        def select_blocks(depths: Sequence[float]) -> list[str]:
            return list(dict.fromkeys(blocks[round(depth * len(blocks)) - 1] for depth in depths))

        late_blocks = select_blocks(_LATE_DEPTHS)
        return {True: select_blocks(_MIDDLE_DEPTHS), False: late_blocks}

    @property
    def stages(self) -> tuple[Stage, ...]:
        """Each group of layers at each resolution."""
        return tuple(
            Stage(resolution, is_middle_layer)
            for resolution in range(len(RESOLUTION_SIDES))
            for is_middle_layer in self._layer_groups
        )

    @cached_property
    def _small_model(self) -> DeepModel | None:
        """The network with a small input, if it accepts one, which takes a quarter of the time."""
        if isinstance(self._model.network, Network) or self._model.pooling == "none":
            return None
        model = clone(self._model).set_params(framing="whole", side=_SMALL_SIDE)
        try:
            compute_layer_features(model, [make_probe_record()], self._layer_groups[False])
        except GlancelabError:
            return None
        return model

    def _get_model(self, resolution: int) -> DeepModel:
        if self._small_model is None:
            return self._model
        if resolution != FINE:
            return self._small_model
        # People see the whole image, which the network's own framing would crop.
        is_cropped = self._model.framing == "own"
        return clone(self._model).set_params(framing="whole") if is_cropped else self._model

    def _prepare_images(self, images: Sequence[ImageRecord], resolution: int) -> list[ImageRecord]:
        is_resized = self._small_model is not None and resolution != COARSE
        return list(images) if is_resized else filter_images(images, resolution)

    def compute_features(self, images: Sequence[ImageRecord]) -> list[np.ndarray]:
        """Return each stage's (n_images, n_features) vectors."""
        new_images = {image.digest: image for image in images if image.digest not in self._features}
        groups = self._layer_groups.values()
        layers = [layer for group in groups for layer in group]
        for batch in batched(new_images.values(), _IMAGES_PER_BATCH, strict=False):
            stage_features = []
            for resolution in range(len(RESOLUTION_SIDES)):
                inputs = self._prepare_images(batch, resolution)
                features = compute_layer_features(self._get_model(resolution), inputs, layers)
                stage_features += [
                    np.hstack([features[name] for name in group]) for group in groups
                ]
            for row, image in enumerate(batch):
                self._features[image.digest] = [values[row] for values in stage_features]
        vectors = [self._features[image.digest] for image in images]
        return [np.array(stage_vectors) for stage_vectors in zip(*vectors, strict=True)]

    def _get_heads(self, classes: tuple[str, ...]) -> list[DeepModel]:
        if classes not in self._heads:
            models = map(self._get_model, range(len(RESOLUTION_SIDES)))
            heads = (find_zero_shot_classifier(model, classes) for model in models)
            # The resolutions share their classes, so a missing head is reported once.
            self._heads[classes] = cast(
                list[DeepModel], list(takewhile(lambda head: isinstance(head, DeepModel), heads))
            )
        return self._heads[classes]

    def has_head(self, classes: tuple[str, ...]) -> bool:
        """Return whether the network classifies the sorted `classes` zero-shot."""
        return bool(self._get_heads(classes))

    def compute_head_scores(
        self, images: Sequence[ImageRecord], classes: tuple[str, ...]
    ) -> np.ndarray:
        """Return the zero-shot scores, of shape (n_images, n_resolutions, n_classes)."""
        cached = self._head_scores
        new_images = [image for image in images if (classes, image.digest) not in cached]
        for batch in batched(new_images, _IMAGES_PER_BATCH, strict=False):
            scores = [
                head.class_scores(self._prepare_images(batch, resolution))
                for resolution, head in enumerate(self._get_heads(classes))
            ]
            for image, values in zip(batch, np.stack(scores, axis=1), strict=True):
                cached[classes, image.digest] = values
        return np.array([cached[classes, image.digest] for image in images])


@dataclass(frozen=True, eq=False)
class NetworkClassifier:
    """Scores each stage with its readout, or with the network's own head where that is None."""

    network: NetworkStages
    classes: tuple[str, ...]
    stages: tuple[Stage, ...]
    readouts: tuple[LinearReadout | None, ...]

    def compute_scores(self, images: Sequence[ImageRecord]) -> np.ndarray:
        """Return scores of shape (n_images, n_stages, n_classes)."""
        # The head comes first, since its pass also caches the blocks' features.
        if None in self.readouts:
            head_scores = self.network.compute_head_scores(images, self.classes)
        if any(self.readouts):
            features = self.compute_features(images)
        scores = [
            head_scores[:, stage.resolution]
            if readout is None
            else features[index] @ readout.weights + readout.intercepts
            for index, (stage, readout) in enumerate(zip(self.stages, self.readouts, strict=True))
        ]
        return np.stack(scores, axis=1)

    def compute_features(self, images: Sequence[ImageRecord]) -> list[np.ndarray]:
        """Return each stage's (n_images, n_features) vectors."""
        features = self.network.compute_features(images)
        return [features[self.network.stages.index(stage)] for stage in self.stages]


def make_head_classifier(network: NetworkStages, classes: tuple[str, ...]) -> NetworkClassifier:
    """Return the classifier that learns nothing: the network's head at each resolution."""
    return NetworkClassifier(network, classes, RESOLUTION_STAGES, (None,) * len(RESOLUTION_STAGES))


@dataclass(frozen=True, eq=False)
class NetworkLearner:
    """Fits linear readouts. With `uses_head`, the late stages are the network's own head."""

    network: NetworkStages
    uses_head: bool = False

    def fit_stages(self, images: Sequence[ImageRecord], labels: np.ndarray) -> NetworkClassifier:
        """Return a new classifier of `labels`."""
        unique_labels = np.unique(labels)
        classes = tuple(map(str, unique_labels))
        if self.uses_head:
            self.network.compute_head_scores(images, classes)
        # Without an intercept for the class frequencies, unbalanced classes cause no bias.
        targets = (labels[:, None] == unique_labels).astype(float)
        stages = self.network.stages
        readouts = [
            _fit_readout(features, targets) if stage.is_middle_layer or not self.uses_head else None
            for stage, features in zip(stages, self.network.compute_features(images), strict=True)
        ]
        return NetworkClassifier(self.network, classes, stages, tuple(readouts))
