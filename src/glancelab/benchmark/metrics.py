"""The metrics by name. Each scores all layers on all samples at once, and has a ceiling."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from glancelab.analysis.alignment import AlignedResponses
from glancelab.analysis.consistency import compute_min_kappa_variance, iterate_kappas
from glancelab.analysis.cue_conflict import shape_bias
from glancelab.analysis.image_effects import centre_log_times
from glancelab.analysis.similarity import (
    compute_resampled_spearman,
    compute_unit_ranks,
)
from glancelab.benchmark.resampling import Resampling, hold_people_fixed
from glancelab.benchmark.responses import Responses
from glancelab.benchmark.task import BenchmarkTask
from glancelab.stats.correlations import compute_split_half_ceiling, correlate_with_people
from glancelab.stats.inference import average_defined, divide_or_nan
from glancelab.stats.intervals import CORRELATION, PROPORTION, Bounds


@dataclass(frozen=True)
class Metric:
    """A measure of an observer's likeness to people, or of its performance.

    Attributes
    ----------
    compute_scores : callable
        Returns an array of shape (layers, 3, samples); see `Resampling`.
    compute_ceiling : callable
        Returns what people reach on the available stimuli.
    bounds : (float, float)
    undefined_reason : str
        Why a score can be NaN.
    compute_min_variances : callable, optional
        Returns a lower limit for the variance of each layer's score.
    """

    compute_scores: Callable[[BenchmarkTask, Sequence[Responses], Resampling], np.ndarray]
    compute_ceiling: Callable[[BenchmarkTask], float]
    bounds: Bounds
    undefined_reason: str
    compute_min_variances: Callable[[BenchmarkTask, Sequence[Responses]], list[float]] | None = None


def stack_correct(task: BenchmarkTask, layers: Sequence[Responses]) -> np.ndarray:
    """Return the (layers, stimuli) probabilities of a correct response."""
    return np.array([responses.get_probabilities(task.truth) for responses in layers])


def _find_included(task: BenchmarkTask, *, use_exclusions: bool) -> np.ndarray:
    excluded_conditions = task.data.excluded_conditions if use_exclusions else ()
    return ~task.data.stimuli["condition"].isin(excluded_conditions).to_numpy()


def _score_accuracy(
    task: BenchmarkTask,
    layers: Sequence[Responses],
    resampling: Resampling,
    *,
    use_exclusions: bool = False,
) -> np.ndarray:
    is_included = _find_included(task, use_exclusions=use_exclusions)
    correct = stack_correct(task, layers) * is_included
    return hold_people_fixed(resampling.compute_ratio(correct, is_included[None]))


def _compute_people_accuracy(task: BenchmarkTask, *, use_exclusions: bool = False) -> float:
    if task.data.accuracy is not None:
        return task.data.accuracy
    if task.data.trials is None:
        return float(task.people_conditions["accuracy"].mean())
    is_included = _find_included(task, use_exclusions=use_exclusions)
    return float(average_defined(_tabulate_correct(task)[:, is_included].ravel()))


def _score_shape_bias(
    task: BenchmarkTask, layers: Sequence[Responses], resampling: Resampling
) -> np.ndarray:
    textures = pd.Index(task.classes).get_indexer(task.data.stimuli["texture"])
    has_conflict = (textures != task.truth) & (textures >= 0)
    shape = stack_correct(task, layers) * has_conflict
    texture = np.array([responses.get_probabilities(textures) for responses in layers])
    return hold_people_fixed(resampling.compute_ratio(shape, shape + texture * has_conflict))


def _compute_people_shape_bias(task: BenchmarkTask) -> float:
    return float(shape_bias(task.trials, draws=1)["shape_bias"].iloc[0])


def _compute_kappas(
    task: BenchmarkTask,
    aligned: AlignedResponses,
    pairs: np.ndarray,
    group_weights: np.ndarray,
    is_per_condition: bool,
) -> np.ndarray:
    """Return the (samples, pairs) κ: pooled, or the mean over the conditions that are included."""

    def compute_pooled(subset: AlignedResponses) -> np.ndarray:
        return np.hstack([kappas for _, kappas in iterate_kappas(subset, pairs, group_weights)])

    if not is_per_condition:
        return compute_pooled(aligned)
    is_included = _find_included(task, use_exclusions=True)[aligned.items["row"]]
    strata = aligned.items["stratum"].to_numpy()
    sums, counts = np.zeros((2, len(group_weights), len(pairs)))
    for stratum in np.unique(strata[is_included]):
        is_member = strata == stratum
        correct = aligned.correct[:, is_member]
        subset = replace(aligned, items=aligned.items[is_member], correct=correct)
        is_shared = (~np.isnan(correct))[pairs.T].all(axis=0).sum(axis=1) > 1
        # κ is 0/0 if both are always right or always wrong. model-vs-human counts that as 1.
        sums += np.nan_to_num(compute_pooled(subset), nan=1) * is_shared
        counts += is_shared
    return divide_or_nan(sums, counts)


def _pair_with_people(
    task: BenchmarkTask, layers: Sequence[Responses]
) -> Iterator[tuple[AlignedResponses, np.ndarray]]:
    """Yield people's responses with each layer's appended, and its pairs with them.

    One layer at a time bounds the memory for many people.
    """
    people = task.aligned
    pairs = np.array([(task.people_count, person) for person in range(task.people_count)])
    for correct in stack_correct(task, layers)[:, people.items["row"]]:
        yield replace(people, correct=np.vstack([people.correct, correct])), pairs


def _compute_min_kappa_variances(task: BenchmarkTask, layers: Sequence[Responses]) -> list[float]:
    return [compute_min_kappa_variance(*pairing) for pairing in _pair_with_people(task, layers)]


def _score_error_consistency(
    task: BenchmarkTask,
    layers: Sequence[Responses],
    resampling: Resampling,
    *,
    is_per_condition: bool = False,
) -> np.ndarray:
    scores = []
    for aligned, pairs in _pair_with_people(task, layers):
        kappas = _compute_kappas(task, aligned, pairs, resampling.groups, is_per_condition)
        scores.append(resampling.average_over_people(kappas[:, None]))
    return np.concatenate(scores)


def _compute_people_consistency(task: BenchmarkTask, *, is_per_condition: bool = False) -> float:
    pairs = np.column_stack(np.triu_indices(task.people_count, 1))
    if not len(pairs):
        return np.nan
    unit_weights = np.ones((1, task.groups.max() + 1), np.float32)
    kappas = _compute_kappas(task, task.aligned, pairs, unit_weights, is_per_condition)
    return float(average_defined(kappas[0]))


def _tabulate_correct(task: BenchmarkTask) -> np.ndarray:
    return task.tabulate_people(task.trials["correct"])


def _tabulate_log_times(task: BenchmarkTask) -> np.ndarray:
    assert task.data.trials is not None
    return task.tabulate_people(centre_log_times(task.data.trials))


def _score_image_accuracy(
    task: BenchmarkTask, layers: Sequence[Responses], resampling: Resampling
) -> np.ndarray:
    evidence = np.array([responses.evidence for responses in layers])
    return correlate_with_people(
        evidence, _tabulate_correct(task), resampling.people, resampling.stimuli
    )


def _score_response_times(
    task: BenchmarkTask, layers: Sequence[Responses], resampling: Resampling
) -> np.ndarray:
    predictors = np.array(
        [np.log(layer.times) if layer.times.size else -layer.evidence for layer in layers]
    )
    return correlate_with_people(
        predictors, _tabulate_log_times(task), resampling.people, resampling.stimuli
    )


def compute_condition_accuracies(
    task: BenchmarkTask, layers: Sequence[Responses], resampling: Resampling
) -> np.ndarray:
    """Return accuracies of shape (layers, samples, conditions), in `people_conditions`' order."""
    correct = stack_correct(task, layers)
    conditions = task.data.stimuli["condition"].to_numpy()
    masks = [conditions == condition for condition in task.people_conditions.index]
    return np.dstack([resampling.compute_ratio(correct * mask, mask[None]) for mask in masks])


def _score_conditions(
    task: BenchmarkTask, layers: Sequence[Responses], resampling: Resampling
) -> np.ndarray:
    accuracies = compute_condition_accuracies(task, layers, resampling)
    accuracies -= accuracies.mean(axis=2, keepdims=True)
    people = task.people_conditions["accuracy"].to_numpy()
    people = people - people.mean()
    norms = np.linalg.norm(accuracies, axis=2) * np.linalg.norm(people)
    return hold_people_fixed(divide_or_nan(accuracies @ people, norms).clip(-1, 1))


def _compute_condition_ceiling(task: BenchmarkTask) -> float:
    """Return the root of the fraction of the condition means' variance that is not noise."""
    conditions = task.people_conditions
    noise_variance = np.mean(conditions["accuracy_sem"] ** 2)
    reliability = 1 - divide_or_nan(noise_variance, conditions["accuracy"].to_numpy().var(ddof=1))
    return float(np.sqrt(np.maximum(reliability, 0)))


def _stack_people_dissimilarities(task: BenchmarkTask) -> np.ndarray:
    assert task.data.dissimilarities is not None
    return task.data.dissimilarities[:, *np.triu_indices(len(task.images), 1)]


def _score_similarity(
    task: BenchmarkTask, layers: Sequence[Responses], resampling: Resampling
) -> np.ndarray:
    model_values = [responses.dissimilarities for responses in layers]
    values = np.ascontiguousarray([*model_values, *_stack_people_dissimilarities(task)], float)
    pairs = np.triu_indices(len(task.images), 1)
    correlations = compute_resampled_spearman(values, len(layers), pairs, resampling.stimuli)
    return resampling.average_over_people(correlations)


def _compute_similarity_ceiling(task: BenchmarkTask) -> float:
    """Return the mean correlation of each person with the others' mean dissimilarities."""
    people = _stack_people_dissimilarities(task)
    other_sums = people.sum(axis=0) - people
    products = compute_unit_ranks(people) * compute_unit_ranks(other_sums)
    return float(products.sum(axis=1).mean())


_NO_VARIANCE = "The model's or people's values do not vary."
_NO_DISAGREEMENT = "The model and people are always right, or always wrong."
METRICS = {
    "accuracy": Metric(_score_accuracy, _compute_people_accuracy, PROPORTION, "No stimuli."),
    "error_consistency": Metric(
        _score_error_consistency,
        _compute_people_consistency,
        CORRELATION,
        _NO_DISAGREEMENT,
        _compute_min_kappa_variances,
    ),
    "shape_bias": Metric(
        _score_shape_bias, _compute_people_shape_bias, PROPORTION, "No answer followed a cue."
    ),
    "image_accuracy_correlation": Metric(
        _score_image_accuracy,
        lambda task: compute_split_half_ceiling(_tabulate_correct(task)),
        CORRELATION,
        _NO_VARIANCE,
    ),
    "rt_correlation": Metric(
        _score_response_times,
        lambda task: compute_split_half_ceiling(_tabulate_log_times(task)),
        CORRELATION,
        _NO_VARIANCE,
    ),
    "condition_correlation": Metric(
        _score_conditions, _compute_condition_ceiling, CORRELATION, _NO_VARIANCE
    ),
    "rsa": Metric(_score_similarity, _compute_similarity_ceiling, CORRELATION, _NO_VARIANCE),
    "per_condition_error_consistency": Metric(
        partial(_score_error_consistency, is_per_condition=True),
        partial(_compute_people_consistency, is_per_condition=True),
        CORRELATION,
        "Every available condition is excluded.",
    ),
    "ood_accuracy": Metric(
        partial(_score_accuracy, use_exclusions=True),
        partial(_compute_people_accuracy, use_exclusions=True),
        PROPORTION,
        "Every available condition is excluded.",
    ),
}
