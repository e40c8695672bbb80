"""Base classes of the observers whose `observer_kind` is "model"."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from glancelab.compute.progress import log_status
from glancelab.data.trial_table import TrainingRegime
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.runs import make_question_row
from glancelab.experiments.trials import Row, Trial
from glancelab.observers.questions import TrialQuestion, list_distinct_questions

# Manipulations that a static observer does not receive.
_INAPPLICABLE_COLUMNS = (
    "duration_ms",
    "attention",
    "staircase",
    "quest_easiest",
    "quest_hardest",
    "separation_degrees",
)


@dataclass(frozen=True)
class ModelObserver(ABC):
    """An observer that receives the stimuli. `name` is the value of the column `observer`."""

    name: str
    needs_stimuli = True

    @property
    def regime(self) -> TrainingRegime | None:
        """The value of the column `regime` in the rows that do not set it."""
        return None

    def answer_trials(self, paradigm: Paradigm, trials: Iterable[Trial]) -> list[Row]:
        """Log the paradigm's limitations for models, and return the labelled rows."""
        log_status(paradigm.model_limitations)
        identity = {"observer": self.name, "observer_kind": "model"}
        regime = self.regime.value if self.regime else None
        rows = self.compute_rows(paradigm, trials)
        return [identity | row | {"regime": row.get("regime", regime)} for row in rows]

    @abstractmethod
    def compute_rows(self, paradigm: Paradigm, trials: Iterable[Trial]) -> list[Row]:
        """Return the rows without the columns that identify the observer."""


class StaticObserver(ModelObserver):
    """An observer whose response depends only on the question, so that it answers each once."""

    def compute_rows(self, paradigm: Paradigm, trials: Iterable[Trial]) -> list[Row]:
        """Answer the distinct test questions, and number them as consecutive trials."""
        rows = self.answer_questions(paradigm, list_distinct_questions(trials))
        return [row | {"trial": number} for number, row in enumerate(rows, 1)]

    @abstractmethod
    def answer_questions(self, paradigm: Paradigm, items: list[TrialQuestion]) -> list[Row]:
        """Return one `make_static_row` for each of the `items` that it can answer."""


def make_static_row(
    paradigm: Paradigm, item: TrialQuestion, response: str, margin: float | None = None
) -> Row:
    """Return the row for a static observer's `response`. A finite `margin` is its confidence."""
    row = make_question_row(paradigm, item.trial, item.question, response)
    for column in _INAPPLICABLE_COLUMNS:
        row.pop(column, None)
    if row.get("varies") == "duration_ms":
        del row["varies"], row["level"]
    if item.question.kind == "text":
        row |= {"truth": item.labels[0], "correct": response == item.labels[0]}
    confidence = margin if margin is not None and np.isfinite(margin) else None
    return row | {"session": 1, "block": 1, "confidence": confidence}
