"""The observers that a paradigm defines for itself, such as a fixation strategy."""

from dataclasses import dataclass

from glancelab.data.trial_table import TrainingRegime
from glancelab.experiments.paradigm import Paradigm, Responder
from glancelab.experiments.trials import Row
from glancelab.observers.base import StaticObserver, make_static_row
from glancelab.observers.questions import TrialQuestion


@dataclass(frozen=True)
class BuiltInObserver(StaticObserver):
    """Answers with a `responder` from `Paradigm.make_responder`."""

    responder: Responder

    @property
    def regime(self) -> TrainingRegime:
        """A responder learns nothing from the experiment."""
        return TrainingRegime.ZERO_SHOT

    def answer_questions(self, paradigm: Paradigm, items: list[TrialQuestion]) -> list[Row]:
        """Answer every question, of any kind."""
        return [
            make_static_row(paradigm, item, self.responder(item.trial, item.question))
            for item in items
        ]
