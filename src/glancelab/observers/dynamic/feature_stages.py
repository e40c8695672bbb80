"""The stages of a similarity task, which have features and no classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from glancelab.data.image_records import ImageRecord
from glancelab.experiments.paradigm import Paradigm
from glancelab.models.protocols import FittedClassifier
from glancelab.observers.dynamic.displays import Stage
from glancelab.observers.dynamic.evidence import EvidenceSource
from glancelab.observers.dynamic.network_stages import NetworkLearner, NetworkStages
from glancelab.observers.dynamic.staged_model import StagedModel
from glancelab.observers.dynamic.stages import RESOLUTION_STAGES, ResolutionClassifier
from glancelab.observers.held_out_features import fit_held_out_features, get_feature_regime
from glancelab.observers.questions import TrialQuestion


@dataclass(frozen=True, eq=False)
class FeatureStages:
    """A `StageClassifier` without classes, which has the stages and features of `encoder`."""

    encoder: NetworkStages | ResolutionClassifier
    classes: tuple[str, ...] = ()

    @property
    def stages(self) -> tuple[Stage, ...]:
        """The stages, in the order of the features."""
        return self.encoder.stages

    def compute_scores(self, images: Sequence[ImageRecord]) -> np.ndarray:
        """Return an empty array of shape (n_images, n_stages, 0)."""
        return np.zeros((len(images), len(self.stages), 0))

    def compute_features(self, images: Sequence[ImageRecord]) -> list[np.ndarray]:
        """Return each stage's (n_images, n_features) vectors."""
        return self.encoder.compute_features(images)


def make_feature_source(
    model: StagedModel, paradigm: Paradigm, items: Sequence[TrialQuestion]
) -> EvidenceSource:
    """Return stages of an untrained `model` that learned nothing from the targets of `items`."""
    if isinstance(learner := model.get_learner(), NetworkLearner):
        stages = FeatureStages(learner.network)
    else:
        encoder = fit_held_out_features(model.model, paradigm, items, model.seed)
        # `compute_features` calls only `transform`.
        encoders = (cast(FittedClassifier, encoder),) * len(RESOLUTION_STAGES)
        stages = FeatureStages(ResolutionClassifier(encoders))
    stage_count = len(stages.stages)
    offsets = np.zeros((stage_count, 0))
    return EvidenceSource((stages,), offsets, np.ones(stage_count), get_feature_regime(model.model))
