"""The base class of all models: an encoder from images to vectors, and a classifier of those."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from pydantic import InstanceOf
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
lazy import torch

from glancelab.compute.cache import UncacheableError
from glancelab.compute.context import issue_warning
from glancelab.compute.devices import get_torch_device
from glancelab.compute.limits import allocate_large_array
from glancelab.compute.seeds import derive_seed
from glancelab.compute.tasks import map_batches
from glancelab.compute.workers import use_workers
from glancelab.data.boxes import BACKGROUND
from glancelab.data.image_records import ImageRecord, Images, compute_signatures, open_images
from glancelab.data.images import ImageSource
from glancelab.data.model_file import write_model_file
from glancelab.data.paths import PathLike
from glancelab.data.signatures import SIGNATURE, make_digest_signatures
from glancelab.errors import GlancelabError, format_count, format_list, make_unknown_name_error
from glancelab.models.classifiers.choice import GRAM_CLASSIFIERS
from glancelab.models.classifiers.distances import check_gram_size
from glancelab.models.classifiers.margins import Margin
from glancelab.models.classifiers.protocol import Classifier
from glancelab.models.explanation import Explanation, Panel
from glancelab.validation.options import format_option
from glancelab.validation.parameters import Seed, check_parameters

type EncodeFunction = Callable[[list[ImageRecord]], np.ndarray]
# Parameter values by name. Each model validates their types against its field annotations.
type Parameters = dict[str, Any]

# These describe the machine, not the model, and are not stored.
MACHINE_PARAMETERS = ("n_jobs", "device")
_IMAGES_PER_TASK = 16
_IMAGES_PER_DEVICE_BATCH = 2048
_PROBE_SHAPE = (224, 224)


class Encoder(Protocol):
    """A fitted feature stage. It holds all of its settings, and is stored in the model file."""

    def encode_images(self, records: list[ImageRecord], /) -> np.ndarray:
        """Return (images, features) float32 vectors; zeros for an image without features."""

    def get_input_pixels(self, record: ImageRecord, /) -> np.ndarray:
        """Return the image after the encoder's resizing and colour conversion."""

    def explain_margin(self, record: ImageRecord, margin: Margin, /) -> list[Panel]:
        """Return panels that show which parts of the image contribute to `margin`."""


class DeviceEncoder(Encoder, Protocol):
    """An encoder that can also run on a PyTorch device."""

    def make_device_encoder(self, device: torch.device, /) -> EncodeFunction:
        """Return a function that encodes large batches on `device`."""


@dataclass(eq=False, repr=False, kw_only=True)
class ImageModel(ClassifierMixin, TransformerMixin, BaseEstimator):
    """A scikit-learn classifier and transformer whose `X` is a sequence of images.

    An image is a path, a PIL image, or a (height, width) or (height, width, channels) array.

    To add a model, write a dataclass of its parameters that sets `name` and implements
    `_learn_encoder` and `_learn_classifier`, and add one line to `registry.MODELS`.

    Parameters
    ----------
    random_state : int, numpy.random.RandomState or None
        An integer gives the same result for any `n_jobs`. A `RandomState` advances at each fit,
        and None uses system entropy; neither result is cached.
    n_jobs : int or None
        The number of threads. -1 is every core and -2 all but one. None keeps the setting of the
        enclosing command, or uses every core.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The sorted labels.
    encoder_ : Encoder
        The fitted feature stage.
    classifier_ : Classifier
        The fitted classifier of feature vectors.
    training_signatures_ : structured ndarray of shape (images,)
        The signatures by which duplicates of the training images are detected.
    """

    name: ClassVar[str]
    layers: ClassVar[tuple[str, ...]] = ("vector", "scores")
    # False if the encoder does not depend on the training images.
    learns_features: ClassVar[bool] = True
    # True if the encoder can be learned only from images of the target classes.
    features_need_labels: ClassVar[bool] = False
    # True if one class is enough, because the model includes a background distribution.
    has_background_model: ClassVar[bool] = False
    # The layers that do not depend on the training images, in a model that learns others.
    fixed_layers: ClassVar[tuple[str, ...]] = ()

    random_state: Seed | InstanceOf[np.random.RandomState] | None = 0
    n_jobs: int | None = None

    def _learn_encoder(self, records: list[ImageRecord], seed: int) -> Encoder:
        raise GlancelabError(
            f"{self.name} learns its features from labels. Give a model file, or labelled images "
            f"as {format_option('train')}."
        )

    def _learn_classifier(self, vectors: np.ndarray, labels: np.ndarray, seed: int) -> Classifier:
        raise NotImplementedError

    @property
    def has_encoder(self) -> bool:
        """Whether the feature stage is fitted, so that `transform` works."""
        return "encoder_" in vars(self)

    @property
    def has_classifier(self) -> bool:
        """Whether the classifier is fitted, so that `predict` works."""
        return "classifier_" in vars(self)

    @property
    def training_digests_(self) -> np.ndarray:
        """The (images,) hashes of the training images' pixels."""
        return self.training_signatures_["digest"]

    def validate_parameters(self) -> None:
        """Validate the parameters.

        Raises
        ------
        GlancelabError
            If a parameter has the wrong type, is out of range, or conflicts with another.
        """
        check_parameters(type(self), self.name, self.get_params())

    def check_training_size(self, image_count: int) -> None:
        """Raise `GlancelabError` if the classifier's Gram matrix would exceed the memory limit.

        Parameters
        ----------
        image_count : int
            The number of training images.
        """
        if self.get_effective_params().get("classifier") in GRAM_CLASSIFIERS:
            check_gram_size(image_count)

    def check_layer(self, layer: str | None) -> None:
        """Raise `GlancelabError` if the model has no such layer.

        Parameters
        ----------
        layer : str or None
            A layer name. None is the default layer.
        """
        if layer is not None and layer not in self.layers:
            raise make_unknown_name_error(f"layer of {self.name}", layer, self.layers)

    def get_effective_params(self) -> Parameters:
        """Return the parameters, with the preset's value in place of each None.

        Returns
        -------
        dict
            The value of each parameter, by name.
        """
        return self.get_params()

    def _apply_preset(self, preset: Mapping[str, object]) -> Parameters:
        """Return the parameters, with those that are None or absent taken from `preset`."""
        parameters = self.get_params()
        defaults = {key: value for key, value in preset.items() if parameters.get(key) is None}
        return parameters | defaults

    def get_cache_content(self) -> object:
        """Return the parameters that form the cache key.

        Raises
        ------
        UncacheableError
            If `random_state` is not an integer.
        """
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
            raise UncacheableError
        return [(key, value) for key, value in self.get_params().items() if key != "n_jobs"]

    def _derive_seed(self, purpose: str) -> int:
        """Derive the seed of one training stage from `random_state`."""
        if self.random_state is None:
            root_seed = secrets.randbits(63)
        elif isinstance(self.random_state, np.random.RandomState):
            root_seed = self.random_state.randint(np.iinfo(np.int32).max)
        else:
            root_seed = self.random_state
        return derive_seed(root_seed, purpose)

    def fit_features(self, X: Images) -> Self:
        """Fit only the feature stage, which needs no labels, and discard any classifier.

        Parameters
        ----------
        X : sequence of images
            The training images.

        Returns
        -------
        self
        """
        self.validate_parameters()
        with use_workers(self.n_jobs):
            encoder = self._learn_encoder(open_images(X), self._derive_seed("encoder"))
        self.__dict__.pop("classifier_", None)
        self.encoder_ = encoder
        return self

    def fit(self, X: Images, y: ArrayLike) -> Self:
        """Fit the feature stage and the classifier.

        Parameters
        ----------
        X : sequence of images
            The training images.
        y : array-like of shape (images,)
            Their labels, as strings or numbers.

        Returns
        -------
        self
        """
        self._fit_images(X, y)
        return self

    def fit_transform(self, X: Images, y: ArrayLike | None = None) -> np.ndarray:
        """Fit the model and return the training images' features, encoding each image once.

        Parameters
        ----------
        X : sequence of images
            The training images.
        y : array-like of shape (images,), optional
            Their labels. Without them only the feature stage is fitted.

        Returns
        -------
        ndarray of shape (images, features), float32
        """
        records = open_images(X)
        if y is None:
            return self.fit_features(records)._compute_features(records)
        vectors = self._fit_images(records, y)
        return self._compute_features(records) if vectors is None else vectors

    def _fit_images(self, X: Images, y: ArrayLike) -> np.ndarray | None:
        """Fit both stages. Return the training vectors if fitting computed them."""
        self.validate_parameters()
        with use_workers(self.n_jobs):
            records = open_images(X)
            labels = validate_labels(y, len(records))
            self.check_training_size(len(records))
            classes = np.unique(labels)
            if self.has_background_model and len(classes) == 1:
                labels = labels.astype(str)
                classes = np.union1d(labels, [BACKGROUND])
            if len(classes) < 2:
                raise GlancelabError(
                    f"Only one class, {classes.tolist()[0]!r}; learning needs two or more."
                )
            vectors = self._learn_stages(records, np.searchsorted(classes, labels), classes)
            self.training_signatures_ = compute_signatures(records)
        self.classes_ = classes
        return vectors

    def _learn_stages(
        self, records: list[ImageRecord], labels: np.ndarray, classes: np.ndarray, /
    ) -> np.ndarray | None:
        """Set `encoder_` and `classifier_`. `labels` index `classes`. May return the vectors."""
        self.fit_features(records)
        return self._fit_vectors(self._compute_features(records), labels)

    def _fit_vectors(self, vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Fit the classifier, and return the vectors that remain after feature selection."""
        self.classifier_ = self._learn_classifier(vectors, labels, self._derive_seed("classifier"))
        return vectors

    def _get_device_encoder(self) -> EncodeFunction | None:
        """Return the function that encodes on a PyTorch device, or None to use the CPU kernels."""
        return None

    def _map_vectors(
        self, X: Images, progress_label: str, postprocess: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Encode in batches, keeping only the result of `postprocess` for each batch."""
        with use_workers(self.n_jobs):
            records = open_images(X)
            device_encoder = self._get_device_encoder()
            uses_device = device_encoder is not None
            encode_images = device_encoder or self.encoder_.encode_images
            batch_size = _IMAGES_PER_DEVICE_BATCH if uses_device else _IMAGES_PER_TASK

            def process_batch(batch: list[ImageRecord]) -> tuple[np.ndarray, np.ndarray]:
                vectors = encode_images(batch)
                return postprocess(vectors), np.array([not vector.any() for vector in vectors])

            output = np.empty(0)
            is_empty = np.empty(len(records), bool)
            starts = range(0, len(records), batch_size)
            batches = map_batches(
                process_batch, records, batch_size, progress_label, serial=uses_device
            )
            for start, (values, batch_is_empty) in zip(starts, batches, strict=True):
                if start == 0:
                    shape = (len(records), values.shape[1])
                    description = f"The features of {format_count(len(records), 'image')}"
                    output = allocate_large_array(shape, values.dtype, description)
                output[start : start + batch_size] = values
                is_empty[start : start + batch_size] = batch_is_empty
        if is_empty.any():
            names = format_list([records[index].name for index in np.flatnonzero(is_empty)])
            issue_warning(f"{self.name} found nothing to describe in {names}; features are zeros.")
        return output

    def _compute_features(self, X: Images) -> np.ndarray:
        """Return feature vectors as an array. `set_output` can make `transform` return a frame."""
        check_is_fitted(self, "encoder_")
        return self._map_vectors(X, f"{self.name}: describing", lambda vectors: vectors)

    def transform(self, X: Images) -> np.ndarray:
        """Compute the feature vectors that the classifier reads.

        Parameters
        ----------
        X : sequence of images
            The images to encode.

        Returns
        -------
        ndarray of shape (images, features), float32
            A row is zeros, with a warning, if the image contains no features.
        """
        return self._compute_features(X)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """Return the column names of `transform`, such as `words0`.

        Parameters
        ----------
        input_features : object, optional
            Ignored, because images have no named features.

        Returns
        -------
        ndarray of shape (features,), object
        """
        check_is_fitted(self, "encoder_")
        # Encoders do not store their output size, so it is measured on a blank image.
        with use_workers(self.n_jobs):
            feature_count = self.encoder_.encode_images(
                open_images([np.zeros(_PROBE_SHAPE)])
            ).shape[1]
        return np.array([f"{self.name}{index}" for index in range(feature_count)], object)

    def class_scores(self, X: Images) -> np.ndarray:
        """Score each image for each class.

        Parameters
        ----------
        X : sequence of images
            The images to classify.

        Returns
        -------
        ndarray of shape (images, classes)
            Columns follow `classes_`, and the largest score is the prediction. The scale depends
            on the classifier.
        """
        check_is_fitted(self, "classifier_")
        return self._map_vectors(X, f"{self.name}: recognising", self.classifier_.compute_scores)

    def decision_function(self, X: Images) -> np.ndarray:
        """Score each image, with scikit-learn's convention for two classes.

        Parameters
        ----------
        X : sequence of images
            The images to classify.

        Returns
        -------
        ndarray of shape (images, classes) or (images,)
            `class_scores`; with two classes, the second class's score minus the first's.
        """
        scores = self.class_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Images) -> np.ndarray:
        """Label each image.

        Parameters
        ----------
        X : sequence of images
            The images to classify.

        Returns
        -------
        ndarray of shape (images,)
            Elements of `classes_`.
        """
        class_indices = self.class_scores(X).argmax(axis=1)
        return self.classes_[class_indices]

    def compute_activations(self, X: Images, layer: str | None = None) -> dict[str, np.ndarray]:
        """Compute the values of one layer.

        Parameters
        ----------
        X : sequence of images
            The images to encode.
        layer : str, optional
            One of `layers`. The default is the output of `transform`.

        Returns
        -------
        dict of str to ndarray
            `features` has shape (images, units).
        """
        self.check_layer(layer)
        return {
            "features": self.class_scores(X) if layer == "scores" else self._compute_features(X)
        }

    def explain_prediction(self, image: ImageSource | ImageRecord) -> Explanation:
        """Locate the evidence for an image's predicted label against the runner-up.

        Parameters
        ----------
        image : path, array or PIL image
            The image to classify.

        Returns
        -------
        Explanation
        """
        (record,) = open_images([image])
        scores = self.class_scores([record])[0]
        winner, runner_up = np.argsort(-scores, kind="stable")[:2]
        with use_workers(self.n_jobs):
            panels = self.encoder_.explain_margin(
                record, Margin(self.classifier_, winner, runner_up)
            )
        labels = self.classes_.tolist()
        return Explanation(
            record.name, labels[winner], labels[runner_up], float(scores[winner]), panels
        )

    def get_input_pixels(self, image: ImageSource | ImageRecord) -> np.ndarray:
        """Return an image after the model's resizing, cropping and colour conversion.

        Parameters
        ----------
        image : path, array or PIL image
            The image to preprocess.

        Returns
        -------
        ndarray of shape (height, width) or (height, width, 3)
            Intensities from 0 to 1.
        """
        check_is_fitted(self, "encoder_")
        return self.encoder_.get_input_pixels(open_images([image])[0])

    def render_vocabulary(self, X: Images) -> np.ndarray | None:
        """Render each learned visual word or prototype.

        Parameters
        ----------
        X : sequence of images
            The images from which example patches are taken.

        Returns
        -------
        ndarray of shape (words, side, side) or None
            None if the model has no vocabulary.
        """
        return None

    def save(self, path: PathLike) -> None:
        """Write a model file, which `glancelab.load` opens.

        Parameters
        ----------
        path : str or path
            The output file, by convention with the suffix `.glance`.
        """
        check_is_fitted(self, "classifier_")
        parameters = {
            key: None
            if key in MACHINE_PARAMETERS or isinstance(value, np.random.RandomState)
            else value
            for key, value in self.get_params().items()
        }
        contents = {
            "parameters": parameters,
            "classes": self.classes_.tolist(),
            "encoder": self.encoder_,
            "classifier": self.classifier_,
            "training_signatures": self.training_signatures_,
        }
        write_model_file(path, self.name, contents)

    @classmethod
    def from_stored_parts(
        cls,
        parameters: Parameters,
        classes: tuple[object, ...],
        encoder: Encoder,
        classifier: Classifier,
        training_signatures: np.ndarray | None = None,
        training_digests: np.ndarray | None = None,
    ) -> Self:
        """Build a fitted model from the contents of a model file.

        Parameters
        ----------
        parameters : dict
            The constructor parameters.
        classes : tuple
            The sorted labels.
        encoder : Encoder
            The fitted feature stage.
        classifier : Classifier
            The fitted classifier.
        training_signatures : structured ndarray of shape (images,), optional
            Stored by format 2.
        training_digests : ndarray of shape (images,), optional
            Stored by format 1, in place of `training_signatures`.

        Returns
        -------
        ImageModel
        """
        model = cls(**parameters)
        model.validate_parameters()
        if training_digests is not None:
            training_signatures = make_digest_signatures(training_digests)
        if training_signatures is None or training_signatures.dtype != SIGNATURE:
            raise ValueError("training_signatures is missing or has the wrong dtype.")
        model.classes_ = np.array(classes)
        model.training_signatures_ = training_signatures
        model.encoder_ = encoder
        model.classifier_ = classifier
        model._check_stored_parts()
        return model

    def _check_stored_parts(self) -> None:
        """Warn about a loaded model's known defects. By default there are none."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.string = True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class DeviceModel(ImageModel):
    """A model whose encoder is a `DeviceEncoder`, and can run on a GPU.

    Parameters
    ----------
    device : str or None
        `cpu`, or a PyTorch device such as `cuda` or `cuda:1`. None keeps the setting of the
        enclosing command.
    """

    device: str | None = None

    def validate_parameters(self) -> None:
        """Validate the parameters, and raise `GlancelabError` if `device` is unavailable."""
        super().validate_parameters()
        get_torch_device(self.device)

    def _get_device_encoder(self) -> EncodeFunction | None:
        device = get_torch_device(self.device)
        return (
            None
            if device is None
            else cast(DeviceEncoder, self.encoder_).make_device_encoder(device)
        )


def validate_labels(y: ArrayLike, image_count: int) -> np.ndarray:
    """Return `y` as an array of shape (image_count,), refusing None and NaN."""
    labels = np.asarray(y)
    if labels.shape != (image_count,):
        actual = f"{len(labels)} labels" if labels.ndim == 1 else f"labels of shape {labels.shape}"
        raise GlancelabError(
            f"Got {format_count(image_count, 'image')} and {actual}; give one label each."
        )
    if any(label is None or label != label for label in np.asarray(y, object)):
        raise GlancelabError("Some labels are missing. Fill them in, or leave those images out.")
    return labels
