"""The effect of each choice in the constellation's pipeline on two of the thesis' figures."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from glancelab.compute.seeds import make_rng
from glancelab.evaluation.detection_results import CategoryScores, DetectionResult
from glancelab.models.constellation.model import ConstellationModel
from glancelab.studies.one_shot_pipelines import THESIS_PIPELINE, Pipeline
from glancelab.studies.one_shot_runs import Variant, VariantEvaluator

_BOOTSTRAP_COUNT = 1000


@dataclass(frozen=True)
class Ablation:
    """One modification of the default. With `prior_categories` None, the task's prior is used."""

    name: str
    pipeline: Pipeline = field(default_factory=Pipeline)
    model: ConstellationModel = field(default_factory=ConstellationModel)
    prior_categories: tuple[str, ...] | None = None


@dataclass(frozen=True)
class AblationResult:
    """The `detection` of one ablation, and its `change` in accuracy from the default."""

    detection: DetectionResult
    change: float
    change_interval: tuple[float, float]


def list_ablations(other_categories: Sequence[str]) -> list[Ablation]:
    """Return the default, and then its modifications. `other_categories` are not tested."""
    return [
        Ablation("default"),
        Ablation("thesis' protocol", THESIS_PIPELINE),
        Ablation(
            "thesis' protocol, constant area", replace(THESIS_PIPELINE, uses_image_area=False)
        ),
        Ablation("original size", Pipeline(resizes_images=False)),
        Ablation("original size and area", Pipeline(resizes_images=False, uses_image_area=True)),
        Ablation("no Jacobian", Pipeline(has_jacobian=False)),
        Ablation("PCA of the background", Pipeline(fits_basis=True)),
        Ablation("20 principal components", model=ConstellationModel(dimensions=20)),
        Ablation("a₀ = kP", Pipeline(pools_appearance_prior=True)),
        Ablation("own category in the prior", Pipeline(includes_own_category=True)),
        Ablation("prior from other categories", prior_categories=tuple(other_categories)),
        Ablation("broad prior", prior_categories=()),
        Ablation("two components", model=ConstellationModel(components=2)),
        Ablation("radii 3 to 33", Pipeline(radii=(3, 33))),
        Ablation("regions half as far apart", Pipeline(spacing=0.5)),
    ]


def run_ablations(
    evaluator: VariantEvaluator, variant: Variant, ablations: Sequence[Ablation]
) -> list[AblationResult]:
    """Evaluate `variant` under each of `ablations`, and compare it with the first.

    Every split uses the first split's background halves, so the prior is fitted once per pipeline.
    """
    splits = [replace(evaluator.splits[0], objects=split.objects) for split in evaluator.splits]
    detections = []
    for ablation in ablations:
        ablated = replace(variant, name=ablation.name)
        if ablation.prior_categories is not None:
            ablated = replace(ablated, prior_categories=ablation.prior_categories)
        modified = replace(
            evaluator, model=ablation.model, pipeline=ablation.pipeline, splits=splits
        )
        detections.append(modified.evaluate_variants([ablated]).detection[ablated])
    return compare_detections(detections, evaluator.seed)


def compare_detections(detections: Sequence[DetectionResult], seed: int) -> list[AblationResult]:
    """Return each result's change from the first, with a paired 95% bootstrap interval.

    The results have the same splits. The Bayesian bootstrap (Rubin 1981) reweights the test images,
    by duplicate group, and the categories; with one category, it reweights the splits instead.
    """
    reference = detections[0]
    rng = make_rng(seed, "ablation")
    split_count, category_count = reference.by_category.shape
    unit_shape = (1, category_count) if category_count > 1 else (split_count, 1)
    unit_weights = rng.exponential(size=(*unit_shape, _BOOTSTRAP_COUNT))
    unit_weights /= unit_weights.mean(axis=(0, 1))
    groups = np.unique(np.asarray(reference.groups), return_inverse=True)[1]
    image_weights = rng.exponential(size=(groups.max() + 1, _BOOTSTRAP_COUNT))[groups]

    def resample_accuracy(detection: DetectionResult) -> np.ndarray:
        accuracies = [
            [_compute_weighted_accuracies(scores, image_weights) for scores in split]
            for split in detection.splits
        ]
        return np.mean(unit_weights * accuracies, axis=(0, 1))

    reference_samples = resample_accuracy(reference)
    results = []
    for detection in detections:
        samples = resample_accuracy(detection) - reference_samples
        change = detection.accuracy - reference.accuracy
        low, high = change + np.quantile(samples - samples.mean(), [0.025, 0.975])
        results.append(AblationResult(detection, change, (float(low), float(high))))
    return results


def _compute_weighted_accuracies(scores: CategoryScores, image_weights: np.ndarray) -> np.ndarray:
    """Return 1 − equal error rate for each column of (images, samples) `image_weights`."""
    order = np.argsort(scores.scores)
    weights = image_weights[scores.rows[order]]
    is_positive = scores.is_positive[order, None]
    misses = np.cumsum(weights * is_positive, axis=0)
    rejections = np.cumsum(weights * ~is_positive, axis=0)
    return np.minimum(1 - misses / misses[-1], rejections / rejections[-1]).max(axis=0)
