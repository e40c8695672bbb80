"""Dynamic observers, which see each data set's stimuli for as long as its people did."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from glancelab.benchmark.observers import make_observers
from glancelab.benchmark.readouts import Readout
from glancelab.benchmark.responses import BenchmarkObserver, Responses
from glancelab.benchmark.task import BenchmarkTask
from glancelab.data.trial_table import TrainingRegime
from glancelab.errors import GlancelabError
from glancelab.models.adapters import list_named_models
from glancelab.models.protocols import Models
from glancelab.observers.dynamic.displays import Viewing, make_displays
from glancelab.observers.dynamic.observer import DynamicObserver, ObserverGroup
from glancelab.observers.dynamic.process import predict_responses
from glancelab.observers.dynamic.resolution import SETTINGS_TYPES, resolve_group
from glancelab.observers.dynamic.staged_model import LEARNED, Examples
from glancelab.observers.dynamic.tables import answer_displays, make_table_displays
from glancelab.observers.resolution import get_default_name, is_dynamic_observer
from glancelab.observers.table_questions import make_table_questions

# The layer name of a dynamic observer's responses.
STAGES = "stages"
# Enough observers that their sampling error is small beside people's.
_OBSERVER_COUNT = 50
_LEARNED_MESSAGE = "It learned some of these stimuli, or cannot be cross-fitted on them."


@dataclass(frozen=True)
class DynamicBenchmarkObserver:
    """Answers with the expected responses of `group`, whose parameters are not refitted."""

    group: ObserverGroup

    def answer_task(self, task: BenchmarkTask) -> list[Responses]:
        """Return the population's choice probabilities and mean response times."""
        if task.data.task == "similarity" or task.data.splits:
            raise GlancelabError("A dynamic observer answers only timed categorization.")
        if task.data.trials is None:
            return [self._answer_conditions(task)]
        return [self._answer_trials(task)]

    def _make_responses(
        self, task: BenchmarkTask, regime: str, choices: np.ndarray, times: np.ndarray
    ) -> Responses:
        accuracies = choices[np.arange(len(choices)), task.truth]
        regime = TrainingRegime(self.group.get_regime(regime))
        return Responses(STAGES, regime, choices.astype(np.float32), accuracies, times)

    def _answer_conditions(self, task: BenchmarkTask) -> Responses:
        """Where only some of people's trials were masked, average over both kinds."""
        examples = Examples(task.images, task.classes[task.truth], task.folds, task.images)
        result = self.group.staged_model.compute_task_evidence(examples)
        if result is None or (result.folds == LEARNED).any():
            raise GlancelabError(_LEARNED_MESSAGE)
        columns = pd.Index(result.source.classes).get_indexer(task.classes)
        if (columns < 0).any():
            raise GlancelabError(f"It has not learned {task.classes[columns < 0][0]}.")
        viewing = task.data.viewing
        predictions = []
        for is_masked in (True, False) if viewing.is_masked is None else (viewing.is_masked,):
            conditions = Viewing(viewing.duration_ms or math.inf, 0 if is_masked else math.inf)
            displays = make_displays(
                result.source.stages, result.evidence[..., columns], [conditions] * len(task.images)
            )
            predictions.append(predict_responses(self.group.observer.dynamics, displays))
        choices, times = (np.mean(values, axis=0) for values in zip(*predictions, strict=True))
        return self._make_responses(task, result.source.regime, choices, times)

    def _answer_trials(self, task: BenchmarkTask) -> Responses:
        """Average each stimulus's predictions over the viewing conditions of people's trials."""
        known = {
            "duration_ms": task.data.viewing.duration_ms,
            "masked": task.data.viewing.is_masked,
        }
        update = {name: value for name, value in known.items() if value is not None}
        observer = self.group.observer
        observer = replace(observer, viewing=observer.viewing.model_copy(update=update))
        group = replace(self.group, observer=observer, size=self.group.size or _OBSERVER_COUNT)
        stimuli = task.data.stimuli
        directory = os.path.commonpath([Path(path).absolute().parent for path in stimuli["image"]])
        data = make_table_displays(make_table_questions(task.trials, directory), group)
        rows = pd.Index(stimuli["stimulus"]).get_indexer(data.table["stimulus"])
        if set(rows) != set(task.aligned.items["row"]):
            raise GlancelabError(_LEARNED_MESSAGE)
        predictions = predict_responses(observer.dynamics, data.displays)
        weights = np.bincount(data.trials["display"], minlength=len(rows))
        weights = weights / np.bincount(rows, weights)[rows]
        choices = np.zeros((len(stimuli), len(task.classes)))
        class_index = pd.Index(task.classes)
        for row, weight, options, probabilities in zip(
            rows, weights, data.table["options"], predictions.probabilities, strict=True
        ):
            columns = class_index.get_indexer(list(options))
            is_class = columns >= 0
            choices[row, columns[is_class]] += weight * probabilities[: len(options)][is_class]
        times = np.bincount(rows, weights * predictions.times, len(stimuli))
        times[times == 0] = np.nan
        responses = self._make_responses(task, data.table["regime"].iloc[0], choices, times)
        return replace(responses, trials=answer_displays(group, data))


def make_mixed_observers(
    models: Models,
    settings: Mapping[str, object],
    layers: tuple[str, ...],
    readout: Readout,
    *,
    wraps_models: bool,
    seed: int,
) -> dict[str, BenchmarkObserver]:
    """Return `make_observers` of the static `models`, followed by the dynamic observers.

    Those are the fitted observers among `models` and, with `wraps_models`, one for each other
    model. They receive the `settings` that are a dynamic observer's own.
    """
    dynamic_keys = {key for schema in SETTINGS_TYPES for key in schema.model_fields}
    dynamic_settings = {key: value for key, value in settings.items() if key in dynamic_keys}
    model_settings = {key: value for key, value in settings.items() if key not in dynamic_keys}
    named_models = list_named_models(models)
    fitted = [(name, model) for name, model in named_models if is_dynamic_observer(model)]
    static = [(name, model) for name, model in named_models if not is_dynamic_observer(model)]
    if not isinstance(models, Mapping):
        fitted = [
            (model.name if isinstance(model, DynamicObserver) else get_default_name(model), model)
            for _, model in fitted
        ]
    names = [name for name, _ in static + fitted]
    names += [f"dynamic {name}" for name, _ in static if wraps_models]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise GlancelabError(f"Two models are named {repeated[0]!r}. Give each its own name.")
    observers = {}
    if static or model_settings or not fitted:
        observers = make_observers(dict(static), model_settings, layers, readout)
    if wraps_models:
        fitted += [
            (f"dynamic {name}", observer.model)
            for name, observer in observers.items()
            if hasattr(observer, "model")
        ]
    for name, model in fitted:
        group = resolve_group(model, name=name, settings=dynamic_settings, seed=seed)
        observers[name] = DynamicBenchmarkObserver(group)
    return observers
