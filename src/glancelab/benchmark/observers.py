"""Static observers: networks, models that are fitted on each split, and models already trained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from glancelab.analysis.identity.labels import match_labels
from glancelab.benchmark.protocol import Split
from glancelab.benchmark.readouts import (
    Readout,
    check_splits,
    cross_fit_readout,
    get_fitting_regime,
)
from glancelab.benchmark.responses import (
    BenchmarkObserver,
    Responses,
    compute_correlation_distances,
    make_choice_responses,
    make_similarity_responses,
)
from glancelab.benchmark.task import BenchmarkTask
from glancelab.compute.context import issue_warning
from glancelab.compute.tasks import run_tasks
from glancelab.compute.workers import parallel_map
from glancelab.data.image_records import ImageRecord
from glancelab.data.trial_table import TrainingRegime
from glancelab.errors import GlancelabError, format_count, format_list
from glancelab.evaluation.duplicates import find_duplicates
from glancelab.models.adapters import (
    clone_with_seed,
    compute_class_scores,
    list_named_models,
    prepare_inputs,
    resolve_models,
)
from glancelab.models.base import ImageModel
from glancelab.models.deep.layers import ALL_LAYERS, compute_layer_features, parse_readout
from glancelab.models.deep.model import DeepModel
from glancelab.models.deep.networks import LOGITS, OUTPUT
from glancelab.models.deep.zero_shot import can_answer_zero_shot, make_zero_shot_classifier
from glancelab.models.protocols import (
    Estimator,
    FittedClassifier,
    Models,
    can_compare_pairs,
    can_transform,
    is_fitted_classifier,
    is_zero_shot,
)
from glancelab.models.registry import NETWORK_MODEL, is_model_file, is_network_name, load
from glancelab.observers.table_choices import is_response_code

# The layer name of responses that come from a model's own classifier.
CLASSIFIER = "classifier"
# For a network that is given by name. Its own preprocessing crops away pixels that people saw, and
# without the final norm a transformer's blocks are not on the scale of its output.
_NETWORK_DEFAULTS = {"framing": "whole", "pooling": "normalized"}


@dataclass(frozen=True)
class NetworkObserver:
    """Answers zero-shot if the network can, and with a readout of each of `layers`."""

    model: DeepModel
    layers: tuple[str, ...]
    readout: Readout

    def answer_task(self, task: BenchmarkTask) -> list[Responses]:
        """Return the zero-shot responses, if any, and then each layer's."""
        requested = self.layers or (self.model.layer,)
        features = compute_layer_features(self.model, task.images, list(requested))
        if LOGITS not in requested:
            features.pop(LOGITS, None)
        if task.data.task == "similarity":
            return [
                make_similarity_responses(
                    layer, TrainingRegime.ZERO_SHOT, compute_correlation_distances(vectors)
                )
                for layer, vectors in features.items()
            ]
        zero_shot_responses = self._answer_zero_shot(task)
        try:
            check_splits(task)
        except GlancelabError as error:
            if not zero_shot_responses:
                raise
            issue_warning(f"{task.data_set.name} is answered zero-shot only. {error}")
            return zero_shot_responses

        def read_layer(layer: str) -> Responses:
            scores = cross_fit_readout(self.readout, features[layer], task)
            return make_choice_responses(layer, get_fitting_regime(task), scores, task)

        return zero_shot_responses + parallel_map(read_layer, list(features))

    def _answer_zero_shot(self, task: BenchmarkTask) -> list[Responses]:
        names = [task.data.class_names.get(label, label) for label in task.classes.tolist()]
        # A text encoder accepts any label, but a response code such as "go" names no visual class.
        if not self.model.is_zero_shot and any(map(is_response_code, names)):
            return []
        if task.data.splits or not can_answer_zero_shot(self.model, names):
            return []
        classifier = make_zero_shot_classifier(self.model, names)
        scores = classifier.class_scores(task.images)
        scores = scores[:, np.searchsorted(classifier.classes_, names)]
        return [make_choice_responses(CLASSIFIER, TrainingRegime.ZERO_SHOT, scores, task)]


def _compute_distances(model: object, images: Sequence[ImageRecord]) -> np.ndarray:
    if can_compare_pairs(model):
        return np.asarray(model.compute_distances(prepare_inputs(model, images)))
    if not can_transform(model):
        raise GlancelabError("It has no `transform`, so it gives no features to compare.")
    features = np.asarray(model.transform(prepare_inputs(model, images)))
    return compute_correlation_distances(features.reshape(len(images), -1))


@dataclass(frozen=True)
class RefittedObserver:
    """Answers each split with a copy of `model` that is fitted on that split's training images."""

    model: Estimator

    def answer_task(self, task: BenchmarkTask) -> list[Responses]:
        """Return the responses of the model's own classifier, or its features' dissimilarities."""
        if task.data.task == "similarity":
            return [self._compare_stimuli(task)]
        check_splits(task)
        model, images, labels, seed = self.model, task.images, task.classes[task.truth], task.seed

        def score_split(split: Split) -> np.ndarray:
            classifier = clone_with_seed(model, seed)
            training_images = [images[row] for row in split.train]
            classifier.fit(prepare_inputs(classifier, training_images), labels[split.train])
            test_images = [images[row] for row in split.test]
            return compute_class_scores(classifier, test_images, np.unique(labels[split.train]))

        scores = np.full((len(images), len(task.classes)), -np.inf)
        results = run_tasks(score_split, task.splits, "Splits", (model, images, labels, seed))
        for split, split_scores in zip(task.splits, results, strict=True):
            scores[np.ix_(split.test, np.unique(task.truth[split.train]))] = split_scores
        return [make_choice_responses(CLASSIFIER, get_fitting_regime(task), scores, task)]

    def _compare_stimuli(self, task: BenchmarkTask) -> Responses:
        """Compare each pair of stimuli with features that were learned from neither's fold."""
        model, images, folds, seed = self.model, task.images, task.folds, task.seed

        def compare_rows(split: Split) -> np.ndarray:
            encoder = clone_with_seed(model, seed)
            _fit_features(encoder, [images[row] for row in split.train])
            return _compute_distances(encoder, [images[row] for row in split.test])

        if isinstance(model, ImageModel) and not model.learns_features:
            rows = np.arange(len(images))
            matrix = compare_rows(Split(rows, rows))
            return make_similarity_responses(OUTPUT, TrainingRegime.ZERO_SHOT, matrix)
        masks = [np.isin(folds, pair) for pair in combinations(np.unique(folds), 2)]
        splits = [Split(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]
        sums, counts = np.zeros((2, len(images), len(images)))
        results = run_tasks(compare_rows, splits, "Splits", (model, images, seed))
        for split, distances in zip(splits, results, strict=True):
            sums[np.ix_(split.test, split.test)] += distances
            counts[np.ix_(split.test, split.test)] += 1
        return make_similarity_responses(OUTPUT, TrainingRegime.CROSS_FITTED, sums / counts)


def _fit_features(model: Estimator, images: Sequence[ImageRecord]) -> None:
    """Fit the feature stage of `model` without labels."""
    if isinstance(model, ImageModel):
        if type(model)._learn_encoder is ImageModel._learn_encoder:
            raise GlancelabError("It learns its features from labels, and these images have none.")
        model.fit_features(images)
    elif can_transform(model):
        model.fit(prepare_inputs(model, images), None)  # type: ignore[arg-type]


@dataclass(frozen=True)
class TrainedObserver:
    """Answers with a model that was trained on other images."""

    model: FittedClassifier

    def answer_task(self, task: BenchmarkTask) -> list[Responses]:
        """Return the responses of the model as it is, if it has learned none of the stimuli."""
        regime = TrainingRegime.OTHER_IMAGES
        if isinstance(self.model, ImageModel):
            is_learned = find_duplicates(task.images, self.model.training_signatures_)
            if count := int(is_learned.sum()):
                raise GlancelabError(f"It was trained on {format_count(count, 'stimulus')} here.")
        if task.data.task == "similarity":
            distances = _compute_distances(self.model, task.images)
            return [make_similarity_responses(OUTPUT, regime, distances)]
        learned_classes = np.sort(self.model.classes_)
        columns = {str(label): index for index, label in enumerate(learned_classes)}
        labels = task.classes.tolist()
        spellings = match_labels(labels, columns)
        if unknown_classes := [label for label in labels if label not in spellings]:
            raise GlancelabError(f"It has not learned {format_list(unknown_classes, 3)}.")
        scores = compute_class_scores(self.model, task.images, learned_classes)
        scores = scores[:, [columns[spellings[label]] for label in labels]]
        return [make_choice_responses(CLASSIFIER, regime, scores, task)]


def _check_network(model: DeepModel, layers: tuple[str, ...]) -> None:
    """Refuse a misspelt network or layer before any long work."""
    pipeline = model.make_pipeline()
    pipeline.get_metadata()
    for text in layers or (model.layer,):
        layer = parse_readout(text, model.pooling).layer
        if layer != ALL_LAYERS:
            pipeline.check_layer(layer)


def make_observers(
    models: Models, settings: Mapping[str, object], layers: tuple[str, ...], readout: Readout
) -> dict[str, BenchmarkObserver]:
    """Return an observer for each model, by name. `settings` apply to the unfitted models."""
    named_models = list_named_models(models)
    names = [name for name, _ in named_models]
    if not names:
        raise GlancelabError("No model was given.")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise GlancelabError(
            f"Two models are named {repeated[0]!r}. Omit one, or in Python give a dict from "
            "distinct names to models."
        )
    observers: dict[str, BenchmarkObserver] = {}
    for name, model in named_models:
        if isinstance(model, BenchmarkObserver):
            observers[name] = model
        elif isinstance(model, str) and is_model_file(model):
            observers[name] = TrainedObserver(load(model))
        elif is_fitted_classifier(model) and not is_zero_shot(model):
            observers[name] = TrainedObserver(model)
    unfitted = {name: model for name, model in named_models if name not in observers}
    if settings and not unfitted:
        raise GlancelabError(
            f"{next(iter(settings))} cannot be set: every model is already fitted."
        )
    for name, estimator in (resolve_models(unfitted, settings) if unfitted else {}).items():
        if not isinstance(estimator, DeepModel):
            observers[name] = RefittedObserver(estimator)
            continue
        if unfitted[name] == NETWORK_MODEL or is_network_name(unfitted[name]):
            for key, value in _NETWORK_DEFAULTS.items():
                if {key, f"{name}.{key}"}.isdisjoint(settings):
                    estimator.set_params(**{key: value})
        _check_network(estimator, layers)
        observers[name] = NetworkObserver(estimator, layers, readout)
    return {name: observers[name] for name in names}
