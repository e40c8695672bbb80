"""The interface of a user's estimator, and the optional capabilities of any model.

Test a capability with its `is_*`, `has_*` or `can_*` function, not with `isinstance`.
`isinstance` looks attributes up statically, so it finds `Pipeline.transform` and
`Pipeline.classes_` even where scikit-learn makes them unavailable.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Protocol, Self, TypeIs, get_protocol_members, runtime_checkable

lazy import numpy as np
lazy from numpy.typing import ArrayLike

lazy from glancelab.data.annotations import Annotations
lazy from glancelab.data.boxes import Boxes
lazy from glancelab.data.image_records import ImageRecord

# Our models receive records. Other estimators receive paths, or arrays if there are no files.
type EstimatorInputs = Sequence[ImageRecord | str | np.ndarray]


@runtime_checkable
class Estimator(Protocol):
    """The minimum that a model must implement."""

    def fit(self, X: EstimatorInputs, y: ArrayLike, /) -> Self:
        """Train on images `X` with one label each in `y`."""


# A registered name, a network's name or directory, names joined by commas,
# `package.module:factory`, or an estimator.
type ModelSpec = str | os.PathLike[str] | Estimator
# One model, several, or a mapping from display name to model.
type Models = ModelSpec | Sequence[ModelSpec] | Mapping[str, str | Estimator]


@runtime_checkable
class Named(Protocol):
    """A model with a display name."""

    @property
    def name(self) -> str:
        """The name that results and messages show."""


@runtime_checkable
class InstanceNamed(Protocol):
    """A model whose display name depends on its parameters."""

    def get_display_name(self) -> str:
        """Return the name that results and messages show."""


@runtime_checkable
class Parameterized(Protocol):
    """A model with scikit-learn's parameter interface."""

    def get_params(self) -> dict[str, object]:
        """Return the constructor parameters by name."""

    def set_params(self, **parameters: object) -> Self:
        """Set constructor parameters by name."""


@runtime_checkable
class FittedClassifier(Protocol):
    """A classifier that has been trained."""

    @property
    def classes_(self) -> np.ndarray:
        """The (classes,) labels, in the order of the score columns."""


@runtime_checkable
class Predictor(Protocol):
    """A model that assigns labels."""

    def predict(self, X: EstimatorInputs, /) -> np.ndarray:
        """Return the (images,) labels."""


@runtime_checkable
class DecisionScorer(Protocol):
    """A classifier with real-valued scores."""

    def decision_function(self, X: EstimatorInputs, /) -> np.ndarray:
        """Return (images, classes) scores, or (images,) margins for two classes."""


@runtime_checkable
class ProbabilityScorer(Protocol):
    """A classifier with class probabilities."""

    def predict_proba(self, X: EstimatorInputs, /) -> np.ndarray:
        """Return (images, classes) probabilities."""


@runtime_checkable
class Transformer(Protocol):
    """A model that exposes its feature vectors."""

    def transform(self, X: EstimatorInputs, /) -> np.ndarray:
        """Return (images, features) vectors."""


@runtime_checkable
class Locator(Protocol):
    """A model with its own object detection procedure."""

    def locate_objects(self, pixels: np.ndarray, min_score: float, /) -> Boxes:
        """Return the boxes that score above `min_score`, best first."""


@runtime_checkable
class BoxLearner(Protocol):
    """A model that can be trained on bounding-box annotations."""

    def fit_boxes(self, annotations: Annotations, background: Sequence[ImageRecord] = ()) -> Self:
        """Train on annotated images; `background` images contain no object."""


@runtime_checkable
class PatchMatcher(Protocol):
    """A model that can search for an image patch in whole images."""

    def match_patch(self, patch: ImageRecord, samples: list[ImageRecord], /) -> list[float]:
        """Return the score of the best match of `patch` in each sample."""


@runtime_checkable
class PairComparer(Protocol):
    """A model that compares two images directly, fitted or not, rather than by feature vectors."""

    def compute_distances(
        self, X: EstimatorInputs, others: EstimatorInputs | None = None, /
    ) -> np.ndarray:
        """Return the (len(X), len(others)) dissimilarities. `others` defaults to `X`."""


def _implements_protocol(model: object, protocol: type) -> bool:
    return all(hasattr(model, member) for member in get_protocol_members(protocol))


def get_model_name(model: object) -> str:
    """Return the model's display name, its `name`, or the name of its class."""
    if isinstance(model, InstanceNamed):
        return model.get_display_name()
    return model.name if isinstance(model, Named) else type(model).__name__


def is_estimator(model: object) -> TypeIs[Estimator]:
    """Return whether `model` has `fit`."""
    return _implements_protocol(model, Estimator)


def has_parameters(model: object) -> TypeIs[Parameterized]:
    """Return whether `model` has `get_params`; `set_params` is needed only to change them."""
    return hasattr(model, "get_params")


def is_fitted_classifier(model: object) -> TypeIs[FittedClassifier]:
    """Return whether `model` has `classes_`."""
    return _implements_protocol(model, FittedClassifier)


def is_zero_shot(model: object) -> bool:
    """Return whether `model` classifies without learning from images, even if `fit` is called."""
    return bool(getattr(model, "is_zero_shot", False))


def can_predict(model: object) -> TypeIs[Predictor]:
    """Return whether `model` has `predict`."""
    return _implements_protocol(model, Predictor)


def has_decision_function(model: object) -> TypeIs[DecisionScorer]:
    """Return whether `model` has `decision_function`."""
    return _implements_protocol(model, DecisionScorer)


def has_probabilities(model: object) -> TypeIs[ProbabilityScorer]:
    """Return whether `model` has `predict_proba`."""
    return _implements_protocol(model, ProbabilityScorer)


def can_transform(model: object) -> TypeIs[Transformer]:
    """Return whether `model` has `transform`."""
    return _implements_protocol(model, Transformer)


def can_locate(model: object) -> TypeIs[Locator]:
    """Return whether `model` has `locate`."""
    return _implements_protocol(model, Locator)


def can_fit_boxes(model: object) -> TypeIs[BoxLearner]:
    """Return whether `model` has `fit_boxes`."""
    return _implements_protocol(model, BoxLearner)


def can_match_patches(model: object) -> TypeIs[PatchMatcher]:
    """Return whether `model` can search for a patch in whole images."""
    return _implements_protocol(model, PatchMatcher)


def can_compare_pairs(model: object) -> TypeIs[PairComparer]:
    """Return whether `model` has `compute_distances`."""
    return _implements_protocol(model, PairComparer)
