"""Scoring observers on prepared data sets, one observer at a time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from glancelab.analysis.selection import Row
from glancelab.benchmark.layer_selection import combine_best_layers
from glancelab.benchmark.metrics import (
    METRICS,
    Metric,
    compute_condition_accuracies,
    stack_correct,
)
from glancelab.benchmark.resampling import Resampling
from glancelab.benchmark.responses import BenchmarkObserver, Responses
from glancelab.benchmark.results import BenchmarkResult
from glancelab.benchmark.task import BenchmarkTask
from glancelab.compute.context import issue_warning
from glancelab.compute.memo import memoization_scope
from glancelab.compute.progress import log_status
from glancelab.errors import GlancelabError, format_count
from glancelab.stats.accuracy import compute_wilson_interval
from glancelab.stats.inference import compute_crossed_interval, widen_draws
from glancelab.stats.intervals import PROPORTION, UNBOUNDED, Bounds
lazy from glancelab.benchmark.time_comparisons import compare_times

_DISAGREEMENT_COUNT = 6


@dataclass(frozen=True, eq=False)
class _Entry:
    """Responses to score. A ranked entry represents its model and regime in the leaderboard."""

    responses: Responses
    is_ranked: bool
    selected_layers: list[str] = field(default_factory=list)


def _list_entries(task: BenchmarkTask, layers: Sequence[Responses]) -> Iterator[_Entry]:
    """Yield every layer, and the best layer of each regime that has several."""
    for regime in dict.fromkeys(responses.regime for responses in layers):
        candidates = [responses for responses in layers if responses.regime == regime]
        for responses in candidates:
            yield _Entry(responses, is_ranked=len(candidates) == 1)
        if len(candidates) > 1:
            best, selected_layers = combine_best_layers(task, candidates)
            yield _Entry(best, is_ranked=True, selected_layers=selected_layers)


@dataclass(eq=False)
class _TaskScores:
    """The table rows of one data set. Only the ranked entries and their draws outlive a model."""

    task: BenchmarkTask
    draw_count: int
    scores: list[Row] = field(default_factory=list)
    conditions: list[Row] = field(default_factory=list)
    disagreements: list[Row] = field(default_factory=list)
    answers: list[tuple[str, Responses]] = field(default_factory=list)
    ranked_draws: dict[str, list[tuple[Row, np.ndarray]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def __post_init__(self) -> None:
        task = self.task
        self.name = task.data_set.name
        self.ceilings = {
            name: METRICS[name].compute_ceiling(task) for name in task.data_set.metrics
        }
        if len(task.people_conditions) > 1:
            self._add_conditions("people", None, task.people_conditions["accuracy"].to_numpy())

    def _make_row(self, model: str, metric: str) -> Row:
        return {
            "model": model,
            "dataset": self.name,
            "metric": metric,
            "ceiling": self.ceilings[metric],
            "ranked": True,
        }

    def _get_sample_sizes(self, draws: np.ndarray) -> tuple[int, int]:
        """Return the number of people, which is 1 if `draws` involve none, and of stimuli."""
        has_people_factor = np.ptp(draws[1]) != 0
        return self.task.people_count if has_people_factor else 1, int(self.task.groups.max()) + 1

    def _compute_draws(
        self, metric: Metric, layers: Sequence[Responses], resampling: Resampling
    ) -> list[np.ndarray]:
        """Return each layer's (3, samples) scores, with at least the metric's minimum variance."""
        all_draws = metric.compute_scores(self.task, layers, resampling)
        if metric.compute_min_variances is None:
            return list(all_draws)
        min_variances = metric.compute_min_variances(self.task, layers)
        return [
            widen_draws(draws, self._get_sample_sizes(draws), min_variance)
            for draws, min_variance in zip(all_draws, min_variances, strict=True)
        ]

    def _compute_interval(self, draws: np.ndarray, bounds: Bounds) -> tuple[float, float]:
        people_count, group_count = self._get_sample_sizes(draws)
        low, high = compute_crossed_interval(draws, (people_count, group_count), bounds)
        if np.isnan(low) and bounds == PROPORTION and draws[0, 0] in bounds:
            return compute_wilson_interval(draws[0, 0], group_count)
        return low, high

    def add_failure(self, model: str, reason: str) -> None:
        """Add a row without a score for each metric."""
        self.scores += [self._make_row(model, name) | {"reason": reason} for name in self.ceilings]

    def add_responses(self, model: str, layers: Sequence[Responses]) -> None:
        """Add the scores of `layers`, and what the report shows of the ranked ones."""
        entries = list(_list_entries(self.task, layers))
        all_responses = [entry.responses for entry in entries]
        resampling = Resampling.draw_bootstrap(self.task, self.draw_count)
        for name in self.ceilings:
            metric = METRICS[name]
            all_draws = self._compute_draws(metric, all_responses, resampling)
            for entry, draws in zip(entries, all_draws, strict=True):
                low, high = self._compute_interval(draws, metric.bounds)
                row = self._make_row(model, name) | {
                    "layer": entry.responses.layer,
                    "regime": entry.responses.regime.value,
                    "score": draws[0, 0],
                    "low": low,
                    "high": high,
                    "ranked": entry.is_ranked,
                    "selected_layers": entry.selected_layers or None,
                    "reason": metric.undefined_reason if np.isnan(draws[0, 0]) else None,
                }
                self.scores.append(row)
                if entry.is_ranked and not np.isnan(draws[0, 0]):
                    self.ranked_draws[name].append((row, draws.copy()))
        ranked = [entry.responses for entry in entries if entry.is_ranked]
        if self.conditions:
            observed = Resampling.from_weights(self.task, resampling.groups[:1])
            accuracies = compute_condition_accuracies(self.task, ranked, observed)[:, 0]
            for responses, values in zip(ranked, accuracies, strict=True):
                self._add_conditions(model, responses.regime.value, values)
        if self.task.data.trials is not None:
            for responses in ranked:
                self._add_disagreements(model, responses)
                self.answers.append((model, responses))

    def _add_conditions(self, observer: str, regime: str | None, accuracies: np.ndarray) -> None:
        key = {"dataset": self.name, "observer": observer, "regime": regime}
        self.conditions += [
            key | {"condition": condition, "accuracy": accuracy}
            for condition, accuracy in zip(
                self.task.people_conditions.index, accuracies, strict=True
            )
        ]

    def _add_disagreements(self, model: str, responses: Responses) -> None:
        task = self.task
        people_accuracy = np.nanmean(task.tabulate_people(task.trials["correct"]), axis=0)
        advantages = stack_correct(task, [responses])[0] - people_accuracy
        gaps = np.abs(advantages)
        # Among equal gaps, the model's most confident answers come first.
        order = np.lexsort([-np.sign(advantages) * responses.evidence, -gaps])
        for row in order[gaps[order] > 0.5][:_DISAGREEMENT_COUNT]:
            stimulus = task.data.stimuli.iloc[row]
            self.disagreements.append(
                {
                    "dataset": self.name,
                    "model": model,
                    "regime": responses.regime.value,
                    **stimulus[["stimulus", "image", "truth"]],
                    "response": str(task.classes[responses.choices[row].argmax()]),
                    "people_accuracy": people_accuracy[row],
                }
            )

    def iterate_differences(self) -> Iterator[Row]:
        """Yield the paired difference of every two ranked entries, the higher score first."""
        for metric, entries in self.ranked_draws.items():
            entries = sorted(entries, key=lambda entry: -entry[1][0, 0])
            for (first, first_draws), (second, second_draws) in combinations(entries, 2):
                differences = first_draws - second_draws
                low, high = self._compute_interval(differences, UNBOUNDED)
                yield {
                    "dataset": self.name,
                    "metric": metric,
                    "first": first["model"],
                    "first_regime": first["regime"],
                    "second": second["model"],
                    "second_regime": second["regime"],
                    "difference": differences[0, 0],
                    "low": low,
                    "high": high,
                    "resolved": bool(low > 0),
                }

    def describe_data(self) -> Row:
        """Return the data set's row of `BenchmarkResult.data_sets`."""
        data_set, data = self.task.data_set, self.task.data
        has_individuals = data.trials is not None or data.dissimilarities is not None
        return {
            "dataset": self.name,
            "description": data_set.description,
            "citation": data_set.source and data_set.source.citation,
            "licence": data_set.source and data_set.source.licence,
            "metric": data_set.metrics[0],
            "people": self.task.people_count if has_individuals else None,
            "trials": None if data.trials is None else len(self.task.trials),
            "stimuli": int(self.task.is_tested.sum()),
            "missing_stimuli": data.missing_stimulus_count,
            "dropped_rows": dict(data.dropped_rows),
            "notes": list(data.notes),
        }


def _describe_failure(error: Exception) -> str:
    message = " ".join(str(error).split())
    return message if isinstance(error, GlancelabError) else f"{type(error).__name__}: {message}"


def score_observers(
    observers: Mapping[str, BenchmarkObserver],
    tasks: Sequence[BenchmarkTask],
    draw_count: int,
    notes: Sequence[str] = (),
) -> BenchmarkResult:
    """Score every observer on every task. An observer that fails gets rows with the reason."""
    all_scores = [_TaskScores(task, draw_count) for task in tasks]
    for model, observer in observers.items():
        for scores in all_scores:
            stimulus_count = format_count(len(scores.task.images), "stimulus")
            log_status(f"{model}: {scores.name}, {stimulus_count}")
            try:
                with memoization_scope():
                    layers = observer.answer_task(scores.task)
            except Exception as error:  # A user's model can raise any type.
                reason = _describe_failure(error)
                issue_warning(f"{model} has no score on {scores.name}. {reason}")
                scores.add_failure(model, reason)
                continue
            scores.add_responses(model, layers)
    return BenchmarkResult.from_rows(
        table=[row for scores in all_scores for row in scores.scores],
        differences=[row for scores in all_scores for row in scores.iterate_differences()],
        data_sets=[scores.describe_data() for scores in all_scores],
        conditions=[row for scores in all_scores for row in scores.conditions],
        disagreements=[row for scores in all_scores for row in scores.disagreements],
        notes=notes,
        comparisons={
            scores.name: compare_times(scores.task, scores.answers, draw_count)
            for scores in all_scores
            if any(responses.trials is not None for _, responses in scores.answers)
        },
    )
