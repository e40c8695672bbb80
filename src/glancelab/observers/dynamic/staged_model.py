"""Choosing where a dynamic observer's evidence for one task comes from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from glancelab.data.image_records import ImageRecord, compute_signatures
from glancelab.data.image_sets import ImageSet, read_image_set
from glancelab.data.model_file import storable
from glancelab.data.paths import PathLike
from glancelab.data.trial_table import TrainingRegime
from glancelab.evaluation.duplicates import find_duplicates
from glancelab.models.deep.model import DeepModel
from glancelab.models.protocols import Estimator, is_fitted_classifier, is_zero_shot
from glancelab.observers.dynamic.evidence import (
    UNSEEN,
    EvidenceSource,
    can_cross_fit,
    cross_fit_stages,
    make_evidence_source,
)
from glancelab.observers.dynamic.network_stages import (
    LinearReadout,
    NetworkClassifier,
    NetworkLearner,
    NetworkStages,
    make_head_classifier,
)
from glancelab.observers.dynamic.stages import (
    RESOLUTION_STAGES,
    ResolutionClassifier,
    ResolutionLearner,
    StageClassifier,
    StageLearner,
)
from glancelab.observers.regimes import get_regime, get_training_signatures
from glancelab.observers.table_choices import is_response_code

# The fold of an image that every classifier learned, and that must not be tested.
LEARNED = -2


@storable("stage readouts")
@dataclass(frozen=True, eq=False)
class StoredReadouts:
    """A network's cross-fitted `EvidenceSource`, with the signature and fold of each image."""

    classes: tuple[str, ...]
    # By fold, then by stage. None stands for the network's own head.
    readouts: tuple[tuple[LinearReadout | None, ...], ...]
    offsets: np.ndarray
    scales: np.ndarray
    signatures: np.ndarray
    folds: np.ndarray


class Examples(NamedTuple):
    """A task's labelled images. `sources` are their uncropped files, which identify copies."""

    images: Sequence[ImageRecord]
    labels: np.ndarray
    folds: np.ndarray
    sources: Sequence[ImageRecord]


class TaskEvidence(NamedTuple):
    """A task's `source`, and its examples' `evidence` and `folds`, which may be `LEARNED`."""

    source: EvidenceSource
    evidence: np.ndarray
    folds: np.ndarray


@dataclass(frozen=True, eq=False)
class StagedModel:
    """A model with its training options, which are those of `run`.

    `uses_readouts=False` keeps a network that has a class for every option zero-shot.
    """

    model: Estimator
    train: PathLike | ImageSet | None = None
    cross_fit: bool = False
    uses_readouts: bool = True
    stored: tuple[StoredReadouts, ...] = ()
    seed: int = 0

    @cached_property
    def _network(self) -> NetworkStages | None:
        return NetworkStages(self.model) if isinstance(self.model, DeepModel) else None

    @property
    def is_trained(self) -> bool:
        """Whether the classifier is independent of the task's images."""
        return self.train is not None or is_fitted_classifier(self.model)

    def get_learner(self, uses_head: bool = False) -> StageLearner:
        """Return what fits this model's stages."""
        if self._network is None:
            return ResolutionLearner(self.model, self.seed)
        return NetworkLearner(self._network, uses_head)

    @cached_property
    def _trained_classifier(self) -> tuple[StageClassifier, np.ndarray]:
        """The classifier of a model that `is_trained`, and its training images' signatures."""
        if is_fitted_classifier(self.model):
            classifier = ResolutionClassifier((self.model,) * len(RESOLUTION_STAGES))
            return classifier, get_training_signatures(self.model, ())
        assert self.train is not None
        image_set = read_image_set(self.train)
        trained = self.get_learner().fit_stages(image_set.images, image_set.labels.astype(str))
        return trained, compute_signatures(image_set.images)

    def _apply_trained(self, examples: Examples) -> TaskEvidence:
        classifier, signatures = self._trained_classifier
        regime = get_regime(self.model, TrainingRegime.OTHER_IMAGES)
        source, evidence = make_evidence_source([classifier], examples.images, regime)
        folds = np.full(len(examples.images), UNSEEN)
        if len(signatures):
            folds[find_duplicates(examples.sources, signatures)] = LEARNED
        return TaskEvidence(source, evidence, folds)

    def _apply_stored(self, stored: StoredReadouts, examples: Examples) -> TaskEvidence:
        """Score each image with the stored fold that held it out, or else with every fold."""
        network = self._network
        assert network is not None
        classifiers = tuple(
            NetworkClassifier(network, stored.classes, network.stages, readouts)
            for readouts in stored.readouts
        )
        is_copy = np.array(
            [
                find_duplicates(examples.sources, stored.signatures[stored.folds == fold])
                for fold in range(len(classifiers))
            ]
        )
        folds = np.where(is_copy.any(axis=0), is_copy.argmax(axis=0), UNSEEN)
        regime = TrainingRegime.CROSS_FITTED if is_copy.any() else TrainingRegime.OTHER_IMAGES
        source = EvidenceSource(classifiers, stored.offsets, stored.scales, regime)
        return TaskEvidence(source, source.compute_evidence(examples.images, folds), folds)

    def _has_head(self, classes: tuple[str, ...]) -> bool:
        if self._network is None or self.cross_fit or len(classes) < 2:
            return False
        is_nameable = is_zero_shot(self.model) or not any(map(is_response_code, classes))
        return is_nameable and self._network.has_head(classes)

    def compute_task_evidence(self, examples: Examples) -> TaskEvidence | None:
        """Return the evidence of the first source that applies; None if the images are too few."""
        if self.is_trained:
            return self._apply_trained(examples)
        classes = tuple(map(str, np.unique(examples.labels)))
        matches = [stored for stored in self.stored if set(classes) <= set(stored.classes)]
        if len(matches) == 1 and not self.cross_fit:
            return self._apply_stored(matches[0], examples)
        has_head = self._has_head(classes)
        is_head_only = has_head and (is_zero_shot(self.model) or not self.uses_readouts)
        if can_cross_fit(examples.labels, examples.folds) and not is_head_only:
            learner = self.get_learner(uses_head=has_head)
            source, evidence = cross_fit_stages(
                learner, examples.images, examples.labels, examples.folds
            )
            return TaskEvidence(source, evidence, examples.folds)
        if not has_head:
            return None
        assert self._network is not None
        head = make_head_classifier(self._network, classes)
        source, evidence = make_evidence_source([head], examples.images, TrainingRegime.ZERO_SHOT)
        return TaskEvidence(source, evidence, np.full(len(examples.images), UNSEEN))


def extract_readouts(task: TaskEvidence, examples: Examples) -> StoredReadouts | None:
    """Return what a file stores of `task`; None unless it has a network's cross-fitted readouts."""
    source = task.source
    readouts = tuple(
        classifier.readouts
        for classifier in source.classifiers
        if isinstance(classifier, NetworkClassifier)
    )
    if not readouts or source.regime != TrainingRegime.CROSS_FITTED:
        return None
    signatures = compute_signatures(examples.sources)
    return StoredReadouts(
        source.classes, readouts, source.offsets, source.scales, signatures, task.folds
    )
