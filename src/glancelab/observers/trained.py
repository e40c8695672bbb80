"""A model that is trained on images other than the experiment's."""

from dataclasses import dataclass

from glancelab.data.image_sets import ImageSet, read_image_set
from glancelab.data.paths import PathLike
from glancelab.data.trial_table import TrainingRegime
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.trials import Row
from glancelab.models.protocols import Estimator
from glancelab.observers.base import StaticObserver
from glancelab.observers.classification import ScoredQuestion, fit_classifier, make_decision_rows
from glancelab.observers.fitted import FittedObserver
from glancelab.observers.questions import TrialQuestion
from glancelab.observers.regimes import get_regime


@dataclass(frozen=True)
class TrainedObserver(StaticObserver):
    """Fits `model` on `training_set`, then answers as a `FittedObserver`."""

    model: Estimator
    training_set: PathLike | ImageSet

    @property
    def regime(self) -> TrainingRegime:
        """The model learns from `training_set`."""
        return get_regime(self.model, TrainingRegime.OTHER_IMAGES)

    def answer_questions(self, paradigm: Paradigm, items: list[TrialQuestion]) -> list[Row]:
        """Answer the questions that `score_questions` returns."""
        return make_decision_rows(paradigm, self.score_questions(paradigm, items))

    def score_questions(
        self, paradigm: Paradigm, items: list[TrialQuestion]
    ) -> list[ScoredQuestion]:
        """Score the questions whose targets have no copy in `training_set`."""
        image_set = read_image_set(self.training_set)
        classifier = fit_classifier(self.model, image_set.images, image_set.labels)
        observer = FittedObserver(self.name, classifier, image_set.images)
        return observer.score_questions(paradigm, items)
