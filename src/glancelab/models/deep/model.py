"""A pretrained network as an estimator."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
from PIL import Image
from pydantic import Field, InstanceOf
lazy import torch

from glancelab.compute.cache import UncacheableError
from glancelab.compute.context import issue_warning
from glancelab.compute.devices import import_deep_module
from glancelab.compute.workers import use_workers
from glancelab.data.image_records import ImageRecord, Images
from glancelab.data.paths import PathLike
from glancelab.data.signatures import SIGNATURE
from glancelab.errors import GlancelabError
from glancelab.models.base import DeviceModel
from glancelab.models.bayesian import BayesianModel, is_same_category
from glancelab.models.classifiers.passthrough import PassthroughClassifier
from glancelab.models.classifiers.protocol import Classifier
from glancelab.models.deep.checkpoints import Checkpoint, resolve_checkpoint
from glancelab.models.deep.encoder import NetworkLayer
from glancelab.models.deep.extraction import FEATURE_VERSION
from glancelab.models.deep.gaussian import ClassStatistics, GaussianClasses, learn_classes
from glancelab.models.deep.layers import (
    ALL_LAYERS,
    compute_layer_features,
    make_probe_record,
    parse_readout,
)
from glancelab.models.deep.mapping import (
    IMAGENET_CLASS_COUNT,
    IMAGENET_MAPPING,
    LABEL_MAPPING,
    OutputMapping,
    list_categories,
    read_mapping,
)
from glancelab.models.deep.networks import LOGITS, OUTPUT, Framing, Network, hash_weights
from glancelab.models.deep.pipeline import NetworkPipeline, Precision
from glancelab.models.deep.pooling import Pooling
from glancelab.models.deep.prompts import (
    DEFAULT_TEMPLATES,
    PLACEHOLDER,
    PROMPT_MAPPING,
    make_prompt_classifier,
)

DEFAULT_NETWORK = "facebook/dinov2-small"


@dataclass(eq=False, repr=False, kw_only=True)
class DeepModel(BayesianModel, DeviceModel):
    """A layer of a pretrained network, under a Bayesian class model.

    Parameters
    ----------
    network : str or path
        A name on the Hugging Face hub, or a directory. `from_torch` wraps your own module.
    revision : str or None
        The hub's branch, tag or commit. None takes the latest.
    layer : str
        `output`, `logits`, or a name in the network's `named_modules()`.
    pooling : {"auto", "normalized", "mean", "first", "none"}
        How a layer's positions or tokens become one vector. `normalized` is `auto` after a
        transformer's final norm, `first` takes the first token, and `none` flattens the layer.
    framing : {"own", "whole", "none"}
        `own` is the network's resizing and cropping, `whole` resizes the whole image to `side`,
        and `none` keeps its size.
    side : int
        The side in pixels, for `framing="whole"`.
    precision : {"auto", "float32", "bfloat16"}
        The network's arithmetic. `auto` is float32.
    mapping : str, path or None
        With it the model is zero-shot, and learns nothing from images. `imagenet-16` or a CSV file
        maps the network's outputs to classes, `labels` uses their own names, and `prompts`
        compares images with text.
    classes : sequence of str, optional
        The classes of a zero-shot model that is used without `fit`. Without `mapping`, they select
        `prompts` for an image-text model, `imagenet-16` for an ImageNet classifier, or `labels`.
    templates : str or sequence of str
        The prompts of an image-text model, with `{}` for the class name.
    """

    name: ClassVar[str] = "deep"
    learns_features: ClassVar[bool] = False
    features_need_labels: ClassVar[bool] = True

    network: str | Path | InstanceOf[Network] = DEFAULT_NETWORK
    revision: str | None = None
    layer: str = OUTPUT
    pooling: Pooling = "auto"
    framing: Framing = "own"
    side: Annotated[int, Field(ge=8, le=2048)] = 224
    precision: Precision = "auto"
    mapping: str | Path | None = None
    classes: Sequence[str | int] | None = None
    templates: str | Sequence[str] = DEFAULT_TEMPLATES

    @property
    def is_zero_shot(self) -> bool:
        """Whether the network's own head or text tower classifies, so that nothing is learned."""
        return self.mapping is not None or self.classes is not None

    def get_display_name(self) -> str:
        """Return the network's name, or `deep` for the default network and a user's module."""
        has_name = isinstance(self.network, str | Path) and self.network != DEFAULT_NETWORK
        return str(self.network) if has_name else self.name

    def validate_parameters(self) -> None:
        """Validate the parameters, and raise `GlancelabError` if one is invalid."""
        super().validate_parameters()
        templates = self._list_templates()
        if not templates or not all(PLACEHOLDER in template for template in templates):
            raise GlancelabError(
                f"Each of templates must have {PLACEHOLDER} for the class name, as in "
                f"{DEFAULT_TEMPLATES[0]!r}; got {self.templates!r}."
            )
        if self.classes is not None and len(set(self.classes)) < 2:
            raise GlancelabError(f"classes must have two or more names; got {self.classes!r}.")

    def _list_templates(self) -> Sequence[str]:
        return [self.templates] if isinstance(self.templates, str) else self.templates

    def make_pipeline(self) -> NetworkPipeline:
        """Return the network with its preprocessing, at the fitted revision if there is one."""
        encoder = vars(self).get("encoder_")
        is_pinned = isinstance(encoder, NetworkLayer) and encoder.network == str(self.network)
        return self._make_pipeline(encoder.revision if encoder and is_pinned else self.revision)

    def _make_pipeline(self, revision: str | None) -> NetworkPipeline:
        network = self.network
        source = (
            network if isinstance(network, Network) else resolve_checkpoint(str(network), revision)
        )
        return NetworkPipeline(source, self.framing, int(self.side), self.precision)

    def get_cache_content(self) -> object:
        """Return the cache key: the parameters and the checkpoint's fingerprint."""
        source = self._make_pipeline(self.revision).source
        if isinstance(source, Network) or self.is_zero_shot:
            raise UncacheableError
        return super().get_cache_content(), source.fingerprint

    def _select_mapping(self, pipeline: NetworkPipeline) -> str | Path:
        """Return how a zero-shot model classifies, and refuse a network that cannot."""
        name = self.name if isinstance(self.network, Network) else self.network
        if self.mapping not in (None, PROMPT_MAPPING):
            return self.mapping
        if pipeline.get_metadata().has_text_tower:
            return PROMPT_MAPPING
        if self.mapping == PROMPT_MAPPING:
            raise GlancelabError(
                f"mapping={PROMPT_MAPPING} needs an image-text checkpoint, and {name} has no text "
                "tower. Use CLIP or SigLIP, such as google/siglip-base-patch16-224."
            )
        if isinstance(pipeline.source, Checkpoint) and not pipeline.source.declares_classifier:
            raise GlancelabError(
                f"{name} has neither a classifier nor a text tower, so it cannot classify "
                "zero-shot. Train it on labelled images."
            )
        labels = pipeline.get_metadata(LOGITS).output_labels
        if labels and len(labels) not in (IMAGENET_CLASS_COUNT, IMAGENET_CLASS_COUNT + 1):
            return LABEL_MAPPING
        return IMAGENET_MAPPING

    def _learn_encoder(self, records: list[ImageRecord], seed: int) -> NetworkLayer:
        pipeline = self._make_pipeline(self.revision)
        layer, pooling = parse_readout(self.layer, self.pooling)
        if self.is_zero_shot and self._select_mapping(pipeline) == PROMPT_MAPPING:
            layer, pooling = OUTPUT, "auto"
        elif self.is_zero_shot:
            layer = LOGITS
        pipeline.check_layer(layer)
        if records:
            pipeline.check_preprocessing(records[0])
        source = pipeline.source
        return NetworkLayer(
            network=source.name if isinstance(source, Checkpoint) else source,
            revision=source.revision,
            classifies=layer == LOGITS,
            layer=layer,
            pooling=pooling,
            framing=self.framing,
            side=int(self.side),
            precision=self.precision,
            feature_version=FEATURE_VERSION,
        )

    def _make_zero_shot_head(self, classes: np.ndarray, sample: ImageRecord) -> Classifier:
        pipeline = self.make_pipeline()
        mapping = self._select_mapping(pipeline)
        if mapping == PROMPT_MAPPING:
            assert isinstance(pipeline.source, Checkpoint)
            return make_prompt_classifier(pipeline.source, classes, self._list_templates())
        metadata = pipeline.get_metadata(LOGITS)
        labels = metadata.output_labels
        if metadata.has_classifier and labels:
            output_count = len(labels)
        else:
            output_count = self.encoder_.encode_images([sample]).shape[1]
        return read_mapping(mapping, classes, output_count, labels)

    def prepare_zero_shot(self) -> None:
        """Set `classes_` and the classifier without images, from `classes` or `mapping`."""
        self.validate_parameters()
        pipeline = self._make_pipeline(self.revision)
        mapping = self._select_mapping(pipeline)
        if self.classes is not None:
            classes = np.unique(self.classes)
        elif self.mapping is None or mapping == PROMPT_MAPPING:
            raise GlancelabError(
                f"{self.get_display_name()} needs the names of the classes to classify zero-shot. "
                "Set classes, such as cat,dog."
            )
        else:
            labels = pipeline.get_metadata(LOGITS).output_labels
            classes = np.array(list_categories(mapping, labels))
        with use_workers(self.n_jobs):
            probe = make_probe_record()
            self.encoder_ = self._learn_encoder([probe], seed=0)
            self.classifier_ = self._make_zero_shot_head(classes, probe)
        self.training_signatures_ = np.empty(0, SIGNATURE)
        self.classes_ = classes

    def _prepare_if_zero_shot(self) -> None:
        if self.is_zero_shot and not self.has_classifier:
            self.prepare_zero_shot()

    def class_scores(self, X: Images) -> np.ndarray:
        """Score each image for each class. A zero-shot model needs no `fit`.

        Parameters
        ----------
        X : sequence of images
            The images to classify.

        Returns
        -------
        ndarray of shape (images, classes)
            Columns follow `classes_`, and the largest score is the prediction.
        """
        self._prepare_if_zero_shot()
        return super().class_scores(X)

    def _learn_stages(
        self, records: list[ImageRecord], labels: np.ndarray, classes: np.ndarray
    ) -> np.ndarray | None:
        self.fit_features(records)
        if self.is_zero_shot:
            self.classifier_ = self._make_zero_shot_head(classes, records[0])
            return None
        vectors = self._compute_features(records)
        background = PassthroughClassifier.from_classes(classes).background
        prior = self._compute_prior_statistics(classes, vectors.shape[1])
        statistics = ClassStatistics.from_vectors(vectors, labels, len(classes), background)
        self.classifier_ = learn_classes(statistics, prior, background)
        return vectors

    def _compute_prior_statistics(self, classes: np.ndarray, feature_count: int) -> ClassStatistics:
        """Accumulate the categories of `prior` that are not among `classes`."""
        if self.prior is not None:
            images = self._read_prior_images()
            categories = [
                category
                for category in images.classes
                if not any(is_same_category(category, label) for label in classes)
            ]
            if categories:
                images = images.select_rows(np.flatnonzero(np.isin(images.labels, categories)))
                vectors = self._compute_features(images.images)
                labels = np.searchsorted(categories, images.labels)
                return ClassStatistics.from_vectors(vectors, labels, len(np.unique(labels)))
            issue_warning(f"{self.prior} holds only the classes being learned, so it is not used.")
        return ClassStatistics.from_vectors(np.empty((0, feature_count)), np.empty(0, int), 0)

    def _update_stages(
        self,
        records: list[ImageRecord],
        labels: np.ndarray,
        classes: np.ndarray,
        previous_indices: np.ndarray,
    ) -> None:
        if self.is_zero_shot:
            raise GlancelabError(
                "With a mapping, deep learns nothing, so there is nothing to update."
            )
        previous = self.classifier_
        assert isinstance(previous, GaussianClasses)
        background = PassthroughClassifier.from_classes(classes).background
        vectors = self._compute_features(records)
        added = ClassStatistics.from_vectors(vectors, labels, len(classes), background)
        statistics = added.merge_previous(previous.statistics, previous_indices)
        self.classifier_ = learn_classes(statistics, previous.prior, background)

    def check_layer(self, layer: str | None) -> None:
        """Raise `GlancelabError` if the network has no such layer.

        Parameters
        ----------
        layer : str or None
            A value that `compute_activations` accepts.
        """
        if layer in (None, *self.layers):
            return
        for text in _split_layers(str(layer)):
            name = parse_readout(text, self.pooling).layer
            if name != ALL_LAYERS:
                self.make_pipeline().check_layer(name)

    def compute_activations(self, X: Images, layer: str | None = None) -> dict[str, np.ndarray]:
        """Compute one layer's features, as a model with that `layer` parameter does.

        Parameters
        ----------
        X : sequence of images
            The images to encode.
        layer : str, optional
            One of `layers`, a name in the network's `named_modules()`, several such names joined
            by commas, or `all`. The default is the output of `transform`.

        Returns
        -------
        dict of str to ndarray
            `features` has shape (images, units). With several layers it holds them side by side in
            depth order, and `layers`, of shape (units,), names each column's layer.
        """
        if layer in (None, *self.layers):
            return super().compute_activations(X, layer)
        names = _split_layers(str(layer))
        features = compute_layer_features(self, X, names)
        if list(features) == names[:1]:
            return {"features": features[names[0]]}
        unit_counts = [values.shape[1] for values in features.values()]
        return {
            "features": np.hstack(list(features.values())),
            "layers": np.repeat(list(features), unit_counts),
        }

    def save(self, path: PathLike) -> None:
        """Write a model file, which holds the network's name and revision but not its weights.

        Parameters
        ----------
        path : str or path
            The output file. A model from `from_torch` cannot be saved.
        """
        if isinstance(self.network, Network):
            raise GlancelabError(
                "A model file holds no code, so it cannot hold your own network. Keep your script."
            )
        self._prepare_if_zero_shot()
        super().save(path)

    def _check_stored_parts(self) -> None:
        encoder = self.encoder_
        classifier = self.classifier_
        if (
            self.mapping == IMAGENET_MAPPING
            and isinstance(encoder, NetworkLayer)
            and isinstance(classifier, OutputMapping)
            and encoder.feature_version == 1
            and classifier.members.shape[1] != IMAGENET_CLASS_COUNT
        ):
            output_count = classifier.members.shape[1]
            issue_warning(
                f"This model applies ImageNet-1k's indices to the {output_count:,} outputs of "
                f"{self.network}, so its labels are wrong. Create it again with glancelab learn."
            )


def _split_layers(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def load_feature_model(network: str, revision: str | None, feature_version: int) -> DeepModel:
    """Return a model whose `transform` gives a network's default features, as an index stores them.

    Parameters
    ----------
    network : str
        A name on the Hugging Face hub, or a directory.
    revision : str or None
        The stored revision. None takes the latest, which `encoder_.revision` then holds.
    feature_version : int
        The stored version, or `FEATURE_VERSION` for new features.
    """
    model = DeepModel(network=network, revision=revision)
    encoder = model._learn_encoder([], seed=0)
    model.encoder_ = replace(encoder, feature_version=feature_version)
    return model


def from_torch(
    module: torch.nn.Module,
    preprocess: Callable[[Image.Image], torch.Tensor | np.ndarray],
    layer: str = OUTPUT,
    **parameters: Any,
) -> DeepModel:
    """Wrap a copy of a PyTorch module as an unfitted `deep` model.

    Parameters
    ----------
    module : torch.nn.Module
        It runs in eval mode, without dropout.
    preprocess : callable
        Converts an RGB PIL image to a (channels, height, width) tensor, deterministically.
    layer : str
        `output`, or a name in `module.named_modules()`. `NAME@2` is a module's second call.
    **parameters
        Other parameters of `DeepModel`, such as `pooling` and `mapping`.

    Returns
    -------
    DeepModel
    """
    import_deep_module("torch", "from_torch")
    if not isinstance(module, torch.nn.Module) or not callable(preprocess):
        raise GlancelabError(
            "from_torch takes a torch.nn.Module, and a function that prepares a PIL image."
        )
    network = Network(
        copy.deepcopy(module),
        lambda image, *_: torch.as_tensor(preprocess(image)),
        hash_weights(module),
    )
    network.metadata.check_layer(parse_readout(layer, "auto").layer)
    return DeepModel(network=network, layer=layer, **parameters)
