"""The interface through which `run` obtains responses from any kind of observer."""

from collections.abc import Iterable
from typing import Protocol

from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.trials import Row, Trial


class Observer(Protocol):
    """Answers an experiment in place of participants."""

    @property
    def needs_stimuli(self) -> bool:
        """Whether it must receive the same stimuli as participants, including stored pixels."""

    def answer_trials(self, paradigm: Paradigm, trials: Iterable[Trial]) -> list[Row]:
        """Return trial-table rows, including the columns `observer` and `observer_kind`.

        Parameters
        ----------
        paradigm
            The design.
        trials
            The trials that participants receive. An observer whose responses steer its session
            runs `paradigm` itself, and ignores these.
        """
