"""The two HMAX models as estimators."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.utils.validation import check_is_fitted

from glancelab.compute.limits import check_array_size
from glancelab.compute.memo import memoization_scope
from glancelab.compute.workers import map_chunks, parallel_map, use_workers
from glancelab.data.image_records import ImageRecord, Images, open_images
from glancelab.errors import GlancelabError, format_count
from glancelab.features.gabor import MAX_ORIENTATIONS
from glancelab.models.base import DeviceModel, Parameters
from glancelab.models.classifiers.choice import ClassifierChoice, ClassifierName
from glancelab.models.classifiers.distances import Distance
from glancelab.models.classifiers.pairwise import learn_pairwise_svm
from glancelab.models.classifiers.protocol import Classifier
from glancelab.models.classifiers.standardised import learn_standardised
from glancelab.models.hmax import visualisation
from glancelab.models.hmax.architecture import (
    Architecture,
    get_layout,
    make_mutch_lowe_architecture,
    make_serre_architecture,
)
from glancelab.models.hmax.encoder import MAX_SCALE_TOLERANCE, HmaxEncoder, get_c1
from glancelab.models.hmax.prototypes import sample_prototypes
from glancelab.validation.parameters import Count, Fraction, Positive

PrototypeSize = Annotated[int, Field(ge=1, le=32)]
PrototypeSizes = PrototypeSize | Annotated[tuple[PrototypeSize, ...], Field(min_length=1)]
_MUTCH_LOWE_PARAMETERS = {
    "filter_size": 11,
    "orientations": 12,
    "inhibition": 0.5,
    "sparse": True,
    "position_tolerance": 0.05,
    "scale_tolerance": 1,
    "prototypes": 4075,
    "select": 0,
    "classifier": "pairwise-svm",
}
_GLOBAL_POOLING = {"position_tolerance": 1.0, "scale_tolerance": MAX_SCALE_TOLERANCE}
PRESETS: dict[str, Parameters] = {
    # Mutch's later implementation also uses one-versus-rest SVMs.
    "standard": _MUTCH_LOWE_PARAMETERS | {"classifier": "linear-svm"},
    "base": _MUTCH_LOWE_PARAMETERS
    | _GLOBAL_POOLING
    | {"orientations": 4, "inhibition": 0.0, "sparse": False},
    "final": _MUTCH_LOWE_PARAMETERS | {"prototypes": 12_000, "select": 1500},
    "thesis": _MUTCH_LOWE_PARAMETERS | {"filter_size": 27},
}


@dataclass(eq=False, repr=False, kw_only=True)
class HmaxBase(ClassifierChoice, DeviceModel):
    """The parameters and training procedure that both HMAX models share.

    Parameters
    ----------
    side : int
        The shorter side of each image is resized to this many pixels.
    prototype_sizes : int or tuple of int
        The sides of the prototypes, in C1 units.
    classifier : str or None
        Any classifier of `ClassifierChoice` that accepts negative features; it reads z-scored C2
        responses. None takes the preset's classifier.
    C : float, "auto" or None
        The SVM's penalty. None is 1 for `pairwise-svm`, and 10 for `linear-svm`, whose kernel is
        normalised.
    distance : {"l2", "cosine"}
        The distance of the `nearest` classifier.
    """

    layers: ClassVar[tuple[str, ...]] = ("s1", "c1", "s2", "c2", "vector", "scores")
    fixed_layers: ClassVar[tuple[str, ...]] = ("s1", "c1")

    side: Annotated[int, Field(ge=48, le=640)] = 140
    prototype_sizes: PrototypeSizes = (4, 8, 12, 16)
    classifier: ClassifierName | None = None  # type: ignore[assignment]
    C: Positive | Literal["auto"] | None = None  # type: ignore[assignment]
    distance: Distance = "l2"

    @property
    def features_need_labels(self) -> bool:  # type: ignore[override]
        """Whether feature selection, which needs labels, is enabled."""
        return bool(self.get_effective_params()["select"])

    def _make_architecture(self) -> Architecture:
        raise NotImplementedError

    def validate_parameters(self) -> None:
        """Validate the parameters, and refuse a classifier that needs histograms."""
        super().validate_parameters()
        self._require_signed_classifier("standardised C2 vectors")

    def _fit_images(self, X: Images, y: ArrayLike) -> np.ndarray | None:
        with memoization_scope():  # Sampling prototypes and describing images both need C1.
            return super()._fit_images(X, y)

    def _learn_encoder(self, records: list[ImageRecord], seed: int) -> HmaxEncoder:
        architecture = self._make_architecture()
        parameters = self.get_effective_params()
        prototypes = sample_prototypes(
            records,
            partial(get_c1, architecture),
            parameters["prototypes"],
            np.atleast_1d(self.prototype_sizes).tolist(),
            parameters["sparse"],
            seed,
        )
        tolerances = parameters["position_tolerance"], parameters["scale_tolerance"]
        return HmaxEncoder(architecture, prototypes, *tolerances)

    def _learn_classifier(self, vectors: np.ndarray, labels: np.ndarray, seed: int) -> Classifier:
        name = self.get_effective_params()["classifier"]
        cost = self.C or (1.0 if name == "pairwise-svm" else 10.0)
        choice = ClassifierChoice(
            classifier=name, C=cost, neighbours=self.neighbours, distance=self.distance
        )
        return learn_standardised(
            vectors, partial(choice._learn_classifier, labels=labels, seed=seed)
        )

    def _fit_vectors(self, vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Select features: each round drops up to half, those with the least SVM weight."""
        selected = np.arange(vectors.shape[1])
        target_count = self.get_effective_params()["select"]
        while 0 < target_count < len(selected):
            learn_svm = partial(learn_pairwise_svm, labels=labels, cost=1.0)
            weights = learn_standardised(vectors, learn_svm).classifier.compute_importance()
            next_count = max(target_count, len(selected) // 2)
            top_indices = np.sort(np.argsort(-weights, kind="stable")[:next_count])
            selected = selected[top_indices]
            vectors = vectors[:, top_indices]
        if target_count:
            encoder = self._get_encoder()
            self.encoder_ = replace(encoder, prototypes=encoder.prototypes.select_subset(selected))
        return super()._fit_vectors(vectors, labels)

    def _get_encoder(self) -> HmaxEncoder:
        check_is_fitted(self, "encoder_")
        assert isinstance(self.encoder_, HmaxEncoder)
        return self.encoder_

    def render_vocabulary(self, X: Images) -> np.ndarray:
        """Render a sample of the smallest prototypes as oriented strokes.

        Parameters
        ----------
        X : sequence of images
            Ignored, because the prototypes are stored.

        Returns
        -------
        ndarray of shape (prototypes, side, side)
        """
        return visualisation.render_prototypes(self._get_encoder())

    def compute_activations(self, X: Images, layer: str | None = None) -> dict[str, np.ndarray]:
        """Compute the values of one layer.

        Parameters
        ----------
        X : sequence of images
            The images to encode.
        layer : {"s1", "c1", "s2", "c2", "vector", "scores"}, optional
            The default is C2.

        Returns
        -------
        dict of str to ndarray
            `features` has shape (images, units). For s1, c1 and s2, a row concatenates the maps
            of all scales, and `map_shapes` (scales, 3) holds their depth, rows and columns. If
            images differ in shape, each map is centred in the largest and padded with zeros.
        """
        if layer not in ("s1", "c1", "s2"):
            return super().compute_activations(X, layer)
        encoder = self._get_encoder()
        architecture = encoder.architecture
        with use_workers(self.n_jobs):
            records = open_images(X)
            image_shapes = set(
                parallel_map(
                    lambda record: architecture.get_input_pixels(record).shape,
                    records,
                    chunk_size=32,
                )
            )
            layouts = [get_layout(architecture, image_shape) for image_shape in image_shapes]
            sides = np.max(
                [layout.s1_shapes if layer == "s1" else layout.c1_shapes for layout in layouts],
                axis=0,
            )
            depth = len(encoder.prototypes) if layer == "s2" else architecture.orientations
            shapes = np.column_stack([np.full(len(sides), depth), sides])
            ends = np.cumsum(shapes.prod(axis=1))
            description = f"The {layer} maps of {format_count(len(records), 'image')}"
            check_array_size(4 * len(records) * int(ends[-1]), description, "use fewer at a time")
            features = np.zeros((len(records), ends[-1]), np.float32)

            def fill_row(rows: slice) -> None:
                maps = encoder.compute_maps(records[rows.start], layer)
                segments = np.split(features[rows.start], ends[:-1])
                for layer_map, segment, shape in zip(maps, segments, shapes, strict=True):
                    _, y, x = (shape - layer_map.shape) // 2
                    _, height, width = layer_map.shape
                    segment.reshape(shape)[:, y : y + height, x : x + width] = layer_map

            list(map_chunks(fill_row, len(records), 1, f"{self.name}: {layer}"))
        return {"features": features, "map_shapes": shapes}


@dataclass(eq=False, repr=False, kw_only=True)
class HmaxModel(HmaxBase):
    """Mutch and Lowe's (2008) HMAX. A parameter left at None takes the `preset`'s value.

    Parameters
    ----------
    preset : {"standard", "base", "final", "thesis"}
        `base` and `final` are the paper's models. `standard` is `final` with 4,075 prototypes, no
        selection and one-versus-rest SVMs. `thesis` is Van Horn's (2011), with 27-pixel filters.
    filter_size : int or None
        The side of the S1 Gabor filters, in pixels. It must be odd.
    orientations : int or None
        The number of filter orientations.
    inhibition : float or None
        Responses below this fraction of their position's range over orientations are set to 0.
    sparse : bool or None
        Whether a prototype keeps only the dominant orientation of each cell.
    position_tolerance : float or None
        How far from a prototype's source C2 searches, as a fraction of the image's size.
    scale_tolerance : int or None
        How many bands from a prototype's source C2 searches.
    prototypes : int or None
        The number of prototypes to sample.
    select : int or None
        The number of prototypes that feature selection keeps. 0 keeps all.
    """

    name: ClassVar[str] = "hmax"

    preset: Literal["standard", "base", "final", "thesis"] = "standard"
    filter_size: Annotated[int, Field(ge=3, le=99)] | None = None
    orientations: Annotated[int, Field(ge=1, le=MAX_ORIENTATIONS)] | None = None
    inhibition: Fraction | None = None
    sparse: bool | None = None
    position_tolerance: Fraction | None = None
    scale_tolerance: Annotated[int, Field(ge=0, le=MAX_SCALE_TOLERANCE)] | None = None
    prototypes: Count | None = None
    select: Annotated[int, Field(ge=0)] | None = None

    def get_effective_params(self) -> Parameters:
        """Return the parameters, with the preset's value in place of each None."""
        return self._apply_preset(PRESETS[self.preset])

    def validate_parameters(self) -> None:
        """Validate the parameters, including `filter_size` against `side`."""
        super().validate_parameters()
        filter_size = self.get_effective_params()["filter_size"]
        if filter_size % 2 == 0:
            raise GlancelabError(f"hmax: filter_size={filter_size} should be odd.")
        if filter_size > self.side - 10:
            raise GlancelabError(
                f"hmax: filter_size={filter_size} should be at least 10 less than side={self.side}."
            )

    def _make_architecture(self) -> Architecture:
        parameters = self.get_effective_params()
        return make_mutch_lowe_architecture(
            int(self.side),
            int(parameters["filter_size"]),
            int(parameters["orientations"]),
            float(parameters["inhibition"]),
        )


@dataclass(eq=False, repr=False, kw_only=True)
class SerreModel(HmaxBase):
    """Serre et al.'s (2007) HMAX: sixteen filter sizes, dense prototypes and a global C2.

    Parameters
    ----------
    prototypes : int
        The number of prototypes to sample.
    select : int
        The number of prototypes that feature selection keeps. 0 keeps all.
    """

    name: ClassVar[str] = "hmax-serre"

    prototypes: Count = 1000
    select: Annotated[int, Field(ge=0)] = 0

    def get_effective_params(self) -> Parameters:
        """Return the parameters, with the values that the paper fixes."""
        return self._apply_preset(_GLOBAL_POOLING | {"sparse": False, "classifier": "linear-svm"})

    def _make_architecture(self) -> Architecture:
        return make_serre_architecture(int(self.side))
